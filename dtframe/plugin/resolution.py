"""Resolving component configs to `Components`, for runs and estimators alike.

A *config* is a component's name, a decorated function, or a mapping of parameters whose `name` is
one of those. A mapping without `name` sets parameters of the component that a later layer names.

A *layer* maps roles to configs, and the first layer that names a component wins. The order is: the
user's configs, the recipe, the learner's `prefers`, the criterion's `prefers`, the caller's
fallback, and the task's defaults.
"""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cache
from typing import Annotated, Any, Literal

from annotated_types import Interval
lazy import yaml

from dtframe.errors import NotApplicable, UserError, make_unknown_name_error
from dtframe.plugin.component import TASKS, Component, ComponentSpec, get_attached_spec
from dtframe.plugin.components import SINGLE_ROLES, Components
from dtframe.plugin.options import COLUMN_KINDS, LearnerOptions
from dtframe.plugin.parameters import Count, Parameter
from dtframe.plugin.registry import get_registry
from dtframe.plugin.roles import format_role
from dtframe.resources import get_resource_directory
from dtframe.tabular.schema import Task

type ConfigLayer = Mapping[str, Any]
type Recipe = str | ConfigLayer | None

COMPONENT_KEYS = (*SINGLE_ROLES, "splitter", "stopping", "max_features")
MAX_FEATURES = Parameter(
    "max_features", Count | Annotated[float, Interval(gt=0, le=1)] | Literal["sqrt", "log2"]
)
DEFAULT_CONFIGS: ConfigLayer = {
    "learner": "tree",
    "criterion": {"classification": "gini", "regression": "variance"},
    "splitter": ["threshold", "subset"],
    "selector": "best",
    "missing": "learned",
    "pruner": "cost_complexity",
    "leaf": "mean",
}


@dataclass(frozen=True, eq=False)
class _SplitterConfig:
    """Hashed by identity, so that the column kinds that share a config share one component."""

    spec: ComponentSpec
    params: dict[str, Any]


def resolve(
    task: Task,
    recipe: str | Mapping[str, Any] | None = None,
    *,
    fallback: Mapping[str, Any] | None = None,
    **configs: Any,
) -> Components:
    """Choose a component for every role, and validate its parameters.

    Parameters
    ----------
    task : {"classification", "regression"}
        The task of the table.
    recipe : str or mapping, optional
        A recipe's name, or a mapping like `configs`. It supplies what `configs` leaves unset.
    fallback : mapping, optional
        Configs that take precedence only over the task's defaults.
    **configs
        Any of `learner`, `criterion`, `splitter`, `selector`, `missing`, `stopping`, `pruner`,
        `leaf` and `max_features`, in the forms that `TreeClassifier` takes.

    Returns
    -------
    Components
        The components, as `Trainer` takes them.

    Raises
    ------
    NotApplicable
        If a component does not support the task, or the learner does not use its role.
    UserError
        If a name is unknown or a parameter is invalid.

    Examples
    --------
    >>> dtframe.resolve("classification", criterion={"name": "tsallis", "q": 1.5}).criterion.params
    {'q': 1.5}
    """
    user_layer = _make_layer(configs, task)
    layers = [user_layer, _make_recipe_layer(recipe, task), *_make_last_layers(fallback, task)]
    learner: Component[LearnerOptions] = _resolve_single("learner", layers)
    _validate_task(learner, task)
    explicit_configs = {**recipe, **user_layer} if isinstance(recipe, Mapping) else user_layer
    _reject_ignored_roles(learner, explicit_configs)

    recipe = recipe or learner.options.recipe
    errors = []
    for tree_task in learner.options.grows or (task,):
        try:
            return _resolve_tree_components(learner, task, tree_task, configs, recipe, fallback)
        except NotApplicable as error:
            errors.append(error)
    raise errors[0]


def resolve_learner_spec(task: Task, recipe: Recipe, learner: Any) -> ComponentSpec:
    """Return the learner that `resolve` would choose, without validating its parameters."""
    user_layer = _make_layer({"learner": learner}, task)
    for layer in user_layer, _make_recipe_layer(recipe, task), _get_default_layer(task):
        spec, _ = _parse_config("learner", layer.get("learner"))
        if spec:
            return spec
    raise AssertionError("The defaults name no learner.")


def resolve_stopping_rules(config: Any) -> tuple[Component, ...]:
    """Return the rules that one value of `stopping` names."""
    return _resolve_stopping([{"stopping": config}])


