"""`dtframe plugins` and `dtframe new-plugin`."""

from pathlib import Path

import click

from dtframe.errors import UserError, make_unknown_name_error
from dtframe.plugin.component import ComponentSpec
from dtframe.plugin.registry import get_registry
from dtframe.plugin.roles import ROLES
from dtframe.testing.scaffolds import ROLE_ALIASES, TEMPLATE_NAMES, write_scaffold

PLUGIN_DIRECTORY = Path("plugins")
ROLE_COLUMN_WIDTH = 14
DESCRIPTION_INDENT = " " * (ROLE_COLUMN_WIDTH + 2)
MAX_FLOAT_LENGTH = 8  # a default with a longer repr is rounded


@click.command()
@click.argument("role_or_name", metavar="[ROLE or NAME]", required=False)
def plugins(role_or_name: str | None) -> None:
    """List each plugin's role, parameters, tasks, origin and description.

    A ROLE lists only the plugins of that role. A NAME shows that plugin's whole docstring.
    """
    registry = get_registry()
    registry.load_directory(PLUGIN_DIRECTORY)
    all_specs = registry.list_specs()
    specs = _filter_specs(all_specs, role_or_name) if role_or_name else all_specs
    for spec in specs:
        tasks = " and ".join(spec.tasks)
        signature = click.style(_format_signature(spec), bold=True)
        click.echo(f"{spec.role:<{ROLE_COLUMN_WIDTH}}{signature}  [{tasks}; {format_origin(spec)}]")
        text = spec.documentation if spec.name == role_or_name else spec.description
        for line in text.splitlines():
            click.echo(f"{DESCRIPTION_INDENT}{line}".rstrip())
    for message in list_loading_errors(all_specs):
        click.echo(f"\n{message}", err=True)


@click.command()
@click.argument("name")
@click.option(
    "--role", default="criterion", show_default=True, help=f"One of: {', '.join(TEMPLATE_NAMES)}."
)
@click.option("--package", is_flag=True, help="Write an installable project, with a test.")
def new_plugin(name: str, role: str, package: bool) -> None:
    """Write a working, commented plugin to plugins/NAME.py. It never overwrites a file."""
    get_registry().load_directory(PLUGIN_DIRECTORY)
    files = write_scaffold(name, role, as_package=package)
    for file in files:
        click.echo(f"Wrote {file}")
    install_command = f"pip install -e ./{files[0].parent} && " if package else ""
    click.echo(f"Edit it, then: {install_command}dtframe check {name}")


def format_origin(spec: ComponentSpec) -> str:
    if spec.is_builtin:
        return "built in"
    provider = get_registry().get_provider(spec)
    if provider.file:
        return f"{provider.file.parent.name}/{provider.name}"
    return f"{provider.name} {provider.version}"


def list_loading_errors(specs: list[ComponentSpec]) -> list[str]:
    """Return a message for each failed import, and for each ambiguous name among `specs`."""
    registry = get_registry()
    messages = list(registry.import_errors.values())
    for role, name in dict.fromkeys((spec.role, spec.name) for spec in specs):
        try:
            registry.get_spec(role, name)
        except UserError as error:
            messages.append(str(error))
    return messages


def _filter_specs(specs: list[ComponentSpec], role_or_name: str) -> list[ComponentSpec]:
    role = ROLE_ALIASES.get(role_or_name, role_or_name)
    matches = [spec for spec in specs if spec.role == role or spec.name == role_or_name]
    if not matches:
        known_names = [*ROLES, *(spec.name for spec in specs)]
        hint = get_registry().unknown_name_hint
        raise make_unknown_name_error("role or plugin", role_or_name, known_names, hint)
    return matches


def _format_signature(spec: ComponentSpec) -> str:
    parameters = [
        name if parameter.is_required else f"{name}={_format_default(parameter.default)}"
        for name, parameter in spec.parameters.items()
    ]
    return f"{spec.name}({', '.join(parameters)})" if parameters else spec.name


def _format_default(value: object) -> str:
    if isinstance(value, float) and len(repr(value)) > MAX_FLOAT_LENGTH:
        return f"{value:.4g}"
    return repr(value)
