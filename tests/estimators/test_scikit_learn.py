"""The estimators as replacements for scikit-learn's, and inside its tools."""

import pickle

import numpy as np
import pytest
from sklearn import ensemble
from sklearn.base import clone
from sklearn.datasets import make_classification, make_regression
from sklearn.model_selection import GridSearchCV, cross_val_score
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.tree import DecisionTreeClassifier, DecisionTreeRegressor
from sklearn.utils.estimator_checks import check_estimator

import dtframe
from dtframe import TreeClassifier, TreeRegressor

LIMITS = [
    {"min_samples_leaf": 20},
    {"min_samples_leaf": 0.03, "min_samples_split": 0.2},
    {"min_samples_split": 70, "max_depth": 3},
    {"min_weight_fraction_leaf": 0.05},
    {"max_leaf_nodes": 9},
    {"min_samples_leaf": 20, "min_impurity_decrease": 0.01},
    {"min_samples_leaf": 20, "ccp_alpha": 0.01},
]


def make_classification_data(n_classes=3):
    """In float32, as scikit-learn holds them, and with uneven weights, so that no scores tie."""
    X, y = make_classification(
        400, 6, n_informative=4, n_classes=n_classes, flip_y=0.2, random_state=0
    )
    # Weights that add without rounding, or scikit-learn may find a pure node impure and split it.
    weights = np.round((np.random.default_rng(0).random(400) + 0.5) * 2**16) / 2**16
    return X.astype(np.float32), y, weights


def make_regression_data(output_count=1):
    X, y = make_regression(400, 6, n_targets=output_count, noise=30, random_state=0)
    return X.astype(np.float32), (y - y.min()) / y.std(), np.random.default_rng(0).random(400) + 0.5


def assert_same_tree(model, reference, X, y, weights):
    model.fit(X, y, weights)
    reference.fit(X, y, weights)
    assert (model.get_n_leaves(), model.get_depth()) == (
        reference.get_n_leaves(),
        reference.get_depth(),
    )
    assert len(set(zip(model.apply(X), reference.apply(X), strict=True))) == model.get_n_leaves()
    method = "predict_proba" if hasattr(model, "predict_proba") else "predict"
    assert np.allclose(getattr(model, method)(X), getattr(reference, method)(X))
    assert np.allclose(model.feature_importances_, reference.feature_importances_)
    assert (model.decision_path(X).sum(axis=1) == reference.decision_path(X).sum(axis=1)).all()


@pytest.mark.parametrize("limits", LIMITS, ids=str)
@pytest.mark.parametrize("criterion", ["gini", "entropy", "log_loss"])
@pytest.mark.parametrize("class_weight", [None, "balanced", {0: 3}], ids=str)
def test_classifier_equals_scikit_learn(limits, criterion, class_weight):
    params = {"criterion": criterion, "class_weight": class_weight, **limits}
    assert_same_tree(
        TreeClassifier(**params),
        DecisionTreeClassifier(random_state=0, **params),
        *make_classification_data(),
    )


@pytest.mark.parametrize("limits", LIMITS, ids=str)
@pytest.mark.parametrize("criterion", ["squared_error", "poisson", "absolute_error"])
@pytest.mark.parametrize("output_count", [1, 3])
def test_regressor_equals_scikit_learn(limits, criterion, output_count):
    params = {"criterion": criterion, **limits}
    assert_same_tree(
        TreeRegressor(**params),
        DecisionTreeRegressor(random_state=0, **params),
        *make_regression_data(output_count),
    )


def test_regressor_with_missing_values_equals_scikit_learn():
    X, y, weights = make_regression_data()
    X[np.random.default_rng(1).random(X.shape) < 0.2] = np.nan
    params = {"min_samples_leaf": 15}
    assert_same_tree(
        TreeRegressor(**params), DecisionTreeRegressor(random_state=0, **params), X, y, weights
    )


@pytest.mark.parametrize(
    ("model", "reference", "table"),
    [
        (TreeClassifier, DecisionTreeClassifier, make_classification_data()),
        (TreeRegressor, DecisionTreeRegressor, make_regression_data(2)),
    ],
)
def test_pruning_path_equals_scikit_learn(model, reference, table):
    path, expected = (
        estimator_class(min_samples_leaf=9, random_state=0).cost_complexity_pruning_path(*table)
        for estimator_class in (model, reference)
    )
    assert np.allclose(path.ccp_alphas, expected.ccp_alphas)
    assert np.allclose(path.impurities, expected.impurities)


