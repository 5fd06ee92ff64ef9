"""The columns of X: which are meant by a parameter, and which a fitted model expects."""

import numbers
from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any

import numpy as np

from twolayer import _callers, _cells, _labels
from twolayer._labels import Names

ELIMINATION = (
    "; RFE fits bare arrays of ever fewer columns, which keep no names, types or positions; "
    "use SelectFromModel"
)


class Finder:
    """Finds the columns of a table by name, by position, as a slice or as a mask.

    A name means all the columns that have it.
    """

    def __init__(self, width: int, labels: Iterable[Any]) -> None:
        self.width = width
        by_label: dict[Any, list[int]] = {}
        by_text: dict[Any, list[int]] = {}
        for position, label in enumerate(labels):
            by_label.setdefault(label, []).append(position)
            by_text.setdefault(_labels.text(label), []).append(position)
        self.by_name = by_text | by_label

    def find(self, wanted: Any, option: str) -> list[int]:
        """The positions of the columns that the parameter `option` gives."""
        if wanted is None:
            return []
        if isinstance(wanted, slice):
            return self._sliced(wanted, option)
        is_single = isinstance(wanted, str) or not isinstance(wanted, Iterable)
        is_name = isinstance(wanted, tuple) and self.named(wanted) is not None
        items = [wanted] if is_single or is_name else list(wanted)
        if len(items) == self.width and all(isinstance(item, bool | np.bool_) for item in items):
            return [j for j, item in enumerate(items) if item]

        as_names = [self.named(item) for item in items]
        as_positions = [self._placed(item) for item in items]
        if None not in as_names + as_positions and as_names != as_positions:
            item = next(item for item in items if self.named(item) != self._placed(item))
            raise ValueError(
                f"{option}: {item} is ambiguous, as the name of one column and the position of "
                f"another; write a name as text, such as '{item}', or positions as a slice or a mask"
            )
        found = min(as_positions, as_names, key=lambda reading: reading.count(None))
        if None in found:
            advice = ELIMINATION if _callers.is_elimination() else ""
            raise ValueError(f"{option}: there is no column {items[found.index(None)]!r}{advice}")
        return [position for positions in found for position in positions or []]

    def _sliced(self, wanted: slice, option: str) -> list[int]:
        for end in wanted.start, wanted.stop:
            is_position = isinstance(end, numbers.Integral) and (
                int(end) <= self.width or end not in self.by_name
            )
            if end is not None and not is_position:
                raise ValueError(f"{option}: a slice takes positions, and {end!r} is a name")
        return list(range(self.width))[wanted]

    def named(self, item: Any) -> list[int] | None:
        """The positions of the columns that have this name, if any has."""
        if isinstance(item, bool | np.bool_ | list):
            return None
        return self.by_name.get(
            item, self.by_name.get(item.strip()) if isinstance(item, str) else None
        )

    def _placed(self, item: Any) -> list[int] | None:
        """As `named`, but a whole number is a position."""
        if isinstance(item, bool) or not isinstance(item, numbers.Integral):
            return self.named(item)
        return [int(item) % self.width] if -self.width <= int(item) < self.width else None


