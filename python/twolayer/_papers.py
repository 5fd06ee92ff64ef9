"""The papers' problems, errors, criterion and random-matrix laws."""

import json
import warnings
from dataclasses import astuple, dataclass
from typing import Any

import numpy as np
from sklearn.utils import Bunch

from twolayer import _cells, _convert, _native
from twolayer._convert import Array, TwolayerWarning


@dataclass(repr=False, eq=False)
class Simulated:
    """A draw of a problem: rows, as many fresh rows, and the truth behind them."""

    x: Array
    y: Array
    x_new: Array
    y_new: Array
    coefficients: Array
    truth: dict[str, Any]
    rotation: Array | None = None

    def risk(self, coefficients: Any) -> float:
        """The exact risk per output of coefficients that are features by outputs, like `coef_.T`.

        Examples
        --------
        >>> data = simulate(samples=30, features=8, outputs=2)
        >>> data.risk(data.coefficients)
        0.0
        """
        return _native.true_risk(truth_parts(self), _cells.matrix(coefficients, "coefficients"))


def truth_parts(data: Simulated) -> tuple[Array, Array | None, str]:
    """The truth as the native module takes it."""
    return data.coefficients, data.rotation, json.dumps(data.truth)


def as_json(**settings: Any) -> str:
    """Settings as the native module takes them. JSON has only finite numbers."""
    for name, value in settings.items():
        if isinstance(value, float) and not np.isfinite(value):
            raise ValueError(f"{name} is {value!r}; it must be finite")
    return json.dumps(settings)


def real(value: Any) -> float | None:
    return None if value is None else float(value)


def _spectrum(given: Any, name: str) -> str | list[float]:
    if isinstance(given, str):
        return given
    values = np.asarray(given, dtype=float)
    if values.ndim != 1:
        raise ValueError(f"{name} has shape {values.shape}; it must be one list of eigenvalues")
    return list(values.tolist())


def simulate(
    setting: str = "paper",
    *,
    samples: int | None = None,
    features: int | None = None,
    outputs: int | None = None,
    decay: float | None = None,
    true_rank: int | None = None,
    feature_spectrum: Any = None,
    signal_spectrum: Any = None,
    noise_variance: float | None = None,
    rotate: bool = False,
    seed: int = 0,
) -> Simulated:
    """Draw one of the papers' problems, as ``twolayer simulate`` does.

    Parameters
    ----------
    setting : {"paper", "example-1", "example-2", "example-3", "example-4", "fukumizu"}
        The problem. A size that is left out has the paper's value.
    feature_spectrum, signal_spectrum : array-like or str, optional
        The eigenvalues of Σx and Σβ, in place of the paper's, or terms such as ``"1x10,i^-2x90"``.
    noise_variance : float, optional
        σ².
    rotate : bool
        Whether to turn the inputs by a random rotation, so that Σx and Σβ are not diagonal.

    Examples
    --------
    >>> simulate(samples=30, features=8, outputs=2).coefficients.shape
    (8, 2)
    """
    whole = {"samples": samples, "features": features, "outputs": outputs, "true_rank": true_rank}
    *sizes, rank = (None if v is None else _convert.count(v, name) for name, v in whole.items())
    settings = as_json(
        setting=setting,
        sizes=sizes,
        true_rank=rank,
        decay=real(decay),
        noise_variance=real(noise_variance),
        rotate=bool(rotate),
        seed=_convert.seed(seed),
    )
    matrices, truth = _native.simulate(
        settings,
        None if feature_spectrum is None else _spectrum(feature_spectrum, "feature_spectrum"),
        None if signal_spectrum is None else _spectrum(signal_spectrum, "signal_spectrum"),
    )
    return Simulated(**dict(matrices), truth=json.loads(truth))


def predicted_risks(
    feature_spectrum: Any,
    signal_spectrum: Any,
    samples: int,
    noise_variance: float = 1.0,
    *,
    dof_weight: float | None = None,
) -> Bunch:
    """Suzuki's risks and bounds for your own spectra, as ``twolayer risks --json`` gives them.

    Parameters
    ----------
    feature_spectrum, signal_spectrum : array-like or str
        The eigenvalues of Σx, and the variance of the signal along each of its eigenvectors. A
        string holds terms such as ``"1x10,i^-2x90"``.
    dof_weight : float, optional
        The σ′² of `u_nn`, which is `noise_variance` unless it is given.

    Returns
    -------
    Bunch
        The risks per output `bayes` and `best_ridge`, with `best_penalty`; and, up to constants,
        `u_nn`, `bayes_lower_bound`, `ridge_bias_bound` and `ridge_variance_bound`.

    Examples
    --------
    >>> risks = predicted_risks("1x1000", "1x10,0x990", samples=500)
    >>> round(risks.bayes, 3), round(risks.best_ridge, 1)
    (0.02, 5.7)
    """
    risks = _native.predicted_risks(
        _spectrum(feature_spectrum, "feature_spectrum"),
        _spectrum(signal_spectrum, "signal_spectrum"),
        _convert.count(samples, "samples"),
        noise_variance,
        dof_weight,
    )
    return Bunch(**json.loads(risks))