@pytest.mark.parametrize(
    "estimator",
    [TreeClassifier(), TreeRegressor(), dtframe.classifier(max_depth=4), dtframe.regressor()],
    ids=repr,
)
def test_check_estimator_reports_no_failure(estimator):
    results = check_estimator(estimator, on_fail=None, on_skip=None)
    assert len(results) > 40
    assert [
        (result["check_name"], result["exception"])
        for result in results
        if result["status"] == "failed"
    ] == []


def test_max_features_draws_columns_by_seed():
    X, y, _ = make_classification_data()
    root_columns = [
        TreeClassifier(max_features=1, random_state=seed)
        .fit(X, y)
        .tree_.conditions.records["column"][0]
        for seed in [*range(30), 0]
    ]
    assert (set(root_columns), root_columns[0]) == (set(range(6)), root_columns[-1])


def test_max_features_with_constant_columns_draws_further_columns():
    X, y, _ = make_classification_data()
    X = np.hstack([np.zeros((len(X), 30)), X[:, :1]])
    assert TreeClassifier(max_features=2).fit(X, y).score(X, y) == 1


def test_grid_search_sets_component_parameters():
    X, y, _ = make_classification_data()
    grid = {
        "treeclassifier__pruner__alpha": [1.0, 0.005],
        "treeclassifier__stopping__max_depth": [6],
    }
    pipeline = make_pipeline(StandardScaler(), TreeClassifier(pruner="cost_complexity"))
    search = GridSearchCV(pipeline, grid, cv=3, n_jobs=2).fit(X, y)
    components = search.best_estimator_[-1].parts_
    assert (components["pruner"]["alpha"], components["stopping"]) == (
        0.005,
        {"max_depth": {"depth": 6}},
    )


@pytest.mark.parametrize(
    ("meta_estimator", "table"),
    [
        (
            ensemble.AdaBoostClassifier(TreeClassifier(max_depth=2), n_estimators=20),
            make_classification_data(2),
        ),
        (
            ensemble.BaggingClassifier(TreeClassifier(), max_features=0.8),
            make_classification_data(2),
        ),
        (
            ensemble.AdaBoostRegressor(TreeRegressor(max_depth=4), n_estimators=20),
            make_regression_data(),
        ),
        (ensemble.BaggingRegressor(TreeRegressor()), make_regression_data()),
    ],
)
def test_estimators_work_inside_scikit_learn_ensembles(meta_estimator, table):
    X, y, _ = table
    assert cross_val_score(meta_estimator.set_params(random_state=0), X, y, cv=2).mean() > 0.6


@pytest.mark.parametrize("make_estimator", [TreeClassifier, dtframe.classifier])
def test_pickled_or_cloned_estimator_predicts_equally(make_estimator):
    X, y = dtframe.load_table("titanic")
    model = make_estimator(criterion="entropy", max_depth=4).fit(X, y)
    for copy in pickle.loads(pickle.dumps(model)), clone(model).fit(X, y):
        assert (copy.predict_proba(X) == model.predict_proba(X)).all()
        assert copy.max_depth == 4


@pytest.mark.parametrize(
    ("params", "message"),
    [
        ({"criterion": "ginni"}, "No criterion named 'ginni'. Did you mean 'gini'"),
        ({"criterion": "poisson"}, "does not fit classification"),
        ({"criterion": {"name": "gini", "q": 2}}, "No parameter of the criterion 'gini' named 'q'"),
        ({"criterion": len}, "'len' is not a criterion"),
        ({"max_depth": -1}, "max_depth=-1: it should be greater than or equal to 1"),
        ({"min_samples_leaf": 1.5}, "min_samples_leaf=1.5"),
        ({"max_features": "half"}, "max_features='half'"),
        ({"stopping": {"max_depth": True}}, "needs a value for 'depth'"),
        ({"pruner": {"name": "cost_complexity", "alpha": "x"}}, "alpha='x': it should be a valid"),
        ({"pruner": "reduced_error", "ccp_alpha": 0.1}, "ccp_alpha or a pruner, not both"),
        ({"n_jobs": 0}, "n_jobs must be a nonzero integer or None, got 0"),
        ({"dept": 3}, "No parameter of the learner 'tree' named 'dept'"),
    ],
)
def test_fit_with_invalid_parameters_names_the_cause(params, message):
    with pytest.raises(dtframe.UserError, match=message):
        dtframe.classifier(**params).fit(*make_classification_data()[:2])
