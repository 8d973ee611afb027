"""Assembling, editing and routing through trees."""

from dataclasses import replace

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import dtframe
from dtframe.models.tree.editing import attach_subtrees
from dtframe.serialization.saved_format import to_json

pytestmark = pytest.mark.kernels

X = np.arange(8.0)[:, None]
Y = X[:, 0] ** 2


def fit_tree(rows=slice(None), **params):
    return dtframe.TreeRegressor(**params).fit(X[rows], Y[rows]).tree_


def test_from_nodes_with_statistics_and_conditions_predicts_like_original():
    tree = fit_tree(max_depth=2)
    rebuilt = dtframe.Tree.from_nodes(tree.take(np.arange(len(tree))), tree.conditions)
    assert_array_equal(rebuilt.predict(X), tree.predict(X))
    assert not rebuilt.gain.any()


def test_select_nodes_with_all_nodes_keeps_saved_model():
    X, y = dtframe.load_table("titanic")
    tree = dtframe.classifier(recipe="cart", leaf="shrinkage").fit(X, y).tree_
    assert to_json(tree.select_nodes(np.arange(len(tree)))) == to_json(tree)


def test_collapse_of_model_tree_keeps_models_of_remaining_nodes():
    tree = fit_tree(max_depth=2, leaf="linear")
    pruned = tree.collapse(np.arange(len(tree)) == 1, "collapsed")
    assert pruned.reasons[pruned.reason[1]] == "collapsed"
    assert_array_equal(pruned.slopes, tree.slopes[[0, 1, 2, 5, 6]])


def test_attach_subtrees_to_stump_equals_deeper_tree():
    stump = fit_tree(max_depth=1)
    subtrees = [fit_tree(stump.apply(X) == leaf, max_depth=1) for leaf in (1, 2)]
    tree = attach_subtrees(stump, [replace(tree, depth=tree.depth + 1) for tree in subtrees])
    expected = fit_tree(max_depth=2)
    assert_array_equal(tree.depth, expected.depth)
    assert_allclose(tree.predict(X), expected.predict(X))


def test_route_rows_with_missing_value_divides_it_by_child_weights():
    tree = fit_tree(max_depth=1, missing="fractional")
    row_indices, leaves, fractions = tree.router.route_rows(np.array([[np.nan], [0]]))
    assert row_indices.tolist() == [0, 0, 1]
    assert leaves.tolist() == [1, 2, 1]
    assert_allclose(fractions, [*(tree.size[1:] / tree.size[0]), 1])


def test_iterate_node_rows_with_more_rows_than_table_assigns_each_to_its_nodes():
    tree = fit_tree(max_depth=2)
    rows = np.tile(np.arange(len(X)), 3)
    node_rows = list(tree.router.iterate_node_rows(X, rows))
    assert [len(row_indices) for row_indices, _ in node_rows] == (3 * tree.rows).tolist()
    for leaf in np.flatnonzero(tree.is_leaf):
        row_indices, fractions = node_rows[leaf]
        assert_array_equal(row_indices, np.flatnonzero(tree.apply(X[rows]) == leaf))
        assert (fractions == 1).all()
