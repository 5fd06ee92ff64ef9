"""The command reads a table as it reads its CSV, when pandas, Polars or openpyxl wrote it."""

import io
import json
import zipfile
from decimal import Decimal

import numpy as np
import openpyxl
import pandas as pd
import polars as pl
import pytest
from numpy.testing import assert_allclose
from sklearn.linear_model import Ridge

import twolayer

RIDGE = ["--method", "ridge", "--lambda", 0.1, "-o", "model", "--json"]
INPUTS, OUTPUTS = ["a", "b", "c"], ["u", "v"]
ROWS = 30


@pytest.fixture
def table(data):
    x, y = data
    return pd.DataFrame(np.c_[x[:ROWS, :3], y[:ROWS, :2]].round(2), columns=INPUTS + OUTPUTS)


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@pytest.fixture
def fit(command):
    """Fits files, and gives the coefficients."""

    def run(arguments):
        command("fit", *arguments.split(), *RIDGE)
        return twolayer.load("model").coef_

    return run


@pytest.fixture
def refusal(command):
    def run(arguments):
        result = command("fit", *arguments.split(), *RIDGE, check=False)
        assert result.returncode == 1
        return result.stderr

    return run


def expected(table, levels=None):
    """scikit-learn's coefficients, with an indicator for each level in the order of their text."""
    x = table[INPUTS] if levels is None else np.c_[table[INPUTS], pd.get_dummies(levels)]
    return Ridge(0.1 * len(table)).fit(x, table[OUTPUTS]).coef_


def write_workbook(table, change):
    book = openpyxl.Workbook()
    for row in [list(table), *table.to_numpy().tolist()]:
        book.active.append(row)
    change(book.active)
    book.save("t.xlsx")


def test_a_default_index_pairs_with_its_own_labels_alone(table, fit, refusal):
    table[INPUTS].to_parquet("x.parquet")
    shuffled = table[OUTPUTS].sort_values("u")
    shuffled.to_parquet("y.parquet")
    shuffled.to_csv("y.csv")
    for y in "y.parquet", "y.csv":
        assert "--pair-by label" in refusal(f"x.parquet {y}")
        assert_allclose(fit(f"x.parquet {y} --pair-by label"), expected(table))
    for index in np.arange(ROWS) ** 2, [f"s{row}" for row in range(ROWS)], table.index:
        table[OUTPUTS].set_axis(index).to_parquet("y.parquet")
        assert_allclose(fit("x.parquet y.parquet"), expected(table))
    shuffled[["u"]].abs().to_parquet("w.parquet")
    assert "--pair-by label" in refusal("x.parquet y.parquet --weights w.parquet")


def test_any_other_range_labels_the_rows(table, fit, refusal, command):
    table[INPUTS].to_parquet("x.parquet")
    table[OUTPUTS][::-1].to_parquet("y.parquet")
    assert "--pair-by label" in refusal("x.parquet y.parquet")
    assert_allclose(fit("x.parquet y.parquet --pair-by label"), expected(table))
    table[20::3].to_parquet("new.parquet")
    assert read_predictions(command, "new.parquet").iloc[:, 0].tolist() == ["20", "23", "26", "29"]
    assert list(read_predictions(command, "x.parquet")) == OUTPUTS


def read_predictions(command, name):
    return pd.read_csv(io.StringIO(command("predict", "model", name).stdout), dtype=str)


@pytest.mark.parametrize("levels", [[1, 2, 7], ["07", "7", "NA"], [0.5, 1.5, 2.5], [False, True]])
def test_a_categorical_column_is_levels_wherever_it_stands(table, fit, refusal, levels):
    sites = pd.Categorical(np.resize(levels, ROWS))
    table.assign(site=sites).to_parquet("t.parquet")
    wanted = expected(table, sites)
    assert_allclose(fit("t.parquet --targets u,v"), wanted)
    assert_allclose(fit("t.parquet --targets u,v --groups site"), expected(table))
    assert "site" in refusal("t.parquet --targets site")
    table.assign(site=sites)[["site", *table]].to_parquet("t.parquet")
    assert_allclose(fit("t.parquet --targets u,v"), np.roll(wanted, len(levels), axis=1))


