"""Cached machine code is reused until any source that it was compiled from changes."""

import os
import shutil
import subprocess
import sys
from pathlib import Path

import numba
import pytest

import dtframe
from dtframe.plugin.registry import get_registry

HELPER = """
import dtframe

OFFSET = {offset}

@dtframe.subkernel
def scale(x):
    return {factor} * x
"""
KERNEL = """
import dtframe
import {helper} as helper

@dtframe.kernel
def compute(x):
    return helper.scale(x) + helper.OFFSET
"""
OVERLOAD = """
from numba.extending import overload

OFFSET = 0

def scale(x): ...

@overload(scale)
def compile_scale(x):
    return lambda x: {factor} * x
"""
# Prints each module's result, and whether it came from the cache.
SCRIPT = """
import importlib, sys
for name in sys.argv[1:]:
    compute = importlib.import_module(name).compute
    print(compute(10), len(compute.stats.cache_hits))
"""


@pytest.fixture(autouse=True)
def default_cache_directory(monkeypatch):
    monkeypatch.delenv("NUMBA_CACHE_DIR", raising=False)
    monkeypatch.setattr(numba.config, "CACHE_DIR", "")
    yield
    get_registry().reset()


def write_file(path, text):
    """With a fixed modification time, so that only the content shows a change."""
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(text)
    os.utime(path, (1e9, 1e9))


def run_kernels(directory, *module_names):
    command = [sys.executable, "-B", "-c", SCRIPT, *module_names]
    return subprocess.check_output(command, cwd=directory, text=True).splitlines()


def load_kernel(directory):
    """A new dispatcher for the kernel of `plugin.py`, with nothing compiled in memory."""
    get_registry().reset()
    dtframe.load_plugins(directory)
    return sys.modules[get_registry().drop_ins[directory].get_module_name("plugin.py")].compute


def call_kernel(directory):
    compute = load_kernel(directory)
    return compute(10), len(compute.stats.cache_hits)


def test_cache_upgrade_of_a_helper_in_another_file_recompiles(tmp_path):
    package = tmp_path / "dtframe"
    ignore = shutil.ignore_patterns("__pycache__", "tables")
    shutil.copytree(Path(dtframe.__file__).parent, package, ignore=ignore)
    write_file(package / "demo/helper.py", HELPER.format(factor=2, offset=1))
    write_file(package / "demo/kernels.py", KERNEL.format(helper="dtframe.demo.helper"))
    write_file(tmp_path / "extension/helper.py", OVERLOAD.format(factor=4))
    write_file(tmp_path / "extension/kernels.py", KERNEL.format(helper="extension.helper"))
    module_names = ("dtframe.demo.kernels", "extension.kernels")
    assert run_kernels(tmp_path, *module_names) == ["21 0", "40 0"]

    write_file(tmp_path / "extension/helper.py", OVERLOAD.format(factor=5))
    assert run_kernels(tmp_path, *module_names) == ["21 1", "50 0"]
    assert run_kernels(tmp_path, "extension.kernels") == ["50 1"]

    write_file(package / "demo/helper.py", HELPER.format(factor=3, offset=2))
    assert run_kernels(tmp_path, *module_names) == ["32 0", "50 0"]
    assert len(list(tmp_path.rglob("*.nb[ic]"))) == 4  # an index and its code, for each kernel


def test_cache_drop_in_kernel_follows_its_helper_and_a_constant_from_a_data_file(tmp_path):
    offset = f"int(open({str(tmp_path / 'offset.txt')!r}).read())"
    write_file(tmp_path / "offset.txt", "1")
    write_file(tmp_path / "_helper.py", HELPER.format(factor=2, offset=offset))
    write_file(tmp_path / "plugin.py", KERNEL.format(helper="_helper"))
    assert [call_kernel(tmp_path), call_kernel(tmp_path)] == [(21, 0), (21, 1)]
    write_file(tmp_path / "_helper.py", HELPER.format(factor=3, offset=offset))
    assert call_kernel(tmp_path) == (31, 0)
    write_file(tmp_path / "offset.txt", "2")
    assert call_kernel(tmp_path) == (32, 0)
    assert len(list(tmp_path.rglob("*.nb[ic]"))) == 2


def test_cache_save_deletes_only_stale_files_of_kernels(tmp_path):
    write_file(tmp_path / "_helper.py", HELPER.format(factor=2, offset=1))
    write_file(tmp_path / "plugin.py", KERNEL.format(helper="_helper"))
    stale_names = [
        "plugin.compute-3.py315.nbi",
        "plugin.renamed-9.py315.dtframe-a-b.1.nbc",
        "deleted.compute-3.py315.dtframe-a-b.nbi",
    ]
    other_names = ["plugin.plain_numba-9.py315.nbi", "_helper.other-3.py315.dtframe-a-b.nbi"]
    for name in stale_names + other_names:
        write_file(tmp_path / "__pycache__" / name, "")
    call_kernel(tmp_path)
    remaining_names = set(os.listdir(tmp_path / "__pycache__"))
    assert remaining_names & {*stale_names, *other_names} == set(other_names)


def test_cache_failed_write_neither_stops_the_work_nor_revives_old_code(tmp_path):
    resource = pytest.importorskip("resource")
    write_file(tmp_path / "_helper.py", HELPER.format(factor=2, offset=1))
    write_file(tmp_path / "plugin.py", KERNEL.format(helper="_helper"))
    call_kernel(tmp_path)
    write_file(tmp_path / "_helper.py", HELPER.format(factor=3, offset=1))
    limits = resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (3000, limits[1]))  # fits the index but not the code
    try:
        result = call_kernel(tmp_path)
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, limits)
    assert [file.suffix for file in tmp_path.rglob("*.nb[ic]")] == [".nbi"]
    assert [result, call_kernel(tmp_path), call_kernel(tmp_path)] == [(31, 0), (31, 0), (31, 1)]


def test_cache_without_a_writable_directory_still_compiles(tmp_path, monkeypatch):
    write_file(tmp_path / "_helper.py", HELPER.format(factor=2, offset=1))
    write_file(tmp_path / "plugin.py", KERNEL.format(helper="_helper"))
    write_file(tmp_path / "__pycache__", "a file, so that not even root can write below it")
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path / "__pycache__"))
    assert call_kernel(tmp_path) == (21, 0)
