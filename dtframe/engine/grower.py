"""Greedy growth. All open nodes of all trees in a pass are searched and split together."""

from collections.abc import Sequence
from contextlib import nullcontext
from functools import partial

import numpy as np

from dtframe.engine.allocator import raise_malloc_thresholds
from dtframe.engine.level_loop import run_level_loop
from dtframe.engine.missing_values import route_missing_values
from dtframe.engine.partition.children import partition_rows
from dtframe.engine.partition.encoded_columns import EncodedColumns
from dtframe.engine.partition.sorted_index import NodeSortedIndex
from dtframe.engine.pending_level import ParentLinks, PendingLevel
from dtframe.engine.search.column_search import ColumnSearch, ColumnSplitter, make_column_search
from dtframe.engine.search.frontier import Frontier
from dtframe.engine.search.level_scoring import LevelScorer
from dtframe.engine.search.scoring import CandidateScorer
from dtframe.engine.search.strategy import prepare_search
from dtframe.engine.selection import select_splits
from dtframe.engine.stopping import StoppingRules
from dtframe.engine.threads import SubtreeScheduler, ThreadPool
from dtframe.engine.tree_builder import TreeBuilder
from dtframe.interfaces.root_samples import RootSamples
from dtframe.interfaces.split import LeastChild
from dtframe.models.tree.nodes import Nodes
from dtframe.models.tree.tree import Tree
from dtframe.plugin.components import Components
from dtframe.tabular.table import Sample, Table


class Grower:
    """Grows trees on one table with one set of components.

    Parameters
    ----------
    table, components, encoded_columns, thread_pool
        The components must be bound to the training sample.
    rng
        The generator of all random growth, or None if growth draws no random numbers.
    will_prune
        Whether to omit the branches that the pruner is certain to remove.
    """

    def __init__(
        self,
        table: Table,
        components: Components,
        encoded_columns: EncodedColumns,
        rng: np.random.Generator | None,
        thread_pool: ThreadPool,
        will_prune: bool = False,
    ) -> None:
        raise_malloc_thresholds()
        self.table = table
        self.components = components
        self.rng = rng
        pruner = components.pruner if will_prune else None
        self.stopping_rules = StoppingRules(components.stopping, rng, pruner)
        self._encoded_columns = encoded_columns
        self._thread_pool = thread_pool
        self._scorer = CandidateScorer(
            components.criterion, self.stopping_rules.candidate_rules, rng
        )
        self.is_counting = prepare_search(table, components, encoded_columns, thread_pool)
        self._splitters = _assign_splitters(table, components)
        self._slot_count = components.count_drawn_columns(len(table.schema.columns))

    def grow(self, samples: Sequence[Sample], depths: np.ndarray | int = 0) -> list[Tree]:
        """Return one tree per sample, whose roots count as having these depths."""
        builder = TreeBuilder(self.table.schema, self.stopping_rules.reasons)
        grow_level = partial(self.grow_level, RootSamples(self.table, samples))
        # Subtrees depend on each other if they share a generator or a rule reads the whole tree.
        is_independent = self.rng is None and not self.stopping_rules.reads_partial_trees
        thread_count = self._thread_pool.thread_count if is_independent else 1
        scheduling = SubtreeScheduler(thread_count) if thread_count > 1 else nullcontext()
        # Floating-point warnings are off, because the components' outputs are checked for NaN.
        with np.errstate(all="ignore"):
            with scheduling as scheduler:
                run_level_loop(
                    PendingLevel.from_samples(samples, depths),
                    builder,
                    grow_level,
                    scheduler,
                    reports_progress=True,
                )
            trees = builder.build_trees()
            return [self.stopping_rules.apply_to_finished_tree(tree) for tree in trees]

    def grow_level(
        self, root_samples: RootSamples, pending: PendingLevel, builder: TreeBuilder
    ) -> PendingLevel | None:
        """Add the pending nodes to `builder`, split those that qualify, and return the children."""
        selector = self.components.selector

        # 1. Compute the node statistics.
        nodes, pure_mask = pending.partition.compute_node_statistics(self.table, pending.depths)
        level = builder.add_level(nodes, pending.root_indices)

        # 2. Apply the stopping rules. From here on, node indices count only the open nodes.
        has_fractional_rows = pending.partition.fractions is not None
        child_limits = self.stopping_rules.apply_before_search(
            builder, level, pure_mask, has_fractional_rows
        )
        open_mask = level.open_mask
        level_indices = open_mask.nonzero()[0]
        if not len(level_indices):
            return None
        if len(level_indices) < len(open_mask):
            pending = pending.select_nodes(open_mask)
            nodes = nodes.take(level_indices)

        # 3. Find the best split of each column, unless the selector searches on demand.
        columns = self.make_column_search(pending, nodes, child_limits, root_samples)
        best_splits = columns.find_best_splits() if selector.uses_fixture("best_splits") else None

        # 4. Select one split per node.
        slots, node_indices = select_splits(selector, columns, best_splits, self.rng)
        slots, node_indices = self.stopping_rules.apply_after_search(
            level, level_indices, columns, slots, node_indices
        )
        split_indices = level_indices[node_indices]
        for name, values in columns.notes.items():
            level.set_note(name, split_indices, values[slots, node_indices])
        if not len(node_indices):
            return None
        conditions = columns.build_conditions(slots, node_indices)
        gains = columns.get_gains(slots, node_indices)
        frontier = columns.frontier
        sorted_index = columns.sorted_index
        del columns, best_splits  # The search results can be large, and partitioning allocates.

        # 5. Route the missing values.
        conditions, assignment = route_missing_values(
            self.components.missing, frontier, sorted_index, node_indices, conditions, self.rng
        )
        level.set_splits(split_indices, conditions, gains)

        # 6. Partition the rows.
        partition, source_positions = partition_rows(assignment)
        parent_indices = node_indices.repeat(conditions.records["child_count"])
        links = ParentLinks(sorted_index, parent_indices, source_positions)
        return pending.make_children(partition, parent_indices, links)

    def make_column_search(
        self,
        pending: PendingLevel,
        nodes: Nodes,
        child_limits: Sequence[LeastChild],
        root_samples: RootSamples,
    ) -> ColumnSearch:
        """Return the search of the pending nodes, none of which may be empty.

        `nodes` are their statistics. Each of `child_limits` has one entry per node.
        """
        links = pending.links
        if links is None:
            sorted_index = NodeSortedIndex(
                self._encoded_columns, pending.partition, self._thread_pool, self.is_counting
            )
        else:
            sorted_index = links.sorted_index
            sorted_index.advance(pending.partition, links.source_positions, links.parent_indices)
        frontier = Frontier(
            self.table,
            pending.partition,
            nodes,
            root_samples,
            pending.root_indices,
            self._scorer.compute_row_statistics,
        )
        level_scorer = LevelScorer(
            self._scorer,
            frontier.make_parent_statistics(),
            child_limits,
            scores_missing_values=self.components.missing.options.searched,
        )
        return make_column_search(
            frontier, level_scorer, sorted_index, self._splitters, self._slot_count, self.rng
        )


def _assign_splitters(table: Table, components: Components) -> list[ColumnSplitter]:
    """Return each splitter that handles a column of `table`. Dates count as numeric."""
    kinds = ["numeric" if column.kind == "date" else column.kind for column in table.schema.columns]
    splitters_by_column = [components.splitters[kind] for kind in kinds]
    return [
        ColumnSplitter(splitter, np.array([other is splitter for other in splitters_by_column]))
        for splitter in dict.fromkeys(splitters_by_column)
    ]
