"""Random models on adversarial cells: each database against `predict`."""

import re
from dataclasses import replace
from functools import cache

import numpy as np
import pandas as pd
import pytest
from fixtures.random_trees import make_random_case
from fixtures.sql_engines import fit_lookup, map_columns, parametrize_dialects, predict_cells

import dtframe
from dtframe.export.sql.dialects import DIALECTS
from dtframe.tabular.categories import PADDING

CATEGORY_POOL = [
    *["a", "A", "a ", "b c", "é", "É", "Ñu", "it's", "%", "_", "\\", "", "-", ".", "+", "0+"],
    *["0", "1", "01", "7", "007", "70", "-7", "+7", "1.5", "1.50", "1.5.0", "0.5", ".5", "-0.5"],
    *["true", "False", "TRUE", "1e3", "1000", "0-7", "7-", "2024-01-31", "nan", "-0", "100"],
]


def mutate_text(rng, text):
    """Return another spelling of `text`, which may or may not be the same category."""
    padding = PADDING[1 + rng.integers(len(PADDING) - 1)]
    sign = text[:1] if text[:1] in "+-" else ""
    mutations = [
        *[text.upper(), text.lower(), padding + text, text + padding],
        *[text + suffix for suffix in ("0", ".", ".0", ".00", " 00:00:00")],
        *[prefix + text for prefix in ("0", "+", "-")],
        f"{sign}00{text.removeprefix(sign)}",
    ]
    return mutations[rng.integers(len(mutations))]


@cache
def make_category_case(seed):
    rng = np.random.default_rng(seed)
    model = fit_lookup(rng.choice(CATEGORY_POOL, 10, replace=False).tolist())
    cells = [mutate_text(rng, text) for text in CATEGORY_POOL * 4]
    cells += [mutate_text(rng, text) for text in cells]
    return model, list(dict.fromkeys([*CATEGORY_POOL, *cells]))


@cache
def fit_graph(learner):
    rng = np.random.default_rng(0)
    frame = pd.DataFrame(
        {
            "amount": rng.integers(0, 40, 400) / 10,
            "city": rng.choice(["Zürich", "Bern", "007"], 400),
            "day": pd.Timestamp("2024-01-01") + pd.to_timedelta(rng.integers(0, 9, 400), "D"),
        }
    )
    labels = (frame.amount > 2) & (frame.city != "Bern") | (frame.day > "2024-01-07")
    model = dtframe.classifier(learner).fit(frame, labels.map({True: "yes", False: "no"}))
    rows = frame.assign(
        amount=rng.integers(0, 80, 400) / 20,
        city=[mutate_text(rng, city) for city in frame.city],
    )
    return model, rows.mask(rng.random(rows.shape) < 0.1)[:150]


get_tree_case = cache(make_random_case)


@parametrize_dialects()
@pytest.mark.parametrize("seed", range(100, 108))
def test_random_tree_agrees(database, dialect, seed):
    tree_case = get_tree_case(seed)
    rng = np.random.default_rng(seed)
    # MySQL allows no whitespace at the end of a column name.
    model = map_columns(tree_case.model, lambda column: replace(column, name=column.name.strip()))
    rows = tree_case.rows.rename(columns=str.strip)
    for name in "kind", "size":
        rows[name] = rows[name].map(
            lambda text: mutate_text(rng, text) if rng.random() < 0.5 else text, na_action="ignore"
        )
    database.load_frame(rows)
    assert database.select(model.to_sql(dialect)) == model.predict(rows).tolist()


@parametrize_dialects()
@pytest.mark.parametrize("seed", range(10))
def test_random_categories_agree(database, dialect, seed):
    model, cells = make_category_case(seed)
    database.load_column("TEXT", cells)
    actual = dict(zip(cells, database.select(model.to_sql(dialect)), strict=True))
    assert actual == dict(zip(cells, predict_cells(model, cells), strict=True))


@parametrize_dialects()
@pytest.mark.parametrize("learner", ["decision_list", "decision_graph"])
def test_decision_list_and_graph_agree(database, dialect, learner):
    model, rows = fit_graph(learner)
    database.load_frame(rows)
    expected = model.predict(rows).tolist()
    assert set(expected) == {"yes", "no"}
    assert database.select(model.to_sql(dialect)) == expected


@pytest.mark.parametrize("dialect", DIALECTS)
def test_every_dialect_is_one_balanced_expression(dialect):
    model = fit_graph("decision_list")[0]
    sql = re.sub(r"'[^']*'", "''", model.to_sql(dialect))
    assert sql.startswith("CASE")
    assert "{" not in sql
    assert sql.count("(") == sql.count(")")
    assert len(re.findall(r"\bCASE\b", sql)) == len(re.findall(r"\bEND\b", sql))


@cache
def fit_chain(leaf_count):
    frame = pd.DataFrame({"x": 1000.0 + np.arange(leaf_count)})
    return dtframe.TreeClassifier().fit(frame, np.arange(leaf_count) % 2)


@pytest.mark.parametrize("dialect", DIALECTS)
def test_size_is_linear_in_the_number_of_splits(dialect):
    sizes = [len(fit_chain(leaf_count).to_sql(dialect)) for leaf_count in (40, 80, 160)]
    assert sizes[2] - sizes[1] == pytest.approx(2 * (sizes[1] - sizes[0]), rel=0.05)
    assert sizes[2] - sizes[1] < 200 * 80
