"""The base class of all estimators: parameters, `fit` and the fitted attributes."""

import warnings
from collections.abc import Mapping
from typing import Any, ClassVar, Self

import numpy as np
from scipy.sparse import csr_matrix
from sklearn.exceptions import NotFittedError
from sklearn.utils import Tags, check_random_state

from dtframe.errors import UserError
from dtframe.estimators.absent_classes import restrict_class_settings
from dtframe.estimators.pickling import PluginPicklingMixin
from dtframe.estimators.sklearn_parameters import SKLEARN_PARAMETERS, translate_parameters
from dtframe.estimators.split_ranking import CLASS_SETTINGS
from dtframe.models.model import Model
from dtframe.models.tree.tree import Tree
from dtframe.plugin.resolution import COMPONENT_KEYS, resolve
from dtframe.tabular.formats import warn_about_missing_columns
from dtframe.tabular.frames import encode_new_rows, has_positional_names, make_table
from dtframe.tabular.schema import Task
from dtframe.training.budget import Interrupted
from dtframe.training.trainer import Trainer

FALLBACK_COMPONENTS = {"pruner": "none"}  # as in scikit-learn


class Estimator(PluginPicklingMixin):
    """A scikit-learn estimator that fits a dtframe model."""

    task: ClassVar[Task]
    model_: Model

    def fit(
        self,
        X: Any,
        y: Any,
        sample_weight: Any = None,
        *,
        side: Any = None,
        groups: Any = None,
    ) -> Self:
        """Fit the model.

        Parameters
        ----------
        X : DataFrame, array or sparse matrix of shape (n_rows, n_columns)
            The input columns. Text, category and boolean columns are categorical. Missing values
            need no imputation.
        y : array-like of shape (n_rows,)
            The target. A regressor also takes the shape (n_rows, n_outputs).
        sample_weight : array-like of shape (n_rows,), optional
            Non-negative row weights.
        side : DataFrame or mapping of names to columns, optional
            Columns that plugins may read, but that the tree does not split on.
        groups : array-like of shape (n_rows,), optional
            Rows with the same label stay together in the folds of a pruner or learner.

        Returns
        -------
        self
        """
        with self._use_pickled_components():
            trainer = self._make_trainer(X, y, sample_weight, side=side, groups=groups)
            try:
                (model,) = trainer.fit_models([trainer.table.make_sample()])
            except Interrupted as interruption:
                model = interruption.model
                message = "Ctrl-C ended the search; its best model so far is kept."
                warnings.warn(message, stacklevel=2)
        self.parts_ = trainer.components.to_dict()
        self._set_model(model, y)
        return self

    @property
    def tree_(self) -> Tree:
        """The fitted `Tree`. It raises `AttributeError` if the model is not a single tree."""
        model = self._get_model()
        if not isinstance(model, Tree):
            raise AttributeError(
                f"tree_ needs a single tree, but the model's kind is {model.kind!r}."
            )
        return model

    @property
    def feature_importances_(self) -> np.ndarray:
        """Each column's fraction of the total weighted gain, of shape (n_columns,)."""
        return self._get_model().compute_importances()

    def apply(self, X: Any) -> np.ndarray:
        """Find the leaf of each row.

        Parameters
        ----------
        X : DataFrame or array of shape (n_rows, n_columns)
            The rows.

        Returns
        -------
        ndarray of shape (n_rows,)
            Node indices. A row that is divided among leaves gets the one with its largest fraction.
        """
        return self.tree_.apply(self._encode_rows(X))

    def decision_path(self, X: Any) -> csr_matrix:
        """Find the nodes that each row passes through.

        Parameters
        ----------
        X : DataFrame or array of shape (n_rows, n_columns)
            The rows.

        Returns
        -------
        sparse matrix of shape (n_rows, n_nodes)
            1 where a row passes through a node.
        """
        values = self._encode_rows(X)
        row_indices, node_indices, _ = self.tree_.visits(values)
        is_visited = np.ones(len(row_indices), bool)  # so that duplicate entries do not add up
        shape = (len(values), len(self.tree_))
        return csr_matrix((is_visited, (row_indices, node_indices)), shape).astype(np.int64)

    def get_n_leaves(self) -> int:
        """Return the number of leaves."""
        return self._get_size_metric("n_leaves")

    def get_depth(self) -> int:
        """Return the depth of the deepest leaf. The root has depth 0."""
        return self._get_size_metric("depth")

    def get_params(self, deep: bool = True) -> dict[str, Any]:
        """Get the parameters.

        Parameters
        ----------
        deep : bool, default=True
            Also return the parameters of components that are given as mappings, as `criterion__q`.

        Returns
        -------
        dict
        """
        params = self._get_top_level_params()
        if not deep:
            return params
        for role in COMPONENT_KEYS:
            if isinstance(config := params.get(role), Mapping):
                for name, value in config.items():
                    if isinstance(name, str) and name != "name":
                        params[f"{role}__{name}"] = value
        return params

    def set_params(self, **params: Any) -> Self:
        """Set parameters.

        Parameters
        ----------
        **params
            As in scikit-learn. A key such as `criterion__q` or `stopping__max_depth` sets one
            parameter of a component.

        Returns
        -------
        self
        """
        nested_keys = [
            key for key in params if "__" in key and key.split("__")[0] in COMPONENT_KEYS
        ]
        self._set_top_level_params({key: params[key] for key in params if key not in nested_keys})
        for key in nested_keys:
            role, *path = key.split("__")
            config = self._get_top_level_params().get(role)
            self._set_top_level_params({role: _update_config(config, role, path, params[key])})
        return self

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = True
        tags.input_tags.sparse = True
        return tags

    def _get_top_level_params(self) -> dict[str, Any]:
        return super().get_params(deep=False)

    def _set_top_level_params(self, params: Mapping[str, Any]) -> None:
        super().set_params(**params)

    def _get_settings(self) -> dict[str, Any]:
        """Return the parameters that the user set, with a learner's own under `learner`."""
        raise NotImplementedError

    def _make_trainer(self, X: Any, y: Any, sample_weight: Any = None, **options: Any) -> Trainer:
        """`options` are `side` and `groups`."""
        settings = self._get_settings()
        options |= {name: settings[name] for name in CLASS_SETTINGS if name in settings}
        if self.task == "classification":
            options = restrict_class_settings(options, y)
        table = make_table(X, y, self.task, weights=sample_weight, **options)
        component_keys = (*COMPONENT_KEYS, *SKLEARN_PARAMETERS)
        parameters = {name: settings[name] for name in component_keys if name in settings}
        configs = translate_parameters(parameters, table, type(self).__name__)
        recipe = settings.get("recipe")
        components = resolve(self.task, recipe, fallback=FALLBACK_COMPONENTS, **configs)
        seed = _make_seed(settings.get("random_state"))
        return Trainer(table, components, seed, settings.get("n_jobs"))

    def _set_model(self, model: Model, y: Any = None) -> None:
        """Set the fitted attributes. `y` is the training target, or None for a loaded model."""
        columns = model.schema.columns
        self.model_ = model
        self.n_features_in_ = len(columns)
        self.n_outputs_ = len(model.schema.target.names)
        if has_positional_names(columns):
            self.__dict__.pop("feature_names_in_", None)
        else:
            self.feature_names_in_ = np.array([column.name for column in columns], object)

    def _get_model(self) -> Model:
        if "model_" not in vars(self):
            raise NotFittedError(f"This {type(self).__name__} is not fitted yet. Call fit first.")
        return self.model_

    def _encode_rows(self, X: Any) -> np.ndarray:
        model = self._get_model()
        values = encode_new_rows(X, model.schema.columns, model.used_columns)
        warn_about_missing_columns(model.schema.columns, model.used_columns, values)
        return values

    def _get_size_metric(self, name: str) -> int:
        model = self._get_model()
        metrics = model.compute_size_metrics()
        if name not in metrics:
            raise UserError(f"A {model.kind} model has no {name}, only: {', '.join(metrics)}.")
        return int(metrics[name])


def _update_config(config: Any, role: str, path: list[str], value: Any) -> Any:
    """Return `config` with one parameter set. Under `stopping`, `path` starts with the rule."""
    if isinstance(config, list | tuple):
        return [*config, _update_config(None, role, path, value)]
    key, *subpath = path
    if config is None:
        config = {}
    elif not isinstance(config, Mapping):
        if role == "stopping":
            return [config, _update_config(None, role, path, value)]
        return {"name": config, key: value}
    if subpath:
        subconfig = config.get(key)
        if not isinstance(subconfig, Mapping):
            subconfig = None
        value = _update_config(subconfig, key, subpath, value)
    return {**config, key: value}


def _make_seed(random_state: Any) -> int:
    """None is a fixed seed, so that fits are reproducible by default."""
    if random_state is None:
        return 0
    if isinstance(random_state, int | np.integer) and random_state >= 0:
        return int(random_state)
    if isinstance(random_state, np.random.Generator):
        return int(random_state.integers(2**32))
    return int(check_random_state(random_state).randint(2**31))
