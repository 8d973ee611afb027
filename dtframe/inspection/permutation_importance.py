"""The score that a model loses when a column is permuted (Breiman 2001)."""

from collections.abc import Sequence

import numpy as np

from dtframe.models.model import Model, compute_losses
from dtframe.tabular.schema import Target
from dtframe.tabular.table import Table

type ModelWithRows = tuple[Model, Table]  # a model, and labeled rows to evaluate it on

_REPEAT_COUNT = 5
_MAX_ROWS = 20_000  # per test set


def compute_permutation_importances(
    test_sets: Sequence[ModelWithRows], seed: int = 0
) -> np.ndarray:
    """Return the accuracy or R² lost by permuting each column, pooled over `test_sets`."""
    rng = np.random.default_rng(seed)
    first_model, _ = test_sets[0]
    target = Target(classes=first_model.schema.target.classes)  # without misclassification costs
    loss_increases = np.zeros(len(first_model.schema.columns))
    targets = []
    row_weights = []
    for model, table in test_sets:
        rows = rng.permutation(len(table))[:_MAX_ROWS]
        loss_increases += _compute_loss_increases(model, table, rows, target, rng)
        targets.append(table.y[rows])
        row_weights.append(table.weights[rows])
    y = np.concatenate(targets)
    weights = np.concatenate(row_weights)
    if target.classes:
        return loss_increases / weights.sum()
    mean = np.average(y, axis=0, weights=weights)
    total_squared_error = weights @ compute_losses(target, y, mean)
    return loss_increases / (total_squared_error or 1)


def _compute_loss_increases(
    model: Model, table: Table, rows: np.ndarray, target: Target, rng: np.random.Generator
) -> np.ndarray:
    """Return the mean increase in the total weighted loss of `rows`, with shape (column,)."""
    values = np.asfortranarray(table.values[rows])
    y = table.y[rows]
    weights = table.weights[rows]
    baseline_loss = weights @ compute_losses(target, y, model.predict(values))
    increases = np.zeros(values.shape[1])
    for column in model.used_columns:
        for _ in range(_REPEAT_COUNT):
            values[:, column] = rng.permutation(values[:, column])
            loss = weights @ compute_losses(target, y, model.predict(values))
            increases[column] += (loss - baseline_loss) / _REPEAT_COUNT
        values[:, column] = table.values[rows, column]
    return increases
