"""The cells of arrays and frames, as numbers or as levels. A column's type is believed."""

import datetime
import enum
import numbers
import re
import unicodedata
from collections.abc import Sequence
from typing import Any

import numpy as np
from scipy import sparse
from sklearn.utils import check_array

from twolayer import _native
from twolayer._convert import Array, Compressed, Inputs, Numbers


class Kind(enum.Enum):
    """What a column holds, by the names that pandas, Arrow and Polars give to its type."""

    NUMBERS = r"(u?int|float)\d|bool|double"
    TIMES = "date|time|duration|period"
    LEVELS = "categor|enum|dictionary"
    TEXT = "str|large_string"
    OTHER = ""

    @classmethod
    def of(cls, dtype: Any) -> "Kind":
        return next(kind for kind in cls if re.match(kind.value, str(dtype), re.IGNORECASE))


def is_frame(data: Any) -> bool:
    return hasattr(data, "columns") and hasattr(data, "dtypes")


def is_series(data: Any) -> bool:
    return hasattr(data, "to_numpy") and hasattr(data, "name") and len(data.shape) == 1


def _is_real(dtype: Any) -> bool:
    """Whether the native module reads numbers of this type."""
    is_number = isinstance(dtype, np.dtype) and dtype.kind in "fiub"
    return is_number and dtype.itemsize <= 8 and bool(dtype.isnative)


def is_readable(data: Any) -> bool:
    """Whether this is a matrix that the native module can read as it is."""
    is_matrix = type(data) is np.ndarray and data.ndim == 2 and data.size > 0
    return is_matrix and _is_real(data.dtype) and data.flags.aligned


def categorical_columns(table: Any) -> list[int]:
    """The columns to which a frame gives a categorical type."""
    if not is_frame(table) or _is_numeric(table):
        return []
    return [j for j, dtype in enumerate(table.dtypes) if Kind.of(dtype) is Kind.LEVELS]


def _is_numeric(frame: Any) -> bool:
    return all(Kind.of(dtype) is Kind.NUMBERS for dtype in set(frame.dtypes))


def column(table: Any, position: int) -> Any:
    if sparse.issparse(table):
        return table[:, [position]].toarray()[:, 0]
    return table.iloc[:, position] if hasattr(table, "iloc") else table[:, position]


def unmasked(data: Any, may_hold_levels: bool = False) -> Any:
    """The data with NaN in each masked cell. All arrays pass through here."""
    if isinstance(data, list | tuple) and any(isinstance(row, np.ma.MaskedArray) for row in data):
        data = np.ma.stack(data)
    if not isinstance(data, np.ma.MaskedArray):
        return data
    if not np.ma.is_masked(data):
        return data.data
    # Levels that are large whole numbers, truth values or words stay as they are, as objects.
    kinds = "fiub" if not may_hold_levels else "fiu" if data.itemsize < 8 else "f"
    dtype = np.promote_types(data.dtype, np.float16) if data.dtype.kind in kinds else object
    cells = data.data.astype(dtype)
    np.copyto(cells, np.nan, where=data.mask)
    return cells


def mixed_array(data: Any) -> Any:
    """An array whose cells keep their types, though some are words and some numbers."""
    data = unmasked(data, may_hold_levels=True)
    return np.asarray(data, dtype=object if isinstance(data, list | tuple) else None)


def _stored(data: Any, name: str, may_be_flat: bool) -> Numbers:
    """An array in the type that it has, if that is real, and otherwise in doubles."""
    # scikit-learn's check takes longer than a small fit.
    is_flat = may_be_flat and type(data) is np.ndarray and data.ndim == 1
    if is_readable(data[:, None] if is_flat else data):
        return np.asarray(data)
    if hasattr(data, "isna") and hasattr(data, "to_numpy"):
        has_gaps = np.asarray(data.isna()).any()
        data = data.to_numpy(na_value=np.nan) if has_gaps else data.to_numpy()
    elif hasattr(data, "null_count"):
        data = data.to_numpy()
    data = unmasked(data)
    data = np.asarray(data) if isinstance(data, list | tuple) else data
    if _holds_times(data):
        raise _times_error(name)
    checked: Numbers = check_array(
        data,
        dtype=None if _is_real(getattr(data, "dtype", None)) else np.float64,
        ensure_all_finite=False,
        ensure_2d=not may_be_flat,
        input_name=name,
    )
    return np.require(checked, requirements="A")


