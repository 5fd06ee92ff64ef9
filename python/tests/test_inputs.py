"""Arrays and frames as people have them, and bad input."""

import tracemalloc

import numpy as np
import pandas as pd
import polars as pl
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import twolayer
from twolayer import Auto, Ridge, TwolayerWarning

NAMES = list("abcdefgh")


@pytest.mark.parametrize("dtype", ["f2", "f4", ">f8", "i1", "u8", "?"])
@pytest.mark.parametrize("order", ["C", "F"])
def test_any_real_dtype_and_order(data, dtype, order):
    x = np.abs(2 * data[0]).round().astype(dtype, order=order)[::-1, ::2]
    plain = np.array(x, dtype=float, order="C")
    assert_array_equal(Auto().fit(x, data[1]).coef_, Auto().fit(plain, data[1]).coef_)


def test_doubles_are_not_copied_by_numpy():
    x = np.random.default_rng(0).normal(size=(20_000, 50))
    tracemalloc.start()
    Ridge(1.0).fit(x, x[:, 0] + x[:, 1])
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < x.nbytes / 4


def test_a_flat_y_gives_flat_results(data):
    x, y = data
    model = Auto().fit(x, y[:, 0])
    assert model.predict(x).shape == model.predict_interval(x)[0].shape == (120,)
    assert (model.coef_.shape, np.ndim(model.intercept_)) == ((8,), 0)
    assert Auto().fit(x, y[:, :1]).predict(x).shape == (120, 1)


@pytest.mark.parametrize("frame", [pd.DataFrame, pl.DataFrame])
def test_names_are_kept_and_checked(data, frame):
    x, y = data
    columns = dict(zip(NAMES, x.T, strict=True))
    model = Auto(blocks={"first": ["b", "c"]}, covariates=["a"]).fit(frame(columns), y)
    by_position = Auto(blocks={"first": [1, 2]}, covariates=[0]).fit(x, y)
    assert list(model.feature_names_in_) == NAMES
    assert_array_equal(model.predict(frame(columns)), by_position.predict(x))
    with pytest.raises(ValueError, match="same order"):
        model.predict(frame(dict(reversed(columns.items()))))
    with pytest.raises(ValueError, match="covariates: there is no column 'z'"):
        Auto(covariates=["z"]).fit(frame(columns), y)


@pytest.mark.parametrize(
    "frame",
    [
        lambda columns: pd.DataFrame(columns).astype({"site": "category"}),
        lambda columns: pl.DataFrame(columns).cast({"site": pl.Categorical}),
    ],
)
def test_categories_become_indicators(data, frame):
    x, y = data
    sites = ["north", "south", "west"] * 40
    model = Ridge(0.1).fit(frame({"dose": x[:, 0], "site": sites}), y)
    indicators = np.c_[x[:, 0], np.tile(np.eye(3), (40, 1))]
    expected = Ridge(0.1).fit(indicators, y).predict(indicators[2:3])
    assert_allclose(model.predict(frame({"dose": x[2:3, 0], "site": ["west"]})), expected)
    with pytest.raises(ValueError, match="east"):
        model.predict(frame({"dose": [0.0], "site": ["east"]}))


def test_a_null_is_a_missing_cell(data):
    x, y = data
    cells = {"u": [None] * 30 + y[30:, 0].tolist(), "v": y[:, 1].tolist()}
    observed = Ridge(0.1).fit(x[30:], y[30:, 0]).coef_
    for gapped in pd.DataFrame(cells), pd.DataFrame(cells, dtype="Float64"), pl.DataFrame(cells):
        assert_allclose(Ridge(0.1).fit(x, gapped).coef_[0], observed, atol=1e-10)


def test_bad_input_names_its_cause(data):
    x, y = data
    gapped = x.copy()
    gapped[4, 2] = np.nan
    for cause, fit in [
        ("row 5", lambda: Auto().fit(x, y).predict(gapped)),
        ("row 5", lambda: Auto().fit(np.nan_to_num(gapped, nan=np.inf), y)),
        ("119", lambda: Auto().fit(x, y[1:])),
        ("weight", lambda: Auto().fit(x, y, sample_weight=-np.ones(120))),
        ("categorical=", lambda: Auto().fit(pd.DataFrame({"site": ["a", "b"] * 60}), y)),
        ("rank", lambda: twolayer.PLS(-1).fit(x, y)),
        ("savgol", lambda: Auto(preprocess="savgol:4:2:0").fit(x, y)),
        ("rows", lambda: Auto().fit(x, y).predict_interval(x, 0.9999)),
    ]:
        with pytest.raises(ValueError, match=cause):
            fit()


def test_notes_are_warnings_of_one_class(data):
    x, y = data
    model = Auto().fit(x, y)
    with pytest.warns(TwolayerWarning, match="unlike"):
        model.predict(50 * x[:3])
    assert model.outside(np.r_[0 * x[:1], 50 * x[:1]]).tolist() == [False, True]
    x[7, 1] = -999
    with pytest.warns(TwolayerWarning, match="-999"):
        Auto().fit(x, y)
