"""Fits on a cluster of worker processes."""

import os
import pickle
import re
import signal

import dask
import dask.array as da
import dask.dataframe as dd
import numpy as np
import pandas as pd
import pytest
from cloudpickle import dumps
from distributed import Client, LocalCluster
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse
from sklearn.model_selection import KFold, ShuffleSplit

import twolayer.dask
from twolayer import PLS, Auto, Ridge
from twolayer.dask import _inputs, _outputs, _rows


@pytest.fixture(scope="module", autouse=True)
def client():
    settings = {"n_workers": 2, "threads_per_worker": 1, "dashboard_address": None}
    with LocalCluster(host="127.0.0.1", **settings) as cluster, Client(cluster) as client:
        yield client


@pytest.fixture(autouse=True)
def small_tasks(monkeypatch):
    """Small data are cut into as many tasks as large ones."""
    monkeypatch.setattr(_rows, "TASK_CELLS", 1)
    monkeypatch.setattr(_rows, "TASK_ROWS_PER_INPUT", 1)
    monkeypatch.setattr(_inputs, "TASK_BYTES", 1)
    monkeypatch.setattr(_inputs, "TASK_INPUTS_PER_ROW", 1)
    monkeypatch.setattr(_outputs, "TASK_CELLS", 1)
    monkeypatch.setattr(_outputs, "PLAN_OUTPUTS", 120)


# Many rows, many inputs and many outputs.
SHAPES = [(600, 8, 3), (100, 300, 3), (100, 8, 600)]


def problem(n, d, m):
    """Rows, and fresh inputs with their true outputs."""
    rng = np.random.default_rng(0)
    x = rng.normal(size=(2 * n, d)) + 3
    truth = x @ (rng.normal(size=(d, m)) / np.arange(1, d + 1)[:, None])
    return x[:n], truth[:n] + rng.normal(size=(n, m)), x[n:], truth[n:]


@pytest.mark.parametrize("kind", [Ridge, Auto])
@pytest.mark.parametrize("chunks", [(3000, 12), (170, 5)])
def test_many_rows_give_the_local_fit_whatever_the_chunks(kind, chunks):
    x, y, new, _ = problem(3000, 12, 4)
    weights, options = np.linspace(1, 2, 3000), {"cv": KFold(5), "covariates": [0]}
    arrays = da.from_array(x, chunks), da.from_array(y, (999, 3))
    remote = twolayer.dask.fit(kind(**options), *arrays, sample_weight=weights)
    local = kind(**options).fit(x, y, sample_weight=weights)
    assert_allclose(remote.predict(new), local.predict(new), atol=1e-8)


@pytest.mark.parametrize(
    "options",
    [{}, {"scale": True}, {"fit_intercept": False}, {"covariates": [200, 3], "cv": KFold(4)}],
)
@pytest.mark.parametrize("chunks", [(80, 50), (30, 400)])
def test_many_inputs_give_the_local_ridge_whatever_the_chunks(options, chunks):
    x, y, new, _ = problem(80, 400, 3)
    weights = np.linspace(0, 2, 80)
    remote = twolayer.dask.fit(Ridge(**options), da.from_array(x, chunks), y, sample_weight=weights)
    local = Ridge(**options).fit(x, y, sample_weight=weights)
    assert_allclose(remote.penalty_, local.penalty_, rtol=1e-6)
    for name in "coef_", "intercept_", "cv_predictions_", "x_loadings_", "feature_importances_":
        assert_allclose(getattr(remote, name), getattr(local, name), atol=1e-7)
    assert_allclose(remote.transform(new), local.transform(new), atol=1e-7)


def test_auto_on_many_inputs_names_what_it_cannot_try():
    x, y = problem(80, 400, 3)[:2]
    record = twolayer.dask.fit(Auto(), da.from_array(x, (80, 90)), y).record_
    assert set(record["untried"]) == {"relevance", "selection", "smooth", "sparse", "robust-sparse"}
    assert not {part["name"] for part in record["blend"]} & set(record["untried"])
    assert "untried" not in Auto().fit(x, y).record_


