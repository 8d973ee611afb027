"""An example pruner. Try it: dtframe run pruner=earn_each_leaf pruner.share=0.02"""

import numpy as np

import dtframe


@dtframe.pruner
def earn_each_leaf(tree: dtframe.Tree, share: dtframe.Probability = 0.01) -> np.ndarray:
    """Minimize the risk plus a penalty per leaf of `share` times the root's risk."""
    leaf_penalty = share * tree.risk[0]
    return tree.cheapest(tree.risk + leaf_penalty)
