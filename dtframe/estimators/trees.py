"""`TreeClassifier` and `TreeRegressor`, which replace scikit-learn's tree estimators."""

from dataclasses import replace
from typing import Any

import numpy as np
from sklearn.base import clone
from sklearn.utils import Bunch

from dtframe.estimators.estimator import Estimator
from dtframe.estimators.sklearn_parameters import SKLEARN_PARAMETERS, is_default
from dtframe.estimators.tasks import BaseClassifier, BaseRegressor
from dtframe.plugin.resolution import resolve
from dtframe.tabular.schema import Column, Schema
from dtframe.training.trainer import Trainer


class _TreeEstimator(Estimator):
    def cost_complexity_pruning_path(self, X: Any, y: Any, sample_weight: Any = None) -> Bunch:
        """Compute the sequence of subtrees of minimal cost-complexity pruning.

        Parameters
        ----------
        X, y, sample_weight
            As in `fit`.

        Returns
        -------
        sklearn.utils.Bunch
            `ccp_alphas` are the increasing penalties at which the grown tree loses splits, and
            `impurities` the total weighted leaf impurity at each.
        """
        pruner = {"name": "cost_complexity", "alpha": 0, "risk": "impurity"}
        estimator = clone(self).set_params(ccp_alpha=0.0, pruner=pruner)
        with self._use_pickled_components():
            trainer = estimator._make_trainer(X, y, sample_weight)
            (tree,) = trainer.fit([trainer.table.make_sample()])
            root_impurity = _compute_root_impurity(trainer)
        path = tree.report["pruning"]
        output_count = len(tree.schema.target.names)
        alphas = np.array(path["alpha"][::-1]) / output_count
        risks = np.array(path["risk"][::-1]) / output_count
        impurities = risks + root_impurity / output_count - risks[-1]
        return Bunch(ccp_alphas=alphas, impurities=np.maximum(impurities, 0))

    def _store_parameters(self, arguments: dict[str, Any]) -> None:
        self.__dict__.update({name: value for name, value in arguments.items() if name != "self"})

    def _get_settings(self) -> dict[str, Any]:
        settings = dict(vars(self))
        for name in SKLEARN_PARAMETERS:
            if is_default(name, settings[name]):
                del settings[name]
        if settings["first_splits"] is not None:
            settings["learner"] = {"first_splits": settings["first_splits"]}
        return settings


def _compute_root_impurity(trainer: Trainer) -> float:
    """Return the total gain of a tree that may split on the target itself.

    Its leaves are pure, so this defines the root's impurity for any criterion.
    """
    table = trainer.table
    _, target_codes = np.unique(table.y, axis=0, return_inverse=True)
    target_table = replace(
        table,
        schema=Schema((Column("target"),), table.schema.target),
        values=target_codes.reshape(-1, 1).astype(np.float64),
    )
    criterion = trainer.components.criterion.to_config()
    components = resolve(table.schema.target.task, criterion=criterion)
    target_trainer = trainer.copy_with_changes(table=target_table, components=components)
    (tree,) = target_trainer.grow([table.make_sample()])
    return float(tree.gain @ tree.size / tree.size[0])


class TreeClassifier(_TreeEstimator, BaseClassifier):
    """A decision tree classifier that replaces scikit-learn's `DecisionTreeClassifier`.

    A component is given as a name, a decorated function, or `{"name": ..., **parameters}`.

    Parameters
    ----------
    criterion : str, function or mapping, default="gini"
        The split criterion. `dtframe plugins` lists them; scikit-learn's names work too.
    splitter : str, function, mapping or list, default="best"
        The candidate splits that a column offers. A list gives a splitter per kind of column.
    max_depth : int, optional
        The maximum depth. The root has depth 0.
    min_samples_split : int or float, default=2
        The minimum number of rows in a node that is split. A float is a fraction of all rows.
    min_samples_leaf : int or float, default=1
        The minimum number of rows in a leaf. A float is a fraction of all rows.
    min_weight_fraction_leaf : float, default=0.0
        The minimum weight of a leaf, as a fraction of the total weight.
    max_features : int, float, "sqrt" or "log2", optional
        The number or fraction of columns that each node draws at random. By default all.
    random_state : int, Generator or RandomState, optional
        The seed. None is a fixed seed, so fits are reproducible.
    max_leaf_nodes : int, optional
        The maximum number of leaves. The splits with the highest weighted gain are kept.
    min_impurity_decrease : float, default=0.0
        The minimum gain of a split, weighted by its node's fraction of the total weight.
    class_weight : mapping or "balanced", optional
        Weights by class, which multiply `sample_weight`.
    ccp_alpha : float, default=0.0
        The penalty per leaf of cost-complexity pruning. It cannot be combined with `pruner`.
    stopping : mapping or list, optional
        Further stopping rules, as `{rule: setting}` or a list of rules.
    pruner : str, function or mapping, optional
        The pruner, such as "cost_complexity". By default the tree is not pruned.
    selector : str, function or mapping, optional
        How a node chooses among the columns' best splits. By default the highest score wins.
    missing : str, function or mapping, optional
        The policy for missing values. By default the best child is learned for each split.
    leaf : str, function or mapping, optional
        The leaf fitter, which sets what each leaf predicts.
    first_splits : str, list or mapping, optional
        Splits that the tree must start with, such as "age <= 18".
    positive : label, optional
        The positive class, for criteria, plots and exports that distinguish one.
    priors : mapping, list or "equal", optional
        The class probabilities to assume in place of the observed frequencies.
    costs : mapping or matrix, optional
        The cost of misclassifying each class, or of each (actual, predicted) pair.
    n_jobs : int, optional
        The number of threads; -1 for all cores. It does not change the tree.

    Attributes
    ----------
    tree_ : Tree
        The fitted tree. `model_` is the same object.
    parts_ : dict
        Each component that was used, with its parameters.
    classes_ : ndarray of shape (n_classes,)
        The class labels.
    n_features_in_ : int
        The number of input columns.
    feature_names_in_ : ndarray of shape (n_columns,)
        The column names, if `X` had any.
    feature_importances_ : ndarray of shape (n_columns,)
        Each column's fraction of the total weighted gain.

    Examples
    --------
    >>> X, y = dtframe.load_table("iris")
    >>> dtframe.TreeClassifier(criterion="entropy", max_depth=2).fit(X, y).get_n_leaves()
    3
    """

    def __init__(
        self,
        *,
        criterion: Any = "gini",
        splitter: Any = "best",
        max_depth: int | None = None,
        min_samples_split: float = 2,
        min_samples_leaf: float = 1,
        min_weight_fraction_leaf: float = 0.0,
        max_features: float | str | None = None,
        random_state: Any = None,
        max_leaf_nodes: int | None = None,
        min_impurity_decrease: float = 0.0,
        class_weight: Any = None,
        ccp_alpha: float = 0.0,
        stopping: Any = None,
        pruner: Any = None,
        selector: Any = None,
        missing: Any = None,
        leaf: Any = None,
        first_splits: Any = None,
        positive: Any = None,
        priors: Any = None,
        costs: Any = None,
        n_jobs: int | None = None,
    ) -> None:
        self._store_parameters(locals())


