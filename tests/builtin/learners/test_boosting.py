"""AdaBoost and gradient boosting, compared with scikit-learn on data without tied splits."""

import numpy as np
import pytest
from sklearn import ensemble
from sklearn.datasets import make_classification, make_friedman1

import dtframe
from dtframe.engine import tuning

pytestmark = pytest.mark.kernels

BOOSTING_PARAMS = {"n_estimators": 12, "learning_rate": 0.3, "min_samples_leaf": 15}
ROW_COUNT = 400
WEIGHTS = np.random.default_rng(0).uniform(0.5, 2, ROW_COUNT)


def make_classification_data(class_count):
    X, y = make_classification(ROW_COUNT, 6, n_informative=4, n_classes=class_count, random_state=1)
    return X.astype(np.float32), y


def make_regression_data(row_count=ROW_COUNT):
    X, y = make_friedman1(row_count, 6, noise=1, random_state=1)
    return X.astype(np.float32), y


@pytest.mark.parametrize("class_count", [2, 4])
@pytest.mark.parametrize("learning_rate", [1.0, 0.3])
def test_adaboost_for_classification_equals_scikit_learn(class_count, learning_rate):
    X, y = make_classification_data(class_count)
    params = {"n_estimators": 25, "learning_rate": learning_rate}
    estimator = dtframe.classifier("adaboost", **params).fit(X, y, WEIGHTS)
    reference = ensemble.AdaBoostClassifier(random_state=0, **params).fit(X, y, WEIGHTS)
    tree_weights = [member.weight for member in estimator.model_.members]
    assert tree_weights == pytest.approx(reference.estimator_weights_)
    assert estimator.predict_proba(X) == pytest.approx(reference.predict_proba(X))
    assert estimator.feature_importances_ == pytest.approx(reference.feature_importances_)


@pytest.mark.parametrize("loss", ["linear", "square", "exponential"])
def test_adaboost_for_regression_scores_like_scikit_learn_and_predicts_median(loss):
    X, y = make_regression_data(1500)
    estimator = dtframe.regressor("adaboost", loss=loss).fit(X[:400], y[:400])
    reference = ensemble.AdaBoostRegressor(loss=loss, random_state=0).fit(X[:400], y[:400])
    assert estimator.score(X[400:], y[400:]) > reference.score(X[400:], y[400:]) - 0.03

    row = X[:1].astype(float)
    tree_predictions = [member.tree.predict(row).item() for member in estimator.model_.members]
    tree_weights = [member.weight for member in estimator.model_.members]
    expected = np.quantile(tree_predictions, 0.5, weights=tree_weights, method="inverted_cdf")
    assert estimator.predict(row) == expected


@pytest.mark.parametrize("y", [[0, 0, 1, 1], [0, 1, 1, 0]], ids=["perfect", "chance"])
def test_adaboost_with_perfect_or_chance_level_tree_stops(y):
    X = np.array([[0, 0], [0, 1], [1, 0], [1, 1]])
    assert len(dtframe.classifier("adaboost").fit(X, y).model_.members) == 1


def test_adaboost_with_recipe_replaces_stumps():
    X, y = make_classification_data(2)
    assert dtframe.classifier("adaboost", n_estimators=3).fit(X, y).get_depth() == 1
    assert dtframe.classifier("adaboost", n_estimators=3, recipe="c45").fit(X, y).get_depth() > 2


@pytest.mark.parametrize(
    ("class_count", "pass_rows"), [(2, 1 << 15), (5, 1 << 15), (5, 800), (5, 1)]
)
def test_gradient_boosting_with_log_loss_equals_scikit_learn(monkeypatch, class_count, pass_rows):
    monkeypatch.setattr(tuning, "MAX_PASS_ROWS", pass_rows)
    X, y = make_classification_data(class_count)
    estimator = dtframe.classifier("gradient_boosting", **BOOSTING_PARAMS).fit(X, y, WEIGHTS)
    reference = ensemble.GradientBoostingClassifier(**BOOSTING_PARAMS, random_state=0)
    reference.fit(X, y, WEIGHTS)
    assert estimator.predict_proba(X) == pytest.approx(reference.predict_proba(X))
    assert estimator.feature_importances_ == pytest.approx(reference.feature_importances_)
    stages = estimator.model_.predict_staged_scores(X.astype(float), range(1, 13))
    for scores, expected_scores in zip(stages, reference.staged_predict_proba(X), strict=True):
        assert scores == pytest.approx(expected_scores)


@pytest.mark.parametrize(
    ("loss", "weights"),
    [("squared_error", None), ("squared_error", WEIGHTS), ("absolute_error", WEIGHTS)],
)
def test_gradient_boosting_with_regression_loss_equals_scikit_learn(loss, weights):
    X, y = make_regression_data()
    params = BOOSTING_PARAMS | {"loss": loss, "max_depth": 2}
    estimator = dtframe.regressor("gradient_boosting", **params).fit(X, y, weights)
    reference = ensemble.GradientBoostingRegressor(**params, random_state=0).fit(X, y, weights)
    assert estimator.predict(X) == pytest.approx(reference.predict(X))


def test_gradient_boosting_with_subsample_and_validation_stops_early():
    X, y = make_regression_data()
    params = {"n_estimators": 500, "learning_rate": 0.5, "subsample": 0.5, "n_iter_no_change": 3}
    model = dtframe.regressor("gradient_boosting", **params).fit(X, y).model_
    losses = model.report["validation_loss"]
    assert len(losses) == model.n_rounds
    assert 4 < model.n_rounds < 100
    assert losses[-1] + 1e-4 >= max(losses[-4:-1])
    assert {member.tree.rows[0] for member in model.members} == {180}


def test_gradient_boosting_with_classification_criterion_fits_regression():
    X, y = make_regression_data(1000)
    estimator = dtframe.regressor("gradient_boosting", criterion="entropy", **BOOSTING_PARAMS)
    assert estimator.fit(X[:500], y[:500]).score(X[500:], y[500:]) > 0.7


@pytest.mark.parametrize(
    ("params", "message"),
    [
        ({"loss": "squared_error"}, "Supported losses: log_loss"),
        ({"leaf": "linear"}, "cannot use leaf=linear"),
        ({"subsample": 0}, "subsample=0"),
        ({"n_estimators": 0}, "n_estimators=0"),
    ],
)
def test_gradient_boosting_with_invalid_parameter_raises(params, message):
    X, y = make_classification_data(2)
    with pytest.raises(dtframe.UserError, match=message):
        dtframe.classifier("gradient_boosting", **params).fit(X, y)
