"""Checking a component against its role's contract, on more cases than one fit would meet."""

from collections.abc import Callable, Iterator, Mapping
from contextlib import suppress
from dataclasses import dataclass, field, replace
from functools import cached_property
from types import SimpleNamespace
from typing import Any

import numpy as np

from dtframe.engine.search.scoring import RowsUnavailable
from dtframe.errors import NotApplicable, PluginError, UserError, make_unknown_name_error
from dtframe.models.model import Model
from dtframe.plugin.component import ComponentSpec, get_attached_spec
from dtframe.plugin.contract_errors import make_contract_error
from dtframe.plugin.registry import get_registry
from dtframe.plugin.resolution import resolve
from dtframe.plugin.roles import ROLES
from dtframe.tabular.table import Table
from dtframe.testing.edge_case_tables import make_edge_case_tables
from dtframe.training.trainer import Trainer
from dtframe.validation import criterion_checks
from dtframe.validation.diagnosis import diagnose_failures
from dtframe.validation.error_hints import COPY_HINT, RANDOM_HINT, REMOVE_OPTION_HINT
from dtframe.validation.synthetic_nodes import SyntheticNodes, make_synthetic_nodes

PLACEHOLDER_VALUES = (3, 0.1, True, "")  # a required parameter gets the first that it accepts
# Tables with categories are also fitted with these, which give empty children and partial rows.
MULTIWAY_CONFIGS = {"splitter": "multiway", "missing": "fractional"}
MIN_INVERTED_FRACTION = 0.95


@dataclass(frozen=True)
class CheckResult:
    description: str
    passed: bool
    detail: str = ""


@dataclass
class _EdgeCaseFits:
    models: list[tuple[Table, Mapping[str, Any], Model]] = field(default_factory=list)
    refusals: list[str] = field(default_factory=list)  # the messages of the fits that raised


def check_plugin(plugin: str | Callable[..., Any], /, **params: Any) -> None:
    """Check a plugin against its role's contract, as `dtframe check` does.

    Parameters
    ----------
    plugin : callable or str
        A decorated function, or a name. A name checks the plugins of that name in every role.
    **params
        Values of the plugin's parameters. One without a default gets a placeholder value.

    Raises
    ------
    PluginError
        For the first check that fails.

    Examples
    --------
    >>> dtframe.check_plugin("tsallis", q=1.5)
    """
    for spec in find_specs_to_check(plugin):
        for result in ComponentChecker(spec, params).run_checks():
            if not result.passed:
                raise PluginError(result.detail)


def find_specs_to_check(plugin: str | Callable[..., Any]) -> list[ComponentSpec]:
    """Return the spec of a decorated function, or the specs of a name in any role."""
    if not isinstance(plugin, str):
        spec = get_attached_spec(plugin)
        if spec is None:
            raise UserError(f"{plugin!r} is not a plugin. Put one of dtframe's decorators on it.")
        return [spec]
    registry = get_registry()
    roles = [role for role in ROLES if registry.find_specs(role, plugin)]
    if not roles:
        known_names = sorted({spec.name for spec in registry.list_specs()})
        raise make_unknown_name_error("plugin", plugin, known_names, registry.unknown_name_hint)
    return [registry.get_spec(role, plugin) for role in roles]


