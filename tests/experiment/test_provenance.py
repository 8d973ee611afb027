"""The fingerprint changes with every input of a result, so `resume` reuses no stale run."""

import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

import dtframe
from dtframe.dependencies import get_core_versions
from dtframe.experiment.config.expansion import expand_overrides
from dtframe.experiment.plan import make_plan
from dtframe.plugin.registry import get_registry

RULE = """
import dtframe
{imports}

@dtframe.stopping_rule
def {name}(nodes, paths: list[str] = []):
    return nodes.depth >= {depth}
"""
FACTORY = """
import dtframe

def make_rule(depth):
    @dtframe.stopping_rule
    def made_rule(nodes):
        return nodes.depth >= depth
"""
FINGERPRINT_SCRIPT = """
from dtframe.experiment.config.expansion import expand_overrides
from dtframe.experiment.plan import make_plan

print(make_plan(expand_overrides(["data=weather"])).jobs[0].fingerprint)
"""


def make_rule(name, imports="", depth="1"):
    return RULE.format(name=name, imports=imports, depth=depth)


def make_distribution(name, files="", requirement="", entry_module=""):
    directory = f"site/{name}-1.dist-info"
    requires = f"Requires-Dist: {requirement}\n" if requirement else ""
    entry_points = f"[dtframe]\nrule = {entry_module}" if entry_module else ""
    return {
        f"{directory}/METADATA": f"Name: {name}\n{requires}Version: 1",
        f"{directory}/RECORD": "".join(f"{file},,\n" for file in files.split()),
        f"{directory}/entry_points.txt": entry_points,
    }


PROJECT_FILES = {
    "plugins/rule.py": make_rule("rule", "import _helper, fp_local, fp_library"),
    "plugins/_helper.py": "def load():\n    from _package import inner",
    "plugins/_package/__init__.py": "",
    "plugins/_package/inner.py": "",
    "plugins/_unused.py": "",
    "plugins/_factory.py": FACTORY,
    "plugins/configured.py": "import _factory\n_factory.make_rule(2)",
    "plugins/delegating.py": make_rule("delegating", "DELEGATE = 'made_rule'"),
    "plugins/dynamic.py": make_rule("dynamic", "load = lambda: __import__('fp_indirect')"),
    "fp_local.py": "def load():\n    import fp_indirect",
    "fp_indirect.py": "",
    "site/fp_library/__init__.py": "",
    "site/fp_plugin/__init__.py": make_rule("installed_rule", "from . import inner"),
    "site/fp_plugin/inner.py": "import fp_local",
    "fp_editable/__init__.py": make_rule("editable_rule", "from .inner import *"),
    "fp_editable/inner.py": "",
    "limits/depth.txt": "1",
    **make_distribution("fp_library", "fp_library/__init__.py", requirement="fp_requirement"),
    **make_distribution("fp_requirement"),
    **make_distribution("fp_plugin", "fp_plugin/__init__.py", entry_module="fp_plugin"),
    **make_distribution("fp_editable", entry_module="fp_editable"),
}


def write_files(files):
    for path, text in files.items():
        Path(path).parent.mkdir(parents=True, exist_ok=True)
        Path(path).write_text(text)


