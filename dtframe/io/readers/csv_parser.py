"""The CSV parser: `pyarrow.csv`, extended with line numbers and rows of any length.

Text that is passed to this module has "\\n" line endings.
"""

import os
import re
from collections import defaultdict
from collections.abc import Callable, Collection, Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv

from dtframe.io.limits import check_column_count
from dtframe.io.readers.dialect import Dialect

_UNIT_SEPARATOR = "\x1f"  # replaces a non-ASCII delimiter, which Arrow does not support


@dataclass(frozen=True)
class RaggedRow:
    """A row with more or fewer cells than expected."""

    line_index: int
    first_line: str  # as written, without the line ending
    cells: Sequence[str]


@dataclass(frozen=True, eq=False)
class ParsedRows:
    """The rows of some lines of text. An empty line is not a row."""

    table: pa.Table  # the rows of the expected length, as text; null for an empty cell
    line_indices: np.ndarray  # (len(table),) the line on which each of them starts
    ragged_rows: list[RaggedRow]
    line_count: int
    has_multiline_rows: bool = False


def parse_rows(text: str, dialect: Dialect, column_count: int) -> ParsedRows:
    """Parse `text`. A quote that is never closed extends to the end of the text."""
    if not text:
        table = pa.table({str(index): pa.array([], pa.string()) for index in range(column_count)})
        return ParsedRows(table, np.empty(0, np.int64), [], line_count=0)
    text = _terminate_line(text)
    data = _normalize_syntax(text, dialect).encode()
    invalid_rows: list[pyarrow.csv.InvalidRow] = []

    def collect_invalid_row(row: pyarrow.csv.InvalidRow) -> str:
        invalid_rows.append(row)
        return "skip"

    table = _read_texts(data, dialect, column_count, collect_invalid_row)
    line_ends = np.flatnonzero(np.frombuffer(data, np.uint8) == ord("\n"))
    line_count = len(line_ends)
    has_multiline_rows = len(table) + len(invalid_rows) < line_count
    line_indices, ragged_line_indices = _locate_rows(table, invalid_rows, has_multiline_rows)

    ragged_rows = []
    if invalid_rows:
        lines = text.split("\n")
        records = _parse_invalid_rows(invalid_rows, dialect)
        for line_index, cells in zip(ragged_line_indices.tolist(), records, strict=True):
            ragged_rows.append(RaggedRow(line_index, lines[line_index], cells))
    # Arrow returns an empty line as a row of nulls, which keeps the row count exact.
    keep_mask = (np.diff(line_ends, prepend=-1) > 1)[line_indices]
    if not keep_mask.all():
        table = table.filter(keep_mask)
        line_indices = line_indices[keep_mask]
    return ParsedRows(table, line_indices, ragged_rows, line_count, has_multiline_rows)


def parse_complete_rows(text: str, dialect: Dialect, column_count: int) -> tuple[ParsedRows, str]:
    """Parse `text` up to the first row with an unclosed quote. Also return the remaining text."""
    text = _terminate_line(text)
    rows = parse_rows(text, dialect, column_count)
    # The pattern is slower than Arrow, so it skips the lines that are known to be whole rows.
    start = 0 if rows.has_multiline_rows else text.rfind("\n", 0, -1) + 1
    if text.find('"', start) < 0 and not dialect.has_backslash_escapes:
        return rows, ""
    stop = _find_end_of_complete_rows(text, start, dialect)
    if stop == len(text):
        return rows, ""
    return parse_rows(text[:stop], dialect, column_count), text[stop:]


def parse_records(text: str, dialect: Dialect) -> list[list[str]]:
    """Return, for each line of `text`, the cells of the row that starts on it, or no cells."""
    rows = parse_rows(text, dialect, column_count=1)
    records: list[list[str]] = [[] for _ in range(rows.line_count)]
    for line_index, cell in zip(rows.line_indices, rows.table.column(0).to_pylist(), strict=True):
        records[line_index] = [(cell or "").lstrip(" ")]
    for row in rows.ragged_rows:
        records[row.line_index] = [cell.lstrip(" ") for cell in row.cells]
    return records


def parse_typed_file(
    path: Path,
    skipped_line_count: int,
    column_types: Sequence[pa.DataType],
    null_values: Collection[str],
    block_size: int,
) -> pa.Table:
    """Parse a comma-separated UTF-8 file on several threads. Empty lines are skipped.

    `null_values` apply to the numeric columns only. Raises `ArrowInvalid` for a ragged row, an
    invalid number or invalid UTF-8, and possibly for a line break within a cell.
    """
    types_by_name = {str(index): data_type for index, data_type in enumerate(column_types)}
    read_options = pyarrow.csv.ReadOptions(
        column_names=list(types_by_name), skip_rows=skipped_line_count, block_size=block_size
    )
    convert_options = pyarrow.csv.ConvertOptions(
        column_types=types_by_name, null_values=list(null_values)
    )
    with pa.OSFile(os.fsencode(path)) as file:  # given a path, Arrow decompresses by extension
        return pyarrow.csv.read_csv(file, read_options, convert_options=convert_options)


