"""The error-based pruning of C4.5."""

from collections.abc import Callable, Generator
from functools import partial
from statistics import NormalDist
from typing import Annotated

import numpy as np
from annotated_types import Interval

import dtframe
from dtframe.builtin.pruners.error_estimates import get_cost_matrix

ERROR_MARGIN = 0.1  # the simpler tree wins unless its estimate is higher by more errors than this

# From (rows, weights, offsets) to (2, group): each group's estimated errors, and its weight.
type ErrorEstimator = Callable[[np.ndarray, np.ndarray, np.ndarray], np.ndarray]
# Yields a child and its rows, is sent that child's estimated errors, and returns its own.
type PruningStep = Generator[tuple[int, dtframe.Sample], float, float]


@dtframe.pruner(tasks="classification")
def error_based(
    tree: dtframe.Tree,
    training: dtframe.Rows,
    confidence: Annotated[float, Interval(gt=0, le=0.5)] = 0.25,
    raising: bool = True,
    weight_unit: float = 1.0,
) -> dtframe.Tree:
    """Prune bottom-up by an upper confidence limit on each leaf's errors (Quinlan 1993).

    A row of weight 2 counts as two rows.

    Parameters
    ----------
    confidence : float, default=0.25
        The probability that the true error rate exceeds the limit, in (0, 0.5]. A lower value
        prunes more.
    raising : bool, default=True
        Whether a node may be replaced by the subtree of its heaviest child, which then receives
        all of the node's rows.
    """
    z = NormalDist().inv_cdf(1 - confidence)
    costs = _normalize_costs(tree.schema.target)
    estimate_errors = partial(_estimate_errors, training.table.y, costs, confidence, z)
    surgery = dtframe.Surgery(tree, training)
    prune_subtree = partial(_prune_subtree, surgery, estimate_errors, raising)

    # A stack of generators replaces recursion, because a tree may be thousands of levels deep.
    stack = [prune_subtree(0, dtframe.Sample(training.index, training.weights / weight_unit))]
    child_errors = None
    while stack:
        try:
            if child_errors is None:
                child, child_sample = next(stack[-1])
            else:
                child, child_sample = stack[-1].send(child_errors)
        except StopIteration as result:
            stack.pop()
            child_errors = result.value
        else:
            stack.append(prune_subtree(child, child_sample))
            child_errors = None
    return surgery.finish("pruned by error_based")


def _prune_subtree(
    surgery: dtframe.Surgery,
    estimate_errors: ErrorEstimator,
    raising: bool,
    node: int,
    sample: dtframe.Sample,
) -> PruningStep:
    """Prune the subtree of `node`, which `sample` reaches, and return its estimated errors."""
    leaf_errors = estimate_errors(sample.rows, sample.weights, np.array([0, len(sample)]))[0, 0]
    while children := surgery.children(node):  # repeats after a subtree was raised
        routed, offsets = surgery.send(node, sample)
        child_errors, child_weights = estimate_errors(routed.rows, routed.weights, offsets).tolist()
        for branch, child in enumerate(children):
            if surgery.children(child):
                child_errors[branch] = yield child, routed[offsets[branch] : offsets[branch + 1]]
        subtree_errors = sum(child_errors)
        if surgery.is_forced(node):
            return subtree_errors

        min_weight = max(child_weights) * (1 - dtframe.TIE_TOLERANCE)
        heaviest_child = max(  # the last one on a tie, as in J48
            child
            for child, weight in zip(children, child_weights, strict=True)
            if weight >= min_weight
        )
        raised_errors = np.inf
        if raising and surgery.children(heaviest_child):
            routed, offsets = surgery.send(heaviest_child, sample, to_leaves=True)
            raised_errors = estimate_errors(routed.rows, routed.weights, offsets)[0].sum()

        if leaf_errors <= min(subtree_errors, raised_errors) + ERROR_MARGIN:
            surgery.make_leaf(node)
        elif raised_errors <= subtree_errors + ERROR_MARGIN:
            surgery.lift(heaviest_child, node)
        else:
            return subtree_errors
    return leaf_errors


def _normalize_costs(target: dtframe.Target) -> np.ndarray:
    """Return the (true class, predicted class) costs, scaled so that the mean error costs 1."""
    costs = get_cost_matrix(target)
    is_error = 1 - np.eye(target.width)
    scale = dtframe.divide(is_error.sum(), (costs * is_error).sum()) or 1.0
    return costs * scale


@dtframe.kernel
def _estimate_errors(
    labels: np.ndarray,
    costs: np.ndarray,
    confidence: float,
    z: float,
    rows: np.ndarray,
    weights: np.ndarray,
    offsets: np.ndarray,
) -> np.ndarray:
    """Return (2, group): the estimated errors of each group as a leaf, and its weight.

    Group `i` is `rows[offsets[i]:offsets[i + 1]]`.
    """
    out = np.zeros((2, len(offsets) - 1))
    class_count = len(costs)
    counts = np.zeros(class_count)
    risks = np.zeros(class_count)  # of predicting each class
    for group in range(len(offsets) - 1):
        for label in range(class_count):
            counts[label] = 0.0
            risks[label] = 0.0
        size = 0.0
        for i in range(offsets[group], offsets[group + 1]):
            counts[labels[rows[i]]] += weights[i]
            size += weights[i]
        if size <= 0:
            continue
        for label in range(class_count):
            if counts[label]:
                for prediction in range(class_count):
                    risks[prediction] += counts[label] * costs[label, prediction]
        decision = 0
        for prediction in range(class_count):
            if risks[prediction] < risks[decision]:
                decision = prediction
        mean_error_cost = 0.0
        for label in range(class_count):
            if label != decision:
                mean_error_cost += costs[label, decision] / (class_count - 1)
        errors = max(size - counts[decision], 0.0)
        added_errors = _compute_added_errors(size, errors, confidence, z)
        out[0, group] = risks[decision] + mean_error_cost * added_errors
        out[1, group] = size
    return out


@dtframe.kernel
def _compute_added_errors(size: float, errors: float, confidence: float, z: float) -> float:
    """Return the upper confidence limit on a leaf's errors, minus its observed errors.

    The limit is the exact binomial one for no errors, and Wilson's with a continuity correction for
    at least one. In between it is interpolated linearly.
    """
    clipped_errors = max(errors, 1.0)
    rate = (clipped_errors + 0.5) / size
    scaled_z2 = z * z / size
    if rate >= 1:
        added_errors = max(size - clipped_errors, 0.0)
    else:
        half_width = np.sqrt(scaled_z2 * (rate * (1 - rate) + scaled_z2 / 4))
        added_errors = size * (rate + scaled_z2 / 2 + half_width) / (1 + scaled_z2) - clipped_errors
    if errors >= 1:
        return added_errors
    return (1 - errors) * size * (1 - confidence ** (1 / size)) + errors * added_errors
