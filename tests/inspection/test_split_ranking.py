"""The ranking of each column's best split, in one node and in all nodes of a tree."""

from math import inf

import numpy as np
import pandas as pd
import pytest

import dtframe
from dtframe.export.labels.conditions import ConditionFormatter
from dtframe.inspection.competitor_splits import SearchBudget, find_competitor_splits
from dtframe.inspection.split_ranking import make_node_inspector
from dtframe.tabular.frames import make_table

CRITERIA = ["entropy", "gain_ratio", "gini", "goodness", "positive_correctness"]
# By table and feature, the score under each of CRITERIA.
TEXTBOOK_SCORES = {
    "loans": {
        "empleo": [0.6100, 0.6282, 0.3333, 0.8, 4],
        "historial": [0.2781, 0.2781, 0.1800, 0.6, 3],
        "ingresos": [0.1245, 0.1282, 0.0833, 0.4, 2],
    },
    "weather": {
        "outlook": [0.2467, 0.1564, 0.1163, -inf, 5],
        "humidity": [0.1518, 0.1518, 0.0918, 0.4286, 5],
        "windy": [0.0481, 0.0488, 0.0306, 0.2449, -inf],
    },
}


def make_trainer(X, y, **components):
    table = make_table(X, y, "classification")
    return dtframe.Trainer(table, dtframe.resolve("classification", **components), seed=0)


@pytest.mark.parametrize("table_name", TEXTBOOK_SCORES)
def test_rank_splits_matches_textbook_scores(table_name):
    X, y = dtframe.load_table(table_name)
    ranking = dtframe.rank_splits(X, y, CRITERIA, splitter="multiway").set_index("feature")
    for feature, expected in TEXTBOOK_SCORES[table_name].items():
        scores = [ranking.loc[feature, f"score_{criterion}"] for criterion in CRITERIA]
        assert scores == pytest.approx(expected, abs=5e-5)


@pytest.mark.parametrize("table_name", TEXTBOOK_SCORES)
def test_rank_splits_with_one_criterion_sorts_all_features(table_name):
    X, y = dtframe.load_table(table_name)
    ranking = dtframe.rank_splits(X, y, criterion="positive_correctness", splitter="multiway")
    assert list(ranking) == ["feature", "split", "score", "children"]
    assert ranking.score.is_monotonic_decreasing
    assert sorted(ranking.feature) == sorted(X)


def test_rank_splits_infers_task_from_target_and_criterion():
    X = pd.DataFrame({"k": list("aaaabbbbbb"), "constant": 1})
    regression = dtframe.rank_splits(X, [70, 80, 90, 100, 10, 15, 20, 10, 25, 10], "variance")
    assert regression.values.tolist() == [
        ["k", "a | b", pytest.approx(1176), "4 @ 85 | 6 @ 15"],
        ["constant", "none", -inf, ""],
    ]
    classification = dtframe.rank_splits(X, [1] * 4 + [0] * 6, "variance")
    assert classification.score[0] == pytest.approx(0.48)
    assert classification.children[0] == "0/4 | 6/0"
    assert dtframe.rank_splits(X, range(10), "gini").score[0] == pytest.approx(0.1)


@pytest.mark.parametrize(
    "components",
    [
        {"pruner": "none", "stopping": {"max_depth": 4, "min_samples_leaf": 20}},
        {
            "pruner": "none",
            "stopping": {"max_depth": 4},
            "missing": "fractional",
            "splitter": "multiway",
        },
        {"pruner": "reduced_error", "stopping": {"max_depth": 4}, "criterion": "entropy"},
    ],
)
def test_best_ranked_split_in_every_node_is_the_chosen_one(titanic, components):
    X = titanic.X
    y = titanic.y
    model = dtframe.TreeClassifier(random_state=0, **components).fit(X, y)
    tree = model.tree_
    competitors = find_competitor_splits(make_trainer(X, y, **components), tree)
    formatter = ConditionFormatter(tree.schema.columns)
    assert not competitors.sampled_row_counts
    for node in np.flatnonzero(~tree.is_leaf).tolist():
        best_row = model.rank_splits(X, y, node).iloc[0]
        assert best_row.feature == X.columns[tree.conditions.records["column"][node]]
        assert best_row.score == pytest.approx(tree.gain[node], abs=1e-12)
        best_competitor = competitors.splits[node][0]
        assert formatter.format_operand(best_competitor.branches[0].operand) == best_row.feature
        assert formatter.format_split(best_competitor.branches) == best_row.split
        assert best_competitor.is_chosen


def test_competitor_search_with_budget_reports_subsampled_nodes(titanic):
    tree = titanic.model.tree_
    budget = SearchBudget(max_nodes=6, max_cells=10_000)
    competitors = find_competitor_splits(make_trainer(titanic.X, titanic.y), tree, budget)
    assert len(competitors.splits) == 6
    assert titanic.X.columns[competitors.splits[0][0].branches[0].operand] == "sex"
    sampled_counts = competitors.sampled_row_counts
    row_count = sum(sampled_counts.get(node, tree.rows[node]) for node in competitors.splits)
    assert 0 in sampled_counts
    assert 1900 < row_count <= 10_000 / titanic.X.shape[1]


def test_score_curve_matches_direct_computation():
    X, y = dtframe.load_table("kyphosis")
    trainer = make_trainer(X, y)
    inspector = make_node_inspector(trainer, trainer.table.make_sample())
    thresholds, scores = inspector.compute_score_curve(0)

    def compute_weighted_gini(labels):
        return len(labels) * (1 - (labels.value_counts(normalize=True) ** 2).sum()) / len(y)

    expected = [
        compute_weighted_gini(y)
        - compute_weighted_gini(y[X.Age <= threshold])
        - compute_weighted_gini(y[X.Age > threshold])
        for threshold in thresholds
    ]
    assert len(thresholds) == X.Age.nunique() - 1
    assert scores == pytest.approx(expected)
