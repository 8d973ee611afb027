"""Saved model files: round trips, older versions, validation and atomic writes."""

import json
import random
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from fixtures.json_documents import iterate_entries
from oracle import make_random_table

import dtframe
from dtframe.serialization.saved_format import from_json, to_json

VERSIONS_DIRECTORY = Path(__file__).parents[1] / "models" / "versions"
VERSION_FILES = sorted(VERSIONS_DIRECTORY.glob("*/*.json"))
TREE_PARAMS = [
    {},
    {"missing": "fractional", "splitter": "multiway"},
    {"pruner": "cost_complexity", "leaf": "shrinkage"},
]
CORRUPT_NUMBERS = [-1, -2, 0, 1, 2, 3, 5, 7, 2**31, 10**30, 0.5]
CORRUPT_VALUES = [*CORRUPT_NUMBERS, "nan", "inf", "x", None, [], {}, True]


def fit_stump():
    return dtframe.TreeClassifier().fit([[0], [1]], [0, 1])


@pytest.mark.parametrize("params", TREE_PARAMS, ids=str)
@pytest.mark.parametrize("make_estimator", [dtframe.classifier, dtframe.regressor])
def test_load_after_save_restores_tree_exactly(tmp_path, make_estimator, params):
    X, y, weights = make_random_table(5, make_estimator().task, rows=120)
    X["day"] = pd.Timestamp("2024-02-27") + pd.to_timedelta(np.arange(120) % 7, "D")
    X["grade"] = pd.Categorical.from_codes(np.arange(120) % 3, ["low", "mid", "high"], ordered=True)
    estimator = make_estimator(**params).fit(X, y, weights)
    path = tmp_path / "tree.json"
    estimator.save(path)
    loaded = dtframe.load(path)

    assert to_json(loaded.model_) == path.read_text()
    assert loaded.model_.schema.target == estimator.model_.schema.target
    for index, column in enumerate(estimator.model_.schema.columns):
        loaded_column = loaded.model_.schema.columns[index]
        if index in estimator.model_.used_columns:
            assert loaded_column == column
            assert loaded_column.format == column.format
        else:
            assert loaded_column == dtframe.Column(column.name, column.kind)
    modified_rows = X.iloc[::-1, ::-1].assign(color="new", extra=1)
    for rows in X, modified_rows:
        assert (loaded.predict(rows) == estimator.predict(rows)).all()
    assert (loaded.feature_importances_ == estimator.feature_importances_).all()
    assert (loaded.tree_.depth == estimator.tree_.depth).all()


@pytest.mark.parametrize("labels", [["1", "007"], [1, 7], [False, True], [1.0, 2.0], ["sí", "否"]])
def test_load_after_save_keeps_label_types(tmp_path, labels):
    dtframe.TreeClassifier().fit([[0], [1]], labels).save(tmp_path / "tree.json")
    predictions = dtframe.load(tmp_path / "tree.json").predict([[0], [1]]).tolist()
    assert predictions == labels
    assert list(map(type, predictions)) == list(map(type, labels))


def test_to_json_with_custom_criterion_does_not_refer_to_it():
    @dtframe.impurity
    def local_impurity(p):
        return 1 - p.max(axis=0)

    X, y = dtframe.load_table("iris")
    estimator = dtframe.TreeClassifier(criterion=local_impurity, max_depth=2).fit(X, y)
    assert "local_impurity" not in to_json(estimator.model_)


@pytest.mark.parametrize("path", VERSION_FILES, ids=lambda path: f"{path.parent.name}-{path.stem}")
def test_load_of_each_format_version_reproduces_stored_predictions(path):
    rows = pd.read_csv(path.with_suffix(".csv"))
    estimator = dtframe.load(path)
    if hasattr(estimator, "classes_"):
        scores = estimator.predict_proba(rows)[:, -1]
    else:
        scores = estimator.predict(rows)
    assert scores == pytest.approx(rows["score"].to_numpy(), rel=1e-12)


