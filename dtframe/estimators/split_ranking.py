"""`dtframe.rank_splits`: each column's best split, as a DataFrame."""

from collections.abc import Sequence
from typing import Any

import numpy as np
lazy import pandas as pd

from dtframe.errors import NotApplicable, UserError
from dtframe.estimators.sklearn_parameters import translate_criterion, translate_parameters
from dtframe.export.reports.split_table import make_split_tables
from dtframe.inspection.split_ranking import make_node_inspector
from dtframe.plugin.resolution import resolve
from dtframe.tabular.frames import make_table
from dtframe.tabular.schema import Task
from dtframe.tabular.targets import infer_numeric_task
from dtframe.training.split_inspector import SplitInspector
from dtframe.training.trainer import Trainer

CLASS_SETTINGS = ("class_weight", "priors", "costs", "positive")


def rank_splits(
    X: Any,
    y: Any,
    criterion: Any = None,
    *,
    sample_weight: Any = None,
    task: Task | None = None,
    **settings: Any,
) -> pd.DataFrame:
    """Find each column's best split of the given rows, without growing a tree.

    Parameters
    ----------
    X : DataFrame or array of shape (n_rows, n_columns)
        The input columns.
    y : array-like of shape (n_rows,) or (n_rows, n_outputs)
        The target.
    criterion : str, function, mapping or list of these, optional
        The criterion. With a list, each gets its own result columns, suffixed with its name.
    sample_weight : array-like of shape (n_rows,), optional
        Row weights.
    task : {"classification", "regression"}, optional
        By default it is inferred from `y` and `criterion`.
    **settings
        Parameters of `TreeClassifier`, such as `splitter`; or `recipe` or `side`.

    Returns
    -------
    DataFrame
        One row per column of `X`, best first, with the columns `feature`, `split`, `score` and
        `children`. `children` gives each child's class weights, or its weight and its mean.
        A column with no admissible split scores `-inf`.

    Examples
    --------
    >>> X, y = dtframe.load_table("weather")
    >>> dtframe.rank_splits(X, y, "entropy", splitter="multiway").feature[0]
    'outlook'
    """
    if task not in (None, "classification", "regression"):
        raise UserError(f"task must be 'classification' or 'regression', not {task!r}.")
    class_settings = {name: settings.pop(name) for name in CLASS_SETTINGS if name in settings}
    side = settings.pop("side", None)
    criteria = list_criteria(criterion)
    if task is None:
        task = "classification" if class_settings else _infer_task(y, criteria[0])
    table = make_table(X, y, task, weights=sample_weight, side=side, **class_settings)
    inspectors = []
    for config in criteria:
        configs = translate_parameters(settings | {"criterion": config}, table, "rank_splits")
        trainer = Trainer(table, resolve(task, **configs))
        inspectors.append(make_node_inspector(trainer, table.make_sample()))
    return make_ranking_frame(inspectors, criterion)


def list_criteria(criterion: Any) -> Sequence[Any]:
    """Return the argument `criterion` as a non-empty list, in which None is the default."""
    if isinstance(criterion, list | tuple):
        return criterion or [None]
    return [criterion]


def make_ranking_frame(inspectors: Sequence[SplitInspector], criterion: Any) -> pd.DataFrame:
    """Return the result of `rank_splits`, given an inspector for each of the criteria."""
    rows_by_criterion = make_split_tables(inspectors)
    first_rows = next(iter(rows_by_criterion.values()))
    columns: dict[str, list[Any]] = {"feature": [row.feature for row in first_rows]}
    for criterion_name, rows in rows_by_criterion.items():
        suffix = f"_{criterion_name}" if isinstance(criterion, list | tuple) else ""
        columns[f"split{suffix}"] = [row.split for row in rows]
        columns[f"score{suffix}"] = [row.score for row in rows]
        columns[f"children{suffix}"] = [row.children for row in rows]
    return pd.DataFrame(columns)


def _infer_task(y: Any, criterion: Any) -> Task:
    """Return the criterion's task if it has only one, and otherwise the task that suits `y`."""
    values = np.asarray(y)
    if values.dtype.kind not in "iuf" or hasattr(y, "cat"):
        return "classification"
    if criterion in ("squared_error", "friedman_mse") or values.size > len(values):
        return "regression"
    task = infer_numeric_task(values)
    try:
        resolve(task, criterion=translate_criterion(criterion))
    except NotApplicable:
        return "regression" if task == "classification" else "classification"
    return task
