"""Which nodes of a tree are shown, and their horizontal positions."""

import heapq
from collections.abc import Mapping, Sequence

from dtframe.errors import UserError
from dtframe.models.tree.tree import Tree

type Contour = list[tuple[float, float]]  # a subtree's left and right edge at each depth


def select_expanded_nodes(tree: Tree, max_leaves: int | None, max_depth: int | None) -> set[int]:
    """Return the nodes whose children are shown: the root, then by decreasing weighted gain."""
    if max_leaves is not None and max_leaves < 2:
        raise UserError(f"max_leaves must be at least 2, got {max_leaves}.")
    if max_depth is not None and max_depth < 0:
        raise UserError(f"max_depth must be at least 0, got {max_depth}.")
    weighted_gains = tree.gain * tree.size
    expanded_nodes = set()
    leaf_count = 1
    heap = [(0.0, 0.0, 0)]  # negated gain, negated row count, node
    while heap:
        _, _, node = heapq.heappop(heap)
        new_leaf_count = leaf_count + int(tree.n_children[node]) - 1
        is_too_deep = max_depth is not None and tree.depth[node] - tree.depth[0] >= max_depth
        is_too_wide = max_leaves is not None and node > 0 and new_leaf_count > max_leaves
        if tree.is_leaf[node] or is_too_deep or is_too_wide:
            continue
        expanded_nodes.add(node)
        leaf_count = new_leaf_count
        for child in tree.children(node):
            heapq.heappush(heap, (-weighted_gains[child], -tree.rows[child], child))
    return expanded_nodes


def compute_centers(
    children: Mapping[int, Sequence[int]], widths: Mapping[int, float], spacing: float
) -> dict[int, float]:
    """Return the x of each node's center, such that the leftmost edge is at 0.

    Sibling subtrees are moved together until their contours are `spacing` apart, and a parent is
    centered above its first and last child (Reingold and Tilford 1981).
    """
    contours: dict[int, Contour] = {}  # relative to the subtree's root
    parent_offsets = {}
    for node in sorted(widths, reverse=True):  # children have higher numbers than their parents
        contour: Contour = []
        positions = {}
        for child in children.get(node, ()):
            contour, positions[child] = _append_contour(contour, contours.pop(child), spacing)
        center = max(positions.values(), default=0.0) / 2
        for child, position in positions.items():
            parent_offsets[child] = position - center
        half_width = widths[node] / 2
        contours[node] = [(-half_width, half_width), *_shift_contour(contour, -center)]
    centers = {0: -min(left for left, _ in contours[0])}
    for node in sorted(children):
        for child in children[node]:
            centers[child] = centers[node] + parent_offsets[child]
    return centers


def _append_contour(first: Contour, second: Contour, spacing: float) -> tuple[Contour, float]:
    """Put `second` to the right of `first`. Return the joint contour, and the shift of `second`."""
    shared_depth = min(len(first), len(second))
    overlaps = (first[depth][1] + spacing - second[depth][0] for depth in range(shared_depth))
    shift = max(overlaps, default=0.0)
    shifted = _shift_contour(second, shift)
    shared = [(first[depth][0], shifted[depth][1]) for depth in range(shared_depth)]
    return shared + first[shared_depth:] + shifted[shared_depth:], shift


def _shift_contour(contour: Contour, shift: float) -> Contour:
    return [(left + shift, right + shift) for left, right in contour]
