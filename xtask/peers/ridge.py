"""Ridge, tuned over 41 penalties unless it says otherwise. Only the fit is timed."""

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


def with_banded_ridge(folder: Path) -> Outcome:
    """Three equal blocks: 30 draws of their weights, by 21 penalties, by five folds."""
    from himalaya.kernel_ridge import MultipleKernelRidgeCV
    from sklearn.metrics import r2_score

    x, y, x_new, y_new = (np.load(folder / f"{name}.npy") for name in ("x", "y", "x_new", "y_new"))

    def kernels(rows: Array) -> Array:
        pairs = zip(np.hsplit(rows, 3), np.hsplit(x, 3), strict=True)
        return np.stack([own @ trained.T for own, trained in pairs])

    # At about as many features as samples, the kernel form is faster than GroupRidgeCV.
    options = {"n_iter": 30, "alphas": ALPHAS[::2], "progress_bar": False}
    model = MultipleKernelRidgeCV(
        kernels="precomputed", fit_intercept=True, random_state=0, solver_params=options
    )
    started = time.perf_counter()
    model.fit(kernels(x), y)
    seconds = time.perf_counter() - started
    r2 = float(r2_score(y_new, model.predict(kernels(x_new))))
    return Outcome(seconds, [r2], note=f"R² {r2:.4f} on fresh rows")


def gram_alone(folder: Path) -> Outcome:
    """Forming XᵀX, which is the least that any ridge fit does."""
    x = np.load(folder / "x.npy")
    started = time.perf_counter()
    np.matmul(x.T, x)
    return Outcome(time.perf_counter() - started, [])
