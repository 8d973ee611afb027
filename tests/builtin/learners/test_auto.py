"""The learner `auto`: its accuracy, its statistics, the rows that it reads and its limits."""

import sqlite3
from contextlib import closing
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.datasets import make_friedman1

import dtframe
from dtframe.builtin.learners.distillation import forests, student
from dtframe.builtin.learners.distillation.distillation_data import DistillationData
from dtframe.builtin.learners.distillation.ridge import Ridge
from dtframe.builtin.learners.distillation.teacher import Teacher
from dtframe.serialization.model_types import model_to_dict
from dtframe.tabular.frames import make_table


@pytest.fixture(autouse=True)
def small_budgets(monkeypatch):
    monkeypatch.setattr(student, "SYNTHETIC_ROW_BUDGET", 4000)
    monkeypatch.setattr(forests, "MAX_REPEATS", 4)


def make_mixed_data(row_count=200, seed=0):
    """Return an oblique class boundary that a category shifts, with noise and missing values."""
    rng = np.random.default_rng(seed)
    X = pd.DataFrame(rng.normal(size=(row_count, 3)), columns=["a", "b", "noise"])
    X["kind"] = rng.choice(["p", "q", "r"], row_count)
    y = np.where(X.a + X.b + (X.kind == "p") + rng.normal(0, 0.7, row_count) > 0.3, "yes", "no")
    return X.mask(rng.random(X.shape) < 0.05), y


def fit_auto(X, y, weights=None, **params):
    return dtframe.classifier("auto", **params).fit(X, y, sample_weight=weights)


def make_trainer(table):
    return dtframe.Trainer(table, dtframe.resolve(table.schema.target.task, learner="auto"))


def make_distillation_data(table):
    return DistillationData.from_sample(make_trainer(table), table.make_sample())


def test_auto_for_classification_outperforms_pruned_tree():
    X, y = make_mixed_data(2150)
    auto = fit_auto(X[:150], y[:150])
    pruned = dtframe.TreeClassifier(pruner="cost_complexity").fit(X[:150], y[:150])
    assert auto.score(X[150:], y[150:]) > pruned.score(X[150:], y[150:]) + 0.01


def test_auto_for_regression_outperforms_pruned_tree():
    X, y = make_friedman1(2200, noise=1, random_state=0)
    auto = dtframe.regressor("auto").fit(X[:200], y[:200])
    pruned = dtframe.TreeRegressor(pruner="cost_complexity").fit(X[:200], y[:200])
    assert auto.score(X[200:], y[200:]) > pruned.score(X[200:], y[200:]) + 0.05


def test_auto_with_weights_counts_real_rows_and_has_no_empty_leaf():
    X, y = make_mixed_data()
    weights = np.random.default_rng(1).uniform(1, 5, len(y))
    estimator = fit_auto(X, y, weights)
    tree = estimator.tree_
    leaves = estimator.apply(X)
    assert estimator.get_n_leaves() > 3
    assert set(leaves) == set(np.flatnonzero(tree.is_leaf))
    for counts, label in zip(tree.counts, estimator.classes_, strict=True):
        expected_counts = np.bincount(leaves, weights * (y == label), len(tree))
        assert_allclose(counts[tree.is_leaf], expected_counts[tree.is_leaf])
    assert estimator.feature_importances_[:2].sum() > 0.7


def test_auto_when_saved_or_exported_to_sql_keeps_predictions(tmp_path):
    estimator = fit_auto(*make_mixed_data())
    X_test, _ = make_mixed_data(seed=1)
    estimator.save(tmp_path / "tree.json")
    loaded = dtframe.load(tmp_path / "tree.json")
    assert_array_equal(loaded.predict_proba(X_test), estimator.predict_proba(X_test))
    assert "chosen teacher: " in loaded.to_text()
    with closing(sqlite3.connect(":memory:")) as database:
        X_test.to_sql("test_rows", database)
        result_rows = database.execute(f"SELECT {estimator.to_sql()} FROM test_rows").fetchall()
    assert [label for (label,) in result_rows] == list(estimator.predict(X_test))


def test_auto_with_changed_rows_outside_sample_fits_same_tree():
    def fit_first_rows(table):
        (model,) = make_trainer(table).fit_models([table.make_sample(np.arange(150))])
        return model_to_dict(model)

    table = make_table(*make_mixed_data(), "classification")
    values = table.values.copy()
    values[150:, :3] = 1000.0
    y = table.y.copy()
    y[150:] = 0
    assert fit_first_rows(replace(table, values=values, y=y)) == fit_first_rows(table)


