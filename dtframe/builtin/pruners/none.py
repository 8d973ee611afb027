"""No pruning."""

import dtframe


@dtframe.pruner
def none(tree: dtframe.Tree) -> dtframe.Tree:
    """Keep the tree unpruned."""
    return tree