def validate_component_configs(recipe: Recipe = None, **configs: Any) -> None:
    """Raise `UserError` if these configs are invalid for every task, before a table is read."""
    errors = []
    for task in TASKS:
        try:
            resolve(task, recipe, **configs)
        except UserError as error:
            errors.append(error)
    config_errors = [error for error in errors if not isinstance(error, NotApplicable)]
    if len(errors) == len(TASKS) and config_errors:
        raise config_errors[0]


@cache
def load_recipes() -> dict[str, ConfigLayer]:
    """Return the built-in recipes by name."""
    files = sorted(get_resource_directory("conf").glob("recipe/*.yaml"))
    return {file.stem: yaml.safe_load(file.read_bytes()) for file in files}


def _resolve_tree_components(
    learner: Component,
    task: Task,
    tree_task: Task,
    configs: ConfigLayer,
    recipe: Recipe,
    fallback: ConfigLayer | None,
) -> Components:
    """Return the components of a learner for `task` whose trees are grown for `tree_task`."""
    user_layer = _make_layer(configs, tree_task)
    first_layers = [
        user_layer,
        _make_recipe_layer(recipe, tree_task),
        _make_layer(learner.spec.prefers, task),
    ]
    last_layers = _make_last_layers(fallback, tree_task)
    criterion = _resolve_single("criterion", first_layers + last_layers)
    layers = [*first_layers, _make_layer(criterion.spec.prefers, tree_task), *last_layers]
    components = Components(
        learner=learner,
        criterion=criterion,
        selector=_resolve_single("selector", layers),
        missing=_resolve_single("missing", layers),
        pruner=_resolve_single("pruner", layers),
        leaf=_resolve_single("leaf", layers),
        splitters=_resolve_splitters(layers),
        stopping=_resolve_stopping(layers),
        max_features=_resolve_max_features(layers),
        recipe=recipe if isinstance(recipe, str) else None,
    )
    if components.recipe and "criterion" not in user_layer:
        _validate_recipe_task(components.recipe, tree_task)
    for component in components.all:
        if component is not learner:
            _validate_task(component, tree_task)
    return components


def _make_layer(configs: ConfigLayer, task: Task) -> ConfigLayer:
    """Drop the configs that are None. Where a config maps tasks to configs, select the task's."""
    layer = {}
    for key, config in configs.items():
        if key not in COMPONENT_KEYS:
            raise make_unknown_name_error("role", key, COMPONENT_KEYS)
        if isinstance(config, Mapping) and config and set(config) <= set(TASKS):
            config = config.get(task)
        if config is not None:
            layer[key] = config
    return layer


def _make_recipe_layer(recipe: Recipe, task: Task) -> ConfigLayer:
    if not isinstance(recipe, str):
        return _make_layer(recipe or {}, task)
    recipes = load_recipes()
    if recipe not in recipes:
        raise make_unknown_name_error("recipe", recipe, recipes)
    return _make_layer(recipes[recipe], task)


def _make_last_layers(fallback: ConfigLayer | None, task: Task) -> list[ConfigLayer]:
    return [_make_layer(fallback or {}, task), _get_default_layer(task)]


@cache
def _get_default_layer(task: Task) -> ConfigLayer:
    """Return the defaults as functions, so that a plugin of the same name is no conflict."""
    registry = get_registry()
    layer: dict[str, Any] = {}
    for role, config in _make_layer(DEFAULT_CONFIGS, task).items():
        functions = [registry.get_builtin_spec(role, name).function for name in _to_list(config)]
        layer[role] = functions if isinstance(config, list) else functions[0]
    return layer


def _parse_config(role: str, config: Any) -> tuple[ComponentSpec | None, dict[str, Any]]:
    """Return the component that `config` names, if any, and the parameters that it sets."""
    params = dict(config) if isinstance(config, Mapping) else {"name": config}
    name = params.pop("name", None)
    if name is None:
        return None, params
    if isinstance(name, str):
        return get_registry().get_spec(role, name), params
    spec = get_attached_spec(name)
    if spec is None or spec.role != role:
        raise UserError(
            f"{getattr(name, '__name__', name)!r} is not a {format_role(role)}. Pass a name, a "
            "function under one of dtframe's decorators for that role, or a mapping with a `name`."
        )
    return spec, params


def _resolve_single(role: str, layers: Sequence[ConfigLayer]) -> Component:
    """Return the first component that a layer names, with the parameters of the layers up to it."""
    params: dict[str, Any] = {}
    for layer in layers:
        if role in layer:
            spec, layer_params = _parse_config(role, layer[role])
            params = layer_params | params
            if spec:
                return spec.bind(params)
    raise AssertionError(f"The defaults name no {role}.")


def _resolve_max_features(layers: Sequence[ConfigLayer]) -> int | float | str | None:
    for layer in layers:
        if "max_features" in layer:
            return MAX_FEATURES.validate(layer["max_features"], "The tree")
    return None


