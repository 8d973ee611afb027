"""The smoothing leaf fitters against worked examples."""

import numpy as np
import pytest

import dtframe
from dtframe import TreeClassifier, TreeRegressor


def test_laplace_adds_one_row_of_each_class():
    model = TreeClassifier(leaf="laplace").fit([[0], [0], [0], [1], [2]], list("aaabc"))
    expected = np.array([[4, 1, 1], [1.5, 3, 1.5]]) / 6
    assert model.predict_proba([[0], [1]]) == pytest.approx(expected)


def test_shrinkage_scales_each_step_by_the_parent_size():
    model = TreeRegressor(leaf={"name": "shrinkage", "strength": 4})
    model.fit([[0], [1], [2], [3]], [0, 2, 10, 10])
    assert model.predict([[0], [3]]) == pytest.approx([5.5 - 4.5 / 2 - 1 / 3, 5.5 + 4.5 / 2])


def test_shrinkage_with_zero_strength_equals_the_mean():
    X, y = dtframe.load_table("iris")
    model = TreeClassifier(leaf={"name": "shrinkage", "strength": 0}).fit(X, y)
    expected = TreeClassifier().fit(X, y).predict_proba(X)
    assert model.predict_proba(X) == pytest.approx(expected, abs=1e-12)
