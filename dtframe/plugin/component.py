"""A component's description, and a component with its parameters set."""

import inspect
from collections.abc import Mapping
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

from dtframe.errors import PluginError, UserError, make_unknown_name_error
from dtframe.plugin.invocation import Call, call_per_entry
from dtframe.plugin.options import CriterionOptions, Function, StoppingRuleOptions
from dtframe.plugin.parameters import Parameter
from dtframe.plugin.roles import (
    BATCH_FIXTURES,
    EXCLUSIVE_FIXTURES,
    FIXTURES,
    WRITEABLE_FIXTURES,
    format_role,
)
from dtframe.tabular.schema import Task

TASKS: tuple[Task, ...] = ("classification", "regression")
BUILTIN_MODULE_PREFIX = "dtframe.builtin."


@dataclass(frozen=True, eq=False)
class ComponentSpec[Options = Any]:
    """A function that fills a role, with all that its signature and decorator declare.

    Attributes
    ----------
    role : str
        The role that it fills, such as "criterion".
    name : str
        The name that selects it.
    function : callable
        The decorated function.
    options : dataclass
        The decorator's options for this role.
    fixture_arguments : mapping of str to str
        For each fixture that the function takes, the name of its argument.
    parameters : mapping of str to Parameter
        The function's other arguments.
    tasks : tuple of str
        The tasks that it supports.
    prefers : mapping
        Components for other roles, used where the user names none.
    """

    role: str
    name: str
    function: Function
    options: Options
    fixture_arguments: Mapping[str, str]
    parameters: Mapping[str, Parameter]
    tasks: tuple[Task, ...] = TASKS
    prefers: Mapping[str, Any] = field(default_factory=dict)

    @classmethod
    def from_function(
        cls,
        role: str,
        function: Function,
        options: Options,
        *,
        name: str | None = None,
        tasks: tuple[Task, ...] = TASKS,
        prefers: Mapping[str, Any] | None = None,
    ) -> ComponentSpec[Options]:
        """Read the function's signature, or raise `PluginError`. This registers nothing."""
        name = name or function.__name__
        label = _format_label(role, name)
        arguments = inspect.signature(function, eval_str=True).parameters
        for argument in arguments.values():
            if argument.kind not in (argument.POSITIONAL_OR_KEYWORD, argument.KEYWORD_ONLY):
                raise PluginError(f"{label} must name each argument, with no *, ** or /.")
        fixture_arguments = _match_fixtures(role, list(arguments), label)
        parameters = {
            argument.name: Parameter.from_argument(argument)
            for argument in arguments.values()
            if argument.name not in fixture_arguments.values()
        }
        if "name" in parameters:
            raise PluginError(
                f"{label} cannot have a parameter `name`, because that key selects the plugin."
            )
        return cls(
            role, name, function, options, fixture_arguments, parameters, tasks, prefers or {}
        )

    @property
    def label(self) -> str:
        """The subject of a message, such as "The criterion 'gini'"."""
        return _format_label(self.role, self.name)

    @property
    def module_name(self) -> str:
        """The module that defines the function."""
        return str(self.function.__module__)

    @property
    def is_builtin(self) -> bool:
        """Whether the component is part of dtframe."""
        return self.module_name.startswith(BUILTIN_MODULE_PREFIX)

    @property
    def documentation(self) -> str:
        """The function's docstring."""
        return inspect.getdoc(self.function) or ""

    @property
    def description(self) -> str:
        """The first line of the function's docstring."""
        return self.documentation.partition("\n")[0]

    @cached_property
    def batch_fixture(self) -> str | None:
        """The fixture whose last axis indexes independent entries, if the function takes one."""
        return next((name for name in BATCH_FIXTURES if name in self.fixture_arguments), None)

    @cached_property
    def is_called_per_entry(self) -> bool:
        """Whether the function takes one entry of its batch at a time."""
        if not isinstance(self.options, CriterionOptions | StoppingRuleOptions):
            return False
        return self.options.one_at_a_time and self.batch_fixture is not None

    @cached_property
    def has_writeable_inputs(self) -> bool:
        """Whether the function takes nodes, a tree or rows, which it must not modify."""
        return any(name in self.fixture_arguments for name in WRITEABLE_FIXTURES)

    @cached_property
    def uses_weight_unit(self) -> bool:
        """Whether the function, or a function among its options, takes `weight_unit`."""
        if "weight_unit" in self.fixture_arguments:
            return True
        option_functions = filter(callable, vars(self.options).values())
        return any("weight_unit" in _get_argument_names(function) for function in option_functions)

    def bind(self, params: Mapping[str, Any] | None = None) -> Component[Options]:
        """Validate `params`, and return the component with them and the other defaults.

        Parameters
        ----------
        params : mapping, optional
            Values by parameter name.

        Returns
        -------
        Component
        """
        params = params or {}
        for name in params:
            if name not in self.parameters:
                subject = f"parameter of the {format_role(self.role)} {self.name!r}"
                raise make_unknown_name_error(subject, name, self.parameters)
        values = {}
        for name, parameter in self.parameters.items():
            if name in params:
                values[name] = parameter.validate(params[name], self.label)
            elif parameter.is_required:
                raise UserError(
                    f"{self.label} needs a value for {name!r}. If that is not a parameter, "
                    f"its role provides: {', '.join(FIXTURES[self.role])}."
                )
            else:
                values[name] = parameter.default
        return Component(self, values)


