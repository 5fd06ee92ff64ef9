"""What the native module takes, and the settings as it takes them."""

import functools
import inspect
import numbers
import os
import sys
import threading
import warnings
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from typing import Any

import joblib
import numpy as np
from numpy.typing import NDArray
from sklearn.utils import check_random_state

Array = NDArray[np.float64]
# An array of any real type, which the native module reads where it lies.
Numbers = NDArray[Any]
# The place of each categorical input, and the level that each of its codes stands for.
Categories = list[tuple[int, list[str]]]
Pairs = list[tuple[NDArray[np.uintp], NDArray[np.uintp]]]


class TwolayerWarning(UserWarning):
    """What the command would print as a note or a warning."""


@dataclass
class Compressed:
    """The arrays of a sparse matrix in compressed rows or columns. `values` is one column."""

    shape: tuple[int, int]
    is_by_rows: bool
    starts: NDArray[np.integer]
    indices: NDArray[np.integer]
    values: Numbers


@dataclass
class Inputs:
    """Rows of inputs. A categorical column holds the codes of its levels."""

    x: Numbers | Compressed
    categories: Categories
    groups: list[int] | None


@dataclass
class Screening:
    """Whether every row and value is used as it stands, and what messages call the rows."""

    as_given: bool
    labels: list[str] | None = None


@dataclass
class Runner:
    """The number of threads, and what to tell of the progress."""

    threads: int
    progress: Callable[[str], None] | None = None


@dataclass
class Page:
    """What made a report, and what to call its rows and their groups."""

    command: str
    labels: list[str] | None
    groups: list[str] | None


def warn(messages: Iterable[str], category: type[Warning] = TwolayerWarning) -> None:
    """Warns of each, at the line that called the package."""
    for message in messages:
        frame, level = inspect.currentframe(), 1
        while frame is not None and frame.f_globals.get("__name__", "").startswith("twolayer."):
            frame, level = frame.f_back, level + 1
        warnings.warn(message, category, stacklevel=level)


@functools.lru_cache(maxsize=64)
def _share_of_cores(n_jobs: int, process: int, thread: int) -> int:
    """joblib reads files to count the cores. Its answer can differ in each of its workers."""
    return int(joblib.effective_n_jobs(n_jobs))


def runner(n_jobs: int | None, verbose: bool | int = False) -> Runner:
    if n_jobs is None:
        threads = joblib.effective_n_jobs(None)
    else:
        threads = _share_of_cores(n_jobs, os.getpid(), threading.get_ident())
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


def lags(value: Any) -> list[int] | None:
    if value is None:
        return None
    if not hasattr(value, "__len__"):
        raise ValueError(
            f"lags is {value!r}; give a list, such as [0, 1, 2] for a row and the two before it"
        )
    return [count(lag, "a lag") for lag in value]


def pairs(cv: Any, x: Any, y: Any, labels: Any) -> Pairs | None:
    """The training rows and test rows of a splitter, or of a list of such pairs."""
    if cv is None or isinstance(cv, numbers.Integral):
        return None
    if isinstance(cv, str) or not (hasattr(cv, "split") or isinstance(cv, Iterable)):
        raise ValueError(f"cv is {cv!r}; it must be a number, a splitter or a list of index pairs")
    rows = np.arange(np.shape(x)[0], dtype=np.uintp)
    try:
        folds = cv.split(x, y, labels) if hasattr(cv, "split") else cv
        return [(rows[training].ravel(), rows[test].ravel()) for training, test in folds]
    except IndexError as error:
        raise ValueError(f"cv: {error}") from error
