"""The categories of sorted segments. A category is a run of equal ranks."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from itertools import pairwise

import numpy as np

from dtframe.compilation.kernels import kernel
from dtframe.engine.partition.entries import ONE, RANK_SHIFT
from dtframe.engine.search.scan.segment_entries import SegmentEntries
from dtframe.interfaces.rows import Rows
from dtframe.interfaces.split import build_row_runs
from dtframe.models.ragged import concatenate_ranges, lengths_to_offsets

NO_RANK = np.uint64(2**64 - 1)

# Maps segment indices and entry indices to the values of those entries.
type ValueGetter = Callable[[np.ndarray, np.ndarray], np.ndarray]


class CategoryRuns:
    """The runs of all segments. `category_counts` has the number in each."""

    def __init__(self, segments: SegmentEntries, get_values: ValueGetter) -> None:
        segment_count = len(segments.starts)
        entry_count = (segments.stops - segments.starts).sum()
        self.category_counts = np.empty(segment_count, np.int64)
        self._run_offsets = np.empty(entry_count + segment_count, np.int64)
        _find_runs(
            segments.entries,
            segments.starts,
            segments.stops,
            self._run_offsets,
            self.category_counts,
        )
        self._first_runs = lengths_to_offsets(self.category_counts + 1)
        self._segments = segments
        self._get_values = get_values

    def make_source(self, segment_indices: np.ndarray, category_count: int) -> _RunSource:
        run_indices = self._first_runs[segment_indices] + np.arange(category_count + 1)[:, None]
        get_entry_values = partial(self._get_values, segment_indices)
        return _RunSource(self._segments, self._run_offsets[run_indices], get_entry_values)


@dataclass(eq=False)
class _RunSource:
    """The `CategorySource` of sorted segments.

    Category `c` of segment `s` is `entries[offsets[c, s]:offsets[c + 1, s]]`.
    """

    segments: SegmentEntries
    offsets: np.ndarray
    get_entry_values: Callable[[np.ndarray], np.ndarray]

    def get_values(self) -> np.ndarray:
        return self.get_entry_values(self.offsets[:-1])

    def compute_sums(self, kind: str) -> np.ndarray:
        starts = self.offsets[:-1]
        stops = self.offsets[1:]
        statistics = self.segments.frontier.get_row_statistics(kind)
        sums = statistics.sum_ranges(self.segments.entries, starts.ravel(), stops.ravel())
        return sums.reshape(-1, *starts.shape)

    def get_child_rows(self, candidate: int, /) -> list[Rows]:
        ranges = pairwise(self.offsets[:, candidate])
        return [self.segments.get_rows(slice(start, stop)) for start, stop in ranges]

    def get_row_runs(self) -> tuple[Rows, np.ndarray, np.ndarray]:
        return build_row_runs(self, self.offsets.shape[1])

    def get_grouped_rows(
        self, segment_index: int, children: np.ndarray, child_count: int
    ) -> list[Rows]:
        starts = self.offsets[:-1, segment_index]
        lengths = np.diff(self.offsets[:, segment_index])
        child_rows = []
        for child in range(child_count):
            category_mask = children == child
            entry_indices = concatenate_ranges(starts[category_mask], lengths[category_mask])
            child_rows.append(self.segments.get_rows(entry_indices))
        return child_rows


@kernel
def _find_runs(
    entries: np.ndarray,
    starts: np.ndarray,
    stops: np.ndarray,
    run_offsets: np.ndarray,
    run_counts: np.ndarray,
) -> None:
    """For each segment in turn, write the start of each run of equal ranks, and then its stop."""
    write_index = np.uint64(0)
    for segment_index in range(len(starts)):
        first_run = write_index
        previous_rank = NO_RANK
        for index in range(np.uint64(starts[segment_index]), np.uint64(stops[segment_index])):
            rank = entries[index] >> RANK_SHIFT
            run_offsets[write_index] = index
            write_index += np.uint64(rank != previous_rank)
            previous_rank = rank
        run_offsets[write_index] = stops[segment_index]
        run_counts[segment_index] = write_index - first_run
        write_index += ONE
