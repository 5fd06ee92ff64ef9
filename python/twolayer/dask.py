"""Fits to Dask arrays that do not fit one machine. Dask schedules, and Rust computes."""

import hashlib
import json
from dataclasses import dataclass
from itertools import pairwise
from typing import Any, TypeVar

import numpy as np
from numpy.typing import NDArray

from twolayer import _cells, _convert, _fitted, _labels, _native
from twolayer._columns import Design
from twolayer._convert import Array, Inputs, Runner
from twolayer._estimators import Auto, Ridge
from twolayer._fitted import Layout

try:
    import dask.array as da
    from dask.base import compute, is_dask_collection, persist
    from dask.delayed import delayed
except ImportError as error:
    raise ImportError("twolayer.dask needs Dask: pip install 'twolayer[dask]'") from error

__all__ = ["fit"]

Fitted = TypeVar("Fitted", Auto, Ridge)

# The plan is learned from this many outputs, which is plenty for all that they share.
PLAN_OUTPUTS = 2000
# A task handles about this many cells of X and Y.
TASK_CELLS = 1 << 21
# Up to this many coefficients are brought to the client.
LOCAL_COEFFICIENTS = 1 << 25
# The first rows show codes for "missing", repeated samples, and whether the rows are a series.
SCREENED_ROWS = 5000
MERGED_AT_ONCE = 8


def fit(
    estimator: Fitted, X: Any, Y: Any, *, sample_weight: Any = None, groups: Any = None
) -> Fitted:
    """Fit `Ridge` or `Auto` to Dask arrays.

    With at least as many rows as outputs, workers reduce their chunks to a summary for each fold, and
    the fit is the local one on the same folds. With more outputs, one plan is fitted to blocks of
    them, each output tuned on its own errors; X must then fit on a worker. Neither route gives
    intervals, and an option that it cannot honour is refused.

    Parameters
    ----------
    estimator : Ridge or Auto
        It is fitted in place.
    X, Y : Dask arrays
        The inputs and the outputs, with known chunk sizes.
    sample_weight, groups : array-like, optional
        As for `Estimator.fit`.

    Returns
    -------
    The estimator. With very many outputs its `coef_`, `intercept_` and predictions are Dask arrays.

    Examples
    --------
    >>> import dask.array as da, twolayer
    >>> data = twolayer.simulate(samples=1000, features=5, outputs=2)
    >>> X, Y = da.from_array(data.x, chunks=(300, 5)), da.from_array(data.y, chunks=(300, 2))
    >>> twolayer.dask.fit(twolayer.Ridge(), X, Y).coef_.shape
    (2, 5)
    """
    if not isinstance(estimator, Auto | Ridge):
        raise TypeError(f"twolayer.dask serves Ridge and Auto, not {type(estimator).__name__}")
    for name, data in {"X": X, "Y": Y}.items():
        if hasattr(data, "to_dask_array"):
            raise ValueError(f"{name} is a Dask frame; pass {name}.to_dask_array(lengths=True)")
    _labels.check_rows(X=X, Y=Y, sample_weight=sample_weight, groups=groups)
    if estimator.categorical is not None or _cells.categorical_columns(X):
        raise ValueError("twolayer.dask cannot honour categorical inputs")
    if estimator.groups is not None:
        raise ValueError(
            "twolayer.dask takes no column of groups; pass them as its argument groups"
        )
    x, y = _lazy(X, "X"), _lazy(Y, "Y")
    is_flat = y.ndim == 1
    y = y[:, None] if is_flat else y
    if np.isnan(x.shape + y.shape).any():
        raise ValueError("the chunk sizes are unknown; call compute_chunk_sizes() first")
    if x.ndim != 2 or y.ndim != 2 or len(x) != len(y) or 0 in x.shape + y.shape:
        raise ValueError(f"X is {x.shape} and Y is {y.shape}; both need one row per sample")
    many_outputs = y.shape[1] > len(y)
    for option in [] if many_outputs else ["lags", "preprocess"]:
        if getattr(estimator, option) is not None:
            raise ValueError(f"twolayer.dask cannot honour {option} on data of this shape")

    design = Design.of(estimator, X if _cells.is_frame(X) else x)
    # Blocks of outputs are fitted apart, under no names.
    layout = Layout.of(design.columns, X, None if many_outputs else Y, is_flat)
    problem = _Problem(
        estimator._settings(design.schema(layout.outputs)),
        _cells.weights(_loaded(sample_weight, "sample_weight"), len(y)),
        _cells.groups(groups := _loaded(groups, "groups")),
        _convert.pairs(estimator.cv, np.empty((len(y), 0)), None, groups),
        bool(estimator.as_given),
    )
    if problem.weights is not None:
        _native.check_weights(problem.weights, len(y))
    estimator._check_order(X, problem.groups)
    x, y = _checked(x, "X"), _checked(y, "Y")
    if many_outputs:
        estimator._adopt(_by_outputs(problem, x, y, layout))
    else:
        estimator._adopt(_fitted.attributes(_by_rows(estimator, problem, x, y), layout))
    notes = estimator.record_.get("notes", [])
    _convert.warn(notes + estimator._model.validation_warnings(), stacklevel=2)
    return estimator


