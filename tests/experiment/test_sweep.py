"""Sweeps: on one core, on several, on a Dask cluster, against a server, and interrupted."""

import os
import signal
import subprocess
import sys
from contextlib import ExitStack
from pathlib import Path
from unittest.mock import Mock

import psutil
import pytest

from dtframe.engine.partition import encoded_columns
from dtframe.errors import UserError
from dtframe.evaluation import prepared_dataset
from dtframe.tracking import tags
from dtframe.tracking.model_lookup import fetch_model_file

PLUGINS = """
import os, pathlib, signal, time
import dtframe

@dtframe.impurity
def custom(p):
    from _constants import ONE

    return ONE - (p**2).sum(axis=0)

@dtframe.stopping_rule
def limit_from_file(nodes, path: str):
    return nodes.depth >= int(pathlib.Path(path).read_text())

@dtframe.impurity
def raising(p):
    return 1 / 0

@dtframe.impurity
def crashing(p):
    os.kill(os.getpid(), signal.SIGKILL)

@dtframe.impurity
def crashing_if_marked(p):
    if pathlib.Path("crash_marker").exists():
        os.kill(os.getpid(), signal.SIGKILL)
    return custom(p)

@dtframe.impurity
def blocking(p):
    while pathlib.Path("block_marker").exists():
        time.sleep(0.05)
    return custom(p)
"""
QUICK_SWEEP = ("-m", "data=iris", "pruner=none")
DASK_COMMAND = [sys.executable, "-m", "dask"]
DASK_LOOPBACK = ["--host", "127.0.0.1", "--no-dashboard", "--dashboard-address", "127.0.0.1:0"]


@pytest.fixture(autouse=True)
def plugin_path(tmp_path):
    directory = tmp_path / "plugins"
    directory.mkdir()
    (directory / "_constants.py").write_text("ONE = 1")
    path = directory / "components.py"
    path.write_text(PLUGINS)
    return path


def get_metrics_and_trees(store, output):
    """Return each run's metrics, except its time, and its saved tree."""
    return {
        name: (result.metrics | {"fit_seconds": 0}, store.read_artifact(result.run_id, "tree.json"))
        for name, result in output.runs.items()
    }


def test_sweep_runs_share_id_and_folds_and_write_only_the_store(sweep):
    runs = [run for run in sweep.store.search_runs() if "test_accuracy" in run.data.metrics]
    assert sorted(run.data.params["criterion"] for run in runs) == sorted(sweep.criteria)
    for tag in (tags.SWEEP, tags.DATA_DIGEST, tags.FOLDS_DIGEST):
        assert len({run.data.tags[tag] for run in runs}) == 1
    assert not any("mlflow.parentRunId" in run.data.tags for run in runs)
    assert len(sweep.store.client.get_metric_history(runs[0].info.run_id, "test_accuracy")) == 1
    assert sorted(path.name for path in sweep.directory.iterdir()) == ["mlflow.db", "mlruns"]


def test_sweep_reads_and_sorts_each_table_once(run_in_process, monkeypatch):
    load_spy = Mock(wraps=prepared_dataset.load)
    sort_spy = Mock(wraps=encoded_columns.argsort_columns)
    monkeypatch.setattr(prepared_dataset, "load", load_spy)
    monkeypatch.setattr(encoded_columns, "argsort_columns", sort_spy)
    output = run_in_process("criterion=gini,entropy,custom", "-m", "data=iris,kyphosis")
    assert len(output.runs) == 6
    assert load_spy.call_count == 2
    assert sort_spy.call_count == 2


@pytest.mark.parametrize("n_jobs", [1, 2])
def test_sweep_failures_are_listed_and_other_runs_finish(run_in_process, n_jobs):
    criteria = "criterion=ginni,raising,gini,entropy"
    output = run_in_process(*QUICK_SWEEP, criteria, f"n_jobs={n_jobs}")
    assert output.exit_code == 1
    assert sorted(output.runs) == ["entropy on iris", "gini on iris"]
    assert "Failed ginni on iris: No criterion named" in output.stderr
    assert "Failed raising on iris" in output.stderr
    assert "1 / 0" in output.stderr


def test_sweep_plot_error_fails_only_its_run(run_in_process, monkeypatch):
    monkeypatch.setattr("dtframe.tracking.figures.plot_predictions", max)  # raises a TypeError
    output = run_in_process("-m", "data=cpu,iris")
    assert output.exit_code == 1
    assert list(output.runs) == ["gini on iris"]
    assert "Failed variance on cpu: TypeError" in output.stderr


def test_sweep_inapplicable_variant_is_skipped_and_listed(run_in_process):
    output = run_in_process("-m", "data=cpu", "pruner=none", "criterion=glob([goodness,varianc*])")
    assert output.exit_code == 0
    assert list(output.runs) == ["variance on cpu"]
    assert "Skipped goodness on cpu" in output.stdout


def test_sweep_error_in_every_run_is_raised_once(run_in_process):
    with pytest.raises(UserError, match="No table named"):
        run_in_process("-m", "criterion=gini,entropy", "data=irs")


def test_sweep_worker_crash_fails_only_its_run(run_in_process):
    criteria = "criterion=gini,crashing,entropy,custom,goodness"
    output = run_in_process(*QUICK_SWEEP, criteria, "n_jobs=2")
    assert output.exit_code == 1
    assert len(output.runs) == 4
    assert "Failed crashing on iris: Its process died" in output.stderr


def test_sweep_parallel_results_equal_serial(run_in_process, store):
    arguments = ("-m", "criterion=custom,entropy", "data=iris,kyphosis", "max_features=2,null")
    expected = get_metrics_and_trees(store, run_in_process(*arguments))
    assert len(expected) == 8
    assert get_metrics_and_trees(store, run_in_process(*arguments, "n_jobs=2")) == expected


