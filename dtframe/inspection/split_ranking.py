"""Each column's best split in one node, found by searching that node again."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from dtframe.engine.fixed_splits import get_node_samples
from dtframe.engine.partition.row_partition import RowPartition
from dtframe.errors import UserError
from dtframe.inspection.conditions import Condition, SplitReader
from dtframe.models.tree.tree import Tree
from dtframe.tabular.table import Sample
from dtframe.training.split_inspector import SplitInspector
from dtframe.training.trainer import Trainer


@dataclass(frozen=True, eq=False)
class ColumnSplit:
    """The best split of one column."""

    column_index: int
    score: float
    branches: list[Condition]
    child_weights: np.ndarray  # (child,)
    child_values: np.ndarray  # (child, class) weights, or (child, output) means


def compute_node_sample(trainer: Trainer, tree: Tree, node: int) -> Sample:
    """Return the training rows that reach `node`, without those held out for pruning."""
    if not 0 <= node < len(tree):
        raise UserError(f"There is no node {node}: the tree has nodes 0 to {len(tree) - 1}.")
    growth_sample, _ = trainer.split_held_out(trainer.table.make_sample())
    (sample,) = get_node_samples(trainer.table, tree, growth_sample, np.array([node]))
    return sample


def make_node_inspector(trainer: Trainer, sample: Sample, depth: int = 0) -> SplitInspector:
    """Return an inspector of the one node that holds `sample`."""
    partition = RowPartition.from_samples([sample])
    depths = np.array([depth])
    _, is_pure = partition.compute_node_statistics(trainer.table, depths)
    if is_pure[0]:
        reason = "all its rows have the same target" if len(sample) else "no row reaches it"
        raise UserError(f"This node has no splits to rank: {reason}.")
    return SplitInspector(trainer, partition, depths)


def rank_columns(inspector: SplitInspector) -> list[ColumnSplit]:
    """Return the best split of each column that has an admissible one, best first."""
    ranked = inspector.rank_splits()
    reader = SplitReader(inspector.table.schema.columns, ranked.conditions)
    return [
        ColumnSplit(
            column_index=int(ranked.column_indices[index]),
            score=float(ranked.scores[index]),
            branches=reader.compute_branch_conditions(index),
            child_weights=weights,
            child_values=values,
        )
        for index, (weights, values) in enumerate(inspector.compute_child_statistics(ranked))
    ]


def make_criterion_names(inspectors: Sequence[SplitInspector]) -> list[str]:
    """Return distinct names. Equal names get their parameters, and then a number."""
    criteria = [inspector.criterion for inspector in inspectors]
    name_counts = Counter(criterion.name for criterion in criteria)
    names = []
    for criterion in criteria:
        words = [criterion.name]
        if name_counts[criterion.name] > 1:
            words += [f"{key}={value}" for key, value in criterion.params.items()]
        names.append(" ".join(words))
    return [
        f"{name} ({number})" if names.count(name) > 1 else name
        for number, name in enumerate(names, start=1)
    ]
