"""Limits on the depth of a tree and the size of its nodes."""

import numpy as np

import dtframe


@dtframe.stopping_rule(limit="max_depth")
def max_depth(nodes: dtframe.Nodes, depth: dtframe.Whole) -> np.ndarray:
    """Stop at this depth.

    Parameters
    ----------
    depth : int
        The maximum depth. The root has depth 0.
    """
    return nodes.depth >= depth


@dtframe.stopping_rule(limit="min_samples_split")
def min_samples_split(nodes: dtframe.Nodes, rows: dtframe.Count) -> np.ndarray:
    """Split only a node with at least this many rows.

    Parameters
    ----------
    rows : int
        The minimum number of rows, regardless of their weights.
    """
    return nodes.rows < rows * (1 - dtframe.TIE_TOLERANCE)


@dtframe.stopping_rule(limit="min_samples_leaf")
def min_samples_leaf(nodes: dtframe.Nodes, rows: dtframe.Count) -> dtframe.LeastChild:
    """Every child must get at least this many rows.

    Parameters
    ----------
    rows : int
        The minimum number of rows, regardless of their weights.
    """
    return dtframe.LeastChild(rows=rows)


@dtframe.stopping_rule(limit="min_weight_leaf")
def min_weight_leaf(nodes: dtframe.Nodes, weight: dtframe.NonNegative) -> dtframe.LeastChild:
    """Every child must get at least this much weight.

    Parameters
    ----------
    weight : float
        The minimum total weight, in the units of the sample weights.
    """
    return dtframe.LeastChild(weight=weight)


@dtframe.stopping_rule
def min_share_leaf(nodes: dtframe.Nodes, share: dtframe.Probability) -> dtframe.LeastChild:
    """Every child must get at least this fraction of its parent's weight.

    Parameters
    ----------
    share : float
        The minimum fraction, between 0 and 1.
    """
    return dtframe.LeastChild(weight=share * nodes.size)


@dtframe.stopping_rule
def min_two_children(
    nodes: dtframe.Nodes, weight: dtframe.NonNegative, weight_unit: float = 1.0
) -> dtframe.LeastChild:
    """At least two children must get this much weight (Quinlan 1993).

    Parameters
    ----------
    weight : float
        The minimum total weight, counted in rows.
    """
    return dtframe.LeastChild(weight=weight * weight_unit, only_two=True)
