"""The marginal likelihood of class counts under a symmetric Dirichlet prior."""

from math import lgamma

import numpy as np

import dtframe


@dtframe.subkernel
def compute_log_marginal_likelihood(class_counts: np.ndarray, prior_count: float) -> float:
    """Return the log marginal likelihood of a sequence of labels with these (class,) counts."""
    total_count = 0.0
    class_terms = 0.0
    empty_class_term = lgamma(prior_count)
    for count in class_counts:
        if count > 0:
            total_count += count
            class_terms = class_terms + lgamma(count + prior_count) - empty_class_term
    total_prior = len(class_counts) * prior_count
    return class_terms + lgamma(total_prior) - lgamma(total_count + total_prior)


def compute_log_marginal_likelihoods(class_counts: np.ndarray, prior_count: float) -> np.ndarray:
    """Apply `compute_log_marginal_likelihood` along the last axis."""
    log_likelihoods = np.empty(class_counts.shape[:-1])
    group_counts = np.ascontiguousarray(class_counts).reshape(-1, class_counts.shape[-1])
    _fill_log_likelihoods(group_counts, prior_count, log_likelihoods.reshape(-1))
    return log_likelihoods


@dtframe.kernel
def _fill_log_likelihoods(class_counts: np.ndarray, prior_count: float, out: np.ndarray) -> None:
    """`class_counts` is (group, class) and `out` is (group,)."""
    for group in range(len(out)):
        out[group] = compute_log_marginal_likelihood(class_counts[group], prior_count)
