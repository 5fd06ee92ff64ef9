"""Ridge with one penalty for all outputs, chosen among 41. Only the fit is timed."""

import time
from pathlib import Path
from typing import Any

import numpy as np

from outcome import Array, Outcome

ALPHAS = np.logspace(-4, 6, 41)


def measure(model: Any, folder: Path) -> Outcome:
    x, y, x_new = (np.load(folder / f"{name}.npy") for name in ("x", "y", "x_new"))
    started = time.perf_counter()
    model.fit(x, y)
    seconds = time.perf_counter() - started
    return Outcome(seconds, np.ravel(model.predict(x_new)).tolist())


def ridge_cv(x: Array) -> Any:
    from sklearn.linear_model import RidgeCV

    # On tall data the SVD is faster than the default.
    return RidgeCV(alphas=ALPHAS, gcv_mode="svd" if len(x) > x.shape[1] else "eigen")


def with_sklearn(folder: Path) -> Outcome:
    return measure(ridge_cv(np.load(folder / "x.npy", mmap_mode="r")), folder)


def with_himalaya(folder: Path) -> Outcome:
    from himalaya.kernel_ridge import KernelRidgeCV

    # The kernel form is the one that himalaya recommends for more features than samples.
    options = {"local_alpha": False, "n_alphas_batch": 5}
    return measure(KernelRidgeCV(alphas=ALPHAS, fit_intercept=True, solver_params=options), folder)