@pytest.mark.parametrize("kind", [Ridge, Auto])
def test_many_outputs_are_within_a_hundredth_of_the_local_error(kind, monkeypatch):
    x, y, new, truth = problem(200, 20, 1500)
    monkeypatch.setattr(_outputs, "PLAN_OUTPUTS", 500)
    monkeypatch.setattr(_outputs, "LOCAL_COEFFICIENTS", 0)
    remote = twolayer.dask.fit(kind(), da.from_array(x), da.from_array(y, (50, 400)))
    assert isinstance(remote.coef_, da.Array)
    predicted, bounds = dask.compute(remote.predict(new), remote.predict_interval(new))
    assert_allclose(predicted, (new @ remote.coef_.T + remote.intercept_).compute(), atol=1e-9)
    errors = [np.mean((own - truth) ** 2) for own in (predicted, kind().fit(x, y).predict(new))]
    assert errors[0] < 1.01 * errors[1]
    gathered = pickle.loads(pickle.dumps(remote._local()))
    assert_allclose(remote.predict_interval(new), bounds)
    assert gathered.coefficients().shape == (20, 1500)


@pytest.mark.parametrize("kind", [Ridge, Auto])
@pytest.mark.parametrize("shape", [(6000, 8, 4), (200, 500, 20), (200, 8, 700)])
def test_every_route_gives_intervals_that_hold_their_level(kind, shape, tmp_path):
    x, y, new, truth = problem(*shape)
    fresh = truth + np.random.default_rng(1).normal(size=truth.shape)
    twolayer.dask.fit(kind(), da.from_array(x, 170), da.from_array(y, 170)).save(tmp_path / "model")
    model = twolayer.load(tmp_path / "model")
    lower, upper = model.predict_interval(new, 0.8)
    # Three standard errors of 4000 cells, calibrated on as many.
    assert abs(np.mean((lower < fresh) & (fresh < upper)) - 0.8) < 0.027
    assert model.outside(new).mean() < 0.03 and model.outside(3 * new).all()


@pytest.mark.parametrize("shape", SHAPES)
@pytest.mark.parametrize("form", [sparse.csr_matrix, sparse.csc_array, np.int8, np.float32])
def test_the_form_of_the_chunks_changes_nothing(shape, form):
    x, y = problem(*shape)[:2]
    x = np.where(x > 4.5, np.round(x), 0)
    stored = da.from_array(x, (70, 110)).map_blocks(form, meta=np.empty((0, 0)))
    found = twolayer.dask.fit(Ridge(0.1, split="random"), stored, da.from_array(y, 90))
    assert_allclose(found.coef_, Ridge(0.1).fit(x, y).coef_, atol=1e-9)


