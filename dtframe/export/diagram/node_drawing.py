"""Node boxes, bars, branches and legends as elements, for the diagrams of trees and graphs."""

import numpy as np

from dtframe.export.diagram.elements import (
    MARGIN,
    SMALL_FONT_SIZE,
    Diagram,
    Element,
    LegendEntry,
    Rectangle,
    Text,
    estimate_title_width,
)
from dtframe.export.diagram.node_boxes import BarSegment, NodeBox, TreeBoxes
from dtframe.export.diagram.palette import (
    GRID_COLOR,
    SECONDARY_COLOR,
    compute_value_color,
    get_class_color,
)
from dtframe.export.diagram.text_metrics import estimate_max_width
from dtframe.export.formatting import format_rounded, truncate_middle
from dtframe.export.labels.nodes import NodeLabels

BOX_SPACING = 12  # between neighbors
CORNER_RADIUS = 6
HEADING_FONT_SIZE = 13
LINE_HEIGHT = 14  # of details and branch labels
MAX_BRANCH_WIDTH = 18  # added to the minimum by a branch that all rows take

_MIN_BRANCH_WIDTH = 1.2
_BRANCH_LABEL_PADDING = 4
_MIN_DIAGRAM_WIDTH = 360
_MIN_CONTENT_WIDTH = 56
_BOX_PADDING = 9
_HEADING_LINE_HEIGHT = 16
_HEADING_DESCENT = 5
_BAR_HEIGHT = 7
_BAR_SPACING = 6  # from the heading's baseline
_MAX_LEGEND_CLASSES = 20
_MAX_TARGET_NAME_LENGTH = 24


def create_diagram(title: str, content_width: float) -> Diagram:
    """Return a diagram that holds only its title, and is wide enough for `content_width`."""
    width = max(content_width, estimate_title_width(title), _MIN_DIAGRAM_WIDTH) + 2 * MARGIN
    diagram = Diagram(width, title=title)
    diagram.add_title()
    return diagram


def compute_box_width(box: NodeBox) -> float:
    heading_width = estimate_max_width(box.heading, HEADING_FONT_SIZE, is_bold=True)
    details_width = estimate_max_width(box.details, SMALL_FONT_SIZE)
    return max(heading_width, details_width, _MIN_CONTENT_WIDTH) + 2 * _BOX_PADDING


def compute_box_height(box: NodeBox) -> float:
    text_height = _HEADING_LINE_HEIGHT * len(box.heading) + LINE_HEIGHT * len(box.details)
    return text_height + _BAR_SPACING - _HEADING_DESCENT + _BAR_HEIGHT + 2 * _BOX_PADDING


def compute_branch_width(box: NodeBox) -> float:
    return _MIN_BRANCH_WIDTH + MAX_BRANCH_WIDTH * box.row_fraction


def compute_branch_label_width(box: NodeBox) -> float:
    return estimate_max_width(box.branch_label) + _BRANCH_LABEL_PADDING


def draw_box(box: NodeBox, center_x: float, top: float) -> list[Element]:
    width = compute_box_width(box)
    left = center_x - width / 2
    frame = Rectangle(
        x=left,
        y=top,
        width=width,
        height=compute_box_height(box),
        fill=box.fill,
        stroke=box.stroke,
        corner_radius=CORNER_RADIUS,
        is_dashed=box.is_collapsed,
        tooltip=box.tooltip,
    )
    elements: list[Element] = [frame]
    y = top + _BOX_PADDING - _HEADING_DESCENT
    for line in box.heading:
        y += _HEADING_LINE_HEIGHT
        elements.append(Text(center_x, y, line, HEADING_FONT_SIZE, is_bold=True))
    y += _BAR_SPACING
    if box.bar:
        elements += draw_bar(box.bar, left + _BOX_PADDING, y, width - 2 * _BOX_PADDING, _BAR_HEIGHT)
    y += _BAR_HEIGHT
    for line in box.details:
        y += LINE_HEIGHT
        elements.append(Text(center_x, y, line, SMALL_FONT_SIZE, SECONDARY_COLOR))
    return elements


def draw_bar(
    segments: list[BarSegment], left: float, top: float, width: float, height: float
) -> list[Rectangle]:
    rectangles = [Rectangle(left, top, width, height, GRID_COLOR)]
    for segment in segments:
        x = left + segment.start * width
        rectangles.append(Rectangle(x, top, segment.width * width, height, segment.color))
    return rectangles


def draw_branch_label(box: NodeBox, center_x: float, first_baseline: float) -> list[Text]:
    return [
        Text(center_x, first_baseline + LINE_HEIGHT * index, line)
        for index, line in enumerate(box.branch_label)
    ]


def make_legend(tree_boxes: TreeBoxes) -> list[LegendEntry]:
    """Return the meanings of the colors and of the marker of missing values."""
    labels = tree_boxes.labels
    if labels.medoids is not None:
        entries = []  # each box names its medoid
    elif labels.class_names:
        entries = make_class_legend(labels)
    else:
        name = truncate_middle(labels.target_names[0], _MAX_TARGET_NAME_LENGTH)
        entries = [
            LegendEntry(compute_value_color(0), f"{name} {format_rounded(tree_boxes.min_value)}"),
            LegendEntry(compute_value_color(1), f"{name} {format_rounded(tree_boxes.max_value)}"),
        ]
    if any(box.receives_missing for box in tree_boxes.boxes.values()):
        entries.append(LegendEntry(None, "where a missing value goes"))
    return entries


def make_class_legend(labels: NodeLabels) -> list[LegendEntry]:
    """Return entries for the most frequent classes, and one that counts the others."""
    root_counts = labels.tree.counts[:, 0]
    classes = sorted(np.argsort(-root_counts, kind="stable")[:_MAX_LEGEND_CLASSES].tolist())
    entries = [LegendEntry(get_class_color(index), labels.class_names[index]) for index in classes]
    if omitted_count := len(labels.class_names) - len(classes):
        entries.append(LegendEntry("none", f"and {omitted_count:,} rarer classes"))
    return entries
