"""The built-in components give the same model for rescaled weights, costs and columns."""

import numpy as np
import pytest
from numpy.testing import assert_allclose

import dtframe

X, Y = dtframe.load_table("titanic")
NORMALIZED_WEIGHTS = np.full(len(Y), 1 / len(Y))


@pytest.mark.parametrize(
    "params",
    [
        {"recipe": "c45"},
        {"recipe": "ctree"},
        {"recipe": "c45", "first_splits": ["sex"]},
        {"recipe": "c45", "pruner": {"name": "cost_complexity", "folds": 3}},
        {"learner": "bagging", "recipe": "c45", "n_estimators": 2},
        {"learner": "adaboost", "recipe": "ctree", "n_estimators": 2},
        {"learner": "rotation_forest", "n_estimators": 2, "max_depth": 4},
        {"criterion": "chi_square", "stopping": {"min_gain": 10}},
        *({"pruner": name} for name in ("error_based", "pessimistic", "minimum_error", "mdl")),
        *({"leaf": name, "max_depth": 3} for name in ("laplace", "shrinkage", "logistic")),
    ],
    ids=str,
)
def test_fit_with_normalized_weights_equals_unit_weights(params):
    expected = dtframe.classifier(**params).fit(X, Y)
    model = dtframe.classifier(**params).fit(X, Y, NORMALIZED_WEIGHTS)
    assert model.get_n_leaves() == expected.get_n_leaves() > 2
    assert_allclose(model.predict_proba(X), expected.predict_proba(X), atol=1e-6)


def test_c45_with_integer_weights_equals_repeated_rows():
    model = dtframe.classifier(recipe="c45")
    expected = model.fit(X.loc[X.index.repeat(3)], Y.repeat(3)).predict_proba(X)
    assert_allclose(model.fit(X, Y, np.full(len(Y), 3)).predict_proba(X), expected)


def test_min_weight_leaf_with_normalized_weights_keeps_their_unit():
    model = dtframe.classifier(recipe="ctree", stopping={"min_weight_leaf": 0.1})
    tree = model.fit(X, Y, NORMALIZED_WEIGHTS).tree_
    assert tree.size[0] == pytest.approx(1)
    assert 0.1 <= tree.size.min() < 0.3


def test_c45_with_small_costs_equals_large_costs():
    costs = np.array([[0, 1], [2, 0]])
    expected = dtframe.classifier(recipe="c45", costs=costs).fit(X, Y)
    model = dtframe.classifier(recipe="c45", costs=costs * 2.0**-20).fit(X, Y)
    assert model.get_n_leaves() == expected.get_n_leaves() > 2


@pytest.mark.parametrize("unit", [1e-12, 1e-6, 1e-5, 1])
@pytest.mark.parametrize("offset", [0, 1])
def test_c45_with_small_column_unit_finds_the_split(unit, offset):
    x = offset + unit * np.arange(100.0)
    x[-1] += 1000  # the resolution must not be inferred from the column's range
    model = dtframe.classifier(recipe="c45").fit(x[:, None], np.arange(100) < 50)
    assert model.tree_.rows.tolist() == [100, 50, 50]


def test_cautious_threshold_with_explicit_resolution_merges_close_values():
    model = dtframe.classifier(splitter={"name": "cautious_threshold", "resolution": 2})
    assert model.fit(np.arange(100.0)[:, None], np.arange(100) < 50).get_n_leaves() == 1
