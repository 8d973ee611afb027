"""Selecting the rows under a header that hold data."""

from collections import Counter
from collections.abc import Iterable, Iterator, Sequence

import numpy as np

from dtframe.io.inference.footnotes import MAX_FOOTNOTE_COUNT, count_footnote_rows
from dtframe.io.inference.header import is_numeral
from dtframe.io.inference.summary_rows import (
    count_closing_summary_rows,
    count_subtotal_labels,
    find_subtotal_rows,
)
from dtframe.io.raw_table import RowChunk, concatenate_chunks
from dtframe.tabular.messages import format_count, format_row_numbers

_MIN_CHUNK_ROWS = 4 * MAX_FOOTNOTE_COUNT  # closing rows are compared with the rows above them
_MIN_SUBTOTAL_LABELS = 4  # two confirm the rest; the first and the last may lack their groups


def select_data_rows(
    chunks: Iterable[RowChunk], header: Sequence[str] | None, notes: list[str]
) -> Iterator[RowChunk]:
    """Yield `chunks` without empty rows, repeated headers, summary rows and footnotes.

    What was skipped is appended to `notes` before the last chunk is yielded.
    """
    filler_counts: Counter[str] = Counter()
    summary_row_numbers: list[int] = []
    # A complete chunk is yielded only once the next one is complete. Otherwise the two are joined,
    # so that the last chunk is long enough for its closing rows to be recognized.
    complete_chunk = None
    subtotal_indices = np.empty(0, np.int64)  # in `complete_chunk`
    buffer: list[RowChunk] = []
    label_count = 0  # in `buffer`
    for raw_chunk in chunks:
        chunk = _drop_filler_rows(raw_chunk, header, filler_counts)
        if not len(chunk):
            continue
        if buffer:
            label_count += count_subtotal_labels(buffer[-1])
        min_label_count = _MIN_SUBTOTAL_LABELS if label_count or len(subtotal_indices) else 0
        if sum(map(len, buffer)) >= _MIN_CHUNK_ROWS and label_count >= min_label_count:
            if complete_chunk is not None:
                yield _drop_rows(complete_chunk, subtotal_indices, summary_row_numbers)
            complete_chunk = concatenate_chunks(buffer)
            if label_count:
                subtotal_indices = find_subtotal_rows(complete_chunk)
            buffer = []
            label_count = 0
        buffer.append(chunk)
    for noun, count in filler_counts.items():
        if count:
            notes.append(f"skipped {format_count(count, noun)}")
    if complete_chunk is not None:
        buffer.insert(0, complete_chunk)
    if buffer:
        yield _clean_last_chunk(concatenate_chunks(buffer), summary_row_numbers, notes)


def _clean_last_chunk(
    chunk: RowChunk, summary_row_numbers: list[int], notes: list[str]
) -> RowChunk:
    """Drop footnotes and summary rows, and note them along with the earlier summary rows."""
    footnote_row_numbers: list[int] = []
    chunk = _drop_last_rows(chunk, count_footnote_rows(chunk), footnote_row_numbers)
    chunk = _drop_rows(chunk, find_subtotal_rows(chunk), summary_row_numbers)
    chunk = _drop_last_rows(chunk, count_closing_summary_rows(chunk), summary_row_numbers)
    if summary_row_numbers:
        summary_row_numbers.sort()
        notes.append(f"skipped the totals or averages in {format_row_numbers(summary_row_numbers)}")
    if footnote_row_numbers:
        notes.append(f"skipped the footnotes in {format_row_numbers(footnote_row_numbers)}")
    return chunk


def _drop_filler_rows(
    chunk: RowChunk, header: Sequence[str] | None, counts: Counter[str]
) -> RowChunk:
    """Drop empty rows and repeated headers, and add how many there were to `counts`."""
    if len(chunk.columns) < 2:
        return chunk
    filler_records = {"empty row": [""] * len(chunk.columns)}
    if header is not None and not all(map(is_numeral, header)):
        filler_records["repeated header"] = list(header)
    for noun, record in filler_records.items():
        indices = _find_equal_rows(chunk, record)
        chunk = chunk.drop_rows(indices)
        counts[noun] += len(indices)
    return chunk


def _find_equal_rows(chunk: RowChunk, record: Sequence[str]) -> np.ndarray:
    indices = np.flatnonzero(chunk.columns[0].is_in([record[0].strip()]))
    for column, text in zip(chunk.columns[1:], record[1:], strict=True):
        if not len(indices):
            break
        indices = indices[column[indices].is_in([text.strip()])]
    return indices


def _drop_last_rows(chunk: RowChunk, count: int, dropped_row_numbers: list[int]) -> RowChunk:
    return _drop_rows(chunk, np.arange(len(chunk) - count, len(chunk)), dropped_row_numbers)


def _drop_rows(chunk: RowChunk, indices: np.ndarray, dropped_row_numbers: list[int]) -> RowChunk:
    dropped_row_numbers += chunk.row_numbers[indices].tolist()
    return chunk.drop_rows(indices)
