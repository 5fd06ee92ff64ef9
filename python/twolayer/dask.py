"""Fits to Dask arrays that do not fit one machine. Dask schedules, and Rust computes."""

import json
import numbers
from dataclasses import dataclass
from itertools import pairwise
from typing import Any, TypeVar

import numpy as np
from numpy.typing import NDArray

from twolayer import _convert, _native
from twolayer._convert import Array, Inputs, Runner
from twolayer._estimators import Auto, Ridge

try:
    import dask.array as da
    from dask.base import compute, persist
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
# The first rows show whether neighbouring rows resemble each other.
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
    x, y = da.asarray(X), da.asarray(Y)
    flat = y.ndim == 1
    y = y[:, None] if flat else y
    if np.isnan(x.shape + y.shape).any():
        raise ValueError("the chunk sizes are unknown; call compute_chunk_sizes() first")
    if x.ndim != 2 or y.ndim != 2 or len(x) != len(y) or 0 in x.shape + y.shape:
        raise ValueError(f"X is {x.shape} and Y is {y.shape}; both need one row per sample")
    many_outputs = y.shape[1] > len(y)
    for option in ["categorical"] + ([] if many_outputs else ["lags", "preprocess"]):
        if getattr(estimator, option) is not None:
            raise ValueError(f"twolayer.dask cannot honour {option} on data of this shape")
    weights = _convert.weights(sample_weight, len(y))
    if weights is not None and (len(weights) != len(y) or not any(weights)):
        raise ValueError("sample_weight needs a weight for each row, and not all of them zero")
    settings = estimator._settings(x.shape[1], None, None)
    estimator.__dict__.pop("feature_names_in_", None)
    route = _by_outputs if many_outputs else _by_rows
    route(estimator, settings, (x, y), weights, _convert.groups(groups))
    estimator._flat = flat
    estimator._warn_of_notes()
    return estimator


def _summarise(
    x: Any, y: Any, folds: tuple[NDArray[np.uint32], int], weights: Array | None, first: int
) -> list[str | None]:
    rows = _convert.matrix(x, "X"), _convert.matrix(y, "Y")
    try:
        return _native.summarise(
            rows, (folds[0].tolist(), folds[1]), None if weights is None else weights.tolist()
        )
    except ValueError as error:
        raise ValueError(f"in the chunk that starts at row {first + 1}: {error}") from None


def _given_folds(cv: Any, n_rows: int, groups: list[int] | None) -> NDArray[np.uint32]:
    ids, tested = np.zeros(n_rows, np.uint32), np.zeros(n_rows, np.uint32)
    refusal = "with many rows, twolayer.dask needs a cv that tests each row once, and trains on all others"
    for k, (training, test) in enumerate(_convert.splits(cv, np.empty((n_rows, 0)), None, groups)):
        uses = np.zeros(n_rows, np.uint8)
        uses[training] += 1
        uses[test] += 1
        if (uses != 1).any():
            raise ValueError(refusal)
        ids[test] = k
        tested[test] += 1
    if (tested != 1).any():
        raise ValueError(refusal)
    return ids


def _by_rows(
    estimator: Auto | Ridge,
    settings: str,
    data: tuple[Any, Any],
    weights: list[float] | None,
    groups: list[int] | None,
) -> None:
    x, y = data
    if estimator.split == "forward":
        raise ValueError("twolayer.dask cannot honour split='forward' on many rows")
    split, reason = estimator.split or "random", None
    if estimator.cv is not None and not isinstance(estimator.cv, numbers.Integral):
        split, ids = "given", _given_folds(estimator.cv, len(x), groups)
    else:
        if estimator.split is None and groups is None:
            head_x, head_y = compute(x[:SCREENED_ROWS], y[:SCREENED_ROWS])
            head = _convert.inputs(head_x, [], None), _convert.matrix(head_y, "Y")
            split, reason = _native.Job(settings, *head, None, None).split()
            reason = reason if split == "blocks" else None
        ids = _native.deal(json.dumps(json.loads(settings) | {"split": split}), len(x), groups)

    x = x.rechunk({1: -1})
    y, n_folds = y.rechunk((x.chunks[0], -1)), int(ids.max()) + 1
    all_weights, ends = None if weights is None else np.array(weights), np.cumsum(x.chunks[0])
    parts = []
    for x_chunk, y_chunk, size, end in zip(
        x.to_delayed().ravel(), y.to_delayed().ravel(), x.chunks[0], ends, strict=True
    ):
        rows = slice(end - size, end)
        own = None if all_weights is None else all_weights[rows]
        if size:
            parts.append(
                delayed(_summarise)(x_chunk, y_chunk, (ids[rows], n_folds), own, rows.start)
            )
    while len(parts) > 1:
        starts = range(0, len(parts), MERGED_AT_ONCE)
        parts = [delayed(_merge)(*parts[start : start + MERGED_AT_ONCE]) for start in starts]
    runner = _convert.runner(estimator.n_jobs, estimator.verbose)
    folds = split, groups is not None, reason
    estimator._adopt(_native.fit_summaries(settings, parts[0].compute(), folds, runner), False)


