"""Decision graphs and rule lists as JSON."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from dtframe.models.graph import Graph, RuleList
from dtframe.models.tree.conditions import CATEGORY_SPLIT, LEAF, THRESHOLD_SPLIT, SplitConditions
from dtframe.serialization.arrays import encode_array, read_array, require_all
from dtframe.serialization.conditions import conditions_from_dict, conditions_to_dict
from dtframe.tabular.schema import Schema


def graph_to_dict(graph: Graph) -> dict[str, Any]:
    return {
        "questions": conditions_to_dict(graph.conditions),
        "children": graph.children.tolist(),
        "flows": encode_array(graph.branch_statistics),
        "report": dict(graph.report),
    }


def graph_from_dict(schema: Schema, document: Mapping[str, Any]) -> Graph:
    return _read_graph(Graph, schema, document)


def rule_list_from_dict(schema: Schema, document: Mapping[str, Any]) -> RuleList:
    rule_list = _read_graph(RuleList, schema, document)
    for antecedent, leaf in rule_list.rules:
        is_default_rule = leaf == len(rule_list) - 1
        require_all(
            bool(antecedent) != is_default_rule,
            "the last rule, and no other, must be unconditional",
        )
        for node, required_branch in antecedent:
            successors = rule_list.children[node, [required_branch, 1 - required_branch]]
            require_all(successors == (node + 1, leaf + 1), "the rules do not form a list")
    return rule_list


def _read_graph[GraphType: Graph](
    graph_type: type[GraphType], schema: Schema, document: Mapping[str, Any]
) -> GraphType:
    node_count = len(document["children"])
    require_all(node_count > 0, "the graph has no nodes")
    require_all(bool(schema.target.classes), "a graph requires a classification target")
    conditions = conditions_from_dict(schema, document["questions"], node_count)
    children = read_array(document, "children", (node_count, 2), np.int64)
    _validate_structure(conditions, children)

    statistics = read_array(document, "flows", (node_count, 2, 1 + schema.target.width))
    require_all(statistics >= 0, "a branch has a negative weight")
    require_all(np.isfinite(statistics.sum()), "the total weight is not finite")
    row_counts = statistics[:, :, 0].sum(axis=1)
    weights = statistics[:, :, 1:].sum(axis=(1, 2))
    require_all((row_counts > 0) & (weights > 0), "a node has no rows or no weight")
    return graph_type(schema, conditions, children, statistics, dict(document["report"]))


def _validate_structure(conditions: SplitConditions, children: np.ndarray) -> None:
    records = conditions.records
    has_supported_type = np.isin(records["split_type"], (LEAF, THRESHOLD_SPLIT, CATEGORY_SPLIT))
    require_all(
        has_supported_type & (records["child_count"] <= 2),
        "a graph supports only binary threshold and category splits",
    )
    require_all(records["missing_child"] >= 0, "a graph must send missing values to one child")
    require_all(len(conditions.surrogates) == 0, "a graph cannot have surrogates")
    internal_nodes = np.flatnonzero(records["child_count"])
    require_all(children[internal_nodes] > internal_nodes[:, None], "a child precedes its parent")
    require_all(
        np.array_equal(np.unique(children[internal_nodes]), np.arange(1, len(children))),
        "a node is unreachable, or a child index is out of range",
    )
