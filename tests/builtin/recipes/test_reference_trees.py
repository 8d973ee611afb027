"""Whole trees against those of Weka, rpart, partykit and CHAID. See expected/README.md."""

import numpy as np
import pandas as pd
import pytest
from builtin.recipes.reference_trees import (
    compare_nodes,
    fit_model,
    load_data,
    load_references,
    match_branches,
)
from pytest import approx
from scipy.stats import chi2_contingency

import dtframe
from dtframe.builtin.pruners.cost_complexity import cost_complexity
from dtframe.tabular.frames import make_table

TIED_TABLES = {"soybean", "soybean_complete"}  # the only ones where a tie makes the trees differ
APPROXIMATE_PATH_TABLES = {"titanic", "credit_g", "diabetes"}  # rpart's pruning path is not exact
UNDERSIZED_CHILD_TABLES = {"vote", "soybean", "soybean_complete"}  # CHAID breaks its own minimum


def select_node_data(tree, table_name, node):
    X, y = load_data(table_name)
    row_indices, nodes, _ = tree.visits(make_table(X, y, tree.schema.target.task).values)
    node_rows = row_indices[nodes == node]
    return X.iloc[node_rows], y.iloc[node_rows]


def count_classes_by_child(X, y, column_name, groups):
    """Return the (child, class) counts of a categorical split, without the missing values."""
    child_by_category = {name: child for child, group in enumerate(groups) for name in group}
    return pd.crosstab(X[column_name].map(child_by_category), y).to_numpy()


def assert_splits_tie(compute_score, tree, table_name, node, reference):
    assert table_name in TIED_TABLES
    X, y = select_node_data(tree, table_name, node)
    record = tree.conditions.records[node]
    column = tree.schema.columns[record["column"]]
    groups = [[], []]
    for category, child in tree.conditions.get_terms(record).astype(int):
        groups[child].append(column.categories[category])
    counts = count_classes_by_child(X, y, column.name, groups)
    reference_counts = count_classes_by_child(X, y, reference["feature"], reference["levels"])
    assert compute_score(counts) == approx(compute_score(reference_counts), rel=1e-12)


def compute_gini_improvement(counts):
    child_purities = (counts**2).sum(axis=1) / counts.sum(axis=1)
    return child_purities.sum() - (counts.sum(axis=0) ** 2).sum() / counts.sum()


def compute_chi_square(counts):
    return chi2_contingency(counts, correction=False).statistic


def assert_same_predictions(model, table_name, expected):
    X, _ = load_data(table_name)
    predictions = model.predict(X).tolist()
    assert predictions == (expected if isinstance(expected[0], str) else approx(expected))


def assert_same_surrogates(tree, node, reference):
    record = tree.conditions.records[node]
    surrogates = tree.conditions.get_surrogates(record)
    for surrogate, expected in zip(surrogates, reference.get("surrogates", []), strict=True):
        primary_branches = match_branches(tree, record, reference)
        expected_branches = [primary_branches[child] for child in expected["to_child"]]
        assert match_branches(tree, surrogate, expected) == expected_branches


@pytest.mark.parametrize("table_name", load_references("id3"))
def test_id3_matches_weka(table_name):
    model = fit_model(table_name, recipe="id3")
    expected = load_references("id3")[table_name]
    for node, reference, is_same_split in compare_nodes(model.tree_, expected["tree"]):
        assert is_same_split
        assert model.tree_.gain[node] == approx(reference.get("gain", 0))
    assert_same_predictions(model, table_name, expected["train_predictions"])


@pytest.mark.parametrize("table_name", load_references("j48"))
@pytest.mark.parametrize(("program", "pruner"), [("j48", None), ("j48_unpruned", "none")])
def test_c45_matches_j48(table_name, program, pruner):
    model = fit_model(table_name, recipe="c45", pruner=pruner)
    expected = load_references(program)[table_name]
    tree = model.tree_
    for node, reference, is_same_split in compare_nodes(tree, expected["tree"]):
        assert is_same_split
        assert tree.gain[node] == approx(reference.get("gain", 0), abs=1e-9)
        assert model.classes_[tree.decision[node]] == reference["prediction"]
    assert model.get_n_leaves() == expected["n_leaves"]
    assert_same_predictions(model, table_name, expected["train_predictions"])


