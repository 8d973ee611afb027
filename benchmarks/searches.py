"""The searches against pystreed and R's earth, and against three seconds for 1,000 x 20.

    python benchmarks/searches.py [optimal] [mars] [defaults]

Each side is timed on a whole fit, on one thread, with its table already in memory.
"""

import subprocess
import tempfile
from pathlib import Path

import numpy as np
import pandas as pd
from peers import check_installed, measure_isolated
from sklearn.datasets import make_classification, make_friedman1
from timing import BenchmarkRow, measure_seconds, run_cases

import dtframe

EARTH_SCRIPT = """
    suppressMessages(library(earth))
    rows <- as.matrix(read.csv(commandArgs(TRUE)[1], header = FALSE))
    x <- rows[, -1]; y <- rows[, 1]; degree <- as.integer(commandArgs(TRUE)[2])
    times <- sapply(1:3, function(i) system.time(fit <<- earth(x, y, degree = degree))[["elapsed"]])
    cat(min(times), fit$gcv)
"""


def generate_binary_tables():
    for name in "vote", "soybean":
        X, y = dtframe.load_table(name)
        complete_mask = X.notna().all(axis=1)
        indicators = [
            pd.get_dummies(column, drop_first=column.nunique() < 3)
            for _, column in X[complete_mask].astype(str).items()
        ]
        class_indices, _ = pd.factorize(y[complete_mask])
        yield name, np.hstack(indicators).astype(np.int32), class_indices
    for row_count, column_count in (1_000, 50), (1_000, 200), (20_000, 60):
        X, y = make_classification(
            row_count, column_count, n_informative=10, flip_y=0.1, random_state=0
        )
        yield "generated", (X > 0).astype(np.int32), y


def benchmark_optimal():
    if not check_installed("pystreed"):
        return
    for name, X, y in generate_binary_tables():
        model = dtframe.classifier("optimal", max_depth=3)
        seconds = measure_seconds(model.fit, X, y)
        peer_result = measure_isolated("pystreed", X, y, max_depth=3, cost_complexity=0)
        error_count = int((model.predict(X) != y).sum())
        assert error_count == peer_result["error_count"], (error_count, peer_result)
        assert model.model_.report["proven_optimal"]
        workload = f"optimal, depth 3, {name} {len(X):,} × {X.shape[1]}"
        yield BenchmarkRow(workload, "pystreed", seconds, peer_result["seconds"], 2)


def benchmark_mars():
    if not check_installed("earth"):
        return
    X, y = make_friedman1(10_000, 10, noise=1, random_state=0)
    with tempfile.TemporaryDirectory() as directory:
        path = Path(directory, "rows.csv")
        np.savetxt(path, np.column_stack([y, X]), delimiter=",")
        for degree in 1, 2:
            command = ["Rscript", "-e", EARTH_SCRIPT, str(path), str(degree)]
            peer_seconds, peer_gcv = map(float, subprocess.check_output(command, text=True).split())
            model = dtframe.regressor("mars", degree=degree)
            seconds = measure_seconds(model.fit, X, y)
            assert model.model_.report["gcv"] < 1.05 * peer_gcv
            yield BenchmarkRow(
                f"mars, degree {degree}, 10,000 × 10", "earth", seconds, peer_seconds, 2
            )


def benchmark_defaults():
    classification_table = make_classification(1_000, 20, n_informative=10, random_state=0)
    regression_table = make_friedman1(1_000, 20, noise=1, random_state=0)
    for make_estimator, table, task_learners in (
        (dtframe.classifier, classification_table, ("decision_list", "decision_graph")),
        (dtframe.regressor, regression_table, ("mars",)),
    ):
        for learner in "optimal", "evolutionary", "mcmc", *task_learners:
            seconds = measure_seconds(make_estimator(learner).fit, *table)
            workload = f"{learner} {make_estimator.__name__}, 1,000 × 20"
            yield BenchmarkRow(workload, "the limit", seconds, 3, 1)


if __name__ == "__main__":
    run_cases(benchmark_optimal, benchmark_mars, benchmark_defaults)
