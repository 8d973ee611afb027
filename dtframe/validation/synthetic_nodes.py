"""Synthetic nodes and candidate splits, on which components are checked before growth."""

from functools import cache, cached_property

import numpy as np

from dtframe.engine.search.scoring import CandidateScorer, RowsUnavailable, make_synthetic_split
from dtframe.interfaces.group_statistics import ParentStatistics
from dtframe.interfaces.rows import Rows
from dtframe.interfaces.split import Split, build_row_runs
from dtframe.tabular.schema import Target
from dtframe.tabular.table import Sample, Table

NODE_COUNT = 257  # a prime, so that no other axis has the length of the batch
ROW_COUNT = 24  # per node
MAX_DISTINCT_WIDTH = 7  # classes that have rows, or outputs that are not copies
DEPTH_COUNT = 3
ROW_WEIGHTS = (1.0, 2.0, 3.0, 1.0, 2.0, 3.0, 10.0, 20.0, 30.0)
WEIGHT_SCALES = (1.0, 2.0**-6, 1.0, 8.0, 1.0, 256.0)  # the nodes cycle through these factors
REDRAW_RATES = (0.1, 0.3, 1.0, 1.0)  # for each alternative candidate, the fraction of rows redrawn


class SyntheticNodes:
    """A batch of small nodes with weighted rows, and candidate splits for them.

    A candidate is given by `left_fractions` (row, node): how much of each row goes left.

    Attributes
    ----------
    y : ndarray
        Class indices (row, node), or numeric targets (output, row, node). If the target has more
        outputs than `y`, they repeat.
    weights : ndarray of shape (row, node)
    left_mask : ndarray of shape (row, node)
        One candidate per node, from balanced to very unbalanced.
    alternative_masks : ndarray of shape (alternative, row, node)
        More candidates, some of which are similar to `left_mask`.
    """

    def __init__(self, target: Target, y: np.ndarray) -> None:
        self.target = target
        self.y = y
        self.node_indices = np.arange(NODE_COUNT, dtype=np.int32)
        self.weights, self.left_mask, self.alternative_masks = _draw_weights_and_masks()

    def compute_sums(self, kind: str, fractions: np.ndarray | float = 1.0) -> np.ndarray:
        """Return the sums (statistic, node) over this fraction of each row."""
        if kind == "statistics":
            raise RowsUnavailable
        if kind == "rows":
            row_counts = np.ones((1, ROW_COUNT, 1)) * np.maximum(_get_node_scales(), 1)
            return (row_counts * fractions).sum(axis=1)
        weights = self.weights * fractions
        if self.target.classes:
            cell_indices = self.y * NODE_COUNT + self.node_indices
            cell_count = self.target.width * NODE_COUNT
            counts = np.bincount(cell_indices.ravel(), weights.ravel(), cell_count)
            return counts.reshape(self.target.width, NODE_COUNT)
        if kind == "squares":
            return self._repeat_outputs((weights * self._deviations**2).sum(axis=1))
        deviation_sums = self._repeat_outputs((weights * self._deviations).sum(axis=1))
        return np.vstack([weights.sum(axis=0), deviation_sums])

    @cached_property
    def center(self) -> np.ndarray:
        """The mean of each numeric output: (output, node)."""
        if self.target.classes:
            return np.empty((0, NODE_COUNT))
        return self._repeat_outputs((self.weights * self.y).sum(axis=1) / self.weights.sum(axis=0))

    def make_split(
        self,
        left_fractions: np.ndarray,
        *,
        class_count: int | None = None,
        target: Target | None = None,
        depth: int | None = None,
    ) -> Split:
        """Return one candidate per node.

        `class_count` pads the class axis with absent classes, and `target` replaces the target
        that the split reports. `depth` replaces the default of mixed depths.
        """

        def compute_sums(kind: str, fractions: np.ndarray | float = 1.0) -> np.ndarray:
            sums = self.compute_sums(kind, fractions)
            if kind == "main" and class_count:
                return np.pad(sums, [(0, class_count - len(sums)), (0, 0)])
            return sums

        parents = ParentStatistics(
            target or self.target, compute_sums, self.node_indices, self.center, _make_depths(depth)
        )
        return make_synthetic_split(
            parents, self.node_indices, lambda kind: compute_sums(kind, left_fractions)
        )

    @cached_property
    def _deviations(self) -> np.ndarray:
        return self.y - self.center[: len(self.y), None]

    def _repeat_outputs(self, values: np.ndarray) -> np.ndarray:
        return values[np.arange(self.target.width) % len(values)]


