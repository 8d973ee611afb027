"""Scores of predictions. They equal scikit-learn's, whose import alone takes longer than a run."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np

from dtframe.tabular.schema import Target

# Maps (y_true, y_pred) to the cost of each row.
type CostFunction = Callable[[np.ndarray, np.ndarray], np.ndarray]

LOSS_METRICS = ("cost", "log_loss", "rmse", "mae")


@dataclass(frozen=True)
class Predictions:
    """A model's predictions for some rows of a table."""

    rows: np.ndarray  # (row,) indices into the table
    y_true: np.ndarray  # (row,) class indices, or (row, output) values
    y_pred: np.ndarray  # the same shape as y_true
    weights: np.ndarray  # (row,)
    true_class_probabilities: np.ndarray  # (row,), or (0,) for regression

    @classmethod
    def concatenate(cls, batches: Sequence[Predictions]) -> Predictions:
        return cls(
            rows=np.concatenate([batch.rows for batch in batches]),
            y_true=np.concatenate([batch.y_true for batch in batches]),
            y_pred=np.concatenate([batch.y_pred for batch in batches]),
            weights=np.concatenate([batch.weights for batch in batches]),
            true_class_probabilities=np.concatenate(
                [batch.true_class_probabilities for batch in batches]
            ),
        )


def get_true_class_probabilities(
    target: Target, y_true: np.ndarray, scores: np.ndarray
) -> np.ndarray:
    """Select each row's true class from `scores`, of shape (row, class). Empty for regression."""
    if not target.classes:
        return np.empty(0)
    return scores[np.arange(len(y_true)), y_true]


def compute_metrics(
    target: Target, predictions: Predictions, cost_function: CostFunction | None = None
) -> dict[str, float]:
    """Compute every metric except ROC AUC, the primary one first. An undefined metric is NaN."""
    weight_fractions = predictions.weights / predictions.weights.sum()
    with np.errstate(invalid="ignore", divide="ignore"):
        if target.classes:
            metrics = _compute_classification_metrics(target, predictions, weight_fractions)
        else:
            metrics = _compute_regression_metrics(predictions, weight_fractions)
    if cost_function:
        if target.classes:
            # These classes are objects that seldom recur, so per-class metrics are meaningless.
            metrics = {"accuracy": metrics["accuracy"]}
        row_costs = cost_function(predictions.y_true, predictions.y_pred)
        metrics = {"cost": weight_fractions @ row_costs} | metrics
    return {name: float(value) for name, value in metrics.items()}


def compute_roc_auc(
    target: Target, y_true: np.ndarray, probabilities: np.ndarray, weights: np.ndarray
) -> float:
    """Compute the ROC AUC of the positive class or, without one, the one-vs-rest macro average.

    It is NaN if `y_true` has only one class, or lacks the positive class.
    """
    present_classes = np.unique(y_true)
    positive_class = _get_positive_class(target)
    if len(present_classes) < 2:
        return np.nan
    if positive_class is None:
        scored_classes = present_classes.tolist()
    elif positive_class in present_classes:
        scored_classes = [positive_class]
    else:
        return np.nan

    areas = []
    for class_index in scored_classes:
        _, ranks = np.unique(probabilities[:, class_index], return_inverse=True)
        positive_weights = np.bincount(ranks, weights * (y_true == class_index))
        negative_weights = np.bincount(ranks, weights * (y_true != class_index))
        positive_fractions = positive_weights / positive_weights.sum()
        # A negative row of equal rank counts as half below.
        negatives_below = negative_weights.cumsum() - negative_weights / 2
        areas.append(positive_fractions @ (negatives_below / negative_weights.sum()))
    return float(np.mean(areas))


def _get_positive_class(target: Target) -> int | None:
    if target.positive is None and target.width == 2:
        return 1
    return target.positive


def _compute_classification_metrics(
    target: Target, predictions: Predictions, weight_fractions: np.ndarray
) -> dict[str, float]:
    y_true = predictions.y_true
    y_pred = predictions.y_pred
    is_correct = y_true == y_pred
    true_fractions = np.bincount(y_true, weight_fractions, target.width)
    predicted_fractions = np.bincount(y_pred, weight_fractions, target.width)
    correct_fractions = np.bincount(y_true, weight_fractions * is_correct, target.width)
    f1_scores = 2 * correct_fractions / (true_fractions + predicted_fractions)
    positive_class = _get_positive_class(target)
    probabilities = np.clip(predictions.true_class_probabilities, np.finfo(float).eps, 1)

    metrics = {}
    if target.costs is not None:
        metrics["cost"] = weight_fractions @ np.array(target.costs)[y_true, y_pred]
    metrics["accuracy"] = np.average(is_correct, weights=predictions.weights)
    metrics["balanced_accuracy"] = np.nanmean(correct_fractions / true_fractions)
    metrics["f1"] = np.nanmean(f1_scores) if positive_class is None else f1_scores[positive_class]
    metrics["log_loss"] = weight_fractions @ -np.log(probabilities) + 0.0  # -0.0 becomes 0.0
    return metrics


def _compute_regression_metrics(
    predictions: Predictions, weight_fractions: np.ndarray
) -> dict[str, float]:
    y_true = predictions.y_true
    residuals = y_true - predictions.y_pred  # (row, output)
    mean_squared_errors = weight_fractions @ residuals**2
    variances = weight_fractions @ (y_true - weight_fractions @ y_true) ** 2
    r2_scores = 1 - mean_squared_errors / variances
    is_varying = np.ptp(y_true, axis=0) > 0
    return {
        "rmse": np.sqrt(mean_squared_errors).mean(),
        "mae": (weight_fractions @ abs(residuals)).mean(),
        "r2": r2_scores[is_varying].mean() if is_varying.any() else np.nan,
    }
