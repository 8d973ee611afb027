"""`dtframe compare`, and the comparison that ends a sweep."""

import shutil
import sys
from dataclasses import replace
from pathlib import Path

import click

from dtframe.comparison.metric_values import list_metrics
from dtframe.comparison.result import DEFAULT_MAX_ROWS, DEFAULT_WIDTH, REPORT_FILE_NAME, Comparison
from dtframe.comparison.settings import ComparisonSettings
from dtframe.errors import UserError
from dtframe.evaluation.result import EvaluationResult
from dtframe.tabular.messages import format_count
from dtframe.tracking import ui_links
from dtframe.tracking.comparisons import (
    compare_runs,
    get_experiment_name,
    log_summary,
    select_runs,
)
from dtframe.tracking.results import read_result
from dtframe.tracking.store import TrackingStore
lazy from dtframe.experiment.sweep import Sweep

FORMATTERS = {
    "csv": Comparison.to_csv,
    "markdown": Comparison.to_markdown,
    "latex": Comparison.to_latex,
    "html": Comparison.to_html,
}


@click.command()
@click.option(
    "-s", "--sweep", "sweep_ids", multiple=True, metavar="ID", help="A sweep id, or 'latest'."
)
@click.option(
    "-e",
    "--experiment",
    "experiments",
    multiple=True,
    metavar="NAME",
    help="An experiment name or id.",
)
@click.option(
    "-f",
    "--filter",
    "filter_string",
    default="",
    help="An MLflow filter, such as \"params.pruner = 'none'\".",
)
@click.option("-m", "--metric", help="The metric to rank by.  [default: cost, accuracy or RMSE]")
@click.option(
    "--show", multiple=True, metavar="METRIC", help="A further metric to list; * is a wildcard."
)
@click.option("--alpha", default=0.05, show_default=True, help="The significance level.")
@click.option(
    "--rope",
    type=float,
    help="The largest difference that does not matter.  [default: 0.01, or 1%]",
)
@click.option(
    "--top",
    "max_rows",
    type=click.IntRange(1),
    default=DEFAULT_MAX_ROWS,
    show_default=True,
    help="The number of rows to print.",
)
@click.option("--format", "output_format", type=click.Choice(["text", *FORMATTERS]), default="text")
@click.option(
    "-o",
    "--output",
    "output_directory",
    metavar="DIRECTORY",
    help="Write the report, tables and plots there.",
)
@click.option(
    "--log", "should_log", is_flag=True, help="Log the report to MLflow as a summary run."
)
@click.option("--store", "store_uri", metavar="URI", help="An MLflow store other than the default.")
def compare(
    sweep_ids: tuple[str, ...],
    experiments: tuple[str, ...],
    filter_string: str,
    metric: str | None,
    show: tuple[str, ...],
    alpha: float,
    rope: float | None,
    max_rows: int,
    output_format: str,
    output_directory: str | None,
    should_log: bool,
    store_uri: str | None,
) -> None:
    """Rank logged runs, and test their differences.

    With no option it compares the newest sweep. If the newest run is a single run, it compares all
    runs of that run's experiment.

    \b
      dtframe compare --metric test_f1
      dtframe compare --experiment titanic --filter "params.pruner = 'none'"
    """
    settings = ComparisonSettings(metric, alpha, rope, show)
    store = TrackingStore(store_uri, create=False)
    runs = select_runs(store, sweep_ids, experiments, filter_string)
    results = [read_result(store, run) for run in runs]
    # The sort is stable, so the results on each table stay newest first.
    results.sort(key=lambda result: (result.primary_metric, result.params.get("data", "")))
    comparison = compare_runs(store, results, settings)

    is_text = output_format == "text"
    if is_text:
        click.echo(f"Read {format_count(len(runs), 'run')} from {store}.\n")
        _print_comparison(comparison, max_rows)
    else:
        click.echo(FORMATTERS[output_format](comparison), nl=False)
    if output_directory:
        comparison.save(output_directory)
        click.echo(f"\nThe report is {Path(output_directory, REPORT_FILE_NAME)}", err=not is_text)
    if should_log:
        comparisons = {run.info.experiment_id: comparison for run in runs}
        click.echo(_log_summaries(store, comparisons, sweep_id=None), err=not is_text)


def report_sweep(sweep: Sweep) -> None:
    """Print the comparison of a finished sweep, and log a summary run in each experiment."""
    settings = sweep.plan.options.comparison
    try:
        comparison = compare_runs(sweep.store, sweep.results, settings)
    except UserError as error:
        raise UserError(
            f"{error} The runs are logged: compare them with `dtframe compare --sweep {sweep.id}`."
        ) from error
    click.echo()
    _print_comparison(comparison, DEFAULT_MAX_ROWS)

    groups = sweep.group_results()
    comparisons = {}
    for experiment, results in groups:
        if len(groups) == 1:
            comparisons[experiment.experiment_id] = comparison
        else:
            comparisons[experiment.experiment_id] = _compare_subset(sweep.store, results, settings)
    click.echo(_log_summaries(sweep.store, comparisons, sweep.id))
    if len(groups) > 1:
        click.echo(
            "Each covers its experiment's runs. For one report on all of them: "
            f"dtframe compare --sweep {sweep.id} --output report"
        )


def _compare_subset(
    store: TrackingStore, results: list[EvaluationResult], settings: ComparisonSettings
) -> Comparison:
    """Results that lack the sweep's `compare.metric` are ranked by their primary metric."""
    metric = settings.metric
    if metric and list_metrics(results).isdisjoint({metric, f"test_{metric}"}):
        settings = replace(settings, metric=None, rope=None)
    return compare_runs(store, results, settings)


def _print_comparison(comparison: Comparison, max_rows: int) -> None:
    width = shutil.get_terminal_size().columns if sys.stdout.isatty() else DEFAULT_WIDTH
    for line in comparison.to_text(width, max_rows).splitlines():
        click.secho(line, bold=line.startswith("Verdict: "))


def _log_summaries(
    store: TrackingStore, comparisons: dict[str, Comparison], sweep_id: str | None
) -> str:
    """Log each comparison to the experiment whose id is its key, and return the links as text."""
    ui_url = ui_links.get_ui_url(store)
    links = {}
    for experiment_id, comparison in comparisons.items():
        run_id = log_summary(store, experiment_id, comparison, sweep_id)
        report_url = ui_links.make_artifact_url(ui_url, experiment_id, run_id, REPORT_FILE_NAME)
        links[get_experiment_name(store, experiment_id)] = report_url
    return f"\nThe report, with plots and trees, is in MLflow at\n{ui_links.format_links(links)}"
