"""The `chaid` recipe against a direct implementation of Kass's procedure with SciPy's tests."""

from itertools import combinations, product

import numpy as np
import pandas as pd
import pytest
from pytest import approx
from scipy import stats

import dtframe

pytestmark = pytest.mark.kernels

MISSING_CODE = 99
ALPHA = 0.05
RESPLIT_ALPHA = 0.049


def compute_p_value(groups, x, y):
    samples = [y[np.isin(x, group)] for group in groups]
    if y.dtype.kind == "f":
        return stats.f_oneway(*samples).pvalue
    counts = np.array([np.bincount(sample, minlength=3) for sample in samples])
    return stats.chi2_contingency(counts[:, counts.any(axis=0)], correction=False).pvalue


def is_valid_group(group, is_ordered):
    """Return whether an ordered group is contiguous, apart from the missing values."""
    return not is_ordered or (np.diff(sorted(set(group) - {MISSING_CODE})) == 1).all()


def list_binary_splits(group, is_ordered):
    splits = []
    for size in range(1, len(group)):
        for left in combinations(group, size):
            right = tuple(sorted(set(group) - set(left)))
            is_valid = is_valid_group(left, is_ordered) and is_valid_group(right, is_ordered)
            if group[0] in left and is_valid:
                splits.append((left, right))
    return splits


def merge_categories(x, y, is_ordered):
    """Return Kass's groups of categories, and how often a merged group was split again."""
    categories = np.unique(x)
    groups = [(category,) for category in categories]
    resplit_count = 0
    while len(groups) > 2:
        pairs = [(a, b) for a, b in combinations(groups, 2) if is_valid_group(a + b, is_ordered)]
        pair = max(pairs, key=lambda pair: compute_p_value(pair, x, y))
        if compute_p_value(pair, x, y) <= ALPHA:
            break
        merged = tuple(sorted(pair[0] + pair[1]))
        splits = list_binary_splits(merged, is_ordered)
        split = min(splits, key=lambda split: compute_p_value(split, x, y))
        new_groups = [merged]
        if compute_p_value(split, x, y) < RESPLIT_ALPHA and resplit_count < len(categories):
            new_groups = list(split)
            resplit_count += 1
        groups = sorted([group for group in groups if group not in pair] + new_groups)
    return groups, resplit_count


def count_groupings(categories, group_count, is_ordered):
    groupings = set()
    for assignment in product(range(group_count), repeat=len(categories) - 1):
        groups = [categories[np.equal((0, *assignment), index)] for index in range(group_count)]
        if all(len(group) and is_valid_group(group, is_ordered) for group in groups):
            groupings.add(frozenset(map(tuple, groups)))
    return len(groupings)


@pytest.mark.parametrize(
    ("predictor_type", "is_regression", "resplit_seeds"),
    [
        ("free", False, [102, 252]),
        ("free", True, []),
        ("monotonic", False, []),
        ("monotonic", True, []),
        ("floating", False, [7, 304]),
        ("floating", True, [11, 128]),
    ],
)
def test_chaid_groups_and_adjusted_p_values_match_kass(
    predictor_type, is_regression, resplit_seeds
):
    is_ordered = predictor_type != "free"
    categories = [0, 1, 2, 3, 4, MISSING_CODE if predictor_type == "floating" else 5]
    make_estimator = dtframe.regressor if is_regression else dtframe.classifier
    stopping = {"max_depth": 1, "min_samples_leaf": 1, "significance": 1}
    for seed in [0, 1, 2, *resplit_seeds]:
        rng = np.random.default_rng(seed)
        x = rng.choice(categories, 300, p=rng.dirichlet([3] * 6))
        y = rng.normal(0, 0.3, 100)[x] + rng.normal(size=300)
        if not is_regression:
            y = np.digitize(y, [-0.4, 0.4])
        values = np.where(x == MISSING_CODE, np.nan, x) if is_ordered else x.astype(str)
        X = pd.DataFrame({"x": values})
        model = make_estimator(recipe="chaid", stopping=stopping).fit(X, y)

        groups, resplit_count = merge_categories(x, y, is_ordered)
        assert resplit_count or seed not in resplit_seeds
        leaves = model.apply(X)
        assert sorted(tuple(np.unique(x[leaves == leaf])) for leaf in set(leaves)) == groups
        multiplier = count_groupings(np.unique(x), len(groups), is_ordered)
        expected = min(compute_p_value(groups, x, y) * multiplier, 1)
        assert model.tree_.notes["p_value"][0] == approx(expected, rel=1e-8, abs=0)


def test_chaid_with_numeric_column_splits_at_training_deciles():
    x = np.arange(1.0, 1001)
    model = dtframe.classifier(recipe="chaid").fit(x[:, None], (x > 200) & (x <= 700))
    conditions = model.tree_.conditions
    assert conditions.get_terms(conditions.records[0]).tolist() == [[200, 0], [700, 1], [np.inf, 2]]


def test_chaid_with_undersized_group_merges_it_and_splits():
    X = pd.DataFrame({"x": np.repeat(list("abc"), [50, 50, 4])})
    y = np.repeat([0, 1, 2], [50, 50, 4])
    model = dtframe.classifier(recipe="chaid").fit(X, y)
    assert sorted(model.tree_.size[1:]) == [50, 54]


def test_chaid_with_hundreds_of_categories_splits_only_on_the_informative_column():
    informative, noise = np.random.default_rng(0).integers(0, 600, (2, 6000))
    X = pd.DataFrame({"noise": noise.astype(str), "informative": informative.astype(str)})
    y = informative % 2
    assert dtframe.classifier(recipe="chaid", max_depth=1).fit(X, y).feature_importances_[1] == 1
    assert dtframe.classifier(recipe="chaid").fit(X[["noise"]], y).get_n_leaves() == 1
