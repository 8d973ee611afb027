"""Trees and model trees as JSON."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any

import numpy as np

from dtframe.models.model_tree import ModelTree
from dtframe.models.ragged import get_segment_ids, lengths_to_offsets
from dtframe.models.tree.nodes import Nodes
from dtframe.models.tree.tree import Tree
from dtframe.serialization.arrays import decode_array, encode_array, read_array, require_all
from dtframe.serialization.conditions import conditions_from_dict, conditions_to_dict
from dtframe.tabular.schema import Schema

RELATIVE_TOLERANCE = 1e-4  # wide enough for the rounding error of any sum


def tree_to_dict(tree: Tree) -> dict[str, Any]:
    float_notes: dict[str, Any] = {}
    other_notes: dict[str, Any] = {}
    for name, values in tree.notes.items():
        notes = float_notes if values.dtype.kind == "f" else other_notes
        notes[name] = encode_array(values)
    return {
        "questions": conditions_to_dict(tree.conditions),
        "rows": tree.rows.tolist(),
        "size": encode_array(tree.size),
        "moments": encode_array(tree.moments),
        "gain": encode_array(tree.gain),
        "reason": encode_array(tree.reason),
        "reasons": list(tree.reasons),
        "fitted": None if tree.fitted is None else encode_array(tree.fitted),
        "notes": float_notes,
        "labels": other_notes,
        "report": dict(tree.report),
    }


def tree_from_dict(schema: Schema, document: Mapping[str, Any]) -> Tree:
    node_count = len(document["rows"])
    conditions = conditions_from_dict(schema, document["questions"], node_count)
    nodes = _read_nodes(schema, document, conditions.records["child_count"].astype(np.int64))
    reasons = tuple(map(str, document["reasons"]))
    reason = read_array(document, "reason", (node_count,), np.int64)
    require_all((reason >= 0) & (reason < len(reasons)), "a leaf's reason is out of range")
    tree = Tree.from_nodes(
        nodes,
        conditions,
        gain=read_array(document, "gain", (node_count,)),
        reason=reason,
        reasons=reasons,
        notes=_read_notes(document, node_count),
    )
    return replace(tree, fitted=_read_fitted(nodes, document), report=dict(document["report"]))


def model_tree_to_dict(tree: ModelTree) -> dict[str, Any]:
    return tree_to_dict(tree) | {
        "inputs": tree.input_columns.tolist(),
        "centres": encode_array(tree.centers),
        "levels": encode_array(tree.intercepts),
        "slopes": encode_array(tree.slopes),
        "scales": encode_array(tree.scales),
    }


def model_tree_from_dict(schema: Schema, document: Mapping[str, Any]) -> ModelTree:
    tree = tree_from_dict(schema, document)
    input_count = len(document["inputs"])
    output_count = schema.target.width
    input_columns = read_array(document, "inputs", (input_count,), np.int64)
    is_in_range = (input_columns >= 0) & (input_columns < len(schema.columns))
    require_all(is_in_range, "a column index is out of range")
    require_all(np.diff(input_columns) > 0, "the input columns of the leaf models are not sorted")
    return ModelTree.from_tree(
        tree,
        input_columns=input_columns,
        centers=read_array(document, "centres", (len(tree), input_count)),
        intercepts=read_array(document, "levels", (len(tree), output_count)),
        slopes=read_array(document, "slopes", (len(tree), output_count, input_count)),
        scales=read_array(document, "scales", (input_count,)),
    )


def _read_nodes(schema: Schema, document: Mapping[str, Any], child_counts: np.ndarray) -> Nodes:
    node_count = len(child_counts)
    depth = _compute_depths(child_counts)

    row_counts = read_array(document, "rows", (node_count,))
    require_all(row_counts >= 0, "a node has a negative row count")

    weights = read_array(document, "size", (node_count,))
    require_all(weights >= 0, "a node has a negative weight")
    require_all(weights[0] > 0, "the root has no weight")
    child_weight_sums = np.bincount(get_segment_ids(child_counts), weights[1:], node_count)
    require_all(child_weight_sums[child_counts > 0] > 0, "the children of a split have no weight")

    target = schema.target
    if target.classes:
        moments = read_array(document, "moments", (target.width, node_count))
        require_all(moments >= 0, "a class count is negative")
        is_consistent = _is_close(moments.sum(axis=0), weights)
        require_all(is_consistent, "a node's class counts do not sum to its weight")
    else:
        moments = read_array(document, "moments", (2 * target.width, node_count))
        means, variances = np.split(moments, 2)
        rounding_errors = RELATIVE_TOLERANCE * (means**2 + variances.max())
        require_all(variances >= -rounding_errors, "a variance is negative")
    return Nodes(schema, row_counts, weights, moments, depth)


def _compute_depths(child_counts: np.ndarray) -> np.ndarray:
    """Return each node's depth, and require that the counts describe a breadth-first tree."""
    node_count = len(child_counts)
    child_offsets = 1 + lengths_to_offsets(child_counts)
    require_all(
        child_offsets[-1] == node_count and (child_offsets[:-1] > np.arange(node_count)).all(),
        "the nodes do not form a tree",
    )
    starts_level = np.zeros(node_count, np.int64)
    level_start = 1
    while level_start < node_count:
        starts_level[level_start] = 1
        level_start = child_offsets[level_start]
    return starts_level.cumsum()


def _read_fitted(nodes: Nodes, document: Mapping[str, Any]) -> np.ndarray | None:
    if document["fitted"] is None:
        return None
    target = nodes.schema.target
    fitted = read_array(document, "fitted", (target.width, len(nodes)))
    if target.classes:
        is_distribution = (fitted >= 0).all(axis=0) & _is_close(fitted.sum(axis=0), 1.0)
        require_all(is_distribution[nodes.size > 0], "a node's probabilities do not sum to 1")
    return fitted


def _read_notes(document: Mapping[str, Any], node_count: int) -> dict[str, np.ndarray]:
    notes = {}
    for name, values in document["notes"].items():
        notes[name] = decode_array(values, name, (node_count,), allow_non_finite=True)
    for name, values in document["labels"].items():
        notes[name] = np.array(values, object).reshape(node_count)
    return notes


def _is_close(values: np.ndarray, expected: np.ndarray | float) -> np.ndarray:
    return np.isclose(values, expected, rtol=RELATIVE_TOLERANCE, atol=0)
