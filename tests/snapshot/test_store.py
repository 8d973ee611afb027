"""A store that release 0.1.0 wrote opens, and its runs repeat with the same MLflow keys."""

import json
import shutil
from pathlib import Path

import mlflow
import pytest
from click.testing import CliRunner
from snapshot_cases import STORE_ARCHIVE

import dtframe
from dtframe.cli.main import command_group
from dtframe.plugin.registry import get_registry
from dtframe.tracking import tags
from dtframe.tracking.store import TrackingStore

RUN_NAMES = (
    "gini on titanic",
    "cart on airquality",
    "gini on loans",
    "random_forest n_estimators=3 on kyphosis",
    "cubic on iris",
    "entropy on iris",
)


@pytest.fixture
def released_store(tmp_path, monkeypatch):
    shutil.unpack_archive(STORE_ARCHIVE, tmp_path)
    monkeypatch.chdir(tmp_path)
    get_registry().reset()
    yield TrackingStore(create=False)
    get_registry().reset()


def invoke_command(*arguments):
    result = CliRunner().invoke(command_group, arguments, catch_exceptions=False)
    assert result.exit_code == 0, result.output
    return result.stdout


def find_run(store, name):
    (run,) = (run for run in store.search_runs() if run.info.run_name == name)
    return run


def get_artifact_directory(run):
    return Path("mlruns", run.info.run_id, "artifacts")


def list_artifacts(run):
    directory = get_artifact_directory(run)
    return {path.relative_to(directory) for path in directory.rglob("*")}


@pytest.mark.parametrize("name", RUN_NAMES)
def test_logged_config_repeats_run(released_store, name):
    released = find_run(released_store, name)
    config_path = get_artifact_directory(released) / "config.yaml"
    invoke_command("run", f"experiment={config_path}", "mlflow.run_name=repeat")
    repeated = find_run(released_store, "repeat")

    assert repeated.data.params == released.data.params
    untimed_metrics = [run.data.metrics | {"fit_seconds": 0} for run in (repeated, released)]
    assert untimed_metrics[0] == pytest.approx(untimed_metrics[1])
    assert repeated.data.tags.keys() >= released.data.tags.keys()
    for tag in tags.DATA_DIGEST, tags.FOLDS_DIGEST, tags.TASK, tags.MODEL:
        assert repeated.data.tags.get(tag) == released.data.tags.get(tag)
    assert list_artifacts(repeated) == list_artifacts(released)
    models = [invoke_command("export", run.info.run_id) for run in (repeated, released)]
    assert models[0] == models[1]


def test_released_runs_are_compared_and_inspected(released_store):
    assert "cubic" in invoke_command("compare").partition("Verdict:")[2]
    run_id = find_run(released_store, "gini on titanic").info.run_id
    assert "sibsp" in invoke_command("splits", "--run", run_id, "--node", "2")
    assert json.loads(invoke_command("export", run_id, "--to", "json"))["format"] == "dtframe"


def test_released_models_predict(released_store):
    run_id = find_run(released_store, "gini on loans").info.run_id
    lines = invoke_command("predict", run_id, "loans.csv").splitlines()
    assert [lines[1].split(",")[0], lines[-1].split(",")[0]] == ["no", "yes"]

    run = find_run(released_store, "gini on titanic")
    model = mlflow.pyfunc.load_model(str(get_artifact_directory(run) / "model"))
    X, y = dtframe.load_table("titanic")
    assert (model.predict(X) == y).mean() == pytest.approx(run.data.metrics["train_accuracy"])
