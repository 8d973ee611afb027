"""Rankings and verdicts from given fold scores."""

from dataclasses import replace

import numpy as np
import pytest

from dtframe.comparison.ranking import rank_variants
from dtframe.comparison.result import Comparison
from dtframe.comparison.settings import ComparisonSettings
from dtframe.errors import UserError

BASELINE = np.array([0.80, 0.82, 0.78, 0.85, 0.79, 0.81, 0.83, 0.77, 0.80, 0.84])
JITTER = np.array([1, -1, 2, -2, 0, 1, -1, 0, 2, -2]) / 100


def compare_results(results, **settings):
    return Comparison(rank_variants(results, ComparisonSettings(**settings)))


def test_verdict_names_tie_loser_and_smaller_tree(make_result):
    leaf_counts = np.arange(45, 55) + 0.5
    comparison = compare_results(
        [
            make_result("poor", BASELINE - 0.2 + JITTER, n_leaves=leaf_counts / 10),
            make_result("small", BASELINE - 0.001 + JITTER, n_leaves=leaf_counts * 0.82),
            make_result("gini", BASELINE, n_leaves=leaf_counts),
        ]
    )
    assert comparison.verdict == (
        "gini and small cannot be told apart; gini beats poor; "
        "small grows 18% fewer leaves than gini."
    )
    assert "optimistic" in comparison.to_text() and "evaluation.inner" in comparison.to_text()
    assert comparison.table.p_holm[1] == comparison.table.p[1] and len(comparison.pairs) == 3


def test_t_test_takes_test_train_ratio_from_folds(make_result):
    differences = np.array([0.02, 0.01, 0.03, 0, 0.04])
    runs = [make_result("a", BASELINE[:5] + differences), make_result("b", BASELINE[:5])]
    assert compare_results(runs).table.p[1] == pytest.approx(0.132, abs=5e-4)
    independent_runs = [replace(run, params=run.params | {"evaluation": "draws"}) for run in runs]
    assert compare_results(independent_runs).table.t[1] == pytest.approx(
        -differences.mean() / differences.std(ddof=1) * 5**0.5
    )


def test_verdict_on_error_metric_ranks_lowest_first_in_any_unit(make_result):
    for unit in (1e-9, 1, 1e9):
        errors = {"a": BASELINE + 0.3 + JITTER, "b": BASELINE, "c": BASELINE + 0.001 + JITTER / 10}
        comparison = compare_results(
            [
                make_result(name, values * unit, metric="test_rmse")
                for name, values in errors.items()
            ]
        )
        assert comparison.verdict == "b and c cannot be told apart; b beats a."
        assert "Practically equivalent to b" in comparison.to_text()


def test_results_with_different_folds_or_data_are_not_paired(make_result):
    unpaired = compare_results(
        [make_result("a", BASELINE), make_result("b", BASELINE - 0.3, folds="other")]
    )
    assert unpaired.pairs.empty and "no two runs share their folds" in unpaired.verdict
    assert compare_results(
        [make_result("a", BASELINE), make_result("b", BASELINE - 0.3, table="u")]
    ).pairs.empty
    mixed = compare_results(
        [
            make_result("odd", BASELINE + 0.1, folds="other"),
            make_result("a", BASELINE),
            make_result("b", BASELINE),
        ]
    )
    assert mixed.verdict == "a and b cannot be told apart."
    assert "their folds differ: odd" in mixed.to_text()
    unshared = [
        make_result(name, BASELINE + (name == "a"), f"t{table}", folds=name)
        for name in "ab"
        for table in range(9)
    ]
    assert compare_results(unshared).pairs.empty


def test_results_with_several_seeds_are_paired_by_fold(make_result):
    first = {"params": {"seed": "1"}, "folds": "g"}
    second = {"folds": "f"}
    runs = [make_result("a", BASELINE + 0.1, **first), make_result("b", BASELINE[::-1], **second)]
    runs += [make_result("a", BASELINE[::-1] + 0.1, **second), make_result("b", BASELINE, **first)]
    row = compare_results(runs).table.iloc[1]
    assert (row.low, row.high, row.p) == pytest.approx((-0.1, -0.1, 2**-19))


def test_verdict_on_one_test_set_tests_nothing(make_result):
    assert (
        "nothing is tested"
        in compare_results([make_result("a", [0.9]), make_result("b", [0.5])]).verdict
    )


