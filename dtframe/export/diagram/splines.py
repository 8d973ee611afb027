"""The diagram of a MARS model: its formula, and its curve along each important column.

A curve is piecewise linear, so its panel has no axes: the knots themselves are labeled.
"""

from math import ceil
from typing import NamedTuple

import numpy as np

from dtframe.export.diagram.elements import (
    MARGIN,
    MAX_TITLE_LENGTH,
    SMALL_FONT_SIZE,
    TITLE_BASELINE,
    Circle,
    Diagram,
    Element,
    Line,
    Rectangle,
    Text,
    estimate_title_width,
)
from dtframe.export.diagram.palette import (
    BACKGROUND_COLOR,
    BLUE,
    BORDER_COLOR,
    GRID_COLOR,
    SECONDARY_COLOR,
)
from dtframe.export.diagram.text_metrics import estimate_max_width
from dtframe.export.formatting import format_label, format_rounded, truncate_middle
from dtframe.export.labels.conditions import ConditionFormatter
from dtframe.export.labels.splines import format_splines_formula, format_splines_title
from dtframe.models.splines import Splines

_NOTE = "Along each column, with the others at their mean or most frequent category:"
_MAX_FORMULA_LINES = 25
_MAX_LINE_LENGTH = 130
_LINE_HEIGHT = 17
_TERM_INDENT = 14
_SECTION_SPACING = 26

_MAX_PANELS = 9
_PANELS_PER_ROW = 3
_PANEL_WIDTH = 210
_PANEL_HEIGHT = 130
_PANEL_PADDING = 8  # between the frame and the curve
_PANEL_SPACING_X = 18
_PANEL_SPACING_Y = 80
_LABEL_FONT_SIZE = 10
_LABEL_OFFSET = 5  # from the frame
_MIN_LABEL_DISTANCE = 13  # between rotated labels
_MAX_LABEL_LENGTH = 12
_MAX_NAME_LENGTH = 32
_MARKER_RADIUS = 3.5


class Curve(NamedTuple):
    """The first output at a column's categories, or at its knots and the ends of its range."""

    column: int
    values: np.ndarray
    predictions: np.ndarray


def draw_splines(
    model: Splines, max_leaves: int | None = None, max_depth: int | None = None
) -> Diagram:
    """Lay out the first output. The options do not apply; all diagrams accept them."""
    formatter = ConditionFormatter(model.schema.columns)
    title = truncate_middle(format_splines_title(model, formatter), MAX_TITLE_LENGTH)
    lines = _format_formula(model, formatter)
    text_width = max(
        estimate_max_width([*lines, _NOTE]) + _TERM_INDENT, estimate_title_width(title)
    )
    diagram = Diagram(text_width + 2 * MARGIN, title=title)
    diagram.add_title()
    y = TITLE_BASELINE + _SECTION_SPACING - _LINE_HEIGHT
    for index, line in enumerate(lines):
        y += _LINE_HEIGHT
        diagram.add(Text(MARGIN + _TERM_INDENT if index else MARGIN, y, line, anchor="start"))
    diagram.height = y + MARGIN

    importances = model.compute_importances()
    columns = sorted(model.used_columns.tolist(), key=lambda column: -importances[column])
    if columns:
        y += _SECTION_SPACING
        diagram.add(Text(MARGIN, y, _NOTE, SMALL_FONT_SIZE, SECONDARY_COLOR, "start"))
        curves = [_compute_curve(model, column) for column in columns[:_MAX_PANELS]]
        _add_panels(diagram, curves, formatter, top=y + _SECTION_SPACING)
    return diagram


def _format_formula(model: Splines, formatter: ConditionFormatter) -> list[str]:
    lines = format_splines_formula(model, formatter, output=0)
    if len(lines) > _MAX_FORMULA_LINES:
        shown_count = _MAX_FORMULA_LINES - 1
        lines[shown_count:] = [f"and {len(lines) - shown_count:,} more terms"]
    return [truncate_middle(line, _MAX_LINE_LENGTH) for line in lines]


