"""Statistics of whole training samples, for components that look beyond the current node."""

from collections.abc import Sequence
from functools import cached_property
from itertools import pairwise

import numpy as np

from dtframe.compilation.kernels import kernel
from dtframe.models.model import TIE_TOLERANCE
from dtframe.models.ragged import lengths_to_offsets
from dtframe.tabular.table import Sample, Table


class RootSamples:
    """The training rows of the trees that grow together, one sample per root.

    Unlike the table, a sample excludes the rows that its tree is tested on, so statistics computed
    here leak no test data.

    Parameters
    ----------
    table : Table
    samples : sequence of Sample
        The training rows of each tree.
    """

    def __init__(self, table: Table, samples: Sequence[Sample]) -> None:
        self._values = table.values
        self._samples = samples
        self._bin_edges: dict[int, np.ndarray] = {}
        self._spacing_counts: dict[tuple[float, ...], np.ndarray] = {}

    @cached_property
    def row_counts(self) -> np.ndarray:
        """The number of rows in each root."""
        return np.array([len(sample) for sample in self._samples])

    def floor_to_observed(
        self, root_indices: np.ndarray, column_indices: np.ndarray, limits: np.ndarray
    ) -> np.ndarray:
        """Round numbers down to values that occur in the training rows.

        Parameters
        ----------
        root_indices, column_indices : ndarray of shape (limit,)
            The root and the column for each limit.
        limits : ndarray of shape (limit,)

        Returns
        -------
        ndarray of shape (limit,)
            The largest value that does not exceed the limit, or the limit if there is none.
        """
        values = np.array(limits, np.float64)
        _floor_limits(self._sorted_values, self._offsets, root_indices, column_indices, values)
        return values

    def get_bin_edges(self, bin_count: int) -> np.ndarray:
        """Return the edges of bins that hold about equal weight.

        A column with at most `bin_count` distinct values has one bin per value.

        Parameters
        ----------
        bin_count : int

        Returns
        -------
        ndarray of shape (root, column, bin)
            The largest value in each bin. The last bin and unused bins have ``inf``.
        """
        if bin_count not in self._bin_edges:
            edges = np.full((len(self._samples), self._values.shape[1], bin_count), np.inf)
            for root_index, sample in enumerate(self._samples):
                for column_index, values in enumerate(self._values[sample.rows].T):
                    inner_edges = _compute_upper_edges(values, sample.weights, bin_count)[:-1]
                    edges[root_index, column_index, : len(inner_edges)] = inner_edges
            self._bin_edges[bin_count] = edges
        return self._bin_edges[bin_count]

    def count_spacings(self, max_spacings: tuple[float, ...]) -> np.ndarray:
        """Count the pairs of adjacent distinct values that are close to each other.

        Parameters
        ----------
        max_spacings : tuple of float
            The limits on the difference within a pair.

        Returns
        -------
        ndarray of shape (limit, root, column)
        """
        if max_spacings not in self._spacing_counts:
            shape = (len(max_spacings), len(self._samples), self._values.shape[1])
            counts = np.empty(shape, np.int64)
            for root_index, (start, stop) in enumerate(pairwise(self._offsets)):
                spacings = np.diff(self._sorted_values[:, start:stop], axis=1)
                is_distinct = spacings > 0
                for limit_index, limit in enumerate(max_spacings):
                    is_close = is_distinct & (spacings <= limit)
                    counts[limit_index, root_index] = is_close.sum(axis=1)
            self._spacing_counts[max_spacings] = counts
        return self._spacing_counts[max_spacings]

    @cached_property
    def _offsets(self) -> np.ndarray:
        return lengths_to_offsets(self.row_counts)

    @cached_property
    def _sorted_values(self) -> np.ndarray:
        """The values of shape (column, row), sorted within each root, with NaN last."""
        rows = np.concatenate([sample.rows for sample in self._samples])
        values = np.ascontiguousarray(self._values[rows].T)
        for start, stop in pairwise(self._offsets):
            values[:, start:stop].sort(axis=1)
        return values


def _compute_upper_edges(values: np.ndarray, weights: np.ndarray, bin_count: int) -> np.ndarray:
    """Return the largest value of each weighted quantile bin."""
    non_missing = ~np.isnan(values)
    distinct_values, ranks = np.unique(values[non_missing], return_inverse=True)
    if len(distinct_values) <= bin_count:
        return distinct_values
    cumulative_weights = np.bincount(ranks, weights[non_missing]).cumsum()
    bin_weight = cumulative_weights[-1] / bin_count * (1 - TIE_TOLERANCE)
    edge_ranks = cumulative_weights.searchsorted(np.arange(1, bin_count) * bin_weight)
    # An edge falls below the maximum even if the maximum holds most of the weight.
    max_rank = len(distinct_values) - 1
    edge_ranks = np.minimum(edge_ranks, max_rank - 1)
    return distinct_values[np.union1d(edge_ranks, [max_rank])]


@kernel
def _floor_limits(
    sorted_values: np.ndarray,
    offsets: np.ndarray,
    root_indices: np.ndarray,
    column_indices: np.ndarray,
    limits: np.ndarray,
) -> None:
    """Replace each limit by its floor in `sorted_values` (column, row), by binary search."""
    for index in range(len(limits)):
        start = offsets[root_indices[index]]
        low = start
        high = offsets[root_indices[index] + 1]
        while low < high:
            middle = (low + high) >> 1
            if sorted_values[column_indices[index], middle] <= limits[index]:
                low = middle + 1
            else:
                high = middle
        if low > start:
            limits[index] = sorted_values[column_indices[index], low - 1]
