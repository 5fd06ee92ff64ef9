"""What a user would run in our place. Each function imports only the library that it needs."""

from typing import Any

import numpy as np

from outcome import Array

ALPHAS = np.logspace(-4, 6, 41)
# The λ that is given. scikit-learn's alpha is nλ.
PENALTY = 0.1
BLOCKS = 3
PLS_COMPONENTS = 40


def ridge_cv(x: Array) -> Any:
    from sklearn.linear_model import RidgeCV

    # On tall data the SVD is faster than the default.
    return RidgeCV(alphas=ALPHAS, gcv_mode="svd" if len(x) > x.shape[1] else "eigen")


def fixed_ridge(x: Array, y: Array) -> Any:
    from sklearn.linear_model import Ridge

    return Ridge(PENALTY * len(x)).fit(x, y)


def tuned_ridge(x: Array, y: Array) -> Any:
    return ridge_cv(x).fit(x, y)


def held_out_ridge(x: Array, y: Array) -> Any:
    from sklearn.model_selection import cross_val_predict

    return cross_val_predict(ridge_cv(x), x, y)


def tuned_pls(x: Array, y: Array) -> Any:
    """The rank with the least error over five folds, by the faster algorithm for the shape."""
    from ikpls.numpy import PLS

    model = PLS(algorithm=2 if len(x) > x.shape[1] else 1, scale_X=False, scale_Y=False)
    fold_of = np.random.default_rng(0).permutation(len(x)) % 5
    error_by_rank = np.zeros(PLS_COMPONENTS)
    for fold in range(5):
        is_tested = fold_of == fold
        model.fit(x[~is_tested], y[~is_tested], PLS_COMPONENTS)
        error_by_rank += np.square(model.predict(x[is_tested]) - y[is_tested]).sum(axis=(1, 2))
    model.fit(x, y, 1 + int(error_by_rank.argmin()))
    return model


def block_of_each_input(x: Array) -> Any:
    return np.arange(x.shape[1]) * BLOCKS // x.shape[1]


def banded_ridge(x: Array, y: Array) -> Any:
    """30 draws of the blocks' weights, by 21 penalties, by five folds."""
    from himalaya.ridge import GroupRidgeCV

    search = {"n_iter": 30, "alphas": ALPHAS[::2], "progress_bar": False}
    groups = block_of_each_input(x)
    model = GroupRidgeCV(groups=groups, fit_intercept=True, random_state=0, solver_params=search)
    return model.fit(x, y)


FITS = {"fixed": fixed_ridge, "ridge": tuned_ridge, "pls": tuned_pls, "blocks": banded_ridge}
