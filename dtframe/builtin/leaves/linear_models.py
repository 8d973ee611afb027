"""A linear or logistic model of the numeric columns in each node, shrunk toward its parent's."""

from collections.abc import Callable
from functools import partial
from typing import NamedTuple

import numpy as np
lazy from scipy.optimize import minimize

import dtframe

PENALTY_GRID = np.append(np.inf, 10 ** np.arange(2, -12.1, -0.5))  # per row of the node
GCV_PARAMETER_COST = 1.4  # generalized cross-validation's weight per parameter (Kim and Gu 2004)
RANK_TOLERANCE = 1e-12  # relative to the largest eigenvalue
INTERCEPT_PENALTY_DIVISOR = 10  # logistic intercepts are penalized less than slopes
LOGISTIC_TOLERANCE = 1e-7


class Coefficients(NamedTuple):
    intercepts: np.ndarray  # (output,)
    slopes: np.ndarray  # (output, input)


# Its arguments are the centered inputs (row, input), the targets, weights that sum to the number of
# rows, and the parent's coefficients.
type NodeFitter = Callable[[np.ndarray, np.ndarray, np.ndarray, Coefficients], Coefficients]


@dtframe.leaf_fitter(tasks="regression")
def linear(
    tree: dtframe.Tree, training: dtframe.Rows, alpha: dtframe.NonNegative | None = None
) -> dtframe.ModelTree:
    """A linear model (Quinlan 1992), with a ridge penalty on its difference from the parent's.

    Parameters
    ----------
    alpha : float or None, default=None
        The penalty, on standardized columns. 0 gives least squares. With None, each node uses the
        penalty that minimizes its generalized cross-validation error.
    """
    return _fit_nodes(tree, training, partial(_fit_ridge, alpha=alpha))


@dtframe.leaf_fitter(tasks="classification")
def logistic(
    tree: dtframe.Tree, training: dtframe.Rows, alpha: dtframe.Positive = 1.0
) -> dtframe.ModelTree:
    """A logistic model that refines the parent's (Landwehr, Hall and Frank 2005).

    Parameters
    ----------
    alpha : float, default=1.0
        The ridge penalty on the difference between the two models, on standardized columns.
    """
    return _fit_nodes(tree, training, partial(_fit_logistic, alpha=alpha))


def _fit_nodes(
    tree: dtframe.Tree, training: dtframe.Rows, fit_node: NodeFitter
) -> dtframe.ModelTree:
    """Fit the nodes from the root down. An empty node keeps its parent's model."""
    column_means, column_scales = training.standard()
    input_columns = np.flatnonzero(column_scales > 0)
    means = column_means[input_columns]
    scales = column_scales[input_columns]
    standardized = (training.values[:, input_columns] - means) / scales

    output_count = tree.schema.target.width
    centers = np.zeros((len(tree), len(input_columns)))
    intercepts = np.zeros((len(tree), output_count))
    slopes = np.zeros((len(tree), output_count, len(input_columns)))
    node_rows = tree.router.iterate_node_rows(training.table.values, training.index)
    for node, (row_indices, fractions) in enumerate(node_rows):
        parent = max(tree.parent[node], 0)  # the root starts from its own zeros
        center = centers[parent]
        model = Coefficients(intercepts[parent], slopes[parent])
        if len(row_indices):
            x = standardized[row_indices]
            weights = training.weights[row_indices] * fractions
            weights *= fractions.sum() / weights.sum()
            # Express the parent's model around this node's mean, which missing values then take.
            non_missing_weights = weights @ ~np.isnan(x)
            shift = weights @ np.nan_to_num(x - center)
            shift /= np.where(non_missing_weights > 0, non_missing_weights, 1)
            center = center + shift
            model = Coefficients(model.intercepts + model.slopes @ shift, model.slopes)
            model = fit_node(np.nan_to_num(x - center), training.y[row_indices], weights, model)
        centers[node] = center
        intercepts[node] = model.intercepts
        slopes[node] = model.slopes
    return dtframe.ModelTree.from_tree(
        tree,
        input_columns=input_columns,
        centers=means + centers * scales,
        intercepts=intercepts,
        slopes=slopes / scales,
        scales=scales,
    )


