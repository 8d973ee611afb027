"""Binary candidate splits, and the families of them that a splitter can declare."""

from typing import NamedTuple, Self

import numpy as np

import dtframe
from dtframe.builtin.splitters.threshold import compute_midpoints

MISSING_CATEGORY = -1
MIN_KEPT_CATEGORIES = 32  # that a subsampled column still tries against the rest
MAX_COUNTED_CATEGORIES = 41  # keeps the number of subsets within int64
QUANTILE_TOLERANCE = 1e-9


class CandidateSplit(NamedTuple):
    """A binary split. A row goes right if it is above `threshold` or in `right_categories`."""

    column: int
    threshold: float | None = None  # None for a split by categories
    right_categories: frozenset[int] = frozenset()
    missing_goes_right: bool = False
    is_strict: bool = False  # a value equal to the threshold goes right

    @classmethod
    def from_record(
        cls, conditions: dtframe.SplitConditions, record: np.void, missing_goes_right: bool
    ) -> Self:
        """Convert one of `conditions.records`, a binary split by threshold or by categories."""
        column = int(record["column"])
        if record["split_type"] == dtframe.THRESHOLD_SPLIT:
            threshold = float(record["threshold"])
            is_strict = bool(record["is_strict"])
            return cls(column, threshold, frozenset(), missing_goes_right, is_strict)
        terms = conditions.get_terms(record).tolist()
        right_categories = frozenset(int(category) for category, child in terms if child)
        return cls(column, None, right_categories, missing_goes_right)

    def compute_right_mask(self, values: np.ndarray) -> np.ndarray:
        """Return whether each of these values of the split's column goes right."""
        if self.threshold is not None:
            right_mask = values >= self.threshold if self.is_strict else values > self.threshold
        elif len(self.right_categories) == 1:
            right_mask = values == next(iter(self.right_categories))
        else:
            right_mask = np.isin(values, list(self.right_categories))
        if self.missing_goes_right:
            right_mask |= np.isnan(values)
        return right_mask


# A tree as its nodes in preorder, left child first. None is a leaf.
type PreorderSplits = tuple[CandidateSplit | None, ...]


class CandidateFamily:
    """The candidates of one column under the `candidates` option of its splitter.

    Missing values are tried in each child, and against all other values.
    """

    def __init__(self, rows: dtframe.Rows, column: int, family_name: str) -> None:
        self._rows = rows
        self._column = column
        self._family_name = family_name
        self._values = rows.values[:, column]
        distinct_values = np.unique(self._values)
        self.has_missing_values = bool(np.isnan(distinct_values[-1]))
        self._distinct_values = distinct_values[~np.isnan(distinct_values)]
        self.candidate_count = self._count_candidates(len(distinct_values))

    def is_complete(self, max_count: int) -> bool:
        """Return whether `list_candidates(max_count)` omits no candidate."""
        # Up to three categories, every subset is one category against the rest.
        is_one_vs_rest = self._family_name == "one_vs_rest" or (
            self._family_name == "subsets" and self.candidate_count <= 3
        )
        if is_one_vs_rest:
            max_count = max(max_count, MIN_KEPT_CATEGORIES)
        return self.candidate_count <= max_count

    def list_candidates(self, max_count: int) -> list[CandidateSplit]:
        """Return all candidates, or a subsample if there are more than about `max_count`."""
        if self._family_name == "thresholds":
            return self._list_threshold_splits(max_count)
        return [
            CandidateSplit(
                self._column,
                right_categories=frozenset(subset) - {MISSING_CATEGORY},
                missing_goes_right=MISSING_CATEGORY in subset,
            )
            for subset in self._list_subsets(max_count)
        ]

    def _count_candidates(self, category_count: int) -> int:
        if self._family_name == "subsets":
            return 2 ** (min(category_count, MAX_COUNTED_CATEGORIES) - 1) - 1
        if self._family_name == "one_vs_rest":
            return category_count if category_count > 2 else category_count - 1
        return max(0, len(self._distinct_values) - 1)

    def _sum_by_value(self, row_values: np.ndarray | float = 1.0) -> np.ndarray:
        """Return the weighted sum for each distinct value, then for any missing values."""
        value_indices = self._distinct_values.searchsorted(self._values)
        return np.bincount(value_indices, self._rows.weights * row_values)

    def _list_threshold_splits(self, max_count: int) -> list[CandidateSplit]:
        lower_values = self._distinct_values[:-1]
        upper_values = self._distinct_values[1:]
        if not self.is_complete(max_count):
            cumulative_weights = self._sum_by_value()[: len(self._distinct_values)].cumsum()
            quantiles = cumulative_weights[-1] * np.arange(1, max_count + 1) / (max_count + 1)
            indices = cumulative_weights.searchsorted(quantiles * (1 - QUANTILE_TOLERANCE))
            indices = np.unique(np.minimum(indices, len(lower_values) - 1))
            lower_values = lower_values[indices]
            upper_values = upper_values[indices]
        thresholds = compute_midpoints(lower_values, upper_values).tolist()
        splits = [CandidateSplit(self._column, threshold) for threshold in thresholds]
        if not self.has_missing_values or not len(self._distinct_values):
            return splits
        missing_vs_rest = CandidateSplit(self._column, np.inf, missing_goes_right=True)
        missing_right = [split._replace(missing_goes_right=True) for split in splits]
        return [missing_vs_rest, *splits, *missing_right]

    def _list_subsets(self, max_count: int) -> list[list[int]]:
        """Return the categories of the right child of each candidate."""
        categories = self._distinct_values.astype(int).tolist()
        if self.has_missing_values:
            categories.append(MISSING_CATEGORY)
        if len(categories) <= 2:
            return [[category] for category in categories[1:]]
        if len(categories) == 3:
            return [[category] for category in categories]
        if self._family_name == "subsets" and self.is_complete(max_count):
            # Even masks keep the first category on the left, so no partition occurs twice.
            masks = sorted(range(2, 2 ** len(categories), 2), key=int.bit_count)
            return [
                [category for index, category in enumerate(categories) if mask >> index & 1]
                for mask in masks
            ]

        weights = self._sum_by_value()
        most_frequent = np.argsort(-weights, kind="stable")[: max(max_count, MIN_KEPT_CATEGORIES)]
        subsets = [[categories[index]] for index in np.sort(most_frequent)]
        if self._family_name == "subsets":
            means = self._sum_by_value(self._get_ordering_target()) / weights
            ordered_categories = np.array(categories)[np.argsort(means, kind="stable")]
            start_count = min(max_count, len(categories) - 3)
            starts = np.linspace(2, len(categories) - 2, start_count).astype(int)
            subsets += [ordered_categories[start:].tolist() for start in starts]
        return subsets

    def _get_ordering_target(self) -> np.ndarray:
        """Return the first output, or the indicator of the most frequent class."""
        y = self._rows.y
        if y.ndim > 1:
            return y[:, 0]
        return y == np.bincount(y, self._rows.weights).argmax()
