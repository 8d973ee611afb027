"""The learner `optimal`, against brute force on small tables and against pystreed's optima."""

from functools import cache
from itertools import combinations

import numpy as np
import pandas as pd
import pytest

import dtframe

pytestmark = pytest.mark.kernels

# The minimum errors at depths 2 and 3 on each table's complete rows, from pystreed 1.4.0.
MIN_ERRORS = {
    "breast_cancer": (62, 54),
    "contact_lenses": (3, 2),
    "soybean": (316, 222),
    "titanic_nominal": (474, 461),
    "vote": (7, 5),
    "weather": (2, 0),
}
ROW_COUNT_BY_DEPTH = {1: 40, 2: 40, 3: 24, 4: 14, 5: 11}


@pytest.mark.parametrize("table_name", MIN_ERRORS)
def test_optimal_bundled_tables_matches_pystreed(table_name):
    X, y = dtframe.load_table(table_name)
    is_complete = X.notna().all(axis=1)
    X = X[is_complete]
    y = y[is_complete]
    for depth, expected_errors in zip((2, 3), MIN_ERRORS[table_name], strict=True):
        model = dtframe.classifier("optimal", max_depth=depth, splitter="one_vs_rest").fit(X, y)
        assert (model.predict(X) != y).sum() == expected_errors
        assert model.get_depth() <= depth
        assert model.model_.report["proven_optimal"]
        assert model.model_.report["all_cuts"]


def iterate_right_children(X):
    """Yield every set of rows that one split can send to a child."""
    for _, column in X.items():
        missing_mask = column.isna().to_numpy()
        values = sorted(column.dropna().unique())
        sizes = range(len(values) + 1)
        if column.dtype.kind == "f":
            subsets = [values[start:] for start in sizes]
        else:
            subsets = [subset for size in sizes for subset in combinations(values, size)]
        for subset in subsets:
            right_mask = column.isin(subset).to_numpy()
            yield frozenset(np.flatnonzero(right_mask).tolist())
            yield frozenset(np.flatnonzero(right_mask | missing_mask).tolist())


def compute_min_errors(X, compute_error, max_depth, min_samples_leaf, min_samples_split):
    """Return the lowest error of any tree, by its number of leaves."""
    right_children = set(iterate_right_children(X))
    compute_error = cache(compute_error)

    @cache
    def solve(rows, depth):
        errors = {1: compute_error(rows)}
        if not depth or len(rows) < min_samples_split:
            return errors
        for right_rows in {rows & child for child in right_children}:
            left_rows = rows - right_rows
            if min(len(right_rows), len(left_rows)) < min_samples_leaf:
                continue
            for right_count, right_error in solve(right_rows, depth - 1).items():
                for left_count, left_error in solve(left_rows, depth - 1).items():
                    count = left_count + right_count
                    errors[count] = min(errors.get(count, np.inf), left_error + right_error)
        return errors

    return solve(frozenset(range(len(X))), max_depth)


@pytest.mark.parametrize("seed", range(60))
def test_optimal_random_tables_matches_brute_force(seed):
    rng = np.random.default_rng(seed)
    depth = 1 + seed % 5
    row_count = ROW_COUNT_BY_DEPTH[depth]
    X = pd.DataFrame(
        {
            "a": rng.integers(6, size=row_count) / 4,
            "b": rng.integers(3, size=row_count) * 1.0,
            "c": rng.choice(list("wxyz"), row_count),
        }
    )
    X = X.mask(rng.random(X.shape) < rng.choice([0, 0.15]))
    weight_choices = [
        np.ones(row_count),
        rng.integers(1, 3, row_count),
        rng.random(row_count) + 0.1,
    ]
    weights = weight_choices[rng.integers(3)]
    leaf_price = rng.choice([0, 0, 0.07])
    max_leaves = rng.choice([99, 99, 3, 5])
    min_samples_leaf = rng.choice([1, 1, 3])
    min_samples_split = rng.choice([2, 2, 2, 7])
    params = {
        "max_depth": depth,
        "leaf_price": leaf_price,
        "max_leaf_nodes": max_leaves,
        "min_samples_leaf": min_samples_leaf,
        "min_samples_split": min_samples_split,
    }
    if rng.random() < 0.35:
        y = rng.normal(size=(row_count, rng.integers(1, 3)))
        model = dtframe.regressor("optimal", **params).fit(X, y, weights)
        loss = weights @ ((model.predict(X).reshape(y.shape) - y) ** 2).sum(axis=1)

        def compute_error(rows):
            rows = list(rows)
            residuals = y[rows] - np.average(y[rows], 0, weights[rows])
            return weights[rows] @ (residuals**2).sum(axis=1)
    else:
        class_count = rng.integers(2, 4)
        y = np.append(
            np.arange(class_count), rng.integers(class_count, size=row_count - class_count)
        )
        costs = 1 - np.eye(class_count)
        if rng.random() < 0.4:
            costs *= rng.integers(1, 6, costs.shape)
            params["costs"] = costs
        model = dtframe.classifier("optimal", **params).fit(X, y, weights)
        loss = weights @ costs[y, model.predict(X)]

        def compute_error(rows):
            return (weights[list(rows)] @ costs[y[list(rows)]]).min()

    errors = compute_min_errors(X, compute_error, depth, min_samples_leaf, min_samples_split)
    penalty = leaf_price * errors[1]
    penalized_errors = {
        count: error + penalty * count for count, error in errors.items() if count <= max_leaves
    }
    expected = min(penalized_errors.values())
    assert loss + penalty * model.get_n_leaves() == pytest.approx(expected, abs=1e-9)
    assert model.get_n_leaves() <= max_leaves
    assert model.get_depth() <= depth
    assert model.tree_.rows.min() >= min_samples_leaf
    if depth <= 3:
        best_counts = [n for n, error in penalized_errors.items() if error < expected + 1e-9]
        assert model.get_n_leaves() == min(best_counts)


@pytest.mark.parametrize("params", [{"max_cuts": 3}, {"steps": 2}, {"max_depth": 4, "steps": 5}])
def test_optimal_limited_search_reports_it_and_is_no_worse_than_greedy(params):
    X, y = dtframe.load_table("diabetes")
    model = dtframe.classifier("optimal", **params).fit(X, y)
    greedy = dtframe.TreeClassifier(max_depth=params.get("max_depth", 3)).fit(X, y)
    assert model.score(X, y) >= greedy.score(X, y)
    assert model.model_.report["proven_optimal"] == ("steps" not in params)
    assert not model.model_.report["all_cuts"]
    expected_text = "Not proven optimal" if "steps" in params else "subsampled to max_cuts=3"
    assert expected_text in model.to_text()


def test_optimal_max_depth_rule_sets_depth():
    X, y = dtframe.load_table("iris")
    assert dtframe.classifier("optimal", stopping={"max_depth": 2}).fit(X, y).get_depth() == 2
    assert dtframe.classifier("optimal", stopping={"max_depth": 4}).fit(X, y).score(X, y) == 1
