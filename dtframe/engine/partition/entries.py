"""The packed entries of a sorted column.

An entry is one uint64 that describes one row of a `RowPartition` in one column:

     63                      36 35     28 27                       0
    +--------------------------+---------+--------------------------+
    |           rank           |  label  |         position         |
    +--------------------------+---------+--------------------------+

rank
    Increases with the row's value. Within a segment (one node and one column), two entries have
    equal ranks if and only if their values are equal. Missing values have the highest rank.
label
    The low 8 bits of the row's class index; 0 for a numeric target.
position
    The row's index in the arrays of the `RowPartition`.

Sorting entries as integers therefore sorts rows by value, and a scan finds ties and class changes
without reading the table.
"""

import numpy as np

from dtframe.errors import UserError

LABEL_SHIFT = np.uint64(28)
RANK_SHIFT = np.uint64(36)
MAX_CLASS_COUNT = 256  # the number of classes that labels can distinguish
POSITION_MASK = np.uint64(2**28 - 1)
LABEL_MASK = np.uint64(MAX_CLASS_COUNT - 1) << LABEL_SHIFT
MAX_RANK = np.uint64(2**28 - 1)
RANK_MASK = MAX_RANK << RANK_SHIFT

# numba promotes `uint64 + int` to a signed type, and a signed index costs a check for wraparound.
ONE = np.uint64(1)


def make_unranked_entries(row_count: int, labels: np.ndarray | None) -> np.ndarray:
    """Return the entry of each position with rank 0. `labels` is None for a numeric target."""
    if row_count > POSITION_MASK:
        raise UserError(f"A tree level may hold at most {POSITION_MASK:,} rows, got {row_count:,}.")
    positions = np.arange(row_count, dtype=np.uint64)
    if labels is None:
        return positions
    return positions | (labels & (MAX_CLASS_COUNT - 1)).astype(np.uint64) << LABEL_SHIFT
