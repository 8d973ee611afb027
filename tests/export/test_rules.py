"""The simplification and wording of exported rules."""

import pandas as pd

import dtframe


def test_to_rules_with_equal_predictions_merges_rules():
    X = pd.DataFrame({"k": list("aabbccdd"), "x": [1, 2] * 4})
    model = dtframe.TreeClassifier(splitter="multiway").fit(X, list("ppppqqqq"))
    rules = [line.split("  #")[0] for line in model.to_rules().splitlines()[1:]]
    assert rules == ["if (k in {a, b} or missing) then p", "if k in {c, d} then q"]


def test_rules_and_text_of_missing_value_split_say_is_missing():
    X = pd.DataFrame({"x": [7, 7, 7, None, None]})
    model = dtframe.TreeClassifier().fit(X, [0, 0, 0, 1, 1])
    assert "x is missing" in model.to_rules()
    assert "x is missing" in model.to_text()
