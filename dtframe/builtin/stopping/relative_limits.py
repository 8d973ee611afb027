"""Limits that are fractions of the sample on which each tree grows."""

from collections.abc import Callable
from math import ceil
from typing import Any

import dtframe
from dtframe.builtin.stopping.min_gain import min_weighted_gain
from dtframe.builtin.stopping.size_limits import (
    min_samples_leaf,
    min_samples_split,
    min_weight_leaf,
)

type RuleSettings = dict[Callable[..., Any], float]


@dtframe.stopping_rule
def min_samples_fraction_split(
    training: dtframe.Rows, fraction: dtframe.Probability
) -> RuleSettings:
    """Split only a node with at least this fraction of the tree's training rows.

    Parameters
    ----------
    fraction : float
        Between 0 and 1. The resulting number of rows is rounded up.
    """
    return {min_samples_split: max(1, ceil(fraction * len(training)))}


@dtframe.stopping_rule
def min_samples_fraction_leaf(
    training: dtframe.Rows, fraction: dtframe.Probability
) -> RuleSettings:
    """Every child must get at least this fraction of the tree's training rows.

    Parameters
    ----------
    fraction : float
        Between 0 and 1. The resulting number of rows is rounded up.
    """
    return {min_samples_leaf: max(1, ceil(fraction * len(training)))}


@dtframe.stopping_rule
def min_weight_fraction_leaf(training: dtframe.Rows, fraction: dtframe.Probability) -> RuleSettings:
    """Every child must get at least this fraction of the tree's training weight.

    Parameters
    ----------
    fraction : float
        Between 0 and 1.
    """
    return {min_weight_leaf: fraction * float(training.weights.sum())}


@dtframe.stopping_rule
def min_impurity_decrease(training: dtframe.Rows, decrease: dtframe.NonNegative) -> RuleSettings:
    """Stop if the best split's gain times the node's fraction of the weight is below `decrease`.

    Parameters
    ----------
    decrease : float
        The minimum of that product. As in scikit-learn, the gain is averaged over the outputs of
        a numeric target.
    """
    output_count = len(training.table.schema.target.names)
    return {min_weighted_gain: decrease * output_count * float(training.weights.sum())}
