"""The teacher's forests. Each tree is trained without one fold, and validated on that fold."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

import dtframe
from dtframe.builtin.learners.distillation.distillation_data import DistillationData
from dtframe.builtin.learners.ensembles.resampling import draw_seed
from dtframe.builtin.leaves.smoothing import shrinkage

FOLD_COUNT = 3
MIN_REPEATS = 2
MAX_REPEATS = 14
CELL_BUDGET = 1_000_000  # rows x columns x repeats of one forest
SHRINKAGE_STRENGTHS = (0.0, 8.0, 64.0)
FOREST_CONFIGS: Mapping[str, Mapping[str, Any]] = {
    "random forest": {"max_features": {"classification": "sqrt", "regression": 1 / 3}},
    "extra trees": {
        "splitter": ["random", "random_subset"],
        "max_features": {"classification": 0.5, "regression": 1.0},
    },
    "bagged trees": {"splitter": "one_vs_rest", "max_features": 0.8},
}


@dataclass(frozen=True, eq=False)
class Forest:
    """A base model of the teacher, with one variant per strength of hierarchical shrinkage."""

    name: str
    trees: Sequence[dtframe.Tree]
    out_of_fold_scores: np.ndarray  # (n_variants, n_rows, n_outputs)
    column_relevances: np.ndarray  # (n_columns,): what each column explains of out-of-fold rows

    @classmethod
    def fit(cls, name: str, data: DistillationData, rng: np.random.Generator) -> Forest:
        """Fit the forest `FOREST_CONFIGS[name]` by repeated cross-validation."""
        table = data.table
        repeat_count = int(np.clip(CELL_BUDGET // table.values.size, MIN_REPEATS, MAX_REPEATS))
        folds = [fold for _ in range(repeat_count) for fold in data.make_folds(FOLD_COUNT, rng)]
        components = dtframe.resolve(
            table.schema.target.task, pruner="none", **FOREST_CONFIGS[name]
        )
        trainer = data.trainer.copy_with_changes(components=components, seed=draw_seed(rng))
        trees = trainer.grow([training_sample for training_sample, _ in folds])

        out_of_fold_scores = np.zeros((len(SHRINKAGE_STRENGTHS), *data.targets.shape))
        relevances = np.zeros(len(table.schema.columns))
        for tree, (_, test_sample) in zip(trees, folds, strict=True):
            test_rows = test_sample.rows
            leaves = tree.apply(table.values[test_rows])
            for scores, strength in zip(out_of_fold_scores, SHRINKAGE_STRENGTHS, strict=True):
                scores[test_rows] += shrinkage(tree, strength).T[leaves] / repeat_count
            test_targets = data.targets[test_rows]
            relevances += _compute_relevances(tree, leaves, test_targets, test_sample.weights)
        return cls(name, trees, out_of_fold_scores, relevances / repeat_count)

    def predict_weighted(self, values: np.ndarray, variant_weights: np.ndarray) -> np.ndarray:
        """Return the weighted sum of the variants' scores, of shape (n_rows, n_outputs)."""
        members = []
        for tree in self.trees:
            variant_scores = [shrinkage(tree, strength) for strength in SHRINKAGE_STRENGTHS]
            node_scores = np.tensordot(variant_weights, variant_scores, 1)
            members.append(dtframe.Member(replace(tree, fitted=node_scores)))
        return dtframe.Ensemble(self.trees[0].schema, members).predict_scores(values)


def _compute_relevances(
    tree: dtframe.Tree, leaves: np.ndarray, targets: np.ndarray, weights: np.ndarray
) -> np.ndarray:
    """Return the covariance of each column's contributions with the targets of test rows.

    Its expected value is 0 for an irrelevant column (Li et al. 2019). `leaves`, `targets` and
    `weights` have one entry per test row.
    """
    # The per-node arrays omit the root, which has no parent.
    parents = tree.parent[1:]
    node_weights = tree.sum_subtrees(np.bincount(leaves, weights, len(tree)))[1:]
    covariances = np.zeros(len(tree) - 1)
    for means, y in zip(tree.means, targets.T, strict=True):
        leaf_sums = np.bincount(leaves, weights * (y - means[0]), len(tree))
        centered_sums = tree.sum_subtrees(leaf_sums)[1:]
        parent_residual_sums = centered_sums - node_weights * (means[parents] - means[0])
        covariances += (means[1:] - means[parents]) * parent_residual_sums
    split_columns = tree.conditions.records["column"][parents]
    return np.bincount(split_columns, covariances, len(tree.schema.columns))
