"""Removal of the splits and branches that change no predicted class."""

from dataclasses import replace

import numpy as np

import dtframe


@dtframe.pruner(tasks="classification")
def merge_siblings(tree: dtframe.Tree) -> dtframe.Tree:
    """Merge sibling leaves that predict the same class, from the bottom up.

    A subtree whose nodes all predict one class becomes a leaf. In a multiway categorical split, the
    leaves that predict the same class become one branch.
    """
    differs_from_parent = tree.decision != tree.decision[np.maximum(tree.parent, 0)]
    differing_descendants = tree.sum_subtrees(differs_from_parent) - differs_from_parent
    tree = tree.collapse(differing_descendants == 0, "pruned by merge_siblings")
    return _merge_branches(tree)


def _merge_branches(tree: dtframe.Tree) -> dtframe.Tree:
    """Merge the sibling leaves with equal predictions in each multiway categorical split."""
    conditions = tree.conditions.compact()  # a copy, which is edited in place
    records = conditions.records
    is_multiway = (records["split_type"] == dtframe.CATEGORY_SPLIT) & (tree.n_children > 2)
    has_surrogates = records["surrogate_stop"] > records["surrogate_start"]
    representatives = np.arange(len(tree))  # the node into which each node is merged
    for node in np.flatnonzero(is_multiway & ~has_surrogates):
        children = tree.children(int(node))
        first_leaf_by_class: dict[int, int] = {}
        for child in children:
            if tree.is_leaf[child]:
                representatives[child] = first_leaf_by_class.setdefault(tree.decision[child], child)
        _, new_branches = np.unique(representatives[children], return_inverse=True)
        record = records[node]
        terms = conditions.get_terms(record)  # (category, branch) pairs
        terms[:, 1] = new_branches[terms[:, 1].astype(np.int64)]
        record["child_count"] = new_branches.max() + 1
        if record["missing_child"] != dtframe.ALL_CHILDREN:
            record["missing_child"] = new_branches[record["missing_child"]]

    remaining_nodes, new_indices = np.unique(representatives, return_inverse=True)
    if len(remaining_nodes) == len(tree):
        return tree
    merged = replace(tree, conditions=conditions).select_nodes(remaining_nodes)
    return replace(
        merged,
        rows=np.bincount(new_indices, tree.rows),
        size=np.bincount(new_indices, tree.size),
        moments=np.array([np.bincount(new_indices, counts) for counts in tree.counts]),
        reason=np.where(np.bincount(new_indices) > 1, len(tree.reasons), merged.reason),
        reasons=(*tree.reasons, "merged with its siblings"),
    )
