"""The sorted entries that the candidates of some segments divide."""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from dtframe.engine.partition.entries import POSITION_MASK
from dtframe.engine.search.frontier import Frontier
from dtframe.interfaces.group_statistics import ParentStatistics
from dtframe.interfaces.rows import Rows


@dataclass(frozen=True, eq=False)
class SegmentEntries:
    """Segment `s` is `entries[starts[s]:stops[s]]`, and its sums are parent `parent_indices[s]`."""

    frontier: Frontier
    entries: np.ndarray
    starts: np.ndarray
    stops: np.ndarray
    parent_statistics: ParentStatistics
    parent_indices: np.ndarray

    def take(self, indices: np.ndarray, **changes: object) -> Self:
        return replace(
            self,
            starts=self.starts[indices],
            stops=self.stops[indices],
            parent_indices=self.parent_indices[indices],
            **changes,  # type: ignore[arg-type]
        )

    def get_rows(self, entry_indices: np.ndarray | slice) -> Rows:
        positions = self.entries[entry_indices] & POSITION_MASK
        return self.frontier.rows[positions.astype(np.int64)]
