"""What the user has asked for, and what a task needs of that."""

import json
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from twolayer import _cells, _convert, _fitted, _native
from twolayer._base import Estimator
from twolayer._convert import Array, Inputs, Pairs
from twolayer._fitted import Layout
from twolayer._index import Indexes
from twolayer.dask._tables import Heights, Table, is_lazy


def aligned(array: NDArray[Any]) -> NDArray[Any]:
    """An array that has come from another worker may start at any byte."""
    return np.require(array, requirements="A")


def inputs(x: Any, groups: list[int] | None = None) -> Inputs:
    """A part of X, as the native module takes it."""
    rows = _cells.inputs(x, range(x.shape[1]), [], is_training=True)
    return replace(rows, groups=groups)


@dataclass
class Problem:
    """What a task needs, beside its inputs and outputs."""

    settings: str
    weights: list[float] | None
    groups: list[int] | None
    pairs: Pairs | None
    as_given: bool

    def __setstate__(self, state: dict[str, Any]) -> None:
        self.__dict__.update(state)
        self.pairs = self.pairs and [(aligned(train), aligned(test)) for train, test in self.pairs]

    def schema(self) -> dict[str, Any]:
        return dict(json.loads(self.settings)["schema"])

    def with_schema(self, **changes: Any) -> "Problem":
        settings = json.loads(self.settings)
        settings["schema"] |= changes
        return replace(self, settings=json.dumps(settings))

    def job(self, x: Any, y: Any) -> _native.Job:
        rows, outputs = inputs(x, self.groups), _cells.outputs(y)[0]
        screening = _convert.Screening(self.as_given)
        return _native.Job(self.settings, rows, outputs, self.weights, self.pairs, screening)


@dataclass
class Request:
    """The arguments of `fit`. `indexes` and `heights` are those of its frames and series."""

    estimator: Estimator
    settings: str
    layout: Layout
    indexes: Indexes
    heights: Heights
    x: Table
    y: Table
    sample_weight: Any
    groups: Any

    def loaded_weights(self) -> list[float] | None:
        n_rows = self.x.shape[0]
        weights = _cells.weights(loaded(self.sample_weight, "sample_weight"), n_rows)
        if weights is not None:
            _native.check_weights(weights, n_rows)
        return weights

    def problem(self) -> Problem:
        """The problem, with all that belongs to single rows in memory."""
        weights, labels = self.loaded_weights(), loaded(self.groups, "groups")
        groups, pairs = _cells.groups(labels), splits(self.estimator.cv, self.x.shape[0], labels)
        self.estimator._check_order(self.indexes, groups)
        return Problem(self.settings, weights, groups, pairs, bool(self.estimator.as_given))

    def attributes(self, model: _native.Model, held_out: Array | None = None) -> dict[str, Any]:
        """The attributes of the estimator that has this model."""
        if held_out is not None and self.layout.is_flat:
            held_out = held_out[:, 0]
        return _fitted.attributes(model, self.layout) | {"cv_predictions_": held_out}


def splits(cv: Any, n_rows: int, labels: Any) -> Pairs | None:
    """The training rows and test rows of a splitter, which sees no cell."""
    return _convert.pairs(cv, np.empty((n_rows, 0)), None, labels)


def loaded(values: Any, name: str) -> Any:
    """The weights or the groups, where they are needed before X and Y are read."""
    if not is_lazy(values):
        return values
    # Fused tasks keep their keys, and a scheduler can confuse them with those from before persist().
    first, second = (values.compute(optimize_graph=False) for _ in range(2))
    if repr(_cells.mixed_array(first).tolist()) != repr(_cells.mixed_array(second).tolist()):
        raise ValueError(
            f"the rows of {name} come in another order each time that they are read, so they "
            "would not be those of X; persist() their source first"
        )
    return first
