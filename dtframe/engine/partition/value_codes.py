"""Each column as the ranks of its distinct values, which the counting search uses as bins."""

from dataclasses import dataclass

import numpy as np

from dtframe.compilation.kernels import kernel
from dtframe.models.tree.routing import FlatValues

HASH_MULTIPLIER = np.uint64(0x9E3779B97F4A7C15)  # 2**64 divided by the golden ratio
HASH_SLOTS_PER_VALUE = 4
TOO_MANY_VALUES = -1


@dataclass(frozen=True, eq=False)
class ValueCodes:
    """A table whose values are replaced by their ranks among the column's distinct values.

    The value of a cell is `distinct_values[offsets[column] + codes[row, column]]`. Missing values
    have the column's highest code.
    """

    codes: np.ndarray  # (row, column), uint32
    value_counts: np.ndarray  # (column,)
    offsets: np.ndarray  # (column + 1,)
    distinct_values: np.ndarray

    def get_values(self, column_indices: np.ndarray, codes: np.ndarray) -> np.ndarray:
        return self.distinct_values[self.offsets[column_indices] + codes]


def encode_by_hashing(
    flat_values: FlatValues, max_value_count: int, codes: np.ndarray
) -> list[np.ndarray | None]:
    """Fill `codes` (row, column) for the columns with at most `max_value_count` distinct values.

    Return each column's sorted distinct values, or None if it has too many. Such a column is
    abandoned at the first value beyond the limit, so it costs almost nothing.
    """
    slot_bits = (HASH_SLOTS_PER_VALUE * max_value_count).bit_length()
    slots = np.empty(1 << slot_bits, np.int32)
    first_seen_values = np.empty(max_value_count)
    first_seen_codes = np.empty(len(codes), np.int32)
    values_by_column: list[np.ndarray | None] = []
    for column_index in range(codes.shape[1]):
        value_count = _factorize_column(
            flat_values, column_index, slot_bits, slots, first_seen_values, first_seen_codes
        )
        if value_count == TOO_MANY_VALUES:
            values_by_column.append(None)
            continue
        order = first_seen_values[:value_count].argsort()
        _write_sorted_codes(first_seen_codes, order, column_index, slots, codes)
        values_by_column.append(first_seen_values[order])
    return values_by_column


@kernel
def _factorize_column(
    flat_values: FlatValues,
    column_index: int,
    slot_bits: int,
    slots: np.ndarray,
    distinct_values: np.ndarray,
    codes: np.ndarray,
) -> int:
    """Number a column's values in order of first occurrence; return their count.

    `slots` is scratch memory for a hash table with linear probing.
    """
    data, row_stride, column_stride = flat_values
    distinct_bits = distinct_values.view(np.uint64)
    shift = np.uint64(64 - slot_bits)
    slot_mask = np.uint64(len(slots) - 1)
    for slot in range(len(slots)):
        slots[slot] = -1
    value_count = 0
    for row in range(len(codes)):
        value = data[np.uint64(row * row_stride + column_index * column_stride)]
        value = np.nan if np.isnan(value) else value + 0.0  # one bit pattern for NaN, and for zero
        bits = np.float64(value).view(np.uint64)
        slot_index = (bits ^ bits >> np.uint64(32)) * HASH_MULTIPLIER >> shift
        code = slots[slot_index]
        while code >= 0 and distinct_bits[np.uint64(code)] != bits:
            slot_index = (slot_index + np.uint64(1)) & slot_mask
            code = slots[slot_index]
        if code < 0:
            if value_count == len(distinct_values):
                return TOO_MANY_VALUES
            code = value_count
            slots[slot_index] = code
            distinct_bits[code] = bits
            value_count += 1
        codes[row] = code
    return value_count


@kernel
def _write_sorted_codes(
    first_seen_codes: np.ndarray,
    order: np.ndarray,
    column_index: int,
    ranks: np.ndarray,
    codes: np.ndarray,
) -> None:
    """Write one column of `codes`. `order` sorts the first-seen codes; `ranks` is scratch."""
    for rank in range(len(order)):
        ranks[order[rank]] = rank
    for row in range(len(first_seen_codes)):
        codes[row, column_index] = ranks[np.uint64(first_seen_codes[row])]
