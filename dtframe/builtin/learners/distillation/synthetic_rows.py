"""Synthetic rows near the training rows (after Bucila, Caruana and Niculescu-Mizil 2006)."""

import numpy as np

from dtframe.builtin.learners.distillation.distillation_data import DistillationData
from dtframe.builtin.learners.distillation.embedding import (
    BLOCK_ROWS,
    Embedding,
    compute_squared_distances,
)

MAX_NEIGHBORS = 20
MAX_NEIGHBOR_CANDIDATES = 2000  # a row's neighbors are its nearest among this many random rows
DISTANCE_DECIMALS = 9
SWAP_PROBABILITY = 0.5  # that a value is replaced by the donor's
RANDOM_DONOR_PROBABILITY = 0.1  # that the donor is any row instead of a neighbor
RANK_NOISE = 0.5  # the standard deviation of a rank, relative to its distance from the donor's
MIN_INTENSITY = 0.3


def make_synthetic_rows(
    data: DistillationData, copy_count: int, embedding: Embedding, rng: np.random.Generator
) -> np.ndarray:
    """Return `copy_count` perturbed copies of the rows, of shape (copy_count * n_rows, n_columns).

    Each value has a donor row, usually a neighbor. The value is either replaced by the donor's or,
    unless it is categorical, its rank in the column gets Gaussian noise. Every resulting value
    therefore occurs in the column. A large table is denser, so it is perturbed less.
    """
    table = data.table
    intensity = np.clip(1 / data.relative_size, MIN_INTENSITY, 1)
    neighbors = _find_neighbors(embedding.transform(table.values), rng)
    source_rows = np.tile(np.arange(len(table)), copy_count)
    row_count = len(source_rows)
    synthetic_values = np.empty((row_count, len(table.schema.columns)), order="F")
    for column_index, column in enumerate(table.schema.columns):
        donor_rows = neighbors[source_rows, rng.integers(neighbors.shape[1], size=row_count)]
        random_indices = np.flatnonzero(
            rng.random(row_count) < RANDOM_DONOR_PROBABILITY * intensity
        )
        donor_rows[random_indices] = rng.integers(len(table), size=len(random_indices))

        unique_values, table_ranks = np.unique(table.values[:, column_index], return_inverse=True)
        ranks = table_ranks[source_rows]
        donor_ranks = table_ranks[donor_rows]
        if column.kind != "categorical":
            missing_rank = np.count_nonzero(~np.isnan(unique_values))  # NaN sorts last
            noise = (donor_ranks - ranks) * rng.normal(0, RANK_NOISE, row_count)
            noisy_ranks = np.rint(ranks + noise).clip(0, missing_rank - 1)
            ranks = np.where(np.maximum(ranks, donor_ranks) < missing_rank, noisy_ranks, ranks)
        ranks = np.where(rng.random(row_count) < SWAP_PROBABILITY * intensity, donor_ranks, ranks)
        synthetic_values[:, column_index] = unique_values[ranks.astype(np.int64)]
    return synthetic_values


def _find_neighbors(points: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """Return approximate nearest neighbors, of shape (n_rows, n_neighbors + 1).

    The extra entry allows for the row itself.
    """
    neighbor_count = min(MAX_NEIGHBORS, max(2, len(points) // 4))
    blocks = []
    for start in range(0, len(points), BLOCK_ROWS):
        candidates = rng.permutation(len(points))[:MAX_NEIGHBOR_CANDIDATES]
        distances = compute_squared_distances(
            points[start : start + BLOCK_ROWS], points[candidates]
        )
        # Round, so that rescaling a column does not break ties differently.
        distances = distances.round(DISTANCE_DECIMALS)
        nearest_indices = distances.argpartition(neighbor_count, axis=1)[:, : neighbor_count + 1]
        blocks.append(candidates[np.sort(nearest_indices)])
    return np.concatenate(blocks)
