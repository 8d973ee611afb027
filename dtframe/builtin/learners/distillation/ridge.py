"""The teacher's linear and kernel models, which capture the smooth effects that forests miss."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial

import numpy as np

from dtframe.builtin.learners.distillation.distillation_data import DistillationData, Folds
from dtframe.builtin.learners.distillation.embedding import (
    BLOCK_ROWS,
    Embedding,
    compute_squared_distances,
)

type Transform = Callable[[np.ndarray], np.ndarray]  # maps each row of a matrix to a new row

LANDMARK_COUNT = 300
MIN_RELATIVE_EIGENVALUE = 1e-8
PENALTIES = 10 ** np.arange(-3, 2.1, 0.5)
INVERSE_TEMPERATURES = (2.0, 3.0, 4.5, 7.0, 10.0, 15.0)
MAX_SOFTMAX_INPUT = 10  # prevents overflow


@dataclass(frozen=True, eq=False)
class Ridge:
    """A base model of the teacher: ridge regression on features. It has a single variant."""

    name: str
    compute_features: Transform
    coefficients: np.ndarray  # (n_features, n_outputs)
    intercepts: np.ndarray  # (n_outputs,)
    inverse_link: Transform  # from the linear predictions to scores
    out_of_fold_scores: np.ndarray  # (1, n_rows, n_outputs)

    @classmethod
    def fit(
        cls,
        name: str,
        data: DistillationData,
        folds: Folds,
        compute_features: Transform,
        basis: np.ndarray | None = None,
    ) -> Ridge:
        """Fit the model, with the penalty and the link function that do best on `folds`.

        If `basis` is set, the penalty applies to the coefficients of `features @ basis`.
        """

        def compute_inputs(values: np.ndarray) -> np.ndarray:
            features = compute_features(values)
            return features if basis is None else features @ basis

        X = _transform_in_blocks(compute_inputs, data.table.values)
        input_means = np.average(X, axis=0, weights=data.table.weights)
        X -= input_means
        y = data.targets - data.target_means
        out_of_fold_predictions, coefficient_path = _fit_penalty_path(X, y, folds)
        out_of_fold_predictions += data.target_means

        inverse_links = _list_inverse_links(data)
        default_link = inverse_links[0]
        losses = [data.compute_loss(default_link(matrix)) for matrix in out_of_fold_predictions]
        penalty_index = int(np.argmin(losses))
        predictions = out_of_fold_predictions[penalty_index]
        inverse_link = min(inverse_links, key=lambda link: data.compute_loss(link(predictions)))

        coefficients = coefficient_path[penalty_index]
        intercepts = data.target_means - input_means @ coefficients
        if basis is not None:
            coefficients = basis @ coefficients
        out_of_fold_scores = inverse_link(predictions)[None]
        return cls(
            name, compute_features, coefficients, intercepts, inverse_link, out_of_fold_scores
        )

    @classmethod
    def fit_gaussian_kernel(
        cls,
        name: str,
        data: DistillationData,
        folds: Folds,
        embedding: Embedding,
        rng: np.random.Generator,
    ) -> Ridge:
        """Fit kernel ridge regression by the Nyström method (Williams and Seeger 2001)."""
        landmark_values = data.table.values[rng.permutation(len(data.table))[:LANDMARK_COUNT]]
        landmarks = embedding.transform(landmark_values)

        def compute_kernel(values: np.ndarray) -> np.ndarray:
            return np.exp(-compute_squared_distances(embedding.transform(values), landmarks))

        eigenvalues, eigenvectors = np.linalg.eigh(compute_kernel(landmark_values))
        keep_mask = eigenvalues > MIN_RELATIVE_EIGENVALUE * eigenvalues[-1]
        basis = eigenvectors[:, keep_mask] / np.sqrt(eigenvalues[keep_mask])
        return cls.fit(name, data, folds, compute_kernel, basis)

    def predict_weighted(self, values: np.ndarray, variant_weights: np.ndarray) -> np.ndarray:
        """Return the scores times the one variant's weight, of shape (n_rows, n_outputs)."""
        predictions = _transform_in_blocks(
            lambda block: self.compute_features(block) @ self.coefficients, values
        )
        return variant_weights[0] * self.inverse_link(predictions + self.intercepts)


def _transform_in_blocks(transform: Transform, values: np.ndarray) -> np.ndarray:
    starts = range(0, len(values), BLOCK_ROWS)
    return np.concatenate([transform(values[start : start + BLOCK_ROWS]) for start in starts])


def _fit_penalty_path(X: np.ndarray, y: np.ndarray, folds: Folds) -> tuple[np.ndarray, np.ndarray]:
    """Fit centered `X` and `y` with each of `PENALTIES`.

    Return the out-of-fold predictions, of shape (n_penalties, n_rows, n_outputs), and the
    coefficients on all rows, of shape (n_penalties, n_features, n_outputs).
    """
    fold_grams = []
    fold_moments = []
    for _, test in folds:
        weighted_inputs = X[test.rows].T * test.weights
        fold_grams.append(weighted_inputs @ X[test.rows])
        fold_moments.append(weighted_inputs @ y[test.rows])
    gram = np.sum(fold_grams, axis=0)
    moments = np.sum(fold_moments, axis=0)

    predictions = np.empty((len(PENALTIES), *y.shape))
    for (training, test), test_gram, test_moments in zip(
        folds, fold_grams, fold_moments, strict=True
    ):
        # Center on the training rows alone. All rows sum to 0, so theirs is minus the test sum.
        training_weight = training.weights.sum()
        input_means = -test.weights @ X[test.rows] / training_weight
        target_means = -test.weights @ y[test.rows] / training_weight
        coefficient_path = _solve_penalty_path(
            gram - test_gram - training_weight * np.outer(input_means, input_means),
            moments - test_moments - training_weight * np.outer(input_means, target_means),
        )
        predictions[:, test.rows] = (X[test.rows] - input_means) @ coefficient_path + target_means
    return predictions, _solve_penalty_path(gram, moments)


def _solve_penalty_path(gram: np.ndarray, moments: np.ndarray) -> np.ndarray:
    """Solve the normal equations. The result has shape (n_penalties, n_features, n_outputs)."""
    eigenvalues, eigenvectors = np.linalg.eigh(gram)
    penalized_eigenvalues = eigenvalues.clip(0) + PENALTIES[:, None]
    return eigenvectors @ (eigenvectors.T @ moments / penalized_eigenvalues[:, :, None])


def _list_inverse_links(data: DistillationData) -> list[Transform]:
    """Return candidate maps from linear predictions into the target's range, the default first."""
    min_targets = data.targets.min(axis=0)
    max_targets = data.targets.max(axis=0)
    if not data.is_classification:
        return [lambda predictions: predictions.clip(min_targets, max_targets)]

    def clip_and_normalize(predictions: np.ndarray) -> np.ndarray:
        return normalize_rows(predictions.clip(0))

    def apply_softmax(inverse_temperature: float, predictions: np.ndarray) -> np.ndarray:
        logits = inverse_temperature * predictions.clip(-MAX_SOFTMAX_INPUT, MAX_SOFTMAX_INPUT)
        return normalize_rows(max_targets * np.exp(logits))  # an absent class gets 0

    return [clip_and_normalize, *(partial(apply_softmax, value) for value in INVERSE_TEMPERATURES)]


def normalize_rows(odds: np.ndarray) -> np.ndarray:
    """Divide each row by its sum."""
    return odds / odds.sum(axis=1, keepdims=True)
