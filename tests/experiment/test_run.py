"""A single run of `dtframe run`, end to end."""

import io
import os
import re
import shutil
import subprocess
import sys
from pathlib import Path

import pandas as pd
import pytest
lazy from mlflow import pyfunc

import dtframe
from dtframe.errors import UserError
from dtframe.tracking import tags

PROJECT_ROOT = Path(__file__).resolve().parents[2]
PLUGIN = """
import dtframe

@dtframe.impurity
def power(p, q: float = 2.0):
    return 1 - (p**q).sum(axis=0)
"""
# Runs a script, and exits at its first attempt to reach any address.
OFFLINE_LAUNCHER = """
import os, runpy, sys

def refuse_network(event, details):
    if event in ("socket.connect", "socket.getaddrinfo", "socket.gethostbyname", "socket.sendto"):
        print(event, details, file=sys.stderr, flush=True)
        os._exit(99)

sys.addaudithook(refuse_network)
runpy.run_path(sys.argv.pop(1), run_name="__main__")
"""
PROGRESS_LINE = re.compile("%$|^Compiling|^Fitting|^Opening")
DEFAULT_METRICS = {
    "test_accuracy",
    "test_balanced_accuracy",
    "test_f1",
    "test_roc_auc",
    "test_log_loss",
    "train_accuracy",
    "n_leaves",
    "depth",
    "mean_path_length",
    "fit_seconds",
    "evenness",
    "stability",
    "root_share.sex",
}
DEFAULT_ARTIFACTS = {
    "tree.json",
    "tree.svg",
    "tree.txt",
    "config.yaml",
    "folds.csv",
    "confusion.csv",
    "importances.csv",
    "plots",
}


def write_plugin(source):
    Path("plugins").mkdir()
    Path("plugins/custom.py").write_text(source)


def test_run_with_defaults_is_offline_quiet_and_complete(store, tmp_path):
    # MLflow disables its telemetry under pytest or CI, so their variables are removed.
    variable_names = {"PATH", "PYTHONPATH", "HOME"} & os.environ.keys()
    process = subprocess.run(
        [sys.executable, "-c", OFFLINE_LAUNCHER, PROJECT_ROOT / "run.py"],
        cwd=tmp_path,
        env={name: os.environ[name] for name in variable_names},
        capture_output=True,
        text=True,
    )
    assert process.returncode == 0, process.stderr
    assert not [line for line in process.stderr.splitlines() if not PROGRESS_LINE.search(line)]
    assert sorted(path.name for path in tmp_path.iterdir()) == ["mlflow.db", "mlruns"]

    [run] = store.search_runs()
    run_id = run.info.run_id
    assert set(run.data.metrics) == DEFAULT_METRICS
    assert 0.77 < run.data.metrics["test_accuracy"] < 0.84
    assert run.data.tags[f"{tags.PROVIDER}.criterion.gini"] == f"dtframe {dtframe.__version__}"
    assert {file.path for file in store.client.list_artifacts(run_id)} >= DEFAULT_ARTIFACTS
    assert store.read_artifact(run_id, "tree.txt").decode().strip() in process.stdout
    assert f"{run.data.metrics['test_accuracy']:.3f} ± " in process.stdout
    assert "dtframe ui" in process.stdout


def test_run_regression_logs_residuals(run_in_process, store):
    result = run_in_process("data=cpu").runs["variance on cpu"]
    assert {"test_rmse", "test_mae", "test_r2", "train_r2"} <= set(result.metrics)
    residuals = pd.read_csv(io.BytesIO(store.read_artifact(result.run_id, "residuals.csv")))
    _, y = dtframe.load_table("cpu")
    assert list(residuals.actual) == list(y)
    assert residuals.residual.abs().mean() == pytest.approx(result.metrics["test_mae"])


def test_run_model_loads_through_pyfunc_without_pickle(run_in_process, store, monkeypatch):
    [result] = run_in_process("stopping.max_depth=3", "pruner=none").runs.values()
    monkeypatch.setenv("MLFLOW_TRACKING_URI", store.uri)
    X, y = dtframe.load_table("titanic")
    predictions = pyfunc.load_model(f"runs:/{result.run_id}/model").predict(X)
    expected = dtframe.TreeClassifier(max_depth=3).fit(X, y).predict(X)
    assert list(predictions) == list(expected)
    assert {path.name for path in Path().glob("mlruns/*/*/model/*")} == {"MLmodel", "model.json"}


