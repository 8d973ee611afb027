"""The confusion matrix and ROC curves of a classifier's predictions."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np
lazy from matplotlib.axes import Axes
lazy from matplotlib.colors import to_rgb

from dtframe.errors import UserError
from dtframe.export.diagram.palette import (
    BACKGROUND_COLOR,
    BLUE,
    FOREGROUND_COLOR,
    SECONDARY_COLOR,
    VERMILION,
    get_class_color,
)
from dtframe.export.formatting import format_label, format_percent, format_weight
from dtframe.plotting.figure import (
    FONT_SIZE,
    add_text,
    compute_limits,
    finish_axes,
    prepare_axes,
    set_category_ticks,
)
lazy from dtframe.inspection.outputs import find_output_index, get_output_names
lazy from dtframe.tabular.schema import Target

_MAX_MATRIX_CLASSES = 30
_MAX_NAME_LENGTH = 26
_MIN_MATRIX_SIZE = 220
_MIN_OPACITY = 0.08
_DARK_CELL_FRACTION = 0.7  # above it, a cell is labeled in white
_MAX_CURVES = 8
_MAX_CURVE_POINTS = 500


@dataclass(frozen=True, eq=False)
class ConfusionMatrix:
    """The weighted confusion matrix of the most frequent classes."""

    class_names: list[str]
    weights: np.ndarray  # (true class, predicted class)
    class_weights: np.ndarray  # (true class,), including predictions of omitted classes
    accuracy: float
    total_class_count: int

    @classmethod
    def from_predictions(
        cls, target: Target, y_true: np.ndarray, y_pred: np.ndarray, weights: np.ndarray
    ) -> Self:
        """Count class indices. Each array has shape (row,)."""
        class_weights = np.bincount(y_true, weights, target.width)
        classes = _select_frequent_classes(class_weights, _MAX_MATRIX_CLASSES)
        size = len(classes) + 1  # the last index stands for all omitted classes
        matrix_indices = np.full(target.width, size - 1)
        matrix_indices[classes] = np.arange(len(classes))
        cell_indices = matrix_indices[y_true] * size + matrix_indices[y_pred]
        matrix = np.bincount(cell_indices, weights, size * size).reshape(size, size)
        names = get_output_names(target)
        return cls(
            class_names=[names[index] for index in classes],
            weights=matrix[:-1, :-1],
            class_weights=class_weights[classes],
            accuracy=float(np.average(y_true == y_pred, weights=weights)),
            total_class_count=target.width,
        )


def plot_confusion_matrix(
    matrix: ConfusionMatrix, note: str = "", *, ax: Axes | None = None
) -> Axes:
    """Plot the weight of each cell, shaded by its fraction of the true class."""
    class_count = len(matrix.class_names)
    min_cell_size = FONT_SIZE * (1 + 0.6 * len(format_weight(matrix.weights.max())))
    size = max(_MIN_MATRIX_SIZE, class_count * min_cell_size)
    ax = prepare_axes(ax, size, size)

    fractions = matrix.weights / np.where(matrix.class_weights, matrix.class_weights, 1)[:, None]
    opacities = np.where(fractions, _MIN_OPACITY + (1 - _MIN_OPACITY) * fractions, 0)
    is_diagonal = np.eye(class_count, dtype=bool)
    hues = np.where(is_diagonal[..., None], to_rgb(BLUE), to_rgb(VERMILION))
    colors = (1 - (1 - hues) * opacities[..., None]).clip(0, 1)  # (true, predicted, RGB)
    edges = np.arange(class_count + 1) - 0.5
    ax.pcolormesh(edges, edges, colors, edgecolors=BACKGROUND_COLOR, linewidth=0.5)
    for row, column in np.argwhere(matrix.weights):
        is_dark = fractions[row, column] > _DARK_CELL_FRACTION
        color = BACKGROUND_COLOR if is_dark else FOREGROUND_COLOR
        label = format_weight(matrix.weights[row, column])
        add_text(ax, column, row, label, color=color, ha="center", va="center_baseline")

    names = [format_label(name, _MAX_NAME_LENGTH) for name in matrix.class_names]
    set_category_ticks(ax.xaxis, range(class_count), names)
    set_category_ticks(ax.yaxis, range(class_count), names)
    ax.set_xlim(edges[0], edges[-1])
    ax.set_ylim(edges[-1], edges[0])
    if class_count < matrix.total_class_count:
        note = f"{note} The {class_count} most frequent of {matrix.total_class_count:,} classes."
    title = f"Confusion matrix: {format_percent(matrix.accuracy)} correct"
    finish_axes(ax, title, note=note.strip(), x_label="predicted", y_label="actual")
    return ax


@dataclass(frozen=True, eq=False)
class RocCurve:
    """The ROC curve of one class against the rest. The arrays have shape (point,)."""

    class_index: int
    class_name: str
    false_positive_rates: np.ndarray
    true_positive_rates: np.ndarray
    area: float


def compute_roc_curves(
    target: Target, y_true: np.ndarray, scores: np.ndarray, weights: np.ndarray
) -> list[RocCurve]:
    """Compute the curve of the positive class, or else those of the most frequent classes.

    `scores` has shape (row, class). Long curves are thinned after their area is computed.
    """
    class_weights = np.bincount(y_true, weights, target.width)
    if target.width == 2 or target.positive is not None:
        classes = [find_output_index(target)]
    else:
        classes = _select_frequent_classes(class_weights, _MAX_CURVES).tolist()
    names = get_output_names(target)
    curves = []
    for index in classes:
        if not 0 < class_weights[index] < class_weights.sum():
            continue
        _, ranks = np.unique(-scores[:, index], return_inverse=True)
        false_rates = _compute_cumulative_rates(ranks, weights * (y_true != index))
        true_rates = _compute_cumulative_rates(ranks, weights * (y_true == index))
        area = float(np.trapezoid(true_rates, false_rates))
        points = _select_points(false_rates + true_rates)
        curves.append(RocCurve(index, names[index], false_rates[points], true_rates[points], area))
    if not curves:
        raise UserError("A ROC curve needs rows of the positive class and rows of another class.")
    return curves


def plot_roc_curves(curves: Sequence[RocCurve], note: str = "", *, ax: Axes | None = None) -> Axes:
    """Plot ROC curves. Their areas are in the legend, or for a single curve in the title."""
    ax = prepare_axes(ax, 260, 260)
    ax.plot([0, 1], [0, 1], "--", color=SECONDARY_COLOR, linewidth=0.8)
    legend = []
    for curve in curves:
        color = get_class_color(curve.class_index)
        (line,) = ax.plot(curve.false_positive_rates, curve.true_positive_rates, color=color)
        name = format_label(curve.class_name, _MAX_NAME_LENGTH)
        legend.append((line, f"{name}, area {curve.area:.3f}"))
    ax.set_xlim(compute_limits([0, 1]))
    ax.set_ylim(compute_limits([0, 1]))
    ax.grid(True)
    title = "ROC curves"
    if len(curves) == 1:
        _, label = legend.pop()
        title = f"ROC curve: {label}"
    finish_axes(
        ax,
        title,
        note=note,
        x_label="false positive rate",
        y_label="true positive rate",
        legend=legend,
    )
    return ax


def _select_frequent_classes(class_weights: np.ndarray, max_count: int) -> np.ndarray:
    return np.sort(np.argsort(-class_weights, kind="stable")[:max_count])


def _compute_cumulative_rates(ranks: np.ndarray, weights: np.ndarray) -> np.ndarray:
    return np.append(0, np.bincount(ranks, weights).cumsum()) / weights.sum()


def _select_points(distances: np.ndarray) -> np.ndarray:
    """Return the indices of points that are evenly spaced in the increasing `distances`."""
    if len(distances) <= _MAX_CURVE_POINTS:
        return np.arange(len(distances))
    return np.unique(distances.searchsorted(np.linspace(0, distances[-1], _MAX_CURVE_POINTS)))
