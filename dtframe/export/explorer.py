"""A tree as one self-contained HTML page, with collapsible nodes and a panel of details."""

import json
from html import escape
from importlib.resources import files
from typing import Any

import numpy as np

from dtframe.errors import UserError
from dtframe.export.diagram.layout import select_expanded_nodes
from dtframe.export.diagram.palette import get_class_color
from dtframe.export.formatting import format_rounded
from dtframe.export.labels.conditions import COMPACT_STYLE, ConditionFormatter
from dtframe.export.labels.nodes import ROOT_LABEL, NodeLabels
from dtframe.inspection.conditions import Condition, Operand
from dtframe.models.model import Model
from dtframe.models.ragged import lengths_to_offsets
from dtframe.models.tree.tree import Tree
lazy from dtframe.inspection.competitor_splits import CompetitorSplit, CompetitorSplits

PRIVATE_SPLIT_TEXT = "(values not shown)"

_INITIAL_LEAF_COUNT = 16
_LEAF_REASON_DESCRIPTIONS = {
    "": "The learner did not split it.",
    "pure": "All its rows have the same target.",
    "no admissible split": "No split was admissible: its rows are equal in every column, or the "
    "criterion, the selector or a limit on the size of a child rejected every candidate.",
}


def to_html(model: Model, competitors: CompetitorSplits | None = None) -> str:
    """Return the tree explorer, a page that makes no network request.

    Parameters
    ----------
    model : Model
        A single tree.
    competitors : CompetitorSplits, optional
        The result of `find_competitor_splits`. With it, each node lists its best splits.

    Returns
    -------
    str
        An HTML document.
    """
    if not isinstance(model, Tree):
        raise UserError(
            f"The explorer shows a single tree, and this model is of kind {model.kind!r}."
        )
    labels = NodeLabels(model)
    # explorer.js reads these. A list has one entry per node unless a comment says otherwise.
    data = {
        **_describe_branches(labels),
        **_describe_predictions(labels),
        "childCounts": model.n_children.tolist(),
        "expandedNodes": sorted(select_expanded_nodes(model, _INITIAL_LEAF_COUNT, max_depth=None)),
        "reasonIndices": model.reason.tolist(),  # into "reasons"
        "reasons": [_describe_leaf_reason(model, reason) for reason in model.reasons],
        "competitors": None if competitors is None else _describe_competitors(competitors),
    }
    data_json = json.dumps(data, separators=(",", ":"), allow_nan=False)
    return _read_template("explorer.html").format(
        title=escape(labels.format_title()),
        data=data_json.replace("<", "\\u003c"),  # so that no name can end the script element
        css=_read_template("explorer.css"),
        js=_read_template("explorer.js"),
    )


def _read_template(name: str) -> str:
    return files(__package__).joinpath("templates", name).read_text(encoding="utf-8")


def _describe_branches(labels: NodeLabels) -> dict[str, Any]:
    """Return each node's condition, and its intersection with earlier ones on the same operand."""
    node_count = len(labels.tree)
    conditions = [ROOT_LABEL] * node_count
    merged_conditions = [""] * node_count  # empty where it equals the node's condition
    operand_ids = [-1] * node_count
    annotations = {}
    ids_by_operand: dict[Operand, int] = {}
    stack: list[tuple[int, dict[Operand, Condition]]] = [(0, {})]
    while stack:
        node, path_conditions = stack.pop()
        if node_annotations := labels.format_annotations(node):
            annotations[node] = node_annotations
        children = labels.reader.get_children(node)
        if not children:
            continue
        branches = labels.reader.compute_branch_conditions(node)
        operand = branches[0].operand
        earlier_condition = path_conditions.get(operand)
        for child, branch in zip(children, branches, strict=True):
            conditions[child] = labels.formatter.format_condition(branch)
            operand_ids[child] = ids_by_operand.setdefault(operand, len(ids_by_operand))
            merged = earlier_condition & branch if earlier_condition else branch
            if merged != branch:
                merged_conditions[child] = labels.formatter.format_condition(merged)
            stack.append((child, path_conditions | {operand: merged}))
    return {
        "conditions": conditions,
        "mergedConditions": merged_conditions,
        "operandIds": operand_ids,
        "annotations": annotations,
    }


def _describe_predictions(labels: NodeLabels) -> dict[str, Any]:
    tree = labels.tree
    nodes = range(len(tree))
    data = {
        "rowCounts": np.round(tree.rows, 3).tolist(),
        "predictions": list(map(labels.format_prediction, nodes)),
        "confidences": list(map(labels.format_confidence, nodes)),
    }
    if not labels.class_names:
        values = tree.value[0]
        scaled_values = (values - values.min()) / (np.ptp(values) or 1)
        return data | {"scaledValues": np.round(scaled_values, 3).tolist()}
    # Most classes are absent from most nodes, so the weights are a sparse matrix in CSR form.
    node_indices, class_indices = np.nonzero(tree.counts.T)
    return data | {
        "classNames": labels.class_names,  # by class
        "classColors": list(map(get_class_color, range(len(labels.class_names)))),  # by class
        "classOffsets": lengths_to_offsets(np.bincount(node_indices, minlength=len(tree))).tolist(),
        "classIndices": class_indices.tolist(),
        "classWeights": tree.counts[class_indices, node_indices].tolist(),
    }


def _describe_leaf_reason(tree: Tree, reason: str) -> str:
    if reason in _LEAF_REASON_DESCRIPTIONS:
        return _LEAF_REASON_DESCRIPTIONS[reason]
    text = f"{reason[0].upper()}{reason[1:]}."
    alpha = tree.report.get("pruning", {}).get("chosen_alpha")
    if reason.startswith("pruned") and alpha is not None:
        text += (
            f" Its subtree reduced the risk by at most alpha = {format_rounded(alpha)} per leaf."
        )
    return text


def _describe_competitors(competitors: CompetitorSplits) -> dict[str, Any]:
    formatter = ConditionFormatter(competitors.columns, COMPACT_STYLE)
    return {
        "criterion": competitors.criterion_name,
        "splits": {
            node: [_describe_competitor(split, formatter) for split in splits]
            for node, splits in competitors.splits.items()
        },
        "sampledRowCounts": competitors.sampled_row_counts,
    }


def _describe_competitor(
    split: CompetitorSplit, formatter: ConditionFormatter
) -> tuple[str, str, str, bool]:
    operand = formatter.format_operand(split.branches[0].operand)
    branches = PRIVATE_SPLIT_TEXT if split.is_private else formatter.format_split(split.branches)
    return operand, branches, format_rounded(split.score), split.is_chosen
