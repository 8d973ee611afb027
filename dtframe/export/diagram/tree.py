"""The diagram of a tree."""

from dtframe.export.diagram.elements import (
    MARGIN,
    Diagram,
    Element,
    Point,
    make_branch_curve,
    make_missing_marker,
)
from dtframe.export.diagram.layout import compute_centers
from dtframe.export.diagram.node_boxes import NodeBox, TreeBoxes
from dtframe.export.diagram.node_drawing import (
    BOX_SPACING,
    LINE_HEIGHT,
    compute_box_height,
    compute_box_width,
    compute_branch_label_width,
    compute_branch_width,
    create_diagram,
    draw_box,
    draw_branch_label,
    make_legend,
)
from dtframe.export.diagram.palette import BRANCH_COLOR
from dtframe.models.tree.tree import Tree

_MIN_LEVEL_SPACING = 38
# Levels with long branches lie further apart, so that the branches are not flat.
_EXTRA_SPACING_PER_PIXEL = 1 / 14
_MAX_EXTRA_SPACING = 50
_LABEL_SPACING = 6  # between a branch label's last baseline and its box
_MARKER_OFFSET = 3  # from the end of a branch
_HALF_BORDER_WIDTH = 0.5


def draw_tree(tree: Tree, max_leaves: int | None = None, max_depth: int | None = None) -> Diagram:
    """Lay out `tree` level by level. Of a large tree, the splits that gain most are shown."""
    tree_boxes = TreeBoxes(tree, max_leaves, max_depth)
    boxes = tree_boxes.boxes
    widths = {
        node: max(compute_box_width(box), compute_branch_label_width(box))
        for node, box in boxes.items()
    }
    centers = compute_centers(tree_boxes.children, widths, BOX_SPACING)
    tree_width = max(center + widths[node] / 2 for node, center in centers.items())
    diagram = create_diagram(tree_boxes.format_title(), tree_width)
    left = (diagram.width - tree_width) / 2
    centers = {node: left + center for node, center in centers.items()}

    y = diagram.add_legend(make_legend(tree_boxes))
    level = [0]
    branch_starts: dict[int, Point] = {}
    while level:
        y += LINE_HEIGHT * max(len(boxes[node].branch_label) for node in level)
        next_level = []
        for node in level:
            if node:
                diagram.add(*_draw_branch(boxes[node], branch_starts[node], centers[node], y))
            diagram.add(*draw_box(boxes[node], centers[node], y))
            branch_starts |= _compute_branch_starts(tree_boxes, node, centers[node], y)
            next_level += tree_boxes.children.get(node, [])
        y += max(compute_box_height(boxes[node]) for node in level)
        level = next_level
        if level:
            max_distance = max(abs(centers[node] - branch_starts[node][0]) for node in level)
            extra_spacing = min(max_distance * _EXTRA_SPACING_PER_PIXEL, _MAX_EXTRA_SPACING)
            y += _MIN_LEVEL_SPACING + extra_spacing
    diagram.height = y + MARGIN
    return diagram


def _compute_branch_starts(
    tree_boxes: TreeBoxes, node: int, center_x: float, top: float
) -> dict[int, Point]:
    """Return where each child's branch starts: side by side, centered under the node's box."""
    children = tree_boxes.children.get(node, [])
    widths = [compute_branch_width(tree_boxes.boxes[child]) for child in children]
    x = center_x - sum(widths) / 2
    y = top + compute_box_height(tree_boxes.boxes[node]) + _HALF_BORDER_WIDTH
    starts = {}
    for child, width in zip(children, widths, strict=True):
        starts[child] = (x + width / 2, y)
        x += width
    return starts


def _draw_branch(box: NodeBox, start: Point, center_x: float, box_top: float) -> list[Element]:
    end_y = box_top - LINE_HEIGHT * len(box.branch_label) - _LABEL_SPACING
    curve = make_branch_curve(start, (center_x, end_y), BRANCH_COLOR, compute_branch_width(box))
    elements: list[Element] = [curve]
    if box.receives_missing:
        elements.append(make_missing_marker(center_x, end_y - _MARKER_OFFSET))
    return [*elements, *draw_branch_label(box, center_x, end_y + LINE_HEIGHT)]
