"""One exact tree, against scikit-learn's with the same settings, and against YDF and XGBoost.

python benchmarks/growth.py [CASE ...]
"""

import tracemalloc
from collections.abc import Iterator
from functools import cache
from typing import Any

import numpy as np
import pandas as pd
from peers import check_installed, measure_isolated
from sklearn import datasets
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder
from sklearn.tree import DecisionTreeClassifier, DecisionTreeRegressor
from tables import make_classification_table, make_regression_table
from timing import BenchmarkRow, measure_seconds, run_cases
lazy from xgboost import XGBClassifier

import dtframe
from dtframe import TreeClassifier, TreeRegressor
from dtframe.serialization.saved_format import from_json, to_json

LARGE_SHAPE = "200,000 × 20"


def compare_fit(
    workload: str, target: float | None, *data: Any, is_regression: bool = False, **params: Any
) -> BenchmarkRow:
    """Time `fit(*data)` of dtframe's and scikit-learn's tree with the same `params`."""
    model = TreeRegressor(**params) if is_regression else TreeClassifier(**params)
    peer = DecisionTreeRegressor(**params) if is_regression else DecisionTreeClassifier(**params)
    peer_seconds = measure_seconds(peer.fit, *data, warm_up=False)
    seconds = measure_seconds(model.fit, *data)
    return BenchmarkRow(workload, "scikit-learn", seconds, peer_seconds, target)


@cache
def measure_ydf_cart(max_depth: int | None) -> float:
    """The tree is unpruned, with no limit but depth. YDF counts the root as a level."""
    result = measure_isolated(
        "ydf",
        *make_classification_table(),
        learner="CartLearner",
        max_depth=max_depth + 1 if max_depth else -1,
        min_examples=1,
        validation_ratio=0.0,
    )
    return result["seconds"]


@dtframe.impurity
def plain_gini(p: np.ndarray) -> np.ndarray:
    return 1 - (p**2).sum(axis=0)


def benchmark_headline() -> Iterator[BenchmarkRow]:
    X, y = make_classification_table()
    peer_seconds = measure_seconds(DecisionTreeClassifier().fit, X, y, warm_up=False)
    targets = {"gini": 10, "entropy": 10, "goodness": 4, plain_gini: 4, "positive_correctness": 1}
    for criterion, target in targets.items():
        seconds = measure_seconds(TreeClassifier(criterion=criterion).fit, X, y)
        name = criterion if isinstance(criterion, str) else "a user's NumPy impurity, no flags"
        workload = f"{LARGE_SHAPE}, {name}"
        yield BenchmarkRow(workload, "scikit-learn's Gini", seconds, peer_seconds, target)
        if criterion in ("gini", "entropy") and check_installed("ydf"):
            yield BenchmarkRow(workload, "YDF's CART", seconds, measure_ydf_cart(None), 3)


def benchmark_regression() -> Iterator[BenchmarkRow]:
    yield compare_fit(f"{LARGE_SHAPE}, regression", 4, *make_regression_table(), is_regression=True)
    X, y = make_regression_table(20_000)
    for criterion in "absolute_error", "poisson":
        workload = f"20,000 × 20, {criterion}"
        yield compare_fit(workload, None, X, abs(y), is_regression=True, criterion=criterion)


def benchmark_table_types() -> Iterator[BenchmarkRow]:
    X, y = make_classification_table()
    rng = np.random.default_rng(0)
    yield compare_fit(f"{LARGE_SHAPE}, weights", 5, X, y, rng.random(len(y)) + 0.5)
    incomplete_X = np.where(rng.random(X.shape) < 0.1, np.nan, X)
    yield compare_fit(f"{LARGE_SHAPE}, 10% missing values", 5, incomplete_X, y)
    yield compare_fit(f"{LARGE_SHAPE}, 7 values per column", 2, X.round().clip(-3, 3), y)
    for class_count in 6, 10:
        table = make_classification_table(50_000, 30, class_count)
        yield compare_fit(f"50,000 × 30, {class_count} classes", 3, *table)
    yield compare_fit("1,000 × 3,000", 3, *make_classification_table(1000, 3000))


def benchmark_categories() -> Iterator[BenchmarkRow]:
    X, y = make_classification_table(100_000)
    rng = np.random.default_rng(0)
    categories = np.array(list("abcdefghijkl"))
    frame = pd.DataFrame()
    for index, column in enumerate(X.T):
        frame[f"x{index}"] = rng.permutation(categories)[pd.qcut(column, 12, labels=False)]
    pipeline = make_pipeline(OneHotEncoder(sparse_output=False), DecisionTreeClassifier())
    seconds = measure_seconds(TreeClassifier().fit, frame, y)
    peer_seconds = measure_seconds(pipeline.fit, frame, y, warm_up=False)
    workload = "100,000 × 20 text columns of 12 categories"
    yield BenchmarkRow(workload, "scikit-learn, one-hot", seconds, peer_seconds, 5)


def benchmark_small() -> Iterator[BenchmarkRow]:
    yield compare_fit("digits, 1,797 × 64", 2, *datasets.load_digits(return_X_y=True))
    iris = datasets.load_iris(return_X_y=True, as_frame=True)
    yield compare_fit("iris, a 150-row DataFrame", 1, *iris)
    yield compare_fit(
        "breast cancer, 569 × 30", None, *datasets.load_breast_cancer(return_X_y=True)
    )


