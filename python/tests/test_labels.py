"""The labels of rows, the names of columns, and the order of time."""

import warnings
from contextlib import nullcontext

import numpy as np
import pandas as pd
import polars as pl
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.base import clone
from sklearn.model_selection import (
    GroupKFold,
    KFold,
    ShuffleSplit,
    cross_val_score,
    permutation_test_score,
    train_test_split,
)
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.utils.estimator_checks import check_dataframe_column_names_consistency

import twolayer
from twolayer import Ridge, TwolayerWarning

ROWS = 120
DAYS = pd.date_range("2031-03-01", periods=ROWS)
INDEXES = [
    pd.RangeIndex(ROWS),
    pd.Index([f"s{row}" for row in range(ROWS)]),
    DAYS,
    pd.MultiIndex.from_product([range(12), list("abcdefghij")]),
]
NAMES = [
    pd.RangeIndex(4),
    [900, 910, 920, 930],
    [0.5, 1.5, 2.5, 3.5],
    pd.MultiIndex.from_product([["nir", "mir"], [1, 2]]),
    pd.Index(list(np.array(list("abcd"))), dtype=object),
    ["age", 1, 2, 3],
    ["1.1", "1.10", "1.100", "1.1000"],
]


@pytest.mark.parametrize("index", INDEXES)
def test_the_same_labels_in_another_order_are_refused_with_remedies_that_work(data, index):
    x, y = (pd.DataFrame(values, index) for values in data)
    model = Ridge(0.1).fit(*data)
    turned = y[::-1]
    for call in [
        lambda: Ridge().fit(x, turned),
        lambda: Ridge().fit(x, y, sample_weight=turned[0].abs()),
        lambda: Ridge().fit(data[0], y, groups=turned[0].round()),
        lambda: model.score(x, turned),
        lambda: twolayer.evaluate(model, x, turned),
        lambda: twolayer.report(model, x, turned),
        lambda: twolayer.dask.fit(Ridge(), x, turned),
        lambda: twolayer.train(x, turned),
    ]:
        with pytest.raises(ValueError, match=r"another order.*\.loc\[.*set_axis"):
            call()
    assert_allclose(Ridge(0.1).fit(x, turned.loc[x.index]).coef_, model.coef_)
    assert_allclose(Ridge(0.1).fit(x, y.set_axis(index[::-1]).set_axis(x.index)).coef_, model.coef_)


@pytest.mark.parametrize(
    ("first", "second", "is_misplaced"),
    [
        (["7", "8", "9"], ["7.0", "8.0", "9.0"], False),
        (["7", "8", "9"], ["7.0", "9.0", "8.0"], True),
        (["1.1", "1.10", "1.2"], ["1.10", "1.1", "1.2"], True),
        (["caf\xe9", "b", "c"], ["cafe\u0301", "b", "c"], False),
        (["caf\xe9", "b", "c"], ["b", "cafe\u0301", "c"], True),
    ],
)
def test_the_command_and_python_agree_on_labels_and_names(
    data, command, tmp_path, first, second, is_misplaced
):
    x, y = (pd.DataFrame(values[:3, :3], list("pqr"), list("uvw")) for values in data)
    tables = {
        "x": x.set_axis(first),
        "y": y.set_axis(second),
        "named": x.set_axis(first, axis=1),
        "renamed": x.set_axis(second, axis=1),
        "outputs": y,
    }
    for name, table in tables.items():
        table.to_csv(tmp_path / name, index_label="id")
    result = command("fit", "x", "y", "--labels", "yes", "-o", "model", check=False)
    assert result.returncode == ("is labelled" in result.stderr) == is_misplaced, result.stderr
    # The command puts columns in order by name, and Python refuses another order.
    train = "train named outputs --optimiser descent --json --held-out"
    assert command(*train.split(), "renamed", "outputs").returncode == 0
    held_out = tables["renamed"], y
    for call in [
        lambda: Ridge().fit(tables["x"], tables["y"]),
        lambda: twolayer.train(tables["named"], y, optimiser="descent", held_out=held_out),
    ]:
        with pytest.raises(ValueError, match="order") if is_misplaced else nullcontext():
            call()


def test_an_index_that_was_reset_or_shifted_passes(data):
    x, y = (pd.DataFrame(values, DAYS) for values in data)
    assert_allclose(
        Ridge(0.1).fit(x[:-1], y[1:]).coef_, Ridge(0.1).fit(data[0][:-1], data[1][1:]).coef_
    )
    x, _, y, _ = train_test_split(*map(pd.DataFrame, data), random_state=0)
    assert Ridge().fit(x.reset_index(drop=True), y).score(x, y) > 0.8


