"""A run's tree explorer, and those of its plots that need no further fit or prediction."""

from contextlib import suppress
from functools import partial

import numpy as np

from dtframe.errors import UserError
from dtframe.evaluation.metrics import Predictions
from dtframe.export.explorer import to_html
from dtframe.inspection.competitor_splits import SearchBudget, find_competitor_splits
from dtframe.models.model import Model
from dtframe.models.tree.tree import Tree
from dtframe.plotting.background import PlotTask
from dtframe.plotting.classification import (
    ConfusionMatrix,
    RocCurve,
    compute_roc_curves,
    plot_confusion_matrix,
    plot_roc_curves,
)
from dtframe.plotting.importances import Importances, plot_importances
from dtframe.plotting.pruning import PruningCurve, has_pruning_curve, plot_pruning_curve
from dtframe.plotting.regression import PredictionSample, plot_predictions
from dtframe.tabular.schema import Target
from dtframe.training.trainer import Trainer

# The budget for competitor splits: about 30 ms, and slightly more for each leaf.
_BASE_CELLS = 300_000
_CELLS_PER_LEAF = 150
_MAX_CELLS = 2_000_000
_MAX_NODES = 600

_PROBABILITY_DECIMALS = 12


def render_explorer(model: Model, trainer: Trainer) -> dict[str, str]:
    """Return the explorer by its artifact path, or nothing if `model` is not a single tree."""
    if not isinstance(model, Tree):
        return {}
    competitors = None
    if _was_grown_by_criterion(model, trainer):
        max_cells = min(_BASE_CELLS + _CELLS_PER_LEAF * int(model.is_leaf.sum()), _MAX_CELLS)
        with suppress(UserError):  # the criterion may reject a node that growth never searched
            competitors = find_competitor_splits(
                trainer, model, SearchBudget(_MAX_NODES, max_cells)
            )
    return {"explorer.html": to_html(model, competitors)}


def prepare_plots(
    model: Model, predictions: Predictions, scored_on: str | None
) -> dict[str, PlotTask]:
    """Return a run's plots by artifact path, as small tasks for `submit_plots`.

    `scored_on` describes the rows of `predictions`; None means the training rows.
    """
    target = model.schema.target
    y_true = predictions.y_true
    y_pred = predictions.y_pred
    note = f"On {scored_on or 'the training rows'}."
    tasks = {"importances": partial(plot_importances, Importances.from_model(model))}
    if has_pruning_curve(model):
        tasks["pruning"] = partial(plot_pruning_curve, PruningCurve.from_model(model))
    if target.classes:
        matrix = ConfusionMatrix.from_predictions(target, y_true, y_pred, predictions.weights)
        tasks["confusion"] = partial(plot_confusion_matrix, matrix, note)
        if target.width == 2 and np.count_nonzero(matrix.class_weights) == 2:
            tasks["roc"] = partial(plot_roc_curves, _compute_binary_roc(target, predictions), note)
    else:
        sample = PredictionSample.from_predictions(target.names[0], y_true[:, 0], y_pred[:, 0])
        tasks["predictions"] = partial(plot_predictions, sample, note)
    return {f"plots/{name}.svg": task for name, task in tasks.items()}


def _was_grown_by_criterion(tree: Tree, trainer: Trainer) -> bool:
    """Return whether the trainer's criterion chose the splits of `tree`, so can explain them."""
    options = trainer.components.learner.options
    return not ("criterion" in options.ignores or options.grows or tree.chosen_settings)


def _compute_binary_roc(target: Target, predictions: Predictions) -> list[RocCurve]:
    y_true = predictions.y_true
    probabilities = predictions.true_class_probabilities
    second_class_scores = np.where(y_true == 1, probabilities, 1 - probabilities)
    # 1 - p is not exactly the other class's probability, which would separate tied rows.
    second_class_scores = second_class_scores.round(_PROBABILITY_DECIMALS)
    scores = np.column_stack([-second_class_scores, second_class_scores])
    return compute_roc_curves(target, y_true, scores, predictions.weights)
