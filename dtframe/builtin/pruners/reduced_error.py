"""Reduced-error pruning."""

import numpy as np

import dtframe


@dtframe.pruner
def reduced_error(
    tree: dtframe.Tree, held_out: dtframe.Rows, fraction: dtframe.Share = 1 / 3
) -> np.ndarray:
    """The smallest subtree with the minimum error on held-out rows (Quinlan 1987).

    Parameters
    ----------
    fraction : float, default=1/3
        The fraction of the training rows that is held out before the tree is grown.
    """
    if not len(held_out):
        return np.zeros(len(tree), bool)
    node_losses = held_out.losses_in(tree)[0]
    return tree.cheapest(node_losses)
