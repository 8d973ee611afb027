"""The links into MLflow's UI, in a real browser, and `dtframe ui`."""

import re
import sys
from urllib.request import urlopen

import psutil

from dtframe.tracking.ui_links import DEFAULT_UI_URL, make_runs_url

IS_DIAGRAM_SHOWN = """
[...document.images].some(image => /^(blob|data):/.test(image.src) && image.naturalWidth > 300)
"""


def test_printed_link_shows_scores_best_first_and_tree_diagram(page, sweep, mlflow_ui_url):
    link = re.search(r"http://\S+viewStateShareKey\S+", sweep.stdout)[0]
    page.goto(link.replace(DEFAULT_UI_URL, mlflow_ui_url))
    metrics_by_criterion = {
        run.data.params["criterion"]: run.data.metrics
        for run in sweep.store.search_runs()
        if "test_accuracy" in run.data.metrics
    }

    def get_cell_text(row, column):
        return page.locator(f'[row-index="{row}"] [col-id="{column}"]').inner_text()

    criteria = [get_cell_text(row, "params.`criterion`") for row in range(5)]
    accuracies = [float(get_cell_text(row, "metrics.`test_accuracy`")) for row in range(5)]
    assert sorted(criteria) == sorted(sweep.criteria)
    assert accuracies == sorted(accuracies, reverse=True)
    for row, criterion in enumerate(criteria):
        expected = metrics_by_criterion[criterion]
        assert abs(accuracies[row] - expected["test_accuracy"]) < 0.001
        assert int(get_cell_text(row, "metrics.`n_leaves`")) == expected["n_leaves"]

    page.get_by_role("link", name="gini on titanic").click()
    page.get_by_role("tab", name="Artifacts").click()
    page.get_by_text("tree.svg").wait_for()
    assert not page.evaluate(IS_DIAGRAM_SHOWN)
    page.get_by_text("tree.svg").click()
    page.wait_for_function(IS_DIAGRAM_SHOWN)


def test_ui_listens_only_on_loopback_and_stops_its_server(sweep, run_server, capfd):
    command = [sys.executable, "-m", "dtframe.cli", "ui", "--no-browser", "--port", "{port}"]
    with run_server(command, sweep.directory) as port:
        ui_url = f"http://127.0.0.1:{port}"
        assert urlopen(f"{ui_url}/health").status == 200
        descendants = psutil.Process().children(recursive=True)
        [ui_process] = [process for process in descendants if "--no-browser" in process.cmdline()]
        servers = ui_process.children(recursive=True)
        listening_addresses = {
            connection.laddr.ip
            for server in servers
            for connection in server.net_connections()
            if connection.status == "LISTEN"
        }
        assert listening_addresses == {"127.0.0.1"}
        for server in servers:
            assert server.environ()["MLFLOW_DISABLE_TELEMETRY"] == "true"
        stdout = ""
        while "Ctrl-C" not in stdout and ui_process.status() != psutil.STATUS_ZOMBIE:
            stdout += capfd.readouterr().out

    experiment_id = sweep.store.get_or_create_experiment("titanic").experiment_id
    assert make_runs_url(ui_url, experiment_id) in stdout
    assert not any(server.is_running() for server in servers)
