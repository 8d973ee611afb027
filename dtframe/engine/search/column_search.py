"""The search of each node's candidate columns, which calls the splitters."""

import math
import sys
from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import partial
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from dtframe.compilation.kernels import kernel
from dtframe.engine import tuning
from dtframe.engine.partition.sorted_index import NodeSortedIndex
from dtframe.engine.search.best_splits import SCORE_ROUNDING
from dtframe.engine.search.condition_scoring import (
    iter_best_split_batches,
    rescore_for_comparison,
    score_conditions,
)
from dtframe.engine.search.counted_segments import CountedSegments
from dtframe.engine.search.frontier import Frontier
from dtframe.engine.search.level_scoring import LevelScorer
from dtframe.engine.search.result_buffer import SplitResultBuffer
from dtframe.engine.search.sorted_segments import SortedSegments
from dtframe.interfaces.selectors import BestSplits, CandidateColumns
from dtframe.interfaces.split import Split
from dtframe.interfaces.split_results import SplitResults
from dtframe.interfaces.splitters import Categories, CategoryGrouping
from dtframe.models.tree.conditions import SplitConditions
from dtframe.plugin.component import Component
from dtframe.plugin.contract_errors import make_contract_error


class ColumnSplitter(NamedTuple):
    """A splitter, and the columns that it handles."""

    splitter: Component
    column_mask: np.ndarray


