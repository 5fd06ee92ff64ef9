"""Following the advice of a refusal works. `tests/cli/advice.rs` does the same for text files."""

import re
import shutil
import zipfile

import dask.array as da
import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from sklearn import linear_model
from sklearn.feature_selection import RFE, SelectFromModel
from sklearn.model_selection import GroupKFold, KFold, ShuffleSplit, cross_validate

import twolayer
import twolayer.dask
from twolayer import Auto, Criterion, Nonlinear, Ridge, evaluate, simulate, train

ROWS = 60
RANDOM = np.random.default_rng(0)
X = pd.DataFrame(RANDOM.normal(size=(ROWS, 3)), columns=list("abc"))
Y = pd.DataFrame(X.to_numpy() @ RANDOM.normal(size=(3, 2)) + RANDOM.normal(size=(ROWS, 2)))
DAYS = pd.date_range("2031-03-01", periods=ROWS)
RUNS = np.arange(ROWS) // 12
NUMBERED = X.set_axis([1, 2, 3], axis=1)
PEOPLE = X.assign(who=pd.Categorical([f"p{row}" for row in range(ROWS)]))
CODED = Y.mask(np.c_[np.isin(np.arange(ROWS), [3, 8]), np.zeros(ROWS, bool)], -999)
WAVES = np.sin(np.arange(ROWS)[:, None] / [9, 8])
WIDE = np.random.default_rng(1).normal(size=(ROWS, 4100))
TWINS = Y.set_axis(["u", "u"], axis=1)
BLOCKS = {"first": ["a", "b"]}


def coefficients(x=X, y=Y, *, fit=Ridge.fit, rows=None, **parameters):
    return fit(Ridge(0.1, **parameters), x, y, groups=rows).coef_


def on_dask(x=X, y=Y, **options):
    return coefficients(x, y, fit=twolayer.dask.fit, **options)


def oracle(x=X, y=Y):
    return linear_model.Ridge(0.1 * len(x)).fit(np.asarray(x, float), y).coef_


def lazy(table):
    """A Dask array whose chunks have unknown sizes."""
    return da.from_array(table.to_numpy(), 25)[da.ones(ROWS, dtype=bool, chunks=25)]


def repeating(table):
    return table.set_axis(RUNS)


def methods(*arguments, **options):
    return len(evaluate(*arguments, **options).record["methods"])


