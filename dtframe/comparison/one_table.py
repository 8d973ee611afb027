"""Ranking variants on one table, with paired t-tests over its folds."""

from collections import Counter

import numpy as np

from dtframe.comparison import verdict
from dtframe.comparison.metric_values import compute_finite_mean
from dtframe.comparison.multiple_testing import adjust_p_values, count_pairs, list_pairs
from dtframe.comparison.paired_results import PairedResults, VariantResults, find_complete_block
from dtframe.comparison.rank_tests import compute_ranks
from dtframe.comparison.ranking_table import RankingTable, Row
from dtframe.comparison.settings import ComparisonSettings, get_direction, is_unitless
from dtframe.comparison.t_test import CorrectedTTest, subtract_scores
from dtframe.comparison.verdict import format_score, join_names

MIN_EQUIVALENCE_PROBABILITY = 0.95


def rank_on_one_table(
    results: PairedResults, metric: str, extra_metrics: list[str], settings: ComparisonSettings
) -> RankingTable:
    """Rank and test the largest group of variants that share folds, and list the rest."""
    variants = results.variants
    paired_names, fold_keys = find_complete_block(
        {name: variant.results_by_folds for name, variant in variants.items()}
    )
    if len(paired_names) > 1:
        paired_variants = {name: variants[name].select_folds(fold_keys) for name in paired_names}
        ranked_variants = paired_variants
    else:
        paired_variants = {}
        ranked_variants = variants
    unranked_variants = {name: variants[name] for name in variants if name not in ranked_variants}

    rows = _make_rows(ranked_variants, metric, extra_metrics)
    for row in _make_rows(unranked_variants, metric, extra_metrics):
        del row["rank"]
        rows.append(row)
    ranking = RankingTable(
        metric=metric,
        alpha=settings.alpha,
        scope=results.table_name,
        evaluation_description=_describe_evaluation(ranked_variants),
        rows=rows,
        variants=paired_variants,
        rope=settings.resolve_rope(metric, rows[0][metric]),
    )
    if len(rows) == 1:
        ranking.variants = variants
        ranking.verdict = f"{rows[0]['variant']} has {metric} {format_score(rows[0][metric])}."
        return ranking

    if paired_variants:
        _test_pairs(ranking)
    if ranking.pairs:
        _write_verdict(ranking)
        _note_equivalent_variants(ranking)
    else:
        ranking.verdict = _describe_untested_ranking(ranking)
    if unranked_variants:
        names = join_names(list(unranked_variants))
        ranking.notes.append(f"Not ranked or tested, because their folds differ: {names}.")
    if metric.startswith("test_"):
        _note_selection_bias(ranking)
    return ranking


def _make_rows(
    variants: dict[str, VariantResults], metric: str, extra_metrics: list[str]
) -> list[Row]:
    """Return a row per variant, best first. Ties are ordered by leaf count, then by name."""
    if not variants:
        return []
    scores = np.array([variant.compute_mean(metric) for variant in variants.values()])
    mean_ranks = compute_ranks(-get_direction(metric) * scores)
    ranks = np.sort(mean_ranks).searchsorted(mean_ranks) + 1
    rows = []
    for (name, variant), rank, score in zip(variants.items(), ranks, scores, strict=True):
        fold_scores = variant.get_fold_values(metric)
        fold_scores = fold_scores[np.isfinite(fold_scores)]
        row: Row = {"rank": int(rank), "variant": name, metric: float(score)}
        row["sd"] = float(fold_scores.std(ddof=1)) if len(fold_scores) > 1 else np.nan
        row |= {extra_metric: variant.compute_mean(extra_metric) for extra_metric in extra_metrics}
        row["run_id"] = variant.first_result.run_id
        rows.append(row)
    return sorted(
        rows, key=lambda row: (row["rank"], np.nan_to_num(row.get("n_leaves", 0)), row["variant"])
    )


def _describe_evaluation(variants: dict[str, VariantResults]) -> str:
    results_by_folds = {
        key: results[0]
        for variant in variants.values()
        for key, results in variant.results_by_folds.items()
    }
    seed_counts = Counter(
        str(result.evaluation_description)
        for result in results_by_folds.values()
        if result.fold_metrics
    )
    return " and ".join(
        f"{description} with {seed_count} seeds" if seed_count > 1 else description
        for description, seed_count in seed_counts.items()
    )


def _test_pairs(ranking: RankingTable) -> None:
    variants = [ranking.variants[row["variant"]] for row in ranking.ranked_rows]
    scores = [variant.compute_pseudo_values(ranking.metric) for variant in variants]
    test_train_ratio = variants[0].test_train_ratio
    pairs = list_pairs(len(variants))
    tests = [
        CorrectedTTest.from_scores(scores[worse_index], scores[better_index], test_train_ratio)
        for better_index, worse_index in pairs
    ]
    p_values = np.array([test.p_value if test else np.nan for test in tests])
    adjusted_p_values = adjust_p_values(p_values, count_pairs(len(variants))).tolist()
    direction = get_direction(ranking.metric)
    for (better_index, worse_index), test, adjusted_p_value in zip(
        pairs, tests, adjusted_p_values, strict=True
    ):
        if test is None:
            continue
        lower_bound, upper_bound = test.compute_confidence_interval(ranking.alpha)
        statistics = {
            "difference": test.mean_difference,
            "low": lower_bound,
            "high": upper_bound,
            "t": test.statistic,
            "p": test.p_value,
            "p_holm": adjusted_p_value,
            "p_equivalent": test.compute_equivalence_probability(ranking.rope),
            "behind": adjusted_p_value < ranking.alpha and direction * test.mean_difference < 0,
        }
        ranking.add_pair(better_index, worse_index, statistics)


