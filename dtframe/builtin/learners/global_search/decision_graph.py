"""Decision graphs by minimum message length (Oliver 1993).

Message lengths are in nats until they are reported.
"""

from dataclasses import dataclass, field
from enum import Enum
from heapq import heappop, heappush
from itertools import count
from math import lgamma, log
from typing import NamedTuple

import numpy as np

import dtframe
from dtframe.builtin.learners.global_search.binarized_dataset import (
    FIRST_TARGET,
    ROW_COUNT,
    BinarizedDataset,
)
from dtframe.builtin.learners.global_search.candidate_enumeration import (
    CandidateEnumerator,
    MaxCuts,
)
from dtframe.builtin.learners.global_search.constraints import (
    NO_PRUNER,
    UNUSED_ROLES,
    SizeLimits,
    get_size_limits,
    make_constraints,
    reject_tree_rules,
)
from dtframe.builtin.learners.global_search.marginal_likelihood import (
    compute_log_marginal_likelihoods,
)
from dtframe.builtin.learners.global_search.split_checker import SplitChecker

ENFORCED_LIMITS = ("max_depth", "min_samples_leaf")
TARGET_CANDIDATE_COUNT = 1_000
PRIOR_COUNT = 0.5  # of each class in a leaf
LOOKAHEAD_COLUMN_COUNT = 20
MIN_SAVING = 1e-9
UNLIMITED_STEPS = 2**62
NO_SPLIT = -1
NATS_PER_BIT = log(2)


@dtframe.learner(tasks="classification", ignores=(*UNUSED_ROLES, "leaf"), prefers=NO_PRUNER)
def decision_graph(
    trainer: dtframe.Trainer,
    sample: dtframe.Sample,
    joins: bool = True,
    max_cuts: MaxCuts = None,
    steps: dtframe.Count = 10_000,
    time_limit: dtframe.Positive | None = None,
) -> dtframe.Graph:
    """A tree whose branches may join, grown to minimize the length of a message.

    The message encodes the graph, and then the classes of the training rows.

    Parameters
    ----------
    joins : bool
        Whether leaves may be joined. Without joins, the result is the tree under the same code.
    max_cuts : int, "all" or None
        The maximum number of candidate splits per column. None aims at 1,000 in total.
    steps : int
        The maximum number of steps. A step splits a leaf, joins two leaves, or does both.
    time_limit : float or None
        The maximum duration of the search, in seconds.
    """
    constraints = make_constraints(trainer, sample)
    reject_tree_rules(constraints, ENFORCED_LIMITS)
    limits = get_size_limits(constraints)
    with dtframe.Budget("Splits and joins", steps, time_limit) as budget:
        enumerator = CandidateEnumerator(constraints, max_cuts, TARGET_CANDIDATE_COUNT)
        dataset = BinarizedDataset(enumerator, enumerator.list_fixed_candidates())
        checker = SplitChecker(dataset, ENFORCED_LIMITS)
        best = GraphGrower(dataset, checker, limits)
        best.grow(budget, [Operation.SPLIT])
        # A tree need not state its number of joins.
        join_count_length = compute_join_count_length(0)
        tree_bits = (best.message_length - join_count_length) / NATS_PER_BIT
        message_bits = tree_bits
        summary = f"A message of {tree_bits:,.1f} bits"
        if joins:
            # An early join can prevent better splits, so the finished tree's leaves are joined too.
            joined_early = GraphGrower(dataset, checker, limits)
            joined_early.grow(budget, list(Operation))
            best.grow(budget, list(Operation))
            best = min(best, joined_early, key=lambda grower: grower.message_length)
            message_bits = best.message_length / NATS_PER_BIT
            summary = f"A message of {message_bits:,.1f} bits, against the tree's {tree_bits:,.1f}"
        return budget.finalize_model(
            best.build_graph(),
            f"{summary}, over {dataset.describe_candidates()}.",
            message_bits=float(message_bits),
            tree_message_bits=float(tree_bits),
            n_joins=best.join_count,
        )


def compute_join_count_length(join_count: int) -> float:
    return log((join_count + 1) * (join_count + 2))


