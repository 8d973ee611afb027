"""Combining several trees into one."""

from collections.abc import Mapping, Sequence

import numpy as np

from dtframe.models.ragged import concatenate_ranges, lengths_to_offsets
from dtframe.models.tree.conditions import SplitConditions
from dtframe.models.tree.nodes import Nodes
from dtframe.models.tree.tree import Tree


def attach_subtrees(base_tree: Tree, subtrees: Sequence[Tree]) -> Tree:
    """Replace the leaves of `base_tree`, in node order, with `subtrees`.

    The depths in each subtree must already start at the depth of its leaf.
    """
    trees = [base_tree, *subtrees]
    node_counts = np.array([len(tree) for tree in trees])
    roots = lengths_to_offsets(node_counts)[:-1]
    forest = _concatenate_trees(trees)
    first_child = np.concatenate([tree.first_child for tree in trees]) + roots.repeat(node_counts)

    replacements = np.arange(len(forest))
    replacements[np.flatnonzero(base_tree.is_leaf)] = roots[1:]
    levels = []
    level_nodes = replacements[:1]
    while len(level_nodes):
        levels.append(level_nodes)
        children = concatenate_ranges(first_child[level_nodes], forest.n_children[level_nodes])
        level_nodes = replacements[children]
    return forest.select_nodes(np.concatenate(levels))


def concatenate_notes(
    notes_per_batch: Sequence[Mapping[str, np.ndarray]], node_counts: Sequence[int]
) -> dict[str, np.ndarray]:
    """Concatenate the notes of batches of nodes. A batch that lacks a note contributes NaN."""
    names = dict.fromkeys(name for notes in notes_per_batch for name in notes)
    concatenated_notes = {}
    for name in names:
        batches = zip(notes_per_batch, node_counts, strict=True)
        arrays = [notes.get(name, np.full(node_count, np.nan)) for notes, node_count in batches]
        concatenated_notes[name] = np.concatenate(arrays)
    return concatenated_notes


def _concatenate_trees(trees: Sequence[Tree]) -> Tree:
    """Concatenate the node arrays. The result is a valid tree only after `select_nodes`."""
    reasons = tuple(dict.fromkeys(reason for tree in trees for reason in tree.reasons))
    reason_indices = []
    for tree in trees:
        new_indices = np.array([reasons.index(reason) for reason in tree.reasons])
        reason_indices.append(new_indices[tree.reason])
    return Tree.from_nodes(
        Nodes.concatenate(trees),
        SplitConditions.concatenate([tree.conditions for tree in trees]),
        gain=np.concatenate([tree.gain for tree in trees]),
        reason=np.concatenate(reason_indices),
        reasons=reasons,
        notes=concatenate_notes([tree.notes for tree in trees], [len(tree) for tree in trees]),
    )
