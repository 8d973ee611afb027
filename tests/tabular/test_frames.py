import datetime
import subprocess
import sys

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from dtframe.errors import UserError
from dtframe.tabular.frames import encode_inputs, encode_new_rows, make_table
from dtframe.tabular.schema import Column

nan = np.nan
FOUR_ROWS = np.arange(4.0)[:, None]


def test_encode_inputs_each_dtype_infers_kind():
    frame = pd.DataFrame(
        {
            "text": ["b", None, "B"],
            "category": pd.Categorical([10, 2, None], categories=[2, 5, 10]),
            "flag": pd.array([True, None, False]),
            "size": pd.Categorical(["S", "L", None], ["S", "M", "L"], ordered=True),
            "count": pd.array([1, None, 3]),
            "object": np.array([1, 2.5, None], object),
            "timestamp": pd.to_datetime(["1970-01-02", None, "1969-12-31"]),
            "day": [datetime.date(1970, 1, 2), None, datetime.date(1970, 1, 1)],
            "duration": pd.to_timedelta(["1min", None, "1s"]),
        }
    )
    columns, values = encode_inputs(frame)
    assert columns == (
        Column("text", "categorical", ("B", "b")),
        Column("category", "categorical", ("10", "2")),
        Column("flag", "categorical", ("False", "True")),
        Column("size", "ordered", ("S", "M", "L")),
        Column("count"),
        Column("object"),
        Column("timestamp", "date"),
        Column("day", "date"),
        Column("duration"),
    )
    expected = [
        [1, 0, 1, 0, 1, 1, 86400, 86400, 60],
        [nan, 1, nan, 2, nan, 2.5, nan, nan, nan],
        [0, nan, 0, nan, 3, nan, -86400, 0, 1],
    ]
    assert_array_equal(values, expected)
    assert_array_equal(encode_new_rows(frame.iloc[:, ::-1].assign(extra=0), columns), expected)


def test_encode_inputs_float_matrix_is_not_copied():
    array = np.ones((5, 2))
    assert encode_inputs(array)[1] is array
    frame = pd.DataFrame(array)
    assert np.shares_memory(encode_inputs(frame)[1], frame.to_numpy())


def test_encode_inputs_mixed_list_keeps_numbers():
    columns, values = encode_inputs([[1.5, "a"], [10, "b"]])
    assert columns == (Column("x0"), Column("x1", "categorical", ("a", "b")))
    assert values.tolist() == [[1.5, 0], [10, 1]]


def test_make_table_from_arrays_does_not_import_pandas():
    code = (
        "import sys, numpy; from dtframe.tabular.frames import make_table;"
        "make_table(numpy.ones((2, 2)), ['a', 'b'], 'classification');"
        "assert not {'pandas', 'sklearn'} & set(sys.modules)"
    )
    subprocess.run([sys.executable, "-c", code], check=True)


@pytest.mark.parametrize(
    ("value", "expected"),
    [
        *((value, 1) for value in (1, 1.0, "1", "1.0")),
        *((value, 0) for value in ("007", 7, "7")),
        (True, 2),
        ("e\u0301 ", 3),
        ("new", nan),
        (None, nan),
    ],
)
def test_encode_new_rows_other_spelling_matches_category(value, expected):
    column = Column("c", "categorical", ("007", "1", "TRUE", "é"))
    assert_array_equal(encode_new_rows(pd.DataFrame({"c": [value]}), [column]), [[expected]])


def test_encode_new_rows_unused_column_may_be_absent():
    columns = (Column("a"), Column("b"))
    frame = pd.DataFrame({"b": [2.0]})
    assert_array_equal(encode_new_rows(frame, columns, used_indices=[1]), [[nan, 2]])
    with pytest.raises(UserError, match="needs the column 'a'"):
        encode_new_rows(frame, columns)
    with pytest.raises(UserError, match="expecting 2 features"):
        encode_new_rows(FOUR_ROWS, columns)


def test_make_table_class_settings_are_applied():
    y = ["bad", "good", "good", "good"]

    def make_class_table(**settings):
        return make_table(FOUR_ROWS, y, "classification", **settings)

    assert_allclose(make_class_table(class_weight="balanced").weights, [2, 2 / 3, 2 / 3, 2 / 3])
    assert_allclose(
        make_class_table(class_weight={"bad": 5}, weights=[2, 1, 1, 0]).weights, [10, 1, 1, 0]
    )
    assert_allclose(
        make_class_table(priors={"good": 0.3, "bad": 0.7}).weights, [2.8, 0.4, 0.4, 0.4]
    )
    for costs in ([[0, 5], [1, 0]], {"bad": 5}, {"bad": {"good": 5}}):
        assert make_class_table(costs=costs).schema.target.costs == ((0, 5), (1, 0))
    assert make_class_table(positive="bad").schema.target.positive == 0
    assert make_table(
        FOUR_ROWS, [2, 10, 2, 2], "classification", positive="10"
    ).schema.target.positive


@pytest.mark.parametrize(
    ("X", "y", "settings", "message"),
    [
        (np.empty((0, 2)), [], {}, "empty"),
        (FOUR_ROWS, [0, 1], {}, "2 values but the table has 4 rows"),
        (FOUR_ROWS + np.inf, [0, 1, 0, 1], {}, "'x0' contains infinity"),
        (FOUR_ROWS, ["a", nan, "b", "a"], {}, "missing value in 1 row"),
        (FOUR_ROWS, [0.5, 1, 0, 1], {}, "continuous"),
        (FOUR_ROWS, [0, 1, 0, 1], {"weights": [1, -1, 1, 1]}, "Negative"),
        (FOUR_ROWS, [0, 1, 0, 1], {"weights": [0, 0, 0, 0]}, "weight is zero"),
        (FOUR_ROWS, [0, 1, 0, 1], {"class_weight": {2: 3}}, "No class named 2"),
        (FOUR_ROWS, [0, 1, 0, 1], {"priors": [0.5, 0.9]}, "summing to 1"),
        (FOUR_ROWS, [0, 1, 0, 1], {"groups": ["a", None, "b", "b"]}, "needs a group"),
        (FOUR_ROWS, [0, 1e200, 0, 1], {"task": "regression"}, "Rescale"),
        (FOUR_ROWS, list("abab"), {"task": "regression"}, "must hold numbers"),
        (pd.DataFrame([[1, 2]], columns=["a", "a"]), [0], {}, "Two columns are named 'a'"),
    ],
)
def test_make_table_invalid_input_raises(X, y, settings, message):
    with pytest.raises(UserError, match=message):
        make_table(X, y, **{"task": "classification", **settings})
