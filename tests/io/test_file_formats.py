"""A table loads identically from every supported format, encoding and layout."""

import bz2
import csv
import gzip
import io
import lzma
import unicodedata
import zipfile
from datetime import date

import numpy as np
import openpyxl
import pandas as pd
import pyarrow as pa
import pytest

from dtframe.errors import UserError
from dtframe.io import limits
from dtframe.io.readers import bulk, delimited
from dtframe.tabular.schema import Column

HEADER = ["región", "importe", "visitas", "alta", "código", "Préstamo"]
ROWS = [
    ["Málaga", 1234.5, 1200, date(2024, 1, 31), "007", "sí"],
    ["A Coruña", -20.25, 950, date(2024, 2, 1), "12", "no"],
    ["Málaga", None, 15300, date(2023, 12, 5), "007", "sí"],
    ["None", 1000000.75, 3, date(2024, 3, 13), "12", "no"],
    [None, 0.5, 42, None, "12", "no"],
    ["A Coruña", 88.0, 7000, date(2024, 2, 1), "007", "sí"],
]


def make_csv(
    delimiter=",", format_number=str, format_date=str, missing="", format_text=str, **dialect
):
    formatters = {
        int: format_number,
        float: format_number,
        date: format_date,
        str: format_text,
        type(None): lambda _: missing,
    }
    buffer = io.StringIO()
    writer = csv.writer(buffer, delimiter=delimiter, lineterminator="\n", **dialect)
    writer.writerows([[formatters[type(cell)](cell) for cell in row] for row in [HEADER, *ROWS]])
    return buffer.getvalue()


def format_european(value, thousands="."):
    return f"{value:_}".replace(".", ",").replace("_", thousands)


def format_accounting(value):
    return f"${value:,}" if value > 0 else f"(${-value:,})"


def insert_line(line, index):
    lines = make_csv().splitlines()
    lines.insert(index, line)
    return "\n".join(lines) + "\n"


def make_csv_with_row_names():
    header, *lines = make_csv().splitlines(keepends=True)
    return header + "".join(f"{number},{line}" for number, line in enumerate(lines, 1))


def make_workbook(title_rows=(), column_offset=0, sheet_names=("data",)):
    workbook = openpyxl.Workbook()
    workbook.active.append(["Notes on this file"])
    for name in sheet_names:
        sheet = workbook.create_sheet(name)
        for row in [*title_rows, HEADER, *ROWS]:
            sheet.append([None] * column_offset + list(row))
    return serialize_workbook(workbook)


def serialize_workbook(workbook):
    buffer = io.BytesIO()
    workbook.save(buffer)
    return buffer.getvalue()


def make_zip(content):
    buffer = io.BytesIO()
    with zipfile.ZipFile(buffer, "w") as archive:
        archive.writestr("directory/t.csv", content)
        archive.writestr("__MACOSX/._t.csv", "x")
    return buffer.getvalue()


def make_open_document():
    def format_cell(value):
        paragraph = f"<text:p>{value}</text:p>"
        return f'<table:table-cell office:value-type="string">{paragraph}</table:table-cell>'

    rows = ["".join(map(format_cell, line.split(","))) for line in make_csv().splitlines()]
    body = "".join(f"<table:table-row>{row}</table:table-row>" for row in rows)
    buffer = io.BytesIO()
    with zipfile.ZipFile(buffer, "w") as archive:
        archive.writestr("mimetype", "application/vnd.oasis.opendocument.spreadsheet")
        archive.writestr("META-INF/manifest.xml", "<manifest:manifest/>")
        archive.writestr("content.xml", f'<table:table table:name="t">{body}</table:table>')
    return buffer.getvalue()


def make_arff():
    types = ["{Málaga,'A Coruña',None}", "NUMERIC", "integer", 'date "yyyy-MM-dd"', "{007,12}"]
    types.append("{sí, no}")
    attributes = [
        f"@attribute '{name}' {type_name}" for name, type_name in zip(HEADER, types, strict=True)
    ]
    lines = make_csv(missing="?").replace("A Coruña", "'A Coruña'").splitlines()[1:]
    return "\n".join(["% a comment", "@RELATION loans", *attributes, "@data", *lines])


