"""scikit-learn on one real data set, over its first assignment to folds. Only fits are timed."""

import time
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np

from outcome import Array, Outcome
from standard import ridge_cv

# Boosting fits each output alone, which takes hours for hundreds.
MOST_BOOSTED_OUTPUTS = 20
# From training inputs, outputs with gaps, and groups, to a function that predicts.
Fit = Callable[[Array, Array, Any], Callable[[Array], Array]]


def spread(values: Array) -> Array:
    return np.where(np.nanmax(values, 0) > np.nanmin(values, 0), np.nanstd(values, 0), 1.0)


def held_out(fit: Fit, path: Path, folds: int | None = None) -> Outcome:
    """1 - R² averaged over the outputs, with X and Y standardised by the training rows."""
    data = dict(np.load(path))
    x, y, fold_of = data["X"].astype(float), data["Y"].astype(float), data["folds"][0]
    predicted, seconds = np.zeros_like(y), 0.0
    for fold in np.unique(fold_of)[:folds]:
        train = fold_of != fold
        inputs = (x - x[train].mean(0)) / spread(x[train])
        centre, units = np.nanmean(y[train], 0), spread(y[train])
        groups = data["groups"][train] if "groups" in data else None
        started = time.perf_counter()
        predict = fit(inputs[train], (y[train] - centre) / units, groups)
        seconds += time.perf_counter() - started
        predicted[~train] = centre + units * predict(inputs[~train]).reshape(-1, y.shape[1])
    error = np.mean(np.nanmean((y - predicted) ** 2, 0) / np.nanvar(y, 0))
    return Outcome(seconds, [float(error)] if folds is None else [])


def with_ridge(path: Path) -> Outcome:
    """The least time of three fits to the first fold. Missing cells are filled with the mean."""

    def fit(x: Array, y: Array, groups: Any) -> Any:
        return ridge_cv(x).fit(x, np.nan_to_num(y)).predict

    return min((held_out(fit, path, folds=1) for _ in range(3)), key=lambda own: own.seconds)


def with_kernel_ridge(path: Path) -> Outcome:
    """An RBF kernel: 4 widths by 5 penalties, by three folds. Missing cells are filled with the mean."""
    from sklearn.kernel_ridge import KernelRidge
    from sklearn.model_selection import GridSearchCV, GroupKFold, KFold

    def fit(x: Array, y: Array, groups: Any) -> Any:
        grid = {"alpha": np.logspace(-3, 1, 5), "gamma": np.logspace(-1.5, 0, 4) / x.shape[1]}
        folds = KFold(3, shuffle=True, random_state=0) if groups is None else GroupKFold(3)
        search = GridSearchCV(
            KernelRidge(kernel="rbf"), grid, cv=folds, scoring="neg_mean_squared_error"
        )
        return search.fit(x, np.nan_to_num(y), groups=groups).predict

    return held_out(fit, path)


def with_boosting(path: Path) -> Outcome:
    """Default settings, and each output on its observed rows."""
    from sklearn.ensemble import HistGradientBoostingRegressor

    def fit(x: Array, y: Array, groups: Any) -> Any:
        models = [
            HistGradientBoostingRegressor(random_state=0).fit(x[seen], column[seen])
            for column, seen in zip(y.T, ~np.isnan(y.T), strict=True)
        ]
        return lambda new: np.column_stack([model.predict(new) for model in models])

    few = np.load(path)["Y"].shape[1] <= MOST_BOOSTED_OUTPUTS
    return held_out(fit, path) if few else Outcome(0.0, [])