def compute_structure_length(split_count: int, join_count: int) -> float:
    """Return the message length of a graph's shape.

    It encodes the number of joins; one tree for the root and one for each join, at a bit per node;
    and which terminal nodes of these trees are joined, in which pairs.
    """
    terminal_count = split_count + join_count + 1
    unjoined_count = terminal_count - 2 * join_count
    pairing_length = (
        lgamma(terminal_count + 1)
        - lgamma(unjoined_count + 1)
        - lgamma(join_count + 1)
        - join_count * NATS_PER_BIT
    )
    tree_length = (split_count + terminal_count) * NATS_PER_BIT
    return compute_join_count_length(join_count) + tree_length + pairing_length


class Operation(Enum):
    """A change to the graph. Its value is the number of splits and of joins that it adds."""

    SPLIT = (1, 0)
    JOIN = (0, 1)
    JOIN_AND_SPLIT = (1, 1)


@dataclass(eq=False)
class Node:
    """A node of a growing graph."""

    rows: np.ndarray  # (word,)
    depth: int  # of the longest path from the root
    sums: np.ndarray  # (statistic,)
    right_sums: np.ndarray  # (candidate, statistic); emptied when the node stops being a leaf
    label_length: float  # of its rows' classes, if it is a leaf
    admissible_mask: np.ndarray | None = None  # (candidate,); None if the node cannot be split
    best_candidate: int = 0
    best_saving: float = -np.inf  # before the change in structure length
    incoming_branches: list[tuple[Node, int]] = field(default_factory=list)  # (parent, its child)
    candidate: int = NO_SPLIT
    is_leaf: bool = True
    has_looked_ahead: bool = False


class Proposal(NamedTuple):
    """An entry of a priority queue: join `leaves` if there are two, then split by `candidate`."""

    length_change: float  # before the change in structure length
    sequence_number: int  # breaks ties
    leaves: list[Node]
    candidate: int


