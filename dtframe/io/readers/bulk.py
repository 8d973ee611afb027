"""Reading a large, regular CSV file with its numeric columns converted during parsing.

This needs less time and memory than reading every cell as text first, and gives the same table.
A column stays text wherever the spelling of a number could matter, and a file with any irregular
row is rejected, so that the caller reads it in chunks.
"""

from collections.abc import Collection, Iterator, Sequence
from pathlib import Path

import numpy as np
import pyarrow as pa

from dtframe.io.raw_table import RowChunk
from dtframe.io.readers.csv_parser import parse_typed_file
from dtframe.tabular.formats import MAX_EXACT_INTEGER, get_max_magnitude
from dtframe.tabular.parsing.numbers import cast_to_floats
from dtframe.tabular.parsing.raw_column import RawColumn, match_pattern
from dtframe.tabular.targets import is_integral

MIN_FILE_BYTES = 5_000_000
_NULL_VALUES = ("", "?", "NA", "NaN", "nan", "N/A", "NULL", "null")
_MIN_BLOCK_BYTES = 1 << 20
_BLOCK_BYTES_PER_COLUMN = 4096  # Arrow has a fixed cost for each column of each block
_SCAN_BYTES = 1 << 17  # fits in the CPU cache


def read_bulk(
    path: Path,
    skipped_line_count: int,
    head_records: Sequence[Sequence[str]],
    text_indices: Collection[int],
) -> RowChunk | None:
    """Return the rows of a comma-separated UTF-8 file, or None if any is irregular.

    The rows start after `skipped_line_count` lines, with `head_records`. The columns in
    `text_indices` stay text.
    """
    if len({len(record) for record in head_records}) != 1:
        return None
    column_count = len(head_records[0])
    numeric_indices, integer_indices = _find_numeric_columns(head_records, text_indices)
    if integer_indices and _has_leading_zero(path):  # 007 is a category
        numeric_indices -= integer_indices
    column_types = [
        pa.float64() if index in numeric_indices else pa.string() for index in range(column_count)
    ]
    block_size = max(_MIN_BLOCK_BYTES, _BLOCK_BYTES_PER_COLUMN * column_count)
    try:
        table = parse_typed_file(path, skipped_line_count, column_types, _NULL_VALUES, block_size)
    except pa.ArrowInvalid:
        return None
    # An empty line, or a line break within a cell, would shift the row numbers.
    if skipped_line_count + len(table) != _count_lines(path):
        return None
    for index in integer_indices & numeric_indices:
        if get_max_magnitude(table.column(index).to_numpy()) >= MAX_EXACT_INTEGER:
            return None
    columns = [RawColumn(array) for array in table.columns]
    # Unlike the chunked reader, this one keeps carriage returns and a quote that follows a space.
    for column in columns:
        if not column.is_numeric and match_pattern(column.distinct.texts, '\r|^"').any():
            return None
    return RowChunk(columns, skipped_line_count + 1 + np.arange(len(table)))


def _find_numeric_columns(
    records: Sequence[Sequence[str]], text_indices: Collection[int]
) -> tuple[set[int], set[int]]:
    """Return the columns that hold only plain numbers, and those of them with only integers."""
    numeric_indices = set()
    integer_indices = set()
    for index, cells in enumerate(zip(*records, strict=True)):
        texts = [cell for cell in cells if cell not in _NULL_VALUES]
        if index in text_indices or not texts:
            continue
        values = cast_to_floats(pa.array(texts, pa.string()))
        if values is not None:
            numeric_indices.add(index)
            if is_integral(values):
                integer_indices.add(index)
    return numeric_indices, integer_indices


def _scan_bytes(path: Path, overlap: int = 0) -> Iterator[np.ndarray]:
    """Yield the file in blocks that extend `overlap` bytes into the next. They share one buffer."""
    buffer = np.zeros(_SCAN_BYTES + overlap, np.uint8)
    with path.open("rb", buffering=0) as file:
        for offset in range(0, path.stat().st_size, _SCAN_BYTES):
            file.seek(offset)
            yield buffer[: file.readinto(buffer.data)]


def _count_lines(path: Path) -> int:
    line_count = 0
    is_terminated = True
    for block in _scan_bytes(path):
        line_count += int(np.count_nonzero(block == ord("\n")))
        is_terminated = block[-1] == ord("\n")
    return line_count if is_terminated else line_count + 1


def _has_leading_zero(path: Path) -> bool:
    """Return whether some cell may start with 0 and another digit."""
    for block in _scan_bytes(path, overlap=2):
        candidate_mask = block[:-2] <= ord(",")  # a comma, a quote, a space or a line ending
        candidate_mask &= block[1:-1] == ord("0")
        candidate_mask &= block[2:] >= ord("0")
        if candidate_mask.any() and (block[2:][candidate_mask] <= ord("9")).any():
            return True
    return False
