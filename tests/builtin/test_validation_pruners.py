"""`cost_complexity` and `reduced_error` against exhaustive search and direct cross-validation."""

from dataclasses import replace
from itertools import product

import numpy as np
import pytest
from oracle import fit_tree, list_splits, make_random_table

import dtframe
from dtframe.models.model import compute_losses
from dtframe.tabular.folds import make_cv_folds, make_holdout_split

pytestmark = pytest.mark.kernels

TASKS = ["classification", "regression"]


def enumerate_subtrees(tree, node=0):
    """Return the leaves of every subtree that is rooted at `node`."""
    subtrees = [[node]]
    if not tree.is_leaf[node]:
        for branches in product(*(enumerate_subtrees(tree, c) for c in tree.children(node))):
            subtrees.append([leaf for leaves in branches for leaf in leaves])
    return subtrees


def find_optimal_subtree(tree, leaf_costs):
    """Return the minimum total cost, and the leaf count of the smallest subtree that has it."""
    subtrees = enumerate_subtrees(tree)
    return min((round(leaf_costs[leaves].sum(), 8), len(leaves)) for leaves in subtrees)


def compute_test_losses(tree, table, sample):
    predictions = tree.predict(table.values[sample.rows])
    return compute_losses(table.schema.target, table.y[sample.rows], predictions)


@pytest.mark.parametrize("task", TASKS)
@pytest.mark.parametrize(("splitter", "max_depth"), [("subset", 4), ("multiway", 3)])
@pytest.mark.parametrize("seed", range(6))
def test_cost_complexity_with_alpha_gives_smallest_optimal_subtree(task, splitter, max_depth, seed):
    X, y, weights = make_random_table(seed, task)

    def grow_pruned(pruner):
        stopping = {"max_depth": max_depth}
        _, tree = fit_tree(X, y, task, weights, splitter=splitter, stopping=stopping, pruner=pruner)
        return tree

    unpruned = grow_pruned("none")
    path = grow_pruned({"name": "cost_complexity", "alpha": 0}).report["pruning"]
    for path_alpha, path_leaf_count in zip(path["alpha"], path["n_leaves"], strict=True):
        for alpha in path_alpha, path_alpha * 1.0001:
            pruned = grow_pruned({"name": "cost_complexity", "alpha": alpha})
            penalty = alpha * unpruned.size[0]
            cost, leaf_count = find_optimal_subtree(unpruned, unpruned.risk + penalty)
            assert pruned.n_leaves[0] == leaf_count == path_leaf_count
            assert pruned.subtree_risk[0] + penalty * leaf_count == pytest.approx(cost)


@pytest.mark.parametrize("task", TASKS)
@pytest.mark.parametrize("rule", ["min", "1se"])
@pytest.mark.parametrize("seed", [0, 5])
def test_cost_complexity_with_rule_matches_direct_cross_validation(task, rule, seed):
    X, y, weights = make_random_table(seed, task, rows=90)
    pruner = {"name": "cost_complexity", "folds": 4, "rule": rule}
    stopping = {"max_depth": 4}
    table, tree = fit_tree(X, y, task, weights, pruner=pruner, stopping=stopping)
    path = tree.report["pruning"]

    alphas = np.array(path["alpha"])
    train_samples, test_samples = zip(*make_cv_folds(table, table.make_sample(), 4, 0), strict=True)
    test_weights = np.concatenate([sample.weights for sample in test_samples])
    errors = []
    standard_errors = []
    for alpha in [1e99, *np.sqrt(alphas[1:] * alphas[:-1])]:
        components = dtframe.resolve(task, pruner={"alpha": alpha}, stopping=stopping)
        fold_trees = dtframe.Trainer(table, components).fit(list(train_samples))
        fold_losses = [
            compute_test_losses(fold_tree, table, sample)
            for fold_tree, sample in zip(fold_trees, test_samples, strict=True)
        ]
        losses = np.concatenate(fold_losses)
        errors.append(np.average(losses, weights=test_weights))
        variance = np.cov(losses, aweights=test_weights, ddof=0)
        standard_errors.append(np.sqrt(variance / len(test_weights)))

    assert np.array(path["cv_error"]) * tree.risk[0] / tree.size[0] == pytest.approx(errors)
    max_error = min(errors) + 1e-12
    if rule == "1se":
        max_error += standard_errors[np.argmin(errors)]
    assert tree.n_leaves[0] == path["n_leaves"][np.argmax(np.array(errors) <= max_error)]


