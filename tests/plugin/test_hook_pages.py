"""The manual covers every hook, fixture, option and built-in. test_docs.py runs its examples."""

import inspect
from pathlib import Path

import pytest

import dtframe
from dtframe.plugin.hookspecs import get_hook_name
from dtframe.plugin.registry import get_registry
from dtframe.plugin.roles import FIXTURES, ROLES

DOCS_DIRECTORY = Path(__file__).resolve().parents[2] / "docs"
DECORATOR_NAMES = {"missing": "missing_policy", "leaf": "leaf_fitter"}
SHARED_NAMES = {"function", "name", "tasks", "prefers", "rng"}  # documented in plugins.md


@pytest.mark.parametrize("role", ROLES)
def test_hook_page_has_example_and_every_fixture_and_option(role):
    page = (DOCS_DIRECTORY / "hooks" / f"{role}.md").read_text("utf-8")
    decorator = getattr(dtframe, DECORATOR_NAMES.get(role, role))
    names = {*FIXTURES[role], *inspect.signature(decorator).parameters} - SHARED_NAMES
    assert f"`{get_hook_name(role)}`" in page
    assert "```python" in page
    assert [name for name in names if f"`{name}" not in page] == []


@pytest.mark.parametrize("role", ["criterion", "stopping_rule", "pruner", "leaf"])
def test_library_page_lists_every_builtin(role):
    page = (DOCS_DIRECTORY / "library.md").read_text("utf-8")
    names = [spec.name for spec in get_registry().list_specs(role) if spec.is_builtin]
    assert [name for name in names if f"| `{name}`" not in page] == []
