"""What an estimator keeps: through a fit that fails, a file and a pickle."""

import pickle
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.base import clone

import twolayer
from twolayer import Ridge

PICKLES = Path(__file__).parents[2] / "fixtures" / "pickle-v1"


@pytest.mark.parametrize("fit", [Ridge.fit, twolayer.dask.fit])
def test_a_fit_that_fails_changes_nothing(data, fit):
    x, y = pd.DataFrame(data[0], columns=list("abcdefgh")), data[1]
    bad = x.iloc[:, :0:-1].mask(x > 2, np.inf)
    for model in Ridge(), Ridge().fit(x, y):
        before = dict(vars(model))
        with pytest.raises(ValueError, match="row"):
            fit(model, bad, y[:, 0])
        assert vars(model).keys() == before.keys()
        assert all(value is before[name] for name, value in vars(model).items())


def test_a_fit_leaves_nothing_of_the_last(data):
    model = Ridge().fit(pd.DataFrame(data[0], columns=list("abcdefgh")), data[1]).fit(*data)
    assert not hasattr(model, "feature_names_in_")


@pytest.mark.parametrize("outputs", [0, slice(1), slice(2)])
def test_a_saved_model_keeps_its_shapes(data, outputs, tmp_path):
    x, y = data[0], data[1][:, outputs]
    loaded = model = Ridge(0.1).fit(x, y)
    for _ in range(2):
        loaded.save(tmp_path / "model")
        loaded = twolayer.load(tmp_path / "model")
    assert (loaded.predict(x).shape, loaded.coef_.shape) == (y.shape, model.coef_.shape)
    assert_array_equal(loaded.predict(x), model.predict(x))
    assert loaded.record_ == model.record_


@pytest.mark.filterwarnings("ignore::sklearn.exceptions.InconsistentVersionWarning")
def test_pickles_of_an_earlier_release_predict_as_they_did():
    models = pickle.loads((PICKLES / "estimators.pickle").read_bytes())
    new = pd.read_csv(PICKLES / "new.csv", dtype={"clone": str, "rate": np.float32})
    x = new.iloc[:, :4]
    assert_allclose(models["design"].predict(x, groups=[0] * 6), new[["design"]])
    assert_allclose(models["plain"].predict(x.iloc[:, :2].to_numpy()), new["plain"])
    with pytest.raises(ValueError, match="same order"):
        models["design"].predict(x.iloc[:, ::-1])
    assert all(clone(model).groups is None for model in models.values())
