"""Attributing the gains of splits to columns."""

import numpy as np

from dtframe.models.tree.conditions import OBLIQUE_SPLIT, SplitConditions


def sum_gains_by_column(
    conditions: SplitConditions, gains: np.ndarray, column_count: int
) -> np.ndarray:
    """Sum `gains`, one per condition, by column. An oblique split's columns get equal parts."""
    records = conditions.records
    is_oblique = records["split_type"] == OBLIQUE_SPLIT
    column_gains = np.bincount(records["column"], gains * ~is_oblique, column_count)
    for record, gain in zip(records[is_oblique], gains[is_oblique], strict=True):
        columns = conditions.get_terms(record)[:, 0].astype(np.int64)
        column_gains[columns] += gain / len(columns)
    return column_gains
