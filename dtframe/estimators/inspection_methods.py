"""The estimator methods that explain predictions, rank splits and draw plots."""

from typing import Any

import numpy as np
from sklearn.base import clone
lazy import pandas as pd
lazy from matplotlib.axes import Axes

from dtframe.errors import UserError
from dtframe.estimators.estimator import Estimator
from dtframe.estimators.split_ranking import list_criteria, make_ranking_frame
from dtframe.models.model import Model
from dtframe.models.tree.tree import Tree
from dtframe.tabular.frames import encode_new_rows, is_dataframe
from dtframe.tabular.series import encode_new_column
from dtframe.tabular.table import Table
from dtframe.training.trainer import Trainer
lazy from dtframe.export.explorer import to_html
lazy from dtframe.export.reports.explanation import explain_rows
lazy from dtframe.export.reports.tree_difference import TreeDifference, describe_first_difference
lazy from dtframe.inspection.competitor_splits import find_competitor_splits
lazy from dtframe.inspection.contributions import compute_contributions
lazy from dtframe.inspection.outputs import find_output_index
lazy from dtframe.inspection.split_ranking import compute_node_sample, make_node_inspector
lazy from dtframe.plotting.catalog import make_labeled_table, make_target_columns, plot_model
lazy from dtframe.plotting.score_curves import plot_scores
lazy from dtframe.training.split_inspector import SplitInspector


