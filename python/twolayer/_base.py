"""What all estimators share."""

import json
import numbers
import os
import warnings
from typing import Any, TypeVar

import numpy as np
from numpy.typing import NDArray
from sklearn.base import BaseEstimator, MultiOutputMixin, RegressorMixin
from sklearn.utils.validation import check_is_fitted, validate_data

from twolayer import _convert, _native
from twolayer._convert import Array, TwolayerWarning

Self = TypeVar("Self", bound="Estimator")


class Estimator(MultiOutputMixin, RegressorMixin, BaseEstimator):
    """The base of twolayer's estimators. Each takes these parameters beside its own.

    Parameters
    ----------
    blocks : dict of str to columns, optional
        Inputs that belong together. Columns are names, positions, a slice or a mask.
    covariates : columns, optional
        Inputs that are fitted like the intercept, without a penalty.
    categorical : columns, optional
        Inputs whose values are levels, beside those that a frame types as categorical.
    preprocess : str or list of str, optional
        Steps along each row, such as ``"snv,savgol:11:2:1"``.
    lags : list of int, optional
        Use the inputs of so many rows earlier in the same group.
    fit_intercept : bool, default=True
        Whether there is an intercept.
    cv : int, splitter or list of index pairs, optional
        The folds for tuning. By default they suit the rows.
    split : {"random", "blocks", "forward"}, optional
        How twolayer deals its own folds.
    random_state : int, RandomState or None, default=0
        The seed of the folds.
    n_jobs : int or None, default=-1
        The number of threads. Results do not depend on it.
    verbose : bool, default=False
        Whether to print progress on standard error.

    Attributes
    ----------
    coef_ : ndarray of shape (n_outputs, n_features) or (n_features,)
        The coefficients of a linear model. `feature_names_` says what each multiplies.
    intercept_ : ndarray of shape (n_outputs,) or float
        Its intercepts.
    record_ : dict
        The settings and the validation, as ``twolayer fit --json`` prints them.
    cv_predictions_ : ndarray or None
        Each training row's held-out prediction.
    """

    blocks: Any
    covariates: Any
    categorical: Any
    preprocess: Any
    lags: Any
    fit_intercept: bool
    cv: Any
    split: str | None
    random_state: Any
    n_jobs: int | None
    verbose: bool

    def _store(self, parameters: dict[str, Any]) -> None:
        self.__dict__.update({name: value for name, value in parameters.items() if name != "self"})

    def _method(self) -> dict[str, Any]:
        raise NotImplementedError

    def _settings(self, width: int, inputs: list[str] | None, outputs: list[str] | None) -> str:
        def columns(wanted: Any, option: str) -> list[int]:
            return _convert.positions(wanted, inputs, width, option)

        if self.split not in (None, "random", "blocks", "forward"):
            raise ValueError(f"split is {self.split!r}; it must be random, blocks or forward")
        is_count = isinstance(self.cv, numbers.Integral)
        if self.split is not None and self.cv is not None and not is_count:
            raise ValueError("cv gives the folds, so split does not go with it")
        blocks = {} if self.blocks is None else self.blocks
        named = blocks.items() if hasattr(blocks, "items") else enumerate(blocks, 1)
        steps = self.preprocess.split(",") if isinstance(self.preprocess, str) else self.preprocess
        settings = {
            "method": self._method(),
            "intercept": bool(self.fit_intercept),
            "scale": bool(getattr(self, "scale", False)),
            "seed": _convert.seed(self.random_state),
            "split": self.split,
            "n_folds": _convert.count(self.cv, "cv") if is_count else None,
            "schema": {
                "input_names": inputs,
                "output_names": outputs,
                "covariates": columns(self.covariates, "covariates"),
                "blocks": [{"name": str(k), "columns": columns(own, "blocks")} for k, own in named],
            },
            "preprocess": list(steps or []),
            "lags": None if self.lags is None else [_convert.count(k, "a lag") for k in self.lags],
        }
        return json.dumps(settings)

    def _job(self, X: Any, y: Any, sample_weight: Any, groups: Any) -> tuple[_native.Job, bool]:
        if y is None:
            raise ValueError(
                f"{type(self).__name__} requires y to be passed, but the target y is None"
            )
        names, categorical = _convert.names(X), _convert.typed_categorical(X)
        if self.categorical is not None:
            categorical += _convert.positions(
                self.categorical, names, np.shape(X)[1], "categorical"
            )
        rows, (outputs, flat) = _convert.inputs(X, categorical, groups), _convert.outputs(y)
        validate_data(self, X, skip_check_array=True)
        settings = self._settings(rows.x.shape[1], names, _convert.names(y))
        weights = _convert.weights(sample_weight, len(outputs))
        pairs = _convert.pairs(self.cv, rows.x, outputs[:, 0] if flat else outputs, groups)
        return _native.Job(settings, rows, outputs, weights, pairs), flat

    def fit(self: Self, X: Any, y: Any, sample_weight: Any = None, groups: Any = None) -> Self:
        """Choose the settings that were left out, and fit all rows.

        Parameters
        ----------
        X : array-like or data frame of shape (n_samples, n_inputs)
            The inputs.
        y : array-like of shape (n_samples,) or (n_samples, n_outputs)
            The outputs. NaN or a null is a missing cell.
        sample_weight : array-like of shape (n_samples,), optional
            Only their ratios matter, and a row of weight zero is absent.
        groups : array-like of shape (n_samples,), optional
            Rows with one label are held out together, and lags stay within them.

        Returns
        -------
        self
        """
        job, flat = self._job(X, y, sample_weight, groups)
        try:
            model, held_out = job.fit(_convert.runner(self.n_jobs, self.verbose))
        except ValueError as error:
            if "too few rows" in str(error):
                raise ValueError(f"{error} (n_samples={len(np.asarray(y))})") from None
            raise
        self._adopt(model, flat)
        self.cv_predictions_ = None if held_out is None else self._shaped(held_out)
        self._warn_of_notes()
        return self

    def _adopt(self, model: _native.Model, flat: bool) -> None:
        described = json.loads(model.describe())
        self._model, self._flat, self.record_ = model, flat, described["record"]
        self._categorical, self._is_linear = described["categorical"], described["is_linear"]
        self._has_lags = described["lags"] is not None
        self.n_features_in_, self._output_names = (
            described["n_inputs"],
            described["schema"]["output_names"],
        )
        self.cv_predictions_ = None
        self.__dict__.pop("_remote", None)

    def _warn_of_notes(self) -> None:
        reason = (self.record_.get("validation") or {}).get("reason")
        for note in self.record_.get("notes", []) + ([f"folds: {reason}"] if reason else []):
            warnings.warn(note, TwolayerWarning, stacklevel=3)

    def __sklearn_is_fitted__(self) -> bool:
        return "record_" in self.__dict__

    def _shaped(self, values: Array) -> Array:
        return values[..., 0] if self._flat else values

    def _local(self) -> _native.Model:
        check_is_fitted(self)
        if "_remote" in self.__dict__:
            self._model = self.__dict__.pop("_remote").gather()
        return self._model

    def _rows(self, X: Any, groups: Any) -> _convert.Inputs:
        check_is_fitted(self)
        if _convert.is_frame(X) or self._categorical:
            validate_data(self, X, reset=False, skip_check_array=True)
        else:
            validate_data(self, X := _convert.matrix(X, "X"), reset=False, skip_check_array=True)
        return _convert.inputs(X, self._categorical, groups if self._has_lags else None)

    def _linear(self) -> _native.Model:
        model = self._local()
        if not self._is_linear:
            raise AttributeError("a nonlinear model has no coefficients; see feature_importances_")
        return model

    @property
    def coef_(self) -> Any:
        if "_remote" in self.__dict__:
            return self.__dict__["_remote"].coefficients()
        return self._shaped(self._linear().coefficients()).T

    @property
    def intercept_(self) -> Any:
        if "_remote" in self.__dict__:
            return self.__dict__["_remote"].intercepts()
        return self._shaped(np.array(self._linear().intercepts()))[()]

    @property
    def feature_names_(self) -> list[str]:
        """The name of each feature, such as ``site=north`` or ``dose lag 2``."""
        return self._local().feature_names()

    @property
    def feature_importances_(self) -> Array:
        """By how many standard deviations the outputs move, for one of each feature."""
        return np.array(self._local().importances())

    def predict(self, X: Any, groups: Any = None) -> Any:
        """Predict each row, with a warning if some are unlike the training rows.

        Parameters
        ----------
        X : array-like or data frame of shape (n_samples, n_inputs)
            The inputs.
        groups : array-like of shape (n_samples,), optional
            For a model with lags, the run of each row.

        Returns
        -------
        ndarray of shape (n_samples,) or (n_samples, n_outputs)
        """
        rows = self._rows(X, groups)
        if "_remote" in self.__dict__:
            return self.__dict__["_remote"].predict(rows)
        predictions, warning = self._local().predict(rows, _convert.runner(self.n_jobs))
        if warning:
            warnings.warn(warning, TwolayerWarning, stacklevel=2)
        return self._shaped(predictions)

    def predict_interval(
        self, X: Any, level: float = 0.9, groups: Any = None
    ) -> tuple[Array, Array]:
        """Bounds that hold a new observation with the probability `level`.

        Returns
        -------
        lower, upper : ndarray
            Each with the shape of the predictions.

        Examples
        --------
        >>> import twolayer
        >>> data = twolayer.simulate(samples=300, features=10, outputs=20)
        >>> lower, upper = twolayer.Ridge().fit(data.x, data.y).predict_interval(data.x_new, 0.8)
        >>> round(float(((lower < data.y_new) & (data.y_new < upper)).mean()), 1)
        0.8
        """
        rows = self._rows(X, groups)
        lower, upper = self._local().interval(rows, level, _convert.runner(self.n_jobs))
        return self._shaped(lower), self._shaped(upper)

    def outside(self, X: Any, groups: Any = None) -> NDArray[np.bool_]:
        """Whether each row is unlike the training rows."""
        rows = self._rows(X, groups)
        found = self._local().outside(rows, _convert.runner(self.n_jobs))
        return np.isin(np.arange(len(rows.x)), found)

    def _score(self, X: Any, y: Any, sample_weight: Any, groups: Any, command: str | None) -> str:
        rows, outputs, names = self._rows(X, groups), _convert.outputs(y)[0], _convert.names(y)
        if _convert.is_frame(y) and names and self._output_names and names != self._output_names:
            raise ValueError(f"y has the columns {names}, but the model has {self._output_names}")
        data = rows, outputs, _convert.weights(sample_weight, len(outputs))
        return self._local().score(data, command, _convert.runner(self.n_jobs))

    def scores(
        self, X: Any, y: Any, sample_weight: Any = None, groups: Any = None
    ) -> dict[str, Any]:
        """Each output's scores on a test set, as ``twolayer score --json`` prints them."""
        return dict(json.loads(self._score(X, y, sample_weight, groups, None)))

    def score(self, X: Any, y: Any, sample_weight: Any = None, groups: Any = None) -> float:
        """R² over the observed cells, averaged over the outputs that vary; NaN if none does."""
        mean = self.scores(X, y, sample_weight, groups)["mean_r2"]
        return float("nan" if mean is None else mean)

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write a model file, which `load` and the command both open."""
        self._local().save(path)
