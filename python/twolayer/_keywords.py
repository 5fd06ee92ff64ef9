"""What to write in place of a keyword that an estimator or a function does not take."""

import difflib
import functools
import inspect
from collections.abc import Callable, Collection, Iterable
from typing import ParamSpec, TypeVar

from sklearn.base import BaseEstimator

Arguments = ParamSpec("Arguments")
Result = TypeVar("Result")

# The names that scikit-learn and the command have for our parameters.
OUR_NAMES = {
    "alpha": "penalty",
    "alphas": "penalty",
    "lambda": "penalty",
    "lambda_": "penalty",
    "n_components": "rank",
    "normalize": "scale",
    "standardize": "scale",
    "intercept": "fit_intercept",
    "folds": "cv",
    "n_splits": "cv",
    "seed": "random_state",
    "threads": "n_jobs",
}
# Where to turn, if an estimator lacks one of the parameters that only some have.
ELSEWHERE = {
    "penalty": "to give a penalty, use Ridge, ReducedRank or Criterion, with penalty",
    "rank": "to give a rank, use PLS, PCR or ReducedRank, with rank",
    "scale": "it decides the scaling itself, so leave that out",
}
# These are refused with what to do, since no parameter stands for them.
NO_PARAMETER = {
    "sample_weight": "pass it to fit",
    "weights": "pass them to fit, as sample_weight",
    "alpha_per_target": "Auto tries a penalty for each output by itself",
} | dict.fromkeys(
    ("solver", "tol", "max_iter", "copy", "copy_X"), "there is no solver to set, so leave that out"
)
ALPHA = ", which is scikit-learn's alpha divided by the number of rows"
# The names that others have for the arguments of our methods and functions.
OUR_ARGUMENTS = {
    "weights": "sample_weight",
    "folds": "cv",
    "n_splits": "cv",
    "alpha": "level",
    "confidence": "level",
    "coverage": "level",
}


def _advice(keyword: str, accepted: Collection[str]) -> str:
    if keyword in NO_PARAMETER:
        return NO_PARAMETER[keyword]
    near = difflib.get_close_matches(keyword.lower(), [*accepted, *OUR_NAMES, *ELSEWHERE], 1, 0.7)
    if not near:
        return f"its parameters are {', '.join(accepted)}"
    ours = OUR_NAMES.get(near[0], near[0])
    advice = f"use {ours}" if ours in accepted or ours not in ELSEWHERE else ELSEWHERE[ours]
    return advice + (ALPHA if near[0].startswith("alpha") else "")


def complaint(estimator: object, keywords: Iterable[str], accepted: Collection[str]) -> str | None:
    """What is wrong with the first keyword that is not accepted, if there is one."""
    for keyword in keywords:
        if keyword not in accepted:
            kind = type(estimator).__name__
            return f"{kind} has no parameter {keyword!r}; {_advice(keyword, accepted)}"
    return None


def _argument_advice(function: str, keyword: str, accepted: list[str], estimator: object) -> str:
    if isinstance(estimator, BaseEstimator) and keyword in estimator.get_params(deep=False):
        return f"give it to the estimator, as in {type(estimator).__name__}({keyword}=...)"
    names = {theirs: ours for theirs, ours in OUR_ARGUMENTS.items() if ours in accepted}
    names |= {name.lower(): name for name in accepted}
    near = difflib.get_close_matches(keyword.lower(), names, 1, 0.7)
    if not near:
        return f"its parameters are {', '.join(accepted)}"
    is_complement = near[0] == "alpha" and function == "predict_interval"
    return f"use {names[near[0]]}" + (", which is 1 - alpha" if is_complement else "")


def checked(function: Callable[Arguments, Result]) -> Callable[Arguments, Result]:
    """A function of the same signature, whose error for a wrong keyword names the right one.

    Its first argument is an estimator: it is a constructor, a method, or a function that takes one.
    """
    parameters = inspect.signature(function).parameters
    accepted = [name for name in parameters if name != "self"]
    by_keyword = [
        name for name in accepted if parameters[name].kind is inspect.Parameter.KEYWORD_ONLY
    ]
    positional = [name for name in accepted if name not in by_keyword]
    is_constructor = function.__name__ == "__init__"

    @functools.wraps(function)
    def call(*arguments: Arguments.args, **keywords: Arguments.kwargs) -> Result:
        estimator = arguments[0] if arguments else keywords.get("estimator")
        name = type(estimator).__name__ if is_constructor else function.__name__
        for keyword in keywords:
            if keyword in parameters:
                continue
            if is_constructor:
                raise TypeError(complaint(estimator, [keyword], accepted))
            advice = _argument_advice(name, keyword, accepted, estimator)
            raise TypeError(f"{name} has no parameter {keyword!r}; {advice}")
        if by_keyword and len(arguments) > len(parameters) - len(by_keyword):
            but = f" but {' and '.join(positional)}" if positional else ""
            wanted = f"all parameters{but}" if is_constructor else ", ".join(by_keyword)
            raise TypeError(f"{name} takes {wanted} by keyword")
        return function(*arguments, **keywords)

    return call
