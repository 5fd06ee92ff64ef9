"""Lazy data and Arrow's, as the arrays and frames that the rest of the package reads."""

from collections.abc import Callable, Sequence
from typing import Any

# Marks a pandas object whose index was made up for data that had none.
UNLABELLED = "twolayer.unlabelled"


def _library(data: Any) -> str:
    return type(data).__module__.partition(".")[0]


def _from_arrow(data: Any) -> Any:
    if _library(data) != "pyarrow" or not hasattr(data, "to_pandas"):
        return data
    converted = data.to_pandas()
    metadata = data.schema.pandas_metadata if hasattr(data, "schema") else None
    # A range is only described in the metadata, which taking or slicing rows leaves as it was.
    levels = metadata["index_columns"] if metadata else []
    converted.attrs[UNLABELLED] = not any(isinstance(level, str) for level in levels)
    return converted


def _collected(frames: list[Any]) -> Sequence[Any]:
    import polars

    return polars.collect_all(frames)


def _computed(collections: list[Any]) -> Sequence[Any]:
    from twolayer.dask._tables import computed

    return computed(collections)


def _replaced(
    arguments: Sequence[Any],
    is_lazy: Callable[[Any], bool],
    compute: Callable[[list[Any]], Sequence[Any]],
) -> list[Any]:
    """The lazy arguments are computed at once, so that a source that they share is read once."""
    lazy = [data for data in arguments if is_lazy(data)]
    results = iter(compute(lazy) if lazy else ())
    return [next(results) if is_lazy(data) else data for data in arguments]


def loaded_unless_dask(*arguments: Any) -> list[Any]:
    """The arguments of one call, with Polars' lazy frames collected and Arrow's data as pandas'."""
    collected = _replaced(
        arguments,
        lambda data: _library(data) == "polars" and hasattr(type(data), "collect"),
        _collected,
    )
    return list(map(_from_arrow, collected))


def loaded(*arguments: Any) -> Sequence[Any]:
    """The arguments of one call, in memory. Each is then read as if it had been given so."""
    if {"dask", "dask_expr", "polars", "pyarrow"}.isdisjoint(map(_library, arguments)):
        return arguments
    return _replaced(
        loaded_unless_dask(*arguments), lambda data: _library(data).startswith("dask"), _computed
    )
