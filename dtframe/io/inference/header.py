"""Finding the first row of a table below titles and comments, and whether it is a header.

A "numeral" is a cell that looks like a number, a date or a time. Any other filled cell is a word.
"""

import re
from collections import Counter
from collections.abc import Collection, Iterator, Sequence
from itertools import pairwise

from dtframe.errors import UserError
from dtframe.io.options import ReadOptions
from dtframe.tabular.categories import strip_padding
from dtframe.tabular.column_lookup import normalize_column_name
from dtframe.tabular.messages import format_count
from dtframe.tabular.parsing.locale_format import MAX_INSPECTED_COLUMNS, MISSING_VALUE_SPELLINGS

type Row = list[str]

HEAD_ROW_COUNT = 100
_NUMERAL = re.compile(r"[-+−($€£]*[.,]?\d[\d.,:/'\sT+-]*([eE][-+]?\d+)?[%)Z€]?")
_TYPE_SAMPLE_SIZE = 15  # cells that decide whether a column holds numerals
_MIN_ROWS_FOR_RECURRENCE = 20  # among fewer rows, a category need not recur
_MARGIN_SAMPLE_SIZE = 5  # rows that locate the table's first column
_MAX_METADATA_ROWS = 10  # "key, value" rows above a table of two columns


def get_head_row_count(options: ReadOptions) -> int:
    """Return how many of a file's first rows `find_header` needs."""
    return HEAD_ROW_COUNT + (options.header_row_number or 0)


def find_header(
    records: Sequence[Sequence[str]],
    options: ReadOptions,
    expected_names: Collection[str],
    notes: list[str],
) -> tuple[int, bool]:
    """Return the index of the table's first row in `records`, and whether it is a header.

    `expected_names` are names that the header should contain, if any are known.
    """
    rows = _normalize_rows(records)
    if not any(map(any, rows)):
        raise UserError("The table is empty. It needs a header and at least one row.")
    if row_number := options.header_row_number:
        if row_number > len(rows) or not any(rows[row_number - 1]):
            raise UserError(
                f"Row {row_number} is empty, so data.header={row_number} names no columns."
            )
        return row_number - 1, True
    if options.has_header is None and expected_names:
        header_index = find_row_with_names(rows, expected_names)
        if header_index is not None:
            return header_index, True

    first_index = _find_first_row(rows)
    row_number = first_index + 1
    if skipped_count := sum(map(any, rows[:first_index])):
        notes.append(
            f"skipped {format_count(skipped_count, 'row')} above the table, "
            f"which starts at row {row_number}"
        )
    if options.has_header is not None:
        return first_index, options.has_header
    is_header = _is_header(rows[first_index], rows[first_index + 1 :])
    if is_header is None:
        raise UserError(
            f"Row {row_number} could be column names or data. Set data.header={row_number} "
            "or data.header=false."
        )
    if not is_header:
        notes.append(f"no header: the columns are x0, x1, ... (if wrong: data.header={row_number})")
    return first_index, is_header


def find_row_with_names(rows: Sequence[Row], names: Collection[str]) -> int | None:
    """Return the index of the first row that contains all `names`, or None."""
    keys = set(map(normalize_column_name, names))
    for index, row in enumerate(rows):
        if keys <= set(map(normalize_column_name, row)):
            return index
    return None


def is_certain_header(records: Sequence[Sequence[str]]) -> bool:
    """Return whether the first record has only new words, above numerals or categories."""
    row, *rows_below = _normalize_rows(records)
    columns = list(_iterate_columns(row, rows_below))
    if any(is_numeral(cell) or cell in cells_below for cell, cells_below in columns):
        return False
    if any(_flag_words_above_numerals(row, rows_below)):
        return True
    return any(_are_categories(cells_below) for _, cells_below in columns)


def is_numeral(cell: str) -> bool:
    return _NUMERAL.fullmatch(cell) is not None


def _normalize_rows(records: Sequence[Sequence[str]]) -> list[Row]:
    """Strip the cells, and give all rows the same length."""
    length = min(max(map(len, records), default=0), MAX_INSPECTED_COLUMNS)
    return [
        [strip_padding(cell) for cell in record[:length]] + [""] * (length - len(record))
        for record in records
    ]


def _are_categories(cells: list[str]) -> bool:
    """Return whether every value recurs, so that another data row would hardly add a new one."""
    return bool(cells) and min(Counter(cells).values()) > 1


def _count_filled(row: Row) -> int:
    return sum(map(bool, row))


def _count_distinct(row: Row) -> int:
    return len(set(row) - {""})


def _iterate_columns(row: Row, rows_below: Sequence[Row]) -> Iterator[tuple[str, list[str]]]:
    """Yield each non-missing cell of `row` with the non-missing cells below it."""
    rows_below = [other for other in rows_below if other != row]
    for index, cell in enumerate(row):
        if cell.lower() not in MISSING_VALUE_SPELLINGS:
            cells = [other[index] for other in rows_below]
            yield cell, [text for text in cells if text.lower() not in MISSING_VALUE_SPELLINGS]


