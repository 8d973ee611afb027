"""The training rows of one distillation, copied into a separate table."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

import dtframe
from dtframe.builtin.learners.ensembles.resampling import draw_seed

type Folds = list[tuple[dtframe.Sample, dtframe.Sample]]  # (training rows, test rows)

TIME_PERIOD_COUNT = 12
REFERENCE_ROW_COUNT = 1000  # the table size for which the constants of this package were tuned
MIN_IDENTIFIER_CATEGORIES = 11
MIN_ROWS_PER_CATEGORY = 3  # a category with fewer rows is rare


@dataclass(frozen=True, eq=False)
class DistillationData:
    """The training rows, copied so that the teacher and the student cannot read any other row.

    The rows are in canonical order, their mean weight is 1, and identifier columns are all missing.
    """

    trainer: dtframe.Trainer
    weight_scale: float  # the original mean weight

    @classmethod
    def from_sample(cls, trainer: dtframe.Trainer, sample: dtframe.Sample) -> DistillationData:
        table = trainer.table.take(sample.rows)
        table = replace(table, weights=sample.weights, side={}, class_weighting=None)
        table = table.take(dtframe.sort_canonically(table, table.make_sample()).rows)
        weight_scale = float(table.weights.mean())
        table = replace(
            table,
            values=np.where(_find_identifier_columns(table), np.nan, table.values),
            weights=table.weights / weight_scale,
            groups=_get_fold_groups(table),
            time=None,
        )
        return cls(trainer.copy_with_changes(table=table), weight_scale)

    @property
    def table(self) -> dtframe.Table:
        return self.trainer.table

    @property
    def is_classification(self) -> bool:
        return bool(self.table.schema.target.classes)

    @property
    def relative_size(self) -> float:
        """The number of rows as a multiple of `REFERENCE_ROW_COUNT`."""
        return len(self.table) / REFERENCE_ROW_COUNT

    @cached_property
    def targets(self) -> np.ndarray:
        """The target, of shape (n_rows, n_outputs). Classes are one-hot encoded."""
        y = self.table.y
        return np.eye(self.table.schema.target.width)[y] if self.is_classification else y

    @cached_property
    def target_means(self) -> np.ndarray:
        return np.average(self.targets, axis=0, weights=self.table.weights)

    @cached_property
    def total_variance(self) -> float:
        """The sum of the outputs' variances. For classification, that is the Gini impurity."""
        return self.compute_loss(self.target_means)

    def compute_loss(self, scores: np.ndarray) -> float:
        """Return the mean squared error, or Brier score, of (n_rows, n_outputs) scores."""
        squared_errors = ((scores - self.targets) ** 2).sum(axis=1)
        return float(self.table.weights @ squared_errors) / len(squared_errors)

    def make_folds(self, fold_count: int, rng: np.random.Generator) -> Folds:
        sample = self.table.make_sample()
        return dtframe.make_cv_folds(self.table, sample, fold_count, draw_seed(rng))


def _find_identifier_columns(table: dtframe.Table) -> np.ndarray:
    """Return a mask of the columns with many categories and most rows in rare ones."""
    identifier_mask = np.zeros(len(table.schema.columns), bool)
    for column_index, column in enumerate(table.schema.columns):
        if column.kind != "categorical":
            continue
        column_values = table.values[:, column_index]
        _, row_counts = np.unique(column_values[~np.isnan(column_values)], return_counts=True)
        rare_row_count = row_counts[row_counts < MIN_ROWS_PER_CATEGORY].sum()
        has_many_categories = len(row_counts) >= MIN_IDENTIFIER_CATEGORIES
        identifier_mask[column_index] = (
            has_many_categories and rare_row_count > row_counts.sum() / 2
        )
    return identifier_mask


def _get_fold_groups(table: dtframe.Table) -> np.ndarray | None:
    """Return the groups that cross-validation keeps together: the table's, or time periods."""
    if table.groups is not None or table.time is None:
        return table.groups
    time_ranks = np.sort(table.time).searchsorted(table.time)
    return time_ranks * TIME_PERIOD_COUNT // len(table)