CLEAN_CSV = make_csv()
FRAME = pd.DataFrame(ROWS, columns=HEADER)
SAVED_CONTENTS = {
    "tabs": make_csv("\t"),
    "pipes": make_csv("|"),
    "semicolons": make_csv(";"),
    "decimal commas": make_csv(";", lambda value: format_european(value, "")),
    "quoted decimal commas": make_csv(",", lambda value: format_european(value, "")),
    "thousands points": make_csv(";", format_european),
    "thousands spaces": make_csv(";", lambda value: format_european(value, "\u202f")),
    "thousands commas": make_csv(format_number="{:,}".format),
    "thousands apostrophes": make_csv(";", lambda value: f"{value:_}".replace("_", "'")),
    "accounting": make_csv(format_number=format_accounting),
    "exponents": make_csv(format_number="{:.10E}".format),
    "typographic minus": make_csv(format_number=lambda value: str(value).replace("-", "−")),
    "question marks": make_csv(missing="?"),
    "NA": CLEAN_CSV.replace("Málaga,,", "Málaga,NA,").replace("42,,", "42,#N/A,"),
    "day first": make_csv(format_date="{:%d/%m/%Y}".format),
    "month first": make_csv(format_date="{0.month}/{0.day}/{0:%y}".format),
    "dotted dates": make_csv(";", format_date="{:%d.%m.%Y}".format),
    "month names": make_csv(format_date="{:%b %d, %Y}".format),
    "all quoted": make_csv(quoting=csv.QUOTE_ALL),
    "space before quotes": make_csv(quoting=csv.QUOTE_ALL).replace('","', '", "'),
    "padded": make_csv(
        format_number=" {} ".format,
        format_text=" {}\xa0".format,
        format_date=" {} ".format,
        missing="  ",
    ),
    "decomposed accents": unicodedata.normalize("NFD", CLEAN_CSV),
    "cp1252": make_csv(";").encode("cp1252"),
    "utf-16": make_csv("\t").encode("utf-16"),
    "utf-16 without a mark": CLEAN_CSV.encode("utf-16-le"),
    "byte-order mark": CLEAN_CSV.encode("utf-8-sig"),
    "crlf": CLEAN_CSV.replace("\n", "\r\n"),
    "cr": CLEAN_CSV.replace("\n", "\r"),
    "double spaced": CLEAN_CSV.replace("\n", "\r\r\n"),
    "no last line end": CLEAN_CSV.strip(),
    "title": "Loans, by region\n\n" + CLEAN_CSV,
    "title with separators": "Préstamos 2024;;;;;\n;;;;;\n" + make_csv(";", format_european),
    "export details": "Exported,2024-05-01\nBy,finance\n\n" + CLEAN_CSV,
    "group names": "who,who,money,money,other,other\n" + CLEAN_CSV,
    "sep line": "sep=;\n" + make_csv(";"),
    "empty rows": insert_line("\n,,,,,\n   ", 3) + ",,,,,\n\n",
    "trailing separators": CLEAN_CSV.replace("\n", ",\n"),
    "header repeated": insert_line(",".join(HEADER), 4),
    "totals": CLEAN_CSV + "Total,1001303.5,24495,,,100\n",
    "footnote": CLEAN_CSV + "\nSource: the bank\n",
    "pandas index": FRAME.to_csv(),
    "R row names": make_csv_with_row_names(),
    "gzip": gzip.compress(CLEAN_CSV.encode()),
    "bzip2": bz2.compress(CLEAN_CSV.encode("utf-16")),
    "xz": lzma.compress(CLEAN_CSV.encode()),
    "zstd": pa.compress(CLEAN_CSV.encode(), "zstd", asbytes=True),
    "zip": make_zip(CLEAN_CSV),
    "excel": make_workbook(),
    "excel with a title": make_workbook([["Loans"], []], column_offset=2),
    "open document": make_open_document(),
    "zipped excel": make_zip(make_workbook()),
    "parquet": FRAME.to_parquet(),
    "parquet with an index": FRAME.set_axis([5, 9, 2, 0, 7, 30]).to_parquet(),
    "gzipped parquet": gzip.compress(FRAME.to_parquet()),
    "arff": make_arff(),
    "gzipped arff": gzip.compress(make_arff().encode()),
}


def test_csv_clean_file_has_expected_table(load_content):
    table = load_content(CLEAN_CSV).table
    assert table.schema.columns == (
        Column("región", "categorical", ("A Coruña", "Málaga", "None")),
        Column("importe"),
        Column("visitas"),
        Column("alta", "date"),
        Column("código", "categorical", ("007", "12")),
    )
    assert table.values[0].tolist() == [1, 1234.5, 1200, 1706659200, 0]
    assert np.argwhere(np.isnan(table.values)).tolist() == [[2, 1], [4, 0], [4, 3]]
    assert (table.schema.target.classes, table.y.tolist()) == (("no", "sí"), [1, 0, 1, 0, 0, 1])


