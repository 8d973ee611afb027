"""A tree's diagram in Graphviz's DOT language."""

from html import escape

from dtframe.errors import UserError
from dtframe.export.diagram.node_boxes import NodeBox, TreeBoxes
from dtframe.export.diagram.palette import BRANCH_COLOR, FOREGROUND_COLOR, SECONDARY_COLOR
from dtframe.models.model import Model
from dtframe.models.tree.tree import Tree

_BAR_WIDTH = 90  # points
_FONT = f'fontname="Helvetica", fontcolor="{FOREGROUND_COLOR}", fontsize=11'


def to_dot(model: Model, max_leaves: int | None = None, max_depth: int | None = None) -> str:
    """Return the nodes and branches of the SVG diagram as a Graphviz graph.

    Parameters
    ----------
    model : Model
        A single tree.
    max_leaves, max_depth : int, optional
        Limits on how much of a large tree is drawn.

    Returns
    -------
    str
        A `digraph` with HTML-like labels.
    """
    if not isinstance(model, Tree):
        raise UserError(
            f"Only a single tree can be written as DOT, and this model is of kind {model.kind!r}. "
            "Export it as SVG."
        )
    tree_boxes = TreeBoxes(model, max_leaves, max_depth)
    title = _format_lines([tree_boxes.format_title()])
    lines = [
        "digraph tree {",
        f"  graph [label=<{title}>, labelloc=t, ordering=out, {_FONT}];",
        f'  node [shape=box, margin="0.08,0.04", {_FONT}];',
        f'  edge [arrowhead=none, color="{BRANCH_COLOR}", {_FONT}];',
    ]
    for node, box in tree_boxes.boxes.items():
        lines.append(f"  {node} [{_format_node_attributes(box)}];")
    for node, children in tree_boxes.children.items():
        for child in children:
            lines.append(
                f"  {node} -> {child} [{_format_edge_attributes(tree_boxes.boxes[child])}];"
            )
    return "\n".join([*lines, "}\n"])


def _format_node_attributes(box: NodeBox) -> str:
    rows = [f"<b>{_format_lines(box.heading)}</b>"]
    if box.bar:
        rows.append(_format_bar(box))
    details = _format_lines(box.details)
    rows.append(f'<font point-size="9" color="{SECONDARY_COLOR}">{details}</font>')
    cells = "".join(f"<tr><td>{row}</td></tr>" for row in rows)
    label = f'<table border="0" cellspacing="0">{cells}</table>'
    style = "rounded,filled,dashed" if box.is_collapsed else "rounded,filled"
    return f'label=<{label}>, style="{style}", fillcolor="{box.fill}", color="{box.stroke}"'


def _format_edge_attributes(box: NodeBox) -> str:
    pen_width = 1 + 10 * box.row_fraction
    attributes = f"label=<{_format_lines(box.branch_label)}>, penwidth={pen_width:.1f}"
    return f"{attributes}, arrowhead=odot" if box.receives_missing else attributes


def _format_bar(box: NodeBox) -> str:
    cells = ""
    for segment in box.bar:
        width = max(1, round(_BAR_WIDTH * segment.width))
        cells += f'<td bgcolor="{segment.color}" width="{width}" height="6"></td>'
    return f'<table border="0" cellspacing="0" cellpadding="0"><tr>{cells}</tr></table>'


def _format_lines(lines: list[str]) -> str:
    # Graphviz expands escapes such as \N and \G even inside HTML labels.
    return "<br/>".join(escape(line).replace("\\", "\\\\") for line in lines) or " "
