"""The components of all roles, which together define how a model is trained."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from functools import cached_property
from math import log2, sqrt
from typing import Any

from dtframe.plugin.component import Component
from dtframe.plugin.options import (
    CriterionOptions,
    LeafFitterOptions,
    LearnerOptions,
    MissingPolicyOptions,
    PrunerOptions,
    SelectorOptions,
    SplitterOptions,
    StoppingRuleOptions,
)

SINGLE_ROLES = ("learner", "criterion", "selector", "missing", "pruner", "leaf")
_MAX_FEATURES_FUNCTIONS = {"sqrt": sqrt, "log2": log2}


@dataclass(frozen=True, eq=False)
class Components:
    """The result of `dtframe.resolve`: the components that train a model.

    Attributes
    ----------
    learner, criterion, selector, missing, pruner, leaf : Component
        The component of each of these roles.
    splitters : mapping of str to Component
        The splitter for "numeric", "ordered" and "categorical" columns.
    stopping : tuple of Component
        The stopping rules.
    max_features : int, float, {"sqrt", "log2"} or None
        How many columns each node draws, as in scikit-learn.
    recipe : str or None
        The name of the recipe that supplied the defaults.
    weight_unit : float
        The weight that counts as one row. A sample with a lower mean weight lowers it.
    is_bound : bool
        Whether the components are specific to one tree's training sample.
    """

    learner: Component[LearnerOptions]
    criterion: Component[CriterionOptions]
    selector: Component[SelectorOptions]
    missing: Component[MissingPolicyOptions]
    pruner: Component[PrunerOptions]
    leaf: Component[LeafFitterOptions]
    splitters: Mapping[str, Component[SplitterOptions]]
    stopping: tuple[Component[StoppingRuleOptions], ...]
    max_features: int | float | str | None = None
    recipe: str | None = None
    weight_unit: float = 1.0
    is_bound: bool = False

    @property
    def growth_components(self) -> list[Component]:
        """The components that are called while a tree grows."""
        unique_splitters = dict.fromkeys(self.splitters.values())
        return [self.criterion, *unique_splitters, self.selector, self.missing, *self.stopping]

    @property
    def all(self) -> list[Component]:
        """Every component, with the learner first."""
        return [self.learner, *self.growth_components, self.pruner, self.leaf]

    @property
    def has_random_growth(self) -> bool:
        """Whether a component takes `rng` while a tree grows."""
        return any(component.uses_fixture("rng") for component in self.growth_components)

    @cached_property
    def uses_weight_unit(self) -> bool:
        """Whether any component takes `weight_unit`."""
        return any(component.spec.uses_weight_unit for component in self.all)

    @property
    def depends_on_sample(self) -> bool:
        """Whether the components must be bound to a tree's training sample before any call."""
        if self.is_bound:
            return False
        return self.uses_weight_unit or any(rule.uses_fixture("training") for rule in self.stopping)

    def count_drawn_columns(self, column_count: int) -> int:
        """Apply `max_features` to a table.

        Parameters
        ----------
        column_count : int
            The number of columns in the table.

        Returns
        -------
        int
            The number of columns that each node draws.
        """
        match self.max_features:
            case None:
                return column_count
            case str(function_name):
                return max(1, int(_MAX_FEATURES_FUNCTIONS[function_name](column_count)))
            case int(count):
                return min(count, column_count)
            case fraction:
                return min(max(1, int(fraction * column_count)), column_count)

    def to_dict(self) -> dict[str, Any]:
        """Return each component's name and parameters, for logs and reports."""
        return {
            "recipe": self.recipe,
            **{role: getattr(self, role).to_dict() for role in SINGLE_ROLES},
            "splitter": {kind: splitter.to_dict() for kind, splitter in self.splitters.items()},
            "stopping": {rule.name: dict(rule.params) for rule in self.stopping},
            "max_features": self.max_features,
        }


def bind_weight_unit[Options](
    component: Component[Options], weight_unit: float
) -> Component[Options]:
    """Return `component` with this value for the `weight_unit` fixture, if it takes that."""
    if not component.spec.uses_weight_unit:
        return component
    return replace(component, weight_unit=weight_unit)
