"""A route that reads X twice must find its rows again, if their source has changed their order."""

import hashlib
from itertools import pairwise
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy import sparse


def digests(x: Any) -> bytes:
    """Eight bytes for each row."""
    if sparse.issparse(x):
        x = x.tocsr().sorted_indices()
        rows = (x.indices[a:b].tobytes() + x.data[a:b].tobytes() for a, b in pairwise(x.indptr))
    else:
        rows = (row.tobytes() for row in x)
    return b"".join(hashlib.sha256(row).digest()[:8] for row in rows)


def restoring(x: Any, earlier: bytes) -> NDArray[np.intp] | None:
    """What puts the rows in the order of those digests; nothing if they are in it."""
    now = digests(x)
    if now == earlier:
        return None
    found, expected = (np.frombuffer(both, np.uint64) for both in (now, earlier))
    if not np.array_equal(np.sort(found), np.sort(expected)):
        raise ValueError(
            "X has other values each time that it is read, and this fit reads it twice; "
            "persist() or save it first"
        )
    order = np.empty(len(found), np.intp)
    order[np.argsort(expected, kind="stable")] = np.argsort(found, kind="stable")
    return order


def in_order(cells: Any, order: NDArray[np.intp] | None) -> Any:
    return cells if order is None else cells[order]
