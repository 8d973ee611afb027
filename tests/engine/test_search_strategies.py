"""Counting and sorted order give the same model."""

import os
import subprocess
import sys

import numpy as np
import pandas as pd
import pytest
from oracle import make_random_table

import dtframe
from dtframe.engine import tuning
from dtframe.engine.partition.encoded_columns import EncodedColumns
from dtframe.engine.search.scan.histograms import ThresholdCounter
from dtframe.serialization.saved_format import to_json
from dtframe.tabular.frames import make_table

pytestmark = pytest.mark.kernels


@dtframe.criterion(statistics=lambda rows: (rows.index % 3 == 0) - 0.5)
def statistic_contrast(split):
    left, right = split.statistics[:, 0] / split.rows
    return abs(left - right) - split.variances.sum(axis=(0, 1))


@dtframe.criterion
def guarded_row_count(split):
    try:
        return split.each_child(len).min(axis=0)
    except Exception:
        return np.zeros(len(split))


@dtframe.stopping_rule
def unbalanced_split(split):
    return split.fractions.min(axis=0) < 0.1


PARAMS = {
    "default": {},
    "row limit": {"min_samples_leaf": 4},
    "weight limit": {"min_weight_fraction_leaf": 0.03},
    "rule on candidates": {"stopping": [unbalanced_split]},
    "custom statistics": {"criterion": statistic_contrast, "max_depth": 5},
    "rows of children": {"criterion": guarded_row_count, "max_depth": 3},
    "multiway": {"splitter": "multiway"},
    "one against the rest": {"splitter": "one_vs_rest"},
    "fractional rows": {"splitter": "soft", "max_depth": 4, "min_samples_leaf": 3},
    "fractional missing values": {"missing": "fractional", "max_depth": 4},
    "surrogates": {"missing": "surrogate"},
    "leave one out": {"selector": "leave_one_out", "max_depth": 3},
    "chaid": {"recipe": "chaid"},
    "ctree": {"recipe": "ctree"},
    "forest": {"learner": "random_forest", "n_estimators": 3, "max_features": 2},
    "adaboost": {"learner": "adaboost", "n_estimators": 10},
    "boosting": {"learner": "gradient_boosting", "n_estimators": 3},
}

# Sorted order skips thresholds between class edges, and counting does not. These can tie there.
PIECEWISE_LINEAR_CRITERIA = [
    "misclassification",
    "goodness",
    "kolmogorov_smirnov",
    "youden",
    "positive_correctness",
]


def assert_strategies_agree(force_strategy, estimator, *training_data):
    saved_models = []
    for strategy in "counting", "sorted":
        force_strategy(strategy)
        saved_models.append(to_json(estimator.fit(*training_data).model_))
    assert saved_models[0] == saved_models[1]


@pytest.fixture
def count_calls(monkeypatch):
    """A list that grows whenever the engine counts."""
    calls = []
    iter_thresholds = ThresholdCounter.iter_thresholds

    def record_call(counter, capacity):
        calls.append(capacity)
        return iter_thresholds(counter, capacity)

    monkeypatch.setattr(ThresholdCounter, "iter_thresholds", record_call)
    return calls


@pytest.mark.parametrize("seed", range(6))
@pytest.mark.parametrize("task", ["classification", "regression"])
@pytest.mark.parametrize("params", PARAMS.values(), ids=PARAMS)
def test_strategies_give_identical_saved_models(force_strategy, params, task, seed):
    X, y, weights = make_random_table(seed, task, 200)
    make_estimator = dtframe.classifier if task == "classification" else dtframe.regressor
    assert_strategies_agree(force_strategy, make_estimator(**params), X, y, weights)


@pytest.mark.parametrize("seed", range(4))
@pytest.mark.parametrize("criterion", PIECEWISE_LINEAR_CRITERIA)
def test_strategies_resolve_runs_of_tied_thresholds_identically(force_strategy, criterion, seed):
    X, y, _ = make_random_table(seed, "classification", 300, n_classes=2)
    assert_strategies_agree(force_strategy, dtframe.TreeClassifier(criterion=criterion), X, y)


@pytest.mark.parametrize("task", ["classification", "regression"])
@pytest.mark.parametrize("extreme_weight", [0.0, 1e-300, 1e-10, 1e-6, 1e12])
def test_strategies_agree_with_extreme_weights(force_strategy, task, extreme_weight):
    X, y, _ = make_random_table(3, task, 300)
    weights = np.where(np.arange(300) % 4, 1.0, extreme_weight)
    make_estimator = dtframe.classifier if task == "classification" else dtframe.regressor
    assert_strategies_agree(force_strategy, make_estimator(), X, y, weights)


@pytest.mark.parametrize("class_count", [2, 7])
def test_strategies_with_thousands_of_distinct_values_agree(
    force_strategy, monkeypatch, class_count
):
    monkeypatch.setattr(tuning, "MIN_CELLS_TO_COMPACT_CLASSES", 0)
    X, y, weights = make_random_table(5, "classification", 9000, class_count)
    assert_strategies_agree(force_strategy, dtframe.TreeClassifier(), X, y, weights)


@pytest.mark.parametrize("strategy", ["counting", "sorted"])
def test_force_strategy_selects_that_strategy(force_strategy, count_calls, strategy):
    force_strategy(strategy)
    dtframe.TreeClassifier().fit(*make_random_table(1, "classification", 200))
    assert bool(count_calls) == (strategy == "counting")


@pytest.mark.parametrize(
    ("shape", "decimals", "is_counted"),
    [
        ((2000, 4), 0, True),
        ((2000, 4), 12, False),
        ((2000, 100), 0, True),
        ((2000, 100), 12, False),
        ((200, 4), 0, False),
    ],
)
def test_default_strategy_counts_large_tables_with_few_values(
    count_calls, shape, decimals, is_counted
):
    X = np.random.default_rng(0).normal(size=shape).round(decimals)
    dtframe.TreeClassifier().fit(X, X[:, 0] > X[:, 1])
    assert bool(count_calls) == is_counted


def test_counting_without_compilation_gives_the_same_tree():
    script = (
        "import dtframe, numpy as np;"
        "X = np.random.default_rng(0).integers(200, size=(1000, 2));"
        "print(dtframe.TreeClassifier().fit(X, X[:, 0] > X[:, 1]).to_text())"
    )
    interpreted, compiled = (
        subprocess.check_output(
            [sys.executable, "-c", script], env=os.environ | {"NUMBA_DISABLE_JIT": flag}
        )
        for flag in "10"
    )
    assert interpreted == compiled


@pytest.mark.parametrize("seed", range(4))
def test_value_codes_equal_ranks_of_unique_values(seed):
    rng = np.random.default_rng(seed)
    special_values = [0.0, -0.0, np.nan, -np.nan, 5e-324, -1e300, 1.0, np.nextafter(1, 2)]
    X = pd.DataFrame(
        {
            "special": rng.choice(special_values, 400),
            "at the limit": rng.permutation(400) % 100 * 1.0,
            "above the limit": rng.permutation(400) % 101 * 1.0,
            "wide": np.where(rng.random(400) < 0.1, np.nan, rng.normal(size=400)),
            "constant": 3.0,
        }
    )
    table = make_table(X, np.arange(400.0), "regression")
    value_codes = EncodedColumns(table).get_value_codes()
    for column_index, column in enumerate(table.values.T):
        _, expected_codes = np.unique(column, return_inverse=True)
        assert value_codes.codes[:, column_index].tolist() == expected_codes.tolist()
        np.testing.assert_array_equal(value_codes.get_values(column_index, expected_codes), column)
