"""Equal data gives equal results in every container and dtype."""

import io
from datetime import date, timedelta
from decimal import Decimal

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
import sklearn
from sklearn.model_selection import GridSearchCV, GroupKFold, cross_validate

import dtframe

SIZES = ["small", "medium", "large"]
ORDERED_FRAME = pd.DataFrame({"size": pd.Categorical(SIZES, SIZES, ordered=True), "x": 1})


@pytest.mark.parametrize(
    ("training_values", "new_values"),
    [
        ([True, False], [1, 0]),
        ([True, False], [1.0, 0.0]),
        ([True, False], ["1", "false"]),
        (pd.array([True, False], "boolean"), np.array([1, 0], np.uint8)),
        (pd.Categorical([1, 0]), [True, False]),
        (pd.Categorical([0.1, 0.7]), np.array([0.1, 0.7], np.float32)),
        (pd.Categorical(np.array([0.1, 0.7], np.float32), ordered=True), [0.1, 0.7]),
        (pd.Categorical([1.5, 2]), [Decimal("1.50"), Decimal("2.0")]),
        (["é", "b"], ["é".encode(), b"b"]),
        (
            pd.Categorical(pd.to_datetime(["2024-01-01", "2024-02-01"])),
            [date(2024, 1, 1), date(2024, 2, 1)],
        ),
        (np.array([timedelta(1), timedelta(9)], object), pd.to_timedelta([2, 8], "D")),
    ],
)
def test_equal_values_in_another_dtype_are_one_category(training_values, new_values):
    for labels in ["a", "b"], ["b", "a"]:
        model = dtframe.TreeClassifier().fit(pd.DataFrame({"x": training_values}), labels)
        assert model.predict(pd.DataFrame({"x": new_values})).tolist() == labels


@pytest.mark.parametrize("names", [["x1", "x2", "x3"], ["x2", "x1", "x0"], list("abc"), [1, 2, 3]])
@pytest.mark.parametrize("make_input", [np.array, pd.DataFrame])
def test_model_fitted_without_names_matches_by_position(tmp_path, names, make_input):
    X = np.array([[0, 0, 0], [0, 0, 1]])
    y = [0, 1]
    dtframe.TreeClassifier().fit(make_input(X), y).save(tmp_path / "model.json")
    model = dtframe.load(tmp_path / "model.json")
    assert model.predict(pd.DataFrame(X, columns=names)).tolist() == y
    assert not hasattr(model, "feature_names_in_")


def test_model_fitted_on_frame_named_like_array_matches_by_name():
    X = pd.DataFrame({"x0": [0, 0], "x1": [0, 1]})
    assert dtframe.TreeClassifier().fit(X, [0, 1]).predict(X[["x1", "x0"]]).tolist() == [0, 1]


@pytest.mark.parametrize(
    "X",
    [
        pd.read_parquet(io.BytesIO(ORDERED_FRAME.to_parquet()), dtype_backend="pyarrow"),
        pa.table(ORDERED_FRAME),
        pa.RecordBatch.from_pandas(ORDERED_FRAME),
        pl.DataFrame({"size": pl.Series(SIZES, dtype=pl.Enum(SIZES)), "x": 1}),
    ],
    ids=["pyarrow backend", "arrow table", "arrow batch", "polars"],
)
def test_ordered_category_keeps_its_order(X):
    model = dtframe.TreeClassifier().fit(X, [0, 0, 1])
    assert model.model_.schema.columns[0] == dtframe.Column("size", "ordered", tuple(SIZES))
    assert model.feature_names_in_.tolist() == ["size", "x"]
    assert model.predict(X).tolist() == model.predict(ORDERED_FRAME).tolist() == [0, 0, 1]


LARGE_INTEGERS = 2**60 + np.arange(20)


@pytest.mark.parametrize(
    "X",
    [
        LARGE_INTEGERS[:, None],
        pd.DataFrame({"x0": LARGE_INTEGERS, "z": 0.5}),
        pd.DataFrame({"x0": pd.array([*LARGE_INTEGERS[1:], None], "Int64")}),
        pd.DataFrame({"x0": [10**30 + index for index in range(20)]}),
        pl.DataFrame({"x0": [*LARGE_INTEGERS[1:].tolist(), None]}),
    ],
    ids=["array", "frame", "nullable", "object", "polars"],
)
def test_integers_that_float64_merges_are_refused(X):
    with pytest.raises(dtframe.UserError, match="Column 'x0' holds integers beyond"):
        dtframe.TreeClassifier().fit(X, np.arange(20) < 10)


def test_large_integers_that_stay_distinct_are_split():
    X = (2**60 + 1024 * np.arange(20))[:, None]
    assert dtframe.TreeClassifier().fit(X, np.arange(20) < 10).get_n_leaves() == 2


@dtframe.leaf_fitter(tasks="regression")
def side_difference(tree, training):
    """Predict how far the side column and the groups are from the first input column."""
    side_error = np.abs(training.side("copy") - training.values[:, 0]).max()
    group_count = len(np.unique(training.table.groups))
    return np.full((1, len(tree)), side_error + 1000 * group_count)


ROUTING_FRAME = pd.DataFrame({"x": np.arange(60.0)}, index=np.arange(60)[::-1])
SIDE_FRAME = ROUTING_FRAME.rename(columns={"x": "copy"})


@pytest.mark.parametrize(
    "side",
    [
        SIDE_FRAME,
        pl.DataFrame(SIDE_FRAME),
        SIDE_FRAME["copy"],
        dict(SIDE_FRAME),
        SIDE_FRAME.to_records(),
    ],
    ids=["frame", "polars", "series", "mapping of series", "records"],
)
@pytest.mark.parametrize("make_estimator", [dtframe.TreeRegressor, dtframe.regressor])
def test_side_and_groups_are_sliced_per_fold(side, make_estimator):
    X = ROUTING_FRAME
    params = {"side": side, "groups": np.arange(60) % 6}
    with sklearn.config_context(enable_metadata_routing=True):
        model = make_estimator(leaf=side_difference).set_fit_request(side=True, groups=True)
        folds = cross_validate(
            model, X, X["x"], cv=GroupKFold(3), params=params, return_estimator=True
        )
        search = GridSearchCV(model, {"max_depth": [1, 2]}, cv=GroupKFold(3), error_score="raise")
        search.fit(X, X["x"], **params)
    assert [fold.predict(X[:1])[0] for fold in folds["estimator"]] == [4000] * 3
    assert search.predict(X[:1]) == [6000]


def test_mapping_of_arrays_under_cross_validation_names_the_fix():
    X = ROUTING_FRAME
    with pytest.raises(dtframe.UserError, match="if it is a DataFrame"):
        dtframe.TreeRegressor().fit(X[:40], X["x"][:40], side={"copy": np.arange(60)})
