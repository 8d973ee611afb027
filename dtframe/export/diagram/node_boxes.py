"""The contents of a diagram's nodes and branches, for both SVG and DOT."""

import textwrap
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from dtframe.export.diagram.elements import MAX_TITLE_LENGTH
from dtframe.export.diagram.layout import select_expanded_nodes
from dtframe.export.diagram.palette import (
    BACKGROUND_COLOR,
    BORDER_COLOR,
    compute_value_color,
    get_class_color,
    lighten_color,
)
from dtframe.export.formatting import format_leaf_count, format_percent, truncate_middle
from dtframe.export.labels.conditions import DIAGRAM_STYLE, append_or_missing
from dtframe.export.labels.nodes import ROOT_LABEL, NodeLabels
from dtframe.inspection.conditions import Condition
from dtframe.models.tree.tree import Tree

_DEFAULT_MAX_LEAVES = 16
_MAX_UNCOLLAPSED_LEAVES = 24  # collapsing only a few leaves would save little space
_MAX_BRANCHES = 24  # in a wider split, the smaller children share one box
_MIN_BAR_WIDTH = 0.04
_FILL_OPACITY = 0.2  # of a regression leaf, and what a probability of 1 adds to a class's minimum
_MIN_CLASS_OPACITY = 0.06

_MAX_WORD_OVERFLOW = 8  # characters by which one word may exceed a line before it is broken
_NON_BREAKING_SPACE = "\0"  # cannot occur in a label, whose control characters are escaped
# An operator stays on the line of its operand. "_" marks the spaces that must not break.
_UNBREAKABLE_PATTERNS = ("≤_", "≥_", "<_", ">_", "_*_", "_×", " +_", " -_")


class BarSegment(NamedTuple):
    """Part of a node's bar. `start` and `width` are fractions of the whole bar."""

    start: float
    width: float
    color: str


@dataclass(frozen=True, kw_only=True)
class NodeBox:
    """A node, and the branch that leads to it. Texts are lists of wrapped lines."""

    branch_label: list[str]
    receives_missing: bool
    heading: list[str]  # the split condition, or the prediction
    details: list[str]
    bar: list[BarSegment]
    row_fraction: float
    fill: str = BACKGROUND_COLOR
    stroke: str = BORDER_COLOR
    is_collapsed: bool = False
    tooltip: str = ""


