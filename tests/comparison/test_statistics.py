"""The tests against published results and against SciPy.

demsar_2006.csv is Table 6 of J. Demšar (2006), Statistical Comparisons of Classifiers over Multiple
Data Sets, JMLR 7, from public transcriptions.
"""

from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from scipy import stats

import dtframe
from dtframe.comparison.multiple_testing import adjust_p_values
from dtframe.comparison.rank_tests import FriedmanTest, WilcoxonTest
from dtframe.comparison.t_test import CorrectedTTest

DEMSAR = pd.read_csv(Path(__file__).with_name("demsar_2006.csv"), index_col=0)


def test_corrected_t_test_matches_published_example():
    test = CorrectedTTest.from_scores(
        np.array([0.02, 0.01, 0.03, 0, 0.04]), np.zeros(5), test_train_ratio=1 / 4
    )
    assert (test.statistic, test.p_value) == pytest.approx((1.886, 0.132), abs=5e-4)
    posterior = stats.t(4, 0.02, 0.02 / test.statistic)
    assert test.compute_confidence_interval(0.05) == pytest.approx(posterior.interval(0.95))
    assert test.compute_equivalence_probability(0.01) == pytest.approx(
        posterior.cdf(0.01) - posterior.cdf(-0.01)
    )


def test_corrected_t_test_with_constant_differences_uses_sign_test():
    test = CorrectedTTest.from_scores(np.full(9, 0.1) + 0.2, np.full(9, 0.3), 0.1)
    assert (test.p_value, test.compute_equivalence_probability(0.01)) == (1, 1)
    assert CorrectedTTest.from_scores(np.array([0.8, 0.6]), np.array([0.7, 0.5]), 1).p_value == 0.5
    assert CorrectedTTest.from_scores(np.array([1, np.nan]), np.zeros(2), 1) is None


def test_adjust_p_values_matches_manual_values():
    p = np.array([0.01, 0.04, np.nan, 0.03, 0.005])
    np.testing.assert_allclose(adjust_p_values(p, 4), [0.03, 0.06, np.nan, 0.06, 0.02])
    np.testing.assert_allclose(adjust_p_values(np.array([0.01, 0.2]), 10), [0.1, 1])


def test_compare_scores_matches_demsar_table():
    comparison = dtframe.compare_scores(DEMSAR)
    ranks = comparison.table.set_index("variant").mean_rank[DEMSAR.columns]
    assert ranks.tolist() == pytest.approx([3.143, 2.000, 2.929, 1.929], abs=5e-4)
    friedman = comparison.rankings[0].friedman_test
    assert friedman.statistic == pytest.approx(10.952, abs=5e-4)
    assert friedman.p_value == pytest.approx(stats.friedmanchisquare(*DEMSAR.T.values).pvalue)
    assert friedman.critical_difference == pytest.approx(1.25, abs=5e-3)
    assert "cannot be told apart, though Friedman" in comparison.verdict
    pair = comparison.pairs.set_index(["variant", "against"]).loc["C4.5", "C4.5+m"]
    assert (pair.wins, pair.ties, pair.losses, pair.wilcoxon) == (2, 2, 10, 12)
    assert "C4.5+m beats C4.5." in dtframe.compare_scores(DEMSAR[["C4.5", "C4.5+m"]]).verdict
    flipped = dtframe.compare_scores(1 - DEMSAR, higher_is_better=False)
    assert flipped.table.mean_rank.tolist() == comparison.table.mean_rank.tolist()


@pytest.mark.parametrize("seed", range(5))
def test_wilcoxon_with_ties_and_zeros_is_exact(seed):
    differences = np.random.default_rng(seed).integers(-3, 6, 9).astype(float)
    ranks = stats.rankdata(abs(differences))[differences != 0]
    signs = 1 - 2 * (np.arange(2 ** len(ranks))[:, None] >> np.arange(len(ranks)) & 1)
    is_extreme = abs(signs @ ranks) >= abs(np.sign(differences[differences != 0]) @ ranks)
    statistic, p, _ = WilcoxonTest.from_differences(differences)
    assert p == pytest.approx(is_extreme.mean())
    assert (
        statistic
        == stats.wilcoxon(differences, zero_method="zsplit", method="asymptotic").statistic
    )


def test_wilcoxon_with_many_tables_or_no_differences_matches_scipy():
    differences = np.random.default_rng(0).normal(0.2, 1, 80)
    assert WilcoxonTest.from_differences(differences).p_value == pytest.approx(
        stats.wilcoxon(differences, method="asymptotic").pvalue
    )
    assert (
        WilcoxonTest.from_differences(np.zeros(8)).p_value
        == FriedmanTest.from_losses(np.ones((8, 3)), 0.05).p_value
        == 1
    )


@pytest.mark.parametrize("variant_count", [2, 5, 100])
def test_critical_difference_scales_the_studentized_range(variant_count):
    quantile = stats.studentized_range.ppf(0.9, variant_count, np.inf)
    test = FriedmanTest.from_losses(np.ones((10, variant_count)), alpha=0.1)
    assert test.critical_difference == pytest.approx(
        quantile * np.sqrt(variant_count * (variant_count + 1) / 120)
    )
