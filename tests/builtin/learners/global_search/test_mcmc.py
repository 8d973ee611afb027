"""The learner `mcmc` samples the exact posterior."""

from collections import Counter
from itertools import product
from math import lgamma, log

import numpy as np
import pytest

import dtframe

pytestmark = pytest.mark.kernels


def enumerate_trees(X, rows, depth, alpha, beta, max_depth):
    """Yield the (shape, log prior, rows by leaf) of every tree.

    A shape is () for a leaf, or (column, right row count, left shape, right shape).
    """
    right_children = {}
    for column in range(X.shape[1]):
        children = [rows[X[rows, column] > value] for value in np.unique(X[:, column])[:-1]]
        children = [child for child in children if 0 < len(child) < len(rows)]
        if children and depth < max_depth:
            right_children[column] = children
    split_probability = alpha * (1 + depth) ** -beta if right_children else 0
    yield (), log(1 - split_probability), [rows]
    for column, children in right_children.items():
        split_log_prior = log(split_probability / len(right_children) / len(children))
        for right_rows in children:
            left_rows = np.setdiff1d(rows, right_rows)
            left_trees = enumerate_trees(X, left_rows, depth + 1, alpha, beta, max_depth)
            right_trees = enumerate_trees(X, right_rows, depth + 1, alpha, beta, max_depth)
            for left_tree, right_tree in product(left_trees, right_trees):
                left_shape, left_log_prior, left_leaves = left_tree
                right_shape, right_log_prior, right_leaves = right_tree
                shape = (column, len(right_rows), left_shape, right_shape)
                log_prior = split_log_prior + left_log_prior + right_log_prior
                yield shape, log_prior, left_leaves + right_leaves


def get_shape(tree, node=0):
    if tree.is_leaf[node]:
        return ()
    left, right = tree.children(node)
    column = tree.conditions.records["column"][node]
    return column, int(tree.rows[right]), get_shape(tree, left), get_shape(tree, right)


def compute_class_log_likelihood(y, leaves):
    counts = [np.bincount(y[rows], minlength=2) for rows in leaves]
    return sum(lgamma(a + 1) + lgamma(b + 1) - lgamma(a + b + 2) for a, b in counts)


def compute_numeric_log_likelihood(y, leaves, a=1 / 3, nu=3, scale=0.1948):
    """Equation 11 of Chipman, George and McCulloch (1998)."""
    y = (y - y.mean()) / y.std()
    sizes = np.array([len(rows) for rows in leaves])
    within_squares = sum(len(rows) * y[rows].var() for rows in leaves)
    between_squares = (sizes * a / (sizes + a)) @ [y[rows].mean() ** 2 for rows in leaves]
    squares = within_squares + between_squares + nu * scale
    return np.log(a / (sizes + a)).sum() / 2 - (len(y) + nu) / 2 * log(squares)


def make_table():
    """Return 12 rows and a noisy numeric target."""
    X = np.array([*product(range(4), range(2))] * 2, float)[:-3]
    X = X[(X != (1, 1)).any(axis=1)]  # so that two thresholds partition some nodes equally
    noise = np.random.default_rng(3).normal(size=len(X))
    return X, (X[:, 0] > 1) + X[:, 1] / 2 + noise


def assert_frequencies_match(ensemble, shape_weights, max_distance, max_difference):
    frequencies = Counter()
    for member in ensemble.members:
        frequencies[get_shape(member.tree)] += member.weight
    assert frequencies.keys() <= shape_weights.keys()
    total = sum(shape_weights.values())
    differences = [abs(frequencies[shape] - w / total) for shape, w in shape_weights.items()]
    assert sum(differences) / 2 < max_distance
    assert max(differences) < max_difference


@pytest.mark.parametrize("is_regression, max_depth", [(False, 3), (True, 2)])
def test_mcmc_visit_frequencies_match_exact_posterior(is_regression, max_depth):
    X, y = make_table()
    make_estimator = dtframe.regressor
    compute_log_likelihood = compute_numeric_log_likelihood
    if not is_regression:
        y = (y > 0.7).astype(int)
        make_estimator = dtframe.classifier
        compute_log_likelihood = compute_class_log_likelihood
    shape_weights = Counter()
    log_posteriors = {}
    for shape, log_prior, leaves in enumerate_trees(X, np.arange(len(X)), 0, 0.9, 0.7, max_depth):
        log_posteriors[shape] = log_prior + compute_log_likelihood(y, leaves)
        shape_weights[shape] += np.exp(log_posteriors[shape])
    assert len(shape_weights) > 25

    params = {"alpha": 0.9, "beta": 0.7, "max_depth": max_depth, "restarts": 2}
    average = make_estimator("mcmc", keep="average", steps=1_500_000, draws=15_000, **params)
    assert_frequencies_match(average.fit(X, y).model_, shape_weights, 0.04, 0.01)
    best = make_estimator("mcmc", steps=20_000, **params).fit(X, y).model_
    assert best.report["log_posterior"] == pytest.approx(max(log_posteriors.values()))
    assert log_posteriors[get_shape(best)] == pytest.approx(max(log_posteriors.values()))


def test_mcmc_undeclared_rule_conditions_posterior_on_admissible_trees():
    @dtframe.stopping_rule
    def no_single_rows(split):
        return (split.rows < 2).any(axis=0)

    X, y = make_table()
    shape_weights = Counter()
    for shape, log_prior, leaves in enumerate_trees(X, np.arange(len(X)), 0, 0.9, 0.7, 2):
        if min(map(len, leaves)) >= 2:
            shape_weights[shape] += np.exp(log_prior + compute_numeric_log_likelihood(y, leaves))
    assert len(shape_weights) > 5

    params = {"alpha": 0.9, "beta": 0.7, "max_depth": 2, "restarts": 1, "draws": 5_000}
    average = dtframe.regressor(
        "mcmc", keep="average", steps=150_000, stopping={no_single_rows: True}, **params
    )
    assert_frequencies_match(average.fit(X, y).model_, shape_weights, 0.06, 0.04)


def test_mcmc_average_has_posterior_means_in_leaves():
    X = np.repeat([[0.0], [1.0]], 40, axis=0)
    y = np.repeat([0, 1], 40)
    model = dtframe.classifier("mcmc", keep="average", steps=2_000).fit(X, y)
    assert model.predict_proba([[0.0], [1.0]])[:, 1] == pytest.approx([1 / 42, 41 / 42])
