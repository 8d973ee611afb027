"""Estimators for any learner or recipe, and for saved models."""

import os
from collections.abc import Mapping
from typing import Any

from dtframe.errors import make_unknown_name_error
from dtframe.estimators.estimator import Estimator
from dtframe.estimators.sklearn_parameters import SKLEARN_PARAMETERS
from dtframe.estimators.split_ranking import CLASS_SETTINGS
from dtframe.estimators.tasks import BaseClassifier, BaseRegressor
from dtframe.estimators.trees import TreeClassifier, TreeRegressor
from dtframe.models.model import Model
from dtframe.models.tree.tree import Tree
from dtframe.plugin.resolution import COMPONENT_KEYS, resolve_learner_spec
from dtframe.serialization.saved_format import load_model

SHARED_PARAMETERS = (
    *COMPONENT_KEYS,
    *SKLEARN_PARAMETERS,
    *CLASS_SETTINGS,
    *("recipe", "random_state", "n_jobs"),
)


class _LearnerEstimator(Estimator):
    """The parameters depend on the learner, so those outside the signature are in `_params`."""

    def __init__(
        self,
        learner: Any = None,
        *,
        recipe: Any = None,
        random_state: Any = None,
        n_jobs: int | None = None,
        **params: Any,
    ) -> None:
        self.learner = learner
        self.recipe = recipe
        self.random_state = random_state
        self.n_jobs = n_jobs
        self._params = params

    def __getattr__(self, name: str) -> Any:
        if name in vars(self).get("_params", ()):
            return self._params[name]
        return object.__getattribute__(self, name)

    def __setattr__(self, name: str, value: Any) -> None:
        if name in vars(self).get("_params", ()):
            self._params = self._params | {name: value}
        else:
            super().__setattr__(name, value)

    @property
    def oob_score_(self) -> float:
        """The out-of-bag accuracy or R² of a bagged ensemble."""
        report = self._get_model().report
        if "oob_score" not in report:
            raise AttributeError("oob_score_ needs out-of-bag rows, and a fit without groups.")
        return report["oob_score"]

    def _get_top_level_params(self) -> dict[str, Any]:
        return super()._get_top_level_params() | self._params

    def _set_top_level_params(self, params: Mapping[str, Any]) -> None:
        for name, value in params.items():
            if name in vars(self):
                setattr(self, name, value)
            else:
                self._params = self._params | {name: value}

    def _get_settings(self) -> dict[str, Any]:
        """A name that is both the learner's parameter and a shared one goes to the learner."""
        settings = self._get_top_level_params()
        spec = resolve_learner_spec(self.task, self.recipe, self.learner)
        learner_params = {name: settings.pop(name) for name in spec.parameters if name in settings}
        for name in settings:
            if name not in SHARED_PARAMETERS:
                valid_names = [*spec.parameters, *SHARED_PARAMETERS]
                subject = f"parameter of the learner {spec.name!r}"
                raise make_unknown_name_error(subject, name, valid_names)
        if "max_features" in settings and settings["max_features"] is None:
            settings["max_features"] = 1.0  # all columns, as in scikit-learn's forests
        config = self.learner if isinstance(self.learner, Mapping) else {"name": self.learner}
        return settings | {"learner": {**config, **learner_params}}


class Classifier(_LearnerEstimator, BaseClassifier):
    """A classifier for any learner or recipe. Create one with `dtframe.classifier`."""


class Regressor(_LearnerEstimator, BaseRegressor):
    """A regressor for any learner or recipe. Create one with `dtframe.regressor`."""


def classifier(learner: Any = None, **params: Any) -> Classifier:
    """Create a scikit-learn classifier for any learner or recipe.

    An unset component comes from the recipe, and then from the learner. A plain tree is unpruned.

    Parameters
    ----------
    learner : str, function or mapping, optional
        The learner, such as "random_forest" or "optimal". By default the recipe's, or one tree.
    **params
        `recipe`, the learner's own parameters, and those of `TreeClassifier`.

    Returns
    -------
    Classifier
        An unfitted estimator with the methods of `TreeClassifier`. `fit` sets `model_`.

    Examples
    --------
    >>> X, y = dtframe.load_table("iris")
    >>> forest = dtframe.classifier("random_forest", n_estimators=10, criterion="entropy")
    >>> len(forest.fit(X, y).model_.members)
    10
    """
    return Classifier(learner, **params)


def regressor(learner: Any = None, **params: Any) -> Regressor:
    """Create a scikit-learn regressor for any learner or recipe.

    An unset component comes from the recipe, and then from the learner. A plain tree is unpruned.

    Parameters
    ----------
    learner : str, function or mapping, optional
        The learner, such as "gradient_boosting" or "mars". By default the recipe's, or one tree.
    **params
        `recipe`, the learner's own parameters, and those of `TreeRegressor`.

    Returns
    -------
    Regressor
        An unfitted estimator with the methods of `TreeRegressor`. `fit` sets `model_`.
    """
    return Regressor(learner, **params)


def make_estimator(model: Model) -> Any:
    """Wrap `model` in a fitted estimator with default parameters."""
    estimator: Estimator
    if isinstance(model, Tree):
        estimator = TreeClassifier() if model.schema.target.classes else TreeRegressor()
    else:
        estimator = Classifier() if model.schema.target.classes else Regressor()
    estimator._set_model(model)
    return estimator


def load(path: str | os.PathLike[str]) -> Any:
    """Load a saved model. The file is validated JSON, so loading runs no code and needs no plugin.

    Parameters
    ----------
    path : str or path
        A file that `save` wrote, or the `model.json` of a run.

    Returns
    -------
    estimator
        A fitted classifier or regressor. Its parameters are the defaults, not those of the fit.
    """
    return make_estimator(load_model(path))
