"""The learner `mars`, against earth and on functions that it can represent exactly."""

import numpy as np
import pandas as pd
import pytest

import dtframe

pytestmark = pytest.mark.kernels

# (table, degree): the residual sum of squares, GCV and term count of R's earth 5.3.2.
EARTH_RESULTS = {
    ("cherry_trees", 1): (209.1138546, 11.25439148, 4),
    ("cherry_trees", 2): (201.4168403, 12.33367318, 4),
    ("cpu", 1): (251567.7947, 1587.298306, 14),
    ("cpu", 2): (129008.1292, 875.4052000, 14),
    ("diabetes_progression", 1): (1183374.718, 2951.075797, 11),
    ("diabetes_progression", 2): (1151761.139, 2941.697620, 11),
}


@pytest.mark.parametrize("table_name, degree", EARTH_RESULTS)
def test_mars_bundled_tables_matches_earth(table_name, degree):
    X, y = dtframe.load_table(table_name)
    model = dtframe.regressor("mars", degree=degree).fit(X, y)
    report = model.model_.report
    rss = ((model.predict(X) - y) ** 2).sum()
    expected = EARTH_RESULTS[table_name, degree]
    assert (rss, report["gcv"], len(model.model_.terms)) == pytest.approx(expected)
    assert report["rss"] == pytest.approx(rss)


def test_mars_categories_missing_values_and_two_outputs_fits_exactly():
    rng = np.random.default_rng(0)
    X = pd.DataFrame({"x": rng.integers(10, size=600) * 1.0, "kind": rng.choice(list("abc"), 600)})
    X["z"] = np.where(rng.random(600) < 0.2, np.nan, rng.random(600))
    y = np.column_stack([np.maximum(X.x - 4, 0) * (X.kind == "b"), 3 * X.z.isna() + 1])
    model = dtframe.regressor("mars", degree=2, threshold=0).fit(X, y)
    assert model.predict(X) == pytest.approx(y, abs=1e-8)
    new_rows = pd.DataFrame({"x": [20, 20], "kind": ["b", "unseen"], "z": [np.nan, 0.5]})
    assert model.predict(new_rows) == pytest.approx(np.array([[16, 4], [0, 1]]), abs=1e-7)
    assert model.contributions(X).sum(axis=1).to_numpy() == pytest.approx(y[:, 0], abs=1e-8)
    assert dtframe.regressor("mars").fit(X, y).model_.compute_size_metrics()["degree"] == 1


def test_mars_weighted_rows_coefficients_match_least_squares():
    X, y = dtframe.load_table("diabetes_progression")
    weights = np.random.default_rng(0).random(len(y)) ** 2
    model = dtframe.regressor("mars", degree=2).fit(X, y, weights).model_
    values = X.to_numpy(float)
    basis = np.column_stack([model.evaluate_term(term, values) for term in model.terms])
    expected = np.linalg.lstsq(basis * weights[:, None] ** 0.5, y * weights**0.5)[0]
    assert len(expected) > 5
    assert model.coefficients[:, 0] == pytest.approx(expected)


@pytest.mark.parametrize("scale, shift", [(1e-9, 0), (1e12, 0), (1, 1.7e9)])
def test_mars_rescaled_table_predictions_are_equivariant(scale, shift):
    X, y = dtframe.load_table("diabetes_progression")
    expected = dtframe.regressor("mars").fit(X, y).predict(X)
    X_rescaled = X * scale + shift
    model = dtframe.regressor("mars").fit(X_rescaled, y * scale + shift)
    assert (model.predict(X_rescaled) - shift) / scale == pytest.approx(expected, rel=1e-5)
