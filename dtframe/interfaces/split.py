"""The input of a criterion: a batch of candidate splits."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from typing import Protocol

import numpy as np

from dtframe.compilation.kernels import as_kernel_array, kernel
from dtframe.interfaces.group_statistics import (
    GroupStatistics,
    Impurity,
    Parent,
    ParentStatistics,
    cached_array,
)
from dtframe.interfaces.rows import Rows
from dtframe.models.ragged import lengths_to_offsets
from dtframe.tabular.table import Sample


@dataclass(frozen=True)
class LeastChild:
    """A minimum child size, which a stopping rule on `nodes` may return.

    Unlike a rule on `split`, this lets the search keep skipping candidates that cannot win.

    Parameters
    ----------
    rows : float or ndarray of shape (n_nodes,), default=0
        The minimum number of rows in a child.
    weight : float or ndarray of shape (n_nodes,), default=0
        The minimum total weight of a child.
    only_two : bool, default=False
        Accept a multiway split if at least two of its children are large enough.
    """

    rows: np.ndarray | float = 0
    weight: np.ndarray | float = 0
    only_two: bool = False


class ChildStatisticsSource(Protocol):
    """What a search strategy implements to back a `Split`."""

    def compute_sums(self, kind: str) -> np.ndarray:
        """Return the children's sums, of shape (statistic, child, candidate); see `SumFunction`."""

    def get_child_rows(self, candidate_index: int, /) -> list[Rows]:
        """Return the rows of each child of one candidate."""

    def get_row_runs(self) -> tuple[Rows, np.ndarray, np.ndarray]:
        """Return (rows, run_offsets, last_indices), such that every child is a prefix of a run.

        Run `i` is `rows[run_offsets[i]:run_offsets[i + 1]]`. `last_indices[child, candidate]` is
        the index in `rows` of the child's last row. Its first axis ends with the parent.
        """


