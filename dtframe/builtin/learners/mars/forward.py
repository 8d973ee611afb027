"""The forward pass: repeatedly add the pair of hinges that lowers the squared error most.

The terms are kept as an orthonormal basis. Each candidate keeps its inner products with that basis
projected out, so a step costs one pass over the rows for each new basis vector. All vectors are
over the rows, multiplied by the square roots of the row weights.
"""

from collections import deque
from typing import NamedTuple

import numpy as np

import dtframe
from dtframe.builtin.learners.mars.features import Features

MIN_KNOTS = 20  # for one parent term and feature
MAX_KNOTS = 2_000
MAX_TOTAL_KNOTS = 20_000_000
MIN_INDEPENDENT_FRACTION = 1e-9  # of a term's squared norm, outside the span of the basis
MIN_ORTHOGONAL_NORM = 1e-8  # relative to the norm within the span
GAIN_TOLERANCE = 1e-9  # relative; of candidates whose gains differ by less, the first wins
# As in earth, a hinge needs this fraction of its variance outside the span; more in early steps.
EARLY_STEP_COUNT = 7
EARLY_MIN_NOVELTY = 0.01
LATE_MIN_NOVELTY = 1e-5


class BestHinge(NamedTuple):
    """The best candidate below one parent term."""

    gain: float  # the decrease in squared error
    candidate: int
    is_linear_term_new: bool  # if so, both hinges of the pair are added


class PendingParent(NamedTuple):
    """A term that may become a parent once the model has more than `slot` terms."""

    slot: int
    term: dtframe.Term
    vector: np.ndarray


@dtframe.kernel
def _sum_hinge_products(
    row_order: np.ndarray,
    scaled_values: np.ndarray,
    knot_features: np.ndarray,
    knot_positions: np.ndarray,
    vector: np.ndarray,
    out: np.ndarray,
) -> None:
    """For each knot t of a feature x, sum `vector` times (x - t) and (x - t)^2 over x > t.

    The knots of a feature are adjacent and descending. `out` is (2, knot).
    """
    feature = np.uint64(0)
    start = np.uint64(0)
    vector_sum = 0.0
    linear_sum = 0.0
    square_sum = 0.0
    for knot in range(len(knot_positions)):
        if knot == 0 or knot_features[knot] != knot_features[knot - 1]:
            feature = np.uint64(knot_features[knot])
            start = np.uint64(0)
            vector_sum = 0.0
            linear_sum = 0.0
            square_sum = 0.0
        stop = np.uint64(knot_positions[knot])
        knot_value = scaled_values[feature, stop]
        # Move the sums from the previous knot to this one, then add the rows between the two.
        shift = scaled_values[feature, start] - knot_value
        square_sum += shift * (2 * linear_sum + shift * vector_sum)
        linear_sum += shift * vector_sum
        for position in range(start, stop):
            weight = vector[row_order[feature, position]]
            distance = scaled_values[feature, position] - knot_value
            vector_sum += weight
            linear_sum += weight * distance
            square_sum += weight * distance**2
        start = stop
        out[0, knot] = linear_sum
        out[1, knot] = square_sum


