"""Fukumizu's Figures 2 to 4 from sufficient statistics, with trials in batches.

A batch returns one row for each point of the figure, series in alphabetical order.
"""

import time
from collections.abc import Callable
from pathlib import Path

import numpy as np

from outcome import Array, Outcome

RNG = np.random.Generator(np.random.SFC64(0))
STEPS = [0, 1, 2, 3, 5, 7, 10, 15, 20, 30, 50, 70, 100, 150, 200, 300, 500, 700]
STEPS += [1000, 1500, 2000, 3000, 5000, 10_000, 20_000, 30_000]


def measure(batch: Callable[[int], list[Array]], trials: int, batch_size: int) -> Outcome:
    started = time.perf_counter()
    errors = np.hstack([np.array(batch(batch_size)) for _ in range(trials // batch_size)])
    seconds = time.perf_counter() - started
    stderr = errors.std(axis=1, ddof=1) / np.sqrt(trials)
    return Outcome(seconds, errors.mean(axis=1).tolist(), stderr.tolist())


def moments(trials: int, samples: int, inputs: int, outputs: int) -> tuple[Array, Array]:
    """The means of x xᵀ and of x noiseᵀ, for inputs uniform on [-1, 1] and noise of size 0.1."""
    second, x = np.empty((trials, inputs, inputs)), np.empty((samples, inputs))
    for trial in range(trials):
        RNG.random(out=x)
        x -= 0.5
        second[trial] = x.T @ x
    second *= 4 / samples
    noise = np.linalg.cholesky(second) @ RNG.standard_normal((trials, inputs, outputs))
    return second, noise * (0.1 / np.sqrt(samples))


def errors_of(second: Array, noise: Array, true_rank: int, ranks: list[int]) -> list[Array]:
    target = np.eye(*noise.shape[1:])
    target[true_rank:] = 0
    cross = second @ target + noise
    least_squares = np.linalg.solve(second, cross)
    directions = np.linalg.eigh(cross.mT @ least_squares)[1][..., ::-1]
    scores = least_squares @ directions
    misses = (scores[..., :rank] @ directions[..., :rank].mT - target for rank in ranks)
    return [np.einsum("tij,tij->t", miss, miss) / 3 for miss in misses]


def two_outputs(_: Path) -> Outcome:
    def batch(trials: int) -> list[Array]:
        second, noise = moments(trials, 1000, 20, 2)
        by_inputs = []
        for inputs in range(2, 21):
            part = second[:, :inputs, :inputs], noise[:, :inputs]
            regular = errors_of(*part, 1, [1]) + errors_of(*part, 2, [2])
            by_inputs.append(regular + errors_of(*part, 0, [1, 2]))
        return [errors[series] for series in range(4) for errors in by_inputs]

    return measure(batch, 20_000, 1000)


def hidden_units(_: Path) -> Outcome:
    def batch(trials: int) -> list[Array]:
        drawn, ranks = moments(trials, 10_000, 20, 10), list(range(1, 11))
        regular = [errors_of(*drawn, rank, [rank])[0] for rank in ranks]
        return regular + errors_of(*drawn, 0, ranks)

    return measure(batch, 10_000, 500)


def descend(trials: int, strength: float) -> list[Array]:
    """Steepest descent with one hidden unit. Trials are on the last axis, so loops are long."""
    target = np.zeros((10, 2, 1))
    target[0, 0] = strength
    second, noise = (np.moveaxis(moment, 0, -1).copy() for moment in moments(trials, 1000, 10, 2))
    cross = np.einsum("ijt,jk->ikt", second, target[..., 0]) + noise
    a, b = RNG.uniform(-0.2, 0.2, (10, trials)), RNG.uniform(-0.2, 0.2, (2, trials))
    errors, checkpoints = [], set(STEPS)
    for step in range(STEPS[-1] + 1):
        if step in checkpoints:
            errors.append(np.sum((a[:, None] * b - target) ** 2, axis=(0, 1)) / 3)
        turned = np.einsum("ijt,jt->it", second, a)
        along_a = np.einsum("ikt,kt->it", cross, b) - np.einsum("kt,kt->t", b, b) * turned
        along_b = np.einsum("ikt,it->kt", cross, a) - np.einsum("it,it->t", a, turned) * b
        a += 0.5 * along_a
        b += 0.5 * along_b
    return errors


def overtraining(_: Path) -> Outcome:
    return measure(lambda trials: descend(trials, 1.0) + descend(trials, 0.0), 2000, 1000)
