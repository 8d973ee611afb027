"""A result's metric values: over all folds, by fold, and in the form that the t-test needs."""

from collections.abc import Iterable

import numpy as np

from dtframe.evaluation.result import EvaluationResult
from dtframe.evaluation.structure_metrics import ROOT_SHARE_PREFIX

ROW_MEAN_METRICS = ("test_accuracy", "test_cost", "test_log_loss", "test_mae")


def list_metrics(results: Iterable[EvaluationResult]) -> set[str]:
    """Return the names of the metrics that any of `results` has."""
    names: set[str] = set()
    for result in results:
        names.update(name for name in result.metrics if not name.startswith(ROOT_SHARE_PREFIX))
        # These keys hold column names, which are sanitized in `result.metrics`.
        names.update(
            name for name in result.fold_metrics if name.startswith((ROOT_SHARE_PREFIX, "evenness"))
        )
    return names


def get_metric_value(result: EvaluationResult, metric: str) -> float:
    """Return a test score as it was logged, and any other metric as its mean over the folds."""
    if not metric.startswith("test_"):
        fold_mean = compute_finite_mean(get_fold_values(result, metric))
        if np.isfinite(fold_mean):
            return fold_mean
    return result.metrics.get(metric, np.nan)


def get_fold_values(result: EvaluationResult, metric: str) -> np.ndarray:
    """Return the value of `metric` in each fold; NaN where it is undefined."""
    fold_count = len(result.fold_metrics.get("fold", ()))
    values = result.fold_metrics.get(metric, np.full(fold_count, np.nan))
    return np.nan_to_num(values) if metric.startswith(ROOT_SHARE_PREFIX) else values


def compute_pseudo_values(result: EvaluationResult, metric: str) -> np.ndarray:
    """Return a value per fold, such that their mean is the score by which `result` is ranked.

    The mean of the fold scores can order variants differently from the pooled score: it ignores
    fold sizes, and with one test row per fold, the mean RMSE is the MAE. In those cases the pooled
    score is linearized in each fold's total loss.
    """
    values = get_fold_values(result, metric)
    pooled_score = get_metric_value(result, metric)
    if not len(values) or not np.isfinite(pooled_score):
        return values
    fold_sizes = result.fold_metrics["n_test"]
    if metric in ("test_rmse", "test_r2") and "test_rmse" in result.fold_metrics:
        losses = result.fold_metrics["test_rmse"] ** 2
        mean_loss = np.average(losses, weights=fold_sizes)
        log_derivative = pooled_score / 2 if metric == "test_rmse" else pooled_score - 1
        slope = log_derivative / (mean_loss or 1)
    elif metric in ROW_MEAN_METRICS and np.ptp(fold_sizes) > 1 and np.isfinite(values).all():
        losses = values
        mean_loss = np.average(losses, weights=fold_sizes)
        slope = 1.0
    else:
        return values
    return pooled_score + slope * (losses - mean_loss) * fold_sizes / fold_sizes.mean()


def compute_finite_mean(values: Iterable[float]) -> float:
    """Return the mean of the finite `values`, or NaN if there are none."""
    array = values if isinstance(values, np.ndarray) else np.fromiter(values, float)
    finite_values = array[np.isfinite(array)]
    return float(finite_values.mean()) if len(finite_values) else np.nan