class HingeCandidates:
    """Every hinge that can multiply one parent term.

    The last candidate of each feature is its *linear term*. A hinge and the linear term span the
    same space as the pair of mirrored hinges.
    """

    def __init__(self, model: ForwardPass, term: dtframe.Term, parent_vector: np.ndarray) -> None:
        features = model.features
        self._features = features
        self.term = term
        self.parent_vector = parent_vector
        self._scaled_parent = parent_vector / abs(parent_vector).max()

        used_columns = [factor.column for factor in term]
        free_features = np.flatnonzero(~np.isin(features.columns, used_columns))
        active_mask = parent_vector != 0
        knots = [
            features.list_knots(feature, active_mask, bool(term), model.max_knots)
            for feature in free_features.tolist()
        ]
        knot_counts = [len(positions) for positions in knots]
        self._knot_features = free_features.repeat(knot_counts)
        self._knot_positions = np.concatenate(knots)
        self._linear_indices = (np.cumsum(knot_counts) - 1).repeat(knot_counts)

        # Inner products of each hinge with itself, its linear term and the (output,) residuals.
        hinge_sums, self._hinge_squares = self._sum_products(self._scaled_parent**2)
        knot_values = features.scaled_values[self._knot_features, self._knot_positions]
        self._linear_products = self._hinge_squares + knot_values * hinge_sums
        self._residual_products = np.array(
            [self._sum_products(self._scaled_parent * output)[0] for output in model.residuals]
        )
        self._unprojected_squares = self._hinge_squares.copy()
        self.project_out(model.basis[0], 0.0)  # the intercept
        self._centered_squares = self._hinge_squares.copy()
        for basis_vector in model.basis[1 : len(model.terms)]:
            self.project_out(basis_vector, 0.0)

    def project_out(
        self, basis_vector: np.ndarray, residual_coordinates: np.ndarray | float
    ) -> None:
        """Remove a basis vector, along which the residuals had these (output,) coordinates."""
        coordinates = self._sum_products(self._scaled_parent * basis_vector)[0]
        self._hinge_squares -= coordinates**2
        self._linear_products -= coordinates * coordinates[self._linear_indices]
        self._residual_products -= np.reshape(residual_coordinates, (-1, 1)) * coordinates

    def find_best(self, min_novelty: float) -> BestHinge:
        """Return the candidate that, together with its linear term, lowers the error most."""
        linear_indices = self._linear_indices
        linear_squares = self._hinge_squares[linear_indices]
        linear_residuals = self._residual_products[:, linear_indices]
        min_squares = MIN_INDEPENDENT_FRACTION * self._unprojected_squares
        is_linear_new = linear_squares > min_squares[linear_indices]
        inverse_squares = is_linear_new / np.where(is_linear_new, linear_squares, 1)

        # Each hinge with its linear term projected out as well.
        hinge_squares = self._hinge_squares - self._linear_products**2 * inverse_squares
        hinge_residuals = (
            self._residual_products - self._linear_products * inverse_squares * linear_residuals
        )
        is_hinge_new = hinge_squares > np.maximum(min_novelty * self._centered_squares, min_squares)
        is_linear = linear_indices == np.arange(len(linear_indices))

        gains = (linear_residuals**2).sum(axis=0) * inverse_squares
        gains += (hinge_residuals**2).sum(axis=0) / np.where(is_hinge_new, hinge_squares, np.inf)
        gains[~is_hinge_new & ~is_linear] = 0
        best = int((gains >= gains.max() * (1 - GAIN_TOLERANCE)).argmax())
        if gains[linear_indices[best]] >= gains[best] * (1 - GAIN_TOLERANCE):
            best = linear_indices[best]
        return BestHinge(gains[best], best, is_linear_new[best])

    def make_factors(self, hinge: BestHinge) -> list[dtframe.Factor]:
        """Return the linear factor, one hinge, or the pair of hinges that a candidate adds."""
        feature = self._knot_features[hinge.candidate]
        factor = self._features.factors[feature]
        if hinge.candidate == self._linear_indices[hinge.candidate]:
            return [factor]
        knot = float(self._features.sorted_values[feature, self._knot_positions[hinge.candidate]])
        above = factor._replace(form="above", knot=knot)
        return [above, above._replace(form="below")] if hinge.is_linear_term_new else [above]

    def _sum_products(self, vector: np.ndarray) -> np.ndarray:
        sums = np.empty((2, len(self._knot_positions)))
        _sum_hinge_products(
            self._features.row_order,
            self._features.scaled_values,
            self._knot_features,
            self._knot_positions,
            vector,
            sums,
        )
        return sums