@pytest.mark.parametrize("variant", SAVED_CONTENTS)
def test_file_any_variant_equals_clean_table(load_content, variant):
    clean = load_content(CLEAN_CSV)
    saved = load_content(SAVED_CONTENTS[variant])
    assert saved.table.schema == clean.table.schema
    np.testing.assert_array_equal(saved.table.values, clean.table.values)
    assert saved.digest == clean.digest


@pytest.mark.parametrize(
    ("encoding", "content"),
    [
        ("cp1251", "город;класс\nМосква;да\nКазань;нет\n"),
        ("cp932", "都市,結果\n東京,はい\n大阪,いいえ\n"),
        ("gbk", "城市,结果\n北京,是\n上海,否\n"),
        ("cp1250", "miasto;płeć\nŁódź;tak\nGdańsk;nie\n"),
        ("cp1252", "año;país\n1;España\n2;Perú\n"),
        ("cp1252", "n;região\n" + "1;norte\n" * 40_000 + "2;São João\n"),
        ("utf-8", "مدينة,🙂\nدبي,نعم\nחיפה,لا\n"),
    ],
    ids=lambda value: value[:6],
)
def test_encoding_any_script_is_detected(load_content, encoding, content):
    expected = load_content(content, encoding="utf-8").table.schema
    assert load_content(content.encode(encoding)).table.schema == expected


def test_read_settings_explicit_values_override_detection(load_content):
    content = "x y\na:b:c\n1;1:1.234:é\n2;2:5.678:ü\n".encode("cp850")
    table = load_content(
        content, encoding="cp850", delimiter=":", thousands="point", header=2
    ).table
    assert table.values[:, 1].tolist() == [1234, 5678]
    assert table.schema.target.classes == ("é", "ü")


@pytest.mark.parametrize("chunk_length", [1, 17, 40, 10_000])
def test_csv_multiline_cell_at_chunk_boundary_is_kept(load_content, monkeypatch, chunk_length):
    rows = (f'{index},"a\n""b"",{index % 2}",k\n{index},5" pipe,j\n' for index in range(70))
    content = "n,note,y\n" + "".join(rows)
    expected = pd.read_csv(io.StringIO(content))
    monkeypatch.setattr(delimited, "CHUNK_CHARACTERS", chunk_length)
    table = load_content(content).table
    assert table.values[:, 0].tolist() == expected.n.tolist()
    categories = table.schema.columns[1].categories
    assert [categories[int(code)] for code in table.values[:, 1]] == expected.note.tolist()


@pytest.mark.parametrize(
    ("content", "names", "row_count"),
    [
        ("5.1,3.5,a\n4.9,3.0,a\n6.0,2.2,b\n", ["x0", "x1", "x2"], 3),
        ("5,3,0\n4,3,1\n6,2,0\n", ["x0", "x1", "x2"], 3),
        ("p,x,s\ne,x,s\ne,b,t\np,x,t\n", ["x0", "x1", "x2"], 4),
        ("0,1,2\n4.5,3,1\n6,2,0\n", ["0", "1", "2"], 2),
        ("size,2019,2020,y\n1,5,6,a\n2,7,8,b\n", ["size", "2019", "2020", "y"], 2),
        ("a,,,y\n1,2,2,u\n4,2,2,u\n", ["a", "column 2", "column 3", "y"], 2),
        ("a,a,y\n1,2,u\n4,5,v\n", ["a", "a (2)", "y"], 2),
        ("Title\nx,y\n1,u\n2,v\n", ["x", "y"], 2),
        ("By,me\nOn,Monday\n\nx,y\n1,u\n2,v\n3,u\n", ["x", "y"], 3),
        ("Report\n\nsky,wind,play\nsun,no,yes\nrain,no,no\n", ["sky", "wind", "play"], 2),
        ("# made by a script, v2, on Monday\nx,y\n1,u\n# checked\n2,v\n", ["x", "y"], 2),
        ("a;b;y\n1,5;2,5;0,5\n3,5;4,5;1,5\n", ["a", "b", "y"], 2),
        ("name,y\n'tis,u\nO'Neil,v\n'90s,u\n", ["name", "y"], 3),
        ("yes,no,y\nyes,no,a\nno,no,b\nno,yes,a\n", ["yes", "no", "y"], 3),
        ("Report, on Monday, by me\n\nx,y\n1,a\n2,b\n", ["x", "y"], 2),
        ("Weather, May\nsky,y\nsun,no\nrain,yes\nsun,no\nrain,no\n", ["sky", "y"], 4),
        ("name, y\nann,u\nbob,v\ncy,u\n", ["name", "y"], 3),
        ("0,1,2\n0,1,2\n4.5,3,1\n", ["0", "1", "2"], 2),
        ("x,y,\n1,a,\n2,b,check\n3,a,\n", ["x", "column 3", "y"], 3),
        ("k,x,y\na,1,0\nb,2,1\na,1,1\nTotal,2,1\n", ["k", "x", "y"], 4),
        ("town,y\n's-Hertogenbosch,u\nCaffe',v\n's-Hertogenbosch,u\n", ["town", "y"], 3),
        ("tags,y\na;b;c,u\nd;e;f,v\n", ["tags", "y"], 2),
    ],
)
def test_header_any_layout_is_found(load_content, content, names, row_count):
    table = load_content(content).table
    assert [*(column.name for column in table.schema.columns), *table.schema.target.names] == names
    assert len(table) == row_count


