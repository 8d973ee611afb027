"""`dtframe run`: one run or a sweep, from its arguments to the link that shows the results."""

import os
import shlex
import sys
import textwrap
from collections.abc import Sequence
from pathlib import Path
from typing import NoReturn

import click
import yaml

from dtframe.cli import terminal
from dtframe.cli.plugin_loading import load_plugins
from dtframe.errors import UserError
from dtframe.experiment.config.keys import DATA_KEYS, GROUP_KEYS, list_choices, list_component_names
from dtframe.progress import ProgressListener, use_progress_listener
from dtframe.resources import get_resource_directory

# Lazy, so that `--help` and a mistyped name wait only for the modules that they need.
lazy from dtframe.cli.commands.compare import report_sweep
lazy from dtframe.experiment.config.expansion import expand_overrides
lazy from dtframe.experiment.job import JobFailure, JobOutcome
lazy from dtframe.experiment.plan import Plan, make_plan
lazy from dtframe.experiment.sweep import Sweep
lazy from dtframe.tracking.database import DEFAULT_FILE_NAME
lazy from dtframe.tracking.ui_links import format_links, get_ui_url, make_runs_url


class RunCommand(click.Command):
    """A command whose help lists the settings, including the working directory's plugins."""

    def format_epilog(self, ctx: click.Context, formatter: click.HelpFormatter) -> None:
        load_plugins()
        with formatter.section("Choices, as in criterion=entropy"):
            rows = [(group, ", ".join(list_choices(group)) or "-") for group in GROUP_KEYS]
            formatter.write_dl(rows)
        with formatter.section("Stopping rules, as in stopping.max_depth=3"):
            formatter.write_text(", ".join(list_component_names("stopping_rule")))
        with formatter.section("Table settings, as in data.target=approved"):
            formatter.write_text(", ".join(DATA_KEYS))
        with formatter.section("Other settings"):
            config_text = (get_resource_directory("conf") / "config.yaml").read_text()
            _, _, text_after_defaults = config_text.partition("\n\n")
            formatter.write(textwrap.indent(text_after_defaults, "  "))


@click.command(cls=RunCommand)
@click.argument("overrides", nargs=-1, metavar="[KEY=VALUE]...")
@click.option("-m", "--multirun", is_flag=True, help="Run every combination of the listed values.")
@click.option("-c", "--cfg", type=click.Choice(["job"]), help="Print the config and fit nothing.")
@click.option("--resolve", is_flag=True, hidden=True, expose_value=False)  # Hydra's; always on
def run(overrides: tuple[str, ...], multirun: bool, cfg: str | None) -> None:
    """Fit a tree, score it and log it to MLflow.

    \b
      dtframe run criterion=entropy stopping.max_depth=3
      dtframe run data.path=loans.csv data.target=approved
      dtframe run -m criterion=gini,entropy,goodness
    """
    load_plugins()
    with terminal.show_progress() as listener, use_progress_listener(listener):
        plan = make_plan(expand_overrides(overrides, multirun))
    if not plan.jobs:
        _exit_without_results(plan.failures)
    if cfg:
        configs = [job.config for job in plan.jobs]
        click.echo(yaml.safe_dump_all(configs, allow_unicode=True, sort_keys=False), nl=False)
        _exit_with_failures(plan.failures)

    _show_datasets(plan)
    sweep = Sweep(plan)
    if plan.is_sweep:
        _run_sweep(sweep)
    else:
        _run_single_job(sweep)
    if not sweep.results:
        _exit_without_results(sweep.failures)
    _show_omitted_artifacts(sweep)
    _show_logged_runs(sweep)
    # Skipped runs have already been listed.
    _exit_with_failures([failure for failure in sweep.failures if not failure.skipped])


class _SweepProgress:
    """Prints a line for each finished run, and reports progress as a fraction of the sweep."""

    def __init__(self, sweep: Sweep, listener: ProgressListener) -> None:
        self._sweep = sweep
        self._listener = listener
        self._job_count = len(sweep.plan.jobs)

    def show_outcome(self, outcome: JobOutcome) -> None:
        if isinstance(outcome, JobFailure):
            summary = f"{outcome.name}: {'skipped' if outcome.skipped else 'failed'}"
        else:
            summary = terminal.format_summary(outcome.result)
        finished_count = self._count_finished_jobs()
        width = len(str(self._job_count))
        # Unlike click.echo, print follows the progress bar's redirection of standard output.
        print(f"[{finished_count:>{width}}/{self._job_count}] {summary}", flush=True)
        self._listener("Runs", finished_count, self._job_count)

    def report_job_progress(self, label: str, completed: float, total: float) -> None:
        job_fraction = completed / total if total else 0
        self._listener(label, self._count_finished_jobs() + job_fraction, self._job_count)

    def _count_finished_jobs(self) -> int:
        sweep = self._sweep
        failed_job_count = len(sweep.failures) - len(sweep.plan.failures)
        return len(sweep.results) + failed_job_count


