"""MLflow's telemetry and model catalog are off before it is imported, however it is reached."""

import json
import os
import subprocess
import sys

import pytest

# Prints MLflow's variables when MLflow is about to be imported, and exits without importing it.
IMPORT_PROBE = """
import json, os, sys

def report_variables():
    variables = {name: value for name, value in os.environ.items() if name.startswith("MLFLOW_")}
    print(json.dumps(variables), flush=True)
    os._exit(0)

def probe(event, details):
    if event == "import" and details[0].partition(".")[0] == "mlflow":
        report_variables()

sys.addaudithook(probe)
"""
ENTRY_POINTS = {
    "library": """
from dtframe.tracking import comparisons, model_lookup, results, store, ui_links
store.TrackingStore().check_writable()
""",
    "ui": """
from dtframe.cli.main import main
main(["ui", "--no-browser"])
""",
    "plugin_of_command": """
from dtframe.cli.main import main
main(["run", "--help"])
""",
    # The client loads the plugins, and a worker that inherits no variables receives them.
    "plugin_of_worker": """
import pickle, subprocess
client = '''
import pickle, sys
sys.modules["mlflow"] = sys
from dtframe.experiment.executors.workers import get_drop_in_packages
from dtframe.plugin.registry import get_registry
get_registry().load_directory("plugins")
pickle.dump(get_drop_in_packages(), sys.stdout.buffer)
'''
packages = pickle.loads(subprocess.check_output([sys.executable, "-c", client]))
from dtframe.experiment.executors.workers import load_drop_in_packages
load_drop_in_packages(packages)
""",
}


def get_reported_variables(script, directory, variables):
    environment = {
        name: value for name, value in os.environ.items() if not name.startswith("MLFLOW_")
    }
    command = [sys.executable, "-c", IMPORT_PROBE + script]
    return json.loads(subprocess.check_output(command, cwd=directory, env=environment | variables))


@pytest.mark.parametrize("entry_point", ENTRY_POINTS)
def test_mlflow_is_offline_at_first_import(entry_point, tmp_path):
    (tmp_path / "mlflow.db").touch()
    (tmp_path / "plugins").mkdir()
    (tmp_path / "plugins" / "uses_mlflow.py").write_text("import mlflow")
    variables = get_reported_variables(ENTRY_POINTS[entry_point], tmp_path, {})
    assert variables["MLFLOW_DISABLE_TELEMETRY"] == "true"
    assert variables["MLFLOW_MODEL_CATALOG_URI"] == ""


def test_library_keeps_user_variables_and_mlflow_logging(tmp_path):
    user_variables = {"MLFLOW_DISABLE_TELEMETRY": "false"}
    variables = get_reported_variables(ENTRY_POINTS["library"], tmp_path, user_variables)
    assert variables == user_variables | {"MLFLOW_MODEL_CATALOG_URI": ""}


def test_imports_set_no_variable(tmp_path):
    script = """
import dtframe.cli.main, dtframe.cli.commands.run, dtframe.experiment.sweep, dtframe.tracking.store
report_variables()
"""
    assert get_reported_variables(script, tmp_path, {}) == {}
