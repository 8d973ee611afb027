"""Lower limits on the gain of a node's best split."""

import numpy as np

import dtframe


@dtframe.stopping_rule
def min_gain(best: dtframe.BestSplit, gain: dtframe.NonNegative) -> np.ndarray:
    """Stop if the criterion's score of the best split is below `gain`.

    Parameters
    ----------
    gain : float
        The minimum score, in the units of the criterion.
    """
    return best.score + best.slack < gain


@dtframe.stopping_rule
def min_weighted_gain(best: dtframe.BestSplit, gain: dtframe.NonNegative) -> np.ndarray:
    """Stop if the gain of the best split times the node's weight is below `gain`.

    Parameters
    ----------
    gain : float
        The minimum of that product.
    """
    node_weights = best.parent.size + best.parent.missing
    return (best.gain + best.slack) * node_weights < gain