@pytest.fixture
def project(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    write_files(PROJECT_FILES)
    monkeypatch.syspath_prepend(tmp_path)
    monkeypatch.syspath_prepend(tmp_path / "site")
    yield
    monkeypatch.undo()  # first, or resetting the registry would load these entry points again
    for name in [name for name in sys.modules if name.startswith("fp_")]:
        del sys.modules[name]
    get_registry().reset()
    get_core_versions.cache_clear()


def get_fingerprint(setting):
    get_registry().reset()
    get_registry().load_directory("plugins")
    assert not get_registry().import_errors
    return make_plan(expand_overrides(["data=weather", setting])).jobs[0].fingerprint


@pytest.mark.parametrize(
    ("setting", "path", "is_dependency"),
    [
        ("stopping.rule=true", "plugins/_helper.py", True),
        ("stopping.rule=true", "plugins/_package/__init__.py", True),
        ("stopping.rule=true", "plugins/_package/inner.py", True),
        ("stopping.rule=true", "fp_local.py", True),
        ("stopping.rule=true", "fp_indirect.py", True),
        ("stopping.rule=true", "site/fp_library/__init__.py", True),
        ("stopping.rule=true", "site/fp_library-1.dist-info/METADATA", True),
        ("stopping.rule=true", "site/fp_requirement-1.dist-info/METADATA", True),
        ("stopping.installed_rule=true", "site/fp_plugin/inner.py", True),
        ("stopping.installed_rule=true", "fp_indirect.py", True),
        ("stopping.editable_rule=true", "fp_editable/inner.py", True),
        ("stopping.made_rule=true", "plugins/configured.py", True),
        ("stopping.delegating=true", "plugins/_factory.py", True),
        ("stopping.dynamic=true", "fp_indirect.py", True),
        ("stopping.rule.paths=[limits/depth.txt]", "limits/depth.txt", True),
        ("stopping.rule.paths=[limits]", "limits/depth.txt", True),
        ("stopping.rule.paths=['.']", "limits/depth.txt", False),
        ("stopping.rule=true", "plugins/_unused.py", False),
        ("stopping.rule=true", "plugins/configured.py", False),
        ("criterion=gini", "plugins/_helper.py", False),
    ],
)
def test_fingerprint_changes_only_with_a_dependency(project, setting, path, is_dependency):
    fingerprint = get_fingerprint(setting)
    with open(path, "a") as stream:
        stream.write("\n# edited" if path.endswith(".py") else "0")
    assert (get_fingerprint(setting) != fingerprint) == is_dependency


def test_fingerprint_parameter_file_is_identified_by_content_not_time(project):
    setting = "stopping.rule.paths=[limits/depth.txt]"
    path = Path("limits/depth.txt")
    fingerprint = get_fingerprint(setting)
    os.utime(path, (0, 0))
    assert get_fingerprint(setting) == fingerprint
    path.write_text("2")
    os.utime(path, (0, 0))
    assert get_fingerprint(setting) != fingerprint


def test_fingerprint_changes_with_the_version_of_a_core_library(project):
    fingerprint = get_fingerprint("criterion=gini")
    write_files(make_distribution("scipy"))
    os.utime("site", (0, 0))  # importlib.metadata lists a directory again if its time changed
    get_core_versions.cache_clear()
    assert get_fingerprint("criterion=gini") != fingerprint


def test_fingerprint_depends_on_the_source_of_dtframe_but_not_its_location(project, tmp_path):
    package_directory = Path(dtframe.__file__).parent
    ignore = shutil.ignore_patterns("__pycache__")
    shutil.copytree(package_directory, "copy/dtframe", ignore=ignore)
    if (package_directory.parent / "conf").is_dir():
        shutil.copytree(package_directory.parent / "conf", "copy/conf")

    def get_copy_fingerprint():
        return subprocess.check_output(
            [sys.executable, "-c", FINGERPRINT_SCRIPT], cwd="copy", text=True
        ).strip()

    assert get_copy_fingerprint() == get_fingerprint("seed=0")
    with open("copy/dtframe/engine/__init__.py", "a") as stream:
        stream.write("# edited")
    assert get_copy_fingerprint() != get_fingerprint("seed=0")


def test_resume_refits_after_a_helper_changes_and_the_logged_files_repeat_it(run_in_process, store):
    rule = make_rule("rule", "from _package.limits import DEPTH", "DEPTH")
    arguments = ("data=iris", "pruner=none", "stopping.rule=true", "resume=true")
    for depth in 1, 2:
        write_files({"plugins/rule.py": rule, "plugins/_package/limits.py": f"DEPTH = {depth}"})
        [result] = run_in_process(*arguments).runs.values()
        assert result.metrics["depth"] == depth
    assert not run_in_process(*arguments).runs

    shutil.rmtree("plugins")
    for artifact in "plugins", "config.yaml":
        store.client.download_artifacts(result.run_id, artifact, ".")
    [repeated] = run_in_process("experiment=config.yaml").runs.values()
    assert repeated.fingerprint == result.fingerprint
