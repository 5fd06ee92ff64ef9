"""Fits on a cluster of worker processes."""

import os
import re
import signal

import dask
import dask.array as da
import dask.dataframe as dd
import numpy as np
import pandas as pd
import pytest
from distributed import Client, LocalCluster
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.model_selection import KFold, ShuffleSplit

import twolayer.dask
from twolayer import PLS, Auto, Ridge


@pytest.fixture(scope="module", autouse=True)
def client():
    settings = {"n_workers": 2, "threads_per_worker": 1, "dashboard_address": None}
    with LocalCluster(host="127.0.0.1", **settings) as cluster, Client(cluster) as client:
        yield client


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


@pytest.mark.parametrize("kind", [Ridge, Auto])
def test_many_outputs_are_within_a_hundredth_of_the_local_error(kind, monkeypatch):
    x, y, new, truth = problem(200, 20, 1500)
    for name, value in [("PLAN_OUTPUTS", 500), ("TASK_CELLS", 1), ("LOCAL_COEFFICIENTS", 0)]:
        monkeypatch.setattr(twolayer.dask, name, value)
    remote = twolayer.dask.fit(kind(), da.from_array(x), da.from_array(y, (50, 400)))
    assert isinstance(remote.coef_, da.Array)
    predicted = remote.predict(new).compute()
    assert_allclose(predicted, (new @ remote.coef_.T + remote.intercept_).compute(), atol=1e-9)
    errors = [np.mean((own - truth) ** 2) for own in (predicted, kind().fit(x, y).predict(new))]
    assert errors[0] < 1.01 * errors[1]


def die_once(chunk, marker):
    try:
        marker.touch(exist_ok=False)
    except FileExistsError:
        return chunk
    os.kill(os.getpid(), signal.SIGKILL)


@pytest.mark.parametrize("shape", [(2000, 10, 3), (100, 10, 600)])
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


def shuffling(table, chunk_rows):
    """A source whose chunks have their rows in another order each time that they are read."""
    starts = range(0, len(table), chunk_rows)
    shuffle = dask.delayed(lambda rows: np.random.default_rng().permutation(rows))
    chunks = [shuffle(table[start : start + chunk_rows]) for start in starts]
    shape = chunk_rows, table.shape[1]
    return da.concatenate([da.from_delayed(chunk, shape, float) for chunk in chunks])


@pytest.mark.parametrize("shape", [(200, 4, 2), (40, 4, 300)])
def test_x_and_y_from_one_source_are_read_together(shape):
    x, y = problem(*shape)[:2]
    source = shuffling(np.c_[x, y], 20)
    found = twolayer.dask.fit(Ridge(0.1), source[:, :4], source[:, 4:])
    assert_allclose(found.coef_, Ridge(0.1).fit(x, y).coef_, atol=1e-9)
    with pytest.raises(ValueError, match="persist"):
        twolayer.dask.fit(Ridge(), source[:, :4], source[:, 4:], sample_weight=abs(source[:, 0]))
    source = source.persist()
    twolayer.dask.fit(Ridge(), source[:, :4], source[:, 4:], sample_weight=abs(source[:, 0]))


def test_a_mask_is_a_gap():
    x, y = problem(40, 4, 60)[:2]
    gaps = np.random.default_rng(0).random(y.shape) < 0.05
    masked = np.ma.array(np.where(gaps, 1e20, y), mask=gaps)
    expected = twolayer.dask.fit(Ridge(0.1), x, np.where(gaps, np.nan, y)).coef_
    for outputs in masked, da.from_array(masked, 15):
        assert_allclose(twolayer.dask.fit(Ridge(0.1), x, outputs).coef_, expected)
    with pytest.raises(ValueError, match="missing"):
        twolayer.dask.fit(Ridge(), x, da.from_array(masked[:, :9], 15))


@pytest.mark.parametrize("shape", [(60, 4, 2), (60, 4, 90)])
def test_the_local_fits_refusals_have_its_words(shape):
    x, y = problem(*shape)[:2]
    rows = np.arange(60)
    for estimator, options in [
        (Ridge(cv=list(KFold(3).split(x))), {"groups": rows % 5}),
        (Ridge(cv=[(rows, rows[:5])]), {}),
        (Ridge(cv=1), {}),
        (Ridge(cv=6), {"groups": rows % 5}),
        (Ridge(), {"sample_weight": 50.0 - rows}),
        (Ridge(), {"sample_weight": 0 * rows}),
        (Ridge(covariates=[4]), {}),
    ]:
        with pytest.raises(ValueError) as local:
            estimator.fit(x, y, **options)
        with pytest.raises(ValueError, match=re.escape(str(local.value))):
            twolayer.dask.fit(estimator, da.from_array(x, 25), da.from_array(y, 25), **options)


def test_a_chunk_of_another_size_than_declared_is_refused():
    x, y = problem(60, 4, 2)[:2]
    x, y = (da.from_delayed(dask.delayed(part), (50, part.shape[1]), float) for part in (x, y))
    with pytest.raises(ValueError, match="compute_chunk_sizes"):
        twolayer.dask.fit(Ridge(), x, y)
    found = twolayer.dask.fit(Ridge(), x.compute_chunk_sizes(), y.compute_chunk_sizes())
    assert found.record_["n_samples"] == 60


def test_a_dask_frame_is_told_what_works():
    x, y = problem(60, 4, 2)[:2]
    frame = dd.from_pandas(pd.DataFrame(x), npartitions=3)
    with pytest.raises(ValueError, match=re.escape("X.to_dask_array(lengths=True)")):
        twolayer.dask.fit(Ridge(), frame, y)
    found = twolayer.dask.fit(Ridge(0.1), frame.to_dask_array(lengths=True), y)
    assert_allclose(found.coef_, Ridge(0.1).fit(x, y).coef_)


def test_scans_of_one_sample_call_for_groups():
    rng, samples = np.random.default_rng(0), np.arange(300) // 3
    x = da.from_array(rng.normal(size=(100, 150))[samples] + 0.02 * rng.normal(size=(300, 150)))
    noise = da.from_array(rng.normal(size=(100, 2))[samples])
    with pytest.raises(ValueError, match="groups"):
        twolayer.dask.fit(Ridge(), x, noise)
    assert twolayer.dask.fit(Ridge(), x, noise, groups=samples).record_["validation"]["r2"] < 0.1
    twolayer.dask.fit(Ridge(split="random"), x, noise)