class ColumnSearch(CandidateColumns):
    """Implements `CandidateColumns`, and stores the results of the slots searched so far.

    The segment of slot `s` and node `n` has the index `s * node_count + n`.
    """

    def __init__(
        self,
        frontier: Frontier,
        level_scorer: LevelScorer,
        sorted_index: NodeSortedIndex,
        splitters: Sequence[ColumnSplitter],
        column_indices: np.ndarray,
    ) -> None:
        self.frontier = frontier
        self.level_scorer = level_scorer
        self.sorted_index = sorted_index
        self.column_indices = column_indices
        self.table = frontier.table
        self.nodes = frontier.nodes
        self.rows = frontier.rows
        self.row_offsets = frontier.partition.offsets
        self.root_samples = frontier.root_samples
        self.root_indices = frontier.root_indices
        self.tie_tolerances = level_scorer.tie_tolerances
        self.notes = {}
        self._splitters = splitters
        self._node_count = column_indices.shape[1]
        self._results = SplitResultBuffer(column_indices.size)
        self._unsearched_mask = np.ones(column_indices.shape, bool)

    def find_best_splits(self, search_mask: np.ndarray | None = None) -> BestSplits:
        self.search_slots(search_mask)
        shape = self.column_indices.shape
        scores = self._results.scores.reshape(shape)
        gains = self._results.gains.reshape(shape)
        if search_mask is not None:
            scores = np.where(search_mask, scores, -np.inf)
            gains = np.where(search_mask, gains, -np.inf)
        return BestSplits(scores, gains, self._results.candidate_counts.reshape(shape))

    def select_best(self, scores: np.ndarray) -> np.ndarray:
        return _find_first_maximum(scores, self.tie_tolerances)

    def select_highest(self, merits: np.ndarray) -> np.ndarray:
        return _find_first_maximum(np.where(np.isnan(merits), -np.inf, merits), tolerances=0.0)

    def select_highest_splittable(
        self, merits: np.ndarray, max_searches: int | None = None
    ) -> np.ndarray:
        winning_slots = np.full(self._node_count, -1)
        all_slots = np.arange(len(merits))[:, None]
        for _ in range(max_searches or len(merits)):
            search_mask = (all_slots == self.select_highest(merits)) & (winning_slots < 0)
            if not search_mask.any():
                break
            slots = self.select_best(self.find_best_splits(search_mask).scores)
            winning_slots = np.maximum(winning_slots, slots)
            merits = np.where(search_mask, -np.inf, merits)
        return winning_slots

    def get_values(self, slot: int) -> np.ndarray:
        column_indices = self.column_indices[slot]
        if (column_indices == column_indices[0]).all():
            return self.table.values[:, column_indices[0]][self.rows.index]
        row_columns = column_indices.repeat(self.frontier.partition.lengths)
        return self.table.values[self.rows.index, row_columns]

    def argsort_rows(self, node_indices: np.ndarray, column_indices: np.ndarray) -> np.ndarray:
        row_order, _ = self.sorted_index.argsort_rows(
            node_indices, column_indices, self.row_offsets[node_indices], self.frontier.labels
        )
        return row_order

    def build_conditions(self, slots: np.ndarray, node_indices: np.ndarray) -> SplitConditions:
        return self._results.build_conditions(slots * self._node_count + node_indices)

    def iter_split_batches(
        self, slots: np.ndarray, node_indices: np.ndarray
    ) -> Iterator[tuple[np.ndarray, Split]]:
        segment_indices = slots * self._node_count + node_indices
        batches = iter_best_split_batches(
            self.frontier,
            self.level_scorer,
            self._results.build_conditions(segment_indices),
            node_indices,
            scores=self._results.scores[segment_indices],
            gains=self._results.gains[segment_indices],
            candidate_counts=self._results.candidate_counts[segment_indices],
        )
        for batch_indices, best in batches:
            yield batch_indices, best
            # The consumer may have added notes to the batch.
            for name, values in best.notes.items():
                if name not in self.notes:
                    self.notes[name] = np.full(self.column_indices.shape, np.nan)
                self.notes[name].flat[segment_indices[batch_indices]] = values

    def score_conditions(self, conditions: SplitConditions, node_indices: np.ndarray) -> np.ndarray:
        return score_conditions(self.frontier, self.level_scorer, conditions, node_indices)

    def with_rows(self, keep_mask: np.ndarray) -> ColumnSearch:
        frontier = self.frontier.with_rows(keep_mask)
        row_fractions = frontier.nodes.rows / self.nodes.rows
        weight_fractions = frontier.nodes.size / self.nodes.size
        child_limits = [
            replace(limit, rows=limit.rows * row_fractions, weight=limit.weight * weight_fractions)
            for limit in self.level_scorer.child_limits
        ]
        level_scorer = LevelScorer(
            self.level_scorer.scorer,
            frontier.make_parent_statistics(),
            child_limits,
            self.level_scorer.scores_missing_values,
        )
        sorted_index = NodeSortedIndex(
            self.sorted_index.encoded_columns,
            frontier.partition,
            self.sorted_index.thread_pool,
            self.sorted_index.is_counting,
        )
        return ColumnSearch(
            frontier, level_scorer, sorted_index, self._splitters, self.column_indices
        )

    # The methods below are not part of `CandidateColumns`.

    def with_columns(self, column_indices: np.ndarray) -> ColumnSearch:
        """Return a search of the same nodes with these (slot, node) columns and no results yet."""
        return ColumnSearch(
            self.frontier, self.level_scorer, self.sorted_index, self._splitters, column_indices
        )

    def replace_columns(self, node_indices: np.ndarray, column_indices: np.ndarray) -> None:
        """Put other columns, of shape (slot, node), in the slots of some nodes."""
        self.column_indices[:, node_indices] = column_indices
        self._unsearched_mask[:, node_indices] = True

    def make_segments(self, node_indices: np.ndarray, column_indices: np.ndarray) -> SortedSegments:
        segments_class = CountedSegments if self.sorted_index.is_counting else SortedSegments
        return segments_class(
            self.frontier, self.level_scorer, self.sorted_index, node_indices, column_indices
        )

    def get_scores(self, slots: np.ndarray, node_indices: np.ndarray) -> np.ndarray:
        """Return the stored scores of these slots, without searching."""
        return self._results.scores[slots * self._node_count + node_indices]

    def get_gains(self, slots: np.ndarray, node_indices: np.ndarray) -> np.ndarray:
        """Return the stored gains of these slots, without searching."""
        return self._results.gains[slots * self._node_count + node_indices]

    def search_slots(self, search_mask: np.ndarray | None = None) -> None:
        """Search those slots of `search_mask`, or of all, that have no result yet."""
        pending_mask = self._unsearched_mask
        if search_mask is not None:
            pending_mask = pending_mask & search_mask
        if self.sorted_index.is_counting:  # It reads all of a node's columns in one pass.
            all_indices = np.arange(pending_mask.size).reshape(pending_mask.shape)
            segment_indices = all_indices.T[pending_mask.T]
        else:
            segment_indices = pending_mask.ravel().nonzero()[0]
        if not len(segment_indices):
            return
        self._unsearched_mask.ravel()[segment_indices] = False
        if len(self._splitters) == 1:
            self._search_segments(self._splitters[0].splitter, segment_indices)
            return
        column_indices = self.column_indices.ravel()[segment_indices]
        for splitter, column_mask in self._splitters:
            handled_indices = segment_indices[column_mask[column_indices]]
            if len(handled_indices):
                self._search_segments(splitter, handled_indices)

    def _search_segments(self, splitter: Component, segment_indices: np.ndarray) -> None:
        """Run `splitter` on these segments, in chunks that bound its memory and occupy threads."""
        is_counting = self.sorted_index.is_counting
        covers_all = len(segment_indices) == self.column_indices.size and not is_counting
        node_indices = segment_indices % self._node_count
        column_indices = self.column_indices.ravel()
        if not covers_all:
            column_indices = column_indices[segment_indices]
        entry_count = int(self.frontier.partition.lengths[node_indices].sum())
        if splitter.options.sorts and not is_counting:
            self.sorted_index.prepare_reads(entry_count, self.frontier.labels)

        thread_pool = self.sorted_index.thread_pool
        thread_count = thread_pool.count_useful_threads(entry_count)
        chunks_per_thread = math.ceil(entry_count / (tuning.MAX_SPLITTER_ENTRIES * thread_count))
        chunk_count = thread_count * chunks_per_thread
        search_chunk = partial(self._call_splitter, splitter, node_indices, column_indices)
        if chunk_count > 1:
            chunks = _make_chunks(self.frontier.partition.lengths[node_indices], chunk_count)
            self.frontier.get_row_statistics("main")  # Otherwise each thread would compute them.
            chunk_results = thread_pool.map(search_chunk, chunks)
        else:
            chunks = [slice(None)]
            chunk_results = [search_chunk(chunks[0])]
        for chunk, results in zip(chunks, chunk_results, strict=True):
            self._results.write(chunk if covers_all else segment_indices[chunk], results)

    def _call_splitter(
        self,
        splitter: Component,
        node_indices: np.ndarray,
        column_indices: np.ndarray,
        chunk: slice,
    ) -> SplitResults:
        segments = self.make_segments(node_indices[chunk], column_indices[chunk])
        rng = self.level_scorer.scorer.rng
        if splitter.uses_fixture("categories"):
            results = segments.group_categories(partial(_call_category_splitter, splitter, rng))
        else:
            results = splitter(segments=segments, rng=rng)
            _validate_type(splitter, results, SplitResults)
        return rescore_for_comparison(
            self.frontier, self.level_scorer, results, segments.node_indices
        )


