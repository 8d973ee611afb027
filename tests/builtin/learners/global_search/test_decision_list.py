"""The learner `decision_list` recovers the rules that generated a table."""

import numpy as np
import pandas as pd
import pytest

import dtframe
from dtframe.tabular.frames import encode_new_rows

pytestmark = pytest.mark.kernels

SEARCHES = ["covering", "bayesian"]


@pytest.mark.parametrize("search", SEARCHES)
def test_decision_list_noisy_labels_recovers_generating_rules(search):
    X = pd.DataFrame(np.random.default_rng(0).random((2_000, 8)) < 0.5, columns=list("ABCDEFGH"))
    true_labels = np.select([X.A & X.B, X.C, X.D & ~X.E], ["p", "q", "r"], "s")
    rng = np.random.default_rng(1)
    y = np.where(rng.random(len(X)) < 0.1, rng.choice(list("pqrs"), len(X)), true_labels)
    model = dtframe.classifier("decision_list", search=search).fit(X, y)
    assert (model.predict(X) == true_labels).all()
    assert model.model_.compute_size_metrics()["n_rules"] == 3
    assert "if A = True and B = True then p" in model.to_text().splitlines()[1]


@pytest.mark.parametrize("search", SEARCHES)
def test_decision_list_numeric_columns_recovers_thresholds(search):
    X = pd.DataFrame(np.random.default_rng(2).integers(20, size=(1_500, 5)), columns=list("abcde"))
    y = (X.a > 12) & (X.b <= 6) | (X.c > 16)
    model = dtframe.classifier("decision_list", search=search).fit(X, y)
    assert model.score(X, y) == 1
    assert model.get_n_leaves() == 3
    assert "a > 12.5 and b <= 6.5" in model.to_text()
    assert "c > 16.5" in model.to_text()


@pytest.mark.parametrize("search", SEARCHES)
@pytest.mark.parametrize("table_name, positive", [("titanic", "died"), ("diabetes", None)])
def test_decision_list_falling_positive_frequency_decreases(search, table_name, positive):
    X, y = dtframe.load_table(table_name)
    params = {"search": search, "positive": positive, "min_samples_leaf": 20, "steps": 20_000}
    model = dtframe.classifier("decision_list", falling=True, **params).fit(X, y)
    leaves = model.model_.apply(encode_new_rows(X, model.model_.schema.columns))
    by_rule = (y == (positive or model.classes_[-1])).groupby(leaves).agg(["mean", "size"])
    assert len(by_rule) > 2
    assert by_rule["mean"].is_monotonic_decreasing
    assert by_rule["size"].min() >= 20


def test_decision_list_falling_without_positive_class_raises():
    with pytest.raises(dtframe.UserError, match="positive"):
        dtframe.classifier("decision_list", falling=True).fit(*dtframe.load_table("iris"))
