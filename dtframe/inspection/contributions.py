"""Each column's additive contribution to a prediction (Saabas 2014).

Along a row's path, each split changes the prediction from the parent's to the child's. That change
is the contribution of the split's column, so the root's prediction and the contributions add up
to the model's score.
"""

from collections.abc import Callable
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from dtframe.errors import UserError
from dtframe.models.ensemble import VOTING_AGGREGATIONS, Ensemble, Member
from dtframe.models.graph import Graph
from dtframe.models.model import Model, softmax
from dtframe.models.model_tree import ModelTree
from dtframe.models.splines import Splines
from dtframe.models.tree.conditions import OBLIQUE_SPLIT
from dtframe.models.tree.tree import Tree

type InverseLink = Callable[[np.ndarray], np.ndarray]  # (row, logit) -> (row, class)

_INTEGRATION_POINTS = 32
_DERIVATIVE_STEP = 1e-4


class Contributions(NamedTuple):
    """A decomposition of one score per row: `baselines + by_column.sum(axis=1)`."""

    baselines: np.ndarray  # (row,)
    by_column: np.ndarray  # (row, column)


def compute_contributions(model: Model, values: np.ndarray, outputs: np.ndarray) -> Contributions:
    """Decompose `model.predict_scores(values)[i, outputs[i]]` for each row `i`."""
    match model:
        case ModelTree():
            return _decompose_model_tree(model, values, outputs)
        case Tree():
            return _decompose_tree(model, values, outputs)
        case Ensemble(aggregation="median"):
            return _decompose_median(model, values, outputs)
        case Ensemble():
            return _decompose_weighted_sum(model, values, outputs)
        case Graph():
            return _decompose_graph(model, values, outputs)
        case Splines():
            return _decompose_splines(model, values, outputs)
    raise UserError(
        f"Column contributions are not defined for a model of kind {model.kind!r}. "
        "They are for trees, model trees, ensembles, decision graphs and MARS."
    )


def _decompose_tree(tree: Tree, values: np.ndarray, outputs: np.ndarray) -> Contributions:
    rows, nodes, fractions = tree.visits(values)
    has_parent = nodes > 0
    rows = rows[has_parent]
    nodes = nodes[has_parent]
    parents = tree.parent[nodes]
    changes = tree.value[outputs[rows], nodes] - tree.value[outputs[rows], parents]
    changes *= fractions[has_parent]

    records = tree.conditions.records
    is_oblique = records["split_type"][parents] == OBLIQUE_SPLIT
    by_column = np.zeros(values.shape)
    columns = records["column"][parents[~is_oblique]]
    np.add.at(by_column, (rows[~is_oblique], columns), changes[~is_oblique])
    for index in np.flatnonzero(is_oblique):  # the columns of a sum contribute equally
        columns = tree.conditions.get_terms(records[parents[index]])[:, 0].astype(np.int64)
        by_column[rows[index], columns] += changes[index] / len(columns)
    return Contributions(tree.value[outputs, 0], by_column)


def _decompose_model_tree(
    tree: ModelTree, values: np.ndarray, outputs: np.ndarray
) -> Contributions:
    """The path ends at the leaf's intercept, and the leaf's linear terms add the rest."""
    is_classifier = bool(tree.schema.target.classes)
    leaf_scores = softmax(tree.intercepts) if is_classifier else tree.intercepts
    constant_tree = replace(tree, fitted=np.where(tree.is_leaf, leaf_scores.T, tree.value))
    contributions = _decompose_tree(constant_tree, values, outputs)

    rows, leaves, fractions = tree.router.route_rows(values)
    # Shape (routed row, output, input column).
    terms = tree.slopes[leaves] * tree.center_inputs(values, rows, leaves)[:, None]
    if is_classifier:
        by_input = _apply_link(softmax, tree.intercepts[leaves], terms, outputs[rows]).by_column
    else:
        by_input = terms[np.arange(len(rows)), outputs[rows]]
    indices = (rows[:, None], tree.input_columns)
    np.add.at(contributions.by_column, indices, by_input * fractions[:, None])
    return contributions


def _decompose_graph(graph: Graph, values: np.ndarray, outputs: np.ndarray) -> Contributions:
    proportions = graph.nodes.proportions
    by_column = np.zeros(values.shape)
    for node, rows, branches in graph.traverse(values, np.arange(len(values))):
        if not graph.is_leaf[node]:
            children = graph.children[node, branches]
            changes = proportions[outputs[rows], children] - proportions[outputs[rows], node]
            by_column[rows, graph.conditions.records["column"][node]] += changes
    return Contributions(proportions[outputs, 0], by_column)


def _decompose_splines(model: Splines, values: np.ndarray, outputs: np.ndarray) -> Contributions:
    """The baseline is the intercept, and the columns of a product contribute equally."""
    baselines = np.zeros(len(values))
    by_column = np.zeros(values.shape)
    for term, coefficients in zip(model.terms, model.coefficients, strict=True):
        term_values = model.evaluate_term(term, values) * coefficients[outputs]
        if not term:
            baselines += term_values
        for factor in term:
            by_column[:, factor.column] += term_values / len(term)
    return Contributions(baselines, by_column)


