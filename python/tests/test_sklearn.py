"""The estimators within scikit-learn."""

import pickle

import numpy as np
import pytest
import sklearn
from numpy.testing import assert_allclose, assert_array_equal
from sklearn import linear_model
from sklearn.base import clone
from sklearn.compose import TransformedTargetRegressor
from sklearn.cross_decomposition import PLSRegression
from sklearn.feature_selection import RFE, SelectFromModel
from sklearn.model_selection import (
    GridSearchCV,
    GroupKFold,
    KFold,
    ShuffleSplit,
    TimeSeriesSplit,
    cross_val_predict,
    cross_validate,
)
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.utils.estimator_checks import parametrize_with_checks

import twolayer
from twolayer import PCR, PLS, Auto, Criterion, Nonlinear, ReducedRank, Ridge

KINDS = [Auto, Nonlinear, Ridge, ReducedRank, Criterion, PLS, PCR]


@parametrize_with_checks(
    [kind() for kind in KINDS], expected_failed_checks=twolayer.expected_failed_checks
)
def test_checks(estimator, check):
    check(estimator)


def test_weighted_ridge_is_scikit_learns(data):
    x, y = data
    weights = np.linspace(0, 2, len(x))
    ours = Ridge(0.3).fit(x, y, sample_weight=weights)
    theirs = linear_model.Ridge(0.3 * weights.sum()).fit(x, y, sample_weight=weights)
    assert_allclose(ours.coef_, theirs.coef_, atol=1e-12)
    assert_allclose(ours.intercept_, theirs.intercept_, atol=1e-12)
    assert ours.score(x, y) == pytest.approx(theirs.score(x, y))


def test_pls_is_the_limit_of_nipals(data):
    x, y = data
    theirs = PLSRegression(2, scale=False, tol=1e-24, max_iter=10_000).fit(x, y)
    assert_allclose(PLS(2).fit(x, y).predict(x), theirs.predict(x), atol=1e-8)


def test_pipelines_searches_and_processes(data):
    x, y = data
    pipeline = make_pipeline(StandardScaler(), Ridge())
    search = GridSearchCV(pipeline, {"ridge__penalty": [1e-3, 1e3]}, n_jobs=2).fit(x, y)
    assert search.best_params_ == {"ridge__penalty": 1e-3}
    held_out = [cross_val_predict(Auto(), x, y, n_jobs=jobs) for jobs in (1, 2)]
    assert_array_equal(*held_out)
    wrapped = TransformedTargetRegressor(Ridge(0.1), transformer=StandardScaler()).fit(x, y)
    assert_allclose(wrapped.predict(x), Ridge(0.1).fit(x, y).predict(x), atol=1e-10)


def test_weights_and_groups_are_routed(data):
    x, y = data
    weights, groups = np.linspace(1, 3, len(x)), np.arange(len(x)) % 12
    with sklearn.config_context(enable_metadata_routing=True):
        model = Ridge().set_fit_request(sample_weight=True, groups=True)
        found = cross_validate(
            model.set_score_request(sample_weight=False, groups=False),
            x,
            y,
            cv=GroupKFold(3),
            params={"sample_weight": weights, "groups": groups},
            return_estimator=True,
            return_indices=True,
        )
    rows = found["indices"]["train"][0]
    by_hand = Ridge().fit(x[rows], y[rows], sample_weight=weights[rows], groups=groups[rows])
    assert_array_equal(found["estimator"][0].coef_, by_hand.coef_)
    assert by_hand.record_["validation"]["grouped"]


@pytest.mark.parametrize("cv", [KFold(4), TimeSeriesSplit(3), ShuffleSplit(3, random_state=0)])
def test_cv_takes_a_splitter_or_its_pairs(data, cv):
    x, y = data
    model = Auto(cv=cv).fit(x, y)
    assert_array_equal(model.coef_, Auto(cv=list(cv.split(x))).fit(x, y).coef_)
    training, test = next(cv.split(x))
    held_out = twolayer.evaluate(Ridge(0.1), x, y, cv=cv).predictions[test]
    assert_allclose(held_out, Ridge(0.1).fit(x[training], y[training]).predict(x[test]))


@pytest.mark.parametrize("kind", KINDS)
def test_a_pickle_and_a_clone_give_the_same_bits(data, kind):
    x, y = data
    model = kind(n_jobs=1).fit(x, y)
    for other in pickle.loads(pickle.dumps(model)), clone(model).set_params(n_jobs=3).fit(x, y):
        assert_array_equal(other.predict(x), model.predict(x))
        assert_array_equal(other.predict_interval(x), model.predict_interval(x))


@pytest.mark.parametrize("design", [{"lags": [0, 1]}, {"categorical": [0]}])
def test_selectors_rank_the_columns_of_x(data, design):
    x = np.c_[np.arange(120) % 3, data[0][:, :4]]
    y = 5 * (x[:, 0] == 1) + 2 * x[:, 0] + 3 * x[:, 3] + data[0][:, 7]
    model = Ridge(0.1, **design)
    for selector in SelectFromModel(model), RFE(model, n_features_to_select=2):
        assert selector.fit(x, y).get_support(indices=True).tolist() == [0, 3]
    assert len(model.fit(x, y).coef_) == len(model.feature_importances_) > 5


def test_selectors_rank_a_column_whose_absence_is_a_feature(data):
    x = np.where((data[0][:, :4] > 0.5) & [True, False, False, False], np.nan, data[0][:, :4])
    y = 5 * np.isnan(x[:, 0]) + 2 * x[:, 3] + 0.1 * data[0][:, 7]
    assert "x1 is missing" in Ridge().fit(x, y).feature_names_
    for selector in SelectFromModel(Ridge()), RFE(Ridge(), n_features_to_select=2):
        assert selector.fit(x, y).get_support(indices=True).tolist() == [0, 3]
