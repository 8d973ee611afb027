"""Seeded splits of a sample into training and test rows.

Splits are stratified by class and keep each group on one side. With a time column, the test rows
are later than the training rows. Rows are sorted by their contents before they are shuffled, so
a split depends neither on the row order nor on the scale of a column.

A "unit" is what is assigned to a fold as a whole: a group if the table has groups, else a row.
"""

from weakref import WeakKeyDictionary

import numpy as np

from dtframe.tabular.table import Sample, Table

_ROW_RANK_CACHE: WeakKeyDictionary[Table, np.ndarray] = WeakKeyDictionary()


def make_cv_folds(
    table: Table, sample: Sample, fold_count: int, seed: int
) -> list[tuple[Sample, Sample]]:
    """Split a sample into stratified cross-validation folds.

    If `table.time` is set, each fold tests one period and trains on all earlier ones, so the first
    period is never tested.

    Parameters
    ----------
    table : Table
        The table that `sample` indexes. Its `groups` and `time` are respected.
    sample : Sample
        The rows to split.
    fold_count : int
        The requested number of folds. A sample with too few rows or groups gets fewer.
    seed : int
        The seed of the shuffle.

    Returns
    -------
    list of (Sample, Sample)
        The training and test rows of each fold. Empty if fewer than two folds are possible.
    """
    if fold_count < 2 or len(sample) < 2:
        return []
    folds = []
    if table.time is not None:
        periods = _assign_periods(table.time[sample.rows], fold_count + 1)
        for period in np.unique(periods)[1:]:
            train, test = _split_sample(table, sample, periods < period, periods == period)
            if len(train):
                folds.append((train, test))
    else:
        fold_indices = _assign_folds(table, sample, fold_count, np.random.default_rng(seed))
        for fold_index in range(fold_indices.max() + 1):
            test_mask = fold_indices == fold_index
            folds.append((sample[~test_mask], sample[test_mask]))
    return folds if len(folds) > 1 else []


def make_holdout_split(
    table: Table, sample: Sample, fraction: float, seed: int
) -> tuple[Sample, Sample]:
    """Split a sample into training rows and stratified test rows.

    Parameters
    ----------
    table : Table
        The table that `sample` indexes. Its `groups` and `time` are respected.
    sample : Sample
        The rows to split.
    fraction : float
        The approximate fraction of the rows to hold out. Each side gets at least one row.
    seed : int
        The seed of the shuffle.

    Returns
    -------
    train : Sample
        The training rows.
    test : Sample
        The held-out rows. Empty if `fraction` is 0 or the sample cannot be split.
    """
    if len(sample) < 2 or fraction <= 0:
        return sample, sample[:0]
    ranks = _rank_for_holdout(table, sample, seed)
    candidate_sizes = np.bincount(ranks).cumsum()[:-1]
    if not len(candidate_sizes):
        return sample, sample[:0]
    test_mask = ranks <= np.abs(candidate_sizes - fraction * len(sample)).argmin()
    train, test = _split_sample(table, sample, ~test_mask, test_mask)
    if not len(train):
        return sample, sample[:0]
    return train, test


def sort_canonically(table: Table, sample: Sample) -> Sample:
    """Sort a sample by the contents of its rows.

    Call this before drawing random numbers per row, so that the result does not depend on the order
    of the rows in the input.

    Parameters
    ----------
    table : Table
        The table that `sample` indexes.
    sample : Sample
        The rows to sort.

    Returns
    -------
    Sample
        The same rows, in lexicographic order of their inputs, target and weight.
    """
    return sample[_get_canonical_order(table, sample)]


def _rank_for_holdout(table: Table, sample: Sample, seed: int) -> np.ndarray:
    """Return each row's rank. Lower ranks are held out first, and equal ranks together."""
    if table.time is not None:
        return np.unique(-table.time[sample.rows], return_inverse=True)[1]
    row_units, unit_classes = _shuffle_units(table, sample, np.random.default_rng(seed))
    class_sizes = np.bincount(unit_classes)
    class_offsets = class_sizes.cumsum() - class_sizes
    ranks_in_class = _compute_ranks(unit_classes) - class_offsets[unit_classes]
    quantiles_in_class = (ranks_in_class + 0.5) / class_sizes[unit_classes]
    return _compute_ranks(quantiles_in_class)[row_units]


