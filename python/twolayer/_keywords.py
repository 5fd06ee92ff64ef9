"""What to write in place of a keyword that an estimator does not take."""

import difflib
import functools
import inspect
from collections.abc import Callable, Collection, Iterable
from typing import ParamSpec

Arguments = ParamSpec("Arguments")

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


def checked(constructor: Callable[Arguments, None]) -> Callable[Arguments, None]:
    """A constructor of the same signature, whose error for a wrong keyword names the right one."""
    parameters = list(inspect.signature(constructor).parameters.values())[1:]
    accepted = [parameter.name for parameter in parameters]
    positional = [own.name for own in parameters if own.kind is own.POSITIONAL_OR_KEYWORD]

    @functools.wraps(constructor)
    def construct(*arguments: Arguments.args, **keywords: Arguments.kwargs) -> None:
        if message := complaint(arguments[0], keywords, accepted):
            raise TypeError(message)
        if len(arguments) > 1 + len(positional):
            but = f" but {' and '.join(positional)}" if positional else ""
            raise TypeError(f"{type(arguments[0]).__name__} takes all parameters{but} by keyword")
        constructor(*arguments, **keywords)

    return construct
