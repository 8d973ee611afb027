"""`dtframe explain`: decision paths and column contributions for the rows of a file."""

from typing import Any

import click
import numpy as np

from dtframe.cli.model_argument import load_model_argument
from dtframe.cli.reading import add_read_options, read_input_chunks
from dtframe.errors import UserError
from dtframe.export.reports.explanation import explain_rows
from dtframe.inspection.contributions import compute_contributions
from dtframe.inspection.outputs import get_output_names, select_row_outputs
from dtframe.io.csv_output import format_csv_rows
from dtframe.models.model import Model


@click.command()
@click.argument("model_argument", metavar="MODEL")
@click.argument("file")
@click.option(
    "--row",
    "requested_rows",
    type=click.IntRange(1),
    multiple=True,
    help="A row number, from 1; may be repeated.",
)
@click.option(
    "--value",
    "output",
    metavar="NAME",
    help="The class or target to explain; by default the predicted class.",
)
@click.option("--csv", "as_csv", is_flag=True, help="Write only the contributions, as CSV.")
@add_read_options
def explain(
    model_argument: str,
    file: str,
    requested_rows: tuple[int, ...],
    output: str | None,
    as_csv: bool,
    **read_options: Any,
) -> None:
    """Print each row's path through MODEL, and each column's contribution to its prediction.

    MODEL is a saved file, a run id or `latest`. FILE is any table that `dtframe predict` reads.
    """
    model = load_model_argument(model_argument)
    used_columns = model.used_columns.tolist()
    row_count = 0
    chunks = read_input_chunks(file, model.schema.columns, used_columns, **read_options)
    for chunk_index, chunk in enumerate(chunks):
        values = chunk.values
        row_numbers = row_count + 1 + np.arange(len(values))
        row_count += len(values)
        if requested_rows:
            is_requested = np.isin(row_numbers, requested_rows)
            values = values[is_requested]
            row_numbers = row_numbers[is_requested]
        if as_csv:
            content = _format_csv_contributions(model, values, row_numbers, output)
            if chunk_index == 0:
                content = _format_csv_header(model) + content
            click.echo(content, nl=False)
        else:
            for paragraph in explain_rows(model, values, row_numbers.tolist(), output):
                click.echo(paragraph)
    if max(requested_rows, default=0) > row_count:
        raise UserError(f"There is no row {max(requested_rows)}: {file} has {row_count:,} rows.")


def _format_csv_header(model: Model) -> bytes:
    column_names = [model.schema.columns[index].name for index in model.used_columns]
    names = ["(row)", "(explained)", "(all rows)", *column_names, "(this row)"]
    return format_csv_rows([[name] for name in names])


def _format_csv_contributions(
    model: Model, values: np.ndarray, row_numbers: np.ndarray, output: str | None
) -> bytes:
    outputs = select_row_outputs(model, values, output)
    baselines, contributions = compute_contributions(model, values, outputs)
    if not len(values):
        return b""
    output_names = get_output_names(model.schema.target)
    columns = [
        list(map(str, row_numbers)),
        [output_names[index] for index in outputs],
        baselines,
        *contributions.T[model.used_columns],
        baselines + contributions.sum(axis=1),
    ]
    return format_csv_rows(columns)
