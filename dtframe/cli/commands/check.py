"""`dtframe check`."""

import sys
from pathlib import Path
from textwrap import indent
from typing import Any

import click
import yaml

from dtframe.cli.commands.plugins import PLUGIN_DIRECTORY, format_origin, list_loading_errors
from dtframe.errors import NotApplicable, UserError
from dtframe.plugin.component import ComponentSpec
from dtframe.plugin.registry import PLUGIN_FILE_PATTERN, get_registry
from dtframe.plugin.roles import ROLES, format_role
from dtframe.testing.checks import ComponentChecker, find_specs_to_check
from dtframe.testing.timing import describe_speed

INVERTED_SCORES_NOTE = "it prefers useless splits to perfect ones. Is a minus sign missing?"
DETAIL_INDENT = " " * len("  FAILED ")


@click.command()
@click.argument("arguments", metavar="[NAME or FILE]... [PARAMETER=VALUE]...", nargs=-1)
def check(arguments: tuple[str, ...]) -> None:
    """Test plugins against their roles' contracts, and time criteria against gini.

    With no NAME or FILE, it tests everything in plugins/ and in installed packages. The exit
    status is 1 if anything fails.
    """
    registry = get_registry()
    registry.load_directory(PLUGIN_DIRECTORY)
    assignments = [argument for argument in arguments if _is_assignment(argument)]
    targets = [argument for argument in arguments if argument not in assignments]
    params = dict(map(_parse_assignment, assignments))
    if targets:
        specs = [spec for target in targets for spec in _find_target_specs(target)]
        loading_errors = []
    else:
        specs = [spec for spec in registry.list_specs() if not spec.is_builtin]
        loading_errors = list_loading_errors(specs)
    if not specs and not loading_errors:
        click.echo("There are no plugins of your own here. Start one with: dtframe new-plugin NAME")
        return

    parameter_names = {name for spec in specs for name in spec.parameters}
    if specs and not params.keys() <= parameter_names:
        specs[0].bind(params)  # raises an error that suggests the valid names
    outcomes = [_check_and_report(spec, params) for spec in dict.fromkeys(specs)]
    for message in loading_errors:
        click.echo(f"{click.style('FAILED', fg='red')} {message}\n")
    failure_count = outcomes.count(False) + len(loading_errors)
    click.echo(f"{outcomes.count(True)} passed, {failure_count} failed")
    sys.exit(1 if failure_count else 0)


def _check_and_report(spec: ComponentSpec, params: dict[str, Any]) -> bool:
    """Print the result of each check, and return whether all passed."""
    spec_params = {name: value for name, value in params.items() if name in spec.parameters}
    checker = ComponentChecker(spec, spec_params)
    settings = "".join(f" {name}={value!r}" for name, value in checker.component.params.items())
    heading = f"{format_role(spec.role)} {spec.name}{settings} ({format_origin(spec)})"
    click.secho(heading, bold=True)
    for result in checker.run_checks():
        if not result.passed:
            click.echo(f"  {click.style('FAILED', fg='red')} {result.description}")
            click.echo(indent(result.detail, DETAIL_INDENT) + "\n")
            return False
        detail = f" ({result.detail})" if result.detail else ""
        click.echo(f"  {click.style('ok', fg='green')}     {result.description}{detail}")
    if spec.role == "criterion":
        if checker.has_inverted_scores():
            click.secho(f"  note   {INVERTED_SCORES_NOTE}", fg="yellow")
        try:
            click.echo(f"  speed  {describe_speed(checker.component)}")
        except NotApplicable as error:
            click.echo(f"  speed  not measured: {error}")
    click.echo()
    return True


def _find_target_specs(target: str) -> list[ComponentSpec]:
    """Return the components that a name, a drop-in file's stem, a file or a directory means."""
    if not target.isidentifier() or target == PLUGIN_DIRECTORY.name:
        return _load_specs_from_path(Path(target))
    registry = get_registry()
    file = PLUGIN_DIRECTORY / f"{target}.py"
    is_plugin_name = any(registry.find_specs(role, target) for role in ROLES)
    has_import_error = str(file.resolve()) in registry.import_errors
    if has_import_error or (file.is_file() and not is_plugin_name):
        return _load_specs_from_path(file)
    return find_specs_to_check(target)


def _load_specs_from_path(path: Path) -> list[ComponentSpec]:
    if not path.exists():
        raise UserError(f"There is no file {str(path)!r}, and it is not a valid plugin name.")
    registry = get_registry()
    files = sorted(path.glob(PLUGIN_FILE_PATTERN)) if path.is_dir() else [path]
    files = [file.parent.resolve() / file.name for file in files]
    for file in files:
        registry.load_file(file)
        if message := registry.import_errors.get(str(file)):
            raise UserError(message)
    specs = [spec for spec in registry.list_specs() if registry.get_provider(spec).file in files]
    if not specs:
        raise UserError(
            f"{path} defines no plugin. Put a decorator such as @dtframe.criterion on a function."
        )
    return specs


def _is_assignment(argument: str) -> bool:
    return "=" in argument and not Path(argument).exists()


def _parse_assignment(assignment: str) -> tuple[str, Any]:
    """Parse `q=1.5`, or `criterion.q=1.5` as in a run."""
    key, _, text = assignment.partition("=")
    parameter_name = key.rpartition(".")[2]
    try:
        return parameter_name, yaml.safe_load(text)
    except yaml.YAMLError:
        raise UserError(f"Cannot parse the value in {assignment!r}.") from None
