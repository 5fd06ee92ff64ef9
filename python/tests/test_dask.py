"""Fits on a cluster of worker processes."""

import os
import signal

import dask.array as da
import numpy as np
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
