"""An ensemble's scores as a function of its number of rounds."""

from collections.abc import Sequence

import numpy as np

from dtframe.evaluation.metrics import Predictions, compute_metrics, get_true_class_probabilities
from dtframe.evaluation.strategies import Fold
lazy from dtframe.evaluation.prepared_dataset import PreparedDataset
lazy from dtframe.models.ensemble import Ensemble
lazy from dtframe.models.model import Model, predict_from_scores

type Curves = dict[str, dict[int, float]]  # by metric name, then by round count

CURVE_PREFIX = "by_trees."
CURVE_METRICS = ("cost", "accuracy", "log_loss", "rmse", "r2")
MAX_CURVE_POINTS = 50


def compute_ensemble_curves(
    prepared_dataset: PreparedDataset, folds: Sequence[Fold], models: Sequence[Model]
) -> Curves:
    """Score the pooled test rows of one repeat or, without folds, one model's training rows.

    Returns no curves unless the models are ensembles.
    """
    ensembles = [model for model in models if isinstance(model, Ensemble)]
    if not ensembles:
        return {}
    table, weights = prepared_dataset.get_test_data(folds)
    target = table.schema.target
    max_round_count = max(ensemble.n_rounds for ensemble in ensembles)
    evenly_spaced = np.linspace(1, max_round_count, MAX_CURVE_POINTS).round().astype(int)
    round_counts = np.unique(evenly_spaced).tolist()

    fold_rows = [fold.test_rows for fold in folds] or [np.arange(len(table))]
    fold_rows = [rows[weights[rows] > 0] for rows in fold_rows]
    staged_scores = [
        ensemble.predict_staged_scores(table.values[rows], round_counts)
        for ensemble, rows in zip(ensembles, fold_rows, strict=True)
    ]
    pooled_rows = np.concatenate(fold_rows)
    y_true = table.y[pooled_rows]
    prefix = CURVE_PREFIX + ("test_" if folds else "train_")

    curves: Curves = {}
    for round_count, *fold_scores in zip(round_counts, *staged_scores, strict=True):
        scores = np.concatenate(fold_scores)
        predictions = Predictions(
            rows=pooled_rows,
            y_true=y_true,
            y_pred=predict_from_scores(target, scores),
            weights=weights[pooled_rows],
            true_class_probabilities=get_true_class_probabilities(target, y_true, scores),
        )
        for name, value in compute_metrics(target, predictions).items():
            if name in CURVE_METRICS and np.isfinite(value):
                curves.setdefault(prefix + name, {})[round_count] = value
    return curves
