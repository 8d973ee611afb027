"""The diagram of a decision graph, in a layered layout (Sugiyama, Tagawa and Toda 1981)."""

from collections import defaultdict
from dataclasses import dataclass, field, replace
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from dtframe.export.diagram.elements import (
    MARGIN,
    MAX_TITLE_LENGTH,
    Diagram,
    Element,
    Line,
    Rectangle,
    make_branch_curve,
    make_missing_marker,
)
from dtframe.export.diagram.node_boxes import NodeBox, TreeBoxes
from dtframe.export.diagram.node_drawing import (
    BOX_SPACING,
    LINE_HEIGHT,
    MAX_BRANCH_WIDTH,
    compute_box_height,
    compute_box_width,
    compute_branch_label_width,
    compute_branch_width,
    create_diagram,
    draw_box,
    draw_branch_label,
    make_legend,
)
from dtframe.export.diagram.palette import BACKGROUND_COLOR, BRANCH_COLOR
from dtframe.export.formatting import truncate_middle
from dtframe.export.labels.graphs import format_graph_title
from dtframe.models.graph import Graph

_SWEEP_COUNT = 8
_LAYER_SPACING = 32
_LAYERS_PER_LEVEL = 2  # one of nodes, and one of branch labels
_MIN_LABEL_WIDTH = 22
_LABEL_PADDING = 4
_BRANCH_CLEARANCE = 8  # beside a branch that crosses a layer


@dataclass(eq=False)
class Vertex:
    """An item of one layer: a node's box, a branch's label, or a branch that crosses the layer."""

    width: float
    height: float = 0  # 0 until positioned, for a crossing branch
    x: float = 0  # of the center
    top: float = 0
    predecessors: list[Vertex] = field(default_factory=list)
    successors: list[Vertex] = field(default_factory=list)


class Branch(NamedTuple):
    box: NodeBox  # holds the branch's label and row fraction
    vertices: list[Vertex]  # parent, label, one per crossed layer, child


class LayeredGraph(NamedTuple):
    layers: list[list[Vertex]]
    boxes: dict[Vertex, NodeBox]
    branches: list[Branch]


def draw_graph(
    graph: Graph, max_leaves: int | None = None, max_depth: int | None = None
) -> Diagram:
    """Lay out `graph`. The limits apply to its spanning tree."""
    spanning_tree, _, _ = graph.spanning_tree
    tree_boxes = TreeBoxes(spanning_tree, max_leaves, max_depth)
    layers, boxes, branches = _assign_layers(graph, tree_boxes)
    _position_vertices(layers)
    vertices = [vertex for layer in layers for vertex in layer]
    left = min(vertex.x - vertex.width / 2 for vertex in vertices)
    graph_width = max(vertex.x + vertex.width / 2 for vertex in vertices) - left

    title = truncate_middle(format_graph_title(graph, tree_boxes.labels), MAX_TITLE_LENGTH)
    if any(box.is_collapsed for box in boxes.values()):
        title += " (it goes on under the dashed boxes)"
    diagram = create_diagram(title, graph_width)
    y = diagram.add_legend(make_legend(tree_boxes))
    for layer in layers:
        layer_height = max(vertex.height for vertex in layer)
        for vertex in layer:
            vertex.x += (diagram.width - graph_width) / 2 - left
            vertex.top = y
            vertex.height = vertex.height or layer_height
        y += layer_height + _LAYER_SPACING
    diagram.height = y - _LAYER_SPACING + MARGIN

    for branch in branches:
        diagram.add(*_draw_lines(branch))
    for branch in branches:  # labels cover the lines of all branches
        diagram.add(*_draw_label(branch))
    for vertex, box in boxes.items():
        diagram.add(*draw_box(box, vertex.x, vertex.top))
    return diagram