@pytest.mark.parametrize("table_name", load_references("rpart"))
def test_cart_matches_rpart(table_name):
    model = fit_model(table_name, recipe="cart")
    expected = load_references("rpart")[table_name]
    tree = model.tree_
    for node, reference, is_same_split in compare_nodes(tree, expected["tree"]):
        assert tree.risk[node] == approx(reference["risk"])
        improvement = reference.get("improvement", 0)
        if "mean" in reference:  # for regression, rpart reports a fraction of the node's risk
            improvement *= reference["risk"]
        assert tree.gain[node] * tree.size[node] == approx(improvement)
        if is_same_split:
            assert_same_surrogates(tree, node, reference)
        else:
            assert_splits_tie(compute_gini_improvement, tree, table_name, node, reference)
    assert model.get_n_leaves() == expected["n_leaves"]
    assert_same_predictions(model, table_name, expected["train_predictions"])


@pytest.mark.parametrize(
    "table_name", sorted(set(load_references("rpart")) - APPROXIMATE_PATH_TABLES - TIED_TABLES)
)
def test_cost_complexity_path_matches_rpart(table_name):
    reference = load_references("rpart")[table_name]
    X, y = load_data(table_name)
    task = "regression" if "mean" in reference["tree"] else "classification"
    table = make_table(X, y, task)
    trainer = dtframe.Trainer(table, dtframe.resolve(task, "cart"))
    rows = np.flatnonzero(X.notna().any(axis=1))
    row_folds = np.array(list(reference["folds"]), int)

    def regrow_on_reference_folds(fold_count, **pruner_params):
        test_rows = [rows[row_folds[rows] == fold] for fold in np.unique(row_folds)]
        trees = trainer.grow([table.make_sample(np.setdiff1d(rows, test)) for test in test_rows])
        tests = [dtframe.Rows(table, table.make_sample(test)) for test in test_rows]
        return list(zip(trees, tests, strict=True))

    (unpruned,) = trainer.grow([table.make_sample(rows)])
    pruned = cost_complexity(unpruned, regrow_on_reference_folds, cp=0.01, rule="price")
    path = pruned.report["pruning"]
    expected = pd.DataFrame(reference["cptable"])
    root_risk = path["risk"][0]
    if len(expected) > 1:
        assert np.divide(path["alpha"], root_risk) == approx(expected["cp"])
    if len(expected) > 1 and table_name != "iris":  # there, two columns tie in the first fold
        assert path["cv_error"] == approx(expected["xerror"])
        assert path["cv_spread"] == approx(expected["xstd"])
    assert path["n_leaves"] == approx(expected["nsplit"] + 1)
    assert np.divide(path["risk"], root_risk) == approx(expected["rel_error"])

    # An ordinary fit does not grow the branches that `dooms` marks.
    recipe_path = fit_model(table_name, recipe="cart").tree_.report["pruning"]
    assert all(recipe_path[key] == approx(path[key]) for key in recipe_path)


@pytest.mark.parametrize("table_name", load_references("ctree"))
def test_ctree_matches_partykit(table_name):
    tree = fit_model(table_name, recipe="ctree").tree_
    expected = load_references("ctree")[table_name]
    for node, reference, is_same_split in compare_nodes(tree, expected["tree"]):
        if "children" in reference:
            assert tree.notes["statistic"][node] == approx(reference["statistic"])
            assert tree.notes["p_value"][node] == approx(reference["p_value"], rel=1e-6, abs=0)
        if not is_same_split:
            assert_splits_tie(compute_chi_square, tree, table_name, node, reference)


@pytest.mark.parametrize(
    "table_name", sorted(set(load_references("chaid")) - UNDERSIZED_CHILD_TABLES)
)
def test_chaid_without_adjustment_matches_the_chaid_package(table_name):
    limits = {"max_depth": 2, "min_samples_split": 31, "min_samples_leaf": 30}
    tree = fit_model(
        table_name,
        recipe="chaid",
        criterion={"adjust": False},
        splitter={"resplit": 0},
        stopping=limits | {"significance": {"adjust": False}},
    ).tree_
    expected = load_references("chaid")[table_name]
    for node, reference, is_same_split in compare_nodes(tree, expected["tree"]):
        assert is_same_split
        if "children" in reference:
            assert tree.gain[node] * tree.size[node] == approx(reference["statistic"])
            assert tree.notes["p_value"][node] == approx(reference["p_value"], rel=1e-6, abs=0)
