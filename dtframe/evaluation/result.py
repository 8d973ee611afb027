"""The scores of one variant on one table, small enough to keep for a whole sweep."""

from dataclasses import dataclass, field

import numpy as np

from dtframe.evaluation.metrics import LOSS_METRICS

# Config keys whose value identifies a variant without the key, as "gini" does.
VALUE_ONLY_KEYS = ("data", "recipe", "learner", "criterion")
# Config keys that set the conditions under which a variant is evaluated, not the variant itself.
CONDITION_KEYS = ("data", "evaluation", "seed")
# In order of preference.
PRIMARY_METRICS = ("test_cost", "test_accuracy", "test_rmse", "train_accuracy", "train_r2")


@dataclass(frozen=True)
class EvaluationResult:
    """The record of one run, the same whether it was just computed or read from a store.

    The optional fields are None where they are unknown, as for a run that another program logged.

    Attributes
    ----------
    name : str
        The run's name, such as "tsallis q=1.5 on iris".
    params : dict of str to str
        The resolved settings, by dotted key.
    metrics : dict of str to float
        The test scores, and the metrics of the model fitted on all rows.
    fold_metrics : dict of str to ndarray of shape (fold,)
        The columns of folds.csv: `repeat`, `fold`, `n_train`, `n_test`, each `test_*` metric (NaN
        where it is undefined), the size metrics and `fit_seconds`. Empty if there are no folds.
    run_id : str
        The id in the tracking store. Empty until the run is logged.
    variant : str or None
        The settings that distinguish the run from the others on its table, such as "tsallis q=1.5".
    sweep_id : str or None
        The id that all runs of one command share.
    task : str or None
        "classification" or "regression".
    evaluation_description : str or None
        The evaluation strategy in words, such as "10-fold cross-validation".
    data_digest : str or None
        A hash of the dataset.
    folds_digest : str or None
        A hash of the folds' rows. Fold scores can be paired where both digests are equal.
    fingerprint : str or None
        A hash of the config, the data and the code. Equal fingerprints imply equal results.
    """

    name: str
    params: dict[str, str]
    metrics: dict[str, float]
    fold_metrics: dict[str, np.ndarray] = field(default_factory=dict)
    run_id: str = ""
    variant: str | None = None
    sweep_id: str | None = None
    task: str | None = None
    evaluation_description: str | None = None
    data_digest: str | None = None
    folds_digest: str | None = None
    fingerprint: str | None = None

    @property
    def primary_metric(self) -> str:
        """The name of the metric to rank by: cost if there are costs, else accuracy or RMSE."""
        return next((name for name in PRIMARY_METRICS if name in self.metrics), "fit_seconds")

    def compute_fold_std(self, metric: str) -> float | None:
        """Compute the standard deviation of a metric over the folds in which it is defined.

        Parameters
        ----------
        metric : str
            A key of `fold_metrics`.

        Returns
        -------
        float or None
            The sample standard deviation, or None if fewer than two folds have a value.
        """
        values = self.fold_metrics.get(metric, np.empty(0))
        finite_values = values[np.isfinite(values)]
        if len(finite_values) < 2:
            return None
        return float(finite_values.std(ddof=1))


def is_lower_better(metric: str) -> bool:
    """Return whether lower values of `metric` are better, as for losses, sizes and times."""
    prefix, _, score_name = metric.partition("_")
    if prefix in ("test", "train"):
        return score_name in LOSS_METRICS
    return True
