"""The base classes of classifiers and regressors."""

import warnings
from typing import Any, ClassVar

import numpy as np
from sklearn.base import ClassifierMixin, RegressorMixin
from sklearn.exceptions import DataConversionWarning
from sklearn.utils import Tags

from dtframe.estimators.export_methods import ExportMixin
from dtframe.estimators.inspection_methods import InspectionMixin
from dtframe.models.model import Model
from dtframe.tabular.schema import Task

PRESERVED_LABEL_KINDS = "biufUSM"  # the dtype kinds of `y` that `classes_` keeps


class BaseClassifier(ClassifierMixin, ExportMixin, InspectionMixin):
    task: ClassVar[Task] = "classification"

    def predict(self, X: Any) -> np.ndarray:
        """Predict class labels.

        Parameters
        ----------
        X : DataFrame or array of shape (n_rows, n_columns)
            The rows. A DataFrame's columns are matched by name.

        Returns
        -------
        ndarray of shape (n_rows,)
            The most probable class, or with `costs` the class of least expected cost.
        """
        class_indices = self._get_model().predict(self._encode_rows(X))
        return self.classes_.take(class_indices)

    def predict_proba(self, X: Any) -> np.ndarray:
        """Predict class probabilities.

        Parameters
        ----------
        X : DataFrame or array of shape (n_rows, n_columns)
            The rows.

        Returns
        -------
        ndarray of shape (n_rows, n_classes)
            The columns are in the order of `classes_`.
        """
        return self._get_model().predict_scores(self._encode_rows(X))

    def predict_log_proba(self, X: Any) -> np.ndarray:
        """Predict the natural logarithm of the class probabilities.

        Parameters
        ----------
        X : DataFrame or array of shape (n_rows, n_columns)
            The rows.

        Returns
        -------
        ndarray of shape (n_rows, n_classes)
        """
        with np.errstate(divide="ignore"):
            return np.log(self.predict_proba(X))

    def _set_model(self, model: Model, y: Any = None) -> None:
        if getattr(y, "ndim", 1) == 2:
            message = "A column-vector y was passed when a 1d array was expected."
            warnings.warn(message, DataConversionWarning, stacklevel=3)
        classes = model.schema.target.classes
        dtype = getattr(y, "dtype", None)
        if not (isinstance(dtype, np.dtype) and dtype.kind in PRESERVED_LABEL_KINDS):
            dtype = object if isinstance(classes[0], str) else None
        self.classes_ = np.array(classes, dtype)
        self.n_classes_ = len(classes)
        super()._set_model(model)


class BaseRegressor(RegressorMixin, ExportMixin, InspectionMixin):
    task: ClassVar[Task] = "regression"

    def predict(self, X: Any) -> np.ndarray:
        """Predict the target.

        Parameters
        ----------
        X : DataFrame or array of shape (n_rows, n_columns)
            The rows. A DataFrame's columns are matched by name.

        Returns
        -------
        ndarray of shape (n_rows,) or (n_rows, n_outputs)
        """
        predictions = self._get_model().predict(self._encode_rows(X))
        return predictions[:, 0] if predictions.shape[1] == 1 else predictions

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.target_tags.multi_output = True
        return tags
