"""What `help` says of each estimator, and what a wrong keyword is told."""

import inspect
import re

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from sklearn import linear_model
from sklearn.pipeline import make_pipeline

import twolayer
from twolayer import PCR, PLS, Auto, Criterion, Nonlinear, ReducedRank, Ridge
from twolayer._docstrings import sections

KINDS = [Auto, Nonlinear, Ridge, ReducedRank, Criterion, PLS, PCR]


def entries(kind, heading):
    """The name and the type of each entry under a heading, in order."""
    return re.findall(r"^(\w+) : (.*)\n    \S", sections(kind.__doc__)[heading], re.MULTILINE)


@pytest.mark.parametrize("kind", KINDS)
def test_the_docstring_has_the_parameters_and_defaults_of_the_signature(kind):
    parameters = inspect.signature(kind).parameters
    listed = entries(kind, "Parameters")
    assert [name for name, _ in listed] == list(parameters)
    for name, described in listed:
        default = parameters[name].default
        assert described.endswith("optional" if default is None else f"default={default}")


@pytest.mark.parametrize("kind", KINDS)
def test_the_docstring_has_the_attributes_of_a_fit(data, kind):
    model = kind().fit(pd.DataFrame(data[0], columns=list("abcdefgh")), data[1])
    names = [name for name in dir(model) if re.fullmatch("[a-z].*_", name)]
    found = [name for name in names if hasattr(model, name)]
    assert sorted(name for name, _ in entries(kind, "Attributes")) == found


@pytest.mark.parametrize(
    ("kind", "keyword", "advice"),
    [
        (Ridge, "alpha", "use penalty, which is scikit-learn's alpha divided by the number of"),
        (Ridge, "alphas", "use penalty, which"),
        (Ridge, "penality", "use penalty$"),
        (Ridge, "solver", "no solver to set"),
        (Ridge, "n_components", "use PLS, PCR or ReducedRank, with rank"),
        (PLS, "n_components", "use rank$"),
        (PCR, "ncomponents", "use rank$"),
        (ReducedRank, "normalize", "use scale$"),
        (Criterion, "lag", "use lags$"),
        (Auto, "alpha", "use Ridge, ReducedRank or Criterion, with penalty, which"),
        (Auto, "scale", "decides the scaling itself"),
        (Auto, "sample_weight", "pass it to fit"),
        (Nonlinear, "seed", "use random_state$"),
        (Nonlinear, "kernel", "its parameters are .*covariates"),
    ],
)
def test_a_wrong_keyword_is_told_the_right_one(kind, keyword, advice):
    message = f"^{kind.__name__} has no parameter '{keyword}'; .*{advice}"
    with pytest.raises(TypeError, match=message):
        kind(**{keyword: 1})
    model = kind()
    with pytest.raises(ValueError, match=message):
        model.set_params(verbose=True, **{keyword: 1})
    assert model.get_params() == kind().get_params()


def test_the_advice_on_alpha_gives_scikit_learns_fit(data):
    x, y = data
    pipeline = make_pipeline(Ridge())
    with pytest.raises(ValueError, match="alpha divided by the number of rows"):
        pipeline.set_params(ridge__alpha=30)
    ours = pipeline.set_params(ridge__penalty=30 / len(x)).fit(x, y)
    assert_allclose(ours.predict(x), linear_model.Ridge(alpha=30).fit(x, y).predict(x))


def test_the_frames_have_the_signs_and_the_order_of_the_printed_tables(data):
    result = twolayer.evaluate(Auto(blocks={"a": [0, 1, 2], "b": slice(3, 8)}), *data)
    methods, outputs = result.to_frame(), result.to_frame(by_output=True).loc["auto"]
    tables = [text.splitlines()[1:] for text in str(result).replace("±", "").split("\n\n")[1:]]
    for frame, lines, decimals in (methods, tables[0], 4), (outputs, tables[1], 3):
        for (name, row), line in zip(frame.iterrows(), lines[: len(frame)], strict=True):
            printed = np.array(line.split()[1:], dtype=float)
            assert line.split()[0] == name
            assert_allclose(row.iloc[: len(printed)], printed, rtol=0, atol=0.51 / 10**decimals)
    assert methods.loc["mean", "difference"] < -0.5
    assert list(outputs)[:4] == ["r2", "rmse", "r2_a", "r2_b"]


def test_names_in_place_of_known_values_are_told_what_to_give(data):
    x, y = data[0], pd.DataFrame(data[1], columns=["u", "v", "w"])
    model = Ridge().fit(x, y)
    with pytest.raises(ValueError, match=r"measured values, such as y\[names\]"):
        model.predict(x, known=["u"])
    assert_allclose(model.predict(x, known=y[["u"]])[:, 0], y["u"])


def test_constant_outputs_have_no_score_in_the_frame_either(data):
    result = twolayer.evaluate(Ridge(), data[0], np.ones((120, 2)), baselines=["mean"])
    assert "nothing to compare" in str(result) and result.to_frame().isna().all(axis=None)


def test_methods_and_functions_name_the_right_keyword_too(data):
    model = Ridge().fit(*data)
    for advice, call in [
        (
            "^fit has no parameter 'weights'; use sample_weight$",
            lambda: model.fit(*data, weights=1),
        ),
        (r"as in Ridge\(cv=", lambda: model.fit(*data, cv=3)),
        ("use cv$", lambda: twolayer.evaluate(model, *data, folds=3)),
        (r"as in Ridge\(split=", lambda: twolayer.evaluate(model, *data, split="blocks")),
        ("use level, which is 1 - alpha$", lambda: model.predict_interval(data[0], alpha=0.1)),
        ("use level$", lambda: twolayer.significance(model, *data, alpha=0.1)),
        ("use Y$", lambda: twolayer.dask.fit(model, data[0], y=data[1])),
        ("use sample_weight", lambda: twolayer.significance(model, *data, weights=None)),
    ]:
        with pytest.raises(TypeError, match=advice):
            call()


def test_a_warning_points_at_the_callers_line(data):
    with pytest.warns(twolayer.TwolayerWarning) as caught:
        Ridge().fit(*data).score(100 * data[0], data[1])
    assert {warning.filename for warning in caught} == {__file__}
