"""Running the level loop with splits that are given instead of searched."""

from collections.abc import Callable, Iterable
from dataclasses import replace

import numpy as np

from dtframe.engine.level_loop import run_level_loop
from dtframe.engine.partition.children import ChildAssignment, partition_rows
from dtframe.engine.partition.row_partition import RowPartition
from dtframe.engine.pending_level import PendingLevel
from dtframe.engine.tree_builder import Level, TreeBuilder
from dtframe.models.tree.conditions import SplitConditions
from dtframe.models.tree.tree import Tree
from dtframe.tabular.table import Sample, Table

# Returns the nodes of a level to split, and their conditions, including `missing_child`.
type SplitProvider = Callable[[Level, RowPartition], tuple[np.ndarray, SplitConditions]]


def apply_splits(
    table: Table, sample: Sample, get_splits: SplitProvider, reasons: Iterable[str] = ()
) -> TreeBuilder:
    """Send `sample` down the splits that `get_splits` returns, and record the nodes' statistics."""

    def split_level(pending: PendingLevel, builder: TreeBuilder) -> PendingLevel | None:
        nodes, _ = pending.partition.compute_node_statistics(table, pending.depths)
        level = builder.add_level(nodes, pending.root_indices)
        node_indices, conditions = get_splits(level, pending.partition)
        if not len(node_indices):
            return None
        assignment = ChildAssignment(table, pending.partition, node_indices, conditions)
        partition, _ = partition_rows(assignment)
        parent_indices = node_indices.repeat(conditions.records["child_count"])
        return pending.make_children(partition, parent_indices)

    builder = TreeBuilder(table.schema, reasons)
    run_level_loop(PendingLevel.from_samples([sample]), builder, split_level)
    return builder


def build_tree(table: Table, conditions: SplitConditions, sample: Sample) -> Tree:
    """Return the tree of `conditions` (one per node, level by level) with `sample`'s statistics."""
    level_start = 0

    def get_splits(level: Level, partition: RowPartition) -> tuple[np.ndarray, SplitConditions]:
        nonlocal level_start
        level_stop = level_start + len(level.nodes)
        node_indices = conditions.records["child_count"][level_start:level_stop].nonzero()[0]
        level_conditions = conditions[level_start + node_indices]
        level_start = level_stop
        return node_indices, level_conditions

    (tree,) = apply_splits(table, sample, get_splits).build_trees()
    return replace(tree, conditions=conditions)


def get_node_samples(table: Table, tree: Tree, sample: Sample, nodes: np.ndarray) -> list[Sample]:
    """Return the rows of `sample` that reach each of `nodes`, routed as during growth."""
    samples_by_node: dict[int, Sample] = {}
    level_start = 0

    def get_splits(level: Level, partition: RowPartition) -> tuple[np.ndarray, SplitConditions]:
        nonlocal level_start
        level_stop = level_start + len(level.nodes)
        for node in nodes[(nodes >= level_start) & (nodes < level_stop)]:
            samples_by_node[node] = partition.get_sample(node - level_start)
        if not (nodes >= level_stop).any():
            return np.empty(0, np.int64), SplitConditions.make_leaves(0)
        node_indices = tree.n_children[level_start:level_stop].nonzero()[0]
        level_conditions = tree.conditions[level_start + node_indices]
        level_start = level_stop
        return node_indices, level_conditions

    apply_splits(table, sample, get_splits)
    return [samples_by_node[node] for node in nodes]
