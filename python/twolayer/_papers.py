"""The papers' problems, errors, criterion and random-matrix laws."""

import json
import warnings
from dataclasses import astuple, dataclass
from typing import Any

import numpy as np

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


def simulate(
    setting: str = "paper",
    *,
    samples: int | None = None,
    features: int | None = None,
    outputs: int | None = None,
    decay: float | None = None,
    true_rank: int | None = None,
    seed: int = 0,
) -> Simulated:
    """Draw one of the papers' problems, as ``twolayer simulate`` does.

    Parameters
    ----------
    setting : {"paper", "example-1", "example-2", "example-3", "example-4", "fukumizu"}
        The problem. A size that is left out has the paper's value.

    Examples
    --------
    >>> simulate(samples=30, features=8, outputs=2).coefficients.shape
    (8, 2)
    """
    whole = {"samples": samples, "features": features, "outputs": outputs, "true_rank": true_rank}
    *sizes, rank = (None if v is None else _convert.count(v, name) for name, v in whole.items())
    settings: dict[str, Any] = {
        "setting": setting,
        "sizes": sizes,
        "true_rank": rank,
        "seed": _convert.seed(seed),
    }
    settings["decay"] = None if decay is None else float(decay)
    matrices, truth = _native.simulate(json.dumps(settings, allow_nan=False))
    return Simulated(**dict(matrices), truth=json.loads(truth))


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
