"""Reading a CSV of numbers. The answer is the sum of each column."""

import time
from pathlib import Path
from typing import Literal

import pandas as pd

from outcome import Outcome


def measure(folder: Path, engine: Literal["c", "pyarrow"]) -> Outcome:
    started = time.perf_counter()
    table = pd.read_csv(folder / "x.csv", engine=engine)
    return Outcome(time.perf_counter() - started, table.sum().tolist())


def with_pandas(folder: Path) -> Outcome:
    return measure(folder, "c")


def with_pyarrow(folder: Path) -> Outcome:
    return measure(folder, "pyarrow")
