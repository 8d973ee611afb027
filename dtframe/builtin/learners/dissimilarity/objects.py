"""The distinct values of a target, and the dissimilarities between them."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, Literal

import numpy as np

import dtframe
from dtframe.builtin.learners.dissimilarity.matrices import load_distances
from dtframe.builtin.learners.dissimilarity.sequences import (
    compute_edit_distances,
    format_sequence,
    parse_sequences,
)

MAX_OBJECT_COUNT = 5000  # the distance matrix is quadratic in it
Distance = Literal["optimal_matching", "hamming", "lcs", "squared"]
# The (indel, substitution) costs with which the edit distance equals these distances.
EDIT_COSTS = {"hamming": (np.inf, 1.0), "lcs": (1.0, 2.0)}


@dataclass(frozen=True, eq=False)
class TargetObjects:
    """An object is a distinct target value: a class label, or a vector of regression outputs."""

    values: np.ndarray  # class indices (n_objects,), or outputs (n_objects, n_outputs)
    names: Sequence[str]  # for display; empty for a numeric target
    indices_by_row: np.ndarray  # (n_rows,)
    distances: np.ndarray  # (n_objects, n_objects)

    def compute_costs(self, y_true: np.ndarray, y_pred: np.ndarray) -> np.ndarray:
        """Return the dissimilarity between each row's target and its prediction."""
        if self.names:
            return self.distances[y_true, y_pred]
        return ((y_true - y_pred) ** 2).sum(axis=1)


def make_target_objects(
    table: dtframe.Table,
    distance: Distance | None,
    matrix: Any,
    separator: str | None,
    indel: float,
    substitution: float,
) -> TargetObjects:
    """Find the objects of `table`. The other parameters are those of the learner."""
    _validate_parameters(table.schema.target, distance, matrix)
    labels = table.schema.target.classes
    if not labels:
        return _make_numeric_objects(table.y)
    _validate_object_count(len(labels))
    if matrix is not None:
        names = [str(label) for label in labels]
        distances = load_distances(matrix, labels)
    else:
        if distance in EDIT_COSTS:
            indel, substitution = EDIT_COSTS[distance]
        names = [format_sequence(states) for states in parse_sequences(labels, separator)]
        distances = compute_edit_distances(labels, separator, indel, substitution)
    return TargetObjects(np.arange(len(labels)), names, table.y, distances)


def _make_numeric_objects(y: np.ndarray) -> TargetObjects:
    values, indices_by_row = np.unique(y, axis=0, return_inverse=True)
    _validate_object_count(len(values))
    distances = np.zeros((len(values), len(values)))
    for output_values in values.T:
        distances += np.subtract.outer(output_values, output_values) ** 2
    return TargetObjects(values, [], indices_by_row, distances)


def _validate_object_count(object_count: int) -> None:
    if object_count > MAX_OBJECT_COUNT:
        raise dtframe.UserError(
            f"The target has {object_count:,} distinct objects, but a dissimilarity tree supports "
            f"at most {MAX_OBJECT_COUNT:,}. Use a subset of the rows."
        )


def _validate_parameters(target: dtframe.Target, distance: Distance | None, matrix: Any) -> None:
    if target.costs is not None:
        raise dtframe.NotApplicable(
            "A dissimilarity tree uses its distances as costs, so `costs` must not be set."
        )
    if matrix is not None and distance is not None:
        raise dtframe.UserError(
            f"A dissimilarity tree takes `matrix` or `distance`, not both. Got {distance=} and a "
            "matrix."
        )
    if target.classes and distance == "squared":
        raise dtframe.NotApplicable(
            "distance=squared requires a numeric target. Use data.task=regression or "
            "dtframe.regressor."
        )
    if not target.classes and (matrix is not None or distance not in (None, "squared")):
        setting = "`matrix`" if matrix is not None else f"distance={distance}"
        raise dtframe.NotApplicable(
            f"{setting} requires a target that is read as labels. Use data.task=classification or "
            "dtframe.classifier."
        )
