"""The summary of an ensemble, and the caption of one of its trees."""

import numpy as np

from dtframe.errors import UserError
from dtframe.export.formatting import (
    escape_control_characters,
    format_leaf_count,
    format_percent,
    format_quantity,
    format_rounded,
)
from dtframe.export.labels.summary import format_report_summary
from dtframe.models.ensemble import Ensemble
from dtframe.models.tree.tree import Tree

_MAX_IMPORTANCES = 8
_AGGREGATION_DESCRIPTIONS = {
    "mean": "The prediction is the mean of the trees'.",
    "vote": "Each tree has one vote.",
    "samme": "Each tree votes with its weight.",
    "median": "The prediction is the weighted median of the trees'.",
    "sum": "Each tree adds its step, times its weight, to {baseline}.",
}


def get_member_tree(model: Ensemble, index: int) -> Tree:
    """Return the tree that the user's option `tree=index` selects."""
    tree_count = len(model.members)
    if index not in range(tree_count):
        raise UserError(f"tree={index!r} is out of range: there are trees 0 to {tree_count - 1}.")
    return model.members[index].tree


def format_ensemble_summary(model: Ensemble) -> list[str]:
    """Return a title, then lines on the aggregation, the out-of-bag score and the importances."""
    target = model.schema.target
    metrics = model.compute_size_metrics()
    target_names = escape_control_characters(", ".join(target.names))
    tree_count = format_quantity(metrics["n_trees"], "tree")
    leaf_count = format_leaf_count(metrics["n_leaves"])
    baseline = "a sum"
    if len(model.baseline) == 1:
        baseline = f"a start of {format_rounded(model.baseline[0])}"
    lines = [
        f"{target_names}: an ensemble of {tree_count}, {leaf_count}, "
        f"depth up to {metrics['depth']:,}",
        _AGGREGATION_DESCRIPTIONS[model.aggregation].format(baseline=baseline),
        *format_report_summary(model),
    ]
    oob_score = model.report.get("oob_score")
    if isinstance(oob_score, float):
        lines.append(f"Out-of-bag {'accuracy' if target.classes else 'R²'}: {oob_score:.3f}")
    if importances := _format_importances(model):
        lines.append(f"Importances: {importances}")
    return lines


def format_member_caption(model: Ensemble, index: int) -> str:
    """Return the number of a tree, its weight, and the total that a boosted tree adds to."""
    target = model.schema.target
    caption = f"Tree {index} of {len(model.members):,}"
    if model.aggregation not in ("mean", "vote"):
        caption += f", weight {format_rounded(model.members[index].weight)}"
    if model.aggregation == "sum":
        # With two classes there is one total, which belongs to the second class.
        total_names = (target.classes or target.names)[-len(model.baseline) :]
        name = escape_control_characters(total_names[index % len(total_names)])
        if len(target.classes) == 2:
            name = f"the log odds of {name}"
        elif target.classes:
            name = f"the logit of {name}"
        caption += f", a step in {name}"
    return caption


def _format_importances(model: Ensemble) -> str:
    importances = model.compute_importances()
    count = min(_MAX_IMPORTANCES, np.count_nonzero(importances))
    texts = [
        f"{model.schema.columns[column].name} {format_percent(importances[column])}"
        for column in np.argsort(-importances, kind="stable")[:count]
    ]
    return escape_control_characters(", ".join(texts))