def _assign_layers(graph: Graph, tree_boxes: TreeBoxes) -> LayeredGraph:
    """Put each node in an even layer below all its parents, and branches in the layers between.

    Nodes are numbered as in the spanning tree, which may hold several copies of a graph node.
    """
    _, graph_nodes, tree_nodes = graph.spanning_tree
    representatives = {}  # the one copy that is drawn in place of each
    for node in tree_boxes.boxes:
        first_copy = tree_nodes[graph_nodes[node]]
        representatives[node] = first_copy if first_copy in tree_boxes.boxes else node
    nodes = sorted(set(representatives.values()), key=lambda node: graph_nodes[node])

    layers = defaultdict(list)
    layer_indices = dict.fromkeys(nodes, 0)
    vertices = {}
    boxes = {}
    for node in nodes:  # in topological order
        box = _make_node_box(graph, tree_boxes, node)
        vertices[node] = Vertex(compute_box_width(box), compute_box_height(box))
        boxes[vertices[node]] = box
        layers[layer_indices[node]].append(vertices[node])
        for copy in tree_boxes.children.get(node, []):
            child = representatives[copy]
            layer_indices[child] = max(
                layer_indices[child], layer_indices[node] + _LAYERS_PER_LEVEL
            )

    branches = []
    for node in nodes:
        for child_index, copy in enumerate(tree_boxes.children.get(node, [])):
            child = representatives[copy]
            row_count = graph.branch_statistics[graph_nodes[node], child_index, 0]
            row_fraction = row_count / tree_boxes.labels.row_counts[0]
            box = replace(tree_boxes.boxes[copy], row_fraction=row_fraction)
            crossed_layers = range(layer_indices[node] + 1, layer_indices[child])
            inner_vertices = _make_branch_vertices(box, child_index, len(crossed_layers))
            for layer_index, vertex in zip(crossed_layers, inner_vertices, strict=True):
                layers[layer_index].append(vertex)
            branch = Branch(box, [vertices[node], *inner_vertices, vertices[child]])
            for upper, lower in pairwise(branch.vertices):
                upper.successors.append(lower)
                lower.predecessors.append(upper)
            branches.append(branch)
    return LayeredGraph([layers[index] for index in sorted(layers)], boxes, branches)


def _make_node_box(graph: Graph, tree_boxes: TreeBoxes, node: int) -> NodeBox:
    _, graph_nodes, _ = graph.spanning_tree
    tooltip = f"node {graph_nodes[node]}: {tree_boxes.labels.format_outcome(node)}"
    box = replace(tree_boxes.boxes[node], tooltip=tooltip)
    if node in tree_boxes.children or graph.is_leaf[graph_nodes[node]]:
        return box
    # Keep the confidence and the size: the spanning tree's leaf count is not the graph's.
    return replace(box, is_collapsed=True, details=box.details[:2])


def _make_branch_vertices(box: NodeBox, child_index: int, count: int) -> list[Vertex]:
    label = Vertex(
        width=max(compute_branch_label_width(box), _MIN_LABEL_WIDTH),
        height=LINE_HEIGHT * len(box.branch_label) + _LABEL_PADDING,
        x=child_index,  # breaks the tie between siblings
    )
    crossing_width = _BRANCH_CLEARANCE + MAX_BRANCH_WIDTH * box.row_fraction
    return [label, *(Vertex(crossing_width) for _ in range(count - 1))]


def _position_vertices(layers: list[list[Vertex]]) -> None:
    """Sweep down and up, moving each vertex toward the mean x of its neighbors."""
    for sweep_index in range(_SWEEP_COUNT):
        is_upward = sweep_index % 2 == 1
        for layer in reversed(layers) if is_upward else layers:
            barycenters = {}
            for vertex in layer:
                neighbors = vertex.successors if is_upward else vertex.predecessors
                barycenters[vertex] = float(np.mean([other.x for other in neighbors or [vertex]]))
            _position_layer(layer, barycenters)


def _position_layer(layer: list[Vertex], barycenters: dict[Vertex, float]) -> None:
    """Sort `layer` by barycenter, and set each x near its barycenter without overlap."""
    layer.sort(key=lambda vertex: (barycenters[vertex], vertex.x))
    widths = np.array([vertex.width + BOX_SPACING for vertex in layer])
    packed_centers = widths.cumsum() - widths / 2
    shifts = np.array([barycenters[vertex] for vertex in layer]) - packed_centers
    # Vertices overlap unless the shifts increase. Average the bounds from above and below.
    upper_shifts = np.maximum.accumulate(shifts)
    lower_shifts = np.minimum.accumulate(shifts[::-1])[::-1]
    for vertex, x in zip(layer, packed_centers + (upper_shifts + lower_shifts) / 2, strict=True):
        vertex.x = x


def _draw_lines(branch: Branch) -> list[Line]:
    width = compute_branch_width(branch.box)
    lines = []
    for upper, lower in pairwise(branch.vertices):
        start = (upper.x, upper.top + upper.height)
        end = (lower.x, lower.top)
        lines.append(make_branch_curve(start, end, BRANCH_COLOR, width))
        if lower is not branch.vertices[-1]:
            lines.append(Line([end, (lower.x, lower.top + lower.height)], BRANCH_COLOR, width))
    return lines


def _draw_label(branch: Branch) -> list[Element]:
    label = branch.vertices[1]
    left = label.x - label.width / 2
    elements: list[Element] = [
        Rectangle(left, label.top, label.width, label.height, BACKGROUND_COLOR),
        *draw_branch_label(branch.box, label.x, label.top + LINE_HEIGHT - 1),
    ]
    if branch.box.receives_missing:
        elements.append(make_missing_marker(label.x, label.top - _LABEL_PADDING))
    return elements
