"""Inferring the kind of a file's column from its cells, and whether it only identifies rows."""

import re
from typing import Any

import numpy as np
import pyarrow.compute as pc

from dtframe.tabular.messages import format_column_setting
from dtframe.tabular.parsing.column_parser import ColumnParser
from dtframe.tabular.parsing.dates import parse_dates
from dtframe.tabular.parsing.numbers import has_merged_integers, parse_numbers
from dtframe.tabular.parsing.parse_result import ParseResult
from dtframe.tabular.parsing.raw_column import (
    HEAD_LENGTH,
    RawColumn,
    match_pattern,
    to_mask,
    trim_padding,
)
from dtframe.tabular.schema import Column, ColumnKind

_IDENTIFIER_NAME = re.compile(
    r"(?i:(^|[\W_])(id|uuid|rowid|rownames?)$|^id[\W_]|^unnamed: ?0)|[a-z]I[dD]$"
)
_SERIAL_NUMBER_NAME = re.compile(
    r"(^|[\W_])(no|nr|num|number|n[º°]|#|row|index|idx|key|obs|case|record|serial|№)\.?$|^序号$",
    re.IGNORECASE,
)
_MIN_IDENTIFIER_CATEGORIES = 5  # fewer values may all differ by chance
_MIN_UNIQUE_FRACTION = 0.9  # of the filled cells of an identifier
_MIN_FILLED_SPARSE_IDENTIFIER = 20  # cells, in a column that is mostly blank
_MAX_SERIAL_RANGE_PER_ROW = 1.25  # serial numbers are nearly consecutive
_MAX_CODE_COUNT = 10  # this many distinct numbers may be the codes of categories
_MAX_TYPO_COUNT = 3
_MAX_TYPO_FRACTION = 0.1
_MIN_CATEGORY_FREQUENCY = 3


def infer_column(
    parser: ColumnParser, name: str, raw_column: RawColumn
) -> tuple[Column, np.ndarray]:
    """Return a training column as the kind that its cells suggest, with its values."""
    is_text_without_digits = not (
        raw_column.is_numeric
        or _contains_digit(raw_column.get_head())
        or _contains_digit(raw_column.distinct.texts)
    )
    if is_text_without_digits:
        return parser.encode_categorical(name, raw_column)

    kind: ColumnKind = "numeric"
    result = parse_numbers(name, raw_column, parser.locale)
    if len(result.invalid_indices) and len(result.invalid_indices) > result.valid_count:
        date_result = parse_dates(name, raw_column, parser.locale)
        if date_result.valid_count > result.valid_count:
            kind = "date"
            result = date_result
    if _is_categorical(parser, Column(name, kind), raw_column, result):
        return parser.encode_categorical(name, raw_column)
    error_hint = (
        f"Correct the file, or set {format_column_setting('types', name, kind)} to read such "
        f"cells as missing values, or {format_column_setting('types', name, 'categorical')} to "
        "keep them."
    )
    return parser.accept_training_result(Column(name, kind), raw_column, result, error_hint)


def is_row_identifier(column: Column, values: np.ndarray, has_blank_name: bool) -> bool:
    """Return whether a column is nearly unique text, or unique integers named like an ID."""
    if column.kind == "categorical":
        filled_count = np.count_nonzero(~np.isnan(values))
        min_filled_count = min(_MIN_UNIQUE_FRACTION * len(values), _MIN_FILLED_SPARSE_IDENTIFIER)
        min_category_count = max(_MIN_IDENTIFIER_CATEGORIES, _MIN_UNIQUE_FRACTION * filled_count)
        return bool(
            filled_count >= min_filled_count and len(column.categories) >= min_category_count
        )
    if column.kind != "numeric":
        return False
    has_identifier_name = has_blank_name or _IDENTIFIER_NAME.search(column.name)
    if not (has_identifier_name or _SERIAL_NUMBER_NAME.search(column.name)):
        return False
    if (values % 1 != 0).any() or len(np.unique(values)) < max(len(values), 2):
        return False
    return bool(has_identifier_name or np.ptp(values) < _MAX_SERIAL_RANGE_PER_ROW * len(values))


def _is_categorical(
    parser: ColumnParser, column: Column, raw_column: RawColumn, result: ParseResult
) -> bool:
    """Return whether to discard `result` and use categories. A surprising choice gets a note."""
    if np.isnan(result.values[0]) and not result.valid_count:  # the first test avoids a count
        return True
    if column.kind == "numeric" and (code := _find_zero_padded_code(raw_column, result.values)):
        parser.notes.append(
            f"{column.name} is categorical, as {code} is a code (if wrong: data.types)"
        )
        return True
    if len(result.invalid_indices) and not _are_typos(raw_column, result):
        if 2 * result.valid_count >= len(result.invalid_indices):
            invalid_cells = parser.format_invalid_cells(raw_column, result)
            parser.notes.append(
                f"{column.name} is categorical, as it has {invalid_cells} (if wrong: data.types)"
            )
        return True
    is_numeric_identifier = column.kind == "numeric" and bool(_IDENTIFIER_NAME.search(column.name))
    return is_numeric_identifier and has_merged_integers(raw_column, result.values)


def _contains_digit(texts: Any) -> bool:
    return bool(match_pattern(texts, r"\p{Nd}").any())


def _find_zero_padded_code(raw_column: RawColumn, values: np.ndarray) -> str | None:
    """Return a cell such as 007, if the column has one and holds only integers."""
    if raw_column.is_numeric or (values[:HEAD_LENGTH] % 1 > 0).any():
        return None
    texts = raw_column.texts
    if to_mask(pc.starts_with(texts, " ")).any():
        texts = trim_padding(texts)
    candidates = texts.filter(to_mask(pc.starts_with(texts, "0")) & (values >= 1))
    codes = candidates.filter(pc.match_substring_regex(candidates, r"^0\d+\s*$"))
    if not len(codes) or (values % 1 > 0).any():
        return None
    return codes[0].as_py().strip()


def _are_typos(raw_column: RawColumn, result: ParseResult) -> bool:
    """Return whether the invalid cells are errors among numbers, rather than categories."""
    invalid_column = raw_column[result.invalid_indices]
    invalid_count = len(invalid_column)
    filled_count = invalid_count + result.valid_count
    are_rare = invalid_count <= max(_MAX_TYPO_COUNT, _MAX_TYPO_FRACTION * filled_count)
    _, text_frequencies = np.unique(invalid_column.distinct.codes, return_counts=True)
    if len(np.unique(result.values[~np.isnan(result.values)])) > _MAX_CODE_COUNT:
        return are_rare or len(text_frequencies) <= _MAX_TYPO_COUNT
    if text_frequencies.min() >= _MIN_CATEGORY_FREQUENCY and _contains_digit(invalid_column.texts):
        return False  # as in 0, 1, 2, 3+
    return are_rare and invalid_count < result.valid_count