def _compute_curve(model: Splines, column: int) -> Curve:
    if categories := model.schema.columns[column].categories:
        values = np.arange(len(categories), dtype=np.float64)
    else:
        knots = [factor.knot for term in model.terms for factor in term if factor.column == column]
        low, high = model.value_ranges[column]
        values = np.unique(np.clip([low, *knots, high], low, high))
    rows = np.tile(model.fill_values, (len(values), 1))
    rows[:, column] = values
    return Curve(column, values, model.predict_scores(rows)[:, 0])


def _add_panels(
    diagram: Diagram, curves: list[Curve], formatter: ConditionFormatter, top: float
) -> None:
    """Add a grid of panels on one vertical scale, and enlarge `diagram` to hold it."""
    predictions = np.concatenate([curve.predictions for curve in curves])
    low = predictions.min()
    high = predictions.max()
    # Enough digits to tell the two ends apart.
    digits = next(
        (
            count
            for count in range(4, 16)
            if format_rounded(low, count) != format_rounded(high, count)
        ),
        4,
    )
    y_labels = {value: format_rounded(value, digits) for value in (low, high)}
    label_width = estimate_max_width(y_labels.values(), _LABEL_FONT_SIZE) + _LABEL_OFFSET
    step_x = label_width + _PANEL_WIDTH + _PANEL_SPACING_X
    step_y = _PANEL_HEIGHT + _PANEL_SPACING_Y
    for index, curve in enumerate(curves):
        row, position = divmod(index, _PANELS_PER_ROW)
        left = MARGIN + label_width + step_x * position
        frame = Rectangle(
            left, top + step_y * row, _PANEL_WIDTH, _PANEL_HEIGHT, stroke=BORDER_COLOR
        )
        diagram.add(*_draw_panel(curve, frame, y_labels, formatter))
    diagram.width = max(diagram.width, step_x * min(len(curves), _PANELS_PER_ROW) + 2 * MARGIN)
    diagram.height = top + step_y * ceil(len(curves) / _PANELS_PER_ROW)


def _draw_panel(
    curve: Curve, frame: Rectangle, y_labels: dict[float, str], formatter: ConditionFormatter
) -> list[Element]:
    """`y_labels` holds the minimum and the maximum prediction of all panels."""
    column = formatter.columns[curve.column]
    right = frame.x + frame.width
    bottom = frame.y + frame.height
    x_limits = [frame.x + _PANEL_PADDING, right - _PANEL_PADDING]
    y_limits = [bottom - _PANEL_PADDING, frame.y + _PANEL_PADDING]
    prediction_range = [min(y_labels), max(y_labels)]
    xs = np.interp(curve.values, curve.values[[0, -1]], x_limits).tolist()
    ys = np.interp(curve.predictions, prediction_range, y_limits).tolist()

    name = format_label(column.name, _MAX_NAME_LENGTH)
    elements: list[Element] = [
        Text((frame.x + right) / 2, frame.y - _LABEL_OFFSET, name, is_bold=True)
    ]
    for prediction, label in y_labels.items():
        y = float(np.interp(prediction, prediction_range, y_limits))
        elements.append(Line([(frame.x, y), (right, y)], GRID_COLOR))
        elements.append(_make_label(frame.x - _LABEL_OFFSET, y + _LABEL_FONT_SIZE / 3, label))
    labeled_x = -np.inf
    for x, value in zip(xs, curve.values.tolist(), strict=True):
        if x - labeled_x >= _MIN_LABEL_DISTANCE:
            labeled_x = x
            label = truncate_middle(formatter.format_value(curve.column, value), _MAX_LABEL_LENGTH)
            elements.append(Line([(x, frame.y), (x, bottom)], GRID_COLOR))
            elements.append(
                _make_label(x + _LABEL_FONT_SIZE / 3, bottom + 2 * _LABEL_OFFSET, label, 45)
            )
    elements.append(frame)
    points = list(zip(xs, ys, strict=True))
    if column.kind != "categorical":
        elements.append(Line(points, BLUE, width=2))
    return elements + [Circle(x, y, _MARKER_RADIUS, BLUE, BACKGROUND_COLOR) for x, y in points]


def _make_label(x: float, y: float, text: str, rotation: float = 0) -> Text:
    return Text(x, y, text, _LABEL_FONT_SIZE, SECONDARY_COLOR, "end", rotation=rotation)
