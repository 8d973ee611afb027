"""Evenness, root indicators and stability against values computed by hand."""

import numpy as np
import pandas as pd
import pytest

import dtframe
from dtframe.evaluation.structure_metrics import (
    StabilityAccumulator,
    compute_evenness,
    get_root_indicator,
)
from dtframe.tabular.frames import make_table


def fit_stump(y, task="classification"):
    table = make_table(pd.DataFrame({"x": range(len(y))}), y, task)
    components = dtframe.resolve(task, pruner="none", stopping={"max_depth": 1})
    return dtframe.Trainer(table, components).fit_models([table.make_sample()])[0]


def compute_stability(*models):
    accumulator = StabilityAccumulator(np.arange(4.0)[:, None], models[0].schema.target.width)
    accumulator.add_models(models)
    return accumulator.compute_stability()


def test_structure_metrics_of_classification_stumps_match_manual_values():
    even_stump = fit_stump([0, 0, 1, 1])
    uneven_stump = fit_stump([0, 1, 1, 1])
    assert [compute_evenness(tree)["evenness"] for tree in (even_stump, uneven_stump)] == [1, 0.5]
    assert get_root_indicator(even_stump) == {"root_share.x": 1}
    expected_stability = (1 + 0.75 + 0.75) / 3
    assert compute_stability(even_stump, even_stump, uneven_stump) == pytest.approx(
        expected_stability
    )


def test_stability_of_regression_stumps_with_large_offset_is_exact():
    increasing_stump = fit_stump(1e9 + np.array([0, 0, 1, 1]), "regression")
    decreasing_stump = fit_stump(1e9 + np.array([1, 1, 0, 0]), "regression")
    assert compute_stability(increasing_stump, increasing_stump) == 1
    assert compute_stability(increasing_stump, decreasing_stump) == 0
