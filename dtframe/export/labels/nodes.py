"""The labels of a tree's nodes: condition, prediction, size and annotations."""

from functools import cached_property

import numpy as np

from dtframe.export.formatting import (
    escape_control_characters,
    format_exact,
    format_leaf_count,
    format_percent,
    format_quantity,
    format_rounded,
    format_weight,
)
from dtframe.export.labels.conditions import DEFAULT_STYLE, ConditionFormatter, LabelStyle
from dtframe.export.labels.leaf_models import format_leaf_formulas
from dtframe.inspection.conditions import TreeReader
from dtframe.models.model_tree import ModelTree
from dtframe.models.tree.conditions import ALL_CHILDREN, SOFT_SPLIT
from dtframe.models.tree.tree import Tree

ROOT_LABEL = "all rows"

_MIN_DIGITS = 4
_MAX_DIGITS = 15


class NodeLabels:
    """Formats the nodes of `tree`. Per-node arrays are held as lists, which index faster."""

    def __init__(self, tree: Tree, style: LabelStyle = DEFAULT_STYLE) -> None:
        target = tree.schema.target
        self.tree = tree
        self.style = style
        self.reader = TreeReader(tree)
        self.formatter = ConditionFormatter(tree.schema.columns, style)
        self.class_names = [self.formatter.format_name(label) for label in target.classes]
        self.target_names = [self.formatter.format_name(name) for name in target.names]
        self.row_counts: list[float] = tree.rows.tolist()
        # A dissimilarity tree shows each node's medoid in place of a prediction.
        self.medoids = None if style.is_exact else tree.notes.get("medoid")
        self._is_forced = tree.is_forced.tolist()
        self._parents = tree.parent.tolist()
        self._decisions = tree.decision.tolist()

    def format_title(self) -> str:
        metrics = self.tree.compute_size_metrics()
        return self.format_summary(
            format_leaf_count(metrics["n_leaves"]), f"depth {metrics['depth']:,}"
        )

    def format_summary(self, *sizes: str) -> str:
        """Return the targets, the number of rows and `sizes` on one line."""
        return f"{', '.join(self.target_names)}: {', '.join([self.format_row_count(0), *sizes])}"

    def format_path(self, node: int) -> str:
        """Return the conjunction of the conditions from the root to `node`."""
        texts = []
        while node > 0:
            parent = self._parents[node]
            child_index = self.reader.get_children(parent).index(node)
            condition = self.reader.compute_branch_conditions(parent)[child_index]
            texts.append(self.formatter.format_condition(condition))
            node = parent
        if len(texts) > 1:
            texts = [f"({text})" if " or " in text else text for text in texts]
        return " and ".join(reversed(texts)) or ROOT_LABEL

    def format_annotations(self, node: int) -> list[str]:
        """Return what the branch conditions do not say about a split, then the node's notes."""
        record = self.reader.records[node]
        annotations = []
        if self._is_forced[node]:
            annotations.append("forced")
        if record.split_type == SOFT_SPLIT:
            half_width, _ = self.reader.get_terms(record)[0]
            annotations.append(f"soft within ±{format_rounded(half_width)}")
        if record.has_missing_values:
            if surrogates := self.reader.get_surrogates(record):
                operands = map(self.reader.get_operand, surrogates)
                names = map(self.formatter.format_operand, operands)
                annotations.append(f"if missing, ask {', then '.join(names)}")
            elif record.child_count and record.missing_child == ALL_CHILDREN:
                annotations.append("if missing, take every branch")
        return annotations + self.format_notes(node)

    def format_notes(self, node: int) -> list[str]:
        """Return a leaf's formulas, and the node's notes that are not None, NaN or empty."""
        texts = []
        if isinstance(self.tree, ModelTree) and self.tree.is_leaf[node]:
            texts += format_leaf_formulas(self.tree, node, self.formatter)
        for name, notes in self.tree.notes.items():
            note = notes[node]
            is_nan = note != note
            if notes is self.medoids or note is None or is_nan or note == "":
                continue
            text = format_rounded(note) if isinstance(note, float) else str(note)
            texts.append(escape_control_characters(f"{name.replace('_', ' ')} {text}"))
        return texts

    def format_prediction(self, node: int) -> str:
        if self.medoids is not None and self.row_counts[node]:
            return f"medoid {escape_control_characters(self.medoids[node])}"
        decision = self._decisions[node]
        text = self.class_names[decision] if self.class_names else self._format_outputs(decision)
        if isinstance(self.tree, ModelTree):  # only a summary: the leaf's formula predicts
            return f"mostly {text}" if self.class_names else f"mean {text}"
        return text

    def format_confidence(self, node: int) -> str:
        """Return the predicted class's probability, a single target's standard deviation, or ""."""
        if self.medoids is not None:
            return ""
        if self.class_names:
            return format_percent(self._probabilities[node])
        if len(self.target_names) > 1:
            return ""
        return f"sd {format_rounded(self._standard_deviations[node], digits=3)}"

    def format_row_count(self, node: int) -> str:
        return format_quantity(self.row_counts[node], "row")

    def format_row_fraction(self, node: int) -> str:
        return format_percent(self.row_counts[node] / self.row_counts[0])

    def format_outcome(self, node: int) -> str:
        """Return text such as `died (83%; 796 rows, 61% of all)`."""
        prediction = self.format_prediction(node)
        if not self.row_counts[node]:
            return f"{prediction} (no rows; follows its parent)"
        size = f"{self.format_row_count(node)}, {self.format_row_fraction(node)} of all"
        if confidence := self.format_confidence(node):
            return f"{prediction} ({confidence}; {size})"
        return f"{prediction} ({size})"

    def format_hidden_leaves(self, node: int) -> str:
        """Return the annotation of a collapsed node."""
        return f"{format_weight(self.leaf_counts[node])} leaves below"

    @cached_property
    def leaf_counts(self) -> np.ndarray:
        return self.tree.n_leaves

    def _format_outputs(self, values: list[float]) -> str:
        """Format one value per target, with the targets' names if there are several."""
        if self.style.is_exact:
            texts = list(map(format_exact, values))
        else:
            texts = list(map(format_rounded, values, self._significant_digits, strict=True))
        if len(texts) == 1:
            return texts[0]
        return ", ".join(
            f"{name} = {text}" for name, text in zip(self.target_names, texts, strict=True)
        )

    @cached_property
    def _probabilities(self) -> list[float]:
        tree = self.tree
        return tree.value[tree.decision, np.arange(len(tree))].tolist()

    @cached_property
    def _standard_deviations(self) -> list[float]:
        return np.sqrt(np.maximum(self.tree.variances[0], 0)).tolist()

    @cached_property
    def _significant_digits(self) -> list[int]:
        """For each target, enough digits to distinguish predictions that lie far from zero."""
        ranges = np.ptp(self.tree.value, axis=1)
        magnitudes = abs(self.tree.value).max(axis=1)
        ratios = np.divide(magnitudes, ranges, out=np.ones(len(ranges)), where=ranges > 0)
        digits = np.clip(_MIN_DIGITS + np.log10(ratios), _MIN_DIGITS, _MAX_DIGITS)
        return digits.astype(int).tolist()
