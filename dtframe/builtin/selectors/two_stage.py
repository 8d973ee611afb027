"""Column selection on rows that were not used to find the splits."""

import numpy as np

import dtframe


@dtframe.selector
def two_stage(columns: dtframe.CandidateColumns, rng: np.random.Generator) -> np.ndarray:
    """Find each column's split on a random half of the node, and compare them on the other half.

    A column then has no advantage from its number of candidates. The selected column is searched
    again on all rows. If the halves are too small to yield a split, the node takes the column with
    the highest score on all rows.
    """
    search_mask = _draw_half(columns, rng)
    search_half = columns.with_rows(search_mask)
    validation_half = columns.with_rows(~search_mask)

    slots, nodes = np.nonzero(search_half.find_best_splits().scores > -np.inf)
    scores = np.full(columns.column_indices.shape, -np.inf)
    if len(nodes):
        conditions = search_half.build_conditions(slots, nodes)
        scores[slots, nodes] = validation_half.score_conditions(conditions, nodes)

    # Scores on small halves often tie. A random tie-break keeps earlier columns from being favored.
    is_best = (scores > -np.inf) & (scores + validation_half.tie_tolerances >= scores.max(axis=0))
    random_merits = np.where(is_best, rng.random(scores.shape), -np.inf)
    selected_slots = columns.select_highest_splittable(random_merits)

    needs_fallback = selected_slots < 0
    fallback_slots = columns.select_best(columns.find_best_splits(needs_fallback).scores)
    return np.where(needs_fallback, fallback_slots, selected_slots)


def _draw_half(columns: dtframe.CandidateColumns, rng: np.random.Generator) -> np.ndarray:
    """Return a mask of half of each node's rows, stratified by class."""
    row_counts = np.diff(columns.row_offsets)
    row_nodes = np.arange(len(row_counts)).repeat(row_counts)
    random_keys = rng.random(len(row_nodes))
    if columns.table.schema.target.classes:
        order = np.lexsort((random_keys, columns.rows.y, row_nodes))
    else:
        order = np.lexsort((random_keys, row_nodes))
    mask = np.zeros(len(row_nodes), bool)
    mask[order[::2]] = True  # alternating rows, so that neither half of a node is empty
    return mask