def make_column_search(
    frontier: Frontier,
    level_scorer: LevelScorer,
    sorted_index: NodeSortedIndex,
    splitters: Sequence[ColumnSplitter],
    slot_count: int,
    rng: np.random.Generator | None,
) -> ColumnSearch:
    """Return the search of all columns, or of `slot_count` random columns per node.

    As in scikit-learn, a node whose drawn columns have no split draws further ones. Drawn columns
    are therefore searched here already.
    """
    column_count = len(frontier.table.schema.columns)
    node_count = len(frontier.nodes)
    permutation = np.arange(column_count)
    if slot_count == column_count:
        column_indices = permutation.repeat(node_count).reshape(-1, node_count)
        return ColumnSearch(frontier, level_scorer, sorted_index, splitters, column_indices)

    assert rng is not None
    column_indices = np.empty((slot_count, node_count), np.int64)
    _draw_columns(permutation, rng.random((node_count, slot_count)), column_indices)
    search = ColumnSearch(frontier, level_scorer, sorted_index, splitters, column_indices)
    # For further columns, each node reads one shared permutation cyclically from a random offset.
    node_offsets = rng.integers(column_count, size=node_count)
    rng.shuffle(permutation)
    for start in range(0, column_count, slot_count):
        max_scores = search.find_best_splits().scores.max(axis=0)
        unsplittable_nodes = np.flatnonzero(max_scores == -np.inf)
        if not len(unsplittable_nodes):
            break
        indices = node_offsets[unsplittable_nodes] + np.arange(start, start + slot_count)[:, None]
        search.replace_columns(unsplittable_nodes, permutation[indices % column_count])
    return search


def _find_first_maximum(scores: np.ndarray, tolerances: np.ndarray | float) -> np.ndarray:
    """Return each node's first slot that ties with its maximum, or -1 if that is -inf."""
    max_scores = scores.max(axis=0)
    magnitudes = np.minimum(abs(max_scores), sys.float_info.max)
    min_tied_scores = max_scores - tolerances - SCORE_ROUNDING * magnitudes
    return np.where(max_scores > -np.inf, (scores >= min_tied_scores).argmax(axis=0), -1)


def _make_chunks(lengths: np.ndarray, chunk_count: int) -> list[slice]:
    """Return at most `chunk_count` slices of the segments with about equally many entries."""
    cumulative_lengths = lengths.cumsum()
    chunk_size = cumulative_lengths[-1] / chunk_count
    starts = cumulative_lengths.searchsorted(np.arange(chunk_count) * chunk_size, "right")
    return [slice(start, stop) for start, stop in pairwise(np.union1d(starts, [len(lengths)]))]


def _call_category_splitter(
    splitter: Component, rng: np.random.Generator | None, categories: Categories
) -> CategoryGrouping:
    grouping = splitter(categories=categories, rng=rng)
    _validate_type(splitter, grouping, CategoryGrouping)
    return grouping


def _validate_type(splitter: Component, output: object, expected_type: type) -> None:
    if not isinstance(output, expected_type):
        message = f"must return {expected_type.__name__}, not {type(output).__name__}."
        raise make_contract_error(splitter.spec, message)


@kernel
def _draw_columns(
    permutation: np.ndarray, uniforms: np.ndarray, column_indices: np.ndarray
) -> None:
    """Fill `column_indices` (slot, node) by one partial Fisher-Yates shuffle per node.

    `uniforms` has shape (node, slot).
    """
    for node_index in range(len(uniforms)):
        for slot in range(len(column_indices)):
            drawn_index = slot + np.int64(uniforms[node_index, slot] * (len(permutation) - slot))
            column_index = permutation[drawn_index]
            permutation[drawn_index] = permutation[slot]
            permutation[slot] = column_index
            column_indices[slot, node_index] = column_index
