"""The backward pass: remove terms one at a time, and score each size by GCV."""

from typing import NamedTuple

import numpy as np


class SubsetFit(NamedTuple):
    """The least-squares fit of a subset of the terms."""

    term_indices: list[int]
    coefficients: np.ndarray  # (term, output)
    error_increases: np.ndarray  # (term,): in squared error, if that term were removed
    squared_error: float


def compute_gcv(squared_error: float, term_count: int, row_count: int, penalty: float) -> float:
    """Return the generalized cross-validation error. A knot costs `penalty` degrees of freedom."""
    parameter_count = term_count + penalty * (term_count - 1) / 2
    if parameter_count >= row_count:
        return np.inf
    return squared_error / row_count / (1 - parameter_count / row_count) ** 2


def eliminate_terms(
    term_coordinates: np.ndarray, target_coordinates: np.ndarray, squared_error: float
) -> list[SubsetFit]:
    """Return the fit of each size, smallest first. The intercept, term 0, is always kept.

    `term_coordinates` is (basis vector, term) and `target_coordinates` is (basis vector, output),
    in the same orthonormal basis. `squared_error` is that of the fit with all terms.
    """
    scales = abs(term_coordinates).max(axis=0)
    term_indices = list(range(len(term_coordinates)))
    fits = []
    while term_indices:
        q, r = np.linalg.qr(term_coordinates[:, term_indices] / scales[term_indices])
        r_inverse = np.linalg.inv(r)
        projections = q.T @ target_coordinates
        coefficients = r_inverse @ projections
        error_increases = (coefficients**2).sum(axis=1) / (r_inverse**2).sum(axis=1)
        added_error = float(((target_coordinates - q @ projections) ** 2).sum())
        fits.append(
            SubsetFit(
                term_indices=term_indices,
                coefficients=coefficients / scales[term_indices, None],
                error_increases=error_increases,
                squared_error=squared_error + added_error,
            )
        )
        weakest = 1 + int(error_increases[1:].argmin()) if len(term_indices) > 1 else 0
        term_indices = term_indices[:weakest] + term_indices[weakest + 1 :]
    return fits[::-1]
