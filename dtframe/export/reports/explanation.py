"""The explanation of a prediction: the row's decision path, and each column's contribution."""

from collections.abc import Iterator, Sequence
from math import isnan
from typing import Any

import numpy as np

from dtframe.export.formatting import escape_control_characters, format_percent, format_rounded
from dtframe.export.labels.conditions import COMPACT_STYLE, EXACT_STYLE, ConditionFormatter
from dtframe.export.labels.nodes import ROOT_LABEL, NodeLabels
from dtframe.inspection.conditions import Condition, Operand, SplitRecord
from dtframe.inspection.contributions import compute_contributions
from dtframe.inspection.outputs import get_output_names, select_row_outputs
from dtframe.models.model import Model
from dtframe.models.tree.conditions import SOFT_SPLIT
from dtframe.models.tree.tree import Tree

_BATCH_SIZE = 256  # rows
_MAX_FRACTIONAL_STEPS = 200  # shown for a row that is divided between many leaves
_MAX_TEXT_WIDTH = 76  # a longer text does not widen its table's first column
_SCORE_DIGITS = 6


def explain_rows(
    model: Model, values: np.ndarray, row_labels: Sequence[Any], output: Any = None
) -> Iterator[str]:
    """Yield a paragraph per row, on the class or target `output`, or else the predicted class."""
    explainer = RowExplainer(model)
    for start in range(0, len(values), _BATCH_SIZE):
        batch = np.ascontiguousarray(values[start : start + _BATCH_SIZE])
        for index, text in enumerate(explainer.explain_batch(batch, output)):
            yield f"Row {escape_control_characters(row_labels[start + index])}: {text}\n"


class RowExplainer:
    """Formats the predictions of one model."""

    def __init__(self, model: Model) -> None:
        self._model = model
        self._is_classifier = bool(model.schema.target.classes)
        self._formatter = ConditionFormatter(model.schema.columns)
        output_names = get_output_names(model.schema.target)
        self._output_names = list(map(self._formatter.format_name, output_names))
        self._paths = PathFormatter(model) if isinstance(model, Tree) else None

    def explain_batch(self, values: np.ndarray, output: Any) -> Iterator[str]:
        """Yield each row's prediction, path and contributions, as far as the model has them."""
        outputs = select_row_outputs(self._model, values, output)
        paths = self._paths
        if paths and paths.labels.medoids is not None:  # a medoid has no score to decompose
            for row, leaf in enumerate(paths.labels.tree.apply(values)):
                path = paths.format_path(values[row], outputs[row])
                yield "\n".join([paths.labels.format_prediction(leaf), "  Path", *path])
            return
        scores = self._model.predict_scores(values)
        predictions = self._model.predict(values)
        baselines, contributions = compute_contributions(self._model, values, outputs)
        for row, output_index in enumerate(outputs):
            lines = [self._format_prediction(predictions[row], scores[row])]
            if paths:
                lines += ["  Path", *paths.format_path(values[row], output_index)]
            name = self._output_names[output_index]
            quantity = f"the probability of {name}" if self._is_classifier else name
            lines.append(f"  What each column adds to {quantity}")
            lines += self._format_contributions(values[row], baselines[row], contributions[row])
            yield "\n".join(lines)

    def _format_prediction(self, prediction: Any, scores: np.ndarray) -> str:
        if self._is_classifier:
            return f"{self._output_names[prediction]} ({format_percent(scores[prediction])} likely)"
        return ", ".join(
            f"{name} = {format_rounded(score, _SCORE_DIGITS)}"
            for name, score in zip(self._output_names, scores, strict=True)
        )

    def _format_contributions(
        self, row: np.ndarray, baseline: float, contributions: np.ndarray
    ) -> list[str]:
        table = [(ROOT_LABEL, _format_score(self._model, baseline))]
        columns = np.argsort(-abs(contributions), kind="stable")[: np.count_nonzero(contributions)]
        for column in columns.tolist():
            name = self._formatter.format_operand(column)
            value = self._formatter.format_value(column, row[column])
            sign = "+" if contributions[column] > 0 else ""
            contribution = _format_score(self._model, contributions[column])
            table.append((f"{name} = {value}", sign + contribution))
        table.append(("this row", _format_score(self._model, baseline + contributions.sum())))
        return _align_columns(table)