def _run_single_job(sweep: Sweep) -> None:
    outcomes: list[JobOutcome] = []
    with (
        terminal.show_progress() as listener,
        use_progress_listener(listener),
        terminal.report_compilation(listener),
    ):
        sweep.run(outcomes.append)
    for outcome in outcomes:
        if not isinstance(outcome, JobFailure):
            terminal.show_tree(str(outcome.files.get("tree.txt") or outcome.files["model.txt"]))
    for result in sweep.results:
        terminal.show_scores(result)


def _run_sweep(sweep: Sweep) -> None:
    click.echo()
    try:
        with terminal.show_progress() as listener:
            progress = _SweepProgress(sweep, listener)
            with use_progress_listener(progress.report_job_progress):
                sweep.run(progress.show_outcome)
    except BaseException:
        terminal.show_failures(sweep.failures)
        if sweep.results:
            click.echo(
                f"{len(sweep.results)} of {len(sweep.plan.jobs)} runs are logged. "
                "To continue, repeat the command with resume=true.",
                err=True,
            )
        raise
    if sweep.results:
        terminal.show_failures([failure for failure in sweep.failures if failure.skipped])
        report_sweep(sweep)


def _show_datasets(plan: Plan) -> None:
    """Print the summary of a single table or, of several, those that were read from a file."""
    for prepared_dataset in plan.datasets.values():
        is_file = os.path.isfile(os.path.expanduser(prepared_dataset.source.path or ""))
        if len(plan.datasets) == 1 or is_file:
            click.echo("\n".join(prepared_dataset.dataset.summary))


def _show_omitted_artifacts(sweep: Sweep) -> None:
    if sweep.omitted_artifacts:
        click.echo(
            f"\nLeft out the per-row artifacts {' and '.join(sweep.omitted_artifacts)}. "
            "To log them to this store, set mlflow.log_row_data=true."
        )


def _show_logged_runs(sweep: Sweep) -> None:
    """Print what was logged, and how to open it in MLflow."""
    if len(sweep.results) > 1:
        description = f"{len(sweep.results)} runs as sweep {sweep.id}"
    else:
        description = f"run {sweep.results[0].run_id}"
    if sweep.resumed_count:
        description += f" ({sweep.resumed_count} from before, unchanged)"
    click.echo(f"\nLogged {description}.")

    store = sweep.store
    urls_by_name = {
        experiment.name: make_runs_url(get_ui_url(store), experiment.experiment_id)
        for experiment, _ in sweep.group_results()
    }
    links = format_links(urls_by_name)
    is_default_path = store.database_path == Path(DEFAULT_FILE_NAME).resolve()
    if store.is_server:
        click.echo(f"See the runs at\n{links}")
    elif is_default_path and not sweep.plan.options.tracking_uri:
        click.echo(f"See the runs with `dtframe ui`, or start `mlflow ui` and open\n{links}")
    else:
        uri = store.uri if store.database_path else str(store)  # the latter has no password
        click.echo(f"See the runs with: dtframe ui --store {shlex.quote(uri)}")
        if len(urls_by_name) > 1:
            click.echo(f"They are in the experiments {', '.join(urls_by_name)}.")


def _exit_without_results(failures: Sequence[JobFailure]) -> NoReturn:
    """Fail, with a single error message if every run failed for the same reason."""
    if len({failure.reason for failure in failures}) == 1:
        raise UserError(failures[0].reason)
    terminal.show_failures(failures)
    sys.exit(1)


def _exit_with_failures(failures: Sequence[JobFailure]) -> NoReturn:
    """List the failures and exit. The exit code is 0 if there are only skipped runs."""
    terminal.show_failures(failures)
    sys.exit(0 if all(failure.skipped for failure in failures) else 1)
