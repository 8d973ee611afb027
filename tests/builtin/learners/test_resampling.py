"""Ensembles draw rows by weight, and weight the out-of-bag score as `score` does."""

import numpy as np
import pytest
from numpy.testing import assert_allclose
from sklearn.ensemble import RandomForestClassifier

import dtframe

RNG = np.random.default_rng(0)
X, X_TEST = RNG.normal(size=(2, 300, 4))
Y = RNG.integers(2, size=300)
WEIGHTS = RNG.lognormal(size=300)
BAGGING_PARAMS = [
    {"learner": "bagging"},
    {"learner": "bagging", "bootstrap": False, "max_samples": 0.5},
    {"learner": "random_forest"},
    {"learner": "extra_trees", "bootstrap": True},
]


@pytest.mark.parametrize("params", [*BAGGING_PARAMS, {"learner": "rotation_forest"}], ids=str)
def test_forest_with_higher_class_weight_predicts_class_more_often(params):
    def compute_positive_rate(class_weight):
        estimator = dtframe.classifier(**params, n_estimators=10, class_weight={1: class_weight})
        return estimator.fit(X, Y).predict(X_TEST).mean()

    assert compute_positive_rate(0.01) < 0.1
    assert 0.1 < compute_positive_rate(1) < 0.9
    assert compute_positive_rate(100) > 0.9


def test_random_forest_with_weights_has_mean_probability_of_scikit_learn():
    weights = 1 + 4 * Y
    estimator = dtframe.classifier("random_forest", n_estimators=40).fit(X, Y, weights)
    reference = RandomForestClassifier(n_estimators=40, random_state=0).fit(X, Y, weights)
    expected = reference.predict_proba(X_TEST)[:, 1].mean()
    assert estimator.predict_proba(X_TEST)[:, 1].mean() == pytest.approx(expected, abs=0.03)


@pytest.mark.parametrize("params", BAGGING_PARAMS, ids=str)
def test_bagging_with_rescaled_shuffled_and_zero_weight_rows_is_unchanged(params):
    params = params | {"n_estimators": 6, "min_weight_fraction_leaf": 0.02}
    expected = dtframe.classifier(**params).fit(X, Y, WEIGHTS)
    order = np.random.default_rng(1).permutation(2 * len(Y))
    weights = np.append(WEIGHTS / 777, np.zeros(len(Y)))
    estimator = dtframe.classifier(**params, n_jobs=2)
    estimator.fit(np.vstack([X, X_TEST])[order], np.tile(Y, 2)[order], weights[order])
    assert_allclose(estimator.predict_proba(X_TEST), expected.predict_proba(X_TEST))
    assert estimator.oob_score_ == pytest.approx(expected.oob_score_)


@pytest.mark.parametrize(
    ("params", "minority_weight", "expected"),
    [
        ({"class_weight": {"b": 90}}, 1, 0.1),
        ({"priors": {"a": 0.1, "b": 0.9}}, 1, 0.1),
        ({"class_weight": {"b": 0}}, 1, 0.9),
        ({}, 90, 900 / 990),
        ({"class_weight": {"b": 90}}, 3, 30 / 120),
    ],
)
def test_oob_score_with_class_and_sample_weights_matches_score(params, minority_weight, expected):
    X = np.zeros((100, 1))
    y = np.repeat(["a", "b"], [90, 10])
    weights = np.where(y == "b", minority_weight, 1)
    estimator = dtframe.classifier("bagging", **params).fit(X, y, weights)
    assert estimator.score(X, y, weights) == pytest.approx(expected)
    assert estimator.oob_score_ == pytest.approx(expected, abs=0.005)
