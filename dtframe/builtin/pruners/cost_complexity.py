"""Cost-complexity pruning: the subtree that minimizes risk + alpha * leaves.

The *critical alpha* of a split is the smallest alpha at which it is pruned.
"""

from collections.abc import Callable
from typing import Annotated, Literal

import numpy as np
from annotated_types import Ge

import dtframe

Risk = Literal["errors", "impurity"]
type FoldTrees = list[tuple[dtframe.Tree, dtframe.Rows]]  # each fold's tree and test rows
type PruningPath = dict[str, np.ndarray]  # one entry per nested subtree, from the smallest

MAX_ALPHA = np.finfo(float).max / 2  # prunes all but the forced splits, whose alpha is infinite
ALPHA_TOLERANCE = 1000 * dtframe.TIE_TOLERANCE  # an alpha accumulates the rounding of a subtree

NO_NODE = -1  # the empty heap
LEFT = 0
RIGHT = 1


def _is_certain_leaf(
    nodes: dtframe.Nodes,
    roots: dtframe.Nodes,
    alpha: float | None,
    cp: float | None,
    rule: str | None,
    risk: Risk,
) -> np.ndarray:
    """Mark the nodes whose whole risk is at most the penalty, since no subtree can save more."""
    if risk != "errors" or not _is_path_truncated(alpha, cp, rule):
        return np.zeros(len(nodes), bool)
    penalty = cp * roots.risk if cp else alpha * roots.size
    return (nodes.risk > 0) & (nodes.risk <= penalty)


@dtframe.pruner(dooms=_is_certain_leaf)
def cost_complexity(
    tree: dtframe.Tree,
    regrow: Callable[..., FoldTrees],
    alpha: dtframe.NonNegative | None = None,
    cp: dtframe.NonNegative | None = None,
    rule: Literal["min", "1se", "price"] | None = None,
    risk: Risk = "errors",
    folds: Annotated[int, Ge(2)] = 10,
) -> dtframe.Tree:
    """Weakest-link pruning, with a given or cross-validated penalty per leaf.

    Breiman, Friedman, Olshen and Stone (1984). The sequence of nested subtrees is saved in
    `tree.report["pruning"]`.

    Parameters
    ----------
    alpha : float or None, default=None
        The penalty per leaf, as risk per unit of weight.
    cp : float or None, default=None
        The penalty per leaf, as a fraction of the root's risk. Give at most one of `alpha` and
        `cp`.
    rule : {"min", "1se", "price"} or None, default=None
        Cross-validate the subtrees that remain at the given penalty, and choose the one with the
        minimum error ("min"), the smallest one within one standard error of that minimum ("1se"),
        or the largest one regardless of the errors ("price"). None means "min" if no penalty is
        given, and no cross-validation otherwise.
    risk : {"errors", "impurity"}, default="errors"
        "errors" is the misclassification cost or the squared error. "impurity" is the criterion's
        impurity, as in scikit-learn's `ccp_alpha`.
    folds : int, default=10
        The number of cross-validation folds.
    """
    if alpha is not None and cp is not None:
        raise dtframe.UserError(
            f"The pruner 'cost_complexity' takes alpha or cp, not both; got {alpha=} and {cp=}."
        )
    critical_alphas, risk_decreases = _find_weakest_links(tree, risk)
    path = _compute_path(tree, critical_alphas, risk_decreases, risk)
    if cp is not None:
        alpha = cp * path["risk"][0]
    elif alpha is None:
        alpha = 0.0  # used if there are too few rows to cross-validate
        rule = rule or "min"
    if _is_path_truncated(alpha, cp, rule):
        path = _truncate_path(path, alpha)

    needs_validation = rule is not None and len(path["alpha"]) > 1
    fold_trees = regrow(folds, alpha=alpha, cp=None) if needs_validation else []
    if fold_trees:
        loss_unit = tree.risk[0] / tree.size[0] or 1.0
        errors, standard_errors = _cross_validate(path["alpha"], fold_trees, risk, loss_unit)
        path |= {"cv_error": errors, "cv_spread": standard_errors}
        if rule != "price":
            max_error = errors.min()
            if rule == "1se":
                max_error += standard_errors[errors.argmin()]
            alpha = path["alpha"][np.argmax(errors <= max_error * (1 + dtframe.TIE_TOLERANCE))]

    report = {"chosen_alpha": float(alpha)} | {key: values.tolist() for key, values in path.items()}
    prune_mask = critical_alphas <= _add_tolerance(alpha)
    return tree.collapse(prune_mask, "pruned by cost_complexity").reporting(pruning=report)


