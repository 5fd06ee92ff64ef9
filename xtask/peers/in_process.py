"""`in_process.py JOB FOLDER` times our package and then its peer, and prints both as JSON.

The jobs `load` and `fit-auto` print nothing. They differ in peak memory by what `auto` needs.
"""

import json
import sys
import time
import warnings
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
from sklearn.metrics import r2_score

import standard
import twolayer
from outcome import Array

# A call is repeated while its runs have taken less than this in all, but at most so often.
REPEATED_SECONDS = 1.0
MOST_RUNS = 50
# After this pause, the other side's threads have stopped spinning.
PAUSE_SECONDS = 0.2
# Predictions must be within this relative distance, and our R² at most this much lower.
PREDICTION_TOLERANCE = 1e-6
R2_TOLERANCE = 0.001

Call = Callable[[], Any]


def load(folder: Path, name: str) -> Array:
    return np.ascontiguousarray(np.load(folder / f"{name}.npy"))


def calls(job: str, folder: Path) -> tuple[Call, Call]:
    """Our side of a job, and the peer's."""
    x, y = load(folder, "x"), load(folder, "y")
    auto = partial(twolayer.Auto().fit, x, y)
    if job in ("predict", "row"):
        rows = x if job == "predict" else x[:1]
        ours = twolayer.Ridge(standard.PENALTY).fit(x, y)
        return partial(ours.predict, rows), partial(standard.fixed_ridge(x, y).predict, rows)
    if job == "evaluate":
        evaluate = partial(twolayer.evaluate, twolayer.Auto(), x, y)
        return evaluate, partial(standard.held_out_ridge, x, y)
    if job == "gaps":
        return partial(twolayer.Auto().fit, x, load(folder, "y_gaps")), auto
    if job == "auto":
        return auto, partial(standard.tuned_ridge, x, y)
    block_of = standard.block_of_each_input(x)
    estimators = {
        "fixed": twolayer.Ridge(standard.PENALTY),
        "ridge": twolayer.Ridge(),
        "pls": twolayer.PLS(),
        "blocks": twolayer.Auto(blocks={f"b{k}": block_of == k for k in range(standard.BLOCKS)}),
    }
    return partial(estimators[job].fit, x, y), partial(standard.FITS[job], x, y)


def fastest(call: Call) -> tuple[float, Any]:
    """The least time of a call, and what it returns."""
    time.sleep(PAUSE_SECONDS)
    times: list[float] = []
    while True:
        started = time.perf_counter()
        result = call()
        times.append(time.perf_counter() - started)
        if sum(times) >= REPEATED_SECONDS or len(times) == MOST_RUNS:
            return min(times), result
        del result


def agree(job: str, folder: Path, ours: Any, theirs: Any) -> bool | None:
    """Whether the results agree. Those of methods that tune differently are not compared."""
    if job in ("predict", "row"):
        return bool(np.linalg.norm(ours - theirs) <= PREDICTION_TOLERANCE * np.linalg.norm(theirs))
    if job == "blocks":
        x, y = load(folder, "x_new"), load(folder, "y_new")
        return bool(r2_score(y, ours.predict(x)) >= r2_score(y, theirs.predict(x)) - R2_TOLERANCE)
    return None


def main() -> None:
    job, folder = sys.argv[1], Path(sys.argv[2])
    warnings.simplefilter("ignore")
    if job in ("load", "fit-auto"):
        fit, _ = calls("auto", folder)
        if job == "fit-auto":
            fit()
        return
    (our_seconds, ours), (their_seconds, theirs) = map(fastest, calls(job, folder))
    verdict = agree(job, folder, ours, theirs)
    print(json.dumps({"ours": our_seconds, "peer": their_seconds, "agree": verdict}))


if __name__ == "__main__":
    main()
