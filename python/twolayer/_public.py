"""The names that the package offers."""

from twolayer._base import Estimator
from twolayer._convert import TwolayerWarning
from twolayer._estimators import (
    PCR,
    PLS,
    Auto,
    Criterion,
    Nonlinear,
    ReducedRank,
    Ridge,
    expected_failed_checks,
    load,
)
from twolayer._evaluate import Evaluation, evaluate, report
from twolayer._native import VERSION as __version__
from twolayer._pages import Report
from twolayer._papers import (
    LargestEigenvalue,
    MarchenkoPastur,
    Simulated,
    TracyWidom,
    criterion,
    egen,
    learning_coefficient,
    predicted_risks,
    simulate,
    wishart_eigenvalue_means,
)
from twolayer._significance import Significance, significance
from twolayer._training import learning_curve, train

__all__ = [
    "PCR",
    "PLS",
    "Auto",
    "Criterion",
    "Estimator",
    "Evaluation",
    "LargestEigenvalue",
    "MarchenkoPastur",
    "Nonlinear",
    "ReducedRank",
    "Report",
    "Ridge",
    "Significance",
    "Simulated",
    "TracyWidom",
    "TwolayerWarning",
    "__version__",
    "criterion",
    "egen",
    "evaluate",
    "expected_failed_checks",
    "learning_coefficient",
    "learning_curve",
    "load",
    "predicted_risks",
    "report",
    "significance",
    "simulate",
    "train",
    "wishart_eigenvalue_means",
]
