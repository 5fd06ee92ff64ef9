"""Nested cross-validation, and reports."""

import json
import numbers
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from sklearn.base import clone

from twolayer import _cells, _convert, _keywords, _known, _memory, _pages
from twolayer._base import Estimator
from twolayer._convert import Array
from twolayer._pages import Report


@dataclass(repr=False, eq=False)
class Evaluation(Report):
    """What `evaluate` finds. It prints as a table, and a notebook shows its report.

    Attributes
    ----------
    record : dict
        All figures, as ``twolayer evaluate --json`` prints them.
    predictions : ndarray
        Each row's held-out prediction by the chosen method.
    text, html : str
        The table, and the report.
    """

    text: str
    record: dict[str, Any]
    predictions: Array

    def __repr__(self) -> str:
        return self.text

    def to_frame(self, by_output: bool = False) -> Any:
        """The printed table of methods as a pandas frame, or that of outputs for every method.

        Returns
        -------
        DataFrame
            For each method: `r2` with its `stderr`; then `difference`, which is its R² minus the
            chosen method's, with its `difference_stderr`; and last `relative_error`, or 1 − R².
            With `by_output`, for each method and output: `r2` and `rmse`; and for the chosen
            method `r2_NAME`, the share of each block.
        """
        import pandas

        methods = pandas.DataFrame(self.record["methods"]).set_index("method")
        if not by_output:
            table = methods.drop(columns=["r2", "rmse"]).astype(float)
            if all(r2 is None for r2 in methods["r2"].iloc[0]):
                table.loc[:] = float("nan")  # Every output is constant.
            # The record compares errors, where less is better, and the table compares R².
            table["r2"] = 1 - table["relative_error"]
            table["difference"] = 0.0 - table["difference"]
            return table[["r2", "stderr", "difference", "difference_stderr", "relative_error"]]
        outputs = methods[["r2", "rmse"]].assign(output=[self.record["outputs"]] * len(methods))
        table = outputs.explode(["r2", "rmse", "output"]).set_index("output", append=True)
        for block in self.record["blocks"]:
            table[f"r2_{block['name']}"] = block["r2"] + [None] * (len(table) - len(block["r2"]))
        return table.astype(float)


@_keywords.checked
def evaluate(
    estimator: Estimator,
    X: Any,
    y: Any,
    *,
    cv: Any = 5,
    repeats: int = 1,
    baselines: str | Sequence[str] | None = None,
    known: Any = None,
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
    known : list of str or int, or "half", optional
        Also say what it is worth to know these outputs of a new row, or a random half of them.

    Returns
    -------
    Evaluation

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
    X, y, sample_weight, groups = _memory.loaded(X, y, sample_weight, groups)
    # A copy leaves the state of a RandomState as it is.
    training = clone(estimator)._training(X, y, sample_weight, groups)
    cv = 5 if cv is None else cv
    count = _convert.count(cv, "cv") if isinstance(cv, numbers.Integral) else 2
    folds = count, _convert.count(repeats, "repeats"), _convert.pairs(cv, X, y, training.groups)
    options = [f"cv={_shown(cv)}"] * (_shown(cv) != "5") + [f"repeats={repeats}"] * (repeats != 1)
    names = [baselines] if isinstance(baselines, str) else baselines
    names = None if names is None else [str(name) for name in names]
    options += [f"baselines={names}"] * (names is not None)
    options += [f"known={known!r}"] * (known is not None)
    command = _pages.command("evaluate", estimator, options + _pages.given(sample_weight, groups))
    (record, text, page), predictions, messages = training.job.evaluate(
        folds,
        names,
        _known.columns(known, training.layout.outputs, training.arrays[1].shape[1]),
        _pages.page(command, X, training.groups),
        _convert.runner(estimator.n_jobs, estimator.verbose),
    )
    predictions = predictions[:, 0] if training.layout.is_flat else predictions
    _convert.warn(messages)
    return Evaluation(page, text, json.loads(record), predictions)


@_keywords.checked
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
    X, y, sample_weight, groups = _memory.loaded(X, y, sample_weight, groups)
    table = _cells.table(X, may_hold_levels=True)
    labels = estimator._layout.columns.expected_of(table).group_labels(table, groups)
    page = _pages.page(
        _pages.command("report", estimator, _pages.given(sample_weight, groups)), X, labels
    )
    return Report(estimator._score(X, y, sample_weight, groups, page=page))


def _shown(cv: Any) -> str:
    return str(cv) if isinstance(cv, numbers.Integral) or hasattr(cv, "split") else "cv"
