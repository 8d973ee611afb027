"""Checks of splits against node-dependent splitters and the rules that no kernel enforces."""

from collections.abc import Sequence
from itertools import compress
from typing import NamedTuple

import numpy as np

import dtframe
from dtframe.builtin.learners.global_search.binarized_dataset import BinarizedDataset
from dtframe.builtin.learners.global_search.bitsets import find_distinct_splits
from dtframe.builtin.learners.global_search.candidate_families import CandidateSplit

MAX_CACHE_BYTES = 2**28
ENTRY_OVERHEAD_BYTES = 300  # of the Python objects in a cache entry


class NodeCandidates(NamedTuple):
    """Candidates that give both children of one node at least one row."""

    splits: list[CandidateSplit]
    right_rows: np.ndarray  # (split, word): the node's rows that go right


class SplitChecker:
    """Tells where a split is *admissible*: offered by its splitter and refused by no rule.

    `enforced_limits` names the size limits that the search enforces itself. With built-in
    splitters and no other rule, `is_active` is False and every candidate is admissible.
    A node is a bitset of rows and a depth.
    """

    def __init__(self, dataset: BinarizedDataset, enforced_limits: Sequence[str]) -> None:
        self._dataset = dataset
        self._enumerator = dataset.enumerator
        self._constraints = dataset.enumerator.constraints
        other_rules = self._constraints.get_other_rules(enforced_limits)
        self._has_node_rules = any(not rule.uses_fixture("tree") for rule in other_rules)
        self._has_tree_rules = any(rule.uses_fixture("tree") for rule in other_rules)
        self.is_active = self._has_node_rules or bool(self._enumerator.node_dependent_columns)

        self._max_cache_size = MAX_CACHE_BYTES // (dataset.all_rows.nbytes + ENTRY_OVERHEAD_BYTES)
        self._right_rows_cache: dict[CandidateSplit, np.ndarray] = {}
        # Never evicted: a component that draws random numbers would not repeat its result.
        self._offered_splits: dict[tuple[bytes, int, int], list[CandidateSplit]] = {}
        self._checked_splits: dict[tuple[bytes, int, int], CandidateSplit | None] = {}

    def check_split(
        self, node_rows: np.ndarray, depth: int, candidate: int
    ) -> CandidateSplit | None:
        """Return a candidate of the dataset as the splitter offers it here; None if inadmissible.

        The result partitions the node as the candidate does, but its threshold may differ.
        """
        if not self.is_active:
            return self._dataset.candidates[candidate]
        key = (node_rows.tobytes(), depth, candidate)
        if key not in self._checked_splits:
            (self._checked_splits[key],) = self._find_admissible_splits(
                node_rows, depth, [candidate]
            )
        return self._checked_splits[key]

    def compute_admissible_mask(self, node_rows: np.ndarray, depth: int) -> np.ndarray:
        """Return whether each candidate of the dataset is admissible in a node."""
        if not self.is_active:
            return np.ones(self._dataset.candidate_count, bool)
        splits = self._find_admissible_splits(
            node_rows, depth, range(self._dataset.candidate_count)
        )
        return np.array([split is not None for split in splits], bool)

    def list_candidates(self, nodes: Sequence[np.ndarray], depth: int) -> list[NodeCandidates]:
        """Return the candidates of each node, one for each column and partition.

        They are the dataset's and those of the node-dependent splitters. No rule is applied.
        """
        dataset = self._dataset
        columns = self._enumerator.node_dependent_columns
        offered_by_node: list[list[CandidateSplit]] = [[] for _ in nodes]
        if columns:
            samples = [dataset.get_sample(node_rows) for node_rows in nodes]
            offered_by_node = self._enumerator.list_node_candidates(samples, depth, columns)
        results = []
        for node_rows, offered in zip(nodes, offered_by_node, strict=True):
            splits = [*dataset.candidates, *offered]
            right_rows = np.vstack([dataset.right_rows, *map(self._get_right_rows, offered)])
            right_rows &= node_rows
            offered_columns = np.array([split.column for split in offered], np.int64)
            split_columns = np.append(dataset.candidate_columns, offered_columns)
            indices = find_distinct_splits(right_rows, node_rows, split_columns)
            results.append(NodeCandidates([splits[i] for i in indices], right_rows[indices]))
        return results

    def find_refused(
        self, node_rows: np.ndarray, depth: int, splits: Sequence[CandidateSplit]
    ) -> np.ndarray:
        """Return whether a stopping rule refuses each of these splits of one node."""
        if not self._has_node_rules or not splits:
            return np.zeros(len(splits), bool)
        sample = self._dataset.get_sample(node_rows)
        return self._constraints.find_refused(sample, depth, self._make_conditions(splits, sample))

    def apply_tree_rules(self, tree: dtframe.Tree) -> dtframe.Tree:
        """Return the tree without the splits that a rule on `tree` refuses."""
        return self._constraints.apply_tree_rules(tree) if self._has_tree_rules else tree

    def _find_admissible_splits(
        self, node_rows: np.ndarray, depth: int, candidates: Sequence[int]
    ) -> list[CandidateSplit | None]:
        """Return the result of `check_split` for each of `candidates`."""
        columns = self._dataset.candidate_columns[list(candidates)]
        offered = self._get_offered_partitions(node_rows, depth, set(columns.tolist()))
        splits = [self._match_candidate(node_rows, index, offered) for index in candidates]
        matched = [split for split in splits if split is not None]
        refused_mask = self.find_refused(node_rows, depth, matched)
        refused = set(compress(matched, refused_mask))
        return [None if split in refused else split for split in splits]

    def _get_offered_partitions(
        self, node_rows: np.ndarray, depth: int, columns: set[int]
    ) -> dict[tuple[int, bytes], CandidateSplit]:
        """Return the node's splits of any node-dependent `columns`, by column and right child."""
        node_key = node_rows.tobytes()
        columns = columns.intersection(self._enumerator.node_dependent_columns)
        new_columns = [
            column
            for column in sorted(columns)
            if (node_key, depth, column) not in self._offered_splits
        ]
        if new_columns:
            sample = self._dataset.get_sample(node_rows)
            (splits,) = self._enumerator.list_node_candidates([sample], depth, new_columns)
            for column in new_columns:
                column_splits = [split for split in splits if split.column == column]
                self._offered_splits[node_key, depth, column] = column_splits
        return {
            (column, (node_rows & self._get_right_rows(split)).tobytes()): split
            for column in columns
            for split in self._offered_splits[node_key, depth, column]
        }

    def _match_candidate(
        self,
        node_rows: np.ndarray,
        candidate: int,
        offered: dict[tuple[int, bytes], CandidateSplit],
    ) -> CandidateSplit | None:
        """Return the offered split that partitions the node as `candidate` does, if any."""
        split = self._dataset.candidates[candidate]
        right_rows = node_rows & self._dataset.right_rows[candidate]
        left_rows = node_rows ^ right_rows
        if not right_rows.any() or not left_rows.any():
            return None
        if split.column not in self._enumerator.node_dependent_columns:
            return split
        match = offered.get((split.column, right_rows.tobytes()))
        if match is None and split.threshold is None:
            # The two subsets of a split by categories may be offered in either order.
            mirrored = offered.get((split.column, left_rows.tobytes()))
            if mirrored is not None and mirrored.threshold is None:
                return split
        return match

    def _get_right_rows(self, split: CandidateSplit) -> np.ndarray:
        if split not in self._right_rows_cache:
            if len(self._right_rows_cache) >= self._max_cache_size:
                self._right_rows_cache.clear()
            (self._right_rows_cache[split],) = self._dataset.compute_right_rows([split])
        return self._right_rows_cache[split]

    def _make_conditions(
        self, splits: Sequence[CandidateSplit], sample: dtframe.Sample
    ) -> dtframe.SplitConditions:
        """Return conditions that route the rows of `sample` as `splits` do."""
        values = self._dataset.rows.table.values
        categories: dict[int, list[float]] = {}
        terms: list[tuple[float, bool]] = []
        term_counts = np.zeros(len(splits), np.int64)
        for index, split in enumerate(splits):
            if split.threshold is not None:
                continue
            if split.column not in categories:
                distinct_values = np.unique(values[sample.rows, split.column])
                categories[split.column] = distinct_values[~np.isnan(distinct_values)].tolist()
            node_categories = categories[split.column]
            terms += [(code, code in split.right_categories) for code in node_categories]
            term_counts[index] = len(node_categories)
        is_categorical = [split.threshold is None for split in splits]
        conditions = dtframe.SplitConditions.from_arrays(
            np.where(is_categorical, dtframe.CATEGORY_SPLIT, dtframe.THRESHOLD_SPLIT),
            np.array([split.column for split in splits]),
            threshold=np.array([split.threshold or 0.0 for split in splits]),
            missing_child=np.array([split.missing_goes_right for split in splits]),
            terms=np.array(terms, np.float64).reshape(-1, 2),
            term_counts=term_counts,
        )
        conditions.records["is_strict"] = [split.is_strict for split in splits]
        return conditions
