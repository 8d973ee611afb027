"""The recipe `oc1` and the splitter `oblique`."""

import numpy as np
import pytest

import dtframe
from dtframe.models.tree.conditions import LEAF

pytestmark = pytest.mark.kernels


@pytest.mark.parametrize("criterion", ["gini", "entropy", "goodness", "gain_ratio"])
@pytest.mark.parametrize("column_count", [2, 5])
def test_oc1_on_diagonal_boundary_finds_it_in_any_units(criterion, column_count):
    X = np.random.default_rng(0).random((2000, column_count))
    y = X[:, 0] + X[:, 1] > 1
    X = X * np.geomspace(1e-6, 1e6, column_count) + 5
    estimator = dtframe.classifier(recipe="oc1", criterion=criterion).fit(X[:400], y[:400])
    assert estimator.get_n_leaves() <= 3
    assert estimator.score(X[400:], y[400:]) > 0.98


def test_oc1_on_band_without_linear_trend_finds_its_boundaries():
    X = np.random.default_rng(0).random((600, 2))
    y = abs(X[:, 0] - X[:, 1]) < 0.2
    estimator = dtframe.classifier(recipe="oc1", pruner="none").fit(X, y)
    assert estimator.get_n_leaves() <= 5
    assert estimator.score(X, y) == 1


def test_oc1_on_axis_aligned_boundary_uses_threshold_split():
    X = np.random.default_rng(0).random((300, 4))
    tree = dtframe.classifier(recipe="oc1", pruner="none").fit(X, X[:, 2] > 0.4).tree_
    assert tree.conditions.records["split_type"].tolist() == [dtframe.THRESHOLD_SPLIT, LEAF, LEAF]


@pytest.mark.parametrize(
    ("make_estimator", "table_name"),
    [(dtframe.classifier, "titanic"), (dtframe.regressor, "airquality")],
)
def test_oblique_splitter_on_real_data_improves_gain(make_estimator, table_name):
    X, y = dtframe.load_table(table_name)
    X = X.select_dtypes("number")
    tree = make_estimator(splitter="oblique", max_depth=1).fit(X, y).tree_
    axis_aligned_tree = make_estimator(splitter="best", max_depth=1).fit(X, y).tree_
    assert tree.conditions.records["split_type"][0] == dtframe.OBLIQUE_SPLIT
    assert tree.gain[0] > axis_aligned_tree.gain[0]
    weighted_variances = tree.variances.sum(axis=0) * tree.size / len(y)
    assert tree.gain[0] == pytest.approx(weighted_variances[0] - weighted_variances[1:].sum())
