"""The first difference between two trees."""

import dtframe


def fit_tree(titanic, criterion):
    return dtframe.TreeClassifier(criterion=criterion, max_depth=2).fit(titanic.X, titanic.y)


def test_first_difference_of_equal_trees_is_none(titanic):
    assert fit_tree(titanic, "gini").first_difference(fit_tree(titanic, "entropy")) is None


def test_first_difference_has_path_and_both_splits(titanic):
    difference = fit_tree(titanic, "gini").first_difference(fit_tree(titanic, "goodness"))
    assert difference.path == "sex = male"
    assert difference.row_count == 843
    actions = [action.split(":")[0] for action in difference.actions]
    assert actions == ["splits on age", "splits on pclass"]
