"""The recipes against the programs that they reproduce.

Each side times its fit with the table already in memory. The leaf counts show that both grew the
same tree, or nearly. Requires Debian's r-cran-rpart, r-cran-partykit and weka.
"""

import re
import subprocess
import tempfile
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from peers import WEKA_JAR, check_installed
from tables import make_classification_table
from timing import BenchmarkRow, measure_seconds, run_cases

import dtframe

type PeerFit = Callable[[str], tuple[float, int]]  # from a CSV path to seconds and leaf count


def fit_in_r(package: str, fit_call: str, leaf_count_call: str, path: str) -> tuple[float, int]:
    script = f"""
        suppressMessages(library({package}))
        rows <- read.csv(commandArgs(TRUE)[1], stringsAsFactors = TRUE)
        cat(system.time(fit <- {fit_call})[["elapsed"]], {leaf_count_call})
    """
    seconds, leaf_count = subprocess.check_output(
        ["Rscript", "-e", script, path], text=True
    ).split()
    return float(seconds), int(leaf_count)


def fit_rpart(options: str, path: str) -> tuple[float, int]:
    return fit_in_r(
        "rpart", f"rpart(y ~ ., rows, {options})", "sum(fit$frame$var == '<leaf>')", path
    )


def fit_j48(path: str) -> tuple[float, int]:
    command = [
        "java",
        "-Xmx2g",
        "-cp",
        WEKA_JAR,
        "weka.classifiers.trees.J48",
        "-no-cv",
        "-t",
        path,
    ]
    output = subprocess.check_output(command, text=True)
    seconds = re.findall(r"Time taken to build model: ([\d.]+)", output)[0]
    leaf_count = re.findall(r"Number of Leaves\s*:\s*(\d+)", output)[0]
    return float(seconds), int(leaf_count)


def compare_recipe(peer_name: str, fit_peer: PeerFit, target: float, **params: Any) -> BenchmarkRow:
    values, class_indices = make_classification_table(50_000)
    X = pd.DataFrame(values.round(6)).add_prefix("x")
    y = np.array(["no", "yes"])[class_indices]
    with tempfile.TemporaryDirectory() as directory:
        path = str(Path(directory, "rows.csv"))
        X.assign(y=y).to_csv(path, index=False, float_format="%.6f")
        peer_seconds, peer_leaf_count = fit_peer(path)
    model = dtframe.classifier(**params)
    seconds = measure_seconds(model.fit, X, y)
    workload = f"{params['recipe']}, {model.get_n_leaves():,} leaves"
    peer = f"{peer_name}, {peer_leaf_count:,} leaves"
    return BenchmarkRow(workload, peer, seconds, peer_seconds, target)


def benchmark_cart() -> Iterator[BenchmarkRow]:
    if not check_installed("rpart"):
        return
    pruners_by_options = {"xval=0": None, "xval=10": {"rule": "price"}, "cp=0, xval=0": {"cp": 0}}
    for options, pruner in pruners_by_options.items():
        fit_peer = partial(fit_rpart, options)
        yield compare_recipe(f"rpart, {options}", fit_peer, 3, recipe="cart", pruner=pruner)


def benchmark_c45() -> Iterator[BenchmarkRow]:
    if check_installed("Weka"):
        yield compare_recipe("J48", fit_j48, 5, recipe="c45")


def benchmark_ctree() -> Iterator[BenchmarkRow]:
    if check_installed("partykit"):
        fit_peer = partial(
            fit_in_r, "partykit", "ctree(y ~ ., rows, majority = TRUE)", "width(fit)"
        )
        yield compare_recipe("partykit", fit_peer, 5, recipe="ctree")


if __name__ == "__main__":
    run_cases(benchmark_cart, benchmark_c45, benchmark_ctree)