def _write_verdict(ranking: RankingTable) -> None:
    if ranking.metric.startswith("test_"):
        ranking.size_clause = _compare_leaf_counts(ranking)
    sentence = verdict.describe_ranking(ranking.metric, ranking.ranked_rows)
    ranking.verdict = f"{sentence}{ranking.size_clause}."


def _compare_leaf_counts(ranking: RankingTable) -> str:
    """Compare the smallest of the top variants with the best-ranked of the others."""
    rows = [ranking.rows[index] for index in verdict.select_size_candidates(ranking.ranked_rows)]
    rows = [row for row in rows if row.get("n_leaves", np.nan) > 0]
    if len(rows) < 2:
        return ""
    smaller_row = min(rows, key=lambda row: row["n_leaves"])
    larger_row = next(row for row in rows if row is not smaller_row)
    smaller_variant = ranking.variants[smaller_row["variant"]]
    larger_variant = ranking.variants[larger_row["variant"]]
    test = CorrectedTTest.from_scores(
        smaller_variant.get_fold_values("n_leaves"),
        larger_variant.get_fold_values("n_leaves"),
        smaller_variant.test_train_ratio,
    )
    return verdict.describe_size_difference(
        smaller_row["variant"],
        larger_row["variant"],
        leaf_ratio=smaller_row["n_leaves"] / larger_row["n_leaves"],
        is_significant=test is not None and test.p_value * count_pairs(len(rows)) < ranking.alpha,
    )


def _note_equivalent_variants(ranking: RankingTable) -> None:
    leader, *other_rows = ranking.ranked_rows
    names = [
        row["variant"]
        for row in other_rows
        if row.get("p_equivalent", 0) >= MIN_EQUIVALENCE_PROBABILITY
    ]
    if not names:
        return
    rope = f"{ranking.rope:.3g}" if is_unitless(ranking.metric) else format_score(ranking.rope)
    ranking.notes.append(
        f"Practically equivalent to {leader['variant']} (within {rope}, with a probability "
        f"of {MIN_EQUIVALENCE_PROBABILITY:.0%} or more): {join_names(names)}."
    )


def _describe_untested_ranking(ranking: RankingTable) -> str:
    if not ranking.variants:
        reason = "no two runs share their folds. Run the variants in one sweep"
    else:
        variant = next(iter(ranking.variants.values()))
        match len(variant.get_fold_values(ranking.metric)):
            case 0:
                reason = "the runs have no folds. Set evaluation=cv"
            case 1:
                reason = "one test set gives no estimate of variance. Set evaluation=cv"
            case _:
                reason = "the metric has no values per fold"
    leader_names = [row["variant"] for row in ranking.ranked_rows if row["rank"] == 1]
    return verdict.describe_untested_ranking(ranking.metric, leader_names, reason)


def _note_selection_bias(ranking: RankingTable) -> None:
    """Warn that the best score is optimistic, and give the nested score if there is one."""
    variant_count = len(ranking.ranked_rows)
    warning = f"The best of {variant_count:,} scores is optimistic, because of selection bias."
    inner_metric = ranking.metric.replace("test_", "inner_", 1)
    variants = ranking.variants.values()
    inner_scores = np.array([variant.get_fold_values(inner_metric) for variant in variants])
    nested_fold_mask = np.isfinite(inner_scores).all(axis=0)
    if not variants or not nested_fold_mask.any():
        if variant_count >= verdict.MIN_VARIANTS_FOR_BIAS_NOTE:
            ranking.notes.append(f"{warning} {verdict.NESTED_SELECTION_HINT}")
        return
    test_scores = np.array([variant.get_fold_values(ranking.metric) for variant in variants])
    ranking.nested_score = _compute_nested_score(
        get_direction(ranking.metric) * inner_scores[:, nested_fold_mask],
        test_scores[:, nested_fold_mask],
    )
    leader_name = ranking.rows[0]["variant"]
    leader_scores = ranking.variants[leader_name].get_fold_values(ranking.metric)
    leader_score = compute_finite_mean(leader_scores[nested_fold_mask])
    ranking.notes.append(
        f"{warning} Choosing by nested selection scores {format_score(ranking.nested_score)}, "
        f"against {format_score(leader_score)} for {leader_name} (means over the folds)."
    )


def _compute_nested_score(inner_scores: np.ndarray, test_scores: np.ndarray) -> float:
    """Return the mean test score of each fold's variant with the highest inner score.

    Both arrays have shape (variant, fold). Tied variants are averaged.
    """
    selection_mask = subtract_scores(inner_scores, inner_scores.max(axis=0)) == 0
    return compute_finite_mean(test_scores.mean(axis=0, where=selection_mask))
