"""The implementation of `Segments` on histograms."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from typing import NoReturn

import numpy as np

from dtframe.compilation.kernels import kernel
from dtframe.engine import tuning
from dtframe.engine.search.category_segments import group_categories
from dtframe.engine.search.scan.histogram_scan import (
    CountedSource,
    RowOrderNeeded,
    SegmentCodes,
    scan_histograms,
)
from dtframe.engine.search.scan.histograms import (
    LOWER_CODE_MASK,
    UPPER_CODE_SHIFT,
    CountedThresholds,
)
from dtframe.engine.search.sorted_segments import SortedSegments
from dtframe.interfaces.group_statistics import Parent
from dtframe.interfaces.split_results import SplitResults
from dtframe.interfaces.splitters import BestThresholds, Categories, CategoryGrouping
from dtframe.models.tree.conditions import ALL_CHILDREN


class CountedBestThresholds(BestThresholds):
    """Its `positions` are the candidate identifiers of `histograms`."""


class CountedSegments(SortedSegments):
    """Implements `Segments` by counting. Missing values, if any, must be assigned to a child.

    What needs the rows in order falls back on `SortedSegments`, which ends counting for the trees.
    """

    @property
    def parent(self) -> Parent:
        return Parent(self._level_scorer.node_statistics, self.node_indices)

    @cached_property
    def missing_counts(self) -> np.ndarray:
        counts = np.zeros(len(self), np.int32)
        if self._column_has_missing.any():
            value_codes = self._segment_codes.value_codes
            _count_highest_code(
                value_codes.codes,
                value_codes.value_counts,
                self._partition.rows,
                self._partition.offsets,
                self.node_indices,
                self.column_indices,
                np.flatnonzero(self._column_has_missing[self.column_indices]),
                counts,
            )
        return counts

    def find_best_thresholds(self, min_child_weight: np.ndarray | None = None) -> BestThresholds:
        # Next to a negligible row, a threshold that sorted order skips can tie with a class edge.
        uses_class_edges = self._level_scorer.scorer.is_convex and self._frontier.target.classes
        if uses_class_edges and self._partition.has_negligible_weights:
            return super().find_best_thresholds(min_child_weight)
        try:
            right = self._scan(scan_histograms, self._segment_codes, min_child_weight)
            missing_children = np.full(len(self), ALL_CHILDREN, np.int32)
            thresholds = CountedBestThresholds(
                right.scores, right.candidate_counts, right.best_ids, missing_children
            )
            if self._column_has_missing.any() and self.missing_counts.any():
                indices = np.flatnonzero(self.missing_counts)
                segments = self._segment_codes.take(indices, is_missing_first=True)
                min_weights = None if min_child_weight is None else min_child_weight[indices]
                left = self._scan(scan_histograms, segments, min_weights)
                self._choose_missing_side(thresholds, indices, left.scores, left.best_ids)
        except RowOrderNeeded:
            return super().find_best_thresholds(min_child_weight)
        return thresholds

    def get_adjacent_values(
        self, thresholds: BestThresholds, segment_indices: np.ndarray
    ) -> tuple[np.ndarray, np.ndarray]:
        if not isinstance(thresholds, CountedBestThresholds):
            return super().get_adjacent_values(thresholds, segment_indices)
        value_codes = self._segment_codes.value_codes
        ids = np.maximum(thresholds.positions[segment_indices], 0)
        column_indices = self.column_indices[segment_indices]
        lower_values = value_codes.get_values(column_indices, ids & LOWER_CODE_MASK)
        upper_values = value_codes.get_values(column_indices, ids >> UPPER_CODE_SHIFT)
        return lower_values, upper_values

    def group_categories(
        self, category_splitter: Callable[[Categories], CategoryGrouping]
    ) -> SplitResults:
        segments = self._segment_codes
        counter = segments.make_counter()
        if counter.max_bin_count * self._frontier.target.width > tuning.MAX_HISTOGRAM_CELLS:
            return super().group_categories(category_splitter)
        (thresholds,) = counter.iter_thresholds(counter.max_bin_count)
        category_counts = np.diff(thresholds.segment_stops, prepend=0) + 1

        def make_source(segment_indices: np.ndarray, category_count: int) -> _CountedCategories:
            steps = np.arange(1 - category_count, 0)[:, None]
            candidate_indices = thresholds.segment_stops[segment_indices] + steps
            return _CountedCategories(segments.take(segment_indices), thresholds, candidate_indices)

        try:
            return group_categories(
                category_counts,
                make_source,
                segments.parent_statistics,
                segments.parent_indices,
                self.column_indices,
                self._level_scorer,
                category_splitter,
            )
        except RowOrderNeeded:
            return super().group_categories(category_splitter)

    @cached_property
    def _segment_codes(self) -> SegmentCodes:
        return SegmentCodes(
            self._frontier,
            self._sorted_index.encoded_columns.get_value_codes(),
            self._level_scorer.node_statistics,
            self.node_indices,
            self.column_indices,
        )


@dataclass(eq=False)
class _CountedCategories(CountedSource):
    """The `CategorySource` of counted segments. A category lies between two adjacent candidates."""

    segments: SegmentCodes
    thresholds: CountedThresholds
    candidate_indices: np.ndarray  # (category - 1, segment)

    def compute_sums(self, kind: str) -> np.ndarray:
        left_sums = self.thresholds.get_left_sums(kind).take(self.candidate_indices, axis=1)
        sums = np.empty((len(left_sums), left_sums.shape[1] + 1, left_sums.shape[2]))
        sums[:, :-1] = left_sums
        sums[:, -1] = self.segments.parent_statistics.get_sums(kind)[
            :, self.segments.parent_indices
        ]
        sums[:, 1:] -= left_sums
        return sums

    def get_values(self) -> np.ndarray:
        ids = self.thresholds.ids[self.candidate_indices]
        codes = np.concatenate([ids[:1] & LOWER_CODE_MASK, ids >> UPPER_CODE_SHIFT])
        return self.segments.value_codes.get_values(self.segments.column_indices, codes)

    def get_grouped_rows(
        self, segment_index: int, children: np.ndarray, child_count: int
    ) -> NoReturn:
        raise RowOrderNeeded


@kernel
def _count_highest_code(
    codes: np.ndarray,
    value_counts: np.ndarray,
    rows: np.ndarray,
    offsets: np.ndarray,
    node_indices: np.ndarray,
    column_indices: np.ndarray,
    segment_indices: np.ndarray,
    counts: np.ndarray,
) -> None:
    """Count the rows with their column's highest code in each of these segments."""
    for segment_index in segment_indices:
        column = np.uint64(column_indices[segment_index])
        node_index = node_indices[segment_index]
        highest_code = value_counts[column] - 1
        count = 0
        for row in rows[offsets[node_index] : offsets[node_index + 1]]:
            count += codes[np.uint64(row), column] == highest_code
        counts[segment_index] = count
