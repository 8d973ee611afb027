"""The direction of a verdict agrees with the test that supports it."""

import numpy as np
import pandas as pd
import pytest

import dtframe
from dtframe.comparison.ranking import rank_variants
from dtframe.comparison.settings import ComparisonSettings

BASELINE = np.linspace(0.6, 0.8, 30)
# B loses on 16 tables by at most 0.002, and wins on 14 by at least 0.05.
GAINS = np.append(-np.linspace(0.0005, 0.002, 16), np.linspace(0.05, 0.1, 14))


@pytest.mark.parametrize("sign", [1, -1])
@pytest.mark.parametrize("columns", [["A", "B"], ["B", "A"]])
def test_compare_scores_takes_the_winner_from_the_rank_sums(sign, columns):
    scores = sign * pd.DataFrame({"A": BASELINE, "B": BASELINE + GAINS})[columns]
    result = dtframe.compare_scores(scores, higher_is_better=sign > 0)
    assert result.verdict == "Over 30 tables, B beats A."
    assert result.table[["rank", "variant"]].to_numpy().tolist() == [[1, "B"], [2, "A"]]
    assert result.pairs[["variant", "against", "behind"]].to_numpy().tolist() == [["A", "B", True]]
    assert "B beats A" in result.to_html()


def test_three_variants_are_ordered_with_the_winner_first():
    scores = pd.DataFrame({"A": BASELINE, "B": BASELINE + GAINS, "C": BASELINE - 0.2})
    assert dtframe.compare_scores(scores).verdict == "Over 30 tables, B beats A and C."


def test_fewer_leaves_is_uncertain_if_the_rank_sums_disagree(make_result):
    leaf_counts = [2] * 2 + [110] * 18
    results = []
    for index, leaf_count in enumerate(leaf_counts):
        results.append(make_result("A", [0.8, 0.8], table=f"t{index}", n_leaves=[100] * 2))
        results.append(make_result("B", [0.8, 0.8], table=f"t{index}", n_leaves=[leaf_count] * 2))
    (ranking,) = rank_variants(results, ComparisonSettings())
    assert ranking.verdict.endswith("fewer leaves than A, which may be chance.")


@pytest.mark.parametrize("metric", ["test_rmse", "test_r2"])
def test_regression_difference_equals_that_of_the_pooled_scores(metric):
    rng = np.random.default_rng(0)
    X, y = rng.random((60, 2)), rng.lognormal(sigma=2, size=60)
    result = dtframe.compare(
        X, y, leaf=["mean", "median"], pruner="none", max_depth=0, metric=metric
    )
    leader, runner_up = result.table.to_dict("records")
    assert runner_up["difference"] == pytest.approx(runner_up[metric] - leader[metric])


def test_accuracy_difference_on_unequal_folds_equals_that_of_the_pooled_scores():
    rng = np.random.default_rng(0)
    X, y = rng.random((120, 2)), rng.integers(2, size=120)
    groups = np.repeat(np.arange(4), [80, 30, 6, 4])
    result = dtframe.compare(X, y, pruner="none", max_depth=[1, 4], folds=4, groups=groups)
    leader, runner_up = result.table.to_dict("records")
    expected = runner_up["test_accuracy"] - leader["test_accuracy"]
    assert runner_up["difference"] == pytest.approx(expected)
