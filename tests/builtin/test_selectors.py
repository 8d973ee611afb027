"""The selectors that correct the bias toward columns with many values."""

from itertools import combinations, pairwise

import numpy as np
import pandas as pd
import pytest
from pytest import approx

import dtframe
from dtframe.builtin.selectors.leave_one_out import NO_LABEL, _compute_loss_decreases
from dtframe.tabular.frames import make_table

pytestmark = pytest.mark.kernels


def compute_left_out_loss(x, y, weights, row, is_categorical):
    """Search again without `row` and return its loss; NaN if the column cannot route it."""
    training_mask = ~np.isnan(x) & (np.arange(len(x)) != row)
    values = np.unique(x[training_mask])
    if np.isnan(x[row]) or (is_categorical and x[row] not in values):
        return np.nan
    if is_categorical:
        subsets = [s for size in range(1, len(values)) for s in combinations(values, size)]
        left_masks = [np.isin(x, subset) for subset in subsets]
    else:
        left_masks = [x <= (lower + upper) / 2 for lower, upper in pairwise(values)]

    def compute_mean(mask):
        return weights[mask] @ y[mask] / weights[mask].sum()

    def compute_squared_error(mask):
        return (weights[mask] @ (y[mask] - compute_mean(mask)) ** 2).sum()

    min_error = np.inf
    loss = np.nan
    for left_mask in left_masks:
        same_side = training_mask & (left_mask == left_mask[row])
        other_side = training_mask & ~same_side
        error = compute_squared_error(same_side) + compute_squared_error(other_side)
        if error < min_error - 1e-9:
            min_error = error
            loss = weights[row] * ((y[row] - compute_mean(same_side)) ** 2).sum()
    return loss


@pytest.mark.parametrize("seed", range(12))
def test_leave_one_out_equals_a_search_without_each_row(seed):
    rng = np.random.default_rng(seed)
    row_count = 40
    is_categorical = seed % 3 == 0
    x = np.sort(rng.normal(size=row_count).round(0 if is_categorical else 1 + seed % 2))
    x[row_count - seed % 4 :] = np.nan
    weights = rng.uniform(0.5, 3, row_count)
    labels = np.full(row_count, NO_LABEL, np.int32)
    y = rng.normal(size=(row_count, 1)) + (x > 0)[:, None] * (seed % 5)
    if seed % 3 == 1:  # classification
        labels = rng.integers(0, 3, row_count, np.int32)
        y = np.eye(3)[labels]
        weights = np.ones(row_count)
    unsplit_losses = rng.random(row_count)

    decreases = np.empty(1)
    _compute_loss_decreases(
        x,
        y,
        weights,
        labels,
        unsplit_losses,
        row_offsets=np.array([0, row_count]),
        is_categorical=np.array([is_categorical]),
        tolerances=np.array([1e-9]),
        out=decreases,
    )
    losses = [compute_left_out_loss(x, y, weights, row, is_categorical) for row in range(row_count)]
    assert decreases[0] == approx(np.nansum(unsplit_losses - losses))


def measure_selection_rates(selector, signal, tree_count=300, rows_per_tree=100):
    """Return how often the root splits on a binary column, and on noise with 20 categories."""
    rng = np.random.default_rng(0)
    row_count = tree_count * rows_per_tree
    binary = rng.integers(0, 2, row_count)
    noise = rng.integers(0, 20, row_count)
    y = rng.random(row_count) < 0.5 + signal * (binary - 0.5)
    X = pd.DataFrame({"binary": binary, "noise": noise}).astype(str)
    table = make_table(X, y, "classification")
    trainer = dtframe.Trainer(table, dtframe.resolve("classification", "stump", selector=selector))
    tree_rows = np.arange(row_count).reshape(tree_count, rows_per_tree)
    trees = trainer.grow([table.make_sample(rows) for rows in tree_rows])
    root_columns = [tree.conditions.records["column"][0] for tree in trees if len(tree) > 1]
    return np.bincount(root_columns, minlength=2) / tree_count


def test_best_with_high_cardinality_noise_prefers_the_noise():
    _, noise_rate = measure_selection_rates("best", signal=0.3)
    assert noise_rate > 0.7


@pytest.mark.parametrize("selector", ["two_stage", "leave_one_out", "permutation_test"])
def test_unbiased_selector_with_high_cardinality_noise_prefers_the_signal(selector):
    signal_rate, noise_rate = measure_selection_rates(selector, signal=0.3)
    assert signal_rate > 0.65
    assert noise_rate < 0.3


def test_permutation_test_without_signal_splits_at_about_the_rate_alpha():
    assert 0.01 < measure_selection_rates("permutation_test", signal=0).sum() < 0.08


@pytest.mark.parametrize(("stop", "leaf_count"), [(True, 1), (False, 2)])
def test_leave_one_out_with_only_an_id_column_follows_stop(stop, leaf_count):
    X = pd.DataFrame({"id": [f"row {index}" for index in range(40)]})
    model = dtframe.classifier(selector={"name": "leave_one_out", "stop": stop})
    assert model.fit(X, np.arange(40) % 2).get_n_leaves() == leaf_count


def test_permutation_test_with_weights_and_rescaled_data_equals_repeated_rows():
    X, y = dtframe.load_table("car_prices")
    X = X.assign(Mileage=X["Mileage"].fillna(20))
    weights = np.arange(len(y)) % 3 + 1
    model = dtframe.regressor(recipe="ctree", max_depth=1)
    expected = model.fit(X.loc[X.index.repeat(weights)], y.repeat(weights)).tree_.notes
    notes = model.fit(X.assign(Mileage=X["Mileage"] * 1e200), y * 1e-9, weights).tree_.notes
    assert notes["statistic"][0] == approx(expected["statistic"][0])
