"""Tests of whether the target differs between groups of rows.

All p-values are natural logarithms. On a large table many are below 1e-308, where SciPy's survival
functions underflow to zero and would all tie.
"""

from math import exp, lgamma, log, log1p

import numpy as np

import dtframe
from dtframe import TIE_TOLERANCE

# The last axis of an array of group sums. From FIRST_TARGET_SUM on, it holds the weight of each
# class, or else the weighted sum of each centered output followed by each one's sum of squares.
ROW_COUNT = 0
WEIGHT = 1
FIRST_TARGET_SUM = 2

CONVERGENCE_TOLERANCE = 1e-15
MIN_DENOMINATOR = 1e-300  # replaces a zero in Lentz's method


def compute_log_p_values(split: dtframe.BestSplit, adjust: bool) -> np.ndarray:
    """Return each candidate's ln p under the hypothesis that its children do not differ.

    With `adjust`, p is multiplied by `split.tried` (Bonferroni), so it may exceed 1.
    """
    log_p_values = np.empty(len(split))
    _test_candidates(compute_group_sums(split), bool(split.target.classes), log_p_values)
    if adjust:
        log_p_values += np.log(np.maximum(split.tried, 1))
    return log_p_values


def compute_group_sums(split: dtframe.Split) -> np.ndarray:
    """Return the sums that the tests need, as (candidate, child, statistic)."""
    weights = split.sizes[:, None]
    if split.target.classes:
        target_sums = split.counts
    else:
        moments = np.hstack([split.shifts, split.variances + split.shifts**2])
        target_sums = np.where(weights > 0, weights * moments, 0)
    return np.hstack([split.rows[:, None], weights, target_sums]).transpose(2, 0, 1).copy()


@dtframe.kernel
def _test_candidates(sums: np.ndarray, is_classification: bool, out: np.ndarray) -> None:
    for candidate in range(len(sums)):
        out[candidate] = compute_log_p_value(sums[candidate], is_classification)


@dtframe.kernel
def compute_log_p_value(sums: np.ndarray, is_classification: bool) -> float:
    """Return ln p of Pearson's chi-square test, or of the F test, for (group, statistic) sums.

    The sample size is the number of rows. With several outputs, p is the minimum over the outputs
    times their number.
    """
    row_count = 0.0
    weight = 0.0
    group_dof = -1  # degrees of freedom: the number of non-empty groups minus 1
    for group in range(len(sums)):
        row_count += sums[group, ROW_COUNT]
        weight += sums[group, WEIGHT]
        group_dof += sums[group, WEIGHT] > 0

    output_count = sums.shape[1] - FIRST_TARGET_SUM
    if not is_classification:
        output_count //= 2
    chi_square = 0.0
    class_count = 0
    min_log_p = 0.0
    for statistic in range(FIRST_TARGET_SUM, FIRST_TARGET_SUM + output_count):
        total = 0.0
        squares = 0.0
        for group in range(len(sums)):
            total += sums[group, statistic]
            if not is_classification:
                squares += sums[group, statistic + output_count]
        between_squares = 0.0
        for group in range(len(sums)):
            group_weight = sums[group, WEIGHT]
            if group_weight > 0:
                shift = sums[group, statistic] / group_weight - total / weight
                between_squares += group_weight * shift**2

        if is_classification:
            if total > 0:
                chi_square += row_count * between_squares / total
                class_count += 1
        elif between_squares > TIE_TOLERANCE * squares and row_count > group_dof + 1:
            total_squares = max(squares - total * (total / weight), between_squares)
            unexplained = max(1 - between_squares / total_squares, TIE_TOLERANCE)  # 1 - R^2
            residual_dof = row_count - group_dof - 1
            log_p = compute_beta_log_cdf(residual_dof / 2, group_dof / 2, unexplained)
            min_log_p = min(min_log_p, log_p + log(output_count))

    if is_classification:
        return compute_chi_square_log_sf(chi_square, group_dof * (class_count - 1.0))
    return min_log_p


@dtframe.kernel
def compute_chi_square_log_sf(statistic: float, dof: float) -> float:
    """Return ln P(X > statistic) for a chi-square variable with `dof` degrees of freedom.

    It uses the incomplete gamma function's series, or its continued fraction (Lentz 1976).
    """
    a = dof / 2
    x = statistic / 2
    if not (a > 0 and x > 0):
        return 0.0
    log_prefactor = a * log(x) - x - lgamma(a)
    n = 0
    if x < a + 1:
        term = 1 / a
        series = term
        while term > series * CONVERGENCE_TOLERANCE:
            n += 1
            term *= x / (a + n)
            series += term
        return log1p(-series * exp(log_prefactor))

    fraction = x + 1 - a
    c = fraction
    d = 0.0
    change = 0.0
    while abs(change - 1) > CONVERGENCE_TOLERANCE:
        n += 1
        c, d = _apply_lentz_step(n * (a - n), x + 1 - a + 2 * n, c, d)
        change = c * d
        fraction *= change
    return log_prefactor - log(fraction)


@dtframe.kernel
def compute_beta_log_cdf(a: float, b: float, x: float) -> float:
    """Return ln I_x(a, b), the regularized incomplete beta function, for x > 0."""
    if x >= 1:
        return 0.0
    log_prefactor = lgamma(a + b) - lgamma(a) - lgamma(b) + a * log(x) + b * log1p(-x)
    # The continued fraction converges quickly below this point, and I_x(a, b) = 1 - I_1-x(b, a).
    is_reflected = x > (a + 1) / (a + b + 2)
    if is_reflected:
        a, b = b, a
        x = 1 - x

    fraction = 1.0
    c = 1.0
    d = 0.0
    change = 0.0
    m = 0
    while abs(change - 1) > CONVERGENCE_TOLERANCE:
        odd_term = -(a + m) * (a + b + m) * x / ((a + 2 * m) * (a + 2 * m + 1))
        m += 1
        even_term = m * (b - m) * x / ((a + 2 * m - 1) * (a + 2 * m))
        c, d = _apply_lentz_step(odd_term, 1.0, c, d)
        change = c * d
        c, d = _apply_lentz_step(even_term, 1.0, c, d)
        fraction *= change * c * d
    log_cdf = log_prefactor - log(a * fraction)
    return log1p(-exp(log_cdf)) if is_reflected else log_cdf


@dtframe.kernel
def _apply_lentz_step(
    numerator: float, denominator: float, c: float, d: float
) -> tuple[float, float]:
    """Return Lentz's ratios C and D after one more term. The fraction changes by the factor C D."""
    c = denominator + numerator / c
    d = denominator + numerator * d
    if c == 0:
        c = MIN_DENOMINATOR
    if d == 0:
        d = MIN_DENOMINATOR
    return c, 1 / d
