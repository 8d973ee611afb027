"""Rank tests of variants over several tables, following Demšar (2006)."""

from dataclasses import dataclass
from typing import NamedTuple, Self

import numpy as np
from scipy import special
lazy from scipy import stats

from dtframe.comparison.t_test import subtract_scores

MAX_TABLES_FOR_EXACT_TEST = 50  # above this, the normal approximation is used


def compute_ranks(values: np.ndarray) -> np.ndarray:
    """Rank from 1 for the smallest. Values equal up to rounding error get their mean rank."""
    order = np.argsort(values, kind="stable")
    sorted_values = values[order]
    is_new_value = subtract_scores(sorted_values[1:], sorted_values[:-1]) > 0
    group_indices = np.concatenate([[0], is_new_value.cumsum()])
    group_sizes = np.bincount(group_indices)
    group_ranks = group_sizes.cumsum() - (group_sizes - 1) / 2
    ranks = np.empty(len(values))
    ranks[order] = group_ranks[group_indices]
    return ranks


class WilcoxonTest(NamedTuple):
    """Wilcoxon's signed-rank test."""

    statistic: float  # the smaller of the positive and the negative rank sum
    p_value: float  # two-sided
    signed_rank_sum: float  # gives the direction, which the mean and the median may contradict

    @classmethod
    def from_differences(cls, differences: np.ndarray) -> Self:
        """Test paired differences. The ranks of zeros are divided between the two sums.

        Unlike SciPy's, the exact p-value allows for ties and zeros.
        """
        ranks = compute_ranks(abs(differences))
        positive_sum = ranks[differences > 0].sum()
        negative_sum = ranks[differences < 0].sum()
        smaller_sum = min(positive_sum, negative_sum)
        tail_probability = _compute_lower_tail(ranks[differences != 0], smaller_sum)
        return cls(
            statistic=float(smaller_sum + ranks[differences == 0].sum() / 2),
            p_value=min(1.0, 2 * tail_probability),
            signed_rank_sum=float(positive_sum - negative_sum),
        )


def _compute_lower_tail(ranks: np.ndarray, rank_sum: float) -> float:
    """Return the probability that a uniformly random subset of `ranks` sums to <= `rank_sum`."""
    if len(ranks) > MAX_TABLES_FOR_EXACT_TEST:
        standard_deviation = np.sqrt((ranks**2).sum() / 4)
        return float(special.ndtr((rank_sum - ranks.sum() / 2) / standard_deviation))
    doubled_ranks = np.rint(2 * ranks).astype(int)  # tied ranks are multiples of 1/2
    probabilities = np.zeros(doubled_ranks.sum() + 1)
    probabilities[0] = 1
    for doubled_rank in doubled_ranks:
        probabilities = (probabilities + np.roll(probabilities, doubled_rank)) / 2
    return float(probabilities[: round(2 * rank_sum) + 1].sum())


@dataclass(frozen=True)
class FriedmanTest:
    """Friedman's test of whether any variants differ, with Nemenyi's post-hoc threshold."""

    mean_ranks: np.ndarray  # (variant,); 1 is the best
    statistic: float  # chi-square, corrected for ties
    p_value: float
    critical_difference: float  # the smallest significant difference between two mean ranks

    @classmethod
    def from_losses(cls, losses: np.ndarray, alpha: float) -> Self:
        """Test `losses` of shape (table, variant), of which lower is better."""
        table_count, variant_count = losses.shape
        ranks = np.array([compute_ranks(table_losses) for table_losses in losses])
        centered_ranks = ranks - (variant_count + 1) / 2
        total_sum_of_squares = (centered_ranks**2).sum()
        statistic = 0.0
        if total_sum_of_squares:
            variant_sum_of_squares = (centered_ranks.sum(axis=0) ** 2).sum()
            statistic = (variant_count - 1) * variant_sum_of_squares / total_sum_of_squares
        range_quantile = stats.studentized_range.ppf(1 - alpha, variant_count, np.inf)
        standard_error = np.sqrt(variant_count * (variant_count + 1) / (12 * table_count))
        return cls(
            mean_ranks=ranks.mean(axis=0),
            statistic=float(statistic),
            p_value=float(special.chdtrc(variant_count - 1, statistic)),
            critical_difference=float(range_quantile * standard_error),
        )
