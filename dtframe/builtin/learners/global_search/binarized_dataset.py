"""A sample as a matrix of bits: which rows each candidate split sends to the right child.

A leaf's *objective* is the weight that it classifies correctly, or the sum of squares that its
mean explains. The searches maximize it, which is the same as minimizing the error.
"""

from collections.abc import Sequence
from dataclasses import replace
from functools import cached_property

import numpy as np

import dtframe
from dtframe.builtin.learners.global_search.bitsets import (
    WORD_BITS,
    BitStatistics,
    pack_bits,
    sum_right_children,
    sum_statistics,
    unpack_bits,
)
from dtframe.builtin.learners.global_search.candidate_enumeration import CandidateEnumerator
from dtframe.builtin.learners.global_search.candidate_families import CandidateSplit, PreorderSplits
from dtframe.builtin.splitters.threshold import compute_midpoints

# Indices into the statistics of `make_sized_statistics`.
ROW_COUNT = 0
WEIGHT = 1
FIRST_TARGET = 2  # from here on, the weight of each class or the sum of each output

PADDING = -1  # the row index of a bit that only fills a word


class BinarizedDataset:
    """The rows of a sample as bits, and one bitset for each of `candidates`.

    Attributes
    ----------
    all_rows : ndarray of shape (word,)
        The bitset of the whole sample.
    right_rows : ndarray of shape (candidate, word)
        The rows that each candidate sends right.
    candidate_columns : ndarray of shape (candidate,)
        The column of each candidate, in ascending order.
    group_offsets : ndarray of shape (group + 1,)
        Where each group starts. A group is the candidates of one column, if it has any.
    """

    def __init__(
        self, enumerator: CandidateEnumerator, candidates: Sequence[CandidateSplit]
    ) -> None:
        self.enumerator = enumerator
        self.trainer = enumerator.constraints.trainer
        self.rows = enumerator.rows
        self.target = self.rows.table.schema.target
        self.candidates = candidates
        self.candidate_columns = np.array([split.column for split in candidates], np.int64)
        column_count = len(self.rows.table.schema.columns)
        column_changes = np.diff(self.candidate_columns, prepend=-1, append=column_count)
        self.group_offsets = np.flatnonzero(column_changes)

        strata = self._find_strata()
        self._is_stratified = strata is not None
        if strata is None:
            strata = np.zeros(len(self.rows), np.int64)
        self._stratum_offsets, self._bit_rows = _assign_bits(strata)
        self.all_rows = pack_bits(self._bit_rows != PADDING)
        self.right_rows = self.compute_right_rows(candidates)

    @property
    def candidate_count(self) -> int:
        return len(self.candidates)

    @cached_property
    def weight_unit(self) -> float:
        """The weight of one case: 1 if all weights are integers, else the mean weight."""
        weights = self.rows.weights
        return 1.0 if (weights == np.rint(weights)).all() else float(weights.mean())

    @cached_property
    def weights(self) -> np.ndarray:
        """(row,): the weights in multiples of `weight_unit`."""
        return self.rows.weights / self.weight_unit

    @cached_property
    def targets(self) -> np.ndarray:
        """(row, output): one-hot classes, or centered outputs with a mean variance of 1."""
        y = self.rows.y
        if self.target.classes:
            return np.eye(self.target.width)[y]
        centered = y - y[0]  # so that a constant target is exactly zero
        centered = centered - np.average(centered, axis=0, weights=self.weights)
        centered /= abs(centered).max() or 1
        variance = np.average((centered**2).mean(axis=1), weights=self.weights)
        return centered / (np.sqrt(variance) or 1)

    @cached_property
    def objective_targets(self) -> np.ndarray:
        """(row, output): `targets`, or with costs what each prediction saves against the worst."""
        if self.target.costs is None:
            return self.targets
        costs = np.array(self.target.costs)
        savings = (costs.max(axis=1, keepdims=True) - costs) / (costs.max() or 1)
        return savings[self.rows.y]

    def make_statistics(self, row_values: np.ndarray) -> BitStatistics:
        """Return the (row, statistic) values times the row weights."""
        return self._arrange_by_bit(row_values * self.weights[:, None])

    def make_sized_statistics(self, row_values: np.ndarray) -> BitStatistics:
        """Like `make_statistics`, preceded by `ROW_COUNT` and `WEIGHT`."""
        weighted_values = row_values * self.weights[:, None]
        row_counts = np.ones(len(self.rows))
        return self._arrange_by_bit(np.column_stack([row_counts, self.weights, weighted_values]))

    def make_objective_statistics(self) -> BitStatistics:
        """Return `objective_targets`, preceded by the weight if the target is numeric."""
        if self.target.classes:
            return self.make_statistics(self.objective_targets)
        ones = np.ones(len(self.rows))
        return self.make_statistics(np.column_stack([ones, self.objective_targets]))

    def make_perfect_statistics(self) -> BitStatistics:
        """Return one statistic: each row's objective if it is predicted without error."""
        if self.target.classes:
            return self.make_statistics(self.objective_targets.max(axis=1, keepdims=True))
        return self.make_statistics((self.objective_targets**2).sum(axis=1, keepdims=True))

    def sum_rows(self, statistics: BitStatistics, node_rows: np.ndarray) -> np.ndarray:
        """Return the (statistic,) sums over a bitset."""
        sums = np.empty(statistics.values.shape[1])
        sum_statistics(statistics, node_rows, sums)
        return sums

    def sum_right_children(self, statistics: BitStatistics, node_rows: np.ndarray) -> np.ndarray:
        """Return the (candidate, statistic) sums over the right children of a node."""
        sums = np.empty((statistics.values.shape[1], self.candidate_count))
        no_rows = np.zeros_like(node_rows)
        sum_right_children(statistics, self._right_rows_by_word, node_rows, no_rows, sums)
        return sums.T

    def compute_right_rows(self, splits: Sequence[CandidateSplit]) -> np.ndarray:
        """Return the (split, word) bitsets of the rows that each split sends right."""
        right_rows = np.empty((len(splits), len(self.all_rows)), np.uint64)
        column = None
        for index, split in enumerate(splits):
            if split.column != column:
                column = split.column
                values = self.rows.values[:, column][self._bit_rows]
            right_rows[index] = pack_bits(split.compute_right_mask(values))
        right_rows &= self.all_rows
        return right_rows

    def get_sample(self, node_rows: np.ndarray) -> dtframe.Sample:
        """Return the rows of a bitset, in the order of the whole sample."""
        return self.rows.sample[np.sort(self._bit_rows[unpack_bits(node_rows)])]

    def make_condition(
        self, split: CandidateSplit, node_rows: np.ndarray
    ) -> dtframe.SplitConditions:
        """Return a split as the engine would store it for this node.

        It lists only the node's categories, and a declared threshold moves midway between the
        node's values. If the node has no missing value, one goes to the heavier child.
        """
        row_indices = self._bit_rows[unpack_bits(node_rows)]
        values = self.rows.values[:, split.column][row_indices]
        right_mask = split.compute_right_mask(values)
        missing_mask = np.isnan(values)
        columns = np.array([split.column])
        if split.threshold is None:
            categories = np.unique(values[~missing_mask])
            condition = dtframe.SplitConditions.from_arrays(
                dtframe.CATEGORY_SPLIT,
                columns,
                terms=np.column_stack([categories, split.compute_right_mask(categories)]),
                term_counts=np.array([len(categories)]),
            )
        else:
            threshold = split.threshold
            if split.column not in self.enumerator.node_dependent_columns:
                left_values = values[~missing_mask & ~right_mask]
                right_values = values[~missing_mask & right_mask]
                threshold = _center_threshold(threshold, left_values, right_values)
            condition = dtframe.SplitConditions.from_arrays(
                dtframe.THRESHOLD_SPLIT, columns, threshold=threshold, is_strict=split.is_strict
            )

        missing_goes_right = split.missing_goes_right
        if not missing_mask.any():
            weights = self.weights[row_indices]
            left_weight = weights[~right_mask].sum()
            missing_goes_right = weights[right_mask].sum() > left_weight * (
                1 + dtframe.TIE_TOLERANCE
            )
        condition.records["missing_child"] = missing_goes_right
        condition.records["has_missing_values"] = missing_mask.any()
        return condition

    def build_tree(self, splits: PreorderSplits, leaf_reason: str) -> dtframe.Tree:
        """Return the tree of these splits, with node statistics but without fitted leaves."""
        pending = [(self.all_rows, 0)]
        nodes = []
        for split in splits:
            node_rows, depth = pending.pop()
            if split is None:
                nodes.append((depth, dtframe.SplitConditions.make_leaves(1)))
                continue
            nodes.append((depth, self.make_condition(split, node_rows)))
            right_rows = node_rows & self.compute_right_rows([split])[0]
            pending.append((right_rows, depth + 1))
            pending.append((node_rows ^ right_rows, depth + 1))
        nodes.sort(key=lambda node: node[0])  # preorder to level order
        conditions = dtframe.SplitConditions.concatenate([condition for _, condition in nodes])
        tree = self.trainer.build_unfitted_tree(conditions, self.rows.sample)
        return replace(
            tree,
            gain=_compute_variance_gains(tree),
            reason=tree.is_leaf.astype(np.int64),
            reasons=("", leaf_reason),
        )

    def describe_candidates(self) -> str:
        """Return a phrase for the summary of a search."""
        if self.enumerator.is_complete:
            return f"all {self.candidate_count:,} candidate splits"
        if self.enumerator.node_dependent_columns:
            return f"{self.candidate_count:,} candidate splits (from a sample of nodes)"
        max_cuts = self.enumerator.max_cuts
        return f"{self.candidate_count:,} candidate splits (subsampled to max_cuts={max_cuts})"

    @cached_property
    def _right_rows_by_word(self) -> np.ndarray:
        return np.ascontiguousarray(self.right_rows.T)

    def _find_strata(self) -> np.ndarray | None:
        """Number the combinations of class and weight; None if they would waste too many bits."""
        if not self.target.classes:
            return None
        _, weight_ranks = np.unique(self.rows.weights, return_inverse=True)
        keys = weight_ranks * self.target.width + self.rows.y
        distinct_keys, strata = np.unique(keys, return_inverse=True)
        if len(distinct_keys) > self.target.width + len(self.rows) // WORD_BITS:
            return None
        return strata

    def _arrange_by_bit(self, row_values: np.ndarray) -> BitStatistics:
        # Quantized values add without rounding, so sums can be subtracted and ignore row order.
        quantized = dtframe.quantize_statistics(row_values)
        row_indices = self._bit_rows
        if self._is_stratified:
            row_indices = row_indices[WORD_BITS * self._stratum_offsets[:-1]]
        values = np.ascontiguousarray(quantized[row_indices])
        return BitStatistics(values, self._stratum_offsets, self._is_stratified)


