"""The files that `dtframe new-plugin` writes."""

import os
import shutil
import site
import subprocess
import sys
import venv
from pathlib import Path

import pytest

import dtframe
from dtframe.testing.scaffolds import TEMPLATE_NAMES, write_scaffold

REPOSITORY_ROOT = Path(__file__).resolve().parents[2]


@pytest.fixture(autouse=True)
def use_temporary_directory(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def test_scaffolds_and_examples_pass_check(run_program, tmp_path):
    shutil.copytree(REPOSITORY_ROOT / "plugins", "plugins")
    for role in TEMPLATE_NAMES:
        assert write_scaffold(f"my_{role}", role) == [Path(f"plugins/my_{role}.py")]
    output = run_program("check", cwd=tmp_path).stdout
    file_count = len(list(tmp_path.glob("plugins/*.py")))
    assert f"{file_count} passed, 0 failed" in output
    assert "times gini's time" in output
    assert "minus sign" not in output


@pytest.mark.parametrize("as_package", [False, True])
def test_write_scaffold_existing_file_is_not_overwritten(as_package):
    file, *_ = write_scaffold("mine", "pruner", as_package)
    file.write_text("edited")
    with pytest.raises(dtframe.UserError, match="exists already"):
        write_scaffold("mine", "criterion", as_package)
    assert file.read_text() == "edited"


@pytest.mark.parametrize("name", ["gini", "my-idea", "../up", "_hidden", "class", "np", "", "2x"])
def test_write_scaffold_invalid_name_is_refused(tmp_path, name):
    with pytest.raises(dtframe.UserError):
        write_scaffold(name, "criterion")
    assert not list(tmp_path.iterdir())


def test_package_scaffold_installs_and_runs_through_entry_point(run_program, store, tmp_path):
    run_program("new-plugin", "packaged", "--package", cwd=tmp_path)
    venv.create("env", symlinks=os.name != "nt")
    # The new environment imports dtframe and its dependencies from the current one.
    (site_packages,) = tmp_path.glob("env/lib/**/site-packages")
    parent_paths = [str(REPOSITORY_ROOT), *site.getsitepackages()]
    (site_packages / "parent_environment.pth").write_text("\n".join(parent_paths))
    python = tmp_path / "env" / Path(sys.executable).parent.name / "python"

    def run_module(*arguments, cwd=tmp_path):
        command = [python, "-m", *arguments]
        process = subprocess.run(command, cwd=cwd, capture_output=True, text=True)
        assert process.returncode == 0, process.stdout + process.stderr
        return process.stdout

    offline_options = ["--no-index", "--no-deps", "--no-build-isolation"]
    run_module("pip", "install", *offline_options, "./dtframe-packaged")
    assert "1 passed" in run_module("pytest", cwd=tmp_path / "dtframe-packaged")
    shutil.rmtree("dtframe-packaged")
    assert "dtframe-packaged 0.1.0" in run_module("dtframe.cli", "plugins", "packaged")
    run_module("dtframe.cli", "run", "data=iris", "criterion=packaged", "criterion.power=2")
    (run,) = store.search_runs()
    assert run.data.params["criterion"] == "packaged"
    assert run.data.metrics["test_accuracy"] > 0.9
