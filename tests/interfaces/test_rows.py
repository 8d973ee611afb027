"""Criteria that read side columns and rows, compared with direct computation on each candidate."""

from itertools import pairwise
from pathlib import Path
from runpy import run_path

import numpy as np
import pytest
from oracle import assert_greedy, list_splits, make_random_table

import dtframe
from dtframe.tabular.frames import make_table

EXAMPLES_DIRECTORY = Path(__file__).resolve().parents[2] / "plugins"
DECIMALS = 9  # scores are rounded so that every method sees the same ties


def compute_squared_error(values, weights):
    return weights @ (values - np.average(values, weights=weights)) ** 2


def compute_child_error(rows):
    return compute_squared_error(rows.side("z"), rows.weights) if len(rows) else 0.0


def compute_running_error(rows, bounds):
    z = rows.side("z")
    terms = np.array([rows.weights, rows.weights * z, rows.weights * z * z])
    run_sums = [np.cumsum(terms[:, start:stop], axis=1) for start, stop in pairwise(bounds)]
    sizes, sums, square_sums = np.hstack(run_sums)
    return square_sums - sums**2 / sizes


@dtframe.criterion(statistics=lambda rows: [rows.side("z"), rows.side("z") ** 2])
def by_statistics(split):
    def compute_errors(sums, sizes):
        return sums[..., 1, :] - dtframe.divide(sums[..., 0, :] ** 2, sizes)

    parent_errors = compute_errors(split.parent.statistics, split.parent.size)
    child_errors = compute_errors(split.statistics, split.sizes)
    return (parent_errors - child_errors.sum(axis=0)).round(DECIMALS) / split.parent.size


@dtframe.criterion
def by_each_child(split):
    return 1 / (1 + split.each_child(compute_child_error).sum(axis=0).round(DECIMALS))


@dtframe.criterion(one_at_a_time=True)
def by_one_candidate(split):
    return 1 / (1 + round(sum(split.each_child(compute_child_error)), DECIMALS))


@dtframe.criterion
def by_running(split):
    return 1 / (1 + split.running(compute_running_error).sum(axis=0).round(DECIMALS))


@dtframe.criterion
def by_running_decrease(split):
    return split.running_decrease(compute_running_error).round(DECIMALS) / split.parent.size


def sum_errors(groups, weights, table):
    return sum(compute_squared_error(table.side["z"][rows], weights[rows]) for rows in groups)


def score_error_decrease(y, weights, children, table):
    parent = np.concatenate(children)
    decrease = sum_errors([parent], weights, table) - sum_errors(children, weights, table)
    return round(decrease, DECIMALS) / weights[parent].sum()


def score_inverse_error(y, weights, children, table):
    return 1 / (1 + round(sum_errors(children, weights, table), DECIMALS))


REFERENCE_FORMULAS = {
    by_statistics: score_error_decrease,
    by_running_decrease: score_error_decrease,
    by_each_child: score_inverse_error,
    by_one_candidate: score_inverse_error,
    by_running: score_inverse_error,
}


def make_table_with_side_column(seed, task, row_count):
    X, y, weights = make_random_table(seed, task, row_count)
    side = {"z": np.random.default_rng(seed).normal(size=row_count)}
    return make_table(X, y, task, weights=weights, side=side)


def grow_tree(table, **configs):
    components = dtframe.resolve(table.schema.target.task, **configs)
    return dtframe.Trainer(table, components).grow([table.make_sample()])[0]


@pytest.mark.parametrize("criterion", REFERENCE_FORMULAS, ids=lambda function: function.__name__)
@pytest.mark.parametrize(
    ("splitter", "missing", "task", "seed"),
    [
        ("subset", "learned", "classification", 5),
        ("subset", "majority", "regression", 2),
        ("multiway", "learned", "regression", 10),
        ("one_vs_rest", "majority", "classification", 1),
    ],
)
def test_row_criterion_each_method_grows_greedy_tree(criterion, splitter, missing, task, seed):
    table = make_table_with_side_column(seed, task, row_count=18)
    tree = grow_tree(table, criterion=criterion, splitter=splitter, missing=missing)
    formula = REFERENCE_FORMULAS[criterion]
    assert_greedy(table, tree, formula, splitter, searches_missing=missing == "learned")


@pytest.mark.parametrize("splitter", ["subset", "every_level", "random", "soft"])
@pytest.mark.parametrize(
    ("criterion", "equivalent_criterion"),
    [(by_statistics, by_running_decrease), (by_each_child, by_running)],
    ids=["sums", "rows"],
)
def test_row_criterion_fractional_rows_and_empty_children_methods_agree(
    criterion, equivalent_criterion, splitter
):
    table = make_table_with_side_column(2, "classification", row_count=40)
    configs = {"splitter": splitter, "missing": "fractional", "stopping": {"max_depth": 3}}
    tree = grow_tree(table, criterion=criterion, **configs)
    assert len(tree) > 5
    assert list_splits(tree) == list_splits(
        grow_tree(table, criterion=equivalent_criterion, **configs)
    )


@pytest.mark.parametrize("criterion", [by_statistics, by_running])
def test_row_criterion_small_batches_give_same_tree(criterion, monkeypatch):
    table = make_table_with_side_column(5, "regression", row_count=400)
    expected = grow_tree(table, criterion=criterion, stopping={"max_depth": 2})
    monkeypatch.setattr("dtframe.engine.tuning.BATCH_CELLS", 1)
    tree = grow_tree(table, criterion=criterion, stopping={"max_depth": 2})
    assert list_splits(tree) == list_splits(expected)


def test_side_absent_column_error_names_config_key():
    with pytest.raises(dtframe.NotApplicable, match=r"by_statistics.*data.side=\[z\]"):
        dtframe.TreeClassifier(criterion=by_statistics).fit(*dtframe.load_table("iris"))


def test_uplift_example_splits_on_treatment_effect():
    rng = np.random.default_rng(0)
    X = rng.random((2000, 3))
    treated = rng.random(2000) < 0.5
    y = rng.random(2000) < 0.6 * X[:, 0] + 0.2 + 0.4 * (treated - 0.5) * (X[:, 2] > 0.5)
    uplift_contrast = run_path(str(EXAMPLES_DIRECTORY / "uplift_contrast.py"))["uplift_contrast"]

    def fit_root_condition(criterion):
        model = dtframe.TreeClassifier(criterion=criterion, max_depth=1)
        return model.fit(X, y, side={"treated": treated}).tree_.conditions.records[0]

    assert fit_root_condition("gini")["column"] == 0
    condition = fit_root_condition({"name": uplift_contrast, "least": 100})
    assert condition["column"] == 2
    assert condition["threshold"] == pytest.approx(0.5, abs=0.1)
