"""`auto` against other single trees: accuracy or R2, pooled over ten folds, and mean leaves.

    python benchmarks/auto.py [TABLE ...] [--seed 0]

A TABLE is the name of a bundled one; with none, all 15 that have stored scores. `auto_folds.txt`
gives each row's test fold, and `auto_peers.csv` what the peers scored on those folds: scikit-learn
1.9.1, rpart 4.1.19, partykit 1.2-16, Weka 3.6.14 and YDF 0.17. The tables' credits are in
dtframe/data/tables/CREDITS.md.

A TABLE may instead be a CSV file whose last column is the target. Its peers are dtframe's
recipes and cross-validated pruning, on seeded folds.
"""

import argparse
import time
from pathlib import Path

import numpy as np
import pandas as pd
from sklearn.metrics import accuracy_score, r2_score
from sklearn.model_selection import PredefinedSplit

import dtframe

FOLDS_PATH = Path(__file__).with_name("auto_folds.txt")
FOLDS_BY_TABLE = dict(line.split() for line in FOLDS_PATH.read_text().splitlines())
PEER_RESULTS = pd.read_csv(Path(__file__).with_name("auto_peers.csv"))
BUILTIN_PEERS = {
    "pruned_by_cv": {"pruner": "cost_complexity"},
    **{name: {"recipe": name} for name in ("c45", "cart", "ctree")},
}


def cross_validate(task, X, y, fold_indices, **params):
    is_classification = task == "classification"
    model = dtframe.classifier(**params) if is_classification else dtframe.regressor(**params)
    y_true = []
    y_pred = []
    leaf_counts = []
    durations = []
    for training_rows, test_rows in PredefinedSplit(fold_indices).split():
        start_time = time.process_time()
        model.fit(X.iloc[training_rows], y.iloc[training_rows])
        durations.append(time.process_time() - start_time)
        y_true.extend(y.iloc[test_rows])
        y_pred.extend(model.predict(X.iloc[test_rows]))
        leaf_counts.append(model.get_n_leaves())
    score = accuracy_score(y_true, y_pred) if is_classification else r2_score(y_true, y_pred)
    return {"score": score, "leaves": np.mean(leaf_counts), "seconds": np.median(durations)}


def evaluate_table(name_or_path, seed):
    """Return a result for each peer, followed by that of `auto`."""
    if name_or_path in FOLDS_BY_TABLE:
        table_name = name_or_path
        X, y = dtframe.load_table(table_name)
        fold_indices = list(map(int, FOLDS_BY_TABLE[table_name]))
        results = PEER_RESULTS[PEER_RESULTS.table == table_name].to_dict("records")
        task = results[0]["task"]
        variants = {}
    else:
        table_name = Path(name_or_path).stem
        X = pd.read_csv(name_or_path, keep_default_na=False, na_values=[""])
        y = X.pop(X.columns[-1])
        fold_indices = np.random.default_rng(0).permutation(len(y)) % 10
        results = []
        task = "regression" if pd.api.types.is_numeric_dtype(y) else "classification"
        variants = BUILTIN_PEERS.copy()
        if task == "regression":
            del variants["c45"]
    variants["auto"] = {"learner": "auto"}
    for variant_name, params in variants.items():
        metrics = cross_validate(task, X, y, fold_indices, random_state=seed, **params)
        results.append({"table": table_name, "task": task, "peer": variant_name, **metrics})
    return results


def main():
    parser = argparse.ArgumentParser(description=__doc__.partition("\n")[0])
    parser.add_argument("tables", nargs="*", default=list(FOLDS_BY_TABLE))
    parser.add_argument("--seed", type=int, default=0)
    arguments = parser.parse_args()
    results = []
    for table in arguments.tables:
        results += evaluate_table(table, arguments.seed)
        template = "{table:22} {score:.4f} {leaves:6.1f} leaves {seconds:5.1f} s of CPU per fit"
        print(template.format_map(results[-1]), flush=True)
    for task, task_results in pd.DataFrame(results).groupby("task"):
        means = task_results.groupby("peer")[["score", "leaves"]].mean()
        print(f"\nMeans over {task_results.table.nunique()} tables for {task}")
        print(means.sort_values("score", ascending=False).round({"score": 4, "leaves": 1}))


if __name__ == "__main__":
    main()
