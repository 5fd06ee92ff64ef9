"""Nested cross-validation, and reports."""

import html
import json
import numbers
import os
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from sklearn.base import clone

from twolayer import _cells, _convert, _labels
from twolayer._base import Estimator
from twolayer._convert import Array


@dataclass(repr=False, eq=False)
class Report:
    """A page that needs no network and no script. A notebook shows it."""

    html: str

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write the page."""
        Path(path).write_text(self.html, encoding="utf-8")

    def _repr_html_(self) -> str:
        style = "width:100%;height:50rem;border:0"
        return f'<iframe sandbox style="{style}" srcdoc="{html.escape(self.html)}"></iframe>'


@dataclass(repr=False, eq=False)
class Evaluation(Report):
    """What `evaluate` finds. It prints as a table, and a notebook shows its report.

    Attributes
    ----------
    record : dict
        All figures, as ``twolayer evaluate --json`` prints them.
    predictions : ndarray
        Each row's held-out prediction by the chosen method.
    """

    text: str
    record: dict[str, Any]
    predictions: Array

    def __repr__(self) -> str:
        return self.text

    def to_frame(self, by_output: bool = False) -> Any:
        """A pandas frame with a row for each method, or for each method and output."""
        import pandas

        methods = pandas.DataFrame(self.record["methods"]).set_index("method")
        if not by_output:
            return methods.drop(columns="rmse").assign(r2=1 - methods["relative_error"])
        outputs = methods[["r2", "rmse"]].assign(output=[self.record["outputs"]] * len(methods))
        return (
            outputs.explode(["r2", "rmse", "output"]).set_index("output", append=True).astype(float)
        )


def evaluate(
    estimator: Estimator,
    X: Any,
    y: Any,
    *,
    cv: Any = 5,
    repeats: int = 1,
    baselines: str | Sequence[str] | None = None,
    sample_weight: Any = None,
    groups: Any = None,
) -> Evaluation:
    """Compare an estimator with the usual baselines, by nested cross-validation.

    Parameters
    ----------
    estimator : Estimator
        Its parameters say what to fit. It is left as it is.
    X, y, sample_weight, groups
        As for `Estimator.fit`.
    cv : int, splitter or list of index pairs, default=5
        The outer folds.
    repeats : int, default=1
        How often to deal random folds afresh.
    baselines : list of str, optional
        What to compare with: any of "ridge", "reduced-rank", "pls", "pcr" and "mean". The default
        is all of them, and an empty list scores the estimator alone.

    Examples
    --------
    >>> import twolayer
    >>> data = twolayer.simulate(samples=60, features=10, outputs=3)
    >>> list(twolayer.evaluate(twolayer.Auto(), data.x, data.y).to_frame().index)
    ['auto', 'ridge', 'reduced-rank', 'pls', 'pcr', 'mean']
    """
    if not isinstance(estimator, Estimator):
        raise TypeError(
            "evaluate takes one of twolayer's estimators; for others, use cross_validate"
        )
    if not (estimator.cv is None or isinstance(estimator.cv, numbers.Integral)):
        raise ValueError(
            "the estimator's cv is for all rows, and cannot tune within a fold; pass it as evaluate's cv"
        )
    # A copy leaves the state of a RandomState as it is.
    training = clone(estimator)._training(X, y, sample_weight, groups)
    cv = 5 if cv is None else cv
    count = _convert.count(cv, "cv") if isinstance(cv, numbers.Integral) else 2
    folds = count, _convert.count(repeats, "repeats"), _convert.pairs(cv, X, y, training.groups)
    options = [f"cv={_shown(cv)}"] * (_shown(cv) != "5") + [f"repeats={repeats}"] * (repeats != 1)
    names = [baselines] if isinstance(baselines, str) else baselines
    names = None if names is None else [str(name) for name in names]
    options += [f"baselines={names}"] * (names is not None)
    command = _command("evaluate", estimator, options + _given(sample_weight, groups))
    (record, text, page), predictions, messages = training.job.evaluate(
        folds,
        names,
        _page(command, X, training.groups),
        _convert.runner(estimator.n_jobs, estimator.verbose),
    )
    predictions = predictions[:, 0] if training.layout.is_flat else predictions
    _convert.warn(messages, stacklevel=2)
    return Evaluation(page, text, json.loads(record), predictions)


def report(
    estimator: Estimator, X: Any, y: Any, *, sample_weight: Any = None, groups: Any = None
) -> Report:
    """The report of a fitted estimator on a test set.

    Examples
    --------
    >>> import twolayer
    >>> data = twolayer.simulate(samples=60, features=10, outputs=3)
    >>> model = twolayer.Ridge().fit(data.x, data.y)
    >>> "60 test rows" in twolayer.report(model, data.x_new, data.y_new).html
    True
    """
    estimator._check_fitted()
    table = _cells.table(X, may_hold_levels=True)
    labels = estimator._layout.columns.expected_of(table).group_labels(table, groups)
    page = _page(_command("report", estimator, _given(sample_weight, groups)), X, labels)
    return Report(estimator._score(X, y, sample_weight, groups, page))


def _shown(cv: Any) -> str:
    return str(cv) if isinstance(cv, numbers.Integral) or hasattr(cv, "split") else "cv"


def _given(sample_weight: Any, groups: Any) -> list[str]:
    arguments = {"sample_weight": sample_weight, "groups": groups}
    return [f"{name}={name}" for name, value in arguments.items() if value is not None]


def _command(function: str, estimator: Estimator, options: list[str]) -> str:
    """The call that made a page."""
    return f"twolayer.{function}({', '.join([repr(estimator), 'X', 'y', *options])})"


def _page(command: str, X: Any, groups: Any) -> _convert.Page:
    names = None if groups is None else [str(name) for name in _cells.mixed_array(groups).ravel()]
    if names is not None and len(names) != len(X):
        raise ValueError(f"there are {len(names)} group labels for {len(X)} rows")
    return _convert.Page(command, _labels.row_labels(X), names)
