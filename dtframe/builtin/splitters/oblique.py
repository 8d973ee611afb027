"""Oblique splits: thresholds on a linear combination of the numeric columns."""

import numpy as np

import dtframe
from dtframe.builtin.splitters.threshold import compute_midpoints, threshold

MIN_ROWS_PER_COLUMN = 2  # with fewer rows, a hyperplane can separate almost any labels
MAX_MISSING_FRACTION = 0.1  # a column with more missing values in a node starts with coefficient 0
PIVOT_MARGIN = 0.05  # between the outermost row and the pivot of a rotation, in deviations
NEWTON_STEPS = 12
RIDGE_PENALTY = 1e-4

# The first starting points of each node's search; random directions follow.
AXIS_START = 0
LOGISTIC_START = 1
FIXED_START_COUNT = 2


@dtframe.splitter(kinds=("numeric",))
def oblique(
    segments: dtframe.Segments,
    rng: np.random.Generator,
    restarts: dtframe.Whole = 2,
    jumps: dtframe.Whole = 5,
    sweeps: dtframe.Count = 10,
) -> dtframe.SplitResults:
    """A hyperplane, if one beats the best axis-parallel split (Murthy, Kasif and Salzberg 1994).

    This is the hill climbing of OC1. It starts from the best axis-parallel split, from a logistic
    regression, and from random directions. One sweep optimizes each coefficient in turn, and then
    searches along random directions. Finally, the columns that do not improve the score are removed
    from the node's best hyperplane.

    Parameters
    ----------
    restarts : int, default=2
        The number of random starting directions.
    jumps : int, default=5
        The number of random directions that are searched in each sweep.
    sweeps : int, default=10
        The maximum number of sweeps. The search ends earlier if a sweep does not raise the score.
    """
    axis_results = threshold(segments)
    columns = segments.table.schema.columns
    numeric_columns = np.flatnonzero([column.kind == "numeric" for column in columns])

    # Each node's hyperplane is reported as the result of its best segment.
    segment_indices = _argmax_by_node(segments.node_indices, axis_results.scores)
    min_row_count = MIN_ROWS_PER_COLUMN * len(numeric_columns)
    has_enough_rows = segments.parent.rows[segment_indices] > min_row_count
    has_split = axis_results.scores[segment_indices] > -np.inf
    segment_indices = segment_indices[has_enough_rows & has_split]
    if len(numeric_columns) < 2 or not len(segment_indices):
        return axis_results

    start_count = FIXED_START_COUNT + restarts
    planes = Hyperplanes(segments.take(segment_indices.repeat(start_count)), numeric_columns)
    planes.initialize_coefficients(start_count, rng)
    planes.optimize_coefficients(rng, jumps, sweeps)
    planes = planes.take(_argmax_by_node(planes.segments.node_indices, planes.scores))
    planes.remove_redundant_columns()

    oblique_indices = np.flatnonzero(np.count_nonzero(planes.coefficients, axis=0) > 1)
    if not len(oblique_indices):
        return axis_results
    conditions = planes.take(oblique_indices).build_conditions()
    oblique_results = segments.score_conditions(conditions, segment_indices[oblique_indices])
    return segments.choose_better(axis_results, oblique_results)


