"""The arguments of a splitter, and the results of the searches that they offer."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Protocol

import numpy as np

from dtframe.interfaces.group_statistics import Parent
from dtframe.interfaces.root_samples import RootSamples
from dtframe.interfaces.rows import Rows
from dtframe.interfaces.split import Split
from dtframe.interfaces.split_results import SplitResults
from dtframe.models.tree.conditions import SplitConditions
from dtframe.tabular.table import Table


@dataclass(frozen=True, eq=False)
class BestThresholds:
    """The best threshold of each segment, as found by `Segments.find_best_thresholds`.

    Attributes
    ----------
    scores : ndarray of shape (segment,)
        The criterion's score; ``-inf`` if no threshold is admissible.
    candidate_counts : ndarray of shape (segment,)
        The number of admissible thresholds.
    positions : ndarray of shape (segment,)
        Opaque identifiers of the thresholds. `Segments.get_adjacent_values` converts them to
        values.
    missing_children : ndarray of shape (segment,)
        The child in which missing values were scored, or ``ALL_CHILDREN`` if they were not scored.
    """

    scores: np.ndarray
    candidate_counts: np.ndarray
    positions: np.ndarray
    missing_children: np.ndarray


@dataclass(frozen=True, eq=False)
class CategoryGrouping:
    """An assignment of categories to children; a splitter that takes `categories` returns one.

    Parameters
    ----------
    children : ndarray of shape (category, segment)
        The child of each category, numbered from 0.
    scores : ndarray of shape (segment,)
        The criterion's score; ``-inf`` if the grouping is not admissible.
    candidate_counts : int or ndarray of shape (segment,), default=1
        The number of groupings from which this one was chosen.
    """

    children: np.ndarray
    scores: np.ndarray
    candidate_counts: np.ndarray | int = 1


class Categories(Protocol):
    """A batch of segments with equally many categories: the splitter argument `categories`.

    A segment is one node and one column. Only the categories that occur in the node are present,
    in ascending order of their values. If the missing policy has missing values searched, they
    form one more category, which is the last. The methods score groupings with the criterion and
    the stopping rules of the current fit.

    Attributes
    ----------
    category_count : int
        The number of categories in every segment; at least 2.
    column_indices : ndarray of shape (segment,)
        The column of each segment.
    is_criterion_convex : bool
        Whether the criterion declares `class_edges` and no stopping rule reads candidates. For two
        classes or one output, the best subset is then a prefix of the categories sorted by mean.
    has_child_limits : bool
        Whether a stopping rule limits the size of a child, which may exclude that prefix.

    Examples
    --------
    >>> @dtframe.splitter(kinds=["categorical"])
    ... def by_frequency(categories):
    ...     order = np.argsort(categories.split.sizes, axis=0, kind="stable")
    ...     return categories.find_best_in_order(order)
    """

    category_count: int
    column_indices: np.ndarray
    is_criterion_convex: bool
    has_child_limits: bool

    def __len__(self) -> int:
        """Return the number of segments."""

    @property
    def values(self) -> np.ndarray:
        """The encoded value of each (category, segment); NaN for the missing values."""

    @property
    def split(self) -> Split:
        """The statistics of the categories: a `Split` with one child per category."""

    @property
    def min_child_sizes(self) -> np.ndarray:
        """The minimum row count and the minimum weight of every child, of shape (2, segment)."""

    def score_multiway(self) -> CategoryGrouping:
        """Score the split that has one child per category.

        Returns
        -------
        CategoryGrouping
        """

    def score_grouping(self, children: np.ndarray) -> CategoryGrouping:
        """Score one given grouping per segment.

        Parameters
        ----------
        children : ndarray of shape (category, segment)
            The child of each category, numbered from 0. A segment with one child scores ``-inf``.

        Returns
        -------
        CategoryGrouping
        """

    def find_best_one_vs_rest(self) -> CategoryGrouping:
        """Find the best split of one category against all others.

        Returns
        -------
        CategoryGrouping
        """

    def find_best_in_order(self, order: np.ndarray) -> CategoryGrouping:
        """Find the best split of ordered categories into a prefix and a suffix.

        Parameters
        ----------
        order : ndarray of shape (category, segment)
            A permutation of the categories for each segment, as ``np.argsort(keys, axis=0)`` gives.

        Returns
        -------
        CategoryGrouping
        """

    def find_best_subset(self, right_masks: np.ndarray, order: np.ndarray) -> CategoryGrouping:
        """Find the best of the given binary splits; the first one wins a tie.

        Parameters
        ----------
        right_masks : bool ndarray of shape (candidate, category)
            ``right_masks[c, i]`` is the side of category ``order[i]`` in candidate ``c``.
        order : ndarray of shape (category, segment)
            A permutation of the categories for each segment.

        Returns
        -------
        CategoryGrouping
        """

    def choose_better(self, first: CategoryGrouping, second: CategoryGrouping) -> CategoryGrouping:
        """Choose the grouping with the higher score in each segment.

        Parameters
        ----------
        first, second : CategoryGrouping
            Groupings of these segments. `first` wins a tie.

        Returns
        -------
        CategoryGrouping
            Its candidate counts are the sums of both.
        """


class Segments(Protocol):
    """A batch of segments to search: the splitter argument `segments`.

    A segment is one node and one column. The methods score candidate splits with the criterion,
    the stopping rules and the missing policy of the current fit.

    Attributes
    ----------
    table : Table
        The encoded table. It may hold test rows, so read only the rows of `get_rows`.
    node_indices : ndarray of shape (segment,)
        The node of each segment, numbered among the nodes that are being searched.
    column_indices : ndarray of shape (segment,)
        The column of each segment.
    root_samples : RootSamples
        The training rows of the trees that are being grown.

    Examples
    --------
    >>> @dtframe.splitter(kinds=["numeric"], sorts=False)
    ... def mid_range(segments):
    ...     minimums, maximums = segments.get_value_ranges()
    ...     indices = np.flatnonzero(minimums < maximums)
    ...     conditions = dtframe.SplitConditions.from_arrays(
    ...         dtframe.THRESHOLD_SPLIT,
    ...         segments.column_indices[indices],
    ...         threshold=(minimums[indices] + maximums[indices]) / 2,
    ...     )
    ...     return segments.score_conditions(conditions, indices)
    """

    table: Table
    node_indices: np.ndarray
    column_indices: np.ndarray
    root_samples: RootSamples

    def __len__(self) -> int:
        """Return the number of segments."""

    @property
    def root_indices(self) -> np.ndarray:
        """The index in `root_samples` of each segment's tree."""

    @property
    def parent(self) -> Parent:
        """The statistics of the rows that each segment's candidates divide, as `split.parent`."""

    @property
    def missing_counts(self) -> np.ndarray:
        """The number of missing values in each segment."""

    @property
    def can_isolate_missing(self) -> np.ndarray:
        """Whether each segment may give its missing values a child of their own.

        That requires a column with missing values and a missing policy that has them searched.
        """

    def get_rows(self) -> tuple[Rows, np.ndarray]:
        """Return the rows of every segment's node, concatenated.

        Returns
        -------
        rows : Rows
        offsets : ndarray of shape (segment + 1,)
            Segment ``i`` has ``rows[offsets[i]:offsets[i + 1]]``.
        """

    def get_value_ranges(self) -> tuple[np.ndarray, np.ndarray]:
        """Return the range of each segment's non-missing values in `table`.

        Returns
        -------
        minimums, maximums : ndarray of shape (segment,)
            ``inf`` and ``-inf`` if all values are missing.
        """

    def take(self, segment_indices: np.ndarray) -> Segments:
        """Return some of the segments, with their values from `table`.

        Parameters
        ----------
        segment_indices : ndarray of int
            The segments to take, which may repeat.

        Returns
        -------
        Segments
        """

    def with_values(self, values: np.ndarray) -> Segments:
        """Return the same segments with other values to threshold, such as projections.

        Parameters
        ----------
        values : ndarray of shape (row,)
            One value for each row of `get_rows`; NaN for a missing value.

        Returns
        -------
        Segments
        """

    def merge_values(
        self, resolution: np.ndarray | float = 0.0, bin_edges: np.ndarray | None = None
    ) -> Segments:
        """Return the same segments, with close values of `table` treated as equal.

        Two adjacent values stay distinct if they differ by more than `resolution` and, where
        `bin_edges` is given, lie in different bins.

        Parameters
        ----------
        resolution : float or ndarray of shape (segment,), default=0.0
            The largest difference that no split may separate.
        bin_edges : ndarray of shape (segment, bin), optional
            The inclusive upper edge of each bin, in ascending order and ending with ``inf``.

        Returns
        -------
        Segments
        """

    def find_best_thresholds(self, min_child_weight: np.ndarray | None = None) -> BestThresholds:
        """Find the best threshold between adjacent values in each segment.

        Parameters
        ----------
        min_child_weight : ndarray of shape (segment,), optional
            The minimum weight of each child, in addition to the limits of the stopping rules.

        Returns
        -------
        BestThresholds
            The lowest threshold wins a tie.
        """

    def get_adjacent_values(
        self, thresholds: BestThresholds, segment_indices: np.ndarray
    ) -> tuple[np.ndarray, np.ndarray]:
        """Return the values on both sides of some best thresholds.

        Parameters
        ----------
        thresholds : BestThresholds
            A result of this object's `find_best_thresholds`.
        segment_indices : ndarray of int
            Segments whose score is above ``-inf``.

        Returns
        -------
        lower_values, upper_values : ndarray
            The upper value is NaN if the split separates missing from non-missing values.
        """

    def group_categories(
        self, category_splitter: Callable[[Categories], CategoryGrouping]
    ) -> SplitResults:
        """Treat each distinct value as a category, and let a function group the categories.

        Parameters
        ----------
        category_splitter : callable
            A function of `Categories` that returns a `CategoryGrouping`. It is called once per
            batch of segments with equally many categories.

        Returns
        -------
        SplitResults
        """

    def score_conditions(
        self, conditions: SplitConditions, segment_indices: np.ndarray | None = None
    ) -> SplitResults:
        """Score one given split condition per segment.

        If the missing policy has missing values searched, they are scored in child 0 and in child
        1, and the better child is written to `conditions`.

        Parameters
        ----------
        conditions : SplitConditions
            One condition for each of `segment_indices`.
        segment_indices : ndarray of int, optional
            The segments that have a condition; all by default. The others score ``-inf``.

        Returns
        -------
        SplitResults
        """

    def is_better(self, scores: np.ndarray, other_scores: np.ndarray) -> np.ndarray:
        """Return whether each score exceeds the other by more than the tie tolerance.

        Parameters
        ----------
        scores, other_scores : ndarray of shape (segment,)

        Returns
        -------
        bool ndarray of shape (segment,)
        """

    def choose_better(self, first: SplitResults, second: SplitResults) -> SplitResults:
        """Choose the split with the higher score in each segment.

        Parameters
        ----------
        first, second : SplitResults
            Results for these segments. `first` wins a tie.

        Returns
        -------
        SplitResults
        """
