"""Limits given as fractions refer to the sample of each tree."""

import numpy as np
import pytest

import dtframe
from dtframe.tabular.frames import make_table

Y = np.arange(200.0)
X = Y[:, None]


def test_forest_with_max_samples_and_min_weight_fraction_leaf_splits():
    forest = dtframe.regressor("random_forest", max_samples=0.25, min_weight_fraction_leaf=0.2)
    assert forest.fit(X, Y).score(X, Y) == pytest.approx(0.975, abs=0.01)


@pytest.mark.parametrize(
    ("learner", "params"),
    [("bagging", {"max_samples": 0.25}), ("gradient_boosting", {"subsample": 0.25})],
)
@pytest.mark.parametrize(
    ("limit", "field"), [("min_weight_fraction_leaf", "size"), ("min_samples_leaf", "rows")]
)
def test_leaf_fraction_in_ensemble_holds_in_each_tree(learner, params, limit, field):
    model = dtframe.regressor(learner, n_estimators=8, **params, **{limit: 0.2}).fit(X, Y)
    for member in model.model_.members:
        sizes = getattr(member.tree, field)
        assert len(sizes) >= 5
        assert sizes.min() >= 0.2 * sizes[0] - 1e-9


@pytest.mark.parametrize(
    ("rule", "value", "absolute_rule", "values_by_row_count"),
    [
        ("min_samples_fraction_leaf", 0.125, "min_samples_leaf", {40: 5, 200: 25}),
        ("min_samples_fraction_split", 0.5, "min_samples_split", {40: 20, 200: 100}),
        ("min_weight_fraction_leaf", 0.125, "min_weight_leaf", {40: 5, 200: 25}),
        ("min_impurity_decrease", 10, "min_weighted_gain", {40: 400, 200: 2000}),
    ],
)
@pytest.mark.parametrize("learner", [{}, {"first_splits": ["x0 <= 20"]}], ids=["plain", "forced"])
def test_trees_of_one_call_each_get_their_own_limit(
    rule, value, absolute_rule, values_by_row_count, learner
):
    table = make_table(X, Y, "regression")

    def fit_trees(stopping, row_counts):
        components = dtframe.resolve(
            "regression", learner=learner, pruner="none", stopping=stopping
        )
        samples = [table.make_sample(np.arange(row_count)) for row_count in row_counts]
        return dtframe.Trainer(table, components).fit_models(samples)

    row_counts = [40, 200, 40]
    for row_count, tree in zip(row_counts, fit_trees({rule: value}, row_counts), strict=True):
        (expected,) = fit_trees({absolute_rule: values_by_row_count[row_count]}, [row_count])
        assert tree.rows.tolist() == expected.rows.tolist()


def test_pruner_folds_get_their_own_limit():
    leaf_counts = []

    @dtframe.pruner
    def recording_pruner(tree, regrow):
        leaf_counts.extend(fold_tree.n_leaves[0] for fold_tree, _ in regrow(2))
        return tree

    dtframe.TreeRegressor(min_weight_fraction_leaf=0.3, pruner=recording_pruner).fit(X, Y)
    assert leaf_counts == [2, 2]


def test_min_samples_leaf_fraction_ignores_rows_of_weight_zero():
    model = dtframe.TreeRegressor(min_samples_leaf=0.25)
    assert model.fit(X, Y, sample_weight=Y < 40).get_n_leaves() == 4


@pytest.mark.parametrize("absolute_limit", [10, 70])
@pytest.mark.parametrize("learner", ["optimal", "auto"])
def test_search_keeps_the_stricter_of_a_relative_and_an_absolute_limit(learner, absolute_limit):
    stopping = {"min_samples_leaf": absolute_limit}
    model = dtframe.regressor(learner, max_depth=2, min_samples_leaf=0.3, stopping=stopping)
    tree = model.fit(X, Y).tree_
    assert len(tree) > 1
    assert tree.rows.min() >= max(60, absolute_limit)


def test_rank_splits_applies_a_relative_limit():
    table = dtframe.rank_splits(X, (Y < 10).astype(int), min_weight_fraction_leaf=0.25)
    assert "49.5" in table["split"][0]


def test_rule_on_training_that_returns_no_mapping_is_refused():
    @dtframe.stopping_rule
    def boolean_rule(training):
        return len(training) < 5

    with pytest.raises(dtframe.PluginError, match="mapping"):
        dtframe.TreeRegressor(stopping=[boolean_rule]).fit(X, Y)
