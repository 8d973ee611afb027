"""Per-row data and credentials stay out of a store that is not local."""

from pathlib import Path
from types import SimpleNamespace

import pytest

from dtframe.tracking.credentials import remove_credentials
from dtframe.tracking.store import TrackingStore

ROW_DATA_FILES = {"residuals.csv", "predictions.svg"}
QUICK_RUN = ("data.path=salaries.csv", "pruner=none", "stopping.max_depth=1", "evaluation.folds=2")
SALARIES = [f"{50_000 + 137 * index}.25" for index in range(40)]
PLUGIN = """
import dtframe

@dtframe.stopping_rule
def remote_limit(nodes, uri: str = "postgresql://me:hunter2@127.0.0.1/limits"):
    return nodes.depth > 5
"""


@pytest.fixture(autouse=True)
def salary_table(tmp_path):
    rows = "".join(f"{index},{salary}\n" for index, salary in enumerate(SALARIES))
    (tmp_path / "salaries.csv").write_text(f"years,salary\n{rows}")


def list_file_names(directory):
    return {path.name for path in directory.rglob("*")}


def read_all_files(directory):
    return b"".join(path.read_bytes() for path in directory.rglob("*") if path.is_file())


def test_server_gets_row_data_and_credentials_only_on_request(run_in_process, mlflow_server):
    Path("plugins").mkdir()
    Path("plugins/limit.py").write_text(PLUGIN)
    uris = "postgresql://me:hunter2@127.0.0.1/a,'http://127.0.0.1/b?token=hunter2'"
    arguments = (*QUICK_RUN, "-m", f"stopping.remote_limit={uris}", "resume=true")
    arguments += (f"mlflow.tracking_uri={mlflow_server.uri}",)

    output = run_in_process(*arguments).stdout
    assert len([line for line in output.splitlines() if "mlflow.log_row_data=true" in line]) == 1
    file_names = list_file_names(mlflow_server.directory)
    assert {"tree.json", "limit.py", "report.html"} <= file_names
    assert not ROW_DATA_FILES & file_names
    contents = read_all_files(mlflow_server.directory)
    assert [secret for secret in [*SALARIES, "hunter2"] if secret.encode() in contents] == []

    output = run_in_process(*arguments, "mlflow.log_row_data=true").stdout
    assert "Left out" not in output and "from before" not in output
    assert list_file_names(mlflow_server.directory) >= ROW_DATA_FILES
    assert SALARIES[7].encode() in read_all_files(mlflow_server.directory)


@pytest.mark.parametrize(("setting", "is_logged"), [("null", True), ("false", False)])
def test_local_store_gets_row_data_unless_disabled(run_in_process, setting, is_logged):
    output = run_in_process(*QUICK_RUN, f"mlflow.log_row_data={setting}").stdout
    logged_files = ROW_DATA_FILES & list_file_names(Path("mlruns"))
    assert logged_files == (ROW_DATA_FILES if is_logged else set())
    assert ("Left out" in output) != is_logged


@pytest.mark.parametrize(
    ("uri", "artifact_location", "expected"),
    [
        ("sqlite:///mlflow.db", "file:///runs/mlruns", True),
        ("sqlite:///mlflow.db", "/runs/mlruns", True),
        ("sqlite:///mlflow.db", "s3://bucket/runs", False),
        ("sqlite:///mlflow.db", "mlflow-artifacts:/1", False),
        ("sqlite:///mlflow.db", "file://fileserver/runs", False),
        ("http://127.0.0.1:5000", "/runs/mlruns", False),
        ("postgresql://127.0.0.1/runs", "/runs/mlruns", False),
    ],
)
def test_is_local_needs_local_database_and_artifacts(uri, artifact_location, expected):
    assert (
        TrackingStore(uri).is_local(SimpleNamespace(artifact_location=artifact_location))
        is expected
    )


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("mysql://me:p@ss@db/runs", "mysql://db/runs"),
        ("'https://db/a?user=me&Password=abc&n=1'", "'https://db/a?user=me&Password=***&n=1'"),
        ("https://db/@me a//b@c", "https://db/@me a//b@c"),
    ],
)
def test_remove_credentials_changes_only_credentials(text, expected):
    assert remove_credentials(text) == expected