class Hyperplanes:
    """One hyperplane `coefficients @ x = intercept` per segment, all optimized together.

    `x` is (column, row), with the rows of the segments one after another, standardized within each
    segment. `coefficients` is (column, plane).
    """

    def __init__(self, segments: dtframe.Segments, numeric_columns: np.ndarray) -> None:
        self.segments = segments
        self.numeric_columns = numeric_columns
        self.rows, row_offsets = segments.get_rows()
        self.row_starts = row_offsets[:-1]
        self.row_counts = np.diff(row_offsets)

        values = segments.table.values[self.rows.index[:, None], numeric_columns]
        values = np.ascontiguousarray(values.T)
        self.missing_mask = np.isnan(values)
        minima = np.fmin.reduceat(values, self.row_starts, axis=1)
        maxima = np.fmax.reduceat(values, self.row_starts, axis=1)
        self.is_varying = maxima > minima

        # Scale to [0, 1] first, so that the squares can neither overflow nor underflow.
        ranges = np.where(self.is_varying, maxima - minima, 1)
        x = (values - self._repeat_per_row(minima)) / self._repeat_per_row(ranges)
        x[self.missing_mask] = 0
        weights = self.rows.weights
        non_missing_weights = self._sum_per_plane(~self.missing_mask * weights)
        x -= self._repeat_per_row(self._sum_per_plane(x * weights) / non_missing_weights)
        x[self.missing_mask] = 0
        variances = self._sum_per_plane(x * x * weights) / non_missing_weights
        deviations = np.where(self.is_varying, np.sqrt(variances), 1)
        self.x = x / self._repeat_per_row(deviations)
        self.scales = ranges * deviations

        self.coefficients = np.zeros(minima.shape)
        self.intercepts = np.zeros(len(segments))
        self.scores = np.full(len(segments), -np.inf)

    def take(self, indices: np.ndarray) -> Hyperplanes:
        """Return a copy of the planes at `indices`."""
        subset = Hyperplanes(self.segments.take(indices), self.numeric_columns)
        subset.coefficients = self.coefficients[:, indices]
        subset.intercepts = self.intercepts[indices]
        subset.scores = self.scores[indices]
        return subset

    def initialize_coefficients(self, start_count: int, rng: np.random.Generator) -> None:
        """Set the starting points. Each node has `start_count` consecutive planes."""
        missing_counts = self._sum_per_plane(self.missing_mask)
        is_usable = self.is_varying & (missing_counts <= MAX_MISSING_FRACTION * self.row_counts)
        coefficients = rng.normal(size=is_usable.shape) * is_usable
        best_columns = self.segments.column_indices[AXIS_START::start_count]
        coefficients[:, AXIS_START::start_count] = self.numeric_columns[:, None] == best_columns
        for plane in range(LOGISTIC_START, len(self.segments), start_count):
            start = self.row_starts[plane]
            row_slice = slice(start, start + self.row_counts[plane])
            x = self.x[:, row_slice] * is_usable[:, plane, None]
            coefficients[:, plane] = _fit_logistic(x, self.rows[row_slice])
        self.coefficients = coefficients * self.is_varying
        projections = self._project_rows(self.coefficients)
        self.scores, self.intercepts = _find_best_thresholds(self.segments, projections)

    def optimize_coefficients(
        self, rng: np.random.Generator, jump_count: int, max_sweeps: int
    ) -> None:
        """Run sweeps on each plane until its score stops rising."""
        active = self
        active_indices = np.arange(len(self.segments))
        for _ in range(max_sweeps):
            previous_scores = active.scores.copy()
            active._run_sweep(rng, jump_count)
            self.coefficients[:, active_indices] = active.coefficients
            self.intercepts[active_indices] = active.intercepts
            self.scores[active_indices] = active.scores
            improved = np.flatnonzero(active.segments.is_better(active.scores, previous_scores))
            if not len(improved):
                return
            active = active.take(improved)
            active_indices = active_indices[improved]

    def remove_redundant_columns(self) -> None:
        """Set each coefficient to 0, from the smallest, unless that lowers the score."""
        column_indices = np.arange(len(self.numeric_columns))[:, None]
        for weakest_columns in abs(self.coefficients).argsort(axis=0)[:-1]:
            coefficients = np.where(column_indices == weakest_columns, 0, self.coefficients)
            scores, _ = _find_best_thresholds(self.segments, self._project_rows(coefficients))
            is_redundant = ~self.segments.is_better(self.scores, scores)
            self.coefficients = np.where(is_redundant, coefficients, self.coefficients)

    def build_conditions(self) -> dtframe.SplitConditions:
        """Return the splits in the columns' units, with coefficient 1 for the dominant column."""
        dominant_columns = abs(self.coefficients).argmax(axis=0)
        coefficients = self.coefficients / self.scales
        coefficients /= coefficients[dominant_columns, np.arange(len(dominant_columns))]
        coefficients[~np.isfinite(coefficients)] = 0  # the ratio of the columns' units overflowed

        # Sum in the order that prediction uses, so that the threshold separates the same rows.
        projections = np.zeros(len(self.rows))
        row_coefficients = self._repeat_per_row(coefficients)
        for column, factors in zip(self.numeric_columns, row_coefficients, strict=True):
            values = self.rows.table.values[self.rows.index, column]
            projections += np.where(factors != 0, factors * values, 0)
        _, thresholds = _find_best_thresholds(self.segments, projections)

        plane_indices, term_columns = np.nonzero(coefficients.T)
        term_coefficients = coefficients[term_columns, plane_indices]
        return dtframe.SplitConditions.from_arrays(
            dtframe.OBLIQUE_SPLIT,
            self.numeric_columns[dominant_columns],
            threshold=np.nan_to_num(thresholds),
            terms=np.column_stack([self.numeric_columns[term_columns], term_coefficients]),
            term_counts=np.count_nonzero(coefficients, axis=0),
        )

    def _run_sweep(self, rng: np.random.Generator, jump_count: int) -> None:
        """Search along each coefficient, along the intercept, and along random directions."""
        margins = self._project_rows(self.coefficients) - self._repeat_per_row(self.intercepts)
        column_count = len(self.numeric_columns)
        for column in range(column_count):
            signs = rng.choice([-1.0, 1.0], len(self.segments)) * self.is_varying[column]
            direction = signs * (np.arange(column_count) == column)[:, None]
            values = np.where(self.missing_mask[column], np.nan, self.x[column])
            self._search_direction(margins, direction, values * self._repeat_per_row(signs))
        self._search_direction(margins, np.zeros(self.coefficients.shape), np.zeros(len(margins)))
        for _ in range(jump_count):
            direction = rng.normal(size=self.coefficients.shape) * (self.coefficients != 0)
            self._search_direction(margins, direction, self._project_rows(direction))

    def _search_direction(
        self, margins: np.ndarray, direction: np.ndarray, projections: np.ndarray
    ) -> None:
        """Move the coefficients by the best step along `direction`, and update `margins` in place.

        `projections` are the rows' projections on `direction`. The plane rotates around a pivot
        beyond the outermost row, so that all rows cross it from the same side, one after another.
        Any criterion can then score the steps as thresholds on one variable.
        """
        pivots = np.fmin.reduceat(projections, self.row_starts) - PIVOT_MARGIN
        pivot_distances = projections - self._repeat_per_row(pivots)
        scores, steps = _find_best_thresholds(self.segments, margins / pivot_distances)
        is_accepted = (scores > -np.inf) & ~self.segments.is_better(self.scores, scores)
        self.scores = np.where(is_accepted, scores, self.scores)
        self.coefficients = self.coefficients - np.where(is_accepted, steps * direction, 0)
        self.intercepts = self.intercepts - np.where(is_accepted, steps * pivots, 0)
        margin_changes = self._repeat_per_row(steps) * pivot_distances
        margins -= np.where(self._repeat_per_row(is_accepted), margin_changes, 0)

    def _project_rows(self, coefficients: np.ndarray) -> np.ndarray:
        """Return `coefficients @ x` for each row; NaN if a column that it uses is missing."""
        row_coefficients = self._repeat_per_row(coefficients)
        is_missing = (self.missing_mask & (row_coefficients != 0)).any(axis=0)
        return np.where(is_missing, np.nan, (row_coefficients * self.x).sum(axis=0))

    def _sum_per_plane(self, row_values: np.ndarray) -> np.ndarray:
        return np.add.reduceat(row_values, self.row_starts, axis=-1, dtype=np.float64)

    def _repeat_per_row(self, plane_values: np.ndarray) -> np.ndarray:
        return plane_values.repeat(self.row_counts, axis=-1)


