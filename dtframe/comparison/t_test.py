"""The paired t-test of two variants that were scored on the same folds of one table."""

from dataclasses import dataclass
from typing import Self

import numpy as np
from scipy import special

from dtframe.models.model import TIE_TOLERANCE


@dataclass(frozen=True)
class CorrectedTTest:
    """The corrected resampled t-test (Nadeau and Bengio 2003).

    Folds share training rows, so their scores vary less than those of independent samples. The
    test raises the variance factor of the mean from `1 / n` to `1 / n + test_train_ratio`.
    """

    mean_difference: float
    standard_error: float
    fold_count: int

    @classmethod
    def from_scores(
        cls, first_scores: np.ndarray, second_scores: np.ndarray, test_train_ratio: float
    ) -> Self | None:
        """Test `first_scores - second_scores`; return None if under two folds have both scores.

        `test_train_ratio` is test rows over training rows, or 0 for independent samples.
        """
        differences = subtract_scores(first_scores, second_scores)
        differences = differences[np.isfinite(differences)]
        fold_count = len(differences)
        if fold_count < 2:
            return None
        standard_error = 0.0
        if np.ptp(differences) > TIE_TOLERANCE * abs(differences).max():
            standard_error = differences.std(ddof=1) * np.sqrt(1 / fold_count + test_train_ratio)
        return cls(float(differences.mean()), float(standard_error), fold_count)

    @property
    def statistic(self) -> float:
        """The t statistic; NaN if the difference is the same in every fold."""
        return self.mean_difference / self.standard_error if self.standard_error else np.nan

    @property
    def p_value(self) -> float:
        """The two-sided p-value; that of the sign test if `statistic` is undefined."""
        if not self.standard_error:
            return 2.0 ** (1 - self.fold_count) if self.mean_difference else 1.0
        return float(2 * special.stdtr(self.fold_count - 1, -abs(self.statistic)))

    def compute_confidence_interval(self, alpha: float) -> tuple[float, float]:
        quantile = float(special.stdtrit(self.fold_count - 1, 1 - alpha / 2))
        half_width = self.standard_error * quantile
        return self.mean_difference - half_width, self.mean_difference + half_width

    def compute_equivalence_probability(self, rope: float) -> float:
        """Return the posterior probability that `abs(true difference) <= rope`.

        This is the Bayesian correlated t-test (Corani and Benavoli 2015).
        """
        if not self.standard_error:
            return float(abs(self.mean_difference) <= rope)
        bounds = (np.array([-rope, rope]) - self.mean_difference) / self.standard_error
        lower_probability, upper_probability = special.stdtr(self.fold_count - 1, bounds)
        return float(upper_probability - lower_probability)


def subtract_scores(first_scores: np.ndarray, second_scores: np.ndarray) -> np.ndarray:
    """Return `first_scores - second_scores`, with 0 where they differ only by rounding error."""
    differences = first_scores - second_scores
    tolerances = TIE_TOLERANCE * np.maximum(abs(first_scores), abs(second_scores))
    return np.where(abs(differences) <= tolerances, 0.0, differences)
