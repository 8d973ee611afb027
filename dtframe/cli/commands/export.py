"""`dtframe export` and `dtframe plot`: a model as code, text, a diagram or a plot."""

import sys
from pathlib import Path
from typing import Any

import click
import numpy as np

from dtframe.cli.model_argument import is_run, load_model_argument, load_run_job
from dtframe.cli.output_files import STANDARD_OUTPUT, resolve_image_output, write_output
from dtframe.cli.reading import add_read_options, read_input_chunks
from dtframe.errors import UserError
from dtframe.export.formats import FORMATS, infer_format, render_model
from dtframe.export.sql.dialects import DIALECTS
from dtframe.inspection.permutation_importance import ModelWithRows
from dtframe.models.model import Model
from dtframe.models.tree.tree import Tree
from dtframe.plotting.catalog import (
    KINDS_WITH_ROWS,
    PLOT_KINDS,
    make_labeled_table,
    make_target_columns,
    plot_model,
)
from dtframe.tabular.table import Table
lazy from dtframe.inspection.competitor_splits import find_competitor_splits
lazy from dtframe.plotting.figure import render_figure


@click.command()
@click.argument("model_argument", metavar="MODEL")
@click.option(
    "--to",
    "format_name",
    type=click.Choice(list(FORMATS), case_sensitive=False),
    help="By default, the format that FILE's extension names.",
)
@click.option(
    "-o",
    "--output",
    "file",
    metavar="FILE",
    default=STANDARD_OUTPUT,
    help="Write to FILE, not to standard output.",
)
@click.option(
    "--dialect", type=click.Choice(list(DIALECTS), case_sensitive=False), help="The SQL dialect."
)
@click.option(
    "--value",
    "output",
    metavar="NAME",
    help="SQL: return this class's probability, or this target.",
)
@click.option(
    "--partial",
    is_flag=True,
    default=None,
    help="SQL, rules: predict nothing for a row that is divided between leaves.",
)
@click.option("--max-leaves", type=int, help="The maximum number of leaves in a diagram.")
@click.option("--max-depth", type=int, help="The maximum depth of a diagram or text.")
def export(model_argument: str, format_name: str | None, file: str, **flags: Any) -> None:
    """Write MODEL as rules, SQL, Python, text, a diagram or the explorer.

    MODEL is a saved file, a run id or `latest`.

    \b
      dtframe export latest --to sql --dialect postgres
      dtframe export tree.json -o tree.png
    """
    if format_name is None:
        format_name = "text" if file == STANDARD_OUTPUT else infer_format(file)
    options = {name: value for name, value in flags.items() if value is not None}
    model = load_model_argument(model_argument)
    if format_name == "html" and is_run(model_argument) and isinstance(model, Tree):
        try:
            trainer = load_run_job(model_argument).trainer
            options["competitors"] = find_competitor_splits(trainer, model)
        except UserError as error:
            click.echo(f"Note: the explorer lacks the competitor splits. {error}", err=True)
    if format_name in ("png", "pdf") and file == STANDARD_OUTPUT and sys.stdout.isatty():
        raise UserError(
            f"A terminal cannot show a {format_name.upper()}. Add -o tree.{format_name}."
        )
    write_output(render_model(model, format_name, **options), file, [model_argument])


@click.command()
@click.argument("model_argument", metavar="MODEL")
@click.argument("kind", type=click.Choice(PLOT_KINDS))
@click.argument("file", required=False)
@click.option("-o", "--output", metavar="FILE", help="An .svg, .png or .pdf; KIND.svg by default.")
@click.option("-c", "--column", "columns", multiple=True, help="A partition's axis; give it twice.")
@click.option("--target", help="Which of several targets the plot of predictions shows.")
@add_read_options
def plot(
    model_argument: str,
    kind: str,
    file: str | None,
    output: str | None,
    columns: tuple[str, ...],
    target: str | None,
    **read_options: Any,
) -> None:
    """Plot MODEL, or its predictions for the rows of FILE, which must include the target.

    Without FILE, a run is evaluated on its held-out rows, and its partition shows its training
    rows.

    \b
      dtframe plot latest partition -c Age -c Start -o partition.png
      dtframe plot tree.json importances test.csv
    """
    output, image_format = resolve_image_output(output, default_stem=kind)
    model = load_model_argument(model_argument)
    input_files = [model_argument]
    if file:
        input_files.append(file)
        test_sets = [(model, _read_labeled_table(model, file, columns, read_options))]
        note = f"On {Path(file).name}."
    else:
        test_sets, note = _load_run_rows(model, model_argument, kind)
    options: dict[str, Any] = {}
    if columns:
        options["columns"] = columns
    if target:
        options["output"] = target
    if kind == "tree":
        content = render_model(model, image_format, **options)
    else:
        content = render_figure(plot_model(model, kind, test_sets, note, **options), image_format)
    write_output(content, output, input_files)


def _load_run_rows(model: Model, model_argument: str, kind: str) -> tuple[list[ModelWithRows], str]:
    """Return the rows that a plot uses when no file is given, and a note that describes them."""
    if not is_run(model_argument):
        if kind in KINDS_WITH_ROWS:
            raise UserError(f"The plot {kind!r} needs rows. Add a FILE that includes the target.")
        return [], ""
    if kind == "partition":
        return [(model, load_run_job(model_argument).prepared_dataset.dataset.table)], ""
    if kind in ("importances", *KINDS_WITH_ROWS):
        return load_run_job(model_argument).fit_test_models(model)
    return [], ""


def _read_labeled_table(
    model: Model, file: str, plotted_columns: tuple[str, ...], read_options: dict[str, Any]
) -> Table:
    schema = model.schema
    feature_count = len(schema.columns)
    columns = [*schema.columns, *make_target_columns(schema.target)]
    required_columns: list[int] | None = None  # all: a partition may show an unused column
    if not plotted_columns and len(model.used_columns) >= 2:
        required_columns = [*model.used_columns.tolist(), *range(feature_count, len(columns))]
    chunks = read_input_chunks(file, columns, required_columns, **read_options)
    values = np.concatenate([chunk.values for chunk in chunks])
    return make_labeled_table(schema, values[:, :feature_count].copy(), values[:, feature_count:])
