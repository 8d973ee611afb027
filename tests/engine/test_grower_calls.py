"""How the grower calls components: the depth of the call path, and the number of searches."""

import traceback

import numpy as np
import pytest

import dtframe
from dtframe.builtin.splitters.threshold import threshold

MAX_FRAMES_TO_CRITERION = 23
COLUMN_COUNT = 4


@pytest.fixture
def numeric_table():
    rng = np.random.default_rng(0)
    X = rng.normal(size=(60, COLUMN_COUNT))
    return X, (X[:, 1] > 0) ^ (rng.random(60) < 0.2)


def fit_counting_searches(numeric_table, selector):
    """Fit a stump, and return it with the columns that the splitter received."""
    searched_columns = []

    @dtframe.splitter(kinds=["numeric"])
    def counting_threshold(segments):
        searched_columns.extend(segments.column_indices.tolist())
        return threshold(segments)

    model = dtframe.TreeClassifier(splitter=counting_threshold, selector=selector, max_depth=1)
    return model.fit(*numeric_table).tree_, searched_columns


def test_fit_default_components_reaches_criterion_in_few_frames(numeric_table):
    stack_depths = []

    @dtframe.impurity(class_edges=True)
    def recording_gini(p):
        stack_depths.append(len(traceback.extract_stack()))
        return 1 - (p**2).sum(axis=0)

    model = dtframe.TreeClassifier(criterion=recording_gini)
    model.fit(*numeric_table)  # The first fit also validates the criterion.
    stack_depths.clear()
    model.fit(*numeric_table)
    assert max(stack_depths) - len(traceback.extract_stack()) <= MAX_FRAMES_TO_CRITERION


def test_selector_with_own_test_searches_only_winner(numeric_table):
    @dtframe.selector
    def third_column(columns):
        return np.full(len(columns.nodes), 2)

    tree, searched_columns = fit_counting_searches(numeric_table, third_column)
    assert searched_columns == [2]
    assert tree.conditions.records["column"][0] == 2


def test_find_best_splits_with_mask_searches_each_slot_once(numeric_table):
    @dtframe.selector
    def best_even_column(columns):
        columns.find_best_splits(columns.column_indices < 2)
        best_splits = columns.find_best_splits(columns.column_indices % 2 == 0)
        assert np.isfinite(best_splits.scores[:, 0]).tolist() == [True, False, True, False]
        return columns.select_best(best_splits.scores)

    tree, searched_columns = fit_counting_searches(numeric_table, best_even_column)
    assert searched_columns == [0, 1, 2]
    assert tree.conditions.records["column"][0] in (0, 2)


def test_selector_with_best_splits_receives_every_column(numeric_table):
    @dtframe.selector
    def lowest_score(columns, best_splits):
        assert np.isfinite(best_splits.scores).all()
        return columns.select_highest(-best_splits.scores)

    tree, searched_columns = fit_counting_searches(numeric_table, lowest_score)
    assert searched_columns == list(range(COLUMN_COUNT))
    assert tree.conditions.records["column"][0] != 1


def test_missing_policy_invalid_child_raises_with_child_count(numeric_table):
    @dtframe.missing_policy
    def sixth_child(missing_values):
        return np.full(len(missing_values.missing_counts), 5)

    with pytest.raises(dtframe.PluginError, match=r"returned child 5 .* node with 2 children"):
        dtframe.TreeClassifier(missing=sixth_child).fit(*numeric_table)
