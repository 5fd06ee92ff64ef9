"""The labels of rows and the names of columns, of any type."""

import numbers
from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any

import numpy as np

from twolayer import _callers, _cells, _native

# So many names are listed in a message.
SHOWN_NAMES = 5


def text(label: Any) -> str:
    """A label as a model file holds it. The levels of a tuple are joined by spaces."""
    if isinstance(label, tuple):
        return " ".join(filter(None, map(text, label)))
    return str(label).strip()


def _texts(labels: Iterable[Any]) -> list[str]:
    return [text(label) for label in labels]


@dataclass(frozen=True)
class Names:
    """The names of columns. pandas' default 0, 1, 2, … tells only their order."""

    texts: list[str]
    is_default: bool = False

    @classmethod
    def of(cls, data: Any) -> "Names | None":
        """Those of a frame or of a series, if it has any."""
        if _cells.is_frame(data):
            labels = list(data.columns)
        else:
            labels = [data.name] if _cells.is_series(data) and data.name is not None else []
        is_default = all(
            isinstance(label, numbers.Integral) and int(label) == j
            for j, label in enumerate(labels)
        )
        texts = _texts(labels)
        return cls(texts, is_default) if any(texts) else None

    def without(self, position: int) -> "Names":
        return Names(self.texts[:position] + self.texts[position + 1 :], self.is_default)

    def check(self, found: "Names", subject: str) -> None:
        """Refuses other names than these, in scikit-learn's words. 900.0 is the name 900."""
        given, fitted = found.texts, self.texts
        if given == fitted:
            return
        message = f"The {subject.lower()} names should match those that were passed during fit.\n"
        if (place := _native.first_misplaced(given, fitted)) is not None:
            raise ValueError(
                f"{message}{subject} names must be in the same order as they were in fit.\n"
                f"Column {place + 1} is {given[place]!r}, and was {fitted[place]!r}."
            )
        if self.is_default or found.is_default:
            return
        unseen, missing = _native.unmatched_labels(given, fitted)
        if not unseen and not missing:
            return
        for heading, names in [
            ("unseen at fit time", {given[place] for place in unseen}),
            ("seen at fit time, yet now missing", {fitted[place] for place in missing}),
        ]:
            shown = sorted(names)[:SHOWN_NAMES] + ["..."] * (len(names) > SHOWN_NAMES)
            if shown:
                message += f"{subject} names {heading}:\n" + "".join(f"- {n}\n" for n in shown)
        raise ValueError(message)


def _index(data: Any) -> Any:
    """The index of a pandas frame or series."""
    return data.index if hasattr(data, "iloc") else None


def row_labels(data: Any) -> list[str] | None:
    """The labels of a frame's rows, unless they are pandas' default."""
    index = _index(data)
    if index is None or (index.dtype.kind in "iu" and (index == np.arange(len(index))).all()):
        return None
    return _texts(index)


def check_rows(**arguments: Any) -> None:
    """Refuses an argument whose index has the labels of an earlier one's in another order.

    Other differences pass, since an index may have been reset, or shifted for a forecast.
    """
    indexes = [(name, _index(data)) for name, data in arguments.items() if _index(data) is not None]
    for name, index in indexes[1:]:
        first_name, first = indexes[0]
        if len(index) != len(first) or index.equals(first):
            continue
        found, expected = _texts(index), _texts(first)
        row = _native.first_misplaced(found, expected)
        if row is None or _callers.is_permutation_test():
            continue
        by_label = f"pass {name}.loc[{first_name}.index] to pair the rows by label"
        raise ValueError(
            f"the index of {name} has the labels of {first_name} in another order: row {row + 1} "
            f"is {found[row]!r}, but {expected[row]!r} in {first_name}; "
            f"{by_label if index.is_unique else 'put the rows in one order'}, "
            f"or pass {name}.set_axis({first_name}.index) if they belong together as they stand"
        )


def first_fall_in_time(X: Any, runs: list[int] | None) -> str | None:
    """If a level of the index is dates, the first row that is earlier than the last of its run."""
    index = _index(X)
    for level in range(0 if index is None else index.nlevels):
        labels = index.get_level_values(level)
        if labels.dtype.kind in "Miuf" and labels.is_monotonic_increasing:
            continue
        labels = labels.to_timestamp() if hasattr(labels, "to_timestamp") else labels
        if fall := _native.first_fall_in_time(_texts(labels), runs):
            return fall
    return None
