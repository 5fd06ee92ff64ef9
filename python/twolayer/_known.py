"""The outputs that are known of new rows."""

from typing import Any

import numpy as np

from twolayer import _cells, _labels, _native
from twolayer._convert import Numbers
from twolayer._labels import Names


def _places(names: list[str], outputs: Names | None) -> list[int]:
    """The place of each of these names among the outputs'."""
    fitted = [] if outputs is None else outputs.texts
    by_name = {key: j for j, key in enumerate(_native.canonical_keys(fitted))}
    by_name |= {name: j for j, name in enumerate(fitted)}
    places = []
    for name, key in zip(names, _native.canonical_keys(names), strict=True):
        if (place := by_name.get(name, by_name.get(key))) is None:
            raise ValueError(f"known has {name!r}, which is none of the outputs")
        places.append(place)
    if len(set(places)) < len(places):
        raise ValueError("known has an output twice")
    return places


def values(known: Any, X: Any, outputs: Names | None, n_outputs: int) -> Numbers:
    """A column for every output, with NaN where it is not known. A frame may have only some."""
    if isinstance(known, str) or (isinstance(known, list) and str in map(type, known)):
        raise ValueError("here known takes the measured values, such as y[names], and not names")
    _labels.check_rows(X=X, known=known)
    given, names = _cells.outputs(known)[0], Names.of(known)
    if names is None or outputs is None or (names.is_default and not outputs.is_default):
        return given
    every = np.full((len(given), n_outputs), np.nan)
    every[:, _places(names.texts, outputs)] = given
    return every


def columns(known: Any, outputs: Names | None, n_outputs: int) -> list[int] | str | None:
    """The outputs that would be known, by their positions; or "half", or None."""
    is_named_half = outputs is not None and "half" in outputs.texts
    if known is None or (isinstance(known, str) and known == "half" and not is_named_half):
        return known
    if np.ndim(known) > 1:
        raise ValueError(
            'here known says which outputs are known: their names or positions, or "half"'
        )
    items = np.atleast_1d(np.asarray(known, dtype=object)).tolist()
    if not all(isinstance(item, int | np.integer) and not isinstance(item, bool) for item in items):
        return _places([_labels.text(item) for item in items], outputs)
    if not all(-n_outputs <= item < n_outputs for item in items):
        raise ValueError(f"known is {known!r}, but there are {n_outputs} outputs")
    return [int(item) % n_outputs for item in items]
