"""Per-class settings may name a class that a cross-validation fold lacks."""

import numpy as np
import pandas as pd
import pytest
from sklearn.model_selection import KFold, cross_validate

import dtframe

X = np.arange(30.0)[:, None]
CODES = np.repeat([0, 1, 2], 10)  # each unshuffled fold lacks one class
NAMES = np.array(["bad", "good", "rare"])[CODES]
MATRIX = [[0, 1, 2], [3, 0, 4], [5, 6, 0]]

pytestmark = pytest.mark.filterwarnings("ignore:.*but the classes in y are")


def fit_folds(estimator, y):
    results = cross_validate(
        estimator, X, y, cv=KFold(3), error_score="raise", return_estimator=True
    )
    return [fitted.model_ for fitted in results["estimator"]]


@pytest.mark.parametrize(
    ("y", "costs"),
    [
        (CODES, MATRIX),
        (pd.Series(NAMES, dtype=pd.CategoricalDtype(["rare", "bad", "good"])), np.array(MATRIX)),
        (NAMES, {"bad": {"rare": 2}, "good": {"bad": 3, "rare": 4}, "rare": {"bad": 5, "good": 6}}),
    ],
)
def test_costs_keep_the_entries_of_the_classes_in_each_fold(y, costs):
    trees = fit_folds(dtframe.TreeClassifier(costs=costs), y)
    expected = [((0, 4), (6, 0)), ((0, 2), (5, 0)), ((0, 1), (3, 0))]
    assert [tree.schema.target.costs for tree in trees] == expected


@pytest.mark.parametrize(
    ("y", "priors"), [(CODES, [0.5, 0.3, 0.2]), (NAMES, {"rare": 0.2, "good": 0.3, "bad": 0.5})]
)
def test_priors_are_rescaled_to_the_classes_in_each_fold(y, priors):
    trees = fit_folds(dtframe.classifier(priors=priors), y)
    assert [tree.proportions[0, 0] for tree in trees] == pytest.approx([3 / 5, 5 / 7, 5 / 8])


def test_class_weight_and_positive_apply_to_the_folds_that_have_the_class():
    trees = fit_folds(dtframe.TreeClassifier(class_weight={"rare": 5}, positive="rare"), NAMES)
    assert [tree.size[0] for tree in trees] == [60, 60, 20]
    assert [tree.schema.target.positive for tree in trees] == [1, 1, None]


@pytest.mark.parametrize(
    "names", [("class_1", "other", "class_2"), ("type A", "none", "type B"), ("AA", "B", "AAA")]
)
def test_absent_class_with_a_similar_name_fits_with_a_warning(names):
    with pytest.warns(UserWarning, match=names[2]):
        model = dtframe.TreeClassifier(costs={names[2]: 5}).fit(X[:20], np.take(names, CODES[:20]))
    assert model.get_n_leaves() == 2


@pytest.mark.parametrize(
    ("y", "params"),
    [
        (NAMES, {"costs": {"bda": 5}}),
        (NAMES, {"costs": {"bad": {"godo": 5}}}),
        (NAMES, {"class_weight": {"goood": 5}}),
        (NAMES, {"positive": 1}),
        (NAMES, {"priors": {"bad": 0.5, "good": 0.3, "scarce": 0.2}}),
        (CODES, {"positive": "yes"}),
        (pd.Series(NAMES, dtype="category"), {"costs": {"fraud": 5}}),
    ],
)
def test_mistyped_class_name_is_refused(y, params):
    with pytest.raises(dtframe.UserError, match="No class named"):
        dtframe.TreeClassifier(**params).fit(X, y)


def test_matrix_that_cannot_be_matched_to_text_labels_is_refused():
    with pytest.raises(dtframe.UserError, match="mapping"):
        dtframe.TreeClassifier(costs=MATRIX).fit(X[:20], NAMES[:20])
