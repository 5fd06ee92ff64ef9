"""The estimators."""

import json
import os
from typing import Any

import numpy as np

from twolayer import _convert, _fitted, _keywords, _native
from twolayer._base import Estimator
from twolayer._columns import Columns
from twolayer._convert import Array
from twolayer._docstrings import with_inherited_docs
from twolayer._fitted import Layout
from twolayer._linear import Linear


def _penalties(value: Any) -> list[float]:
    values = np.atleast_1d(np.asarray([] if value is None else value, dtype=float))
    if not np.isfinite(values).all() or values.ndim > 1:
        raise ValueError(f"penalty is {value!r}; it must be finite")
    return list(values.tolist())


def _penalty(value: Any) -> float | None:
    values = _penalties(value)
    if len(values) > 1:
        raise ValueError("only Ridge takes a list for penalty")
    return values[0] if values else None


def _rank(value: Any) -> int | None:
    return None if value is None else _convert.count(value, "rank")


class _Blend(Estimator):
    _name: str

    @_keywords.checked
    def __init__(
        self,
        *,
        blocks: Any = None,
        covariates: Any = None,
        categorical: Any = None,
        preprocess: Any = None,
        lags: Any = None,
        groups: Any = None,
        fit_intercept: bool = True,
        cv: Any = None,
        split: str | None = None,
        as_given: bool = False,
        random_state: Any = 0,
        n_jobs: int | None = -1,
        verbose: bool = False,
    ) -> None:
        self._store(locals())

    def _method(self) -> dict[str, Any]:
        return {"name": self._name}


@with_inherited_docs
class Auto(_Blend, Linear):
    """A cross-validated blend of learned first layers. It is linear, and has nothing to tune.

    Start here. It fits ridge behind several first layers, each suited to another kind of data, and
    weighs them by their errors on held-out rows. Its parameters only describe the data.

    Examples
    --------
    >>> import twolayer
    >>> data = twolayer.simulate("fukumizu", samples=200, true_rank=2)
    >>> twolayer.Auto().fit(data.x, data.y).coef_.shape
    (10, 20)
    """

    _name = "auto"


@with_inherited_docs
class Nonlinear(_Blend):
    """`Auto`, blended with kernel ridge behind a learned first layer.

    It has no coefficients and no factors. Its model holds transformed training rows, so share it
    only as you would the data.

    Examples
    --------
    >>> import twolayer
    >>> data = twolayer.simulate(samples=200, features=5, outputs=1)
    >>> model = twolayer.Nonlinear().fit(data.x, data.x[:, 0] ** 2)
    >>> model.score(data.x_new, data.x_new[:, 0] ** 2) > 0.9
    True
    """

    _name = "nonlinear"


@with_inherited_docs
class Ridge(Linear):
    """Ridge regression, which minimises the mean squared error plus λ times the squared norm.

    Parameters
    ----------
    penalty : float or list of float, optional
        λ, or values to choose among. scikit-learn's alpha is n times this, for n rows. By default
        it is chosen from the data.
    scale : bool, default=False
        Whether each input is first scaled to unit variance.

    Examples
    --------
    >>> import twolayer
    >>> data = twolayer.simulate("fukumizu", samples=200, true_rank=2)
    >>> twolayer.Ridge(0.1).fit(data.x, data.y).record_["lambda"]
    0.1
    """

    penalty: Any

    @_keywords.checked
    def __init__(
        self,
        penalty: Any = None,
        *,
        scale: bool = False,
        blocks: Any = None,
        covariates: Any = None,
        categorical: Any = None,
        preprocess: Any = None,
        lags: Any = None,
        groups: Any = None,
        fit_intercept: bool = True,
        cv: Any = None,
        split: str | None = None,
        as_given: bool = False,
        random_state: Any = 0,
        n_jobs: int | None = -1,
        verbose: bool = False,
    ) -> None:
        self._store(locals())

    def _method(self) -> dict[str, Any]:
        return {"name": "ridge", "penalties": _penalties(self.penalty)}


@with_inherited_docs
class ReducedRank(Linear):
    """Ridge among coefficient matrices of limited rank.

    Parameters
    ----------
    rank : int, optional
        The rank. By default it is chosen from the data.
    penalty : float, optional
        λ, as for `Ridge`. By default it is chosen from the data.
    scale : bool, default=False
        Whether each input is first scaled to unit variance.

    Examples
    --------
    >>> import twolayer
    >>> data = twolayer.simulate("fukumizu", samples=200, true_rank=2)
    >>> twolayer.ReducedRank().fit(data.x, data.y).record_["rank"]
    2
    """

    rank: int | None
    penalty: float | None

    @_keywords.checked
    def __init__(
        self,
        rank: int | None = None,
        penalty: float | None = None,
        *,
        scale: bool = False,
        blocks: Any = None,
        covariates: Any = None,
        categorical: Any = None,
        preprocess: Any = None,
        lags: Any = None,
        groups: Any = None,
        fit_intercept: bool = True,
        cv: Any = None,
        split: str | None = None,
        as_given: bool = False,
        random_state: Any = 0,
        n_jobs: int | None = -1,
        verbose: bool = False,
    ) -> None:
        self._store(locals())

    def _method(self) -> dict[str, Any]:
        return {
            "name": "reduced-rank",
            "n_hidden": _rank(self.rank),
            "penalty": _penalty(self.penalty),
        }


