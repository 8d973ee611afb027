"""The prior and the marginal likelihood of a tree (Chipman, George and McCulloch 1998)."""

from math import log
from typing import NamedTuple, Self

import numpy as np

import dtframe
from dtframe.builtin.learners.global_search.binarized_dataset import (
    FIRST_TARGET,
    WEIGHT,
    BinarizedDataset,
)
from dtframe.builtin.learners.global_search.bitsets import BitStatistics, count_bits, sum_statistics
from dtframe.builtin.learners.global_search.marginal_likelihood import (
    compute_log_marginal_likelihood,
)
from dtframe.builtin.learners.global_search.preorder_trees import (
    DEPTH,
    NODE_ROW_COUNT,
    RoutedTree,
    TreeSpace,
)

# The prior of the noise variance is NU * LAMBDA / chi-square(NU). It puts 90% of its mass below 1,
# the variance of the standardized target.
NU = 3.0
LAMBDA = 0.1948
COUNT_ALL = 2**62  # as `max_count`


class Posterior(NamedTuple):
    """The constants of the posterior distribution over trees."""

    statistics: BitStatistics
    sum_buffer: np.ndarray  # (statistic,)
    alpha: float
    beta: float
    prior_count: float  # a leaf's pseudo-cases: of each class, or at the overall mean
    is_regression: bool
    total_squares: float  # of the outputs, plus NU * LAMBDA
    exponent: float  # of the residual sum of squares in the marginal likelihood

    @classmethod
    def from_dataset(
        cls, dataset: BinarizedDataset, alpha: float, beta: float, prior_count: float
    ) -> Self:
        targets = dataset.targets
        output_count = targets.shape[1]
        return cls(
            statistics=dataset.make_sized_statistics(targets),
            sum_buffer=np.empty(FIRST_TARGET + output_count),
            alpha=alpha,
            beta=beta,
            prior_count=prior_count,
            is_regression=not dataset.target.classes,
            total_squares=float(dataset.weights @ (targets**2).sum(axis=1)) + NU * LAMBDA,
            exponent=float(dataset.weights.sum() * output_count + NU) / 2,
        )


@dtframe.subkernel
def count_valid_candidates(
    space: TreeSpace, tree: RoutedTree, node: int, group: int, max_count: int
) -> tuple[int, int]:
    """Count the candidates of a group that can split a node, stopping at `max_count`.

    Return the count and the last candidate counted.
    """
    right_rows = space.right_rows
    node_rows = tree.node_rows
    row_count = tree.node_fields[node, NODE_ROW_COUNT]
    valid_count = 0
    last_valid = -1
    for candidate in range(space.group_offsets[group], space.group_offsets[group + 1]):
        node_index = np.uint64(node)
        candidate_index = np.uint64(candidate)
        right_count = 0
        for word in range(node_rows.shape[1]):
            right_count += count_bits(
                node_rows[node_index, word] & right_rows[candidate_index, word]
            )
        if min(right_count, row_count - right_count) >= space.limits.min_samples_leaf:
            valid_count += 1
            last_valid = candidate
            if valid_count == max_count:
                break
    return valid_count, last_valid


@dtframe.subkernel
def count_valid_groups(
    space: TreeSpace, tree: RoutedTree, node: int, max_count: int
) -> tuple[int, int]:
    """Count the groups (columns) that can split a node, stopping at `max_count`.

    Return the count and the last group counted.
    """
    fields = tree.node_fields
    limits = space.limits
    valid_count = 0
    last_valid = -1
    if (
        fields[node, DEPTH] < limits.max_depth
        and fields[node, NODE_ROW_COUNT] >= limits.min_samples_split
    ):
        for group in range(len(space.group_offsets) - 1):
            if count_valid_candidates(space, tree, node, group, 1)[0]:
                valid_count += 1
                last_valid = group
                if valid_count == max_count:
                    break
    return valid_count, last_valid


@dtframe.subkernel
def compute_log_split_prior(space: TreeSpace, tree: RoutedTree, node: int) -> float:
    """Return the log prior of a node's split: a uniform column, then a uniform candidate."""
    group = space.candidate_groups[tree.nodes[node]]
    group_count, _ = count_valid_groups(space, tree, node, COUNT_ALL)
    candidate_count, _ = count_valid_candidates(space, tree, node, group, COUNT_ALL)
    return -log(group_count * candidate_count)


@dtframe.subkernel
def sum_node_terms(
    space: TreeSpace, posterior: Posterior, tree: RoutedTree, start: int, stop: int
) -> tuple[float, float]:
    """Return two sums over the nodes from `start` to `stop`.

    They are the additive terms of the log posterior, and the squares that the leaves explain.
    """
    sums = posterior.sum_buffer
    prior_count = posterior.prior_count
    log_terms = 0.0
    explained_squares = 0.0
    for node in range(start, stop):
        depth = tree.node_fields[node, DEPTH]
        split_probability = posterior.alpha * (1.0 + depth) ** -posterior.beta
        if tree.nodes[node] >= 0:
            log_terms += log(split_probability) + compute_log_split_prior(space, tree, node)
            continue
        if count_valid_groups(space, tree, node, 1)[0]:
            log_terms += log(1 - split_probability)
        sum_statistics(posterior.statistics, tree.node_rows[node], sums)
        if posterior.is_regression:
            for statistic in range(FIRST_TARGET, len(sums)):
                log_terms += log(prior_count / (sums[WEIGHT] + prior_count)) / 2
                explained_squares += sums[statistic] ** 2 / (sums[WEIGHT] + prior_count)
        else:
            log_terms += compute_log_marginal_likelihood(sums[FIRST_TARGET:], prior_count)
    return log_terms, explained_squares


@dtframe.subkernel
def compute_log_posterior(
    posterior: Posterior, log_terms: float, explained_squares: float
) -> float:
    """Return the log posterior, up to a constant, from the `sum_node_terms` of a whole tree."""
    if posterior.is_regression:
        return log_terms - posterior.exponent * log(posterior.total_squares - explained_squares)
    return log_terms
