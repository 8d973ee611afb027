"""The error of each subtree on the cost-complexity pruning path."""

from dataclasses import dataclass
from typing import Self

import numpy as np
lazy from matplotlib.axes import Axes
lazy from matplotlib.ticker import LogLocator, NullLocator

from dtframe.errors import UserError
from dtframe.export.diagram.palette import (
    BLUE,
    FOREGROUND_COLOR,
    ORANGE,
    SECONDARY_COLOR,
    lighten_color,
)
from dtframe.export.formatting import format_leaf_count, format_rounded
from dtframe.plotting.figure import compute_limits, finish_axes, prepare_axes
lazy from dtframe.models.model import Model

_MAX_SUBTREES = 150
_ALPHA_TOLERANCE = 1e-9
_X_MARGIN_FACTOR = 1.15
_MAX_DENSE_TICK_RATIO = 30  # of the largest to the smallest leaf count


@dataclass(frozen=True, eq=False)
class PruningCurve:
    """Nested subtrees by increasing size. Errors are relative to the error of the root.

    Each array has shape (subtree,). The last two are None without cross-validation.
    """

    selected_index: int
    selected_alpha: float
    leaf_counts: np.ndarray
    training_errors: np.ndarray
    cv_errors: np.ndarray | None
    cv_standard_errors: np.ndarray | None

    @classmethod
    def from_model(cls, model: Model) -> Self:
        """Read the model's pruning report. A long path is thinned on a logarithmic scale."""
        if not has_pruning_curve(model):
            raise UserError("This model has no pruning curve. Fit it with pruner=cost_complexity.")
        report = model.report["pruning"]
        alpha = report["chosen_alpha"]
        selected = np.argmax(np.array(report["alpha"]) <= alpha * (1 + _ALPHA_TOLERANCE))
        ranks = np.geomspace(1, len(report["n_leaves"]), _MAX_SUBTREES).round().astype(int)
        indices = np.union1d(ranks - 1, [selected])
        risks = np.array(report["risk"])
        has_cv = len(report.get("cv_error", [])) > 0
        return cls(
            selected_index=int(indices.searchsorted(selected)),
            selected_alpha=alpha,
            leaf_counts=np.array(report["n_leaves"])[indices],
            training_errors=risks[indices] / (risks[0] or 1),
            cv_errors=np.array(report["cv_error"])[indices] if has_cv else None,
            cv_standard_errors=np.array(report["cv_spread"])[indices] if has_cv else None,
        )


def has_pruning_curve(model: Model) -> bool:
    return "n_leaves" in model.report.get("pruning", {})


def plot_pruning_curve(curve: PruningCurve, *, ax: Axes | None = None) -> Axes:
    """Plot error against the number of leaves, and mark the selected subtree."""
    ax = prepare_axes(ax, 360, 240)
    leaf_counts = curve.leaf_counts
    _set_leaf_count_axis(ax, leaf_counts)
    errors = curve.training_errors
    (line,) = ax.plot(leaf_counts, errors, ".-", color=ORANGE)
    legend = [(line, "training")]
    y_values = [0, 1]
    if curve.cv_errors is not None:
        errors = curve.cv_errors
        upper_bounds = errors + curve.cv_standard_errors
        lower_bounds = errors - curve.cv_standard_errors
        ax.vlines(leaf_counts, lower_bounds, upper_bounds, lighten_color(BLUE, 0.35), zorder=1)
        (line,) = ax.plot(leaf_counts, errors, ".-", color=BLUE)
        legend.append((line, "cross-validated ± 1 SE"))
        y_values.extend(upper_bounds)

    selected_count = leaf_counts[curve.selected_index]
    selected_error = errors[curve.selected_index]
    ax.axvline(selected_count, color=SECONDARY_COLOR, linestyle="--", linewidth=0.8, zorder=1)
    ax.plot(selected_count, selected_error, "o", color=FOREGROUND_COLOR, fillstyle="none", ms=10)
    ax.set_ylim(compute_limits(y_values))
    ax.grid(True)
    alpha = format_rounded(curve.selected_alpha)
    finish_axes(
        ax,
        "Pruning",
        note=f"Kept {format_leaf_count(selected_count)}, at alpha = {alpha}.",
        x_label="leaves",
        y_label="error relative to the root",
        legend=legend,
    )
    return ax


def _set_leaf_count_axis(ax: Axes, leaf_counts: np.ndarray) -> None:
    if ax.get_xscale() != "log":
        ax.set_xscale("log")
    ax.set_xlim(leaf_counts[0] / _X_MARGIN_FACTOR, leaf_counts[-1] * _X_MARGIN_FACTOR)
    is_wide = leaf_counts[-1] / leaf_counts[0] > _MAX_DENSE_TICK_RATIO
    ax.xaxis.set_major_locator(LogLocator(subs=(1, 3) if is_wide else (1, 2, 5), numticks=12))
    ax.xaxis.set_major_formatter("{x:,.10g}")
    ax.xaxis.set_minor_locator(NullLocator())
