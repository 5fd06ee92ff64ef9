"""The pandas indexes of a call's arguments: whether they pair the rows, and are in order of time.

pandas is optional, so it is imported only where an index is at hand.
"""

from collections.abc import Callable
from typing import Any

import numpy as np
from numpy.typing import NDArray

from twolayer import _callers, _labels, _memory, _native

# The index of each argument that has one, by the argument's name.
Indexes = dict[str, Any]
# What to do about the second of two arguments, given their names and the indexes.
Remedy = Callable[[str, str, Indexes], str]

DATES = ("datetime64", "datetime", "date", "period")
DURATIONS = ("timedelta64", "timedelta")


def of(**arguments: Any) -> Indexes:
    """The indexes of those arguments that are pandas' frames or series."""
    return {
        name: data.index
        for name, data in arguments.items()
        if hasattr(data, "iloc") and not getattr(data, "attrs", {}).get(_memory.UNLABELLED)
    }


def _is_default(index: Any) -> bool:
    return index.dtype.kind in "iu" and bool((index == np.arange(len(index))).all())


def _are_equal(first: Any, second: Any) -> bool:
    """Between indexes of two types, pandas would guess at one of them, and warn."""
    return first.dtype.kind == second.dtype.kind and bool(first.equals(second))


def row_labels(data: Any) -> list[str] | None:
    """The labels of a frame's rows, unless they are pandas' default."""
    index = of(data=data).get("data")
    return None if index is None or _is_default(index) else _labels.texts(index)


def _levels(index: Any) -> list[Any]:
    """The levels of an index, with a categorical one in the type of its categories."""
    levels = [index.get_level_values(level) for level in range(index.nlevels)]
    return [
        level.categories.take(level.codes, fill_value=np.nan)
        if hasattr(level, "categories") and level.categories.dtype.kind in "MmO"
        else level
        for level in levels
    ]


def _holds(level: Any, types: tuple[str, ...]) -> bool:
    return level.dropna().inferred_type in types


def _instants(level: Any) -> Any:
    """Dates of any type, or text in ISO's form, as a DatetimeIndex."""
    import pandas

    if hasattr(level, "to_timestamp"):
        return level.to_timestamp()
    try:
        times = pandas.to_datetime(level, format="ISO8601")
    except ValueError:
        times = pandas.to_datetime(level, format="ISO8601", utc=True)
    return pandas.DatetimeIndex(times)


def _on_one_clock(first: Any, second: Any) -> tuple[Any, Any]:
    """Two levels with one text for one time, if either is typed as dates and both are dates."""
    is_dated = _holds(first, DATES) or _holds(second, DATES)
    if not is_dated or not all(_holds(level, (*DATES, "string")) for level in (first, second)):
        return first, second
    try:
        pair = _instants(first), _instants(second)
    except ValueError:
        return first, second
    in_utc = [level.tz_convert(None) if level.tz else level for level in pair]
    if all(level.tz for level in pair):
        return in_utc[0], in_utc[1]
    # Times without a zone may be on the other level's clock, or in UTC.
    local = [level.tz_localize(None) for level in pair]
    best = max(local, in_utc, key=lambda times: times[0].isin(times[1]).sum())
    return best[0], best[1]


def _in_order_of(first: list[Any], second: list[Any]) -> list[Any]:
    """The levels of a second index in the order of the first's, by their names or their labels."""
    describers: list[Callable[[Any], Any]] = [lambda level: level.name, frozenset]
    for describe in describers if len(first) > 1 else []:
        wanted, found = list(map(describe, first)), list(map(describe, second))
        if len(set(wanted)) == len(wanted) and set(wanted) == set(found):
            return [second[found.index(description)] for description in wanted]
    return second


def _comparable(first: Any, second: Any) -> tuple[list[str], list[str]]:
    """The labels of two indexes as text, whatever their zones and the order of their levels."""
    if first.nlevels != second.nlevels:
        return _labels.texts(first), _labels.texts(second)
    levels = _levels(first)
    pairs = list(map(_on_one_clock, levels, _in_order_of(levels, _levels(second))))
    expected, found = (zip(*side, strict=True) for side in zip(*pairs, strict=True))
    return _labels.texts(expected), _labels.texts(found)


def _may_be_renumbered(expected: list[str], found: list[str]) -> bool:
    """Whether one of two lists of numbers may be what `reset_index` made of the other.

    A splitter may have taken any of the rows since, so little can be ruled out. But two frames that
    each lost other rows both rise, and their difference both grows and shrinks along them.
    """
    try:
        first, second = np.array([expected, found], dtype=float)
    except ValueError:
        return False
    are_whole = [bool((numbers % 1 == 0).all()) for numbers in (first, second)]
    if not all(are_whole):
        return any(are_whole)
    order = np.argsort(first)
    steps = np.diff((second - first)[order])
    return bool((np.diff(second[order]) < 0).any() or (steps >= 0).all() or (steps <= 0).all())


def _is_shift(places: NDArray[np.intp]) -> bool:
    """Whether no row leads back to itself, where row i leads to `places[i]`, or with -1 nowhere.

    Outputs that were shifted for a forecast always lead onwards, whichever rows a splitter takes
    and in whatever order. A row that has kept its label, or rows that were swapped, lead back.
    """
    # The last entry is nowhere, and leads to itself. Each round doubles the steps that are taken.
    reached = np.append(places, -1)
    for _ in range(len(places).bit_length()):
        reached = reached[reached]
    return bool((reached == -1).all())


def _is_plain_shift(first: Any, second: Any) -> bool:
    """Whether two rising indexes of one type differ in every row. That takes no text to tell."""
    are_alike = first.dtype == second.dtype and first.dtype.kind in "Mmiu"
    do_rise = are_alike and first.is_monotonic_increasing and second.is_monotonic_increasing
    return bool(do_rise and (first != second).all())


