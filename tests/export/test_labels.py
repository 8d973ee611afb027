"""The wording of numbers, conditions and nodes in text and diagrams."""

import re

import numpy as np
import pandas as pd
import pytest
from fixtures.svg import get_svg_texts

import dtframe
from dtframe.export.formatting import format_percent


def test_leaf_label_has_prediction_probability_and_row_fraction(titanic):
    texts = set(get_svg_texts(titanic.model.to_svg()))
    assert {"sex?", "age ≤ 9.5?", "no or missing", "83% likely", "800 rows · 61%"} <= texts
    assert "[6] age > 9.5 or missing -> died (83%; 800 rows, 61% of all)" in titanic.model.to_text()


@pytest.mark.parametrize(
    ("values", "expected"),
    [
        ([0.002, 0.004], "0.003"),
        ([0.1, 0.2], "0.15"),
        ([2e-8, 5e-8], "3.5e-08"),
        ([1700000002, 1700000003], "1700000002.5"),
        ([2.0**50, 2.0**50 + 1], "1125899906842624.5"),
        (pd.to_datetime(["2024-01-01", "2024-01-03"]), "2024-01-02"),
    ],
)
def test_threshold_label_has_no_rounding_error(values, expected):
    model = dtframe.TreeClassifier().fit(pd.DataFrame({"x": values}), [0, 1])
    assert f"x <= {expected} ->" in model.to_text()
    assert f"x ≤ {expected}?" in get_svg_texts(model.to_svg())


def test_format_percent_near_0_and_1_does_not_round_to_them():
    fractions = [0, 1e-9, 0.004, 0.5, 0.997, 0.99999, 1]
    assert " ".join(map(format_percent, fractions)) == "0% <0.1% 0.4% 50% 99.7% >99.9% 100%"


def test_branch_label_lists_only_categories_that_reach_it():
    X = pd.DataFrame({"k": list("aaaabbcd")})
    text = dtframe.TreeClassifier().fit(X, list("ppppqqrr")).to_text()
    category_sets = re.findall(r"k (?:=|in) ([^:>]+?)(?::| ->)", text)
    assert sorted(category_sets) == ["a", "b", "{b, c, d}", "{c, d}"]


def test_text_exports_with_terminal_escapes_in_names_contain_none(markup_tree):
    model = markup_tree.model
    assert "\x1b" not in model.to_text() + model.to_rules() + model.explain(markup_tree.X)


def test_leaf_formula_evaluates_to_the_prediction():
    rng = np.random.default_rng(0)
    X = pd.DataFrame({"a": rng.random(100), "year": rng.integers(1990, 2020, 100)})
    model = dtframe.regressor(recipe="model_tree").fit(X, 3 * X["a"] - 0.5 * X["year"])
    formula = re.search(r"\[y = (.*)\]", model.to_text())[1]
    assert "(year - 200" in formula
    assert X.eval(formula).to_numpy() == pytest.approx(model.predict(X), abs=0.5)
