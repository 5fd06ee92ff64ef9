"""Reports, and what they are told beside their data."""

import html
import os
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from twolayer import _cells, _convert, _index
from twolayer._base import Estimator


@dataclass(repr=False, eq=False)
class Report:
    """A page that needs no network and no script. A notebook shows it."""

    html: str

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write the page."""
        Path(path).write_text(self.html, encoding="utf-8")

    def _repr_html_(self) -> str:
        style = "width:100%;height:50rem;border:0"
        return f'<iframe sandbox style="{style}" srcdoc="{html.escape(self.html)}"></iframe>'


def given(sample_weight: Any, groups: Any) -> list[str]:
    arguments = {"sample_weight": sample_weight, "groups": groups}
    return [f"{name}={name}" for name, value in arguments.items() if value is not None]


def command(function: str, estimator: Estimator, options: list[str]) -> str:
    """The call that made a page."""
    return f"twolayer.{function}({', '.join([repr(estimator), 'X', 'y', *options])})"


def page(command: str, X: Any, groups: Any) -> _convert.Page:
    n_rows = X.shape[0] if hasattr(X, "shape") else len(X)
    names = None if groups is None else [str(name) for name in _cells.mixed_array(groups).ravel()]
    if names is not None and len(names) != n_rows:
        raise ValueError(f"there are {len(names)} group labels for {n_rows} rows")
    return _convert.Page(command, _index.row_labels(X), names)
