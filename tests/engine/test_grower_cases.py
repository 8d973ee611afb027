"""Growth on textbook examples, and on inputs that have broken other tree libraries."""

import numpy as np
import pandas as pd
import pytest
from oracle import fit_tree

import dtframe
from dtframe import TreeClassifier, TreeRegressor

pytestmark = pytest.mark.kernels

CRITERIA = ["entropy", "gini", "goodness", "positive_correctness"]
ROOT_SCORES = {
    ("loans", "empleo"): [0.6100, 0.3333, 0.8, 4],
    ("loans", "historial"): [0.2781, 0.1800, 0.6, 3],
    ("loans", "ingresos"): [0.1245, 0.0833, 0.4, 2],
    ("weather", "outlook"): [0.2467, 0.1163, "not applicable", 5],
    ("weather", "humidity"): [0.1518, 0.0918, 0.4286, 5],
    ("weather", "windy"): [0.0481, 0.0306, 0.2449, "no split"],
}


def make_column(values):
    return np.array(values, float)[:, None]


def make_two_child_table(left_counts, right_counts):
    """Return a table with one possible split, given its children's (positive, negative) counts."""
    X = make_column(np.repeat([0, 1], [sum(left_counts), sum(right_counts)]))
    y = np.repeat([1, 0, 1, 0], [*left_counts, *right_counts])
    return X, y


@pytest.mark.parametrize(("table_name", "column_name"), ROOT_SCORES)
@pytest.mark.parametrize("criterion", CRITERIA)
def test_root_gain_textbook_tables_matches_published_score(table_name, column_name, criterion):
    X, y = dtframe.load_table(table_name)
    X = X[[column_name]]
    expected = ROOT_SCORES[table_name, column_name][CRITERIA.index(criterion)]
    model = TreeClassifier(criterion=criterion, splitter="multiway")
    if expected == "not applicable":
        with pytest.raises(dtframe.NotApplicable, match="two children"):
            model.fit(X, y)
    elif expected == "no split":
        assert model.fit(X, y).get_n_leaves() == 1
    else:
        assert model.fit(X, y).tree_.gain[0] == pytest.approx(expected, abs=5e-5)


def test_fit_loans_table_grows_textbook_tree():
    X, y = dtframe.load_table("loans")
    model = TreeClassifier(criterion="entropy").fit(X, y)
    split_columns = model.tree_.conditions.records["column"][~model.tree_.is_leaf]
    assert list(X.columns[split_columns]) == ["empleo", "historial", "ingresos"]
    assert model.get_n_leaves() == 4
    assert model.score(X, y) == 1
    applicant = pd.DataFrame({"historial": ["Bueno"], "ingresos": ["Bajos"], "empleo": ["No"]})
    assert model.predict(applicant).tolist() == [0]


@pytest.mark.parametrize(
    ("criterion", "left_counts", "right_counts", "expected"),
    [
        ("goodness", (1, 2), (4, 1), 0.4375),
        ("positive_correctness", (8, 2), (3, 5), 6),
        ("positive_correctness", (6, 2), (2, 8), 4),
    ],
)
def test_root_gain_given_children_matches_worked_example(
    criterion, left_counts, right_counts, expected
):
    X, y = make_two_child_table(left_counts, right_counts)
    _, tree = fit_tree(X, y, criterion=criterion)
    assert tree.gain[0] == pytest.approx(expected)


def test_root_gain_other_positive_class_changes_score():
    X, y = make_two_child_table((8, 2), (3, 5))
    model = TreeClassifier(criterion="positive_correctness", positive=0).fit(X, y)
    assert model.tree_.gain[0] == 2


def test_fit_variance_example_matches_worked_statistics():
    X = make_column([0] * 4 + [1] * 6)
    tree = TreeRegressor().fit(X, [70, 80, 90, 100, 10, 15, 20, 10, 25, 10]).tree_
    assert tree.variances[0] == pytest.approx([1246, 125, 33.333333])
    assert tree.gain[0] == pytest.approx(1176)
    assert tree.value[0, 1:].tolist() == [85, 15]


@pytest.mark.parametrize(
    "values",
    [
        (1e-8, 2e-8, 5e-8, 6e-8),
        (1700000001, 1700000002, 1700000003, 1700000004),
        (0, 1 + 2**-52, 1 + 2**-51, 2),
        (-1.7e308, -1.6e308, 1.6e308, 1.7e308),
        (1e308, 1.5e308, 1.6e308, 1.7e308),
        (0, 5e-324, 1e-323, 2e-323),
    ],
)
@pytest.mark.parametrize("equal", ["left", "right"])
def test_threshold_extreme_or_adjacent_values_separates_them(values, equal):
    X = make_column(values)
    model = TreeClassifier(splitter={"name": "threshold", "equal": equal}).fit(X, [0, 0, 1, 1])
    assert model.get_n_leaves() == 2
    assert model.predict(X).tolist() == [0, 0, 1, 1]


@pytest.mark.parametrize(
    ("low", "high", "printed"), [(0.1, 0.2, 0.15), (0.3, 0.6, 0.45), (-0.1, 0.3, 0.1)]
)
def test_predict_value_on_threshold_goes_left(low, high, printed):
    model = TreeClassifier().fit(make_column([low, high]), [0, 1])
    X = make_column([printed, (low + high) / 2, printed + 1e-14])
    assert model.predict(X).tolist() == [0, 0, 1]


