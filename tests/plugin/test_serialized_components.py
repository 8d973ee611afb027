"""Plugins from a notebook or a drop-in file: redefined, sent to workers, and pickled."""

import json
import pickle
import subprocess
import sys

import pytest
from sklearn.base import clone

import dtframe
from dtframe.plugin.drop_ins import get_installed_packages
from dtframe.plugin.registry import get_registry

NOTEBOOK_RUNNER = """
import json, os, sys
os.environ["IPYTHONDIR"] = "ipython"
from IPython.core.interactiveshell import InteractiveShell
from traitlets.config import Config

shell = InteractiveShell.instance(config=Config(HistoryManager={"enabled": False}))
for cell in json.load(sys.stdin):
    shell.run_cell(cell, store_history=True).raise_error()
"""
DROP_IN_SOURCE = """
import dtframe

def _sum_squares(p):
    return (p * p).sum(axis=0)

@dtframe.impurity
def drop_in_gini(p, factor: dtframe.Positive = 1.0):
    return factor * (1 - _sum_squares(p))
"""
SETUP_CELL = """
import json, pickle, threading, numpy as np, dtframe
from pathlib import Path
from sklearn.model_selection import GridSearchCV, cross_val_score
from dtframe import TreeClassifier

X, y = dtframe.load_table("iris")
results = {}
dtframe.load_plugins("plugins")
lock = threading.Lock()

@dtframe.impurity
def unpicklable(p):
    with lock:
        return 1 - p.max(axis=0)

def search_criteria(n_jobs):
    criteria = ["gini", "drop_in_gini", "power_sum", power_sum, {"name": "power_sum", "power": 3}]
    model = TreeClassifier(max_depth=2)
    search = GridSearchCV(model, {"criterion": criteria}, cv=2, n_jobs=n_jobs, error_score="raise")
    return search.fit(X, y).cv_results_["mean_test_score"].tolist()
"""
DEFINITION_CELL = """
@dtframe.impurity
def power_sum(p, power: dtframe.Positive = 2):
    return {sign}(p**power).sum(axis=0)
"""
CELLS = [
    SETUP_CELL,
    DEFINITION_CELL.format(sign=""),
    """
first_model = TreeClassifier(criterion=power_sum).fit(X, y)
results["first_definition"] = {"parallel": search_criteria(2), "serial": search_criteria(1)}
""",
    DEFINITION_CELL.format(sign="-"),
    """
results["second_definition"] = {"parallel": search_criteria(2), "serial": search_criteria(1)}
""",
    """
nested_search = GridSearchCV(TreeClassifier(), {"criterion": ["power_sum"]}, cv=2)
results["nested_scores"] = [
    cross_val_score(nested_search, X, y, cv=2, n_jobs=n_jobs, error_score="raise").tolist()
    for n_jobs in (2, 1)
]
""",
    """
Path("fitted.pickle").write_bytes(pickle.dumps(first_model))
Path("unfitted.pickle").write_bytes(pickle.dumps(dtframe.classifier(criterion="drop_in_gini")))
pickle.loads(pickle.dumps(TreeClassifier(criterion=first_model.criterion)))
results["leaf_counts"] = [
    TreeClassifier(criterion=criterion).fit(X, y).get_n_leaves()
    for criterion in ("power_sum", power_sum, "gini")
]
results["first_leaf_count"] = first_model.get_n_leaves()
""",
    """
@dtframe.impurity
def entropy(p):
    return -(p * np.log2(p)).sum(axis=0)
""",
    """
try:
    TreeClassifier(criterion=entropy).fit(X, y)
except ValueError as error:
    results["nan_error"] = str(error)
for key, name in {"ambiguous_error": "entropy", "unpicklable_error": "unpicklable"}.items():
    try:
        cross_val_score(TreeClassifier(criterion=name), X, y, n_jobs=2)
    except ValueError as error:
        results[key] = str(error)
Path("results.json").write_text(json.dumps(results))
""",
]


@pytest.fixture(scope="module")
def notebook_directory(tmp_path_factory):
    """The working directory of an IPython shell that has run `CELLS`."""
    pytest.importorskip("IPython")
    directory = tmp_path_factory.mktemp("notebook")
    (directory / "plugins").mkdir()
    (directory / "plugins" / "drop_in_gini.py").write_text(DROP_IN_SOURCE)
    process = subprocess.run(
        [sys.executable, "-c", NOTEBOOK_RUNNER],
        input=json.dumps(CELLS),
        cwd=directory,
        capture_output=True,
        text=True,
    )
    assert process.returncode == 0, process.stdout + process.stderr
    return directory


@pytest.fixture
def results(notebook_directory):
    return json.loads((notebook_directory / "results.json").read_text())


def test_worker_redefined_plugin_uses_latest_definition(results):
    first_scores = results["first_definition"]["parallel"]
    second_scores = results["second_definition"]["parallel"]
    assert first_scores == results["first_definition"]["serial"]
    assert second_scores == results["second_definition"]["serial"]
    assert first_scores[0] == first_scores[1] > first_scores[2] == first_scores[3]
    assert len(set(second_scores[:4])) == 1


def test_worker_cloned_estimator_resolves_notebook_plugin(results):
    parallel_scores, serial_scores = results["nested_scores"]
    assert parallel_scores == serial_scores


def test_worker_ambiguous_or_unpicklable_plugin_is_refused(results):
    assert "is provided by dtframe and by __main__" in results["ambiguous_error"]
    assert "cannot be sent to another process" in results["unpicklable_error"]


def test_notebook_rerun_cell_replaces_plugin(results):
    assert len(set(results["leaf_counts"])) == 1
    assert results["first_leaf_count"] > results["leaf_counts"][0]


def test_notebook_error_quotes_cell(results):
    assert "return -(p * np.log2(p)).sum(axis=0)" in results["nan_error"]


def test_pickle_process_without_plugins_predicts_and_fits(notebook_directory, results):
    X, y = dtframe.load_table("iris")
    fitted = pickle.loads((notebook_directory / "fitted.pickle").read_bytes())
    assert fitted.score(X, y) == 1
    assert fitted.fit(X, y).get_n_leaves() == results["first_leaf_count"]
    unfitted = pickle.loads((notebook_directory / "unfitted.pickle").read_bytes())
    assert clone(unfitted).fit(X, y).get_n_leaves() == results["leaf_counts"][0]
    assert unfitted.fit(X, y).get_n_leaves() == results["leaf_counts"][0]
    # The notebook's faulty `entropy` does not replace the built-in one.
    assert unfitted.set_params(criterion="entropy").fit(X, y).score(X, y) == 1
    assert dtframe.TreeClassifier(criterion="entropy").fit(X, y).score(X, y) == 1


def test_unpickle_estimator_registers_no_name(notebook_directory):
    X, y = dtframe.load_table("iris")
    user_keys = get_registry().list_user_keys()
    packages = get_installed_packages()
    model = pickle.loads((notebook_directory / "unfitted.pickle").read_bytes())
    assert get_installed_packages() == packages
    model.fit(X, y)
    assert get_registry().list_user_keys() == user_keys
    with pytest.raises(dtframe.UserError, match="No criterion named 'drop_in_gini'"):
        dtframe.TreeClassifier(criterion="drop_in_gini").fit(X, y)
