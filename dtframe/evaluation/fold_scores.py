"""Scoring fitted models on their folds' test rows, or on the training rows."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from dtframe.evaluation.metrics import (
    CostFunction,
    Predictions,
    compute_metrics,
    compute_roc_auc,
    get_true_class_probabilities,
)
from dtframe.evaluation.prepared_dataset import PreparedDataset
from dtframe.evaluation.strategies import Fold
from dtframe.models.model import Model
from dtframe.tabular.table import Table

MAX_BLOCK_CELLS = 2**23  # rows times classes or columns, predicted at once


@dataclass(frozen=True)
class RepeatScores:
    """The scores of one repeat."""

    fold_metrics: list[dict[str, float]]  # one entry per fold
    pooled_metrics: dict[str, float]
    predictions: Predictions  # of all folds, concatenated


def score_folds(
    prepared_dataset: PreparedDataset,
    folds: Sequence[Fold],
    models: Sequence[Model],
    cost_function: CostFunction | None = None,
) -> RepeatScores:
    """Score each model of one repeat on the test rows of its fold.

    Metrics are also computed from the pooled predictions, because a small fold may lack a class or
    have a constant target. The probabilities of different models are not comparable, so ROC AUC
    is the mean over folds, and is pooled only if no fold has one (Forman and Scholz 2010).
    """
    table, weights = prepared_dataset.get_test_data(folds)
    target = table.schema.target
    has_roc_auc = bool(target.classes) and not cost_function
    fold_predictions = []
    fold_metrics = []
    scores_without_auc = []
    for fold, model in zip(folds, models, strict=True):
        rows = fold.test_rows[weights[fold.test_rows] > 0]
        predictions, scores = _predict_rows(model, table, rows, weights)
        metrics = compute_metrics(target, predictions, cost_function)
        if has_roc_auc:
            area = compute_roc_auc(target, predictions.y_true, scores, predictions.weights)
            metrics["roc_auc"] = area
            if np.isnan(area):
                scores_without_auc.append(scores)
        fold_predictions.append(predictions)
        fold_metrics.append(metrics)

    pooled = Predictions.concatenate(fold_predictions)
    pooled_metrics = compute_metrics(target, pooled, cost_function)
    if len(scores_without_auc) == len(folds):
        scores = np.concatenate(scores_without_auc)
        pooled_metrics["roc_auc"] = compute_roc_auc(target, pooled.y_true, scores, pooled.weights)
    elif has_roc_auc:
        areas = [metrics["roc_auc"] for metrics in fold_metrics]
        pooled_metrics["roc_auc"] = float(np.nanmean(areas))
    return RepeatScores(fold_metrics, pooled_metrics, pooled)


def predict_training_rows(prepared_dataset: PreparedDataset, model: Model) -> Predictions:
    """Predict every row that has a scoring weight, in blocks that bound the memory."""
    table = prepared_dataset.dataset.table
    weights = prepared_dataset.scoring_weights
    rows = np.flatnonzero(weights)
    cells_per_row = max(table.schema.target.width, table.values.shape[1])
    block_size = max(1, MAX_BLOCK_CELLS // cells_per_row)
    block_predictions = []
    for block_rows in np.split(rows, range(block_size, len(rows), block_size)):
        predictions, _ = _predict_rows(model, table, block_rows, weights)
        block_predictions.append(predictions)
    return Predictions.concatenate(block_predictions)


def _predict_rows(
    model: Model, table: Table, rows: np.ndarray, weights: np.ndarray
) -> tuple[Predictions, np.ndarray]:
    """Return the predictions, and the model's scores of shape (row, class or output)."""
    target = table.schema.target
    values = table.values[rows]
    y_true = table.y[rows]
    scores = model.predict_scores(values)
    y_pred = model.predict(values) if target.classes else scores
    probabilities = get_true_class_probabilities(target, y_true, scores)
    return Predictions(rows, y_true, y_pred, weights[rows], probabilities), scores
