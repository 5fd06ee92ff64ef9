"""A column's type is believed, and a mask is a gap."""

import numpy as np
import pandas as pd
import polars as pl
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn import linear_model

from twolayer import Ridge

ROWS = 120
DAYS = pd.date_range("2031-03-01", periods=ROWS)


@pytest.mark.parametrize("library", [pd.DataFrame, pl.from_pandas])
@pytest.mark.parametrize(
    "cells",
    [DAYS, DAYS.tz_localize("UTC"), DAYS.date, DAYS.time, DAYS - DAYS[0], ["1", "2"] * 60],
)
def test_times_and_text_are_refused_by_name(data, library, cells):
    x, y = data
    odd = library(pd.DataFrame({"dose": x[:, 0], "logged": cells}))
    for call in [
        lambda: Ridge().fit(odd, y),
        lambda: Ridge().fit(x, odd),
        lambda: Ridge().fit(x, odd["logged"]),
        lambda: Ridge().fit(x, y, sample_weight=odd["logged"]),
    ]:
        with pytest.raises(ValueError, match="logged"):
            call()


def test_times_in_an_array_of_objects_are_a_value_error(data):
    with pytest.raises(ValueError, match="dates"):
        Ridge().fit(np.c_[data[0], DAYS.tz_localize("UTC").to_numpy()], data[1])


def test_classes_are_no_quantity(data):
    grades = pd.Series(np.resize([1, 2, 3], ROWS), dtype="category", name="grade")
    for y in grades, grades.to_frame(), pl.Series("grade", ["1", "2"] * 60, pl.Categorical):
        with pytest.raises(ValueError, match="'grade' in y is categorical"):
            Ridge().fit(data[0], y)
    Ridge().fit(data[0], grades.astype(float))


def test_text_levels_are_taken_as_written(data):
    clones = np.resize(["2E1", "20", "07", "7", "nan", "1.1", "1.10"], ROWS)
    x, y = pd.DataFrame({"clone": pd.Categorical(clones)}), data[1]
    theirs = linear_model.Ridge(0.1 * ROWS).fit(pd.get_dummies(x), y)
    model = Ridge(0.1).fit(x, y)
    assert model.feature_names_ == [f"clone={level}" for level in sorted(set(clones))]
    for row in range(7):
        assert_allclose(model.predict(x[row : row + 1]), theirs.predict(pd.get_dummies(x))[[row]])
    assert Ridge().fit(*data, groups=clones).record_["validation"]["folds"] == 7


def test_a_number_is_one_level_in_any_type(data):
    doses = np.resize([0.1, 0.2, 3], ROWS)[:, None]
    model = Ridge(0.1, categorical=[0]).fit(doses.astype("f4"), data[1])
    assert model.feature_names_ == ["x1=0.1", "x1=0.2", "x1=3"]
    for same in doses, doses.astype(str), pd.DataFrame(doses, dtype="Float32"):
        assert_array_equal(model.predict(same), model.predict(doses.astype("f4")))


def test_what_lies_under_a_mask_is_never_used(data):
    x, y = np.c_[data[0], np.arange(ROWS) % 2], data[1]

    def masked(values, *cell):
        array = np.ma.array(values, copy=True)
        array[cell] = np.ma.masked
        return array

    for column, form, options in (1, np.ma.array, [8]), (8, np.ma.array, [8]), (1, list, None):
        gappy = masked(x, 4, column)
        found, as_nan = (
            Ridge(categorical=options).fit(table, y)
            for table in (form(gappy), gappy.filled(np.nan))
        )
        assert "missing_inputs" in found.record_ or "x9=(missing)" in found.feature_names_
        assert_allclose(found.coef_, as_nan.coef_, atol=1e-12)

    for call in [
        lambda: Ridge(categorical=[8]).fit(x, y).predict(masked(x, 4, 1)),
        lambda: Ridge().fit(x, y, groups=masked(np.arange(ROWS) % 5, 4)),
        lambda: Ridge().fit(x, y, groups=masked(np.resize(list("abc"), ROWS), 4)),
        lambda: Ridge().fit(x, y, sample_weight=masked(np.ones(ROWS, int), 4)),
    ]:
        with pytest.raises(ValueError, match="row 5"):
            call()
    counts = masked(y[:, 0].round().astype(int), 0)
    assert_allclose(Ridge(0.1).fit(x, counts).coef_, Ridge(0.1).fit(x[1:], counts.data[1:]).coef_)


def test_times_classes_and_lists_are_refused_in_whatever_holds_them(data):
    x, y = data
    ticks = pd.Series(list(DAYS.to_numpy()), dtype=object)
    for words, inputs, outputs in [
        ("'logged' holds dates", pd.DataFrame({"logged": ticks}), y),
        ("X holds dates", [[0.5, tick] for tick in ticks], y),
        ("'pair' holds several numbers", pl.DataFrame({"pair": x[:, :2]}), y),
        ("y is categorical", x, pd.Categorical(np.arange(ROWS) % 3)),
    ]:
        with pytest.raises(ValueError, match=words):
            Ridge().fit(inputs, outputs)


@pytest.mark.parametrize("times", [DAYS[:3], DAYS[0] + pd.to_timedelta([0, 6, 24], "h")])
def test_a_day_is_one_level_in_any_type(data, times):
    x = pd.DataFrame({"visit": np.resize(times, ROWS)})
    model = Ridge(0.1, categorical="visit").fit(x, data[1])
    for same in x[:1], pl.from_pandas(x[:1]).cast(pl.Date), pd.DataFrame({"visit": ["2031-03-01"]}):
        assert_allclose(model.predict(same), model.predict(x)[:1])
