"""The Poisson deviance, for count targets."""

import numpy as np

import dtframe

MIN_MEAN_RATIO = 1e-9  # a child's mean below this fraction of its parent's counts as zero


def _check_target(rows: dtframe.Rows) -> None:
    if (rows.y < 0).any():
        raise dtframe.NotApplicable(
            "The criterion 'poisson' needs a target that is never negative, "
            f"but its minimum is {rows.y.min():g}."
        )
    if not rows.y.any(axis=0).all():
        raise dtframe.NotApplicable(
            "The criterion 'poisson' needs a positive value in each output of the target, "
            "but an output is always zero."
        )


@dtframe.criterion(
    tasks="regression",
    check=_check_target,
    scale=lambda parent: (parent.variances / parent.means).sum(axis=0),
)
def poisson(split: dtframe.Split) -> np.ndarray:
    """The decrease in half the Poisson deviance, sum P_child mean_child ln(mean_child / mean).

    As in scikit-learn, a split is rejected if a child has a mean of zero.
    """
    shift = split.shifts / split.parent.means  # mean_child / mean - 1: (child, output, candidate)
    deviance = split.parent.means * ((1 + shift) * np.log1p(shift) - shift)
    gain = (split.fractions * deviance.sum(axis=1)).sum(axis=0)
    has_positive_means = (shift > -1 + MIN_MEAN_RATIO).all(axis=(0, 1))
    return np.where(has_positive_means, gain, -np.inf)
