"""The exports of ensembles, model trees and dissimilarity trees, and what their runs log."""

import re
from xml.etree import ElementTree

import numpy as np
import pandas as pd
import pytest

import dtframe
from dtframe.inspection.contributions import compute_contributions
from dtframe.tabular.frames import encode_new_rows

LEARNERS = ["random_forest", "committee", "rotation_forest", "adaboost", "gradient_boosting"]
MODEL_PARAMS = [
    *({"learner": learner, "n_estimators": 4} for learner in LEARNERS),
    {"learner": "adaboost", "n_estimators": 3, "recipe": "fuzzy"},
    {"recipe": "model_tree", "pruner": "none", "missing": "fractional"},
]


@pytest.mark.parametrize("params", MODEL_PARAMS, ids=str)
@pytest.mark.parametrize("table_name", ["iris", "titanic", "airquality"])
def test_model_has_additive_contributions_and_literal_names(params, table_name):
    X, y = dtframe.load_table(table_name)
    X = X.add_prefix("<b>&").assign(constant=1.0)
    make_estimator = dtframe.regressor if table_name == "airquality" else dtframe.classifier
    estimator = make_estimator(**params, max_depth=2).fit(X, y)
    model = estimator.model_
    values = encode_new_rows(X[::10], model.schema.columns)
    rows = np.arange(len(values))
    outputs = rows % model.schema.target.width

    baselines, contributions = compute_contributions(model, values, outputs)
    expected_scores = model.predict_scores(values)[rows, outputs]
    assert baselines + contributions.sum(axis=1) == pytest.approx(expected_scores)
    assert contributions.any()
    assert not contributions[:, -1].any()

    assert "<b>&" in "".join(ElementTree.fromstring(estimator.to_svg()).itertext())
    assert "<b>&" in estimator.to_text()
    assert "What each column adds" in estimator.explain(X[:1])
    with pytest.raises(dtframe.UserError, match="dtframe predict"):
        estimator.to_sql()


def test_tree_option_selects_a_member_or_raises():
    X, y = dtframe.load_table("iris")
    model = dtframe.classifier("gradient_boosting", n_estimators=2).fit(X, y)
    assert re.search(r"Tree 4 of 6, .* logit of \S*versicolor", model.to_text(tree=4))
    with pytest.raises(dtframe.UserError, match="trees 0 to 5"):
        model.to_svg(tree=6)


def test_forest_run_logs_its_score_by_tree_count(run_program, store, tmp_path):
    settings = "data=iris learner=random_forest learner.n_estimators=7 evaluation.folds=3"
    run_program("run", *settings.split(), cwd=tmp_path)
    (run,) = store.search_runs()
    run_id = run.info.run_id
    history = store.client.get_metric_history(run_id, "by_trees.test_log_loss")
    losses = {point.step: point.value for point in history}
    assert sorted(losses) == list(range(1, 8))
    assert losses[7] < losses[1]
    assert losses[7] == pytest.approx(run.data.metrics["test_log_loss"])
    assert run.data.metrics["oob_score"] > 0.85
    assert b"petal" in store.read_artifact(run_id, "importances.csv").splitlines()[1].lower()
    assert b"an ensemble of 7 trees" in store.read_artifact(run_id, "model.txt")


def test_dissimilarity_run_is_scored_by_distance(run_program, store, tmp_path):
    groups = np.arange(40) % 2
    positions = 10 * groups + np.arange(40) // 2 % 2
    np.save(tmp_path / "d.npy", abs(positions[:, None] - positions))
    pd.DataFrame({"group": groups, "object": range(40)}).to_csv(tmp_path / "t.csv", index=False)
    settings = "data.path=t.csv data.task=classification recipe=dissimilarity learner.matrix=d.npy"
    run_program("run", *settings.split(), cwd=tmp_path)
    (run,) = store.search_runs()
    assert 0 < run.data.metrics["test_cost"] <= 1
    assert run.data.metrics["n_leaves"] == 2
    assert "test_log_loss" not in run.data.metrics
