"""The learner `evolutionary` finds trees that greedy growth cannot."""

import numpy as np
import pytest

import dtframe

pytestmark = pytest.mark.kernels


@pytest.mark.parametrize("is_binary", [True, False])
def test_evolutionary_xor_among_noise_columns_is_found(is_binary):
    X = np.random.default_rng(0).random((400, 20))
    if is_binary:
        X = X.round()
    y = (X[:, 4] > 0.5) ^ (X[:, 11] > 0.5)
    assert dtframe.TreeClassifier(max_leaf_nodes=4).fit(X, y).score(X, y) < 0.8
    model = dtframe.classifier("evolutionary").fit(X, y)
    assert model.get_n_leaves() == 4
    assert model.score(X, y) == 1
    assert model.model_.used_columns.tolist() == [4, 11]


@pytest.mark.parametrize("make_estimator", [dtframe.classifier, dtframe.regressor])
def test_evolutionary_without_leaf_penalty_reaches_optimum(make_estimator):
    rng = np.random.default_rng(1)
    X = rng.integers(5, size=(90, 3))
    y = rng.integers(3, size=90)
    weights = rng.random(90) + 0.5
    limits = {"max_depth": 3, "max_leaf_nodes": 5, "min_weight_fraction_leaf": 0.1}
    evolved = make_estimator("evolutionary", alpha=0, steps=100_000, **limits).fit(X, y, weights)
    optimal = make_estimator("optimal", **limits).fit(X, y, weights)
    assert evolved.score(X, y, weights) == pytest.approx(optimal.score(X, y, weights))
    assert evolved.tree_.size.min() >= 0.1 * weights.sum()
