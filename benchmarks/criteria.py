"""Every classification criterion against scikit-learn's Gini tree.

The target holds for trees of ordinary depth: a mean path at most twice that of the peer's tree.
"""

from collections.abc import Iterator

from sklearn.tree import DecisionTreeClassifier
from tables import make_classification_table
from timing import BenchmarkRow, measure_seconds, run_cases

import dtframe
from dtframe.plugin.registry import get_registry

MAX_DEPTH = 300  # a criterion that splits off one row per level would otherwise run for hours


def benchmark_criteria() -> Iterator[BenchmarkRow]:
    X, y = make_classification_table()
    peer = DecisionTreeClassifier()
    peer_seconds = measure_seconds(peer.fit, X, y, warm_up=False)
    peer_path_length = peer.tree_.n_node_samples[1:].sum() / len(y)
    peer_name = f"scikit-learn's Gini, mean path {peer_path_length:.0f}"
    for spec in get_registry().list_specs("criterion"):
        if "classification" not in spec.tasks:
            continue
        model = dtframe.TreeClassifier(criterion=spec.name, max_depth=MAX_DEPTH)
        model.fit(X[:2000], y[:2000])
        seconds = measure_seconds(model.fit, X, y, warm_up=False)
        path_length = model.tree_.compute_size_metrics()["mean_path_length"]
        workload = f"{spec.name}, mean path {path_length:.0f}"
        if model.get_depth() == MAX_DEPTH:
            workload += f", limited to depth {MAX_DEPTH}"
        target = 2 if path_length <= 2 * peer_path_length else None
        yield BenchmarkRow(workload, peer_name, seconds, peer_seconds, target)


if __name__ == "__main__":
    run_cases(benchmark_criteria)