def _read_texts(
    data: bytes,
    dialect: Dialect,
    column_count: int,
    invalid_row_handler: Callable[[pyarrow.csv.InvalidRow], str] | None = None,
) -> pa.Table:
    read_options = pyarrow.csv.ReadOptions(
        column_names=[str(index) for index in range(column_count)],
        use_threads=False,  # with threads, invalid rows are not numbered
        block_size=len(data) + 1,
    )
    parse_options = pyarrow.csv.ParseOptions(
        delimiter=_get_arrow_delimiter(dialect),
        escape_char="\\" if dialect.has_backslash_escapes else False,
        newlines_in_values=True,
        ignore_empty_lines=False,
        invalid_row_handler=invalid_row_handler,
    )
    convert_options = pyarrow.csv.ConvertOptions(
        default_column_type=pa.string(),
        null_values=[""],
        strings_can_be_null=True,
        check_utf8=False,
    )
    return pyarrow.csv.read_csv(pa.py_buffer(data), read_options, parse_options, convert_options)


def _locate_rows(
    table: pa.Table, invalid_rows: Sequence[pyarrow.csv.InvalidRow], has_multiline_rows: bool
) -> tuple[np.ndarray, np.ndarray]:
    """Return the index of the first line of each row of `table`, and of each invalid row."""
    invalid_mask = np.zeros(len(table) + len(invalid_rows), bool)
    invalid_mask[[row.number - 1 for row in invalid_rows]] = True
    line_indices = np.arange(len(invalid_mask))
    if has_multiline_rows:
        break_counts = np.zeros(len(invalid_mask), np.int64)
        break_counts[invalid_mask] = [row.text.count("\n") for row in invalid_rows]
        break_counts[~invalid_mask] = sum(
            pc.count_substring(column, "\n").fill_null(0).to_numpy() for column in table.columns
        )
        line_indices += break_counts.cumsum() - break_counts
    return line_indices[~invalid_mask], line_indices[invalid_mask]


def _parse_invalid_rows(
    invalid_rows: Sequence[pyarrow.csv.InvalidRow], dialect: Dialect
) -> list[Sequence[str]]:
    """Return the cells of each row. Rows of equal length are parsed together."""
    rows_by_length = defaultdict(list)
    for row in invalid_rows:
        rows_by_length[row.actual_columns].append(row)
    records_by_length = {}
    for column_count, rows in rows_by_length.items():
        check_column_count(column_count)
        data = "".join(f"{row.text}\n" for row in rows).encode()
        table = _read_texts(data, dialect, column_count)
        columns = [
            (column.fill_null("") if column.null_count else column).to_pylist()
            for column in table.columns
        ]
        records_by_length[column_count] = zip(*columns, strict=True)
    return [next(records_by_length[row.actual_columns]) for row in invalid_rows]


def _terminate_line(text: str) -> str:
    return text if text.endswith("\n") else text + "\n"


def _make_text_pattern(excluded_characters: str, dialect: Dialect) -> str:
    """Return a pattern for any text without an unescaped one of `excluded_characters`."""
    excluded = re.escape(excluded_characters)
    if dialect.has_backslash_escapes:
        return rf"(?:[^{excluded}\\]++|\\(?s:.))*+"
    return rf"[^{excluded}]*+"


def _make_quoted_pattern(dialect: Dialect, is_multiline: bool) -> str:
    """Return a pattern for a quoted cell, up to and excluding its closing quote."""
    content = _make_text_pattern('"' if is_multiline else '"\n', dialect)
    return f'"{content}(?:""{content})*+'


def _find_end_of_complete_rows(text: str, start: int, dialect: Dialect) -> int:
    """Return where the first row with an unclosed quote starts, or `len(text)`.

    A quote that spans lines counts as closed only if the cell ends there. Otherwise two unrelated
    quotes would merge all rows between them into one cell.
    """
    unquoted = _make_text_pattern(dialect.delimiter + "\n", dialect)
    single_line = _make_quoted_pattern(dialect, is_multiline=False)
    multiline = _make_quoted_pattern(dialect, is_multiline=True)
    cell = f' *+(?>(?!"){unquoted}|{single_line}"{unquoted}|{multiline}")'
    row = f"{cell}(?:{re.escape(dialect.delimiter)}{cell})*+\n"
    match = re.compile(f"(?:{row})++").match(text, start)
    return match.end() if match else start


def _normalize_syntax(text: str, dialect: Dialect) -> str:
    """Rewrite what Arrow cannot parse, without changing the number of lines.

    That is a space before an opening quote, a run of spaces as one delimiter, and a non-ASCII
    delimiter.
    """
    delimiter = re.escape(dialect.delimiter)
    leading_space = f" (?<![^{delimiter}\n] )"
    if dialect.delimiter == " ":
        is_supported = not re.search(leading_space, text)
    else:
        is_supported = ' "' not in text or not re.search(f'{leading_space} *+"', text)
    if is_supported and dialect.delimiter.isascii():
        return text
    quoted = _make_quoted_pattern(dialect, is_multiline=True)
    unquoted = _make_text_pattern(dialect.delimiter + "\n", dialect)
    cell = f'(?:{quoted}"?)?{unquoted}'
    separators = {"": "", "\n": "\n", dialect.delimiter: _get_arrow_delimiter(dialect)}
    cells = re.findall(f" *+({cell})([{delimiter}\n]?)", text)
    return "".join([content + separators[separator] for content, separator in cells])


def _get_arrow_delimiter(dialect: Dialect) -> str:
    return dialect.delimiter if dialect.delimiter.isascii() else _UNIT_SEPARATOR
