"""Properties that all ensemble learners share."""

import numpy as np
import pytest

import dtframe
from dtframe.engine import tuning
from dtframe.serialization.saved_format import to_json

pytestmark = [
    pytest.mark.kernels,
    pytest.mark.parametrize(
        "learner",
        [
            "bagging",
            "random_forest",
            "extra_trees",
            "committee",
            "rotation_forest",
            "adaboost",
            "gradient_boosting",
        ],
    ),
]


@pytest.mark.parametrize(
    ("make_estimator", "table_name"),
    [(dtframe.classifier, "titanic"), (dtframe.regressor, "car_prices")],
)
def test_ensemble_with_same_seed_ignores_threads_and_row_order(
    monkeypatch, learner, make_estimator, table_name
):
    # One tree per pass, so that the trees are distributed over the threads.
    monkeypatch.setattr(tuning, "MAX_PASS_CELLS", 1)
    X, y = dtframe.load_table(table_name)

    def fit_model(X, y, **params):
        estimator = make_estimator(learner, n_estimators=6, max_features=2, max_depth=4, **params)
        return estimator.fit(X, y).model_

    expected = fit_model(X, y, random_state=1)
    assert to_json(fit_model(X, y, random_state=1, n_jobs=3)) == to_json(expected)
    assert to_json(fit_model(X, y, random_state=2)) != to_json(expected)
    reversed_model = fit_model(X.iloc[::-1], y.iloc[::-1], random_state=1)
    assert reversed_model.compute_importances() == pytest.approx(expected.compute_importances())


@pytest.mark.parametrize(
    "components",
    [
        {"criterion": "goodness"},
        {"criterion": "random", "max_depth": 3},
        {"recipe": "c45"},
        {"recipe": "cart", "pruner": {"cp": 0.01}},
        {"recipe": "fuzzy", "max_depth": 3},
        {"pruner": "reduced_error"},
    ],
    ids=str,
)
def test_ensemble_with_custom_components_uses_them(learner, components):
    X, y = dtframe.load_table("titanic")
    params = {"n_estimators": 3}
    if learner == "gradient_boosting":
        params["learning_rate"] = 0.5
    estimator = dtframe.classifier(learner, **params, **components).fit(X[::3], y[::3])
    default_estimator = dtframe.classifier(learner, **params).fit(X[::3], y[::3])
    assert to_json(estimator.model_) != to_json(default_estimator.model_)
    assert estimator.predict_proba(X).sum(axis=1) == pytest.approx(1)
    min_accuracy = 0.55 if components.get("criterion") == "random" else 0.7
    assert estimator.score(X, y) > min_accuracy


def test_ensemble_with_one_row_predicts_its_class(learner):
    estimator = dtframe.classifier(learner, n_estimators=3).fit([[1.0, 2.0]], ["a"])
    assert estimator.predict([[0.0, np.nan]]).tolist() == ["a"]


def test_ensemble_with_constant_target_predicts_it(learner):
    estimator = dtframe.regressor(learner, n_estimators=3).fit(np.eye(4), [7.5] * 4)
    assert estimator.predict(np.eye(4)) == pytest.approx(7.5)
    assert not estimator.feature_importances_.any()


def test_ensemble_with_two_outputs_predicts_both(learner):
    X = np.arange(40.0).reshape(20, 2)
    assert dtframe.regressor(learner, n_estimators=3).fit(X, X).predict(X).shape == (20, 2)


def test_ensemble_with_zero_weight_classes_never_predicts_them(learner):
    X = np.arange(40.0).reshape(20, 2)
    y = np.arange(20) // 5
    estimator = dtframe.classifier(learner, n_estimators=3).fit(X, y, y < 2)
    assert set(estimator.predict(X)) == {0, 1}


def test_ensemble_with_costs_shifts_predictions_moderately(learner):
    X, y = dtframe.load_table("titanic")

    def compute_positive_rate(costs):
        estimator = dtframe.classifier(learner, n_estimators=15, max_depth=5, costs=costs)
        return np.mean(estimator.fit(X, y).predict(X) == "survived")

    assert compute_positive_rate(None) < compute_positive_rate({"survived": 3}) < 0.8