def _flag_words_above_numerals(row: Row, rows_below: Sequence[Row]) -> list[bool]:
    """For each column that mostly holds numerals, return whether `row` has a word in it."""
    flags = []
    for cell, cells_below in _iterate_columns(row, rows_below):
        sample = cells_below[:_TYPE_SAMPLE_SIZE]
        if 2 * sum(map(is_numeral, sample)) > len(sample):
            flags.append(not is_numeral(cell))
    return flags


def _count_named_numeral_columns(rows: Sequence[Row], index: int) -> int:
    """Return the number of numeral columns below a row, or 0 unless it has a word above each."""
    flags = _flag_words_above_numerals(rows[index], rows[index + 1 :])
    return len(flags) if all(flags) else 0


def _is_header(row: Row, rows_below: Sequence[Row]) -> bool | None:
    """Return whether `row` holds column names, or None if that is ambiguous."""
    flags = _flag_words_above_numerals(row, rows_below)
    if any(flags):
        return True
    word_columns = [
        (cell, cells_below)
        for cell, cells_below in _iterate_columns(row, rows_below)
        if not is_numeral(cell)
    ]
    recurring_count = sum(cell in cells_below for cell, cells_below in word_columns)
    has_new_category = any(
        _are_categories(cells_below) and cell not in cells_below
        for cell, cells_below in word_columns
    )
    if not flags:  # no column holds numerals
        if has_new_category or 2 * recurring_count <= len(word_columns):
            return True
        return recurring_count < len(word_columns) and len(rows_below) < _MIN_ROWS_FOR_RECURRENCE
    if recurring_count:
        return False
    if _has_consecutive_integers(row):
        return True
    if not word_columns:
        return False
    return True if has_new_category else None


def _has_consecutive_integers(row: Row) -> bool:
    """Return whether the row's numerals are a run such as years, or pandas' 0, 1, 2."""
    numerals = list(filter(is_numeral, row))
    if len(numerals) <= 2 or not all(map(str.isdecimal, numerals)):
        return False
    return all(int(right) == int(left) + 1 for left, right in pairwise(numerals))


def _find_first_row(rows: Sequence[Row]) -> int:
    """Return the index of the first row that is as wide as the table, or of a header near it."""
    indices = [index for index, row in enumerate(rows) if any(row)]
    last_row = rows[indices[-1]]
    indices = [index for index in indices if not _is_comment(rows[index], last_row)] or indices
    column_count = max(_count_filled(rows[index]) for index in indices)
    first_column = min(
        list(map(bool, rows[index])).index(True) for index in indices[-_MARGIN_SAMPLE_SIZE:]
    )
    # The name of the first column may be blank, as it is for an index.
    first_index = next(
        index
        for index in indices
        if _count_filled(rows[index]) + (not rows[index][first_column]) >= column_count
    )
    header_index = _find_header_above(rows, indices, first_index, column_count)
    if header_index is None:
        header_index = _find_header_below(rows, indices, first_index, column_count)
    return first_index if header_index is None else header_index


def _find_header_above(
    rows: Sequence[Row], indices: list[int], first_index: int, column_count: int
) -> int | None:
    """Find a header that is narrower than the data rows, because some names are blank."""
    candidates = [
        index
        for index in indices
        if index < first_index
        and 2 * _count_filled(rows[index]) >= column_count > 2
        and not any(map(is_numeral, rows[index]))
    ]
    if not candidates or _count_named_numeral_columns(rows, first_index):
        return None
    row = rows[first_index]
    rows_below = rows[first_index + 1 :]
    has_recurring_word = any(
        not is_numeral(cell) and cell in cells_below
        for cell, cells_below in _iterate_columns(row, rows_below)
    )
    if not has_recurring_word and _is_header(row, rows_below):
        return None
    return max(
        candidates,
        key=lambda index: (_count_filled(rows[index]), _count_named_numeral_columns(rows, index)),
    )


def _find_header_below(
    rows: Sequence[Row], indices: list[int], first_index: int, column_count: int
) -> int | None:
    """Find a header below group names or metadata that are as wide as the table."""
    candidate_count = 1 if column_count > 2 else _MAX_METADATA_ROWS
    candidates = [index for index in indices if index > first_index][:candidate_count]
    has_group_names = _count_distinct(rows[first_index]) < column_count
    # In a wider table, a single word above numerals may be a typo in the first data row.
    min_named_count = 1 if column_count <= 3 else 2
    for index in candidates:
        follows_empty_row = not any(rows[index - 1])
        follows_group_names = has_group_names and index == candidates[0]
        if (
            (follows_empty_row or follows_group_names)
            and _count_distinct(rows[index]) == column_count
            and _count_named_numeral_columns(rows, index) >= min_named_count
        ):
            return index
    return None


def _is_comment(row: Row, last_row: Row) -> bool:
    """Return whether `row` is "#" and several words, in a table whose rows do not start so."""
    return row[0].startswith("# ") and not last_row[0].startswith("#") and row[0].count(" ") > 2
