"""What a fit leaves on an estimator. It is set in one step, so a fit that fails changes nothing."""

import json
from dataclasses import dataclass
from typing import Any

import numpy as np

from twolayer import _cells, _native
from twolayer._columns import Columns
from twolayer._labels import Names

# A model file's record keeps under this key what only Python needs.
RECORD_KEY = "python"


@dataclass(frozen=True)
class Layout:
    """How X and y were laid out.

    Attributes
    ----------
    columns
        Those of X.
    feature_names
        Their names for scikit-learn, which takes only text.
    outputs
        The names of y's columns.
    is_flat
        Whether y had one dimension.
    """

    columns: Columns
    feature_names: list[str] | None
    outputs: Names | None
    is_flat: bool

    @classmethod
    def of(cls, columns: Columns, X: Any, y: Any, is_flat: bool) -> "Layout":
        labels = list(X.columns) if _cells.is_frame(X) else []
        are_text = labels and all(isinstance(label, str) for label in labels)
        feature_names = [str(label) for label in labels] if are_text else None
        return cls(columns, feature_names, Names.of(y), is_flat)

    @classmethod
    def of_saved(cls, described: dict[str, Any]) -> "Layout":
        """From the description of a model that was read from a file."""
        kept, schema = described["record"].get(RECORD_KEY, {}), described["schema"]
        columns = Columns.from_record(kept, described["n_inputs"], schema["input_names"])
        names = columns.names
        feature_names = None if names is None or names.is_default else names.texts
        outputs = schema["output_names"] and Names([n.strip() for n in schema["output_names"]])
        if kept.get("default_outputs"):
            outputs = Names.default(described["n_outputs"])
        is_flat = described["n_outputs"] == 1 and not kept.get("column_output")
        return cls(columns, feature_names, outputs, is_flat)

    def to_record(self, n_outputs: int) -> dict[str, Any]:
        """What a model file must keep, beside the model, for `of_saved` to give this again."""
        is_column = n_outputs == 1 and not self.is_flat
        kept = self.columns.to_record() | ({"column_output": True} if is_column else {})
        if self.outputs and self.outputs.is_default:
            kept["default_outputs"] = True
        return {RECORD_KEY: kept} if kept else {}


def attributes(model: _native.Model, layout: Layout) -> dict[str, Any]:
    """The attributes of an estimator that has this model."""
    described = json.loads(model.describe())
    described["record"].pop(RECORD_KEY, None)
    found = {
        "_model": model,
        "_layout": layout,
        "_categorical": described["categorical"],
        "_is_linear": described["is_linear"],
        "_lags": described["lags"],
        "record_": described["record"],
        "n_features_in_": layout.columns.count,
        "cv_predictions_": None,
    }
    if layout.feature_names is not None:
        found["feature_names_in_"] = np.array(layout.feature_names, dtype=object)
    return found


def upgraded(state: dict[str, Any]) -> dict[str, Any]:
    """The attributes of a pickled estimator, with those that it is too old to have."""
    if "_model" not in state or "_layout" in state:
        return state
    described = json.loads(state["_model"].describe())
    saved = Layout.of_saved(described)
    layout = Layout(saved.columns, saved.feature_names, saved.outputs, state["_flat"])
    return state | {"_layout": layout, "_lags": described["lags"]}