@dataclass(frozen=True)
class Columns:
    """The columns of X in a fit.

    Attributes
    ----------
    count, names
        How many there were, and what they were called.
    groups
        The position of the one that holds the groups.
    groups_are_input
        Whether that one is an input too.
    """

    count: int
    names: Names | None = None
    groups: int | None = None
    groups_are_input: bool = False

    @property
    def aside(self) -> int | None:
        """The position of the column that is no input."""
        return None if self.groups_are_input else self.groups

    def inputs(self) -> list[int]:
        """The positions of the inputs."""
        positions = list(range(self.count))
        if self.aside is not None:
            del positions[self.aside]
        return positions

    def of_inputs(self) -> "Columns":
        """The columns of a table that has the inputs alone."""
        if self.aside is None:
            return self
        return Columns(self.count - 1, self.names and self.names.without(self.aside))

    def expected_of(self, table: Any) -> "Columns":
        """The columns that a new table should have. It may lack that of the groups."""
        if self.aside is None or table.shape[1] >= self.count:
            return self
        found = Names.of(table)
        if self.names and found and not found.is_default:
            return self if self.names.texts[self.aside] in found.texts else self.of_inputs()
        return self.of_inputs()

    def input_names(self) -> list[str] | None:
        """The names of the inputs, as the model file has them."""
        names = self.of_inputs().names
        return None if names is None or names.is_default else names.texts

    def places(self, positions: Iterable[int]) -> list[int]:
        """The places among the inputs of some columns of X."""
        return [j - (self.aside is not None and j > self.aside) for j in positions]

    def group_labels(self, table: Any, argument: Any) -> Any:
        """Each row's group, from its column or else from a method's argument."""
        if self.groups is None:
            return argument
        if argument is not None:
            raise ValueError("groups are given twice: as a column of X, and as an argument")
        return _cells.column(table, self.groups)

    def to_record(self) -> dict[str, Any]:
        """What a model's inputs do not say of these columns."""
        record: dict[str, Any] = {}
        if self.names and self.names.is_default:
            record["default_names"] = True
        if self.groups is not None:
            name = self.names and self.names.texts[self.groups]
            record["groups"] = {
                "position": self.groups,
                "name": name,
                "is_input": self.groups_are_input,
            }
        return record

    @classmethod
    def from_record(
        cls, record: dict[str, Any], n_inputs: int, input_names: list[str] | None
    ) -> "Columns":
        """The inverse of `to_record`."""
        groups = record.get("groups", {"position": None, "is_input": True})
        count = n_inputs + (not groups["is_input"])
        names = None if input_names is None else Names([_labels.text(n) for n in input_names])
        if names and not groups["is_input"]:
            names.texts.insert(groups["position"], groups["name"])
        if record.get("default_names"):
            names = Names.default(count)
        return cls(count, names, groups["position"], groups["is_input"])


@dataclass(frozen=True)
class Design:
    """The roles that an estimator's parameters give to a table's inputs, by their places."""

    columns: Columns
    covariates: list[int]
    categorical: list[int]
    blocks: list[tuple[str, list[int]]]

    @classmethod
    def of(cls, estimator: Any, table: Any) -> "Design":
        finder = Finder(table.shape[1], table.columns if _cells.is_frame(table) else [])
        covariates = finder.find(estimator.covariates, "covariates")
        categorical = finder.find(estimator.categorical, "categorical")
        given = {} if estimator.blocks is None else estimator.blocks
        named = given.items() if hasattr(given, "items") else enumerate(given, 1)
        blocks = [(str(name), finder.find(wanted, "blocks")) for name, wanted in named]

        groups = _groups_position(finder, estimator.groups)
        roles = [covariates, categorical, *(members for _, members in blocks)]
        is_input = any(groups in positions for positions in roles)
        columns = Columns(finder.width, Names.of(table), groups, is_input)
        typed = [j for j in _cells.categorical_columns(table) if j != columns.aside]
        return cls(
            columns,
            columns.places(covariates),
            columns.places(sorted({*categorical, *typed})),
            [(name, columns.places(members)) for name, members in blocks],
        )

    def schema(self, outputs: Names | None) -> dict[str, Any]:
        """The names and roles, as the native module takes them."""
        return {
            "input_names": self.columns.input_names(),
            "output_names": None if outputs is None or outputs.is_default else outputs.texts,
            "covariates": self.covariates,
            "blocks": [{"name": name, "columns": members} for name, members in self.blocks],
        }


def _groups_position(finder: Finder, wanted: Any) -> int | None:
    if wanted is None:
        return None
    if np.ndim(wanted) > 0 and not isinstance(wanted, tuple):
        raise ValueError(
            "the parameter groups names one column of X; pass each row's group to fit instead"
        )
    position, *others = finder.find([wanted], "groups")
    if others:
        raise ValueError(f"groups: several columns are named {wanted!r}; give the position of one")
    return position
