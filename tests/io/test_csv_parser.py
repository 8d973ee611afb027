"""The Arrow-based parser agrees with Python's `csv` module, and numbers rows by line."""

import csv
import io
import random

import pytest

from dtframe.errors import UserError
from dtframe.io.readers import delimited
from dtframe.io.readers.csv_parser import parse_complete_rows, parse_records
from dtframe.io.readers.dialect import Dialect


def parse_with_csv_module(text, dialect):
    """Return one record per line, as `parse_records` does."""
    reader = csv.reader(
        io.StringIO(text),
        delimiter=dialect.delimiter,
        escapechar="\\" if dialect.has_backslash_escapes else None,
        skipinitialspace=True,
    )
    records = []
    for record in reader:
        records.append([cell.lstrip(" ") for cell in record])
        records += [[]] * (reader.line_num - len(records))
    return records


def drop_blank_records(records):
    return [[] if record == [""] else record for record in records]


@pytest.mark.parametrize("has_backslash_escapes", [False, True])
@pytest.mark.parametrize("delimiter", ",\t| §")
def test_parse_records_random_text_matches_csv_module(delimiter, has_backslash_escapes):
    dialect = Dialect(delimiter, has_backslash_escapes)
    cells = ["", "a", " b", "é", '5" c', '"d"', ' "e"', f'"f{delimiter}g"', '"h\n\ni"', '"j""k"']
    if has_backslash_escapes:
        cells += ['"l\\"m"', "n\\\no"]
    rng = random.Random(0)
    for _ in range(30):
        lines = [delimiter.join(rng.choices(cells, k=rng.randrange(5))) for _ in range(8)]
        text = "\n".join(lines) + "\n"
        expected = drop_blank_records(parse_with_csv_module(text, dialect))
        assert drop_blank_records(parse_records(text, dialect)) == expected
        assert parse_complete_rows(text, dialect, column_count=3)[1] == ""


@pytest.mark.parametrize("unclosed_text", ['3,"c\n', '5" d,"e\n', '3,"c\n4,d\n', '3,"c\n4,"d\n'])
def test_parse_complete_rows_unclosed_quote_returns_remaining_text(unclosed_text):
    rows, remaining_text = parse_complete_rows('1,a\n\n2,"b"\n' + unclosed_text, Dialect(), 2)
    assert rows.line_indices.tolist() == [0, 2]
    assert remaining_text == unclosed_text


@pytest.mark.parametrize("chunk_length", [1, 50, 10_000])
def test_load_irregular_rows_are_cited_by_line_number(load_content, monkeypatch, chunk_length):
    monkeypatch.setattr(delimited, "CHUNK_CHARACTERS", chunk_length)
    content = "y,x,note\n" + 'u,1,"a\nb"\n\nv,2,c,\n' * 40 + "u,3\nv,4,c\n"
    dataset = load_content(content, target="y")
    assert dataset.table.values[:, 0].tolist() == [1, 2] * 40 + [3, 4]
    assert dataset.summary[-1].startswith("fewer cells than columns in row 162:")
    with pytest.raises(UserError, match="Row 164 has 4 cells"):
        load_content(content + "u,5,c,d\nv,6,c\n")
    with pytest.raises(UserError, match="quote that opens in row 164"):
        load_content(content + 'u,5,"c\nv,6,c\n')


def test_load_quoted_first_cell_after_space_is_unquoted(load_content):
    table = load_content('name,y\n "a",u\nb,v\n"a",u\n').table
    assert table.schema.columns[0].categories == ("a", "b")
