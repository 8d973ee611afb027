"""Training weights that include class weights and priors, for a table and for its folds."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from dtframe.tabular.schema import Schema
from dtframe.tabular.table import ClassWeighting, Sample, Table
from dtframe.tabular.targets import apply_class_weights, compute_row_weights


def make_weighted_table(
    schema: Schema,
    values: np.ndarray,
    y: np.ndarray,
    *,
    sample_weight: Any = None,
    class_weight: Any = None,
    priors: Any = None,
    side: Mapping[str, np.ndarray] | None = None,
    groups: np.ndarray | None = None,
    time: np.ndarray | None = None,
) -> Table:
    """Validate the weight settings and return the table of these encoded arrays."""
    weights = compute_row_weights(schema.target, y, sample_weight, class_weight, priors)
    weighting = None
    if class_weight is not None or priors is not None:
        sample_weights = compute_row_weights(schema.target, y, sample_weight)
        weighting = ClassWeighting(sample_weights, class_weight, priors)
    return Table(schema, values, y, weights, side or {}, groups, time, weighting)


def make_training_sample(table: Table, rows: np.ndarray) -> Sample:
    """Return `rows` with the weights that they would have in a table of their own.

    `class_weight="balanced"` and `priors` depend on class frequencies, so the weights in
    `table.weights` carry information about the labels of a fold's test rows.
    """
    weighting = table.class_weighting
    if weighting is None or not len(rows):
        return table.make_sample(rows)
    weights = apply_class_weights(
        table.schema.target,
        table.y[rows],
        weighting.sample_weights[rows],
        weighting.class_weight,
        weighting.priors,
    )
    return Sample(rows, weights)[weights > 0]