GRID = pd.MultiIndex.from_product([range(12), list("abcdefghij")], names=["site", "plot"])


@pytest.mark.parametrize(
    ("first", "second", "advice"),
    [
        (DAYS.tz_localize("UTC"), DAYS.tz_localize("UTC").tz_convert("Asia/Tokyo"), "; pass y.loc"),
        (DAYS.tz_localize("Asia/Tokyo"), DAYS, "one type"),
        (DAYS, pd.Index(DAYS.date), "one type"),
        (DAYS.to_period(), DAYS, "one type"),
        (DAYS, DAYS.strftime("%Y-%m-%d"), "one type"),
        (INDEXES[0], INDEXES[0].astype(str), "one type"),
        (GRID, GRID.swaplevel(), "the same levels"),
        (INDEXES[3], INDEXES[3].swaplevel(), "the same levels"),
    ],
)
def test_labels_are_the_same_however_they_are_written(data, first, second, advice):
    x, y = pd.DataFrame(data[0], first), pd.DataFrame(data[1], second)
    expected = Ridge(0.1).fit(*data).coef_
    assert_allclose(Ridge(0.1).fit(x, y).coef_, expected)
    with pytest.raises(ValueError, match=f"another order.*{advice}"):
        Ridge(0.1).fit(x, y[::-1])
    followed = y if "loc" in advice else y.set_axis(first)
    assert_allclose(Ridge(0.1).fit(x, followed[::-1].loc[x.index]).coef_, expected)


@pytest.mark.parametrize("index", INDEXES)
def test_rows_that_were_dropped_apart_are_refused(data, index):
    x, y = (pd.DataFrame(values, index) for values in data)
    x, y = x.drop(index[3]), y.drop(index[50])
    with pytest.raises(ValueError, match=r"in other rows.*X\.align\(y, join='inner', axis=0\)"):
        Ridge(0.1).fit(x, y)
    expected = Ridge(0.1).fit(*(np.delete(values, [3, 50], 0) for values in data)).coef_
    assert_allclose(Ridge(0.1).fit(*x.align(y, join="inner", axis=0)).coef_, expected)


def test_a_misspelt_label_does_not_hide_another_order(data):
    x, y = (pd.DataFrame(values, INDEXES[1]) for values in data)
    y = y.rename({"s3": "S3"})
    assert Ridge(0.1).fit(x, y).score(x, y) > 0.8
    with pytest.raises(ValueError, match="in other rows"):
        Ridge(0.1).fit(x, y.sample(frac=1, random_state=0))


def shifted_and_reset(x, y):
    """Pairs of frames whose rows belong together as they stand."""
    yield x[:-1], y[1:]
    yield x[3:], y[:-3]
    yield x[np.arange(ROWS) % 10 < 8], y[np.arange(ROWS) % 10 >= 2]
    for kept in y[y[0] > -3], y[y[0] > -3].sample(frac=1, random_state=0):
        yield x.loc[kept.index].reset_index(drop=True), kept
        yield x.loc[kept.index], kept.reset_index(drop=True)


@pytest.mark.parametrize("index", INDEXES)
def test_a_shifted_or_reset_index_passes_through_any_splitter(data, index):
    for x, y in shifted_and_reset(*(pd.DataFrame(values, index) for values in data)):
        for cv in KFold(3), KFold(3, shuffle=True, random_state=0), ShuffleSplit(3, random_state=0):
            cross_val_score(Ridge(0.1), x, y, cv=cv, error_score="raise")


def test_lags_allow_times_of_day_and_a_permutation_test(data):
    hours = pd.MultiIndex.from_product([DAYS[:10], pd.to_timedelta(range(12), "h")])
    Ridge(0.1, lags=[0, 1]).fit(pd.DataFrame(data[0], hours), data[1])
    x, y = (pd.DataFrame(values, DAYS) for values in data)
    assert permutation_test_score(Ridge(0.1, lags=[0, 1]), x, y, n_permutations=2)[0] > 0.5


def test_a_name_means_all_the_columns_that_have_it(data):
    x, y = data[0][:, :4], data[1]
    found = Ridge(9, covariates=["a"]).fit(pd.DataFrame(x, columns=list("abac")), y)
    assert_allclose(found.coef_, Ridge(9, covariates=[0, 2]).fit(x, y).coef_)


