"""The size limits that the kernels enforce, and the components that a search cannot use."""

from typing import Any, NamedTuple

import dtframe

UNLIMITED = 2**31
UNUSED_ROLES = ("criterion", "selector", "max_features")
NO_PRUNER = {"pruner": "none"}


class SizeLimits(NamedTuple):
    """The strictest value of each `limit` that a stopping rule can declare."""

    max_depth: int = UNLIMITED
    max_leaves: int = UNLIMITED
    min_samples_leaf: int = 1
    min_samples_split: int = 2
    min_weight_leaf: float = 0.0


def require_no_pruner(trainer: dtframe.Trainer) -> None:
    pruner_name = trainer.components.pruner.name
    if pruner_name != "none":
        raise dtframe.NotApplicable(
            f"{trainer.components.learner.label} controls the size of its model itself, so it "
            f"requires pruner='none'; got pruner={pruner_name!r}."
        )


def make_constraints(trainer: dtframe.Trainer, sample: dtframe.Sample) -> dtframe.SplitConstraints:
    """Return the constraints of a search, after checking its pruner and missing policy."""
    require_no_pruner(trainer)
    policy = trainer.components.missing
    if not policy.options.searched:
        raise dtframe.NotApplicable(
            f"{trainer.components.learner.label} tries missing values in each child of a split, "
            "so it requires a policy with searched=True, such as missing='learned'; "
            f"got missing={policy.name!r}."
        )
    return dtframe.SplitConstraints(trainer, sample)


def reject_tree_rules(constraints: dtframe.SplitConstraints, limit_names: tuple[str, ...]) -> None:
    """Raise if a rule needs a tree, unless it declares one of `limit_names`."""
    for rule in constraints.get_other_rules(limit_names):
        if rule.uses_fixture("tree"):
            raise dtframe.NotApplicable(
                f"{constraints.trainer.components.learner.label} does not build a tree, so it "
                f"cannot apply the stopping rule {rule.name!r}, which takes `tree`."
            )


def get_size_limits(constraints: dtframe.SplitConstraints) -> SizeLimits:
    # Fixed field types, because numba compiles a kernel again for each new combination.
    limits: dict[str, Any] = {
        name: float(value) if name == "min_weight_leaf" else int(min(value, UNLIMITED))
        for name, value in constraints.limits.items()
    }
    return SizeLimits(**limits)


def get_tree_limits(
    constraints: dtframe.SplitConstraints,
    max_depth: int | None,
    *,
    default_depth: int,
    max_supported_depth: int,
) -> SizeLimits:
    """Return the size limits with a finite depth and leaf count.

    The depth is the smaller of `max_depth` and a stopping rule's, or else `default_depth`.
    """
    limits = get_size_limits(constraints)
    depth = limits.max_depth if max_depth is None else min(max_depth, limits.max_depth)
    if depth == UNLIMITED:
        depth = default_depth
    depth = min(depth, limits.max_leaves - 1)
    if depth > max_supported_depth:
        raise dtframe.UserError(
            f"{constraints.trainer.components.learner.label} requires max_depth <= "
            f"{max_supported_depth}; got max_depth={depth}."
        )
    return limits._replace(max_depth=depth, max_leaves=min(limits.max_leaves, 2**depth))
