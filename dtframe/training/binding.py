"""Binding components to one tree's training sample: relative limits, and the weight of one row."""

from collections.abc import Mapping
from dataclasses import replace
from math import isclose
from typing import Any

import numpy as np

from dtframe.interfaces.rows import Rows
from dtframe.models.model import TIE_TOLERANCE
from dtframe.plugin.component import Component
from dtframe.plugin.components import SINGLE_ROLES, Components, bind_weight_unit
from dtframe.plugin.contract_errors import make_contract_error
from dtframe.plugin.resolution import resolve_stopping_rules
from dtframe.tabular.table import Sample

# Far below the tie tolerance, so that limits that are this close make the same decisions.
BINDING_TOLERANCE = TIE_TOLERANCE / 100


def compute_weight_unit(sample: Sample, max_unit: float) -> float:
    """Return the weight that counts as one row: the mean weight, but at most `max_unit`."""
    if not len(sample):
        return max_unit
    mean = float(sample.weights.mean())
    if mean >= max_unit * (1 - TIE_TOLERANCE):
        return max_unit
    # The mean of equal weights may be rounded; their ratio to the unit must be exactly 1.
    return mean if np.ptp(sample.weights) else float(sample.weights[0])


def bind_components(
    components: Components, training: Rows, rng: np.random.Generator | None = None
) -> Components:
    """Return `components` for the tree that grows on `training`.

    Each stopping rule on `training` is replaced by the rules that it returns, and each component
    that names `weight_unit` receives it.
    """
    if not components.depends_on_sample:
        return components
    unit = compute_weight_unit(training.sample, components.weight_unit)
    rules: list[Component] = []
    for rule in components.stopping:
        if rule.uses_fixture("training"):
            rules += _expand_rule(bind_weight_unit(rule, unit), training, rng)
        else:
            rules.append(rule)
    # Column kinds that share a splitter must still share one object.
    bound_splitters = {
        splitter: bind_weight_unit(splitter, unit) for splitter in components.splitters.values()
    }
    single_roles: dict[str, Any] = {
        role: bind_weight_unit(getattr(components, role), unit) for role in SINGLE_ROLES
    }
    bound = replace(
        components,
        **single_roles,
        splitters={
            kind: bound_splitters[splitter] for kind, splitter in components.splitters.items()
        },
        stopping=tuple(bind_weight_unit(rule, unit) for rule in rules),
        is_bound=True,
    )
    return replace(bound, weight_unit=unit) if bound.uses_weight_unit else bound


def is_same_binding(first: Components, second: Components) -> bool:
    """Return whether two results of `bind_components` are equal up to rounding."""
    if first is second:
        return True
    if [rule.spec for rule in first.stopping] != [rule.spec for rule in second.stopping]:
        return False
    return _is_close(first.weight_unit, second.weight_unit) and all(
        _is_close(value, other_rule.params[name])
        for rule, other_rule in zip(first.stopping, second.stopping, strict=True)
        for name, value in rule.params.items()
    )


def _is_close(first: object, second: object) -> bool:
    if isinstance(first, float) and isinstance(second, float):
        return isclose(first, second, rel_tol=BINDING_TOLERANCE)
    return first is second or (isinstance(first, int | str) and first == second)


def _expand_rule(
    rule: Component, training: Rows, rng: np.random.Generator | None
) -> tuple[Component, ...]:
    """Return the rules that a rule on `training` stands for."""
    rule_configs = rule(training=training, rng=rng)
    if not isinstance(rule_configs, Mapping):
        message = "takes `training`, so it must return a mapping such as {'max_depth': 3}."
        raise make_contract_error(rule.spec, message)
    rules = resolve_stopping_rules(rule_configs)
    if any(returned_rule.uses_fixture("training") for returned_rule in rules):
        raise make_contract_error(rule.spec, "must not return another rule that takes `training`.")
    return rules