def test_variants_of_different_sweeps_are_named_by_differing_params(make_result):
    def make_single_run(sweep, name, scores, **params):
        run = make_result(name, scores, params=params)
        return replace(run, sweep_id=sweep, fingerprint=sweep)

    comparison = compare_results(
        [
            make_single_run("4", "mine", BASELINE + 0.03),
            make_single_run("3", "mine", BASELINE + 0.1),
            make_single_run("2", "gini", BASELINE + 0.02, **{"stopping.max_depth": "3"}),
            make_single_run("1", "gini", BASELINE),
        ]
    )
    assert comparison.table.variant.tolist() == ["mine", "gini max_depth=3", "gini"]
    assert comparison.table.test_accuracy[0] == pytest.approx(BASELINE.mean() + 0.03)
    assert "1 older run" in comparison.to_text()


def test_several_tables_count_complete_variants_and_each_source_once(make_result):
    gains = {"a": 0.05, "b": 0}
    runs = [
        make_result(name, BASELINE + gain * (table + 1) / 9, f"t{table}")
        for name, gain in gains.items()
        for table in range(8)
    ]
    comparison = compare_results([*runs, make_result("partial", BASELINE + 0.1, "t0")])
    assert comparison.verdict == "Over 8 tables, a beats b."
    assert (comparison.table.losses[1], comparison.table.p[1]) == (8, 2 / 2**8)
    assert "lack some tables: partial" in comparison.to_text()
    versions = [replace(run, params=run.params | {"data.path": "one.csv"}) for run in runs]
    assert compare_results(versions).pairs.empty
    unbalanced_runs = [
        make_result("a", BASELINE),
        make_result("b", BASELINE),
        make_result("a", BASELINE, "u"),
    ]
    assert compare_results(unbalanced_runs).verdict == "On t, a and b cannot be told apart."


def test_classification_and_regression_tables_are_ranked_separately(make_result):
    runs = [make_result(name, BASELINE, "iris") for name in "ab"]
    runs += [
        make_result(name, BASELINE, table, metric="test_rmse", test_r2=BASELINE)
        for name in "ab"
        for table in "uv"
    ]
    assert [ranking.metric for ranking in compare_results(runs).rankings] == [
        "test_accuracy",
        "test_r2",
    ]
    with pytest.raises(UserError, match="Did you mean 'test_r2'"):
        compare_results(runs, metric="test_r3")


def test_nested_score_uses_variant_with_best_inner_score(make_result):
    comparison = compare_results(
        [
            make_result("a", [0.9, 0.9, 0.9], inner_accuracy=[0.8, 0.1, 0.5]),
            make_result("b", [0.1, 0.3, 0.5], inner_accuracy=[0.7, 0.2, 0.5]),
        ]
    )
    assert comparison.nested_score == pytest.approx((0.9 + 0.3 + 0.7) / 3)


@pytest.mark.parametrize(("variant_count", "table_count"), [(2, 1), (8, 1), (4, 12)])
def test_false_positive_rate_on_equal_variants_is_within_alpha(
    make_result, variant_count, table_count
):
    """Folds are as correlated as the corrected test assumes, which is where it is weakest."""
    rng = np.random.default_rng(0)
    winner_count = 0
    trial_count = 600 if table_count == 1 else 100
    for _ in range(trial_count):
        noise = rng.normal(size=(variant_count, table_count, 1)) + 3 * rng.normal(
            size=(variant_count, table_count, 10)
        )
        runs = [
            make_result(f"v{variant}", noise[variant, table], f"t{table}")
            for variant, table in np.ndindex(variant_count, table_count)
        ]
        winner_count += " beats " in compare_results(runs).verdict
    assert winner_count / trial_count <= 0.05 + 2 * np.sqrt(0.05 * 0.95 / trial_count)


def test_long_sweep_is_corrected_for_all_pairs(make_result):
    runs = [
        make_result(f"v{index}", BASELINE - index / 500 + JITTER * (index > 0))
        for index in range(100)
    ]
    comparison = compare_results(runs)
    assert len(comparison.pairs) == 99 and len(comparison.verdict) < 150
    assert comparison.pairs.p_holm.min() == pytest.approx(comparison.pairs.p.min() * 4950)
    assert "and 60 more" in comparison.to_text() and len(comparison.to_csv().splitlines()) == 101
