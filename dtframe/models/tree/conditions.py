"""Split conditions: the tests by which internal nodes assign rows to their children.

The split types are a closed set, so a saved tree predicts without the plugins that grew it.
"""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Literal

import numpy as np

from dtframe.models.ragged import concatenate_ranges, lengths_to_offsets

# The split types. Their numbers are part of the saved format.
LEAF = 0
"""The split type of a node without children."""
THRESHOLD_SPLIT = 1
"""Child 0 takes `value <= threshold`. A threshold of +inf separates the missing values."""
CATEGORY_SPLIT = 2
"""The terms are (category, child), sorted by category. An unlisted category counts as missing."""
INTERVAL_SPLIT = 3
"""The terms are (upper edge, child), sorted by edge. The last edge is +inf."""
OBLIQUE_SPLIT = 4
"""The terms are (column, coefficient). Child 0 takes `weighted sum <= threshold`.

The sum is missing if any of its columns is.
"""
SOFT_SPLIT = 5
"""The only term is (half width, 0).

The fraction of a row in child 0 decreases linearly from 1 at `threshold - half width` to 0 at
`threshold + half width`.
"""

ALL_CHILDREN = -1
"""In place of a child index: the row goes to every child, in proportion to their weights."""

CONDITION_DTYPE = np.dtype(
    [
        ("threshold", np.float64),
        ("column", np.int32),
        ("child_count", np.int32),
        ("missing_child", np.int32),
        ("term_start", np.int32),
        ("term_stop", np.int32),
        ("surrogate_start", np.int32),
        ("surrogate_stop", np.int32),
        ("split_type", np.uint8),
        ("is_strict", np.bool_),
        ("has_missing_values", np.bool_),
    ],
    align=True,
)
# NumPy copies opaque bytes much faster than structured records.
_OPAQUE_DTYPE = np.dtype((np.void, CONDITION_DTYPE.itemsize))

type RangeName = Literal["term", "surrogate"]  # the fields `<name>_start` and `<name>_stop`


