"""From evaluation results to one ranking per metric."""

from collections.abc import Sequence
from fnmatch import fnmatchcase

import numpy as np

from dtframe.comparison.metric_values import get_metric_value, list_metrics
from dtframe.comparison.naming import group_by
from dtframe.comparison.one_table import rank_on_one_table
from dtframe.comparison.paired_results import pair_results
from dtframe.comparison.ranking_table import RankingTable
from dtframe.comparison.settings import ComparisonSettings
from dtframe.comparison.several_tables import rank_on_several_tables
from dtframe.errors import UserError, make_unknown_name_error
from dtframe.evaluation.result import EvaluationResult
from dtframe.tabular.messages import format_count


def rank_variants(
    results: Sequence[EvaluationResult], settings: ComparisonSettings
) -> list[RankingTable]:
    """Rank `results` by `settings.metric`, or else separately for each primary metric."""
    available_metrics = list_metrics(results)
    requested_metric = settings.metric
    if requested_metric is not None and requested_metric not in available_metrics:
        if f"test_{requested_metric}" not in available_metrics:
            raise make_unknown_name_error("metric", requested_metric, sorted(available_metrics))
        requested_metric = f"test_{requested_metric}"

    rankings = []
    groups = group_by(results, lambda result: requested_metric or result.primary_metric)
    for metric, group in groups.items():
        scored_results = [run for run in group if np.isfinite(get_metric_value(run, metric))]
        if not scored_results:
            continue
        ranking = _rank_by_metric(scored_results, metric, settings)
        if unscored_count := len(group) - len(scored_results):
            ranking.notes.append(
                f"Left out for lack of {metric}: {format_count(unscored_count, 'run')}."
            )
        rankings.append(ranking)
    if not rankings:
        names = ", ".join(sorted(available_metrics))
        raise UserError(f"These runs have no default metric. Set metric to one of: {names}")
    return rankings


def _rank_by_metric(
    results: list[EvaluationResult], metric: str, settings: ComparisonSettings
) -> RankingTable:
    tables = pair_results(results)
    has_mixed_units = len(tables) > 1 and metric == "test_rmse" and settings.metric is None
    if has_mixed_units and all("test_r2" in result.metrics for result in results):
        metric = "test_r2"  # it orders the variants on a table as RMSE does, and can be averaged
    extra_metrics = settings.select_extra_metrics(metric, list_metrics(results))
    if len(tables) == 1:
        ranking = rank_on_one_table(tables[0], metric, extra_metrics, settings)
    else:
        ranking = rank_on_several_tables(tables, metric, extra_metrics, settings)
    for pattern in settings.show_patterns:
        if not any(fnmatchcase(name, pattern) for name in (metric, *extra_metrics)):
            ranking.notes.append(f"No metric of these runs matches {pattern!r}, so none is shown.")
    if outdated_count := sum(table.outdated_count for table in tables):
        ranking.notes.append(
            f"Left out: {format_count(outdated_count, 'older run')} with the same settings as a "
            "newer one, but different code."
        )
    return ranking
