"""Validating the components before a tree grows."""

from collections.abc import Callable
from functools import partial
from weakref import WeakKeyDictionary

import numpy as np

from dtframe.interfaces.rows import Rows
from dtframe.plugin.component import Component, ComponentSpec
from dtframe.plugin.components import Components
from dtframe.tabular.table import Table
from dtframe.validation.criterion_checks import check_criterion
from dtframe.validation.diagnosis import diagnose_failures
from dtframe.validation.stopping_rule_checks import check_stopping_rule

# A limit that is relative to the sample gives a rule new parameters for every tree of a forest.
# The check concerns the rule's code, so it ends once this many parameter sets have passed.
MAX_CHECKS_PER_RULE = 8

_passed_keys: WeakKeyDictionary[ComponentSpec, set[tuple[object, ...]]] = WeakKeyDictionary()


def validate_components(components: Components, table: Table) -> None:
    """Raise `NotApplicable` if the criterion rejects the table, or `PluginError` for a mistake.

    The mistakes are those that would silently grow a wrong tree. They are found on synthetic
    batches, once per process for each component, set of parameters and kind of target.
    """
    criterion = components.criterion
    if criterion.options.check:
        with diagnose_failures():
            criterion.call_option(criterion.options.check, Rows(table, table.make_sample()))
    if len(table.schema.target.classes) == 1:  # the root is pure, so neither role is called
        return
    _check_once(check_criterion, criterion, table)
    for rule in components.stopping:
        check_count = len(_passed_keys.get(rule.spec, ()))
        if rule.spec.batch_fixture and check_count < MAX_CHECKS_PER_RULE:
            _check_once(partial(check_stopping_rule, criterion=criterion), rule, table)


def _check_once(
    check: Callable[[Component, Table], None], component: Component, table: Table
) -> None:
    target = table.schema.target
    costs_hash = None if target.costs is None else hash(np.asarray(target.costs).tobytes())
    key = (repr(component.params), target.task, target.width, target.positive, costs_hash)
    passed_keys = _passed_keys.setdefault(component.spec, set())
    if key in passed_keys:
        return
    with np.errstate(all="ignore"), diagnose_failures():
        check(component, table)
    passed_keys.add(key)
