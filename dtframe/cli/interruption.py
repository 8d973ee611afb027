"""Saving the best model of a search that Ctrl-C has ended."""

import time
from pathlib import Path

import click

from dtframe.cli import terminal
from dtframe.errors import UserError
from dtframe.export.text import to_text
from dtframe.models.model import Model
from dtframe.serialization.saved_format import save_model


def save_interrupted_model(model: Model) -> None:
    """Print and save the model. It is not logged, so it cannot be mistaken for an evaluated run."""
    terminal.show_tree(to_text(model))
    path = _find_unused_path(f"interrupted-{time.strftime('%Y%m%d-%H%M%S')}")
    try:
        save_model(model, path)
    except UserError as error:
        click.echo(f"Error: {error}", err=True)
    else:
        click.echo(f"\nSaved this model as {path}. Its run was not scored or logged.", err=True)


def _find_unused_path(stem: str) -> Path:
    path = Path(f"{stem}.json")
    suffix_number = 0
    while path.exists():
        suffix_number += 1
        path = Path(f"{stem}-{suffix_number}.json")
    return path