def test_text_is_no_quantity_until_the_user_says(table, fit, refusal):
    codes = np.resize(["07", "7", "8"], ROWS)
    frame = pl.from_pandas(table).with_columns(code=codes)
    frame.write_parquet("t.parquet")
    for options in "", "--covariates code":
        assert '"code" is stored as text' in refusal(f"t.parquet --targets u,v {options}")
    assert_allclose(fit("t.parquet --targets u,v --categorical code"), expected(table, codes))
    assert_allclose(fit("t.parquet --targets u,v --ignore code"), expected(table))
    assert fit("t.parquet --targets u,v --keep code").shape == (2, 4)
    assert "--keep" in refusal("t.parquet --targets code")
    assert fit("t.parquet --targets code --keep code").shape == (5,)
    frame.cast({"code": pl.Categorical}).write_parquet("t.parquet")
    assert_allclose(fit("t.parquet --targets u,v"), expected(table, codes))


def test_durations_and_lists_are_refused_and_left_out_by_name(table, fit, refusal):
    waits = pd.to_timedelta(np.arange(ROWS) % 7, "h")
    for name, cells in ("wait", waits), ("tags", [["new", "dry"]] * ROWS):
        frame = table.assign(**{name: cells})[[name, *table] if name == "wait" else [*table, name]]
        for write in frame.to_parquet, pl.from_pandas(frame).write_parquet:
            write("t.parquet")
            assert f'"{name}"' in refusal("t.parquet --targets u,v")
            assert_allclose(fit(f"t.parquet --targets u,v --ignore {name}"), expected(table))


def test_periods_are_no_counts(table, fit, refusal):
    months = pd.period_range("2031-01", periods=3, freq="M").repeat(10)
    table.assign(month=months).to_parquet("t.parquet")
    assert '"month" is stored as periods' in refusal("t.parquet --targets u,v")
    assert_allclose(fit("t.parquet --targets u,v --categorical month"), expected(table, months))
    assert twolayer.load("model").feature_names_[3] == "month=2031-01"
    counts = Ridge(0.1 * ROWS).fit(np.c_[table[INPUTS], months.asi8], table[OUTPUTS]).coef_
    assert_allclose(fit("t.parquet --targets u,v --keep month"), counts)


@pytest.mark.parametrize("step", ["Y", "Q-MAR", "M", "2M", "W", "W-WED", "D", "h", "min", "s"])
def test_an_index_of_periods_has_the_labels_of_its_csv(table, fit, command, step):
    periods = pd.period_range(end="1970-01-01", periods=10, freq=step)
    table.index = pd.period_range(periods[0], periods=ROWS, freq=step)
    table.to_parquet("t.parquet")
    assert_allclose(fit("t.parquet --targets u,v"), expected(table))
    assert read_predictions(command, "t.parquet").iloc[:, 0].tolist() == list(map(str, table.index))


def test_lags_refuse_periods_that_fall(table, refusal):
    table.set_axis(pd.period_range("2031-01", periods=ROWS, freq="M")[::-1]).to_parquet("t.parquet")
    assert "row 2 (2033-05) comes after 2033-06" in refusal("t.parquet --targets u,v --lags 0,1")


def test_a_type_that_arrow_lacks_can_be_left_out(table, fit):
    pl.from_pandas(table).with_columns(big=pl.lit(1, pl.Int128)).write_parquet("t.parquet")
    assert_allclose(fit("t.parquet --targets u,v --ignore big"), expected(table))


def test_structs_and_decimals_are_numbers(table, fit):
    frame = table.assign(c=[Decimal(str(value)) for value in table["c"]])
    nested = pl.from_pandas(frame).select(pl.struct("a", "b").alias("probe"), "c", *OUTPUTS)
    nested.write_parquet("t.parquet", row_group_size=7)
    assert_allclose(fit("t.parquet --targets u,v"), expected(table))
    assert twolayer.load("model").feature_names_ == ["probe.a", "probe.b", "c"]


@pytest.mark.parametrize("zone", [None, "UTC", "Asia/Tokyo", "America/New_York"])
def test_times_keep_their_zones_and_fractions(table, fit, command, zone):
    times = pd.date_range("2031-03-01", periods=ROWS, freq="86400250ms", tz=zone)
    table.set_axis(times).to_parquet("t.parquet")
    fit("t.parquet --targets u,v")
    labels = read_predictions(command, "t.parquet").iloc[:, 0]
    assert [pd.Timestamp(label).isoformat() for label in labels] == [t.isoformat() for t in times]