def _lazy(data: Any, name: str) -> Any:
    """A Dask array. Data in memory are read as a local fit reads them."""
    is_local = isinstance(data, np.ndarray | list | tuple) and not isinstance(data, np.memmap)
    is_local = is_local or _cells.is_frame(data) or _cells.is_series(data)
    return da.asarray(_cells.matrix(data, name, may_be_flat=True) if is_local else data)


def _loaded(values: Any, name: str) -> Any:
    """The weights or the groups, which are needed before X and Y are read."""
    if not is_dask_collection(values):
        return values
    # Fused tasks keep their keys, and a scheduler can confuse them with those from before persist().
    first, second = (values.compute(optimize_graph=False) for _ in range(2))
    if repr(_cells.mixed_array(first).tolist()) != repr(_cells.mixed_array(second).tolist()):
        raise ValueError(
            f"the rows of {name} come in another order each time that they are read, so they "
            "would not be those of X; persist() their source first"
        )
    return first


def _checked(array: Any, name: str) -> Any:
    """The array as doubles, with NaN for a mask, before any chunks are joined or cut."""
    return array.map_blocks(_checked_chunk, name, meta=np.empty((0, 0)), dtype=float)


def _checked_chunk(chunk: Any, name: str, block_info: Any = None) -> Array:
    extents = block_info[0]["array-location"]
    declared = tuple(int(end - start) for start, end in extents)
    if np.shape(chunk) != declared:
        raise ValueError(
            f"the chunk of {name} that starts at row {extents[0][0] + 1} has the shape "
            f"{np.shape(chunk)}, but is declared as {declared}; call compute_chunk_sizes() first"
        )
    return _cells.matrix(chunk, name) if np.size(chunk) else np.empty(declared)


def _aligned(chunk: NDArray[Any]) -> NDArray[Any]:
    """A chunk that has come from another worker may start at any byte."""
    return np.require(chunk, requirements="A")


def _chunks(array: Any) -> Any:
    """A task for each chunk. Optimised apart, X and Y would each read a source that they share."""
    return array.to_delayed(optimize_graph=False).ravel()


@dataclass
class _Problem:
    """What a task needs, beside its inputs and outputs."""

    settings: str
    weights: list[float] | None
    groups: list[int] | None
    pairs: _convert.Pairs | None
    as_given: bool

    def job(self, x: Array, y: Array) -> _native.Job:
        rows = Inputs(_aligned(x), [], self.groups)
        pairs = self.pairs and [(_aligned(train), _aligned(test)) for train, test in self.pairs]
        screening = _convert.Screening(self.as_given)
        return _native.Job(self.settings, rows, _aligned(y), self.weights, pairs, screening)

    def plan(self, x: Array, y: Array) -> str:
        return self.job(x, y).plan(Runner(1))

    def fit(self, x: Array, y: Array, plan: str, first: int) -> _native.Model:
        try:
            return self.job(x, y).fit_plan(plan, Runner(1))
        except ValueError as error:
            raise ValueError(f"in the block that starts at output {first + 1}: {error}") from None


def _summarise(
    x: Any, y: Any, folds: tuple[NDArray[np.uint32], int], weights: Array | None, first: int
) -> list[str | None]:
    try:
        return _native.summarise(
            (_aligned(x), _aligned(y)),
            (folds[0].tolist(), folds[1]),
            None if weights is None else weights.tolist(),
        )
    except ValueError as error:
        raise ValueError(f"in the chunk that starts at row {first + 1}: {error}") from None


def _first_rows(problem: _Problem, x: Any, y: Any) -> _native.Job:
    weights = problem.weights and problem.weights[:SCREENED_ROWS]
    counted = weights if weights and any(weights) else None
    head = compute(x[:SCREENED_ROWS], y[:SCREENED_ROWS])
    return _Problem(problem.settings, counted, None, None, problem.as_given).job(*head)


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


