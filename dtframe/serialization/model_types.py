"""The table of model types that can be saved, and the dispatch on `Model.kind`."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from functools import partial
from typing import Any

from dtframe.errors import UserError
from dtframe.models.ensemble import Ensemble
from dtframe.models.graph import Graph, RuleList
from dtframe.models.model import Model
from dtframe.models.model_tree import ModelTree
from dtframe.models.splines import Splines
from dtframe.models.tree.tree import Tree
from dtframe.serialization.arrays import require_all
from dtframe.serialization.ensembles import ensemble_from_dict, ensemble_to_dict
from dtframe.serialization.graphs import graph_from_dict, graph_to_dict, rule_list_from_dict
from dtframe.serialization.splines import splines_from_dict, splines_to_dict
from dtframe.serialization.trees import (
    model_tree_from_dict,
    model_tree_to_dict,
    tree_from_dict,
    tree_to_dict,
)
from dtframe.tabular.schema import Schema


@dataclass(frozen=True)
class ModelFormat[ModelType: Model]:
    """The pair of functions that save and load one type of model.

    Attributes
    ----------
    to_dict : callable
        `to_dict(model)` returns everything but the schema as JSON-compatible data.
    from_dict : callable
        `from_dict(schema, document)` inverts `to_dict`. It raises ValueError for a document that
        is unsafe to predict with.
    """

    to_dict: Callable[[ModelType], dict[str, Any]]
    from_dict: Callable[[Schema, Mapping[str, Any]], ModelType]


def model_to_dict(model: Model) -> dict[str, Any]:
    """Convert a model, without its schema, to JSON-compatible data."""
    kind = getattr(model, "kind", None)
    if kind not in MODEL_FORMATS:
        raise UserError(
            f"Cannot save a model of type {type(model).__name__}: its kind, {kind!r}, has no saved "
            f"format. Add a ModelFormat for it to {__name__}.MODEL_FORMATS."
        )
    return {"kind": kind, **MODEL_FORMATS[kind].to_dict(model)}


def model_from_dict(schema: Schema, document: Mapping[str, Any]) -> Model:
    """Invert `model_to_dict`, and validate the model."""
    kind = document["kind"]
    require_all(kind in MODEL_FORMATS, f"the model kind {kind!r} is unknown")
    return MODEL_FORMATS[kind].from_dict(schema, document)


MODEL_FORMATS: dict[str, ModelFormat[Any]] = {
    Tree.kind: ModelFormat(tree_to_dict, tree_from_dict),
    ModelTree.kind: ModelFormat(model_tree_to_dict, model_tree_from_dict),
    Graph.kind: ModelFormat(graph_to_dict, graph_from_dict),
    RuleList.kind: ModelFormat(graph_to_dict, rule_list_from_dict),
    Splines.kind: ModelFormat(splines_to_dict, splines_from_dict),
    Ensemble.kind: ModelFormat(
        partial(ensemble_to_dict, model_to_dict=model_to_dict),
        partial(ensemble_from_dict, model_from_dict=model_from_dict),
    ),
}