class PathFormatter:
    """Formats the decision paths of one tree."""

    def __init__(self, tree: Tree) -> None:
        self.labels = NodeLabels(tree, COMPACT_STYLE)
        self._tree = tree
        self._reader = self.labels.reader
        self._formatter = self.labels.formatter

    def format_path(self, row: np.ndarray, output: int) -> list[str]:
        """Return a line per node that `row` visits. Children that divide the row are indented."""
        _, nodes, visit_fractions = self._tree.visits(row[None])
        visited_nodes, inverse = np.unique(nodes, return_inverse=True)
        node_fractions = np.bincount(inverse, visit_fractions)
        fractions = dict(zip(visited_nodes.tolist(), node_fractions.tolist(), strict=True))
        table = []
        stack = [(0, ROOT_LABEL, "")]
        while stack:
            node, step, indentation = stack.pop()
            score = self._format_node_score(node, output)
            table.append(
                (f"{indentation}[{node}] {step}", score, self.labels.format_row_count(node))
            )
            if len(table) == _MAX_FRACTIONAL_STEPS and indentation:
                omitted_count = len(fractions) - len(table)
                return [*_align_columns(table), f"    ... and {omitted_count:,} more nodes"]
            children = [child for child in self._reader.get_children(node) if child in fractions]
            is_divided = len(children) > 1
            for child in reversed(children):
                step = self._format_step(node, child, row, is_divided)
                if is_divided:
                    step += f", for {format_percent(fractions[child])} of the row"
                stack.append((child, step, f"{indentation}  " if is_divided else indentation))
        return _align_columns(table)

    def _format_node_score(self, node: int, output: int) -> str:
        if self.labels.medoids is not None:
            return "; ".join(self.labels.format_notes(node))
        return _format_score(self._tree, self._tree.value[output, node])

    def _format_step(self, node: int, child: int, row: np.ndarray, is_divided: bool) -> str:
        """Say why `row` goes from `node` to `child`: by its value, a surrogate or the default."""
        reader = self._reader
        primary = reader.records[node]
        child_index = reader.get_children(node).index(child)
        branch = reader.compute_value_conditions(primary, primary.child_count)[child_index]
        default_text = f", so as if {self._formatter.format_condition(branch)}"
        clauses: list[str] = []
        for record in [primary, *reader.get_surrogates(primary)]:
            conditions = reader.compute_value_conditions(record, primary.child_count)
            operand = conditions[0].operand
            value = _evaluate_operand(operand, row)
            clause = _format_cell(self._formatter, operand, value)
            if any(condition.contains(value) for condition in conditions):
                if record is primary:
                    return self._format_comparison(primary, branch, value, is_divided)
                return "; ".join([*clauses, f"{clause} and stands in for it{default_text}"])
            if not isnan(value):
                clause += ", which no training row here had"
            elif reader.get_categories(operand):
                clause += " or new"
            clauses.append(clause)
        text = "; ".join(clauses)
        return text + default_text if branch.is_satisfiable else text

    def _format_comparison(
        self, record: SplitRecord, branch: Condition, value: float, is_divided: bool
    ) -> str:
        formatter = self._formatter
        operand = branch.operand
        cell = _format_cell(formatter, operand, value)
        if record.split_type == SOFT_SPLIT and is_divided:
            return f"{cell}, near the soft threshold, so {formatter.format_branch(branch)}"
        if len(branch.categories) == 1:
            return cell
        if branch.categories:
            return f"{cell}, so {formatter.format_condition(branch)}"
        threshold_cell = _format_cell(formatter, operand, record.threshold)
        if value != record.threshold and cell == threshold_cell:  # they differ in the last digits
            formatter = ConditionFormatter(formatter.columns, EXACT_STYLE)
            cell = _format_cell(formatter, operand, value)
        return f"{cell}, which is {formatter.format_branch(branch)}"


def _evaluate_operand(operand: Operand, row: np.ndarray) -> float:
    if isinstance(operand, int):
        return float(row[operand])
    return float(sum(coefficient * row[column] for column, coefficient in operand))


def _format_cell(formatter: ConditionFormatter, operand: Operand, value: float) -> str:
    return f"{formatter.format_operand(operand)} is {formatter.format_value(operand, value)}"


def _format_score(model: Model, score: float) -> str:
    return f"{score:.3f}" if model.schema.target.classes else format_rounded(score, _SCORE_DIGITS)


def _align_columns(table: Sequence[tuple[str, ...]]) -> list[str]:
    """Return indented lines whose first column is aligned left, and the others right."""
    text_width, *number_widths = (max(map(len, cells)) for cells in zip(*table, strict=True))
    lines = []
    for text, *numbers in table:
        cells = [text.ljust(min(text_width, _MAX_TEXT_WIDTH))]
        cells += map(str.rjust, numbers, number_widths, strict=True)
        lines.append("    " + "  ".join(cells))
    return lines
