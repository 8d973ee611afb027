"""Every plot of a model by name, and the labeled rows that some of them need."""

from collections.abc import Sequence
from typing import Any

import numpy as np
lazy from matplotlib.axes import Axes

from dtframe.errors import UserError, make_unknown_name_error
from dtframe.export.svg import draw_model
from dtframe.inspection.outputs import find_output_index, get_output_names
from dtframe.inspection.permutation_importance import ModelWithRows, compute_permutation_importances
from dtframe.models.model import Model
from dtframe.tabular.schema import Column, Schema, Target
from dtframe.tabular.table import Table
from dtframe.tabular.targets import compute_row_weights
lazy from dtframe.export.diagram.artists import add_artists
lazy from dtframe.plotting import classification, importances, partition, pruning, regression
lazy from dtframe.plotting.figure import prepare_axes

KINDS_WITH_ROWS = ("partition", "confusion", "roc", "predictions")
PLOT_KINDS = ("tree", "pruning", "importances", *KINDS_WITH_ROWS)

_OPTIONS_BY_KIND = {"partition": ["columns"], "predictions": ["output"]}
_TASK_BY_KIND = {
    "confusion": "classification",
    "roc": "classification",
    "predictions": "regression",
}


def plot_model(
    model: Model,
    kind: str,
    test_sets: Sequence[ModelWithRows] = (),
    note: str = "",
    *,
    ax: Axes | None = None,
    **options: Any,
) -> Axes:
    """Draw one of `PLOT_KINDS`.

    Parameters
    ----------
    model : Model
        The fitted model.
    kind : str
        The name of the plot.
    test_sets : sequence of (Model, Table)
        Labeled rows, with the model that predicts them: `model` itself, or one model per fold.
    note : str
        A line under the title that says which rows these are.
    ax : matplotlib.axes.Axes, optional
        Where to draw. By default, on a new `PlotAxes`.
    **options
        For "tree", those of `to_svg`. For "partition", the two `columns`. For "predictions", the
        name of the target, as `output`.

    Returns
    -------
    matplotlib.axes.Axes
        The `Axes` that holds the plot.
    """
    if kind == "tree":
        return plot_diagram(model, ax=ax, **options)
    target = model.schema.target
    _validate_request(kind, target, options, has_rows=bool(test_sets))
    if kind == "pruning":
        return pruning.plot_pruning_curve(pruning.PruningCurve.from_model(model), ax=ax)
    if kind == "importances":
        permuted = compute_permutation_importances(test_sets) if test_sets else None
        ranking = importances.Importances.from_model(model, permuted)
        return importances.plot_importances(ranking, note, ax=ax)
    if kind == "partition":
        _, table = test_sets[0]
        return partition.plot_partition(model, table, ax=ax, **options)

    y_true = np.concatenate([table.y for _, table in test_sets])
    weights = np.concatenate([table.weights for _, table in test_sets])
    if kind == "roc":
        scores = np.concatenate([fit.predict_scores(table.values) for fit, table in test_sets])
        curves = classification.compute_roc_curves(target, y_true, scores, weights)
        return classification.plot_roc_curves(curves, note, ax=ax)
    y_pred = np.concatenate([fit.predict(table.values) for fit, table in test_sets])
    if kind == "confusion":
        matrix = classification.ConfusionMatrix.from_predictions(target, y_true, y_pred, weights)
        return classification.plot_confusion_matrix(matrix, note, ax=ax)
    output = find_output_index(target, options.get("output"))
    sample = regression.PredictionSample.from_predictions(
        target.names[output], y_true[:, output], y_pred[:, output]
    )
    return regression.plot_predictions(sample, note, ax=ax)


def plot_diagram(model: Model, *, ax: Axes | None = None, **options: Any) -> Axes:
    """Draw the diagram of `to_svg`, scaled to fit `ax`."""
    diagram = draw_model(model, **options)
    ax = prepare_axes(ax, diagram.width, diagram.height)
    add_artists(ax, diagram)
    return ax


def make_target_columns(target: Target) -> list[Column]:
    """Return the columns with which to encode the true targets of new rows."""
    if target.classes:
        return [Column(target.names[0], "categorical", get_output_names(target))]
    return [Column(name) for name in target.names]


def make_labeled_table(
    schema: Schema, values: np.ndarray, y: np.ndarray, weights: Any = None
) -> Table:
    """Return new rows as a table. `y` has shape (row, column), as in `make_target_columns`."""
    target = schema.target
    if unlabeled_count := np.count_nonzero(np.isnan(y).any(axis=1)):
        raise UserError(
            f"In {unlabeled_count:,} of {len(y):,} rows the target is missing, or is a class that "
            "the model does not know. Remove those rows."
        )
    if not len(y) or y.shape[1] != len(target.names):
        raise UserError(f"A plot needs rows with the true {', '.join(target.names)}.")
    if target.classes:
        y = y[:, 0].astype(np.int32)
    return Table(schema, values, y, compute_row_weights(target, y, weights))


def _validate_request(kind: str, target: Target, options: dict[str, Any], has_rows: bool) -> None:
    if kind not in PLOT_KINDS:
        raise make_unknown_name_error("plot", kind, PLOT_KINDS)
    known_options = _OPTIONS_BY_KIND.get(kind, [])
    for name in options:
        if name not in known_options:
            raise make_unknown_name_error(f"option of the plot {kind!r}", name, known_options)
    if _TASK_BY_KIND.get(kind, target.task) != target.task:
        raise UserError(f"The plot {kind!r} does not apply to {target.task}.")
    if kind in KINDS_WITH_ROWS and not has_rows:
        raise UserError(f"The plot {kind!r} needs rows and their true targets.")
