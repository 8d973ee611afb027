"""Statistics of groups of rows, such as children and their parents, derived from additive sums."""

from collections.abc import Callable
from functools import cached_property, wraps
from typing import Any

import numpy as np

from dtframe.compilation.kernels import as_kernel_array, kernel
from dtframe.models.tree.nodes import require_classes
from dtframe.tabular.schema import Target

# Returns the sums of one kind, with the statistic on the first axis and the batch on the last:
#   "main"        each class's weight; or the weight, then each output's weighted `y - center`
#   "squares"     each output's weighted `(y - center) ** 2`
#   "rows"        the unweighted row count
#   "statistics"  the criterion's custom statistics, weighted
type SumFunction = Callable[[str], np.ndarray]
type Impurity = Callable[[np.ndarray], np.ndarray]


def cached_array(compute: Callable[[Any], np.ndarray]) -> cached_property[np.ndarray]:
    """Like `cached_property`, but the array is read-only, because other fields derive from it."""

    @wraps(compute)
    def compute_read_only(instance: Any) -> np.ndarray:
        array = compute(instance).view()
        array.setflags(write=False)
        return array

    return cached_property(compute_read_only)


class GroupStatistics:
    """The fields that `Split` and `ParentStatistics` share. Each is computed when first read.

    The shapes below are those of a `Split`. A parent's lack the child axis.
    """

    target: Target
    center: np.ndarray  # (output, batch): subtracted from numeric targets before they are summed

    def __init__(self, target: Target, compute_sums: SumFunction) -> None:
        self.target = target
        self._compute_sums = compute_sums
        self._sums_by_kind: dict[str, np.ndarray] = {}

    def get_sums(self, kind: str) -> np.ndarray:
        """Return the raw sums from which the fields are derived. The engine uses this.

        Parameters
        ----------
        kind : {"main", "squares", "rows", "statistics"}
            The class weights or centered target sums, the centered squares, the row counts, or
            the custom statistics.

        Returns
        -------
        ndarray of shape (n_statistics, n_children, n_candidates)
        """
        if kind not in self._sums_by_kind:
            self._sums_by_kind[kind] = self._compute_sums(kind)
        return self._sums_by_kind[kind]

    @cached_array
    def counts(self) -> np.ndarray:
        """The total weight of each class, of shape (n_children, n_classes, n_candidates)."""
        require_classes(self.target, "counts")
        return self.get_sums("main").swapaxes(0, -2)

    @cached_array
    def proportions(self) -> np.ndarray:
        """`counts`, normalized over the classes. They are all 0 in an empty child."""
        require_classes(self.target, "proportions")
        proportions, _ = self._proportions_and_sizes
        return proportions.swapaxes(0, -2)

    @cached_array
    def sizes(self) -> np.ndarray:
        """The total weight, of shape (n_children, n_candidates)."""
        return self._writeable_sizes

    @cached_array
    def rows(self) -> np.ndarray:
        """The unweighted number of rows, of shape (n_children, n_candidates)."""
        return self.get_sums("rows")[0]

    @cached_array
    def means(self) -> np.ndarray:
        """The target's weighted mean, of shape (n_children, n_outputs, n_candidates).

        Each class counts as an output that is 0 or 1.
        """
        if self.target.classes:
            return self.proportions
        return self._centered_means + self.center

    @cached_array
    def variances(self) -> np.ndarray:
        """The target's weighted variance, with the shape of `means`."""
        if self.target.classes:
            return self.proportions * (1 - self.proportions)
        mean_squares = (self.get_sums("squares") / self.sizes).swapaxes(0, -2)
        return np.fmax(mean_squares - self._centered_means**2, 0)

    @cached_array
    def statistics(self) -> np.ndarray:
        """Sums of the custom statistics, of shape (n_children, n_statistics, n_candidates)."""
        return self.get_sums("statistics").swapaxes(0, -2)

    @property
    def positive(self) -> int:
        """The index of the positive class: the one that the user named, or else the last."""
        require_classes(self.target, "positive")
        if self.target.positive is None:
            return len(self.target.classes) - 1
        return self.target.positive

    @property
    def positives(self) -> slice:
        """The classes to treat as positive in turn, as a slice of the class axis.

        It selects all classes if there are more than two and none is named, or else `positive`.
        """
        if self.target.positive is None and len(self.target.classes) > 2:
            return slice(None)
        return slice(self.positive, self.positive + 1)

    @property
    def _writeable_sizes(self) -> np.ndarray:
        """`sizes` for kernels, which would be compiled again for a read-only array."""
        if self.target.classes:
            _, sizes = self._proportions_and_sizes
            return sizes
        return self.get_sums("main")[0]

    @cached_property
    def _centered_means(self) -> np.ndarray:
        sums = self.get_sums("main")
        return (sums[1:] / sums[0]).swapaxes(0, -2)

    @cached_property
    def _proportions_and_sizes(self) -> tuple[np.ndarray, np.ndarray]:
        """Both come from one pass over the counts. The proportions have the class axis first."""
        counts = np.ascontiguousarray(self.get_sums("main"))
        proportions = np.empty(counts.shape)
        sizes = np.empty(counts.shape[1:])
        flat_shape = (len(counts), -1)
        _normalize_counts(
            counts.reshape(flat_shape), proportions.reshape(flat_shape), sizes.ravel()
        )
        return proportions, sizes