def test_run_special_characters_are_logged_and_csv_has_no_formula(run_in_process, store):
    rows = "=1+1,0\nsí,1\n" * 10
    Path("my file (1).csv").write_text(f"Préstamo,=A1\n{rows}", encoding="utf-8")
    output = run_in_process("data.path=my file (1).csv", "data.target=Préstamo", "data.positive=sí")
    result = output.runs["gini on my file (1)"]
    assert result.params["data.target"] == "Préstamo"
    assert result.metrics["test_f1"] == 1
    for artifact in ("confusion.csv", "importances.csv"):
        cells = re.split("[,\n]", store.read_artifact(result.run_id, artifact).decode())
        assert not [cell for cell in cells if cell.strip('"').startswith("=")]


def test_run_is_repeatable_from_artifacts_after_plugin_is_deleted(run_in_process, store):
    write_plugin(PLUGIN)
    output = run_in_process("data=iris", "criterion=power", "criterion.q=3")
    original = output.runs["power q=3 on iris"]
    shutil.rmtree("plugins")
    for artifact in ("plugins", "config.yaml"):
        store.client.download_artifacts(original.run_id, artifact, ".")

    repeated = run_in_process("experiment=config.yaml").runs["power on iris"]
    assert repeated.params == original.params
    assert repeated.fingerprint == original.fingerprint
    original_tree = store.read_artifact(original.run_id, "tree.json")
    assert store.read_artifact(repeated.run_id, "tree.json") == original_tree


def test_run_broken_plugin_file_warns_and_fails_only_its_runs(run_in_process):
    write_plugin(PLUGIN + "undefined_name\n")
    output = run_in_process("data=iris")
    assert output.exit_code == 0
    assert list(output.runs) == ["gini on iris"]
    assert "custom.py" in output.stderr
    assert "line 7" in output.stderr
    with pytest.raises(UserError, match="No criterion named 'power'"):
        run_in_process("criterion=power")


def test_run_mlflow_settings_select_store_and_experiment(run_in_process, store, monkeypatch):
    monkeypatch.setenv("MLFLOW_TRACKING_URI", "sqlite:///unused.db")
    output = run_in_process(
        "data=iris", f"mlflow.tracking_uri={store.uri}", "mlflow.experiment=Año 1"
    )
    experiment_id = store.get_or_create_experiment("Año 1").experiment_id
    assert len(list(store.search_runs(experiment_ids=[experiment_id]))) == 1
    assert "dtframe ui --store" in output.stdout
    assert not Path("unused.db").exists()


def test_run_cfg_prints_resolved_config_and_logs_nothing(run_in_process):
    output = run_in_process("--cfg", "job", "data=cpu")
    assert "name: variance" in output.stdout
    assert not output.runs


@pytest.mark.parametrize(
    ("arguments", "expected_text", "error_count"),
    [
        ("--help", "Commands:", 0),
        ("run --help", "goodness", 0),
        ("run criterion=ginni", "mean 'gini'", 1),
    ],
)
def test_help_and_mistyped_name_import_no_slow_library(
    run_program, tmp_path, arguments, expected_text, error_count
):
    environment = {"PYTHONPROFILEIMPORTTIME": "1"}
    process = run_program(*arguments.split(), cwd=tmp_path, env=environment, check=False)
    lines = process.stderr.splitlines()
    modules = {line.rpartition("|")[2].strip() for line in lines if line.startswith("import time")}
    assert "click" in modules
    assert not modules & {"mlflow", "pandas", "sklearn", "matplotlib"}
    errors = [line for line in lines if not line.startswith("import time")]
    assert expected_text in process.stdout + "".join(errors)
    assert len(errors) == process.returncode == error_count
    assert not list(tmp_path.iterdir())


def test_run_classes_setting_keeps_missing_value_spellings(run_in_process, store):
    Path("table.csv").write_text("x,y\n1,a\n2,b\n3,NULL\n4,#N/A\n5,NA\n6,a\n")
    output = run_in_process("data.path=table.csv", "data.classes=NULL,#N/A", "evaluation=none")
    [result] = output.runs.values()
    header = store.read_artifact(result.run_id, "confusion.csv").decode().splitlines()[0]
    assert header.split(",")[1:] == ["#N/A", "NULL", "a", "b"]
