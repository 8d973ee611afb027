"""Numeric and duration columns in real databases, against `predict`."""

import sqlite3
from datetime import timedelta
from decimal import Decimal
from itertools import pairwise

import numpy as np
import pandas as pd
import pytest
from fixtures.sql_engines import (
    assert_query_fails,
    fit_lookup,
    parametrize_dialects,
    parametrize_types,
    predict_cells,
    replace_format,
)

import dtframe

TEXT_TYPES = {
    "sqlite": ["TEXT", ""],
    "duckdb": ["VARCHAR"],
    "postgres": ["TEXT"],
    "mysql": ["VARCHAR(30)"],
}
# PostgreSQL cannot compare text with a number, which the default dialect needs for SQLite.
POSTGRES_TYPE_ERROR = "operator does not exist"
CAST_ERROR = "must be a finite number|Could not convert|invalid input|" + POSTGRES_TYPE_ERROR


@parametrize_types(
    sqlite=["NUMERIC", "REAL", "TEXT"],
    duckdb=["DECIMAL(9, 3)", "DECIMAL(38, 20)", "DOUBLE"],
    postgres=["NUMERIC", "NUMERIC(9, 3)", "FLOAT8"],
    mysql=["DECIMAL(9, 3)", "DOUBLE"],
)
def test_decimal_on_threshold_is_compared_as_float64(database, dialect, sql_type):
    cells = [Decimal(count) / 1000 for count in range(100)]
    model = fit_lookup([float(cell) for cell in cells[::2]])
    database.load_column(sql_type, cells)
    assert database.select(model.to_sql(dialect)) == predict_cells(model, cells)


@parametrize_types(duckdb=["FLOAT"], postgres=["REAL"], mysql=["FLOAT"])
def test_float32_on_threshold_is_widened(database, dialect, sql_type):
    cells = np.arange(100) / 1000
    model = fit_lookup(cells[::2].tolist())
    database.load_column(sql_type, cells.tolist())
    expected = predict_cells(model, cells.astype(np.float32))
    assert expected != predict_cells(model, cells)
    assert database.select(model.to_sql(dialect)) == expected


@parametrize_dialects()
def test_large_integer_is_rounded_to_float64(database, dialect):
    model = fit_lookup([0.0, 2.0**60, 2.0**60 + 1024])
    cells = [0, *(2**60 + offset for offset in range(400, 800, 50))]
    database.load_column("BIGINT", cells)
    assert database.select(model.to_sql(dialect)) == predict_cells(model, cells)


@parametrize_dialects()
def test_oblique_sum_of_decimal_and_integer_agrees(database, dialect):
    rng = np.random.default_rng(0)
    frame = pd.DataFrame({"a": rng.integers(0, 99, 200) / 10, "b": rng.integers(0, 9, 200)})
    model = dtframe.TreeClassifier(splitter="oblique").fit(frame, frame.a > frame.b)
    assert " * " in model.to_sql(dialect)
    database.load_columns(
        {"a": ("DECIMAL(5, 1)", frame.a.tolist()), "b": ("SMALLINT", frame.b.tolist())}
    )
    assert database.select(model.to_sql(dialect)) == model.predict(frame).tolist()


@parametrize_dialects()
def test_float_predictions_are_returned_as_exact_floats(database, dialect):
    frame = pd.DataFrame({"x": np.arange(50.0)})
    model = dtframe.TreeRegressor().fit(frame, np.random.default_rng(0).normal(size=50))
    database.load_frame(frame)
    assert database.select(model.to_sql(dialect)) == model.predict(frame).tolist()


@parametrize_types(duckdb=["DOUBLE", "FLOAT"], postgres=["FLOAT8", "REAL", "NUMERIC"])
def test_nan_is_missing(database, dialect, sql_type):
    database.load_column(sql_type, [1, "NaN", 3, None])
    assert database.select(fit_lookup([1, 3]).to_sql(dialect)) == [0, -1, 1, -1]


