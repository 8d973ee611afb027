"""The built-in stopping rules that compute a statistic."""

import numpy as np
import pandas as pd
import pytest
from oracle import fit_tree, list_splits, make_random_table
from scipy.stats import chi2_contingency, f_oneway

import dtframe


@pytest.mark.parametrize("task", ["classification", "regression"])
@pytest.mark.parametrize("weight", [1, 0.001])
def test_significance_splits_only_with_alpha_above_scipy_p_value(task, weight):
    X, y, _ = make_random_table(4, task)
    categories = X["color"]
    if task == "classification":
        p_value = chi2_contingency(pd.crosstab(categories, y), correction=False).pvalue
    else:
        p_value = f_oneway(*(y[categories == category] for category in set(categories))).pvalue
    weights = np.full(len(y), weight)

    def count_nodes(alpha):
        stopping = {"significance": alpha}
        _, tree = fit_tree(X[["color"]], y, task, weights, splitter="multiway", stopping=stopping)
        return len(tree)

    assert count_nodes(p_value * 0.999) == 1
    assert count_nodes(p_value * 1.001) == 6


def test_significance_with_adjust_rarely_splits_noise():
    rng = np.random.default_rng(0)
    split_counts = {True: 0, False: 0}
    for _ in range(30):
        X = rng.random((200, 1))
        y = rng.integers(2, size=200)
        for adjust in split_counts:
            _, tree = fit_tree(X, y, stopping={"significance": {"adjust": adjust}})
            split_counts[adjust] += len(tree) > 1
    assert split_counts[True] <= 2
    assert split_counts[False] >= 10


@pytest.mark.parametrize("measure", ["variance", "entropy", "misclassification"])
def test_min_impurity_stops_at_nodes_within_the_limit(measure):
    X, y = dtframe.load_table("diabetes")
    _, full_tree = fit_tree(X, y)
    p = full_tree.proportions.clip(1e-300)
    impurities = {
        "variance": 1 - (p**2).sum(axis=0),
        "entropy": -(p * np.log2(p)).sum(axis=0),
        "misclassification": 1 - p.max(axis=0),
    }
    expected = full_tree.collapse(impurities[measure] <= 0.25 + 1e-12, "")
    _, tree = fit_tree(X, y, stopping={"min_impurity": {"impurity": 0.25, "measure": measure}})
    assert list_splits(tree) == list_splits(expected) != list_splits(full_tree)
