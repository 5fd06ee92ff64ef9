"""Many outputs: a sample of them decides what they share, and workers fit blocks of them."""

import json
from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any

import dask.array as da
import numpy as np
from dask.base import compute, persist
from dask.delayed import delayed
from numpy.typing import NDArray

from twolayer import _native
from twolayer._convert import Array, Compressed, Inputs, Runner
from twolayer.dask import _order
from twolayer.dask._problem import Problem, Request, aligned
from twolayer.dask._tables import Table, shared

# The plan is learned from this many outputs, which is plenty for all that they share.
PLAN_OUTPUTS = 2000
# They come from this many chunks if those have enough, so that few are read twice.
PLAN_CHUNKS = 16
# A task handles about this many cells of Y or of its coefficients.
TASK_CELLS = 1 << 22
LEAST_TASK_OUTPUTS = 256
# Up to this many coefficients are brought to the client.
LOCAL_COEFFICIENTS = 1 << 25


def fit(request: Request) -> dict[str, Any]:
    """The attributes of the fitted estimator."""
    x, y, problem = request.x.part(), request.y, request.problem()
    n_outputs = y.shape[1]
    # Blocks would cost more than the few outputs that a sample leaves.
    if n_outputs <= 2 * PLAN_OUTPUTS:
        model, held_out, _, _ = problem.job(*compute(x, y.part())).fit(request.estimator._runner())
        return request.attributes(model, held_out)

    names = problem.schema()["output_names"]
    sample = _sample(y, json.loads(problem.settings)["seed"])
    of_sample = problem.with_schema(
        output_names=[names[j] if names else f"y{j + 1}" for j in sample]
    )
    plan, digests = persist(
        delayed(_plan)(shared(of_sample), x, y.part(columns=sample), n_outputs),
        delayed(_order.digests)(x),
    )
    # The blocks' graph must not find X from this reading still at hand, and Y from another.
    compute(delayed(bool)(plan), delayed(bool)(digests))

    order, of_blocks = delayed(_order.restoring)(x, digests), problem.with_schema(output_names=None)
    x, of_blocks = delayed(_order.in_order)(x, order), shared(of_blocks)
    spans = y.spans(1, max(TASK_CELLS // max(request.x.shape), LEAST_TASK_OUTPUTS))
    models = [
        delayed(_fit_block)(of_blocks, plan, x, y.part(columns=span), order, span.start)
        for span in spans
    ]
    n_features = request.x.shape[1]
    remote = Remote(models, [span.stop - span.start for span in spans], n_features, names)
    if n_features * n_outputs <= LOCAL_COEFFICIENTS:
        return request.attributes(remote.gather())
    models = list(persist(*models))
    two_valued = [j for some in compute(*map(delayed(_two_valued), models)) for j in some]
    attributes = request.attributes(models[0].compute())
    record = attributes["record_"]
    record |= {"n_outputs": n_outputs} | ({"two_valued_outputs": two_valued} if two_valued else {})
    return attributes | {"_remote": replace(remote, models=models, n_features=record["n_features"])}


def _sample(y: Table, seed: int) -> NDArray[np.intp]:
    """Random outputs, of chunks that are spread over all."""
    chunks = y.spans(1, max(PLAN_OUTPUTS // PLAN_CHUNKS + 1, *y.sizes[1]))
    count = min(PLAN_CHUNKS, len(chunks))
    read = [chunks[(2 * k + 1) * len(chunks) // (2 * count)] for k in range(count)]
    outputs = np.concatenate([np.arange(span.start, span.stop) for span in read])
    return np.sort(np.random.default_rng(seed).permutation(outputs)[:PLAN_OUTPUTS])


def _plan(problem: Problem, x: Any, y: Any, n_outputs: int) -> _native.BlockPlan:
    return _native.BlockPlan.learn(problem.job(x, y), n_outputs)


def _fit_block(
    problem: Problem, plan: _native.BlockPlan, x: Any, y: Any, order: Any, first: int
) -> _native.Model:
    try:
        return plan.fit(problem.job(x, _order.in_order(y, order)), first)
    except ValueError as error:
        raise ValueError(f"in the block that starts at output {first + 1}: {error}") from None


def _two_valued(model: _native.Model) -> list[int]:
    return list(json.loads(model.describe())["record"].get("two_valued_outputs", []))


def _received(rows: Inputs) -> Inputs:
    x = rows.x
    if not isinstance(x, Compressed):
        return replace(rows, x=aligned(x))
    arrays = (aligned(array) for array in (x.starts, x.indices, x.values))
    return replace(rows, x=Compressed(x.shape, x.is_by_rows, *arrays))


def _predict(model: _native.Model, rows: Inputs) -> Array:
    return model.predict(_received(rows), None, lambda: None, Runner(1))[0]


def _bounds(model: _native.Model, rows: Inputs, level: float) -> Array:
    return np.stack(model.interval(_received(rows), level, None, Runner(1)))


@dataclass
class Remote:
    """A model whose blocks of outputs stay on the workers."""

    models: list[Any]
    widths: list[int]
    n_features: int
    names: list[str] | None

    def _joined(self, read: Callable[..., Array], shape: tuple[int, ...], *arguments: Any) -> Any:
        arrays = [
            da.from_delayed(delayed(read)(model, *arguments), (*shape, width), float)
            for model, width in zip(self.models, self.widths, strict=True)
        ]
        return da.concatenate(arrays, axis=-1)

    def coefficients(self) -> Any:
        return self._joined(lambda model: model.coefficients(), (self.n_features,)).T

    def intercepts(self) -> Any:
        return self._joined(lambda model: np.array(model.intercepts()), ())

    def predict(self, rows: Inputs) -> Any:
        return self._joined(_predict, (rows.x.shape[0],), shared(rows))

    def interval(self, rows: Inputs, level: float) -> tuple[Any, Any]:
        bounds = self._joined(_bounds, (2, rows.x.shape[0]), shared(rows), level)
        return bounds[0], bounds[1]

    def gather(self) -> _native.Model:
        return _native.Model.side_by_side(compute(*self.models), self.names)
