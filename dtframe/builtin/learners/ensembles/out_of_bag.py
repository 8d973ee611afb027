"""The out-of-bag score of a bagged ensemble."""

from dataclasses import replace

import numpy as np

import dtframe


class OutOfBagScorer:
    """Accumulates each row's predictions from the trees that did not draw it.

    `sample` holds the ensemble's training rows. Unless `is_enabled`, no row is scored.
    """

    def __init__(self, table: dtframe.Table, sample: dtframe.Sample, *, is_enabled: bool) -> None:
        self._table = table
        self._scored_sample = _get_scored_sample(table, sample) if is_enabled else sample[:0]
        self._score_sums = np.zeros((len(table), table.schema.target.width))
        self._tree_counts = np.zeros(len(table))

    def predict_out_of_bag(
        self, tree: dtframe.Tree, bag_sample: dtframe.Sample
    ) -> tuple[np.ndarray, np.ndarray]:
        """Return the scored rows outside `bag_sample`, and the tree's scores. Thread-safe."""
        in_bag_mask = np.zeros(len(self._table), bool)
        in_bag_mask[bag_sample.rows] = True
        scored_rows = self._scored_sample.rows
        rows = np.sort(scored_rows[~in_bag_mask[scored_rows]])
        if not len(rows):
            return rows, np.empty((0, self._table.schema.target.width))
        # Predict with a copy, so that the ensemble does not retain the tree's cached arrays.
        return rows, replace(tree).predict_scores(self._table.values, rows)

    def add_scores(self, rows: np.ndarray, scores: np.ndarray) -> None:
        """Add one tree's scores. Call it in tree order, so that rounding is reproducible."""
        self._score_sums[rows] += scores
        self._tree_counts[rows] += 1

    def compute_score(self) -> float | None:
        """Return the accuracy or R², or None if it is undefined."""
        sample = self._scored_sample[self._tree_counts[self._scored_sample.rows] > 0]
        if not len(sample):
            return None
        scores = self._score_sums[sample.rows] / self._tree_counts[sample.rows, None]
        y_true = self._table.y[sample.rows]
        target = self._table.schema.target
        if not target.classes:
            return _compute_r2(y_true, scores, sample.weights)
        is_correct = dtframe.predict_from_scores(target, scores) == y_true
        return float(np.average(is_correct, weights=sample.weights))


def _get_scored_sample(table: dtframe.Table, sample: dtframe.Sample) -> dtframe.Sample:
    """Return the rows of the out-of-bag score, weighted without class weights and priors."""
    if table.class_weighting is None:
        return sample
    weights = table.class_weighting.sample_weights
    # A class of weight 0 is in no sample, but the model of all rows is still scored on it.
    is_whole_table = len(sample) == np.count_nonzero(table.weights)
    rows = np.flatnonzero(weights) if is_whole_table else sample.rows
    return dtframe.sort_canonically(table, dtframe.Sample(rows, weights[rows]))


def _compute_r2(y_true: np.ndarray, y_pred: np.ndarray, weights: np.ndarray) -> float | None:
    """Return the mean R² of the outputs that are not constant, or None if all are."""
    varying_mask = np.ptp(y_true, axis=0) > 0
    if not varying_mask.any():
        return None
    means = np.average(y_true, axis=0, weights=weights)
    residual_squares = weights @ (y_true - y_pred)[:, varying_mask] ** 2
    total_squares = weights @ (y_true - means)[:, varying_mask] ** 2
    return float(np.mean(1 - residual_squares / total_squares))