def _merge(*parts: list[str | None]) -> list[str | None]:
    return _native.merge_summaries(parts)


@dataclass
class _Block:
    """What a task needs, beside the inputs and its own outputs."""

    settings: str
    weights: list[float] | None
    groups: list[int] | None
    pairs: _convert.Pairs | None

    def job(self, x: Any, y: Any) -> _native.Job:
        rows = Inputs(_convert.matrix(x, "X"), [], self.groups)
        return _native.Job(self.settings, rows, _convert.matrix(y, "Y"), self.weights, self.pairs)

    def plan(self, x: Any, y: Any) -> str:
        return self.job(x, y).plan(Runner(1))

    def fit(self, x: Any, y: Any, plan: str, first: int) -> _native.Model:
        try:
            return self.job(x, y).fit_plan(plan, Runner(1))
        except ValueError as error:
            raise ValueError(f"in the block that starts at output {first + 1}: {error}") from None


def _predict(model: _native.Model, x: Any, groups: list[int] | None) -> Array:
    return model.predict(Inputs(_convert.matrix(x, "X"), [], groups), Runner(1))[0]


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
        return self._joined(_predict, (len(rows.x),), delayed(rows.x), rows.groups)

    def gather(self) -> _native.Model:
        return _native.Model.side_by_side(compute(*self.models))


def _by_outputs(
    estimator: Auto | Ridge,
    settings: str,
    data: tuple[Any, Any],
    weights: list[float] | None,
    groups: list[int] | None,
) -> None:
    (x, y), (n, m) = data, data[1].shape
    block = _Block(
        settings, weights, groups, _convert.pairs(estimator.cv, np.empty((n, 0)), None, groups)
    )
    inputs = x.rechunk(-1).to_delayed().ravel()[0]
    sample = np.sort(
        np.random.default_rng(json.loads(settings)["seed"]).permutation(m)[:PLAN_OUTPUTS]
    )
    y = y.rechunk((-1, max(TASK_CELLS // max(x.shape), 256)))
    starts, chunks = np.cumsum((0, *y.chunks[1])), y.to_delayed().ravel()
    # Each chunk gives up its few sampled outputs at once, so that no worker has to hold many chunks.
    own = [sample[(a <= sample) & (sample < b)] - a for a, b in pairwise(starts)]
    sampled = [
        delayed(np.take)(chunk, columns, 1) for chunk, columns in zip(chunks, own, strict=True)
    ]
    plan = delayed(block.plan)(inputs, delayed(np.hstack)(sampled)).compute()
    shared = delayed(plan, traverse=False)
    models = [
        delayed(block.fit)(inputs, chunk, shared, start)
        for chunk, start in zip(chunks, starts, strict=False)
    ]
    if x.shape[1] * m <= LOCAL_COEFFICIENTS:
        estimator._adopt(_Remote(models, y.chunks[1], 0).gather(), False)
        return
    models = list(persist(*models))
    compute(*[delayed(bool)(model) for model in models])
    estimator._adopt(models[0].compute(), False)
    estimator.record_["n_outputs"] = m
    estimator.__dict__["_remote"] = _Remote(models, y.chunks[1], estimator.record_["n_features"])
