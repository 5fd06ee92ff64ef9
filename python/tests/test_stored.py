"""Arrays are read as they are stored, and their form changes no answer."""

import tracemalloc

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy import sparse

from twolayer import PLS, Auto, Ridge

RANDOM = np.random.default_rng(0)
X = 1.0 * (RANDOM.random((150, 40)) < 0.08)
Y = X @ RANDOM.normal(size=(40, 3)) + RANDOM.normal(size=(150, 3))
TYPES = ["?", "i1", "u1", "i2", "u2", "i4", "u4", "i8", "u8", "f2", "f4", ">f8", ">i2", "g"]
FORMATS = [
    sparse.csr_array,
    sparse.csc_matrix,
    sparse.coo_array,
    sparse.lil_array,
    sparse.bsr_array,
]


def untidy():
    """Each row runs backwards, and each value comes in two parts."""
    tidy = sparse.csr_array(X[:, ::-1])
    values = np.c_[tidy.data + 2, np.full(tidy.nnz, -2)].ravel()
    return sparse.csr_array((values, np.repeat(39 - tidy.indices, 2), 2 * tidy.indptr), X.shape)


def assert_as_doubles(form):
    for kind in Auto, Ridge, PLS:
        found, expected = kind().fit(form, Y), kind().fit(X, Y)
        assert_allclose(found.predict_interval(form), expected.predict_interval(X), atol=1e-7)
        assert_allclose(found.transform(form), expected.transform(X), atol=1e-7)


@pytest.mark.parametrize("dtype", TYPES)
def test_every_real_type_in_either_order(dtype):
    assert_as_doubles(X.astype(dtype, order="CF"[TYPES.index(dtype) % 2]))


@pytest.mark.parametrize("kind", FORMATS)
def test_every_sparse_format(kind):
    assert_as_doubles(kind(X.astype("f4")))


def test_unsorted_and_repeated_entries_are_read_and_left_as_they_are():
    form = untidy()
    assert_as_doubles(form)
    assert form.nnz == 2 * X.sum() and not form.has_sorted_indices


def test_a_mapped_array_is_not_copied(tmp_path):
    np.save(tmp_path / "x.npy", RANDOM.integers(0, 3, (400, 5000), np.int8))
    x, y = np.load(tmp_path / "x.npy", mmap_mode="r"), RANDOM.normal(size=400).astype("f4")
    tracemalloc.start()
    model = Ridge(1.0).fit(x, y)
    predictions = model.predict(x)
    _, peak = tracemalloc.get_traced_memory()
    tracemalloc.stop()
    assert peak < x.nbytes / 4
    assert_allclose(predictions, x @ model.coef_ + model.intercept_, atol=1e-10)


@pytest.mark.parametrize(("dtype", "value"), [("?", True), ("u1", 200), ("i2", 3)])
@pytest.mark.parametrize("kind", [sparse.csr_array, sparse.csc_matrix])
def test_repeated_entries_add_up_in_their_own_type(kind, dtype, value):
    tidy = kind(X)
    indices = tidy.indices.copy()
    indices[tidy.indptr[1:][np.diff(tidy.indptr) > 1] - 1] = indices[
        tidy.indptr[:-1][np.diff(tidy.indptr) > 1]
    ]
    form = kind((np.full(tidy.nnz, value, dtype), indices, tidy.indptr), X.shape)
    assert_allclose(Ridge(0.1).fit(form, Y).coef_, Ridge(0.1).fit(form.toarray(), Y).coef_)
    assert form.nnz == tidy.nnz


@pytest.mark.parametrize("kind", FORMATS)
def test_a_sparse_matrix_may_hold_levels_and_groups(kind):
    x = np.c_[np.arange(150) // 10, np.resize([0, 7, 2.5, np.nan], 150), np.resize([4, 3], 150), X]
    options = {"groups": 0, "categorical": [1, 2], "lags": [0, 1]}
    found, expected = (Ridge(**options).fit(form, Y) for form in (kind(x), x))
    assert found.feature_names_ == expected.feature_names_
    assert_allclose(found.predict(kind(x[1:3])), expected.predict(x[1:3]), atol=1e-9)


def test_masked_bytes_are_not_widened_to_doubles():
    x = np.ma.masked_equal(RANDOM.integers(-1, 99, (20_000, 20), np.int8), -1)
    y = RANDOM.normal(size=20_000)
    tracemalloc.start()
    model = Ridge(1.0).fit(x, y)
    _, peak = tracemalloc.get_traced_memory()
    tracemalloc.stop()
    assert peak < 4 * x.nbytes
    assert_allclose(model.coef_, Ridge(1.0).fit(x.astype(float).filled(np.nan), y).coef_)


def test_what_needs_dense_rows_is_refused_and_works_on_them():
    x, option = X + (np.arange(40) == 1), {"preprocess": "snv"}
    with pytest.raises(ValueError, match="sparse"):
        Ridge(**option).fit(sparse.csr_array(x), Y)
    assert Ridge(**option).fit(x, Y).score(x, Y) > 0.5


def test_a_problem_beyond_the_memory_is_refused_with_its_size():
    x = sparse.eye_array(500_000, format="csr")
    with pytest.raises((MemoryError, ValueError), match=r"needs about \d+\.\d GB"):
        Ridge().fit(x, np.arange(500_000.0))


def test_a_few_rows_of_very_many_outputs_are_predicted_in_parts():
    rng = np.random.default_rng(0)
    x, y = rng.normal(size=(12, 600)), rng.normal(size=(12, 2001))
    model = Ridge(0.1).fit(x, y)
    for rows in x[:1], x[:3]:
        assert_allclose(model.predict(rows), rows @ model.coef_.T + model.intercept_, atol=1e-10)
