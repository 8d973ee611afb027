"""`dtframe splits`: each column's best split in a node, and where criteria's trees first differ."""

import sys
from collections.abc import Mapping, Sequence
from math import inf

import click
from rich import box
from rich.console import Console
from rich.table import Table
from rich.text import Text

from dtframe.cli import terminal
from dtframe.cli.output_files import resolve_image_output, write_output
from dtframe.cli.plugin_loading import load_plugins
from dtframe.errors import UserError
from dtframe.experiment.run_loading import PreparedJob, load_run, prepare_jobs
from dtframe.export.formatting import (
    escape_control_characters,
    format_label,
    format_quantity,
    format_rounded,
)
from dtframe.export.labels.nodes import NodeLabels
from dtframe.export.reports.split_table import NO_SPLIT, SplitTableRow, make_split_tables
from dtframe.export.reports.tree_difference import describe_first_difference
from dtframe.inspection.outputs import get_output_names
from dtframe.inspection.split_ranking import compute_node_sample, make_node_inspector
from dtframe.models.model import Model
from dtframe.models.tree.tree import Tree
from dtframe.progress import use_progress_listener
from dtframe.tabular.schema import Target
lazy from dtframe.plotting.figure import render_figure
lazy from dtframe.plotting.score_curves import plot_scores

_MAX_LEGEND_LENGTH = 40
_MAX_CELL_LENGTH = 160
_PIPE_WIDTH = 1000  # so that lines are not wrapped


@click.command()
@click.argument("settings", nargs=-1, metavar="[KEY=VALUE]...")
@click.option("--run", metavar="RUN", help="Use this run's table, settings and tree; or latest.")
@click.option("--node", type=int, default=0, help="The node's number, as in the text and explorer.")
@click.option(
    "--plot",
    "plot_column",
    metavar="COLUMN",
    help="Plot the score against this column's threshold.",
)
@click.option("-o", "--output", metavar="FILE", help="The plot's file: .svg, .png or .pdf.")
def splits(
    settings: tuple[str, ...],
    run: str | None,
    node: int,
    plot_column: str | None,
    output: str | None,
) -> None:
    """Rank each column's best split in one node. The settings are those of `dtframe run`.

    Several criteria are shown side by side, in a node of the first one's tree, followed by where
    their trees first differ. Nothing is logged.

    \b
      dtframe splits data=weather splitter=multiway criterion=entropy,gain_ratio,gini
      dtframe splits --run latest --node 2 --plot age
    """
    if output and not plot_column:
        raise UserError("-o names the file of a plot. Add --plot COLUMN.")
    load_plugins()
    model, jobs = load_run(run, settings) if run else (None, prepare_jobs(settings))
    trainers = [job.trainer for job in jobs]
    table = trainers[0].table
    if node:
        tree = _require_tree(model or _fit_model(jobs[0]))
        sample = compute_node_sample(trainers[0], tree, node)
        depth = tree.depth[node]
        location = f"node {node}, {NodeLabels(tree).format_path(node)}"
    else:
        sample, _ = trainers[0].split_held_out(table.make_sample())
        depth = 0
        location = "the root"
    inspectors = [make_node_inspector(trainer, sample, depth) for trainer in trainers]
    split_tables = make_split_tables(inspectors)
    variants = [job.job.variant for job in jobs]
    if len(set(variants)) > len({inspector.criterion.name for inspector in inspectors}):
        # The jobs differ in more than the criterion's name.
        split_tables = dict(zip(variants, split_tables.values(), strict=True))

    dataset_name = jobs[0].prepared_dataset.dataset.name
    row_count = format_quantity(inspectors[0].nodes.rows[0], "row")
    click.echo(escape_control_characters(f"{dataset_name}, {location}: {row_count}") + "\n")
    _print_split_tables(split_tables, table.schema.target)
    if len(jobs) > 1:
        _print_tree_differences(dict(zip(split_tables, jobs, strict=False)))
    if plot_column:
        output, image_format = resolve_image_output(output, default_stem="scores")
        write_output(render_figure(plot_scores(inspectors, plot_column), image_format), output)


def _fit_model(job: PreparedJob) -> Model:
    trainer = job.trainer
    with terminal.show_progress() as listener, use_progress_listener(listener):
        (model,) = trainer.fit_models([trainer.table.make_sample()])
    return model


def _require_tree(model: Model) -> Tree:
    if not isinstance(model, Tree):
        raise UserError(
            f"Only a single tree has nodes to inspect, and this model is of kind {model.kind!r}. "
            "Leave out the learner."
        )
    return model


def _print_tree_differences(jobs: Mapping[str, PreparedJob]) -> None:
    """Fit each job's tree, and compare it with the first."""
    first_name = ""
    first_tree = None
    for name, job in jobs.items():
        try:
            tree = _require_tree(_fit_model(job))
        except UserError as error:
            click.echo(f"\n{name} grows no tree to compare. {error}")
            continue
        if first_tree is None:
            first_name = name
            first_tree = tree
        elif difference := describe_first_difference(first_tree, tree):
            click.echo(f"\n{difference.describe(first_name, name)}")
        else:
            click.echo(f"\n{first_name} and {name} give the same tree.")


def _print_split_tables(tables: Mapping[str, Sequence[SplitTableRow]], target: Target) -> None:
    """Print one table, with a score column per criterion."""
    legend = "/".join(get_output_names(target)) if target.classes else "weight @ mean"
    grid = Table(box=box.SIMPLE_HEAD, show_edge=False, pad_edge=False)
    for title in ["column", "split", f"children ({format_label(legend, _MAX_LEGEND_LENGTH)})"]:
        grid.add_column(Text(title), overflow="fold")
    for name in tables:
        grid.add_column(Text(name), justify="right", no_wrap=True)
    best_scores = [max(row.score for row in rows) for rows in tables.values()]
    for rows in zip(*tables.values(), strict=True):
        _add_feature_lines(grid, rows, best_scores)
    Console(width=None if sys.stdout.isatty() else _PIPE_WIDTH).print(grid)


def _add_feature_lines(
    grid: Table, rows: Sequence[SplitTableRow], best_scores: list[float]
) -> None:
    """Add a line per distinct split. `rows` and `best_scores` have one entry per criterion."""
    distinct_splits = dict.fromkeys((row.split, row.children) for row in rows if row.score > -inf)
    for line_index, (split, children) in enumerate(distinct_splits or [(NO_SPLIT, "")]):
        is_first_line = line_index == 0
        feature = rows[0].feature if is_first_line else ""
        cells = [Text(format_label(text, _MAX_CELL_LENGTH)) for text in (feature, split, children)]
        for row, best_score in zip(rows, best_scores, strict=True):
            if row.split == split or (row.score == -inf and is_first_line):
                style = "bold" if row.score == best_score else ""
                cells.append(Text(_format_score(row.score, best_score), style))
            else:
                cells.append(Text())
        grid.add_row(*cells)


def _format_score(score: float, best_score: float) -> str:
    if score == -inf:
        return "-"
    is_fixed_point = 0.001 <= abs(best_score) < 100
    return f"{score:.4f}" if is_fixed_point else format_rounded(score, digits=6)