def test_auto_with_other_row_order_units_and_threads_fits_same_splits():
    X, y = make_mixed_data()
    order = np.random.default_rng(0).permutation(len(y))
    X_rescaled = X.assign(a=X.a * 1000)
    estimator = fit_auto(X_rescaled.iloc[order], y[order], np.full(len(y), 0.001), n_jobs=2)
    assert_array_equal(estimator.apply(X_rescaled), fit_auto(X, y).apply(X))


def test_auto_with_weights_or_costs_shifts_decision_boundary():
    X, y = make_mixed_data()

    def compute_positive_rate(**params):
        return (fit_auto(X, y, **params).predict(X) == "yes").mean()

    default_rate = compute_positive_rate()
    assert compute_positive_rate(weights=np.where(y == "yes", 8, 1)) > default_rate + 0.1
    assert compute_positive_rate(costs=[[0, 1], [8, 0]]) > default_rate + 0.1


def test_teacher_with_groups_does_not_count_memorized_rows_as_explained():
    rng = np.random.default_rng(0)
    groups = np.arange(40).repeat(5)
    table = make_table(rng.normal(size=(40, 4))[groups], rng.normal(size=40)[groups], "regression")
    ungrouped_teacher = Teacher.fit(make_distillation_data(table), rng)
    grouped_teacher = Teacher.fit(make_distillation_data(replace(table, groups=groups)), rng)
    assert ungrouped_teacher.unexplained_fraction < 0.2
    assert grouped_teacher.unexplained_fraction > 0.8


def test_ridge_with_changed_test_targets_keeps_their_out_of_fold_scores():
    rng = np.random.default_rng(0)
    X = rng.normal(size=(60, 3))
    data = make_distillation_data(make_table(X, X[:, 0] + rng.normal(size=60), "regression"))
    folds = data.make_folds(3, rng)
    _, test_sample = folds[0]
    y = data.table.y.copy()
    y[test_sample.rows] += 0.001
    changed_trainer = data.trainer.copy_with_changes(table=replace(data.table, y=y))
    changed_data = DistillationData(changed_trainer, weight_scale=1.0)

    (scores,) = Ridge.fit("linear", data, folds, np.copy).out_of_fold_scores
    (changed_scores,) = Ridge.fit("linear", changed_data, folds, np.copy).out_of_fold_scores
    assert_allclose(changed_scores[test_sample.rows], scores[test_sample.rows], atol=1e-9)
    assert abs(changed_scores - scores).max() > 1e-4


def test_auto_with_identifier_column_does_not_split_on_it():
    X, y = make_mixed_data()
    X["name"] = [f"n{index}" for index in range(len(y))]
    assert fit_auto(X, y).feature_importances_[-1] == 0


def test_auto_with_size_limits_applies_them_to_real_rows():
    X, y = make_mixed_data()
    assert fit_auto(X, y, max_leaf_nodes=4).get_n_leaves() == 4
    assert fit_auto(X, y, max_depth=2).get_depth() == 2
    tree = fit_auto(X, y, min_samples_leaf=15, min_samples_split=60).tree_
    assert tree.rows.min() >= 15
    assert tree.rows[~tree.is_leaf].min() >= 60
    assert 1 < fit_auto(X, y, leaf_price=8).get_n_leaves() < fit_auto(X, y).get_n_leaves()


@pytest.mark.parametrize(
    ("params", "message"),
    [
        ({"criterion": "entropy"}, "selects its own components"),
        ({"recipe": "c45"}, "selects its own components"),
        ({"stopping": {"min_gain": 0.1}}, "'min_gain'.* Supported limits: max_depth"),
    ],
)
def test_auto_with_unsupported_component_raises(params, message):
    with pytest.raises(dtframe.UserError, match=message):
        fit_auto(*make_mixed_data(), **params)


def test_auto_with_degenerate_data_returns_simple_tree():
    X, y = make_mixed_data(30)
    assert "fewer than 20 rows" in fit_auto(X[:12], y[:12]).to_text()
    assert (dtframe.regressor("auto").fit(X, np.full(30, 7.0)).predict(X) == 7).all()
    assert fit_auto(np.ones((30, 2)), y).get_n_leaves() == 1


def test_run_with_auto_prints_and_logs_chosen_settings(run_in_process):
    result = run_in_process("learner=auto", "data=iris", "evaluation=none")
    (run,) = result.runs.values()
    assert f"chosen teacher: {run.params['chosen.teacher']}" in result.stdout