def _fit_ridge(
    x: np.ndarray, y: np.ndarray, weights: np.ndarray, parent: Coefficients, alpha: float | None
) -> Coefficients:
    """Fit a ridge regression to the residuals of the parent's slopes."""
    row_count = weights.sum()
    intercepts = weights @ y / row_count
    if row_count <= GCV_PARAMETER_COST or not x.size:
        return Coefficients(intercepts, parent.slopes)
    residuals = y - intercepts - x @ parent.slopes.T
    eigenvalues, eigenvectors = np.linalg.eigh(x.T * weights @ x)
    is_nonzero = eigenvalues > RANK_TOLERANCE * max(eigenvalues[-1], RANK_TOLERANCE * row_count)
    eigenvalues = eigenvalues[is_nonzero]
    eigenvectors = eigenvectors[:, is_nonzero]
    projections = eigenvectors.T @ (x.T * weights @ residuals)  # (eigenvector, output)
    if alpha is None:
        total_squares = (weights @ residuals**2).sum()
        alpha = _choose_penalty(eigenvalues, projections, total_squares, row_count)
    slope_changes = eigenvectors @ (projections / (eigenvalues + alpha)[:, None])
    return Coefficients(intercepts, parent.slopes + slope_changes.T)


def _choose_penalty(
    eigenvalues: np.ndarray, projections: np.ndarray, total_squares: float, row_count: float
) -> float:
    """Return the ridge penalty with the lowest generalized cross-validation (GCV) error."""
    penalties = row_count * PENALTY_GRID
    shrinkage = eigenvalues / (eigenvalues + penalties[:, None])  # (penalty, eigenvector)
    explained_squares = shrinkage * (2 - shrinkage) @ ((projections**2).sum(axis=1) / eigenvalues)
    residual_squares = np.maximum(total_squares - explained_squares, 0)
    residual_dof = row_count - GCV_PARAMETER_COST * (1 + shrinkage.sum(axis=1))
    gcv_errors = np.full(len(penalties), np.inf)
    np.divide(residual_squares, residual_dof**2, out=gcv_errors, where=residual_dof > 0)
    return penalties[gcv_errors.argmin()]


def _fit_logistic(
    x: np.ndarray, y: np.ndarray, weights: np.ndarray, parent: Coefficients, alpha: float
) -> Coefficients:
    """Fit a penalized change to the parent's multinomial logistic model."""
    design = np.column_stack([np.ones(len(x)), x])
    parent_coefficients = np.column_stack(parent)  # (class, 1 + input)
    parent_logits = parent_coefficients @ design.T  # (class, row)
    y_one_hot = y == np.arange(len(parent_coefficients))[:, None]
    penalties = np.append(alpha / INTERCEPT_PENALTY_DIVISOR, np.full(x.shape[1], alpha))

    # Equalize the curvature in all coordinates, so that L-BFGS needs few iterations.
    preconditioner = 1 / np.sqrt(weights @ design**2 / 4 + penalties)
    design = design * preconditioner
    penalties = penalties * preconditioner**2

    def compute_loss_and_gradient(flat_change: np.ndarray) -> tuple[float, np.ndarray]:
        change = flat_change.reshape(parent_coefficients.shape)
        logits = parent_logits + change @ design.T
        logits -= logits.max(axis=0)
        exponentials = np.exp(logits)
        normalizer = exponentials.sum(axis=0)
        log_loss = weights @ (np.log(normalizer) - (logits * y_one_hot).sum(axis=0))
        gradient = (exponentials / normalizer - y_one_hot) * weights @ design + penalties * change
        return log_loss + (penalties * change**2).sum() / 2, gradient.ravel()

    result = minimize(
        compute_loss_and_gradient,
        np.zeros(parent_coefficients.size),
        jac=True,
        method="L-BFGS-B",
        tol=LOGISTIC_TOLERANCE,
    )
    change = result.x.reshape(parent_coefficients.shape) * preconditioner
    coefficients = parent_coefficients + change
    return Coefficients(coefficients[:, 0], coefficients[:, 1:])
