"""Date columns in real databases, against `predict`."""

from datetime import timedelta, timezone

import pandas as pd
import pytest
from fixtures.sql_engines import (
    assert_query_fails,
    fit_lookup,
    parametrize_dialects,
    parametrize_types,
    predict_cells,
)

# The thresholds are at noon and at midnight. Daylight saving time ends in St John's on day 3.
TRAINING_DATES = pd.to_datetime(["2024-11-01", "2024-11-02", "2024-11-04", "2024-11-05"])
THRESHOLDS = TRAINING_DATES[:-1] + TRAINING_DATES.diff()[1:] / 2
DATE_ERROR = "x must be a date|invalid (input|timestamp|date)|out of range|Conversion Error"


@pytest.fixture(scope="module")
def model():
    return fit_lookup(list(TRAINING_DATES))


def make_timestamps(unit="us"):
    """Return timestamps on each threshold, one `unit` beside it and a few hours beside it."""
    offsets = [pd.Timedelta(count, name) for count in (-3, -1, 0, 1, 3) for name in (unit, "h")]
    return [threshold + offset for threshold in THRESHOLDS for offset in offsets]


def format_with_offset(timestamp, minutes, separator=" "):
    zone = timezone(timedelta(minutes=minutes))
    return timestamp.tz_localize("UTC").tz_convert(zone).isoformat(separator)


@parametrize_types(
    sqlite=["TIMESTAMP"],
    duckdb=["TIMESTAMP", "TIMESTAMP_NS", "TIMESTAMP_S"],
    postgres=["TIMESTAMP", "TIMESTAMP(0)"],
    mysql=["DATETIME(6)", "DATETIME(0)"],
)
def test_naive_timestamp_is_utc_in_any_session(database, dialect, sql_type, model):
    cells = make_timestamps("s" if sql_type.endswith(("_S", "(0)")) else "us")
    database.load_column(sql_type, [*cells, None])
    assert database.select(model.to_sql(dialect)) == predict_cells(model, [*cells, None])


@parametrize_dialects()
def test_date_is_midnight_utc(database, dialect, model):
    cells = pd.date_range("2024-10-31", periods=7).date.tolist()
    database.load_column("DATE", cells)
    assert database.select(model.to_sql(dialect)) == predict_cells(model, cells)


@parametrize_types(duckdb=["TIMESTAMPTZ"], postgres=["TIMESTAMPTZ"], mysql=["TIMESTAMP(6)"])
def test_aware_timestamp_ignores_the_session_time_zone(database, engine, dialect, sql_type, model):
    timestamps = make_timestamps()
    database.load_column(sql_type, [format_with_offset(cell, 330) for cell in timestamps])
    zones = ["+00:00", "+13:00", "-03:30"]
    if engine != "mysql":
        zones = ["UTC", "Pacific/Auckland", "America/St_Johns"]
    for zone in zones:
        database.execute(f"SET {'time_zone' if engine == 'mysql' else 'TimeZone'} = '{zone}'")
        assert database.select(model.to_sql(dialect)) == predict_cells(model, timestamps)


@parametrize_dialects()
def test_utc_text_is_read_in_each_iso_form(database, dialect, model):
    timestamps = make_timestamps()
    cells = [
        cell.isoformat(separator, precision) + zone
        for separator in " T"
        for zone in (["", "Z"] if dialect == "mysql" else ["", "Z", "+00:00"])
        for precision in ("minutes", "seconds", "milliseconds", "microseconds")
        for cell in timestamps
    ]
    database.load_column("TEXT", [*cells, "", "NaT"])
    assert database.select(model.to_sql(dialect)) == [*predict_cells(model, cells), -1, -1]


@parametrize_dialects("sqlite")
def test_text_with_nine_fraction_digits_on_a_threshold_agrees(database, dialect, model):
    cells = [f"{cell}.000000000{zone}" for cell in THRESHOLDS for zone in ("", "+00:00")]
    database.load_column("TEXT", cells)
    assert database.select(model.to_sql(dialect)) == predict_cells(model, cells)


@parametrize_dialects()
def test_text_with_an_offset_agrees_or_fails(database, dialect, model):
    timestamps = make_timestamps()
    for minutes, separator in (330, " "), (-720, "T"), (-210, " "):
        cells = [format_with_offset(cell, minutes, separator) for cell in timestamps]
        database.load_column("TEXT", cells)
        if dialect == "standard":
            assert_query_fails(database, model.to_sql(), "dialect=")
        elif dialect == "mysql":
            assert_query_fails(database, model.to_sql(dialect), "x must be a date")
        else:
            assert database.select(model.to_sql(dialect)) == predict_cells(model, timestamps)


@parametrize_dialects()
def test_text_that_is_not_iso_fails(database, dialect):
    sql = fit_lookup(list(TRAINING_DATES), date_format="dmy").to_sql(dialect)
    for cell in "31/01/2024", "01-02-2024", "24-01-02", "2024-31-01", "now", "2024-01-02 3:00 PM":
        database.load_column("TEXT", ["2024-11-01", cell])
        assert_query_fails(database, sql, DATE_ERROR)


@parametrize_dialects()
def test_number_in_a_date_column_fails(database, dialect, model):
    database.load_column("BIGINT", [20241102])
    assert_query_fails(database, model.to_sql(dialect), f"{DATE_ERROR}|cannot cast")


@parametrize_dialects("sqlite")
def test_offset_that_sqlite_cannot_parse_fails(database, dialect, model):
    for offset in "+0530", "+05":
        database.load_column("TEXT", [f"2024-11-01 15:00:00{offset}"])
        assert_query_fails(database, model.to_sql(dialect), "x must be a date")


@parametrize_dialects()
def test_year_day_month_text_fails(database, dialect):
    sql = fit_lookup(list(TRAINING_DATES), date_format="%Y-%d-%m").to_sql(dialect)
    database.load_column("TEXT", ["2024-01-11"])
    assert_query_fails(database, sql, "x must be a date type")


@parametrize_dialects()
def test_missing_value_spelling_is_missing(database, dialect):
    spellings = ("1900-01-01", "9999-12-31", "0001-01-01", "2024-11-02", "never")
    sql = fit_lookup(list(TRAINING_DATES), missing_values=spellings).to_sql(dialect)
    cells = [*spellings[:-1], "1900-01-02", "2024-11-02 00:00:01", "2024-11-05"]
    database.load_column(database.timestamp_type, cells)
    assert database.select(sql) == [-1, -1, -1, -1, 0, 1, 3]
    database.load_column("TEXT", [*cells, "never"])
    assert database.select(sql) == [-1, -1, -1, -1, 0, 1, 3, -1]


@parametrize_dialects("postgres")
def test_postgres_date_style_is_irrelevant_or_fails(database, dialect, model):
    timestamps = make_timestamps()
    database.load_column("TIMESTAMP", timestamps)
    database.execute("SET DateStyle = 'SQL, DMY'")
    if dialect == "standard":
        assert_query_fails(database, model.to_sql(), "dialect=")
    else:
        assert database.select(model.to_sql(dialect)) == predict_cells(model, timestamps)
