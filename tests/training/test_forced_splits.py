"""Forced first splits."""

import numpy as np
import pandas as pd
import pytest

import dtframe
from dtframe.serialization.saved_format import from_json, to_json
from dtframe.tabular.frames import make_table


def list_branches(model, depth=1):
    lines = model.to_text(max_depth=depth).splitlines()[2:]
    return [line.split("] ", 1)[1].split(":")[0].split(" ->")[0] for line in lines]


@pytest.mark.parametrize(
    ("first_splits", "expected"),
    [
        ("age <= 40", ["age <= 40", "age > 40 or missing"]),
        ("sibsp>=2", ["sibsp < 2", "sibsp >= 2"]),
        ("pclass = 2nd", ["pclass = 2nd", "pclass in {1st, 3rd}"]),
        ("pclass in {1st, '3rd'}", ["pclass in {1st, 3rd}", "pclass = 2nd"]),
        ("age is missing", ["age is present", "age is missing"]),
        ("pclass", ["pclass in {1st, 2nd}", "pclass = 3rd"]),
    ],
)
def test_first_splits_accepts_each_form_of_condition(titanic, first_splits, expected):
    X = titanic.X
    model = dtframe.TreeClassifier(first_splits=first_splits, max_depth=2).fit(X, titanic.y)
    assert list_branches(model) == expected
    assert model.tree_.is_forced.tolist()[:3] == [True, False, False] and model.get_depth() == 2


@pytest.mark.parametrize(
    "settings",
    [{}, {"pruner": "cost_complexity"}, {"max_leaf_nodes": 6}, {"missing": "majority"}],
)
def test_first_splits_equal_to_greedy_choice_changes_nothing(titanic, settings):
    unforced = dtframe.TreeClassifier(**settings).fit(titanic.X, titanic.y)
    forced = dtframe.TreeClassifier(first_splits="sex", **settings).fit(titanic.X, titanic.y)
    assert forced.to_text() == unforced.to_text().replace("all)\n", "all)  [forced]\n", 1)
    np.testing.assert_allclose(forced.feature_importances_, unforced.feature_importances_)


def test_first_splits_apply_by_level_and_by_branch(titanic):
    def fit(*first_splits):
        return dtframe.TreeClassifier(first_splits=first_splits).fit(titanic.X, titanic.y)

    assert list_branches(fit("parch > 0", "sibsp < 1"), 2) == [
        *("parch <= 0", "sibsp < 1", "sibsp >= 1"),
        *("parch > 0", "sibsp < 1", "sibsp >= 1"),
    ]
    tree = fit("sex", {"male": ["parch > 0", {"yes": "sibsp < 1"}]}).tree_
    assert np.flatnonzero(tree.is_forced).tolist() == [0, 2, 6]
    # Where the second split leaves a child empty, the third is used instead.
    assert list_branches(fit("parch > 0", "parch > 2", "sibsp < 1"), 2)[1] == "sibsp < 1"


@pytest.mark.parametrize("pruner", ["cost_complexity", "reduced_error", "error_based"])
def test_pruning_keeps_useless_forced_splits_and_prunes_below_them(pruner):
    rng = np.random.default_rng(0)
    X = pd.DataFrame(rng.random((600, 3)), columns=["noise", "more", "signal"])
    y = (X.signal > 0.5) ^ (rng.random(600) < 0.03)
    model = dtframe.TreeClassifier(pruner=pruner, first_splits=["noise <= 0.9", "more > 0.5"])
    tree = from_json(to_json(model.fit(X, y).tree_))
    assert tree.conditions.records["column"][tree.is_forced].tolist() == [0, 1, 1]
    assert tree.is_leaf.sum() < 20 and model.score(X, y) > 0.95
    assert model.set_params(pruner=None, ccp_alpha=9).fit(X, y).get_n_leaves() == 4


def test_inner_folds_get_the_same_forced_splits(titanic):
    table = make_table(titanic.X, titanic.y, "classification")
    trainer = dtframe.Trainer(table, dtframe.resolve("classification"))
    folds = dtframe.ForcedSplitTrainer(trainer, "parch <= 1").regrow(table.make_sample(), 3)
    assert [tree.conditions.records["threshold"][0] for tree, _ in folds] == [1, 1, 1]


def test_first_splits_with_fractional_rows_keep_node_counts(titanic):
    settings = {"first_splits": ["age <= 30", "sex"], "missing": "fractional", "max_depth": 3}
    tree = dtframe.TreeClassifier(**settings).fit(titanic.X, titanic.y).tree_
    np.testing.assert_allclose(tree.rows, tree.size)
    np.testing.assert_allclose(tree.sum_leaves(tree.size), tree.size)


@pytest.mark.parametrize(
    ("first_splits", "message"),
    [
        ("agee <= 3", "Did you mean 'age'"),
        ("age <= 300", "does not separate the 1309 training rows.*range from 0.1667 to 80"),
        ("age <= old", "must hold numbers"),
        ("sex <= 3", "no order"),
        ("sex = mael", "Did you mean 'male'"),
        (["age <= 3", {"old": "sex"}], "yes and no"),
        ({"sex": "age"}, "one split for each depth"),
    ],
)
def test_invalid_first_splits_name_the_cause(titanic, first_splits, message):
    with pytest.raises(dtframe.UserError, match=message):
        dtframe.TreeClassifier(first_splits=first_splits).fit(titanic.X, titanic.y)
