"""Ridge with one penalty for all outputs, chosen among 41. Only the fit is timed."""

import time
from pathlib import Path
from typing import Any

import numpy as np

from outcome import Outcome

ALPHAS = np.logspace(-4, 6, 41)


def measure(model: Any, folder: Path) -> Outcome:
    x, y, x_new = (np.load(folder / f"{name}.npy") for name in ("x", "y", "x_new"))
    started = time.perf_counter()
    model.fit(x, y)
    seconds = time.perf_counter() - started
    return Outcome(seconds, np.ravel(model.predict(x_new)).tolist())


def with_sklearn(folder: Path) -> Outcome:
    from sklearn.linear_model import RidgeCV

    return measure(RidgeCV(alphas=ALPHAS), folder)


def with_himalaya(folder: Path) -> Outcome:
    from himalaya.kernel_ridge import KernelRidgeCV

    # The kernel form is the one that himalaya recommends for more features than samples.
    options = {"local_alpha": False, "n_alphas_batch": 5}
    return measure(KernelRidgeCV(alphas=ALPHAS, fit_intercept=True, solver_params=options), folder)
