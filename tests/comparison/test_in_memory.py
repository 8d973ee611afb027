"""`dtframe.compare`."""

import subprocess
import sys

import numpy as np
import pytest

import dtframe

FAST_SETTINGS = {"pruner": "none", "folds": 5}


@dtframe.criterion
def worst(split):
    left, right = split.proportions
    return -abs(left - right).sum(axis=0)


def test_compare_with_frame_and_function_names_the_winner():
    X, y = dtframe.load_table("iris")
    comparison = dtframe.compare(X.assign(kind=y), "kind", criterion=["gini", worst], max_depth=2)
    assert comparison.verdict.startswith("gini beats worst")
    assert {"n_leaves", "depth", "mean_path_length", "stability", "fit_seconds"} < set(
        comparison.table
    )
    assert comparison._repr_html_().count("<img") == 2


def test_compare_scores_equal_those_of_a_sweep(sweep):
    comparison = dtframe.compare(*dtframe.load_table("titanic"), criterion=["gini", "goodness"])
    logged_metrics = {
        run.data.params.get("criterion"): run.data.metrics for run in sweep.store.search_runs()
    }
    for row in comparison.table.itertuples():
        assert row.test_accuracy == logged_metrics[row.variant]["test_accuracy"]


def test_compare_imports_neither_mlflow_nor_hydra_and_writes_nothing(tmp_path):
    code = (
        "import sys, dtframe\n"
        "dtframe.compare(*dtframe.load_table('cpu'), max_depth=[1, 2], pruner='none').to_text()\n"
        "assert 'matplotlib' not in sys.modules\n"
        "dtframe.compare(*dtframe.load_table('cpu'), max_depth=[1, 2], pruner='none').to_html()\n"
        "assert not {'mlflow', 'hydra', 'omegaconf', 'scipy.stats'} & {*sys.modules}"
    )
    subprocess.run([sys.executable, "-c", code], cwd=tmp_path, check=True)
    assert not list(tmp_path.iterdir())


def test_compare_with_inapplicable_variant_skips_it_on_that_table():
    tables = {name: dtframe.load_table(name) for name in ("iris", "wine", "cpu")}
    comparison = dtframe.compare(
        tables, criterion=["variance", "entropy"], max_depth=2, **FAST_SETTINGS
    )
    assert [ranking.metric for ranking in comparison.rankings] == ["test_accuracy", "test_rmse"]
    assert "Skipped entropy on cpu" in comparison.to_text()


def test_nested_score_on_noise_is_at_chance_level():
    rng = np.random.default_rng(0)
    best_scores = []
    nested_scores = []
    for _ in range(10):
        X = rng.random((40, 6))
        y = np.arange(40) % 2
        grid = {"criterion": ["gini", "random"], "max_depth": [1, 2, 4], "max_features": [1, 6]}
        comparison = dtframe.compare(X, y, pruner="none", folds=3, inner=2, **grid)
        best_scores.append(comparison.table.test_accuracy[0])
        nested_scores.append(comparison.nested_score)
    assert np.mean(best_scores) > 0.58 and np.mean(nested_scores) == pytest.approx(0.5, abs=0.06)


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"criterion": "gini"}, "two variants or more"),
        ({"criterion": ["gini", "ginni"]}, "Did you mean 'gini'"),
        ({"criterion": ["gini", "gini"]}, "Two variants are named"),
        ({"max_dept": [1, 2]}, "Did you mean 'max_depth'"),
        ({"max_depth": [1, 2], "alpha": 5}, "between 0 and 1"),
        ({"max_depth": [1, 2], "metric": "test_acuracy"}, "Did you mean 'test_accuracy'"),
        ({"variants": ["gini", "entropy"]}, "maps names to settings"),
    ],
)
def test_compare_with_invalid_settings_names_the_cause(settings, message):
    with pytest.raises(dtframe.UserError, match=message):
        dtframe.compare(*dtframe.load_table("iris"), **FAST_SETTINGS, **settings)


def test_stability_of_trees_that_memorize_noise_is_low():
    rng = np.random.default_rng(0)
    comparison = dtframe.compare(
        rng.random((200, 8)), np.arange(200) % 2, max_depth=[30, 40], **FAST_SETTINGS
    )
    assert comparison.table.stability.max() < 0.7