@dataclass(frozen=True, eq=False)
class SplitConditions:
    """A sequence of split conditions, such as one for each node of a tree.

    Create it with `from_arrays`. Indexing with an integer array or a mask selects conditions.

    Attributes
    ----------
    records : structured ndarray of shape (n_conditions,)
        One record per condition, with these fields:

        - `split_type`: `THRESHOLD_SPLIT`, `CATEGORY_SPLIT`, `INTERVAL_SPLIT`, `OBLIQUE_SPLIT` or
          `SOFT_SPLIT`; 0 in a leaf.
        - `column`, `threshold`: the column index and the value that it is compared with.
        - `is_strict`: whether a value equal to a threshold or an interval edge goes to the upper
          side.
        - `child_count`: the number of children; 0 in a leaf.
        - `missing_child`: the child for a missing value that no surrogate routes, or
          `ALL_CHILDREN`.
        - `has_missing_values`: whether a training row of the node had a missing value.
        - `term_start`, `term_stop`: the condition's slice of `terms`.
        - `surrogate_start`, `surrogate_stop`: the condition's slice of `surrogates`.
    terms : ndarray of shape (n_terms, 2)
        The variable-length data of all conditions and surrogates. The split type defines the two
        columns.
    surrogates : structured ndarray of shape (n_surrogates,)
        Fallback conditions, with the same fields as `records`. For a row with a missing value,
        they are tried in order until one applies.

    Examples
    --------
    Column 0 split at 2.5 and column 3 split at 10, with missing values in the right child:

    >>> conditions = SplitConditions.from_arrays(
    ...     THRESHOLD_SPLIT, np.array([0, 3]), threshold=np.array([2.5, 10]), missing_child=1
    ... )
    >>> conditions.records["threshold"].tolist()
    [2.5, 10.0]
    """

    records: np.ndarray
    terms: np.ndarray = field(default_factory=lambda: np.empty((0, 2)))
    surrogates: np.ndarray = field(default_factory=lambda: np.empty(0, CONDITION_DTYPE))

    @classmethod
    def from_arrays(
        cls,
        split_type: np.ndarray | int,
        column: np.ndarray,
        *,
        threshold: np.ndarray | float = 0.0,
        child_count: np.ndarray | int = 2,
        missing_child: np.ndarray | int = ALL_CHILDREN,
        is_strict: bool = False,
        terms: np.ndarray | None = None,
        term_counts: np.ndarray | None = None,
    ) -> SplitConditions:
        """Create one condition for each entry of `column`. Scalars apply to all conditions.

        Parameters
        ----------
        split_type : int or ndarray of shape (n_conditions,)
            A split type, such as `THRESHOLD_SPLIT`.
        column : ndarray of shape (n_conditions,)
            The index of the column that each condition reads.
        threshold : float or ndarray of shape (n_conditions,), default=0.0
            The threshold of a threshold, oblique or soft split.
        child_count : int or ndarray of shape (n_conditions,), default=2
            The number of children.
        missing_child : int or ndarray of shape (n_conditions,), default=ALL_CHILDREN
            The child for missing values.
        is_strict : bool, default=False
            Whether a value equal to a threshold or an interval edge goes to the upper side.
        terms : ndarray of shape (n_terms, 2), optional
            The terms of all conditions, concatenated. Requires `term_counts`.
        term_counts : ndarray of shape (n_conditions,), optional
            The number of terms of each condition.

        Returns
        -------
        SplitConditions
        """
        records = np.zeros(len(column), CONDITION_DTYPE)
        records["split_type"] = split_type
        records["column"] = column
        records["threshold"] = threshold
        records["child_count"] = child_count
        records["missing_child"] = missing_child
        records["is_strict"] = is_strict
        if terms is None or term_counts is None:
            return cls(records)
        set_ranges(records, "term", term_counts)
        return cls(records, np.ascontiguousarray(terms, np.float64))

    @classmethod
    def make_leaves(cls, count: int) -> SplitConditions:
        """Create the conditions of leaves.

        Parameters
        ----------
        count : int
            The number of leaves.

        Returns
        -------
        SplitConditions
        """
        return cls(np.zeros(count, CONDITION_DTYPE))

    @classmethod
    def concatenate(cls, batches: Sequence[SplitConditions]) -> SplitConditions:
        """Concatenate conditions, together with their terms and surrogates.

        Parameters
        ----------
        batches : sequence of SplitConditions
            At least one batch. A single batch is returned without a copy.

        Returns
        -------
        SplitConditions
        """
        if len(batches) == 1:
            return batches[0]
        records = _concatenate_records([batch.records for batch in batches])
        terms = np.concatenate([batch.terms for batch in batches])
        if not len(terms) and not any(len(batch.surrogates) for batch in batches):
            return cls(records)
        surrogates = _concatenate_records([batch.surrogates for batch in batches])
        record_counts = np.array([len(batch) for batch in batches])
        surrogate_counts = np.array([len(batch.surrogates) for batch in batches])
        term_offsets = lengths_to_offsets(np.array([len(batch.terms) for batch in batches]))[:-1]
        surrogate_offsets = lengths_to_offsets(surrogate_counts)[:-1]
        _shift_ranges(records, "term", term_offsets.repeat(record_counts))
        _shift_ranges(surrogates, "term", term_offsets.repeat(surrogate_counts))
        _shift_ranges(records, "surrogate", surrogate_offsets.repeat(record_counts))
        return cls(records, terms, surrogates)

    def __len__(self) -> int:
        return len(self.records)

    def __getitem__(self, indices: np.ndarray) -> SplitConditions:
        """Copy the selected records. The result shares `terms` and `surrogates`."""
        records = self.records.view(_OPAQUE_DTYPE)[indices].view(CONDITION_DTYPE)
        return SplitConditions(records, self.terms, self.surrogates)

    def pad_with_leaves(self, indices: np.ndarray, count: int) -> SplitConditions:
        """Scatter these conditions into a longer sequence whose other entries are leaves.

        Parameters
        ----------
        indices : ndarray of shape (n_conditions,)
            The index of each condition in the result.
        count : int
            The length of the result.

        Returns
        -------
        SplitConditions
        """
        records = np.zeros(count, CONDITION_DTYPE)
        records.view(_OPAQUE_DTYPE)[indices] = self.records.view(_OPAQUE_DTYPE)
        return SplitConditions(records, self.terms, self.surrogates)

    def with_surrogates(
        self, surrogates: SplitConditions, surrogate_counts: np.ndarray
    ) -> SplitConditions:
        """Return a copy of these conditions with the given surrogates.

        Parameters
        ----------
        surrogates : SplitConditions
            The surrogates of all conditions, concatenated, each group in order of preference.
        surrogate_counts : ndarray of shape (n_conditions,)
            The number of surrogates of each condition.

        Returns
        -------
        SplitConditions
        """
        combined = SplitConditions.concatenate([self, surrogates])
        records = combined.records[: len(self)]
        set_ranges(records, "surrogate", surrogate_counts)
        return SplitConditions(records, combined.terms, combined.records[len(self) :])

    def get_terms(self, record: np.void) -> np.ndarray:
        """Return the terms of one condition or surrogate.

        Parameters
        ----------
        record : structured scalar
            An element of `records` or `surrogates`.

        Returns
        -------
        ndarray of shape (n_terms, 2)
            A view of `terms`.
        """
        return self.terms[record["term_start"] : record["term_stop"]]

    def get_surrogates(self, record: np.void) -> np.ndarray:
        """Return the surrogates of one condition, in order of preference.

        Parameters
        ----------
        record : structured scalar
            An element of `records`.

        Returns
        -------
        structured ndarray of shape (n_surrogates,)
            A view of `surrogates`.
        """
        return self.surrogates[record["surrogate_start"] : record["surrogate_stop"]]

    def compact(self) -> SplitConditions:
        """Return a copy without the terms and surrogates that no record refers to.

        Returns
        -------
        SplitConditions
            Its `terms` hold those of `records` and then those of `surrogates`, in order.
        """
        records = self.records.copy()
        surrogates = self.surrogates[_compact_ranges(records, "surrogate")]
        record_term_indices = _compact_ranges(records, "term")
        surrogate_term_indices = _compact_ranges(surrogates, "term")
        _shift_ranges(surrogates, "term", len(record_term_indices))
        terms = self.terms[np.append(record_term_indices, surrogate_term_indices)]
        return SplitConditions(records, terms, surrogates)

    def get_used_columns(self) -> np.ndarray:
        """Return the columns that any condition or surrogate reads.

        Returns
        -------
        ndarray of int
            Sorted, distinct column indices.
        """
        conditions = self.compact()
        records = np.concatenate([conditions.records, conditions.surrogates])
        oblique_records = records[records["split_type"] == OBLIQUE_SPLIT]
        oblique_columns = conditions.terms[get_range_indices(oblique_records, "term"), 0]
        split_columns = records["column"][records["split_type"] != LEAF]
        return np.union1d(split_columns, oblique_columns.astype(np.int64))


