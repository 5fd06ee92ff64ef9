"""The papers' half, against NumPy and against the command."""

import json
import re
from pathlib import Path

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import twolayer


def test_the_predicted_bayes_risk_is_the_simulated_one():
    features, signal = 1 / np.arange(1, 121), np.arange(1, 121) ** -1.5
    predicted = twolayer.predicted_risks(
        feature_spectrum=features, signal_spectrum=signal, samples=200, noise_variance=0.3
    )
    data = twolayer.simulate(
        samples=200,
        outputs=2000,
        feature_spectrum=features,
        signal_spectrum="i^-1.5x120",
        noise_variance=0.3,
        rotate=True,
    )
    q = data.rotation
    precision = data.x.T @ data.x + 0.3 * (q / signal) @ q.T
    posterior = np.linalg.solve(precision, data.x.T @ data.y)
    by_hand = features @ (q.T @ (posterior - data.coefficients)) ** 2
    assert data.risk(posterior) == pytest.approx(by_hand.mean())
    # One draw of X moves the risk by about 3%.
    assert predicted["bayes"] == pytest.approx(by_hand.mean(), rel=0.12)
    assert predicted.u_nn == pytest.approx(np.minimum(0.3 / 200, features * signal).sum())


def test_the_curve_is_the_commands(command):
    sizes = {"inputs": 4, "outputs": 3, "hidden": 2, "samples": 50, "noise_sd": 0.5, "trials": 9}
    curve = twolayer.learning_curve(**sizes, n_jobs=2)
    flags = [f"--{name.replace('_', '-')}={value}" for name, value in sizes.items()]
    theirs = json.loads(command("learning-curve", *flags, "--json").stdout)
    for name in ("step", "error", "stderr"):
        assert_array_equal(curve[name], theirs[name])
    with pytest.warns(twolayer.TwolayerWarning, match="not converged"):
        twolayer.learning_curve(**sizes, max_steps=3)


def test_langevin_returns_the_layer_of_its_coefficients():
    data = twolayer.simulate(samples=10, features=15, outputs=12)
    start = np.random.default_rng(0).normal(size=(4, 15))
    fit = twolayer.train(data.x, data.y, steps=20, penalty=0.5, start=start, truth=data)
    hidden = data.x @ fit.first_layer.T
    second = np.linalg.solve(hidden.T @ hidden + 5 * np.eye(4), hidden.T @ data.y)
    assert_allclose(fit.coefficients, fit.first_layer.T @ second, atol=1e-7)
    first = twolayer.criterion(start, data.x, data.y, penalty=0.5)[0]
    assert fit.path["criterion"][0] == pytest.approx(first)
    assert fit.path["risk"][fit.step] == fit.risk == data.risk(fit.coefficients)


def test_weight_decay_shrinks_the_singular_values_of_white_data():
    rng = np.random.default_rng(0)
    x, y = 3 * np.linalg.qr(rng.normal(size=(9, 4)))[0], rng.normal(size=(9, 5))
    left, values, right = np.linalg.svd(x.T @ y / 9, full_matrices=False)
    decay = values[1:3].mean()
    expected = (left * np.maximum(values - decay, 0)) @ right
    for optimiser in ("proximal", "descent"):
        fit = twolayer.train(x, y, optimiser=optimiser, weight_decay=decay)
        assert_allclose(fit.coefficients, expected, atol=1e-7)


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"optimiser": "adam"}, "adam"),
        ({"optimiser": "exact", "steps": 3}, "exact takes no steps"),
        ({"optimiser": "proximal"}, "needs a weight decay"),
        ({"step_size": np.nan}, "step_size is nan"),
        ({"start": np.ones((2, 3))}, "the width of the first layer is 3"),
        ({"held_out": (np.ones((2, 3)), np.ones((2, 3)))}, "held-out inputs is 3"),
        ({"truth": twolayer.simulate(samples=3, features=2, outputs=2)}, "the truth has"),
    ],
)
def test_a_bad_training_is_named(data, settings, message):
    with pytest.raises(ValueError, match=message):
        twolayer.train(*data, **settings)


def test_bad_spectra_are_named():
    with pytest.raises(ValueError, match="signal_spectrum: a variance is -1"):
        twolayer.predicted_risks([1, 1], [1, -1], 5)
    with pytest.raises(ValueError, match="disagree: 3 against 4"):
        twolayer.simulate(feature_spectrum="1x3", features=4)


def test_the_page_for_researchers_runs():
    text = (Path(__file__).parents[2] / "docs/research.md").read_text(encoding="utf-8")
    names = {}
    for block in re.findall(r"```python\n(.*?)```", text, re.DOTALL):
        exec(block, names)
    assert names["risks"]["descent"] < names["risks"]["langevin"]