@dataclass(frozen=True, eq=False)
class Component[Options = Any]:
    """A component with its parameters set. Calling it calls its function.

    Attributes
    ----------
    spec : ComponentSpec
        The function and its declarations.
    params : mapping
        The value of every parameter.
    weight_unit : float
        The value of the `weight_unit` fixture, which depends on a tree's training sample.
    """

    spec: ComponentSpec[Options]
    params: Mapping[str, Any]
    weight_unit: float = 1.0

    @property
    def name(self) -> str:
        """The name that selects the component."""
        return self.spec.name

    @property
    def label(self) -> str:
        """The subject of a message, such as "The criterion 'gini'"."""
        return self.spec.label

    @property
    def options(self) -> Options:
        """The options that its decorator declares."""
        return self.spec.options

    def uses_fixture(self, fixture: str) -> bool:
        """Return whether the function takes one of its role's inputs.

        Parameters
        ----------
        fixture : str
            The input's name, such as "rng".

        Returns
        -------
        bool
        """
        return fixture in self.spec.fixture_arguments

    def __call__(self, **fixtures: Any) -> Any:
        """Call the function with its parameters and with those of `fixtures` that it takes."""
        spec = self.spec
        fixtures["weight_unit"] = self.weight_unit
        keywords = {argument: fixtures[name] for name, argument in spec.fixture_arguments.items()}
        keywords.update(self.params)
        if spec.is_called_per_entry:
            assert spec.batch_fixture is not None
            return call_per_entry(spec, keywords, spec.fixture_arguments[spec.batch_fixture])
        if spec.has_writeable_inputs:
            return Call(spec, spec.function, (), keywords).run()
        # The search calls the criterion for every batch, so this path avoids `Call.run`.
        try:
            return spec.function(**keywords)
        except Exception as error:
            Call(spec, spec.function, (), keywords).raise_failure(error)

    def call_option(self, function: Function, *arguments: Any) -> Any:
        """Call a function from `options`.

        Parameters
        ----------
        function : callable
            The option's value, such as `criterion.options.scale`.
        *arguments
            Its positional arguments. It also receives the parameters that it names.

        Returns
        -------
        object
            The function's return value.
        """
        available = {"weight_unit": self.weight_unit, **self.params}
        names = _get_argument_names(function)[len(arguments) :]
        keywords = {name: available[name] for name in names if name in available}
        return Call(self.spec, function, arguments, keywords).run()

    def to_dict(self) -> dict[str, Any]:
        """Return the name and the parameters, for logs and reports."""
        return {"name": self.name, **self.params}

    def to_config(self) -> dict[str, Any]:
        """Return the config from which `resolve` builds this component again."""
        return {"name": self.spec.function, **self.params}


def get_attached_spec(function: object) -> ComponentSpec | None:
    """Return the spec that a decorator attached to `function`, if any."""
    spec = getattr(function, "component_spec", None)
    return spec if isinstance(spec, ComponentSpec) else None


def _format_label(role: str, name: str) -> str:
    return f"The {format_role(role)} {name!r}"


def _match_fixtures(role: str, argument_names: list[str], label: str) -> dict[str, str]:
    """Return the argument that takes each fixture."""
    fixture_arguments = {name: name for name in argument_names if name in FIXTURES[role]}
    first_fixture = FIXTURES[role][0]
    if role in EXCLUSIVE_FIXTURES:
        choices = EXCLUSIVE_FIXTURES[role]
        if len(fixture_arguments.keys() & choices) != 1:
            raise PluginError(f"{label} must take exactly one of: {', '.join(choices)}.")
    elif first_fixture not in fixture_arguments:
        if not argument_names or argument_names[0] in fixture_arguments:
            raise PluginError(f"{label} must take `{first_fixture}` as its first argument.")
        fixture_arguments[first_fixture] = argument_names[0]
    return fixture_arguments


def _get_argument_names(function: Function) -> tuple[str, ...]:
    """Read the code object, because `inspect.signature` is too slow to call for every level."""
    code = function.__code__
    return code.co_varnames[: code.co_argcount + code.co_kwonlyargcount]
