"""Rows as points in Euclidean space, for linear models, kernels and nearest neighbors."""

from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

import dtframe

MAX_FEATURES = 300
MAX_CATEGORIES_PER_COLUMN = 40
MAX_Z_SCORE = 5
BLOCK_ROWS = 4096  # rows whose distances or kernel features are in memory at once

# In place of a category index, these mark the two other types of feature.
NUMERIC_FEATURE = -1
MISSING_INDICATOR = np.nan

# Two one-hot encoded categories are this far apart. Dividing the other features by it puts all
# columns on a comparable scale.
ONE_HOT_DISTANCE = np.sqrt(2)


class _Feature(NamedTuple):
    column: int
    category: float
    center: float
    scale: float


@dataclass(frozen=True, eq=False)
class Embedding:
    """Maps rows to standardized numbers, one-hot categories and missing-value indicators.

    Every array has shape (n_features,).
    """

    columns: np.ndarray
    categories: np.ndarray  # a category index, NUMERIC_FEATURE or MISSING_INDICATOR
    centers: np.ndarray
    scales: np.ndarray
    multipliers: np.ndarray  # applied after standardization and clipping

    @classmethod
    def fit(cls, table: dtframe.Table, column_relevances: np.ndarray) -> Embedding:
        """Weight all columns equally. Beyond `MAX_FEATURES`, the least relevant are dropped."""
        features = _list_features(table, np.argsort(-column_relevances, kind="stable"))
        columns, categories, centers, scales = np.array(features).T
        embedding = cls(
            columns.astype(np.int64), categories, centers, scales, np.ones(len(columns))
        )
        return embedding.weight_columns(np.ones(len(table.schema.columns)), table)

    def weight_columns(self, column_weights: np.ndarray, table: dtframe.Table) -> Embedding:
        """Return a copy that weights each column's term in the squared distance.

        The result is normalized so that the mean squared distance between rows of `table` is 1.
        """
        weighted = replace(self, multipliers=np.sqrt(column_weights[self.columns]))
        rms_distance = np.sqrt(2 * weighted.transform(table.values).var(axis=0).sum())
        return replace(weighted, multipliers=weighted.multipliers / (rms_distance or 1))

    def transform(self, values: np.ndarray) -> np.ndarray:
        """Map rows of shape (n_rows, n_columns) to points of shape (n_rows, n_features)."""
        inputs = values[:, self.columns]
        is_numeric = self.categories == NUMERIC_FEATURE
        points = np.where(is_numeric, inputs - self.centers, inputs == self.categories)
        points = np.where(np.isnan(inputs), np.isnan(self.categories), points) / self.scales
        max_coordinate = MAX_Z_SCORE / ONE_HOT_DISTANCE
        return points.clip(-max_coordinate, max_coordinate) * self.multipliers


def compute_squared_distances(points: np.ndarray, other_points: np.ndarray) -> np.ndarray:
    """Return the squared Euclidean distances, of shape (n_points, n_other_points)."""
    distances = points @ (-2 * other_points.T)
    distances += (points**2).sum(axis=1)[:, None]
    distances += (other_points**2).sum(axis=1)
    return distances


def _list_features(table: dtframe.Table, column_order: np.ndarray) -> list[_Feature]:
    """Return the first `MAX_FEATURES` features of the columns in `column_order`."""
    columns = table.schema.columns
    # `Rows.standard` skips ordered columns, so present every column as numeric.
    numeric_columns = tuple(dtframe.Column(column.name) for column in columns)
    numeric_table = replace(table, schema=replace(table.schema, columns=numeric_columns))
    means, deviations = dtframe.Rows(numeric_table, table.make_sample()).standard()

    features: list[_Feature] = []
    for index in column_order[:MAX_FEATURES]:
        column_values = table.values[:, index]
        missing_mask = np.isnan(column_values)
        if columns[index].kind == "categorical":
            categories, counts = np.unique(column_values[~missing_mask], return_counts=True)
            by_frequency = categories[np.argsort(-counts, kind="stable")]
            for category in by_frequency[:MAX_CATEGORIES_PER_COLUMN]:
                features.append(_Feature(index, category, center=0, scale=1))
        else:
            scale = deviations[index] * ONE_HOT_DISTANCE or 1
            features.append(_Feature(index, NUMERIC_FEATURE, means[index], scale))
        if missing_mask.any():
            features.append(_Feature(index, MISSING_INDICATOR, center=0, scale=ONE_HOT_DISTANCE))
    return features[:MAX_FEATURES]
