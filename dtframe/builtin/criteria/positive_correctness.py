"""Criteria that label a child positive if its positive rows outweigh its other rows."""

import numpy as np

import dtframe


@dtframe.criterion(tasks="classification", class_edges=True, scale=lambda parent: parent.size)
def positive_correctness(split: dtframe.Split) -> np.ndarray:
    """TP - FP, where a child is labeled positive if its positive rows outweigh the others.

    A split is rejected if it scores no higher than giving the whole node one label. With more than
    two classes and none named positive, the score is the maximum over all classes.
    """
    return _compute_correctness(split, _compute_margins(split)).max(axis=0)


@dtframe.criterion(tasks="classification", scale=lambda parent: 1)
def true_positive_rate(split: dtframe.Split) -> np.ndarray:
    """TP / (TP + FN): the fraction of the positive rows that are in a child labeled positive.

    Children are labeled, and splits are rejected, as in `positive_correctness`.
    """
    margins = _compute_margins(split)
    is_labeled_positive = margins > dtframe.TIE_TOLERANCE * split.parent.size
    true_positives = (split.counts[:, split.positives] * is_labeled_positive).sum(axis=0)
    rate = true_positives / split.parent.counts[split.positives]
    is_accepted = _compute_correctness(split, margins) > -np.inf
    return np.where(is_accepted, rate, -np.inf).max(axis=0)


def _compute_margins(split: dtframe.Split) -> np.ndarray:
    """Return the positive minus the negative weight, as (child, positive class, candidate)."""
    return 2 * split.counts[:, split.positives] - split.sizes[:, None]


def _compute_correctness(split: dtframe.Split, margins: np.ndarray) -> np.ndarray:
    """Return TP - FP as (positive class, candidate); -inf where the split does not improve it."""
    correctness = np.maximum(margins, 0).sum(axis=0)
    parent_correctness = np.maximum(margins.sum(axis=0), 0)
    tolerance = dtframe.TIE_TOLERANCE * split.parent.size
    return np.where(correctness > parent_correctness + tolerance, correctness, -np.inf)
