#!/usr/bin/env bash
# Runs the Rust and the Python tests. It needs Rust 1.95, a C compiler and Python 3.11 or later.
set -euo pipefail
cd "$(dirname "$0")"

INSTA_UPDATE=no cargo test --workspace

python3 -m venv target/python
target/python/bin/pip install --quiet --no-compile -r python/requirements.txt
# The dev profile reuses what the tests have built.
VIRTUAL_ENV="$PWD/target/python" target/python/bin/maturin develop --quiet
target/python/bin/pytest --quiet --numprocesses auto --maxprocesses 4 --dist loadfile