def get_range_lengths(records: np.ndarray, name: RangeName) -> np.ndarray:
    """Return the number of terms or surrogates of each record."""
    return records[name + "_stop"] - records[name + "_start"]


def get_range_indices(records: np.ndarray, name: RangeName) -> np.ndarray:
    """Return the indices of the terms or surrogates of all records, concatenated."""
    return concatenate_ranges(records[name + "_start"], get_range_lengths(records, name))


def set_ranges(records: np.ndarray, name: RangeName, lengths: np.ndarray) -> None:
    """Assign consecutive ranges of these lengths, starting at 0, to the records."""
    offsets = lengths_to_offsets(lengths)
    records[name + "_start"] = offsets[:-1]
    records[name + "_stop"] = offsets[1:]


def _shift_ranges(records: np.ndarray, name: RangeName, shifts: np.ndarray | int) -> None:
    records[name + "_start"] += shifts
    records[name + "_stop"] += shifts


def _compact_ranges(records: np.ndarray, name: RangeName) -> np.ndarray:
    """Make the ranges consecutive in place, and return the indices that they covered before."""
    lengths = get_range_lengths(records, name)
    previous_indices = concatenate_ranges(records[name + "_start"], lengths)
    set_ranges(records, name, lengths)
    return previous_indices


def _concatenate_records(arrays: Sequence[np.ndarray]) -> np.ndarray:
    return np.concatenate([array.view(_OPAQUE_DTYPE) for array in arrays]).view(CONDITION_DTYPE)
