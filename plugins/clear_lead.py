"""An example stopping rule. Try it: dtframe run stopping.clear_lead=0.8 pruner=none"""

import numpy as np

import dtframe


@dtframe.stopping_rule(tasks="classification")
def clear_lead(nodes: dtframe.Nodes, lead: dtframe.Probability = 0.9) -> np.ndarray:
    """Stop where the largest class proportion exceeds the second largest by at least `lead`."""
    sorted_proportions = np.sort(nodes.proportions, axis=0)  # (class, node)
    return sorted_proportions[-1] - sorted_proportions[-2] >= lead