class TreeBoxes:
    """The `boxes` of the nodes that are shown, and the `children` shown under each, by node."""

    def __init__(self, tree: Tree, max_leaves: int | None, max_depth: int | None) -> None:
        self.tree = tree
        self.labels = NodeLabels(tree, DIAGRAM_STYLE)
        if max_leaves is None:
            is_small = self.labels.leaf_counts[0] <= _MAX_UNCOLLAPSED_LEAVES
            max_leaves = _MAX_UNCOLLAPSED_LEAVES if is_small else _DEFAULT_MAX_LEAVES
        self.min_value = float(tree.value[0].min())
        self.max_value = float(tree.value[0].max())
        self._expanded_nodes = select_expanded_nodes(tree, max_leaves, max_depth)
        self.children: dict[int, list[int]] = {}
        self.boxes = {0: self._make_box(0, ROOT_LABEL, branch_label="", receives_missing=False)}
        for node in sorted(self._expanded_nodes):
            self._add_children(node, max_branches=max(max_leaves, _MAX_BRANCHES))

    def format_title(self) -> str:
        title = truncate_middle(self.labels.format_title(), MAX_TITLE_LENGTH)
        shown_leaf_count = sum(
            bool(self.tree.is_leaf[node]) and not box.is_collapsed
            for node, box in self.boxes.items()
        )
        if hidden_count := int(self.labels.leaf_counts[0]) - shown_leaf_count:
            title += f" ({format_leaf_count(hidden_count)} hidden under the dashed boxes)"
        return title

    def _add_children(self, node: int, max_branches: int) -> None:
        reader = self.labels.reader
        formatter = self.labels.formatter
        record = reader.records[node]
        children = reader.get_children(node)
        branches = reader.compute_branch_conditions(node)
        shown = list(children)
        merged = []
        if len(children) > max_branches:
            by_size = sorted(children, key=lambda child: -self.tree.rows[child])
            shown = sorted(by_size[: _DEFAULT_MAX_LEAVES - 1])
            merged = by_size[_DEFAULT_MAX_LEAVES - 1 :]
        is_threshold = _is_threshold_split(branches)
        for child in shown:
            child_index = child - children.start
            branch = branches[child_index]
            if is_threshold:
                branch_label = append_or_missing("no" if child_index else "yes", branch)
            else:
                branch_label = formatter.format_branch(branch)
            is_missing_child = child_index == record.missing_child
            self.boxes[child] = self._make_box(
                child,
                formatter.format_condition(branch),
                branch_label,
                receives_missing=is_missing_child and not reader.get_surrogates(record),
            )
        if merged:
            receives_missing = children.start + record.missing_child in merged
            self.boxes[merged[0]] = self._make_merged_box(merged, receives_missing)
        self.children[node] = shown + merged[:1]

    def _make_merged_box(self, nodes: list[int], receives_missing: bool) -> NodeBox:
        row_fraction = self.tree.rows[nodes].sum() / self.tree.rows[0]
        return NodeBox(
            branch_label=[f"{len(nodes):,} other branches"],
            receives_missing=receives_missing,
            heading=[format_leaf_count(self.labels.leaf_counts[nodes].sum())],
            details=[f"{format_percent(row_fraction)} of rows"],
            bar=[],
            row_fraction=row_fraction,
            is_collapsed=True,
        )

    def _make_box(
        self, node: int, condition: str, branch_label: str, receives_missing: bool
    ) -> NodeBox:
        labels = self.labels
        is_leaf = bool(self.tree.is_leaf[node])
        is_expanded = node in self._expanded_nodes
        bar, color, opacity = self._compute_colors(node)
        if is_expanded:
            heading = _wrap_text(self._format_split(node), width=26, max_lines=4)
            details = [self._format_size(node), *labels.format_annotations(node)]
        else:
            max_lines = 3 + len(labels.target_names)
            heading = _wrap_text(labels.format_prediction(node), width=20, max_lines=max_lines)
            details = self._format_prediction_details(node)
        detail_lines = []
        for detail in details:
            detail_lines += _wrap_text(detail, width=30, max_lines=6 if is_leaf else 2)
        return NodeBox(
            branch_label=_wrap_text(branch_label, width=22, max_lines=4),
            receives_missing=receives_missing,
            heading=heading,
            details=detail_lines,
            bar=bar,
            row_fraction=labels.row_counts[node] / labels.row_counts[0],
            fill=BACKGROUND_COLOR if is_expanded else lighten_color(color, opacity),
            stroke=BORDER_COLOR if is_expanded else color,
            is_collapsed=not is_expanded and not is_leaf,
            tooltip=f"node {node}, {condition}: {labels.format_outcome(node)}",
        )

    def _format_split(self, node: int) -> str:
        formatter = self.labels.formatter
        branches = self.labels.reader.compute_branch_conditions(node)
        if _is_threshold_split(branches):
            return f"{formatter.format_condition(branches[0]._replace(includes_missing=False))}?"
        return f"{formatter.format_operand(branches[0].operand)}?"

    def _format_size(self, node: int) -> str:
        return f"{self.labels.format_row_count(node)} · {self.labels.format_row_fraction(node)}"

    def _format_prediction_details(self, node: int) -> list[str]:
        labels = self.labels
        confidence = labels.format_confidence(node)
        if confidence and labels.class_names:
            confidence += " likely"
        details = [confidence, self._format_size(node)] if labels.row_counts[node] else ["no rows"]
        if self.tree.is_leaf[node]:
            return details + labels.format_notes(node)
        return [*details, labels.format_hidden_leaves(node)]

    def _compute_colors(self, node: int) -> tuple[list[BarSegment], str, float]:
        """Return the node's bar, the color of its prediction, and the opacity of its fill."""
        scores = self.tree.value[:, node]
        if self.labels.class_names:
            decision = int(self.tree.decision[node])
            opacity = _MIN_CLASS_OPACITY + _FILL_OPACITY * scores[decision] ** 2
            return make_class_bar(scores), get_class_color(decision), opacity
        value_range = self.max_value - self.min_value
        fraction = (scores[0] - self.min_value) / value_range if value_range else 0.5
        color = compute_value_color(fraction)
        width = _MIN_BAR_WIDTH + (1 - _MIN_BAR_WIDTH) * fraction
        return [BarSegment(0, width, color)], color, _FILL_OPACITY


def make_class_bar(probabilities: np.ndarray) -> list[BarSegment]:
    """Return one segment per class with a positive probability."""
    starts = np.cumsum(probabilities) - probabilities
    return [
        BarSegment(starts[index], probabilities[index], get_class_color(index))
        for index in np.flatnonzero(probabilities).tolist()
    ]


def _is_threshold_split(branches: list[Condition]) -> bool:
    return len(branches) == 2 and all(len(branch.intervals) == 1 for branch in branches)


def _wrap_text(text: str, width: int, max_lines: int) -> list[str]:
    """Wrap `text` at `width` characters. Excess lines before the last one are elided."""
    for pattern in _UNBREAKABLE_PATTERNS:
        text = text.replace(pattern.replace("_", " "), pattern.replace("_", _NON_BREAKING_SPACE))
    lines = []
    for line in textwrap.wrap(text, width, break_on_hyphens=False, break_long_words=False):
        lines += textwrap.wrap(line, width + _MAX_WORD_OVERFLOW)
    if len(lines) > max_lines:
        lines = [*lines[: max_lines - 2], lines[max_lines - 2] + "…", lines[-1]]
    return [line.replace(_NON_BREAKING_SPACE, " ") for line in lines]
