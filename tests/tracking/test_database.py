"""The SQLite store under concurrent creation, a kill and a full disk."""

import os
import signal
import subprocess
import sys

import cloudpickle
import pytest
from sqlalchemy import Engine, event

from dtframe.errors import UserError
from dtframe.tracking.store import TrackingStore

resource = pytest.importorskip("resource")
pytestmark = [
    pytest.mark.skipif(sys.platform != "linux", reason="needs fork"),
    pytest.mark.usefixtures("empty_database"),
]
# Forks from a new, single-threaded process, so that the children share its imports.
LAUNCHER = """
import multiprocessing, pickle, sys
sys.modules["polars"] = None  # MLflow would import it, and it starts threads
import dtframe.tracking.store, mlflow.store.tracking.sqlalchemy_store
function, process_count = pickle.load(sys.stdin.buffer)
context = multiprocessing.get_context("fork")
children = [context.Process(target=function) for _ in range(process_count)]
for child in children:
    child.start()
for child in children:
    child.join()
    print(child.exitcode)
"""
SINGLE_THREADED = {"OPENBLAS_NUM_THREADS": "1", "JE_ARROW_MALLOC_CONF": "background_thread:false"}


def log_run(directory, artifact_size=10):
    """Log a run to the store in `directory`, and return that store."""
    store = TrackingStore(f"sqlite:///{directory}/mlflow.db")
    experiment_id = store.get_or_create_experiment("trees").experiment_id
    files = {"file": b"x" * artifact_size}
    store.log_run(experiment_id, "a run", params={"a": 1}, metrics={"b": 2}, tags={}, files=files)
    return store


def run_in_processes(function, process_count=1):
    """Call `function` in concurrent processes, and return their exit codes."""
    cloudpickle.register_pickle_by_value(sys.modules[__name__])
    launcher = subprocess.run(
        [sys.executable, "-W", "always::DeprecationWarning", "-c", LAUNCHER],
        input=cloudpickle.dumps((function, process_count)),
        env=os.environ | SINGLE_THREADED,
        capture_output=True,
        check=True,
    )
    assert b"multi-threaded" not in launcher.stderr
    return list(map(int, launcher.stdout.split()))


def test_database_created_by_eight_processes_is_shared_and_valid(tmp_path):
    assert run_in_processes(lambda: log_run(tmp_path), 8) == [0] * 8
    runs = list(log_run(tmp_path).search_runs())
    assert len(runs) == 9
    assert len({run.info.experiment_id for run in runs}) == 1
    assert sorted(path.name for path in tmp_path.iterdir()) == ["mlflow.db", "mlruns"]


def test_database_killed_during_creation_leaves_no_file(tmp_path):
    def kill_at_migration(connection, cursor, statement, *other_arguments):
        if "ALTER TABLE" in statement:
            os.kill(os.getpid(), signal.SIGKILL)

    def log_until_killed():
        event.listen(Engine, "after_cursor_execute", kill_at_migration)
        log_run(tmp_path)

    assert run_in_processes(log_until_killed) == [-signal.SIGKILL]
    assert not list(tmp_path.iterdir())
    assert len(list(log_run(tmp_path).search_runs())) == 1


@pytest.mark.parametrize(
    ("max_file_size", "artifact_size"),
    [pytest.param(5_000, 10, id="database"), pytest.param(3_000_000, 3_000_001, id="artifact")],
)
def test_log_run_full_disk_raises_one_line_and_keeps_earlier_run(
    store, tmp_path, max_file_size, artifact_size
):
    def log_beyond_limit():
        resource.setrlimit(resource.RLIMIT_FSIZE, (max_file_size, max_file_size))
        with pytest.raises(UserError, match=r"^[^\n]*cannot be used[^\n]*$"):
            log_run(tmp_path, artifact_size)

    [earlier_run] = log_run(tmp_path).search_runs()
    assert run_in_processes(log_beyond_limit) == [0]
    assert [run.info.run_id for run in store.search_runs()] == [earlier_run.info.run_id]
    assert store.read_artifact(earlier_run.info.run_id, "file") == b"x" * 10
    assert len(list(log_run(tmp_path).search_runs())) == 2
