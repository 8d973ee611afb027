"""Every built-in component satisfies its contract, alone and paired with every other one."""

import ast
from itertools import combinations, product
from pathlib import Path

import numpy as np
import pytest

import dtframe
from dtframe.plugin.registry import get_registry
from dtframe.plugin.roles import ROLES
from dtframe.testing.edge_case_tables import make_edge_case_tables

BUILTIN_SPECS = {
    role: [spec for spec in get_registry().list_specs(role) if spec.is_builtin] for role in ROLES
}
PAIRED_ROLES = ("criterion", "splitter", "missing", "pruner")
TABLES = {task: dict(make_edge_case_tables(task)) for task in ("classification", "regression")}
FAST_PARAMS = {"steps": 200, "n_estimators": 3, "folds": 2, "restarts": 1, "jumps": 1, "sweeps": 2}


def list_specs(roles):
    return [spec for role in roles for spec in BUILTIN_SPECS[role]]


def format_spec_id(spec):
    return f"{spec.role}-{spec.name}"


def get_fast_params(spec):
    return {name: value for name, value in FAST_PARAMS.items() if name in spec.parameters}


@pytest.mark.parametrize("spec", list_specs(ROLES), ids=format_spec_id)
def test_builtin_component_passes_check_plugin(spec):
    dtframe.check_plugin(spec.function, **get_fast_params(spec))
    assert spec.description


def test_builtin_docstrings_list_every_parameter():
    undocumented = [
        (format_spec_id(spec), name)
        for spec in list_specs(role for role in ROLES if role != "learner")
        for name in spec.parameters
        if f"\n{name} : " not in spec.documentation
    ]
    assert undocumented == []


def check_combination(specs):
    """Return whether the components are compatible. A rejection must name one of them."""
    common_tasks = [task for task in TABLES if all(task in spec.tasks for spec in specs)]
    task = common_tasks[0] if common_tasks else "regression"
    table = next(table for name, table in TABLES[task].items() if "weights" in name)
    configs = {spec.role: {"name": spec.function, **get_fast_params(spec)} for spec in specs}
    try:
        components = dtframe.resolve(
            task, fallback={"pruner": "none"}, stopping={"max_depth": 3}, **configs
        )
        (tree,) = dtframe.Trainer(table, components).fit_models([table.make_sample(np.arange(32))])
    except dtframe.NotApplicable as error:
        assert any(spec.name in str(error) for spec in specs), error
        return False
    scores = tree.predict_scores(table.values)
    assert np.isfinite(scores).all(), configs
    assert task == "regression" or np.allclose(scores.sum(axis=1), 1), configs
    assert tree.size[tree.is_leaf].sum() == pytest.approx(tree.size[0]), configs
    return True


def complete_combination(pair, untested_pairs):
    """Add for each remaining role the component that covers the most untested pairs."""
    specs = list(pair)

    def count_new_pairs(candidate):
        return sum(frozenset([candidate, spec]) in untested_pairs for spec in specs)

    for role in PAIRED_ROLES:
        if any(spec.role == role for spec in pair):
            continue
        tasks = set.intersection(*(set(spec.tasks) for spec in specs)) or set(TABLES)
        candidates = [spec for spec in BUILTIN_SPECS[role] if tasks & set(spec.tasks)]
        specs.append(max(candidates, key=count_new_pairs))
    return specs


def test_every_component_pair_fits_or_is_rejected_with_a_reason():
    pairs = [
        pair
        for first_role, second_role in combinations(PAIRED_ROLES, 2)
        for pair in product(BUILTIN_SPECS[first_role], BUILTIN_SPECS[second_role])
    ]
    untested_pairs = set(map(frozenset, pairs))
    rejected_count = 0
    for pair in pairs:
        if frozenset(pair) not in untested_pairs:
            continue
        specs = complete_combination(pair, untested_pairs)
        if check_combination(specs):
            untested_pairs -= set(map(frozenset, combinations(specs, 2)))
        elif not check_combination(pair):
            rejected_count += 1
    assert 0 < rejected_count < len(pairs) / 5


def test_builtin_modules_import_only_the_public_interface():
    for path in (Path(dtframe.__file__).parent / "builtin").rglob("*.py"):
        for node in ast.walk(ast.parse(path.read_bytes())):
            if isinstance(node, ast.ImportFrom) and node.module.startswith("dtframe."):
                assert node.module.startswith("dtframe.builtin"), f"{path.name}: {node.module}"
