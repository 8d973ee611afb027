"""Every public name is documented, and the API reference equals the docstrings."""

import doctest
import inspect
import runpy
from pathlib import Path

import numpy as np
import pytest

import dtframe

GENERATOR = runpy.run_path(Path(__file__).parent.parent / "docs" / "generate_api.py")
PUBLIC_OBJECTS = GENERATOR["load_public_objects"]()


def iterate_callables(definition):
    """Yield a public function, or a public class followed by its methods."""
    if definition.is_function or definition.is_class:
        yield definition
    if definition.is_class:
        for name, member in definition.all_members.items():
            if not name.startswith("_") and member.is_function:
                yield member


def list_documented_names(definition):
    sections = definition.docstring.parsed
    return {
        name.strip("* ")
        for section in sections
        if section.kind.value in ("parameters", "attributes")
        for entry in section.value
        for name in entry.name.split(",")
    }


@pytest.mark.parametrize("name", PUBLIC_OBJECTS)
def test_public_name_documents_itself_and_its_parameters(name):
    assert PUBLIC_OBJECTS[name].docstring
    for definition in iterate_callables(PUBLIC_OBJECTS[name]):
        assert definition.docstring, definition.path
        if definition.is_function:
            parameter_names = {parameter.name for parameter in definition.parameters}
            undocumented = parameter_names - {"self", "cls"} - list_documented_names(definition)
            assert not undocumented, definition.path


@pytest.mark.parametrize("name", dtframe.__all__)
def test_docstring_examples_run(name):
    value = getattr(dtframe, name)
    if inspect.isfunction(value) or inspect.isclass(value):
        runner = doctest.DocTestRunner()
        for test in doctest.DocTestFinder().find(value, extraglobs={"dtframe": dtframe, "np": np}):
            assert runner.run(test).failed == 0


def test_api_reference_is_current():
    for file_name, content in GENERATOR["render_pages"]().items():
        page = GENERATOR["API_DIRECTORY"] / file_name
        assert page.read_text("utf-8") == content, "Run: python docs/generate_api.py"
