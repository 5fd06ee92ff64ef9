import subprocess
import sys

import numpy as np
import pytest


@pytest.fixture
def data():
    """120 rows of 8 inputs and 3 outputs."""
    rng = np.random.default_rng(0)
    x = rng.normal(size=(120, 8))
    return x, x @ rng.normal(size=(8, 3)) + rng.normal(size=(120, 3))


@pytest.fixture
def command(tmp_path):
    """Runs the installed command in a temporary folder."""

    def run(*arguments, check=True):
        line = [sys.executable, "-m", "twolayer", *map(str, arguments)]
        return subprocess.run(line, cwd=tmp_path, capture_output=True, text=True, check=check)

    return run
