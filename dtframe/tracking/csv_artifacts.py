"""A run's fold metrics, confusion matrix, residuals and importances as CSV."""

import math
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from dtframe.evaluation.metrics import Predictions
from dtframe.io.csv_output import format_csv_rows
from dtframe.tabular.categories import format_category
from dtframe.tabular.schema import Schema, Target

MAX_RESIDUAL_ROWS = 10_000


def format_fold_metrics(fold_metrics: Mapping[str, np.ndarray]) -> bytes:
    return _format_csv(list(fold_metrics), list(fold_metrics.values()))


def format_confusion_matrix(target: Target, predictions: Predictions) -> bytes:
    """Format the total weight for each true class (row) and predicted class (column)."""
    class_count = target.width
    class_names = [format_category(label) for label in target.classes]
    cell_indices = predictions.y_pred * np.int64(class_count) + predictions.y_true
    cell_weights = np.bincount(cell_indices, predictions.weights, class_count**2)
    columns = cell_weights.reshape(class_count, class_count)  # (predicted class, true class)
    return _format_csv(["true \\ predicted", *class_names], [class_names, *columns])


def format_residuals(target: Target, predictions: Predictions) -> bytes:
    """Format the rows in table order, numbered from 0. A long table is evenly subsampled."""
    step = math.ceil(len(predictions.rows) / MAX_RESIDUAL_ROWS)
    indices = np.argsort(predictions.rows)[::step]
    y_true = predictions.y_true[indices].T  # (output, row)
    y_pred = predictions.y_pred[indices].T
    residuals = y_true - y_pred
    prefixes = [f"{name} " for name in target.names] if target.width > 1 else [""]
    header = [
        prefix + quantity for quantity in ("actual", "predicted", "residual") for prefix in prefixes
    ]
    return _format_csv(["row", *header], [predictions.rows[indices], *y_true, *y_pred, *residuals])


def format_importances(schema: Schema, importances: np.ndarray) -> bytes:
    order = np.argsort(-importances, kind="stable")
    column_names = [schema.columns[index].name for index in order]
    return _format_csv(["feature", "importance"], [column_names, importances[order]])


def _format_csv(header: Sequence[str], columns: Sequence[Any]) -> bytes:
    return format_csv_rows([[name] for name in header]) + format_csv_rows(columns)
