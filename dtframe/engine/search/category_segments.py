"""The search for groupings of categories."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property, partial
from typing import Protocol

import numpy as np

from dtframe.engine import tuning
from dtframe.engine.search.level_scoring import LevelScorer
from dtframe.engine.search.result_buffer import SplitResultBuffer
from dtframe.engine.search.row_statistics import complete_child_sums
from dtframe.interfaces.group_statistics import ParentStatistics
from dtframe.interfaces.rows import Rows
from dtframe.interfaces.split import ChildStatisticsSource, Split, build_row_runs
from dtframe.interfaces.split_results import SplitResults
from dtframe.interfaces.splitters import Categories, CategoryGrouping
from dtframe.models.tree.conditions import ALL_CHILDREN, CATEGORY_SPLIT, SplitConditions

# Maps the sums (statistic, category, segment) of a slice of the segments, and that slice, to the
# sums of the left children, of shape (statistic, segment, candidate).
type LeftSummer = Callable[[np.ndarray, slice], np.ndarray]
# Maps segment indices and one candidate of each to a mask (category, segment) of the right child.
type RightMaskGetter = Callable[[np.ndarray, np.ndarray], np.ndarray]


class CategorySource(ChildStatisticsSource, Protocol):
    """One candidate per segment, with one child per category. A search strategy implements it."""

    def get_values(self) -> np.ndarray:
        """Return the value of each category, of shape (category, segment)."""

    def get_grouped_rows(
        self, segment_index: int, children: np.ndarray, child_count: int
    ) -> list[Rows]:
        """Return the rows of each child of one segment, given the child of each category."""


def group_categories(
    category_counts: np.ndarray,
    make_source: Callable[[np.ndarray, int], CategorySource],
    parent_statistics: ParentStatistics,
    parent_indices: np.ndarray,
    column_indices: np.ndarray,
    level_scorer: LevelScorer,
    category_splitter: Callable[[Categories], CategoryGrouping],
) -> SplitResults:
    """Call `category_splitter` on batches of segments with equally many distinct values.

    The arrays have one entry per segment. `make_source` takes a batch's segments and that number.
    """
    buffer = SplitResultBuffer(len(category_counts))
    max_statistic_count = parent_statistics.target.width + 1
    for category_count in np.unique(category_counts[category_counts > 1]).tolist():
        matching_indices = np.flatnonzero(category_counts == category_count)
        batch_size = max(1, tuning.MAX_CATEGORY_CELLS // (category_count * max_statistic_count))
        for start in range(0, len(matching_indices), batch_size):
            segment_indices = matching_indices[start : start + batch_size]
            categories = CategoryBatch(
                make_source(segment_indices, category_count),
                category_count,
                level_scorer,
                parent_statistics,
                parent_indices[segment_indices],
                column_indices[segment_indices],
            )
            buffer.write(segment_indices, categories.run_splitter(category_splitter))
    return buffer.to_results()


class CategoryBatch(Categories):
    """Implements `Categories` on any `CategorySource`."""

    def __init__(
        self,
        source: CategorySource,
        category_count: int,
        level_scorer: LevelScorer,
        parent_statistics: ParentStatistics,
        parent_indices: np.ndarray,
        column_indices: np.ndarray,
    ) -> None:
        self.category_count = category_count
        self.column_indices = column_indices
        self.is_criterion_convex = level_scorer.scorer.is_convex
        self.has_child_limits = bool(level_scorer.child_limits)
        self._source = source
        self._level_scorer = level_scorer
        self._parent_statistics = parent_statistics
        self._parent_indices = parent_indices.astype(np.int32)

    def __len__(self) -> int:
        return len(self.column_indices)

    @cached_property
    def values(self) -> np.ndarray:
        return self._source.get_values()

    @cached_property
    def split(self) -> Split:
        return Split(self._parent_statistics, self._parent_indices, self._source)

    @property
    def min_child_sizes(self) -> np.ndarray:
        node_indices = self._node_indices
        min_sizes = np.zeros((2, len(self)))
        for limit in self._level_scorer.child_limits:
            if not limit.only_two:
                min_rows = np.take(limit.rows, node_indices)
                min_weights = np.take(limit.weight, node_indices)
                min_sizes = np.maximum(min_sizes, [min_rows, min_weights])
        return min_sizes

    def score_multiway(self) -> CategoryGrouping:
        children = np.arange(self.category_count)[:, None].repeat(len(self), axis=1)
        return CategoryGrouping(children, self._level_scorer.score_segments(self.split))

    def score_grouping(self, children: np.ndarray) -> CategoryGrouping:
        scores = np.full(len(self), -np.inf)
        child_counts = children.max(axis=0) + 1
        for child_count in np.unique(child_counts[child_counts > 1]):
            indices = np.flatnonzero(child_counts == child_count)
            source = _GroupingSource(
                self._source, self.split, indices, children[:, indices], child_count
            )
            split = Split(self._parent_statistics, self._parent_indices[indices], source)
            scores[indices] = self._level_scorer.score_segments(split)
        return CategoryGrouping(children, scores)

    def find_best_one_vs_rest(self) -> CategoryGrouping:
        category_indices = np.arange(self.category_count)[:, None]

        def sum_left(sums: np.ndarray, segment_slice: slice) -> np.ndarray:
            return sums.swapaxes(1, 2)

        def get_right_mask(segment_indices: np.ndarray, candidates: np.ndarray) -> np.ndarray:
            return category_indices != candidates

        return self._find_best_binary(self.category_count, sum_left, get_right_mask)

    def find_best_in_order(self, order: np.ndarray) -> CategoryGrouping:
        ranks = order.argsort(axis=0)

        def sum_left(sums: np.ndarray, segment_slice: slice) -> np.ndarray:
            ordered_sums = _reorder_categories(sums, order[:-1, segment_slice])
            return ordered_sums.cumsum(axis=1).swapaxes(1, 2)

        def get_right_mask(segment_indices: np.ndarray, candidates: np.ndarray) -> np.ndarray:
            return ranks[:, segment_indices] > candidates

        return self._find_best_binary(self.category_count - 1, sum_left, get_right_mask)

    def find_best_subset(self, right_masks: np.ndarray, order: np.ndarray) -> CategoryGrouping:
        ranks = order.argsort(axis=0)
        left_indicators = np.ascontiguousarray(~right_masks.T, np.float64)

        def sum_left(sums: np.ndarray, segment_slice: slice) -> np.ndarray:
            ordered_sums = _reorder_categories(sums, order[:, segment_slice])
            return ordered_sums.swapaxes(1, 2) @ left_indicators

        def get_right_mask(segment_indices: np.ndarray, candidates: np.ndarray) -> np.ndarray:
            return right_masks[candidates, ranks[:, segment_indices]]

        return self._find_best_binary(len(right_masks), sum_left, get_right_mask)

    def choose_better(self, first: CategoryGrouping, second: CategoryGrouping) -> CategoryGrouping:
        second_wins = self._level_scorer.is_better(self._node_indices, second.scores, first.scores)
        return CategoryGrouping(
            np.where(second_wins, second.children, first.children),
            np.where(second_wins, second.scores, first.scores),
            first.candidate_counts + second.candidate_counts,
        )

    def run_splitter(
        self, category_splitter: Callable[[Categories], CategoryGrouping]
    ) -> SplitResults:
        """Return the groupings of `category_splitter` as split results."""
        grouping = category_splitter(self)
        # The results keep this object alive, but need none of the large cached sums.
        vars(self).pop("split", None)
        return SplitResults(
            grouping.scores,
            np.asarray(grouping.candidate_counts),
            partial(self._build_conditions, grouping.children),
        )

    @property
    def _node_indices(self) -> np.ndarray:
        return self._parent_statistics.node_indices[self._parent_indices]

    def _build_conditions(
        self, children: np.ndarray, segment_indices: np.ndarray
    ) -> SplitConditions:
        values = self.values[:, segment_indices].T
        children = children[:, segment_indices].T
        non_missing = ~np.isnan(values)
        return SplitConditions.from_arrays(
            CATEGORY_SPLIT,
            self.column_indices[segment_indices],
            child_count=children.max(axis=1) + 1,
            missing_child=np.where(non_missing[:, -1], ALL_CHILDREN, children[:, -1]),
            terms=np.column_stack([values[non_missing], children[non_missing]]),
            term_counts=non_missing.sum(axis=1),
        )

    def _find_best_binary(
        self, candidate_count: int, sum_left: LeftSummer, get_right_mask: RightMaskGetter
    ) -> CategoryGrouping:
        """Return the best of each segment's `candidate_count` binary groupings."""
        tracker = self._level_scorer.make_tracker(self._parent_statistics, self._parent_indices)
        statistic_count = len(self.split.get_sums("main"))
        batch_size = max(1, tuning.BATCH_CELLS // (candidate_count * statistic_count))
        for start in range(0, len(self), batch_size):
            segment_slice = slice(start, start + batch_size)
            source = _BinaryGroupingSource(
                self._source, self.split, segment_slice, candidate_count, sum_left, get_right_mask
            )
            split = Split(self._parent_statistics, source.parent_indices, source)
            scores = self._level_scorer.score_with_limits(split)
            indices = np.arange(len(scores))
            segment_stops = indices[::candidate_count] + candidate_count
            tracker.update(split, scores, indices % candidate_count, start, segment_stops)
        right_mask = get_right_mask(np.arange(len(self)), tracker.best_ids)
        children = (right_mask ^ right_mask[0]).astype(np.int64)  # The first category is child 0.
        return CategoryGrouping(children, tracker.scores, candidate_count)


def _reorder_categories(sums: np.ndarray, order: np.ndarray) -> np.ndarray:
    """Permute `sums` (statistic, category, segment) by `order` (category, segment)."""
    return sums[:, order, np.arange(order.shape[1])]


@dataclass(eq=False)
class _GroupingSource:
    """The `ChildStatisticsSource` of one grouping for each of some segments."""

    categories: CategorySource
    category_split: Split  # caches the sums of `categories`
    segment_indices: np.ndarray  # (candidate,)
    children: np.ndarray  # (category, candidate)
    child_count: int

    def compute_sums(self, kind: str) -> np.ndarray:
        category_sums = self.category_split.get_sums(kind)[:, :, self.segment_indices]
        candidate_count = len(self.segment_indices)
        bins = (self.children * candidate_count + np.arange(candidate_count)).ravel()
        bin_count = self.child_count * candidate_count
        sums = [np.bincount(bins, statistic.ravel(), bin_count) for statistic in category_sums]
        return np.reshape(sums, (-1, self.child_count, candidate_count))

    def get_child_rows(self, candidate: int, /) -> list[Rows]:
        return self.categories.get_grouped_rows(
            self.segment_indices[candidate], self.children[:, candidate], self.child_count
        )

    def get_row_runs(self) -> tuple[Rows, np.ndarray, np.ndarray]:
        return build_row_runs(self, len(self.segment_indices))


@dataclass(eq=False)
class _BinaryGroupingSource:
    """The `ChildStatisticsSource` of equally many binary groupings for a slice of the segments."""

    categories: CategorySource
    category_split: Split  # caches the sums of `categories`
    segment_slice: slice
    candidates_per_segment: int
    sum_left: LeftSummer
    get_right_mask: RightMaskGetter

    def __post_init__(self) -> None:
        segment_parents = self.category_split.parent_indices[self.segment_slice]
        self.parent_indices = segment_parents.repeat(self.candidates_per_segment)

    def compute_sums(self, kind: str) -> np.ndarray:
        category_sums = self.category_split.get_sums(kind)[:, :, self.segment_slice]
        left_sums = np.ascontiguousarray(self.sum_left(category_sums, self.segment_slice))
        left_sums = left_sums.reshape(len(left_sums), -1)
        totals = self.category_split.parent_statistics.get_sums(kind)
        return complete_child_sums(left_sums, 0, totals, self.parent_indices)

    def get_child_rows(self, candidate: int, /) -> list[Rows]:
        segment_offset, grouping_index = divmod(candidate, self.candidates_per_segment)
        segment_index = self.segment_slice.start + segment_offset
        right_mask = self.get_right_mask(np.array([segment_index]), np.array([grouping_index]))
        return self.categories.get_grouped_rows(segment_index, right_mask[:, 0], child_count=2)

    def get_row_runs(self) -> tuple[Rows, np.ndarray, np.ndarray]:
        return build_row_runs(self, len(self.parent_indices))