class TreeRegressor(_TreeEstimator, BaseRegressor):
    """A decision tree regressor that replaces scikit-learn's `DecisionTreeRegressor`.

    A component is given as a name, a decorated function, or `{"name": ..., **parameters}`.

    Parameters
    ----------
    criterion : str, function or mapping, default="squared_error"
        The split criterion. `dtframe plugins` lists them; scikit-learn's names work too.
    splitter : str, function, mapping or list, default="best"
        The candidate splits that a column offers. A list gives a splitter per kind of column.
    max_depth : int, optional
        The maximum depth. The root has depth 0.
    min_samples_split : int or float, default=2
        The minimum number of rows in a node that is split. A float is a fraction of all rows.
    min_samples_leaf : int or float, default=1
        The minimum number of rows in a leaf. A float is a fraction of all rows.
    min_weight_fraction_leaf : float, default=0.0
        The minimum weight of a leaf, as a fraction of the total weight.
    max_features : int, float, "sqrt" or "log2", optional
        The number or fraction of columns that each node draws at random. By default all.
    random_state : int, Generator or RandomState, optional
        The seed. None is a fixed seed, so fits are reproducible.
    max_leaf_nodes : int, optional
        The maximum number of leaves. The splits with the highest weighted gain are kept.
    min_impurity_decrease : float, default=0.0
        The minimum gain of a split, weighted by its node's fraction of the total weight.
    ccp_alpha : float, default=0.0
        The penalty per leaf of cost-complexity pruning. It cannot be combined with `pruner`.
    stopping : mapping or list, optional
        Further stopping rules, as `{rule: setting}` or a list of rules.
    pruner : str, function or mapping, optional
        The pruner, such as "cost_complexity". By default the tree is not pruned.
    selector : str, function or mapping, optional
        How a node chooses among the columns' best splits. By default the highest score wins.
    missing : str, function or mapping, optional
        The policy for missing values. By default the best child is learned for each split.
    leaf : str, function or mapping, optional
        The leaf fitter, which sets what each leaf predicts.
    first_splits : str, list or mapping, optional
        Splits that the tree must start with, such as "age <= 18".
    n_jobs : int, optional
        The number of threads; -1 for all cores. It does not change the tree.

    Attributes
    ----------
    tree_ : Tree
        The fitted tree. `model_` is the same object.
    parts_ : dict
        Each component that was used, with its parameters.
    n_outputs_ : int
        The number of target columns.
    n_features_in_ : int
        The number of input columns.
    feature_names_in_ : ndarray of shape (n_columns,)
        The column names, if `X` had any.
    feature_importances_ : ndarray of shape (n_columns,)
        Each column's fraction of the total weighted gain.

    Examples
    --------
    >>> X, y = dtframe.load_table("cpu")
    >>> dtframe.TreeRegressor(max_depth=2).fit(X, y).predict(X).shape
    (209,)
    """

    def __init__(
        self,
        *,
        criterion: Any = "squared_error",
        splitter: Any = "best",
        max_depth: int | None = None,
        min_samples_split: float = 2,
        min_samples_leaf: float = 1,
        min_weight_fraction_leaf: float = 0.0,
        max_features: float | str | None = None,
        random_state: Any = None,
        max_leaf_nodes: int | None = None,
        min_impurity_decrease: float = 0.0,
        ccp_alpha: float = 0.0,
        stopping: Any = None,
        pruner: Any = None,
        selector: Any = None,
        missing: Any = None,
        leaf: Any = None,
        first_splits: Any = None,
        n_jobs: int | None = None,
    ) -> None:
        self._store_parameters(locals())
