"""What all estimators share."""

import json
import numbers
import os
from dataclasses import dataclass
from typing import Any, TypeVar, cast

import numpy as np
from numpy.typing import NDArray
from sklearn.base import BaseEstimator, MultiOutputMixin, RegressorMixin
from sklearn.utils.validation import check_is_fitted

from twolayer import (
    _callers,
    _cells,
    _convert,
    _fitted,
    _index,
    _keywords,
    _known,
    _memory,
    _native,
)
from twolayer._columns import Columns, Design
from twolayer._convert import Array, Inputs, Numbers, Runner
from twolayer._fitted import Layout
from twolayer._index import Indexes
from twolayer._labels import Names
from twolayer._source import Source

Self = TypeVar("Self", bound="Estimator")

ONE_RUN = (
    "without groups, the lags treat all rows as one run; pass groups, or name their column of X "
    "in the estimator's parameter groups"
)


@dataclass
class Training:
    """Data that are ready to fit, with the label of each row's group, and the arrays of X and y."""

    job: _native.Job
    layout: Layout
    groups: Any
    arrays: list[Any]


class Estimator(MultiOutputMixin, RegressorMixin, BaseEstimator):
    """The base of twolayer's estimators. Each takes these parameters beside its own.

    Parameters
    ----------
    blocks : dict of str to columns, optional
        Inputs that belong together, such as ``{"genes": ["g1", "g2"]}``. Here and below, columns
        are a list of names or of positions, a slice or a mask.
    covariates : columns, optional
        Inputs to allow for, such as age or site. Like the intercept, they get no penalty.
    categorical : columns, optional
        Inputs whose values are levels, beside those that a frame types as categorical.
    preprocess : str or list of str, optional
        Steps along each row of a spectrum, in order: "snv", and "savgol:WINDOW:ORDER:DERIVATIVE".
    lags : list of int, optional
        Use the inputs of so many rows earlier in the same group. 0 is the row itself.
    groups : column, optional
        The column of X that holds each row's group. It is no input, unless another parameter names
        it. Unlike the argument of `fit`, it reaches `predict` through scikit-learn's scorers.
    fit_intercept : bool, default=True
        Whether there is an intercept.
    cv : int, splitter or list of index pairs, optional
        The folds for tuning. By default they suit the rows.
    split : {"random", "blocks", "forward"}, optional
        How rows are held out: at random, in consecutive blocks, or in blocks that are each
        predicted from those before. By default at random, unless the rows are plainly a series.
    as_given : bool, default=False
        Whether to use every row and value as it stands. Otherwise a far row that the others
        contradict is left out, and codes for "missing" such as -999 are refused.
    random_state : int, RandomState or None, default=0
        The seed of the folds.
    n_jobs : int or None, default=-1
        The number of threads; -1 is all cores. Results depend on it only by rounding.
    verbose : bool, default=False
        Whether to print progress on standard error.

    Attributes
    ----------
    cv_score_ : float or None
        The held-out R², averaged over the outputs, on the folds that tuned the model.
    cv_score_apart_ : float or None
        The R² with runs or clusters of rows held out whole, where that is clearly lower.
    cv_predictions_ : ndarray of the shape of y, or None
        Each training row's held-out prediction.
    penalty_ : float or None
        λ, as given or chosen, where the method has one.
    rank_ : int or None
        The rank or the number of components, as given or chosen, where the method has one.
    record_ : dict
        The settings and the validation, as ``twolayer fit --json`` prints them.
    filled_ : ndarray of the shape of y
        The training outputs, with each gap predicted from its row's inputs and other outputs.
        It holds the y that `fit` was given, so no file or pickle keeps it.
    feature_names_ : list of str
        The names of the features. They are the columns of X, except that each level of a category
        and each lag is a feature of its own, such as ``site=north`` or ``dose lag 2``.
    feature_importances_ : ndarray of shape (n_features,)
        By how many standard deviations the outputs move, for one of each feature.
    input_importances_ : ndarray of shape (n_features_in_,)
        The importance of each column of X, over all its levels and lags.
    n_features_in_ : int
        The number of columns of X.
    feature_names_in_ : ndarray of shape (n_features_in_,)
        Their names, if X was a frame whose names are all text.
    """

    blocks: Any
    covariates: Any
    categorical: Any
    preprocess: Any
    lags: Any
    # Older pickles lack these two.
    groups: Any = None
    as_given: bool = False
    fit_intercept: bool
    cv: Any
    split: str | None
    random_state: Any
    n_jobs: int | None
    verbose: bool

    record_: dict[str, Any]
    _model: _native.Model
    _layout: Layout
    _categorical: list[int]
    _is_linear: bool
    _lags: list[int] | None

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.sparse = tags.input_tags.allow_nan = True
        return tags

    def __getstate__(self) -> dict[str, Any]:
        state = dict(super().__getstate__())
        if state.pop("_data", None):
            state["_model"] = self._best_known()
        return state

    def __setstate__(self, state: dict[str, Any]) -> None:
        super().__setstate__(_fitted.upgraded(state))

    def _store(self, parameters: dict[str, Any]) -> None:
        self.__dict__.update({name: value for name, value in parameters.items() if name != "self"})

    def set_params(self: Self, **params: Any) -> Self:
        """Set parameters, as in scikit-learn. The error for a wrong name gives the right one."""
        names = [name.partition("__")[0] for name in params]
        if message := _keywords.complaint(self, names, self.get_params(deep=False)):
            raise ValueError(message)
        super().set_params(**params)
        return self

    def _method(self) -> dict[str, Any]:
        raise NotImplementedError

    def _settings(self, schema: dict[str, Any]) -> str:
        if self.split not in (None, "random", "blocks", "forward"):
            raise ValueError(f"split is {self.split!r}; it must be random, blocks or forward")
        is_count = isinstance(self.cv, numbers.Integral)
        if self.split is not None and self.cv is not None and not is_count:
            raise ValueError("cv gives the folds, so split does not go with it")
        steps = self.preprocess.split(",") if isinstance(self.preprocess, str) else self.preprocess
        settings = {
            "method": self._method(),
            "intercept": bool(self.fit_intercept),
            "scale": bool(getattr(self, "scale", False)),
            "seed": _convert.seed(self.random_state),
            "split": self.split,
            "n_folds": _convert.count(self.cv, "cv") if is_count else None,
            "schema": schema,
            "preprocess": list(steps or []),
            "lags": _convert.lags(self.lags),
        }
        return json.dumps(settings)

    def _training(self, X: Any, y: Any, sample_weight: Any, groups: Any) -> Training:
        if y is None:
            raise ValueError(
                f"{type(self).__name__} requires y to be passed, but the target y is None"
            )
        X, y, sample_weight, groups = _memory.loaded(X, y, sample_weight, groups)
        indexes = _index.of(X=X, y=y, sample_weight=sample_weight, groups=groups)
        _index.check_rows(indexes)
        table = _cells.table(X, self.categorical is not None or self.groups is not None)
        design = Design.of(self, table)
        groups = design.columns.group_labels(table, groups)
        rows = _cells.inputs(table, design.columns.inputs(), design.categorical, is_training=True)
        rows.groups = _cells.groups(groups)
        outputs, is_flat = _cells.outputs(y)
        layout = Layout.of(design.columns, X, y, is_flat)
        settings = self._settings(design.schema(layout.outputs))
        self._check_order(indexes, rows.groups)
        weights = _cells.weights(sample_weight, len(outputs))
        pairs = _convert.pairs(self.cv, table, outputs[:, 0] if is_flat else outputs, groups)
        screening = _convert.Screening(bool(self.as_given), _index.row_labels(X))
        job = _native.Job(settings, rows, outputs, weights, pairs, screening)
        return Training(job, layout, groups, [rows.x, outputs])

    def _check_order(self, indexes: Indexes, runs: list[int] | None) -> None:
        if self.split == "forward" and (fall := _index.first_fall_in_time(indexes, None)):
            raise ValueError(
                f"split='forward' needs the rows in order of time, but {fall}; sort them"
            )
        _check_order_for_lags(indexes, self.lags, runs)

    @_keywords.checked
    def fit(self: Self, X: Any, y: Any, sample_weight: Any = None, groups: Any = None) -> Self:
        """Choose the settings that were left out, and fit all rows.

        Parameters
        ----------
        X : array-like, sparse matrix or data frame of shape (n_samples, n_inputs)
            The inputs. NaN or a null is a gap, which is filled from the row's other inputs.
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
        training = self._training(X, y, sample_weight, groups)
        model, held_out, notes, tuning = training.job.fit(self._runner())
        attributes = _fitted.attributes(model, training.layout)
        attributes["_data"] = Source(training.job, tuning, training.arrays)
        if held_out is not None:
            attributes["cv_predictions_"] = held_out[:, 0] if training.layout.is_flat else held_out
        self._adopt(attributes)
        _convert.warn(notes + model.validation_warnings())
        return self

    def _adopt(self, attributes: dict[str, Any]) -> None:
        """Replaces all that an earlier fit left."""
        optional = ("_remote", "_data", "feature_names_in_")
        kept = {name: value for name, value in self.__dict__.items() if name not in optional}
        self.__dict__ = kept | attributes

    def __sklearn_is_fitted__(self) -> bool:
        return "record_" in self.__dict__

    def _shaped(self, values: Array) -> Array:
        return values[..., 0] if self._layout.is_flat else values

    def _check_fitted(self) -> None:
        # scikit-learn's check takes longer than the prediction of one row.
        if not self.__sklearn_is_fitted__():
            check_is_fitted(self)

    def _local(self) -> _native.Model:
        self._check_fitted()
        if "_remote" in self.__dict__:
            self._model = self.__dict__.pop("_remote").gather()
        return self._model

    def _runner(self) -> Runner:
        return _convert.runner(self.n_jobs, self.verbose)

    def _source(self, wanted: str) -> Source:
        """The data of the fit, for an attribute that is worked out when it is asked for."""
        self._check_fitted()
        source: Source | None = self.__dict__.get("_data")
        if source is None:
            raise AttributeError(
                f"{wanted} needs the data of the fit, which no file, pickle or fit on Dask keeps; "
                "call the estimator's own fit, on data that one machine holds"
            )
        return source

    def _best_known(self) -> _native.Model:
        """The model to save or to show: with the held-out R² of its factors, if that is at hand."""
        model, source = self._local(), self.__dict__.get("_data")
        return source.best_known(model, _convert.runner(self.n_jobs)) if source else model

    def _known_values(self, known: Any, X: Any) -> Numbers | None:
        if known is None:
            return None
        return _known.values(known, X, self._layout.outputs, self.record_["n_outputs"])

    def _rows(self, X: Any, groups: Any, y: Any = None) -> Inputs:
        """New rows, as the model takes them. The index of their outputs may tell their order."""
        self._check_fitted()
        columns = self._layout.columns
        is_plain = not self._categorical and columns.groups is None
        if is_plain and _cells.is_readable(X) and self._lags is None:
            self._check_columns(X, columns)
            return Inputs(X, [], None)

        X, groups = _memory.loaded(X, groups)
        table = _cells.table(X, may_hold_levels=not is_plain)
        columns = columns.expected_of(table)
        self._check_columns(table, columns)
        rows = _cells.inputs(table, columns.inputs(), self._categorical, is_training=False)
        if self._lags is not None:
            indexes = _index.of(X=X, y=y, groups=groups)
            _index.check_rows(indexes)
            rows.groups = _cells.groups(columns.group_labels(table, groups))
            _check_order_for_lags(indexes, self._lags, rows.groups)
            if rows.groups is None and self._model.had_groups():
                _convert.warn([ONE_RUN])
        return rows

    def _check_columns(self, table: Any, columns: Columns) -> None:
        """Refuses other columns than those of the fit, and warns where scikit-learn does."""
        kind = type(self).__name__
        found = None if isinstance(table, np.ndarray) else Names.of(table)
        if found and columns.names:
            columns.names.check(found, "Feature")
        if table.shape[1] != columns.count:
            raise ValueError(
                f"X has {table.shape[1]} features, "
                f"but {kind} is expecting {columns.count} features as input."
            )
        has_names = found is not None and not found.is_default
        if not has_names and self._layout.feature_names is not None:
            message = (
                f"X does not have valid feature names, but {kind} was fitted with feature names"
            )
            _convert.warn([message], UserWarning)
        elif has_names and isinstance(table.columns[0], str) and not columns.input_names():
            message = f"X has feature names, but {kind} was fitted without feature names"
            _convert.warn([message], UserWarning)

    def _linear(self) -> _native.Model:
        model = self._local()
        if not self._is_linear:
            raise AttributeError("a nonlinear model has no coefficients; see feature_importances_")
        return model

    @property
    def coef_(self) -> Any:
        if self._is_asked_by_column():
            raise AttributeError("the coefficients are not those of X's columns")
        if "_remote" in self.__dict__:
            return self.__dict__["_remote"].coefficients()
        return self._shaped(self._linear().coefficients()).T

    @property
    def intercept_(self) -> Any:
        if "_remote" in self.__dict__:
            return self.__dict__["_remote"].intercepts()
        return self._shaped(np.array(self._linear().intercepts()))[()]

    def _recorded(self, *path: str) -> Any:
        """An entry of the record, or None."""
        self._check_fitted()
        entry: Any = self.record_
        for key in path:
            entry = (entry or {}).get(key)
        return entry

    @property
    def cv_score_(self) -> float | None:
        return cast("float | None", self._recorded("validation", "r2"))

    @property
    def cv_score_apart_(self) -> float | None:
        return cast("float | None", self._recorded("validation", "apart", "r2"))

    @property
    def penalty_(self) -> float | None:
        return cast("float | None", self._recorded("lambda"))

    @property
    def rank_(self) -> int | None:
        return cast("int | None", self._recorded("rank"))

    @property
    def filled_(self) -> Array:
        source, held_out = self._source("filled_"), self.__dict__["cv_predictions_"]
        held_out = None if held_out is None else held_out.reshape(len(held_out), -1)
        return self._shaped(source.filled(self._model, held_out, self._runner()))

    @property
    def feature_names_(self) -> list[str]:
        """The name of each feature, such as ``site=north`` or ``dose lag 2``."""
        return self._local().feature_names()

    @property
    def feature_importances_(self) -> Array:
        """By how many standard deviations the outputs move, for one of each feature."""
        if self._is_asked_by_column():
            return self.input_importances_
        return np.array(self._local().importances())

    @property
    def input_importances_(self) -> Array:
        """The importance of each column of X, over all its levels and lags.

        `SelectFromModel` and `RFE` rank by it where the features are not the columns.
        """
        model, columns = self._local(), self._layout.columns
        importances = np.zeros(columns.count)
        importances[columns.inputs()] = model.input_importances()
        return importances

    def _is_asked_by_column(self) -> bool:
        """Whether a selector is asking, and would mistake the features for the columns of X."""
        self._check_fitted()
        is_plain = not self._categorical and not self._lags and self._layout.columns.aside is None
        # The absence of an input may have become a feature.
        is_plain = is_plain and self.record_["n_features"] == self._layout.columns.count
        return not is_plain and _callers.is_feature_selector()

    def predict(self, X: Any, groups: Any = None, *, known: Any = None) -> Any:
        """Predict each row, with a warning if some are unlike the training rows, or all have drifted.

        Parameters
        ----------
        X : array-like, sparse matrix or data frame of shape (n_samples, n_inputs)
            The inputs.
        groups : array-like of shape (n_samples,), optional
            For a model with lags, the run of each row.
        known : array-like or data frame of shape (n_samples, n_outputs), optional
            The outputs that were measured on these rows, with NaN for the others. They come back
            as they are, and inform the rest. A frame needs only some of the outputs' columns.

        Returns
        -------
        ndarray of shape (n_samples,) or (n_samples, n_outputs)
        """
        if type(X) is not np.ndarray or known is not None:
            X, groups, known = _memory.loaded(X, groups, known)
        rows = self._rows(X, groups)
        if "_remote" in self.__dict__ and known is None:
            return self.__dict__["_remote"].predict(rows)
        predictions, messages = self._local().predict(
            rows,
            self._known_values(known, X),
            lambda: _index.row_labels(X),
            _convert.runner(self.n_jobs),
        )
        _convert.warn(messages)
        return self._shaped(predictions)

    @_keywords.checked
    def predict_interval(
        self, X: Any, level: float = 0.9, groups: Any = None, *, known: Any = None
    ) -> tuple[Array, Array]:
        """Bounds that hold a new observation with the probability `level`.

        `X`, `groups` and `known` are as for `predict`. Known outputs narrow the others' bounds.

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
        X, groups, known = _memory.loaded(X, groups, known)
        rows = self._rows(X, groups)
        if "_remote" in self.__dict__ and known is None:
            return cast("tuple[Array, Array]", self.__dict__["_remote"].interval(rows, level))
        lower, upper = self._local().interval(
            rows, level, self._known_values(known, X), _convert.runner(self.n_jobs)
        )
        if warning := self._local().interval_warning():
            _convert.warn([warning])
        return self._shaped(lower), self._shaped(upper)

    def outside(self, X: Any, groups: Any = None) -> NDArray[np.bool_]:
        """Whether each row is unlike the training rows."""
        rows = self._rows(X, groups)
        found = self._local().outside(rows, _convert.runner(self.n_jobs))
        return np.isin(np.arange(rows.x.shape[0]), found)

    def distances(self, X: Any, groups: Any = None) -> Array:
        """Each row's T² and Q as multiples of their limits, in two columns.

        T² is how far the row lies along the main directions of the training inputs, and Q how far
        away from them. Beyond one, it is `outside`.
        """
        rows = self._rows(X, groups)
        return self._local().distances(rows, _convert.runner(self.n_jobs))

    def _score(
        self,
        X: Any,
        y: Any,
        sample_weight: Any,
        groups: Any,
        known: Any = None,
        page: _convert.Page | None = None,
    ) -> str:
        X, y, sample_weight, groups = _memory.loaded(X, y, sample_weight, groups)
        _index.check_rows(_index.of(X=X, y=y, sample_weight=sample_weight, groups=groups))
        rows = self._rows(X, groups, y)
        names = Names.of(y) if _cells.is_frame(y) else None
        if names and self._layout.outputs:
            self._layout.outputs.check(names, "Output")
        outputs = _cells.outputs(y)[0]
        data = rows, outputs, _cells.weights(sample_weight, len(outputs))
        which = _known.columns(known, self._layout.outputs, self.record_["n_outputs"])
        text, messages = (self._best_known() if page else self._local()).score(
            data, which, lambda: _index.row_labels(X), page, _convert.runner(self.n_jobs)
        )
        _convert.warn(messages)
        return text

    @_keywords.checked
    def scores(
        self, X: Any, y: Any, sample_weight: Any = None, groups: Any = None, *, known: Any = None
    ) -> dict[str, Any]:
        """Each output's scores on a test set, as ``twolayer score --json`` prints them.

        `known` names some outputs, or is "half" for a random half of each row's. The entry "known"
        then says how well the others are predicted without those and with them.
        """
        return dict(json.loads(self._score(X, y, sample_weight, groups, known)))

    @_keywords.checked
    def score(
        self, X: Any, y: Any, sample_weight: Any = None, groups: Any = None, *, known: Any = None
    ) -> float:
        """R² over the observed cells, averaged over the outputs that vary; NaN if none does.

        With `known`, as for `scores`, it is that of the other outputs given those.
        """
        scores = json.loads(self._score(X, y, sample_weight, groups, known))
        mean = scores.get("known", scores)["mean_r2"]
        return float("nan" if mean is None else mean)

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write a model file, which `load` and the command both open."""
        model = self._best_known()
        model.save(path, json.dumps(self._layout.to_record(self.record_["n_outputs"])))


def _check_order_for_lags(indexes: Indexes, lags: Any, runs: list[int] | None) -> None:
    if lags is not None and any(lags) and (fall := _index.first_fall_in_time(indexes, runs)):
        remedy = ", or give groups if they are several runs" if runs is None else ""
        if remedy and "y" in indexes:
            remedy += ". For scikit-learn's scorers, name their column in the parameter groups"
        raise ValueError(f"lags need the rows in order of time, but {fall}; sort them{remedy}")
