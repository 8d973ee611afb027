"""The decorators' signatures, docstrings and options."""

import inspect
from dataclasses import FrozenInstanceError

import pytest

import dtframe

DECORATORS = [
    dtframe.criterion,
    dtframe.impurity,
    dtframe.stopping_rule,
    dtframe.pruner,
    dtframe.splitter,
    dtframe.selector,
    dtframe.missing_policy,
    dtframe.leaf_fitter,
    dtframe.learner,
]


@pytest.mark.parametrize("decorator", DECORATORS)
def test_decorator_docstring_lists_every_parameter(decorator):
    parameters = inspect.signature(decorator).parameters
    assert {"name", "tasks", "prefers"} <= parameters.keys()
    assert [name for name in parameters if f"\n{name} : " not in inspect.getdoc(decorator)] == []


@pytest.mark.parametrize(
    ("decorator", "options", "suggestion"),
    [
        (dtframe.criterion, {"class_edge": True}, "class_edges"),
        (dtframe.pruner, {"task": "regression"}, "tasks"),
        (dtframe.pruner, {"tasks": "regresion"}, "regression"),
        (dtframe.splitter, {"kinds": ["numerical"]}, "numeric"),
        (dtframe.splitter, {"candidates": "threshold"}, "thresholds"),
        (dtframe.stopping_rule, {"limit": "maxdepth"}, "max_depth"),
    ],
)
def test_decorator_misspelling_suggests_correction(decorator, options, suggestion):
    with pytest.raises(dtframe.UserError, match=f"Did you mean '{suggestion}'"):
        decorator(**options)


def test_decorator_positional_name_is_refused():
    with pytest.raises(dtframe.PluginError, match="options by keyword"):
        dtframe.criterion("my_name")


def test_decorator_options_are_frozen():
    @dtframe.splitter(kinds="numeric", sorts=False)
    def numeric_splitter(segments): ...

    options = dtframe.resolve("regression", splitter=numeric_splitter).splitters["numeric"].options
    assert options.kinds == ("numeric",)
    with pytest.raises(FrozenInstanceError):
        options.sorts = True


def test_decorator_in_imported_module_makes_name_resolvable():
    @dtframe.stopping_rule
    def only_root_splits(nodes):
        return nodes.depth > 0

    model = dtframe.TreeClassifier(stopping="only_root_splits").fit(*dtframe.load_table("iris"))
    assert model.get_n_leaves() == 2
