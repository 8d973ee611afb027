"""Finding the rows that summarize a table: subtotals, and closing totals or averages.

A label alone is no evidence, since "Total" or "Average" may be a category. The row's numbers or its
blank cells must confirm it.
"""

import re
from collections.abc import Callable
from typing import NamedTuple

import numpy as np
import pyarrow.compute as pc

from dtframe.io.inference.header import is_numeral
from dtframe.io.raw_table import RowChunk
from dtframe.tabular.parsing.locale_format import (
    MAX_INSPECTED_COLUMNS,
    LocaleFormat,
    LocaleOptions,
)
from dtframe.tabular.parsing.numbers import parse_numbers
from dtframe.tabular.parsing.raw_column import RawColumn, to_mask

type Aggregate = Callable[[np.ndarray], float]


class _SummaryLabel(NamedTuple):
    column_index: int
    aggregate: Aggregate


def _compute_std(values: np.ndarray) -> float:
    return values.std(ddof=1 if len(values) > 1 else 0)


_TOTAL = (
    r"(?:sub|sous|grand)?[- ]?(?:tota(?:l|ls|le|les|al)|sum|summe|suma|somme)|zwischensumme"
    r"|gesamt\w*|ergebnis|итого|всего|итог|[合总小]计|[合小総]計|합계|소계"
)
_AGGREGATES: dict[str, Aggregate] = {  # by the pattern of the label
    rf"(?:{_TOTAL})(?: g[eé]n[eé]ral)?": np.sum,
    r"average|avg|mean|mittelwert|durchschnitt|moyenne|promedio|m[eé]dia|среднее|平均": np.mean,
    r"median|m[eé]diane|mediana": np.median,
    r"min|minimum": np.min,
    r"max|maximum": np.max,
    r"count|anzahl": len,
    r"std|sd|st(?:an)?d(?:ard)?\.? ?dev(?:iation)?": _compute_std,
}
_SUBTOTAL_LABEL = rf"(?:^|[^\pL])(?:{_TOTAL})(?:$|[^\pL])"
_LABEL_COLUMN_COUNT = 4  # a subtotal's label is in one of the first columns
_SUM_TOLERANCE = 1e-3  # relative; the cells may have been rounded
_FLOAT_TOLERANCE = 1e-9  # relative
_MIN_CONFIRMED_FRACTION = 0.75  # of the rows with a subtotal label
_MIN_ROWS_FOR_UNIQUE_LABEL = 100  # among this many rows, a real category would have recurred


def count_subtotal_labels(chunk: RowChunk) -> int:
    """Return how many runs of consecutive rows have a label such as "Total"."""
    return int(np.count_nonzero(np.diff(_find_subtotal_labels(chunk), prepend=0) > 0))


def find_subtotal_rows(chunk: RowChunk) -> np.ndarray:
    """Return the indices of labeled rows that hold the sum of the rows since the previous one."""
    label_mask = _find_subtotal_labels(chunk)
    indices = np.flatnonzero(label_mask)
    group_sizes = np.diff(indices, prepend=-1) - 1
    if not len(indices) or group_sizes.max() < 2:
        return indices[:0]
    confirmed_mask = np.zeros(len(indices), bool)
    for values in _parse_numeric_columns(chunk).values():
        data_values = np.where(label_mask, 0, np.nan_to_num(values))
        group_sums = np.diff(data_values.cumsum()[indices], prepend=0)
        sum_mask = np.isclose(values[indices], group_sums, rtol=_SUM_TOLERANCE, atol=0)
        # Zeros and ones often equal a sum by chance, so some sum must exceed each of its terms.
        group_maxima = np.maximum.reduceat(
            np.abs(data_values[: indices[-1] + 1]), indices - group_sizes
        )
        if (sum_mask & (np.abs(values[indices]) > group_maxima)).any():
            confirmed_mask |= sum_mask
    # The first group may have begun in the previous chunk. A grand total has no group of its own.
    tested_mask = (group_sizes > 0) & (confirmed_mask | (indices != indices[0]))
    if tested_mask.any() and confirmed_mask[tested_mask].mean() >= _MIN_CONFIRMED_FRACTION:
        confirmed_mask[0] |= group_sizes[0] >= _MIN_ROWS_FOR_UNIQUE_LABEL
        return indices if tested_mask.sum() > 1 else indices[confirmed_mask]
    return indices[:0]


