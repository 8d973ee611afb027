"""Selecting an output: the probability of one class, or one numeric target."""

from typing import Any

import numpy as np

from dtframe.errors import make_unknown_name_error
from dtframe.models.model import Model
from dtframe.tabular.categories import UNSEEN, format_category, match_categories
from dtframe.tabular.schema import Target


def get_output_names(target: Target) -> tuple[str, ...]:
    """Return the classes as text, or the names of the numeric targets."""
    return tuple(map(format_category, target.classes)) or target.names


def find_output_index(target: Target, output: Any = None) -> int:
    """Return the index of a class or target; by default the positive class or the first target."""
    if output is None:
        if target.positive is not None:
            return target.positive
        return len(target.classes) - 1 if target.classes else 0
    names = get_output_names(target)
    (index,) = match_categories([output], names)
    if index == UNSEEN:
        raise make_unknown_name_error("class" if target.classes else "target", output, names)
    return index


def select_row_outputs(model: Model, values: np.ndarray, output: Any = None) -> np.ndarray:
    """Return an output index per row: that of `output`, or else of the row's predicted class."""
    target = model.schema.target
    if target.classes and output is None:
        return model.predict(values)
    return np.full(len(values), find_output_index(target, output))