class GraphGrower:
    """Grows a graph greedily, by the operation that shortens the message most."""

    def __init__(
        self, dataset: BinarizedDataset, checker: SplitChecker, limits: SizeLimits
    ) -> None:
        self._dataset = dataset
        self._checker = checker
        self._limits = limits
        self._statistics = dataset.make_sized_statistics(dataset.targets)
        # A split is encoded as its column, and then as one of that column's candidates.
        group_sizes = np.diff(dataset.group_offsets)
        self._split_lengths = np.log(len(group_sizes) * group_sizes).repeat(group_sizes)
        self._queues: dict[Operation, list[Proposal]] = {}
        self._sequence_numbers = count()

        root = self._make_node(dataset.all_rows, 0)
        self._inner_nodes: list[Node] = []
        self._leaves = [root]
        self.join_count = 0
        self.message_length = root.label_length + compute_structure_length(0, 0)

    def grow(self, budget: dtframe.Budget, operations: list[Operation]) -> None:
        """Apply the best of these operations until none shortens the message."""
        if not self._dataset.candidate_count:
            return
        self._queues = {operation: [] for operation in operations}
        for index, leaf in enumerate(self._leaves):
            self._propose_operations(leaf, self._leaves[:index])
        for _ in budget.iterate_batches(UNLIMITED_STEPS, max_batch_size=1):
            proposal = self._get_best_proposal() or self._look_ahead(budget)
            if proposal is None:
                break
            self._apply_proposal(proposal)

    def build_graph(self) -> dtframe.Graph:
        nodes = sorted(self._inner_nodes + self._leaves, key=lambda node: node.depth)
        node_indices = {node: index for index, node in enumerate(nodes)}
        children = np.zeros((len(nodes), 2), np.int64)
        conditions = []
        for node in nodes:
            for parent, child in node.incoming_branches:
                children[node_indices[parent], child] = node_indices[node]
            if node.is_leaf:
                conditions.append(dtframe.SplitConditions.make_leaves(1))
                continue
            split = self._checker.check_split(node.rows, node.depth, node.candidate)
            assert split is not None, "only admissible splits are applied"
            conditions.append(self._dataset.make_condition(split, node.rows))
        rows = self._dataset.rows
        return dtframe.Graph.from_sample(
            rows.table, rows.sample, dtframe.SplitConditions.concatenate(conditions), children
        )

    def _make_node(self, rows: np.ndarray, depth: int) -> Node:
        sums = self._dataset.sum_rows(self._statistics, rows)
        right_sums = self._dataset.sum_right_children(self._statistics, rows)
        node = Node(rows, depth, sums, right_sums, float(_compute_label_lengths(sums)))
        is_pure = np.count_nonzero(sums[FIRST_TARGET:]) <= 1
        if len(right_sums) and depth < self._limits.max_depth and not is_pure:
            node.admissible_mask = self._checker.compute_admissible_mask(rows, depth)
            savings = node.label_length - self._compute_child_lengths(sums, right_sums)
            savings -= self._split_lengths
            savings[~node.admissible_mask] = -np.inf
            node.best_candidate = int(savings.argmax())
            node.best_saving = savings.max()
        return node

    def _make_children(self, node: Node, candidate: int) -> list[Node]:
        right_rows = node.rows & self._dataset.right_rows[candidate]
        left_rows = node.rows ^ right_rows
        return [self._make_node(rows, node.depth + 1) for rows in (left_rows, right_rows)]

    def _compute_child_lengths(self, sums: np.ndarray, right_sums: np.ndarray) -> np.ndarray:
        """Return the label length of both children of each split; inf if one is too small."""
        left_sums = sums - right_sums
        min_row_counts = np.minimum(right_sums[:, ROW_COUNT], left_sums[:, ROW_COUNT])
        is_valid = min_row_counts >= self._limits.min_samples_leaf
        lengths = np.full(len(right_sums), np.inf)
        lengths[is_valid] = _compute_label_lengths(right_sums[is_valid])
        lengths[is_valid] += _compute_label_lengths(left_sums[is_valid])
        return lengths

    def _compute_structure_change(self, operation: Operation) -> float:
        added_splits, added_joins = operation.value
        split_count = len(self._inner_nodes)
        new_length = compute_structure_length(
            split_count + added_splits, self.join_count + added_joins
        )
        return new_length - compute_structure_length(split_count, self.join_count)

    def _enqueue(
        self, operation: Operation, saving: float, leaves: list[Node], candidate: int
    ) -> None:
        if saving > 0:
            proposal = Proposal(-saving, next(self._sequence_numbers), leaves, candidate)
            heappush(self._queues[operation], proposal)

    def _propose_operations(self, leaf: Node, other_leaves: list[Node]) -> None:
        """Queue a leaf's best split, and its joins: alone, or with either leaf's best split."""
        self._enqueue(Operation.SPLIT, leaf.best_saving, [leaf], leaf.best_candidate)
        if Operation.JOIN not in self._queues:
            return
        # Joining siblings would only undo their parent's split.
        parents = {parent for parent, _ in leaf.incoming_branches}
        partners = [
            other
            for other in other_leaves
            if parents.isdisjoint(parent for parent, _ in other.incoming_branches)
        ]
        if not partners:
            return
        joined_sums = leaf.sums + np.array([partner.sums for partner in partners])
        separate_lengths = leaf.label_length + np.array([other.label_length for other in partners])
        join_savings = separate_lengths - _compute_label_lengths(joined_sums)
        for partner, saving in zip(partners, join_savings.tolist(), strict=True):
            self._enqueue(Operation.JOIN, saving, [partner, leaf], NO_SPLIT)

        leaf_candidates = [leaf.best_candidate] * len(partners)
        partner_candidates = [partner.best_candidate for partner in partners]
        for candidates in leaf_candidates, partner_candidates:
            partner_right_sums = [
                partner.right_sums[candidate]
                for partner, candidate in zip(partners, candidates, strict=True)
            ]
            right_sums = leaf.right_sums[candidates] + np.array(partner_right_sums)
            savings = separate_lengths - self._compute_child_lengths(joined_sums, right_sums)
            savings -= self._split_lengths[candidates]
            for index in np.flatnonzero(savings > 0):
                leaves = [partners[index], leaf]
                if max(leaf.depth, partners[index].depth) < self._limits.max_depth:
                    self._enqueue(
                        Operation.JOIN_AND_SPLIT, savings[index], leaves, candidates[index]
                    )

    def _get_best_proposal(self) -> Proposal | None:
        """Return the queued proposal that shortens the message most, if any does."""
        best_proposal = None
        best_saving = MIN_SAVING
        for operation, queue in self._queues.items():
            while queue and not self._is_applicable(queue[0]):
                heappop(queue)
            if not queue:
                continue
            saving = -queue[0].length_change - self._compute_structure_change(operation)
            if saving > best_saving:
                best_proposal = queue[0]
                best_saving = saving
        return best_proposal

    def _is_applicable(self, proposal: Proposal) -> bool:
        if not all(node.is_leaf for node in proposal.leaves):
            return False
        if proposal.candidate == NO_SPLIT or not self._checker.is_active:
            return True
        rows = np.bitwise_or.reduce([leaf.rows for leaf in proposal.leaves])
        depth = max(leaf.depth for leaf in proposal.leaves)
        return self._checker.check_split(rows, depth, proposal.candidate) is not None

    def _look_ahead(self, budget: dtframe.Budget) -> Proposal | None:
        """Return a split that saves only together with its children's best splits, as in XOR.

        The most balanced split of each column is tried.
        """
        structure_change = self._compute_structure_change(Operation.SPLIT)
        min_label_length = 2 * (structure_change + self._split_lengths.min())
        for leaf in self._leaves:
            is_promising = leaf.best_saving > -np.inf and leaf.label_length >= min_label_length
            if leaf.has_looked_ahead or not is_promising or budget.should_stop():
                continue
            assert leaf.admissible_mask is not None
            leaf.has_looked_ahead = True
            imbalances = abs(2 * leaf.right_sums[:, ROW_COUNT] - leaf.sums[ROW_COUNT])
            imbalances[~leaf.admissible_mask] = np.inf
            order = np.lexsort((imbalances, self._dataset.candidate_columns))
            candidates = order[self._dataset.group_offsets[:-1]]
            candidates = candidates[leaf.admissible_mask[candidates]]
            child_lengths = self._compute_child_lengths(leaf.sums, leaf.right_sums[candidates])
            savings = leaf.label_length - child_lengths - self._split_lengths[candidates]
            for index in np.argsort(-savings, kind="stable")[:LOOKAHEAD_COLUMN_COUNT]:
                if savings[index] == -np.inf:
                    break
                child_savings = sum(
                    max(0, child.best_saving - structure_change)
                    for child in self._make_children(leaf, candidates[index])
                )
                if savings[index] + child_savings > structure_change:
                    sequence_number = next(self._sequence_numbers)
                    return Proposal(-savings[index], sequence_number, [leaf], candidates[index])
        return None

    def _apply_proposal(self, proposal: Proposal) -> None:
        old_leaves = proposal.leaves
        has_split = proposal.candidate != NO_SPLIT
        operation = Operation((int(has_split), len(old_leaves) - 1))
        self.message_length += self._compute_structure_change(operation)

        node = old_leaves[0]
        if operation != Operation.SPLIT:
            first, second = old_leaves
            node = self._make_node(first.rows | second.rows, max(first.depth, second.depth))
            node.incoming_branches = first.incoming_branches + second.incoming_branches
            self.join_count += 1
        new_leaves = [node]
        if has_split:
            node.candidate = proposal.candidate
            new_leaves = self._make_children(node, proposal.candidate)
            for child_index, child in enumerate(new_leaves):
                child.incoming_branches.append((node, child_index))
            self._inner_nodes.append(node)
            self.message_length += self._split_lengths[proposal.candidate]
        new_label_length = sum(leaf.label_length for leaf in new_leaves)
        self.message_length += new_label_length - sum(leaf.label_length for leaf in old_leaves)

        for closed_node in {node, *old_leaves} - set(new_leaves):
            closed_node.is_leaf = False
            closed_node.right_sums = closed_node.right_sums[:0].copy()
        self._leaves = [leaf for leaf in self._leaves if leaf.is_leaf]
        for leaf in new_leaves:
            self._propose_operations(leaf, self._leaves)
            self._leaves.append(leaf)


def _compute_label_lengths(sums: np.ndarray) -> np.ndarray:
    """Return the message length of the classes in leaves with these (..., statistic) sums."""
    return -compute_log_marginal_likelihoods(sums[..., FIRST_TARGET:], PRIOR_COUNT)