def test_workbook_several_tables_need_sheet_setting(load_content):
    content = make_workbook(sheet_names=("2023", "2024"))
    with pytest.raises(UserError, match=r"'2023', '2024' each hold a table.*data\.sheet"):
        load_content(content)
    assert (
        load_content(content, sheet=2024).digest
        == load_content(content, sheet=2).digest
        == load_content(CLEAN_CSV).digest
    )


def test_workbook_stored_numbers_are_exact_and_merged_cells_repeat(load_content):
    workbook = openpyxl.Workbook()
    for row in [["g", "x", "y"], ["a", 1.234, 0], [None, "2,5", 1], ["b", "#DIV/0!", 1]]:
        workbook.active.append(row)
    workbook.active.merge_cells("A2:A3")
    expected = [[0, 1.234], [0, 2.5], [1, np.nan]]
    np.testing.assert_array_equal(load_content(serialize_workbook(workbook)).table.values, expected)


def test_parquet_and_arff_declared_types_are_kept(load_content):
    size = pd.Categorical(["L", "S", "L"], ["S", "M", "L"], ordered=True)
    frame = pd.DataFrame({"size": size, "l": [[1], [2], [3]], "y": [True, False, True]})
    table = load_content(frame.to_parquet()).table
    assert table.schema.columns == (Column("size", "ordered", ("S", "M", "L")),)
    sparse = "@relation r\n@attribute a {1,2}\n@attribute b real\n@attribute y {u,v}\n@data\n"
    table = load_content(sparse + "{0 2, 2 v}\n{1 3.5}\n").table
    assert table.schema.columns[0] == Column("a", "categorical", ("1", "2"))
    assert (table.values.tolist(), table.y.tolist()) == ([[1, 0], [0, 3.5]], [1, 0])


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("", "empty"),
        ("a,b\n", "no rows"),
        ("y\na\nb\na\n", "No column is left"),
        ("a,b\n1,u\n2,v\n3,u,9\n4,v\n", "Row 4 has 3 cells"),
        ('a,b\n1,u\n2,"v\n3,u\n4,v\n', "quote that opens in row 3"),
        ('a,b\n1,"u\n2,v\n3,"u\n4,v\n', "quote that opens in row 2"),
        ("a;b\n1.234;u\n950;v\n", r"1\.234 could be 1\.234 or 1234.*data\.decimal"),
        ('a,b,y\n1.234,"2,5",u\n950,3,v\n', r"data\.decimal"),
        ("a\tb\n1,234\tu\n2,500\tv\n", r"data\.decimal"),
        ("a,b\n01/02/2024,u\n03/04/2024,v\n", r"01/02/2024.*data\.date_format=dmy"),
        ("a,b\n13/02/2024,u\n14/02/2024,u\n02/15/2024,v\n", "'02/15/2024' in row 4"),
        ('[{"a": 1}]', "JSON"),
        (b"\x89PNG\r\n\x1a\n\0\0\0\rIHDR" + bytes(range(256)), "not text"),
        (gzip.compress(CLEAN_CSV.encode())[:-20], "damaged"),
        (make_workbook()[:500], "damaged"),
        (FRAME.to_parquet()[:-50], "damaged"),
        (b"\xd0\xcf\x11\xe0" + bytes(600), "damaged"),
        ("a," * 100_001 + "y\n", "limit is 100,000"),
    ],
    ids=lambda value: ascii(value[:10]),  # the next bytes of a ZIP file are its timestamp
)
def test_file_unreadable_content_raises_one_line_error(load_content, content, message):
    with pytest.raises(UserError, match=message) as error_info:
        load_content(content)
    assert "t.csv" in str(error_info.value) and "\n" not in str(error_info.value)


