"""What is said of rows that are left out, of codes, of a second score and of new rows."""

import pickle
import warnings

import dask.array as da
import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import twolayer
from twolayer import PLS, Ridge, TwolayerWarning


def said(call, *arguments):
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always")
        call(*arguments)
    assert all(warning.filename == __file__ for warning in caught)
    return " ".join(str(warning.message) for warning in caught)


def test_a_contradicted_row_is_named_by_its_label_unless_taken_as_given(data):
    x, y = pd.DataFrame(data[0], index=[f"plot-{k}" for k in range(1, 121)]), data[1]
    x.iloc[6, 1] = 512
    model = Ridge()
    assert 'row 7 ("plot-7")' in said(model.fit, x, y)
    assert 'row 7 ("plot-7")' in said(twolayer.evaluate, model, x, y)
    assert '7 ("plot-7")' in said(model.predict, x)
    assert '7 ("plot-7")' in said(model.score, x, y)
    assert model.record_["wild_rows"] == [7] and b"plot-" not in pickle.dumps(model)
    assert said(model.set_params(as_given=True).fit, x, y) == ""
    assert "wild_rows" not in model.record_


@pytest.mark.parametrize("fit", [Ridge.fit, twolayer.dask.fit])
def test_a_code_is_refused_with_advice_for_python(data, fit):
    x, y = data
    y[[3, 8], 0] = -999
    with pytest.raises(ValueError, match=r"-999 in rows 4, 9.*NaN.*as_given=True"):
        fit(Ridge(), x, y)
    fit(Ridge(as_given=True), x, y)


def test_idle_blocks_are_refused_with_advice_for_python(data):
    for fit, arrays in [(Ridge.fit, data), (twolayer.dask.fit, map(da.from_array, data))]:
        with pytest.raises(ValueError, match="blocks= would change nothing"):
            fit(Ridge(blocks={"a": [0, 1]}), *arrays)


def test_scans_of_a_few_samples_get_a_second_score():
    rng, samples = np.random.default_rng(0), np.arange(80) * 3 % 8
    x = rng.normal(size=(8, 100))[samples] + 0.05 * rng.normal(size=(80, 100))
    y, model = rng.normal(size=(8, 6))[samples], Ridge()
    assert "give groups=" in said(model.fit, x, y)
    assert "give groups=" in said(twolayer.evaluate, model, x, y)
    assert "give groups=" in str(twolayer.evaluate(model, x, y))
    assert model.cv_score_ > 0.9 and model.cv_score_apart_ < 0.1
    assert model.fit(x, y, groups=samples).cv_score_apart_ is None


def test_the_settings_are_attributes(data):
    ridge, pls = Ridge(0.25).fit(*data), PLS(2).fit(*data)
    assert (ridge.penalty_, ridge.rank_, pls.penalty_, pls.rank_) == (0.25, None, None, 2)
    assert not hasattr(Ridge(), "cv_score_")


def test_a_drifted_batch_is_warned_of_as_a_whole():
    rng = np.random.default_rng(0)
    x, new = rng.normal(size=(2, 200, 1)) + 0.1 * rng.normal(size=(2, 200, 40))
    model = Ridge().fit(x, x[:, 1] - x[:, 0])
    assert "as a whole" not in said(model.predict, new) + said(model.predict, new + 0.5)
    assert "as a whole" in said(model.predict, new + 0.12 * (np.arange(40) % 2))


def test_an_interval_of_two_values_comes_with_a_warning(data):
    x, y = data
    with pytest.warns(TwolayerWarning, match="only two values"):
        Ridge().fit(x, y[:, 0] > 1).predict_interval(x)


@pytest.mark.parametrize("intercept", [True, False])
@pytest.mark.parametrize("n_rows", [1, 15, 17, 20_000])
def test_predictions_and_flags_are_those_of_single_rows_in_any_layout(n_rows, intercept):
    rng = np.random.default_rng(0)
    mixing = rng.normal(size=(2, 12))

    def draw(n):
        return 5 + rng.normal(size=(n, 2)) @ mixing + 0.1 * rng.normal(size=(n, 12))

    x, new = draw(200), draw(n_rows)
    model = Ridge(fit_intercept=intercept).fit(x, x[:, :3] + rng.normal(size=(200, 3)))
    new[-1, 4] += 2
    predictions = model.predict(new)
    assert_allclose(predictions, new @ model.coef_.T + model.intercept_, rtol=1e-10)
    assert_array_equal(model.predict(np.asfortranarray(new)), predictions)
    flags = model.outside(new)
    assert flags[-1] and flags[:-1].sum() <= 1 + 0.02 * n_rows
    new[-1, 4] = np.nan
    with pytest.raises(ValueError, match="NaN"):
        model.predict(new)
