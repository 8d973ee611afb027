"""Single entries of a batch, as a `one_at_a_time` component receives them."""

from collections.abc import Callable, Iterator
from typing import Any

import numpy as np

from dtframe.interfaces.group_statistics import Parent
from dtframe.interfaces.rows import Rows
from dtframe.interfaces.split import Split
from dtframe.models.tree.nodes import Nodes

# The array is an impurity's input: class proportions of shape (class, entry).
type Batch = Split | Nodes | np.ndarray


class BatchEntry:
    """One candidate or node. It has the fields of its batch, without the last axis.

    Parameters
    ----------
    batch : Split, Nodes or Parent
        The batch.
    entry_index : int
        The index along the batch's last axis.
    """

    def __init__(self, batch: Any, entry_index: int) -> None:
        self.batch = batch
        self.entry_index = entry_index

    def __getattr__(self, name: str) -> Any:
        value = getattr(self.batch, name)
        if isinstance(value, Parent):
            return BatchEntry(value, self.entry_index)
        if not isinstance(value, np.ndarray):
            return value
        if value.ndim == 1:
            return value[self.entry_index]
        view = value[..., self.entry_index]
        view.setflags(write=False)
        return view

    def each_child(self, measure: Callable[[Rows], float]) -> np.ndarray:
        """Return `measure(rows)` for each child of this candidate, of shape (n_children,)."""
        children = self.batch.source.get_child_rows(self.entry_index)
        return np.array([measure(rows) for rows in children])


def iter_entries(batch: Batch) -> Iterator[Any]:
    if isinstance(batch, np.ndarray):
        return iter(batch.T)
    return (BatchEntry(batch, entry_index) for entry_index in range(len(batch)))
