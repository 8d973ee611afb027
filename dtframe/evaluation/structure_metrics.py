"""Metrics of a run's trees other than size: evenness, root column and stability across folds."""

from collections.abc import Sequence

import numpy as np

from dtframe.models.model import Model
from dtframe.models.tree.conditions import OBLIQUE_SPLIT
from dtframe.models.tree.tree import Tree
from dtframe.tabular.table import Table

# Followed by a column name: the fraction of the folds' trees whose root splits on that column.
ROOT_SHARE_PREFIX = "root_share."
# Prefixes of the metrics that describe all the folds' models, not a single one.
CROSS_FOLD_PREFIXES = ("stability", ROOT_SHARE_PREFIX)

MIN_PROBE_ROWS = 20
MAX_PROBE_ROWS = 1_000
MAX_PROBE_CELLS = 200_000  # rows times classes or columns


def compute_evenness(model: Model) -> dict[str, float]:
    """Compute the ratio of the smallest to the mean child weight, averaged over splits by weight.

    It is 1 if every split divides its node equally, and approaches 0 if splits isolate a few rows.
    The result is empty unless `model` is a tree with a split.
    """
    if not isinstance(model, Tree) or len(model) == 1:
        return {}
    is_internal = ~model.is_leaf
    min_child_weights = np.minimum.reduceat(model.size, model.first_child[is_internal])
    total_weight = model.size[is_internal].sum()
    return {"evenness": float(min_child_weights @ model.n_children[is_internal] / total_weight)}


def get_root_indicator(model: Model) -> dict[str, float]:
    """Return `{"root_share.COLUMN": 1.0}` if `model` is a tree whose root splits on one column."""
    if not isinstance(model, Tree) or len(model) == 1:
        return {}
    root_condition = model.conditions.records[0]
    if root_condition["split_type"] == OBLIQUE_SPLIT:
        return {}
    column = model.schema.columns[root_condition["column"]]
    return {ROOT_SHARE_PREFIX + column.name: 1.0}


def make_probe_values(table: Table) -> np.ndarray:
    """Make synthetic rows, of shape (row, column), by shuffling each column's quantiles separately.

    The table's own rows would overstate stability, because trees that memorize them agree on all.
    """
    cells_per_row = max(table.schema.target.width, len(table.schema.columns))
    row_count = int(np.clip(MAX_PROBE_CELLS // cells_per_row, MIN_PROBE_ROWS, MAX_PROBE_ROWS))
    ranks = ((np.arange(row_count) + 0.5) * len(table) / row_count).astype(np.int64)
    quantiles = np.column_stack([np.sort(column)[ranks] for column in table.values.T])
    return np.random.default_rng(0).permuted(quantiles, axis=0)


class StabilityAccumulator:
    """Measures how similarly models predict the same rows. It keeps sums, not the models."""

    def __init__(self, probe_values: np.ndarray, output_count: int) -> None:
        self._probe_values = probe_values
        # (row, class) vote counts, or (row, output) sums of predictions.
        self._sums = np.zeros((len(probe_values), output_count))
        self._square_sums = np.zeros_like(self._sums)
        # (output,) subtracted from regression predictions to avoid cancellation in the variance.
        self._offset: np.ndarray | None = None
        self._model_count = 0

    def add_models(self, models: Sequence[Model]) -> None:
        for model in models:
            y_pred = model.predict(self._probe_values)
            if model.schema.target.classes:
                self._sums[np.arange(len(y_pred)), y_pred] += 1
                continue
            if self._offset is None:
                self._offset = y_pred[0]
            deviations = y_pred - self._offset
            self._sums += deviations
            self._square_sums += deviations**2
        self._model_count += len(models)

    def compute_stability(self) -> float:
        """Compute the probability that two models predict the same class for a row (Turney 1995).

        For regression, it is the fraction of the predictions' variance that is not variance
        between models. It is NaN with fewer than two models.
        """
        model_count = self._model_count
        if model_count < 2:
            return np.nan
        if self._offset is None:
            agreeing_pair_counts = (self._sums * (self._sums - 1)).sum(axis=1)
            return float(agreeing_pair_counts.mean() / (model_count * (model_count - 1)))

        means = self._sums / model_count
        squared_deviations = self._square_sums - model_count * means**2
        model_variances = squared_deviations.mean(axis=0) / (model_count - 1)
        total_variances = model_variances * (model_count - 1) / model_count + means.var(axis=0)
        instabilities = np.zeros_like(total_variances)
        np.divide(model_variances, total_variances, out=instabilities, where=total_variances > 0)
        return float(np.clip(1 - instabilities, 0, 1).mean())
