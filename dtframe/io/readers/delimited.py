"""Reading CSV, TSV and other delimited text."""

import io
import re
from collections.abc import Collection, Iterator
from dataclasses import dataclass, field
from pathlib import Path
from typing import TextIO

import numpy as np

from dtframe.errors import UserError
from dtframe.io.inference.data_rows import select_data_rows
from dtframe.io.inference.header import find_header, get_head_row_count, is_certain_header
from dtframe.io.limits import BYTES_PER_CELL, MAX_LINE_LENGTH
from dtframe.io.options import ReadOptions
from dtframe.io.raw_table import RawTable, RowChunk, concatenate_chunks
from dtframe.io.readers import bulk
from dtframe.io.readers.csv_parser import (
    ParsedRows,
    RaggedRow,
    parse_complete_rows,
    parse_records,
    parse_rows,
)
from dtframe.io.readers.dialect import Dialect, detect_dialect
from dtframe.tabular.column_lookup import normalize_column_name
from dtframe.tabular.messages import format_row_numbers
from dtframe.tabular.parsing.raw_column import RawColumn

CHUNK_CHARACTERS = 4_000_000
_WIDE_COLUMN_COUNT = 2000  # beyond this, chunks grow in proportion to the column count
_WIDE_CHARACTERS_PER_COLUMN = 2000
_MAX_TITLE_LINES = 10
_MIN_ROW_NAME_COUNT = 3
_COMMENT = re.compile(r" *(#+ |```)")
_DELIMITER_DECLARATION = re.compile(r'"?sep=(.)"?[,;\t]*\n')  # a first line that Excel understands


def read_delimited(
    stream: TextIO,
    options: ReadOptions,
    expected_names: Collection[str],
    min_byte_count: int,
    notes: list[str],
    path: Path | None,
) -> RawTable:
    """Find the table in `stream`, and return it with its rows still unread.

    `min_byte_count` is a lower bound on the size of the text. `path` is the file that holds the
    text uncompressed, if there is one.
    """
    head_text = "".join(_read_lines(stream, 0) for _ in range(get_head_row_count(options)))
    head_text = head_text.removeprefix("\ufeff")
    lines = io.StringIO(head_text).readlines()
    dialect, records = _parse_head(lines, options, expected_names)
    first_index, has_header = find_header(records, options, expected_names, notes)
    header = None
    skipped_line_count = first_index
    if has_header:
        header = _add_row_name_column(records[first_index], records[first_index + 1 :])
        skipped_line_count += 1 + "".join(header).count("\n")
    column_count = len(header or records[first_index])

    reader = _ChunkReader(stream, dialect, column_count, skipped_line_count)
    chunks = reader.read_chunks("".join(lines[skipped_line_count:]))
    estimated_row_count = min_byte_count * len(lines) / len(head_text.encode(stream.encoding))
    raw_table = RawTable(
        header=header,
        column_count=column_count,
        chunks=reader.check_row_lengths(select_data_rows(chunks, header, notes), notes),
        notes=notes,
        delimiter=dialect.delimiter,
        estimated_bytes=min_byte_count + estimated_row_count * column_count * BYTES_PER_CELL,
    )

    is_plain_csv = (
        dialect == Dialect()
        and stream.encoding.startswith("utf-8")
        and options.locale.decimal_mark is None
        and len(records[-1]) == column_count > 1
    )
    if path is not None and is_plain_csv and min_byte_count >= bulk.MIN_FILE_BYTES:

        def read_in_bulk(text_indices: Collection[int]) -> RowChunk | None:
            head_records = records[skipped_line_count:]
            chunk = bulk.read_bulk(path, skipped_line_count, head_records, text_indices)
            return next(select_data_rows([chunk], header, notes), None) if chunk else None

        raw_table.read_in_bulk = read_in_bulk
    return raw_table


def _read_lines(stream: TextIO, min_length: int) -> str:
    """Read `min_length` characters, and then up to the end of a line."""
    text = stream.read(min_length)
    line_end = stream.readline(MAX_LINE_LENGTH)
    if len(line_end) == MAX_LINE_LENGTH:
        raise UserError(f"A line is longer than the limit of {MAX_LINE_LENGTH:,} characters.")
    return text + line_end


def _parse_head(
    lines: list[str], options: ReadOptions, expected_names: Collection[str]
) -> tuple[Dialect, list[list[str]]]:
    """Return the dialect, and one record for each of the file's first `lines`."""
    delimiter = options.delimiter
    if lines and (declaration := _DELIMITER_DECLARATION.fullmatch(lines[0])):
        delimiter = delimiter or declaration[1]
        lines = ["\n", *lines[1:]]
    expected_keys = list(map(normalize_column_name, expected_names))
    if delimiter is None and expected_keys == list(map(normalize_column_name, lines[:1])):
        delimiter = "\t"  # the file has one column, so its commas are decimal marks or punctuation
    dialect = detect_dialect(lines, delimiter)
    records = parse_records("".join(lines), dialect)
    if options.has_header is None:
        _merge_title_cells(records, lines, dialect.delimiter)
        _merge_sentence_cells(records, lines, dialect.delimiter)
    return dialect, records


def _merge_title_cells(records: list[list[str]], lines: list[str], delimiter: str) -> None:
    """Make one cell of each line above the header whose delimiters are punctuation."""
    for index, record in enumerate(records[:_MAX_TITLE_LINES]):
        if len(record) > 1 and f"{delimiter} " not in re.sub('"[^"]*"', "", lines[index]):
            title_indices = [above for above in range(index) if len(records[above]) > 1]
            if title_indices and is_certain_header(records[index:]):
                for title_index in title_indices:
                    records[title_index] = [lines[title_index]]
            return


