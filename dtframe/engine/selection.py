"""Calling the selector, which chooses one column per node."""

import numpy as np

from dtframe.engine.search.column_search import ColumnSearch
from dtframe.interfaces.selectors import BestSplits
from dtframe.plugin.component import Component
from dtframe.plugin.contract_errors import make_contract_error, validate_output


def select_splits(
    selector: Component,
    columns: ColumnSearch,
    best_splits: BestSplits | None,
    rng: np.random.Generator | None,
) -> tuple[np.ndarray, np.ndarray]:
    """Return the winning slots that have an admissible split, and their nodes.

    `best_splits` is None if the slots have not all been searched. The winners then are.
    """
    slot_count, node_count = columns.column_indices.shape
    output = selector(columns=columns, best_splits=best_splits, rng=rng)
    slots = validate_output(selector.spec, output, (node_count,), int)
    if slots.max() >= slot_count:
        message = f"returned slot {slots.max()}; there are {slot_count}."
        raise make_contract_error(selector.spec, message)
    if best_splits is None:
        columns.search_slots(np.arange(slot_count)[:, None] == slots)
    node_indices = (slots >= 0).nonzero()[0]
    scores = columns.get_scores(slots[node_indices], node_indices)
    node_indices = node_indices[scores > -np.inf]
    return slots[node_indices], node_indices
