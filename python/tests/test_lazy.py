"""Lazy data and Arrow's are read as the arrays and frames that they stand for."""

import dask
import dask.array as da
import dask.dataframe as dd
import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from numpy.testing import assert_allclose
from scipy import sparse

import twolayer
from twolayer import Ridge

FORMS = [
    lambda frame: dd.from_pandas(frame, npartitions=3),
    lambda frame: pl.from_pandas(frame).lazy(),
    pa.table,
    pa.RecordBatch.from_pandas,
]


@pytest.fixture
def frames(data):
    x = pd.DataFrame(data[0]).add_prefix("in").assign(site=pd.Categorical(["n", "s"] * 60))
    return x, pd.DataFrame(data[1], columns=list("uvw"))


@pytest.mark.parametrize("form", FORMS)
def test_every_call_reads_such_a_frame_with_its_names_and_types(frames, form):
    x, y = frames
    model = Ridge(0.1).fit(x, y)
    for call in [
        lambda x, y: Ridge(0.1).fit(x, y).coef_,
        lambda x, y: Ridge(0.1).fit_transform(x, y),
        lambda x, y: model.predict_interval(x, known=y),
        model.score,
        lambda x, y: twolayer.evaluate(model, x, y, baselines=[]).predictions,
        lambda x, y: twolayer.significance(model, x, y).output_p_values,
        lambda x, y: twolayer.dask.fit(Ridge(0.1), y, y).coef_,
    ]:
        assert_allclose(call(form(x), form(y)), call(x, y), atol=1e-12)
    assert "120 test rows" in twolayer.report(model, form(x), form(y)).html
    with pytest.raises(ValueError, match="same order"):
        model.predict(form(x.iloc[:, ::-1]))
    with pytest.raises(ValueError, match="'day' holds dates"):
        Ridge().fit(form(x.assign(day=pd.date_range("2031-03-01", periods=120))), y)


def test_an_arrow_table_has_an_index_only_from_pandas(frames):
    x, y = (frame[::-1] for frame in frames)
    assert Ridge().fit(x, pa.table(y.to_dict("list"))).cv_score_ > 0.8
    with pytest.raises(ValueError, match="another order"):
        Ridge().fit(x, pa.Table.from_pandas(frames[1], preserve_index=True))
    reversed_rows = pa.table(frames[1]).take(np.arange(len(x))[::-1])
    assert Ridge().fit(x, reversed_rows).cv_score_ == Ridge().fit(x, y).cv_score_


def test_the_chunks_of_a_dask_array_keep_their_form(data):
    x, y = data
    masked = np.ma.array(np.where(y > 2, -1, y), mask=y > 2)
    model, lazy = Ridge(0.1).fit(x, masked), da.from_array(masked, 50)
    assert_allclose(Ridge(0.1).fit(x, lazy).coef_, model.coef_)
    assert model.score(x, lazy) == model.score(x, masked)
    assert_allclose(model.predict(x, known=lazy), model.predict(x, known=masked))
    for kind in sparse.csr_matrix, sparse.csr_array:
        chunks = da.from_array(x, (50, 5)).map_blocks(kind, meta=np.empty((0, 0)))
        assert_allclose(model.predict(chunks), model.predict(x))


def test_a_source_that_x_and_y_share_is_read_once(data):
    table = pd.DataFrame(np.c_[data]).add_prefix("v")
    shuffled = dask.delayed(lambda: table.sample(frac=1, ignore_index=True))()
    frame = dd.from_delayed([shuffled], meta=table[:0])
    array = da.from_delayed(shuffled.to_numpy(), table.shape, float)
    for x, y in (frame.iloc[:, :8], frame.iloc[:, 8:]), (array[:, :8], array[:, 8:]):
        assert_allclose(Ridge(0.1).fit(x, y).coef_, Ridge(0.1).fit(*data).coef_)
