"""The split search, compared with a brute-force search."""

import numpy as np
import oracle
import pandas as pd
import pytest
from oracle import FORMULAS, assert_greedy, fit_tree, make_random_table

import dtframe
from dtframe.plugin.registry import get_registry

pytestmark = [pytest.mark.kernels, pytest.mark.usefixtures("each_strategy")]

CASES = [(name, "classification") for name in FORMULAS if name != "absolute_error"]
CASES += [("variance", "regression"), ("absolute_error", "regression")]
STUMP = {"max_depth": 1}


def is_builtin_formula(spec):
    """Return whether the oracle can score the criterion from a split's fields alone."""
    if spec.options.compare or spec.options.statistics or spec.prefers:
        return False
    if "rng" in spec.fixture_arguments:
        return False
    return get_registry().get_provider(spec).name == "dtframe"


FORMULA_SPECS = list(filter(is_builtin_formula, get_registry().list_specs("criterion")))


@pytest.mark.parametrize(("criterion", "task"), CASES)
@pytest.mark.parametrize("seed", range(12))
def test_search_each_criterion_finds_first_best_split(criterion, task, seed):
    X, y, weights = make_random_table(seed, task, 30)
    min_rows = [1, 1, 3, 2, 5][seed % 5]
    stopping = {"min_samples_leaf": min_rows} if min_rows > 1 else None
    table, tree = fit_tree(X, y, task, weights, criterion=criterion, stopping=stopping)
    assert_greedy(table, tree, FORMULAS[criterion], "subset", min_rows)


@pytest.mark.parametrize("splitter", ["subset", "multiway", "one_vs_rest"])
@pytest.mark.parametrize("missing", ["learned", "majority"])
@pytest.mark.parametrize("task", ["classification", "regression"])
@pytest.mark.parametrize("seed", [1, 2, 5, 10])
def test_search_each_splitter_and_missing_policy_matches_oracle(splitter, missing, task, seed):
    X, y, weights = make_random_table(seed, task, 30)
    config = {"splitter": splitter, "missing": missing, "stopping": {"min_samples_leaf": 2}}
    table, tree = fit_tree(X, y, task, weights, criterion="variance", **config)
    assert_greedy(table, tree, FORMULAS["variance"], splitter, 2, missing == "learned")


@pytest.mark.parametrize("spec", FORMULA_SPECS, ids=lambda spec: spec.name)
@pytest.mark.parametrize("seed", [3, 5, 10])
def test_search_builtin_criterion_with_skipping_matches_oracle(spec, seed):
    task = spec.tasks[seed % len(spec.tasks)]
    X, y, weights = make_random_table(seed, task, 24)
    if task == "regression":
        y = y + 9  # Some criteria need a positive target.
    table, tree = fit_tree(X, y, task, weights, criterion=spec.function)
    assert_greedy(table, tree, oracle.make_component_formula(spec.bind()))


def assert_candidate_matches_rows(split, candidate, child_rows):
    table = child_rows[0].table
    child_indices = [rows.index for rows in child_rows]
    for name, expected in oracle.compute_split_fields(table, table.weights, child_indices).items():
        assert np.allclose(getattr(split, name)[..., candidate], expected[..., 0]), name
    parent_fields = oracle.compute_split_fields(table, table.weights, [np.hstack(child_indices)])
    for name, expected in parent_fields.items():
        if name != "shifts":
            actual = getattr(split.parent, name)[..., candidate]
            assert np.allclose(actual, expected[0, ..., 0]), name


@pytest.mark.parametrize("task", ["classification", "regression"])
@pytest.mark.parametrize("splitter", ["subset", "multiway", "random"])
@pytest.mark.parametrize("missing", ["learned", "majority"])
def test_split_fields_each_search_match_their_rows(task, splitter, missing):
    X, y, weights = make_random_table(5, task, 25)
    if task == "regression":
        y = np.column_stack([y, y**2])
    checked_candidates = []

    @dtframe.criterion(scale=lambda parent: 1)
    def checking_criterion(split):
        try:
            all_rows = [split.source.get_child_rows(candidate) for candidate in range(len(split))]
        except dtframe.UserError:  # Validation passes synthetic candidates, which have no rows.
            all_rows = []
        for candidate, child_rows in enumerate(all_rows):
            assert_candidate_matches_rows(split, candidate, child_rows)
            checked_candidates.append(candidate)
        return -abs(split.fractions[0] - 0.5)

    config = {"splitter": splitter, "missing": missing, "stopping": {"max_depth": 2}}
    fit_tree(X, y, task, weights, criterion=checking_criterion, **config)
    assert len(checked_candidates) > 20


def test_subset_search_many_categories_two_classes_is_exact():
    rng = np.random.default_rng(0)
    categories = rng.integers(13, size=300)
    X = pd.DataFrame({"category": categories.astype(str)})
    y = rng.random(300) < rng.random(13)[categories]
    _, ordered_tree = fit_tree(X, y, stopping=STUMP)
    exhaustive = {"name": "subset", "enumerate_up_to": 13}
    _, exhaustive_tree = fit_tree(
        X, y, splitter=exhaustive, stopping=STUMP | {"min_samples_leaf": 1}
    )
    assert oracle.list_splits(ordered_tree) == oracle.list_splits(exhaustive_tree)


def test_subset_search_many_categories_many_classes_is_nearly_optimal():
    exhaustive = {"name": "subset", "enumerate_up_to": 12}
    gain_ratios = []
    for seed in range(10):
        rng = np.random.default_rng(seed)
        categories = rng.integers(12, size=400)
        y = [rng.choice(4, p=p) for p in rng.dirichlet(np.ones(4), 12)[categories]]
        X = pd.DataFrame({"category": categories.astype(str)})
        _, heuristic_tree = fit_tree(X, y, stopping=STUMP)
        _, exhaustive_tree = fit_tree(X, y, stopping=STUMP, splitter=exhaustive)
        gain_ratios.append(heuristic_tree.gain[0] / exhaustive_tree.gain[0])
    assert 0.95 < min(gain_ratios) <= max(gain_ratios) < 1 + 1e-9
