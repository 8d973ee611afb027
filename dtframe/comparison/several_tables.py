"""Ranking variants on several tables, with each table as one observation."""

from dataclasses import dataclass

import numpy as np

from dtframe.comparison import verdict
from dtframe.comparison.metric_values import compute_finite_mean
from dtframe.comparison.multiple_testing import adjust_p_values, count_pairs, list_pairs
from dtframe.comparison.naming import group_by
from dtframe.comparison.one_table import rank_on_one_table
from dtframe.comparison.paired_results import PairedResults, find_complete_block
from dtframe.comparison.rank_tests import FriedmanTest, WilcoxonTest
from dtframe.comparison.ranking_table import RankingTable, Row
from dtframe.comparison.settings import (
    EXTERNAL_METRICS,
    ComparisonSettings,
    get_direction,
    is_unitless,
)
from dtframe.comparison.t_test import subtract_scores
from dtframe.comparison.verdict import format_p_value, format_score, join_names


@dataclass(frozen=True)
class PairTest:
    """The test of two variants, identified by their columns in the score matrix."""

    first_index: int
    second_index: int
    winner_index: int | None  # None if the difference is not significant
    statistics: Row  # of the second variant against the first


def rank_on_several_tables(
    tables: list[PairedResults], metric: str, extra_metrics: list[str], settings: ComparisonSettings
) -> RankingTable:
    """Rank and test the largest complete block of variants and tables."""
    table_rankings = [rank_on_one_table(table, metric, extra_metrics, settings) for table in tables]
    descriptions = {table_ranking.evaluation_description for table_ranking in table_rankings}
    ranking = RankingTable(
        metric=metric,
        alpha=settings.alpha,
        scope=f"{len(tables)} tables",
        evaluation_description=descriptions.pop() if len(descriptions) == 1 else "",
        rows=[],
        table_rankings=table_rankings,
    )
    rows_by_variant = _index_paired_rows(tables, table_rankings)
    names: list[str] = []
    table_indices: list[int] = []
    if any(rows_by_variant.values()):
        names, table_indices = find_complete_block(rows_by_variant)
    if len(rows_by_variant) == 1:
        ranking.verdict = f"{names[0]} is the only variant, so there is nothing to test."
        return ranking
    if len(names) < 2:
        ranking.verdict = (
            "No two variants share a table and its folds, so there is nothing to test."
        )
        return ranking

    # Versions of one table are averaged, so that each source counts once.
    sources = list(group_by(table_indices, lambda index: tables[index].source).values())
    variant_rows = [rows_by_variant[name] for name in names]
    metric_values = {
        metric_name: _average_by_source(variant_rows, sources, metric_name)
        for metric_name in (metric, *extra_metrics)
    }
    if len(table_indices) == 1:
        table_ranking = table_rankings[table_indices[0]]
        ranking.verdict = f"On {table_ranking.scope}, {table_ranking.verdict}"
    else:
        _rank_block(ranking, names, metric_values)

    if unranked_names := [name for name in rows_by_variant if name not in names]:
        ranking.notes.append(f"Not ranked, as they lack some tables: {join_names(unranked_names)}.")
    unused_names = [table.table_name for i, table in enumerate(tables) if i not in table_indices]
    if unused_names:
        ranking.notes.append(
            f"Not counted, as they lack some variants: {join_names(unused_names)}."
        )
    if 1 < len(sources) < len(table_indices):
        ranking.notes.append(
            f"Versions of a table count as one, which leaves {len(sources)} tables."
        )
    if metric.startswith("test_") and len(names) >= verdict.MIN_VARIANTS_FOR_BIAS_NOTE:
        ranking.notes.append(_describe_selection_bias(table_rankings))
    return ranking


def _index_paired_rows(
    tables: list[PairedResults], table_rankings: list[RankingTable]
) -> dict[str, dict[int, Row]]:
    """Return {variant name: {table index: row}} for the tables on which a variant was paired."""
    rows: dict[str, dict[int, Row]] = {name: {} for table in tables for name in table.variants}
    for table_index, ranking in enumerate(table_rankings):
        for row in ranking.ranked_rows:
            if row["variant"] in ranking.variants:
                rows[row["variant"]][table_index] = row
    return rows