def _resolve_splitters(layers: Sequence[ConfigLayer]) -> dict[str, Component]:
    """Return the splitter of each column kind."""
    configs_by_kind: dict[str, _SplitterConfig] = {}
    shared_params: dict[
        str, Any
    ] = {}  # from configs without a name, for any splitter that has them
    for kind, config in _iter_splitter_configs(layers):
        spec, params = _parse_config("splitter", config)
        if spec is None:
            shared_params = params | shared_params
            continue
        if kind and kind not in spec.options.kinds:
            raise UserError(f"{spec.label} does not handle {kind} columns.")
        kinds = (kind,) if kind else spec.options.kinds
        configs_by_kind = dict.fromkeys(kinds, _SplitterConfig(spec, params)) | configs_by_kind

    configs = dict.fromkeys(configs_by_kind.values())
    known_names = dict.fromkeys(name for config in configs for name in config.spec.parameters)
    for name in shared_params:
        if name not in known_names:
            raise make_unknown_name_error("parameter of the splitters", name, known_names)
    splitters = {}
    for config in configs:
        names = shared_params.keys() & config.spec.parameters
        overrides = {name: shared_params[name] for name in names}
        splitters[config] = config.spec.bind(config.params | overrides)
    return {kind: splitters[configs_by_kind[kind]] for kind in COLUMN_KINDS}


def _iter_splitter_configs(layers: Sequence[ConfigLayer]) -> Iterator[tuple[str | None, Any]]:
    """Yield (column kind or None, config) in order of precedence.

    A layer has one config, a list in which the last wins, or a mapping from kinds to configs.
    """
    for layer in layers:
        value = layer.get("splitter", [])
        if isinstance(value, Mapping) and set(value) <= set(COLUMN_KINDS):
            yield from value.items()
        else:
            for config in reversed(_to_list(value)):
                yield None, config


def _resolve_stopping(layers: Sequence[ConfigLayer]) -> tuple[Component, ...]:
    """Return the rules of all layers.

    A rule's setting is its first parameter, a mapping of parameters, True, or False to disable it.
    """
    params_by_rule: dict[ComponentSpec, dict[str, Any] | None] = {}  # None if disabled
    for config, setting in _iter_rule_settings(layers):
        spec, params = _parse_config("stopping_rule", config)
        if spec is None or setting is None:
            continue
        if setting is False:
            params_by_rule[spec] = None
            continue
        if isinstance(setting, Mapping):
            params = dict(setting)
        elif setting is not True:
            if not spec.parameters:
                raise UserError(f"{spec.label} has no parameters, so set it to true or false.")
            first_name = next(iter(spec.parameters))
            params = {first_name: setting}
        params_by_rule[spec] = (params_by_rule.get(spec) or {}) | params
    return tuple(spec.bind(params) for spec, params in params_by_rule.items() if params is not None)


def _iter_rule_settings(layers: Sequence[ConfigLayer]) -> Iterator[tuple[Any, Any]]:
    """Yield (config, setting), with the highest precedence last.

    A layer has one config, a mapping from configs to settings, or a list of either.
    """
    for layer in reversed(layers):
        for value in _to_list(layer.get("stopping", [])):
            if isinstance(value, Mapping) and "name" not in value:
                yield from value.items()
            else:
                yield value, True


def _to_list(value: Any) -> Sequence[Any]:
    return value if isinstance(value, Sequence) and not isinstance(value, str) else [value]


def _reject_ignored_roles(learner: Component[LearnerOptions], configs: ConfigLayer) -> None:
    for role in learner.options.ignores:
        if configs.get(role) not in (None, {}):
            reason = f": {learner.options.because}" if learner.options.because else ""
            raise NotApplicable(f"{learner.label} has no use for a {format_role(role)}{reason}.")


def _validate_task(component: Component, task: Task) -> None:
    if task in component.spec.tasks:
        return
    specs = get_registry().list_specs(component.spec.role)
    alternatives = ", ".join(spec.name for spec in specs if task in spec.tasks)
    raise NotApplicable(f"{component.label} does not fit {task}. These do: {alternatives}.")


def _validate_recipe_task(recipe: str, task: Task) -> None:
    if _recipe_supports_task(recipe, task):
        return
    alternatives = ", ".join(name for name in load_recipes() if _recipe_supports_task(name, task))
    raise NotApplicable(f"The recipe {recipe!r} does not fit {task}. These do: {alternatives}.")


def _recipe_supports_task(recipe: str, task: Task) -> bool:
    layers = [_make_recipe_layer(recipe, task), _get_default_layer(task)]
    return task in _resolve_single("criterion", layers).spec.tasks
