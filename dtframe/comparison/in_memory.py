"""`dtframe.compare` and `dtframe.compare_scores`: comparisons without Hydra or MLflow."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from itertools import product
from typing import Any, NamedTuple

import numpy as np

from dtframe.comparison.ranking import rank_variants
from dtframe.comparison.result import Comparison
from dtframe.comparison.settings import ComparisonSettings
from dtframe.data.dataset import Dataset
from dtframe.data.source import Source
from dtframe.errors import NotApplicable, UserError, make_unknown_name_error
from dtframe.evaluation.prepared_dataset import PreparedDataset
from dtframe.evaluation.result import VALUE_ONLY_KEYS, EvaluationResult
from dtframe.evaluation.scoring import evaluate
from dtframe.evaluation.strategies import EvaluationStrategy, check_integer
from dtframe.export.svg import to_svg
from dtframe.models.model import Model
from dtframe.plugin.registry import get_registry
from dtframe.plugin.resolution import COMPONENT_KEYS, resolve, validate_component_configs
from dtframe.tabular.frames import is_dataframe, make_table
from dtframe.tabular.schema import Task
from dtframe.tabular.targets import infer_numeric_task


class Variant(NamedTuple):
    component_configs: dict[str, Any]  # the keyword arguments of `resolve`
    params: dict[str, str]  # the settings that distinguish it, as text


def compare(
    X: Any,
    y: Any = None,
    variants: Mapping[str, Mapping[str, Any]] | None = None,
    *,
    task: Task | None = None,
    folds: int = 10,
    repeats: int = 1,
    inner: int = 0,
    seed: int = 0,
    metric: str | None = None,
    alpha: float = 0.05,
    rope: float | None = None,
    show: Sequence[str] = (),
    sample_weight: Any = None,
    groups: Any = None,
    positive: Any = None,
    n_jobs: int | None = None,
    **components: Any,
) -> Comparison:
    """Cross-validate variants on the same folds, rank them and test their differences.

    Unset components have the defaults of `dtframe run`, so trees are pruned.

    Parameters
    ----------
    X : DataFrame, array or mapping
        The table. For several tables, a mapping from names to DataFrames or to `(X, y)` pairs.
    y : array-like or str, optional
        The target, or the name of its column in `X`. By default the last column.
    variants : mapping, optional
        Named settings, as in `{"C4.5": {"recipe": "c45"}, "stump": {"max_depth": 1}}`.
    task : {"classification", "regression"}, optional
        By default it is inferred from `y`.
    folds : int, default=10
        The number of cross-validation folds.
    repeats : int, default=1
        The number of repetitions of the cross-validation.
    inner : int, default=0
        The number of inner folds for `Comparison.nested_score`; 0 for none.
    seed : int, default=0
        The seed of the folds and the learners.
    metric : str, optional
        The metric to rank by. By default accuracy, RMSE, or R² over several regression tables.
    alpha : float, default=0.05
        The significance level of the tests and intervals.
    rope : float, optional
        The region of practical equivalence: the largest difference that does not matter.
        By default 0.01 for a unitless metric, and otherwise 1% of the best score.
    show : sequence of str, default=()
        Glob patterns of further metrics to list.
    sample_weight : array-like of shape (n_rows,), optional
        Row weights.
    groups : array-like of shape (n_rows,), optional
        Rows with the same label are kept in the same fold.
    positive : label, optional
        The positive class.
    n_jobs : int, optional
        The number of threads.
    **components
        Any role, `recipe` or stopping rule. A list is swept, as in `criterion=["gini", cubic]`
        or `max_depth=[2, 4]`; any other value applies to all variants.

    Returns
    -------
    Comparison

    Examples
    --------
    >>> X, y = dtframe.load_table("iris")
    >>> dtframe.compare(X, y, max_depth=[1, 3], pruner="none").verdict[:29]
    'max_depth=3 beats max_depth=1'
    """
    settings = ComparisonSettings(metric, alpha, rope, show)
    evaluation_config = {"folds": folds, "repeats": repeats, "inner": inner}
    strategy = EvaluationStrategy.from_config(evaluation_config, False)
    check_integer("seed", seed, 0)
    variants_by_name = _expand_variants(variants or {"": {}}, components)
    inputs_by_name = X if isinstance(X, Mapping) else {"the table": (X, y)}

    results = []
    models: dict[str, Model] = {}
    skip_reasons: dict[str, NotApplicable] = {}
    for key, inputs in inputs_by_name.items():
        table_name = str(key)
        features, target = _separate_target(*(inputs if isinstance(inputs, tuple) else (inputs, y)))
        table_task = task or _infer_task(target)
        table = make_table(
            features, target, table_task, weights=sample_weight, groups=groups, positive=positive
        )
        dataset = PreparedDataset.from_dataset(Source(), Dataset(table_name, table, None, None, ()))
        for variant_name, variant in variants_by_name.items():
            run_name = f"{variant_name} on {table_name}"
            try:
                resolved_components = resolve(table_task, **variant.component_configs)
                output = evaluate(
                    dataset, resolved_components, strategy, seed=seed, n_jobs=n_jobs or 1
                )
            except NotApplicable as error:
                skip_reasons[run_name] = error
                continue
            params = variant.params | {"data": table_name}
            results.append(
                replace(output.result, name=run_name, params=params, variant=variant_name)
            )
            models[run_name] = output.model
    if not results:
        raise next(iter(skip_reasons.values()), UserError("X has no table to compare on."))
    rankings = rank_variants(results, settings)
    rankings[0].notes += [f"Skipped {name}: {error}" for name, error in skip_reasons.items()]
    return Comparison(rankings, lambda result: to_svg(models[result.name]))


def compare_scores(
    scores: Any, *, higher_is_better: bool = True, alpha: float = 0.05
) -> Comparison:
    """Rank variants by scores from any source, and test them over the tables.

    Parameters
    ----------
    scores : DataFrame
        One row per table and one column per variant, all in the same unit.
    higher_is_better : bool, default=True
        False if the values are losses.
    alpha : float, default=0.05
        The significance level of the tests.

    Returns
    -------
    Comparison
    """
    if not is_dataframe(scores) or scores.empty or not scores.columns.is_unique:
        raise UserError(
            "scores must be a DataFrame with a row per table and a named column per variant."
        )
    for name, dtype in scores.dtypes.items():
        if dtype.kind not in "iuf":
            raise UserError(f"scores[{name!r}] is not numeric. Drop it, or make it the index.")
    if not scores.index.is_unique:
        raise UserError("scores.index has duplicates. Give each table one row, such as its mean.")
    metric = "score" if higher_is_better else "loss"
    results = [
        EvaluationResult(
            name=str(variant_name),
            params={"data": str(table_name)},
            metrics={metric: value},
            variant=str(variant_name),
        )
        for variant_name, column in scores.astype(float).items()
        for table_name, value in column.items()
    ]
    return Comparison(rank_variants(results, ComparisonSettings(metric, alpha)))


def _separate_target(X: Any, y: Any) -> tuple[Any, Any]:
    if not is_dataframe(X) or not isinstance(y, str | None):
        return X, y
    target_name = X.columns[-1] if y is None else y
    if target_name not in X.columns:
        raise make_unknown_name_error("column", target_name, map(str, X.columns))
    return X.drop(columns=target_name), X[target_name]


def _infer_task(y: Any) -> Task:
    values = np.asarray(y)
    if values.dtype.kind not in "iuf" or str(getattr(y, "dtype", "")) == "category":
        return "classification"
    if values.ndim == 2 and values.shape[1] > 1:
        return "regression"
    return infer_numeric_task(values)


def _expand_variants(
    variants: Mapping[str, Mapping[str, Any]], shared_settings: dict[str, Any]
) -> dict[str, Variant]:
    """Return, by name, each of `variants` with each combination of the swept `shared_settings`."""
    is_mapping = isinstance(variants, Mapping)
    if not is_mapping or not all(isinstance(value, Mapping) for value in variants.values()):
        raise UserError("variants maps names to settings, as in {'C4.5': {'recipe': 'c45'}}.")
    grid = {
        key: [value.item() if isinstance(value, np.generic) else value for value in values]
        for key, values in shared_settings.items()
        if isinstance(values, list | tuple | range | np.ndarray)
    }
    variants_by_name: dict[str, Variant] = {}
    for (prefix, variant_settings), values in product(variants.items(), product(*grid.values())):
        swept_settings = dict(zip(grid, values, strict=True))
        configs = _make_component_configs({**shared_settings, **variant_settings, **swept_settings})
        params = {key: _format_config(value) for key, value in swept_settings.items()}
        words = [
            text if key in VALUE_ONLY_KEYS else f"{key}={text}" for key, text in params.items()
        ]
        name = " ".join(filter(None, [str(prefix), *words]))
        if name in variants_by_name:
            raise UserError(f"Two variants are named {name!r}. Name them yourself, in variants.")
        variants_by_name[name] = Variant(configs, params | {"variant": str(prefix)})
    if len(variants_by_name) < 2:
        raise UserError("Give two variants or more, as in criterion=['gini', 'entropy'].")
    return variants_by_name


def _make_component_configs(settings: dict[str, Any]) -> dict[str, Any]:
    """Validate `settings`, and move those that name a stopping rule under the key `stopping`."""
    rule_names = [spec.name for spec in get_registry().list_specs("stopping_rule")]
    valid_keys = ["recipe", *COMPONENT_KEYS, *rule_names]
    for key in settings:
        if key not in valid_keys:
            raise make_unknown_name_error("role or stopping rule", key, valid_keys)
    configs = {key: value for key, value in settings.items() if key not in rule_names}
    if rules := {name: settings[name] for name in rule_names if name in settings}:
        stopping = configs.get("stopping") or []
        configs["stopping"] = [rules, *(stopping if isinstance(stopping, list) else [stopping])]
    validate_component_configs(**configs)
    return configs


def _format_config(config: Any) -> str:
    if not isinstance(config, Mapping):
        return str(getattr(config, "__name__", config))
    return " ".join(
        _format_config(value) if key == "name" else f"{_format_config(key)}={value}"
        for key, value in config.items()
    )