@with_inherited_docs
class Criterion(Linear):
    """Langevin training on Suzuki's criterion R(W), stopped by cross-validation.

    Parameters
    ----------
    penalty : float, optional
        λ, as for `Ridge`. By default it is the one that `Ridge` chooses.
    scale : bool, default=False
        Whether each input is first scaled to unit variance.

    Examples
    --------
    >>> import twolayer
    >>> data = twolayer.simulate("fukumizu", samples=200, true_rank=2)
    >>> twolayer.Criterion().fit(data.x, data.y).record_["steps"] > 0
    True
    """

    penalty: float | None

    @_keywords.checked
    def __init__(
        self,
        penalty: float | None = None,
        *,
        scale: bool = False,
        blocks: Any = None,
        covariates: Any = None,
        categorical: Any = None,
        preprocess: Any = None,
        lags: Any = None,
        groups: Any = None,
        fit_intercept: bool = True,
        cv: Any = None,
        split: str | None = None,
        as_given: bool = False,
        random_state: Any = 0,
        n_jobs: int | None = -1,
        verbose: bool = False,
    ) -> None:
        self._store(locals())

    def _method(self) -> dict[str, Any]:
        return {"name": "criterion", "penalty": _penalty(self.penalty)}


class _Latent(Linear):
    _name: str
    rank: int | None

    @_keywords.checked
    def __init__(
        self,
        rank: int | None = None,
        *,
        scale: bool = False,
        blocks: Any = None,
        covariates: Any = None,
        categorical: Any = None,
        preprocess: Any = None,
        lags: Any = None,
        groups: Any = None,
        fit_intercept: bool = True,
        cv: Any = None,
        split: str | None = None,
        as_given: bool = False,
        random_state: Any = 0,
        n_jobs: int | None = -1,
        verbose: bool = False,
    ) -> None:
        self._store(locals())

    def _method(self) -> dict[str, Any]:
        return {"name": self._name, "n_hidden": _rank(self.rank)}


@with_inherited_docs
class PLS(_Latent):
    """Partial least squares, as NIPALS converges to it.

    Parameters
    ----------
    rank : int, optional
        The number of components, which scikit-learn calls n_components. By default it is chosen
        from the data.
    scale : bool, default=False
        Whether each input is first scaled to unit variance. The outputs never are.

    Attributes
    ----------
    vip_ : ndarray of shape (n_features,)
        Wold's variable importance in projection. Its mean square is one.

    Examples
    --------
    >>> import twolayer
    >>> data = twolayer.simulate("fukumizu", samples=200, true_rank=2)
    >>> twolayer.PLS(3).fit(data.x, data.y).predict(data.x_new).shape
    (200, 10)
    """

    _name = "pls"

    @property
    def vip_(self) -> Array:
        """Wold's variable importance in projection of each feature. Its mean square is one."""
        vip = self._factors("vip")[:, 0]
        return vip if len(vip) else np.zeros(self.record_["n_features"])


@with_inherited_docs
class PCR(_Latent):
    """Principal-component regression.

    Parameters
    ----------
    rank : int, optional
        The number of components, which scikit-learn calls n_components. By default it is chosen
        from the data.
    scale : bool, default=False
        Whether each input is first scaled to unit variance.

    Examples
    --------
    >>> import twolayer
    >>> data = twolayer.simulate("fukumizu", samples=200, true_rank=2)
    >>> twolayer.PCR(3).fit(data.x, data.y).predict(data.x_new).shape
    (200, 10)
    """

    _name = "pcr"


def load(path: str | os.PathLike[str]) -> Estimator:
    """Open a model file that `Estimator.save` or the command wrote.

    Returns
    -------
    Estimator
        A fitted estimator of the file's method, with its design as parameters. A single output is
        predicted in one dimension, unless Python fitted it as a column.
    """
    model = _native.Model.load(path)
    described = json.loads(model.describe())
    record, schema = described["record"], described["schema"]
    kinds: list[Any] = [Auto, Nonlinear, Ridge, ReducedRank, Criterion, PLS, PCR]
    by_name = {kind()._method()["name"]: kind for kind in kinds}
    estimator: Estimator = by_name.get(record["method"], Auto)()
    layout = Layout.of_saved(described)
    columns = layout.columns
    inputs = columns.inputs()

    def given(places: list[int]) -> list[Any] | None:
        return [_as_parameter(columns, inputs[place]) for place in places] or None

    known = {
        "blocks": {block["name"]: given(block["columns"]) for block in schema["blocks"]} or None,
        "covariates": given(schema["covariates"]),
        "categorical": given(described["categorical"]),
        "groups": None if columns.groups is None else _as_parameter(columns, columns.groups),
        "preprocess": described["preprocess"] or None,
        "lags": described["lags"],
        "fit_intercept": record["intercept"],
        "random_state": record["seed"],
        "scale": record.get("scale", False),
        "penalty": record.get("lambda"),
        "rank": record.get("rank"),
    }
    estimator.set_params(**{name: known[name] for name in estimator.get_params() if name in known})
    estimator._adopt(_fitted.attributes(model, layout))
    return estimator


def _as_parameter(columns: Columns, position: int) -> int | str:
    """A column's position, or its name if that is a number: there a position would be ambiguous."""
    names = columns.names
    are_numbers = names and not names.is_default and names.texts[position][:1].isdigit()
    return names.texts[position] if names and are_numbers else position


def expected_failed_checks(estimator: Estimator) -> dict[str, str]:
    """The checks of scikit-learn that cannot apply to an estimator, each with its reason.

    Pass it to ``check_estimator`` or ``parametrize_with_checks`` as `expected_failed_checks`.
    """
    reason = "it estimates the noise from the number of rows, which a weight does not change"
    applies = not isinstance(estimator, _Blend | Criterion)
    checks = (f"check_sample_weight_equivalence_on_{form}_data" for form in ("dense", "sparse"))
    return {} if applies else dict.fromkeys(checks, reason)
