"""Impurity-based and permutation importances as bars."""

from dataclasses import dataclass
from typing import Self

import numpy as np
lazy from matplotlib.axes import Axes
lazy from matplotlib.collections import PolyCollection

from dtframe.export.diagram.palette import BLUE, ORANGE, SECONDARY_COLOR
from dtframe.export.formatting import format_label, format_quantity
from dtframe.plotting.figure import (
    add_text,
    compute_limits,
    finish_axes,
    prepare_axes,
    set_category_ticks,
)
lazy from dtframe.models.model import Model

_MIN_COLUMNS = 5  # beyond these, columns without any importance are omitted
_MAX_COLUMNS = 20
_MAX_NAME_LENGTH = 36
_GROUP_THICKNESS = 0.72  # of one column's bars together; columns are 1 apart
_VALUE_LABEL_FRACTION = 0.1  # of the x range, reserved for the label of the longest bar


@dataclass(frozen=True, eq=False)
class Importances:
    """The most important columns, by decreasing importance."""

    column_names: list[str]
    values_by_measure: dict[str, np.ndarray]  # each of shape (column,)
    omitted_count: int

    @classmethod
    def from_model(cls, model: Model, permutation_importances: np.ndarray | None = None) -> Self:
        """Rank columns by `permutation_importances` if given, then by impurity decrease."""
        schema = model.schema
        measures = {"fraction of the impurity decrease": model.compute_importances()}
        if permutation_importances is not None:
            score_name = "accuracy" if schema.target.classes else "R²"
            measures[f"{score_name} lost by permutation"] = permutation_importances
        ranking = np.lexsort([-values for values in measures.values()])
        is_shown = np.any([values[ranking] != 0 for values in measures.values()], axis=0)
        is_shown[:_MIN_COLUMNS] = True
        columns = ranking[is_shown][:_MAX_COLUMNS]
        return cls(
            column_names=[schema.columns[column].name for column in columns],
            values_by_measure={name: values[columns] for name, values in measures.items()},
            omitted_count=len(schema.columns) - len(columns),
        )


def plot_importances(importances: Importances, note: str = "", *, ax: Axes | None = None) -> Axes:
    """Plot one horizontal bar per column and measure."""
    measures = importances.values_by_measure
    column_count = len(importances.column_names)
    group_height = 8 + 10 * len(measures)
    ax = prepare_axes(ax, 320, group_height * (column_count + 0.2))
    thickness = _GROUP_THICKNESS / len(measures)
    legend = []
    for index, (name, values) in enumerate(measures.items()):
        positions = np.arange(column_count) + (index + 0.5) * thickness - _GROUP_THICKNESS / 2
        legend.append((_add_bars(ax, positions, values, thickness, (BLUE, ORANGE)[index]), name))
        for position, value in zip(positions, values, strict=True):
            label = f"\N{NO-BREAK SPACE}{round(value, 3) + 0.0:.3f}"
            add_text(
                ax, max(value, 0), position, label, color=SECONDARY_COLOR, va="center_baseline"
            )

    bar_ends = np.concatenate([[0], *measures.values()])
    label_end = bar_ends.max() + _VALUE_LABEL_FRACTION * np.ptp(bar_ends)
    ax.set_xlim(compute_limits([bar_ends.min(), label_end or 1]))
    ax.set_xticks([])  # each bar is labeled
    names = [format_label(name, _MAX_NAME_LENGTH) for name in importances.column_names]
    set_category_ticks(ax.yaxis, range(column_count), names)
    ax.set_ylim(column_count - 0.4, -0.6)
    if importances.omitted_count:
        omitted = format_quantity(importances.omitted_count, "less important column")
        note = f"{note} {omitted} not shown.".strip()
    if len(measures) == 1:
        finish_axes(ax, "Column importances", note=note, x_label=next(iter(measures)))
    else:
        finish_axes(ax, "Column importances", note=note, legend=legend)
    return ax


def _add_bars(
    ax: Axes, positions: np.ndarray, values: np.ndarray, thickness: float, color: str
) -> PolyCollection:
    """Like `Axes.barh`, which takes a millisecond per bar, as a single artist."""
    rectangles = []
    for position, value in zip(positions, values, strict=True):
        low = position - thickness / 2
        high = position + thickness / 2
        rectangles.append([(0, low), (value, low), (value, high), (0, high)])
    bars = PolyCollection(rectangles, facecolor=color, linewidth=0)
    ax.add_collection(bars, autolim=False)
    return bars
