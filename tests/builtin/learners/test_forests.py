"""Ensembles of independently grown trees."""

import tracemalloc

import numpy as np
import pytest
from sklearn.datasets import make_classification
from sklearn.ensemble import RandomForestClassifier

import dtframe
from dtframe.engine import tuning
from dtframe.serialization.saved_format import to_json

pytestmark = pytest.mark.kernels


def test_random_forest_on_synthetic_data_matches_scikit_learn_and_oob_score():
    X, y = make_classification(3000, 12, n_informative=6, flip_y=0.1, random_state=0)
    estimator = dtframe.classifier("random_forest", n_estimators=60).fit(X[:800], y[:800])
    reference = RandomForestClassifier(60, random_state=0).fit(X[:800], y[:800])
    accuracy = estimator.score(X[800:], y[800:])
    assert accuracy > reference.score(X[800:], y[800:]) - 0.015
    assert estimator.oob_score_ == pytest.approx(accuracy, abs=0.035)
    assert estimator.feature_importances_ == pytest.approx(reference.feature_importances_, abs=0.03)


def test_oob_score_with_random_target_is_at_chance_level_and_absent_for_groups():
    rng = np.random.default_rng(0)
    X = rng.random((400, 3))
    y = rng.integers(2, size=400)
    estimator = dtframe.classifier("random_forest", n_estimators=25).fit(X, y)
    assert estimator.score(X, y) > 0.97
    assert estimator.oob_score_ < 0.6
    assert dtframe.regressor("bagging").fit(X, y).oob_score_ < 0

    duplicated_rows = np.tile(np.arange(400), 2)
    estimator.fit(X[duplicated_rows], y[duplicated_rows], groups=duplicated_rows)
    assert not hasattr(estimator, "oob_score_")


def test_bagging_without_bootstrap_equals_single_tree():
    X, y = dtframe.load_table("credit_g")
    bagging = dtframe.classifier("bagging", n_estimators=2, bootstrap=False, max_depth=4).fit(X, y)
    tree = dtframe.TreeClassifier(max_depth=4).fit(X, y)
    assert bagging.predict_proba(X) == pytest.approx(tree.predict_proba(X))


@pytest.mark.parametrize(
    ("max_samples", "expected_weight"), [(None, 150), (0.2, 30), (40, 40), (400, 400)]
)
def test_bagging_with_max_samples_sets_number_of_draws(max_samples, expected_weight):
    X, y = dtframe.load_table("iris")
    model = dtframe.classifier("bagging", max_samples=max_samples).fit(X, y).model_
    assert {member.tree.size[0] for member in model.members} == {expected_weight}


def test_committee_on_all_rows_predicts_vote_fractions_of_distinct_trees():
    X, y = dtframe.load_table("iris")
    estimator = dtframe.classifier("committee", n_estimators=7, max_depth=2).fit(X, y)
    trees = [member.tree for member in estimator.model_.members]
    assert {tree.size[0] for tree in trees} == {150}
    assert len({to_json(tree) for tree in trees}) > 1
    vote_fractions = np.eye(3)[[tree.predict(X.to_numpy()) for tree in trees]].mean(axis=0)
    assert estimator.predict_proba(X) == pytest.approx(vote_fractions)


def test_rotation_forest_on_oblique_boundary_outperforms_bagging_in_any_units():
    X = np.random.default_rng(0).normal(size=(2300, 3))
    y = X.sum(axis=1) > 0
    forest = dtframe.classifier("rotation_forest", n_estimators=20).fit(X[:300], y[:300])
    bagging = dtframe.classifier("bagging", n_estimators=20).fit(X[:300], y[:300])
    assert forest.score(X[300:], y[300:]) > bagging.score(X[300:], y[300:]) + 0.02

    expected_probabilities = forest.predict_proba(X)
    X_rescaled = X * 2.0 ** np.array([-40, 0, 40])
    forest.fit(X_rescaled[:300], y[:300])
    assert (forest.predict_proba(X_rescaled) == expected_probabilities).all()


def test_random_forest_with_more_trees_needs_no_more_working_memory(monkeypatch):
    monkeypatch.setattr(tuning, "MAX_PASS_CELLS", 1)
    X, y = make_classification(4000, 8, random_state=0)

    def measure_working_memory(tree_count):
        tracemalloc.start()
        forest = dtframe.classifier("random_forest", n_estimators=tree_count, max_depth=2).fit(X, y)
        retained_bytes, peak_bytes = tracemalloc.get_traced_memory()
        tracemalloc.stop()
        assert len(forest.model_.members) == tree_count
        return peak_bytes - retained_bytes

    measure_working_memory(1)  # loads the kernels
    assert measure_working_memory(40) < 1.2 * measure_working_memory(4)
