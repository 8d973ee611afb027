"""dtframe installed outside its checkout. For speed, it uses this environment's dependencies."""

import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

PROJECT_ROOT = Path(__file__).resolve().parents[2]
PIP = [sys.executable, "-m", "pip"]
OFFLINE_OPTIONS = ["--no-index", "--no-deps", "--no-build-isolation", "--no-cache-dir"]


def run_command(*command, cwd=None, env=None):
    process = subprocess.run(command, cwd=cwd, env=env, capture_output=True, text=True)
    assert process.returncode == 0, process.stdout + process.stderr
    return process.stdout


def build_wheel(directory):
    run_command(*PIP, "wheel", *OFFLINE_OPTIONS, "--wheel-dir", directory, PROJECT_ROOT)
    return next(directory.glob("*.whl"))


def clone_repository(directory):
    if not (shutil.which("git") and (PROJECT_ROOT / ".git").exists()):
        pytest.skip("not a git checkout")
    run_command("git", "clone", "-q", PROJECT_ROOT, directory)
    return f"git+{directory.as_uri()}"


@pytest.mark.parametrize("make_requirement", [build_wheel, clone_repository])
def test_installed_package_runs_bundled_study_and_writes_only_to_working_directory(
    make_requirement, store, tmp_path, tmp_path_factory
):
    site = tmp_path_factory.mktemp("site")
    requirement = make_requirement(tmp_path_factory.mktemp("source"))
    run_command(*PIP, "install", *OFFLINE_OPTIONS, "--no-compile", "--target", site, requirement)
    assert {path.name.partition("-")[0] for path in site.iterdir()} == {"bin", "dtframe"}
    installed_paths = set(site.rglob("*"))

    environment = os.environ | {
        "PYTHONPATH": str(site),
        "PYTHONDONTWRITEBYTECODE": "1",
        # Compiling the kernels for the new location takes longer than interpreting them.
        "NUMBA_DISABLE_JIT": "1",
    }
    script = "import dtframe; print(dtframe.__file__)"
    assert str(site) in run_command(sys.executable, "-c", script, cwd=tmp_path, env=environment)
    overrides = ["experiment=five_criteria", "criterion=goodness", "data=weather"]
    run_command(site / "bin" / "dtframe", "run", *overrides, cwd=tmp_path, env=environment)
    assert [run.info.run_name for run in store.search_runs()] == ["goodness on weather"]
    assert set(site.rglob("*")) == installed_paths
