"""Sets of rows as bitsets of 64-bit words, and sums of row statistics over such sets."""

from typing import Any, NamedTuple

import numpy as np
from numba import int64
from numba.extending import intrinsic, overload

import dtframe

WORD_BITS = 64
ONE = np.uint64(1)


class BitStatistics(NamedTuple):
    """The statistics of the rows that the bits of a bitset stand for.

    A stratum is a run of whole words whose rows all have the same statistics. With strata, a sum
    takes one population count per word instead of one addition per row.
    """

    values: np.ndarray  # (stratum, statistic) if `is_stratified`, else (bit, statistic)
    stratum_offsets: np.ndarray  # (stratum + 1,): the first word of each stratum
    is_stratified: bool


def count_bits(word: Any) -> int:
    """Return the number of set bits. In a kernel this is a single instruction."""
    return int(word).bit_count()


@intrinsic
def _emit_population_count(_typing_context: Any, word: Any) -> Any:
    return int64(word), lambda context, builder, signature, arguments: builder.ctpop(arguments[0])


@overload(count_bits)
def _compile_count_bits(word):  # type: ignore[no-untyped-def]
    return lambda word: _emit_population_count(word)


def pack_bits(mask: np.ndarray) -> np.ndarray:
    """Return the bitset of a boolean mask whose length is a multiple of `WORD_BITS`."""
    return np.packbits(mask, bitorder="little").view(np.uint64)


def unpack_bits(bitset: np.ndarray) -> np.ndarray:
    return np.unpackbits(bitset.view(np.uint8), bitorder="little").view(bool)


def find_distinct_splits(
    right_rows: np.ndarray, node_rows: np.ndarray, groups: np.ndarray | None = None
) -> np.ndarray:
    """Return the index of the first split of each distinct partition of a node into two children.

    `right_rows` is (split, word), a subset of `node_rows` for each split. Splits with different
    `groups` always count as distinct.
    """
    # A partition is identified by the child that lacks the node's first row.
    first_word = node_rows.nonzero()[0][0]
    first_bit = node_rows[first_word] & ~(node_rows[first_word] - ONE)
    has_first_row = right_rows[:, first_word] & first_bit != 0
    partitions = np.where(has_first_row[:, None], right_rows ^ node_rows, right_rows)
    split_indices = np.flatnonzero(partitions.any(axis=1))
    if groups is not None:
        partitions = np.column_stack([partitions, groups.astype(np.uint64)])
    key_dtype = f"V{partitions.shape[1] * partitions.itemsize}"
    keys = partitions[split_indices].view(key_dtype)[:, 0].tolist()
    first_indices: dict[bytes, int] = {}
    for key, split_index in zip(keys, split_indices.tolist(), strict=True):
        first_indices.setdefault(key, split_index)
    return np.array(list(first_indices.values()), np.int64)


@dtframe.kernel
def sum_statistics(statistics: BitStatistics, rows: np.ndarray, out: np.ndarray) -> None:
    """Write the sum of each statistic over the bitset `rows` to `out`, of shape (statistic,)."""
    values = statistics.values
    if statistics.is_stratified:
        offsets = statistics.stratum_offsets
        for statistic in range(len(out)):
            out[statistic] = 0.0
        for stratum in range(len(offsets) - 1):
            row_count = 0
            for word in range(np.uint64(offsets[stratum]), np.uint64(offsets[stratum + 1])):
                row_count += count_bits(rows[word])
            if row_count:
                for statistic in range(len(out)):
                    out[statistic] += row_count * values[stratum, statistic]
        return

    # Two statistics per pass, so that both sums stay in registers.
    for first_statistic in range(0, len(out), 2):
        second_statistic = min(first_statistic + 1, len(out) - 1)
        first_sum = 0.0
        second_sum = 0.0
        for word in range(len(rows)):
            remaining = rows[word]
            while remaining:
                bit_index = np.uint64(WORD_BITS * word + count_bits(~remaining & (remaining - ONE)))
                remaining &= remaining - ONE
                first_sum += values[bit_index, np.uint64(first_statistic)]
                second_sum += values[bit_index, np.uint64(second_statistic)]
        out[first_statistic] = first_sum
        out[second_statistic] = second_sum


@dtframe.kernel
def sum_right_children(
    statistics: BitStatistics,
    right_rows_by_word: np.ndarray,
    rows: np.ndarray,
    previous_rows: np.ndarray,
    out: np.ndarray,
) -> None:
    """Write the sums over those of `rows` that each candidate sends right.

    `right_rows_by_word` is (word, candidate) and `out` is (statistic, candidate). On entry, `out`
    holds the result for `previous_rows`. It is updated by the rows that differ if they are fewer.
    """
    values = statistics.values
    statistic_count, candidate_count = out.shape
    is_incremental = False
    if not statistics.is_stratified:
        saved_row_count = 0
        for word in range(len(rows)):
            saved_row_count += count_bits(rows[word]) - count_bits(rows[word] ^ previous_rows[word])
        is_incremental = saved_row_count > 0
    if not is_incremental:
        for statistic in range(statistic_count):
            for candidate in range(candidate_count):
                out[statistic, candidate] = 0.0

    if statistics.is_stratified:
        offsets = statistics.stratum_offsets
        row_counts = np.empty(candidate_count, np.int64)
        for stratum in range(len(offsets) - 1):
            for candidate in range(candidate_count):
                row_counts[candidate] = 0
            for word in range(np.uint64(offsets[stratum]), np.uint64(offsets[stratum + 1])):
                mask = rows[word]
                if mask:
                    for candidate in range(candidate_count):
                        right_word = right_rows_by_word[word, candidate]
                        row_counts[candidate] += count_bits(right_word & mask)
            for statistic in range(statistic_count):
                value = values[stratum, statistic]
                if value:
                    for candidate in range(candidate_count):
                        out[statistic, candidate] += value * np.int32(row_counts[candidate])
        return

    for word in range(len(rows)):
        remaining = rows[word] ^ previous_rows[word] if is_incremental else rows[word]
        while remaining:
            bit = remaining & ~(remaining - ONE)
            remaining ^= bit
            bit_index = WORD_BITS * word + count_bits(bit - ONE)
            sign = 1.0 if rows[word] & bit else -1.0
            for statistic in range(statistic_count):
                value = sign * values[bit_index, statistic]
                if value:
                    for candidate in range(candidate_count):
                        goes_right = right_rows_by_word[word, candidate] & bit
                        out[statistic, candidate] += value if goes_right else 0.0
