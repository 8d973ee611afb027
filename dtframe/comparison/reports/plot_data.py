"""Which plots a ranking allows, and their data."""

from functools import partial

import numpy as np

from dtframe.comparison.naming import describe_differences, get_model_params, group_by
from dtframe.comparison.ranking_table import RankingTable, Row
from dtframe.comparison.reports import plots
from dtframe.export.formatting import format_label
from dtframe.plotting.background import PlotTask

MAX_NAMED_VARIANTS = 30
MAX_NAME_LENGTH = 40
MAX_CURVES = 6
MIN_CURVE_POINTS = 3


def prepare_plots(ranking: RankingTable) -> dict[str, PlotTask]:
    """Return a function that draws each applicable plot, by the plot's name."""
    tasks = {
        "critical_difference": _prepare_critical_difference(ranking),
        "differences": _prepare_differences(ranking),
        "curve": _prepare_curves(ranking),
        "score_against_size": _prepare_score_against_size(ranking),
    }
    return {name: task for name, task in tasks.items() if task is not None}


def _prepare_critical_difference(ranking: RankingTable) -> PlotTask | None:
    if ranking.friedman_test is None:
        return None
    rows = sorted(ranking.rows[:MAX_NAMED_VARIANTS], key=lambda row: row["mean_rank"])
    mean_ranks = [(_format_name(row), row["mean_rank"]) for row in rows]
    critical_difference = ranking.friedman_test.critical_difference
    return partial(plots.plot_critical_difference, mean_ranks, critical_difference)


def _prepare_differences(ranking: RankingTable) -> PlotTask | None:
    intervals = [
        plots.Interval(_format_name(row), row["difference"], row["low"], row["high"], row["behind"])
        for row in ranking.rows
        if "difference" in row
    ]
    if not intervals:
        return None
    return partial(
        plots.plot_differences,
        intervals[:MAX_NAMED_VARIANTS],
        leader_name=_format_name(ranking.rows[0]),
        metric=ranking.metric,
        rope=ranking.rope,
        alpha=ranking.alpha,
    )


def _prepare_score_against_size(ranking: RankingTable) -> PlotTask | None:
    rows = [row for row in ranking.ranked_rows if row.get("n_leaves", np.nan) > 0]
    if len(rows) < 2 or ranking.metric == "n_leaves":
        return None
    points = [
        plots.SizePoint(
            name=_format_name(row) if index < MAX_NAMED_VARIANTS else "",
            leaf_count=row["n_leaves"],
            score=row[ranking.metric],
            is_beaten=row.get("behind", False),
        )
        for index, row in enumerate(rows)
    ]
    return partial(plots.plot_score_against_size, points, ranking.metric)


def _prepare_curves(ranking: RankingTable) -> PlotTask | None:
    """The x axis is the numeric parameter with the most values; the others define the curves."""
    variants = list(ranking.variants.values())
    param_sets = [get_model_params(variant.first_result) for variant in variants]
    values_by_key = {}
    for key in param_sets[0] if param_sets else ():
        values = [_parse_number(params.get(key)) for params in param_sets]
        if np.isfinite(values).all() and len(set(values)) >= MIN_CURVE_POINTS:
            values_by_key[key] = values
    if not values_by_key:
        return None
    x_key, x_values = max(values_by_key.items(), key=lambda item: len(set(item[1])))
    for params in param_sets:
        del params[x_key]
    curve_names = describe_differences(param_sets)
    indices_by_curve = group_by(np.argsort(x_values).tolist(), curve_names.__getitem__)
    training_metric = ranking.metric.replace("test_", "train_", 1)
    curves = []
    for color_index, (name, indices) in enumerate(list(indices_by_curve.items())[:MAX_CURVES], 1):
        for metric in dict.fromkeys([ranking.metric, training_metric]):
            scores = [variants[index].compute_mean(metric) for index in indices]
            if np.isfinite(scores).any():
                label = format_label(f"{name} {metric}".strip(), MAX_NAME_LENGTH)
                parameter_values = [x_values[index] for index in indices]
                is_training_score = metric != ranking.metric
                curves.append(
                    plots.Curve(label, color_index, is_training_score, parameter_values, scores)
                )
    return partial(plots.plot_curves, curves, x_key)


def _format_name(row: Row) -> str:
    return format_label(row["variant"], MAX_NAME_LENGTH)


def _parse_number(text: str | None) -> float:
    try:
        return float(text or "nan")
    except ValueError:
        return np.nan
