"""The learner `dissimilarity`, its sequence distances and its matrix input."""

from functools import cache

import numpy as np
import pandas as pd
import pytest

import dtframe
from dtframe.builtin.learners.dissimilarity.sequences import compute_edit_distances, parse_sequences

pytestmark = pytest.mark.kernels


def make_careers(row_count=150):
    """Return sequences in which the years at school depend only on the column `grades`."""
    rng = np.random.default_rng(0)
    grades = rng.choice(["good", "poor"], row_count)
    X = pd.DataFrame({"grades": grades, "noise": rng.random(row_count) < 0.5})
    school_years = np.where(grades == "good", 7, 2) + rng.integers(-1, 2, row_count)
    careers = ["-".join(["school"] * years + ["work"] * (9 - years)) for years in school_years]
    return X, pd.Series(careers, name="life")


@pytest.mark.parametrize("table_name", ["cpu", "airquality", "servo"])
def test_dissimilarity_with_squared_differences_equals_regression_tree(table_name):
    X, y = dtframe.load_table(table_name)
    weights = np.random.default_rng(0).uniform(0.5, 2, len(y))
    matrix = np.subtract.outer(y.to_numpy(float), y.to_numpy(float)) ** 2
    expected = dtframe.TreeRegressor().fit(X, y, weights)
    for estimator in (
        dtframe.classifier("dissimilarity", matrix=matrix).fit(X, np.arange(len(y)), weights),
        dtframe.regressor("dissimilarity").fit(X, y, weights),
    ):
        assert (estimator.apply(X) == expected.apply(X)).all()
        assert estimator.tree_.gain == pytest.approx(expected.tree_.gain)
        assert estimator.tree_.notes["discrepancy"] == pytest.approx(expected.tree_.variances[0])


def test_dissimilarity_with_matrix_predicts_medoid_of_leaf():
    rng = np.random.default_rng(0)
    X = rng.random((80, 2))
    points = rng.random((80, 3))
    matrix = abs(points[:, None] - points).max(axis=2)
    estimator = dtframe.classifier("dissimilarity", matrix=matrix, max_depth=2, min_samples_leaf=5)
    leaves = estimator.fit(X, np.arange(80)).apply(X)
    for leaf in np.unique(leaves):
        leaf_rows = np.flatnonzero(leaves == leaf)
        medoid = leaf_rows[matrix[np.ix_(leaf_rows, leaf_rows)].sum(axis=1).argmin()]
        assert set(estimator.predict(X[leaf_rows])) == {medoid}
        assert estimator.tree_.notes["medoid"][leaf] == str(medoid)


def test_compute_edit_distances_on_random_words_equals_recursive_definition():
    indel = 1.5
    substitution = 2

    @cache
    def compute_distance(first, second):
        if not first or not second:
            return indel * len(first + second)
        return min(
            compute_distance(first[1:], second[1:]) + substitution * (first[0] != second[0]),
            compute_distance(first[1:], second) + indel,
            compute_distance(first, second[1:]) + indel,
        )

    rng = np.random.default_rng(0)
    words = tuple("".join(rng.choice(list("abc"), rng.integers(1, 8))) for _ in range(25))
    expected = [[compute_distance(first, second) for first in words] for second in words]
    assert compute_edit_distances(words, None, indel, substitution).tolist() == expected


def test_compute_edit_distances_with_infinite_indel_is_hamming_distance():
    assert compute_edit_distances(("abc", "bca", "abb"), None, np.inf, 1)[0].tolist() == [0, 3, 1]


@pytest.mark.parametrize("text", ["up-down", "up, down", "up  down", "up > down"])
def test_parse_sequences_without_separator_detects_it(text):
    assert parse_sequences([text], None) == [["up", "down"]]


def test_parse_sequences_with_two_candidate_separators_requires_one():
    with pytest.raises(dtframe.UserError, match="separator"):
        parse_sequences(["part-time,school"], None)
    assert parse_sequences(["part-time,school"], ",") == [["part-time", "school"]]


@pytest.mark.parametrize("distance", ["optimal_matching", "hamming", "lcs"])
def test_dissimilarity_recipe_on_sequences_keeps_only_significant_split(tmp_path, distance):
    X, y = make_careers()
    path = tmp_path / "tree.json"
    dtframe.classifier(recipe="dissimilarity", distance=distance).fit(X, y).save(path)
    estimator = dtframe.load(path)
    assert estimator.get_n_leaves() == 2
    assert estimator.tree_.report["pseudo_r2"] > 0.5
    assert "grades = good -> medoid school ×7, work ×2 (" in estimator.to_text()


def test_dissimilarity_with_matrix_file_reads_each_layout(tmp_path):
    positions = np.array([0.0, 1, 2, 10, 11, 12])
    names = list("fedcba")
    frame = pd.DataFrame(abs(positions[:, None] - positions), names, names)
    frame.to_csv(tmp_path / "named.csv")
    frame.to_csv(tmp_path / "header.csv", index=False, sep=";", encoding="utf-8-sig")
    frame.to_csv(tmp_path / "unnamed.csv", index=False, header=False, sep="\t")
    np.save(tmp_path / "unnamed.npy", frame.to_numpy())
    for path in tmp_path.iterdir():
        y = list(range(6)) if path.stem == "unnamed" else names
        estimator = dtframe.classifier("dissimilarity", matrix=path, max_depth=1)
        estimator.fit(positions[:, None], y)
        assert estimator.predict([[0], [12]]).tolist() == [y[1], y[4]]


@pytest.mark.parametrize(
    ("params", "message"),
    [
        ({"matrix": [[0, 1], [2, 0]]}, "must be symmetric"),
        ({"matrix": [[0, -1], [-1, 0]]}, "non-negative"),
        ({"matrix": [[0, np.nan], [np.nan, 0]]}, "finite"),
        ({"matrix": [[1, 0.5], [0.5, 1]]}, "zero diagonal"),
        ({"matrix": [[0, 1]]}, "square"),
        ({"matrix": [[0]]}, "contains the object 1"),
        ({"matrix": "absent.csv"}, "Cannot read"),
        ({"matrix": np.zeros((2, 2)), "distance": "lcs"}, "not both"),
    ],
)
def test_dissimilarity_with_invalid_matrix_raises(params, message):
    with pytest.raises(dtframe.UserError, match=message):
        dtframe.classifier("dissimilarity", **params).fit([[0], [1]], [0, 1])
