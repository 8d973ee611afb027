"""The default leaf fitter."""

import dtframe


@dtframe.leaf_fitter
def mean(tree: dtframe.Tree) -> dtframe.Tree:
    """The class proportions, or the mean target, of the node's training rows."""
    return tree
