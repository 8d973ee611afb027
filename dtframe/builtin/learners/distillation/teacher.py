"""The teacher: a stack of forests and ridge models, weighted by their out-of-fold errors."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
lazy from scipy.optimize import nnls

import dtframe
from dtframe.builtin.learners.distillation.distillation_data import DistillationData
from dtframe.builtin.learners.distillation.embedding import Embedding
from dtframe.builtin.learners.distillation.forests import FOREST_CONFIGS, Forest
from dtframe.builtin.learners.distillation.ridge import Ridge, normalize_rows

type BaseModel = Forest | Ridge

FOLD_COUNT = 5
STACKING_REGULARIZATION = 0.1  # evens out the weights of models with similar errors
MIN_STACKING_WEIGHT = 0.02
SHARPENING_EXPONENTS = (1.0, 1.25, 1.5, 2.0)


@dataclass(frozen=True, eq=False)
class Teacher:
    """The model that labels the synthetic rows."""

    weighted_models: Sequence[tuple[BaseModel, np.ndarray]]  # each with its variants' weights
    sharpening_exponent: float | None  # corrects underconfident probabilities; None for regression
    unexplained_fraction: float  # of the target's variance, out of fold
    embedding: Embedding  # in which the synthetic rows find their neighbors

    @classmethod
    def fit(cls, data: DistillationData, rng: np.random.Generator) -> Teacher:
        folds = data.make_folds(FOLD_COUNT, rng)
        forests = [Forest.fit(name, data, rng) for name in FOREST_CONFIGS]
        relevances = np.sum([forest.column_relevances for forest in forests], axis=0).clip(0)
        embedding = Embedding.fit(data.table, relevances)
        weighted_embedding = embedding
        if relevances.any():
            weighted_embedding = embedding.weight_columns(relevances, data.table)
        models: list[BaseModel] = [
            *forests,
            Ridge.fit("linear model", data, folds, embedding.transform),
            Ridge.fit_gaussian_kernel("kernel model", data, folds, embedding, rng),
            Ridge.fit_gaussian_kernel("kernel model", data, folds, weighted_embedding, rng),
        ]

        variant_scores = np.concatenate([model.out_of_fold_scores for model in models])
        weights = _fit_stacking_weights(data, variant_scores)
        stacked_scores = np.tensordot(weights, variant_scores, 1)
        exponent = _select_exponent(data, stacked_scores) if data.is_classification else None
        unexplained_fraction = data.compute_loss(stacked_scores) / data.total_variance

        variant_counts = [len(model.out_of_fold_scores) for model in models]
        weights_by_model = np.split(weights, np.cumsum(variant_counts)[:-1])
        weighted_models = [
            (model, variant_weights)
            for model, variant_weights in zip(models, weights_by_model, strict=True)
            if variant_weights.any()
        ]
        return cls(weighted_models, exponent, unexplained_fraction, embedding)

    def predict_scores(self, values: np.ndarray) -> np.ndarray:
        """Return class probabilities or regression outputs, of shape (n_rows, n_outputs)."""
        terms = [model.predict_weighted(values, weights) for model, weights in self.weighted_models]
        scores = np.sum(terms, axis=0)
        if self.sharpening_exponent is None:
            return scores
        return normalize_rows(scores**self.sharpening_exponent)

    def sum_weights_by_name(self) -> dict[str, float]:
        """Return the total stacking weight of each type of base model, in decreasing order."""
        totals: dict[str, float] = {}
        for model, weights in self.weighted_models:
            totals[model.name] = totals.get(model.name, 0) + float(weights.sum())
        return dict(sorted(totals.items(), key=lambda item: -item[1]))


def _fit_stacking_weights(data: DistillationData, variant_scores: np.ndarray) -> np.ndarray:
    """Return the convex combination of variants with the least squared error (Breiman 1996).

    `variant_scores` has shape (n_variants, n_rows, n_outputs).
    """
    variant_count = len(variant_scores)
    errors = (variant_scores - data.targets) * np.sqrt(data.table.weights)[:, None]
    errors = errors.reshape(variant_count, -1)
    gram = errors @ errors.T
    min_squared_error = max(gram.diagonal().min(), dtframe.TIE_TOLERANCE * gram.max()) or 1
    regularized_gram = gram / min_squared_error + STACKING_REGULARIZATION**2 * np.eye(variant_count)
    eigenvalues, eigenvectors = np.linalg.eigh(regularized_gram)
    gram_root = (eigenvectors * np.sqrt(eigenvalues.clip(0))).T

    # The last equation asks for a sum of 1. It holds only approximately, but the solution is
    # proportional to the constrained optimum.
    equations = np.vstack([gram_root, np.ones(variant_count)])
    right_hand_side = np.append(np.zeros(variant_count), 1)
    weights, _ = nnls(equations, right_hand_side)
    weights[weights < MIN_STACKING_WEIGHT * weights.sum()] = 0
    return weights / weights.sum()


def _select_exponent(data: DistillationData, probabilities: np.ndarray) -> float:
    """Return the sharpening exponent with the lowest Brier score."""
    return min(
        SHARPENING_EXPONENTS,
        key=lambda exponent: data.compute_loss(normalize_rows(probabilities**exponent)),
    )
