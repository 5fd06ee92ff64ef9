"""Many inputs: workers reduce blocks of them to XXᵀ, and later find their own coefficients."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from dask.base import compute
from dask.delayed import delayed
from scipy import sparse

from twolayer import _cells, _native
from twolayer._convert import Array, Inputs
from twolayer.dask import _order, _tables
from twolayer.dask._problem import Problem, Request, aligned, inputs
from twolayer.dask._tables import Table, shared

# A task handles about this many bytes of X, and at least this many inputs for each row.
TASK_BYTES = 1 << 26
TASK_INPUTS_PER_ROW = 2
# Each part holds a square matrix of the rows, or two.
MERGED_AT_ONCE = 3


@dataclass
class Block:
    """All rows of the inputs that come after `first` others, and the values of all covariates."""

    rows: Inputs
    first: int
    names: list[str] | None
    covariates: Array


def fit(request: Request) -> dict[str, Any]:
    """The attributes of the fitted estimator."""
    _native.check_for_columns(request.settings)
    x, problem, runner = request.x, request.problem(), request.estimator._runner()
    schema, n_rows = problem.schema(), x.shape[0]
    names = schema["input_names"]
    of_tasks = shared(problem.with_schema(input_names=None, output_names=None))
    spans = x.spans(1, max(TASK_BYTES // (n_rows * x.cell_bytes), TASK_INPUTS_PER_ROW * n_rows))
    blocks = [x.part(columns=span) for span in spans]

    covariates = _covariates(x, schema["covariates"])
    parts = [
        delayed(_reduce)(of_tasks, block, span.start, shared(names and names[span]), covariates)
        for block, span in zip(blocks, spans, strict=True)
    ]
    reduced, digests, covariates, y = compute(
        _tables.merged(parts, _native.merge_columns, MERGED_AT_ONCE),
        [delayed(_order.digests)(block) for block in blocks],
        covariates,
        request.y.part(),
    )
    fitted = _native.DualFit(problem, reduced, aligned(covariates), _cells.outputs(y)[0], runner)

    duals, covariates = shared(fitted.duals()), shared(covariates)
    parts = [
        delayed(_solve)(of_tasks, block, span.start, covariates, digest, duals)
        for block, span, digest in zip(blocks, spans, digests, strict=True)
    ]
    return request.attributes(*fitted.finish(compute(*parts), runner))


def _covariates(x: Table, positions: list[int]) -> Any:
    """The task of their values, in this order."""
    if not positions:
        return shared(np.empty((x.shape[0], 0)))
    rising, places = np.unique(positions, return_inverse=True)
    return delayed(_dense_columns)(x.part(columns=rising), places)


def _dense_columns(cells: Any, places: Any) -> Array:
    return np.array((cells.toarray() if sparse.issparse(cells) else cells)[:, places], float)


def _block(x: Any, first: int, names: list[str] | None, covariates: Array) -> Block:
    return Block(inputs(x.tocsc() if sparse.issparse(x) else x), first, names, aligned(covariates))


def _reduce(
    problem: Problem, x: Any, first: int, names: list[str] | None, covariates: Array
) -> bytes:
    try:
        return _native.reduce_columns(problem, _block(x, first, names, covariates))
    except ValueError as error:
        raise ValueError(f"in the block that starts at input {first + 1}: {error}") from None


def _solve(
    problem: Problem, x: Any, first: int, covariates: Array, digests: bytes, duals: bytes
) -> bytes:
    x = _order.in_order(x, _order.restoring(x, digests))
    return _native.fit_columns(problem, _block(x, first, None, covariates), duals)
