"""Trees, forests and boosting on real tables, against scikit-learn, LightGBM, XGBoost and YDF.

    DTFRAME_TABLE_DIRECTORY=DIRECTORY python benchmarks/real_tables.py [CASE ...]

Each `.csv` or `.csv.gz` file in DIRECTORY is one table, whose last column is the target. Both sides
get the same array, with categories as integer codes, except in the case `categories`. Each workload
gives a row for the geometric means over the tables, and a row for the table with the lowest ratio.
"""

import os
import sys
from collections.abc import Callable, Iterable, Iterator
from dataclasses import replace
from functools import cache, partial
from pathlib import Path
from statistics import geometric_mean
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from growth import plain_gini
from peers import check_installed, measure_isolated
from sklearn import ensemble, tree
from timing import BenchmarkRow, measure_seconds, run_cases
lazy import lightgbm
lazy import xgboost

import dtframe
from dtframe.data.dataset import load
from dtframe.data.source import Source

DIRECTORY_VARIABLE = "DTFRAME_TABLE_DIRECTORY"
TREE_COUNT = 10
BOOSTING_PARAMS = {"n_estimators": 100, "max_depth": 6, "learning_rate": 0.1}


class RealTable(NamedTuple):
    name: str
    X: np.ndarray
    y: np.ndarray
    class_count: int  # 0 for regression
    categorical_mask: np.ndarray

    def make_model(self, learner: str | None = None, **params: Any) -> Any:
        make_estimator = dtframe.classifier if self.class_count else dtframe.regressor
        return make_estimator(learner, **params)

    def make_peer(self, module: Any, class_prefix: str, **params: Any) -> Any:
        class_suffix = "Classifier" if self.class_count else "Regressor"
        return getattr(module, class_prefix + class_suffix)(**params)


type Measurement = Callable[[RealTable], tuple[float, float]]  # dtframe's seconds, and the peer's


@cache
def load_tables() -> list[RealTable]:
    directory = Path(os.environ[DIRECTORY_VARIABLE]).expanduser()
    tables = []
    for path in sorted([*directory.glob("*.csv"), *directory.glob("*.csv.gz")]):
        table = load(Source(path=str(path))).table
        class_count = len(table.schema.target.classes)
        tables.append(
            RealTable(
                name=path.name.partition(".")[0],
                X=np.ascontiguousarray(table.values),
                y=table.y if class_count else table.y[:, 0],
                class_count=class_count,
                categorical_mask=np.array(
                    [column.kind == "categorical" for column in table.schema.columns]
                ),
            )
        )
    return tables


def compare_on_tables(
    workload: str,
    peer_name: str,
    measure: Measurement,
    target: float | None,
    tables: Iterable[RealTable] | None = None,
    lists_all_tables: bool = False,
) -> Iterator[BenchmarkRow]:
    rows = [
        BenchmarkRow(table.name, peer_name, *measure(table))
        for table in (load_tables() if tables is None else tables)
    ]
    if not rows:
        return
    yield BenchmarkRow(
        f"{workload}, geometric mean of {len(rows)}",
        peer_name,
        geometric_mean(row.dtframe_value for row in rows),
        geometric_mean(row.peer_value for row in rows),
        target,
    )
    rows.sort(key=lambda row: row.ratio)
    for row in rows if lists_all_tables else rows[:1]:
        label = row.workload if lists_all_tables else f"lowest: {row.workload}"
        yield replace(row, workload=f"{workload}, {label}")


def measure_fits(table: RealTable, model: Any, peer: Any) -> tuple[float, float]:
    peer_seconds = measure_seconds(peer.fit, table.X, table.y, warm_up=False)
    return measure_seconds(model.fit, table.X, table.y, warm_up=False), peer_seconds


def measure_tree(table: RealTable, criterion: Any = None, **params: Any) -> tuple[float, float]:
    model = table.make_model(criterion=criterion, **params)
    return measure_fits(table, model, table.make_peer(tree, "DecisionTree", **params))


def benchmark_trees() -> Iterator[BenchmarkRow]:
    yield from compare_on_tables(
        "full tree", "scikit-learn", measure_tree, 6, lists_all_tables=True
    )
    yield from compare_on_tables("depth 6", "scikit-learn", partial(measure_tree, max_depth=6), 6)
    yield from compare_on_tables(
        "a user's NumPy impurity",
        "scikit-learn's Gini",
        partial(measure_tree, criterion=plain_gini),
        target=3,
        tables=[table for table in load_tables() if table.class_count],
    )


