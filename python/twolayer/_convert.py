"""From what users pass to what the native module takes."""

import numbers
import os
import sys
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from typing import Any

import joblib
import numpy as np
from numpy.typing import NDArray
from sklearn.utils import check_array, check_random_state

from twolayer import _native

Array = NDArray[np.float64]
Pairs = list[tuple[list[int], list[int]]]


class TwolayerWarning(UserWarning):
    """What the command would print as a note or a warning."""


@dataclass
class Inputs:
    """Rows of inputs. A categorical column holds the codes of its levels."""

    x: Array
    categories: list[tuple[int, list[str]]]
    groups: list[int] | None


@dataclass
class Runner:
    """The number of threads, and what to tell of the progress."""

    threads: int
    progress: Callable[[str], None] | None = None


def runner(n_jobs: int | None, verbose: bool | int = False) -> Runner:
    threads = joblib.effective_n_jobs(n_jobs)
    # joblib tells each of its workers its share of the cores in this way.
    share = os.environ.get("OMP_NUM_THREADS", "")
    if n_jobs is not None and n_jobs < 0 and share.isdigit() and int(share) > 0:
        threads = min(threads, int(share))
    return Runner(threads, (lambda text: print(text, file=sys.stderr)) if verbose else None)


def seed(random_state: Any) -> int:
    if isinstance(random_state, numbers.Integral):
        return count(random_state, "random_state")
    return int(check_random_state(random_state).randint(2**31))


def count(value: Any, name: str) -> int:
    if not isinstance(value, numbers.Integral) or not 0 <= int(value) < 2**63:
        raise ValueError(f"{name} is {value!r}; it must be a whole number, not negative")
    return int(value)


def is_frame(data: Any) -> bool:
    return hasattr(data, "columns") and hasattr(data, "dtypes")


def names(data: Any) -> list[str] | None:
    """The names of a frame's columns or of a series, if they are all text."""
    found: list[Any] = list(data.columns) if is_frame(data) else [getattr(data, "name", None)]
    return found if found and all(isinstance(name, str) and name for name in found) else None


def positions(wanted: Any, known: Sequence[str] | None, width: int, option: str) -> list[int]:
    """Columns that are given by name, by position, as a slice or as a mask."""
    if wanted is None:
        return []
    if isinstance(wanted, slice):
        return list(range(width))[wanted]
    items = [wanted] if isinstance(wanted, str | numbers.Integral) else list(wanted)
    if len(items) == width and all(isinstance(item, bool | np.bool_) for item in items):
        return [j for j, item in enumerate(items) if item]
    index: dict[Any, int] = {name: j for j, name in enumerate(known or [])}
    index |= {j: j % width for j in range(-width, width)}
    for item in items:
        if isinstance(item, bool | np.bool_) or item not in index:
            raise ValueError(f"{option}: there is no column {item!r}")
    return [index[item] for item in items]


def typed_categorical(data: Any) -> list[int]:
    """The columns to which pandas or Polars gives a categorical type."""
    types = [str(dtype) for dtype in data.dtypes] if is_frame(data) else []
    return [
        j for j, name in enumerate(types) if name.startswith(("category", "Categorical", "Enum"))
    ]


def matrix(data: Any, name: str, flat: bool = False) -> Array:
    """An array of doubles, with NaN for a null. One that is that already is not copied."""
    if hasattr(data, "isna") and hasattr(data, "to_numpy"):
        data = data.to_numpy(na_value=np.nan) if data.isna().any(axis=None) else data.to_numpy()
    elif isinstance(data, np.ma.MaskedArray):
        data = np.ma.filled(data.astype(float), np.nan)
    elif hasattr(data, "null_count"):
        data = data.to_numpy()
    if getattr(getattr(data, "dtype", None), "kind", "") in ("m", "M"):
        raise ValueError(f"{name} holds dates or durations, not numbers")
    checked: Array = check_array(
        data, dtype=np.float64, ensure_all_finite=False, ensure_2d=not flat, input_name=name
    )
    return np.require(checked, requirements="A")


def _is_missing(value: Any) -> bool:
    return value is None or str(value) in ("nan", "<NA>", "NaT")


def codes(values: Iterable[Any], what: str) -> tuple[list[int], list[str]]:
    """A number for each value, and the level that each number stands for."""
    levels: dict[str, int] = {}
    cells = list(values)
    for row, cell in enumerate(cells):
        if _is_missing(cell):
            raise ValueError(f"{what} is missing in row {row + 1}")
    keys = _native.canonical_keys([str(cell) for cell in cells])
    return [levels.setdefault(key, len(levels)) for key in keys], list(levels)


def groups(labels: Any) -> list[int] | None:
    if labels is None:
        return None
    array = np.asarray(labels).ravel()
    if array.dtype.kind in "iub":
        return list(np.unique(array, return_inverse=True)[1].tolist())
    return codes(array.tolist(), "the group")[0]


def inputs(data: Any, categorical: Sequence[int], labels: Any) -> Inputs:
    if not categorical and not is_frame(data):
        return Inputs(matrix(data, "X"), [], groups(labels))
    types = data.dtypes if is_frame(data) else []
    if not categorical and all(
        str(kind).lower().startswith(("float", "int", "uint")) for kind in types
    ):
        return Inputs(matrix(data, "X"), [], groups(labels))
    table = data if is_frame(data) else np.asarray(data, dtype=object)
    x, found, known = np.empty(table.shape, order="F"), [], names(data)
    for j in range(x.shape[1]):
        column = table.iloc[:, j] if hasattr(table, "iloc") else table[:, j]
        name = f"input {known[j] if known else f'x{j + 1}'!r}"
        if j in categorical:
            x[:, j], levels = codes(column, name)
            found.append((j, levels))
            continue
        try:
            x[:, j] = matrix(column, name, flat=True)
        except ValueError as error:
            raise ValueError(
                f"{name} is not numeric; if it holds levels, name it in categorical="
            ) from error
    return Inputs(x, found, groups(labels))


def outputs(y: Any) -> tuple[Array, bool]:
    """The outputs as a matrix, and whether they had one dimension."""
    array = matrix(y, "y", flat=True)
    return (array[:, None], True) if array.ndim == 1 else (array, False)


def weights(sample_weight: Any, n_rows: int) -> list[float] | None:
    if sample_weight is None:
        return None
    if isinstance(sample_weight, numbers.Real):
        return [float(sample_weight)] * n_rows
    array = matrix(sample_weight, "sample_weight", flat=True)
    if array.ndim != 1:
        raise ValueError("sample_weight must have one dimension")
    return list(array.tolist())


def splits(cv: Any, x: Any, y: Any, labels: Any) -> Iterable[tuple[Any, Any]]:
    """The training rows and test rows of a splitter, or of a list of such pairs."""
    if isinstance(cv, str) or not (hasattr(cv, "split") or isinstance(cv, Iterable)):
        raise ValueError(f"cv is {cv!r}; it must be a number, a splitter or a list of index pairs")
    found: Iterable[tuple[Any, Any]] = cv.split(x, y, labels) if hasattr(cv, "split") else cv
    return found


def pairs(cv: Any, x: Any, y: Any, labels: Any) -> Pairs | None:
    if cv is None or isinstance(cv, numbers.Integral):
        return None
    rows = np.arange(len(x))
    try:
        return [(rows[a].tolist(), rows[b].tolist()) for a, b in splits(cv, x, y, labels)]
    except IndexError as error:
        raise ValueError(f"cv: {error}") from error
