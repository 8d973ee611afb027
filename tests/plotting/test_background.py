"""Rendering a run's plots on reused figures, and in a separate process."""

import pickle
import subprocess
import sys
import textwrap
from types import SimpleNamespace

import matplotlib
import numpy as np
import pytest

import dtframe
from dtframe.plotting.background import render_plots
from dtframe.tabular.frames import make_table
from dtframe.tracking.figures import prepare_plots

TASKS_BY_TABLE = {
    "titanic": "classification",
    "glass": "classification",
    "kyphosis": "classification",
    "airquality": "regression",
    "car_prices": "regression",
}


def prepare_table_plots(table_name, note=None):
    task = TASKS_BY_TABLE[table_name]
    X, y = dtframe.load_table(table_name)
    table = make_table(X, y, task)
    trainer = dtframe.Trainer(table, dtframe.resolve(task, pruner="cost_complexity"))
    (tree,) = trainer.fit_models([table.make_sample()])
    predictions = SimpleNamespace(y_true=table.y, y_pred=tree.predict(table.values))
    predictions.weights = table.weights
    if task == "classification":
        scores = tree.predict_scores(table.values)
        predictions.true_class_probabilities = scores[np.arange(len(table)), table.y]
    return prepare_plots(tree, predictions, note)


def render_on_new_figures(tasks):
    return {path: task().to_svg() for path, task in tasks.items()}


def run_script(tmp_path, tasks, body):
    """Run `body` in a new process that has loaded `tasks`, and return its unpickled output."""
    header = """
        import multiprocessing, os, pickle, sys
        from dtframe.plotting.background import start_render_process, submit_plots
        os.process_cpu_count = lambda: 2
        tasks = pickle.load(sys.stdin.buffer)
    """
    command = [sys.executable, "-c", textwrap.dedent(header) + textwrap.dedent(body)]
    # The render process inherits the pipes, so this also waits for it to exit.
    process = subprocess.run(
        command, input=pickle.dumps(tasks), capture_output=True, cwd=tmp_path, timeout=120
    )
    assert process.stderr == b"" or process.returncode != 0, process.stderr.decode()
    return pickle.loads(process.stdout)


def test_render_plots_on_reused_figures_equals_new_figures():
    for table_name in TASKS_BY_TABLE:
        tasks = prepare_table_plots(table_name)
        assert render_plots(tasks) == render_on_new_figures(tasks)


def test_render_plots_ignores_user_rcparams():
    tasks = prepare_table_plots("kyphosis", note="rows that no other test has rendered")
    with matplotlib.rc_context({"text.usetex": True, "lines.linewidth": 9, "font.size": 30}):
        plots = render_plots(tasks)
    assert plots == render_on_new_figures(tasks)


@pytest.mark.parametrize("is_killed", [False, True])
def test_submit_plots_imports_matplotlib_only_if_render_process_died(tmp_path, is_killed):
    tasks = prepare_table_plots("titanic")
    body = f"""
        start_render_process()
        pending = submit_plots(tasks)
        if {is_killed}:
            (render_process,) = multiprocessing.active_children()
            render_process.kill()
        plots = pending.result()
        pickle.dump((plots, set(sys.modules)), sys.stdout.buffer)
    """
    plots, modules = run_script(tmp_path, tasks, body)
    assert plots == render_on_new_figures(tasks)
    assert ("matplotlib" in modules) == is_killed
    assert not modules & {"matplotlib.pyplot", "numba", "pandas"}


def test_render_process_exits_when_parent_crashes(tmp_path):
    body = """
        start_render_process()
        pickle.dump(list(submit_plots(tasks).result()), sys.stdout.buffer)
        sys.stdout.flush()
        os._exit(1)
    """
    tasks = prepare_table_plots("kyphosis")
    assert run_script(tmp_path, tasks, body) == list(tasks)
