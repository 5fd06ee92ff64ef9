"""Dask's arrays and frames as tasks, which hand out any part of them in the form that it has."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from itertools import pairwise
from typing import Any

import dask.array as da
import numpy as np
from dask.array.core import concatenate3
from dask.base import compute, is_dask_collection
from dask.delayed import delayed
from numpy.typing import NDArray
from scipy import sparse

from twolayer import _cells, _index
from twolayer._index import Indexes

Positions = slice | NDArray[np.intp]
# The number of rows in each partition of each Dask frame, by the name of its argument.
Heights = dict[str, list[int]]
ALL = slice(None)


def is_lazy(data: Any) -> bool:
    return bool(is_dask_collection(data))


def _is_lazy_frame(data: Any) -> bool:
    return hasattr(data, "to_dask_array")


def heading(data: Any) -> Any:
    """What tells the names and types of the columns: for a Dask frame, one without rows."""
    if not _is_lazy_frame(data):
        return data
    from dask.dataframe.dispatch import make_meta

    return make_meta(data)


def chunk_tasks(data: Any) -> list[Any]:
    """A task for each chunk. Optimised apart, X and Y would each read a source that they share."""
    tasks = data.to_delayed(optimize_graph=False)
    return list(tasks.ravel() if isinstance(tasks, np.ndarray) else tasks)


def shared(value: Any) -> Any:
    """A value that many tasks need, as one node of their graph."""
    return delayed(value, traverse=False)


def merged(parts: list[Any], merge: Callable[[list[bytes]], bytes], at_once: int) -> Any:
    """The task at the root of a tree that merges these, in order."""
    while len(parts) > 1:
        groups = [parts[start : start + at_once] for start in range(0, len(parts), at_once)]
        parts = [delayed(merge)(group) if len(group) > 1 else group[0] for group in groups]
    return parts[0]


@dataclass
class Table:
    """A matrix as a grid of tasks.

    Attributes
    ----------
    name
        What messages call it.
    tasks
        Those of its chunks, row by row.
    sizes
        The heights of the chunks, and their widths.
    is_flat
        Whether it was given with one dimension.
    cell_bytes
        The size of a cell of a dense chunk.
    """

    name: str
    tasks: list[Any]
    sizes: tuple[Sequence[int], Sequence[int]]
    is_flat: bool
    cell_bytes: int = 8

    def __post_init__(self) -> None:
        self._edges = [np.cumsum([0, *sizes]) for sizes in self.sizes]
        self.shape = int(self._edges[0][-1]), int(self._edges[1][-1])

    def spans(self, axis: int, size: int) -> list[slice]:
        """Runs of about `size` rows or columns. They end with chunks, unless those are far larger."""
        ends = [0]
        for start, end in pairwise(self._edges[axis].tolist()):
            count = (end - start) // size
            if count > 2:
                ends += [start + k * (end - start) // count for k in range(1, count)]
            if end - ends[-1] >= size or ends[-1] < end == self.shape[axis]:
                ends.append(end)
        return [slice(start, end) for start, end in pairwise(ends)]

    def _overlaps(self, axis: int, wanted: Positions) -> Iterator[tuple[int, Positions]]:
        """Each chunk along an axis that has some of these rising positions, with their places in it."""
        edges = self._edges[axis]
        if not isinstance(wanted, slice):
            owners = np.searchsorted(edges, wanted, "right") - 1
            yield from ((k, wanted[owners == k] - edges[k]) for k in np.unique(owners))
            return
        start, end, _ = wanted.indices(self.shape[axis])
        for k in range(np.searchsorted(edges, start, "right") - 1, np.searchsorted(edges, end)):
            low, high = int(edges[k]), int(edges[k + 1])
            if low < high:
                is_whole = start <= low and high <= end
                yield k, ALL if is_whole else slice(max(start - low, 0), end - low)

    def part(self, rows: slice = ALL, columns: Positions = ALL) -> Any:
        """The task of some cells: an array of any real type, or a sparse matrix."""

        def piece(i: int, j: int, within: tuple[Positions, Positions]) -> Any:
            shape = (self.sizes[0][i], self.sizes[1][j])[: 2 - self.is_flat]
            task = self.tasks[i * len(self.sizes[1]) + j]
            return delayed(_piece)(task, self.name, shape, int(self._edges[0][i]), within)

        across = list(self._overlaps(1, columns))
        grid = [
            [piece(i, j, (own_rows, own_columns)) for j, own_columns in across]
            for i, own_rows in self._overlaps(0, rows)
        ]
        return grid[0][0] if len(grid) == len(across) == 1 else delayed(_joined)(grid)


def _piece(chunk: Any, name: str, shape: tuple[int, ...], first: int, within: Any) -> Any:
    """Some cells of a chunk that starts after so many rows, with NaN for a mask."""
    if np.shape(chunk) != shape:
        raise ValueError(
            f"the chunk of {name} that starts at row {first + 1} has the shape "
            f"{np.shape(chunk)}, but is declared as {shape}; call compute_chunk_sizes() first"
        )
    if sparse.issparse(chunk):
        cells = chunk if chunk.format in ("csr", "csc") else chunk.tocsr()
    else:
        cells = _cells.quantities(chunk, name, may_be_flat=True)
    cells = cells.reshape(-1, 1) if cells.ndim == 1 else cells
    is_whole = all(isinstance(positions, slice) and positions == ALL for positions in within)
    # A view would keep the whole chunk in memory.
    return cells if is_whole else cells[within].copy()


def _joined(grid: list[list[Any]]) -> Any:
    if any(sparse.issparse(piece) for pieces in grid for piece in pieces):
        return sparse.bmat([[sparse.csr_array(piece) for piece in row] for row in grid], "csr")
    return np.block(grid)


def computed(collections: list[Any]) -> Sequence[Any]:
    """Dask's arrays and frames in memory, from one reading of any source that they share."""

    def whole(data: Any) -> Any:
        if isinstance(data, da.Array):
            return delayed(concatenate3)(data.to_delayed(optimize_graph=False).tolist())
        if not _is_lazy_frame(data):
            return data
        from dask.dataframe.dispatch import concat

        return delayed(concat)(chunk_tasks(data))

    return list(compute(*map(whole, collections)))