class Split(GroupStatistics):
    """A batch of candidate splits, from any number of nodes and columns.

    The last axis of every array indexes the candidates, and `len(split)` is their number. Fields
    are read-only, and are computed when first read.

    Attributes
    ----------
    counts, proportions : ndarray of shape (n_children, n_classes, n_candidates)
        The weight of each class, and the same normalized over the classes.
    sizes, fractions : ndarray of shape (n_children, n_candidates)
        The weight of each child, and the same normalized over the children.
    rows : ndarray of shape (n_children, n_candidates)
        The unweighted number of rows.
    means, variances, shifts : ndarray of shape (n_children, n_outputs, n_candidates)
        The target's weighted mean, its variance, and `means - parent.means`. Each class counts as
        an output that is 0 or 1.
    statistics : ndarray of shape (n_children, n_statistics, n_candidates)
        The weighted sums of the criterion's custom statistics.
    parent : Parent
        The same fields for the node that each candidate splits, without the child axis.
    n_children : int
        2, unless the splitter is multiway.
    positive : int
        The index of the positive class.
    positives : slice
        The classes to treat as positive in turn.
    target : Target
        The target's classes and misclassification costs.
    """

    def __init__(
        self,
        parent_statistics: ParentStatistics,
        parent_indices: np.ndarray,
        source: ChildStatisticsSource,
    ) -> None:
        super().__init__(parent_statistics.target, source.compute_sums)
        self.parent_statistics = parent_statistics
        self.parent_indices = parent_indices  # (candidate,): an entry of `parent_statistics`
        self.source = source

    def __len__(self) -> int:
        return len(self.parent_indices)

    @property
    def n_children(self) -> int:
        """The number of children of every candidate in the batch."""
        return self.get_sums("main").shape[1]

    @cached_property
    def parent(self) -> Parent:
        """The node that each candidate splits."""
        return Parent(self.parent_statistics, self.parent_indices)

    @cached_array
    def center(self) -> np.ndarray:  # type: ignore[override]
        """What was subtracted from numeric targets in the raw sums: (n_outputs, n_candidates)."""
        return self.parent.center

    @cached_array
    def fractions(self) -> np.ndarray:
        """Each child's fraction of the weight, of shape (n_children, n_candidates)."""
        return self.sizes / self.sizes.sum(axis=0)

    @cached_array
    def shifts(self) -> np.ndarray:
        """`means - parent.means`, without the rounding error of large means."""
        if self.target.classes:
            return self.proportions - self.parent.proportions
        if self.parent_statistics.includes_missing:  # then `center` is the parent's mean
            return self._centered_means
        return self._centered_means - self.parent._centered_means

    def average(self, values: np.ndarray) -> np.ndarray:
        """Compute the mean over the children, weighted by `sizes`.

        Parameters
        ----------
        values : ndarray of shape (n_children, n_candidates) or (n_children, n, n_candidates)
            The values to average.

        Returns
        -------
        ndarray of shape `values.shape[1:]`
        """
        sizes = as_kernel_array(self._writeable_sizes)
        if values.ndim > 3 or (values.shape[0], values.shape[-1]) != sizes.shape:
            raise ValueError(f"average needs axes (child, ..., candidate), not {values.shape}")
        means = np.empty(values.shape[1:])
        values_by_output = as_kernel_array(values.swapaxes(0, -2)).reshape(-1, *sizes.shape)
        _average_children(values_by_output, sizes, means.reshape(-1, len(self)))
        return means

    def decrease(self, impurity: Impurity) -> np.ndarray:
        """Compute the parent's impurity minus the weighted mean of its children's.

        Parameters
        ----------
        impurity : callable
            Maps class proportions of shape (n_classes, n) to impurities of shape (n,).

        Returns
        -------
        ndarray of shape (n_candidates,)
        """
        parent_impurities = self.parent_statistics.get_impurities(impurity)
        child_impurities = as_kernel_array(impurity(get_flat_proportions(self)))
        return compute_decrease(self, parent_impurities, child_impurities)

    def each_child(self, measure: Callable[[Rows], float]) -> np.ndarray:
        """Apply a function to the rows of every child. This is simple, but slow.

        Parameters
        ----------
        measure : callable
            Maps the `Rows` of one child to a number.

        Returns
        -------
        ndarray of shape (n_children, n_candidates)
        """
        measures = [
            [measure(rows) for rows in self.source.get_child_rows(candidate_index)]
            for candidate_index in range(len(self))
        ]
        return np.array(measures).T

    def running(self, measure: Callable[[Rows, np.ndarray], np.ndarray]) -> np.ndarray:
        """Like `each_child`, in one call, for a measure that can be updated row by row.

        Parameters
        ----------
        measure : callable
            `measure(rows, bounds)` gets concatenated runs, where run `i` is
            `rows[bounds[i]:bounds[i + 1]]`. It returns shape (n_rows,): for each row, the measure
            of its run up to and including that row.

        Returns
        -------
        ndarray of shape (n_children, n_candidates)

        Examples
        --------
        >>> def compute_running_max(rows, bounds):
        ...     runs = np.split(rows.y[:, 0], bounds[1:-1])
        ...     return np.concatenate([np.maximum.accumulate(run) for run in runs])
        >>> @dtframe.criterion(tasks="regression")
        ... def low_maxima(split):
        ...     return -split.average(split.running(compute_running_max))
        """
        rows, run_offsets, last_indices = self.source.get_row_runs()
        return measure(rows, run_offsets)[..., last_indices[:-1]]

    def running_decrease(self, loss: Callable[[Rows, np.ndarray], np.ndarray]) -> np.ndarray:
        """Compute the parent's total loss minus the sum of its children's.

        Parameters
        ----------
        loss : callable
            A cumulative function, as for `running`.

        Returns
        -------
        ndarray of shape (n_candidates,)
        """
        rows, run_offsets, last_indices = self.source.get_row_runs()
        losses = loss(rows, run_offsets)[last_indices]
        return losses[-1] - losses[:-1].sum(axis=0)


