"""What the linear estimators add: their first layer, as factors."""

from typing import Any

import numpy as np
from numpy.typing import NDArray
from sklearn.base import TransformerMixin

from twolayer import _convert, _memory
from twolayer._base import Estimator
from twolayer._convert import Array


class Linear(TransformerMixin, Estimator):
    """The base of the linear estimators. Each is also a transformer, to the scores of its factors.

    Attributes
    ----------
    coef_ : ndarray of shape (n_outputs, n_features) or (n_features,)
        The coefficients, in the units of the data. `feature_names_` says what each multiplies.
    intercept_ : ndarray of shape (n_outputs,) or float
        The intercepts.
    x_rotations_ : ndarray of shape (n_features, n_factors)
        The first layer. It takes centred features to their scores on the factors, which are the
        few combinations of the features through which the model predicts.
    x_loadings_ : ndarray of shape (n_features, n_factors)
        The slope of each feature on each score.
    y_loadings_ : ndarray of shape (n_outputs, n_factors)
        What takes the scores to the centred predictions.
    factor_r2_ : ndarray of shape (n_factors,)
        The held-out R² with the first factor, the first two, and so on. Each fold learns its own
        factors when this is first asked for, from the X and y that `fit` was given.
    """

    def _factors(self, part: str) -> Array:
        model = self._local()
        try:
            return model.factors(part)
        except ValueError as error:
            raise AttributeError(str(error)) from None

    @property
    def x_rotations_(self) -> Array:
        return self._factors("rotations")

    @property
    def x_loadings_(self) -> Array:
        return self._factors("input_loadings")

    @property
    def y_loadings_(self) -> Array:
        return self._factors("output_loadings")

    @property
    def factor_r2_(self) -> Array:
        count = len(self._factors("std_devs"))
        curve = self._local().factor_r2()
        if curve is None:
            curve = self._source("factor_r2_").measured(self._model, self._runner()).factor_r2()
        return np.array(curve)[:count]

    def transform(self, X: Any, groups: Any = None) -> Any:
        """The scores of each row. Over the training rows they are uncorrelated, strongest first.

        Parameters
        ----------
        X, groups
            As for `predict`.

        Returns
        -------
        ndarray of shape (n_samples, n_factors)

        Examples
        --------
        >>> import twolayer
        >>> data = twolayer.simulate("fukumizu", samples=200, true_rank=2)
        >>> twolayer.PLS(2).fit(data.x, data.y).transform(data.x_new).shape
        (200, 2)
        """
        rows = self._rows(X, groups)
        return self._local().transform(rows, _convert.runner(self.n_jobs))

    def fit_transform(
        self, X: Any, y: Any = None, sample_weight: Any = None, groups: Any = None
    ) -> Any:
        """Fit, and give the scores of the training rows."""
        X, y, sample_weight, groups = _memory.loaded(X, y, sample_weight, groups)
        return self.fit(X, y, sample_weight, groups).transform(X, groups)

    def get_feature_names_out(self, input_features: Any = None) -> NDArray[np.object_]:
        """The names of the scores: factor1, factor2, and so on."""
        self._check_fitted()
        if input_features is not None:
            fitted = self._layout.feature_names
            if fitted is not None and list(input_features) != fitted:
                raise ValueError("input_features is not equal to feature_names_in_")
            if len(input_features) != self._layout.columns.count:
                raise ValueError(
                    "input_features should have length equal to number of features "
                    f"({self._layout.columns.count}), got {len(input_features)}"
                )
        return np.array(self._local().factor_names(), dtype=object)
