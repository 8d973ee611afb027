"""The student: a tree that is fitted to the teacher's predictions (Breiman and Shang 1996).

*Real rows* are the training rows. The *augmented table* holds them and the synthetic rows.
"""

from dataclasses import dataclass, replace

import numpy as np

import dtframe
from dtframe.builtin.learners.distillation.distillation_data import DistillationData
from dtframe.builtin.learners.distillation.synthetic_rows import make_synthetic_rows
from dtframe.builtin.learners.distillation.teacher import Teacher

SYNTHETIC_ROW_BUDGET = 40_000
SYNTHETIC_CELL_BUDGET = 1_200_000  # rows x (columns + outputs)
MIN_COPIES = 2
MAX_COPIES = 200
MIN_REAL_WEIGHT_FRACTION = 0.15
MIN_LEAF_WEIGHT = 0.7  # in real rows of low weight
BRIER_FRACTION = 0.2  # of the risk, so that a split can also be kept for better probabilities
EXCESS_LEAVES_PER_REMOVAL = 50  # far above `max_leaves`, one pass removes several splits
LEAF_REASON = "no split gains the price of a leaf"


@dataclass(frozen=True)
class SizeLimits:
    """The limits that the user's stopping rules set. Rows and weights are those of real rows."""

    max_depth: int | None = None
    max_leaves: int | None = None
    min_samples_split: int = 2
    min_samples_leaf: int = 1
    min_weight_leaf: float = 0.0


