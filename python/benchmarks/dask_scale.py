"""Times `twolayer.dask.fit`: `python dask_scale.py rows|inputs|outputs|ratios`.

The first three fit data that no worker could hold. `ratios` compares each route with the local fit.
"""

import resource
import sys
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any

import dask.array as da
import numpy as np
from distributed import Client, LocalCluster, wait

import twolayer
import twolayer.dask

WORKERS = 2


@dataclass
class Times:
    """Seconds on the clock, and of the processors in the client and all workers."""

    wall: float = 0.0
    processor: float = 0.0


@contextmanager
def timed(client: Client) -> Iterator[Times]:
    def used() -> float:
        return float(time.process_time() + sum(client.run(time.process_time).values()))

    times, before, started = Times(), used(), time.perf_counter()
    yield times
    times.wall, times.processor = time.perf_counter() - started, used() - before


def peak_gigabytes() -> float:
    return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1e6


def fitted(client: Client, estimator: Any, x: Any, y: Any) -> Any:
    with timed(client) as times:
        twolayer.dask.fit(estimator, x, y)
    peak = max(client.run(peak_gigabytes).values())
    print(f"{times.wall:.0f} s, and {times.processor:.0f} s of the processors")
    print(f"at most {peak:.2f} GB on a worker, and {peak_gigabytes():.2f} GB on the client")
    return estimator


def decaying(n: int, d: int, m: int, chunks: tuple[int, int]) -> tuple[Any, Any, Any]:
    """Normal inputs, coefficients that fall as 1/j, and outputs with unit noise."""
    rng, sizes = da.random.default_rng(0), np.arange(1, d + 1)[:, None]
    x = rng.standard_normal((n, d), chunks=(chunks[0], d))
    truth = rng.standard_normal((d, m), chunks=(d, chunks[1])) / sizes
    # In memory, the small side costs nothing to read again.
    x, truth = (x, truth.persist()) if n > m else (x.persist(), truth)
    return x, truth, x @ truth + rng.standard_normal((n, m), chunks=chunks)


def genotypes(n: int, d: int, m: int, width: int) -> tuple[Any, Any]:
    """Bytes of 0, 1 and 2, and outputs that depend on the first `width` of them."""
    x = da.random.default_rng(0).integers(0, 3, (n, d), dtype=np.uint8, chunks=(n, width))
    rng = np.random.default_rng(0)
    effects = rng.normal(size=(width, m)) / np.sqrt(width)
    first = x[:, :width].compute()
    return x, np.array([row @ effects for row in first]) + rng.normal(size=(n, m))


def many_rows(client: Client) -> None:
    x, truth, y = decaying(4_000_000, 200, 20, (40_000, 20))
    errors = fitted(client, twolayer.Auto(), x, y).coef_.T - truth.compute()
    print(f"risk ÷ least squares' d/n: {(errors**2).sum() / 20 / 5e-5:.3f}")


def many_inputs(client: Client) -> None:
    x, y = genotypes(2000, 2_000_000, 8, 25_000)
    model = fitted(client, twolayer.Ridge(100.0), x, y)
    # Ridge's coefficients are Xᵀ(Y − Ŷ)/(nλ), which NumPy can check on a few inputs.
    slopes = da.from_array(model.coef_.T, (25_000, -1))
    parts = [
        da.map_blocks(_times, block, own, chunks=y.shape, meta=np.empty((0, 0)))
        for block, own in zip(x.blocks.ravel(), slopes.blocks.ravel(), strict=True)
    ]
    residuals = y - model.intercept_ - da.stack(parts).sum(0).compute()
    expected = x[:, -100:].compute().T @ residuals / (2000 * 100.0)
    miss = abs(model.coef_.T[-100:] - expected).max() / abs(expected).max()
    print(f"the normal equations hold to {miss:.0e}")


def _times(block: Any, slopes: Any) -> Any:
    """The product, without widening the block whole."""
    return np.concatenate([rows @ slopes for rows in np.array_split(block, 20)])


def many_outputs(client: Client) -> None:
    x, truth, y = decaying(1000, 500, 400_000, (1000, 2000))
    remote = fitted(client, twolayer.Auto(), x, y)
    local = twolayer.Auto().fit(x.compute(), y[:, :4000].compute())

    def risk(model: Any) -> float:
        return float(((model.coef_[:4000].T - truth[:, :4000]) ** 2).sum())

    print(f"risk ÷ a local fit's, on 4000 outputs: {risk(remote) / risk(local):.4f}")


def ratios(client: Client) -> None:
    """Both fits find their data in memory, and have two threads."""
    shapes: dict[str, Callable[[], Any]] = {
        "rows, 400000 × 200 × 20": lambda: decaying(400_000, 200, 20, (50_000, 20))[::2],
        "inputs, 1000 × 100000 × 8": lambda: genotypes(1000, 100_000, 8, 25_000),
        "outputs, 500 × 250 × 40000": lambda: decaying(500, 250, 40_000, (500, 5000))[::2],
    }
    print("| Route | Method | Local, s | Dask, s | Ratio | Ratio of processor time |")
    for name, make in shapes.items():
        x, y = client.persist([da.asarray(table) for table in make()])
        wait([x, y])
        local_x, local_y = x.compute(), y.compute()
        for kind in twolayer.Ridge, twolayer.Auto:
            with timed(client) as local:
                kind(n_jobs=WORKERS).fit(local_x, local_y)
            with timed(client) as remote:
                twolayer.dask.fit(kind(n_jobs=WORKERS), x, y)
            print(
                f"| {name} | {kind.__name__} | {local.wall:.1f} | {remote.wall:.1f} "
                f"| {remote.wall / local.wall:.2f} | {remote.processor / local.processor:.2f} |"
            )


def main() -> None:
    jobs = {"rows": many_rows, "inputs": many_inputs, "outputs": many_outputs, "ratios": ratios}
    memory = None if sys.argv[1] == "ratios" else "1.5GB"
    limits = {"n_workers": WORKERS, "threads_per_worker": 1, "memory_limit": memory}
    with (
        LocalCluster(host="127.0.0.1", dashboard_address=None, **limits) as cluster,
        Client(cluster) as client,
    ):
        # The workers import the package before any clock starts.
        client.run(lambda: twolayer.dask.__name__)
        jobs[sys.argv[1]](client)


if __name__ == "__main__":
    main()
