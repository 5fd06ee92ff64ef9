"""The outputs that are known of new rows."""

from typing import Any

import numpy as np

from twolayer import _cells, _index, _labels, _native
from twolayer._columns import Finder
from twolayer._convert import Numbers
from twolayer._labels import Names


class OutputFinder(Finder):
    """Finds outputs, whose names a model keeps only as text. 900.0 is the name 900."""

    def __init__(self, outputs: Names | None, n_outputs: int) -> None:
        names = [] if outputs is None else outputs.texts
        super().__init__(n_outputs, names)
        self.by_key = Finder(n_outputs, _native.canonical_keys(names)).by_name

    def named(self, item: Any) -> list[int] | None:
        name = _labels.text(item)
        return self.by_name.get(name) or self.by_key.get(_native.canonical_keys([name])[0])


def _places(names: Names | None, outputs: Names | None, n_outputs: int) -> list[int] | None:
    """The place of each of these columns among the outputs, or None if they pair by position."""
    if names is None or outputs is None or names.texts == outputs.texts:
        return None
    finder, places = OutputFinder(outputs, n_outputs), []
    for name in names.texts:
        found = finder.named(name)
        if found is None and names.is_default:
            return None
        if found is None:
            raise ValueError(f"known has {name!r}, which is none of the outputs")
        if len(found) > 1:
            raise ValueError(
                f"several outputs are named {name!r}; give known a column for every output"
            )
        places += found
    if len(set(places)) < len(places):
        raise ValueError("known has an output twice")
    return places


def values(known: Any, X: Any, outputs: Names | None, n_outputs: int) -> Numbers:
    """A column for every output, with NaN where it is not known. A frame may have only some."""
    if isinstance(known, str) or (isinstance(known, list) and str in map(type, known)):
        raise ValueError("here known takes the measured values, such as y[names], and not names")
    if hasattr(known, "items") and not hasattr(known, "shape"):
        raise ValueError("known takes an array or a frame; pass pandas.DataFrame(known)")
    given, places = _cells.outputs(known)[0], _places(Names.of(known), outputs, n_outputs)
    _index.check_known(X, known)
    if places is None:
        return given
    every = np.full((len(given), n_outputs), np.nan)
    every[:, places] = given
    return every


def columns(known: Any, outputs: Names | None, n_outputs: int) -> list[int] | str | None:
    """The outputs that would be known, by their positions; or "half", or None."""
    is_named_half = outputs is not None and "half" in outputs.texts
    if known is None or (isinstance(known, str) and known == "half" and not is_named_half):
        return known
    if len(getattr(known, "shape", ())) > 1:
        raise ValueError(
            'here known says which outputs are known: their names or positions, or "half"'
        )
    return list(dict.fromkeys(OutputFinder(outputs, n_outputs).find(known, "known")))