def make_synthetic_nodes(target: Target) -> SyntheticNodes:
    """Return nodes with random targets, none of which is pure."""
    distinct_width = min(target.width, MAX_DISTINCT_WIDTH)
    if not target.classes:
        return SyntheticNodes(target, _draw_outputs(distinct_width))
    positive_class = target.width - 1 if target.positive is None else target.positive
    return SyntheticNodes(target, (positive_class + _draw_labels(distinct_width)) % target.width)


def make_row_backed_split(table: Table, scorer: CandidateScorer, depth: int | None = None) -> Split:
    """Return candidates on random rows of `table`, for a component that reads more than sums."""
    source = _TableRowSource(table, scorer)
    nodes = source.nodes
    parents = ParentStatistics(
        nodes.target, source.sum_rows, nodes.node_indices, nodes.center, _make_depths(depth)
    )
    return Split(parents, nodes.node_indices, source)


class _TableRowSource:
    """The `ChildStatisticsSource` of synthetic nodes whose rows are drawn from a table."""

    def __init__(self, table: Table, scorer: CandidateScorer) -> None:
        rng = np.random.default_rng(1)
        self._table = table
        self._scorer = scorer
        self._row_indices = rng.choice(table.make_sample().rows, (ROW_COUNT, NODE_COUNT))
        target = table.schema.target
        y = table.y[self._row_indices]
        self.nodes = SyntheticNodes(target, y if target.classes else np.moveaxis(y, 2, 0))

    def sum_rows(self, kind: str, fractions: np.ndarray | float = 1.0) -> np.ndarray:
        if kind == "statistics":
            return (self._weighted_statistics * fractions).sum(axis=1)
        return self.nodes.compute_sums(kind, fractions)

    def compute_sums(self, kind: str) -> np.ndarray:
        left_mask = self.nodes.left_mask
        return np.stack([self.sum_rows(kind, left_mask), self.sum_rows(kind, ~left_mask)], axis=1)

    def get_child_rows(self, candidate_index: int) -> list[Rows]:
        row_indices = self._row_indices[:, candidate_index]
        weights = self.nodes.weights[:, candidate_index]
        rows = Rows(self._table, Sample(row_indices, weights))
        left_mask = self.nodes.left_mask[:, candidate_index]
        return [rows[left_mask], rows[~left_mask]]

    def get_row_runs(self) -> tuple[Rows, np.ndarray, np.ndarray]:
        return build_row_runs(self, NODE_COUNT)

    @cached_property
    def _weighted_statistics(self) -> np.ndarray:
        """The criterion's custom statistics: (statistic, row, node)."""
        weights = self.nodes.weights
        rows = Rows(self._table, Sample(self._row_indices.ravel(), weights.ravel()))
        return self._scorer.compute_row_statistics(rows).reshape(-1, *weights.shape) * weights


def _make_depths(depth: int | None) -> np.ndarray:
    if depth is None:
        return np.arange(NODE_COUNT) % DEPTH_COUNT
    return np.full(NODE_COUNT, depth)


def _get_node_scales() -> np.ndarray:
    return np.resize(WEIGHT_SCALES, NODE_COUNT)


@cache
def _draw_weights_and_masks() -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Return the `weights`, `left_mask` and `alternative_masks` of `SyntheticNodes`."""
    rng = np.random.default_rng(0)
    weight_indices = rng.integers(len(ROW_WEIGHTS), size=(ROW_COUNT, NODE_COUNT))
    weights = np.take(ROW_WEIGHTS, weight_indices) * _get_node_scales()

    # For each mask, the first row of draws is each node's probability that a row goes left.
    mask_count = 1 + len(REDRAW_RATES)
    draws = rng.random((mask_count + len(REDRAW_RATES), 1 + ROW_COUNT, NODE_COUNT), np.float32)
    masks = draws[:mask_count, 1:] < draws[:mask_count, :1]
    masks[:, 0] = True  # neither child is empty
    masks[:, 1] = False
    redraw_masks = draws[mask_count:, 1:] < np.array(REDRAW_RATES)[:, None, None]
    return weights, masks[0], np.where(redraw_masks, masks[1:], masks[0])


@cache
def _draw_labels(class_count: int) -> np.ndarray:
    labels = np.random.default_rng(1).integers(class_count, size=(ROW_COUNT, NODE_COUNT))
    labels[1] = (labels[0] + 1) % class_count  # no node is pure
    return labels


@cache
def _draw_outputs(output_count: int) -> np.ndarray:
    """Return positive targets, which every criterion accepts."""
    return np.random.default_rng(1).lognormal(size=(output_count, ROW_COUNT, NODE_COUNT))
