"""A criterion's score against the threshold of one column."""

from collections.abc import Sequence

import numpy as np
lazy from matplotlib.axes import Axes

from dtframe.errors import UserError, make_unknown_name_error
from dtframe.export.diagram.palette import BLUE, ORANGE, get_class_color
from dtframe.export.formatting import format_rounded, format_threshold, format_timestamp
from dtframe.inspection.split_ranking import make_criterion_names
from dtframe.plotting.column_axis import (
    compute_column_limits,
    convert_to_coordinates,
    set_column_axis,
)
from dtframe.plotting.figure import compute_limits, finish_axes, prepare_axes
from dtframe.tabular.column_lookup import find_column_indices
from dtframe.tabular.schema import Column
from dtframe.training.split_inspector import SplitInspector

_FIRST_COLORS = (BLUE, ORANGE)


def plot_scores(
    inspectors: Sequence[SplitInspector], column_name: str, *, ax: Axes | None = None
) -> Axes:
    """Plot a line per inspector. Several criteria are scaled to [0, 1], as their units differ."""
    columns = inspectors[0].table.schema.columns
    column_index = _find_ordered_column(columns, column_name)
    column = columns[column_index]
    curves = [inspector.compute_score_curve(column_index) for inspector in inspectors]
    if not any(np.isfinite(scores).any() for _, scores in curves):
        raise UserError(f"Column {column.name!r} has no admissible threshold in this node.")

    ax = prepare_axes(ax, 360, 240)
    names = make_criterion_names(inspectors)
    legend = []
    y_values = [0.0]
    for index, (thresholds, scores) in enumerate(curves):
        is_admissible = np.isfinite(scores)
        if not is_admissible.any():
            (line,) = ax.plot([], [], linestyle="none")
            legend.append((line, f"{names[index]}: no admissible threshold"))
            continue
        best = int(scores.argmax())
        x = convert_to_coordinates(column, thresholds)
        y = np.where(is_admissible, scores, np.nan)
        if len(curves) > 1:
            origin = min(0, np.nanmin(y))
            y = (y - origin) / (y[best] - origin or 1)
        color = _FIRST_COLORS[index] if index < len(_FIRST_COLORS) else get_class_color(index)
        (line,) = ax.plot(x, y, ".-", color=color, markersize=4)
        ax.plot(x[best], y[best], "o", color=color, markersize=8, markeredgecolor="white")
        location = _format_location(column, thresholds[best])
        legend.append((line, f"{names[index]}: {format_rounded(scores[best])} {location}"))
        y_values.extend(y)

    all_thresholds = np.concatenate([thresholds for thresholds, _ in curves])
    set_column_axis(ax.xaxis, column, compute_column_limits(column, all_thresholds))
    ax.set_ylim(compute_limits(y_values))
    ax.grid(True)
    finish_axes(
        ax,
        f"Score against the threshold of {column.name}",
        x_label=column.name,
        y_label=names[0] if len(curves) == 1 else "score relative to the criterion's best",
        legend=legend,
    )
    return ax


def _find_ordered_column(columns: Sequence[Column], name: str) -> int:
    names = tuple(column.name for column in columns)
    (index,) = find_column_indices([str(name)], names)
    if index < 0:
        raise make_unknown_name_error("column", name, names)
    if columns[index].kind == "categorical":
        raise UserError(
            f"Column {name!r} is categorical and has no thresholds. "
            "Name a numeric, date or ordered column."
        )
    return index


def _format_location(column: Column, threshold: float) -> str:
    if column.categories:
        return f"after {column.categories[int(threshold)]}"
    if column.kind == "date":
        return f"at {format_timestamp(threshold)}"
    return f"at {format_threshold(threshold)}"