def _is_path_truncated(alpha: float | None, cp: float | None, rule: str | None) -> bool:
    """Return whether the path ends at the penalty. With only `alpha`, all of it is reported."""
    return bool(cp or (alpha and rule))


def _find_weakest_links(tree: dtframe.Tree, risk: Risk) -> tuple[np.ndarray, np.ndarray]:
    """Return each split's critical alpha, and its risk decrease per unit of the root's weight."""
    if risk == "errors":
        risk_scale = tree.risk
        decreases = risk_scale - _sum_children(tree, risk_scale)
    else:
        decreases = tree.size * tree.gain
        risk_scale = abs(decreases).max() * tree.size / tree.size[0]
    is_negligible = tree.is_leaf | (decreases <= dtframe.TIE_TOLERANCE * risk_scale)
    decreases = np.where(is_negligible, 0, decreases) / tree.size[0]
    critical_alphas = np.zeros(len(tree))
    added_leaves = tree.n_children - 1.0
    _compute_critical_alphas(
        tree.parent, np.where(tree.is_forced, np.inf, decreases), added_leaves, critical_alphas
    )
    return critical_alphas, decreases


def _compute_path(
    tree: dtframe.Tree, critical_alphas: np.ndarray, risk_decreases: np.ndarray, risk: Risk
) -> PruningPath:
    """Return the nested subtrees, each with the smallest alpha that selects it."""
    alphas = np.unique(np.append(critical_alphas[~tree.is_leaf & ~tree.is_forced], 0))
    is_distinct = np.append(alphas[1:] > _add_tolerance(alphas[:-1]), True)
    alphas = alphas[is_distinct][::-1]
    root_risk = tree.risk[0] / tree.size[0] if risk == "errors" else risk_decreases.sum()
    added_leaves = _sum_unpruned_splits(tree, critical_alphas, tree.n_children - 1, alphas)
    saved_risk = _sum_unpruned_splits(tree, critical_alphas, risk_decreases, alphas)
    return {
        "alpha": alphas,
        "n_leaves": 1 + added_leaves,
        "risk": np.maximum(root_risk - saved_risk, 0),
    }


def _truncate_path(path: PruningPath, min_alpha: float) -> PruningPath:
    """Return the path up to the subtree that `min_alpha` selects."""
    subtree_count = 1 + (path["alpha"] > _add_tolerance(min_alpha)).sum()
    truncated = {key: values[:subtree_count] for key, values in path.items()}
    truncated["alpha"] = np.append(truncated["alpha"][:-1], min_alpha)
    return truncated


def _cross_validate(
    alphas: np.ndarray, fold_trees: FoldTrees, risk: Risk, loss_unit: float
) -> tuple[np.ndarray, np.ndarray]:
    """Return each subtree's mean test loss and its standard error, in multiples of `loss_unit`.

    A subtree is represented by the geometric mean of the ends of its interval of alphas.
    """
    typical_alphas = np.append(MAX_ALPHA, np.sqrt(alphas[1:]) * np.sqrt(alphas[:-1]))
    sums = np.zeros((2, len(alphas)))  # of the losses, and of the squared losses
    for tree, test_rows in fold_trees:
        critical_alphas, _ = _find_weakest_links(tree, risk)
        for total, losses in zip(sums, test_rows.losses_in(tree, loss_unit), strict=True):
            changes = _sum_children(tree, losses) - losses
            total += losses[0] + _sum_unpruned_splits(
                tree, critical_alphas, changes, typical_alphas
            )
    test_weight = sum(test_rows.weights.sum() for _, test_rows in fold_trees)
    test_row_count = sum(len(test_rows) for _, test_rows in fold_trees)
    means, mean_squares = np.maximum(sums, 0) / test_weight
    variances = np.maximum(mean_squares - means**2, 0)
    return means, np.sqrt(variances / test_row_count)


