"""Summary rows, footnotes, identifiers and placeholder cells are not loaded as data."""

import io
import uuid
from datetime import date

import numpy as np
import openpyxl
import pandas as pd
import pyarrow as pa
import pyarrow.parquet
import pytest

from dtframe.errors import UserError
from dtframe.io.readers import bulk, delimited

HEADER = "region,units,price,revenue\n"
NORTH = "North,3,2.5,7.5\nNorth,5,4.0,20.0\nNorth,4,1.0,4.0\n"
SOUTH = "South,2,3.0,6.0\nSouth,7,2.0,14.0\n"
SALES = HEADER + NORTH + SOUTH


def make_workbook(**sheets):
    workbook = openpyxl.Workbook()
    workbook.remove(workbook.active)
    for name, rows in sheets.items():
        sheet = workbook.create_sheet(name)
        for row in rows:
            sheet.append(row)
    buffer = io.BytesIO()
    workbook.save(buffer)
    return buffer.getvalue()


def convert_to_workbook(text):
    def parse_cell(cell):
        return float(cell) if cell.replace(".", "").isdigit() else cell or None

    lines = [[line] if ", " in line else line.split(",") for line in text.splitlines()]
    return make_workbook(data=[list(map(parse_cell, line)) for line in lines])


def get_years(dataset):
    return pd.to_datetime(dataset.table.values[:, 0], unit="s").year.tolist()


@pytest.mark.parametrize("convert", [str, convert_to_workbook])
@pytest.mark.parametrize(
    ("content", "listed_rows"),
    [
        (SALES + "Total,21,,51.5\nAverage,4.2,2.5,10.3\n", "averages in rows 7, 8"),
        (SALES + "\nMean,4.2,2.5,10.3\n", "averages in row 8"),
        (SALES + "Min,2,1,4\nMax,7,4,20\nMedian,4,2.5,7.5\n", "averages in rows 7, 8, 9"),
        (HEADER + NORTH + "Subtotal,12,,31.5\n" + SOUTH + "Subtotal,9,,20\n", "in rows 5, 8"),
        (
            f"{HEADER}{NORTH}North Total,12,7.5,31.5\n{SOUTH}South Total,9,5,20\n"
            "Grand Total,21,12.5,51.5\n",
            "averages in rows 5, 8, 9",
        ),
        (SALES + "Source: the bank, 2024, page 3, table 1, line 9\n", "footnotes in row 7"),
        (SALES + "\n* provisional\nFigures are in thousands\n", "footnotes in rows 8, 9"),
        (SALES + "Total,21,,51.5\n\nConfidential\n", "footnotes in row 9"),
        (SALES + "Note: prices, 2024\n", "footnotes in row 7"),
    ],
)
@pytest.mark.parametrize("target", ["region", "revenue"])
def test_summary_rows_and_footnotes_are_skipped_and_listed(
    load_content, convert, content, listed_rows, target
):
    dataset = load_content(convert(content), target=target)
    assert dataset.digest == load_content(SALES, target=target).digest
    assert listed_rows in "\n".join(dataset.summary)
    assert "fewer cells" not in "\n".join(dataset.summary)


@pytest.mark.parametrize(
    "content",
    [
        "rating,x,z,y\nGood,1,5,0\nPoor,9,7,1\nGood,2,1,0\nAverage,8,2,1\n",
        "rating,x,y\nAverage,1,0\nPoor,3,1\nGood,2,0\nAverage,2,1\n",
        "claim,x,y\nTheft,1,0\nFire,2,1\nTotal loss,9,1\nTheft,4,0\nFire,1,0\nTotal loss,2,1\n",
        "name,x,y\nAnn B Lee,1,0\nAnn B Lee,2,1\nJoe Roe,2,1\nMary Jo Ann Smith,,\n",
        "remark,x,y\nNote: a,1,0\nNote: a,2,1\nNote: b,3,1\n",
    ],
)
def test_data_rows_that_resemble_summaries_are_kept(load_content, content):
    assert not any("skipped" in line for line in load_content(content, target="x").summary)


def test_long_sentence_inside_table_is_rejected(load_content):
    with pytest.raises(UserError, match="Row 5 has 5 cells"):
        load_content(HEADER + NORTH + "So far, so good, and, then, more\n" + SOUTH)


@pytest.mark.parametrize(
    "module, name", [(delimited, "CHUNK_CHARACTERS"), (bulk, "MIN_FILE_BYTES")]
)
def test_summary_rows_of_large_file_are_skipped(load_content, monkeypatch, module, name):
    body = f"{NORTH}North Total,12,,31.5\n{SOUTH}South Total,9,,20\n" * 300
    expected = load_content(HEADER + (NORTH + SOUTH) * 300).digest
    monkeypatch.setattr(module, name, 5000)
    assert load_content(HEADER + body + "Average,4.2,2.5,10.3\n").digest == expected


def test_two_sheets_of_unequal_size_need_sheet_setting(load_content):
    rows = [["x", "y"], *([index, "ab"[index % 2]] for index in range(400))]
    content = make_workbook(sample=rows[:21], full=rows, about=[["Exported"], ["by finance"]])
    with pytest.raises(UserError, match=r"'sample', 'full' each hold a table.*data\.sheet"):
        load_content(content)
    assert len(load_content(content, sheet="sample").table) == 20


