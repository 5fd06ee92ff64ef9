"""What a peer reports."""

from dataclasses import dataclass, field

import numpy as np
from numpy.typing import NDArray

Array = NDArray[np.float64]


@dataclass
class Outcome:
    seconds: float
    answer: list[float]
    stderr: list[float] = field(default_factory=list)
    note: str = ""
