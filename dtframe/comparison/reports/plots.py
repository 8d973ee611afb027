"""The plots of a comparison. They take plain data, so that another process can draw them."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
lazy from matplotlib.axes import Axes
lazy from matplotlib.ticker import LogLocator, MaxNLocator, NullFormatter

from dtframe.export.diagram.palette import (
    BLUE,
    FOREGROUND_COLOR,
    SECONDARY_COLOR,
    VERMILION,
    get_class_color,
)
from dtframe.export.diagram.text_metrics import DEJAVU_WIDTH_RATIO, estimate_max_width
from dtframe.plotting.figure import (
    FONT_SIZE,
    add_text,
    finish_axes,
    get_size,
    prepare_axes,
    set_category_ticks,
)

# Lengths are in points.
WIDTH = 280
HEIGHT = 200
ROW_HEIGHT = 16
LABEL_OFFSET = 6
LINE_HEIGHT = FONT_SIZE + 1
TIED_COLOR = BLUE
BEATEN_COLOR = VERMILION
MIN_RANGE_FOR_LOG_AXIS = 20  # the ratio of the largest value to the smallest


class Interval(NamedTuple):
    """A variant's mean difference from the leader, with its confidence interval."""

    name: str
    difference: float
    lower_bound: float
    upper_bound: float
    is_beaten: bool


class SizePoint(NamedTuple):
    name: str  # empty for a point without a label
    leaf_count: float
    score: float
    is_beaten: bool


class Curve(NamedTuple):
    label: str
    color_index: int
    is_training_score: bool
    parameter_values: list[float]
    scores: list[float]


def plot_differences(
    intervals: Sequence[Interval],
    leader_name: str,
    metric: str,
    rope: float,
    alpha: float,
    *,
    ax: Axes | None = None,
) -> Axes:
    """Plot each variant's difference from the leader, with the region of practical equivalence."""
    ax = prepare_axes(ax, WIDTH, ROW_HEIGHT * (len(intervals) + 1))
    names, differences, lower_bounds, upper_bounds, beaten_flags = zip(*intervals, strict=True)
    positions = np.arange(len(intervals))
    colors = list(map(_get_color, beaten_flags))
    ax.axvspan(-rope, rope, color=TIED_COLOR, alpha=0.12, linewidth=0)
    ax.axvline(0, color=SECONDARY_COLOR, linewidth=0.8)
    ax.hlines(positions, lower_bounds, upper_bounds, colors=colors)
    ax.scatter(differences, positions, s=25, color=colors, zorder=3)
    ax.set_ylim(len(intervals), -1)
    ax.xaxis.set_major_locator(MaxNLocator(6))
    set_category_ticks(ax.yaxis, positions, names)
    note = f"With {100 * (1 - alpha):g}% intervals. Shaded: practically equivalent."
    finish_axes(ax, f"Difference from {leader_name}", note=note, x_label=metric)
    return ax


def plot_critical_difference(
    mean_ranks: Sequence[tuple[str, float]], critical_difference: float, *, ax: Axes | None = None
) -> Axes:
    """Plot (name, mean rank) pairs, best first, with the groups of Nemenyi's test as bars."""
    ax = prepare_axes(ax, WIDTH, ROW_HEIGHT * (len(mean_ranks) + 1))
    ranks = np.array([rank for _, rank in mean_ranks])
    positions = np.arange(len(ranks))
    last_tied_indices = ranks.searchsorted(ranks + critical_difference, "right") - 1
    is_maximal_group = np.diff(last_tied_indices, prepend=-1) > 0
    for first_index in np.flatnonzero(is_maximal_group & (last_tied_indices > positions)):
        last_rank = ranks[last_tied_indices[first_index]]
        ax.hlines(first_index, ranks[first_index], last_rank, colors=TIED_COLOR, linewidth=3)
    ax.scatter(ranks, positions, s=25, color=FOREGROUND_COLOR, zorder=3)
    ax.set_ylim(len(ranks), -1)
    ax.grid(axis="x", alpha=0.3)
    set_category_ticks(ax.yaxis, positions, [f"{name} {rank:.2f}" for name, rank in mean_ranks])
    note = (
        f"The critical difference is {critical_difference:.2f}. "
        "Variants within the span of one bar do not differ significantly."
    )
    finish_axes(ax, "Mean ranks", note=note, x_label="mean rank")
    return ax


