"""The candidate splits of a search, taken from whichever splitters the user chose.

A splitter that declares `candidates` has the same candidates in every node, so they are listed
once. Any other splitter is *node-dependent*: the engine runs it on each node in question.
"""

from collections.abc import Sequence
from dataclasses import replace
from functools import cached_property
from typing import Literal

import numpy as np

import dtframe
from dtframe.builtin.learners.global_search.candidate_families import (
    MIN_KEPT_CATEGORIES,
    CandidateFamily,
    CandidateSplit,
)

MaxCuts = dtframe.Count | Literal["all"] | None

ALL_CUTS = 2**40
MIN_CUTS = 3  # per column, however many columns there are
MAX_NODE_CUTS = 64  # per node-dependent column, unless `max_cuts` is set; each costs a search
# The size of the (candidate, row) bit matrix.
DEFAULT_MATRIX_BITS = 2**30
MAX_MATRIX_BITS = 2**33
MIN_BITS_PER_CANDIDATE = 4096  # stands for the Python objects of a candidate
# The nodes from which node-dependent candidates are collected for a fixed list.
SAMPLED_LEVELS = 2
SAMPLED_SPLITS_PER_LEVEL = 32
SAMPLED_GREEDY_DEPTH = 6


class CandidateEnumerator:
    """Lists the candidates of every column, subsampled to `max_cuts` per column.

    If `max_cuts` is None, it is chosen so that a node has about `target_count` candidates.
    `is_complete` is False once a candidate has been omitted.
    """

    def __init__(
        self, constraints: dtframe.SplitConstraints, max_cuts: MaxCuts, target_count: float
    ) -> None:
        self.constraints = constraints
        self.rows = dtframe.Rows(constraints.trainer.table, constraints.sample)
        self._target_count = min(target_count, DEFAULT_MATRIX_BITS / len(self.rows))
        self._families: list[CandidateFamily] = []
        self.node_dependent_columns: list[int] = []
        is_target_constant = (self.rows.y == self.rows.y[0]).all()
        if not is_target_constant:
            for column, family_name in enumerate(constraints.candidate_families):
                if family_name is None:
                    self.node_dependent_columns.append(column)
                else:
                    self._families.append(CandidateFamily(self.rows, column, family_name))

        if max_cuts is None:
            self.max_cuts = self._choose_max_cuts()
            self._max_node_cuts = min(self.max_cuts, MAX_NODE_CUTS)
        else:
            self.max_cuts = ALL_CUTS if max_cuts == "all" else max_cuts
            self._max_node_cuts = self.max_cuts
        self.is_complete = all(family.is_complete(self.max_cuts) for family in self._families)

    def list_declared_candidates(self) -> list[CandidateSplit]:
        """Return the candidates of the columns that are not node-dependent, column by column."""
        count = sum(min(family.candidate_count, self.max_cuts) for family in self._families)
        if count * max(len(self.rows), MIN_BITS_PER_CANDIDATE) > MAX_MATRIX_BITS:
            raise dtframe.UserError(
                f"{count:,} candidate splits on {len(self.rows):,} rows are too many to search. "
                "Set a lower max_cuts, or use fewer rows or columns."
            )
        return [
            candidate
            for family in self._families
            for candidate in family.list_candidates(self.max_cuts)
        ]

    def list_fixed_candidates(self) -> list[CandidateSplit]:
        """Return one list for all nodes, column by column.

        Node-dependent columns contribute their candidates in the root, in a sample of the nodes
        below it, and in the greedy tree. `SplitChecker` tells where each one is valid.
        """
        declared = self.list_declared_candidates()
        if not self.node_dependent_columns:
            return declared
        self.is_complete = False
        sampled = self._sample_node_candidates(declared)
        sampled += [
            split
            for split in list_tree_splits(self.grow_greedy_tree(SAMPLED_GREEDY_DEPTH))
            if split.column in self.node_dependent_columns
        ]
        # Neighbors in the list are similar splits, which the random searches rely on.
        sampled.sort(key=lambda split: (split.missing_goes_right, split.threshold or 0.0))
        return merge_candidates(declared, sampled)

    def list_node_candidates(
        self, samples: Sequence[dtframe.Sample], depth: int, columns: Sequence[int]
    ) -> list[list[CandidateSplit]]:
        """Return the candidates of node-dependent `columns` in each of these nodes."""
        max_counts = {column: self._get_max_node_count(column) for column in columns}
        listing = self.constraints.list_candidates(samples, depth, max_counts)
        self.is_complete &= listing.is_complete
        conditions = listing.conditions
        self._require_binary_splits(conditions)
        candidates: list[list[CandidateSplit]] = [[] for _ in samples]
        for node_index, record in zip(listing.node_indices, conditions.records, strict=True):
            candidates[node_index] += self._convert_record(conditions, record)
        return candidates

    def grow_greedy_tree(self, max_depth: int) -> dtframe.Tree:
        """Return the unpruned tree that the engine grows with the user's components."""
        trainer = self.constraints.trainer
        task = trainer.table.schema.target.task
        depth_rules = dtframe.resolve(task, stopping={"max_depth": max_depth}).stopping
        stopping = (*trainer.components.stopping, *depth_rules)
        components = replace(trainer.components, stopping=stopping)
        (tree,) = trainer.copy_with_changes(components=components).grow([self.rows.sample])
        self._require_binary_splits(tree.conditions[np.flatnonzero(~tree.is_leaf)])
        return tree

    @cached_property
    def _has_missing_values(self) -> np.ndarray:
        return np.isnan(self.rows.values).any(axis=0)

    def _choose_max_cuts(self) -> int:
        """Return the largest count per column that keeps the total within the target."""
        counts = [family.candidate_count for family in self._families]
        multipliers = [1 + family.has_missing_values for family in self._families]
        for column in self.node_dependent_columns:
            counts.append(self.constraints.count_candidates(column))
            multipliers.append(1 + self._has_missing_values[column])

        low = MIN_CUTS
        high = max(MIN_CUTS, int(self._target_count))
        while low < high:
            middle = (low + high + 1) // 2
            if np.minimum(counts, middle) @ multipliers <= self._target_count:
                low = middle
            else:
                high = middle - 1
        return low

    def _get_max_node_count(self, column: int) -> int:
        if self.rows.table.schema.columns[column].kind == "categorical":
            return max(self._max_node_cuts, MIN_KEPT_CATEGORIES)
        return self._max_node_cuts

    def _sample_node_candidates(self, declared: list[CandidateSplit]) -> list[CandidateSplit]:
        """Return the node-dependent candidates of the root and of some nodes on each next level."""
        sampled: dict[CandidateSplit, None] = {}
        declared = _subsample_evenly(declared, SAMPLED_SPLITS_PER_LEVEL)
        samples = [self.rows.sample]
        for depth in range(SAMPLED_LEVELS + 1):
            by_node = self.list_node_candidates(samples, depth, self.node_dependent_columns)
            splits: list[tuple[dtframe.Sample, CandidateSplit]] = []
            for sample, candidates in zip(samples, by_node, strict=True):
                if len(sampled) < self._target_count:
                    sampled |= dict.fromkeys(candidates)
                splits += [(sample, candidate) for candidate in (*candidates, *declared)]
            samples = [
                child
                for sample, candidate in _subsample_evenly(splits, SAMPLED_SPLITS_PER_LEVEL)
                for child in self._split_sample(sample, candidate)
            ]
            if not samples:
                break
        return list(sampled)

    def _split_sample(self, sample: dtframe.Sample, split: CandidateSplit) -> list[dtframe.Sample]:
        """Return the samples of the two children, or none if either would be empty."""
        right_mask = split.compute_right_mask(self.rows.table.values[sample.rows, split.column])
        if right_mask.all() or not right_mask.any():
            return []
        return [sample[~right_mask], sample[right_mask]]

    def _convert_record(
        self, conditions: dtframe.SplitConditions, record: np.void
    ) -> list[CandidateSplit]:
        """Return a splitter's condition; twice if it leaves the child of missing values open."""
        column = int(record["column"])
        missing_child = record["missing_child"]
        split = CandidateSplit.from_record(conditions, record, missing_goes_right=False)
        if missing_child == 0:
            return [split]
        if missing_child == dtframe.ALL_CHILDREN and not self._has_missing_values[column]:
            return [split]
        missing_right = split._replace(missing_goes_right=True)
        if split.threshold is None:
            # A category that the condition does not list is routed as a missing value.
            category_count = len(self.rows.table.schema.columns[column].categories)
            listed = conditions.get_terms(record)[:, 0].tolist()
            unlisted = frozenset(range(category_count)).difference(listed)
            right_categories = split.right_categories | unlisted
            missing_right = missing_right._replace(right_categories=right_categories)
        return [missing_right] if missing_child == 1 else [split, missing_right]

    def _require_binary_splits(self, conditions: dtframe.SplitConditions) -> None:
        records = conditions.records
        supported_types = [dtframe.THRESHOLD_SPLIT, dtframe.CATEGORY_SPLIT]
        is_supported = np.isin(records["split_type"], supported_types)
        is_supported &= records["child_count"] == 2
        if is_supported.all():
            return
        record = records[is_supported.argmin()]
        if record["child_count"] != 2:
            description = f"a split with {record['child_count']} children"
        else:
            description = {
                dtframe.INTERVAL_SPLIT: "a split by intervals",
                dtframe.OBLIQUE_SPLIT: "an oblique split",
                dtframe.SOFT_SPLIT: "a soft split",
            }[int(record["split_type"])]
        trainer = self.constraints.trainer
        splitter = self.constraints.splitters[record["column"]]
        column_name = trainer.table.schema.columns[record["column"]].name
        raise dtframe.NotApplicable(
            f"{trainer.components.learner.label} requires binary splits of one column, by a "
            f"threshold or by categories. The splitter {splitter.name!r} returned {description} "
            f"for column {column_name!r}."
        )


def list_tree_splits(tree: dtframe.Tree) -> list[CandidateSplit]:
    """Return the splits of a binary tree."""
    return [
        CandidateSplit.from_record(
            tree.conditions,
            record,
            missing_goes_right=bool(record["missing_child"] and record["has_missing_values"]),
        )
        for record in tree.conditions.records[~tree.is_leaf]
    ]


def merge_candidates(
    first: Sequence[CandidateSplit], second: Sequence[CandidateSplit]
) -> list[CandidateSplit]:
    """Return the distinct candidates of both lists, column by column."""
    return sorted(dict.fromkeys([*first, *second]), key=lambda split: split.column)


def _subsample_evenly[T](items: list[T], target_count: int) -> list[T]:
    return items[:: max(1, len(items) // target_count)]
