"""Ensembles as JSON.

A member can be any type of tree, so the caller supplies the function that converts the trees.
"""

from collections.abc import Callable, Mapping
from dataclasses import replace
from typing import Any, get_args

import numpy as np

from dtframe.models.ensemble import VOTING_AGGREGATIONS, Aggregation, Ensemble, Member
from dtframe.models.model import Model
from dtframe.models.rotation import Rotation
from dtframe.models.tree.tree import Tree
from dtframe.serialization.arrays import decode_array, encode_array, read_array, require_all
from dtframe.tabular.schema import Schema, Target


def ensemble_to_dict(
    ensemble: Ensemble, model_to_dict: Callable[[Model], dict[str, Any]]
) -> dict[str, Any]:
    members = [
        {
            "weight": float(member.weight),
            "rotation": None if member.rotation is None else _rotation_to_dict(member.rotation),
            "tree": model_to_dict(member.tree),
        }
        for member in ensemble.members
    ]
    return {
        "rule": ensemble.aggregation,
        "start": encode_array(ensemble.baseline),
        "report": dict(ensemble.report),
        "members": members,
    }


def ensemble_from_dict(
    schema: Schema,
    document: Mapping[str, Any],
    model_from_dict: Callable[[Schema, Mapping[str, Any]], Model],
) -> Ensemble:
    aggregation = document["rule"]
    _validate_aggregation(aggregation, schema.target)
    raw_output_count = Ensemble.count_raw_outputs(schema.target) if aggregation == "sum" else 0
    baseline = read_array(document, "start", (raw_output_count,))

    member_documents = document["members"]
    tree_count = len(member_documents)
    require_all(tree_count > 0, "the ensemble has no trees")
    require_all(tree_count % max(1, raw_output_count) == 0, "a boosting round is incomplete")
    weights = decode_array(
        [member["weight"] for member in member_documents], "weight", (tree_count,)
    )
    require_all(weights > 0, "a tree's weight is not positive")
    require_all(np.isfinite(weights.sum()), "the total weight of the trees is not finite")

    unrotated_schema = replace(schema, target=Ensemble.get_tree_target(schema.target, aggregation))
    members = []
    for member_document, weight in zip(member_documents, weights.tolist(), strict=True):
        rotation = None
        tree_schema = unrotated_schema
        if member_document["rotation"] is not None:
            rotation = _rotation_from_dict(schema, member_document["rotation"])
            tree_schema = rotation.transform_schema(unrotated_schema)
        tree = model_from_dict(tree_schema, member_document["tree"])
        if not isinstance(tree, Tree):
            raise ValueError(f"an ensemble member is of the kind {tree.kind!r}, not a tree")
        members.append(Member(tree, weight, rotation))
    return Ensemble(schema, members, aggregation, baseline, dict(document["report"]))


def _validate_aggregation(aggregation: Any, target: Target) -> None:
    require_all(
        aggregation in get_args(Aggregation.__value__),
        f"the aggregation {aggregation!r} is unknown",
    )
    unsupported_aggregations = ("median",) if target.classes else VOTING_AGGREGATIONS
    require_all(
        aggregation not in unsupported_aggregations,
        f"the aggregation {aggregation!r} does not support {target.task}",
    )


def _rotation_to_dict(rotation: Rotation) -> dict[str, Any]:
    return {
        "groups": [group.tolist() for group in rotation.groups],
        "loadings": [encode_array(loadings) for loadings in rotation.loadings],
        "centre": encode_array(rotation.center),
        "scale": encode_array(rotation.scale),
    }


def _rotation_from_dict(schema: Schema, document: Mapping[str, Any]) -> Rotation:
    column_count = len(schema.columns)
    groups = tuple(
        decode_array(group, "groups", (len(group),), np.int64) for group in document["groups"]
    )
    columns = [column for group in groups for column in group.tolist()]
    require_all(
        [0 <= column < column_count for column in columns], "a column index is out of range"
    )
    require_all(len(set(columns)) == len(columns), "a column is in two rotation groups")
    require_all(len(document["loadings"]) == len(groups), "each rotation group needs its loadings")
    loadings = tuple(
        decode_array(matrix, "loadings", (len(group), len(group)))
        for matrix, group in zip(document["loadings"], groups, strict=True)
    )
    center = read_array(document, "centre", (column_count,))
    scale = read_array(document, "scale", (column_count,))
    require_all(scale > 0, "a column's scale is not positive")
    return Rotation(groups, loadings, center, scale)