class ForwardPass:
    """A growing set of terms, which starts with the intercept.

    Attributes
    ----------
    terms : list of Term
    basis : ndarray of shape (max_terms, row)
        One orthonormal vector for each term.
    term_coordinates : ndarray of shape (max_terms, max_terms)
        The terms in that basis, by (basis vector, term).
    target_coordinates : ndarray of shape (max_terms, output)
    residuals : ndarray of shape (output, row)
    """

    def __init__(
        self, rows: dtframe.Rows, features: Features, y: np.ndarray, degree: int, max_terms: int
    ) -> None:
        self._rows = rows
        self.features = features
        self._degree = degree
        max_parents = max_terms if degree > 1 else 1
        knots_per_feature = MAX_TOTAL_KNOTS / (max_parents * max(len(features), 1))
        self.max_knots = int(np.clip(knots_per_feature, MIN_KNOTS, MAX_KNOTS))

        root_weights = np.sqrt(rows.weights / rows.weights.mean())
        self.residuals = y.T * root_weights
        self.terms: list[dtframe.Term] = []
        self.basis = np.empty((max_terms, len(rows)))
        self.term_coordinates = np.zeros((max_terms, max_terms))
        self.target_coordinates = np.zeros((max_terms, y.shape[1]))
        self._parents: list[HingeCandidates] = []
        self._pending_parents: deque[PendingParent] = deque()
        self._step_count = 0
        self._add_term((), root_weights, slot=0)

    @property
    def squared_error(self) -> float:
        return float((self.residuals**2).sum())

    def add_best_terms(self, min_gain: float) -> bool:
        """Add the best one or two terms if they gain more than `min_gain`. Return whether added."""
        # As in earth, each step has two slots for terms, and only the first `len(terms)` slots can
        # be parents. After a step that added one term, later terms become parents with a delay.
        while self._pending_parents and self._pending_parents[0].slot < len(self.terms):
            pending = self._pending_parents.popleft()
            self._parents.append(HingeCandidates(self, pending.term, pending.vector))
        is_early = self._step_count < EARLY_STEP_COUNT
        min_novelty = EARLY_MIN_NOVELTY if is_early else LATE_MIN_NOVELTY
        self._step_count += 1

        hinges = [parent.find_best(min_novelty) for parent in self._parents]
        gains = np.array([hinge.gain for hinge in hinges])
        best_gain = gains.max(initial=0)
        if best_gain <= min_gain:
            return False
        best = int((gains >= best_gain * (1 - GAIN_TOLERANCE)).argmax())
        parent = self._parents[best]
        previous_term_count = len(self.terms)
        first_slot = 2 * self._step_count - 1
        for slot, factor in enumerate(parent.make_factors(hinges[best]), first_slot):
            factor_values = factor.evaluate(self._rows.values, self.features.fill_values)
            self._add_term((*parent.term, factor), parent.parent_vector * factor_values, slot)
        return len(self.terms) > previous_term_count

    def _add_term(self, term: dtframe.Term, vector: np.ndarray, slot: int) -> None:
        """Extend the basis by Gram-Schmidt, unless it is full or already spans the term."""
        term_index = len(self.terms)
        scale = abs(vector).max()
        if term_index == len(self.basis) or not 0 < scale < np.inf:
            return
        basis = self.basis[:term_index]
        orthogonal_part = vector / scale
        coordinates = np.zeros(term_index)
        for _ in range(2):  # one pass leaves rounding errors along the earlier vectors
            projections = basis @ orthogonal_part
            orthogonal_part -= projections @ basis
            coordinates += projections
        norm = np.linalg.norm(orthogonal_part)
        if norm < MIN_ORTHOGONAL_NORM * np.linalg.norm(coordinates):
            return

        basis_vector = orthogonal_part / norm
        residual_coordinates = self.residuals @ basis_vector
        self.basis[term_index] = basis_vector
        self.term_coordinates[: term_index + 1, term_index] = np.append(coordinates, norm) * scale
        self.target_coordinates[term_index] = residual_coordinates
        self.residuals = self.residuals - residual_coordinates[:, None] * basis_vector
        self.terms.append(term)
        for parent in self._parents:
            parent.project_out(basis_vector, residual_coordinates)
        if len(term) < min(self._degree, len(set(self.features.columns))):
            self._pending_parents.append(PendingParent(slot, term, vector))