def _average_by_source(
    variant_rows: list[dict[int, Row]], sources: list[list[int]], metric: str
) -> np.ndarray:
    """Return `metric` with shape (source, variant). A source is a list of table indices."""
    means = np.empty((len(sources), len(variant_rows)))
    for source_index, table_indices in enumerate(sources):
        for variant_index, rows in enumerate(variant_rows):
            values = (rows[table_index][metric] for table_index in table_indices)
            means[source_index, variant_index] = compute_finite_mean(values)
    return means


def _rank_block(
    ranking: RankingTable, names: list[str], metric_values: dict[str, np.ndarray]
) -> None:
    """Fill in the rows, tests and verdict. Each of `metric_values` has shape (table, variant)."""
    metric = ranking.metric
    losses = -get_direction(metric) * metric_values[metric]
    table_count = len(losses)
    friedman_test = FriedmanTest.from_losses(losses, ranking.alpha)
    order = np.lexsort((np.array(names), losses.mean(axis=0), friedman_test.mean_ranks))
    tests = []
    if table_count > 1:
        tests = _test_pairs(ranking, losses, order, friedman_test)
        order = order[_sort_winners_first(len(order), tests)]
        tests = _test_pairs(ranking, losses, order, friedman_test)

    mean_ranks = friedman_test.mean_ranks[order]
    ranks = _assign_ranks(mean_ranks, tests)
    for variant_index, rank, mean_rank in zip(order, ranks, mean_ranks, strict=True):
        row: Row = {"rank": rank, "variant": names[variant_index]}
        if table_count > 1:
            row["mean_rank"] = float(mean_rank)
        for metric_name, values in metric_values.items():
            row[metric_name] = compute_finite_mean(values[:, variant_index])
        ranking.rows.append(row)
    if table_count == 1:
        ranking.verdict = "These are versions of one table, so each has only its own verdict."
        return

    ranking.friedman_test = friedman_test
    for test in tests:
        statistics = test.statistics | {"behind": test.winner_index == test.first_index}
        ranking.add_pair(test.first_index, test.second_index, statistics)
    sentence = _describe_tests(ranking, friedman_test, table_count)
    if "n_leaves" in metric_values and metric.startswith("test_"):
        sentence += _compare_leaf_counts(ranking, metric_values["n_leaves"][:, order])
    ranking.verdict = f"Over {table_count} tables, {sentence}."


def _test_pairs(
    ranking: RankingTable, losses: np.ndarray, order: np.ndarray, friedman_test: FriedmanTest
) -> list[PairTest]:
    """Test pairs of the variants `order`; the indices in the result refer to `order`.

    With two variants, Wilcoxon's test decides. With more, Friedman's test must be significant, and
    so must Wilcoxon's after Holm's correction, or Nemenyi's. The signed rank sum always gives the
    direction, so Nemenyi's test counts only where it agrees.
    """
    losses = losses[:, order]
    mean_ranks = friedman_test.mean_ranks[order]
    pairs = list_pairs(len(order))
    improvements = [
        _compute_differences(ranking.metric, losses[:, first_index], losses[:, second_index])
        for first_index, second_index in pairs
    ]
    wilcoxon_tests = list(map(WilcoxonTest.from_differences, improvements))
    p_values = np.array([test.p_value for test in wilcoxon_tests])
    adjusted_p_values = adjust_p_values(p_values, count_pairs(len(order))).tolist()
    tests = []
    for pair, improvement, test, adjusted_p_value in zip(
        pairs, improvements, wilcoxon_tests, adjusted_p_values, strict=True
    ):
        better_index, worse_index = reversed(pair) if test.signed_rank_sum > 0 else pair
        is_significant = adjusted_p_value < ranking.alpha
        if len(order) > 2:
            rank_difference = mean_ranks[worse_index] - mean_ranks[better_index]
            is_significant |= rank_difference > friedman_test.critical_difference
            is_significant &= friedman_test.p_value < ranking.alpha
        statistics = {
            "wins": int((improvement > 0).sum()),
            "ties": int((improvement == 0).sum()),
            "losses": int((improvement < 0).sum()),
            "wilcoxon": test.statistic,
            "p": test.p_value,
            "p_holm": adjusted_p_value,
        }
        tests.append(PairTest(*pair, better_index if is_significant else None, statistics))
    return tests


def _compute_differences(metric: str, first: np.ndarray, second: np.ndarray) -> np.ndarray:
    """Return `first - second`; relative if `metric` has a unit, or large-valued tables dominate."""
    differences = subtract_scores(first, second)
    if is_unitless(metric) or metric in EXTERNAL_METRICS:
        return differences
    return differences / np.where(differences, abs(first) + abs(second), 1)


