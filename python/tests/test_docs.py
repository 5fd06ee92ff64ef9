"""The Python in the README and the manual runs, and prints what the pages show.

A block marked `output` shows what the Python before it prints. With UPDATE_DOCS=1, the tests rewrite
those blocks and the studies' pictures.
"""

import os
import re
import runpy
import subprocess
import sys
from pathlib import Path

import matplotlib
import numpy as np
import pytest
from PIL import Image

ROOT = Path(__file__).parents[2]
IS_UPDATING = os.environ.get("UPDATE_DOCS") == "1"
EXAMPLE = re.compile(r"```python\n(?P<code>.*?)```\n(\n```output\n(?P<shown>.*?)```)?", re.DOTALL)
DECIMAL = re.compile(r"([-+]?\d+\.\d+)")

matplotlib.use("Agg")


def agree(printed, shown):
    """Whether two texts are the same, but for spacing and the rounding of a last digit."""
    ours, theirs = (DECIMAL.split(text) for text in (printed, shown))
    if [text.split() for text in ours[::2]] != [text.split() for text in theirs[::2]]:
        return False
    return all(
        abs(float(found) - float(written)) < 1.5 / 10 ** len(written.partition(".")[2])
        for found, written in zip(ours[1::2], theirs[1::2], strict=True)
    )


@pytest.fixture
def run_page(tmp_path, monkeypatch, capsys):
    """Runs the Python of a page in an empty folder, and returns the names that it defines."""
    monkeypatch.chdir(tmp_path)

    def run(page):
        text, names = (ROOT / page).read_text(encoding="utf-8"), {}

        def run_example(example):
            exec(example["code"], names)
            printed = capsys.readouterr().out.rstrip("\n") + "\n"
            if example["shown"] is None:
                return example[0]
            assert IS_UPDATING or agree(printed, example["shown"]), f"{page} prints\n{printed}"
            return f"```python\n{example['code']}```\n\n```output\n{printed}```"

        updated = EXAMPLE.sub(run_example, text)
        if IS_UPDATING:
            (ROOT / page).write_text(updated, encoding="utf-8")
        return names

    return run


@pytest.fixture
def run_study(run_page):
    """Runs a study on its simulated files, in Python and then from the shell."""

    def run(name, simulation):
        runpy.run_path(ROOT / "docs/studies/simulate.py")[simulation](np.random.default_rng(0))
        page = ROOT / f"docs/studies/{name}.md"
        names = run_page(page)
        with Image.open(f"{name}.png") as picture:
            assert len(picture.getcolors(1 << 24)) > 100
            if IS_UPDATING:
                small = picture.convert("RGB").quantize(255, Image.Quantize.MAXCOVERAGE, dither=0)
                small.save(page.with_suffix(".png"), optimize=True)
        for line in re.findall("^twolayer .*", page.read_text(encoding="utf-8"), re.MULTILINE):
            subprocess.run([sys.executable, "-m", *line.split()], check=True)
        return names

    return run


@pytest.mark.parametrize(
    "page", ["README.md", "docs/python.md", "docs/intervals.md", "docs/dask.md"]
)
def test_the_examples_give_intervals(run_page, page):
    names = run_page(page)
    assert (names["lower"] < names["upper"]).all()


@pytest.mark.parametrize("page", ["auto", "factors", "significance", "partial", "large"])
def test_the_examples_print_what_the_page_shows(run_page, page):
    assert run_page(f"docs/{page}.md")


def test_the_examples_of_scikit_learn_agree_with_it(run_page):
    names = run_page("docs/scikit-learn.md")
    for kind in "ridge", "pls":
        ours, theirs = (names[f"{whose}_{kind}"].predict(names["X"]) for whose in ("our", "their"))
        np.testing.assert_allclose(ours, theirs, atol=1e-8)


def test_the_score_of_a_new_batch_is_the_lower(run_page):
    names = run_page("docs/scores.md")
    seen, new = (names[name].to_frame().loc["auto", "r2"] for name in ("seen", "new"))
    assert new < seen


def test_nonlinear_finds_what_auto_cannot(run_page):
    scores = run_page("docs/nonlinear.md")["scores"]
    assert scores["auto"] < 0.5 < scores["nonlinear"]


def test_the_calibration_flags_the_adulterated_sample(run_study):
    names = run_study("spectra", "meat")
    assert list(names["new"].index[names["outside"]]) == ["S156"]


def test_the_breeder_gets_three_scores_in_order(run_study):
    scores = run_study("breeding", "breeding")["scores"]
    means = [np.mean(scores[name]) for name in ("new families", "new lines", "tested lines")]
    assert means == sorted(means)


def test_the_discoveries_are_the_simulated_patches(run_study):
    found = run_study("voxels", "imaging")["found"]
    row, column = np.divmod(np.arange(144), 12)
    for name, (top, left) in {"sound": (3, 3), "motion": (8, 7.5)}.items():
        patch = np.exp(-0.5 * (np.hypot(row - top, column - left) / 2.2) ** 2) > 0.3
        assert found[name][patch].mean() > 0.9 and patch[found[name]].mean() > 0.85


def test_two_dimensions_link_the_neurons(run_study):
    assert run_study("neurons", "neurons")["tests"].rank == 2


def test_every_link_between_pages_leads_to_a_file_and_a_heading():
    def prose(page):
        return re.sub("```.*?```", "", page.read_text(encoding="utf-8"), flags=re.DOTALL)

    def anchors(page):
        headings = re.findall("^#+ (.*)", prose(page), re.MULTILINE)
        return {re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings}

    broken = []
    for page in [*ROOT.glob("*.md"), *ROOT.glob("docs/**/*.md")]:
        for path, anchor in re.findall(r"\]\((?!https?:)([^)#\s]*)#?([^)\s]*)\)", prose(page)):
            target = page.parent / path if path else page
            if not target.exists() or (anchor and anchor not in anchors(target)):
                broken.append(f"{page.name}: {path}#{anchor}")
    assert not broken, "\n".join(broken)