@pytest.mark.parametrize("cv", [KFold(3), GroupKFold(3), ShuffleSplit(3, random_state=0)])
@pytest.mark.filterwarnings("ignore:The groups parameter")
def test_scikit_learn_may_split_and_permute(data, cv):
    x, y = pd.DataFrame(data[0], INDEXES[1]), pd.Series(data[1][:, 0], INDEXES[1])
    pipeline = make_pipeline(StandardScaler().set_output(transform="pandas"), Ridge(0.1))
    options = {"groups": np.arange(ROWS) % 6, "cv": cv, "n_permutations": 3}
    found = permutation_test_score(pipeline, x, y, **options)
    assert_allclose(
        found[1], permutation_test_score(pipeline, data[0], data[1][:, 0], **options)[1]
    )


@pytest.mark.parametrize("names", NAMES)
def test_names_of_any_type_are_checked_before_and_after_saving(data, names, tmp_path):
    x, y = pd.DataFrame(data[0][:, :4], columns=names), data[1]
    model = Ridge(0.1).fit(x, y)
    model.save(tmp_path / "model")
    for fitted in model, twolayer.load(tmp_path / "model"):
        assert_allclose(fitted.predict(x), data[0][:, :4] @ model.coef_.T + model.intercept_)
        with pytest.raises(ValueError, match="same order"):
            fitted.predict(x.iloc[:, ::-1])
    with pytest.raises(ValueError, match="Output names must be in the same order"):
        Ridge().fit(y, x).score(y, x.iloc[:, ::-1])


def test_names_are_compared_as_the_command_compares_them(data, command, tmp_path):
    x = pd.DataFrame(data[0][:, :2], columns=["dose ", 900.0])
    model = Ridge(0.1, covariates=["dose"]).fit(x, data[1])
    assert_array_equal(model.predict(x.set_axis(["dose", "900"], axis=1)), model.predict(x))
    model.save(tmp_path / "model")
    x.iloc[:, ::-1].to_csv(tmp_path / "x.csv", index=False)
    command("predict", "model", "x.csv", "-o", "y.npy")
    assert_allclose(np.load(tmp_path / "y.npy"), model.predict(x))


def test_other_names_are_refused_in_scikit_learns_words():
    check_dataframe_column_names_consistency("Ridge", Ridge())


def test_a_number_is_a_name_or_a_position_but_never_both(data, tmp_path):
    x, y = data[0][:, :4], data[1]
    first = Ridge(9, covariates=[0]).fit(x, y).coef_
    numbered = pd.DataFrame(x, columns=[1, 2, 3, 4])
    with pytest.raises(ValueError, match="ambiguous"):
        Ridge(covariates=[1]).fit(numbered, y)
    for names, covariates in [
        ([1, 2, 3, 4], ["1"]),
        ([1, 2, 3, 4], slice(1)),
        ([900, 910, 920, 930], [900]),
        ([900, 910, 920, 930], [0]),
        (["3", "2", "1", "0"], [0]),
        (NAMES[3], ("nir", 1)),
    ]:
        frame = pd.DataFrame(x, columns=names)
        model = Ridge(9, covariates=covariates).fit(frame, y)
        assert_allclose(model.coef_, first)
        model.save(tmp_path / "model")
        assert_allclose(clone(twolayer.load(tmp_path / "model")).fit(frame, y).coef_, first)
    with pytest.raises(ValueError, match="a slice takes positions"):
        Ridge(covariates=slice(900, 910)).fit(pd.DataFrame(x, columns=NAMES[1]), y)


@pytest.mark.parametrize(
    "index",
    [
        DAYS,
        DAYS.tz_localize("Asia/Tokyo"),
        DAYS.to_period(),
        DAYS.strftime("%d.%m.%Y"),
        DAYS.where(np.arange(ROWS) != 3),
        DAYS.where(np.arange(ROWS) != 3).strftime("%d.%m.%Y"),
        DAYS - DAYS[0],
        pd.CategoricalIndex(DAYS),
        pd.period_range("1659-01", periods=ROWS, freq="M"),
        pd.MultiIndex.from_arrays([["north"] * ROWS, DAYS]),
    ],
)
def test_lags_and_forward_folds_refuse_dates_that_fall(data, index):
    x, y = pd.DataFrame(data[0], index), data[1]
    model = Ridge(0.1, lags=[0, 1]).fit(x, y)
    for call in [
        lambda: clone(model).fit(x[::-1], y[::-1]),
        lambda: model.predict(x[::-1]),
        lambda: clone(model).fit(data[0][::-1], x[::-1]),
        lambda: model.score(data[0][::-1], pd.DataFrame(y, index)[::-1]),
        lambda: Ridge(split="forward").fit(x[::-1], y[::-1]),
    ]:
        with pytest.raises(ValueError, match="order of time, but row 2"):
            call()
    Ridge(0.1).fit(x[::-1], y[::-1])