def _by_rows(estimator: Auto | Ridge, problem: _Problem, x: Any, y: Any) -> _native.Model:
    if estimator.split == "forward":
        raise ValueError("twolayer.dask cannot honour split='forward' on many rows")
    weights, groups = problem.weights, problem.groups
    split, reason = estimator.split or "random", None
    first_rows = _first_rows(problem, x, y)
    first_rows.check_values()
    if problem.pairs is None and estimator.split is None and groups is None:
        split, reason = _screened_split(first_rows)
    settings = json.dumps(json.loads(problem.settings) | {"split": split})
    ids, reason_of_deal = _native.deal(settings, len(x), groups, problem.pairs)

    x = x.rechunk({1: -1})
    y, n_folds = y.rechunk((x.chunks[0], -1)), int(ids.max()) + 1
    all_weights, ends = None if weights is None else np.array(weights), np.cumsum(x.chunks[0])
    parts = []
    for x_chunk, y_chunk, size, end in zip(_chunks(x), _chunks(y), x.chunks[0], ends, strict=True):
        rows = slice(end - size, end)
        chunk_weights = None if all_weights is None else all_weights[rows]
        if size:
            parts.append(
                delayed(_summarise)(
                    x_chunk, y_chunk, (ids[rows], n_folds), chunk_weights, rows.start
                )
            )
    while len(parts) > 1:
        starts = range(0, len(parts), MERGED_AT_ONCE)
        parts = [delayed(_merge)(*parts[start : start + MERGED_AT_ONCE]) for start in starts]
    runner = _convert.runner(estimator.n_jobs, estimator.verbose)
    folds = (
        split if problem.pairs is None else "given",
        groups is not None,
        reason or reason_of_deal,
    )
    return _native.fit_summaries(problem.settings, parts[0].compute(), folds, runner)


def _merge(*parts: list[str | None]) -> list[str | None]:
    return _native.merge_summaries(parts)


def _predict(model: _native.Model, x: Any, groups: list[int] | None) -> Array:
    return model.predict(Inputs(_aligned(x), [], groups), None, lambda: None, Runner(1))[0]


@dataclass
class _Remote:
    """A model whose blocks of outputs stay on the workers."""

    models: list[Any]
    widths: tuple[int, ...]
    n_features: int

    def _joined(self, read: Any, rows: tuple[int, ...], *arguments: Any) -> Any:
        parts = zip(self.models, self.widths, strict=True)
        arrays = [
            da.from_delayed(delayed(read)(model, *arguments), (*rows, m), float)
            for model, m in parts
        ]
        return da.concatenate(arrays, axis=-1)

    def coefficients(self) -> Any:
        return self._joined(lambda model: model.coefficients(), (self.n_features,)).T

    def intercepts(self) -> Any:
        return self._joined(lambda model: np.array(model.intercepts()), ())

    def predict(self, rows: Inputs) -> Any:
        return self._joined(_predict, (rows.x.shape[0],), delayed(rows.x), rows.groups)

    def gather(self) -> _native.Model:
        return _native.Model.side_by_side(compute(*self.models))


def _row_digests(x: Array) -> list[bytes]:
    return [hashlib.blake2b(row.tobytes(), digest_size=8).digest() for row in x]


def _planned_order(x: Array, planned: list[bytes]) -> NDArray[np.intp] | slice:
    """The rows of X in the order that the plan saw them in, if their source has changed it."""
    found = _row_digests(x)
    if found == planned or sorted(found) != sorted(planned):
        return slice(None)
    order = np.empty(len(x), np.intp)
    order[np.argsort(np.array(planned), kind="stable")] = np.argsort(np.array(found), kind="stable")
    return order


def _by_outputs(problem: _Problem, x: Any, y: Any, layout: Layout) -> dict[str, Any]:
    """The attributes of the fitted estimator."""
    n_outputs = y.shape[1]
    inputs = _chunks(x.rechunk(-1))[0]
    random = np.random.default_rng(json.loads(problem.settings)["seed"])
    sample = np.sort(random.permutation(n_outputs)[:PLAN_OUTPUTS])
    y = y.rechunk((-1, max(TASK_CELLS // max(x.shape), 256)))
    starts, chunks = np.cumsum((0, *y.chunks[1])), _chunks(y)
    # Each chunk gives up its few sampled outputs at once, so that no worker has to hold many chunks.
    picks = [sample[(a <= sample) & (sample < b)] - a for a, b in pairwise(starts)]
    sampled = [
        delayed(np.take)(chunk, columns, 1) for chunk, columns in zip(chunks, picks, strict=True)
    ]
    plan, digests = compute(
        delayed(problem.plan)(inputs, delayed(np.hstack)(sampled)), delayed(_row_digests)(inputs)
    )
    shared = delayed(plan, traverse=False)
    order = delayed(_planned_order)(inputs, delayed(digests, traverse=False))
    inputs = inputs[order]
    models = [
        delayed(problem.fit)(inputs, chunk[order], shared, start)
        for chunk, start in zip(chunks, starts, strict=False)
    ]
    if x.shape[1] * n_outputs <= LOCAL_COEFFICIENTS:
        return _fitted.attributes(_Remote(models, y.chunks[1], 0).gather(), layout)
    models = list(persist(*models))
    compute(*[delayed(bool)(model) for model in models])
    attributes = _fitted.attributes(models[0].compute(), layout)
    record = attributes["record_"]
    record["n_outputs"] = n_outputs
    return attributes | {"_remote": _Remote(models, y.chunks[1], record["n_features"])}
