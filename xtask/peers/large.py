"""`large.py JOB FOLDER` times a large study and then its yardstick, and prints both as JSON."""

import json
import sys
import time
import warnings
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np
from scipy import sparse
from sklearn.linear_model import Ridge

import twolayer

ALPHAS = np.logspace(-1, 3, 5)

Call = Callable[[], Any]
random = np.random.default_rng(0)


def outputs(signal: Any) -> Any:
    return signal / signal.std() + 0.5 * random.normal(size=signal.shape)


def counts(estimator: twolayer.Estimator) -> tuple[Call, Call]:
    """Sparse counts, against scikit-learn's ridge at each of five penalties."""
    x = sparse.random_array((300_000, 2000), density=0.005, format="csr", rng=random)
    x.data = 1.0 + random.poisson(1, x.nnz)
    y = outputs(x @ random.normal(size=(2000, 20)))
    return lambda: estimator.fit(x, y), lambda: [Ridge(alpha).fit(x, y) for alpha in ALPHAS]


def genotypes() -> tuple[Call, Call]:
    """Bytes, against XXᵀ of the same numbers as doubles."""
    x = random.integers(0, 3, (2000, 100_000), np.int8)
    y = outputs(x[:, random.choice(100_000, 20)] @ random.normal(size=(20, 8)))
    doubles = x.astype(float)
    return lambda: twolayer.Auto().fit(x, y), lambda: doubles @ doubles.T


def mapped_singles(folder: Path) -> tuple[Call, Call]:
    """A mapped file, against XᵀX of the same numbers as doubles."""
    np.save(folder / "x.npy", random.standard_normal((400_000, 400), np.float32))
    x = np.load(folder / "x.npy", mmap_mode="r")
    doubles = x.astype(float)
    y = outputs(doubles @ random.normal(size=(400, 10)))
    return lambda: twolayer.Auto().fit(x, y), lambda: doubles.T @ doubles


def tests(groups: Any) -> tuple[Call, Call]:
    """The tests of many outputs, against our tuned ridge on the same design."""
    x, y = random.normal(size=(1000, 500)), random.normal(size=(1000, 50_000))
    ridge = twolayer.Ridge()
    return (
        lambda: twolayer.significance(ridge, x, y, groups).output_q_values,
        lambda: ridge.fit(x, y, groups=groups),
    )


def seconds(call: Call) -> float:
    """The lesser of two runs, unless the first is long."""
    times: list[float] = []
    while len(times) < 2 and sum(times) < 10:
        started = time.perf_counter()
        call()
        times.append(time.perf_counter() - started)
    return min(times)


def main() -> None:
    jobs: dict[str, Callable[[], tuple[Call, Call]]] = {
        "sparse-ridge": lambda: counts(twolayer.Ridge()),
        "sparse-auto": lambda: counts(twolayer.Auto()),
        "bytes": genotypes,
        "singles": lambda: mapped_singles(Path(sys.argv[2])),
        "tests": lambda: tests(None),
        "tests-groups": lambda: tests(np.arange(1000) // 10),
    }
    warnings.simplefilter("ignore")
    ours, peer = map(seconds, jobs[sys.argv[1]]())
    print(json.dumps({"ours": ours, "peer": peer}))


if __name__ == "__main__":
    main()
