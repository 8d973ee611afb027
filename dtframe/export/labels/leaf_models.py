"""The linear models in a model tree's leaves, as formulas."""

import numpy as np

from dtframe.export.formatting import (
    SECONDS_PER_DAY,
    format_exact,
    format_rounded,
    format_timestamp,
)
from dtframe.export.labels.conditions import ConditionFormatter
from dtframe.models.model_tree import ModelTree

_ROUNDING_ERROR = 1e-9  # an effect below this fraction of the largest one is zero
_MAX_CENTER_TO_SCALE = 20  # a column that lies further from zero is written as an offset


def format_leaf_formulas(tree: ModelTree, node: int, formatter: ConditionFormatter) -> list[str]:
    """Return a formula per output or class. For two classes, return the log odds of the second."""
    target = tree.schema.target
    intercepts = tree.intercepts[node]
    slopes = tree.slopes[node]
    names = [formatter.format_name(name) for name in target.classes or target.names]
    if len(target.classes) == 2:
        names = [f"log odds of {names[1]}"]
        intercepts = np.diff(intercepts)
        slopes = np.diff(slopes, axis=0)
    elif target.classes:
        names = [f"logit of {name}" for name in names]
    return [
        f"{name} = {_format_linear_model(tree, node, intercept, output_slopes, formatter)}"
        for name, intercept, output_slopes in zip(names, intercepts, slopes, strict=True)
    ]


def _format_linear_model(
    tree: ModelTree, node: int, intercept: float, slopes: np.ndarray, formatter: ConditionFormatter
) -> str:
    """Format the intercept, then the terms by decreasing effect."""
    effects = abs(slopes) * tree.scales
    min_effect = _ROUNDING_ERROR * effects.max(initial=0)
    term_count = np.count_nonzero(effects > min_effect)
    terms = []
    for index in np.argsort(-effects, kind="stable")[:term_count]:
        column = int(tree.input_columns[index])
        center = tree.centers[node, index]
        scale = tree.scales[index]
        coefficient = slopes[index]
        variable = formatter.format_operand(column)
        origin = 0.0
        if tree.schema.columns[column].kind == "date":
            origin = center // SECONDS_PER_DAY * SECONDS_PER_DAY
            variable = f"days from {format_timestamp(origin)} to {variable}"
            coefficient *= SECONDS_PER_DAY
        elif abs(center) > _MAX_CENTER_TO_SCALE * scale > 0:
            origin = round(center, -int(np.floor(np.log10(scale))))
            variable = f"({variable} {'-' if origin > 0 else '+'} {format_exact(abs(origin))})"
        intercept += slopes[index] * (origin - center)
        sign = "-" if coefficient < 0 else "+"
        terms.append(f"{sign} {format_rounded(abs(coefficient))} * {variable}")
    constant = format_rounded(intercept if abs(intercept) > min_effect else 0.0, digits=5)
    return " ".join([constant, *terms])