def _assign_folds(
    table: Table, sample: Sample, fold_count: int, rng: np.random.Generator
) -> np.ndarray:
    """Return each row's fold. Units are sorted by class and assigned round-robin."""
    row_units, unit_classes = _shuffle_units(table, sample, rng)
    unit_count = len(unit_classes)
    fold_count = min(fold_count, unit_count)
    if table.groups is None:
        return (_compute_ranks(unit_classes) % fold_count)[row_units]
    # Groups of similar size share a round, and each round visits the folds in a random order.
    unit_ranks = _invert_permutation(np.lexsort((-np.bincount(row_units), unit_classes)))
    rounds = np.tile(np.arange(fold_count), (unit_count // fold_count + 1, 1))
    return rng.permuted(rounds, axis=1).ravel()[unit_ranks][row_units]


def _shuffle_units(
    table: Table, sample: Sample, rng: np.random.Generator
) -> tuple[np.ndarray, np.ndarray]:
    """Number the units at random. Return each row's unit, and each unit's majority class."""
    labels = table.y[sample.rows] if table.y.ndim == 1 else np.zeros(len(sample), np.int32)
    if table.groups is None:
        order = rng.permutation(_get_canonical_order(table, sample))
        return _invert_permutation(order), labels[order]
    groups, group_indices = np.unique(table.groups[sample.rows], return_inverse=True)
    row_units = rng.permutation(len(groups))[group_indices]
    class_count = table.schema.target.width
    keys, counts = np.unique(row_units * class_count + labels, return_counts=True)
    units, classes = np.divmod(keys, class_count)
    order = np.lexsort((-counts, units))
    first_indices = np.unique(units[order], return_index=True)[1]
    return row_units, classes[order[first_indices]]


def _compute_ranks(keys: np.ndarray) -> np.ndarray:
    """Return each key's position after a stable sort."""
    return _invert_permutation(np.argsort(keys, kind="stable"))


def _invert_permutation(order: np.ndarray) -> np.ndarray:
    positions = np.empty_like(order)
    positions[order] = np.arange(len(order))
    return positions


def _get_canonical_order(table: Table, sample: Sample) -> np.ndarray:
    if table not in _ROW_RANK_CACHE:
        _ROW_RANK_CACHE[table] = _rank_rows(table)
    return np.argsort(_ROW_RANK_CACHE[table][sample.rows], kind="stable")


def _rank_rows(table: Table) -> np.ndarray:
    """Return keys that order the rows lexicographically. Equal rows get equal keys."""
    row_count = len(table)
    keys = np.zeros(row_count, np.int64)
    key_count = 1
    for column_values in (*table.values.T, *table.y.reshape(row_count, -1).T, table.weights):
        distinct_values, ranks = np.unique(column_values, return_inverse=True)
        if key_count * len(distinct_values) > np.iinfo(np.int64).max:
            distinct_keys, keys = np.unique(keys, return_inverse=True)
            key_count = len(distinct_keys)
            if key_count == row_count:
                break
        keys = keys * len(distinct_values) + ranks
        key_count *= len(distinct_values)
    return keys


def _assign_periods(times: np.ndarray, period_count: int) -> np.ndarray:
    """Return each row's period. Periods have similar sizes, and equal times share a period."""
    _, time_indices, row_counts = np.unique(times, return_inverse=True, return_counts=True)
    if len(row_counts) <= period_count:
        return time_indices
    midpoints = row_counts.cumsum() - row_counts / 2
    return (midpoints * period_count / len(times)).astype(np.int64)[time_indices]


def _split_sample(
    table: Table, sample: Sample, train_mask: np.ndarray, test_mask: np.ndarray
) -> tuple[Sample, Sample]:
    """Apply both masks. In a split by time, a group with test rows is excluded from training."""
    if table.groups is not None and table.time is not None:
        groups = table.groups[sample.rows]
        train_mask = train_mask & ~np.isin(groups, groups[test_mask])
    return sample[train_mask], sample[test_mask]
