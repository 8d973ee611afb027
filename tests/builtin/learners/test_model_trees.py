"""The recipe `model_tree` and the leaf fitters `linear` and `logistic`."""

import numpy as np
import pytest
from sklearn.linear_model import LinearRegression, LogisticRegression

import dtframe

pytestmark = pytest.mark.kernels


def test_model_tree_on_two_planes_recovers_them_exactly():
    X = np.random.default_rng(0).random((900, 3))
    X[:, 0] = X[:, 0].round()
    y = np.where(X[:, 0], 10 + 3 * X[:, 1], -2 * X[:, 2])
    estimator = dtframe.regressor(recipe="model_tree").fit(X[:300], y[:300])
    assert estimator.get_n_leaves() == 2
    assert estimator.predict(X[300:]) == pytest.approx(y[300:], abs=1e-6)
    assert estimator.feature_importances_.all()


def test_linear_leaf_without_penalty_equals_least_squares():
    X, y = dtframe.load_table("diabetes_progression")
    weights = np.random.default_rng(0).uniform(0.1, 3, len(y))
    estimator = dtframe.TreeRegressor(max_depth=1, leaf={"name": "linear", "alpha": 0})
    leaves = estimator.fit(X, y, weights).apply(X)
    for leaf_mask in leaves == 1, leaves == 2:
        reference = LinearRegression().fit(X[leaf_mask], y[leaf_mask], weights[leaf_mask])
        assert estimator.predict(X[leaf_mask]) == pytest.approx(reference.predict(X[leaf_mask]))


def test_logistic_leaf_at_root_equals_logistic_regression():
    X, y = dtframe.load_table("iris")
    X = (X - X.mean()) / X.std(ddof=0)
    estimator = dtframe.classifier(leaf="logistic", stopping={"max_depth": 0}).fit(X, y)
    expected = LogisticRegression().fit(X, y).predict_proba(X)
    assert estimator.predict_proba(X) == pytest.approx(expected, abs=0.02)


def test_model_tree_with_opposite_slopes_per_region_fits_both():
    X = np.random.default_rng(0).random((2000, 3))
    y = np.where(X[:, 0] > 0.5, X[:, 1] + X[:, 2] > 0.7, X[:, 1] + X[:, 2] < 0.6)
    estimator = dtframe.classifier(recipe="model_tree").fit(X[:600], y[:600])
    assert estimator.score(X[600:], y[600:]) > 0.96
    assert estimator.get_n_leaves() <= 6


def test_linear_leaf_with_all_values_missing_predicts_within_target_range():
    X, y = dtframe.load_table("airquality")
    estimator = dtframe.regressor(leaf="linear").fit(X, y)
    assert y.min() <= estimator.predict(X[:1] * np.nan) <= y.max()


def test_logistic_leaf_without_numeric_columns_is_accurate():
    X, y = dtframe.load_table("vote")
    assert dtframe.classifier(leaf="logistic", max_depth=2).fit(X, y).score(X, y) > 0.95
