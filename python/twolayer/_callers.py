"""The parts of scikit-learn that need other answers than a user does, and cannot ask for them."""

import inspect


def _is_within(function: str, module: str = "sklearn.") -> bool:
    frame = inspect.currentframe()
    while frame is not None:
        is_scikit_learn = frame.f_globals.get("__name__", "").startswith(module)
        if is_scikit_learn and frame.f_code.co_name == function:
            return True
        frame = frame.f_back
    return False


def is_permutation_test() -> bool:
    """Whether `permutation_test_score` is calling, which shuffles y and its index on purpose."""
    return _is_within("_permutation_test_score")


def is_elimination() -> bool:
    """Whether `RFE` or `RFECV` is calling, which fit bare arrays of ever fewer columns."""
    return _is_within("_fit", "sklearn.feature_selection._rfe")


def is_feature_selector() -> bool:
    """Whether `SelectFromModel` or `RFE` is calling, which need one number for each column of X."""
    return _is_within("_get_feature_importances")
