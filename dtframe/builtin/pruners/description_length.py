"""Pruning by the minimum description length (MDL) of the training labels."""

import numpy as np
lazy from scipy.special import gammaln

import dtframe
from dtframe.builtin.pruners.error_estimates import count_errors, scale_to_counts


@dtframe.pruner(tasks="classification")
def mdl(
    tree: dtframe.Tree,
    training: dtframe.Rows,
    price: dtframe.NonNegative = 1.0,
    weight_unit: float = 1.0,
) -> np.ndarray:
    """The subtree with the shortest encoding of itself and its errors (Quinlan and Rivest 1989).

    Each node takes one bit to say whether it is a leaf. A leaf then encodes its class, and a split
    its column and its condition.

    Parameters
    ----------
    price : float, default=1.0
        The weight of the tree's bits relative to those of the errors. A higher value prunes more.
    """
    tree = scale_to_counts(tree, weight_unit)
    class_bits = np.log2(tree.schema.target.width)
    column_bits = np.log2(len(tree.schema.columns))
    leaf_bits = price * (1 + class_bits) + _compute_error_bits(tree)
    split_bits = price * (1 + column_bits + _compute_condition_bits(tree, training))
    return tree.cheapest(leaf_bits, split_bits)


def _compute_error_bits(tree: dtframe.Tree) -> np.ndarray:
    """Return the bits for how many of a leaf's rows are misclassified, which, and their classes."""
    other_class_count = max(tree.schema.target.width - 1, 1)
    max_errors = tree.size * other_class_count / (other_class_count + 1)
    errors = np.minimum(count_errors(tree), max_errors)
    log_binomial = gammaln(tree.size + 1) - gammaln(errors + 1) - gammaln(tree.size - errors + 1)
    return np.log2(max_errors + 1) + log_binomial / np.log(2) + errors * np.log2(other_class_count)


def _compute_condition_bits(tree: dtframe.Tree, training: dtframe.Rows) -> np.ndarray:
    """Return the bits for the child of each category, or for each threshold or coefficient."""
    records = tree.conditions.records
    child_counts = np.maximum(tree.n_children, 2)
    term_counts = records["term_stop"] - records["term_start"]
    grouping_bits = np.where(
        term_counts > child_counts, (term_counts - 1) * np.log2(child_counts), 0
    )

    distinct_counts = np.zeros(len(tree.schema.columns))
    for column in np.unique(records["column"][~tree.is_leaf]):
        distinct_counts[column] = len(np.unique(training.table.values[training.index, column]))
    threshold_counts = np.maximum(np.minimum(distinct_counts[records["column"]], tree.rows) - 1, 1)
    is_oblique = records["split_type"] == dtframe.OBLIQUE_SPLIT
    parameter_counts = np.where(is_oblique, term_counts, child_counts - 1)
    parameter_bits = parameter_counts * np.log2(threshold_counts)
    return np.where(records["split_type"] == dtframe.CATEGORY_SPLIT, grouping_bits, parameter_bits)