def learning_coefficient(inputs: int, outputs: int, hidden: int, true_rank: int = 0) -> Bunch:
    """Aoyagi and Watanabe's λ, as `value`, and its `multiplicity`.

    The posterior mean's generalization error is 2λσ²/N, to leading order.

    Examples
    --------
    >>> learning_coefficient(inputs=2, outputs=2, hidden=1, true_rank=0)
    {'value': 1.0, 'multiplicity': 2}
    """
    whole = {"inputs": inputs, "outputs": outputs, "hidden": hidden, "true_rank": true_rank}
    sizes = [_convert.count(value, name) for name, value in whole.items()]
    value, multiplicity = _native.learning_coefficient(*sizes)
    return Bunch(value=value, multiplicity=multiplicity)


def egen(
    *, inputs: int, outputs: int, hidden: int, samples: int, noise_sd: float, true_rank: int = 0
) -> dict[str, Any]:
    """Fukumizu's generalization error of a linear network, as ``twolayer egen --json`` gives it.

    Examples
    --------
    >>> round(egen(inputs=4, outputs=3, hidden=1, samples=1000, noise_sd=10)["error"], 4)
    0.8333
    """
    whole = {"inputs": inputs, "outputs": outputs, "hidden": hidden, "samples": samples}
    sizes = [_convert.count(value, name) for name, value in whole.items()]
    errors, notes = _native.egen(sizes, _convert.count(true_rank, "true_rank"), noise_sd)
    for note in notes:
        warnings.warn(note, TwolayerWarning, stacklevel=2)
    return dict(json.loads(errors))


def criterion(
    W: Any, X: Any, Y: Any, *, penalty: float = 1.0, dof_weight: float = 2.0
) -> tuple[float, Array]:
    """Suzuki's criterion R(W) for a first layer W, and its gradient.

    Parameters
    ----------
    W : array-like of shape (n_hidden, n_features)
        The first layer.
    X, Y : array-like
        The rows. As in the paper, they are not centred.
    penalty, dof_weight : float
        λ and σ′².

    Examples
    --------
    >>> value, gradient = criterion([[0.0]], [[1.0], [2.0]], [3.0, 1.0])
    >>> round(value, 9)
    5.0
    """
    matrices = _cells.matrix(W, "W"), _cells.matrix(X, "X"), _cells.outputs(Y)[0]
    return _native.criterion(matrices, penalty, dof_weight)


def wishart_eigenvalue_means(rows: int, columns: int) -> Array:
    """The exact mean of each eigenvalue of WᵀW, largest first, for a standard normal W.

    Examples
    --------
    >>> round(float(wishart_eigenvalue_means(4, 3)[0]), 4)
    8.3333
    """
    sizes = _convert.count(rows, "rows"), _convert.count(columns, "columns")
    return np.array(_native.wishart_eigenvalue_means(*sizes))


@dataclass(frozen=True)
class _Law:
    def __post_init__(self) -> None:
        self.cdf([])

    def _at(self, function: str, points: Any) -> Any:
        array = np.asarray(points, dtype=float)
        values = _native.law(
            (type(self).__name__, function), list(astuple(self)), array.ravel().tolist()
        )
        return np.reshape(values, array.shape)[()]

    def cdf(self, x: Any) -> Any:
        """The probability of a value up to each `x`."""
        return self._at("cdf", x)

    def ppf(self, p: Any) -> Any:
        """The quantile of each probability."""
        return self._at("ppf", p)


@dataclass(frozen=True)
class MarchenkoPastur(_Law):
    """The limit of the eigenvalues of WᵀW/L, where W is L × M and `aspect_ratio` is M/L.

    Examples
    --------
    >>> law = MarchenkoPastur(0.5)
    >>> round(float(law.cdf(law.ppf(0.9))), 9)
    0.9
    """

    aspect_ratio: float

    def pdf(self, x: Any) -> Any:
        """The density at each `x`."""
        return self._at("pdf", x)


@dataclass(frozen=True)
class LargestEigenvalue(_Law):
    """The exact law of the largest eigenvalue of WᵀW, for a standard normal W of this shape."""

    rows: int
    columns: int


@dataclass(frozen=True)
class TracyWidom(_Law):
    """The limit of that eigenvalue, centred and scaled.

    Examples
    --------
    >>> round(float(TracyWidom().ppf(0.95)), 3)
    0.979
    """