def _sum_children(tree: dtframe.Tree, values: np.ndarray) -> np.ndarray:
    return np.bincount(tree.parent[1:], values[1:], len(tree))


def _sum_unpruned_splits(
    tree: dtframe.Tree, critical_alphas: np.ndarray, values: np.ndarray, alphas: np.ndarray
) -> np.ndarray:
    """Return for each of `alphas` the sum of `values` over the splits that it does not prune."""
    splits = np.flatnonzero(~tree.is_leaf)
    splits = splits[np.argsort(-critical_alphas[splits])]
    cumulative_sums = np.append(0, values[splits].cumsum())
    return cumulative_sums[np.searchsorted(-critical_alphas[splits], -_add_tolerance(alphas))]


def _add_tolerance(alpha: np.ndarray | float) -> np.ndarray | float:
    return alpha * (1 + ALPHA_TOLERANCE)


@dtframe.kernel
def _compute_critical_alphas(
    parents: np.ndarray, risk_decreases: np.ndarray, added_leaves: np.ndarray, alphas: np.ndarray
) -> None:
    """Write each split's critical alpha. `risk_decreases` and `added_leaves` are overwritten.

    Bottom-up, a split absorbs each group of splits below it whose ratio of risk decrease to added
    leaves exceeds its own, because they are pruned together. Each node has a max-heap, keyed by
    alpha, of the groups below it that have not been absorbed.
    """
    node_count = len(parents)
    heap_roots = np.empty(node_count, np.int64)
    heap_children = np.empty((node_count, 2), np.int64)
    for node in range(node_count):
        heap_roots[node] = NO_NODE
        heap_children[node, LEFT] = NO_NODE
        heap_children[node, RIGHT] = NO_NODE
    for node in range(node_count - 1, -1, -1):
        if added_leaves[node] <= 0:
            continue
        top = heap_roots[node]
        while top != NO_NODE and alphas[top] * added_leaves[node] > risk_decreases[node]:
            risk_decreases[node] += risk_decreases[top]
            added_leaves[node] += added_leaves[top]
            top = _merge_heaps(
                heap_children[top, LEFT], heap_children[top, RIGHT], alphas, heap_children
            )
        alphas[node] = risk_decreases[node] / added_leaves[node]
        if node:
            parent = parents[node]
            top = _merge_heaps(top, node, alphas, heap_children)
            heap_roots[parent] = _merge_heaps(heap_roots[parent], top, alphas, heap_children)
    for node in range(1, node_count):  # a split is pruned no later than its parent
        alphas[node] = min(alphas[node], alphas[parents[node]])


@dtframe.kernel
def _merge_heaps(first: int, second: int, keys: np.ndarray, heap_children: np.ndarray) -> int:
    """Merge two skew max-heaps, given by their roots, and return the new root."""
    root = NO_NODE
    previous = NO_NODE
    while first != NO_NODE or second != NO_NODE:
        if first == NO_NODE or (second != NO_NODE and keys[second] > keys[first]):
            first, second = second, first
        if previous == NO_NODE:
            root = first
        else:
            heap_children[previous, LEFT] = first
        if second == NO_NODE:
            break
        previous = first
        first = heap_children[previous, RIGHT]
        heap_children[previous, RIGHT] = heap_children[previous, LEFT]
        heap_children[previous, LEFT] = NO_NODE
    return root
