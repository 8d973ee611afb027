"""The -o option of a command: a file, a pipe, or "-" for standard output."""

from collections.abc import Iterable
from pathlib import Path

import click

from dtframe.errors import UserError
from dtframe.export.diagram.images import infer_image_format
from dtframe.files import write_atomically

STANDARD_OUTPUT = "-"


def resolve_image_output(file: str | None, default_stem: str) -> tuple[str, str]:
    """Return the file name and its image format. The default is an unused name for an SVG."""
    if file == STANDARD_OUTPUT:
        return file, "svg"
    if file:
        return file, infer_image_format(file)
    file = f"{default_stem}.svg"
    number = 1
    while Path(file).exists():
        number += 1
        file = f"{default_stem}-{number}.svg"
    return file, "svg"


def write_output(content: bytes, file: str, input_files: Iterable[str] = ()) -> None:
    """Write `content` to `file`, unless that is one of `input_files`."""
    if file == STANDARD_OUTPUT:
        click.echo(content, nl=False)
        return
    path = Path(file).expanduser()
    if any(path.resolve() == Path(name).expanduser().resolve() for name in input_files):
        raise UserError(f"{file} is an input and would be overwritten. Choose another name.")
    if path.exists() and not path.is_file():  # a pipe or a device is written to, not replaced
        path.write_bytes(content)
    else:
        write_atomically(path, content)
        click.echo(f"Wrote {file}", err=True)
