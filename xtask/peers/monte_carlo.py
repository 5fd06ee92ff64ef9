"""Fukumizu's Figures 2 to 4 from sufficient statistics, with trials in batches.

These use the same algebra as our side, the same 32 random bits for each input, and a process for
each of our threads. A batch returns one row for each point of the figure, series in alphabetical
order.
"""

import multiprocessing
import os
import time
from collections.abc import Callable
from pathlib import Path

import numpy as np
from numpy.random import SFC64, Generator
from scipy.linalg import blas
from threadpoolctl import threadpool_limits

from outcome import Array, Outcome

BLOCK_ROWS = 1000
STEPS = [0, 1, 2, 3, 5, 7, 10, 15, 20, 30, 50, 70, 100, 150, 200, 300, 500, 700]
STEPS += [1000, 1500, 2000, 3000, 5000, 10_000, 20_000, 30_000]


def measure(batch: Callable[[Generator, int], Array], trials: int, batch_size: int) -> Outcome:
    tasks = [(Generator(SFC64(seed)), batch_size) for seed in range(trials // batch_size)]
    with multiprocessing.Pool(int(os.environ["OMP_NUM_THREADS"]), threadpool_limits, [1]) as pool:
        started = time.perf_counter()
        errors = np.hstack(pool.starmap(batch, tasks, chunksize=1))
        seconds = time.perf_counter() - started
    stderr = errors.std(axis=1, ddof=1) / np.sqrt(trials)
    return Outcome(seconds, errors.mean(axis=1).tolist(), stderr.tolist())


def input_moments(rng: Generator, trials: int, samples: int, inputs: int) -> Array:
    """The means of x xᵀ, for inputs uniform on [-1, 1]."""
    second, x = np.zeros((trials, inputs, inputs)), np.empty((BLOCK_ROWS, inputs), order="F")
    entries = x.ravel(order="F")
    for total in second.mT:
        for _ in range(samples // BLOCK_ROWS):
            entries[:] = rng.bit_generator.random_raw(x.size // 2).view(np.int32)
            # At this size the general product is faster than the symmetric one.
            blas.dgemm(2.0**-62 / samples, x, x, 1.0, total, trans_a=1, overwrite_c=1)
    return second


def moments(
    rng: Generator, trials: int, samples: int, inputs: int, outputs: int
) -> tuple[Array, Array]:
    """Those, and the means of x noiseᵀ for noise of size 0.1."""
    second = input_moments(rng, trials, samples, inputs)
    noise = np.linalg.cholesky(second) @ rng.standard_normal((trials, inputs, outputs))
    return second, noise * (0.1 / np.sqrt(samples))


def rank_one_miss(fitted: Array, missed: Array, true_rank: int) -> Array:
    """The error of one hidden unit on two outputs, with trials on the last axis."""
    angle = np.arctan2(2 * fitted[0, 1], fitted[0, 0] - fitted[1, 1]) / 2
    top = np.array([np.cos(angle), np.sin(angle)])
    error: Array = np.einsum("jt,jkt,kt->t", top, missed, top) + true_rank * top[1] ** 2
    return error / 3


def by_inputs(rng: Generator, trials: int) -> Array:
    """Each input adds a row to the inverse of the triangular factor, and a term to the fit."""
    root = np.moveaxis(np.linalg.cholesky(input_moments(rng, trials, 1000, 20)), 0, -1).copy()
    white = rng.normal(0, 0.1 / np.sqrt(1000), (20, 2, trials))
    whitener, solved = np.zeros_like(root), np.zeros_like(white)
    fitted, regular = np.zeros((2, 2, 2, trials))
    regular[0] = root[0, 0] * white[0]
    regular[:, 0] += root[0, 0] * white[0]
    regular[0, 0] += root[0, 0] ** 2
    errors = []
    for i in range(20):
        whitener[i, i] = 1 / root[i, i]
        whitener[i, :i] = np.einsum("jt,jkt->kt", root[i, :i], whitener[:i, :i]) * -whitener[i, i]
        part = solved[: i + 1]
        part += whitener[i, : i + 1, None] * white[i]
        fitted += white[i, :, None] * white[i]
        missed = np.einsum("ijt,ikt->jkt", part, part)
        zero, full = rank_one_miss(fitted, missed, 0), np.trace(missed) / 3
        errors.append([rank_one_miss(fitted + regular, missed, 1), full, zero, full])
    return np.stack(errors[1:], axis=1).reshape(-1, trials)


def two_outputs(_: Path) -> Outcome:
    return measure(by_inputs, 20_000, 500)


def miss_of(fitted: Array, missed: Array, true_rank: int, ranks: list[int]) -> list[Array]:
    """The error of each rank, from the moments of the fitted outputs and of the noise's fit."""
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


def by_rank(rng: Generator, trials: int) -> Array:
    (second, noise), ranks = moments(rng, trials, 10_000, 20, 10), list(range(1, 11))
    solved = np.linalg.solve(second, noise)
    fitted, missed = noise.mT @ solved, solved.mT @ solved
    regular = [
        miss_of(fitted + target_terms(second, noise, rank), missed, rank, [rank])[0]
        for rank in ranks
    ]
    return np.array(regular + miss_of(fitted, missed, 0, ranks))


def hidden_units(_: Path) -> Outcome:
    return measure(by_rank, 10_000, 500)


def descend(rng: Generator, trials: int, strength: float) -> list[Array]:
    """Steepest descent with one hidden unit, in the eigenbasis of each trial's inputs.

    Trials are on the last axis, so loops are long.
    """
    second, noise = moments(rng, trials, 1000, 10, 2)
    values, basis = np.linalg.eigh(second)
    turned_target = strength * basis[:, 0, :, None] * [1.0, 0.0]
    turned_cross = values[..., None] * turned_target + basis.mT @ noise
    start = np.einsum("tji,tj->ti", basis, rng.uniform(-0.2, 0.2, (trials, 10)))
    variances, target, cross, a = (
        np.moveaxis(array, 0, -1).copy() for array in (values, turned_target, turned_cross, start)
    )
    b = rng.uniform(-0.2, 0.2, (2, trials))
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


def by_step(rng: Generator, trials: int) -> Array:
    return np.array(descend(rng, trials, 1.0) + descend(rng, trials, 0.0))


def overtraining(_: Path) -> Outcome:
    return measure(by_step, 2000, 1000)
