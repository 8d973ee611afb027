"""The diagram of a decision list: a box per rule, with the classes of the rows that it decides."""

import textwrap

from dtframe.export.diagram.elements import (
    MARGIN,
    MAX_TITLE_LENGTH,
    Diagram,
    Rectangle,
    Text,
    estimate_title_width,
)
from dtframe.export.diagram.node_boxes import make_class_bar
from dtframe.export.diagram.node_drawing import (
    CORNER_RADIUS,
    HEADING_FONT_SIZE,
    draw_bar,
    make_class_legend,
)
from dtframe.export.diagram.palette import SECONDARY_COLOR, get_class_color, lighten_color
from dtframe.export.diagram.text_metrics import estimate_max_width
from dtframe.export.formatting import truncate_middle
from dtframe.export.labels.conditions import DIAGRAM_STYLE
from dtframe.export.labels.graphs import RuleListLabels
from dtframe.models.graph import RuleList

_DEFAULT_MAX_RULES = 30
_MAX_ANTECEDENT_LENGTH = 400
_ANTECEDENT_LINE_LENGTH = 64
_MAX_OUTCOME_LENGTH = 110
_FILL_OPACITY = 0.1

# A box holds, from the left: keyword, antecedent, bar, outcome.
_KEYWORD_X = MARGIN + 9
_ANTECEDENT_X = MARGIN + 60
_BAR_WIDTH = 120
_BAR_HEIGHT = 9
_COLUMN_SPACING = 12
_FIRST_BASELINE = 20  # from the top of a box
_LINE_HEIGHT = 17
_BOX_PADDING = 14  # top and bottom together
_BOX_SPACING = 6


def draw_rule_list(
    model: RuleList, max_leaves: int | None = None, max_depth: int | None = None
) -> Diagram:
    """Lay out the first rules of `model`. Either option limits their number."""
    labels = RuleListLabels(model, DIAGRAM_STYLE)
    rules = labels.rules[: min(max_leaves or _DEFAULT_MAX_RULES, max_depth or len(labels.rules))]
    antecedents = [_wrap_antecedent(rule.antecedent) for rule in rules]
    outcomes = [
        truncate_middle(labels.format_outcome(rule.leaf), _MAX_OUTCOME_LENGTH) for rule in rules
    ]
    antecedent_lines = [line for lines in antecedents for line in lines]
    antecedent_width = estimate_max_width(antecedent_lines, HEADING_FONT_SIZE)
    bar_x = _ANTECEDENT_X + antecedent_width + _COLUMN_SPACING
    outcome_x = bar_x + _BAR_WIDTH + _COLUMN_SPACING
    title = truncate_middle(labels.format_title(), MAX_TITLE_LENGTH)
    content_right = outcome_x + estimate_max_width(outcomes) + _COLUMN_SPACING
    box_width = max(content_right - MARGIN, estimate_title_width(title))

    diagram = Diagram(box_width + 2 * MARGIN, title=title)
    diagram.add_title()
    y = diagram.add_legend(make_class_legend(labels))
    for rule, lines, outcome in zip(rules, antecedents, outcomes, strict=True):
        color = get_class_color(int(labels.tree.decision[rule.leaf]))
        fill = lighten_color(color, _FILL_OPACITY)
        height = _BOX_PADDING + _LINE_HEIGHT * len(lines)
        baseline = y + _FIRST_BASELINE
        diagram.add(Rectangle(MARGIN, y, box_width, height, fill, color, CORNER_RADIUS))
        keyword = Text(_KEYWORD_X, baseline, rule.keyword, HEADING_FONT_SIZE, SECONDARY_COLOR)
        diagram.add(keyword._replace(anchor="start", is_bold=True))
        for index, line in enumerate(lines):
            line_baseline = baseline + _LINE_HEIGHT * index
            diagram.add(Text(_ANTECEDENT_X, line_baseline, line, HEADING_FONT_SIZE, anchor="start"))
        bar = make_class_bar(labels.tree.value[:, rule.leaf])
        diagram.add(*draw_bar(bar, bar_x, baseline - _BAR_HEIGHT, _BAR_WIDTH, _BAR_HEIGHT))
        diagram.add(Text(outcome_x, baseline, outcome, anchor="start"))
        y += height + _BOX_SPACING
    if hidden_count := len(labels.rules) - len(rules):
        y += _BOX_PADDING
        note = f"and {hidden_count:,} more"
        diagram.add(Text(MARGIN, y, note, fill=SECONDARY_COLOR, anchor="start"))
    diagram.height = y + MARGIN
    return diagram


def _wrap_antecedent(antecedent: str) -> list[str]:
    text = truncate_middle(antecedent, _MAX_ANTECEDENT_LENGTH)
    return textwrap.wrap(text, _ANTECEDENT_LINE_LENGTH, break_on_hyphens=False) or [""]
