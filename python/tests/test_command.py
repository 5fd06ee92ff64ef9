"""Python beside the command."""

import json
import subprocess
import sys

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import twolayer


@pytest.fixture
def files(data, tmp_path):
    for name, values in zip("xy", data, strict=True):
        np.save(tmp_path / f"{name}.npy", values)
    return "x.npy", "y.npy"


@pytest.mark.parametrize(
    ("method", "kind"),
    [("auto", twolayer.Auto), ("nonlinear", twolayer.Nonlinear), ("ridge", twolayer.Ridge)],
)
def test_the_same_bits_and_the_same_files(data, files, command, tmp_path, method, kind):
    command("fit", *files, "-o", "theirs", "--method", method, "--seed", 3)
    model = kind(random_state=3).fit(*data)
    model.save(tmp_path / "ours")
    assert (tmp_path / "ours").read_bytes() == (tmp_path / "theirs").read_bytes()
    command("predict", "ours", "x.npy", "-o", "predicted.npy")
    loaded = twolayer.load(tmp_path / "theirs")
    assert type(loaded) is kind
    assert_array_equal(loaded.predict(data[0]), np.load(tmp_path / "predicted.npy"))


def test_evaluate_prints_converts_and_shows(data, files, command):
    result = twolayer.evaluate(twolayer.Auto(), *data)
    theirs = json.loads(command("evaluate", *files, "--json").stdout)
    assert result.record["methods"] == theirs["methods"]
    assert str(result).strip() == command("evaluate", *files).stdout.strip()
    assert result.to_frame().loc["mean", "r2"] < 0 < result.to_frame().loc["auto", "r2"]
    assert result.to_frame(by_output=True).shape == (18, 2)
    assert "&lt;svg" in result._repr_html_()


def test_errors_have_the_commands_words(data, files, command):
    refused = command("fit", *files, "-o", "m", "--method", "pls", "--rank", 99, check=False)
    with pytest.raises(ValueError, match="rank") as raised:
        twolayer.PLS(99).fit(*data)
    assert refused.returncode == 1
    assert str(raised.value) in refused.stderr


def test_the_criterion_is_the_papers_formula(data):
    (x, y), w = data, np.random.default_rng(1).normal(size=(2, 8))

    def literal(w):
        hidden = x @ w.T
        covariance = hidden.T @ hidden / len(x)
        second = np.linalg.solve(covariance + np.eye(2), hidden.T @ y / len(x))
        dof = np.trace(np.linalg.solve(covariance + np.eye(2), covariance))
        return np.mean((y - hidden @ second) ** 2) + (second**2).sum() / 3 + 2 * dof / len(x)

    value, gradient = twolayer.criterion(w, x, y)
    assert value == pytest.approx(literal(w))
    step = 1e-6 * np.ones_like(w)
    assert_allclose(2 * (gradient * step).sum(), literal(w + step) - literal(w - step), rtol=1e-5)


def test_the_command_does_not_wait_for_scikit_learn():
    code = "import sys, twolayer.__main__; sys.exit('sklearn' in sys.modules)"
    assert subprocess.run([sys.executable, "-c", code], check=False).returncode == 0
