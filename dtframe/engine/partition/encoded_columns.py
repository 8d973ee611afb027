"""The sorted order and the value codes of each column, computed once per table."""

from functools import cached_property

import numpy as np

from dtframe.compilation.kernels import kernel
from dtframe.engine import tuning
from dtframe.engine.partition.value_codes import ValueCodes, encode_by_hashing
from dtframe.engine.threads import ThreadPool
from dtframe.models.ragged import lengths_to_offsets
from dtframe.models.tree.routing import flatten_values
from dtframe.tabular.table import Table

# An element of a sorted order is a row index, with this flag if its value differs from the last.
NEW_VALUE_FLAG = np.uint32(2**31)
ROW_MASK = np.uint32(2**31 - 1)
MAGNITUDE_MASK = 2**63 - 1  # all bits of a float64 except the sign
MAX_SWAPS_PER_ROW = 2  # Beyond this, a full `argsort` is faster than insertion sort.


class EncodedColumns:
    """The sorted orders, ranks and value codes of a table's columns, computed on first use.

    Folds, sweeps and forests share one instance, so they encode the table only once.
    """

    def __init__(self, table: Table) -> None:
        self.values = table.values
        self._sorted_rows: np.ndarray | None = None
        self._value_codes: ValueCodes | None = None

    def get_sorted_rows(self, thread_pool: ThreadPool | None = None) -> np.ndarray:
        """Return the flagged rows of shape (column, row) by ascending value, with NaN last."""
        if self._sorted_rows is None:
            row_count, column_count = self.values.shape
            sorted_rows = np.empty((column_count, row_count), np.uint32)
            block_width = max(1, tuning.ARGSORT_BLOCK_CELLS // row_count)

            def sort_column_range(columns: range) -> None:
                for start in columns[::block_width]:
                    block = slice(start, min(start + block_width, columns.stop))
                    argsort_columns(self.values.T[block], sorted_rows[block])

            thread_pool = thread_pool or ThreadPool()
            thread_pool.map_ranges(sort_column_range, column_count, sorted_rows.size)
            self._sorted_rows = sorted_rows
        return self._sorted_rows

    @cached_property
    def ranks(self) -> np.ndarray:
        """The number of smaller distinct values in the column, of shape (column, row)."""
        sorted_rows = self.get_sorted_rows()
        ranks = np.empty_like(sorted_rows)
        _write_ranks(sorted_rows, ranks)
        return ranks

    @cached_property
    def narrow_fraction(self) -> float:
        """The fraction of the columns that have few distinct values, estimated from a sample."""
        row_count, column_count = self.values.shape
        row_step = max(1, row_count // tuning.SAMPLED_ROW_COUNT)
        column_step = max(1, column_count // tuning.SAMPLED_COLUMN_COUNT)
        sample = np.ascontiguousarray(self.values[::row_step, ::column_step])
        _, values_by_column = _encode_narrow_columns(sample)
        return sum(values is not None for values in values_by_column) / len(values_by_column)

    def get_value_codes(self, thread_pool: ThreadPool | None = None) -> ValueCodes:
        """Return the codes of all columns. Only those with many distinct values are sorted."""
        if self._value_codes is None:
            codes, narrow_values = _encode_narrow_columns(self.values)
            wide_columns = [index for index, values in enumerate(narrow_values) if values is None]
            values_by_column = [
                np.empty(0) if values is None else values for values in narrow_values
            ]

            def encode_columns(indices: range) -> None:
                for column_index in wide_columns[indices.start : indices.stop]:
                    column = self.values[:, column_index]
                    ranks = compute_ranks(column)
                    codes[:, column_index] = ranks
                    distinct_values = np.empty(ranks.max() + 1)
                    distinct_values[ranks] = column
                    values_by_column[column_index] = distinct_values

            thread_pool = thread_pool or ThreadPool()
            thread_pool.map_ranges(
                encode_columns, len(wide_columns), len(wide_columns) * len(codes)
            )
            value_counts = np.array([len(values) for values in values_by_column])
            distinct_values = np.concatenate(values_by_column)
            offsets = lengths_to_offsets(value_counts)
            self._value_codes = ValueCodes(codes, value_counts, offsets, distinct_values)
        return self._value_codes

    @cached_property
    def has_missing_values(self) -> np.ndarray:
        """Whether each column has a missing value."""
        if not np.isnan(self.values.min()):  # One flat reduction is faster than one per column.
            return np.zeros(self.values.shape[1], bool)
        return np.isnan(self.values.min(axis=0))


def _encode_narrow_columns(values: np.ndarray) -> tuple[np.ndarray, list[np.ndarray | None]]:
    """Return codes that are set only for narrow columns, and the distinct values of those."""
    max_value_count = min(tuning.MAX_NARROW_VALUES, len(values) // tuning.MIN_NARROW_ROWS_PER_VALUE)
    codes = np.empty(values.shape, np.uint32)
    return codes, encode_by_hashing(flatten_values(values), max(max_value_count, 2), codes)


def argsort_columns(values: np.ndarray, sorted_rows: np.ndarray) -> None:
    """Write the flagged order of `values` to `sorted_rows`. Both have shape (column, row).

    Each key holds the leading bits of a value and then its row. Sorting these integers is three
    times as fast as `argsort`, and misorders only values that differ in their last bits.
    """
    filled_values = np.fmin(values, np.inf, order="C")  # NaN becomes +inf.
    row_mask = (1 << filled_values.shape[1].bit_length()) - 1
    keys = np.empty(filled_values.shape, np.int64)
    _pack_sort_keys(filled_values.view(np.int64), row_mask, keys)
    keys.sort(axis=1)
    if not _finish_sort(filled_values, keys, row_mask, sorted_rows):
        _finish_sort(filled_values, filled_values.argsort(axis=1), row_mask, sorted_rows)


def compute_ranks(values: np.ndarray) -> np.ndarray:
    """Return the number of smaller distinct values for each value; NaN is the largest."""
    sorted_rows = np.empty((1, len(values)), np.uint32)
    ranks = np.empty_like(sorted_rows)
    argsort_columns(values[None], sorted_rows)
    _write_ranks(sorted_rows, ranks)
    return ranks[0]


@kernel
def _pack_sort_keys(value_bits: np.ndarray, row_mask: int, keys: np.ndarray) -> None:
    """Write integers that order like the floats of `value_bits`, with the row in the low bits."""
    for column_index in range(len(value_bits)):
        for row in range(value_bits.shape[1]):
            magnitude = value_bits[column_index, row] & MAGNITUDE_MASK
            key = -magnitude if value_bits[column_index, row] < 0 else magnitude
            keys[column_index, row] = key & ~row_mask | row


@kernel
def _finish_sort(
    values: np.ndarray, keys: np.ndarray, row_mask: int, sorted_rows: np.ndarray
) -> bool:
    """Correct the order of nearly sorted `keys` by insertion sort, and flag the new values.

    All arrays have shape (column, row). Return False if that needs too many swaps.
    """
    row_count = values.shape[1]
    sorted_values = np.empty(row_count)
    for column_index in range(len(values)):
        column_values = values[column_index]
        rows = sorted_rows[column_index]
        for index in range(row_count):
            row = keys[column_index, index] & row_mask
            rows[index] = row
            sorted_values[index] = column_values[np.uint64(row)]

        remaining_swaps = MAX_SWAPS_PER_ROW * row_count
        for unsorted_index in range(1, row_count):
            index = unsorted_index
            while index and sorted_values[index] < sorted_values[index - 1]:
                moved_value = sorted_values[index]
                sorted_values[index] = sorted_values[index - 1]
                sorted_values[index - 1] = moved_value
                moved_row = rows[index]
                rows[index] = rows[index - 1]
                rows[index - 1] = moved_row
                index -= 1
                remaining_swaps -= 1
            if remaining_swaps < 0:
                return False

        next_values = sorted_values[1:]
        next_rows = rows[1:]
        for index in range(len(next_values)):
            is_new_value = next_values[index] != sorted_values[index]
            next_rows[index] |= NEW_VALUE_FLAG * np.uint32(is_new_value)
    return True


@kernel
def _write_ranks(sorted_rows: np.ndarray, ranks: np.ndarray) -> None:
    """Convert flagged orders to `ranks`. Both have shape (column, row)."""
    for column_index in range(len(sorted_rows)):
        rank = 0
        for flagged_row in sorted_rows[column_index]:
            rank += flagged_row >= NEW_VALUE_FLAG
            ranks[column_index, flagged_row & ROW_MASK] = rank
