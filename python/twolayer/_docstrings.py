"""Docstrings that list what a class inherits, so that `help` is whole and the text stands once."""

import inspect
import re
from typing import TypeVar

Class = TypeVar("Class", bound=type)

HEADING = re.compile(r"^(\w[\w ]*)\n-{3,}\n", re.MULTILINE)
INHERITED = ("Parameters", "Attributes")


def sections(docstring: str | None) -> dict[str, str]:
    """The text under each heading of a NumPy docstring. The summary is under the empty one."""
    parts = ["", *HEADING.split(inspect.cleandoc(docstring or ""))]
    return {heading: text.strip() for heading, text in zip(parts[::2], parts[1::2], strict=True)}


def with_inherited_docs(cls: Class) -> Class:
    """Lists the parameters and attributes of twolayer's base classes after those of `cls`."""
    own = sections(cls.__doc__)
    ours = [kind for kind in cls.__mro__ if kind.__module__.startswith("twolayer.")]
    lineage = [sections(kind.__doc__) for kind in ours]
    merged = {
        heading: "\n".join(found[heading] for found in lineage if heading in found)
        for heading in INHERITED
    }
    summary = own.pop("")
    merged |= {heading: text for heading, text in own.items() if heading not in INHERITED}
    headed = [
        f"{heading}\n{'-' * len(heading)}\n{text}" for heading, text in merged.items() if text
    ]
    cls.__doc__ = "\n\n".join([summary, *headed])
    return cls