def _find_best_thresholds(
    segments: dtframe.Segments, values: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """Return each segment's best score and threshold on `values`; -inf if it has no finite one."""
    projected = segments.with_values(values)
    best_thresholds = projected.find_best_thresholds()
    splittable = np.flatnonzero(best_thresholds.scores > -np.inf)
    lower, upper = projected.get_adjacent_values(best_thresholds, splittable)
    thresholds = np.full(len(segments), np.nan)
    thresholds[splittable] = compute_midpoints(lower, upper)
    return np.where(np.isfinite(thresholds), best_thresholds.scores, -np.inf), thresholds


def _argmax_by_node(node_indices: np.ndarray, scores: np.ndarray) -> np.ndarray:
    """Return for each distinct node the index of its highest score; the first on a tie."""
    order = np.lexsort((-scores, node_indices))
    _, first_indices = np.unique(node_indices[order], return_index=True)
    return order[first_indices]


def _fit_logistic(x: np.ndarray, rows: dtframe.Rows) -> np.ndarray:
    """Return coefficients that predict the majority class, or a target above its mean."""
    weights = rows.weights / rows.weights.sum()
    if rows.table.schema.target.classes:
        is_positive = rows.y == np.bincount(rows.y, weights).argmax()
    else:
        is_positive = rows.y[:, 0] > weights @ rows.y[:, 0]
    design = np.vstack([x, np.ones(len(rows))])
    coefficients = np.zeros(len(design))
    penalty = RIDGE_PENALTY / len(rows)
    for _ in range(NEWTON_STEPS):
        p = (1 + np.tanh(coefficients @ design / 2)) / 2  # the sigmoid, without overflow
        hessian = design * (weights * p * (1 - p)) @ design.T + penalty * np.eye(len(design))
        gradient = design @ (weights * (is_positive - p)) - penalty * coefficients
        coefficients += np.linalg.solve(hessian, gradient)
    return coefficients[:-1]
