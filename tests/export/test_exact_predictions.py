"""The SQL, Python and rules exports, run on new rows, against the model's predictions."""

import csv
import io
import re
import sqlite3
from contextlib import closing

import duckdb
import numpy as np
import pandas as pd
import pytest
from fixtures.random_trees import make_random_case
from fixtures.rule_interpreter import RuleInterpreter

import dtframe


def run_in_sqlite(sql, rows):
    with closing(sqlite3.connect(":memory:")) as connection:
        rows.to_sql("t", connection, index=False)
        return [cell for (cell,) in connection.execute(f"SELECT {sql} FROM t")]


def run_in_duckdb(sql, rows):
    duckdb.register("t", rows)
    return [cell for (cell,) in duckdb.execute(f"SELECT {sql} FROM t").fetchall()]


def run_rules(rules, case):
    return RuleInterpreter(case.rows, case.tree.schema.columns).predict(rules)


def load_python_export(model):
    namespace = {}
    exec(model.to_python(), namespace)
    return namespace


def format_as_rule_predictions(predictions):
    return [[str(prediction).removesuffix(".0")] for prediction in predictions.tolist()]


@pytest.mark.parametrize("seed", range(16))
def test_exports_of_random_tree_match_predict(seed):
    case = make_random_case(seed)
    model = case.model
    rows = case.rows
    expected = model.predict(rows)
    assert run_in_sqlite(model.to_sql(), rows) == expected.tolist()
    assert run_in_sqlite(model.to_sql("sqlite"), rows) == expected.tolist()
    assert run_in_duckdb(model.to_sql(), rows) == expected.tolist()
    predict = load_python_export(model)["predict"]
    assert [predict(row) for row in rows.to_dict("records")] == expected.tolist()
    assert run_rules(model.to_rules(), case) == format_as_rule_predictions(expected)


@pytest.mark.parametrize("seed", range(8))
def test_python_export_with_fractional_routing_matches_scores(seed):
    split_types = (dtframe.THRESHOLD_SPLIT, dtframe.SOFT_SPLIT, dtframe.INTERVAL_SPLIT)
    case = make_random_case(seed, split_types, is_fractional=True)
    module = load_python_export(case.model)
    rows = case.rows.to_dict("records")
    if case.tree.schema.target.classes:
        scores = [list(module["predict_proba"](row).values()) for row in rows]
        assert [module["predict"](row) for row in rows] == case.model.predict(case.rows).tolist()
    else:
        scores = [[module["predict"](row)] for row in rows]
    np.testing.assert_allclose(scores, case.tree.predict_scores(case.values), rtol=0, atol=1e-14)


@pytest.mark.parametrize("seed", range(4))
def test_sql_and_rules_with_fractional_routing_need_partial(seed):
    case = make_random_case(seed, is_fractional=True)
    model = case.model
    for export in [model.to_sql, model.to_rules]:
        with pytest.raises(dtframe.UserError, match="divides a row with a missing value"):
            export()
    sql_results = run_in_sqlite(model.to_sql(partial=True), case.rows)
    rule_results = run_rules(model.to_rules(partial=True), case)
    is_predicted = np.array([result is not None for result in sql_results])
    is_complete = ~np.isnan(case.values).any(axis=1)
    expected = model.predict(case.rows)[is_predicted]
    assert is_predicted[is_complete].any()
    assert not is_predicted.all()
    assert [result for result in sql_results if result is not None] == expected.tolist()
    assert [result for result in rule_results if result] == format_as_rule_predictions(expected)


def test_to_sql_with_soft_splits_raises():
    with pytest.raises(dtframe.UserError, match="soft splits"):
        make_random_case(0, [dtframe.SOFT_SPLIT]).model.to_sql(partial=True)


def test_to_sql_of_ensemble_raises(titanic):
    forest = dtframe.classifier("random_forest", n_estimators=2).fit(titanic.X, titanic.y)
    with pytest.raises(dtframe.UserError, match="Only a single tree"):
        forest.to_sql()


def test_to_sql_with_names_that_differ_in_case_raises():
    model = dtframe.TreeClassifier().fit(pd.DataFrame({"a": [1, 1], "A": [1, 2]}), [0, 1])
    with pytest.raises(dtframe.UserError, match="only in case"):
        model.to_sql()


def test_exports_of_deep_tree_are_flat(deep_tree):
    model = deep_tree.model
    rows = deep_tree.X[::7]
    expected = model.predict(rows).tolist()
    _, *branches, _ = model.to_sql("sqlserver").split("/* Prediction */")[1].splitlines()
    assert len(branches) == 1500
    assert all(re.fullmatch(r"  (WHEN .* THEN|ELSE) [01]", line) for line in branches)
    assert run_in_sqlite(model.to_sql(), rows) == expected
    assert run_in_duckdb(model.to_sql(), rows) == expected
    assert list(map(load_python_export(model)["predict"], rows.to_dict("records"))) == expected
    assert "1,500 leaves" in model.to_text()
    assert "1497.5 < x <= 1498.5" in model.to_rules()


def test_to_sql_with_class_as_output_returns_its_probability(titanic):
    expected = titanic.model.predict_proba(titanic.X)[:, 0].tolist()
    assert run_in_sqlite(titanic.model.to_sql(output="died"), titanic.X) == expected


def test_exports_with_several_targets_match_predict(titanic):
    X = titanic.X
    model = dtframe.TreeRegressor(max_depth=3).fit(X[["sex", "age"]], X[["sibsp", "parch"]])
    assert run_in_duckdb(model.to_sql(output="parch"), X) == model.predict(X)[:, 1].tolist()
    assert load_python_export(model)["predict"](X.iloc[0]) == model.predict(X)[0].tolist()
    with pytest.raises(dtframe.UserError, match="sibsp, parch"):
        model.to_sql()


def test_exports_of_single_leaf_predict_its_class(titanic):
    model = dtframe.TreeClassifier().fit(titanic.X[:2], ["a", "a"])
    assert run_in_sqlite(model.to_sql(), titanic.X[:1]) == ["a"]
    assert load_python_export(model)["predict"]({}) == "a"
    assert "if true then a" in model.to_rules()


def test_python_export_with_csv_rows_matches_predict():
    case = make_random_case(1)
    rows = csv.DictReader(io.StringIO(case.rows.to_csv(index=False)))
    predict = load_python_export(case.model)["predict"]
    assert list(map(predict, rows)) == case.model.predict(case.rows).tolist()


@pytest.mark.parametrize("equal", ["left", "right"])
def test_sql_export_with_each_date_representation_matches_predict(equal):
    frame = pd.DataFrame({"day": pd.date_range("2024-01-01", periods=9)})
    training_rows = frame.iloc[[0, 1, 3, 4, 6, 7]]  # thresholds at noon and at midnight
    splitter = {"name": "threshold", "equal": equal}
    model = dtframe.TreeClassifier(splitter=splitter).fit(training_rows, list("abcdef"))
    expected = model.predict(frame).tolist()
    for days in [frame.day.dt.date, frame.day.dt.tz_localize("UTC")]:
        assert run_in_duckdb(model.to_sql(), frame.assign(day=days)) == expected
    for date_format in ["%Y-%m-%d", "%Y-%m-%d %H:%M:%S.%f", "%Y-%m-%d %H:%M:%S+00:00"]:
        days = frame.day.dt.strftime(date_format)
        assert run_in_sqlite(model.to_sql(), frame.assign(day=days)) == expected
    days = frame.day.dt.strftime("%Y-%m-%dT%H:%M:%SZ")
    assert run_in_sqlite(model.to_sql("sqlite"), frame.assign(day=days)) == expected