def plot_score_against_size(
    points: Sequence[SizePoint], metric: str, *, ax: Axes | None = None
) -> Axes:
    """Plot each variant's score against its number of leaves. `points` are ordered best first."""
    ax = prepare_axes(ax, WIDTH, HEIGHT)
    _, leaf_counts, scores, beaten_flags = zip(*reversed(points), strict=True)
    ax.scatter(leaf_counts, scores, s=25, color=list(map(_get_color, beaten_flags)), alpha=0.85)
    _set_x_scale(ax, leaf_counts)
    ax.margins(0.12)
    _label_points(ax, points)
    finish_axes(ax, "Score against size", x_label="leaves", y_label=metric)
    return ax


def plot_curves(curves: Sequence[Curve], parameter_name: str, *, ax: Axes | None = None) -> Axes:
    """Plot scores against a numeric parameter. Training scores are dashed."""
    ax = prepare_axes(ax, WIDTH, HEIGHT)
    legend = []
    for curve in curves:
        (line,) = ax.plot(
            curve.parameter_values,
            curve.scores,
            color=get_class_color(curve.color_index),
            linestyle="--" if curve.is_training_score else "-",
            marker="" if curve.is_training_score else "o",
            markersize=3,
        )
        legend.append((line, curve.label))
    _set_x_scale(ax, [value for curve in curves for value in curve.parameter_values])
    finish_axes(ax, f"Score against {parameter_name}", x_label=parameter_name, legend=legend)
    return ax


def _get_color(is_beaten: bool) -> str:
    return BEATEN_COLOR if is_beaten else TIED_COLOR


def _set_x_scale(ax: Axes, values: Sequence[float]) -> None:
    if 0 < MIN_RANGE_FOR_LOG_AXIS * min(values) < max(values):
        ax.set_xscale("log")
        ax.xaxis.set_major_locator(LogLocator(subs=(1, 3)))
        ax.xaxis.set_major_formatter("{x:g}")
        ax.xaxis.set_minor_formatter(NullFormatter())


def _label_points(ax: Axes, points: Sequence[SizePoint]) -> None:
    """Put each name at the first position near its point that overlaps nothing, or omit it."""
    ax.autoscale_view()
    size = np.array(get_size(ax))
    coordinates = [(point.leaf_count, point.score) for point in points]
    positions = (ax.transScale + ax.transLimits).transform(coordinates) * size
    names_by_position: dict[tuple[int, int], list[str]] = {}
    for point, (x, y) in zip(points, positions.round().astype(int).tolist(), strict=True):
        if point.name:
            names_by_position.setdefault((x, y), []).append(point.name)
    occupied_spans = [(x - 3.0, x + 3.0, y) for x, y in names_by_position]  # left, right, y
    for (x, y), names in names_by_position.items():
        label = names[0] if len(names) == 1 else f"{names[0]} and {len(names) - 1} more"
        width = DEJAVU_WIDTH_RATIO * estimate_max_width([label], FONT_SIZE)
        for left, label_y in (
            (x + LABEL_OFFSET, y),
            (x - LABEL_OFFSET - width, y),
            (x - width / 2, y + LINE_HEIGHT),
            (x - width / 2, y - LINE_HEIGHT),
        ):
            right = left + width
            overlaps = any(
                other_left < right and left < other_right and abs(other_y - label_y) < LINE_HEIGHT
                for other_left, other_right, other_y in occupied_spans
            )
            if left > 0 and right < size[0] and not overlaps:
                occupied_spans.append((left, right, label_y))
                axes_x, axes_y = (left, label_y) / size
                add_text(ax, axes_x, axes_y, label, transform=ax.transAxes, va="center")
                break
