"""Gradient boosting: gradient descent on a loss, with one tree per step."""

from dataclasses import replace
from typing import Annotated, Literal

import numpy as np
from annotated_types import Interval

import dtframe
from dtframe.builtin.learners.ensembles.losses import LOSSES, Loss, SquaredError
from dtframe.builtin.learners.ensembles.resampling import draw_seed

GRADIENT_SIGN_TARGET = dtframe.Target(("step",), ("down", "up"))
MAX_RAW_PREDICTION = 1e150  # its square is still finite


@dtframe.learner(
    grows=("regression", "classification"),
    prefers={"pruner": "none", "leaf": "mean", "stopping": {"max_depth": 3}},
)
def gradient_boosting(
    trainer: dtframe.Trainer,
    sample: dtframe.Sample,
    rng: np.random.Generator,
    n_estimators: dtframe.Count = 100,
    learning_rate: dtframe.Positive = 0.1,
    loss: Literal["squared_error", "absolute_error", "log_loss"] | None = None,
    subsample: Annotated[float, Interval(gt=0, le=1)] = 1.0,
    n_iter_no_change: dtframe.Count | None = None,
    validation_fraction: dtframe.Share = 0.1,
    tol: dtframe.NonNegative = 1e-4,
) -> dtframe.Ensemble:
    """Boosting that fits each tree to the negative gradient of a loss (Friedman 2001, 2002).

    The default `loss` is `log_loss` for classification and `squared_error` for regression. Each
    round grows one tree per output or class, or a single tree for two classes, on the fraction
    `subsample` of the rows. If `n_iter_no_change` is set, the fraction `validation_fraction` is
    held out. Boosting then stops once the validation loss is not at least `tol` below that of any
    of the previous `n_iter_no_change` rounds.
    """
    table = trainer.table
    loss_function = _make_loss(loss, trainer)
    held_out_fraction = validation_fraction if n_iter_no_change else 0
    sample, validation_sample = dtframe.make_holdout_split(
        table, sample, held_out_fraction, trainer.seed
    )
    if subsample < 1:
        sample = dtframe.sort_canonically(table, sample)
    baseline = loss_function.fit_baseline(sample)
    raw_predictions = np.tile(baseline, (len(table), 1))
    round_fitter = _RoundFitter(trainer, loss_function)

    members = []
    validation_losses: list[float] = []
    for round_index in range(n_estimators):
        round_sample = sample
        if subsample < 1:
            draw_count = max(1, int(subsample * len(sample)))
            round_sample = sample[rng.permutation(len(sample)) < draw_count]
        for output, tree in enumerate(round_fitter.fit_trees(raw_predictions, round_sample, rng)):
            members.append(dtframe.Member(tree, learning_rate))
            raw_predictions[:, output] += learning_rate * tree.predict_scores(table.values)[:, 0]
        if not abs(raw_predictions[sample.rows]).max() < MAX_RAW_PREDICTION:  # also true for NaN
            raise dtframe.UserError(
                f"Gradient boosting diverges with {learning_rate=}. Use a lower learning_rate."
            )
        dtframe.report_progress("Rounds", round_index + 1, n_estimators)
        if n_iter_no_change and len(validation_sample):
            validation_loss = loss_function.compute_mean_loss(raw_predictions, validation_sample)
            recent_losses = validation_losses[-n_iter_no_change:]
            validation_losses.append(validation_loss)
            if len(recent_losses) == n_iter_no_change and validation_loss + tol >= max(
                recent_losses
            ):
                break
    report = {"validation_loss": validation_losses} if validation_losses else {}
    return dtframe.Ensemble(table.schema, members, "sum", baseline, report)


def _make_loss(name: str | None, trainer: dtframe.Trainer) -> Loss:
    """Create the loss `name`, or the task's default, and check that the components support it."""
    task = trainer.table.schema.target.task
    supported_names = [key for key, loss_type in LOSSES.items() if loss_type.task == task]
    if name is None:
        name = supported_names[0]
    if name not in supported_names:
        raise dtframe.NotApplicable(
            f"loss={name} does not support {task}. Supported losses: {', '.join(supported_names)}."
        )
    leaf_name = trainer.components.leaf.name
    keeps_leaf_values = LOSSES[name] is SquaredError and _supports_regression(trainer)
    if leaf_name != "mean" and not keeps_leaf_values:
        raise dtframe.NotApplicable(
            f"Gradient boosting cannot use leaf={leaf_name} here, because the loss determines the "
            "leaf values. A leaf fitter requires loss=squared_error and a regression criterion."
        )
    return LOSSES[name](trainer.table)


