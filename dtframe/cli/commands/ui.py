"""`dtframe ui`: MLflow's server on loopback, opened at the table of the latest runs."""

import os
import socket
import subprocess
import sys
import tempfile
import time
import webbrowser
from contextlib import closing
from http import HTTPStatus
from http.client import HTTPConnection, HTTPException
from typing import IO

import click

from dtframe.errors import UserError
from dtframe.tracking.store import TrackingStore
from dtframe.tracking.ui_links import get_ui_url, make_latest_runs_url

HOST = "127.0.0.1"
DEFAULT_PORTS = range(5000, 5100)
POLL_SECONDS = 0.1
HEALTH_TIMEOUT_SECONDS = 5
DISPLAY_VARIABLES = ("DISPLAY", "WAYLAND_DISPLAY", "BROWSER")


@click.command()
@click.option("--port", type=click.IntRange(1, 65535), help="[default: 5000, or the next free one]")
@click.option("--browser/--no-browser", default=True, help="Open the page, or only print its link.")
@click.option("--store", "uri", help="An MLflow tracking URI.  [default: sqlite:///mlflow.db]")
def ui(port: int | None, browser: bool, uri: str | None) -> None:
    """Start MLflow on this machine and open the latest runs, best first."""
    store = TrackingStore(uri, create=False)
    if store.is_server:
        _show_url(make_latest_runs_url(store, get_ui_url(store)), open_browser=browser)
        return
    port = _find_free_port(port)
    url = make_latest_runs_url(store, f"http://{HOST}:{port}")
    with tempfile.TemporaryFile("w+") as log_file:
        server = _start_server(store, port, log_file)
        try:
            while server.poll() is None and not _is_healthy(port):
                time.sleep(POLL_SECONDS)
            if server.poll() is None:
                _show_url(url, open_browser=browser)
                click.echo("Press Ctrl-C to stop it.")
            if server.wait() != 0:
                log_file.seek(0)
                last_line = log_file.read().strip().rpartition("\n")[2]
                raise UserError(f"MLflow's server stopped: {last_line}")
        except KeyboardInterrupt:
            pass
        finally:
            server.terminate()
            server.wait()


def _start_server(store: TrackingStore, port: int, log_file: IO[str]) -> subprocess.Popen[bytes]:
    command = [sys.executable, "-m", "mlflow", "server"]
    command += ["--host", HOST, "--port", str(port), "--workers", "1"]
    environment = os.environ | {
        "MLFLOW_BACKEND_STORE_URI": store.uri,  # as an argument, it would expose its password
        "MLFLOW_SERVER_ENABLE_JOB_EXECUTION": "false",  # a dozen processes that runs do not need
    }
    return subprocess.Popen(command, env=environment, stdout=log_file, stderr=log_file)


def _show_url(url: str, open_browser: bool) -> None:
    click.echo(f"MLflow is at {url}")
    # Without a display, Python would start a text browser in this terminal.
    has_display = sys.platform != "linux" or any(name in os.environ for name in DISPLAY_VARIABLES)
    if open_browser and has_display:
        webbrowser.open(url)


def _find_free_port(requested_port: int | None) -> int:
    ports = [requested_port] if requested_port else DEFAULT_PORTS
    for port in ports:
        try:
            socket.create_server((HOST, port)).close()
        except OSError:
            continue
        return port
    raise UserError(f"Port {ports[-1]} is in use. Choose another with --port.")


def _is_healthy(port: int) -> bool:
    with closing(HTTPConnection(HOST, port, timeout=HEALTH_TIMEOUT_SECONDS)) as connection:
        try:
            connection.request("GET", "/health")
            return connection.getresponse().status == HTTPStatus.OK
        except OSError, HTTPException:
            return False