def start_dask_worker(stack, address, directory):
    command = [*DASK_COMMAND, "worker", address, *DASK_LOOPBACK, "--no-nanny", "--nthreads", "2"]
    worker = stack.enter_context(subprocess.Popen(command, cwd=directory))
    stack.callback(worker.kill)
    return worker


def test_sweep_cluster_results_equal_local_though_a_worker_crashes(
    run_in_process, store, run_server, plugin_path, tmp_path_factory
):
    distributed = pytest.importorskip("distributed")
    rows = "".join(f"{x},{'b' if x % 7 > 3 else 'a'}\n" for x in range(60))
    Path("table.csv").write_text(f"x,y\n{rows}")
    axes = ("criterion=custom,crashing_if_marked", "stopping.max_depth=range(1,7)")
    arguments = ("-m", "data.path=table.csv", *axes)
    scheduler_directory = tmp_path_factory.mktemp("scheduler")
    crashing_directory = tmp_path_factory.mktemp("crashing_worker")
    healthy_directory = tmp_path_factory.mktemp("healthy_worker")
    (crashing_directory / "crash_marker").touch()

    with ExitStack() as stack:
        command = [*DASK_COMMAND, "scheduler", *DASK_LOOPBACK, "--port", "{port}"]
        port = stack.enter_context(run_server(command, scheduler_directory))
        address = f"tcp://127.0.0.1:{port}"
        scheduler = f"scheduler={address}"
        crashing_worker = start_dask_worker(stack, address, crashing_directory)
        start_dask_worker(stack, address, healthy_directory)
        with distributed.Client(address, set_as_default=False) as client:
            client.wait_for_workers(2, timeout=120)

        cluster_results = get_metrics_and_trees(store, run_in_process(*arguments, scheduler))
        assert crashing_worker.wait(5) == -signal.SIGKILL
        assert len(cluster_results) == 12
        assert cluster_results == get_metrics_and_trees(store, run_in_process(*arguments))
        fingerprints = {run.data.tags.get(tags.FINGERPRINT) for run in store.search_runs()}
        assert len(fingerprints - {None}) == 12

        Path("limit.txt").write_text("1")
        (healthy_directory / "limit.txt").write_text("2")
        with pytest.raises(UserError, match=r"worker differs .* contents of limit\.txt"):
            run_in_process("data=iris", "stopping.limit_from_file=limit.txt", scheduler)

        edited_path = plugin_path.rename(plugin_path.with_name("edited.py"))
        edited_path.write_text(PLUGINS.replace("p**2", "p / q"))
        with pytest.raises(UserError, match="'q' is not defined"):
            run_in_process("criterion=custom", "data=iris", scheduler)

    for directory in (scheduler_directory, crashing_directory, healthy_directory):
        assert not list(directory.glob("ml*"))


def test_sweep_on_server_logs_resumes_and_serves_models(run_in_process, mlflow_server, monkeypatch):
    monkeypatch.setenv("MLFLOW_TRACKING_URI", mlflow_server.uri)
    arguments = (*QUICK_SWEEP, "criterion=gini,entropy")
    output = run_in_process(*arguments)
    assert f"{mlflow_server.uri}/#/experiments/" in output.stdout
    assert not output.runs
    assert "2 from before" in run_in_process(*arguments, "resume=true").stdout
    logged_models = [path.read_bytes() for path in mlflow_server.directory.rglob("tree.json")]
    with fetch_model_file("latest") as model_path:
        assert model_path.read_bytes() in logged_models
    assert not Path("mlruns").exists()


def test_resume_skips_only_unchanged_runs(run_in_process, plugin_path):
    Path("table.csv").write_text("x,y\n" + "1,a\n2,b\n" * 10)
    arguments = ("-m", "data.path=table.csv", "criterion=gini,custom", "resume=true")
    assert len(run_in_process(*arguments).runs) == 2
    assert not run_in_process(*arguments).runs
    plugin_path.write_text(PLUGINS + "# an edit\n")
    assert list(run_in_process(*arguments).runs) == ["custom on table"]
    assert len(run_in_process(*arguments, "stopping.max_depth=4").runs) == 2
    Path("table.csv").write_text("x,y\n" + "1,a\n3,b\n" * 10)
    assert len(run_in_process(*arguments).runs) == 2


@pytest.mark.parametrize("signal_number", [signal.SIGINT, signal.SIGKILL])
def test_sweep_interrupted_leaves_no_workers_and_resumes(run_in_process, store, signal_number):
    arguments = (*QUICK_SWEEP, "criterion=gini,entropy,blocking")
    Path("block_marker").touch()
    with subprocess.Popen(
        [sys.executable, "-m", "dtframe.cli", "run", *arguments, "n_jobs=2"],
        stdout=subprocess.PIPE,
        stderr=subprocess.PIPE,
        text=True,
        start_new_session=True,
    ) as process:
        try:
            assert any(line.startswith("[2/3]") for line in process.stdout)
            children = psutil.Process(process.pid).children()
            if signal_number == signal.SIGINT:
                os.killpg(process.pid, signal_number)  # Ctrl-C signals the whole process group
            else:
                os.kill(process.pid, signal_number)
            # This returns only when the workers have closed the pipes too.
            _, stderr = process.communicate(timeout=60)
        finally:
            Path("block_marker").unlink()
    assert children
    if signal_number == signal.SIGINT:
        assert process.returncode == 130
        assert "resume=true" in stderr
        assert "Traceback" not in stderr

    output = run_in_process(*arguments, "resume=true")
    assert list(output.runs) == ["blocking on iris"]
    assert len({run.data.tags[tags.SWEEP] for run in store.search_runs()}) == 1
