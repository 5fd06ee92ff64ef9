"""One Langevin step on R(W), with the paper's constants and a penalty of one."""

import os
import statistics
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np

from outcome import Array, Outcome

DOF_WEIGHT, STEP_SIZE = 2.0, 0.1
NOISE = (2 * STEP_SIZE / 1e5) ** 0.5


def measure(step: Callable[[Any, float], tuple[Any, float]], start: Any, steps: int) -> Outcome:
    """Times noisy steps. The answer is R along five steps without noise."""
    point, answer = start, []
    for _ in range(6):
        point, value = step(point, 0.0)
        answer.append(value)
    times = []
    for _ in range(steps):
        started = time.perf_counter()
        point, _ = step(point, NOISE)
        times.append(time.perf_counter() - started)
    return Outcome(statistics.median(times), answer)


def with_jax(folder: Path) -> Outcome:
    os.environ["JAX_ENABLE_X64"] = "1"
    import jax
    import jax.numpy as jnp
    from jax.scipy.linalg import cho_factor, cho_solve

    x, y = (jnp.asarray(np.load(folder / name)) for name in ("x.npy", "y.npy"))
    (n, d), m = x.shape, y.shape[1]

    def criterion(w: Any) -> Any:
        """Ridge's least objective on the hidden features, plus the price of its freedom."""
        hidden = x @ w.T
        kernel = hidden @ hidden.T
        factor = cho_factor(kernel + n * jnp.eye(n))
        objective = jnp.sum(y * cho_solve(factor, y)) / m
        return objective + DOF_WEIGHT * jnp.trace(cho_solve(factor, kernel)) / n

    def advance(w: Any, key: Any, noise: float) -> tuple[Any, Any, Any]:
        value, gradient = jax.value_and_grad(criterion)(w)
        key, draw = jax.random.split(key)
        return w - STEP_SIZE * gradient + noise * jax.random.normal(draw, w.shape), key, value

    compiled = jax.jit(advance)

    def step(state: Any, noise: float) -> tuple[Any, float]:
        w, key, value = compiled(*state, noise)
        return (w.block_until_ready(), key), float(value)

    return measure(step, (jnp.eye(d), jax.random.key(0)), 10)


def with_numpy(folder: Path) -> Outcome:
    from scipy.linalg import blas, lapack

    x, y = np.load(folder / "x.npy"), np.load(folder / "y.npy")
    n, m = y.shape
    u, singular_values, vt = np.linalg.svd(x, full_matrices=False)
    coordinates = u.T @ y
    excess = coordinates @ coordinates.T / m - DOF_WEIGHT * np.eye(len(vt))
    constant = np.sum(y * y) / m - np.trace(excess)
    # As on our side, the basis is turned until the excess is diagonal.
    inverse_gains = np.sqrt(n) / singular_values
    values, turn = np.linalg.eigh(excess * np.outer(inverse_gains, inverse_gains))
    prior = np.asfortranarray(np.triu((turn.T * inverse_gains**2) @ turn))
    roots, negative = np.sqrt(np.abs(values)), np.count_nonzero(values < 0)
    rng = np.random.Generator(np.random.SFC64(0))

    # Everything goes through SciPy's BLAS, since NumPy's has threads of its own.
    def step(z: Array, noise: float) -> tuple[Array, float]:
        precision = blas.dsyrk(1.0, z, 1.0, prior, trans=1)
        upper = lapack.dpotri(lapack.dpotrf(precision, overwrite_a=1)[0], overwrite_c=1)[0]
        half = np.add(upper, upper.T, order="F")
        np.fill_diagonal(half, upper.diagonal())
        half *= roots
        sandwich = blas.dsyrk(-1.0, half[:, :negative])
        sandwich = blas.dsyrk(1.0, half[:, negative:], 1.0, sandwich, overwrite_c=1)
        moved = rng.standard_normal(z.shape[::-1]).T
        moved *= noise
        moved += z
        moved = blas.dsymm(2 * STEP_SIZE / n, sandwich, z, 1.0, moved, side=1, overwrite_c=1)
        return moved, float(constant + np.sum(upper.diagonal() * values)) / n

    return measure(step, np.asfortranarray(vt.T @ turn), 40)