def count_closing_summary_rows(chunk: RowChunk) -> int:
    """Return how many rows at the end of `chunk` are totals, averages or other aggregates."""
    labels: list[_SummaryLabel] = []  # from the last row upward
    for row_index in range(len(chunk) - 1, 1, -1):  # at least two rows are data
        label = _find_summary_label(chunk, row_index)
        if label is None:
            break
        labels.append(label)
    if not labels:
        return 0
    numeric_columns = _parse_numeric_columns(chunk)
    for summary_count in range(len(labels), 0, -1):
        row_index = len(chunk) - summary_count
        if _is_summary_row(chunk, numeric_columns, row_index, labels[summary_count - 1]):
            return summary_count
    return 0


def _find_subtotal_labels(chunk: RowChunk) -> np.ndarray:
    label_mask = np.zeros(len(chunk), bool)
    for column in chunk.columns[:_LABEL_COLUMN_COUNT]:
        if not column.is_numeric and _may_contain_letters(column):
            texts = column.texts.unique()
            labels = texts.filter(
                pc.match_substring_regex(texts, _SUBTOTAL_LABEL, ignore_case=True)
            )
            if len(labels):
                label_mask |= to_mask(pc.is_in(column.texts, labels))
    return label_mask


def _may_contain_letters(column: RawColumn) -> bool:
    buffers = column.get_text_buffers()
    return any(np.frombuffer(buffer, np.uint8).max() >= ord("A") for buffer in buffers)


def _find_summary_label(chunk: RowChunk, row_index: int) -> _SummaryLabel | None:
    """Return the aggregate that a row's first word names, if no other row has that word."""
    texts = [column.get_text(row_index) for column in chunk.columns[:MAX_INSPECTED_COLUMNS]]
    filled_indices = [index for index, text in enumerate(texts) if any(map(str.isalnum, text))]
    word_indices = [index for index in filled_indices if not is_numeral(texts[index])]
    if len(filled_indices) < 2 or not word_indices:
        return None
    column_index = word_indices[0]
    text = texts[column_index]
    for name_pattern, aggregate in _AGGREGATES.items():
        pattern = rf"(?:overall |weighted )?(?:{name_pattern})(?: ?\(.*\))?[.:]?"
        if re.fullmatch(pattern, text, re.IGNORECASE):
            is_unique = chunk.columns[column_index].is_in([text]).sum() == 1
            return _SummaryLabel(column_index, aggregate) if is_unique else None
    return None


def _is_summary_row(
    chunk: RowChunk, numeric_columns: dict[int, np.ndarray], row_index: int, label: _SummaryLabel
) -> bool:
    """Return whether the labeled row at `row_index` summarizes the rows above it."""
    if label.column_index in numeric_columns or row_index >= _MIN_ROWS_FOR_UNIQUE_LABEL:
        return True
    is_total = label.aggregate is np.sum
    matches = []
    for column_index, column in enumerate(chunk.columns[:MAX_INSPECTED_COLUMNS]):
        blank_mask = column.is_in([""])
        if blank_mask[row_index] and not blank_mask[:row_index].any():
            return True
        values = numeric_columns.get(column_index)
        if values is None or np.isnan(values[row_index]):
            continue
        value = values[row_index]
        values_above = values[:row_index][~np.isnan(values[:row_index])]
        if is_total and abs(value) > np.abs(values_above).max():
            return True
        # The cell may be rounded to the digits that it shows.
        decimal_count = len(re.sub(r"^[^.,]*[.,]?|\D", "", column.get_text(row_index)))
        tolerance = 0.5 * 10.0**-decimal_count + _FLOAT_TOLERANCE * abs(value)
        matches.append(abs(value - label.aggregate(values_above)) <= tolerance)
    return any(matches) if is_total else 2 * sum(matches) > len(matches)


def _parse_numeric_columns(chunk: RowChunk) -> dict[int, np.ndarray]:
    """Return the values of the columns that mostly hold numbers, by column index."""
    columns = chunk.columns[:MAX_INSPECTED_COLUMNS]
    locale = LocaleFormat(LocaleOptions(), ";", columns)  # ";" favors neither decimal mark
    results = [parse_numbers("", column, locale) for column in columns]
    return {
        index: result.values
        for index, result in enumerate(results)
        if result.valid_count > max(1, len(result.invalid_indices))
    }
