"""Loading the working directory's drop-in plugins, for the commands that fit models."""

from pathlib import Path

import click

from dtframe.plugin.registry import get_registry


def load_plugins() -> None:
    """Load `plugins/`, and warn about each file that fails to import."""
    get_registry().load_directory(Path("plugins"))
    for error in get_registry().import_errors.values():
        click.echo(f"Warning: {error}", err=True)
