"""The time to write the default artifacts of a run: JSON, text, diagram, explorer and plots."""

import numpy as np
import pandas as pd
from timing import BenchmarkRow, measure_seconds, run_cases

import dtframe
from dtframe.evaluation.metrics import Predictions
from dtframe.export.svg import to_svg
from dtframe.export.text import to_text
from dtframe.plotting.background import submit_plots
from dtframe.serialization.saved_format import to_json
from dtframe.tabular.frames import make_table
from dtframe.tracking import figures

CASES = [  # row count, task, leaf count, limit in seconds
    (2_000, "classification", 100, 0.1),
    (200_000, "classification", 100, 0.1),
    (2_000, "regression", 100, 0.1),
    (60_000, "classification", 10_000, 1.0),
    (20_000, "regression", 10_000, 1.0),
]


def make_mixed_table(row_count, task):
    rng = np.random.default_rng(0)
    frame = pd.DataFrame(rng.normal(size=(row_count, 16))).add_prefix("x")
    y = frame.x0 + frame.x1 * frame.x2 + 3 * rng.normal(size=row_count)
    for name in "abcd":
        frame[name] = rng.choice(list("uvwxyz"), row_count)
    frame.loc[::9, "x0"] = np.nan
    return make_table(frame, y > 0 if task == "classification" else y, task)


def predict_training_rows(tree, table):
    rows = np.arange(len(table.y))
    true_class_probabilities = np.empty(0)
    if table.schema.target.classes:
        true_class_probabilities = tree.predict_scores(table.values)[rows, table.y]
    y_pred = tree.predict(table.values)
    return Predictions(rows, table.y, y_pred, table.weights, true_class_probabilities)


def render_plots(tree, predictions):
    return submit_plots(figures.prepare_plots(tree, predictions, None)).result()


def benchmark_artifacts():
    for row_count, task, max_leaves, limit_seconds in CASES:
        table = make_mixed_table(row_count, task)
        components = dtframe.resolve(task, pruner="none", stopping={"max_leaves": max_leaves})
        trainer = dtframe.Trainer(table, components)
        (tree,) = trainer.fit_models([table.make_sample()])
        seconds = sum(measure_seconds(render, tree) for render in (to_json, to_text, to_svg))
        seconds += measure_seconds(figures.render_explorer, tree, trainer)
        seconds += measure_seconds(render_plots, tree, predict_training_rows(tree, table))
        workload = f"{task}, {row_count:,} rows, {tree.is_leaf.sum():,} leaves"
        yield BenchmarkRow(workload, "the limit", seconds, limit_seconds, 1)


if __name__ == "__main__":
    run_cases(benchmark_artifacts)
