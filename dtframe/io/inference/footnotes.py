"""Finding the lines of text under a table."""

import numpy as np
import pyarrow as pa

from dtframe.io.inference.header import is_numeral
from dtframe.io.raw_table import RowChunk
from dtframe.tabular.parsing.locale_format import MAX_INSPECTED_COLUMNS
from dtframe.tabular.parsing.raw_column import HEAD_LENGTH, RawColumn, match_pattern

MAX_FOOTNOTE_COUNT = 50
_MARKER = r"^(?:[*†‡©¹²³]|[(\[]?(?:\d|[a-z])[)\]] |\pL[\pL ]{1,30}:(?: |$))"  # *, (1), Source:
_MIN_SENTENCE_WORDS = 3


def count_footnote_rows(chunk: RowChunk) -> int:
    """Return how many rows at the end of `chunk` are footnotes."""
    footnote_count = 0
    while footnote_count < min(MAX_FOOTNOTE_COUNT, len(chunk) - 1):
        if not _is_footnote(chunk, len(chunk) - 1 - footnote_count):
            break
        footnote_count += 1
    return footnote_count


def _is_footnote(chunk: RowChunk, row_index: int) -> bool:
    """Return whether a row starts with text that is unlike the rest of its column."""
    columns = chunk.columns[:MAX_INSPECTED_COLUMNS]
    filled_columns = [column for column in columns if column.get_text(row_index)]
    if not filled_columns:
        return False
    text = filled_columns[0].get_text(row_index)
    if is_numeral(text) or not any(map(str.isalpha, text)):
        return False
    column_texts = _get_texts_above(filled_columns[0], row_index)
    if not column_texts or text in column_texts:
        return False
    # Later cells of a short table's column may be footnotes too, so only its first half counts.
    data_texts = column_texts[: 1 + len(column_texts) // 2]
    marker_mask = match_pattern(pa.array([text, *data_texts]), _MARKER)
    if marker_mask[0] and not marker_mask[1:].any():
        return len(filled_columns) <= max(2, len(chunk.columns) / 2)
    if len(filled_columns) > 1 or len(chunk.columns) == 1:
        return False
    max_word_count = max(len(data_text.split()) for data_text in data_texts)
    is_sentence = len(text.split()) >= max(_MIN_SENTENCE_WORDS, max_word_count + 2)
    row_steps = np.diff(chunk.row_numbers[: row_index + 1])
    is_double_spaced = row_steps[0] > 1
    follows_empty_row = row_steps[-1] > 1 and not is_double_spaced
    return bool(is_sentence or follows_empty_row)


def _get_texts_above(column: RawColumn, row_index: int) -> list[str]:
    """Return the filled cells among the column's first rows, up to `row_index`."""
    texts = column.get_head(min(row_index, HEAD_LENGTH)).drop_null().to_pylist()
    return [text.strip() for text in texts if text.strip()]
