"""Forests and boosting against scikit-learn, YDF and XGBoost, with the same settings."""

import tracemalloc
from collections.abc import Iterator
from typing import Any

import numpy as np
from peers import check_installed, measure_isolated
from sklearn.ensemble import GradientBoostingClassifier, RandomForestClassifier
from tables import make_classification_table
from timing import BenchmarkRow, measure_seconds, run_cases
lazy from xgboost import XGBClassifier

import dtframe

TREE_COUNT = 20


def make_forest(tree_count: int = TREE_COUNT, n_jobs: int = 1) -> Any:
    return dtframe.classifier(
        "random_forest", n_estimators=tree_count, oob_score=False, n_jobs=n_jobs
    )


def measure_ydf_forest(X: np.ndarray, y: np.ndarray) -> float:
    result = measure_isolated(
        "ydf",
        X,
        y,
        learner="RandomForestLearner",
        num_trees=TREE_COUNT,
        max_depth=-1,
        min_examples=1,
        num_candidate_attributes=int(X.shape[1] ** 0.5),
        winner_take_all=False,
        compute_oob_performances=False,
    )
    return result["seconds"]


def benchmark_forests() -> Iterator[BenchmarkRow]:
    for row_count, column_count, target, ydf_target in (50_000, 20, 3, 2), (5000, 500, 1.5, None):
        X, y = make_classification_table(row_count, column_count)
        workload = f"forest of {TREE_COUNT}, {row_count:,} × {column_count}"
        seconds = measure_seconds(make_forest().fit, X, y)
        peer_seconds = measure_seconds(RandomForestClassifier(TREE_COUNT).fit, X, y, warm_up=False)
        yield BenchmarkRow(workload, "scikit-learn", seconds, peer_seconds, target)
        if check_installed("ydf"):
            yield BenchmarkRow(workload, "YDF", seconds, measure_ydf_forest(X, y), ydf_target)


def benchmark_boosting() -> Iterator[BenchmarkRow]:
    X, y = make_classification_table(50_000)
    params = {"n_estimators": TREE_COUNT, "max_depth": 3, "learning_rate": 0.1}
    seconds = measure_seconds(dtframe.classifier("gradient_boosting", **params).fit, X, y)
    peers = [("scikit-learn, exact", GradientBoostingClassifier(**params), 3)]
    if check_installed("xgboost"):
        xgboost_params = {"reg_lambda": 0, "min_child_weight": 0, "n_jobs": 1, **params}
        peers += [
            ("XGBoost, exact", XGBClassifier(tree_method="exact", **xgboost_params), None),
            ("XGBoost, histograms", XGBClassifier(tree_method="hist", **xgboost_params), None),
        ]
    workload = f"boosting, {TREE_COUNT} rounds of depth 3, 50,000 × 20"
    for peer_name, peer, target in peers:
        peer_seconds = measure_seconds(peer.fit, X, y, warm_up=False)
        yield BenchmarkRow(workload, peer_name, seconds, peer_seconds, target)


def benchmark_threads() -> Iterator[BenchmarkRow]:
    X, y = make_classification_table(50_000)
    parallel_seconds = measure_seconds(make_forest(2 * TREE_COUNT, n_jobs=2).fit, X, y)
    serial_seconds = measure_seconds(make_forest(2 * TREE_COUNT).fit, X, y)
    workload = f"forest of {2 * TREE_COUNT}, 50,000 × 20, two threads"
    yield BenchmarkRow(workload, "one thread", parallel_seconds, serial_seconds, 1.7)


def measure_working_megabytes(tree_count: int) -> float:
    """Return the peak memory minus the memory of the fitted forest."""
    model = make_forest(tree_count)
    tracemalloc.start()
    model.fit(*make_classification_table(50_000))
    retained_bytes, peak_bytes = tracemalloc.get_traced_memory()
    tracemalloc.stop()
    return (peak_bytes - retained_bytes) / 1e6


def benchmark_memory() -> Iterator[BenchmarkRow]:
    yield BenchmarkRow(
        f"forest of {2 * TREE_COUNT}, working memory",
        f"a forest of {TREE_COUNT // 2}",
        measure_working_megabytes(2 * TREE_COUNT),
        measure_working_megabytes(TREE_COUNT // 2),
        target=0.9,
        unit="MB",
    )


if __name__ == "__main__":
    run_cases(benchmark_forests, benchmark_boosting, benchmark_threads, benchmark_memory)