def test_the_graph_does_not_grow_with_the_rows():
    def largest_graph(n):
        sizes = []

        def scheduler(graph, keys, **_):
            sizes.append(len(dumps(dict(graph.__dask_graph__()))))
            return dask.get(graph, keys)

        table = da.random.default_rng(0).normal(size=(n, 4), chunks=(n // 4, 4))
        x, y, weights = table[:, :2], table[:, 2], abs(table[:, 3])
        with dask.config.set(scheduler=scheduler):
            twolayer.dask.fit(Ridge(cv=KFold(3)), x, y, sample_weight=weights)
        return max(sizes)

    assert largest_graph(200_000) < largest_graph(24_000) + 1000


def die_once(chunk, marker):
    try:
        marker.touch(exist_ok=False)
    except FileExistsError:
        return chunk
    os.kill(os.getpid(), signal.SIGKILL)


@pytest.mark.parametrize("shape", [(2000, 10, 3), (60, 300, 3), (100, 10, 600)])
def test_a_killed_worker_changes_nothing(shape, tmp_path):
    x, y = (da.from_array(own, 250) for own in problem(*shape)[:2])
    fatal = y.map_blocks(die_once, tmp_path / "died", meta=np.empty((0, 0)))
    found = twolayer.dask.fit(Auto(split="random"), x, fatal).coef_
    assert (tmp_path / "died").exists()
    assert_array_equal(found, twolayer.dask.fit(Auto(split="random"), x, y).coef_)


def test_what_cannot_be_honoured_is_refused_by_name():
    x, y = (da.from_array(own, 100) for own in problem(300, 5, 2)[:2])
    for name, estimator in [
        ("lags", Auto(lags=[0, 1])),
        ("categorical", Auto(categorical=[0])),
        ("forward", Ridge(split="forward")),
        ("cv", Ridge(cv=ShuffleSplit())),
    ]:
        with pytest.raises(ValueError, match=name):
            twolayer.dask.fit(estimator, x, y)
    with pytest.raises(TypeError, match="PLS"):
        twolayer.dask.fit(PLS(), x, y)
    with pytest.raises(ValueError, match="missing"):
        twolayer.dask.fit(Auto(), x, da.where(y > 1, np.nan, y))
    with pytest.raises(ValueError, match="missing cells in X"):
        twolayer.dask.fit(Auto(), da.where(x > 5, np.nan, x), y)


def test_what_many_inputs_cannot_honour_is_refused_by_name():
    x, y = problem(40, 100, 2)[:2]
    coded = x.copy()
    coded[[3, 8], 70] = -999
    for name, estimator, inputs in [
        ("lags", Auto(lags=[0, 1]), x),
        ("blocks", Auto(blocks={"first": [0, 1]}), x),
        ("forward", Auto(split="forward"), x),
        ("missing cells in X", Ridge(), np.where(x > 6, np.nan, x)),
        ('"x71" has -999 in rows 4, 9', Ridge(), coded),
    ]:
        with pytest.raises(ValueError, match=name):
            twolayer.dask.fit(estimator, da.from_array(inputs, 45), y)


@pytest.mark.parametrize("shape", SHAPES[1:])
def test_an_x_that_changes_between_its_readings_is_refused(shape):
    x, y = problem(*shape)[:2]
    noisy = dask.delayed(lambda: x + np.random.default_rng().normal(size=x.shape))()
    changing = da.from_delayed(noisy, x.shape, float)
    with pytest.raises(ValueError, match="persist"):
        twolayer.dask.fit(Ridge(), changing, y)
    assert twolayer.dask.fit(Ridge(), changing.persist(), y).record_["n_samples"] == len(x)


def shuffling(table, chunk_rows):
    """A source whose chunks have their rows in another order each time that they are read."""
    starts = range(0, len(table), chunk_rows)
    shuffle = dask.delayed(lambda rows: np.random.default_rng().permutation(rows))
    chunks = [shuffle(table[start : start + chunk_rows]) for start in starts]
    shape = chunk_rows, table.shape[1]
    return da.concatenate([da.from_delayed(chunk, shape, float) for chunk in chunks])


@pytest.mark.parametrize("shape", [(200, 4, 2), (40, 150, 2), (40, 4, 300)])
def test_x_and_y_from_one_source_are_read_together(shape):
    x, y = problem(*shape)[:2]
    source, d = shuffling(np.c_[x, y], 20), shape[1]
    found = twolayer.dask.fit(Ridge(0.1, covariates=[1]), source[:, :d], source[:, d:])
    assert_allclose(found.coef_, Ridge(0.1, covariates=[1]).fit(x, y).coef_, atol=1e-9)
    with pytest.raises(ValueError, match="persist"):
        twolayer.dask.fit(Ridge(), source[:, :d], source[:, d:], groups=source[:, 0].round(1))
    source = source.persist()
    twolayer.dask.fit(Ridge(), source[:, :d], source[:, d:], groups=source[:, 0].round(1))


def test_the_weights_of_many_rows_are_read_with_them():
    x, y = problem(200, 4, 2)[:2]
    source = shuffling(np.c_[x, y], 20)
    weights = abs(source[:, 0])
    found = twolayer.dask.fit(Ridge(0.1), source[:, :4], source[:, 4:], sample_weight=weights)
    assert_allclose(found.coef_, Ridge(0.1).fit(x, y, sample_weight=abs(x[:, 0])).coef_)


def test_a_mask_is_a_gap():
    x, y = problem(40, 4, 300)[:2]
    gaps = np.random.default_rng(0).random(y.shape) < 0.05
    masked = np.ma.array(np.where(gaps, 1e20, y), mask=gaps)
    expected = twolayer.dask.fit(Ridge(0.1), x, np.where(gaps, np.nan, y)).coef_
    for outputs in masked, da.from_array(masked, (15, 150)):
        assert_allclose(twolayer.dask.fit(Ridge(0.1), x, outputs).coef_, expected)
    with pytest.raises(ValueError, match="missing"):
        twolayer.dask.fit(Ridge(), x, da.from_array(masked[:, :9], 15))


@pytest.mark.parametrize("shape", [(60, 4, 2), (60, 70, 2), (60, 4, 300)])
def test_the_local_fits_refusals_have_its_words(shape):
    x, y = problem(*shape)[:2]
    rows, arrays = np.arange(60), [da.from_array(cells, (25, 150)) for cells in (x, y)]
    for estimator, options in [
        (Ridge(cv=list(KFold(3).split(x))), {"groups": rows % 5}),
        (Ridge(cv=[(rows, rows[:5])]), {}),
        (Ridge(cv=1), {}),
        (Ridge(cv=6), {"groups": rows % 5}),
        (Ridge(), {"sample_weight": 50.0 - rows}),
        (Ridge(), {"sample_weight": 0 * rows}),
        (Ridge(covariates=[99]), {}),
    ]:
        with pytest.raises(ValueError) as local:
            estimator.fit(x, y, **options)
        with pytest.raises(ValueError, match=re.escape(str(local.value))):
            twolayer.dask.fit(estimator, *arrays, **options)


def test_a_chunk_of_another_size_than_declared_is_refused():
    x, y = problem(60, 4, 2)[:2]
    x, y = (da.from_delayed(dask.delayed(part), (50, part.shape[1]), float) for part in (x, y))
    with pytest.raises(ValueError, match="compute_chunk_sizes"):
        twolayer.dask.fit(Ridge(), x, y)
    found = twolayer.dask.fit(Ridge(), x.compute_chunk_sizes(), y.compute_chunk_sizes())
    assert found.record_["n_samples"] == 60


@pytest.mark.parametrize("shape", [(60, 4, 2), (30, 50, 2), (30, 4, 300)])
def test_frames_from_one_source_are_fitted_with_their_names(shape, tmp_path):
    x, y = problem(*shape)[:2]
    x, y = pd.DataFrame(x).add_prefix("in"), pd.DataFrame(y).add_prefix("out")
    frame = dd.from_pandas(x.join(y), npartitions=3)
    frame = frame.map_partitions(lambda part: part.sample(frac=1))
    found = twolayer.dask.fit(Ridge(0.1, covariates="in1"), frame[list(x)], frame[list(y)])
    assert_allclose(found.coef_, Ridge(0.1, covariates="in1").fit(x, y).coef_, atol=1e-9)
    found.save(tmp_path / "model")
    loaded = twolayer.load(tmp_path / "model")
    assert list(loaded.feature_names_in_) == list(x)
    with pytest.raises(ValueError, match="Output names"):
        loaded.score(x, y.add_prefix("other"))


def test_a_frame_is_read_as_a_local_fit_reads_it():
    x, y = problem(60, 4, 2)[:2]
    table = pd.DataFrame(x).add_prefix("in").assign(y=y[:, 0], run=list("abcdef") * 10)
    frame, inputs = dd.from_pandas(table, npartitions=3), ["in0", "in1"]
    found = twolayer.dask.fit(
        Ridge(), frame[inputs], frame.y, sample_weight=frame.in3.abs(), groups=frame.run
    )
    local = Ridge().fit(table[inputs], table.y, table.in3.abs(), table.run)
    assert_allclose(found.predict(table[inputs]), local.predict(table[inputs]))
    turned = frame.y.map_partitions(lambda part: part[::-1], clear_divisions=True)
    for name, inputs, outputs in [
        ("text", frame[["in0", "run"]], frame.y),
        ("categorical", frame[["in0", "run"]].astype({"run": "category"}), frame.y),
        ("another order", frame[["in0"]], turned),
    ]:
        with pytest.raises(ValueError, match=name):
            twolayer.dask.fit(Ridge(), inputs, outputs)


def test_scans_of_one_sample_call_for_groups():
    rng, samples = np.random.default_rng(0), np.arange(300) // 3
    x = da.from_array(rng.normal(size=(100, 150))[samples] + 0.02 * rng.normal(size=(300, 150)))
    noise = da.from_array(rng.normal(size=(100, 2))[samples])
    with pytest.raises(ValueError, match="groups"):
        twolayer.dask.fit(Ridge(), x, noise)
    assert twolayer.dask.fit(Ridge(), x, noise, groups=samples).record_["validation"]["r2"] < 0.1
    twolayer.dask.fit(Ridge(split="random"), x, noise)


def test_scans_among_many_inputs_are_held_out_whole():
    rng, samples = np.random.default_rng(0), np.arange(120) // 3
    x = rng.normal(size=(40, 900))[samples] + 0.02 * rng.normal(size=(120, 900))
    noise = rng.normal(size=(40, 2))[samples]
    validation = twolayer.dask.fit(Ridge(), da.from_array(x, 200), noise).record_["validation"]
    assert validation["grouped"] and validation["r2"] < 0.1


def test_whole_indexes_are_compared_as_in_a_local_fit():
    labels = [f"s{row}" for row in range(60)]
    x, y = (pd.DataFrame(values, labels).add_prefix("v") for values in problem(60, 4, 1)[:2])
    y, weights = y["v0"].rename("y"), pd.Series(np.arange(60.0) // 10 + 1, labels)
    # This sorts s10 before s2.
    frame, outputs = dd.from_pandas(x, npartitions=3), dd.from_pandas(y, npartitions=2)
    for given, options in [
        (y, {}),
        (dd.from_pandas(y, npartitions=3, sort=False), {}),
        (outputs, {"sample_weight": weights}),
        (outputs, {"groups": dd.from_pandas(weights, npartitions=3, sort=False)}),
    ]:
        with pytest.raises(ValueError, match=r"another order.*join them into one frame.*an array"):
            twolayer.dask.fit(Ridge(0.1), frame, given, **options)
    both = frame.join(y.to_frame())
    for inputs, given in (both[list(x)], both["y"]), (frame, y.sort_index().to_numpy()):
        assert_allclose(
            twolayer.dask.fit(Ridge(0.1), inputs, given).coef_, Ridge(0.1).fit(x, y).coef_
        )


def test_a_partitions_columns_are_taken_by_name():
    x, y = problem(60, 4, 2)[:2]
    x = pd.DataFrame(x).add_prefix("in")
    parts = [dask.delayed(part) for part in (x[:30], x.iloc[30:, ::-1])]
    frame = dd.from_delayed(parts, meta=x[:0], verify_meta=False)
    assert_allclose(twolayer.dask.fit(Ridge(0.1), frame, y).coef_, Ridge(0.1).fit(x, y).coef_)


def test_lags_refuse_a_frame_whose_dates_fall():
    x, y = problem(30, 4, 40)[:2]
    x = pd.DataFrame(x, pd.date_range("2031-03-01", periods=30))
    falling, model = dd.from_pandas(x[::-1], npartitions=3, sort=False), Ridge(0.1, lags=[0, 1])
    with pytest.raises(ValueError, match="order of time"):
        twolayer.dask.fit(model, falling, y)
    found = twolayer.dask.fit(model, dd.from_pandas(x, npartitions=3), y).coef_
    assert_allclose(found, model.fit(x, y).coef_)


@pytest.mark.parametrize("groups", [None, np.arange(90) // 3])
def test_a_weight_of_zero_leaves_the_local_folds(groups):
    x, y = problem(90, 4, 2)[:2]
    options = {"sample_weight": 1.0 * ~np.isin(np.arange(90), [0, 1, 2, 40, 89]), "groups": groups}
    found = twolayer.dask.fit(Ridge(cv=5), da.from_array(x, 30), y, **options)
    assert_allclose(found.cv_score_, Ridge(cv=5).fit(x, y, **options).cv_score_)
