"""An example criterion that reads the side column `treated`, which is 1 or true for treated rows.

Try it: dtframe run data.path=trial.csv data.target=bought data.side=[treated] \
criterion=uplift_contrast pruner=none stopping.max_depth=2

Leaves still predict the outcome. To see a leaf's uplift, compare its treated and control rows.
"""

import numpy as np

import dtframe


def compute_arm_statistics(rows: dtframe.Rows) -> list[np.ndarray]:
    """Return four statistics per row. The criterion gets their weighted sums in each child."""
    treatment = rows.side("treated")
    if not np.isin(treatment, [0, 1]).all():
        raise dtframe.NotApplicable(
            "The criterion 'uplift_contrast' does not fit: `treated` must be 0 or 1, or true or "
            "false, in every row."
        )
    is_treated = treatment == 1
    is_control = ~is_treated
    target = rows.table.schema.target
    if target.classes:
        positive_class = target.width - 1 if target.positive is None else target.positive
        outcome = rows.y == positive_class
    else:
        outcome = rows.y[:, 0]
    return [is_treated, is_control, is_treated * outcome, is_control * outcome]


@dtframe.criterion(statistics=compute_arm_statistics)
def uplift_contrast(split: dtframe.Split, least: dtframe.Positive = 5.0) -> np.ndarray:
    """The variance of the children's uplifts (Athey and Imbens 2016, without honest estimation).

    A child's uplift is the mean outcome of its treated rows minus that of its control rows. Each
    child must have a weight of at least `least` in both arms.
    """
    # Each of these has shape (child, candidate).
    treated_sizes, control_sizes, treated_sums, control_sums = split.statistics.swapaxes(0, 1)
    treated_means = dtframe.divide(treated_sums, treated_sizes)
    control_means = dtframe.divide(control_sums, control_sizes)
    uplifts = treated_means - control_means
    mean_uplift = (split.fractions * uplifts).sum(axis=0)
    variance = (split.fractions * (uplifts - mean_uplift) ** 2).sum(axis=0)
    min_arm_size = np.minimum(treated_sizes, control_sizes).min(axis=0)
    return np.where(min_arm_size >= least, variance, -np.inf)
