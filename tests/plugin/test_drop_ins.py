"""Helper modules beside drop-in plugins: importing, reloading and pickling them."""

import importlib.util
import pickle
import shutil
import subprocess
import sys

import pytest
from sklearn.model_selection import GridSearchCV

import dtframe
from dtframe.errors import PluginError
from dtframe.plugin.registry import get_registry

RULE = """
import dtframe
{module_import}

@dtframe.stopping_rule
def {name}(nodes):
    {function_import}
    return nodes.depth >= {depth}
"""
HELPERS = {
    "_helper.py": "from _constants import DEPTH",
    "_constants.py": "DEPTH = 2",
    "_library/__init__.py": "",
    "_library/inner.py": "from .._helper import DEPTH",
    "shared/__init__.py": "import _helper\nDEPTH = _helper.DEPTH",
}
DEPTH_EXPRESSIONS_BY_IMPORT = {
    "import _helper": "_helper.DEPTH",
    "import os, _helper as helper": "helper.DEPTH",
    "from _helper import DEPTH": "DEPTH",
    "from . import _helper": "_helper.DEPTH",
    "from ._helper import DEPTH": "DEPTH",
    "import _library.inner": "_library.inner.DEPTH",
    "from _library import inner": "inner.DEPTH",
    "import shared": "shared.DEPTH",
    "import importlib": "importlib.import_module('._helper', __package__).DEPTH",
}


@pytest.fixture(autouse=True)
def reset_registry():
    get_registry().reset()
    yield
    get_registry().reset()


def load_files(directory, files):
    for path, text in files.items():
        (directory / path).parent.mkdir(parents=True, exist_ok=True)
        (directory / path).write_text(text)
    dtframe.load_plugins(directory)


def make_rule(name, depth="_helper.DEPTH", module_import="", function_import=""):
    source = RULE.format(
        name=name, depth=depth, module_import=module_import, function_import=function_import
    )
    return {f"{name}.py": source}


def fit_and_get_depth(stopping):
    return dtframe.TreeClassifier(stopping=stopping).fit(*dtframe.load_table("iris")).get_depth()


def test_helper_every_import_form_works_after_pickling_without_the_files(tmp_path):
    rules = make_rule("lazy_rule", module_import="lazy import _helper")
    for index, (statement, depth) in enumerate(DEPTH_EXPRESSIONS_BY_IMPORT.items()):
        rules |= make_rule(f"outer_{index}", depth, module_import=statement)
        rules |= make_rule(f"inner_{index}", depth, function_import=statement)
    load_files(tmp_path / "plugins", HELPERS | rules)
    names = [path.removesuffix(".py") for path in rules]
    payload = pickle.dumps((dtframe.TreeClassifier(), names))
    assert {fit_and_get_depth(name) for name in names} == {2}

    shutil.rmtree(tmp_path / "plugins")
    script = """if True:
        import pickle, sys, dtframe
        model, names = pickle.load(sys.stdin.buffer)
        table = dtframe.load_table("iris")
        print({model.set_params(stopping=name).fit(*table).get_depth() for name in names})
    """
    assert subprocess.check_output([sys.executable, "-c", script], input=payload).strip() == b"{2}"


def test_helper_same_name_in_two_directories_is_not_confused(tmp_path):
    for name, depth in {"first": 1, "second": 3}.items():
        rule = make_rule(name, function_import="import _helper")
        load_files(tmp_path / name, rule | {"_helper.py": f"DEPTH = {depth}"})
    assert fit_and_get_depth("first") == 1
    assert fit_and_get_depth("second") == 3
    assert importlib.util.find_spec("_helper") is None


def test_helper_does_not_shadow_an_installed_module(tmp_path):
    imports = "import colorsys, _statistics"
    rule = make_rule("rule", "_statistics.DEPTH + colorsys.ONE_THIRD", imports)
    load_files(tmp_path, rule | {"colorsys.py": "ONE_THIRD = 9", "_statistics.py": "DEPTH = 1"})
    assert fit_and_get_depth("rule") == 2
    assert not hasattr(importlib.import_module("_statistics"), "DEPTH")


def test_load_plugins_after_an_edit_reaches_this_process_and_joblib_workers(tmp_path):
    rule = make_rule("rule", function_import="import _helper")
    scores = []
    for depth in 1, 2:
        load_files(tmp_path, rule | {"_helper.py": f"DEPTH = {depth}"})
        assert fit_and_get_depth("rule") == depth
        search = GridSearchCV(dtframe.TreeClassifier(), {"stopping": ["rule"]}, cv=2, n_jobs=2)
        scores.append(search.fit(*dtframe.load_table("iris")).best_score_)
    assert scores[0] == pytest.approx(2 / 3)
    assert scores[1] > 0.9


def test_load_plugins_deleted_file_is_unregistered(tmp_path):
    load_files(tmp_path, make_rule("rule", "1"))
    (tmp_path / "rule.py").unlink()
    dtframe.load_plugins(tmp_path)
    assert not get_registry().find_specs("stopping_rule", "rule")


def test_pickle_fitted_estimator_holds_only_the_helpers_that_it_imports(tmp_path):
    rule = make_rule("rule", function_import="import _helper")
    load_files(tmp_path, rule | HELPERS | {"_unused.py": "UNUSED_MARKER = 1"})
    function = get_registry().get_spec("stopping_rule", "rule").function
    model = dtframe.TreeClassifier(stopping=function).fit(*dtframe.load_table("iris"))
    payload = pickle.dumps(model)
    assert b"DEPTH = 2" in payload
    assert b"UNUSED_MARKER" not in payload


def test_helper_error_quotes_the_line_of_the_helper(tmp_path):
    rule = make_rule("rule", "_helper.get_depth()", "import _helper")
    with pytest.warns(UserWarning, match=r"(?s)rule\.py did not .*_helper\.py, line 1: 1 / 0"):
        load_files(tmp_path, rule | {"_helper.py": "1 / 0"})
    load_files(tmp_path, {"_helper.py": "def get_depth():\n    return [][0]"})
    with pytest.raises(PluginError, match=r"(?s)rule\.py, line 8.*_helper\.py, line 2: return"):
        fit_and_get_depth("rule")
