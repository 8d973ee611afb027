"""The built-in pruners against recursive reference implementations, and with costs and priors."""

from math import comb, log2, sqrt

import numpy as np
import pandas as pd
import pytest
from oracle import fit_tree, list_splits

import dtframe
from dtframe import TreeClassifier
from dtframe.plugin.registry import get_registry

CLASSIFICATION_PRUNERS = [
    spec.name
    for spec in get_registry().list_specs("pruner")
    if spec.is_builtin and "classification" in spec.tasks
]


def list_leaves(tree, node):
    leaves = [leaf for child in tree.children(node) for leaf in list_leaves(tree, child)]
    return leaves or [node]


def count_errors(tree, node):
    return tree.size[node] - tree.counts[:, node].max()


def minimize_cost(tree, compute_leaf_cost, compute_split_cost=lambda node: 0):
    """Return the prune mask of the smallest subtree with the minimum total cost."""
    prune_mask = np.zeros(len(tree), bool)

    def compute_cost(node):
        leaf_cost = compute_leaf_cost(node)
        subtree_cost = compute_split_cost(node) + sum(map(compute_cost, tree.children(node)))
        prune_mask[node] = tree.is_leaf[node] or leaf_cost <= subtree_cost + 1e-9
        return leaf_cost if prune_mask[node] else subtree_cost

    compute_cost(0)
    return prune_mask


def compute_pessimistic_mask(tree, X):
    def is_pruned(node):
        subtree_errors = sum(count_errors(tree, leaf) + 0.5 for leaf in list_leaves(tree, node))
        standard_error = sqrt(subtree_errors * (tree.size[node] - subtree_errors) / tree.size[node])
        return count_errors(tree, node) + 0.5 <= subtree_errors + standard_error + 1e-9

    return np.array([is_pruned(node) for node in range(len(tree))])


def compute_minimum_error_mask(tree, X):
    class_count = len(tree.counts)

    def compute_expected_errors(node):
        size = tree.size[node]
        return size * (count_errors(tree, node) + class_count - 1) / (size + class_count)

    return minimize_cost(tree, compute_expected_errors)


def compute_mdl_mask(tree, X):
    k = len(tree.counts)

    def compute_leaf_bits(node):
        n = int(tree.size[node])
        errors = int(count_errors(tree, node))
        return 1 + log2(k * (n * (k - 1) / k + 1) * comb(n, errors) * (k - 1) ** errors)

    def compute_split_bits(node):
        value_count = X.iloc[:, tree.conditions.records["column"][node]].nunique()
        return 1 + log2(X.shape[1] * max(min(value_count, tree.rows[node]) - 1, 1))

    return minimize_cost(tree, compute_leaf_bits, compute_split_bits)


def compute_merge_siblings_mask(tree, X):
    predictions = tree.counts.argmax(axis=0)
    class_counts = [len(set(predictions[list_leaves(tree, node)])) for node in range(len(tree))]
    return np.array(class_counts) == 1


REFERENCE_PRUNERS = {
    "pessimistic": compute_pessimistic_mask,
    "minimum_error": compute_minimum_error_mask,
    "mdl": compute_mdl_mask,
    "merge_siblings": compute_merge_siblings_mask,
}


def make_screening_data():
    """Return data in which all positive rows have x = 1, but are only a third of those rows."""
    X = np.repeat([[0.0], [1.0]], [240, 120], axis=0)
    y = np.append(np.zeros(240, int), np.arange(120) % 3 == 0)
    return X, y


@pytest.mark.parametrize("pruner", REFERENCE_PRUNERS)
@pytest.mark.parametrize("table_name", ["diabetes", "glass"])
def test_pruner_matches_recursive_reference(pruner, table_name):
    X, y = dtframe.load_table(table_name)
    _, unpruned = fit_tree(X, y, pruner="none", stopping={"min_samples_leaf": 3})
    _, pruned = fit_tree(X, y, pruner=pruner, stopping={"min_samples_leaf": 3})
    assert 1 < len(pruned) < len(unpruned)
    expected = unpruned.collapse(REFERENCE_PRUNERS[pruner](unpruned, X), "")
    assert list_splits(pruned) == list_splits(expected)