def _supports_regression(trainer: dtframe.Trainer) -> bool:
    """Return whether all components other than the learner can fit a regression tree."""
    components = trainer.components
    return all(
        "regression" in component.spec.tasks
        for component in components.all
        if component is not components.learner
    )


class _RoundFitter:
    """Fits the trees of one boosting round, one per raw output.

    The engine grows several trees in one pass only if they share a target column. So a small table
    is stacked `batch_size` times, and each copy holds the gradients of a different output.
    """

    def __init__(self, trainer: dtframe.Trainer, loss: Loss) -> None:
        table = trainer.table
        self._loss = loss
        self._fits_regression_trees = _supports_regression(trainer)
        self._batch_size = min(loss.raw_output_count, trainer.get_trees_per_pass(len(table)))
        tree_target = dtframe.Ensemble.get_tree_target(table.schema.target, "sum")
        stacked_table = replace(table, schema=replace(table.schema, target=tree_target))
        if self._batch_size > 1:
            stacked_table = stacked_table.take(np.tile(np.arange(len(table)), self._batch_size))
        self._trainer = trainer.copy_with_changes(table=stacked_table)

    def fit_trees(
        self, raw_predictions: np.ndarray, sample: dtframe.Sample, rng: np.random.Generator
    ) -> list[dtframe.Tree]:
        row_count, output_count = raw_predictions.shape
        gradients = self._loss.compute_gradients(raw_predictions)
        trees = []
        for first_output in range(0, output_count, self._batch_size):
            # In the last batch, the unused copies of the table wrap around to the first outputs.
            outputs = np.arange(first_output, first_output + self._batch_size) % output_count
            gradient_table = self._make_table(gradients.negative_gradients, outputs)
            line_search_table = self._make_table(gradients.line_search_values, outputs)
            samples = [
                dtframe.Sample(sample.rows + copy_index * row_count, sample.weights)
                for copy_index in range(min(self._batch_size, output_count - first_output))
            ]
            trainer = self._trainer.copy_with_changes(table=gradient_table, seed=draw_seed(rng))
            if self._fits_regression_trees:
                gradient_trees = trainer.fit(samples)
            else:
                gradient_trees = _fit_gradient_signs(trainer, samples)
            for tree, tree_sample in zip(gradient_trees, samples, strict=True):
                rows = dtframe.Rows(line_search_table, tree_sample)
                trees.append(self._loss.fit_leaves(tree, rows))
        return trees

    def _make_table(self, targets: np.ndarray, outputs: np.ndarray) -> dtframe.Table:
        """Return the stacked table, with `targets[:, outputs[i]]` as the target of copy `i`."""
        return replace(self._trainer.table, y=targets.T[outputs].reshape(-1, 1))


def _fit_gradient_signs(
    trainer: dtframe.Trainer, samples: list[dtframe.Sample]
) -> list[dtframe.Tree]:
    """Fit regression trees with components that support only classification.

    The sign of each row's gradient is its class, and the magnitude multiplies its weight.
    """
    table = trainer.table
    gradients = table.y[:, 0]
    weighted_samples = []
    for sample in samples:
        magnitudes = abs(gradients[sample.rows])
        mean_magnitude = np.average(magnitudes, weights=sample.weights)
        weights = sample.weights
        if mean_magnitude:
            weights = weights * np.maximum(magnitudes / mean_magnitude, dtframe.TIE_TOLERANCE)
        weighted_samples.append(dtframe.Sample(sample.rows, weights))
    sign_table = replace(
        table,
        schema=replace(table.schema, target=GRADIENT_SIGN_TARGET),
        y=(gradients >= 0).astype(np.int32),
    )
    sign_trees = trainer.copy_with_changes(table=sign_table).fit(weighted_samples)
    return [
        trainer.recompute_statistics(tree, sample)
        for tree, sample in zip(sign_trees, samples, strict=True)
    ]
