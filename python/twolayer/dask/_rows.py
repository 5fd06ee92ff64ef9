"""Many rows: workers reduce chunks of them to a summary for each fold."""

import json
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np
from dask.base import compute, persist
from dask.delayed import delayed
from numpy.typing import NDArray

from twolayer import _cells, _native
from twolayer._convert import Array
from twolayer.dask import _tables
from twolayer.dask._problem import Problem, Request, aligned, inputs, loaded, splits
from twolayer.dask._tables import Table, is_lazy, shared

# Smaller chunks are joined, up to this many cells or this many rows for each input.
TASK_CELLS = 1 << 21
TASK_ROWS_PER_INPUT = 25
# The first rows show codes for "missing", repeated samples, and whether the rows are a series.
SCREENED_ROWS = 5000
MERGED_AT_ONCE = 8

# Each row's fold and group, and the reason for the folds.
Deal = tuple[NDArray[np.uint32], NDArray[np.uint32] | None, str | None]


@dataclass
class Places:
    """Where the rows of a chunk stand among all rows."""

    first: int
    total: int
    folds: NDArray[np.uint32]
    groups: NDArray[np.uint32] | None
    weights: Array | None


def fit(request: Request) -> dict[str, Any]:
    """The attributes of the fitted estimator."""
    estimator, x, y = request.estimator, request.x, request.y
    for option in "lags", "preprocess":
        if getattr(estimator, option) is not None:
            raise ValueError(f"twolayer.dask cannot honour {option} on data of this shape")
    if estimator.split == "forward":
        raise ValueError("twolayer.dask cannot honour split='forward' on many rows")
    weights, is_given = _weights(request), _gives_folds(estimator.cv)
    first_rows = _first_rows(request, weights)
    first_rows.check_values()
    split, reason = estimator.split or "random", None
    if not is_given and estimator.split is None and request.groups is None:
        split, reason = _screened_split(first_rows)
    settings = json.dumps(json.loads(request.settings) | {"split": split})

    deal = _dealing(settings, request)
    height = max(TASK_CELLS // (x.shape[1] + y.shape[1]), TASK_ROWS_PER_INPUT * x.shape[1])
    parts = [
        delayed(_reduce)(x.part(rows), y.part(rows), weights and weights.part(rows), deal, rows)
        for rows in x.spans(0, max(height, *x.sizes[0]))
    ]
    reduced, reason_of_deal = compute(
        _tables.merged(parts, _native.merge_rows, MERGED_AT_ONCE), deal[2]
    )
    how = "given" if is_given else split, request.groups is not None, reason or reason_of_deal
    return request.attributes(_native.fit_rows(settings, reduced, how, estimator._runner()))


def _gives_folds(cv: Any) -> bool:
    return cv is not None and not isinstance(cv, int | np.integer)


def _weights(request: Request) -> Table | None:
    """Weights on Dask stay there, and are read with their rows."""
    given = request.sample_weight
    if given is None:
        return None
    given = given if is_lazy(given) else np.array(request.loaded_weights())
    weights = _tables.table(given, "sample_weight", request.heights)
    if not weights.is_flat or weights.shape[0] != request.x.shape[0]:
        raise ValueError(
            f"sample_weight must have one dimension, and a weight for each of the "
            f"{request.x.shape[0]} rows"
        )
    return weights


def _first_rows(request: Request, weights: Table | None) -> _native.Job:
    tables = request.x, request.y, weights
    x, y, head = compute(*(table and table.part(slice(SCREENED_ROWS)) for table in tables))
    counted = _cells.weights(head[:, 0], len(head)) if head is not None and head.any() else None
    as_given = bool(request.estimator.as_given)
    return Problem(request.settings, counted, None, None, as_given).job(x, y)


def _screened_split(first_rows: _native.Job) -> tuple[str, str | None]:
    """The split that the first rows call for, and why."""
    split, has_repeats, reason = first_rows.split()
    if has_repeats:
        raise ValueError(
            "the first rows hold copies or scans of the same samples, which twolayer.dask cannot "
            "follow through all rows; pass each row's sample as groups, or set split='random' if "
            "the rows are independent"
        )
    return split, reason


def _dealing(settings: str, request: Request) -> Any:
    """The task that deals the folds, so that the graph holds no list of rows."""
    cv, groups, n_rows = request.estimator.cv, request.groups, request.x.shape[0]
    weights = None if is_lazy(request.sample_weight) else request.loaded_weights()
    absent = shared(np.flatnonzero(np.equal(weights, 0) if weights else []))
    cv = shared(list(cv) if isinstance(cv, Iterator) else cv)
    if not is_lazy(groups):
        return delayed(_deal)(settings, n_rows, shared(groups), cv, absent)
    loaded(groups, "groups")
    labels = delayed(_concatenated)(_tables.chunk_tasks(groups))
    # In one graph with X, a source that they share would be held whole until the deal is done.
    return persist(delayed(_deal)(settings, n_rows, labels, cv, absent))[0]


def _concatenated(chunks: list[Any]) -> NDArray[Any]:
    return np.concatenate([_cells.mixed_array(chunk) for chunk in chunks])


def _deal(settings: str, n_rows: int, labels: Any, cv: Any, absent: NDArray[np.intp]) -> Deal:
    """As in a local fit, the `absent` rows, whose weight is zero, take no place in the folds."""
    groups, pairs = _cells.groups(labels), splits(cv, n_rows, labels)
    if pairs is not None or not len(absent) or (groups is not None and len(groups) != n_rows):
        return _native.deal(settings, n_rows, groups, pairs)
    groups = groups and np.delete(groups, absent).tolist()
    folds, numbers, reason = _native.deal(settings, n_rows - len(absent), groups, None)
    places = absent - np.arange(len(absent))
    numbers = None if numbers is None else np.insert(numbers, places, 0)
    return np.insert(folds, places, 0), numbers, reason


def _reduce(x: Any, y: Any, weights: Any, deal: Deal, rows: slice) -> bytes:
    folds, groups, _ = deal
    places = Places(
        rows.start,
        len(folds),
        aligned(folds[rows]),
        None if groups is None else aligned(groups[rows]),
        None if weights is None else np.array(weights[:, 0], float),
    )
    try:
        return _native.reduce_rows(inputs(x), _cells.outputs(y)[0], places)
    except ValueError as error:
        raise ValueError(f"in the chunk that starts at row {rows.start + 1}: {error}") from None
