"""`TrackingStore`, and the lookup of models in it."""

import shutil
import socket
import unicodedata

import pytest

from dtframe.errors import UserError
from dtframe.tracking import tags
from dtframe.tracking.model_lookup import fetch_model_file
from dtframe.tracking.store import TrackingStore


def log_run(store, experiment_name="trees", **overrides):
    contents = {"params": {}, "metrics": {}, "tags": {}, "files": {"tree.txt": "a tree"}}
    experiment_id = store.get_or_create_experiment(experiment_name).experiment_id
    return store.log_run(experiment_id, "a run", **contents | overrides)


def open_store(directory):
    return TrackingStore(f"sqlite:///{directory}/mlflow.db")


def test_log_run_invalid_keys_and_values_lose_nothing_else(store):
    params = {
        "a=b": 1,
        "a%b": 2,
        "w[(,<@+": 3,
        unicodedata.normalize("NFD", "año"): 4,
        "k" * 300: 5,
        "../up": 6,
        "unset": None,
        "long": "x" * 7000,
    }
    metrics = {"finite": 1.0, "infinite": float("inf"), "undefined": float("nan")}
    run_id = log_run(store, params=params, metrics=metrics)
    data = store.client.get_run(run_id).data
    assert len(data.params) == len(params)
    assert data.params.items() >= {"a_b": "1", "a_b_2": "2", "año": "4"}.items()
    assert data.metrics == {"finite": 1.0}


def test_get_or_create_experiment_deleted_name_gets_a_number(store):
    old_run = store.client.get_run(log_run(store))
    store.client.delete_experiment(old_run.info.experiment_id)
    new_run_ids = {log_run(store), log_run(store)}
    assert {run.info.run_id for run in store.search_runs()} == new_run_ids
    assert store.get_or_create_experiment("trees").name == "trees (2)"


def test_get_or_create_experiment_concurrent_creation_returns_same_experiment(store, monkeypatch):
    other_store = open_store(store.database_path.parent)
    create_experiment = store.client.create_experiment

    def create_after_other_store(*arguments):
        other_store.get_or_create_experiment("trees")
        return create_experiment(*arguments)

    monkeypatch.setattr(store.client, "create_experiment", create_after_other_store)
    experiment_id = store.get_or_create_experiment("trees").experiment_id
    assert experiment_id == other_store.get_or_create_experiment("trees").experiment_id


@pytest.mark.parametrize("relocate", [shutil.move, shutil.copytree])
def test_store_relocated_directory_reads_and_writes_there(store, tmp_path_factory, relocate):
    old_run_id = log_run(store)
    old_directory = store.database_path.parent
    new_directory = tmp_path_factory.mktemp("moved") / "año 100% #1?"
    relocate(old_directory, new_directory)

    new_store = open_store(new_directory)
    new_run_id = log_run(new_store)
    assert {path.name for path in (new_directory / "mlruns").iterdir()} == {old_run_id, new_run_id}
    assert not (old_directory / "mlruns" / new_run_id).exists()
    shutil.rmtree(old_directory / "mlruns", ignore_errors=True)
    assert new_store.read_artifact(old_run_id, "tree.txt") == b"a tree"


def test_store_database_moved_without_artifacts_still_reads_them(store, tmp_path_factory):
    run_id = log_run(store)
    new_directory = tmp_path_factory.mktemp("database_only")
    shutil.copy(store.database_path, new_directory)
    assert open_store(new_directory).read_artifact(run_id, "tree.txt") == b"a tree"


@pytest.mark.parametrize(
    ("error", "expected_error", "expected_status"),
    [
        (KeyboardInterrupt(), KeyboardInterrupt, "KILLED"),
        (OSError(28, "No space left on device"), UserError, "FAILED"),
    ],
)
@pytest.mark.parametrize("method_name", ["create_run", "log_artifacts"])
def test_log_run_interrupted_is_neither_finished_nor_running(
    store, monkeypatch, method_name, error, expected_error, expected_status
):
    method = getattr(store.client, method_name)

    def call_and_raise(*arguments):
        method(*arguments)
        raise error

    monkeypatch.setattr(store.client, method_name, call_and_raise)
    with pytest.raises(expected_error):
        log_run(store)
    [run] = store.client.search_runs([store.get_or_create_experiment("trees").experiment_id])
    assert run.info.status == expected_status
    assert not list(store.search_runs())


def test_search_runs_several_pages_yields_newest_first(store):
    run_ids = [log_run(store, f"table {index % 2}") for index in range(5)]
    assert [run.info.run_id for run in store.search_runs(page_size=2)] == run_ids[::-1]


def test_store_corrupt_database_is_reported_and_not_modified(tmp_path):
    content = "my notes, " * 100
    (tmp_path / "mlflow.db").write_text(content)
    with pytest.raises(UserError, match=r"mlflow.db cannot be used: file is not a database"):
        open_store(tmp_path).get_or_create_experiment("trees")
    assert (tmp_path / "mlflow.db").read_text() == content


@pytest.mark.parametrize("uri", ["./mlruns", "file:///tmp/mlruns"])
def test_store_file_uri_is_refused_with_alternative(uri):
    with pytest.raises(UserError, match="sqlite:///"):
        TrackingStore(uri)


def test_store_missing_driver_is_reported_without_password():
    with pytest.raises(UserError, match="cannot be used") as error_info:
        TrackingStore("mysql+nodriver://me:secret@127.0.0.1/runs").check_writable()
    assert "secret" not in str(error_info.value)


def test_store_stopped_server_is_reported():
    with socket.socket() as closed_port:
        closed_port.bind(("127.0.0.1", 0))  # bound but not listening, so connections are refused
        uri = f"http://127.0.0.1:{closed_port.getsockname()[1]}"
        with pytest.raises(UserError, match=f"store at {uri} cannot be used: .*refused"):
            next(TrackingStore(uri).search_runs())


def test_fetch_model_file_accepts_path_run_id_or_latest(store, tmp_path):
    model_tags = {tags.MODEL: "tree.json"}
    first_run_id = log_run(store, tags=model_tags, files={"tree.json": "first"})
    log_run(store, tags=model_tags, files={"tree.json": "second"})
    log_run(store)  # newer, but without a model
    saved_path = tmp_path / "saved.json"
    saved_path.write_text("saved")
    expected_texts = {
        "latest": "second",
        first_run_id: "first",
        first_run_id[:8]: "first",
        str(saved_path): "saved",
    }
    for model, expected_text in expected_texts.items():
        with fetch_model_file(model, store.uri) as path:
            assert path.read_text() == expected_text

    for model, message in {"0" * 32: "No finished run", "tree.jsn": "no model file"}.items():
        with pytest.raises(UserError, match=message), fetch_model_file(model, store.uri):
            pass


def test_fetch_model_file_without_store_creates_none(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    with pytest.raises(UserError, match="There are no runs"), fetch_model_file("latest"):
        pass
    assert not list(tmp_path.iterdir())
