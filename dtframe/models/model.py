"""The interface of all fitted models, and the conversion of scores to predictions and losses."""

from abc import ABC, abstractmethod
from collections.abc import Mapping
from typing import Any, ClassVar

import numpy as np

from dtframe.tabular.schema import Schema, Target

TIE_TOLERANCE = 1e-12
"""Two numbers whose relative difference is below this are equal up to rounding."""


class Model(ABC):
    """Base class of fitted models. A learner returns one, and an estimator holds it as `model_`.

    Models read encoded data: a float64 array `values` of shape (n_rows, n_columns), in which a
    category is its index and a missing value is NaN.

    Attributes
    ----------
    kind : str
        The name of the model type. It selects the format in which the model is saved.
    schema : Schema
        The columns and the target of the training data.
    report : mapping
        JSON-compatible details of the fit, such as a pruning table or an out-of-bag score.
    """

    kind: ClassVar[str]
    schema: Schema
    report: Mapping[str, Any]

    @property
    def chosen_settings(self) -> dict[str, str]:
        """The settings that the learner selected itself: `report["chosen"]`, or an empty dict."""
        settings = self.report.get("chosen")
        if not isinstance(settings, dict):
            return {}
        return {name: str(value) for name, value in settings.items()}

    @property
    @abstractmethod
    def used_columns(self) -> np.ndarray:
        """The sorted indices of the columns that prediction reads."""

    @abstractmethod
    def predict_scores(self, values: np.ndarray) -> np.ndarray:
        """Predict class probabilities or regression outputs.

        Parameters
        ----------
        values : ndarray of shape (n_rows, n_columns)
            The encoded rows.

        Returns
        -------
        ndarray of shape (n_rows, n_classes) or (n_rows, n_outputs)
        """

    def predict(self, values: np.ndarray) -> np.ndarray:
        """Predict class indices or regression outputs.

        Parameters
        ----------
        values : ndarray of shape (n_rows, n_columns)
            The encoded rows.

        Returns
        -------
        ndarray of shape (n_rows,) or (n_rows, n_outputs)
            For classification, the index of the class with the lowest expected cost.
        """
        return predict_from_scores(self.schema.target, self.predict_scores(values))

    @abstractmethod
    def compute_importances(self) -> np.ndarray:
        """Compute each column's fraction of the model's total gain.

        Returns
        -------
        ndarray of shape (n_columns,)
            Sums to 1, or is all zero if the model has no gain.
        """

    @abstractmethod
    def compute_size_metrics(self) -> dict[str, float]:
        """Compute the size metrics that a run logs.

        Returns
        -------
        dict of str to float
            `n_leaves`, `depth` and `mean_path_length` where they apply, and any metrics that are
            specific to the model type.
        """


def predict_from_scores(target: Target, scores: np.ndarray) -> np.ndarray:
    """Convert scores to predictions.

    Parameters
    ----------
    target : Target
        Supplies the classes and the misclassification costs.
    scores : ndarray of shape (n_rows, n_classes) or (n_rows, n_outputs)
        Class probabilities or regression outputs.

    Returns
    -------
    ndarray of shape (n_rows,) or (n_rows, n_outputs)
        For classification, the index of the class with the lowest expected cost; a tie goes to the
        first class. For regression, `scores` itself.
    """
    if not target.classes:
        return scores
    utilities = scores if target.costs is None else -scores @ np.array(target.costs)
    max_utilities = utilities.max(axis=1, keepdims=True)
    return (utilities >= max_utilities - TIE_TOLERANCE * abs(max_utilities)).argmax(axis=1)


def compute_losses(target: Target, y_true: np.ndarray, y_pred: np.ndarray) -> np.ndarray:
    """Return each row's squared error, 0-1 loss or entry of `target.costs`."""
    if not target.classes:
        return ((y_true - y_pred) ** 2).sum(axis=1)
    if target.costs is None:
        return (y_true != y_pred).astype(np.float64)
    return np.array(target.costs)[y_true, y_pred]


def normalize_to_unit_sum(values: np.ndarray) -> np.ndarray:
    """Divide `values` by their sum, unless it is zero."""
    total = values.sum()
    return values / total if total > 0 else values


def softmax(logits: np.ndarray) -> np.ndarray:
    """Convert logits of shape (n_rows, n_classes) to probabilities."""
    odds = np.exp(logits - logits.max(axis=1, keepdims=True))
    return odds / odds.sum(axis=1, keepdims=True)
