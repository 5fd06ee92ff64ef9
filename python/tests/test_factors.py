"""Factors and tests of significance, as Python hands them on."""

import json
import pickle

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy.stats import false_discovery_control
from sklearn.cross_decomposition import PLSRegression
from sklearn.decomposition import PCA
from sklearn.linear_model import LinearRegression
from sklearn.pipeline import make_pipeline

import twolayer
from twolayer import PCR, PLS, Auto, Nonlinear, ReducedRank, Ridge


def test_pls_has_scikit_learns_factors(data):
    x, y = data
    ours = PLS(3).fit(x, y)
    theirs = PLSRegression(3, scale=False, tol=1e-24, max_iter=10_000).fit(x, y)
    for name in "x_rotations_", "x_loadings_", "y_loadings_":
        assert_allclose(getattr(ours, name), getattr(theirs, name), atol=1e-7)
    assert_allclose(ours.transform(x), theirs.transform(x), atol=1e-7)
    assert np.mean(ours.vip_**2) == pytest.approx(1)


def test_pcr_has_the_principal_components(data):
    x, y = data
    assert_allclose(PCR(3).fit(x, y).transform(x), PCA(3).fit_transform(x), atol=1e-8)


def test_the_scores_serve_as_a_step_of_a_pipeline(data):
    x, y = data
    pipeline = make_pipeline(PLS(2), LinearRegression()).set_output(transform="pandas").fit(x, y)
    assert list(pipeline[-1].feature_names_in_) == ["factor1", "factor2"]
    assert_allclose(pipeline.predict(x), PLS(2).fit(x, y).predict(x), atol=1e-10)


def test_the_settings_and_the_score_are_attributes(data):
    x, y = data
    model = ReducedRank(rank=2, penalty=0.0).fit(x, y)
    assert (model.rank_, model.penalty_, Auto().fit(x, y).rank_) == (2, 0.0, None)
    r2 = 1 - np.mean((y - model.cv_predictions_) ** 2, axis=0) / y.var(axis=0)
    assert model.cv_score_ == pytest.approx(r2.mean())
    assert model.factor_r2_[-1] == pytest.approx(model.cv_score_)


def test_files_and_pickles_keep_the_factors(data, tmp_path):
    x, y = data
    model = Auto().fit(x, y)
    model.save(tmp_path / "model")
    for other in twolayer.load(tmp_path / "model"), pickle.loads(pickle.dumps(model)):
        assert_array_equal(other.transform(x), model.transform(x))
        assert_array_equal(other.factor_r2_, model.factor_r2_)


def test_the_curve_is_refused_if_the_data_have_changed(data):
    x, y = data
    model = Ridge().fit(x, y)
    x *= 2
    with pytest.raises(AttributeError, match="fit again"):
        _ = model.factor_r2_
    assert len(model.fit(x, y).factor_r2_) == 3


def test_a_nonlinear_model_has_distances_but_no_factors(data):
    x, y = data
    model, far = Nonlinear().fit(x, y), np.r_[x[:5], 30 * x[:1]]
    assert not hasattr(model, "transform")
    assert_array_equal((model.distances(far) > 1).any(axis=1), model.outside(far))
    assert model.outside(far)[-1]


def test_the_tests_are_those_of_the_command(data, command, tmp_path):
    x, y = pd.DataFrame(data[0], columns=list("abcdefgh")), pd.DataFrame(data[1]).add_prefix("y")
    y["noise"], runs = np.random.default_rng(1).normal(size=120), np.arange(120) % 30
    x.assign(run=runs).to_csv(tmp_path / "x.csv", index=False)
    y.to_csv(tmp_path / "y.csv", index=False)
    options = "--groups run --covariates a --block early=b:d --json"
    printed = json.loads(command("significance", "x.csv", "y.csv", *options.split()).stdout)

    model = Ridge(covariates=["a"], blocks={"early": list("bcd")})
    tests = twolayer.significance(model, x, y, groups=runs)
    assert tests.record == printed and not hasattr(model, "coef_")
    assert_allclose(tests.output_q_values, false_discovery_control(tests.output_p_values))
    assert_allclose(
        tests.block_q_values["early"], false_discovery_control(tests.block_p_values["early"])
    )
    assert list(tests.to_frame().query("q <= 0.05").index) == ["y0", "y1", "y2"]
    assert np.isnan(tests.input_p_values[0]) and tests.coef_stderr.shape == (4, 8)
    assert pickle.loads(pickle.dumps(tests)).record == printed


def test_a_test_without_a_valid_form_says_why(data):
    tests = twolayer.significance(Ridge(), *data, groups=np.arange(120) % 3)
    assert tests.rank is None and tests.output_p_values is None
    assert "10 or more independent groups" in tests.untested["outputs"]
    assert "not tested" in repr(tests) and "not tested" in tests.html
