"""The learner `mars`."""

from typing import Annotated

import numpy as np
from annotated_types import Interval

import dtframe
from dtframe.builtin.learners.global_search.constraints import NO_PRUNER, require_no_pruner
from dtframe.builtin.learners.mars.backward import compute_gcv, eliminate_terms
from dtframe.builtin.learners.mars.features import Features
from dtframe.builtin.learners.mars.forward import ForwardPass

UNUSED_ROLES = ("criterion", "splitter", "selector", "missing", "leaf", "stopping", "max_features")
NEGLIGIBLE_ERROR = 1e-20  # as a fraction of the total sum of squares
# The defaults of earth.
ADDITIVE_PENALTY = 2
INTERACTION_PENALTY = 3
MIN_DEFAULT_TERMS = 20
MAX_DEFAULT_TERMS = 200


@dtframe.learner(tasks="regression", ignores=UNUSED_ROLES, prefers=NO_PRUNER)
def mars(
    trainer: dtframe.Trainer,
    sample: dtframe.Sample,
    degree: dtframe.Count = 1,
    max_terms: Annotated[int, Interval(ge=1, le=1_001)] | None = None,
    penalty: dtframe.NonNegative | None = None,
    threshold: dtframe.Probability = 0.001,
    time_limit: dtframe.Positive | None = None,
) -> dtframe.Splines:
    """Multivariate adaptive regression splines: a sum of products of hinges (Friedman 1991).

    A forward pass adds pairs of hinges. A backward pass then keeps the subset of terms with the
    lowest generalized cross-validation error (GCV).

    Parameters
    ----------
    degree : int
        The maximum number of hinges in a product.
    max_terms : int or None
        The maximum number of terms in the forward pass, with the intercept. None is one more than
        twice the number of features, between 21 and 201.
    penalty : float or None
        The degrees of freedom that GCV charges per knot. None is 2, or 3 if `degree` exceeds 1.
    threshold : float
        The forward pass ends when R^2 would gain less than this, or is within this of 1.
    time_limit : float or None
        The maximum duration of the forward pass, in seconds.
    """
    require_no_pruner(trainer)
    if trainer.components.stopping:  # `ignores` does not cover the rules of a recipe
        raise dtframe.NotApplicable(
            "The learner 'mars' makes no splits, so it cannot apply the stopping rule "
            f"{trainer.components.stopping[0].name!r}."
        )
    rows = dtframe.Rows(trainer.table, sample)
    features = Features(rows)
    if penalty is None:
        penalty = INTERACTION_PENALTY if degree > 1 else ADDITIVE_PENALTY
    if max_terms is None:
        max_terms = 1 + min(MAX_DEFAULT_TERMS, max(MIN_DEFAULT_TERMS, 2 * len(features)))
    y_origin = rows.y[0]
    y_scale = abs(rows.y - y_origin).max() or 1.0

    with dtframe.Budget("Hinges", max_terms // 2, time_limit) as budget:
        forward = ForwardPass(rows, features, (rows.y - y_origin) / y_scale, degree, max_terms)
        total_squares = forward.squared_error
        min_gain = max(threshold, NEGLIGIBLE_ERROR) * total_squares
        for _ in budget.iterate_batches(max_batch_size=1):
            if forward.squared_error <= threshold * total_squares:
                break
            if not forward.add_best_terms(min_gain):
                break

        term_count = len(forward.terms)
        fits = eliminate_terms(
            forward.term_coordinates[:term_count, :term_count],
            forward.target_coordinates[:term_count],
            forward.squared_error,
        )
        min_error = NEGLIGIBLE_ERROR * total_squares  # so that the smallest exact fit wins
        gcv_scores = [
            compute_gcv(
                max(fit.squared_error, min_error), len(fit.term_indices), len(rows), penalty
            )
            for fit in fits
        ]
        best_fit = fits[int(np.argmin(gcv_scores))]

        coefficients = best_fit.coefficients * y_scale
        coefficients[0] += y_origin
        model = dtframe.Splines(
            trainer.table.schema,
            [forward.terms[index] for index in best_fit.term_indices],
            coefficients,
            best_fit.error_increases / (total_squares or 1),
            features.fill_values,
            features.value_ranges,
        )
        with np.errstate(over="ignore"):  # an error that overflows is left out of the report
            errors = {
                "rss": float(best_fit.squared_error * rows.weights.mean() * y_scale * y_scale),
                "gcv": float(min(gcv_scores) * y_scale * y_scale),
            }
        return budget.finalize_model(
            model,
            f"GCV kept {len(best_fit.term_indices)} of {term_count} terms.",
            **{name: error for name, error in errors.items() if np.isfinite(error)},
            r2=1 - best_fit.squared_error / total_squares if total_squares else 1.0,
            n_rows=len(rows),
        )