def test_a_single_level_is_its_decimal(table, fit, command):
    doses = table.assign(dose=np.resize([0.1, 0.2], ROWS))
    doses.astype({"dose": "float32"}).to_parquet("t.parquet")
    doses.to_csv("t.csv", index=False)
    fit("t.parquet --targets u,v --categorical dose")
    assert twolayer.load("model").feature_names_[3:] == ["dose=0.1", "dose=0.2"]
    assert read_predictions(command, "t.csv").equals(read_predictions(command, "t.parquet"))


def test_a_folder_is_refused_as_such(refusal, tmp_path):
    (tmp_path / "t.parquet").mkdir()
    assert "give one file" in refusal("t.parquet --targets u,v")


def test_a_merged_value_fills_its_cells_and_a_merged_title_does_not(table, fit):
    table["u"] = table["u"].to_numpy()[::3].repeat(3)
    table.loc[4, "b"] = table.loc[4, "a"]

    def merge(sheet):
        sheet.insert_rows(1, 2)
        sheet["A1"] = "Harvest"
        for cells in ["A1:E2", "A8:B8", *(f"D{row}:D{row + 2}" for row in range(4, ROWS + 4, 3))]:
            sheet.merge_cells(cells)

    write_workbook(table, merge)
    assert_allclose(fit("t.xlsx --targets u,v"), expected(table))


def test_two_levels_of_index_in_a_workbook_are_those_of_the_csv(table, command):
    index = pd.MultiIndex.from_product([list("pqrstw"), list("klmno")], names=["site", "sample"])
    table.set_axis(index).to_excel("t.xlsx")
    table.set_axis(index).to_csv("t.csv")
    options = "--targets", "u,v", "--groups", "site", *RIDGE
    records = [json.loads(command("fit", name, *options).stdout) for name in ("t.xlsx", "t.csv")]
    assert records[0] == records[1]


def test_a_hidden_row_is_a_sample(table, fit):
    write_workbook(table, lambda sheet: sheet.row_dimensions.group(4, 6, hidden=True))
    assert_allclose(fit("t.xlsx --targets u,v"), expected(table))


@pytest.mark.parametrize("saved", ["", "0", "1.5"])
def test_a_formula_needs_a_saved_value(table, fit, refusal, saved):
    write_workbook(table, lambda sheet: sheet.cell(7, 5, "=3/2"))
    with zipfile.ZipFile("t.xlsx") as book, zipfile.ZipFile("f.xlsx", "w") as changed:
        for name in book.namelist():
            text = book.read(name).decode().replace("<v />", "<v></v>").replace("<v/>", "<v></v>")
            changed.writestr(name, text.replace("<v></v>", f"<v>{saved}</v>"))
    table.loc[5, "v"] = 1.5
    if saved == "1.5":
        assert_allclose(fit("f.xlsx --targets u,v"), expected(table))
    else:
        assert 'line 7, column "v": its formula has no saved' in refusal("f.xlsx --targets u,v")
        assert_allclose(fit("f.xlsx --targets u --ignore v"), expected(table)[0])


@pytest.mark.parametrize("name", ["y.csv", "y.xlsx", "y.parquet", "y.npy"])
def test_codes_are_gaps_in_every_format(table, fit, command, name):
    table[INPUTS].to_csv("x.csv", index=False)
    y = table[OUTPUTS].copy()
    y.loc[[3, 9], "u"] = -9, -999
    y.to_csv("y.csv", index=False)
    y.to_excel("y.xlsx", index=False)
    y.to_parquet("y.parquet")
    np.save("y.npy", y)
    assert_allclose(fit(f"x.csv {name} --missing -9,-999")[0], expected(table.drop([3, 9]))[0])
    codes = "--missing", -9, "--missing", -999
    assert json.loads(command("score", "model", "x.csv", name, *codes, "--json").stdout)["n"] == [
        28,
        30,
    ]
    assert (
        "2 missing cells" in command("fit", "x.csv", name, *codes, "-o", "m").stdout.split("\n")[0]
    )
    refused = command("predict", "model", "x.csv", "--missing", table.loc[0, "a"], check=False)
    assert 'column "a": the value is missing' in refused.stderr