@pytest.mark.parametrize("task", TASKS)
@pytest.mark.parametrize("seed", range(4))
def test_reduced_error_gives_smallest_optimal_subtree_on_held_out_rows(task, seed):
    X, y, weights = make_random_table(seed, task, rows=90)
    stopping = {"max_depth": 4}
    table, tree = fit_tree(X, y, task, weights, pruner="reduced_error", stopping=stopping)
    training, held_out = make_holdout_split(table, table.make_sample(), 1 / 3, 0)
    (unpruned,) = dtframe.Trainer(table, dtframe.resolve(task, stopping=stopping)).grow([training])
    node_losses = dtframe.Rows(table, held_out).losses_in(unpruned)[0]
    cost, leaf_count = find_optimal_subtree(unpruned, node_losses)
    assert tree.n_leaves[0] == leaf_count
    assert compute_test_losses(tree, table, held_out) @ held_out.weights == pytest.approx(cost)


@pytest.mark.parametrize("pruner", ["cost_complexity", "reduced_error"])
def test_pruner_ignores_rows_outside_the_sample(pruner):
    X, y, _ = make_random_table(0, "classification", rows=200)

    def fit_first_rows(labels):
        table, _ = fit_tree(X, labels)
        trainer = dtframe.Trainer(table, dtframe.resolve("classification", pruner=pruner))
        (tree,) = trainer.fit_models([table.make_sample(np.arange(150))])
        return tree

    flipped = np.append(y[:150], 1 - y[150:])
    assert list_splits(fit_first_rows(y)) == list_splits(fit_first_rows(flipped))


@pytest.mark.parametrize("pruner", ["cost_complexity", "reduced_error"])
@pytest.mark.parametrize(
    ("row_count", "leaf_counts"), [(1, {1, 2}), (2, {1, 2}), (3, {1, 2}), (10, {2})]
)
def test_pruner_with_very_few_rows_fits(pruner, row_count, leaf_counts):
    X = np.arange(row_count)[:, None]
    y = np.arange(row_count) >= row_count / 2
    assert dtframe.TreeClassifier(pruner=pruner).fit(X, y).get_n_leaves() in leaf_counts


@pytest.mark.parametrize("factor", [1e-120, 1e120])
def test_cost_complexity_with_rescaled_target_gives_the_same_tree(factor):
    X, y, _ = make_random_table(0, "regression", rows=200)
    pruner = {"name": "cost_complexity", "rule": "1se"}
    _, expected = fit_tree(X, y, "regression", pruner=pruner)
    _, tree = fit_tree(X, y * factor, "regression", pruner=pruner)
    assert list_splits(tree) == list_splits(expected)
    with pytest.raises(dtframe.UserError, match="Rescale it"):
        fit_tree(X, y * factor**2, "regression")


@pytest.mark.parametrize("task", TASKS)
def test_cost_complexity_without_dooms_gives_the_same_cv_errors(task):
    X, y, weights = make_random_table(5, task, rows=300)
    config = {"name": "cost_complexity", "cp": 0.01, "rule": "min"}
    table, tree = fit_tree(X, y, task, weights, pruner=config)

    components = dtframe.resolve(task, pruner=config)
    spec = components.pruner.spec
    spec = replace(spec, options=replace(spec.options, dooms=None))
    components = replace(components, pruner=replace(components.pruner, spec=spec))
    (reference,) = dtframe.Trainer(table, components).fit_models([table.make_sample()])

    expected = reference.report["pruning"]["cv_error"]
    assert len(expected) > 3
    assert tree.report["pruning"]["cv_error"] == pytest.approx(expected)
