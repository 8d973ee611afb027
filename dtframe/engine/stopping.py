"""Applying the stopping rules, each at the stage that its fixture names."""

from collections.abc import Sequence

import numpy as np

from dtframe.engine.search.column_search import ColumnSearch
from dtframe.engine.tree_builder import Level, TreeBuilder
from dtframe.interfaces.split import LeastChild
from dtframe.models.model import TIE_TOLERANCE
from dtframe.models.tree.nodes import Nodes
from dtframe.models.tree.tree import Tree
from dtframe.plugin.component import Component
from dtframe.plugin.contract_errors import validate_output

PURE = "pure"
TOO_FEW_ROWS = "fewer than two rows"
NO_SPLIT = "no admissible split"


class StoppingRules:
    """The stopping rules of a fit, grouped by the fixture that they take.

    Parameters
    ----------
    rules, rng
        The rules, and the generator that they receive.
    pruner
        The pruner that the trees will go to, if any. The nodes that its `dooms` function marks
        would be pruned anyway, so they are not split.

    Attributes
    ----------
    reasons : list of str
        Every reason for which growth closes a node.
    candidate_rules : list of Component
        The rules on `split`, which the search applies itself.
    """

    def __init__(
        self,
        rules: Sequence[Component],
        rng: np.random.Generator | None,
        pruner: Component | None = None,
    ) -> None:
        self.candidate_rules = [rule for rule in rules if rule.uses_fixture("split")]
        self._node_rules = [rule for rule in rules if rule.uses_fixture("nodes")]
        self._best_split_rules = [rule for rule in rules if rule.uses_fixture("best")]
        self._tree_rules = [rule for rule in rules if rule.uses_fixture("tree")]
        self._partial_tree_rules = [
            rule for rule in self._tree_rules if not rule.options.afterwards
        ]
        self._rng = rng
        self._pruner = pruner if pruner and pruner.options.dooms else None
        self.reasons = [PURE, TOO_FEW_ROWS, NO_SPLIT, *map(_format_reason, rules)]
        if self._pruner:
            self.reasons.append(_format_reason(self._pruner))

    @property
    def reads_partial_trees(self) -> bool:
        """Whether a rule reads the whole tree at every level."""
        return bool(self._partial_tree_rules)

    def apply_before_search(
        self, builder: TreeBuilder, level: Level, pure_mask: np.ndarray, has_fractional_rows: bool
    ) -> list[LeastChild]:
        """Close nodes of the newest level. Return the child size limits of those still open."""
        level.close_nodes(pure_mask.nonzero()[0], PURE)
        if has_fractional_rows:  # Otherwise ever smaller fractions of rows would be split forever.
            small_mask = level.nodes.rows < 2 * (1 - TIE_TOLERANCE)
            level.close_nodes(small_mask.nonzero()[0], TOO_FEW_ROWS)
        if self._partial_tree_rules:
            self._apply_partial_tree_rules(builder, level)
        if self._pruner:
            self._apply_pruner(self._pruner, builder, level)
        if not self._node_rules:
            return []

        open_indices = level.open_mask.nonzero()[0]
        if not len(open_indices):
            return []
        stop_masks, child_limits = self.evaluate_node_rules(level.nodes.take(open_indices))
        for rule, stop_mask in zip(self._node_rules, stop_masks, strict=True):
            level.close_nodes(open_indices[stop_mask], _format_reason(rule))
        keep_mask = level.open_mask[open_indices]
        return [_select_limit(limit, keep_mask) for limit in child_limits]

    def evaluate_node_rules(self, nodes: Nodes) -> tuple[list[np.ndarray], list[LeastChild]]:
        """Return each `nodes` rule's mask of nodes to stop, and the limits on child sizes.

        Each limit has one entry per node.
        """
        stop_masks = []
        child_limits = []
        for rule in self._node_rules:
            output = rule(nodes=nodes, rng=self._rng)
            if isinstance(output, LeastChild):
                zeros = np.zeros(len(nodes))
                limit = LeastChild(zeros + output.rows, zeros + output.weight, output.only_two)
                child_limits.append(limit)
                output = _is_too_small(nodes, limit)
            stop_masks.append(validate_output(rule.spec, output, (len(nodes),), bool))
        return stop_masks, child_limits

    def apply_after_search(
        self,
        level: Level,
        level_indices: np.ndarray,
        columns: ColumnSearch,
        slots: np.ndarray,
        node_indices: np.ndarray,
    ) -> tuple[np.ndarray, np.ndarray]:
        """Close the searched nodes that stay leaves. Return the slots and nodes to be split.

        `slots` are the winners of `node_indices`. `level_indices` maps searched nodes to `level`.
        """
        if self._best_split_rules:
            winner_indices = level_indices[node_indices]
            for batch_indices, best in columns.iter_split_batches(slots, node_indices):
                for rule in self._best_split_rules:
                    output = rule(best=best, rng=self._rng)
                    stop_mask = validate_output(rule.spec, output, (len(best),), bool)
                    level.close_nodes(
                        winner_indices[batch_indices[stop_mask]], _format_reason(rule)
                    )
            keep_mask = level.open_mask[winner_indices]
            slots = slots[keep_mask]
            node_indices = node_indices[keep_mask]
        if len(node_indices) < len(level_indices):
            leaf_mask = np.ones(len(level_indices), bool)
            leaf_mask[node_indices] = False
            level.close_nodes(level_indices[leaf_mask], NO_SPLIT)
        return slots, node_indices

    def apply_to_finished_tree(self, tree: Tree) -> Tree:
        """Return `tree` with the nodes that the rules on `tree` mark turned into leaves."""
        for rule in self._tree_rules:
            tree = tree.collapse(self._evaluate_tree_rule(rule, tree), _format_reason(rule))
        return tree

    def _apply_partial_tree_rules(self, builder: TreeBuilder, level: Level) -> None:
        """Close the nodes of `level` that a rule marks, or that have a marked ancestor."""
        for root_index, tree in enumerate(builder.build_trees()):
            level_indices = np.flatnonzero(level.root_indices == root_index)
            if not len(level_indices):
                continue
            for rule in self._partial_tree_rules:
                mark_counts = tree.sum_paths(self._evaluate_tree_rule(rule, tree))
                stop_mask = mark_counts[-len(level_indices) :] > 0  # The newest nodes are last.
                level.close_nodes(level_indices[stop_mask], _format_reason(rule))

    def _apply_pruner(self, pruner: Component, builder: TreeBuilder, level: Level) -> None:
        assert builder.roots is not None
        roots = builder.roots.take(level.root_indices)
        output = pruner.call_option(pruner.options.dooms, level.nodes, roots)
        pruned_mask = validate_output(pruner.spec, output, level.root_indices.shape, bool)
        level.close_nodes(pruned_mask.nonzero()[0], _format_reason(pruner))

    def _evaluate_tree_rule(self, rule: Component, tree: Tree) -> np.ndarray:
        return validate_output(rule.spec, rule(tree=tree, rng=self._rng), (len(tree),), bool)


def _is_too_small(nodes: Nodes, limit: LeastChild) -> np.ndarray:
    """Return whether each node is smaller than two children of the minimum size."""
    factor = 2 * (1 - TIE_TOLERANCE)
    return (nodes.rows < factor * limit.rows) | (nodes.size < factor * limit.weight)


def _select_limit(limit: LeastChild, node_mask: np.ndarray) -> LeastChild:
    rows = np.asarray(limit.rows)[node_mask]
    weights = np.asarray(limit.weight)[node_mask]
    return LeastChild(rows, weights, limit.only_two)


def _format_reason(component: Component) -> str:
    verb = "pruned" if component.spec.role == "pruner" else "stopped"
    return f"{verb} by {component.name}"
