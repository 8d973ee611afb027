"""The loss functions of gradient boosting.

`raw_predictions` always has shape (n_table_rows, n_raw_outputs). A raw output is a regression
output, a class logit, or the log odds of the second of two classes.
"""

from abc import ABC, abstractmethod
from dataclasses import replace
from typing import ClassVar, NamedTuple

import numpy as np

import dtframe
from dtframe.builtin.leaves.median import median

EPSILON = np.finfo(np.float64).eps
MIN_MEAN_HESSIAN = 1e-150  # a node with less curvature takes no step, as in scikit-learn
MIN_PROBABILITY = 1e-300  # keeps the logarithm finite


class Gradients(NamedTuple):
    """The inputs of one boosting round. Both have the shape of `raw_predictions`."""

    negative_gradients: np.ndarray  # the target of the trees
    line_search_values: np.ndarray  # residuals or Hessians, from which the leaves are fitted


class Loss(ABC):
    """A differentiable loss on the target of one table."""

    task: ClassVar[str] = "regression"

    def __init__(self, table: dtframe.Table) -> None:
        self.y = table.y
        self.target = table.schema.target
        self.raw_output_count = dtframe.Ensemble.count_raw_outputs(self.target)

    @abstractmethod
    def fit_baseline(self, sample: dtframe.Sample) -> np.ndarray:
        """Return the constant raw prediction that minimizes the loss on `sample`."""

    @abstractmethod
    def compute_gradients(self, raw_predictions: np.ndarray) -> Gradients:
        """Differentiate the loss at `raw_predictions`, for every row of the table."""

    @abstractmethod
    def fit_leaves(self, tree: dtframe.Tree, rows: dtframe.Rows) -> dtframe.Tree:
        """Set each node's prediction to the step that minimizes the loss.

        `tree` was grown on the negative gradient, and `rows.y` holds the line search values.
        """

    @abstractmethod
    def compute_mean_loss(self, raw_predictions: np.ndarray, sample: dtframe.Sample) -> float:
        """Return the weighted mean loss of `sample`."""


class SquaredError(Loss):
    def fit_baseline(self, sample: dtframe.Sample) -> np.ndarray:
        return np.average(self.y[sample.rows], axis=0, weights=sample.weights)

    def compute_gradients(self, raw_predictions: np.ndarray) -> Gradients:
        residuals = self.y - raw_predictions
        return Gradients(residuals, residuals)

    def fit_leaves(self, tree: dtframe.Tree, rows: dtframe.Rows) -> dtframe.Tree:
        return tree  # it already predicts the residuals

    def compute_mean_loss(self, raw_predictions: np.ndarray, sample: dtframe.Sample) -> float:
        squared_errors = (self.y - raw_predictions)[sample.rows] ** 2
        return float(np.average(squared_errors.mean(axis=1), weights=sample.weights))


class AbsoluteError(Loss):
    def fit_baseline(self, sample: dtframe.Sample) -> np.ndarray:
        y = self.y[sample.rows]
        if np.ptp(sample.weights) == 0:
            return np.median(y, axis=0)
        return np.quantile(y, 0.5, axis=0, weights=sample.weights, method="inverted_cdf")

    def compute_gradients(self, raw_predictions: np.ndarray) -> Gradients:
        residuals = self.y - raw_predictions
        return Gradients(np.where(residuals >= 0, 1.0, -1.0), residuals)

    def fit_leaves(self, tree: dtframe.Tree, rows: dtframe.Rows) -> dtframe.Tree:
        return replace(tree, fitted=median(tree, rows, even="lower"))

    def compute_mean_loss(self, raw_predictions: np.ndarray, sample: dtframe.Sample) -> float:
        absolute_errors = abs(self.y - raw_predictions)[sample.rows]
        return float(np.average(absolute_errors.mean(axis=1), weights=sample.weights))


class LogLoss(Loss):
    task: ClassVar[str] = "classification"

    def fit_baseline(self, sample: dtframe.Sample) -> np.ndarray:
        class_weights = np.bincount(self.y[sample.rows], sample.weights, self.target.width)
        log_priors = np.log(np.maximum(class_weights / class_weights.sum(), EPSILON))
        return np.diff(log_priors) if len(log_priors) == 2 else log_priors - log_priors.mean()

    def compute_gradients(self, raw_predictions: np.ndarray) -> Gradients:
        modeled_classes = slice(-self.raw_output_count, None)  # of two classes, only the second
        all_probabilities = dtframe.Ensemble.apply_inverse_link(self.target, raw_predictions)
        probabilities = all_probabilities[:, modeled_classes]
        one_hot_y = self.y[:, None] == np.arange(self.target.width)[modeled_classes]
        return Gradients(one_hot_y - probabilities, probabilities * (1 - probabilities))

    def fit_leaves(self, tree: dtframe.Tree, rows: dtframe.Rows) -> dtframe.Tree:
        """Take one Newton step in each node: the sum of gradients over the sum of Hessians."""
        row_indices, leaves, fractions = tree.router.route_rows(rows.table.values, rows.index)
        hessians = (rows.weights * rows.y[:, 0])[row_indices] * fractions
        hessian_sums = tree.sum_subtrees(np.bincount(leaves, hessians, len(tree)))
        denominators = np.where(hessian_sums > MIN_MEAN_HESSIAN * tree.size, hessian_sums, np.inf)
        # Friedman's factor (K - 1) / K for K classes with a tree each.
        factor = 1 - 1 / self.raw_output_count if self.raw_output_count > 1 else 1.0
        return replace(tree, fitted=factor * tree.means * tree.size / denominators)

    def compute_mean_loss(self, raw_predictions: np.ndarray, sample: dtframe.Sample) -> float:
        """For two classes, return the deviance (twice the log loss), as scikit-learn does."""
        scores = dtframe.Ensemble.apply_inverse_link(self.target, raw_predictions[sample.rows])
        likelihoods = np.maximum(
            scores[np.arange(len(sample)), self.y[sample.rows]], MIN_PROBABILITY
        )
        log_loss = float(np.average(-np.log(likelihoods), weights=sample.weights))
        return 2 * log_loss if self.raw_output_count == 1 else log_loss


LOSSES: dict[str, type[Loss]] = {
    "squared_error": SquaredError,
    "absolute_error": AbsoluteError,
    "log_loss": LogLoss,
}
