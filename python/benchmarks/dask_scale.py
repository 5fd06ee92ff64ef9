"""Fits data that no worker could hold: `python dask_scale.py rows|outputs`."""

import resource
import sys
import time
from typing import Any

import dask.array as da
import numpy as np
from distributed import Client, LocalCluster

import twolayer
import twolayer.dask


def peak_gigabytes() -> float:
    return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1e6


def many_rows() -> None:
    rng, sizes = da.random.default_rng(0), np.arange(1, 201)[:, None]
    truth = np.random.default_rng(0).normal(size=(200, 20)) / sizes
    x = rng.standard_normal((4_000_000, 200), chunks=(40_000, 200))
    y = x @ truth + rng.standard_normal((4_000_000, 20), chunks=(40_000, 20))
    model = twolayer.dask.fit(twolayer.Auto(), x, y)
    print(f"risk ÷ least squares' d/n: {((model.coef_.T - truth) ** 2).sum() / 20 / 5e-5:.3f}")


def many_outputs() -> None:
    rng, sizes = da.random.default_rng(0), np.arange(1, 501)[:, None]
    x = np.random.default_rng(0).normal(size=(1000, 500))
    truth = rng.standard_normal((500, 400_000), chunks=(500, 2000)) / sizes
    y = da.asarray(x) @ truth + rng.standard_normal((1000, 400_000), chunks=(1000, 2000))
    remote = twolayer.dask.fit(twolayer.Auto(), x, y)
    local = twolayer.Auto().fit(x, y[:, :4000].compute())

    def risk(model: Any) -> float:
        return float(((model.coef_[:4000].T - truth[:, :4000]) ** 2).sum())

    print(f"risk ÷ a local fit's, on 4000 outputs: {risk(remote) / risk(local):.4f}")


def main() -> None:
    job = {"rows": many_rows, "outputs": many_outputs}[sys.argv[1]]
    limits = {"n_workers": 2, "threads_per_worker": 1, "memory_limit": "1.5GB"}
    with (
        LocalCluster(host="127.0.0.1", dashboard_address=None, **limits) as cluster,
        Client(cluster) as client,
    ):
        started = time.perf_counter()
        job()
        peak = max(client.run(peak_gigabytes).values())
        print(f"{time.perf_counter() - started:.0f} s, and at most {peak:.2f} GB on a worker")


if __name__ == "__main__":
    main()
