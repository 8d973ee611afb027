"""The export formats, by name and by file extension."""

import os
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple

from dtframe.errors import UserError, make_unknown_name_error
from dtframe.export.dot import to_dot
from dtframe.export.explorer import to_html
from dtframe.export.python import to_python
from dtframe.export.rules import to_rules
from dtframe.export.sql.statement import to_sql
from dtframe.export.svg import to_image, to_svg
from dtframe.export.text import to_text
from dtframe.models.model import Model
from dtframe.serialization.saved_format import to_json


class ExportFormat(NamedTuple):
    """A file format. `render` takes a model and the keyword arguments named in `options`."""

    extension: str
    render: Callable[..., str | bytes]
    options: tuple[str, ...] = ()


_DIAGRAM_OPTIONS = ("max_leaves", "max_depth")
FORMATS = {
    "text": ExportFormat(".txt", to_text, ("max_depth",)),
    "rules": ExportFormat(".rules", to_rules, ("partial",)),
    "sql": ExportFormat(".sql", to_sql, ("dialect", "output", "partial")),
    "python": ExportFormat(".py", to_python),
    "svg": ExportFormat(".svg", to_svg, _DIAGRAM_OPTIONS),
    "png": ExportFormat(".png", partial(to_image, image_format="png"), _DIAGRAM_OPTIONS),
    "pdf": ExportFormat(".pdf", partial(to_image, image_format="pdf"), _DIAGRAM_OPTIONS),
    "dot": ExportFormat(".dot", to_dot, _DIAGRAM_OPTIONS),
    "html": ExportFormat(".html", to_html, ("competitors",)),
    "json": ExportFormat(".json", to_json),
}


def infer_format(path: str | os.PathLike[str]) -> str:
    """Return the name of the format that has the extension of `path`."""
    names = {export_format.extension: name for name, export_format in FORMATS.items()}
    extension = Path(path).suffix.lower()
    if extension not in names:
        raise UserError(f"The file name {str(path)!r} must end in one of: {', '.join(names)}.")
    return names[extension]


def render_model(model: Model, format_name: str, **options: Any) -> bytes:
    """Return the contents of a file in the format `format_name`. Text ends in one newline."""
    if format_name not in FORMATS:
        raise make_unknown_name_error("format", format_name, FORMATS)
    for option in options:
        _validate_option(format_name, option)
    content = FORMATS[format_name].render(model, **options)
    if isinstance(content, bytes):
        return content
    return (content.rstrip("\n") + "\n").encode()


def _validate_option(format_name: str, option: str) -> None:
    names = [name for name, export_format in FORMATS.items() if option in export_format.options]
    if format_name not in names:
        message = f"The format {format_name} has no option {option}."
        raise UserError(f"{message} It applies to: {', '.join(names)}." if names else message)
