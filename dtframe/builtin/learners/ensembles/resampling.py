"""Drawing the rows on which one tree of an ensemble grows.

A bag is an array with the weight of each row of a sample in one tree; 0 if it was not drawn.
"""

import numpy as np

import dtframe

MIN_FOLD_COUNT = 3
MAX_FOLD_COUNT = 10


def draw_seed(rng: np.random.Generator) -> int:
    return int(rng.integers(2**63))


def has_equal_weights(weights: np.ndarray) -> bool:
    return bool(np.ptp(weights) <= dtframe.TIE_TOLERANCE * weights.max())


def draw_bag(
    rng: np.random.Generator,
    weights: np.ndarray,
    draw_count: int,
    bootstrap: bool = True,
    tree_index: int = 0,
    tree_count: int | None = None,
) -> np.ndarray:
    """Draw rows with probabilities proportional to `weights`, with replacement if `bootstrap`.

    A fully grown tree isolates every training row whatever its weight, so the weights must decide
    which rows are drawn. The bag's total weight is `draw_count` times the mean weight. If
    `tree_count` is set, heavy rows are excluded in turn, so that each is out of bag for some
    `tree_index`.
    """
    if has_equal_weights(weights):
        return weights * _draw_uniform_counts(rng, len(weights), draw_count, bootstrap)
    if not bootstrap and draw_count >= len(weights):
        return weights
    eligible_weights = weights
    if tree_count is not None:
        eligible_weights = _exclude_heavy_rows(weights, draw_count, tree_index, tree_count)
    draw_rows = _draw_with_replacement if bootstrap else _draw_without_replacement
    bag = draw_rows(rng, eligible_weights, draw_count)
    return bag * (weights.mean() * (draw_count / bag.sum()))


def make_bag_sample(sample: dtframe.Sample, bag: np.ndarray) -> dtframe.Sample:
    """Return the drawn rows of `sample` in the table's order, which is faster to read."""
    drawn_indices = np.flatnonzero(bag)
    drawn_indices = drawn_indices[sample.rows[drawn_indices].argsort()]
    return dtframe.Sample(sample.rows[drawn_indices], bag[drawn_indices])


def _exclude_heavy_rows(
    weights: np.ndarray, draw_count: int, tree_index: int, tree_count: int
) -> np.ndarray:
    """Return `weights` with one fold of the heavy rows set to 0.

    A row is heavy if its expected number of draws exceeds 1, so it could be in every bag. The
    excluded weight goes to the other heavy rows, so that light rows are drawn no more often.
    """
    fold_count = min(max(tree_count, MIN_FOLD_COUNT), MAX_FOLD_COUNT)
    heavy_indices = np.flatnonzero(weights / weights.sum() * draw_count > 1 + dtframe.TIE_TOLERANCE)
    eligible_weights = weights.copy()
    eligible_weights[heavy_indices[tree_index % fold_count :: fold_count]] = 0
    remaining_weight = eligible_weights[heavy_indices].sum()
    if remaining_weight > 0:
        eligible_weights[heavy_indices] *= weights[heavy_indices].sum() / remaining_weight
    return eligible_weights


def _draw_uniform_counts(
    rng: np.random.Generator, row_count: int, draw_count: int, bootstrap: bool
) -> np.ndarray:
    if not bootstrap:
        return (rng.permutation(row_count) < draw_count).astype(np.int64)
    if draw_count > row_count:
        return rng.multinomial(draw_count, np.full(row_count, 1 / row_count))
    return np.bincount(rng.integers(row_count, size=draw_count), minlength=row_count)


def _draw_with_replacement(
    rng: np.random.Generator, weights: np.ndarray, draw_count: int
) -> np.ndarray:
    # Single precision, so that the rounding of rescaled weights does not change the draws.
    probabilities = (weights / weights.max()).astype(np.float32).astype(np.float64)
    eligible_indices = np.flatnonzero(probabilities)
    counts = np.zeros(len(weights), np.int64)
    counts[eligible_indices] = rng.multinomial(
        draw_count, probabilities[eligible_indices] / probabilities.sum()
    )
    return counts


def _draw_without_replacement(
    rng: np.random.Generator, weights: np.ndarray, draw_count: int
) -> np.ndarray:
    """Priority sampling: divide each drawn row's weight by its inclusion probability."""
    priorities = weights / (1 - rng.random(len(weights)))
    threshold = np.partition(priorities, -draw_count - 1)[-draw_count - 1]
    return np.where(priorities > threshold, np.maximum(weights, threshold), 0)
