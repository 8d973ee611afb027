"""The hash that identifies a dataset. Logged runs store it, so its input must never change."""

import hashlib

import numpy as np

from dtframe.tabular.schema import Schema
from dtframe.tabular.table import Table

_DIGEST_LENGTH = 16


def compute_digest(table: Table, test_table: Table | None, folds: np.ndarray | None) -> str:
    """Return a hash of the schema and all arrays, in hexadecimal."""
    digest = hashlib.sha256(_format_schema(table.schema).encode())
    arrays = [folds, *_get_arrays(table)]
    if test_table is not None:
        arrays += _get_arrays(test_table)
    for array in arrays:
        digest.update(_serialize_array(array))
    return digest.hexdigest()[:_DIGEST_LENGTH]


def _format_schema(schema: Schema) -> str:
    """Return a fixed text form that does not depend on the names of the dataclass fields."""
    columns = ", ".join(
        f"Column(name={column.name!r}, kind={column.kind!r}, levels={column.categories!r})"
        for column in schema.columns
    )
    if len(schema.columns) == 1:
        columns += ","
    target = schema.target
    return (
        f"Schema(columns=({columns}), target=Target(names={target.names!r}, "
        f"classes={target.classes!r}, positive={target.positive!r}, costs={target.costs!r}))"
    )


def _get_arrays(table: Table) -> list[np.ndarray | None]:
    return [*table.values.T, table.y, table.weights, table.groups, table.time, *table.side.values()]


def _serialize_array(array: np.ndarray | None) -> bytes | memoryview:
    if array is None:
        return b"None"
    if array.dtype == object:
        return repr(array.tolist()).encode()
    if array.dtype.kind == "f":  # NaN has many bit patterns
        return np.where(np.isnan(array), np.nan, array).data
    return np.ascontiguousarray(array).data
