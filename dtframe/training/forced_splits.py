"""A trainer whose trees start with splits that the user chose."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from dtframe.engine.fixed_splits import apply_splits
from dtframe.engine.partition.row_partition import RowPartition
from dtframe.engine.tree_builder import Level
from dtframe.errors import NotApplicable, UserError
from dtframe.models.tree.conditions import ALL_CHILDREN, CATEGORY_SPLIT, SplitConditions
from dtframe.models.tree.editing import attach_subtrees
from dtframe.models.tree.routing import evaluate_conditions, flatten_values
from dtframe.models.tree.tree import FORCED_REASON, Tree
from dtframe.tabular.table import Sample
from dtframe.training.forced_split_specs import ForcedSplitSpec, parse_forced_splits
from dtframe.training.split_inspector import SplitInspector
from dtframe.training.trainer import Trainer


class ForcedSplitTrainer(Trainer):
    """A `Trainer` whose trees, including those of a pruner's folds, start with given splits.

    Parameters
    ----------
    trainer : Trainer
        The trainer whose table, components and settings are used.
    first_splits : str or list
        A column or a condition, such as ``"age <= 10"``, or a list with one for each level. The
        last item may be a mapping from branches to further splits.

    Raises
    ------
    UserError
        If the first split does not separate the table's rows.
    """

    def __init__(self, trainer: Trainer, first_splits: Any) -> None:
        super().__init__(
            trainer.table, trainer.components, trainer.seed, trainer.n_jobs, trainer.encoded_columns
        )
        self._root_spec = parse_forced_splits(first_splits, self.table.schema.columns)
        sample = self.table.make_sample()
        if self._root_spec and not self._resolve_split(self._root_spec, sample, depth=0):
            raise UserError(self._describe_useless_split(self._root_spec, sample))

    def prune(self, tree: Tree, sample: Sample, held_out: Sample) -> Tree:
        """Apply the pruner to a grown tree, which must keep its forced splits.

        Parameters
        ----------
        tree : Tree
        sample, held_out : Sample
            The results of `split_held_out`.

        Returns
        -------
        Tree

        Raises
        ------
        NotApplicable
            If the pruner removes a forced split.
        """
        pruned_tree = super().prune(tree, sample, held_out)
        if pruned_tree.is_forced.sum() != tree.is_forced.sum():
            raise NotApplicable(
                f"{self.components.pruner.spec.label} rebuilds the tree without its forced splits, "
                "so it cannot be combined with first_splits. Choose another pruner."
            )
        return pruned_tree

    def _grow_group(
        self,
        samples: Sequence[Sample],
        depths: np.ndarray,
        will_prune: bool,
        rng: np.random.Generator | None,
    ) -> list[Tree]:
        if depths.any():  # These are subtrees, and forced splits apply only at the root.
            return super()._grow_group(samples, depths, will_prune, rng)
        top_trees = []
        leaf_samples = []
        for sample in samples:
            top_tree, top_leaf_samples = self._build_top_tree(sample)
            top_trees.append(top_tree)
            leaf_samples += top_leaf_samples
        leaf_depths = np.concatenate([tree.depth[tree.is_leaf] for tree in top_trees])
        subtrees = iter(super()._grow_group(leaf_samples, leaf_depths, will_prune=False, rng=rng))

        # Rules on the whole tree, such as `max_leaves`, have so far seen only single subtrees.
        stopping_rules = self.make_grower().stopping_rules
        trees = []
        for top_tree in top_trees:
            leaf_subtrees = [next(subtrees) for _ in range(top_tree.is_leaf.sum())]
            tree = attach_subtrees(top_tree, leaf_subtrees)
            trees.append(stopping_rules.apply_to_finished_tree(tree))
        return trees

    def _build_top_tree(self, sample: Sample) -> tuple[Tree, list[Sample]]:
        """Return the tree of only the forced splits, and the rows of each of its leaves."""
        leaf_samples = []
        level_specs = [self._root_spec]

        def get_splits(level: Level, partition: RowPartition) -> tuple[np.ndarray, SplitConditions]:
            nonlocal level_specs
            splits_by_node = {}
            child_specs = []
            for node_index, spec in enumerate(level_specs):
                node_sample = partition.get_sample(node_index)
                split = self._resolve_first_split(spec, node_sample, level.nodes.depth[node_index])
                if split is None:
                    leaf_samples.append(node_sample)
                else:
                    splits_by_node[node_index] = split
                    child_specs += self._list_child_specs(split)
            level_specs = child_specs
            if splits_by_node:
                splits = splits_by_node.values()
                level.set_splits(
                    np.array(list(splits_by_node)),
                    SplitConditions.concatenate([split.condition for split in splits]),
                    np.array([split.gain for split in splits]),
                )
                level.close_nodes(level.split_indices, FORCED_REASON)
            return level.split_indices, level.conditions

        (tree,) = apply_splits(self.table, sample, get_splits, [FORCED_REASON]).build_trees()
        return tree, leaf_samples

    def _resolve_first_split(
        self, spec: ForcedSplitSpec | None, sample: Sample, depth: int
    ) -> _ForcedSplit | None:
        """Return the first split that separates `sample`, of `spec` and the levels below it."""
        while spec is not None:
            if split := self._resolve_split(spec, sample, depth):
                return split
            spec = spec.default_child_spec
        return None

    def _resolve_split(
        self, spec: ForcedSplitSpec, sample: Sample, depth: int
    ) -> _ForcedSplit | None:
        """Return the split that `spec` makes in a node, or None if it separates no rows there."""
        partition = RowPartition.from_samples([sample])
        depths = np.array([depth])
        _, pure_mask = partition.compute_node_statistics(self.table, depths)
        if pure_mask[0]:
            return None
        inspector = SplitInspector(self, partition, depths, applies_stopping_rules=False)
        if spec.condition is not None:
            condition = self._drop_absent_categories(spec.condition, sample)
        else:
            # Stopping rules may choose among the column's splits, but may not reject them all.
            limited_inspector = SplitInspector(self, partition, depths)
            condition = limited_inspector.rank_splits(column_index=spec.column).conditions
            if not len(condition):
                condition = inspector.rank_splits(column_index=spec.column).conditions
        if not len(condition):
            return None
        if len(_find_reached_children(condition, self.table.values, partition.rows)) < 2:
            return None
        condition, gain = inspector.apply_forced_split(condition)
        return _ForcedSplit(spec, condition, gain)

    def _drop_absent_categories(
        self, condition: SplitConditions, sample: Sample
    ) -> SplitConditions:
        """Return a copy that lists only the categories in `sample`, as a grown condition does."""
        condition = condition[np.array([0])]
        record = condition.records[0]
        if record["split_type"] != CATEGORY_SPLIT:
            return condition
        values = self.table.values[sample.rows, record["column"]]
        terms = condition.terms[np.isin(condition.terms[:, 0], values)]
        record["term_stop"] = len(terms)
        return replace(condition, terms=terms)

    def _list_child_specs(self, split: _ForcedSplit) -> list[ForcedSplitSpec | None]:
        """Return the specification for each child of a forced split."""
        spec = split.spec
        unrouted = SplitConditions(split.condition.records.copy(), split.condition.terms)
        unrouted.records["missing_child"] = ALL_CHILDREN
        unrouted.records["surrogate_stop"] = 0
        specs_by_child: dict[int, ForcedSplitSpec | None] = {}
        for category, child_spec in spec.specs_by_category.items():
            values = np.full((1, len(self.table.schema.columns)), float(category))
            for child in _find_reached_children(unrouted, values, np.zeros(1, np.int64)):
                specs_by_child.setdefault(child, child_spec)
        specs_by_child = {**spec.specs_by_child, **specs_by_child}
        children = range(unrouted.records["child_count"][0])
        return [specs_by_child.get(child, spec.default_child_spec) for child in children]

    def _describe_useless_split(self, spec: ForcedSplitSpec, sample: Sample) -> str:
        column = self.table.schema.columns[spec.column]
        message = (
            f"The forced split {spec.text!r} in first_splits does not separate the {len(sample)} "
            "training rows: they all go to one child, they all have the same target, or the "
            f"criterion rejects every split of column {column.name!r}."
        )
        values = self.table.values[sample.rows, spec.column]
        if column.kind == "numeric" and not np.isnan(values).all():
            message += f" Its values range from {np.nanmin(values):g} to {np.nanmax(values):g}."
        return message


@dataclass(frozen=True, eq=False)
class _ForcedSplit:
    """A specification, and the split that it makes in one node."""

    spec: ForcedSplitSpec
    condition: SplitConditions
    gain: float


def _find_reached_children(
    condition: SplitConditions, values: np.ndarray, rows: np.ndarray
) -> list[int]:
    """Return the children to which one condition sends at least one of `rows` entirely."""
    children = evaluate_conditions(
        condition, flatten_values(values), rows, np.array([0]), np.array([len(rows)])
    )
    return np.unique(children[children >= 0]).tolist()