@pytest.mark.parametrize(
    ("corrupt", "message"),
    [
        (lambda text: text[: len(text) // 2], "is damaged"),
        (lambda text: "", "is damaged"),
        (lambda text: "[1, 2]", "is not a dtframe model"),
        (lambda text: "[" * 100_000, "is damaged"),
        (lambda text: text.replace('"version":2', '"version":3'), "Upgrade dtframe"),
        (lambda text: text.replace('"size"', '"sizes"'), "the key 'size' is missing"),
        (lambda text: text.replace('"arity":[2,0,0]', '"arity":[0,2,0]'), "is damaged"),
    ],
)
def test_load_of_invalid_file_names_file_and_cause(tmp_path, corrupt, message):
    (tmp_path / "tree.json").write_text(corrupt(to_json(fit_stump().model_)))
    with pytest.raises(dtframe.UserError, match=f"tree.json.*{message}"):
        dtframe.load(tmp_path / "tree.json")


def test_save_on_full_disk_keeps_existing_file(tmp_path, monkeypatch):
    estimator = fit_stump()
    path = tmp_path / "tree.json"
    path.write_text("previous content")

    def raise_disk_full(descriptor):
        raise OSError(28, "No space left on device")

    monkeypatch.setattr("os.fsync", raise_disk_full)
    with pytest.raises(dtframe.UserError, match="No space left"):
        estimator.save(path)
    assert list(tmp_path.iterdir()) == [path]
    assert path.read_text() == "previous content"


@pytest.mark.kernels
@pytest.mark.parametrize("path", VERSION_FILES, ids=lambda path: path.stem)
def test_from_json_with_random_corruption_raises_or_predicts_safely(path):
    """CI also runs this with NUMBA_BOUNDSCHECK=1, where any out-of-range index fails it."""
    rng = random.Random(0)
    text = path.read_text()
    trial_count = 150
    rejected_count = 0
    for _ in range(trial_count):
        document = json.loads(text)
        for container, key in rng.sample(list(iterate_entries(document)), rng.choice([1, 1, 2])):
            container[key] = rng.choice(CORRUPT_VALUES)
        try:
            model = from_json(json.dumps(document))
        except dtframe.UserError:
            rejected_count += 1
            continue
        shape = (20, len(model.schema.columns))
        values = np.random.default_rng(0).choice([np.nan, 0, 1, 2, 30], shape)
        with np.errstate(all="ignore"):
            assert model.predict_scores(values).shape == (20, model.schema.target.width)
    assert 20 < rejected_count < trial_count


@pytest.mark.parametrize(
    ("file_name", "keys", "value"),
    [
        ("1/tree", ("model", "moments", 0, 3), -7),
        ("1/tree", ("model", "moments", 0, 3), 7000),
        ("1/tree", ("model", "size", 3), 1),
        ("1/tree", ("model", "rows", 3), -1),
        ("1/tree", ("model", "fitted", 0, 3), 1.5),
        ("1/tree", ("target", "costs", 0, 1), -2),
        ("1/tree", ("target", "classes", 0), "survived"),
        ("1/tree", ("columns", 0, "name"), "sex"),
        ("1/random_forest", ("model", "members", 0, "tree", "moments", 0, 0), -7),
        ("1/regression_tree", ("model", "moments", 1, 0), -1e9),
        ("2/formats", ("columns", 0, "format", "decimal_mark"), ";"),
        ("2/formats", ("columns", 0, "format", "missing_values"), "-999"),
    ],
)
def test_from_json_with_impossible_value_raises(file_name, keys, value):
    document = json.loads((VERSIONS_DIRECTORY / f"{file_name}.json").read_text())
    container = document
    for key in keys[:-1]:
        container = container[key]
    container[keys[-1]] = value
    with pytest.raises(dtframe.UserError, match="is damaged"):
        from_json(json.dumps(document))


@pytest.mark.parametrize("recipe", ["c45", "cart", "chaid", "fuzzy", "model_tree"])
def test_from_json_with_extreme_weights_passes_validation(recipe):
    X, y = dtframe.load_table("titanic")
    weights = 10 ** np.random.default_rng(0).uniform(-12, 12, len(y))
    model = dtframe.classifier(recipe=recipe, max_depth=5).fit(X, y, weights).model_
    assert to_json(from_json(to_json(model))) == to_json(model)