class ParentStatistics(GroupStatistics):
    """The rows that candidates split: whole nodes, or their rows without a missing value.

    A criterion's `scale` option receives this. It has the fields of `Parent`, with one entry per
    parent instead of one per candidate.

    Parameters
    ----------
    target : Target
        The table's target.
    compute_sums : callable
        Returns the parents' sums of a kind, of shape (n_statistics, n_parents).
    node_indices, depth : ndarray of shape (n_parents,)
        The node of each parent, and its depth.
    center : ndarray of shape (n_outputs, n_parents)
        What was subtracted from numeric targets before they were summed.
    total_sizes : ndarray of shape (n_parents,), optional
        The weights of the whole nodes, if the sums leave out rows with a missing value.
    """

    def __init__(
        self,
        target: Target,
        compute_sums: SumFunction,
        node_indices: np.ndarray,
        center: np.ndarray,
        depth: np.ndarray,
        total_sizes: np.ndarray | None = None,
    ) -> None:
        super().__init__(target, compute_sums)
        self.node_indices = node_indices
        self.center = center
        self.depth = depth
        self.includes_missing = total_sizes is None
        if total_sizes is None:
            self.missing = np.zeros(len(node_indices))
        else:
            self.missing = total_sizes - self.sizes
        self._impurities: dict[Impurity, np.ndarray] = {}

    @cached_array
    def size(self) -> np.ndarray:
        """The total weight, of shape (n_parents,)."""
        return self.sizes

    @cached_array
    def fractions(self) -> np.ndarray:
        """Ones, of shape (n_parents,)."""
        return np.ones(len(self.node_indices))

    def get_impurities(self, impurity: Impurity) -> np.ndarray:
        """Return `impurity(proportions)`, which is computed once for all batches of candidates."""
        if impurity not in self._impurities:
            self._impurities[impurity] = as_kernel_array(impurity(self.proportions))
        return self._impurities[impurity]


class Parent:
    """The node that each candidate splits: `split.parent`.

    It has the fields of `Split` without the child axis, so they broadcast against the children's.

    Attributes
    ----------
    counts, proportions : ndarray of shape (n_classes, n_candidates)
        The weight of each class, and the same normalized over the classes.
    means, variances : ndarray of shape (n_outputs, n_candidates)
        The target's weighted mean and variance.
    statistics : ndarray of shape (n_statistics, n_candidates)
        The weighted sums of the criterion's custom statistics.
    size, rows : ndarray of shape (n_candidates,)
        The total weight, and the unweighted number of rows.
    depth : ndarray of shape (n_candidates,)
        The node's depth, which is 0 at the root.
    missing : ndarray of shape (n_candidates,)
        The weight of rows that the other fields leave out because their value is missing.
    """

    counts: np.ndarray
    proportions: np.ndarray
    means: np.ndarray
    variances: np.ndarray
    statistics: np.ndarray
    size: np.ndarray
    rows: np.ndarray
    depth: np.ndarray
    missing: np.ndarray

    def __init__(self, parent_statistics: ParentStatistics, parent_indices: np.ndarray) -> None:
        self._parent_statistics = parent_statistics
        self._parent_indices = parent_indices

    def __getattr__(self, name: str) -> Any:
        """Expand a field from one entry per parent to one per candidate, and cache it."""
        value = getattr(self._parent_statistics, name)
        if isinstance(value, np.ndarray):
            value = value.take(self._parent_indices, axis=-1)
            value.setflags(write=False)
        setattr(self, name, value)
        return value


@kernel
def _normalize_counts(counts: np.ndarray, proportions: np.ndarray, sizes: np.ndarray) -> None:
    """Fill `sizes` (group) and `proportions` (class, group) from `counts` (class, group)."""
    for group_index in range(len(sizes)):
        sizes[group_index] = counts[0, group_index]
    for class_index in range(1, len(counts)):
        for group_index in range(len(sizes)):
            sizes[group_index] += counts[class_index, group_index]
    for class_index in range(len(counts)):
        for group_index in range(len(sizes)):
            size = sizes[group_index]
            proportions[class_index, group_index] = (
                counts[class_index, group_index] / size if size > 0 else 0.0
            )