def _remedy(first: str, name: str, _: Indexes) -> str:
    return (
        "join them into one frame and pass its columns, to pair the rows by label, "
        f"or pass {name} as an array if they belong together as they stand"
    )


def _own_index(partition: Any) -> Any:
    return getattr(partition, "index", partition)


def read_indexes(**given: Any) -> tuple[Indexes, Heights]:
    """The whole index of each frame or series, checked as in a local fit, and its partitions' heights."""
    frames = {name: data for name, data in given.items() if _is_lazy_frame(data)}
    tasks = {
        name: list(map(delayed(_own_index), chunk_tasks(data))) for name, data in frames.items()
    }
    parts = compute(tasks)[0] if frames else {}
    found = _index.of(**{name: data for name, data in given.items() if name not in frames})
    found |= {name: first.append(others) for name, (first, *others) in parts.items()}
    indexes = {name: found[name] for name in given if name in found}
    if frames:
        _index.check_rows(indexes, _remedy)
    else:
        _index.check_rows(indexes)
    return indexes, {name: list(map(len, own)) for name, own in parts.items()}


def table(data: Any, name: str, heights: Heights) -> Table:
    """The table of an argument. If it is a Dask frame, `heights` has those of its partitions."""
    if not _is_lazy_frame(data):
        return _of_array(data, name)
    if data.ndim == 1:
        return Table(name, chunk_tasks(data), (heights[name], [1]), is_flat=True)
    columns = shared(data.columns)
    tasks = [delayed(_in_declared_order)(task, columns) for task in chunk_tasks(data)]
    return Table(name, tasks, (heights[name], [len(data.columns)]), is_flat=False)


def _in_declared_order(partition: Any, columns: Any) -> Any:
    """A partition may have the frame's columns in an order of its own."""
    is_reordered = not partition.columns.equals(columns) and set(partition) == set(columns)
    return partition[columns] if is_reordered else partition


def _of_array(data: Any, name: str) -> Table:
    """Data in memory are read as a local fit reads them."""
    if sparse.issparse(data) and data.ndim == 2:
        return Table(name, [shared(data)], ([data.shape[0]], [data.shape[1]]), False)
    is_local = isinstance(data, np.ndarray | list | tuple) and not isinstance(data, np.memmap)
    is_local = is_local or _cells.is_frame(data) or _cells.is_series(data)
    array = da.asarray(_cells.quantities(data, name, may_be_flat=True) if is_local else data)
    if np.isnan(array.shape).any():
        raise ValueError("the chunk sizes are unknown; call compute_chunk_sizes() first")
    if array.ndim not in (1, 2):
        raise ValueError(f"{name} is {array.shape}; it needs one row per sample")
    sizes = array.chunks[0], array.chunks[1] if array.ndim == 2 else [1]
    return Table(name, chunk_tasks(array), sizes, array.ndim == 1, array.dtype.itemsize)