def benchmark_categories() -> Iterator[BenchmarkRow]:
    def measure(table: RealTable) -> tuple[float, float]:
        frame = pd.DataFrame(table.X).add_prefix("x")
        frame = frame.astype(dict.fromkeys(frame.columns[table.categorical_mask], "category"))
        peer = table.make_peer(tree, "DecisionTree", categorical_features="from_dtype")
        return measure_fits(table._replace(X=frame), table.make_model(), peer)

    # scikit-learn supports categories only for regression and for two classes.
    tables = [
        table for table in load_tables() if table.categorical_mask.any() and table.class_count <= 2
    ]
    yield from compare_on_tables("full tree, native categories", "scikit-learn", measure, 3, tables)


def benchmark_forests() -> Iterator[BenchmarkRow]:
    def make_forests(table: RealTable, learner: str, peer_prefix: str) -> tuple[Any, Any]:
        model = table.make_model(learner, n_estimators=TREE_COUNT, oob_score=False)
        return model, table.make_peer(ensemble, peer_prefix, n_estimators=TREE_COUNT)

    def measure_fit(learner: str, peer_prefix: str, table: RealTable) -> tuple[float, float]:
        return measure_fits(table, *make_forests(table, learner, peer_prefix))

    def measure_prediction(table: RealTable) -> tuple[float, float]:
        model, peer = make_forests(table, "random_forest", "RandomForest")
        model.fit(table.X[::2], table.y[::2])
        peer.fit(table.X[::2], table.y[::2])
        test_rows = table.X[1::2].copy()
        return measure_seconds(model.predict, test_rows), measure_seconds(peer.predict, test_rows)

    for workload, measure, target in (
        (
            f"random forest of {TREE_COUNT}",
            partial(measure_fit, "random_forest", "RandomForest"),
            6,
        ),
        (f"{TREE_COUNT} extra trees", partial(measure_fit, "extra_trees", "ExtraTrees"), 6),
        ("forest prediction", measure_prediction, 4),
    ):
        yield from compare_on_tables(workload, "scikit-learn", measure, target)


def benchmark_boosting() -> Iterator[BenchmarkRow]:
    """dtframe's splits are exact, and the peers' use 255 bins. Test scores are not compared."""

    @cache
    def measure_model(name: str) -> float:
        table = tables[name]
        model = table.make_model("gradient_boosting", **BOOSTING_PARAMS)
        return measure_seconds(model.fit, table.X, table.y, warm_up=False)

    def measure(module: Any, prefix: str, params: Any, table: RealTable) -> tuple[float, float]:
        peer = table.make_peer(module, prefix, n_jobs=1, **BOOSTING_PARAMS, **params)
        return measure_model(table.name), measure_seconds(peer.fit, table.X, table.y, warm_up=False)

    tables = {table.name: table for table in load_tables() if table.class_count <= 2}
    workload = "boosting, 100 rounds of depth 6"
    if check_installed("lightgbm"):
        measure_lightgbm = partial(measure, lightgbm, "LGBM", {"num_leaves": 64, "verbose": -1})
        yield from compare_on_tables(workload, "LightGBM", measure_lightgbm, 2, tables.values())
    if check_installed("xgboost"):
        measure_xgboost = partial(measure, xgboost, "XGB", {"tree_method": "hist"})
        yield from compare_on_tables(workload, "XGBoost", measure_xgboost, 2, tables.values())


def benchmark_ydf() -> Iterator[BenchmarkRow]:
    def measure(table: RealTable) -> tuple[float, float]:
        options = {"max_depth": -1, "min_examples": 1, "validation_ratio": 0.0}
        result = measure_isolated("ydf", table.X, table.y, learner="CartLearner", **options)
        return measure_seconds(table.make_model().fit, table.X, table.y), result["seconds"]

    if check_installed("ydf"):
        tables = [table for table in load_tables() if table.class_count]
        yield from compare_on_tables("full tree, classification", "YDF's CART", measure, 2, tables)


if __name__ == "__main__":
    if DIRECTORY_VARIABLE in os.environ:
        for real_table in load_tables():  # compile the kernels before anything is timed
            for learner_name in "tree", "random_forest", "extra_trees":
                params = {} if learner_name == "tree" else {"n_estimators": 1}
                real_table.make_model(learner_name, **params).fit(real_table.X, real_table.y)
        run_cases(
            benchmark_trees,
            benchmark_categories,
            benchmark_forests,
            benchmark_boosting,
            benchmark_ydf,
        )
    else:
        print(f"Skipping the real tables: {DIRECTORY_VARIABLE} is not set.", file=sys.stderr)