def _first_displaced(expected: list[str], found: list[str]) -> int | None:
    """The first row that has another's label, unless a shift or a reset index explains it."""
    expected, found = _native.canonical_keys(expected), _native.canonical_keys(found)
    rows = {label: row for row, label in enumerate(expected)}
    if len(rows) < len(expected) or len(set(found)) < len(found):
        return None
    places = np.array([rows.get(label, -1) for label in found], dtype=np.intp)
    displaced = np.flatnonzero((places != -1) & (places != np.arange(len(places))))
    if not len(displaced) or _is_shift(places) or _may_be_renumbered(expected, found):
        return None
    return int(displaced[0])


def _remedy(first: str, name: str, indexes: Indexes) -> str:
    """What pairs the rows by label in pandas, and what keeps them as they stand."""
    expected, found = indexes[first], indexes[name]
    unmatched = _native.unmatched_labels(*_comparable(expected, found))[0]
    if name == "known":
        by_label = f"pass known.reindex({first}.index) to pair the rows by label"
    elif unmatched:
        by_label = (
            f"pass what {first}.align({name}, join='inner', axis=0) gives to pair the rows by label"
        )
    else:
        by_label = f"pass {name}.loc[{first}.index] to pair the rows by label"
    if not found.is_unique:
        by_label = "put the rows in one order"
    elif sum(map(set(found).__contains__, expected)) < len(expected) - len(unmatched):
        alike = "one type" if expected.nlevels == 1 else "the same levels, in one order"
        by_label = f"give both indexes {alike}, and then {by_label}"
    as_they_stand = f"pass {name}.set_axis({first}.index) if they belong together as they stand"
    if len(expected) != len(found):
        return by_label
    # pandas' default is seldom meant as labels.
    remedies = [as_they_stand, by_label] if _is_default(found) else [by_label, as_they_stand]
    return ", or ".join(remedies)


def check_rows(indexes: Indexes, remedy: Remedy = _remedy) -> None:
    """Refuses an index that has labels of the first one in other rows.

    An index that may have been reset, or shifted for a forecast, passes.
    """
    if not indexes:
        return
    first, *others = indexes
    for name in others:
        if len(indexes[name]) != len(indexes[first]) or _are_equal(indexes[name], indexes[first]):
            continue
        if _is_plain_shift(indexes[first], indexes[name]) or _callers.is_permutation_test():
            continue
        expected, found = _comparable(indexes[first], indexes[name])
        row, fault = (
            _native.first_misplaced(found, expected),
            f"the labels of {first} in another order",
        )
        if row is None:
            row, fault = _first_displaced(expected, found), f"labels of {first} in other rows"
        if row is not None:
            shown, expected_shown = (_labels.text(indexes[own][row]) for own in (name, first))
            raise ValueError(
                f"the index of {name} has {fault}: row {row + 1} is {shown!r}, "
                f"but {expected_shown!r} in {first}; {remedy(first, name, indexes)}"
            )


def check_known(X: Any, known: Any) -> None:
    """Refuses known outputs that are labelled otherwise than X. No shift is meant here."""
    indexes = of(X=X, known=known)
    if len(indexes) < 2 or _are_equal(indexes["X"], indexes["known"]):
        return
    # Beside labels that are no numbers, pandas' default says nothing of the samples.
    are_numbers = all(index.dtype.kind in "iuf" for index in indexes.values())
    if not are_numbers and any(map(_is_default, indexes.values())):
        return check_rows(indexes)
    expected, found = _comparable(indexes["X"], indexes["known"])
    if any(_native.unmatched_labels(expected, found)):
        raise ValueError(
            f"known has other rows than X, by its index; {_remedy('X', 'known', indexes)}"
        )
    check_rows(indexes)


def _first_fall(level: Any, runs: NDArray[np.intp]) -> str | None:
    """The first row of a typed level that is earlier than the one before it in its run."""
    ranks = (_instants(level) if _holds(level, ("date", "datetime")) else level).factorize(
        sort=True
    )[0]
    rows = np.argsort(runs, kind="stable")
    before, after = rows[:-1], rows[1:]
    falls = np.flatnonzero((runs[before] == runs[after]) & (ranks[after] < ranks[before]))
    if not len(falls):
        return None
    first = falls[after[falls].argmin()]
    return f"row {after[first] + 1} ({level[after[first]]}) comes after {level[before[first]]}"


def first_fall_in_time(indexes: Indexes, groups: list[int] | None) -> str | None:
    """If a level of an index is times, the first row that is earlier than the last of its group."""
    for name, index in indexes.items():
        is_shuffled = name != "X" and _callers.is_permutation_test()
        if is_shuffled or (groups is not None and len(groups) != len(index)):
            continue
        levels = _levels(index)
        # Beside other labels, durations may be times of day, and start again.
        times = DATES + DURATIONS if len(levels) == 1 else DATES
        for level in levels:
            is_rising = level.dtype.kind in "Mmiuf" and level.is_monotonic_increasing
            is_missing = np.asarray(level.isna())
            if is_rising or is_missing.all():
                continue
            runs = np.zeros(len(level), np.intp) if groups is None else np.array(groups, np.intp)
            # A row without a label is a run of its own, and so is compared with no other.
            runs[is_missing] = runs.max() + 1 + np.arange(is_missing.sum())
            level = level.fillna(level[is_missing.argmin()]) if is_missing.any() else level
            if _holds(level, times):
                fall = _first_fall(level, runs)
            else:
                fall = _native.first_fall_in_time(_labels.texts(level), runs.tolist())
            if fall:
                return fall
    return None
