"""The learner `auto`: fit a teacher, label synthetic rows with it, and fit one tree to them."""

from dataclasses import fields, replace
from typing import Any

import numpy as np

import dtframe
from dtframe.builtin.learners.distillation.distillation_data import DistillationData
from dtframe.builtin.learners.distillation.student import (
    LEAF_REASON,
    SizeLimits,
    compute_variance_gains,
    fit_student,
    make_augmented_table,
)
from dtframe.builtin.learners.distillation.teacher import Teacher

MIN_ROW_COUNT = 20  # with fewer rows, cross-validation cannot compare the base models
FIXED_SETTINGS = ("criterion", "splitter", "selector", "missing", "pruner", "leaf", "max_features")

ERRORS_PER_LEAF = 0.35  # the penalty at which trees are about as large as those of C4.5
PENALTY_SIZE_EXPONENT = 0.25
MIN_SMALL_TABLE_FACTOR = 0.1
MIN_LOW_NOISE_FACTOR = 0.2


@dtframe.learner(
    ignores=FIXED_SETTINGS,
    because="it selects its own components. To specify them, use the learner 'tree'",
)
def auto(
    trainer: dtframe.Trainer,
    sample: dtframe.Sample,
    rng: np.random.Generator,
    leaf_price: dtframe.Positive = 1.0,
) -> dtframe.Tree:
    """The best single tree: a small one distilled from a stack of forests and smooth models.

    Cross-validation on the training rows weights the models of the stack, which then labels
    synthetic rows for the tree to grow on. `leaf_price` multiplies the pruning penalty per leaf, so
    a higher value gives a smaller tree. The learner selects its own components, and accepts only
    limits on the size of the tree.
    """
    limits = _get_size_limits(trainer, sample)
    data = DistillationData.from_sample(trainer, sample)
    fallback_reason = _get_fallback_reason(data)
    if fallback_reason is not None:
        return _fit_fallback_tree(trainer, sample, fallback_reason)

    teacher = Teacher.fit(data, rng)
    augmented_table = make_augmented_table(data, teacher, rng)
    leaf_penalty = leaf_price * _compute_leaf_penalty(data, teacher)
    student = fit_student(data, augmented_table, limits, leaf_penalty)

    model_weights = teacher.sum_weights_by_name()
    chosen_settings = {
        "teacher": " + ".join(f"{weight:.0%} {name}" for name, weight in model_weights.items()),
        "synthetic_rows": len(augmented_table) - len(sample),
        "criterion": "gini" if data.is_classification else "variance",
        "pruner": "cost_complexity",
        "leaf": "teacher's mean",
    }
    # The statistics are those of the real rows, and the predictions are the student's.
    return replace(
        trainer.build_unfitted_tree(student.conditions, sample),
        gain=compute_variance_gains(student),
        reason=student.is_leaf.astype(student.reason.dtype),
        reasons=("", LEAF_REASON),
        fitted=student.means,
        report={"chosen": chosen_settings, "teacher": model_weights},
    )


def _compute_leaf_penalty(data: DistillationData, teacher: Teacher) -> float:
    """Return the default penalty per leaf, in misclassified rows or in target variances.

    It grows slowly with the number of rows, so the number of leaves grows sublinearly. For
    regression, it is a thousandth of the total sum of squares at the reference size, and less if
    the teacher explains more than 90% of the variance.
    """
    large_table_factor = max(1, data.relative_size) ** PENALTY_SIZE_EXPONENT
    if data.is_classification:
        return ERRORS_PER_LEAF * large_table_factor
    small_table_factor = min(1, max(MIN_SMALL_TABLE_FACTOR, data.relative_size))
    low_noise_factor = min(1, max(MIN_LOW_NOISE_FACTOR, 10 * teacher.unexplained_fraction))
    return small_table_factor * large_table_factor * low_noise_factor


def _get_size_limits(trainer: dtframe.Trainer, sample: dtframe.Sample) -> SizeLimits:
    """Return the limits that the stopping rules declare, and reject all other configuration."""
    recipe = trainer.components.recipe
    if recipe:
        raise dtframe.NotApplicable(
            f"The learner 'auto' selects its own components, so it cannot use the recipe "
            f"{recipe!r}. Specify the learner or the recipe, not both."
        )
    limit_names = [field.name for field in fields(SizeLimits)]
    constraints = dtframe.SplitConstraints(trainer, sample)
    unsupported_rules = constraints.get_other_rules(limit_names)
    if unsupported_rules:
        raise dtframe.NotApplicable(
            f"The learner 'auto' does not support the stopping rule {unsupported_rules[0].name!r}, "
            f"which would apply to synthetic rows. Supported limits: {', '.join(limit_names)}."
        )
    limits: dict[str, Any] = constraints.limits
    return SizeLimits(**limits)


def _get_fallback_reason(data: DistillationData) -> str | None:
    """Return why no teacher can be fitted, or None if one can."""
    table = data.table
    if len(table) < MIN_ROW_COUNT:
        return f"fewer than {MIN_ROW_COUNT} rows"
    if not np.ptp(data.targets, axis=0).any():
        return "the target is constant"
    if table.groups is not None and not np.ptp(table.groups):
        return "no rows can be held out"
    return None


def _fit_fallback_tree(
    trainer: dtframe.Trainer, sample: dtframe.Sample, fallback_reason: str
) -> dtframe.Tree:
    """Fit a tree with the default components and the user's stopping rules."""
    stopping = [rule.to_config() for rule in trainer.components.stopping]
    components = dtframe.resolve(trainer.table.schema.target.task, stopping=stopping)
    (tree,) = trainer.copy_with_changes(components=components).fit([sample])
    chosen_settings = {
        "teacher": f"none ({fallback_reason})",
        "criterion": components.criterion.name,
        "pruner": components.pruner.name,
        "leaf": components.leaf.name,
    }
    return tree.reporting(chosen=chosen_settings)
