"""Recipes with replaced components, other targets, folds and saved files."""

import numpy as np
import pandas as pd
import pytest
from builtin.recipes.reference_trees import fit_model, load_data
from pytest import approx

import dtframe
from dtframe.serialization.model_types import model_to_dict
from dtframe.tabular.frames import make_table

pytestmark = pytest.mark.kernels

RECIPES = ["id3", "c45", "cart", "ctree", "chaid", "stump"]
REGRESSION_OVERRIDES = [
    ("criterion", "p_value"),
    ("splitter", "merged_levels"),
    ("splitter", "merged_bins"),
    ("splitter", "every_level"),
    ("splitter", "cautious_threshold"),
    ("selector", "permutation_test"),
    ("selector", "two_stage"),
    ("selector", "leave_one_out"),
    ("missing", "surrogate"),
    ("missing", "fractional"),
    ("missing", "learned"),
]
CLASSIFICATION_OVERRIDES = [
    *REGRESSION_OVERRIDES,
    ("criterion", "hellinger"),
    ("pruner", "error_based"),
]


def test_recipe_with_named_criterion_replaces_only_that_component():
    default = dtframe.resolve("classification", "c45").to_dict()
    overridden = dtframe.resolve("classification", "c45", criterion="hellinger").to_dict()
    assert overridden == default | {"criterion": {"name": "hellinger"}}


@pytest.mark.parametrize("recipe", ["id3", "c45", "cart", "ctree", "chaid"])
@pytest.mark.parametrize(("role", "name"), CLASSIFICATION_OVERRIDES)
def test_classification_recipe_with_override_fits_saves_and_routes(recipe, role, name, tmp_path):
    X, y = load_data("titanic")
    model = fit_model("titanic", recipe=recipe, max_depth=4, **{role: name})
    assert model.score(X, y) > 0.77
    model.save(tmp_path / "tree.json")
    assert (dtframe.load(tmp_path / "tree.json").predict_proba(X) == model.predict_proba(X)).all()
    tree = model.tree_
    _, leaves, fractions = tree.router.route_rows(make_table(X, y, "classification").values)
    assert np.bincount(leaves, fractions, len(tree)) == approx(tree.size * tree.is_leaf)


@pytest.mark.parametrize("recipe", ["cart", "ctree", "chaid"])
@pytest.mark.parametrize(("role", "name"), REGRESSION_OVERRIDES)
def test_regression_recipe_with_override_fits(recipe, role, name):
    X, y = load_data("car_prices")
    model = fit_model("car_prices", recipe=recipe, stopping={"min_samples_leaf": 1}, **{role: name})
    assert model.score(X, y) > 0.2


@pytest.mark.parametrize("recipe", ["cart", "ctree", "chaid", "stump"])
def test_regression_recipe_with_two_outputs_fits(recipe):
    X, y = load_data("cpu")
    outputs = np.column_stack([y, X["MMAX"] / 100])
    assert dtframe.regressor(recipe=recipe).fit(X, outputs).score(X, outputs) > 0.4


@pytest.mark.parametrize("recipe", ["id3", "c45"])
def test_classification_recipe_with_numeric_target_is_not_applicable(recipe):
    with pytest.raises(dtframe.NotApplicable, match=f"{recipe}.*regression.*cart"):
        fit_model("cpu", recipe=recipe)


@pytest.mark.parametrize("recipe", RECIPES)
def test_recipe_on_a_fold_ignores_the_test_rows(recipe):
    """C4.5's thresholds and CHAID's bins use rows outside the node, but not outside the fold."""
    X, y = load_data("diabetes")
    table = make_table(X, y, "classification")
    trainer = dtframe.Trainer(table, dtframe.resolve("classification", recipe))
    folds = [np.arange(300), np.arange(200, 500)]
    trees = trainer.fit_models([table.make_sample(rows) for rows in folds])
    for tree, rows in zip(trees, folds, strict=True):
        expected = dtframe.classifier(recipe=recipe).fit(X.iloc[rows], y.iloc[rows]).tree_
        assert model_to_dict(tree)["questions"] == model_to_dict(expected)["questions"]


@pytest.mark.parametrize("recipe", RECIPES)
@pytest.mark.parametrize("column_names", [["constant", "missing", "category"], ["missing"]])
def test_recipe_with_only_constant_columns_gives_one_leaf(recipe, column_names):
    X = pd.DataFrame({"constant": 5.0, "missing": np.nan, "category": "a"}, index=range(30))
    assert dtframe.classifier(recipe=recipe).fit(X[column_names], X.index % 2).get_n_leaves() == 1


@pytest.mark.filterwarnings("ignore:Column .* is missing")
def test_surrogate_without_missing_training_values_routes_missing_values():
    x = np.arange(90.0)
    y = x // 30
    X = pd.DataFrame(
        {"category": np.repeat(list("abc"), 30), "x": -x, "copy": np.repeat(list("uvw"), 30)}
    )
    model = dtframe.classifier(splitter="multiway", missing="surrogate").fit(X, y)
    assert (model.predict(X.assign(category=None)) == y).all()
    assert (model.predict(X.assign(category=None, copy=None)) == y).mean() == approx(2 / 3)


def test_ctree_with_equal_child_weights_sends_missing_values_right():
    x = np.repeat([0, 1, np.nan], [20, 20, 6])
    y = np.repeat([0.0, 5, 2], [20, 20, 6])
    assert dtframe.regressor(recipe="ctree").fit(x[:, None], y).tree_.size.tolist() == [46, 20, 26]


def count_c45_leaves(table_name, **pruner_params):
    return fit_model(table_name, recipe="c45", pruner=pruner_params).get_n_leaves()


def test_error_based_with_lower_confidence_prunes_more():
    default_count = count_c45_leaves("credit_g")
    assert count_c45_leaves("credit_g", confidence=0.05) < default_count
    assert default_count < count_c45_leaves("credit_g", confidence=0.5)


def test_error_based_with_raising_prunes_more():
    assert count_c45_leaves("soybean") < count_c45_leaves("soybean", raising=False)


@pytest.mark.parametrize(("costs", "leaf_count"), [(None, 1), ({True: 5}, 2)])
def test_error_based_follows_the_costs(costs, leaf_count):
    X = np.arange(400)[:, None] % 2
    y = np.random.default_rng(0).random(400) < np.where(X[:, 0], 0.35, 0.02)
    model = dtframe.classifier(pruner="error_based", costs=costs).fit(X, y)
    assert model.get_n_leaves() == leaf_count


def test_error_based_with_tree_deeper_than_the_recursion_limit_completes():
    x = np.arange(1100)
    model = dtframe.classifier(pruner={"name": "error_based", "raising": False})
    assert model.fit(x[:, None], x % 2, np.full(len(x), 50)).get_depth() == len(x) - 1


def test_cart_with_rule_chooses_among_the_subtrees_that_cp_leaves():
    largest = fit_model("diabetes", recipe="cart", pruner={"rule": "price"})
    validated = fit_model("diabetes", recipe="cart", pruner={"rule": "1se"})
    assert validated.get_n_leaves() in largest.tree_.report["pruning"]["n_leaves"][:-1]
    assert largest.get_n_leaves() == fit_model("diabetes", recipe="cart").get_n_leaves()
