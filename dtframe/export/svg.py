"""A model's diagram as SVG, or as PNG or PDF through matplotlib."""

from typing import Any

from dtframe.export.diagram.elements import MARGIN, Diagram, Text
from dtframe.export.diagram.text_metrics import estimate_max_width
from dtframe.export.diagram.tree import draw_tree
from dtframe.export.formatting import truncate_middle
from dtframe.export.text import to_text
from dtframe.models.ensemble import Ensemble
from dtframe.models.graph import Graph, RuleList
from dtframe.models.model import Model
from dtframe.models.splines import Splines
from dtframe.models.tree.tree import Tree
lazy from dtframe.export.diagram.artists import render_diagram
lazy from dtframe.export.diagram.ensemble import draw_ensemble
lazy from dtframe.export.diagram.graph import draw_graph
lazy from dtframe.export.diagram.rule_list import draw_rule_list
lazy from dtframe.export.diagram.splines import draw_splines

_MAX_TEXT_LINES = 60
_MAX_LINE_LENGTH = 140
_LINE_HEIGHT = 18
_FIRST_BASELINE = MARGIN + 13


def to_svg(model: Model, **options: Any) -> str:
    """Return a model's diagram as SVG, without importing matplotlib.

    Parameters
    ----------
    model : Model
        A fitted model. For a custom type, the diagram shows its text.
    **options
        `max_leaves` and `max_depth` limit how much of a large model is drawn. For an ensemble,
        `tree` is the index of the tree to draw.

    Returns
    -------
    str
        An `<svg>` element without ids or style sheets, so that a page can embed several.
    """
    return draw_model(model, **options).to_svg()


def to_image(model: Model, image_format: str, **options: Any) -> bytes:
    """Like `to_svg`, for the `image_format` "png" or "pdf"."""
    return render_diagram(draw_model(model, **options), image_format)


def draw_model(model: Model, **options: Any) -> Diagram:
    """Lay out the diagram of `model`, with the options of `to_svg`."""
    match model:
        case Tree():
            return draw_tree(model, **options)
        case Ensemble():
            return draw_ensemble(model, **options)
        case RuleList():
            return draw_rule_list(model, **options)
        case Graph():
            return draw_graph(model, **options)
        case Splines():
            return draw_splines(model, **options)
    return _draw_text(model)


def _draw_text(model: Model) -> Diagram:
    lines = to_text(model).splitlines()[:_MAX_TEXT_LINES]
    lines = [truncate_middle(line, _MAX_LINE_LENGTH) for line in lines]
    diagram = Diagram(
        width=estimate_max_width(lines) + 2 * MARGIN,
        height=_LINE_HEIGHT * len(lines) + 2 * MARGIN,
        title=model.kind,
    )
    for index, line in enumerate(lines):
        diagram.add(Text(MARGIN, _FIRST_BASELINE + _LINE_HEIGHT * index, line, anchor="start"))
    return diagram
