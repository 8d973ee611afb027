"""The text that explains a prediction."""

import numpy as np
import pandas as pd
import pytest
from fixtures.random_trees import ALL_SPLIT_TYPES, make_random_case

import dtframe
from dtframe.export.reports.explanation import explain_rows


@pytest.mark.parametrize("seed", range(8))
def test_explanation_of_random_tree_names_the_leaf(seed):
    case = make_random_case(seed, ALL_SPLIT_TYPES, is_fractional=True)
    values = case.values[:40]
    paragraphs = explain_rows(case.tree, values, range(len(values)))
    for leaf, paragraph in zip(case.tree.apply(values), paragraphs, strict=True):
        assert f"[{leaf}] " in paragraph


def test_explanation_with_unseen_category_lists_path_and_contributions(titanic):
    row = {"pclass": "steerage", "sex": "female", "age": 30, "sibsp": 0, "parch": 0}
    lines = [" ".join(line.split()) for line in titanic.model.explain(row).splitlines()]
    assert lines[0] == "Row 0: survived (93% likely)"
    assert "[3] pclass is missing or new, so as if pclass in {1st, 2nd} 0.932 250 rows" in lines
    assert lines[-3:] == ["sex = female +0.345", "pclass = missing +0.205", "this row 0.932"]


def test_explanation_of_value_next_to_threshold_has_all_digits():
    model = dtframe.TreeClassifier().fit(pd.DataFrame({"x": [0.2, 0.8]}), ["low", "high"])
    assert "x is 0.5000000000000001, which is > 0.5" in model.explain({"x": np.nextafter(0.5, 1)})


def test_explanation_in_deep_tree_lists_every_step(deep_tree):
    assert deep_tree.model.explain(deep_tree.X[-1:]).count("which is") == 1499
