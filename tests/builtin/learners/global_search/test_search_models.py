"""What all searches accept and refuse, and how their models are saved, drawn and exported."""

import json
import sqlite3
from contextlib import closing
from functools import cache
from xml.etree import ElementTree

import numpy as np
import pandas as pd
import pytest

import dtframe
from dtframe.serialization.saved_format import from_json, to_json

pytestmark = pytest.mark.kernels

FAST_PARAMS = {
    "optimal": {"max_depth": 2},
    "evolutionary": {"steps": 10_000},
    "mcmc": {"steps": 5_000},
    "decision_list": {},
    "decision_graph": {},
    "mars": {"degree": 2},
}
GRAPH_LEARNERS = ["decision_list", "decision_graph"]
NON_TREE_LEARNERS = [*GRAPH_LEARNERS, "mars"]
MARKUP_NAME = 'R&D <k> "x"'


def make_table(row_count, seed, categories="abcd"):
    rng = np.random.default_rng(seed)
    X = pd.DataFrame(
        {
            MARKUP_NAME: rng.integers(10, size=row_count) / 2,
            "kind": rng.choice(list(categories), row_count),
        }
    )
    X["u"], X["v"] = rng.integers(2, size=(2, row_count))
    X[[MARKUP_NAME, "kind"]] = X[[MARKUP_NAME, "kind"]].mask(rng.random((row_count, 2)) < 0.15)
    y = ~(X[MARKUP_NAME] < 3) & X.kind.isin(["a", "c"]) | (X.u + X.v == 2)
    return X, y.astype(int)


def make_estimator(learner, **params):
    factory = dtframe.regressor if learner == "mars" else dtframe.classifier
    return factory(learner, **FAST_PARAMS[learner] | params)


@cache
def fit_estimator(learner):
    return make_estimator(learner).fit(*make_table(700, 0))


def iterate_entries(document):
    """Yield every (container, key) in a JSON document."""
    if isinstance(document, dict | list):
        keys = document if isinstance(document, dict) else range(len(document))
        for key in keys:
            yield document, key
            yield from iterate_entries(document[key])


@pytest.mark.parametrize("learner", FAST_PARAMS)
def test_model_saved_and_loaded_predicts_and_renders_equally(learner, tmp_path):
    model = fit_estimator(learner)
    X, _ = make_table(200, 1, "abcdz")
    model.save(tmp_path / "model.json")
    loaded = dtframe.load(tmp_path / "model.json")
    assert np.array_equal(loaded.predict(X), model.predict(X))
    assert loaded.to_text() == model.to_text()
    assert loaded.to_svg() == model.to_svg()
    assert loaded.feature_importances_.sum() == pytest.approx(1)


@pytest.mark.parametrize("learner", NON_TREE_LEARNERS)
def test_model_column_name_with_markup_is_escaped(learner):
    model = fit_estimator(learner)
    assert MARKUP_NAME in model.to_text()
    assert MARKUP_NAME in "".join(ElementTree.fromstring(model.to_svg()).itertext())
    ElementTree.fromstring(model.to_svg(max_leaves=2))


@pytest.mark.parametrize("learner", GRAPH_LEARNERS)
def test_graph_sql_and_python_exports_match_predictions(learner):
    model = fit_estimator(learner)
    X, _ = make_table(300, 2, "abcdz")
    assert model.score(*make_table(700, 0)) == 1
    with closing(sqlite3.connect(":memory:")) as database:
        X.to_sql("rows", database)
        sql_rows = database.execute(f"SELECT {model.to_sql('sqlite')} FROM rows").fetchall()
    namespace = {}
    exec(model.to_python(), namespace)
    python_labels = [namespace["predict"](row) for row in X.to_dict("records")]
    assert [label for (label,) in sql_rows] == python_labels == model.predict(X).tolist()
    contribution_sums = model.contributions(X).sum(axis=1).to_numpy()
    assert contribution_sums == pytest.approx(model.predict_proba(X)[:, 1])


@pytest.mark.parametrize("learner", NON_TREE_LEARNERS)
def test_model_corrupted_file_is_rejected_or_usable(learner):
    document = json.loads(to_json(fit_estimator(learner).model_))
    values = np.array([[np.nan, np.nan, 0, 1], [1, 2, 1, 1], [4, 0, 0, 0]])
    rejected_count = 0
    for container, key in list(iterate_entries(document["model"])):
        original = container[key]
        for corrupted in -1, 0, 2, 10**6, None, []:
            container[key] = corrupted
            try:
                model = from_json(json.dumps(document))
            except dtframe.UserError:
                rejected_count += 1
                continue
            assert np.isfinite(model.predict_scores(values)).all()
            assert model.compute_size_metrics()
            assert all(0 <= column < 4 for column in model.used_columns)
        container[key] = original
    assert rejected_count > 100


@pytest.mark.parametrize("learner", [name for name in FAST_PARAMS if name != "mars"])
def test_search_integer_weights_equal_repeated_rows(learner):
    X, y = make_table(150, 3)
    y ^= np.random.default_rng(0).random(150) < 0.1
    weights = np.random.default_rng(1).integers(4, size=150)
    copies = np.arange(150).repeat(weights)[::-1]
    weighted = make_estimator(learner).fit(X, y, weights)
    repeated = make_estimator(learner).fit(X.iloc[copies], y.iloc[copies])
    assert weighted.get_n_leaves() > 1
    assert weighted.predict_proba(X) == pytest.approx(repeated.predict_proba(X))


@pytest.mark.parametrize("learner", FAST_PARAMS)
@pytest.mark.parametrize(
    "X, y",
    [
        ([[1.0]], [1]),
        ([[5.0], [5.0], [5.0]], [0, 1, 1]),
        ([[np.nan, 1], [np.nan, 2], [np.nan, 3]], [1, 1, 1]),
    ],
)
def test_search_uninformative_table_returns_constant(learner, X, y):
    model = make_estimator(learner).fit(np.array(X), y)
    assert model.predict(np.array(X)) == pytest.approx(np.mean(y) if learner == "mars" else 1)
    assert not len(model.model_.used_columns)
    assert model.to_text()
    assert model.to_svg()


@pytest.mark.parametrize("learner", FAST_PARAMS)
@pytest.mark.parametrize(
    "params",
    [
        {"splitter": "multiway"},
        {"missing": "fractional"},
        {"pruner": "reduced_error"},
        {"max_features": 1},
    ],
    ids=lambda params: next(iter(params)),
)
def test_search_unusable_component_is_refused(learner, params):
    with pytest.raises(dtframe.NotApplicable, match=learner):
        make_estimator(learner, **params).fit(*make_table(50, 0))


def test_mars_stopping_rule_is_refused():
    with pytest.raises(dtframe.NotApplicable, match="mars"):
        make_estimator("mars", stopping={"min_gain": 0.1}).fit(*make_table(50, 0))


@pytest.mark.parametrize("learner", GRAPH_LEARNERS)
def test_list_or_graph_random_labels_returns_single_leaf(learner):
    rng = np.random.default_rng(0)
    model = dtframe.classifier(learner).fit(rng.random((300, 6)), rng.integers(2, size=300))
    assert model.get_n_leaves() == 1