def _holds_times(data: Any) -> bool:
    kind = getattr(getattr(data, "dtype", None), "kind", "")
    if kind != "O":
        return kind in ("m", "M")
    times = datetime.date, datetime.time, datetime.timedelta, np.datetime64, np.timedelta64
    return any(issubclass(own, times) for own in set(map(type, np.asarray(data).flat)))


def _times_error(name: str) -> ValueError:
    return ValueError(f"{name} holds dates or durations, not numbers; drop it, or convert it")


def _check_quantities(series: Any, name: str, advice: str) -> None:
    """Refuses categories and text, even if they are numerals."""
    kind = Kind.of(series.dtype)
    is_text = kind is Kind.TEXT or (
        kind is Kind.OTHER and any(isinstance(cell, str) for cell in series)
    )
    if is_text or kind is Kind.LEVELS:
        raise ValueError(
            f"{name} is {'text' if is_text else 'categorical'}, not numeric; "
            f"{advice}if it holds amounts, convert it to floats"
        )


def _numbers(cells: Any, name: str, advice: str = "") -> Numbers:
    """One column as numbers."""
    if Kind.of(cells.dtype) is Kind.TIMES or _holds_times(cells):
        raise _times_error(name)
    try:
        values = _stored(cells, "the column", may_be_flat=True)
    except (TypeError, ValueError) as error:
        raise ValueError(f"{name} is not numeric; {advice}{error}") from None
    if values.ndim > 1:
        raise ValueError(
            f"{name} holds several numbers in each cell; give each a column of its own"
        )
    return values


def matrix(data: Any, name: str, may_be_flat: bool = False) -> Array:
    """Quantities as doubles, with NaN for a null or a mask. An array of doubles is not copied."""
    return quantities(data, name, may_be_flat).astype(np.float64, copy=False)


def quantities(data: Any, name: str, may_be_flat: bool = False) -> Numbers:
    """As `matrix`, but an array of any real type stays as it is."""
    if is_series(data) and may_be_flat:
        name = name if data.name in (None, "") else f"{data.name!r} in {name}"
        _check_quantities(data, name, "")
        return _numbers(data, name)
    if hasattr(type(data), "categories"):
        _check_quantities(data, name, "")
    if is_frame(data) and not _is_numeric(data):
        columns = [matrix(column(data, j), name, True) for j in range(data.shape[1])]
        return np.column_stack(columns)
    return _stored(data, name, may_be_flat)


def _is_missing(cell: Any) -> bool:
    # The last is how NumPy shows a masked cell.
    return not isinstance(cell, str) and str(cell) in ("None", "nan", "NaN", "<NA>", "NaT", "--")


def _codes(cells: Sequence[Any]) -> tuple[list[int | None], list[str]]:
    """A number for each cell that is not missing, and the level that each number stands for.

    Text is a level as it is written. A number or a day has one spelling, whatever its type.
    """
    keys = _native.canonical_keys([str(cell) for cell in cells])
    levels: dict[str, int] = {}
    codes: list[int | None] = []
    for cell, key in zip(cells, keys, strict=True):
        level = unicodedata.normalize("NFC", cell.strip()) if isinstance(cell, str) else key
        codes.append(None if _is_missing(cell) else levels.setdefault(level, len(levels)))
    return codes, list(levels)


def _listed(cells: Any) -> list[Any]:
    return list(cells.to_list() if hasattr(cells, "to_list") else cells.tolist())


def groups(labels: Any) -> list[int] | None:
    """A number for each row's group."""
    if labels is None:
        return None
    array = mixed_array(labels)
    if array.ndim > 1 and array.size > max(array.shape):
        raise ValueError(
            f"groups has the shape {array.shape}; give one label for each row, "
            "such as frame.groupby(columns).ngroup()"
        )
    array = array.ravel()
    if array.dtype.kind in "iub":
        return list(np.unique(array, return_inverse=True)[1].tolist())
    codes = _codes(array.tolist())[0]
    if None in codes:
        raise ValueError(f"the group is missing in row {codes.index(None) + 1}")
    return [code for code in codes if code is not None]