# The advice, what is refused, what follows the advice, and what that must give.
CASES = [
    (
        "put the rows in one order",
        lambda: coefficients(repeating(X), repeating(Y)[::-1]),
        lambda: coefficients(repeating(X), repeating(Y)),
        oracle,
    ),
    (
        "must be in the same order",
        lambda: Ridge(0.1).fit(X, Y).predict(X[["b", "a", "c"]]),
        lambda: Ridge(0.1).fit(X, Y).predict(X),
        lambda: linear_model.Ridge(0.1 * ROWS).fit(X, Y).predict(X),
    ),
    (
        "drop it",
        lambda: coefficients(X.assign(day=DAYS)),
        lambda: coefficients(X.assign(day=DAYS).drop(columns="day")),
        oracle,
    ),
    (
        "or convert it",
        lambda: coefficients(X.assign(wait=DAYS - DAYS[0])),
        lambda: coefficients(X.assign(wait=(DAYS - DAYS[0]).days)),
        lambda: oracle(X.assign(wait=range(ROWS))),
    ),
    (
        "name it in categorical=",
        lambda: coefficients(X.assign(run=RUNS.astype(str))),
        lambda: coefficients(X.assign(run=RUNS.astype(str)), categorical=["run"]),
        lambda: oracle(np.c_[X, np.eye(5)[RUNS]]),
    ),
    (
        "convert it to floats",
        lambda: coefficients(X.assign(run=RUNS.astype(str))),
        lambda: coefficients(X.assign(run=RUNS.astype(str)).astype(float)),
        lambda: oracle(np.c_[X, RUNS]),
    ),
    (
        "name it in categorical=",
        lambda: coefficients(np.c_[X, np.array(list("pqrst"), object)[RUNS]], categorical=[]),
        lambda: coefficients(np.c_[X, np.array(list("pqrst"), object)[RUNS]], categorical=[3]),
        lambda: oracle(np.c_[X, np.eye(5)[RUNS]]),
    ),
    (
        "such as '1', or positions as a slice or a mask",
        lambda: coefficients(NUMBERED, covariates=[1]),
        lambda: coefficients(NUMBERED, covariates=[False, True, False]),
        lambda: coefficients(covariates="b"),
    ),
    (
        "a slice takes positions",
        lambda: coefficients(covariates=slice("a", "b")),
        lambda: coefficients(covariates=slice(0, 2)),
        lambda: coefficients(covariates=["a", "b"]),
    ),
    (
        "pass each row's group to fit",
        lambda: coefficients(groups=RUNS, lags=[0, 1]),
        lambda: coefficients(rows=RUNS, lags=[0, 1]),
        lambda: coefficients(X.assign(run=RUNS), groups="run", lags=[0, 1]),
    ),
    (
        "sort them",
        lambda: coefficients(X.set_axis(DAYS)[::-1], Y.to_numpy(), lags=[0, 1]),
        lambda: coefficients(X.set_axis(DAYS)[::-1].sort_index(), Y.to_numpy(), lags=[0, 1]),
        lambda: coefficients(lags=[0, 1]),
    ),
    (
        "sort them",
        lambda: coefficients(X.set_axis(DAYS)[::-1], Y.to_numpy(), split="forward"),
        lambda: coefficients(X.set_axis(DAYS)[::-1].sort_index(), Y.to_numpy(), split="forward"),
        oracle,
    ),
    ("give a list", lambda: coefficients(lags=2), lambda: coefficients(lags=[0]), oracle),
    (
        "frame.groupby(columns).ngroup()",
        lambda: coefficients(rows=pd.DataFrame({"site": RUNS, "lot": RUNS % 2})),
        lambda: coefficients(
            rows=pd.DataFrame({"site": RUNS, "lot": RUNS % 2}).groupby(["site", "lot"]).ngroup()
        ),
        oracle,
    ),
    (
        "give the position of one",
        lambda: coefficients(X.assign(run=RUNS).set_axis(list("abca"), axis=1), groups="a"),
        lambda: coefficients(X.assign(run=RUNS).set_axis(list("abca"), axis=1), groups=3),
        oracle,
    ),
    (
        "pass pandas.DataFrame(known)",
        lambda: Ridge().fit(X, Y).predict(X, known={1: Y[1]}),
        lambda: Ridge().fit(X, Y).predict(X, known=pd.DataFrame({1: Y[1]}))[:, 1],
        lambda: Y[1],
    ),
    (
        "give known a column for every output",
        lambda: Ridge().fit(X, TWINS).predict(X, known=TWINS.iloc[:, :1]),
        lambda: Ridge().fit(X, TWINS).predict(X, known=TWINS),
        lambda: Y,
    ),
    (
        "use SelectFromModel",
        lambda: RFE(Ridge(groups="run")).fit(X.assign(run=RUNS), X["b"]),
        lambda: SelectFromModel(Ridge(groups="run")).fit(X.assign(run=RUNS), X["b"]).get_support(),
        lambda: [False, True, False, False],
    ),
    (
        "call the estimator's own fit",
        lambda: twolayer.dask.fit(Ridge(), X, Y).filled_,
        lambda: twolayer.dask.fit(Ridge(), X, Y).fit(X, Y).filled_,
        lambda: Y,
    ),
    ("give one or more", lambda: coefficients(lags=[]), lambda: coefficients(lags=[0]), oracle),
    (
        "give NaN in its place",
        lambda: coefficients(y=CODED),
        lambda: coefficients(y=CODED.replace(-999, np.nan))[0],
        lambda: oracle(X.drop([3, 8]), Y.drop([3, 8]))[0],
    ),
    ("Leave it out", lambda: coefficients(PEOPLE), lambda: coefficients(PEOPLE[list(X)]), oracle),
    (
        "give as_given=True",
        lambda: coefficients(PEOPLE),
        lambda: coefficients(PEOPLE, as_given=True),
        lambda: oracle(pd.get_dummies(PEOPLE)),
    ),
    (
        "auto and nonlinear learn the weights",
        lambda: coefficients(blocks=BLOCKS),
        lambda: [kind(blocks=BLOCKS).fit(X, Y).cv_score_ > 0.3 for kind in (Auto, Nonlinear)],
        lambda: [True, True],
    ),
    (
        "the folds must keep the groups whole",
        lambda: coefficients(rows=RUNS, cv=list(KFold(3).split(X))),
        lambda: coefficients(rows=RUNS, cv=GroupKFold(3)),
        oracle,
    ),
    (
        "only Ridge takes a list",
        lambda: Criterion([0.1, 1e3]).fit(X, Y),
        lambda: Ridge([0.1, 1e3]).fit(X, Y).coef_,
        oracle,
    ),
    (
        "use cross_validate",
        lambda: evaluate(linear_model.Ridge(), X, Y),
        lambda: len(cross_validate(linear_model.Ridge(), X, Y)["test_score"]),
        lambda: 5,
    ),
    (
        "pass it as evaluate's cv",
        lambda: evaluate(Ridge(cv=KFold(3)), X, Y),
        lambda: evaluate(Ridge(0.1), X, Y, cv=KFold(3)).predictions[40:],
        lambda: Ridge(0.1).fit(X[:40], Y[:40]).predict(X[40:]),
    ),
    (
        "or none alone",
        lambda: methods(Ridge(), X, Y, baselines="lasso"),
        lambda: methods(Ridge(), X, Y, baselines="none"),
        lambda: 1,
    ),
    (
        "ask for a random split",
        lambda: methods(Ridge(), WAVES[:, :1], WAVES[:, 1], repeats=2),
        lambda: methods(Ridge(split="random"), WAVES[:, :1], WAVES[:, 1], repeats=2, baselines=[]),
        lambda: 1,
    ),
    (
        "see feature_importances_",
        lambda: Nonlinear().fit(X, np.cos(2 * X["b"])).coef_,
        lambda: Nonlinear().fit(X, np.cos(2 * X["b"])).feature_importances_.shape,
        lambda: 3,
    ),
    (
        "rescale the data",
        lambda: Ridge(0, scale=True).fit(X * [1, 1, 1e-130], 1e99 * Y).predict(1e99 * X),
        lambda: Ridge(0).fit(X, Y).predict(X),
        lambda: linear_model.LinearRegression().fit(X, Y).predict(X),
    ),
    (
        "pass what simulate() returned",
        lambda: train(X, Y, truth=oracle().T),
        lambda: "risk" in train(X, Y, truth=simulate(samples=ROWS, features=3, outputs=2)),
        lambda: True,
    ),
    (
        "or held-out rows to choose one",
        lambda: train(X, Y, optimiser="proximal"),
        lambda: train(X, Y, optimiser="proximal", held_out=(X, Y)).coefficients.shape,
        lambda: (3, 2),
    ),
    (
        'a true rank is only for the setting "fukumizu"',
        lambda: simulate(true_rank=2),
        lambda: np.linalg.matrix_rank(simulate("fukumizu", true_rank=2).coefficients),
        lambda: 2,
    ),
    (
        "pass them as its argument groups",
        lambda: on_dask(X.assign(run=RUNS), groups="run"),
        lambda: on_dask(rows=RUNS),
        oracle,
    ),
    (
        "call compute_chunk_sizes() first",
        lambda: on_dask(lazy(X)),
        lambda: on_dask(lazy(X).compute_chunk_sizes()),
        oracle,
    ),
    (
        "a cv that tests each row once",
        lambda: on_dask(cv=ShuffleSplit(random_state=0)),
        lambda: on_dask(cv=KFold(3)),
        oracle,
    ),
    (
        "fit it again, on one machine",
        lambda: twolayer.dask.fit(Ridge(0.1), X, WIDE).predict(X, known=WIDE),
        lambda: Ridge(0.1).fit(X, WIDE).predict(X, known=WIDE),
        lambda: WIDE,
    ),
    (
        "cannot honour missing cells in Y; fit on one machine",
        lambda: on_dask(y=Y.mask(Y > 3)),
        lambda: np.isfinite(coefficients(y=Y.mask(Y > 3))).all(),
        lambda: True,
    ),
]


