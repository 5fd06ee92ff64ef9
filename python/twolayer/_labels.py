"""The names of columns, and labels of any type as text."""

import numbers
from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any

from twolayer import _cells, _native

# So many names are listed in a message.
SHOWN_NAMES = 5


def text(label: Any) -> str:
    """A label as a model file holds it. The levels of a tuple are joined by spaces."""
    if isinstance(label, tuple):
        return " ".join(filter(None, map(text, label)))
    return str(label).strip()


def texts(labels: Iterable[Any]) -> list[str]:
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
        names = texts(labels)
        return cls(names, is_default) if any(names) else None

    @classmethod
    def default(cls, count: int) -> "Names":
        return cls(texts(range(count)), is_default=True)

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