def test_missing_value_spellings_in_target_are_dropped(load_content):
    labels = ["good", "NA", "bad", "#N/A", "NULL", "none", "n/a", "good"]
    content = "x,y\n" + "".join(f"{index / 2},{label}\n" for index, label in enumerate(labels))
    dataset = load_content(content)
    assert dataset.table.schema.target.classes == ("bad", "good", "none")
    assert dataset.table.y.tolist() == [1, 0, 2, 1]
    assert "4 rows without a target (rows 3, 5, 6, 8)" in "\n".join(dataset.summary)
    for setting in {"classes": ["NA"]}, {"positive": "NA"}, {"class_weight": {"NA": 2}}:
        assert load_content(content, **setting).table.schema.target.classes == (
            "NA",
            "bad",
            "good",
            "none",
        )


def test_target_of_one_class_and_missing_spellings_is_rejected(load_content):
    assert load_content("x,y\n1,+\n2,-\n3,0\n4,-\n").table.schema.target.classes == ("+", "-", "0")
    with pytest.raises(UserError, match=r"holds only 'good'.*data\.classes"):
        load_content("x,y\n1,good\n2,NA\n3,NULL\n")


@pytest.mark.parametrize(
    ("template", "settings"),
    [("15/03/{}", {}), ("15-Mar-{}", {}), ("15|03|{}", {"date_format": "%d|%m|%y"})],
)
def test_two_digit_years_are_never_future_years(load_content, template, settings):
    def read_years(years, **more_settings):
        rows = (f"{template.format(str(year)[2:])},{year % 2}\n" for year in years)
        return get_years(load_content("born,y\n" + "".join(rows), **settings, **more_settings))

    current_year = date.today().year
    for offsets in (-72, -50, -28), (-40, -2, 0), (-95, -50, -30):
        years = [current_year + offset for offset in offsets]
        assert read_years(years) == years
    due_years = [current_year - 1, current_year + 2]
    with pytest.raises(UserError, match=rf"could be in \d+ or in {due_years[1]}.*data\.last_year"):
        read_years(due_years)
    assert read_years(due_years, last_year=current_year + 50) == due_years


@pytest.mark.parametrize(
    "cells",
    ["£10 £20 £35", "20°C 30°C", "5\xa0µg 7\xa0µg", "¥100 ¥250", "½ ¼", "§1 §2", "£10 café"],
)
@pytest.mark.parametrize("encoding", ["cp1252", "utf-8"])
def test_symbols_are_decoded(load_content, cells, encoding):
    values = tuple(sorted(cells.split(" ")))
    content = "x,y\n" + "".join(f"{value},{label}\n" for value in values for label in "ab")
    dataset = load_content(content.encode(encoding), types={"x": "categorical"})
    assert dataset.table.schema.columns[0].categories == values


IDS = [uuid.UUID(int=index) for index in (1, 2, 1)]


@pytest.mark.parametrize(
    ("array", "expected"),
    [
        (pa.array([value.bytes for value in IDS], pa.uuid()), tuple(map(str, IDS[:2]))),
        *(
            (pa.array(["zü".encode(), b"abc", None], data_type), ("abc", "zü"))
            for data_type in (pa.binary(), pa.large_binary(), pa.binary_view(), pa.binary(3))
        ),
        (pa.array([b"b", b"a", b"b"]).dictionary_encode(), ("a", "b")),
        (pa.array(["b", "a", "b"], pa.string_view()), ("a", "b")),
        (pa.array(['"b"', '"a"', '"b"'], pa.json_()), ('"a"', '"b"')),
        (pa.array([b"\xff\xfe", b"a", b"b"], pa.binary_view()), None),
    ],
    ids=lambda value: str(getattr(value, "type", "")),
)
def test_parquet_byte_columns_are_read_if_text(load_content, array, expected):
    table = pa.table({"code": array, "x": [1.5, 2.5, 3.5], "y": ["u", "v", "u"]})
    buffer = io.BytesIO()
    pyarrow.parquet.write_table(table, buffer)
    columns = {
        column.name: column for column in load_content(buffer.getvalue()).table.schema.columns
    }
    assert (columns["code"].categories if "code" in columns else None) == expected


@pytest.mark.parametrize("file_format", ["csv", "large csv", "parquet"])
def test_integers_that_float64_merges_are_rejected(load_content, monkeypatch, file_format):
    if file_format == "large csv":
        monkeypatch.setattr(bulk, "MIN_FILE_BYTES", 0)

    def read_frame(frame):
        return load_content(
            frame.to_parquet() if file_format == "parquet" else frame.to_csv(index=False)
        )

    frame = pd.DataFrame({"x": 2**60 + np.arange(20), "z": 0.5, "y": list("ab") * 10})
    with pytest.raises(UserError, match="Column 'x' holds integers beyond"):
        read_frame(frame)
    assert (
        "row identifiers: user_id" in read_frame(frame.rename(columns={"x": "user_id"})).summary[-1]
    )
    assert len(read_frame(frame.assign(x=2**60 + 2**20 * np.arange(20))).table.schema.columns) == 2


@pytest.mark.parametrize(
    ("emails", "is_identifier"),
    [
        ([*range(199), 0], True),
        ([*range(60), *[None] * 140], True),
        ([index % 100 for index in range(200)], False),
    ],
)
def test_nearly_unique_text_is_identifier(load_content, emails, is_identifier):
    texts = [None if index is None else f"user{index}@example.org" for index in emails]
    frame = pd.DataFrame({"email": texts, "age": np.arange(200) % 50, "y": list("ab") * 100})
    names = [column.name for column in load_content(frame.to_csv(index=False)).table.schema.columns]
    assert ("email" not in names) == is_identifier
