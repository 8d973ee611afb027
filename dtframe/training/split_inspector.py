"""Searching given nodes again, to see the best split of every column."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace

import numpy as np

from dtframe.engine.missing_values import route_missing_values
from dtframe.engine.partition.children import ChildAssignment
from dtframe.engine.partition.row_partition import RowPartition
from dtframe.engine.pending_level import PendingLevel
from dtframe.engine.search.column_search import ColumnSearch
from dtframe.engine.search.condition_scoring import iter_condition_batches
from dtframe.errors import NotApplicable
from dtframe.interfaces.root_samples import RootSamples
from dtframe.models.tree.conditions import ALL_CHILDREN, THRESHOLD_SPLIT, SplitConditions
from dtframe.training.trainer import Trainer
from dtframe.validation.diagnosis import diagnose_failures

MAX_CURVE_THRESHOLDS = 400
MAX_CURVE_CELLS = 2**23  # thresholds x rows that are scored at once, which bounds the memory


@dataclass(frozen=True, eq=False)
class RankedSplits:
    """The best splits of some segments, ordered by node and then by descending score."""

    node_indices: np.ndarray
    column_indices: np.ndarray
    scores: np.ndarray
    conditions: SplitConditions


@contextmanager
def _component_context() -> Iterator[None]:
    """Set up what growth does: no floating-point warnings, and diagnosis of a failed component."""
    with np.errstate(all="ignore"), diagnose_failures():
        yield


class SplitInspector:
    """Searches all columns in some nodes, none of which may be empty or pure.

    Parameters
    ----------
    trainer : Trainer
    partition : RowPartition
        The rows of the nodes.
    depths : ndarray of shape (node,)
    applies_stopping_rules : bool, default=True
        Whether the rules on candidates and on child sizes restrict the search.
    """

    @_component_context()
    def __init__(
        self,
        trainer: Trainer,
        partition: RowPartition,
        depths: np.ndarray,
        applies_stopping_rules: bool = True,
    ) -> None:
        self.table = trainer.table
        self.criterion = trainer.components.criterion
        self.nodes, _ = partition.compute_node_statistics(self.table, depths)
        self._partition = partition
        self._has_missing_values = trainer.encoded_columns.has_missing_values

        rules = trainer.components.stopping if applies_stopping_rules else ()
        components = replace(trainer.components, max_features=None, stopping=rules)
        self._grower = trainer.copy_with_changes(components=components).make_grower()
        _, child_limits = self._grower.stopping_rules.evaluate_node_rules(self.nodes)
        # Each node counts as a root.
        node_samples = [partition.get_sample(index) for index in range(len(depths))]
        root_samples = RootSamples(self.table, node_samples)
        pending = PendingLevel(partition, np.arange(len(depths)), depths)
        self._search = self._grower.make_column_search(
            pending, self.nodes, child_limits, root_samples
        )

    @_component_context()
    def rank_splits(
        self, max_count: int | None = None, column_index: int | None = None
    ) -> RankedSplits:
        """Return the splits of each node's `max_count` best columns, or of one given column.

        Ties are broken as during growth.
        """
        search = self._make_search()
        slots = np.arange(len(search.column_indices))[:, None]
        if column_index is not None:
            scores = search.find_best_splits(slots == column_index).scores
        else:
            try:
                scores = search.find_best_splits().scores
            except NotApplicable:
                search = self._search_columns_separately()
                scores = search.find_best_splits().scores

        columns_by_rank: list[np.ndarray] = []
        while (scores > -np.inf).any() and len(columns_by_rank) != max_count:
            columns_by_rank.append(search.select_best(scores))
            scores = np.where(slots == columns_by_rank[-1], -np.inf, scores)
        ranking = np.array(columns_by_rank, np.int64).reshape(-1, len(self.nodes)).T  # (node, rank)
        node_indices, ranks = np.nonzero(ranking >= 0)
        column_indices = ranking[node_indices, ranks]
        conditions = search.build_conditions(column_indices, node_indices)
        self._flag_missing_values(conditions, node_indices)
        scores = search.get_scores(column_indices, node_indices)
        return RankedSplits(node_indices, column_indices, scores, conditions)

    @_component_context()
    def compute_child_statistics(self, splits: RankedSplits) -> list[tuple[np.ndarray, np.ndarray]]:
        """Return each split's children as they were scored.

        That is their weights, and their (child, class) weights or (child, output) means.
        """
        statistics_by_index = {}
        batches = iter_condition_batches(
            self._search.frontier, self._search.level_scorer, splits.conditions, splits.node_indices
        )
        for split_indices, batch in batches:
            values = batch.counts if self.table.schema.target.classes else batch.means
            for candidate, split_index in enumerate(split_indices):
                statistics_by_index[split_index] = batch.sizes[:, candidate], values[..., candidate]
        return [statistics_by_index[index] for index in range(len(splits.conditions))]

    @_component_context()
    def compute_score_curve(self, column_index: int) -> tuple[np.ndarray, np.ndarray]:
        """Return thresholds of a column in the first node, the best included, and their scores."""
        values = self.table.values[self._partition.get_sample(0).rows, column_index]
        values = np.unique(values[~np.isnan(values)])
        thresholds = values[:-1] / 2 + values[1:] / 2
        best = self.rank_splits(column_index=column_index).conditions.records[:1]
        if len(thresholds) > MAX_CURVE_THRESHOLDS:
            is_threshold = (best["split_type"] == THRESHOLD_SPLIT) & np.isfinite(best["threshold"])
            indices = np.linspace(0, len(thresholds) - 1, MAX_CURVE_THRESHOLDS).astype(int)
            thresholds = np.union1d(thresholds[indices], best["threshold"][is_threshold])

        conditions = SplitConditions.from_arrays(
            THRESHOLD_SPLIT, np.full(len(thresholds), column_index), threshold=thresholds
        )
        batch_size = max(1, MAX_CURVE_CELLS // len(self._partition))
        scores = np.empty(len(thresholds))
        for start in range(0, len(thresholds), batch_size):
            indices = np.arange(start, min(start + batch_size, len(thresholds)))
            scores[indices] = self._score_binary_conditions(conditions[indices])
        return thresholds, scores

    @_component_context()
    def apply_forced_split(self, condition: SplitConditions) -> tuple[SplitConditions, float]:
        """Return the final form of a condition for the first node, and its score.

        The missing policy routes the missing values, unless the condition tests for them.
        """
        node_indices = np.zeros(1, np.int64)
        record = condition.records[0]
        if record["threshold"] == np.inf and record["missing_child"] >= 0:
            record["has_missing_values"] = True
            return condition, self._search.score_conditions(condition, node_indices)[0]
        if record["child_count"] == 2 and record["missing_child"] == ALL_CHILDREN:
            self._score_binary_conditions(condition)
        score = self._search.score_conditions(condition, node_indices)[0]
        condition, _ = route_missing_values(
            self._grower.components.missing,
            self._search.frontier,
            self._search.sorted_index,
            node_indices,
            condition,
            self._grower.rng,
        )
        return condition, score

    def _make_search(self) -> ColumnSearch:
        return self._search.with_columns(self._search.column_indices)

    def _score_binary_conditions(self, conditions: SplitConditions) -> np.ndarray:
        """Score conditions in the first node, and set `missing_child` to the better child."""
        node_indices = np.zeros(len(conditions), np.int64)
        segments = self._search.make_segments(node_indices, conditions.records["column"])
        return segments.score_conditions(conditions).scores

    def _search_columns_separately(self) -> ColumnSearch:
        """Skip the columns that the criterion rejects, as a binary one does multiway splits."""
        search = self._make_search()
        column_count = len(self.table.schema.columns)
        errors = []
        for column_index in range(column_count):
            try:
                search.search_slots(np.arange(column_count)[:, None] == column_index)
            except NotApplicable as error:
                errors.append(error)
        if len(errors) == column_count:
            raise errors[0]
        return search

    def _flag_missing_values(self, conditions: SplitConditions, node_indices: np.ndarray) -> None:
        """Set `has_missing_values` in `conditions`, as growth does."""
        indices = np.flatnonzero(self._has_missing_values[conditions.records["column"]])
        unrouted = conditions[indices]
        unrouted.records["missing_child"] = ALL_CHILDREN
        assignment = ChildAssignment(self.table, self._partition, node_indices[indices], unrouted)
        conditions.records["has_missing_values"][indices] = assignment.missing_counts > 0
