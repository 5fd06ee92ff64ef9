"""Writes the simulated tables of the four studies into the current folder."""

import numpy as np
import pandas as pd
from numpy.random import Generator
from numpy.typing import NDArray
from scipy.signal import lfilter

Array = NDArray[np.float64]


def names(prefix: str, count: int) -> list[str]:
    return [f"{prefix}{number}" for number in range(1, count + 1)]


def bell(positions: Array, centre: Array | float, width: float) -> Array:
    return np.exp(-0.5 * ((positions - centre) / width) ** 2)


def meat(rng: Generator) -> None:
    """Absorbance by Beer's law, under scatter, with a water band that shifts from batch to batch."""
    batch = np.repeat(np.arange(20), 8)
    rows, wavelengths = len(batch), np.arange(850.0, 1050.0, 2.0)
    fat = rng.uniform(8, 28, rows)
    protein = 20 - 0.2 * fat + rng.normal(0, 1.5, rows)
    water = 98 - fat - protein + rng.normal(0, 0.7, rows)
    starch = 12.0 * (np.arange(rows) == rows - 5)
    warmth = rng.normal(0, 0.8, 20)[batch, None]
    bands = (
        np.outer(fat, bell(wavelengths, 930, 12) + 0.4 * bell(wavelengths, 1038, 16))
        + np.outer(protein, 0.5 * bell(wavelengths, 908, 14) + 0.6 * bell(wavelengths, 1018, 18))
        + water[:, None] * bell(wavelengths, 974 + warmth, 26)
        + np.outer(starch, 0.6 * bell(wavelengths, 990, 9))
    )
    baseline = rng.normal(2.6, 0.12, (rows, 1)) + 0.001 * (wavelengths - 850)
    absorbance = baseline + rng.normal(0.01, 0.001, (rows, 1)) * bands
    absorbance += rng.normal(0, 0.003, absorbance.shape)
    assays = np.c_[fat, protein, water] + rng.normal(0, 0.3, (rows, 3))

    table = pd.DataFrame(absorbance.round(4), names("S", rows), wavelengths.astype(int))
    table.insert(0, "batch", np.array(names("B", 20))[batch])
    table[["fat", "protein", "water"]] = assays.round(1)
    table[batch < 16].to_csv("meat.csv", index_label="sample")
    table[batch >= 16].to_csv("meat_new.csv", index_label="sample")


def breeding(rng: Generator) -> None:
    """Inbred families with one parent in common. Yield is partly beyond what markers explain."""
    family = np.repeat(np.arange(12), 25)
    lines, markers, trials = len(family), 60, 6
    # Each chromosome has 10 markers, and a new one starts from either parent.
    crossover = np.where(np.arange(markers) % 10 == 0, 0.5, 0.1)
    from_own_parent = np.cumsum(rng.random((lines, markers)) < crossover, axis=1) % 2
    genotypes = 2.0 * from_own_parent * (rng.random((12, markers)) < 0.5)[family]
    effects = rng.normal(0, 0.13, (markers, 1)) + rng.normal(0, 0.04, (markers, trials))
    unmarked = rng.normal(0, 0.6, (12, 1))[family] + rng.normal(0, 0.6, (lines, 1))
    merit = genotypes @ effects + unmarked + rng.normal(0, 0.6, (lines, trials))
    yields = rng.uniform(3, 4.5, trials) + 0.3 * merit
    genotypes[rng.random(genotypes.shape) < 0.03] = np.nan
    yields[rng.random(yields.shape) < 0.25] = np.nan

    table = pd.DataFrame(genotypes, names("L", lines), names("snp_", markers)).astype("Int8")
    table.insert(0, "family", np.array(names("F", 12))[family])
    table[names("trial_", trials)] = yields.round(2)
    table.to_csv("lines.csv", index_label="line")


def imaging(rng: Generator) -> None:
    """A slice of 12 × 12 voxels, with one patch that follows sound and one that follows motion."""
    runs, scans, side = 12, 50, 12
    stimuli = lfilter([1], [1, -0.3], rng.normal(size=(runs, scans, 8)), axis=1)
    delayed = lfilter([0, 0.5, 1, 0.5], [1], stimuli, axis=1)
    row, column = np.divmod(np.arange(side * side, dtype=float), side)
    response = rng.normal(size=(runs, scans, side * side))
    response = lfilter([1], [1, -0.3], response, axis=1)
    for block, (top, left) in (slice(0, 4), (3, 3)), (slice(4, 8), (8, 7.5)):
        patch = bell(np.hypot(row - top, column - left), 0, 2.2)
        tuning = rng.normal(size=(4, side * side))
        tuning *= 0.6 * patch * (patch > 0.3) / np.linalg.norm(tuning, axis=0)
        response += delayed[..., block] @ tuning

    features = names("sound_", 4) + names("motion_", 4)
    table = pd.DataFrame(stimuli.reshape(-1, 8).round(3), columns=features)
    table.insert(0, "run", np.repeat(names("R", runs), scans))
    table.to_csv("film.csv", index=False)
    bold = pd.DataFrame(response.reshape(len(table), -1).round(3), columns=names("v", side * side))
    bold.to_csv("bold.csv", index=False)


def neurons(rng: Generator) -> None:
    """Spike counts. Six signals drive the first area, and only the two weakest reach the second."""
    trials, bins = 240, 5
    stimulus = np.arange(trials) % 3
    signals = rng.normal(0, 0.5, (trials, 1, 6)) + rng.normal(0, 0.5, (trials, bins, 6))
    angle = 2 * np.pi * stimulus / 3
    signals[..., 4:] += 1.2 * np.c_[np.cos(angle), np.sin(angle)][:, None]
    signals = signals.reshape(-1, 6)
    first = 8 + (signals * [2, 1.8, 1.6, 1.4, 0.7, 0.6]) @ rng.normal(size=(6, 40))
    second = 8 + signals[:, 4:] @ rng.normal(size=(2, 25))
    counts = rng.poisson(np.c_[first, second].clip(0))

    table = pd.DataFrame(counts, columns=names("v1_", 40) + names("v2_", 25))
    table.insert(0, "trial", np.repeat(names("T", trials), bins))
    table.insert(1, "stimulus", np.repeat(np.array(["grating", "noise", "scene"])[stimulus], bins))
    table.to_csv("spikes.csv", index=False)


if __name__ == "__main__":
    for study in meat, breeding, imaging, neurons:
        study(np.random.default_rng(0))
