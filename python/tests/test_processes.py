"""Threads, signals and forks."""

import multiprocessing
import os
import signal
import sys
import threading

import numpy as np
import pytest
from numpy.testing import assert_array_equal

from twolayer import Auto, Nonlinear


def results(x, y):
    """A fit, and predictions both on the calling thread and on a pool."""
    model = Auto(n_jobs=2).fit(x, y)
    return np.vstack([model.coef_.T, model.predict(9 * x[:3]), model.predict(np.tile(x, (200, 1)))])


@pytest.mark.skipif(sys.platform != "linux", reason="it forks")
def test_a_forked_child_fits(data):
    expected = results(*data)
    with multiprocessing.get_context("fork").Pool(1) as pool:
        assert_array_equal(pool.apply_async(results, data).get(120), expected)


@pytest.mark.skipif(sys.platform == "win32", reason="it sends a signal")
def test_ctrl_c_from_another_thread_stops_a_fit():
    # The timer's thread can run only if the fit has released the GIL.
    x, model = np.random.default_rng(0).normal(size=(3000, 300)), Nonlinear()
    previous = signal.signal(signal.SIGINT, signal.default_int_handler)
    threading.Timer(0.3, os.kill, (os.getpid(), signal.SIGINT)).start()
    with pytest.raises(KeyboardInterrupt):
        model.fit(x, np.sin(x))
    signal.signal(signal.SIGINT, previous)
    assert not hasattr(model, "record_")


def test_progress_is_shown_only_when_asked_for(data, capsys):
    Auto().fit(*data)
    assert capsys.readouterr().err == ""
    Auto(verbose=True).fit(*data)
    assert capsys.readouterr().err != ""
