"""Fukumizu's Figures 2 to 4 from sufficient statistics, with trials in batches.

These use the same algebra as our side. A batch returns one row for each point of the figure,
series in alphabetical order.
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


def miss_of(fitted: Array, missed: Array, true_rank: int, ranks: list[int]) -> list[Array]:
    """The error of each rank, from the moments of the fitted outputs and of the noise's fit."""
    if fitted.shape[-1] == 2:
        angle = np.arctan2(2 * fitted[:, 0, 1], fitted[:, 0, 0] - fitted[:, 1, 1]) / 2
        sine, cosine = np.sin(angle), np.cos(angle)
        directions = np.array([[cosine, -sine], [sine, cosine]]).transpose(2, 0, 1)
    else:
        directions = np.linalg.eigh(fitted)[1][..., ::-1]
    kept = np.einsum("tjk,tjk->tk", directions, missed @ directions)
    dropped = np.sum(directions[:, :true_rank] ** 2, axis=1)
    return [(kept[:, :rank].sum(axis=1) + dropped[:, rank:].sum(axis=1)) / 3 for rank in ranks]


def target_terms(second: Array, noise: Array, true_rank: int) -> Array:
    """What a diagonal target of ones adds to the moments of the fitted outputs."""
    terms = np.zeros((len(noise), noise.shape[2], noise.shape[2]))
    terms[:, :true_rank] = noise[:, :true_rank]
    terms = terms + terms.mT
    terms[:, :true_rank, :true_rank] += second[:, :true_rank, :true_rank]
    return terms


def two_outputs(_: Path) -> Outcome:
    def batch(trials: int) -> list[Array]:
        second, noise = moments(trials, 1000, 20, 2)
        # The corners of one triangular factor serve every number of inputs.
        whitener = np.linalg.inv(np.linalg.cholesky(second))
        white, regular = whitener @ noise, target_terms(second, noise, 1)
        by_inputs = []
        for inputs in range(2, 21):
            part = white[:, :inputs]
            solved = whitener[:, :inputs, :inputs].mT @ part
            fitted, missed = part.mT @ part, solved.mT @ solved
            zero = miss_of(fitted, missed, 0, [1, 2])
            by_inputs.append([*miss_of(fitted + regular, missed, 1, [1]), zero[1], *zero])
        return [errors[series] for series in range(4) for errors in by_inputs]

    return measure(batch, 20_000, 1000)


def hidden_units(_: Path) -> Outcome:
    def batch(trials: int) -> list[Array]:
        (second, noise), ranks = moments(trials, 10_000, 20, 10), list(range(1, 11))
        solved = np.linalg.solve(second, noise)
        fitted, missed = noise.mT @ solved, solved.mT @ solved
        regular = [
            miss_of(fitted + target_terms(second, noise, rank), missed, rank, [rank])[0]
            for rank in ranks
        ]
        return regular + miss_of(fitted, missed, 0, ranks)

    return measure(batch, 10_000, 500)


def descend(trials: int, strength: float) -> list[Array]:
    """Steepest descent with one hidden unit, in the eigenbasis of each trial's inputs.

    Trials are on the last axis, so loops are long.
    """
    second, noise = moments(trials, 1000, 10, 2)
    values, basis = np.linalg.eigh(second)
    turned_target = strength * basis[:, 0, :, None] * [1.0, 0.0]
    turned_cross = values[..., None] * turned_target + basis.mT @ noise
    start = np.einsum("tji,tj->ti", basis, RNG.uniform(-0.2, 0.2, (trials, 10)))
    variances, target, cross, a = (
        np.moveaxis(array, 0, -1).copy() for array in (values, turned_target, turned_cross, start)
    )
    b = RNG.uniform(-0.2, 0.2, (2, trials))
    errors, checkpoints = [], set(STEPS)
    for step in range(STEPS[-1] + 1):
        if step in checkpoints:
            errors.append(np.sum((a[:, None] * b - target) ** 2, axis=(0, 1)) / 3)
        turned, pull = variances * a, 0.5 * b
        along_b = np.einsum("ikt,it->kt", cross, a) - np.einsum("it,it->t", a, turned) * b
        turned *= np.einsum("kt,kt->t", pull, b)
        a -= turned
        a += np.einsum("ikt,kt->it", cross, pull)
        b += 0.5 * along_b
    return errors


def overtraining(_: Path) -> Outcome:
    return measure(lambda trials: descend(trials, 1.0) + descend(trials, 0.0), 2000, 1000)
