"""The diagram of an ensemble: one of its trees, with a summary under it."""

from dtframe.export.diagram.elements import MARGIN, Diagram, Line, Text, estimate_title_width
from dtframe.export.diagram.palette import BORDER_COLOR, SECONDARY_COLOR
from dtframe.export.diagram.text_metrics import estimate_max_width
from dtframe.export.diagram.tree import draw_tree
from dtframe.export.formatting import truncate_middle
from dtframe.export.labels.ensembles import (
    format_ensemble_summary,
    format_member_caption,
    get_member_tree,
)
from dtframe.models.ensemble import Ensemble

_MAX_LINE_LENGTH = 130
_TITLE_HEIGHT = 26
_LINE_HEIGHT = 18


def draw_ensemble(
    model: Ensemble, tree: int = 0, max_leaves: int | None = 8, max_depth: int | None = None
) -> Diagram:
    """Lay out the tree whose index is `tree`, and the ensemble's summary."""
    diagram = draw_tree(get_member_tree(model, tree), max_leaves, max_depth)
    title, *lines = (
        truncate_middle(line, _MAX_LINE_LENGTH) for line in format_ensemble_summary(model)
    )
    lines.append(f"Above: {format_member_caption(model, tree)}.")
    summary_width = max(estimate_title_width(title), estimate_max_width(lines))
    diagram.width = max(diagram.width, summary_width + 2 * MARGIN)
    diagram.title = title

    y = diagram.height
    diagram.add(Line([(MARGIN, y), (diagram.width - MARGIN, y)], BORDER_COLOR))
    y += _TITLE_HEIGHT
    diagram.add_title(baseline=y)
    for line in lines:
        y += _LINE_HEIGHT
        diagram.add(Text(MARGIN, y, line, fill=SECONDARY_COLOR, anchor="start"))
    diagram.height = y + MARGIN
    return diagram
