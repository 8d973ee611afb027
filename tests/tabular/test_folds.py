import numpy as np
import pytest

from dtframe.tabular.folds import make_cv_folds, make_holdout_split
from dtframe.tabular.frames import make_table


def make_indexed_table(y, task="classification", **settings):
    return make_table(np.arange(len(y))[:, None], y, task, **settings)


def get_test_rows(table, fold_count=5, seed=0):
    return [
        test.rows.tolist()
        for _, test in make_cv_folds(table, table.make_sample(), fold_count, seed)
    ]


def test_cv_folds_weighted_sample_partition_rows_and_stratify():
    table = make_indexed_table([0] * 70 + [1] * 28 + [2] * 2, weights=[0] * 3 + [2] * 97)
    folds = make_cv_folds(table, table.make_sample(), 10, 0)
    assert sorted(np.concatenate([test.rows for _, test in folds])) == list(range(3, 100))
    counts = np.array([np.bincount(table.y[test.rows], minlength=3) for _, test in folds])
    assert np.ptp(counts, axis=0).max() == 1
    for train, test in folds:
        assert sorted([*train.rows, *test.rows]) == list(range(3, 100))
        assert set(train.weights) == {2}


def test_cv_folds_same_seed_are_equal():
    table = make_indexed_table(np.linspace(0, 1, 30), "regression")
    assert (
        get_test_rows(table, seed=1) == get_test_rows(table, seed=1) != get_test_rows(table, seed=2)
    )


def test_cv_folds_shuffled_and_rescaled_rows_are_unchanged():
    rng = np.random.default_rng(0)
    X = rng.integers(0, 3, (200, 3)).astype(float)
    y = rng.integers(0, 2, 200)
    X[rng.random(X.shape) < 0.1] = np.nan
    order = rng.permutation(200)
    contents = np.c_[np.nan_to_num(X, nan=9), y]
    original_folds = get_test_rows(make_table(X, y, "classification"))
    shuffled_folds = get_test_rows(make_table(X[order] * 1e-7, y[order], "classification"))
    for rows, shuffled_rows in zip(original_folds, shuffled_folds, strict=True):
        assert sorted(contents[rows].tolist()) == sorted(contents[order][shuffled_rows].tolist())


@pytest.mark.parametrize(("row_count", "expected"), [(1, 0), (2, 2), (3, 3), (10, 5)])
def test_cv_folds_few_rows_reduce_fold_count(row_count, expected):
    assert len(get_test_rows(make_indexed_table(np.arange(row_count) % 2))) == expected


@pytest.mark.parametrize("group_count", [1, 3, 40])
def test_folds_with_groups_keep_each_group_on_one_side(group_count):
    groups = np.random.default_rng(0).integers(0, group_count, 300)
    table = make_indexed_table(groups % 2, groups=groups + 2**60)
    folds = make_cv_folds(table, table.make_sample(), 5, 0)
    assert len(folds) == {1: 0, 3: 3, 40: 5}[group_count]
    for train, test in [*folds, make_holdout_split(table, table.make_sample(), 0.3, 0)]:
        assert not set(groups[train.rows]) & set(groups[test.rows])
        assert len(train) + len(test) == 300


@pytest.mark.parametrize("has_groups", [False, True])
def test_folds_with_time_test_later_rows(has_groups):
    time = np.random.default_rng(0).integers(0, 30, 200)
    table = make_indexed_table(time % 2, time=time, groups=time // 2 if has_groups else None)
    folds = make_cv_folds(table, table.make_sample(), 4, 0)
    assert len(folds) == 4
    for train, test in [*folds, make_holdout_split(table, table.make_sample(), 0.25, 0)]:
        assert time[train.rows].max() < time[test.rows].min()
        assert not has_groups or not set(time[train.rows] // 2) & set(time[test.rows] // 2)


def test_holdout_split_singleton_class_stays_in_training():
    table = make_indexed_table([0] * 80 + [1] * 20 + [2])
    train, test = make_holdout_split(table, table.make_sample(), 0.25, 3)
    assert np.bincount(table.y[test.rows]).tolist() == [20, 5]
    assert np.bincount(table.y[train.rows]).tolist() == [60, 15, 1]


@pytest.mark.parametrize("fraction", [0.01, 0.99])
def test_holdout_split_extreme_fraction_leaves_row_on_each_side(fraction):
    table = make_indexed_table([0, 1, 1])
    assert min(map(len, make_holdout_split(table, table.make_sample(), fraction, 0))) == 1