def _assign_bits(strata: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Give each row a bit, so that each stratum starts at a word boundary.

    Return the first word of each stratum, and the row of each bit.
    """
    row_counts = np.bincount(strata)
    word_counts = (row_counts + WORD_BITS - 1) // WORD_BITS
    stratum_offsets = np.append(0, word_counts.cumsum())
    first_rows = row_counts.cumsum() - row_counts
    paddings = WORD_BITS * stratum_offsets[:-1] - first_rows
    bit_rows = np.full(WORD_BITS * stratum_offsets[-1], PADDING)
    bit_rows[np.arange(len(strata)) + paddings.repeat(row_counts)] = strata.argsort(kind="stable")
    return stratum_offsets, bit_rows


def _center_threshold(threshold: float, left_values: np.ndarray, right_values: np.ndarray) -> float:
    if not len(left_values):
        return threshold
    if not len(right_values):
        return np.inf  # only missing values go right
    return compute_midpoints(left_values.max(keepdims=True), right_values.min(keepdims=True))[0]


def _compute_variance_gains(tree: dtframe.Tree) -> np.ndarray:
    """Return each node's decrease in variance, which for classes is Gini impurity."""
    parents = tree.parent[1:]
    squared_shifts = ((tree.means[:, 1:] - tree.means[:, parents]) ** 2).sum(axis=0)
    return np.bincount(parents, tree.size[1:] * squared_shifts, len(tree)) / tree.size