class BestSplit(Split):
    """The best splits of some nodes or columns: the input `best`.

    It has all the fields of `Split`. The arrays below have shape (n_candidates,).

    Attributes
    ----------
    score : ndarray
        The score by which the split competes with other columns.
    gain : ndarray
        The split's gain. It equals `score` unless the criterion declares `compare`.
    tried : ndarray
        The number of candidates that its column had.
    slack : ndarray
        The tie tolerance: how far rounding may have moved the score.
    column : ndarray
        The index of its column.
    is_cut : ndarray of bool
        Whether it is a threshold split.
    n_levels : ndarray
        The number of categories that it groups, or 0 if it is not a category split.
    notes : dict of str to ndarray
        Arrays that a stopping rule stores here are kept in `tree.notes`.
    """

    def __init__(
        self,
        split: Split,
        *,
        score: np.ndarray,
        gain: np.ndarray,
        tried: np.ndarray,
        slack: np.ndarray,
        column: np.ndarray,
        is_cut: np.ndarray,
        n_levels: np.ndarray,
    ) -> None:
        super().__init__(split.parent_statistics, split.parent_indices, split.source)
        self._sums_by_kind = split._sums_by_kind
        self.score = score
        self.gain = gain
        self.tried = tried
        self.slack = slack
        self.column = column
        self.is_cut = is_cut
        self.n_levels = n_levels
        self.notes: dict[str, np.ndarray] = {}


def get_flat_proportions(split: Split) -> np.ndarray:
    """Return the children's proportions as an impurity takes them: (class, child * candidate)."""
    proportions = split.proportions.swapaxes(0, 1)
    return proportions.reshape(len(proportions), -1)


def compute_decrease(
    split: Split, parent_impurities: np.ndarray, child_impurities: np.ndarray
) -> np.ndarray:
    """Combine impurities of shapes (parent,) and (child * candidate,) into one score each."""
    scores = split.average(child_impurities.reshape(-1, len(split)))
    _subtract_from_parents(parent_impurities, split.parent_indices, scores)
    return scores


def build_row_runs(
    source: ChildStatisticsSource, candidate_count: int
) -> tuple[Rows, np.ndarray, np.ndarray]:
    """Implement `get_row_runs` with `get_child_rows`, for candidates that share no prefixes.

    Each candidate gets a run for the parent, which starts with the first child, and then a run for
    every other child. With three children, the blocks are `A B C | B | C`.
    """
    blocks: list[Rows] = []
    for candidate_index in range(candidate_count):
        children = source.get_child_rows(candidate_index)
        blocks += children
        blocks += children[1:]
    child_count = len(children)
    block_lengths = np.array([len(block) for block in blocks])
    block_stops = lengths_to_offsets(block_lengths)[1:].reshape(candidate_count, -1)
    parent_block = child_count - 1  # the block that ends the parent's run
    run_offsets = np.append(0, block_stops[:, parent_block:])
    last_blocks = [0, *range(child_count, 2 * child_count - 1), parent_block]
    last_indices = block_stops[:, last_blocks].T - 1
    row_indices = np.concatenate([block.index for block in blocks])
    weights = np.concatenate([block.weights for block in blocks])
    return Rows(blocks[0].table, Sample(row_indices, weights)), run_offsets, last_indices


@kernel
def _average_children(values: np.ndarray, sizes: np.ndarray, means: np.ndarray) -> None:
    """Fill `means` (output, candidate) from `values` (output, child, candidate).

    `sizes` is (child, candidate). The loop for two children is separate so that it vectorizes.
    """
    for output_index in range(len(means)):
        child_values = values[output_index]
        output_means = means[output_index]
        if len(sizes) == 2:
            for index in range(len(output_means)):
                left_size = sizes[0, index]
                right_size = sizes[1, index]
                weighted_sum = (
                    left_size * child_values[0, index] + right_size * child_values[1, index]
                )
                output_means[index] = weighted_sum / (left_size + right_size)
        else:
            for index in range(len(output_means)):
                weighted_sum = 0.0
                total_size = 0.0
                for child_index in range(len(sizes)):
                    size = sizes[child_index, index]
                    if size > 0:  # an empty child's value may be NaN
                        weighted_sum += size * child_values[child_index, index]
                        total_size += size
                output_means[index] = weighted_sum / total_size


@kernel
def _subtract_from_parents(
    parent_values: np.ndarray, parent_indices: np.ndarray, values: np.ndarray
) -> None:
    """Replace each candidate's value with its parent's value minus its own."""
    for index in range(len(values)):
        values[index] = parent_values[np.uint64(parent_indices[index])] - values[index]