def make_augmented_table(
    data: DistillationData, teacher: Teacher, rng: np.random.Generator
) -> dtframe.Table:
    """Return the real rows followed by synthetic rows that the teacher has labeled.

    The total weight is unchanged. The target is numeric, with one output per class, so that its
    variance is the Gini impurity.
    """
    table = data.table
    output_count = data.targets.shape[1]
    cells_per_row = len(table.schema.columns) + output_count
    row_budget = min(SYNTHETIC_ROW_BUDGET, SYNTHETIC_CELL_BUDGET // cells_per_row)
    copy_count = int(np.clip(row_budget // len(table), MIN_COPIES, MAX_COPIES))
    synthetic_values = make_synthetic_rows(data, copy_count, teacher.embedding, rng)
    synthetic_targets = teacher.predict_scores(np.ascontiguousarray(synthetic_values))
    real_fraction = max(MIN_REAL_WEIGHT_FRACTION, 1 / (1 + copy_count))
    synthetic_weights = np.tile(table.weights * (1 - real_fraction) / copy_count, copy_count)
    output_names = tuple(map(str, range(output_count)))
    return dtframe.Table(
        replace(table.schema, target=dtframe.Target(output_names)),
        np.vstack([table.values, synthetic_values]),
        np.vstack([data.targets, synthetic_targets]),
        np.append(real_fraction * table.weights, synthetic_weights),
    )


def fit_student(
    data: DistillationData, augmented_table: dtframe.Table, limits: SizeLimits, leaf_penalty: float
) -> dtframe.Tree:
    """Fit a tree to the augmented table, prune it, and enforce `limits` on the real rows."""
    stopping = {
        "min_weight_leaf": _compute_min_leaf_weight(data, limits),
        "max_depth": limits.max_depth,
    }
    components = dtframe.resolve("regression", pruner="none", stopping=stopping)
    trainer = data.trainer.copy_with_changes(table=augmented_table, components=components)
    augmented_sample = augmented_table.make_sample()
    (tree,) = trainer.grow([augmented_sample])
    # Removing unsupported splits changes the risks, so only light pruning may precede it.
    tree = _prune(data, tree, leaf_penalty / 2)
    real_tree = data.trainer.build_unfitted_tree(tree.conditions, data.table.make_sample())
    conditions = _remove_unsupported_splits(real_tree, limits, data.weight_scale)
    tree = _prune(data, trainer.build_unfitted_tree(conditions, augmented_sample), leaf_penalty)
    if limits.max_leaves:
        tree = _limit_leaf_count(data, tree, limits.max_leaves)
    return tree


def compute_variance_gains(tree: dtframe.Tree) -> np.ndarray:
    """Return the decrease in variance at each node's split; 0 in a leaf."""
    child_risks = np.bincount(tree.parent[1:], tree.risk[1:], len(tree))
    return np.where(tree.is_leaf, 0, (tree.risk - child_risks).clip(0) / tree.size)


def _compute_min_leaf_weight(data: DistillationData, limits: SizeLimits) -> float:
    """Translate the limits on real rows to a minimum leaf weight in the augmented table."""
    low_row_weight = min(1.0, float(np.quantile(data.table.weights, 0.25)))
    min_weight = max(MIN_LEAF_WEIGHT * low_row_weight, limits.min_weight_leaf / data.weight_scale)
    if limits.min_samples_leaf > 1:
        min_weight = max(min_weight, limits.min_samples_leaf * low_row_weight)
    return min_weight


def _prune(data: DistillationData, tree: dtframe.Tree, leaf_penalty: float) -> dtframe.Tree:
    return tree.collapse(tree.cheapest(_compute_risks(data, tree) + leaf_penalty), LEAF_REASON)


def _compute_risks(data: DistillationData, tree: dtframe.Tree) -> np.ndarray:
    """Return each node's loss as a leaf, in misclassified rows or in target variances."""
    target = data.table.schema.target
    if not target.classes:
        return tree.risk / data.total_variance
    class_count = target.width
    costs = np.array(target.costs or 1 - np.eye(class_count))
    regrets = costs - costs.min(axis=1, keepdims=True)
    mean_regret = regrets.sum() / (class_count * (class_count - 1)) or 1
    error_rates = (regrets.T @ tree.means).min(axis=0) / mean_regret
    # A rare class seldom changes a prediction, so scale up the Brier score of an imbalanced target.
    brier_scores = (1 - (tree.means**2).sum(axis=0)) / min(1, 2 * data.total_variance)
    return tree.size * ((1 - BRIER_FRACTION) * error_rates + BRIER_FRACTION * brier_scores)


def _limit_leaf_count(data: DistillationData, tree: dtframe.Tree, max_leaves: int) -> dtframe.Tree:
    """Remove the terminal splits with the lowest gains until at most `max_leaves` remain."""
    while (excess_leaves := tree.is_leaf.sum() - max_leaves) > 0:
        terminal_splits = np.flatnonzero(tree.n_leaves == 2)
        risks = _compute_risks(data, tree)
        gains = risks[terminal_splits] - tree.sum_leaves(risks)[terminal_splits]
        removal_count = 1 + excess_leaves // EXCESS_LEAVES_PER_REMOVAL
        collapse_mask = np.zeros(len(tree), bool)
        collapse_mask[terminal_splits[np.argsort(gains, kind="stable")[:removal_count]]] = True
        tree = tree.collapse(collapse_mask, LEAF_REASON)
    return tree


def _remove_unsupported_splits(
    real_tree: dtframe.Tree, limits: SizeLimits, weight_scale: float
) -> dtframe.SplitConditions:
    """Return the conditions of a tree in which every node has enough real rows.

    A binary split with only one sufficiently large child is replaced by that child's subtree.
    """
    has_enough_rows = real_tree.rows >= limits.min_samples_leaf
    is_supported = has_enough_rows & (real_tree.size * weight_scale >= limits.min_weight_leaf)

    def get_supported_children(node: int) -> list[int]:
        return [child for child in real_tree.children(node) if is_supported[child]]

    queue = [0]  # in the breadth-first order of the new tree
    old_split_nodes = []
    new_split_nodes = []
    for new_node, node in enumerate(queue):
        children = get_supported_children(node)
        while len(children) == 1:
            node = children[0]
            children = get_supported_children(node)
        if children and real_tree.rows[node] >= limits.min_samples_split:
            old_split_nodes.append(node)
            new_split_nodes.append(new_node)
            queue += children
    splits = real_tree.conditions[np.array(old_split_nodes, np.int64)]
    return splits.pad_with_leaves(np.array(new_split_nodes, np.int64), len(queue))
