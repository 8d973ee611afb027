"""Fixtures that run dtframe as a user does: the program, a store, MLflow's server, a browser."""

import os
import shutil
import socket
import subprocess
import sys
import time
from contextlib import contextmanager
from pathlib import Path
from types import SimpleNamespace

import pytest

from dtframe.cli.main import command_group
from dtframe.plugin.registry import get_registry
from dtframe.tracking import tags
from dtframe.tracking.environment import configure_mlflow
from dtframe.tracking.results import read_result
from dtframe.tracking.store import TrackingStore

pytest_plugins = [
    "fixtures.data_files",
    "fixtures.models",
    "fixtures.results",
    "fixtures.strategies",
]

HOST = "127.0.0.1"
DTFRAME_COMMAND = [sys.executable, "-m", "dtframe.cli"]
MLFLOW_COMMAND = [sys.executable, "-m", "mlflow"]
FIVE_CRITERIA = ["gini", "entropy", "goodness", "variance", "positive_correctness"]


def pytest_configure():
    """Configure MLflow before test modules import it, and keep tests out of the user's store."""
    configure_mlflow(for_command_line=True)
    os.environ.pop("MLFLOW_TRACKING_URI", None)
    os.environ.pop("MLFLOW_EXPERIMENT_NAME", None)


@pytest.fixture(scope="session")
def run_program():
    """`run_program("run", "data=iris", cwd=directory)` runs dtframe in a new process."""

    def run(*arguments, cwd, env=None, check=True):
        process = subprocess.run(
            [*DTFRAME_COMMAND, *arguments],
            cwd=cwd,
            env=os.environ | (env or {}),
            capture_output=True,
            text=True,
            timeout=600,
        )
        if check:
            assert process.returncode == 0, process.stdout + process.stderr
        return process

    return run


@pytest.fixture(scope="session")
def empty_database(tmp_path_factory):
    """The path of an SQLite store without runs. Copy it; do not write to it."""
    store = TrackingStore(f"sqlite:///{tmp_path_factory.mktemp('empty')}/mlflow.db")
    assert not list(store.search_runs())
    return store.database_path


@pytest.fixture
def store(empty_database, tmp_path):
    """An empty store in `tmp_path`. It is a copy, because creating one takes seconds."""
    return TrackingStore(f"sqlite:///{shutil.copy(empty_database, tmp_path)}")


@pytest.fixture
def run_in_process(store, tmp_path, monkeypatch, capsys):
    """`run_in_process("data=iris")` is `dtframe run` in `tmp_path`, without a new process.

    It returns `exit_code`, `stdout`, `stderr`, and as `runs` the results of the new runs that
    hold a model, by run name.
    """

    def run_command(*arguments):
        previous_run_ids = {run.info.run_id for run in store.search_runs()}
        get_registry().reset()
        capsys.readouterr()
        with pytest.raises(SystemExit) as exit_info:
            command_group.main(["run", "n_jobs=1", *arguments], standalone_mode=False)
        output = capsys.readouterr()
        results = {
            run.info.run_name: read_result(store, run)
            for run in store.search_runs()
            if run.info.run_id not in previous_run_ids and tags.MODEL in run.data.tags
        }
        return SimpleNamespace(
            exit_code=exit_info.value.code, stdout=output.out, stderr=output.err, runs=results
        )

    monkeypatch.chdir(tmp_path)
    yield run_command
    get_registry().reset()  # unload this directory's plugins


@pytest.fixture(scope="session")
def sweep(run_program, tmp_path_factory):
    """A finished sweep of five criteria: its directory, output and store. Do not modify them."""
    directory = tmp_path_factory.mktemp("sweep")
    process = run_program("run", "-m", f"criterion={','.join(FIVE_CRITERIA)}", cwd=directory)
    return SimpleNamespace(
        directory=directory,
        stdout=process.stdout,
        stderr=process.stderr,
        store=TrackingStore(f"sqlite:///{directory}/mlflow.db"),
        criteria=FIVE_CRITERIA,
    )


def find_free_port():
    with socket.create_server((HOST, 0)) as listener:
        return listener.getsockname()[1]


def is_listening(port):
    with socket.socket() as client:
        return client.connect_ex((HOST, port)) == 0


@pytest.fixture(scope="session")
def run_server():
    """`with run_server(command, cwd) as port` runs a server. "{port}" becomes a free port."""

    @contextmanager
    def serve(command, cwd):
        port = find_free_port()
        command = [argument.replace("{port}", str(port)) for argument in command]
        environment = os.environ | {"MLFLOW_SERVER_ENABLE_JOB_EXECUTION": "false"}
        server = subprocess.Popen(command, cwd=cwd, env=environment)
        try:
            while not is_listening(port):
                assert server.poll() is None, f"{command} exited"
                time.sleep(0.1)
            yield port
        finally:
            server.terminate()
            server.wait()

    return serve


@pytest.fixture(scope="session")
def mlflow_ui_url(sweep, run_server):
    """The URL of a plain `mlflow ui` in the sweep's directory."""
    command = [*MLFLOW_COMMAND, "ui", "--port", "{port}", "--workers", "1"]
    with run_server(command, sweep.directory) as port:
        yield f"http://{HOST}:{port}"


@pytest.fixture(scope="session")
def mlflow_server(run_server, empty_database, tmp_path_factory):
    """A shared `mlflow server` on loopback: its `uri`, and the `directory` of all its files."""
    directory = tmp_path_factory.mktemp("server")
    shutil.copy(empty_database, directory)
    command = [*MLFLOW_COMMAND, "server", "--port", "{port}", "--workers", "1"]
    with run_server(command, directory) as port:
        yield SimpleNamespace(uri=f"http://{HOST}:{port}", directory=directory)


@pytest.fixture(scope="session")
def browser():
    """Headless Chromium: the system's if there is one, or else Playwright's."""
    playwright = pytest.importorskip("playwright.sync_api")
    with playwright.sync_playwright() as driver:
        executable_path = shutil.which("chromium") or driver.chromium.executable_path
        if not Path(executable_path).exists():
            pytest.skip("no browser; install one with: playwright install chromium")
        chromium = driver.chromium.launch(executable_path=executable_path)
        yield chromium
        chromium.close()


@pytest.fixture
def page(browser):
    """A new browser tab that cannot reach other machines."""
    context = browser.new_context(viewport={"width": 1800, "height": 1000})
    context.route(
        lambda url: url.startswith("http") and not url.startswith(f"http://{HOST}:"),
        lambda route: route.abort(),
    )
    context.set_default_timeout(90_000)
    yield context.new_page()
    context.close()