@pytest.mark.parametrize(
    ("advice", "refused", "followed", "expected"), CASES, ids=[case[0] for case in CASES]
)
def test_the_advice_of_a_refusal_works(advice, refused, followed, expected):
    with pytest.raises((ValueError, TypeError, AttributeError), match=re.escape(advice)):
        refused()
    assert_allclose(followed(), expected(), atol=1e-9)


@pytest.fixture
def odd_files(tmp_path, monkeypatch):
    """The files of X that the command refuses, and those that its advice makes of them."""
    monkeypatch.chdir(tmp_path)
    X.to_csv("x.csv", index=False)
    Y.add_prefix("y").to_csv("y.csv", index=False)
    X.to_excel("x.xlsx", index=False)
    runs = pd.DataFrame({"run": RUNS})
    runs.to_csv("runs.csv", index=False)
    with pd.ExcelWriter("sheets.xlsx") as book:
        runs.to_excel(book, sheet_name="Runs", index=False)
        X.to_excel(book, sheet_name="Inputs", index=False)
    (tmp_path / "x.xls").write_bytes(b"\xd0\xcf\x11\xe0\xa1\xb1\x1a\xe1")
    with zipfile.ZipFile("x.zip", "w") as archive:
        archive.write("x.csv", "unpacked.csv")
    shutil.unpack_archive("x.zip")
    X.assign(run=RUNS).to_parquet("parts", partition_cols=["run"])
    pd.read_parquet("parts", columns=list(X)).to_parquet("joined.parquet", index=False)
    X.assign(run=pd.Categorical(RUNS)).to_parquet("levels.parquet")
    np.save("records.npy", X.to_records(index=False))
    with open("appended.npy", "wb") as file:
        np.save(file, X[:20])
        np.save(file, X[20:])
    np.save("x.npy", X)


@pytest.mark.usefixtures("odd_files")
def test_the_commands_advice_on_other_formats_than_text_works(command):
    def fit(arguments, check=True):
        options = "y.csv --method ridge --lambda 0.1 -o model"
        return command("fit", *f"{arguments} {options}".split(), check=check)

    for refused, advice, followed in [
        ("sheets.xlsx", "choose one with --sheet", "sheets.xlsx --sheet Inputs"),
        ("x.csv --groups sheets.xlsx", "save this file as plain CSV", "x.csv --groups runs.csv"),
        ("x.xls", "as a plain .xlsx", "x.xlsx"),
        ("x.zip", "unpack the archive", "unpacked.csv"),
        ("parts", "join the parts into one", "joined.parquet"),
        ("records.npy", "save a plain array", "x.npy"),
        ("appended.npy", "join them, and save that one", "x.npy"),
    ]:
        assert advice in fit(refused, check=False).stderr
        fit(followed)
        assert_allclose(twolayer.load("model").coef_, oracle())
    assert "with --ignore" in command("train", "levels.parquet", "y.csv", check=False).stderr
    trained = command("train", "levels.parquet", "y.csv", "--ignore", "run")
    assert trained.stdout == command("train", "x.csv", "y.csv").stdout