def _sort_winners_first(variant_count: int, tests: list[PairTest]) -> list[int]:
    """Return the variant indices in order, except that each follows the variants that beat it."""
    pending_indices = list(range(variant_count))
    winners_by_loser: dict[int, set[int]] = {index: set() for index in pending_indices}
    for test in tests:
        if test.winner_index == test.first_index:
            winners_by_loser[test.second_index].add(test.first_index)
        elif test.winner_index == test.second_index:
            winners_by_loser[test.first_index].add(test.second_index)
    order: list[int] = []
    while pending_indices:
        unbeaten = (i for i in pending_indices if winners_by_loser[i].isdisjoint(pending_indices))
        order.append(next(unbeaten, pending_indices[0]))  # pairwise wins can form a cycle
        pending_indices.remove(order[-1])
    return order


def _assign_ranks(mean_ranks: np.ndarray, tests: list[PairTest]) -> list[int]:
    """Number the variants from 1. Equal mean ranks share a number, unless one beats another."""
    wins = {
        (test.first_index, test.second_index)
        for test in tests
        if test.winner_index == test.first_index
    }
    ranks = []
    tie_start = 0
    for index, mean_rank in enumerate(mean_ranks):
        is_beaten = any((other_index, index) in wins for other_index in range(tie_start, index))
        if is_beaten or mean_rank != mean_ranks[tie_start]:
            tie_start = index
        ranks.append(tie_start + 1)
    return ranks


def _describe_tests(ranking: RankingTable, friedman_test: FriedmanTest, table_count: int) -> str:
    """Return the verdict's main clause, and add the notes on the tests to `ranking`."""
    sentence = verdict.describe_ranking(ranking.metric, ranking.rows)
    has_winner = any(row.get("behind") for row in ranking.rows)
    if len(ranking.rows) > 2:
        ranking.notes.append(
            f"Friedman's test: chi-square {friedman_test.statistic:.3f}, "
            f"p {format_p_value(friedman_test.p_value)}. Nemenyi's critical difference in mean "
            f"rank: {friedman_test.critical_difference:.2f}."
        )
        if not has_winner and friedman_test.p_value < ranking.alpha:
            sentence += ", though Friedman's test finds that not all are equal"
    min_p_value = 2.0 ** (1 - table_count)
    if not has_winner and min_p_value >= ranking.alpha:
        ranking.notes.append(
            f"With {table_count} tables, Wilcoxon's test cannot reach alpha={ranking.alpha:g}. "
            "See the verdict on each table."
        )
    return sentence


def _compare_leaf_counts(ranking: RankingTable, leaf_counts: np.ndarray) -> str:
    """Compare the smallest of the top variants with the best-ranked of the others.

    `leaf_counts` has shape (table, variant), in the order of `ranking.rows`.
    """
    log_leaf_counts = {
        index: np.log(leaf_counts[:, index])
        for index in verdict.select_size_candidates(ranking.rows)
        if (leaf_counts[:, index] > 0).all()
    }
    if len(log_leaf_counts) < 2:
        return ""
    smaller_index = min(log_leaf_counts, key=lambda index: log_leaf_counts[index].mean())
    larger_index = next(index for index in log_leaf_counts if index != smaller_index)
    log_ratios = subtract_scores(log_leaf_counts[smaller_index], log_leaf_counts[larger_index])
    test = WilcoxonTest.from_differences(log_ratios)
    adjusted_p_value = test.p_value * count_pairs(len(log_leaf_counts))
    return verdict.describe_size_difference(
        ranking.rows[smaller_index]["variant"],
        ranking.rows[larger_index]["variant"],
        leaf_ratio=np.exp(log_ratios.mean()),
        is_significant=adjusted_p_value < ranking.alpha and test.signed_rank_sum < 0,
    )


def _describe_selection_bias(table_rankings: list[RankingTable]) -> str:
    warning = "The best score on each table is optimistic, because of selection bias."
    nested_scores = [
        f"{ranking.scope} {format_score(ranking.nested_score)}"
        for ranking in table_rankings
        if ranking.nested_score is not None
    ]
    if not nested_scores:
        return f"{warning} {verdict.NESTED_SELECTION_HINT}"
    return f"{warning} Choosing by nested selection scores: {', '.join(nested_scores)}."
