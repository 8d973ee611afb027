"""Calling a component."""

import inspect

import pytest
from oracle import list_splits

import dtframe
from dtframe.engine.search.scoring import CandidateScorer


@dtframe.impurity
def random_impurity(p, rng):
    return rng.random(p.shape[1:])


@dtframe.stopping_rule
def random_rule(nodes, rng):
    return rng.random(len(nodes)) < nodes.depth / 9


@dtframe.pruner
def random_pruner(tree, rng):
    return rng.random(len(tree)) < tree.depth / 9


@dtframe.selector
def random_selector(columns, rng):
    return rng.integers(len(columns.column_indices), size=len(columns.nodes))


@pytest.mark.parametrize(
    ("role", "function"),
    [
        ("criterion", random_impurity),
        ("stopping", random_rule),
        ("pruner", random_pruner),
        ("selector", random_selector),
    ],
)
def test_rng_fixture_depends_on_seed_not_thread_count(role, function):
    X, y = dtframe.load_table("glass")

    def fit_structure(seed, n_jobs):
        model = dtframe.TreeClassifier(**{role: function}, random_state=seed, n_jobs=n_jobs)
        return list_splits(model.fit(X, y).tree_)

    expected = fit_structure(seed=1, n_jobs=1)
    assert fit_structure(seed=1, n_jobs=2) == expected
    assert fit_structure(seed=2, n_jobs=1) != expected


def test_impurity_is_called_one_frame_below_scorer():
    caller_codes = []

    @dtframe.impurity
    def recording_gini(p):
        caller_codes.append(inspect.currentframe().f_back.f_back.f_code)
        return 1 - (p * p).sum(axis=0)

    dtframe.TreeClassifier(criterion=recording_gini, max_depth=1).fit(*dtframe.load_table("iris"))
    assert CandidateScorer.score_candidates.__code__ in caller_codes
