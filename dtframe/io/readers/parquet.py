"""Reading Parquet files."""

from collections.abc import Iterator
from itertools import islice
from typing import BinaryIO

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from pyarrow.parquet import ParquetFile

from dtframe.io.limits import BYTES_PER_CELL, check_column_count
from dtframe.io.raw_table import RawTable, RowChunk
from dtframe.tabular.categories import strip_padding
from dtframe.tabular.parsing.raw_column import RawColumn

_BINARY_PREDICATES = (
    pa.types.is_binary,
    pa.types.is_large_binary,
    pa.types.is_binary_view,
    pa.types.is_fixed_size_binary,
)
_NUMERIC_PREDICATES = (pa.types.is_integer, pa.types.is_floating, pa.types.is_decimal)
_SAMPLE_ROW_COUNT = 1000
_MIN_ROWS_PER_CHUNK = 1000
_CELLS_PER_CHUNK = 2_000_000
_BYTES_PER_VALUE = 8


def read_parquet(stream: BinaryIO) -> RawTable:
    """Read the schema, and return the table with its rows still unread."""
    file = ParquetFile(stream, pre_buffer=False)
    schema = file.schema_arrow
    check_column_count(len(schema))
    field_indices = []
    excluded_names = []
    for index, field in enumerate(schema):
        if _is_readable(file, field):
            field_indices.append(index)
        else:
            excluded_names.append(field.name)
    # pandas stores its index last, where it would become the default target.
    index_names = (schema.pandas_metadata or {}).get("index_columns", [])
    field_indices.sort(key=lambda index: schema[index].name not in index_names)
    fields = [schema[index] for index in field_indices]

    row_count = file.metadata.num_rows
    raw_table = RawTable(
        header=["" if field.name.startswith("__index_level_") else field.name for field in fields],
        column_count=len(fields),
        chunks=_read_chunks(file, field_indices),
        estimated_bytes=row_count * len(fields) * (_BYTES_PER_VALUE + BYTES_PER_CELL),
    )
    if excluded_names:
        raw_table.notes.append(f"left out as lists, records or bytes: {', '.join(excluded_names)}")
    for column_index, field in enumerate(fields):
        if pa.types.is_duration(field.type):
            raw_table.duration_indices.add(column_index)
        if pa.types.is_dictionary(field.type):
            raw_table.declared_kinds[column_index] = "categorical"
            if field.type.ordered and row_count:
                raw_table.declared_orders[column_index] = _read_categories(file, field.name)
    return raw_table


def _read_chunks(file: ParquetFile, field_indices: list[int]) -> Iterator[RowChunk]:
    batch_size = max(_MIN_ROWS_PER_CHUNK, _CELLS_PER_CHUNK // len(file.schema_arrow))
    row_count = 0
    for batch in file.iter_batches(batch_size, use_threads=False):
        columns = [_make_raw_column(batch.column(index)) for index in field_indices]
        yield RowChunk(columns, row_count + 1 + np.arange(len(batch)))
        row_count += len(batch)


def _read_categories(file: ParquetFile, name: str) -> tuple[str, ...]:
    dictionary = next(file.iter_batches(1, columns=[name])).column(0).dictionary
    return tuple(map(strip_padding, _make_raw_column(dictionary).texts.to_pylist()))


def _get_value_type(data_type: pa.DataType) -> pa.DataType:
    """Return the type that a dictionary or an extension type stores its values in."""
    if pa.types.is_dictionary(data_type):
        return _get_value_type(data_type.value_type)
    return getattr(data_type, "storage_type", data_type)


def _is_binary(data_type: pa.DataType) -> bool:
    return any(predicate(_get_value_type(data_type)) for predicate in _BINARY_PREDICATES)


def _is_readable(file: ParquetFile, field: pa.Field) -> bool:
    """Return whether a column holds scalars. Some writers store UTF-8 text as plain bytes."""
    if pa.types.is_nested(_get_value_type(field.type)):
        return False
    if field.type == pa.uuid() or not _is_binary(field.type):
        return True
    for batch in islice(file.iter_batches(_SAMPLE_ROW_COUNT, columns=[field.name]), 1):
        try:
            batch.column(0).cast(_get_value_type(field.type)).cast(pa.string())
        except pa.ArrowInvalid:
            return False
    return True


def _make_raw_column(array: pa.Array) -> RawColumn:
    """Keep numbers, convert durations to seconds, and convert any other type to text."""
    if array.type == pa.uuid():
        texts = [None if uuid is None else str(uuid) for uuid in array.to_pylist()]
        array = pa.array(texts, pa.string())
    elif isinstance(array.type, pa.Bool8Type):
        array = array.storage.cast(pa.bool_())
    elif isinstance(array, pa.ExtensionArray):
        array = array.storage
    if pa.types.is_duration(array.type):
        array = pc.divide(array.cast(pa.duration("us"), safe=False).cast(pa.int64()), 1e6)
    elif pa.types.is_boolean(array.type):
        array = pc.if_else(array, "True", "False")
    elif _is_binary(array.type):
        texts = [
            None if value is None else value.decode(errors="backslashreplace")
            for value in array.to_pylist()
        ]
        array = pa.array(texts, pa.string())
    elif not any(predicate(array.type) for predicate in _NUMERIC_PREDICATES):
        array = array.cast(pa.string())
    return RawColumn(pa.chunked_array([array]))