@parametrize_types(**TEXT_TYPES)
def test_numbers_as_text_are_parsed_and_blank_text_is_missing(database, engine, dialect, sql_type):
    sql = fit_lookup([-5, 0, 9, 10, 100]).to_sql(dialect)
    database.load_column(sql_type, ["9", "10", " 100 ", "1e2", "-5.0", "+09", "0", "", " ", "NaN"])
    if (engine, dialect) == ("postgres", "standard"):
        assert_query_fails(database, sql, POSTGRES_TYPE_ERROR)
    else:
        assert database.select(sql) == [2, 3, 4, 4, 0, 2, 1, -1, -1, -1]


@parametrize_types(**TEXT_TYPES)
def test_non_numeric_text_fails(database, dialect, sql_type):
    sql = fit_lookup([0, 9]).to_sql(dialect)
    for cell in "abc", "12 kg", "40%", "4,000", "1.2.3", "-", "31/01/2024", "inf":
        database.load_column(sql_type, ["1", cell])
        assert_query_fails(database, sql, CAST_ERROR)


@parametrize_dialects("sqlite", "duckdb", "postgres")
def test_infinity_fails(database, dialect):
    database.load_column("FLOAT8", [1.0, -np.inf])
    assert_query_fails(database, fit_lookup([0, 9]).to_sql(dialect), "x must be a finite number")


@parametrize_dialects("mysql")
def test_mysql_bit_is_a_number_and_enum_index_fails(database, dialect):
    sql = fit_lookup([0, 1, 10, 20]).to_sql(dialect)
    database.load_column("BIT(1)", [0, 1, None])
    assert database.select(sql) == [0, 1, -1]
    database.load_column("ENUM('10', '20')", ["10", "20"])
    assert_query_fails(database, sql, "x must be a finite number")


@parametrize_dialects()
def test_missing_value_spelling_is_missing(database, engine, dialect):
    frame = pd.DataFrame({"score": [300, 450, 700, np.nan]})
    model = dtframe.TreeClassifier().fit(frame, ["bad", "bad", "good", "good"])
    sql = replace_format(model, missing_values=("-999", "Unknown")).to_sql(dialect)
    for sql_type in "INTEGER", "DECIMAL(5, 1)":
        database.load_column(sql_type, [300, 700, -999, -998], "score")
        assert database.select(sql) == ["bad", "good", "good", "bad"]
    if (engine, dialect) != ("postgres", "standard"):
        database.load_column("TEXT", ["300", "-999.0", "Unknown"], "score")
        assert database.select(sql) == ["bad", "good", "good"]


@parametrize_dialects()
def test_decimal_comma_column_reads_numbers_and_rejects_text_with_a_point(database, dialect):
    sql = fit_lookup([4, 4000], decimal_mark=",").to_sql(dialect)
    database.load_column("DECIMAL(9, 3)", [Decimal("4.125"), 4000])
    assert database.select(sql) == [0, 1]
    database.load_column("TEXT", ["4.000"])
    assert_query_fails(database, sql, "must be a numeric type|" + POSTGRES_TYPE_ERROR)


@parametrize_dialects()
@pytest.mark.parametrize(("max_magnitude", "valid", "invalid"), [(0.9, 1, 1.5), (3, 6, 40)])
def test_percent_column_rejects_the_other_scale(database, dialect, max_magnitude, valid, invalid):
    model = fit_lookup(
        [0.4, 0.9], is_percent_fraction=True, max_magnitude=max_magnitude, missing_values=("-999",)
    )
    database.load_column("DOUBLE PRECISION", [0.4, valid, -999])
    assert database.select(model.to_sql(dialect)) == [0, 1, -1]
    database.load_column("DOUBLE PRECISION", [0.4, invalid])
    assert_query_fails(database, model.to_sql(dialect), "x must be a fraction")


