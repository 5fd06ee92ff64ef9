"""Known outputs and gaps in X, as Python hands them on."""

import pickle

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import twolayer
from twolayer import Auto, Ridge


@pytest.fixture
def frames():
    """Outputs whose errors share a cause that the inputs do not show."""
    rng = np.random.default_rng(0)
    labels = pd.Index([f"line{row}" for row in range(200)])
    x = pd.DataFrame(rng.normal(size=(200, 4)), labels, list("abcd"))
    y = x.to_numpy() + rng.normal(size=(200, 1)) + 0.2 * rng.normal(size=(200, 4))
    return x, pd.DataFrame(y, labels, list("stuv"))


def test_known_frames_pair_by_name_and_by_label(frames):
    x, y = frames
    model, masked = Ridge().fit(x, y), y.to_numpy(copy=True)
    masked[:, [0, 2]] = np.nan
    informed = model.predict(x, known=y[["v", "t"]])
    assert_array_equal(informed, model.predict(x, known=masked))
    assert np.std(informed[:, 0] - y["s"]) < 0.3 * np.std(model.predict(x)[:, 0] - y["s"])
    lower, upper = model.predict_interval(x, known=masked)
    assert_array_equal(lower[:, 1], y["t"])
    assert (lower[:, 0] < informed[:, 0]).all() and (informed[:, 0] < upper[:, 0]).all()

    shuffled = y[["t"]].iloc[::-1]
    with pytest.raises(ValueError, match=r"known\.reindex\(X\.index\)"):
        model.predict(x, known=shuffled)
    assert_array_equal(model.predict(x, known=shuffled.reindex(x.index))[:, 1], y["t"])


@pytest.mark.parametrize(
    ("known", "words"),
    [
        (lambda y: y.add_suffix("!"), "none of the outputs"),
        (lambda y: y[["s", "s"]], "twice"),
        (lambda y: ["s"], r"such as y\[names\]"),
        (lambda y: y.to_numpy()[:, :2], "columns of known outputs"),
        (lambda y: y * np.inf, "inf"),
    ],
)
def test_known_outputs_that_do_not_suit_are_refused(frames, known, words):
    x, y = frames
    with pytest.raises(ValueError, match=words):
        Ridge().fit(x, y).predict(x, known=known(y))


def test_scores_say_what_known_outputs_are_worth(frames):
    x, y = frames
    model = Ridge().fit(x, y)
    worth = model.scores(x, y, known=["s", "t"])["known"]
    errors = model.predict(x, known=y[["s", "t"]])[:, 2:] - y[["u", "v"]]
    assert_allclose(worth["r2"][2:], 1 - (errors**2).mean() / y[["u", "v"]].var(ddof=0))
    assert twolayer.evaluate(Ridge(), x, y, known="half").record["known"]["error_ratio"] < 0.2
    with pytest.raises(ValueError, match="their names or positions"):
        model.scores(x, y, known=y)


def test_the_training_gaps_are_filled(frames):
    x, y = frames
    is_gap = np.arange(800).reshape(200, 4) % 7 == 0
    filled = Auto().fit(x, y.mask(is_gap)).filled_
    assert_array_equal(filled[~is_gap], y.to_numpy()[~is_gap])
    assert np.std(filled[is_gap] - y.to_numpy()[is_gap]) < 0.4


def test_every_kind_of_gap_in_x_is_one_and_the_model_keeps_its_fill(frames, tmp_path):
    x, y = frames
    is_gap = np.arange(800).reshape(200, 4) % 13 == 0
    gappy = x.mask(is_gap)
    model = Ridge().fit(gappy, y)
    assert model.record_["missing_inputs"] == is_gap.sum()
    for form in np.ma.array(x.to_numpy(), mask=is_gap), gappy.astype("Float64"):
        assert_allclose(Ridge().fit(form, y).coef_, model.coef_, atol=1e-12)

    model.save(tmp_path / "model")
    known = y[["s"]]
    for other in twolayer.load(tmp_path / "model"), pickle.loads(pickle.dumps(model)):
        assert_array_equal(other.predict(gappy, known=known), model.predict(gappy, known=known))
    with pytest.raises(ValueError, match='"a"'):
        Ridge().fit(x, y).predict(gappy)


@pytest.mark.parametrize("is_numbered", [False, True])
@pytest.mark.parametrize("rows", [slice(5, 15), slice(20, 30), slice(4), slice(None)])
def test_known_outputs_of_other_rows_are_refused(frames, is_numbered, rows):
    x, y = (frame.reset_index(drop=True) if is_numbered else frame for frame in frames)
    model, new, known = Ridge().fit(x, y), x[:10], y[["s"]][rows]
    with pytest.raises(ValueError, match=r"known\.reindex\(X\.index\)"):
        model.predict(new, known=known)
    expected = y[:10].where(y[:10].isin(known)).to_numpy()
    assert_array_equal(
        model.predict(new, known=known.reindex(new.index)), model.predict(new, known=expected)
    )


def test_known_outputs_without_labels_pair_by_position(frames):
    x, y = frames
    model = Ridge().fit(x, y)
    assert_array_equal(model.predict(x, known=y.reset_index(drop=True)), y)


@pytest.mark.parametrize(
    "names",
    [
        pd.RangeIndex(4),
        [3, 2, 1, 0],
        [1, 2, 3, 4],
        [900, 910, 920, 930],
        pd.MultiIndex.from_product([["nir", "mir"], [1, 2]]),
    ],
)
def test_outputs_are_found_by_names_of_any_type(frames, names, tmp_path):
    x, y = frames
    twin, named = Ridge(0.1).fit(x, y), y.set_axis(names, axis=1)
    model = Ridge(0.1).fit(x, named)
    model.save(tmp_path / "model")
    second, is_ambiguous = names[1], names[1] == 2
    for fitted in model, twolayer.load(tmp_path / "model"):
        assert_array_equal(fitted.predict(x, known=named.iloc[:, ::-1]), y)
        assert_array_equal(
            fitted.predict(x, known=named[[second]]), twin.predict(x, known=y[["t"]])
        )
        with pytest.raises(ValueError, match="same order"):
            fitted.score(x, named.iloc[:, ::-1])
        if is_ambiguous:
            with pytest.raises(ValueError, match="ambiguous"):
                fitted.score(x, named, known=[second])
        known = [str(second) if is_ambiguous else second]
        assert fitted.score(x, named, known=known) == twin.score(x, y, known=["t"])
