"""Collecting the results of several searches in one set of arrays."""

from collections.abc import Callable

import numpy as np

from dtframe.interfaces.split_results import SplitResults
from dtframe.models.tree.conditions import SplitConditions


class SplitResultBuffer:
    """The results of many segments, written by searches that each cover some of them.

    A segment that no search has covered scores -inf. `gains` is the same array as `scores` until a
    result has gains of its own.
    """

    def __init__(self, segment_count: int) -> None:
        self.scores = np.full(segment_count, -np.inf)
        self.gains = self.scores
        self.candidate_counts = np.zeros(segment_count)
        self._builders: list[Callable[[np.ndarray], SplitConditions]] = []
        # For each segment: the builder of its condition, and its index in that builder's results.
        self._builder_indices = np.zeros(segment_count, np.int32)
        self._result_indices = np.zeros(segment_count, np.int32)

    def write(self, segment_indices: np.ndarray | slice, results: SplitResults) -> None:
        """Store the results of these segments, replacing any earlier ones."""
        if results.gains is not None:
            if self.gains is self.scores:
                self.gains = self.scores.copy()
            self.gains[segment_indices] = results.gains
        elif self.gains is not self.scores:
            self.gains[segment_indices] = results.scores
        self.scores[segment_indices] = results.scores
        self.candidate_counts[segment_indices] = results.candidate_counts
        self._builder_indices[segment_indices] = len(self._builders)
        self._result_indices[segment_indices] = np.arange(len(results.scores))
        self._builders.append(results.build_conditions)

    def build_conditions(self, segment_indices: np.ndarray) -> SplitConditions:
        """Return the conditions of the best splits of these segments."""
        if not len(segment_indices):
            return SplitConditions.make_leaves(0)
        result_indices = self._result_indices[segment_indices]
        if len(self._builders) == 1:
            return self._builders[0](result_indices)
        builder_indices = self._builder_indices[segment_indices]
        conditions_by_builder = [
            self._builders[index](result_indices[builder_indices == index])
            for index in np.unique(builder_indices)
        ]
        original_order = builder_indices.argsort(kind="stable").argsort()
        return SplitConditions.concatenate(conditions_by_builder)[original_order]

    def to_results(self) -> SplitResults:
        return SplitResults(self.scores, self.candidate_counts, self.build_conditions)
