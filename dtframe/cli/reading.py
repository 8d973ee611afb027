"""The options of every command that reads FILE with a model's columns."""

import re
from collections.abc import Callable, Collection, Iterator, Sequence
from typing import Any

import click

from dtframe.data.read_settings import parse_read_settings
from dtframe.data.source import Source, resolve_path
from dtframe.data.summary import escape_terminal_text
from dtframe.errors import UserError
from dtframe.io.prediction_input import PredictionInput, read_prediction_input
from dtframe.tabular.schema import Column

_KEY_WITH_OPTION = re.compile(
    r"\bdata\.(sheet|encoding|delimiter|decimal|thousands|header|date_format|last_year"
    r"|percent_scale)\b"
)
_OPTIONS = (
    click.option("--sheet", help="A workbook's sheet, by name or number."),
    click.option("--encoding", help="The text encoding, such as utf-8, utf-16 or cp1252."),
    click.option("--delimiter", help="comma, semicolon, tab, pipe, space or a character."),
    click.option("--decimal", help="The decimal mark: point or comma."),
    click.option("--thousands", help="The thousands separator: comma, point, space or apostrophe."),
    click.option("--header", help="The header's row number, or false."),
    click.option("--date-format", help="dmy, mdy, ymd or a format such as %d/%m/%Y."),
    click.option(
        "--gaps", multiple=True, help="An additional spelling of a missing value; may be repeated."
    ),
    click.option("--last-year", help="The last year that a two-digit year can mean."),
    click.option("--percent-scale", help="40% as a bare number: fraction (0.4) or points (40)."),
    click.option(
        "--lenient",
        is_flag=True,
        help="Read invalid numbers and dates, and blank columns, as missing values.",
    ),
)


def add_read_options(command: Callable[..., None]) -> Callable[..., None]:
    """Add the options that `command` takes as `**settings` and passes to `read_input_chunks`."""
    for add_option in reversed(_OPTIONS):
        command = add_option(command)
    return command


def read_input_chunks(
    file: str,
    columns: Sequence[Column],
    used_indices: Collection[int] | None,
    lenient: bool = False,
    **settings: Any,
) -> Iterator[PredictionInput]:
    """Stream `file`, encoded with a model's `columns`, and print notes to standard error."""
    notes: list[str] = []
    try:
        options = parse_read_settings(Source(**settings))
        yield from read_prediction_input(
            resolve_path(file), columns, used_indices, options, notes, lenient
        )
    except UserError as error:
        raise UserError(_replace_keys_with_options(str(error))) from None
    for note in notes:
        click.echo(f"Note: {escape_terminal_text(_replace_keys_with_options(note))}", err=True)


def _replace_keys_with_options(message: str) -> str:
    """Replace a config key such as `data.date_format` by its option, `--date-format`."""
    return _KEY_WITH_OPTION.sub(lambda match: "--" + match[1].replace("_", "-"), message)
