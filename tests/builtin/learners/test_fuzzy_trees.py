"""The recipe `fuzzy` and the splitter `soft`."""

import numpy as np
import pytest

import dtframe

pytestmark = pytest.mark.kernels


def test_fuzzy_tree_near_threshold_divides_row_between_leaves():
    X = np.linspace(0, 1, 200)[:, None]
    estimator = dtframe.classifier(recipe="fuzzy", max_depth=1).fit(X, X[:, 0] > 0.5)
    half_width = 0.5 * X.std()
    _, leaves, fractions = estimator.tree_.router.route_rows(np.array([[0.5 + half_width / 2]]))
    assert leaves.tolist() == [1, 2]
    assert fractions == pytest.approx([0.25, 0.75])
    increments = np.diff(estimator.predict_proba(X)[:, 1])
    assert increments.min() > -1e-12
    assert increments.max() < 0.03


def test_soft_splitter_without_stopping_rules_bounds_leaves_per_row():
    X = np.random.default_rng(0).random((300, 2))
    y = np.random.default_rng(1).integers(2, size=300)
    tree = dtframe.classifier(splitter={"name": "soft", "width": 5}).fit(X, y).tree_
    assert len(tree.router.route_rows(X).nodes) <= 16 * len(X)
    assert tree.size[tree.is_leaf].sum() == pytest.approx(300)


def test_adaboost_with_fuzzy_trees_outperforms_single_tree():
    X = np.random.default_rng(0).random((2000, 2))
    y = np.linalg.norm(X - 0.5, axis=1) < 0.35
    tree = dtframe.classifier("tree", recipe="fuzzy", max_depth=2).fit(X[:500], y[:500])
    boosted = dtframe.classifier("adaboost", recipe="fuzzy", max_depth=2).fit(X[:500], y[:500])
    assert boosted.score(X[500:], y[500:]) > max(0.93, tree.score(X[500:], y[500:]) + 0.1)
