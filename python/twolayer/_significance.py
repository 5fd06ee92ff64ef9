"""Tests of what the inputs say of the outputs."""

import functools
import json
from typing import Any

import numpy as np
from sklearn.base import clone

from twolayer import _convert, _keywords, _memory, _native, _pages
from twolayer._base import Estimator
from twolayer._convert import Array
from twolayer._pages import Report

ALL_TESTS = ("rank", "outputs", "blocks", "inputs")


def _array(values: list[float | None] | None) -> Array | None:
    return None if values is None else np.array(values, dtype=float)


class Significance:
    """What `significance` finds. It prints as a table, and a notebook shows its report.

    Each test is run when it is first asked for. One that has no valid form is None, and `untested`
    says why. A single output or input that cannot be tested has NaN.

    Attributes
    ----------
    rank : int
        The number of factors that pass in turn, at the level.
    rank_p_values : ndarray
        For "there are no factors", "there is only one", and so on.
    output_p_values, output_q_values : ndarray of shape (n_outputs,)
        For "the inputs say nothing of this output, beyond the covariates". The second are
        Benjamini and Hochberg's.
    block_p_values, block_q_values : dict of str to ndarray of shape (n_outputs,)
        For "this block says nothing of this output, beyond the other inputs".
    input_p_values, input_q_values : ndarray of shape (n_inputs,)
        For "this column of X says nothing of any output, beyond the others".
    coef_stderr : ndarray
        The spread of each of the estimator's `coef_` over new samples.
    untested : dict of str to str
        Why a test gives no number.
    record : dict
        All figures, as ``twolayer significance --json`` prints them.
    """

    def __init__(
        self, estimator: Estimator, X: Any, y: Any, options: dict[str, Any], level: float
    ) -> None:
        training = estimator._training(X, y, options["sample_weight"], options["groups"])
        self._layout, self._runner = training.layout, estimator._runner()
        shown = _pages.given(**options) + [f"level={level}"] * (level != 0.05)
        command = _pages.command("significance", estimator, shown)
        self._page = _pages.page(command, X, training.groups)
        self._found = _native.Significance(training.job, level)
        self._done: set[str] = set()
        self._run()

    def _run(self, *tests: str) -> dict[str, Any]:
        if not tests or not self._done.issuperset(tests):
            self._found, record, self._text = self._found.with_tests(
                json.dumps(tests), self._runner
            )
            self._record: dict[str, Any] = json.loads(record)
            self._done.update(tests)
        return self._record

    @property
    def record(self) -> dict[str, Any]:
        return self._run(*ALL_TESTS)

    @property
    def untested(self) -> dict[str, str]:
        return dict(self.record["untested"])

    @property
    def rank(self) -> int | None:
        rank: int | None = self._run("rank")["rank"]
        return rank

    @property
    def rank_p_values(self) -> Array | None:
        return _array(self._run("rank")["rank_p_values"])

    @property
    def output_p_values(self) -> Array | None:
        return _array(self._run("outputs")["output_p_values"])

    @property
    def output_q_values(self) -> Array | None:
        return _array(self._run("outputs")["output_q_values"])

    @property
    def block_p_values(self) -> dict[str, Array | None]:
        return {name: _array(p) for name, p in self._run("blocks")["block_p_values"].items()}

    @property
    def block_q_values(self) -> dict[str, Array | None]:
        return {name: _array(q) for name, q in self._run("blocks")["block_q_values"].items()}

    def _by_column(self, key: str) -> Array | None:
        values, aside = _array(self._run("inputs")[key]), self._layout.columns.aside
        return values if values is None or aside is None else np.insert(values, aside, np.nan)

    @property
    def input_p_values(self) -> Array | None:
        return self._by_column("input_p_values")

    @property
    def input_q_values(self) -> Array | None:
        return self._by_column("input_q_values")

    @functools.cached_property
    def coef_stderr(self) -> Array | None:
        stderrs = self._found.coefficient_stderrs(self._runner)
        if stderrs is None:
            return None
        return stderrs[:, 0] if self._layout.is_flat else stderrs.T

    @functools.cached_property
    def html(self) -> str:
        """The report. It fits the estimator, to show its factors beside the tests."""
        self._run(*ALL_TESTS)
        return self._found.report(self._page, self._runner)

    def save(self, path: Any) -> None:
        """Write the report."""
        Report(self.html).save(path)

    def _repr_html_(self) -> str:
        return Report(self.html)._repr_html_()

    def __repr__(self) -> str:
        self._run(*ALL_TESTS)
        return self._text

    def __getstate__(self) -> dict[str, Any]:
        """A pickle has the results of all tests, and not the data."""
        self._run(*ALL_TESTS)
        return self.__dict__ | {"_found": _Absent(), "_page": None}

    def to_frame(self, by_input: bool = False) -> Any:
        """A pandas frame with a row for each output, or for each input."""
        import pandas

        side = "input" if by_input else "output"
        record = self._run("inputs") if by_input else self._run("outputs", "blocks")
        columns = {kind: record[f"{side}_{kind}_values"] for kind in "pq"}
        if not by_input:
            columns |= {f"p_{name}": p for name, p in record["block_p_values"].items()}
        index = pandas.Index(record[f"{side}s"], name=side)
        return pandas.DataFrame(columns, index=index, dtype=float)


class _Absent:
    def __getattr__(self, name: str) -> Any:
        raise AttributeError(
            "that needs the data, which a pickle lacks; ask for it before pickling"
        )


@_keywords.checked
def significance(
    estimator: Estimator,
    X: Any,
    y: Any,
    groups: Any = None,
    sample_weight: Any = None,
    level: float = 0.05,
) -> Significance:
    """Test how many factors there are, and which outputs, blocks and inputs matter.

    Parameters
    ----------
    estimator : Estimator
        Its parameters give the design: covariates, blocks, lags and the split. Its method matters
        only to `coef_stderr` and the report. It is left as it is.
    X, y, groups, sample_weight
        As for `Estimator.fit`, which takes the last two in the other order.
    level : float, default=0.05
        The level at which factors and discoveries are counted.

    Examples
    --------
    >>> import twolayer
    >>> data = twolayer.simulate("fukumizu", samples=200, true_rank=2)
    >>> twolayer.significance(twolayer.Ridge(), data.x, data.y).rank
    2
    """
    if not isinstance(estimator, Estimator):
        raise TypeError("significance takes one of twolayer's estimators")
    X, y, sample_weight, groups = _memory.loaded(X, y, sample_weight, groups)
    options = {"sample_weight": sample_weight, "groups": groups}
    found = Significance(clone(estimator), X, y, options, level)
    _convert.warn(found._record["notes"])
    return found