def test_fit_tiny_target_finds_split():
    tree = TreeRegressor().fit(make_column([1, 2, 3, 4]), [1e-9, 1e-9, 3e-9, 3e-9]).tree_
    assert len(tree) == 3
    assert tree.conditions.records["threshold"][0] == 2.5


def test_fit_constant_target_predicts_it_exactly():
    model = TreeRegressor().fit(make_column(range(10)), [1234.56] * 10)
    assert model.get_n_leaves() == 1
    assert model.predict([[3]])[0] == 1234.56


def test_fit_constant_column_grows_one_leaf():
    model = TreeClassifier().fit(make_column([5, 5, 5]), ["a", "b", "b"])
    assert model.get_n_leaves() == 1
    assert model.predict_proba([[5]])[0] == pytest.approx([1 / 3, 2 / 3])


def test_threshold_zero_weight_row_is_ignored():
    tree = TreeClassifier().fit(make_column([1, 2, 9]), [0, 1, 1], [1, 0, 1]).tree_
    assert tree.conditions.records["threshold"][0] == 5


def test_absolute_error_weighted_rows_uses_weighted_median():
    model = TreeRegressor(criterion="absolute_error")
    X = make_column([0, 0, 0])
    y = [2, 4, 10]
    weights = [1, 1, 4]
    assert model.fit(X, y, weights).predict([[0]])[0] == 10
    path = model.cost_complexity_pruning_path(X, y, weights)
    assert path.impurities == pytest.approx([14 / 6])


def test_search_tied_values_with_mixed_classes_keeps_threshold():
    _, tree = fit_tree(make_column([1, 1, 1, 2, 2, 2]), [0, 0, 1, 1, 1, 1], criterion="entropy")
    assert tree.gain[0] == pytest.approx(0.459, abs=5e-4)


def test_selection_equivalent_columns_chooses_first():
    rng = np.random.default_rng(0)
    x = rng.normal(size=200)
    model = TreeRegressor().fit(np.column_stack([x, x, -x]), rng.normal(size=200), rng.random(200))
    assert model.feature_importances_.tolist() == [1, 0, 0]


@pytest.mark.parametrize("criterion", ["gini", "entropy", "goodness", "variance"])
def test_fit_zero_gain_at_root_still_splits(criterion):
    X = [[0, 0], [0, 1], [1, 0], [1, 1]]
    y = [0, 1, 1, 0]
    model = TreeClassifier(criterion=criterion).fit(X, y)
    assert model.get_n_leaves() == 4
    assert model.score(X, y) == 1


@pytest.mark.parametrize("values", [[7, 7, 7, np.nan, np.nan], ["a", "a", "a", None, None]])
def test_fit_informative_missing_values_isolates_them(values):
    X = pd.DataFrame({"x": values})
    y = [0, 0, 0, 1, 1]
    model = TreeClassifier().fit(X, y)
    assert model.get_n_leaves() == 2
    assert model.score(X, y) == 1


def test_predict_unseen_category_is_routed_as_missing():
    X = pd.DataFrame({"x": ["a", "b", "b", "b", None]})
    y = [0, 1, 1, 1, 0]
    new_rows = pd.DataFrame({"x": ["z", None]})
    assert TreeClassifier().fit(X, y).predict(new_rows).tolist() == [0, 0]
    assert TreeClassifier().fit(X[:4], y[:4]).predict(new_rows).tolist() == [1, 1]
    fractional_model = TreeClassifier(missing="fractional").fit(X[:4], y[:4])
    assert fractional_model.predict_proba(new_rows).tolist() == [[0.25, 0.75]] * 2


def test_fit_very_deep_tree_needs_no_recursion(tmp_path):
    X = make_column(range(1500))
    y = np.arange(1500) % 2
    model = TreeClassifier(pruner={"name": "cost_complexity", "alpha": 1e-9}).fit(X, y)
    assert model.get_depth() > 1400
    assert len(model.to_text().splitlines()) > 1500
    model.save(tmp_path / "deep.json")
    assert dtframe.load(tmp_path / "deep.json").score(X, y) == 1


def test_cross_validation_with_costs_reports_cost_as_error():
    y = ["bad"] * 4 + ["good"] * 9
    pruner = {"name": "cost_complexity", "folds": 13}
    model = TreeClassifier(costs={"bad": 1, "good": 5}, pruner=pruner)
    model.fit(make_column(range(13)), y)
    assert model.tree_.report["pruning"]["cv_error"][0] == pytest.approx(1)


def test_fit_many_categories_or_classes_separates_all_rows():
    rng = np.random.default_rng(0)
    categories = rng.permutation(np.arange(10_000).repeat(2))
    X = pd.DataFrame({"code": categories.astype(str)})
    assert TreeClassifier().fit(X, categories % 3).score(X, categories % 3) == 1
    labels = rng.permutation(np.arange(1000).repeat(2))
    X = make_column(labels)
    assert TreeClassifier(criterion="entropy").fit(X, labels).score(X, labels) == 1