def benchmark_shallow() -> Iterator[BenchmarkRow]:
    X, y = make_classification_table()
    for depth in 3, 8:
        workload = f"{LARGE_SHAPE}, depth {depth}"
        row = compare_fit(workload, 5, X, y, max_depth=depth)
        yield row
        if check_installed("ydf"):
            yield BenchmarkRow(
                workload, "YDF's CART", row.dtframe_value, measure_ydf_cart(depth), 1
            )
        if check_installed("xgboost"):
            peer = XGBClassifier(n_estimators=1, tree_method="exact", max_depth=depth, n_jobs=1)
            peer_seconds = measure_seconds(peer.fit, X, y, warm_up=False)
            yield BenchmarkRow(workload, "XGBoost, exact", row.dtframe_value, peer_seconds, 1)


def benchmark_pruning() -> Iterator[BenchmarkRow]:
    """The peer evaluates 30 values of alpha; dtframe evaluates all."""
    X, y = make_classification_table(5000)

    def run_grid_search() -> None:
        alphas = DecisionTreeClassifier().cost_complexity_pruning_path(X, y).ccp_alphas.clip(0)
        grid = {"ccp_alpha": np.quantile(alphas, np.linspace(0, 1, 30))}
        GridSearchCV(DecisionTreeClassifier(), grid, cv=5).fit(X, y)

    model = TreeClassifier(pruner={"name": "cost_complexity", "folds": 5})
    seconds = measure_seconds(model.fit, X, y)
    peer_seconds = measure_seconds(run_grid_search, warm_up=False)
    workload = "5,000 × 20, pruning by 5-fold CV"
    yield BenchmarkRow(workload, "grid search on 30 alphas", seconds, peer_seconds, 20)


def benchmark_prediction() -> Iterator[BenchmarkRow]:
    X, y = make_classification_table()
    frame = pd.DataFrame(X).add_prefix("x")
    model = TreeClassifier().fit(X[:100_000], y[:100_000])
    array_peer = DecisionTreeClassifier().fit(X[:100_000], y[:100_000])
    frame_peer = DecisionTreeClassifier().fit(frame[:100_000], y[:100_000])
    for description, rows, peer, target in [
        ("100,000 rows", X[100_000:], array_peer, 2),
        ("one row", X[-1:], array_peer, 1),
        ("one row of a DataFrame", frame[-1:], frame_peer, 1),
    ]:
        seconds = measure_seconds(model.predict, rows)
        peer_seconds = measure_seconds(peer.predict, rows)
        yield BenchmarkRow(
            f"predicting {description}", "scikit-learn", seconds, peer_seconds, target
        )


def measure_peak_megabytes(model: Any, X: np.ndarray, y: np.ndarray) -> float:
    """This counts NumPy arrays and Python objects. Kernels allocate at most one column more."""
    model.fit(X[:5000], y[:5000])
    tracemalloc.start()
    model.fit(X, y)
    _, peak_bytes = tracemalloc.get_traced_memory()
    tracemalloc.stop()
    return peak_bytes / 1e6


def benchmark_memory() -> Iterator[BenchmarkRow]:
    for name, model, (X, y) in (
        ("gini", TreeClassifier(), make_classification_table()),
        ("regression", TreeRegressor(), make_regression_table()),
    ):
        megabytes = measure_peak_megabytes(model, X, y)
        workload = f"{LARGE_SHAPE}, {name}, peak memory"
        yield BenchmarkRow(workload, "4 times the table", megabytes, 4 * X.nbytes / 1e6, 1, "MB")


def benchmark_scaling() -> Iterator[BenchmarkRow]:
    X, y = make_classification_table(2_000_000)
    subset = X[:200_000], y[:200_000]
    serial_model = TreeClassifier()
    parallel_model = TreeClassifier(n_jobs=2)
    subset_seconds = measure_seconds(serial_model.fit, *subset)
    parallel_seconds = measure_seconds(parallel_model.fit, *subset)
    yield BenchmarkRow(
        f"{LARGE_SHAPE}, two threads", "one thread", parallel_seconds, subset_seconds, 1.6
    )
    seconds = measure_seconds(serial_model.fit, X, y, warm_up=False)
    parallel_seconds = measure_seconds(parallel_model.fit, X, y, warm_up=False)
    yield BenchmarkRow("2,000,000 × 20, two threads", "one thread", parallel_seconds, seconds, 1.6)
    yield BenchmarkRow("2,000,000 × 20", "15 times a tenth of it", seconds, 15 * subset_seconds, 1)
    yield BenchmarkRow(
        "2,000,000 × 20, peak memory",
        "10 times a tenth of it",
        measure_peak_megabytes(serial_model, X, y),
        10 * measure_peak_megabytes(serial_model, *subset),
        target=1,
        unit="MB",
    )


def benchmark_tree_size() -> Iterator[BenchmarkRow]:
    """An operation on a fitted tree should take time linear in its number of nodes."""
    large_model = TreeRegressor().fit(*make_regression_table(30_000))
    small_model = TreeRegressor().fit(*make_regression_table(3000))
    pruner = dtframe.resolve("regression", pruner={"alpha": 0.001}).pruner
    operations = {
        "pruning": lambda model: pruner(tree=model.tree_, regrow=None),
        "saving and loading": lambda model: from_json(to_json(model.tree_)),
        "exporting as SQL": lambda model: model.to_sql(),
    }
    for name, operation in operations.items():
        seconds = measure_seconds(operation, large_model)
        limit_seconds = 15 * measure_seconds(operation, small_model)
        yield BenchmarkRow(
            f"{name}, 60,000 nodes", "15 times 6,000 nodes", seconds, limit_seconds, 1
        )


if __name__ == "__main__":
    run_cases(
        benchmark_headline,
        benchmark_regression,
        benchmark_table_types,
        benchmark_categories,
        benchmark_small,
        benchmark_shallow,
        benchmark_pruning,
        benchmark_prediction,
        benchmark_memory,
        benchmark_scaling,
        benchmark_tree_size,
    )