def table(X: Any, may_hold_levels: bool) -> Any:
    """A frame as it is, a sparse matrix compressed, and anything else as a matrix."""
    if is_frame(X):
        return X
    if sparse.issparse(X):
        if X.ndim != 2:
            raise ValueError(f"X must have two dimensions, but its shape is {X.shape}")
        return X if X.format in ("csr", "csc") else X.tocsr()
    if not may_hold_levels:
        return quantities(X, "X")
    array = mixed_array(X)
    if array.ndim != 2:
        raise ValueError(f"X must be dense, with two dimensions, but its shape is {array.shape}")
    return array


def _compressed(matrix: Any) -> Compressed:
    """Compressed rows and columns are read where they lie. Any other form becomes the first."""
    matrix = matrix if matrix.format in ("csr", "csc") else matrix.tocsr()
    if matrix.dtype.kind == "c":
        raise ValueError("Complex data not supported")
    if matrix.dtype.kind in "biu" and matrix.dtype.itemsize < 8 and not matrix.has_canonical_format:
        # SciPy adds a cell's entries in their own type, where True + True is True.
        matrix = matrix.copy()
        matrix.sum_duplicates()
    dtype = None if _is_real(matrix.dtype) else np.float64
    starts, indices = (
        np.require(part, requirements=["A", "C"]) for part in (matrix.indptr, matrix.indices)
    )
    values = np.require(matrix.data, dtype, requirements="A")[:, None]
    return Compressed(matrix.shape, matrix.format == "csr", starts, indices, values)


def _sparse_inputs(table: Any, used: Sequence[int], categorical: Sequence[int]) -> Inputs:
    """A copy of some columns of a sparse matrix, in which the level zero has the code zero."""
    kept = table.tocsc()[:, list(used)]
    kept.sum_duplicates()
    rows, categories = _compressed(kept), []
    cells, rows.values = rows.values[:, 0], rows.values.astype(np.float64)
    for place in categorical:
        stored = slice(rows.starts[place], rows.starts[place + 1])
        codes, levels = _codes(np.insert(cells[stored], 0, 0).tolist())
        rows.values[stored, 0] = np.array(codes[1:], dtype=float)
        categories.append((place, levels))
    return Inputs(rows, categories, None)


def inputs(
    table: Any, used: Sequence[int], categorical: Sequence[int], is_training: bool
) -> Inputs:
    """The `used` columns of a table, of which those at the places `categorical` hold levels.

    After training, it is the model that says which columns are numbers.
    """
    is_whole = len(used) == table.shape[1] and not categorical
    if sparse.issparse(table):
        if not is_whole:
            return _sparse_inputs(table, used, categorical)
        return Inputs(_compressed(table), [], None)
    if is_whole and (_is_numeric(table) if is_frame(table) else table.dtype.kind in "fiub"):
        return Inputs(_stored(table, "X", may_be_flat=False), [], None)
    advice = "if it holds levels, name it in categorical=; "
    values, categories = np.empty((len(table), len(used)), order="F"), []
    for place, position in enumerate(used):
        cells = column(table, position)
        name = f"input {cells.name if is_frame(table) else f'x{position + 1}'!r}"
        if place in categorical:
            codes, levels = _codes(_listed(cells))
            values[:, place] = np.array(codes, dtype=float)
            categories.append((place, levels))
            continue
        if is_training and is_frame(table):
            _check_quantities(cells, name, advice)
        values[:, place] = _numbers(cells, name, advice if is_training else "")
    return Inputs(values, categories, None)


def outputs(y: Any) -> tuple[Numbers, bool]:
    """The outputs as a matrix, and whether they had one dimension."""
    array = quantities(y.toarray() if sparse.issparse(y) else y, "y", may_be_flat=True)
    return (array[:, None], True) if array.ndim == 1 else (array, False)


def weights(sample_weight: Any, n_rows: int) -> list[float] | None:
    if sample_weight is None:
        return None
    if isinstance(sample_weight, numbers.Real):
        return [float(sample_weight)] * n_rows
    array = matrix(sample_weight, "sample_weight", may_be_flat=True)
    if array.ndim != 1:
        raise ValueError("sample_weight must have one dimension")
    return list(array.tolist())