def make_durations():
    """Return a model, and durations on and beside each of its thresholds."""
    seconds = [-90_000, -3, -1, 0.2, 0.4, 1.1, 1.3, 80_000, 200_000]
    model = fit_lookup([timedelta(seconds=value) for value in seconds], missing_values=("-2",))
    durations = [
        timedelta(seconds=(low + high) / 2, microseconds=offset)
        for low, high in pairwise(seconds)
        for offset in (-1, 0, 1)
    ]
    return model, durations


@parametrize_types(duckdb=["INTERVAL"], postgres=["INTERVAL"], mysql=["TIME(6)"])
def test_interval_is_read_as_seconds(database, engine, dialect, sql_type):
    model, durations = make_durations()
    if engine == "mysql":
        cells = [f"-{-cell}" if cell.days < 0 else cell for cell in durations]
    else:
        cells = [
            f"{cell.days} days {cell.seconds}.{cell.microseconds:06} seconds" for cell in durations
        ]
    database.load_column(sql_type, [*cells, None])
    assert database.select(model.to_sql(dialect)) == predict_cells(model, [*durations, None])


@parametrize_dialects()
def test_duration_as_float_is_seconds(database, engine, dialect):
    model, durations = make_durations()
    database.load_column("DOUBLE PRECISION", [cell.total_seconds() for cell in durations])
    if (engine, dialect) == ("postgres", "standard"):  # a whole float has an integer's text
        assert_query_fails(database, model.to_sql(), "dialect=")
    else:
        assert database.select(model.to_sql(dialect)) == predict_cells(model, durations)


@parametrize_dialects()
def test_duration_as_integer_or_text_fails(database, dialect):
    sql = make_durations()[0].to_sql(dialect)
    for sql_type, cell in ("BIGINT", 90_000_000), ("TEXT", "0 days 00:01:30"):
        database.load_column(sql_type, [cell])
        assert_query_fails(database, sql, "x must be an interval|invalid input syntax")


@parametrize_types(duckdb=["DECIMAL(18, 1)", "FLOAT"])
def test_duration_type_never_rounds_the_threshold(database, dialect, sql_type):
    sql = fit_lookup([timedelta(seconds=0.2), timedelta(seconds=0.3)]).to_sql(dialect)
    database.load_column(sql_type, [0.2, 0.3])
    if dialect == "standard":
        assert_query_fails(database, sql, "dialect=")
    else:
        assert database.select(sql) == [0, 1]


@pytest.mark.parametrize("dialect", ["standard", "sqlite"])
@pytest.mark.parametrize("unit", ["s", "us", "ns"])
def test_timedeltas_written_by_pandas_fail(dialect, unit):
    frame = pd.DataFrame({"x": pd.to_timedelta([90], "s").as_unit(unit)})
    connection = sqlite3.connect(":memory:")
    with pytest.warns(UserWarning, match="timedelta"):
        frame.to_sql("t", connection)
    with pytest.raises(sqlite3.Error, match="an integer has no unit"):
        connection.execute(f"SELECT {make_durations()[0].to_sql(dialect)} FROM t")
    connection.close()


@pytest.mark.parametrize("dialect", ["snowflake", "bigquery", "spark", "sqlserver"])
def test_duration_is_refused_where_it_cannot_be_read(dialect):
    with pytest.raises(dtframe.UserError, match="'x' was fitted on timedeltas"):
        make_durations()[0].to_sql(dialect)


@parametrize_dialects("duckdb", "postgres")
def test_oblique_sum_of_durations_needs_a_named_engine(database, dialect):
    seconds = np.random.default_rng(0).integers(0, 99, (100, 2))
    frame = pd.DataFrame(seconds.astype("timedelta64[s]"), columns=["a", "b"])
    model = dtframe.TreeClassifier(splitter="oblique").fit(frame, frame.a > frame.b)
    if dialect == "standard":
        with pytest.raises(dtframe.UserError, match="dialect="):
            model.to_sql()
    else:
        database.load_columns({name: ("INTERVAL", frame[name].tolist()) for name in frame})
        assert database.select(model.to_sql(dialect)) == model.predict(frame).tolist()
