"""Statistics and scores of explicit split conditions.

This works for every split type, but evaluates each condition on each row of its node, so it is
slower than the scans of sorted entries.
"""

from collections.abc import Iterator

import numpy as np

from dtframe.engine import tuning
from dtframe.engine.search.frontier import Frontier, make_non_missing_statistics
from dtframe.engine.search.level_scoring import LevelScorer
from dtframe.interfaces.group_statistics import ParentStatistics
from dtframe.interfaces.rows import Rows
from dtframe.interfaces.split import BestSplit, Split, build_row_runs
from dtframe.interfaces.split_results import SplitResults
from dtframe.models.ragged import lengths_to_offsets
from dtframe.models.tree.conditions import (
    CATEGORY_SPLIT,
    SOFT_SPLIT,
    THRESHOLD_SPLIT,
    SplitConditions,
)
from dtframe.models.tree.routing import evaluate_conditions, flatten_values
from dtframe.plugin.contract_errors import validate_output


def iter_condition_batches(
    frontier: Frontier,
    level_scorer: LevelScorer,
    conditions: SplitConditions,
    node_indices: np.ndarray,
) -> Iterator[tuple[np.ndarray, Split]]:
    """Yield `(condition_indices, split)` for batches of conditions with equally many children.

    A soft split counts as a threshold split. Rows that have no single child are left out.
    """
    child_counts = conditions.records["child_count"]
    for child_count in np.unique(child_counts):
        matching_indices = np.flatnonzero(child_counts == child_count)
        batch_size = max(1, tuning.CONDITION_BATCH_CELLS // (frontier.target.width * child_count))
        for start in range(0, len(matching_indices), batch_size):
            condition_indices = matching_indices[start : start + batch_size]
            batch = conditions[condition_indices]
            split_types = batch.records["split_type"]
            split_types[split_types == SOFT_SPLIT] = THRESHOLD_SPLIT
            source = _ConditionSource(frontier, batch, node_indices[condition_indices])
            yield condition_indices, source.make_split(level_scorer.node_statistics)


def iter_best_split_batches(
    frontier: Frontier,
    level_scorer: LevelScorer,
    conditions: SplitConditions,
    node_indices: np.ndarray,
    scores: np.ndarray,
    gains: np.ndarray,
    candidate_counts: np.ndarray,
) -> Iterator[tuple[np.ndarray, BestSplit]]:
    """Like `iter_condition_batches`, for the winners of a search. Arrays are per condition."""
    records = conditions.records
    split_types = records["split_type"]
    is_threshold = (split_types == THRESHOLD_SPLIT) | (split_types == SOFT_SPLIT)
    term_counts = records["term_stop"] - records["term_start"]
    category_counts = np.where(split_types == CATEGORY_SPLIT, term_counts, 0)
    for indices, split in iter_condition_batches(frontier, level_scorer, conditions, node_indices):
        best = BestSplit(
            split,
            score=scores[indices],
            gain=gains[indices],
            tried=candidate_counts[indices],
            slack=level_scorer.tie_tolerances[node_indices[indices]],
            column=records["column"][indices],
            is_cut=is_threshold[indices],
            n_levels=category_counts[indices],
        )
        yield indices, best


def score_conditions(
    frontier: Frontier,
    level_scorer: LevelScorer,
    conditions: SplitConditions,
    node_indices: np.ndarray,
) -> np.ndarray:
    """Return each condition's score in its node; -inf if it is rejected or separates no rows."""
    scores = np.full(len(node_indices), -np.inf)
    for indices, split in iter_condition_batches(frontier, level_scorer, conditions, node_indices):
        separates_rows = (split.sizes > 0).sum(axis=0) > 1
        if separates_rows.all():
            scores[indices] = level_scorer.score_segments(split)
        else:  # A criterion never receives a candidate with only one nonempty child.
            indices = indices[separates_rows]
            scores[indices] = score_conditions(
                frontier, level_scorer, conditions[indices], node_indices[indices]
            )
    return scores


def rescore_for_comparison(
    frontier: Frontier, level_scorer: LevelScorer, results: SplitResults, node_indices: np.ndarray
) -> SplitResults:
    """Apply the criterion's `compare` function, if it has one, to each segment's best split."""
    criterion = level_scorer.scorer.criterion
    compare = criterion.options.compare
    if compare is None:
        return results
    splittable_indices = np.flatnonzero(results.scores > -np.inf)
    if not len(splittable_indices):
        return results
    gains = np.full(len(node_indices), -np.inf)
    scores = np.full(len(node_indices), -np.inf)
    batches = iter_best_split_batches(
        frontier,
        level_scorer,
        results.build_conditions(splittable_indices),
        node_indices[splittable_indices],
        scores=results.scores[splittable_indices],
        gains=results.scores[splittable_indices],
        candidate_counts=results.candidate_counts[splittable_indices],
    )
    for indices, best in batches:
        output = criterion.call_option(compare, best)
        output = validate_output(criterion.spec, output, (2, len(best)), float)
        has_nan = np.isnan(output).any(axis=0)
        if has_nan.any():
            raise level_scorer.scorer.make_nan_error(best, int(has_nan.argmax()))
        gains[splittable_indices[indices]] = output[0]
        scores[splittable_indices[indices]] = output[1]
    return SplitResults(scores, results.candidate_counts, results.build_conditions, gains)


class _ConditionSource:
    """The `ChildStatisticsSource` of conditions with equally many children."""

    def __init__(
        self, frontier: Frontier, conditions: SplitConditions, node_indices: np.ndarray
    ) -> None:
        partition = frontier.partition
        flat_values = flatten_values(frontier.table.values)
        self._frontier = frontier
        self._node_indices = node_indices
        self._child_count = int(conditions.records["child_count"][0])
        self._starts = partition.offsets[node_indices]
        self._stops = partition.offsets[node_indices + 1]
        self._row_offsets = lengths_to_offsets(self._stops - self._starts)
        self._row_children = evaluate_conditions(
            conditions, flat_values, partition.rows, self._starts, self._stops
        )

    def make_split(self, node_statistics: ParentStatistics) -> Split:
        if self._row_children.min() >= 0:
            return Split(node_statistics, self._node_indices.astype(np.int32), self)
        parent_statistics = make_non_missing_statistics(
            node_statistics, self._node_indices, lambda kind: self.compute_sums(kind).sum(axis=1)
        )
        return Split(parent_statistics, np.arange(len(self._node_indices), dtype=np.int32), self)

    def compute_sums(self, kind: str) -> np.ndarray:
        return self._frontier.get_row_statistics(kind).sum_children(
            self._row_children, self._row_offsets, self._starts, self._stops, self._child_count
        )

    def get_child_rows(self, candidate: int, /) -> list[Rows]:
        rows = self._frontier.rows[self._starts[candidate] : self._stops[candidate]]
        offsets = self._row_offsets
        row_children = self._row_children[offsets[candidate] : offsets[candidate + 1]]
        return [rows[row_children == child] for child in range(self._child_count)]

    def get_row_runs(self) -> tuple[Rows, np.ndarray, np.ndarray]:
        return build_row_runs(self, len(self._starts))
