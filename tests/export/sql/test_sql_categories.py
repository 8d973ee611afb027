"""Categorical columns, identifiers and labels in real databases, against `predict`."""

import unicodedata
from decimal import Decimal

import pandas as pd
import pytest
from fixtures.sql_engines import (
    assert_query_fails,
    fit_lookup,
    parametrize_dialects,
    parametrize_types,
    predict_cells,
)

import dtframe
from dtframe.tabular.categories import PADDING

ABSENT_ERROR = "must be in the table|no such column|not found|does not exist|Unknown column"


def assert_cells_agree(database, dialect, model, sql_type, cells):
    expected = predict_cells(model, pd.Series(cells, dtype=object))
    assert len(set(expected)) > 1
    database.load_column(sql_type, cells)
    assert database.select(model.to_sql(dialect)) == expected


@parametrize_dialects()
@pytest.mark.parametrize("name", ["smoker", "2020", "nan"])
def test_absent_column_fails(database, dialect, name):
    dates = list(pd.to_datetime(["2024-01-01", "2024-02-01"]))
    durations = list(pd.to_timedelta([1, 2], "s"))
    database.load_column("TEXT", ["a"], "renamed")
    for values in [1, 2], ["a", "b"], [name, "b"], dates, durations:
        sql = fit_lookup(values, name).to_sql(dialect)
        assert_query_fails(database, sql, f"{ABSENT_ERROR}|column {name} must be")


@parametrize_dialects()
def test_category_may_equal_the_column_name(database, engine, dialect):
    sql = fit_lookup(["smoker", "non-smoker"], "smoker").to_sql(dialect)
    database.load_column("TEXT", ["smoker", "non-smoker", None], "smoker")
    if (engine, dialect) == ("postgres", "standard"):
        assert_query_fails(database, sql, '"SMOKER" does not exist')
    else:
        assert database.select(sql) == [0, 1, -1]


@parametrize_dialects()
def test_padding_and_letter_case_are_ignored(database, dialect):
    padded = [f"{character}a{character}" for character in PADDING[1:]]
    cells = ["A ", "b", " \tB\r\n", "A B", "", " ", None, *padded]
    assert_cells_agree(database, dialect, fit_lookup(["A", "B "]), "TEXT", cells)


@parametrize_dialects("sqlite", "duckdb", "mysql")
def test_nul_padding_agrees_or_fails(database, engine, dialect):
    sql = fit_lookup(["A", "B"]).to_sql(dialect)
    database.load_column("TEXT", ["A\0\0", "\0B"])
    if engine == "sqlite" or dialect == "standard":
        assert_query_fails(database, sql, "x must be text without NUL")
    else:
        assert database.select(sql) == [0, 1]


@parametrize_dialects()
def test_categories_with_a_shared_key_match_exactly(database, dialect):
    categories = ["ab", "AB", "c", "c ", "7", "007", "Ü", "ü"]
    cells = [*categories, "Ab", " AB ", " c", "C", "07", "7.0", " 007", "U\u0308"]
    assert_cells_agree(database, dialect, fit_lookup(categories), "TEXT", cells)


@parametrize_dialects()
def test_non_ascii_case_and_composition_are_ignored(database, dialect):
    categories = ["Zürich", "Zurich", "Москва", "ΟΔΟΣ", "İzmir", "Izmir", "Straße", "서울", "🙂"]
    cells = [
        unicodedata.normalize(form, convert(category))
        for category in categories
        for convert in (str, str.upper, str.lower, str.swapcase)
        for form in ("NFC", "NFD")
    ]
    assert_cells_agree(database, dialect, fit_lookup(categories), "TEXT", [*cells, "🙃", "Zärich"])


@parametrize_types(
    sqlite=["TEXT COLLATE NOCASE", "TEXT COLLATE RTRIM"],
    duckdb=["ENUM('Zürich', 'Zurich', 'zurich', 'ZÜRICH', 'ZURICH', 'Bern')"],
    postgres=["CHAR(9)", "pg_temp.city", 'TEXT COLLATE "und-x-icu"'],
    mysql=[
        "VARCHAR(9) CHARACTER SET latin1",
        "CHAR(9) CHARACTER SET utf16",
        "VARCHAR(9) COLLATE utf8mb4_0900_ai_ci",
        "BINARY(9)",
    ],
)
def test_text_types_and_character_sets_agree(database, dialect, sql_type):
    cells = ["Zürich", "Zurich", "zurich", "ZÜRICH", "ZURICH", "Bern"]
    if sql_type == "pg_temp.city":
        database.execute("DROP TYPE IF EXISTS pg_temp.city CASCADE")
        database.execute(f"CREATE TYPE pg_temp.city AS ENUM {tuple(cells)}")
    assert_cells_agree(database, dialect, fit_lookup(cells[:3]), sql_type, cells)


