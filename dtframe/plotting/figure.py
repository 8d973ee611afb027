"""What all plots share: creating an `Axes`, text, titles, legends, margins and rendering.

A plot function calls `prepare_axes`, draws, and calls `finish_axes`. Lengths are in points.
Margins are computed from estimated text widths, since a layout engine draws the figure twice.
"""

import textwrap
from collections.abc import Sequence
from math import sqrt
from typing import Any

import numpy as np
lazy from matplotlib.artist import Artist
lazy from matplotlib.axes import Axes
lazy from matplotlib.axis import Axis
lazy from matplotlib.text import Text
lazy from matplotlib.transforms import offset_copy
lazy from numpy.typing import ArrayLike

from dtframe.export.diagram.images import POINTS_PER_INCH, encode_figure, get_text_style
from dtframe.export.diagram.palette import FOREGROUND_COLOR, SECONDARY_COLOR
from dtframe.export.diagram.text_metrics import DEJAVU_WIDTH_RATIO, estimate_max_width
from dtframe.export.formatting import format_label
lazy from dtframe.plotting.axes import PlotAxes

type Legend = Sequence[tuple[Artist, str]]  # (handle, label)

FONT_SIZE = 9
MAX_POINTS = 2000  # in a scatter plot

_TITLE_FONT_SIZE = 11
_LINE_HEIGHT = 13
_PADDING = 12  # around the figure
_TEXT_SPACING = 6  # between the plot area and the text next to it
_LEGEND_HANDLE_WIDTH = 30
_LEGEND_ROW_HEIGHT = 15
_MAX_TITLE_LENGTH = 100
_MAX_LABEL_LENGTH = 60
_MAX_NOTE_LENGTH = 300
_NOTE_LINE_LENGTH = 80
_LIMIT_PADDING = 0.04  # as a fraction of the data range


def prepare_axes(ax: Axes | None, width: float, height: float) -> Axes:
    """Return `ax`, or else a new `PlotAxes` whose plot area measures `width` by `height`."""
    if ax is None:
        ax = PlotAxes.from_new_figure()
    if isinstance(ax, PlotAxes):
        _set_size(ax, width, height)
    return ax


def finish_axes(
    ax: Axes,
    title: str,
    *,
    note: str = "",
    x_label: str = "",
    y_label: str = "",
    legend: Legend = (),
) -> None:
    """Add a title, a note under it, axis labels and a legend, all as literal text.

    The figure of a `PlotAxes` is then enlarged to hold them. Any other figure is left as it is.
    """
    title = format_label(title, _MAX_TITLE_LENGTH)
    note_lines = textwrap.wrap(
        format_label(note, _MAX_NOTE_LENGTH), _NOTE_LINE_LENGTH, break_on_hyphens=False
    )
    style = get_text_style()
    ax.set_xlabel(format_label(x_label, _MAX_LABEL_LENGTH), **style)
    ax.set_ylabel(format_label(y_label, _MAX_LABEL_LENGTH), **style)
    y_tick_labels = _format_tick_labels(ax.yaxis)
    header_height = _add_header(ax, title, note_lines)
    legend_labels = [format_label(label, _MAX_LABEL_LENGTH) for _, label in legend]
    if legend:
        _add_legend(ax, [handle for handle, _ in legend], legend_labels)
    if isinstance(ax, PlotAxes):
        header_width = max(
            _estimate_width([title], _TITLE_FONT_SIZE, is_bold=True), _estimate_width(note_lines)
        )
        _fit_margins(ax, header_width, header_height, y_tick_labels, legend_labels)


def render_figure(ax: Axes, image_format: str) -> bytes:
    """Return the figure of `ax` as the contents of an "svg", "png" or "pdf" file."""
    figure = ax.get_figure(root=True)
    assert figure is not None
    return encode_figure(figure, image_format)


def add_text(ax: Axes, x: float, y: float, text: str, **properties: Any) -> Text:
    """Like `Axes.text`, for literal text."""
    defaults = {"size": FONT_SIZE, "color": FOREGROUND_COLOR, **get_text_style()}
    return ax.text(x, y, text, **(defaults | properties))


def set_category_ticks(axis: Axis, positions: ArrayLike, names: Sequence[str]) -> None:
    """Label `positions` with literal `names`, which are rotated on an x axis if they overlap."""
    style = get_text_style()
    if axis is axis.axes.xaxis:
        width, _ = get_size(axis.axes)
        do_overlap = (_estimate_width(names) + _TEXT_SPACING) * len(names) > width
        style["rotation"] = 45 if do_overlap else 0
        style["horizontalalignment"] = "right" if do_overlap else "center"
        style["rotation_mode"] = "anchor"
    axis.set_ticks(positions, names, **style)


