"""The learner `dissimilarity`."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np

import dtframe
from dtframe.builtin.criteria.discrepancy import compute_discrepancies
from dtframe.builtin.learners.dissimilarity.objects import (
    Distance,
    TargetObjects,
    make_target_objects,
)


@dataclass(frozen=True)
class _DistanceTarget(dtframe.Target):
    """A target whose costs are an array, because a distance matrix is too large for tuples."""

    costs: Any = field(default=None, compare=False, repr=False)


def _make_cost_function(
    table: dtframe.Table,
    distance: Distance | None,
    matrix: Any,
    separator: str | None,
    indel: float,
    substitution: float,
) -> Callable[[np.ndarray, np.ndarray], np.ndarray]:
    objects = make_target_objects(table, distance, matrix, separator, indel, substitution)
    return objects.compute_costs


@dtframe.learner(
    grows="classification",
    prefers={"criterion": "discrepancy"},
    ignores=("leaf",),
    cost=_make_cost_function,
)
def dissimilarity(
    trainer: dtframe.Trainer,
    samples: Sequence[dtframe.Sample],
    distance: Distance | None = None,
    matrix: Any = None,
    separator: str | None = None,
    indel: dtframe.Positive = 1.0,
    substitution: dtframe.Positive = 2.0,
) -> list[dtframe.Tree]:
    """One tree whose leaves group similar objects and predict their medoid (Studer et al. 2011).

    If `matrix` is set, each target value identifies an object of that dissimilarity matrix.
    Otherwise a text target holds sequences of states joined by `separator`, which are compared by
    `distance`: `optimal_matching` with the costs `indel` and `substitution`, `lcs` or `hamming`. A
    numeric target is compared by the `squared` difference.
    """
    table = trainer.table
    objects = make_target_objects(table, distance, matrix, separator, indel, substitution)
    return [
        _fit_tree(trainer, dtframe.sort_canonically(table, sample), objects) for sample in samples
    ]


def _fit_tree(
    trainer: dtframe.Trainer, sample: dtframe.Sample, objects: TargetObjects
) -> dtframe.Tree:
    """Fit a classification tree whose classes are the objects and whose costs are the distances."""
    table = trainer.table
    training_objects = np.unique(objects.indices_by_row[sample.rows])
    class_count = len(training_objects)
    distances = objects.distances[np.ix_(training_objects, training_objects)]
    target = _DistanceTarget(("object",), tuple(range(class_count)), costs=distances)
    # A row outside the sample may have another object. It gets an arbitrary valid class.
    y = np.minimum(training_objects.searchsorted(objects.indices_by_row), class_count - 1)
    object_table = replace(table, schema=replace(table.schema, target=target), y=y.astype(np.int32))
    (tree,) = trainer.copy_with_changes(table=object_table).fit([sample])

    medoids = training_objects[_find_medoids(distances, tree.counts)]
    discrepancies = np.maximum(compute_discrepancies(target, tree.counts), 0)
    has_rows = tree.size > 0
    notes = {"discrepancy": np.where(has_rows, discrepancies, np.nan)}
    if table.schema.target.classes:
        fitted = (objects.values[:, None] == medoids).astype(np.float64)
        notes["medoid"] = np.where(has_rows, np.array(objects.names, object)[medoids], "")
    else:
        fitted = objects.values[medoids].T
    return replace(
        trainer.recompute_statistics(tree, sample),
        fitted=fitted,
        notes=notes,
        report={**tree.report, "pseudo_r2": _compute_pseudo_r2(tree, discrepancies)},
    )


def _find_medoids(distances: np.ndarray, counts: np.ndarray) -> np.ndarray:
    """Return each node's medoid; the first on a tie. `counts` has shape (n_objects, n_nodes)."""
    total_distances = np.where(counts > 0, distances @ counts, np.inf)
    is_minimal = total_distances <= total_distances.min(axis=0) * (1 + dtframe.TIE_TOLERANCE)
    return is_minimal.argmax(axis=0)


def _compute_pseudo_r2(tree: dtframe.Tree, discrepancies: np.ndarray) -> float:
    """Return the fraction of the root's discrepancy that the splits explain."""
    if not discrepancies[0]:
        return 0.0
    mean_leaf_discrepancy = (tree.size * discrepancies)[tree.is_leaf].sum() / tree.size[0]
    return float(1 - mean_leaf_discrepancy / discrepancies[0])
