"""Inferring the kind of each column of a file."""

from typing import NamedTuple

import numpy as np
import pandas as pd
import pytest

from dtframe.errors import UserError
from dtframe.tabular.schema import Column

nan = np.nan


class LoadedColumn(NamedTuple):
    column: Column
    values: np.ndarray
    summary: str


@pytest.fixture
def load_column(load_content):
    """Return a function that loads `cells` as the first column of a file."""

    def write_and_load(cells, name="c", **settings):
        rows = (f'"{cell}",{index % 3},{"uv"[index % 2]}\n' for index, cell in enumerate(cells))
        dataset = load_content(f"{name},other,y\n{''.join(rows)}", **settings)
        table = dataset.table
        return LoadedColumn(table.schema.columns[0], table.values[:, 0], "\n".join(dataset.summary))

    return write_and_load


@pytest.mark.parametrize(
    ("cells", "expected"),
    [
        (["1", "", "?", "NA", "n/a", "null", "None", "-", "#DIV/0!"], [1, *[nan] * 8]),
        (["0.1", "1e-8", "+3", ".5", "0.30000000000000004"], [0.1, 1e-8, 3, 0.5, 0.1 + 0.2]),
        (["1,234", "12,34,567", "950"], [1234, 1234567, 950]),
        (["1,234", "2,5"], [1.234, 2.5]),
        (["€ 5", "-€6", "7"], [5, -6, 7]),
        (["12.5%", "7%"], [0.125, 0.07]),
        (["5 kg", "6.5kg"], [5, 6.5]),
        (["(5)", "6-", "１２", "٣٫٥"], [-5, -6, 12, 3.5]),
    ],
)
def test_column_formatted_numbers_are_numeric(load_column, cells, expected):
    column, values, _ = load_column(cells)
    assert column.kind == "numeric"
    np.testing.assert_array_equal(values, expected)


@pytest.mark.parametrize(
    "cells",
    [
        ["None", "NA", "some"],
        ["007", "7", "12"],
        ["1st", "2nd", "3rd"],
        ["1 year", "2 years", "3 years", "10+ years"],
        ["0-2", "3-5", "10-14"],
        ["1.2.10", "1.3.11", "2.1.12"],
        ["2010-11", "2012-13"],
        ["0", "1", "2", "3+"] * 3,
        ["may", "june"],
    ],
)
def test_column_text_or_codes_are_categorical(load_column, cells):
    column, values, _ = load_column([*cells, *cells, "", "?"])
    assert column.categories == tuple(sorted(set(cells)))
    assert np.flatnonzero(np.isnan(values)).tolist() == [2 * len(cells), 2 * len(cells) + 1]


@pytest.mark.parametrize(
    ("cell", "timestamp"),
    [
        ("2024-01-31T10:20:30.5", "2024-01-31 10:20:30.5"),
        ("2024-01-31 10:20:30-03:30", "2024-01-31 13:50:30"),
        ("2024/1/31", "2024-01-31"),
        ("2024年1月31日", "2024-01-31"),
        ("31-Jan-24", "2024-01-31"),
        ("Wednesday, January 31st, 2024", "2024-01-31"),
        ("1/31/1950 12:05 AM", "1950-01-31 00:05"),
        ("31.01.2024 1:05 pm", "2024-01-31 13:05"),
        ("2024-01", "2024-01-01"),
        ("9999-12-31", "9999-12-31"),
    ],
)
def test_column_formatted_dates_are_dates(load_column, cell, timestamp):
    column, values, _ = load_column([cell, "NA"])
    assert column.kind == "date"
    np.testing.assert_array_equal(values, [pd.Timestamp(timestamp).timestamp(), nan])


@pytest.mark.parametrize(("setting", "day"), [("dmy", 31), ("mdy", 1), ("%d/%m/%Y", 31)])
def test_column_date_format_setting_orders_day_and_month(load_column, setting, day):
    assert load_column(["01/02/1970"] * 2, date_format=setting).values.tolist() == [day * 86400] * 2


def test_column_invalid_cells_are_reported_with_rows(load_column):
    cells = [*range(20), "twelve", 5, "see note"]
    with pytest.raises(UserError, match=r"'twelve', 'see note' in rows 22, 24.*data\.types"):
        load_column(cells)
    _, values, summary = load_column(cells, types={"c": "numeric"})
    assert np.flatnonzero(np.isnan(values)).tolist() == [20, 22] and "rows 22, 24" in summary
    assert len(load_column(cells, types={"c": "categorical"}).column.categories) == 22
    assert load_column(cells, gaps=["twelve", "see note", 0]).summary.count("c (3 missing)") == 1


@pytest.mark.parametrize(
    "cells", [["1.5", "2.5", "3,5"], ["$1", "$2", "€3"], ["1", "2", "inf"], ["1%", "2%", "3"]]
)
def test_column_inconsistent_cell_raises(load_column, cells):
    with pytest.raises(UserError, match="in row 4"):
        load_column(cells)


def test_column_many_words_is_categorical_with_note(load_column):
    column, _, summary = load_column([*range(15), *(f"PC {number}" for number in range(8))] * 2)
    assert column.kind == "categorical" and "'PC 0'" in summary and "rows 17, 18" in summary


def test_column_order_setting_gives_ordered_categories(load_column):
    column, values, _ = load_column(["hi", "lo", "hi"], order={"c": ["lo", "mid", "hi"]})
    assert column == Column("c", "ordered", ("lo", "mid", "hi"))
    assert values.tolist() == [2, 0, 2]
    assert load_column([10, 9, 10], types={"c": "ordered"}).column.categories == ("9", "10")
    with pytest.raises(UserError, match="check 'mid'"):
        load_column(["hi", "mid"], order={"c": ["lo", "hi"]})
    with pytest.raises(UserError, match=r"data\.order"):
        load_column(["hi", "mid"], types={"c": "ordered"})


@pytest.mark.parametrize(
    ("name", "cells", "is_identifier"),
    [
        ("name", list("abcdef"), True),
        ("PassengerId", range(6), True),
        ("customer_id", [90, 5, 17, 400, 3, 8], True),
        ("", range(6), True),
        ("No.", range(1, 7), True),
        ("x", range(6), False),
        ("paid", range(6), False),
        ("store_id", [1, 1, 2, 2, 3, 3], False),
        ("price index", [90, 5, 17, 400, 3, 8], False),
        ("day", [f"2024-01-0{number}" for number in range(1, 7)], False),
    ],
)
def test_column_row_identifier_is_excluded(load_column, name, cells, is_identifier):
    column, _, summary = load_column(cells, name)
    assert (column.name == "other") == ("row identifiers" in summary) == is_identifier


def test_column_identifier_with_type_setting_is_kept(load_column):
    assert len(load_column("abcdef", types={"c": "categorical"}).column.categories) == 6


def test_column_many_categories_and_classes_are_kept(load_content):
    rows = (f"l{index % 10_000},c{index % 1000}\n" for index in range(20_000))
    table = load_content("a,y\n" + "".join(rows)).table
    assert (len(table.schema.columns[0].categories), table.schema.target.width) == (10_000, 1000)