def compute_limits(values: ArrayLike) -> tuple[float, float]:
    """Return axis limits that enclose the finite `values` with a small margin."""
    array = np.asarray(values, np.float64)
    array = array[np.isfinite(array)]
    low = float(array.min()) if len(array) else 0.0
    high = float(array.max()) if len(array) else 1.0
    margin = (high - low) * _LIMIT_PADDING or abs(low) / 10 or 1.0
    return low - margin, high + margin


def get_size(ax: Axes) -> tuple[float, float]:
    """Return the width and height of the plot area."""
    points_per_pixel = POINTS_PER_INCH / ax.figure.dpi
    return ax.bbox.width * points_per_pixel, ax.bbox.height * points_per_pixel


def _add_header(ax: Axes, title: str, note_lines: list[str]) -> float:
    """Add the title and the note above the plot area, and return their height."""
    height = _TEXT_SPACING
    if ax.yaxis.get_major_formatter().get_offset():
        height += _LINE_HEIGHT
    for line in reversed(note_lines):
        transform = offset_copy(ax.transAxes, ax.get_figure(root=True), y=height, units="points")
        add_text(ax, 0, 1, line, color=SECONDARY_COLOR, transform=transform)
        height += _LINE_HEIGHT
    ax.set_title(
        title,
        loc="left",
        y=1,  # disables automatic placement, which measures every tick label
        pad=height + 1,
        size=_TITLE_FONT_SIZE,
        weight="bold",
        **get_text_style(),
    )
    return height + _LINE_HEIGHT


def _add_legend(ax: Axes, handles: list[Artist], labels: list[str]) -> None:
    placement: dict[str, Any] = {}
    if isinstance(ax, PlotAxes):  # to the right of the plot area, where it hides no data
        placement = {"loc": "upper left", "bbox_to_anchor": (1, 1), "frameon": False}
    legend = ax.legend(handles, labels, fontsize=FONT_SIZE, handlelength=1.4, **placement)
    for text in legend.get_texts():
        text.set(**get_text_style())


def _fit_margins(
    ax: PlotAxes,
    header_width: float,
    header_height: float,
    y_tick_labels: list[str],
    legend_labels: list[str],
) -> None:
    """Enlarge the figure around the plot area, and position the axis labels."""
    width, height = get_size(ax)
    x_tick_labels = _format_tick_labels(ax.xaxis)
    x_tick_width = _estimate_width(x_tick_labels)
    x_tick_height: float = _LINE_HEIGHT
    left_overhang = x_tick_width / 2
    if x_tick_labels and ax.xaxis.get_major_ticks(1)[0].label1.get_rotation():
        left_overhang = x_tick_width / sqrt(2)
        x_tick_height = left_overhang + _LINE_HEIGHT / 2

    y_label_offset = _estimate_width(y_tick_labels) + 2 * _TEXT_SPACING
    x_label_offset = x_tick_height + _TEXT_SPACING
    ax.yaxis.set_label_coords(-y_label_offset / width, 0.5)
    ax.xaxis.set_label_coords(0.5, -x_label_offset / height)

    left = max(y_label_offset + (_LINE_HEIGHT if ax.get_ylabel() else 0), left_overhang)
    bottom = x_label_offset + (_LINE_HEIGHT if ax.get_xlabel() else 0)
    bottom = max(bottom, len(legend_labels) * _LEGEND_ROW_HEIGHT - height)
    right = max(header_width - width, x_tick_width / 2)
    if legend_labels:
        right = max(right, _LEGEND_HANDLE_WIDTH + _estimate_width(legend_labels))
    _set_size(
        ax,
        width,
        height,
        left=left + _PADDING,
        right=right + _PADDING,
        top=header_height + _PADDING,
        bottom=bottom + _PADDING,
    )


def _set_size(
    ax: PlotAxes,
    width: float,
    height: float,
    *,
    left: float = 0,
    right: float = 0,
    top: float = 0,
    bottom: float = 0,
) -> None:
    """Resize the figure to a plot area of `width` by `height` and these margins."""
    figure_width = left + width + right
    figure_height = bottom + height + top
    ax.figure.set_size_inches(figure_width / POINTS_PER_INCH, figure_height / POINTS_PER_INCH)
    ax.set_position(
        (left / figure_width, bottom / figure_height, width / figure_width, height / figure_height)
    )


def _format_tick_labels(axis: Axis) -> list[str]:
    """Return the labels of the ticks within the limits of `axis`."""
    positions = axis.get_majorticklocs().tolist()
    labels = axis.get_major_formatter().format_ticks(positions)
    low, high = sorted(axis.get_view_interval())
    return [
        label for position, label in zip(positions, labels, strict=True) if low <= position <= high
    ]


def _estimate_width(texts: Sequence[str], size: float = FONT_SIZE, is_bold: bool = False) -> float:
    return DEJAVU_WIDTH_RATIO * estimate_max_width(texts, size, is_bold=is_bold)
