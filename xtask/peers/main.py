"""Runs one peer of `cargo xtask bench`, and prints its time and answer as JSON."""

import dataclasses
import importlib
import json
import os
import sys
from pathlib import Path

# Each job's module and function. A module is imported only when it is needed, so that one
# library's memory is not counted against another.
JOBS = {
    "jax": ("langevin", "with_jax"),
    "numpy": ("langevin", "with_numpy"),
    "ridge-once": ("real", "with_ridge"),
    "kernel-ridge": ("real", "with_kernel_ridge"),
    "boosting": ("real", "with_boosting"),
    "fukumizu-2": ("monte_carlo", "two_outputs"),
    "fukumizu-3": ("monte_carlo", "hidden_units"),
    "fukumizu-4": ("monte_carlo", "overtraining"),
    "pandas": ("tables", "with_pandas"),
    "pyarrow": ("tables", "with_pyarrow"),
}


def blas_kernels() -> str:
    from threadpoolctl import threadpool_info

    pools = [pool for pool in threadpool_info() if pool["user_api"] == "blas"]
    names = {f"{p['internal_api']} {p['version']}, {p.get('architecture')} kernel" for p in pools}
    return "; ".join(sorted(names))


def main() -> None:
    job, folder, threads = sys.argv[1:]
    if hasattr(os, "sched_setaffinity"):
        # JAX and pyarrow size their pools by the cores that they may run on.
        os.sched_setaffinity(0, sorted(os.sched_getaffinity(0))[: int(threads)])
    module, function = JOBS[job]
    outcome = getattr(importlib.import_module(module), function)(Path(folder))
    outcome.note = "; ".join(filter(None, [outcome.note, blas_kernels()]))
    print(json.dumps(dataclasses.asdict(outcome)))


if __name__ == "__main__":
    main()
