"""The baselines of `evaluate`."""

import pytest

import twolayer


def errors(data, **options):
    record = twolayer.evaluate(twolayer.Auto(), *data, **options).record
    return {method["method"]: method["relative_error"] for method in record["methods"]}


@pytest.mark.parametrize(
    ("baselines", "expected"),
    [
        ([], ["auto"]),
        ("pcr", ["auto", "pcr"]),
        (("pls", "ridge"), ["auto", "pls", "ridge"]),
        (["MEAN", "Reduced-Rank", "mean"], ["auto", "mean", "reduced-rank"]),
    ],
)
def test_only_those_named_are_scored_and_their_scores_stay_the_same(data, baselines, expected):
    some, of_all = errors(data, baselines=baselines), errors(data)
    assert list(some) == expected
    assert some == pytest.approx({name: of_all[name] for name in expected}, abs=1e-8)


def test_an_estimator_alone_still_has_its_table_and_its_report(data):
    result = twolayer.evaluate(twolayer.Auto(), *data, baselines=[])
    assert list(result.to_frame().index) == ["auto"]
    assert "auto" in repr(result) and "baselines=[]" in result.html


def test_an_unknown_name_is_refused_with_the_known_ones(data):
    with pytest.raises(ValueError, match="lasso.*ridge, reduced-rank, pls, pcr, mean"):
        errors(data, baselines=["ridge", "lasso"])