def _decompose_median(model: Ensemble, values: np.ndarray, outputs: np.ndarray) -> Contributions:
    """Each row takes the contributions of the tree whose prediction is the median."""
    rows = np.arange(len(values))
    medians = model.predict_scores(values)[rows, outputs]
    baselines = np.zeros(len(values))
    by_column = np.zeros(values.shape)
    for member in model.members:
        scores = member.tree.predict_scores(member.transform_values(values))
        is_median = scores[rows, outputs] == medians
        if is_median.any():
            contributions = _decompose_member(member, values[is_median], outputs[is_median])
            baselines[is_median] = contributions.baselines
            by_column[is_median] = contributions.by_column
    return Contributions(baselines, by_column)


def _decompose_weighted_sum(
    model: Ensemble, values: np.ndarray, outputs: np.ndarray
) -> Contributions:
    """Add up the trees' contributions as the ensemble adds up their predictions."""
    target = model.schema.target
    rows = np.arange(len(values))
    is_boosted = len(model.baseline) > 0
    is_voting = model.aggregation in VOTING_AGGREGATIONS
    total_count = len(model.baseline) or target.width
    baselines = np.zeros((len(rows), total_count))
    by_column = np.zeros((len(rows), total_count, values.shape[1]))
    for member_index, member in enumerate(model.members):
        # Each pair holds the tree's output and the total that it adds to, for every row.
        if is_boosted:
            pairs = [(np.zeros_like(rows), np.full_like(rows, member_index % total_count))]
        elif model.aggregation == "samme":  # a probability depends on the votes for all classes
            pairs = [(np.full_like(rows, index),) * 2 for index in range(total_count)]
        else:
            pairs = [(outputs, outputs)]
        for tree_outputs, totals in pairs:
            contributions = _decompose_member(member, values, tree_outputs, is_voting=is_voting)
            baselines[rows, totals] += member.weight * contributions.baselines
            by_column[rows, totals] += member.weight * contributions.by_column
    if is_boosted:
        baselines += model.baseline

    total_weight = sum(member.weight for member in model.members)
    if target.classes and model.aggregation in ("sum", "samme"):
        return _apply_link(
            lambda totals: model.totals_to_scores(totals, total_weight),
            baselines,
            by_column,
            outputs,
        )
    divisor = 1 if is_boosted else total_weight
    return Contributions(baselines[rows, outputs] / divisor, by_column[rows, outputs] / divisor)


def _decompose_member(
    member: Member, values: np.ndarray, outputs: np.ndarray, is_voting: bool = False
) -> Contributions:
    """Decompose one tree's score, or its vote of 0 or 1, in terms of the original columns."""
    tree_values = member.transform_values(values)
    baselines, by_column = compute_contributions(member.tree, tree_values, outputs)
    if member.rotation:
        by_column = member.rotation.attribute_to_columns(by_column.T).T
    if is_voting:
        votes = member.tree.predict(tree_values) == outputs
        return _distribute_residual(baselines, by_column, votes)
    return Contributions(baselines, by_column)


def _apply_link(
    inverse_link: InverseLink, baselines: np.ndarray, by_column: np.ndarray, outputs: np.ndarray
) -> Contributions:
    """Convert contributions to logits into contributions to the probability of `outputs`.

    `baselines` has shape (row, logit), and `by_column` (row, logit, column). Each contribution is
    multiplied by the mean gradient on the line to the final logits (Aumann and Shapley 1974).
    """
    rows = np.arange(len(baselines))
    total_changes = by_column.sum(axis=2)
    gradients = np.zeros(baselines.shape)
    for fraction in (np.arange(_INTEGRATION_POINTS) + 0.5) / _INTEGRATION_POINTS:
        logits = baselines + fraction * total_changes
        for logit_index, step in enumerate(_DERIVATIVE_STEP * np.eye(baselines.shape[1])):
            differences = inverse_link(logits + step) - inverse_link(logits - step)
            derivatives = differences[rows, outputs] / (2 * _DERIVATIVE_STEP)
            gradients[:, logit_index] += derivatives / _INTEGRATION_POINTS
    return _distribute_residual(
        baselines=inverse_link(baselines)[rows, outputs],
        by_column=np.einsum("rl,rlc->rc", gradients, by_column),
        scores=inverse_link(baselines + total_changes)[rows, outputs],
    )


def _distribute_residual(
    baselines: np.ndarray, by_column: np.ndarray, scores: np.ndarray
) -> Contributions:
    """Adjust the contributions, in proportion to their magnitudes, to add up to `scores`."""
    residuals = scores - baselines - by_column.sum(axis=1)
    magnitudes = abs(by_column).sum(axis=1)
    has_contributions = magnitudes > 0
    fractions = abs(by_column) / np.where(has_contributions, magnitudes, 1)[:, None]
    return Contributions(
        baselines + np.where(has_contributions, 0, residuals),
        by_column + residuals[:, None] * fractions,
    )
