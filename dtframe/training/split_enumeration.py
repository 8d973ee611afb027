"""Listing all splits that a splitter offers, although a splitter returns only its best one.

The splitter is run repeatedly under a criterion that makes another candidate win each time. It
needs no cooperation from the splitter, and every listed condition is one that the splitter built.
"""

from typing import NamedTuple

import numpy as np

from dtframe.engine.search.column_search import ColumnSearch
from dtframe.interfaces.rows import Rows
from dtframe.interfaces.split import Split
from dtframe.models.tree.conditions import SplitConditions
from dtframe.plugin.component import Component, ComponentSpec
from dtframe.plugin.options import CriterionOptions

# A splitter's count of candidates may leave out that missing values are tried in both children.
MISSING_VALUE_DIRECTIONS = 2


class CandidateList(NamedTuple):
    """The splits that the splitters offer in some nodes.

    Attributes
    ----------
    conditions : SplitConditions
        The splits, ordered by node and then by column.
    node_indices : ndarray of shape (n_splits,)
        The node of each split.
    is_complete : bool
        False if a column had more splits than requested, so that they were subsampled.
    """

    conditions: SplitConditions
    node_indices: np.ndarray
    is_complete: bool


class SplitEnumerator:
    """Supplies the enumerating `criterion`, and runs searches that use it.

    Each row has a random key. A candidate's *signature* is the smallest fraction of the node's
    keys in one child, which is unique to its partition of the rows. In each round, the criterion
    scores a candidate by its signature and rejects those at or above the previous winner's.

    In a node with too many candidates, each round instead prefers another balance of the children.
    """

    def __init__(self, row_count: int, rng: np.random.Generator) -> None:
        self._row_keys = 1 + np.random.default_rng(0).random(row_count)
        self._rng = rng
        # The state of one round, by node.
        self._max_signatures = np.empty(0)
        self._target_fractions = np.empty(0)  # of the weight in the first child; NaN if unused
        self._best_signatures = np.empty(0)
        self._scored_counts = np.empty(0, np.int64)

        def enumerate_splits(split: Split) -> np.ndarray:
            return self._score_candidates(split)

        def get_row_keys(rows: Rows) -> np.ndarray:
            return self._row_keys[rows.index]

        options = CriterionOptions(statistics=get_row_keys, scale=lambda parents: 0.0)
        self.criterion: Component[CriterionOptions] = ComponentSpec.from_function(
            "criterion", enumerate_splits, options
        ).bind()

    def count_candidates(self, search: ColumnSearch, column: int) -> np.ndarray:
        """Return the number of candidates that a column's splitter reports in each node."""
        self._start_column(len(search.nodes))
        return self._run_round(search, column)[2]

    def list_candidates(self, search: ColumnSearch, column: int, max_count: int) -> CandidateList:
        """Return a column's splits in all nodes, in no particular order and with duplicates."""
        self._start_column(len(search.nodes))
        # A random splitter must draw the same candidates in every round.
        rng_state = self._rng.bit_generator.state
        conditions, node_indices, candidate_counts = self._run_round(search, column)
        is_subsampled = candidate_counts > max_count
        is_kept = ~is_subsampled[node_indices]
        rounds = [(conditions[np.flatnonzero(is_kept)], node_indices[is_kept])]

        max_round_count = MISSING_VALUE_DIRECTIONS * (max_count + 1)
        has_more = ~is_subsampled & (self._scored_counts > 1)
        for round_number in range(1, max_round_count):
            needs_quantile = is_subsampled & (round_number <= max_count)
            if not has_more.any() and not needs_quantile.any():
                break
            self._max_signatures = np.where(has_more, self._best_signatures, -np.inf)
            quantile = round_number / (max_count + 1)
            self._target_fractions = np.where(needs_quantile, quantile, np.nan)
            self._rng.bit_generator.state = rng_state
            conditions, node_indices, _ = self._run_round(search, column)
            rounds.append((conditions, node_indices))
            has_more &= self._scored_counts > 1
        return CandidateList(
            SplitConditions.concatenate([conditions for conditions, _ in rounds]),
            np.concatenate([node_indices for _, node_indices in rounds]),
            is_complete=not is_subsampled.any() and not has_more.any(),
        )

    def _start_column(self, node_count: int) -> None:
        self._max_signatures = np.full(node_count, np.inf)
        self._target_fractions = np.full(node_count, np.nan)

    def _run_round(
        self, search: ColumnSearch, column: int
    ) -> tuple[SplitConditions, np.ndarray, np.ndarray]:
        """Return the winning conditions, their nodes, and every node's count of candidates."""
        node_count = len(search.nodes)
        self._best_signatures = np.full(node_count, -np.inf)
        self._scored_counts = np.zeros(node_count, np.int64)
        search = search.with_columns(np.full((1, node_count), column))
        best_splits = search.find_best_splits()
        node_indices = np.flatnonzero(best_splits.scores[0] > -np.inf)
        conditions = search.build_conditions(np.zeros_like(node_indices), node_indices)
        return conditions, node_indices, best_splits.candidate_counts[0]

    def _score_candidates(self, split: Split) -> np.ndarray:
        node_indices = split.parent.node_indices
        key_sums = split.statistics[:, 0]  # (child, candidate)
        signatures = key_sums.min(axis=0) / key_sums.sum(axis=0)
        is_new = signatures < self._max_signatures[node_indices]
        scores = np.where(is_new, signatures, -np.inf)
        # The splitter's own result may carry an adjusted score, so the winner is tracked here.
        np.maximum.at(self._best_signatures, node_indices, scores)
        self._scored_counts += np.bincount(node_indices[is_new], minlength=len(self._scored_counts))

        target_fractions = self._target_fractions[node_indices]
        is_subsampled = ~np.isnan(target_fractions)
        if is_subsampled.any():
            scores = np.where(is_subsampled, -abs(split.fractions[0] - target_fractions), scores)
        return scores


def merge_candidate_lists(candidate_lists: list[CandidateList]) -> CandidateList:
    """Return the distinct splits of all lists, in an order that does not depend on the row keys."""
    conditions = SplitConditions.concatenate([part.conditions for part in candidate_lists])
    node_indices = np.concatenate([part.node_indices for part in candidate_lists])
    fields = ["column", "missing_child", "threshold", "term_start", "term_stop"]
    index_by_key = {}
    records = conditions.records[fields].tolist()
    for index, (node_index, record) in enumerate(zip(node_indices.tolist(), records, strict=True)):
        column, missing_child, threshold, term_start, term_stop = record
        terms = conditions.terms[term_start:term_stop].tobytes()
        index_by_key[node_index, column, missing_child, threshold, terms] = index
    order = np.array([index_by_key[key] for key in sorted(index_by_key)], np.int64)
    is_complete = all(part.is_complete for part in candidate_lists)
    return CandidateList(conditions[order], node_indices[order], is_complete)
