"""Changes to the input or to the engine's settings that must not change a tree."""

import numpy as np
import pytest
from oracle import fit_tree, list_splits, make_random_table

import dtframe
from dtframe.engine import tuning

pytestmark = [pytest.mark.kernels, pytest.mark.usefixtures("each_strategy")]

TASKS = ["classification", "regression"]
SEEDS = range(8)
TUNING_OVERRIDES = {
    "small batches": {"BATCH_CELLS": 64, "CONDITION_BATCH_CELLS": 256, "MAX_SPLITTER_ENTRIES": 100},
    "threads": {"MIN_ENTRIES_PER_THREAD": 10, "MIN_CELLS_TO_FORK": 10},
    "sorting on demand": {"SORT_COST": 0},
    "shrinking index": {"MIN_SEGMENTS_TO_SHRINK_INDEX": 0},
    "dropping absent classes": {"MIN_CELLS_TO_COMPACT_CLASSES": 0},
    "keeping absent classes": {"MIN_CELLS_TO_COMPACT_CLASSES": 10**12},
}


@dtframe.impurity
def plain_gini(p):
    return 1 - (p**2).sum(axis=0)


@dtframe.criterion
def tiny_gini(split):
    child_impurity = (split.fractions * (1 - (split.proportions**2).sum(axis=1))).sum(axis=0)
    return 1e-30 * (1 - (split.parent.proportions**2).sum(axis=0) - child_impurity)


@dtframe.criterion
def negative_gini(split):
    return -(split.sizes * (1 - (split.proportions**2).sum(axis=1))).sum(axis=0)


def make_weighted_table(seed, task, row_count=150, n_classes=None):
    X, y, weights = make_random_table(seed, task, row_count, n_classes)
    return X, y, np.ones(row_count) if weights is None else weights


def grow_structure(*arguments, **options):
    _, tree = fit_tree(*arguments, **options)
    return list_splits(tree)


@pytest.mark.parametrize("seed", SEEDS)
@pytest.mark.parametrize("criterion", [plain_gini, tiny_gini, negative_gini, "variance"])
def test_grow_equivalent_criterion_matches_gini_tree(seed, criterion):
    X, y, weights = make_weighted_table(seed, "classification")
    options = {"weights": weights, "stopping": {"min_samples_leaf": 1 + seed % 3}}
    assert grow_structure(X, y, criterion=criterion, **options) == grow_structure(X, y, **options)


@pytest.mark.parametrize("task", TASKS)
@pytest.mark.parametrize("seed", SEEDS)
def test_grow_permuted_rows_or_scaled_weights_keeps_tree(task, seed):
    X, y, weights = make_weighted_table(seed, task)
    expected = grow_structure(X, y, task, weights)
    order = np.random.default_rng(seed).permutation(len(y))
    assert grow_structure(X.iloc[order], y[order], task, weights[order]) == expected
    for factor in (0.1, 1e-30, 7e20):
        assert grow_structure(X, y, task, weights * factor) == expected
        if task == "regression":
            assert grow_structure(X, y * factor, task, weights) == expected


@pytest.mark.parametrize("factor", [1e-300, 1e-9, 3.0, 1e300])
def test_grow_scaled_columns_keeps_leaves(factor):
    X, y, _ = make_weighted_table(1, "classification")
    table, tree = fit_tree(X, y)
    scaled_X = X.assign(smooth=X["smooth"] * factor, tied=X["tied"] * factor)
    scaled_table, scaled_tree = fit_tree(scaled_X, y)
    assert (tree.apply(table.values) == scaled_tree.apply(scaled_table.values)).all()


def test_grow_large_target_offset_keeps_tree():
    X, y, _ = make_weighted_table(0, "regression")
    assert grow_structure(X, y + 1e14, "regression") == grow_structure(X, y, "regression")


@pytest.mark.parametrize("task", TASKS)
@pytest.mark.parametrize("seed", SEEDS)
def test_grow_integer_weights_equal_copied_rows(task, seed):
    X, y, _ = make_weighted_table(seed, task)
    copy_counts = np.random.default_rng(seed).integers(4, size=len(y))
    rows = np.arange(len(y)).repeat(copy_counts)
    assert grow_structure(X, y, task, copy_counts) == grow_structure(X.iloc[rows], y[rows], task)


@pytest.mark.parametrize("task", TASKS)
@pytest.mark.parametrize("method", ["grow", "fit"])
def test_trainer_sample_with_repeated_rows_equals_summed_weights(task, method):
    X, y, _ = make_weighted_table(3, task)
    table, _ = fit_tree(X, y, task)
    trainer = dtframe.Trainer(table, dtframe.resolve(task, pruner="reduced_error"))
    rows = np.random.default_rng(0).integers(len(y), size=len(y))
    distinct_rows, repeat_counts = np.unique(rows, return_counts=True)
    repeated = table.make_sample()[rows]
    weighted = dtframe.Sample(distinct_rows, repeat_counts.astype(float))
    tree, expected = getattr(trainer, method)([repeated, weighted])
    assert list_splits(tree) == list_splits(expected)
    assert tree.size.tolist() == expected.size.tolist()


@pytest.mark.parametrize("setting", TUNING_OVERRIDES)
@pytest.mark.parametrize("missing", ["learned", "fractional"])
@pytest.mark.parametrize(
    ("task", "n_classes"), [("classification", 2), ("classification", 9), ("regression", None)]
)
def test_grow_other_tuning_constants_keeps_tree(monkeypatch, setting, missing, task, n_classes):
    X, y, weights = make_weighted_table(5, task, row_count=500, n_classes=n_classes)
    expected = grow_structure(X, y, task, weights, missing=missing)
    for name, value in TUNING_OVERRIDES[setting].items():
        monkeypatch.setattr(tuning, name, value)
    n_jobs = 3 if setting == "threads" else 1
    assert grow_structure(X, y, task, weights, n_jobs, missing=missing) == expected


@pytest.mark.parametrize("task", TASKS)
@pytest.mark.parametrize("config", [{}, {"missing": "fractional"}, {"stopping": {"max_leaves": 6}}])
def test_grow_several_samples_in_one_pass_equals_separate_passes(task, config):
    X, y, weights = make_weighted_table(6, task)
    table, _ = fit_tree(X, y, task, weights)
    trainer = dtframe.Trainer(table, dtframe.resolve(task, **config))
    sample = table.make_sample()
    samples = [sample, sample[1::2], sample[:1], sample[2::3]]
    expected = [list_splits(trainer.grow([sample])[0]) for sample in samples]
    assert [list_splits(tree) for tree in trainer.grow(samples)] == expected


@pytest.mark.parametrize("missing", ["learned", "majority", "fractional"])
@pytest.mark.parametrize("splitter", ["subset", "multiway"])
def test_route_rows_training_rows_reproduces_node_statistics(missing, splitter):
    X, y, weights = make_weighted_table(2, "classification")
    table, tree = fit_tree(X, y, weights=weights, missing=missing, splitter=splitter)
    rows, leaves, fractions = tree.router.route_rows(table.values)
    leaf_weights = np.bincount(leaves, weights[rows] * fractions, len(tree))
    assert np.allclose(tree.sum_leaves(leaf_weights), tree.size)
    trainer = dtframe.Trainer(table, dtframe.resolve("classification"))
    rebuilt_tree = trainer.build_tree(tree.conditions, table.make_sample())
    assert np.allclose(rebuilt_tree.counts, tree.counts)
