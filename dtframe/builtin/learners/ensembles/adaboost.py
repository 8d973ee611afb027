"""AdaBoost: boosting by reweighting the rows."""

from dataclasses import replace
from typing import Literal

import numpy as np

import dtframe
from dtframe.builtin.learners.ensembles.resampling import draw_seed

DEFAULT_RECIPE = {
    "stopping": {"classification": {"max_depth": 1}, "regression": {"max_depth": 3}},
    "splitter": {"classification": "one_vs_rest"},  # equivalent to stumps on one-hot columns
}
EPSILON = np.finfo(np.float64).eps


@dtframe.learner(recipe=DEFAULT_RECIPE, prefers={"pruner": "none"})
def adaboost(
    trainer: dtframe.Trainer,
    sample: dtframe.Sample,
    rng: np.random.Generator,
    n_estimators: dtframe.Count = 50,
    learning_rate: dtframe.Positive = 1.0,
    loss: Literal["linear", "square", "exponential"] = "linear",
) -> dtframe.Ensemble:
    """Boosting that increases the weights of the rows with the largest errors.

    Classification uses SAMME (Zhu, Zou, Rosset and Hastie 2009), with stumps unless a recipe is
    set. Regression uses AdaBoost.R2 (Drucker 1997) with this `loss`, and trees of depth 3 on
    weighted bootstrap samples. Boosting stops early at a tree that is perfect, or no better than
    chance.
    """
    schema = trainer.table.schema
    is_classification = bool(schema.target.classes)
    aggregation: dtframe.Aggregation = "samme" if is_classification else "median"
    tree_target = dtframe.Ensemble.get_tree_target(schema.target, aggregation)
    table = replace(trainer.table, schema=replace(schema, target=tree_target))
    sample = dtframe.sort_canonically(trainer.table, sample)
    rows = dtframe.Rows(table, sample)
    # The odds of an error by chance. AdaBoost.R2 behaves like the two-class case.
    chance_odds = len(np.unique(rows.y)) - 1 if is_classification else 1
    max_error = chance_odds / (chance_odds + 1) * (1 - dtframe.TIE_TOLERANCE)

    members: list[dtframe.Member] = []
    distribution = sample.weights / sample.weights.sum()
    for round_index in range(n_estimators):
        distribution = np.maximum(distribution, EPSILON)
        fractions = distribution if is_classification else _resample(rng, distribution)
        # Keep the total weight, because stopping rules and pruners may depend on it.
        tree_sample = dtframe.Sample(sample.rows, fractions * sample.weights.sum())[fractions > 0]
        tree_trainer = trainer.copy_with_changes(table=table, seed=draw_seed(rng))
        (tree,) = tree_trainer.fit([tree_sample])

        y_pred = tree.predict(rows.values)
        if is_classification:
            losses = (y_pred != rows.y).astype(np.float64)
        else:
            losses = _compute_relative_losses(rows.y - y_pred, loss)
        error = np.average(losses, weights=distribution)
        if not 0 < error < max_error:
            if error == 0 or not members:
                members.append(dtframe.Member(tree))
            break

        tree_weight = learning_rate * (np.log((1 - error) / error) + np.log(chance_odds))
        members.append(dtframe.Member(tree, float(tree_weight)))
        distribution = distribution * np.exp(tree_weight * (losses - losses.max()))
        distribution /= distribution.sum()
        dtframe.report_progress("Trees", round_index + 1, n_estimators)
    return dtframe.Ensemble(schema, members, aggregation)


def _resample(rng: np.random.Generator, distribution: np.ndarray) -> np.ndarray:
    """Return each row's fraction of a bootstrap sample that is drawn from `distribution`."""
    row_count = len(distribution)
    return rng.multinomial(row_count, distribution / distribution.sum()) / row_count


def _compute_relative_losses(residuals: np.ndarray, loss: str) -> np.ndarray:
    """Return each row's loss in [0, 1], from its absolute error relative to the largest."""
    relative_errors = abs(residuals).sum(axis=1)
    relative_errors /= relative_errors.max() or 1
    if loss == "square":
        return relative_errors**2
    if loss == "exponential":
        return 1 - np.exp(-relative_errors)
    return relative_errors
