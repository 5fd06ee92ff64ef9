"""Fits to data that do not fit one machine. Dask schedules, and Rust computes."""

from typing import Any, TypeVar

try:
    import dask.array  # noqa: F401
except ImportError as error:
    raise ImportError("twolayer.dask needs Dask: pip install 'twolayer[dask]'") from error

from twolayer import _cells, _convert, _keywords, _memory
from twolayer._columns import Design
from twolayer._estimators import Auto, Ridge
from twolayer._fitted import Layout
from twolayer.dask import _inputs, _outputs, _rows, _tables
from twolayer.dask._problem import Request

__all__ = ["fit"]

Fitted = TypeVar("Fitted", Auto, Ridge)


@_keywords.checked
def fit(
    estimator: Fitted, X: Any, Y: Any, *, sample_weight: Any = None, groups: Any = None
) -> Fitted:
    """Fit `Ridge` or `Auto` to Dask arrays or frames.

    The shape picks one of three routes. Each gives intervals and factors, and refuses an option
    that it cannot honour.

    - More outputs than rows: a sample of the outputs decides what they share, and workers fit
      blocks of them, each output tuned on its own errors. X must fit on a worker.
    - Otherwise, more inputs than rows: workers reduce blocks of columns to XXᵀ, and later find
      their own coefficients. ``record_["untried"]`` names what `Auto` cannot try there.
    - Otherwise: workers reduce chunks of rows to a summary for each fold, and the fit is the local
      one on the same folds.

    Parameters
    ----------
    estimator : Ridge or Auto
        It is fitted in place.
    X, Y : Dask arrays or frames
        The inputs and the outputs. Chunks may be sparse, and of any real type.
    sample_weight, groups : array-like, optional
        As for `Estimator.fit`.

    Returns
    -------
    The estimator. With very many outputs its `coef_`, `intercept_`, predictions and intervals are
    Dask arrays.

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
    X, Y, sample_weight, groups = _memory.loaded_unless_dask(X, Y, sample_weight, groups)
    x_head, y_head = _tables.heading(X), _tables.heading(Y)
    if estimator.categorical is not None or _cells.categorical_columns(x_head):
        raise ValueError("twolayer.dask cannot honour categorical inputs")
    if estimator.groups is not None:
        raise ValueError(
            "twolayer.dask takes no column of groups; pass them as its argument groups"
        )
    indexes, heights = _tables.read_indexes(X=X, Y=Y, sample_weight=sample_weight, groups=groups)
    x, y = _tables.table(X, "X", heights), _tables.table(Y, "Y", heights)
    if x.is_flat or x.shape[0] != y.shape[0] or 0 in x.shape + y.shape:
        shapes = [table.shape[: 2 - table.is_flat] for table in (x, y)]
        raise ValueError(f"X is {shapes[0]} and Y is {shapes[1]}; both need one row per sample")

    design = Design.of(estimator, x_head if _cells.is_frame(x_head) else x)
    layout = Layout.of(design.columns, x_head, y_head, y.is_flat)
    settings = estimator._settings(design.schema(layout.outputs))
    request = Request(estimator, settings, layout, indexes, heights, x, y, sample_weight, groups)
    n_rows, n_inputs = x.shape
    route = _outputs if y.shape[1] > n_rows else _inputs if n_inputs > n_rows else _rows
    estimator._adopt(route.fit(request))
    notes = estimator.record_.get("notes", [])
    _convert.warn(notes + estimator._model.validation_warnings())
    return estimator
