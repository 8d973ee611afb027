"""The best splits of a tree's nodes, chosen or not, from one search over all the nodes."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cache

import numpy as np

from dtframe.engine.fixed_splits import get_node_samples
from dtframe.engine.partition.row_partition import RowPartition
from dtframe.inspection.conditions import Condition, SplitReader
from dtframe.models.model import TIE_TOLERANCE
from dtframe.models.tree.conditions import INTERVAL_SPLIT
from dtframe.models.tree.tree import Tree
from dtframe.tabular.schema import Column
from dtframe.tabular.table import Sample, Table
from dtframe.training.split_inspector import SplitInspector
from dtframe.training.trainer import Trainer

_SPLITS_PER_NODE = 5
_OUTPUTS_PER_CELL = 4  # a search of this many classes or targets costs one cell per value
_BUDGET_ROWS_PER_NODE = 50  # limits the number of nodes when the budget is small
_MIN_SAMPLED_ROWS = 200  # a node is never subsampled below this


@dataclass(frozen=True)
class SearchBudget:
    """A bound on the search. The nodes with the most rows come first, and are subsampled."""

    max_nodes: int
    max_cells: int  # rows times columns, summed over the nodes


@dataclass(frozen=True)
class CompetitorSplit:
    """The best split of one column in one node."""

    branches: list[Condition]
    score: float
    is_chosen: bool  # whether the tree splits the node on this column
    is_private: bool  # whether `branches` reveal values of a column that the tree does not use


@dataclass(frozen=True)
class CompetitorSplits:
    """The best splits of the nodes that were searched. Both mappings are keyed by node."""

    criterion_name: str
    columns: tuple[Column, ...]  # of the training table, to which the conditions refer
    splits: dict[int, list[CompetitorSplit]]  # best first
    sampled_row_counts: dict[int, int]  # only for nodes that were subsampled


def find_competitor_splits(
    trainer: Trainer, tree: Tree, budget: SearchBudget | None = None
) -> CompetitorSplits:
    """Search the impure nodes of `tree` again: all of them in full, or within `budget`."""
    table = trainer.table
    impure_nodes = np.flatnonzero((tree.variances > 0).any(axis=0))
    nodes = impure_nodes[np.argsort(-tree.rows[impure_nodes], kind="stable")]
    growth_sample, _ = trainer.split_held_out(table.make_sample())
    sampled_row_counts = {}
    if budget is None:
        samples = get_node_samples(table, tree, growth_sample, nodes)
    else:
        nodes, samples = _sample_within_budget(table, tree, growth_sample, nodes, budget)
        for node, sample in zip(nodes.tolist(), samples, strict=True):
            if len(sample) < tree.rows[node] * (1 - TIE_TOLERANCE):
                sampled_row_counts[node] = len(sample)
    if len(nodes):  # a subsample may be pure or empty
        partition = RowPartition.from_samples(samples)
        _, is_pure = partition.compute_node_statistics(table, tree.depth[nodes])
        nodes = nodes[~is_pure]
        samples = [samples[index] for index in np.flatnonzero(~is_pure)]
    return CompetitorSplits(
        criterion_name=trainer.components.criterion.name,
        columns=table.schema.columns,
        splits=_search_nodes(trainer, tree, nodes, samples) if len(nodes) else {},
        sampled_row_counts=sampled_row_counts,
    )


def _search_nodes(
    trainer: Trainer, tree: Tree, nodes: np.ndarray, samples: list[Sample]
) -> dict[int, list[CompetitorSplit]]:
    table = trainer.table
    inspector = SplitInspector(trainer, RowPartition.from_samples(samples), tree.depth[nodes])
    ranked = inspector.rank_splits(_SPLITS_PER_NODE)
    reader = SplitReader(table.schema.columns, ranked.conditions)
    split_nodes = nodes[ranked.node_indices]
    tree_columns = tree.conditions.records["column"][split_nodes]
    is_chosen = (tree_columns == ranked.column_indices) & ~tree.is_leaf[split_nodes]
    sort_column = cache(lambda column_index: np.sort(table.values[:, column_index]))
    splits: dict[int, list[CompetitorSplit]] = {}
    for index, node in enumerate(split_nodes.tolist()):
        split = CompetitorSplit(
            branches=reader.compute_branch_conditions(index),
            score=float(ranked.scores[index]),
            is_chosen=bool(is_chosen[index]),
            is_private=_reveals_unused_values(reader, index, tree, sort_column),
        )
        splits.setdefault(node, []).append(split)
    return splits


def _reveals_unused_values(
    reader: SplitReader, split_index: int, tree: Tree, sort_column: Callable[[int], np.ndarray]
) -> bool:
    """Return whether stating a split would show values of a column that `tree` does not use."""
    record = reader.records[split_index]
    if record.column in tree.used_columns:
        return False
    if reader.columns[record.column].categories:
        return True
    if record.split_type == INTERVAL_SPLIT:
        thresholds = [edge for edge, _ in reader.get_terms(record)]
    else:
        thresholds = [record.threshold]
    values = sort_column(record.column)
    indices = values.searchsorted(thresholds).clip(max=len(values) - 1)
    return bool((values[indices] == thresholds).any())


def _sample_within_budget(
    table: Table, tree: Tree, sample: Sample, nodes: np.ndarray, budget: SearchBudget
) -> tuple[np.ndarray, list[Sample]]:
    """Return the leading `nodes` that fit `budget`, and a subsample of each one's rows."""
    cells_per_value = max(1, table.schema.target.width // _OUTPUTS_PER_CELL)
    row_budget = budget.max_cells // (len(table.schema.columns) * cells_per_value)
    node_count = min(budget.max_nodes, max(1, row_budget // _BUDGET_ROWS_PER_NODE))
    nodes = nodes[:node_count]
    # Routing a row through one level costs about half as much as searching one cell.
    level_count = int(tree.depth[nodes].max(initial=0)) + 1
    max_routed_rows = max(row_budget, 2 * budget.max_cells // level_count)
    samples = get_node_samples(table, tree, _subsample(sample, max_routed_rows), nodes)
    max_node_rows = _compute_row_cap(np.array(list(map(len, samples))), row_budget)
    return nodes, [_subsample(node_sample, max_node_rows) for node_sample in samples]


def _compute_row_cap(row_counts: np.ndarray, row_budget: int) -> int:
    """Return the largest cap on a node's rows under which all nodes fit `row_budget`."""
    counts = np.sort(row_counts)
    # Entry i: the cap if the i smallest nodes keep all rows and the others share the rest.
    smaller_node_rows = counts.cumsum() - counts
    caps = (row_budget - smaller_node_rows) // np.arange(len(counts), 0, -1)
    cap = int(caps.max()) if (counts > caps).any() else row_budget
    return max(cap, _MIN_SAMPLED_ROWS)


def _subsample(sample: Sample, max_rows: int) -> Sample:
    """Return at most `max_rows` random rows, weighted to represent all of `sample`."""
    if len(sample) <= max_rows:
        return sample
    indices = np.sort(np.random.default_rng(0).choice(len(sample), max_rows, replace=False))
    return Sample(sample.rows[indices], sample.weights[indices] * (len(sample) / max_rows))
