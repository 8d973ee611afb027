"""Rotation forests: each tree is grown on a different rotation of the numeric columns."""

from dataclasses import replace

import numpy as np

import dtframe
from dtframe.builtin.learners.ensembles.forests import COLUMN_SAMPLING, NO_PRUNING
from dtframe.builtin.learners.ensembles.resampling import (
    draw_bag,
    has_equal_weights,
    make_bag_sample,
)

CLASS_INCLUSION_PROBABILITY = 0.5


@dtframe.learner(prefers=NO_PRUNING | COLUMN_SAMPLING)
def rotation_forest(
    trainer: dtframe.Trainer,
    sample: dtframe.Sample,
    n_estimators: dtframe.Count = 100,
    group_size: dtframe.Count = 3,
    subsample: dtframe.Share = 0.75,
) -> dtframe.Ensemble:
    """Trees on the principal components of random groups of columns (Rodríguez et al. 2006).

    The components of each group of `group_size` columns are computed from a bootstrap sample of the
    fraction `subsample` of the rows of randomly chosen classes. The tree is then grown on all rows.
    If the table has categorical columns, nothing to rotate or unequal weights, each tree is grown
    on a bootstrap sample instead.
    """
    table = trainer.table
    sample = dtframe.sort_canonically(table, sample)
    # Equal weights become exactly 1, since rounding can reorder components of equal variance.
    rows = dtframe.Rows(table, replace(sample, weights=sample.weights / sample.weights.max()))
    center, scale = rows.standard()
    rotatable_columns = np.flatnonzero(scale > 0)
    has_rotation = min(len(rotatable_columns), group_size) > 1
    has_categories = any(column.categories for column in table.schema.columns)
    uses_all_rows = has_rotation and not has_categories and has_equal_weights(sample.weights)
    scale = np.where(scale > 0, scale, 1)
    standardized = np.nan_to_num((rows.values - center) / scale)

    def grow_member(
        tree_trainer: dtframe.Trainer, rng: np.random.Generator, tree_count: int
    ) -> list[dtframe.Member]:
        groups = _draw_column_groups(rng, rotatable_columns, group_size)
        loadings = []
        for group in groups:
            row_indices = _draw_rows(rng, rows, subsample)
            group_values = standardized[row_indices[:, None], group]
            loadings.append(_compute_loadings(group_values, rows.weights[row_indices]))
        rotation = dtframe.Rotation(tuple(groups), tuple(loadings), center, scale)
        rotated_table = replace(
            table,
            schema=rotation.transform_schema(table.schema),
            values=rotation.transform(table.values),
        )
        tree_sample = sample
        if not uses_all_rows:
            tree_sample = make_bag_sample(sample, draw_bag(rng, sample.weights, len(sample)))
        (tree,) = tree_trainer.copy_with_changes(table=rotated_table).fit([tree_sample])
        return [dtframe.Member(tree, rotation=rotation)]

    # Without a row count, `map_parallel` requests one tree per call.
    return dtframe.Ensemble(table.schema, list(trainer.map_parallel(grow_member, n_estimators)))


def _draw_column_groups(
    rng: np.random.Generator, columns: np.ndarray, group_size: int
) -> list[np.ndarray]:
    """Partition `columns` at random. Groups of one column are omitted."""
    shuffled_columns = rng.permutation(columns)
    groups = np.split(shuffled_columns, range(group_size, len(columns), group_size))
    return [np.sort(group) for group in groups if len(group) > 1]


def _draw_rows(rng: np.random.Generator, rows: dtframe.Rows, fraction: float) -> np.ndarray:
    """Draw indices into `rows` with replacement, from a random non-empty subset of the classes."""
    eligible_indices = np.arange(len(rows))
    classes = rows.table.schema.target.classes
    if classes:
        class_mask = rng.random(len(classes)) < CLASS_INCLUSION_PROBABILITY
        class_mask[rng.choice(rows.y)] = True
        eligible_indices = np.flatnonzero(class_mask[rows.y])
    return rng.choice(eligible_indices, max(2, int(fraction * len(eligible_indices))))


def _compute_loadings(values: np.ndarray, weights: np.ndarray) -> np.ndarray:
    """Return the principal axes as columns, by decreasing variance.

    The sign of each axis is fixed by making its largest loading positive.
    """
    centered = values - np.average(values, axis=0, weights=weights)
    covariance = centered.T * (weights / weights.sum()) @ centered
    axes = np.linalg.eigh(covariance).eigenvectors[:, ::-1]
    largest_loadings = axes[abs(axes).argmax(axis=0), np.arange(len(axes))]
    return axes * np.sign(largest_loadings)