@parametrize_dialects("duckdb", "postgres")
@pytest.mark.parametrize("collation", ["noaccent", "nocase", "turkish"])
def test_non_binary_collation_is_overridden_or_fails(database, engine, dialect, collation):
    if engine == "postgres":
        locales = {"noaccent": "und-u-ks-level1", "nocase": "und-u-ks-level2", "turkish": "tr"}
        options = f"provider = icu, deterministic = false, locale = '{locales[collation]}'"
        database.execute(f"CREATE COLLATION IF NOT EXISTS pg_temp.{collation} ({options})")
    sql_type = f"TEXT COLLATE {'pg_temp.' + collation if engine == 'postgres' else collation}"
    if (engine, collation) == ("duckdb", "turkish"):
        sql_type = "TEXT COLLATE tr"
    model = fit_lookup(["Zürich", "Zurich", "a", "A"])
    cells = ["Zürich", "ZURICH", "a", "A"]
    if dialect == "standard" and (engine, collation) != ("duckdb", "turkish"):
        database.load_column(sql_type, cells)
        assert_query_fails(database, model.to_sql(), "binary collation; see dialect=")
    else:
        assert_cells_agree(database, dialect, model, sql_type, cells)


@parametrize_types(
    sqlite=["INTEGER", "REAL"],
    duckdb=["BOOLEAN", "INTEGER", "DOUBLE"],
    postgres=["BOOLEAN", "INTEGER", "NUMERIC(3, 2)", "BIT(1)"],
    mysql=["BIT(1)", "BOOLEAN", "DECIMAL(3, 2)"],
)
def test_boolean_category_matches_one_and_zero(database, dialect, sql_type):
    database.load_column(sql_type, [1, 0, None])
    assert database.select(fit_lookup([True, False]).to_sql(dialect)) == [0, 1, -1]


@parametrize_types(
    sqlite=["REAL", "NUMERIC"],
    duckdb=["DECIMAL(5, 1)", "DOUBLE"],
    postgres=["NUMERIC(5, 1)", "FLOAT8"],
    mysql=["DECIMAL(5, 1)", "DOUBLE", "FLOAT"],
)
def test_numeric_cell_matches_its_category(database, dialect, sql_type):
    model = fit_lookup(["007", "70", "2.10", "-3", "0", "0.5", "n/a"])
    cells = [Decimal(text) for text in ("7", "70", "2.1", "-3", "0", "0.5", "700", "3", "-0.5")]
    assert_cells_agree(database, dialect, model, sql_type, cells)


@parametrize_dialects()
def test_long_identifiers_keep_every_digit(database, dialect):
    model = fit_lookup([str(2**62), str(2**62 + 1)])
    assert_cells_agree(database, dialect, model, "BIGINT", [2**62, 2**62 + 1, 2**62 + 2])


@parametrize_dialects()
def test_midnight_timestamp_matches_a_date_category(database, dialect):
    cells = ["2024-01-31", "2024-01-31 00:00:00", "2024-02-01T00:00:00", "2024-01-31 00:00:01"]
    assert_cells_agree(database, dialect, fit_lookup(["2024-01-31", "2024-02-01"]), "TEXT", cells)


@parametrize_dialects()
def test_missing_value_spelling_does_not_match_a_category(database, dialect):
    sql = fit_lookup(["Na", "Cl"], missing_values=("NA", "-999")).to_sql(dialect)
    database.load_column("TEXT", ["Na", "na", "NA", " NA", "-999", "Cl"])
    assert database.select(sql) == [0, 0, -1, -1, -1, 1]


@parametrize_dialects("postgres", "mysql")
@pytest.mark.parametrize("is_escaping", [False, True])
def test_backslashes_stay_text_in_either_mode(database, engine, dialect, is_escaping):
    name = "x\\' {0}"
    texts = ["a\\", "a\\\\", "\\n", "\\' OR ''='", "a"]
    model = dtframe.TreeClassifier().fit(pd.DataFrame({name: texts}), texts)
    database.load_column("TEXT", texts, name)
    if engine == "mysql":
        database.execute(f"SET sql_mode = '{'' if is_escaping else 'ANSI,NO_BACKSLASH_ESCAPES'}'")
    else:
        database.execute(f"SET standard_conforming_strings = {not is_escaping}")
    if dialect == "standard" and is_escaping:  # the escapes of the padding are parsed twice
        assert_query_fails(database, model.to_sql(), "(?i)invalid")
    else:
        assert database.select(model.to_sql(dialect)) == texts


@parametrize_dialects("sqlite")
def test_column_named_true_does_not_replace_the_boolean(database, dialect):
    frame = pd.DataFrame({"true": [0, 5, None]})
    model = dtframe.TreeClassifier().fit(frame, [True, False, True])
    database.load_frame(frame)
    assert database.select(model.to_sql(dialect)) == [True, False, True]


def test_sqlserver_refuses_categories_that_differ_in_padding():
    with pytest.raises(dtframe.UserError, match="differ only in padding"):
        fit_lookup(["a", "a "]).to_sql("sqlserver")
