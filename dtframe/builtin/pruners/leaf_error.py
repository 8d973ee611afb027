"""Pruning by the error of the fitted leaves, which in a model tree is not their variance."""

from typing import Annotated

import numpy as np
from annotated_types import Ge

import dtframe

PENALTY_GRID = 10 ** np.arange(0, -9.1, -0.25)  # per leaf, relative to the root's sum of squares


@dtframe.pruner
def leaf_error(
    tree: dtframe.Tree,
    training: dtframe.Rows,
    trainer: dtframe.Trainer,
    folds: Annotated[int, Ge(2)] = 5,
) -> np.ndarray:
    """Cost-complexity pruning on the squared error of the leaf fitter's predictions.

    The penalty per leaf is chosen by cross-validation (Landwehr, Hall and Frank 2005).

    Parameters
    ----------
    folds : int, default=5
        The number of cross-validation folds.
    """
    if len(tree) == 1:
        return np.zeros(1, bool)
    cv_errors = _cross_validate(training, trainer, folds)
    total_squares = _compute_total_squares(tree)
    is_minimal = cv_errors <= cv_errors.min() + dtframe.TIE_TOLERANCE * total_squares
    penalty = PENALTY_GRID[is_minimal.argmax()]  # the highest one on a tie
    errors = _compute_node_errors(trainer.fit_leaves(tree, training.sample), training)
    return tree.cheapest(errors + penalty * total_squares)


def _cross_validate(
    training: dtframe.Rows, trainer: dtframe.Trainer, fold_count: int
) -> np.ndarray:
    """Return the total test error for each penalty of the grid."""
    table = training.table
    folds = dtframe.make_cv_folds(table, training.sample, fold_count, trainer.seed)
    fold_trees = trainer.grow([train_sample for train_sample, _ in folds])
    cv_errors = np.zeros(len(PENALTY_GRID))
    for fold_tree, (train_sample, test_sample) in zip(fold_trees, folds, strict=True):
        tree = trainer.fit_leaves(fold_tree, train_sample)
        train_errors = _compute_node_errors(tree, dtframe.Rows(table, train_sample))
        test_errors = _compute_node_errors(tree, dtframe.Rows(table, test_sample))
        total_squares = _compute_total_squares(tree)
        for penalty_index, penalty in enumerate(PENALTY_GRID):
            prune_mask = tree.cheapest(train_errors + penalty * total_squares)
            has_pruned_ancestor = tree.sum_paths(prune_mask) > prune_mask
            leaf_mask = (prune_mask | tree.is_leaf) & ~has_pruned_ancestor
            cv_errors[penalty_index] += test_errors[leaf_mask].sum()
    return cv_errors


def _compute_total_squares(tree: dtframe.Tree) -> float:
    return float(tree.size[0] * tree.variances[:, 0].sum())


def _compute_node_errors(tree: dtframe.Tree, rows: dtframe.Rows) -> np.ndarray:
    """Return each node's squared error on `rows` as a leaf; for classification, its Brier score."""
    row_indices, nodes, fractions = tree.visits(rows.table.values, rows.index)
    predictions = tree.predict_node_scores(rows.table.values, rows.index[row_indices], nodes)
    y = rows.y[row_indices]
    if tree.schema.target.classes:
        y = y[:, None] == np.arange(predictions.shape[1])
    squared_errors = ((y - predictions) ** 2).sum(axis=1)
    return np.bincount(nodes, rows.weights[row_indices] * fractions * squared_errors, len(tree))
