"""Saving and loading whole model files, and migrating older format versions."""

import json
import os
from pathlib import Path
from typing import Any

import numpy as np

from dtframe.errors import UserError
from dtframe.files import write_atomically
from dtframe.models.model import Model
from dtframe.serialization.arrays import require_all
from dtframe.serialization.model_types import model_from_dict, model_to_dict
from dtframe.serialization.schemas import schema_from_dict, schema_to_dict

FORMAT_NAME = "dtframe"
FORMAT_VERSION = 2

# What parsing and validation raise on arbitrary input.
DAMAGED_FILE_ERRORS = (
    ValueError,
    LookupError,
    TypeError,
    AttributeError,
    OverflowError,
    RecursionError,
)


def to_json(model: Model) -> str:
    """Serialize `model`. Columns that it does not use keep their names and types, but no values."""
    document = {
        "format": FORMAT_NAME,
        "version": FORMAT_VERSION,
        **schema_to_dict(model.schema, set(model.used_columns.tolist())),
        "model": model_to_dict(model),
    }
    return json.dumps(document, allow_nan=False, separators=(",", ":")) + "\n"


def from_json(text: str | bytes, name: str = "This") -> Model:
    """Parse and validate a saved model of any format version. Error messages start with `name`."""
    try:
        with np.errstate(all="ignore"):
            document = json.loads(text)
            _validate_header(document, name)
            document = _migrate_document(document)
            return model_from_dict(schema_from_dict(document), document["model"])
    except UserError:
        raise
    except DAMAGED_FILE_ERRORS as error:
        cause = f"the key {error} is missing" if isinstance(error, KeyError) else error
        raise UserError(f"{name} is damaged, or is not a dtframe model: {cause}.") from error


def save_model(model: Model, path: str | os.PathLike[str]) -> None:
    """Write `model` as JSON. A failed write leaves an existing file unchanged."""
    write_atomically(path, to_json(model).encode())


def load_model(path: str | os.PathLike[str]) -> Model:
    try:
        content = Path(path).read_bytes()
    except OSError as error:
        raise UserError(f"Cannot read the model {str(path)!r}: {error.strerror}.") from error
    return from_json(content, repr(str(path)))


def _validate_header(document: Any, name: str) -> None:
    if not isinstance(document, dict) or document.get("format") != FORMAT_NAME:
        raise UserError(f"{name} is not a dtframe model.")
    version = document["version"]
    if version > FORMAT_VERSION:
        raise UserError(
            f"{name} has format version {version}, and this dtframe reads versions up to "
            f"{FORMAT_VERSION}. Upgrade dtframe to load it."
        )
    require_all(version in range(1, FORMAT_VERSION + 1), f"the version {version!r} is unknown")


def _migrate_document(document: dict[str, Any]) -> dict[str, Any]:
    """Convert a document of any supported version to the current version."""
    if document["version"] == 1:  # version 2 added column formats
        columns = [column | {"format": {}} for column in document["columns"]]
        document = document | {"version": 2, "columns": columns}
    return document