@pytest.fixture
def panel(data):
    """Twelve interleaved runs, in which y is the input of the day before."""
    runs = np.resize(list("abcdefghijkl"), ROWS)
    x = pd.DataFrame({"run": runs, "dose": data[0][:, 0]}, DAYS[:10].repeat(12))
    return x, x.groupby("run")["dose"].shift(1)


def test_dates_may_start_again_in_each_group(panel):
    x, y = (part.iloc[np.argsort(panel[0]["run"].to_numpy(), kind="stable")] for part in panel)
    with pytest.raises(ValueError, match="give groups"):
        Ridge(lags=[1]).fit(x[["dose"]], y)
    assert_allclose(Ridge(1e-9, lags=[1]).fit(x[["dose"]], y, groups=x["run"]).coef_, [1])


def test_groups_in_a_column_travel_through_scorers(panel):
    x, y = panel
    model = Ridge(1e-9, lags=[1], groups="run")
    scores = cross_val_score(model, x, y, groups=x["run"], cv=GroupKFold(3), error_score="raise")
    assert_allclose(scores, 1)
    assert twolayer.evaluate(model, x, y, cv=GroupKFold(3)).record["grouped"]
    with pytest.raises(ValueError, match="twice"):
        model.fit(x, y, groups=x["run"])
    with pytest.raises(ValueError, match="one column"):
        Ridge(groups=x["run"]).fit(x, y)


@pytest.mark.parametrize(
    ("convert", "groups"),
    [(pd.DataFrame, "run"), (pl.from_pandas, "run"), (np.asarray, 0)],
)
def test_a_column_of_groups_is_no_input_and_is_saved(panel, convert, groups, tmp_path):
    frame, y = panel
    x, doses = convert(frame), convert(frame[["dose"]])
    expected = Ridge(0.1, lags=[1]).fit(doses, y, groups=frame["run"]).predict(doses, frame["run"])
    model = Ridge(0.1, lags=[1], groups=groups).fit(x, y)
    model.save(tmp_path / "model")
    for fitted in model, twolayer.load(tmp_path / "model"):
        assert fitted.n_features_in_ == 2
        assert_array_equal(fitted.predict(x), expected)
        assert_array_equal(fitted.predict(doses, frame["run"]), expected)
        assert_array_equal(clone(fitted).fit(x, y).predict(x), expected)
        with pytest.warns(TwolayerWarning, match="one run"):
            fitted.predict(doses)


def test_a_column_of_groups_may_be_named_as_an_input_too(panel):
    model = Ridge(0.1, groups="run", categorical="run").fit(*panel)
    assert len(model.feature_names_) == 13
    assert model.record_["validation"]["grouped"]


def test_lags_that_had_no_groups_need_none(data):
    model = Ridge(0.1, lags=[0, 1]).fit(*data)
    with warnings.catch_warnings():
        warnings.filterwarnings("error", "without groups")
        model.predict(data[0])


def test_a_report_says_all_of_its_call(data):
    groups, model = np.arange(ROWS) % 6, Ridge(0.1).fit(*data)
    assert "X, y, cv=3, groups=groups)" in twolayer.evaluate(model, *data, cv=3, groups=groups).html
    assert "X, y, groups=groups)" in twolayer.report(model, *data, groups=groups).html


@pytest.mark.parametrize(
    "index",
    [
        np.arange(120) / 2,
        pd.date_range("2031-03-01", periods=120).astype("timestamp[ns][pyarrow]"),
        pd.MultiIndex.from_product([range(10), pd.to_timedelta(range(12), unit="h")]),
        [f"3.{k // 12 + 1}.{k % 12 + 10}" for k in range(120)],
    ],
)
def test_sorted_rows_pass_with_lags_beside_a_reset_or_shifted_index(data, index):
    x, y = (pd.DataFrame(values, index).rename(columns={0: "categories"}) for values in data)
    model = Ridge(0.1, lags=[0, 1], split="random")
    expected = model.fit(data[0][:-1], data[1][1:]).coef_
    for outputs in y.iloc[1:].reset_index(drop=True), y.iloc[1:]:
        assert_allclose(model.fit(x.iloc[:-1], outputs).coef_, expected)