class InspectionMixin(Estimator):
    def explain(self, X: Any, output: Any = None) -> str:
        """Describe each row's path through the model, and each column's contribution.

        Parameters
        ----------
        X : DataFrame, array, Series or dict
            The rows, or a single row.
        output : label or str, optional
            The class or the target column to explain.

        Returns
        -------
        str
        """
        X = _ensure_two_dimensional(X)
        values = self._encode_rows(X)
        row_labels = X.index if is_dataframe(X) else range(len(values))
        return "\n".join(explain_rows(self._get_model(), values, row_labels, output))

    def contributions(self, X: Any, output: Any = None) -> pd.DataFrame:
        """Decompose each prediction into a baseline and one additive term per column.

        Parameters
        ----------
        X : DataFrame, array, Series or dict
            The rows, or a single row.
        output : label or str, optional
            The class whose probability is decomposed, by default the positive one; or one of
            several target columns.

        Returns
        -------
        DataFrame of shape (n_rows, 1 + n_columns)
            The first column, "(all rows)", is the root's prediction. Each row sums to the output.
        """
        model = self._get_model()
        X = _ensure_two_dimensional(X)
        values = self._encode_rows(X)
        output_indices = np.full(len(values), find_output_index(model.schema.target, output))
        return pd.DataFrame(
            np.column_stack(compute_contributions(model, values, output_indices)),
            index=X.index if is_dataframe(X) else None,
            columns=["(all rows)", *(column.name for column in model.schema.columns)],
        )

    def plot(
        self,
        kind: str = "tree",
        X: Any = None,
        y: Any = None,
        sample_weight: Any = None,
        *,
        ax: Axes | None = None,
        **options: Any,
    ) -> Axes:
        """Plot the model or its predictions with matplotlib.

        Parameters
        ----------
        kind : str, default="tree"
            "tree", "pruning" or "importances"; with `X` and `y`, also "partition", "confusion",
            "roc" or "predictions".
        X : DataFrame or array of shape (n_rows, n_columns), optional
            Rows to evaluate, preferably held out. "importances" then adds permutation importances.
        y : array-like of shape (n_rows,), optional
            The true target of those rows.
        sample_weight : array-like of shape (n_rows,), optional
            Their weights.
        ax : matplotlib.axes.Axes, optional
            The axes to draw on. By default a new figure is created.
        **options
            `columns` for "partition", `output` for "predictions", and those of `to_svg` for "tree".

        Returns
        -------
        matplotlib.axes.Axes
            New axes also show in a notebook, and have `save(path)` for SVG, PNG and PDF.
        """
        model = self._get_model()
        test_sets = [] if X is None else [(model, _make_test_table(model, X, y, sample_weight))]
        return plot_model(model, kind, test_sets, ax=ax, **options)

    def to_html(self, X: Any = None, y: Any = None, **fit_params: Any) -> str:
        """Write the interactive tree explorer as a self-contained HTML page.

        Parameters
        ----------
        X, y : optional
            The training data. With it, the page also shows each node's competitor splits.
        **fit_params
            The other arguments that `fit` was given.

        Returns
        -------
        str
        """
        competitor_splits = None
        if X is not None:
            trainer = self._recreate_trainer(X, y, **fit_params)
            competitor_splits = find_competitor_splits(trainer, self._get_tree())
        return to_html(self._get_model(), competitor_splits)

    def rank_splits(
        self, X: Any, y: Any, node: int = 0, criterion: Any = None, **fit_params: Any
    ) -> pd.DataFrame:
        """Find each column's best split in one node of the fitted tree.

        Parameters
        ----------
        X, y
            The training data.
        node : int, default=0
            The node's index.
        criterion : str, function, mapping or list of these, optional
            By default the estimator's own.
        **fit_params
            The other arguments that `fit` was given.

        Returns
        -------
        DataFrame
            As from `dtframe.rank_splits`.
        """
        inspectors = self._make_inspectors(X, y, node, criterion, fit_params)
        return make_ranking_frame(inspectors, criterion)

    def plot_scores(
        self,
        X: Any,
        y: Any,
        column: str,
        node: int = 0,
        criterion: Any = None,
        *,
        ax: Axes | None = None,
        **fit_params: Any,
    ) -> Axes:
        """Plot the score of every threshold of one column in one node.

        Parameters
        ----------
        X, y
            The training data.
        column : str
            The column's name.
        node : int, default=0
            The node's index.
        criterion : str, function, mapping or list of these, optional
            By default the estimator's own. A list gives one curve per criterion.
        ax : matplotlib.axes.Axes, optional
            The axes to draw on. By default a new figure is created.
        **fit_params
            The other arguments that `fit` was given.

        Returns
        -------
        matplotlib.axes.Axes
        """
        inspectors = self._make_inspectors(X, y, node, criterion, fit_params)
        return plot_scores(inspectors, column, ax=ax)

    def first_difference(self, other: InspectionMixin) -> TreeDifference | None:
        """Find the first node at which this tree and another have different splits.

        Parameters
        ----------
        other : estimator
            A fitted estimator whose model is a single tree.

        Returns
        -------
        TreeDifference or None
            It prints as a description of the node. None if the trees have the same splits.
        """
        return describe_first_difference(self._get_tree(), other._get_tree())

    def _get_tree(self) -> Tree:
        model = self._get_model()
        if not isinstance(model, Tree):
            raise UserError(f"This needs one tree, but the model's kind is {model.kind!r}.")
        return model

    def _recreate_trainer(
        self, X: Any, y: Any, criterion: Any = None, **fit_params: Any
    ) -> Trainer:
        """Return the trainer that `fit` used, optionally with another criterion."""
        if "parts_" not in vars(self):
            raise UserError(
                "A saved model does not store its components. Fit it again, or inspect its run: "
                "dtframe splits --run RUN_ID"
            )
        estimator = clone(self)
        if criterion is not None:
            estimator.set_params(criterion=criterion)
        with self._use_pickled_components():
            trainer = estimator._make_trainer(X, y, **fit_params)
        schema = trainer.table.schema
        fitted_schema = self._get_model().schema
        has_equal_classes = schema.target.classes == fitted_schema.target.classes
        if schema.columns != fitted_schema.columns or not has_equal_classes:
            raise UserError("X and y lack the columns, categories and classes that fit was given.")
        return trainer

    def _make_inspectors(
        self, X: Any, y: Any, node: int, criterion: Any, fit_params: dict[str, Any]
    ) -> list[SplitInspector]:
        tree = self._get_tree()
        criteria = list_criteria(criterion)
        trainers = [self._recreate_trainer(X, y, config, **fit_params) for config in criteria]
        sample = compute_node_sample(trainers[0], tree, node)
        return [make_node_inspector(trainer, sample, tree.depth[node]) for trainer in trainers]


def _ensure_two_dimensional(X: Any) -> Any:
    """Convert a single row, given as a dict, a Series or a 1-D array, to a table."""
    if isinstance(X, dict | pd.Series):
        row_label = getattr(X, "name", None) or 0
        return pd.DataFrame([dict(X)], index=[row_label])
    if isinstance(X, np.ndarray) and X.ndim == 1:
        return X[np.newaxis]
    return X


def _make_test_table(model: Model, X: Any, y: Any, sample_weight: Any) -> Table:
    target = model.schema.target
    values = encode_new_rows(X, model.schema.columns)
    if y is None or len(y) != len(values) or not len(values):
        raise UserError("A plot needs at least one row in X, and the true target of each row in y.")
    if target.classes:
        (target_column,) = make_target_columns(target)
        target_values = encode_new_column(target_column, np.asarray(y, object).ravel())
    else:
        target_values = np.asarray(y, np.float64)
    target_values = target_values.reshape(len(values), -1)
    return make_labeled_table(model.schema, values, target_values, sample_weight)
