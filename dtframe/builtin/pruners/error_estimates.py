"""Pruners that estimate the errors of a subtree from its training counts alone."""

from dataclasses import replace

import numpy as np

import dtframe

CONTINUITY_CORRECTION = 0.5  # errors per leaf


@dtframe.pruner(tasks="classification")
def pessimistic(
    tree: dtframe.Tree, deviations: dtframe.NonNegative = 1.0, weight_unit: float = 1.0
) -> np.ndarray:
    """Keep the subtrees that beat a leaf by a standard error of their errors (Quinlan 1987).

    From the root down, a node of N rows becomes a leaf if e + 1/2 <= E + sqrt(E (N - E) / N). Here
    e is its errors as a leaf, and E is the errors of its leaves plus half their number.

    Parameters
    ----------
    deviations : float, default=1.0
        The number of standard errors. A higher value prunes more.
    """
    tree = scale_to_counts(tree, weight_unit)
    leaf_errors = count_errors(tree) + CONTINUITY_CORRECTION * (tree.size > 0)
    subtree_errors = tree.sum_leaves(leaf_errors)
    subtree_correct = np.maximum(tree.size - subtree_errors, 0)
    standard_errors = np.sqrt(dtframe.divide(subtree_errors * subtree_correct, tree.size))
    max_errors = subtree_errors + deviations * standard_errors
    return leaf_errors <= max_errors * (1 + dtframe.TIE_TOLERANCE)


@dtframe.pruner(tasks="classification")
def minimum_error(
    tree: dtframe.Tree, m: dtframe.Positive | None = None, weight_unit: float = 1.0
) -> np.ndarray:
    """The subtree with the minimum expected error (Niblett and Bratko 1986).

    The expected error rate of a leaf with N rows, e errors and K classes is (e + K - 1) / (N + K),
    which amounts to adding one row of each class.

    Parameters
    ----------
    m : float or None, default=None
        If given, add `m` rows in the root's class proportions instead (Cestnik and Bratko 1991).
    """
    tree = scale_to_counts(tree, weight_unit)
    prior_counts = 1.0 if m is None else m * tree.proportions[:, :1]
    smoothed_counts = tree.counts + prior_counts
    probabilities = smoothed_counts / smoothed_counts.sum(axis=0)
    decision_costs = get_cost_matrix(tree.schema.target)[:, tree.decision]  # (true class, node)
    expected_costs = (probabilities * decision_costs).sum(axis=0)
    return tree.cheapest(tree.size * expected_costs)


def scale_to_counts(tree: dtframe.Tree, weight_unit: float) -> dtframe.Tree:
    """Return a classification tree with its weights in multiples of `weight_unit`."""
    if weight_unit == 1:
        return tree
    return replace(tree, size=tree.size / weight_unit, moments=tree.counts / weight_unit)


def count_errors(tree: dtframe.Tree) -> np.ndarray:
    """Return each node's errors as a leaf. With costs, one error is that of a typical row."""
    if tree.schema.target.costs is None:
        return tree.risk
    unavoidable_risk = get_cost_matrix(tree.schema.target).min(axis=1) @ tree.counts
    return dtframe.divide(np.maximum(tree.risk - unavoidable_risk, 0), compute_error_cost(tree))


def compute_error_cost(tree: dtframe.Tree) -> float:
    """Return the avoidable cost of misclassifying a typical training row; 1 without costs."""
    if tree.schema.target.costs is None:
        return 1.0
    costs = get_cost_matrix(tree.schema.target)
    regrets = costs - costs.min(axis=1, keepdims=True)
    return tree.proportions[:, 0] @ regrets.sum(axis=1) / max(len(costs) - 1, 1)


def get_cost_matrix(target: dtframe.Target) -> np.ndarray:
    """Return the (true class, predicted class) costs. By default every error costs 1."""
    if target.costs is None:
        return 1 - np.eye(target.width)
    return np.asarray(target.costs, np.float64)