def _merge_sentence_cells(records: list[list[str]], lines: list[str], delimiter: str) -> None:
    """Make one cell of each sentence that has more cells than the rows above it."""
    max_cell_count = 0
    for index, (record, line) in enumerate(zip(records, lines, strict=True)):
        if not _is_sentence(line, delimiter):
            max_cell_count = max(max_cell_count, len(record))
        elif len(record) > max_cell_count > 1:
            records[index] = [line]


def _is_sentence(line: str, delimiter: str) -> bool:
    """Return whether a line starts with several words and has a space after its first delimiter."""
    before, _, after = line.partition(delimiter)
    return delimiter in ",;" and " " in before.strip() and after.startswith(" ")


def _add_row_name_column(header: list[str], records: list[list[str]]) -> list[str]:
    """Prepend a blank name if each row starts with a row name, as R's `write.table` writes it."""
    records = [record for record in records if record]
    has_extra_cell = {len(record) for record in records} == {len(header) + 1}
    last_cells = [record[-1] for record in records]
    if not has_extra_cell or not any(last_cells) or len(records) < _MIN_ROW_NAME_COUNT:
        return header
    names = [record[0] for record in records]
    are_row_numbers = names == [str(number) for number in range(1, len(names) + 1)]
    are_unique_words = len(set(names)) == len(names) and all(name[:1].isalpha() for name in names)
    # An extra cell of digits may instead be the fraction of a number with a decimal comma.
    if are_row_numbers or (are_unique_words and not all(map(str.isdigit, last_cells))):
        return ["", *header]
    return header


@dataclass
class _ChunkReader:
    """Reads the rows under the header, and gives every row `column_count` cells."""

    stream: TextIO
    dialect: Dialect
    column_count: int
    line_count: int  # parsed or skipped so far
    short_row_numbers: list[int] = field(default_factory=list)
    long_row_lengths: dict[int, int] = field(default_factory=dict)  # by row number

    def read_chunks(self, text: str) -> Iterator[RowChunk]:
        """Yield the rows of `text`, which was already read, and of the rest of the stream."""
        chunk_length = CHUNK_CHARACTERS
        if self.column_count > _WIDE_COLUMN_COUNT:
            chunk_length = max(chunk_length, _WIDE_CHARACTERS_PER_COLUMN * self.column_count)
        text += _read_lines(self.stream, chunk_length)
        while text:
            rows, unclosed_text = parse_complete_rows(text, self.dialect, self.column_count)
            yield self._make_chunk(rows)
            text = _read_lines(self.stream, chunk_length)
            if unclosed_text and (not text or len(unclosed_text) > MAX_LINE_LENGTH):
                yield self._parse_unclosed_row(unclosed_text + text)
                return
            text = unclosed_text + text

    def check_row_lengths(self, chunks: Iterator[RowChunk], notes: list[str]) -> Iterator[RowChunk]:
        """Reject long rows and list short ones, among the rows that turned out to be data."""
        short_row_numbers = []
        for chunk in chunks:
            for row_number, cell_count in self.long_row_lengths.items():
                if row_number in chunk.row_numbers:
                    raise self._make_long_row_error(row_number, cell_count)
            short_mask = np.isin(chunk.row_numbers, self.short_row_numbers)
            short_row_numbers += chunk.row_numbers[short_mask].tolist()
            yield chunk
        if short_row_numbers:
            notes.append(
                f"fewer cells than columns in {format_row_numbers(short_row_numbers)}: "
                "the last ones are missing values"
            )

    def _parse_unclosed_row(self, text: str) -> RowChunk:
        """Accept an unclosed quote only on the last line, where it cannot absorb other rows."""
        if "\n" in text[:-1]:
            raise UserError(
                f"A quote that opens in row {self.line_count + 1} is not closed. "
                "Close it, or remove it."
            )
        return self._make_chunk(parse_rows(text, self.dialect, self.column_count))

    def _make_chunk(self, rows: ParsedRows) -> RowChunk:
        first_row_number = self.line_count + 1
        self.line_count += rows.line_count
        columns = [RawColumn(array) for array in rows.table.columns]
        chunk = RowChunk(columns, first_row_number + rows.line_indices)
        records = []
        row_numbers = []
        for row in rows.ragged_rows:
            if row.first_line.strip() and not _COMMENT.match(row.cells[0]):
                row_number = first_row_number + row.line_index
                records.append(self._resize_row(row, row_number))
                row_numbers.append(row_number)
        if not records:
            return chunk
        resized_chunk = RowChunk.from_records(records, row_numbers, self.column_count)
        chunk = concatenate_chunks([chunk, resized_chunk])
        return chunk.take_rows(np.argsort(chunk.row_numbers, kind="stable"))

    def _resize_row(self, row: RaggedRow, row_number: int) -> list[str]:
        """Pad or truncate a row to `column_count` cells."""
        cells = row.cells
        if any(map(str.strip, cells[self.column_count :])):
            if not _is_sentence(row.first_line, self.dialect.delimiter):
                raise self._make_long_row_error(row_number, len(cells))
            # `check_row_lengths` rejects it, unless it turns out to be a footnote.
            self.long_row_lengths[row_number] = len(cells)
            cells = [row.first_line]
        elif len(cells) < self.column_count and any(map(str.strip, cells)):
            self.short_row_numbers.append(row_number)
        return [*cells[: self.column_count], *[""] * (self.column_count - len(cells))]

    def _make_long_row_error(self, row_number: int, cell_count: int) -> UserError:
        return UserError(
            f"Row {row_number} has {cell_count} cells, but the table has {self.column_count} "
            f"columns. Put quotes around a cell that contains {self.dialect.delimiter!r}, or set "
            "data.delimiter or data.header."
        )