@pytest.mark.parametrize("missing", ["learned", "majority"])
def test_merge_siblings_on_multiway_splits_preserves_predictions(missing, tmp_path):
    X, y = dtframe.load_table("soybean")
    params = {"splitter": "multiway", "max_depth": 3, "missing": missing}
    unpruned = TreeClassifier(pruner="none", **params).fit(X, y)
    merged = TreeClassifier(pruner="merge_siblings", **params).fit(X, y)

    tree = merged.tree_
    for node in np.flatnonzero(~tree.is_leaf):
        classes = [tree.decision[child] for child in tree.children(node) if tree.is_leaf[child]]
        assert len(classes) == len(set(classes))
    collapsed = unpruned.tree_.collapse(compute_merge_siblings_mask(unpruned.tree_, X), "")
    assert len(tree) < len(collapsed)
    routed_counts = np.bincount(merged.apply(X), minlength=len(tree))
    assert np.array_equal(routed_counts, tree.rows * tree.is_leaf)

    merged.save(tmp_path / "tree.json")
    loaded = dtframe.load(tmp_path / "tree.json")
    shuffled = X.apply(lambda column: np.random.default_rng(len(column.name)).permutation(column))
    for X_test in X, shuffled:
        assert np.array_equal(loaded.predict(X_test), unpruned.predict(X_test))


@pytest.mark.parametrize(
    "params",
    [{"costs": {1: 8}}, {"costs": [[0, 0.001], [0.008, 0]]}, {"priors": "equal"}],
    ids=str,
)
@pytest.mark.parametrize("pruner", CLASSIFICATION_PRUNERS)
def test_pruner_with_costs_or_priors_keeps_the_minority_leaf(pruner, params):
    X, y = make_screening_data()
    default_model = TreeClassifier(pruner=pruner).fit(X, y)
    assert default_model.predict([[0], [1]]).tolist() == [0, 0]
    reweighted_model = TreeClassifier(pruner=pruner, **params).fit(X, y)
    assert reweighted_model.predict([[0], [1]]).tolist() == [0, 1]


@pytest.mark.parametrize("pruner", REFERENCE_PRUNERS)
def test_pruner_with_uniform_costs_gives_the_default_tree(pruner):
    X, y = dtframe.load_table("glass")
    costs = 7 * (1 - np.eye(len(set(y))))
    expected = TreeClassifier(pruner=pruner).fit(X, y).tree_
    tree = TreeClassifier(pruner=pruner, costs=costs).fit(X, y).tree_
    assert list_splits(tree) == list_splits(expected)


def test_run_with_costs_and_priors_logs_reweighted_metrics(run_program, store, tmp_path):
    X, y = make_screening_data()
    frame = pd.DataFrame({"x": X[:, 0], "state": np.where(y, "ill", "well")})
    frame.to_csv(tmp_path / "rows.csv", index=False)
    run_program(
        "run",
        "data.path=rows.csv",
        "data.target=state",
        "pruner=pessimistic",
        "data.costs={ill:8,well:2}",
        "data.priors=equal",
        cwd=tmp_path,
    )
    (run,) = store.search_runs()
    false_positive_weight = 80 / 320 / 2  # the class "well" has half of the weight
    assert run.data.metrics["test_cost"] == pytest.approx(2 * false_positive_weight)
    assert run.data.metrics["test_accuracy"] == pytest.approx(1 - false_positive_weight)


@pytest.mark.kernels
def test_surgery_with_fractional_rows_routes_them_as_training_does():
    X, y = dtframe.load_table("soybean")
    table, tree = fit_tree(
        X, y, splitter="multiway", missing="fractional", stopping={"max_depth": 3}
    )
    sample = table.make_sample()
    surgery = dtframe.Surgery(tree, dtframe.Rows(table, sample))
    routed, offsets = surgery.send(0, sample, to_leaves=True)
    assert len(routed) > len(sample)
    leaves = list_leaves(tree, 0)
    leaf_weights = [routed.weights[offsets[i] : offsets[i + 1]].sum() for i in range(len(leaves))]
    assert leaf_weights == pytest.approx(tree.size[leaves])
