"""Trainings with settings given by hand: one on your data, or many on simulated data."""

import json
from dataclasses import dataclass
from typing import Any

import numpy as np
from sklearn.utils import Bunch

from twolayer import _cells, _convert, _index, _labels, _memory, _native
from twolayer._convert import Array
from twolayer._papers import Simulated, as_json, real, truth_parts


@dataclass
class Task:
    """The data of a training, as the native module takes them."""

    x: Array
    y: Array
    start: Array | None
    held_out: tuple[Array, Array] | None
    truth: tuple[Array, Array | None, str] | None
    keeps_path: bool | None
    keeps_first_layer: bool | None


def train(
    X: Any,
    Y: Any,
    *,
    optimiser: str = "langevin",
    steps: int | None = None,
    step_size: float | None = None,
    inverse_temperature: float | None = None,
    noise_variance: float | None = None,
    dof_weight: float | None = None,
    penalty: float | None = None,
    hidden: int | None = None,
    weight_decay: float | None = None,
    initial_range: float | None = None,
    start: Any = None,
    held_out: tuple[Any, Any] | None = None,
    truth: Simulated | None = None,
    path: bool | None = None,
    first_layer: bool | None = None,
    seed: int = 0,
    n_jobs: int | None = None,
) -> Bunch:
    """Train a linear network as ``twolayer train`` does, with the same defaults.

    Nothing is centred or scaled. A setting that the optimiser does not take is refused.

    Parameters
    ----------
    optimiser : {"langevin", "exact", "descent", "proximal"}
        Langevin dynamics on Suzuki's R; the exact minimiser of R; steepest descent on both layers;
        or weight decay, solved as a nuclear-norm penalty.
    inverse_temperature, penalty : float, optional
        Langevin's β and λ.
    noise_variance, dof_weight : float, optional
        The σ² and σ′² of R.
    hidden, initial_range : optional
        Descent's number of hidden units, and the range of its starting weights.
    start : array-like of shape (n_hidden, n_features), optional
        The first layer to start from.
    held_out : (X, Y), optional
        Further rows, which stop descent early or choose the weight decay of ``"proximal"``.
    truth : Simulated, optional
        The draw that X and Y come from, for the true `risk`.
    path, first_layer : bool, optional
        Whether to keep these, as Langevin and descent do by default. With `truth` the path scores
        every step, which takes time, and Langevin's first layer is d × d.

    Returns
    -------
    Bunch
        What ``train --json`` prints, with the `coefficients` (features by outputs), the
        `first_layer`, and the `path` as a dictionary of columns.

    Examples
    --------
    >>> from twolayer import simulate
    >>> data = simulate(samples=60, features=20, outputs=40, decay=6)
    >>> fit = train(data.x, data.y, optimiser="exact", truth=data)
    >>> fit.risk < 0.2 * data.risk(0 * fit.coefficients)
    True
    """
    if truth is not None and not isinstance(truth, Simulated):
        raise ValueError(f"truth is a {type(truth).__name__}; pass what simulate() returned")
    if held_out is not None and len(held_out) != 2:
        raise ValueError("held_out must be a pair, (X, Y)")
    X, Y, *pair = _memory.loaded(X, Y, *(() if held_out is None else held_out))
    for subject, table, further in zip(("Feature", "Output"), (X, Y), pair, strict=False):
        if (names := _labels.Names.of(table)) and (found := _labels.Names.of(further)):
            names.check(found, subject)
    settings = as_json(
        optimiser=optimiser,
        steps=None if steps is None else _convert.count(steps, "steps"),
        step_size=real(step_size),
        noise_variance=real(noise_variance),
        dof_weight=real(dof_weight),
        penalty=real(penalty),
        hidden=None if hidden is None else _convert.count(hidden, "hidden"),
        weight_decay=real(weight_decay),
        initial_range=real(initial_range),
        seed=_convert.seed(seed),
    )
    task = Task(
        *_rows(X, Y),
        start=None if start is None else _cells.matrix(start, "start"),
        held_out=None if held_out is None else _rows(*pair),
        truth=None if truth is None else truth_parts(truth),
        keeps_path=path,
        keeps_first_layer=first_layer,
    )
    record, coefficients, layer, columns, notes = _native.train(
        settings, inverse_temperature, task, _convert.runner(n_jobs)
    )
    _convert.warn(notes)
    return Bunch(
        **json.loads(record),
        coefficients=coefficients,
        first_layer=layer,
        path={name: np.array(values) for name, values in columns},
    )


def _rows(X: Any, Y: Any) -> tuple[Array, Array]:
    _index.check_rows(_index.of(X=X, Y=Y))
    return _cells.matrix(X, "X"), _cells.outputs(Y)[0].astype(float, copy=False)


def learning_curve(
    inputs: int,
    outputs: int,
    hidden: int,
    samples: int,
    noise_sd: float,
    trials: int = 100,
    *,
    true_rank: int = 0,
    step_size: float | None = None,
    initial_range: float = 0.2,
    max_steps: int = 10_000_000,
    seed: int = 0,
    n_jobs: int | None = None,
) -> Bunch:
    """Fukumizu's Figure 4 for any shape, as ``twolayer learning-curve --json`` gives it.

    The inputs are uniform on [−1, 1], and the true map has `true_rank` singular values of one.

    Parameters
    ----------
    step_size : float, optional
        On half the mean squared error. It is 0.5, or less if stability needs it.
    initial_range : float
        Weights start uniform between this and its negative.
    max_steps : int
        A trial that has not converged ends here, with a warning.

    Returns
    -------
    Bunch
        The arrays `step`, `error` (E_gen) and `stderr`, from the start until descent has converged
        in every trial; the `step_size`; and the number of trials that are `unconverged`.

    Examples
    --------
    >>> curve = learning_curve(inputs=6, outputs=2, hidden=1, samples=200, noise_sd=0.1, trials=50)
    >>> bool(curve.error.min() < 0.8 * curve.error[-1])
    True
    """
    whole = {
        "inputs": inputs,
        "outputs": outputs,
        "hidden": hidden,
        "samples": samples,
        "trials": trials,
        "true_rank": true_rank,
        "max_steps": max_steps,
    }
    settings = as_json(
        **{name: _convert.count(value, name) for name, value in whole.items()},
        noise_sd=float(noise_sd),
        step_size=real(step_size),
        initial_range=float(initial_range),
        seed=_convert.seed(seed),
    )
    text, warning = _native.learning_curve(settings, _convert.runner(n_jobs))
    if warning is not None:
        _convert.warn([warning])
    curve = json.loads(text)
    return Bunch(**curve | {name: np.array(curve[name]) for name in ("step", "error", "stderr")})
