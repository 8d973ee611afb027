"""`dtframe predict`: write a saved model's predictions for a file."""

import sys
from collections.abc import Iterator, Sequence
from contextlib import AbstractContextManager, nullcontext
from pathlib import Path
from typing import Any, BinaryIO

import click
import numpy as np
import pyarrow as pa

from dtframe.cli.reading import add_read_options, read_input_chunks
from dtframe.errors import UserError, make_unknown_name_error
from dtframe.files import open_atomically
from dtframe.io.csv_output import format_csv_rows
from dtframe.io.prediction_input import PredictionInput
from dtframe.models.model import Model
from dtframe.serialization.saved_format import load_model
from dtframe.tabular.column_lookup import find_column_indices
from dtframe.tabular.schema import Target
from dtframe.tracking.model_lookup import fetch_model_file

_CELLS_PER_BATCH = 1_000_000
_NON_CSV_EXTENSIONS = {".xlsx", ".xls", ".ods", ".parquet", ".arff", ".json", ".tsv", ".gz", ".zip"}


@click.command()
@click.argument("model_reference", metavar="MODEL")
@click.argument("file")
@click.option("-o", "--output", metavar="FILE", help="Write to this file, not to standard output.")
@click.option("--with-input", is_flag=True, help="Start each row with all of FILE's columns.")
@click.option("--keep", multiple=True, metavar="COLUMN", help="Copy this column; may be repeated.")
@add_read_options
def predict(
    model_reference: str,
    file: str,
    output: str | None,
    with_input: bool,
    keep: tuple[str, ...],
    **settings: Any,
) -> None:
    """Write a prediction for each row of FILE as CSV, with each class's probability.

    MODEL is a saved file, a run id or `latest`. FILE is any table that `dtframe run` reads, or -
    for standard input. Its columns are matched by name.
    """
    with fetch_model_file(model_reference) as path:
        model = load_model(path)
    chunks = read_input_chunks(file, model.schema.columns, model.used_columns.tolist(), **settings)
    with _open_output(output, input_paths=(model_reference, file)) as stream:
        for chunk_index, rows in enumerate(chunks):
            copied_indices = _find_copied_columns(rows.names, keep, with_input)
            if chunk_index == 0:
                copied_names = [rows.names[index] for index in copied_indices]
                header = _make_header(model.schema.target, copied_names)
                stream.write(format_csv_rows([[name] for name in header]))
            stream.writelines(_format_predictions(model, rows, copied_indices))
        stream.flush()


def _open_output(
    output: str | None, input_paths: Sequence[str]
) -> AbstractContextManager[BinaryIO]:
    if output is None or output == "-":
        return nullcontext(sys.stdout.buffer)
    path = Path(output).expanduser()
    if path.exists() and not path.is_file():  # a pipe or a device is written to, not replaced
        return path.open("wb")
    if path.resolve() in [Path(input_path).expanduser().resolve() for input_path in input_paths]:
        raise UserError(f"{output} is an input and would be overwritten. Choose another name.")
    if path.suffix.lower() in _NON_CSV_EXTENSIONS:
        raise UserError(f"Predictions are written as CSV. Name the output {path.stem}.csv.")
    return open_atomically(path)


def _find_copied_columns(
    names: tuple[str, ...], requested_names: Sequence[str], copy_all: bool
) -> Sequence[int]:
    if copy_all:
        return range(len(names))
    indices = find_column_indices(requested_names, names)
    if -1 in indices:
        raise make_unknown_name_error("column", requested_names[indices.index(-1)], names)
    return indices


def _make_header(target: Target, copied_names: Sequence[str]) -> list[str]:
    if len(target.names) > 1:
        output_names = [f"prediction_{name}" for name in target.names]
    else:
        output_names = ["prediction", *(f"probability_{label}" for label in target.classes)]
    input_names: list[str] = []
    for name in copied_names:
        while name in output_names or name in input_names:  # FILE may hold earlier predictions
            name = f"input_{name}"
        input_names.append(name)
    return input_names + output_names


def _format_predictions(
    model: Model, rows: PredictionInput, copied_indices: Sequence[int]
) -> Iterator[bytes]:
    target = model.schema.target
    labels = pa.array([str(label) for label in target.classes], pa.string())
    batch_size = max(1, _CELLS_PER_BATCH // target.width)
    for start in range(0, len(rows.values), batch_size):
        batch = slice(start, start + batch_size)
        values = np.ascontiguousarray(rows.values[batch])
        columns = [rows.chunk.columns[index].texts[batch] for index in copied_indices]
        if target.classes:
            columns.append(labels.take(model.predict(values)))
        yield format_csv_rows([*columns, *model.predict_scores(values).T])