@pytest.mark.parametrize("compress", [bytes, gzip.compress])
def test_file_beyond_available_memory_raises(load_content, monkeypatch, compress):
    monkeypatch.setattr(limits, "MAX_UNCHECKED_BYTES", 0)
    monkeypatch.setattr(limits, "get_available_memory", lambda: 100_000)
    with pytest.raises(UserError, match="too large"):
        load_content(compress(b"a,b\n" + b"1,2\n" * 10_000))


ROWS_BEYOND_HEAD = "n,x,word,y\n" + "".join(
    f"{index % 9},{index / 7},{'ab'[index % 2]},{index % 3}\n" for index in range(150)
)


@pytest.mark.parametrize(
    ("suffix", "settings", "is_read_in_bulk"),
    [
        ("", {}, True),
        ("NA,,?,1\n1,2, a ,1\n1,2,NA,\n,,,\n", {}, True),
        ("007,1e-320,a,1\n", {}, True),
        ('1,2,"c,d",1\n', {}, True),
        ("1,inf,a,1\n", {}, True),
        ("1,1.50,a,1\n", {"types": {"x": "categorical"}}, True),
        (f"{2**60},1,a,1\n{2**60 + 1},1,a,1\n", {"group": "n"}, True),
        ("-9,1,a,1\n", {"gaps": -9}, True),
        ("1,2\n", {}, False),
        ("1,2,a,1,5\n", {}, False),
        ('1,2, "a",1\n', {}, False),
        ('1,2,"a\nb",1\n1,2,a,\n', {}, False),
        ("1,lots,a,1\n", {}, False),
        ("\n1,2,a,\n", {}, False),
        ('1,2,"a\rb",1\n', {}, False),
        ('1,"1,200.5",a,1\n', {}, False),
    ],
)
def test_bulk_reader_any_suffix_matches_chunked_reader(
    load_content, monkeypatch, suffix, settings, is_read_in_bulk
):
    def load_or_get_error():
        try:
            dataset = load_content("Title\n\n" + ROWS_BEYOND_HEAD + suffix, **settings)
        except UserError as error:
            return str(error)
        return dataset.digest, dataset.summary

    def record_read_bulk(*arguments):
        chunks.append(read_bulk(*arguments))
        return chunks[-1]

    expected = load_or_get_error()
    chunks = []
    read_bulk = bulk.read_bulk
    monkeypatch.setattr(bulk, "MIN_FILE_BYTES", 0)
    monkeypatch.setattr(bulk, "read_bulk", record_read_bulk)
    assert load_or_get_error() == expected
    assert (chunks[0] is not None) == is_read_in_bulk


@pytest.mark.parametrize("delimiter", ",;\t|")
@pytest.mark.parametrize("decimal", ".,")
@pytest.mark.parametrize(
    ("prefix", "suffix"),
    [("", ""), ("Report, by region\nMade on Monday\n\n", ""), ("", "\nNote: a, b; c\n")],
    ids=["plain", "title", "footnote"],
)
def test_delimiter_small_file_is_detected(load_content, delimiter, decimal, prefix, suffix):
    frame = pd.DataFrame(
        {"name": ["Smith, John", "O'Neil", "a;b", "O'Neil"], "x": [1.5, 2.5, 3.5, 4.5]}
    ).assign(y=list("uvuv"))
    content = frame.to_csv(sep=delimiter, decimal=decimal, index=False)
    assert load_content(prefix + content + suffix).digest == load_content(frame.to_parquet()).digest


def test_csv_backslash_escaped_quotes_are_unescaped(load_content):
    table = load_content('note,y\n"a \\"b\\", c",u\nplain,v\nplain,u\n').table
    assert table.schema.columns[0].categories == ('a "b", c', "plain")
