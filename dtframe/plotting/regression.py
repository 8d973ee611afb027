"""A regressor's predictions against the actual values."""

from dataclasses import dataclass
from math import ceil
from typing import Self

import numpy as np
lazy from matplotlib.axes import Axes

from dtframe.export.diagram.palette import BLUE, SECONDARY_COLOR
from dtframe.plotting.figure import MAX_POINTS, compute_limits, finish_axes, prepare_axes


@dataclass(frozen=True, eq=False)
class PredictionSample:
    """At most `MAX_POINTS` evenly spaced rows of one target. The arrays have shape (row,)."""

    target_name: str
    y_true: np.ndarray
    y_pred: np.ndarray
    value_range: tuple[float, float]  # over all rows
    total_row_count: int

    @classmethod
    def from_predictions(cls, target_name: str, y_true: np.ndarray, y_pred: np.ndarray) -> Self:
        step = ceil(len(y_true) / MAX_POINTS)
        value_range = (min(y_true.min(), y_pred.min()), max(y_true.max(), y_pred.max()))
        return cls(target_name, y_true[::step], y_pred[::step], value_range, len(y_true))


def plot_predictions(sample: PredictionSample, note: str = "", *, ax: Axes | None = None) -> Axes:
    """Plot predicted against actual values, with the line on which they are equal."""
    ax = prepare_axes(ax, 280, 280)
    ax.plot(sample.value_range, sample.value_range, "--", color=SECONDARY_COLOR, linewidth=0.8)
    ax.plot(
        sample.y_true, sample.y_pred, "o", color=BLUE, alpha=0.5, markersize=4, markeredgewidth=0
    )
    ax.set_xlim(compute_limits(sample.value_range))
    ax.set_ylim(compute_limits(sample.value_range))
    ax.grid(True)
    if len(sample.y_true) < sample.total_row_count:
        note = f"{note} {len(sample.y_true):,} of {sample.total_row_count:,} rows are drawn."
    finish_axes(
        ax,
        "Predicted against actual",
        note=note.strip(),
        x_label=f"actual {sample.target_name}",
        y_label=f"predicted {sample.target_name}",
    )
    return ax