class ComponentChecker:
    """Checks one component, with defaults for the other roles.

    Each `_check_*` method raises if it fails, and may return a detail for the report.
    """

    def __init__(self, spec: ComponentSpec, params: Mapping[str, Any]) -> None:
        self.spec = spec
        self._params = _make_placeholder_params(spec) | dict(params)
        self.component = spec.bind(self._params)
        self._named_tables = [item for task in spec.tasks for item in make_edge_case_tables(task)]

    def run_checks(self) -> Iterator[CheckResult]:
        """Yield results up to the first failure, which later checks would only repeat."""
        checks: dict[str, Callable[[], str | None]] = {}
        if self.spec.role == "criterion":
            checks = {
                "one score per candidate, independent of the rest of the batch": self._check_scores,
                "no NaN for empty classes and pure nodes": self._check_empty_classes,
                "declared options hold": self._check_declared_options,
            }
        checks["fits edge-case tables without modifying them"] = self._check_fits
        checks["the same seed gives the same model"] = self._check_determinism
        for description, check in checks.items():
            try:
                with np.errstate(all="ignore"), diagnose_failures():
                    detail = check()
            except UserError as error:
                yield CheckResult(description, passed=False, detail=str(error))
                return
            yield CheckResult(description, passed=True, detail=detail or "")

    def has_inverted_scores(self) -> bool:
        """Return whether a criterion prefers useless splits, which is valid but rarely intended."""
        _, table = self._named_tables[0]
        nodes = _make_separable_nodes(make_synthetic_nodes(table.schema.target))
        scorer = criterion_checks.make_scorer(self.component)
        even_fractions = np.full(nodes.left_mask.shape, 0.5)
        try:
            with np.errstate(all="ignore"), diagnose_failures():
                perfect_scores = scorer.score_candidates(nodes.make_split(nodes.left_mask))
                useless_scores = scorer.score_candidates(nodes.make_split(even_fractions))
        except NotApplicable, RowsUnavailable:
            return False
        return bool((perfect_scores < useless_scores).mean() > MIN_INVERTED_FRACTION)

    def _check_scores(self) -> None:
        for table in self._tables_with_distinct_targets:
            with suppress(NotApplicable), diagnose_failures():
                criterion_checks.check_scores(self.component, table)
                criterion_checks.check_child_axis(self.component, table.schema.target)

    def _check_empty_classes(self) -> None:
        """Even a pure node can be a parent, once the rows with missing values are left out."""
        scorer = criterion_checks.make_scorer(self.component)
        for table in self._tables_with_distinct_targets:
            mixed_nodes = make_synthetic_nodes(table.schema.target)
            pure_nodes = SyntheticNodes(mixed_nodes.target, np.ones_like(mixed_nodes.y))
            for nodes in mixed_nodes, _make_separable_nodes(mixed_nodes), pure_nodes:
                split = nodes.make_split(nodes.left_mask)
                with suppress(NotApplicable, RowsUnavailable), diagnose_failures():
                    nan_mask = np.isnan(scorer.score_candidates(split))
                    if nan_mask.any():
                        raise scorer.make_nan_error(split, int(nan_mask.argmax()))

    def _check_declared_options(self) -> str:
        for table in self._tables_with_distinct_targets:
            with suppress(NotApplicable), diagnose_failures():
                criterion_checks.check_declared_options(self.component, table.schema.target)
        options = self.spec.options
        if options.class_edges and not self.component.uses_fixture("rng"):
            self._check_class_edges_tree()
        declared = {"class_edges": options.class_edges, "symmetric": options.symmetric}
        return ", ".join(name for name, value in declared.items() if value) or "none declared"

    def _check_class_edges_tree(self) -> None:
        """Compare with a full search, on numeric columns, where both searches are exact."""
        full_search_spec = replace(self.spec, options=replace(self.spec.options, class_edges=False))
        for table_name, table in self._named_tables:
            if _has_categories(table):
                continue
            with suppress(NotApplicable):
                model = self._fit(self.spec, table, {})
                if not _is_same_model(model, self._fit(full_search_spec, table, {}), table):
                    message = f"grows a different tree on {table_name} with class_edges=True."
                    raise make_contract_error(self.spec, message, hint=REMOVE_OPTION_HINT)

    def _check_fits(self) -> str:
        fits = self._edge_case_fits
        if not fits.models:
            raise PluginError(f"Every test table was refused: {fits.refusals[0]}")
        return f"refuses some: {fits.refusals[0]}" if fits.refusals else ""

    def _check_determinism(self) -> None:
        for table, configs, model in self._edge_case_fits.models:
            if not _is_same_model(model, self._fit(self.spec, table, configs), table):
                message = "gave two different models for the same table and seed."
                raise make_contract_error(self.spec, message, hint=RANDOM_HINT)

    @cached_property
    def _edge_case_fits(self) -> _EdgeCaseFits:
        fits = _EdgeCaseFits()
        for table_name, table in self._named_tables:
            for configs in self._list_other_configs(table):
                contents = _serialize_contents(table)
                try:
                    model = self._fit(self.spec, table, configs)
                except PluginError as error:
                    raise PluginError(f"{error}\n  Table: {table_name}") from error
                except UserError as error:
                    fits.refusals.append(str(error))
                    continue
                if _serialize_contents(table) != contents:
                    raise make_contract_error(self.spec, "modified the table.", hint=COPY_HINT)
                if not np.isfinite(model.predict_scores(table.values)).all():
                    raise make_contract_error(self.spec, f"led to NaN predictions on {table_name}.")
                fits.models.append((table, configs, model))
        return fits

    @property
    def _tables_with_distinct_targets(self) -> list[Table]:
        tables_by_target: dict[object, Table] = {}
        for _, table in self._named_tables:
            tables_by_target.setdefault(table.schema.target, table)
        return list(tables_by_target.values())

    def _list_other_configs(self, table: Table) -> list[Mapping[str, Any]]:
        if _has_categories(table) and self.spec.role not in ("learner", "missing"):
            return [{}, MULTIWAY_CONFIGS]
        return [{}]

    def _fit(self, spec: ComponentSpec, table: Table, other_configs: Mapping[str, Any]) -> Model:
        key = "stopping" if spec.role == "stopping_rule" else spec.role
        # `spec` may be a modified copy, so it is attached to a placeholder for its function.
        config = {"name": SimpleNamespace(component_spec=spec), **self._params}
        configs = {**other_configs, key: config}
        components = resolve(table.schema.target.task, fallback={"pruner": "none"}, **configs)
        with diagnose_failures():
            return Trainer(table, components).fit_models([table.make_sample()])[0]


def _make_placeholder_params(spec: ComponentSpec) -> dict[str, Any]:
    params = {}
    for name, parameter in spec.parameters.items():
        if not parameter.is_required:
            continue
        for value in PLACEHOLDER_VALUES:
            with suppress(UserError):
                params[name] = parameter.validate(value, spec.label)
                break
    return params


def _make_separable_nodes(nodes: SyntheticNodes) -> SyntheticNodes:
    """Return nodes whose target is 1 in the left child of `left_mask`, and 0 in the right."""
    return SyntheticNodes(nodes.target, nodes.left_mask + np.zeros_like(nodes.y))


def _has_categories(table: Table) -> bool:
    return any(column.categories for column in table.schema.columns)


def _serialize_contents(table: Table) -> list[bytes]:
    side_column = table.side[""]  # every name gives the same column
    return [array.tobytes() for array in (table.values, table.y, table.weights, side_column)]


def _is_same_model(first: Model, second: Model, table: Table) -> bool:
    if first.compute_size_metrics() != second.compute_size_metrics():
        return False
    return np.array_equal(first.predict_scores(table.values), second.predict_scores(table.values))
