"""Terminal output of runs: progress on standard error, results on standard output."""

import re
import sys
import time
from collections import defaultdict
from collections.abc import Iterator, Sequence
from contextlib import closing, contextmanager

import click
lazy from numba.core import event
lazy from rich import progress
lazy from rich.console import Console

from dtframe.progress import ProgressListener
lazy from dtframe.evaluation.curves import CURVE_PREFIX
lazy from dtframe.evaluation.result import EvaluationResult
lazy from dtframe.evaluation.structure_metrics import CROSS_FOLD_PREFIXES
lazy from dtframe.experiment.job import JobFailure

MAX_TREE_LINES = 80
TRUNCATED_TREE_LINES = 40
METRIC_NAME_WIDTH = 24
LOG_INTERVAL_SECONDS = 15.0

_INAPPLICABLE_COMPONENT_NAME = re.compile(r" '\w+'(?= does not fit)")


class _ProgressBar:
    """A transient bar, which appears at the first update."""

    def __init__(self) -> None:
        self._bar: progress.Progress | None = None

    def update(self, label: str, completed: float, total: float) -> None:
        if self._bar is None:
            self._bar = progress.Progress(
                progress.SpinnerColumn(),
                progress.TextColumn("{task.description}", markup=False),
                progress.BarColumn(),
                progress.TaskProgressColumn(),
                progress.TimeElapsedColumn(),
                console=Console(stderr=True),
                transient=True,
                redirect_stdout=sys.stdout.isatty(),
            )
            self._bar.add_task(label, total=None)
            self._bar.start()
        task_id = self._bar.task_ids[0]
        self._bar.update(task_id, description=label, completed=completed, total=total or None)

    def close(self) -> None:
        if self._bar is not None:
            self._bar.stop()


class _ProgressLog:
    """At most one line per `LOG_INTERVAL_SECONDS`, for output that is not a terminal."""

    def __init__(self) -> None:
        self._last_time = time.monotonic()

    def update(self, label: str, completed: float, total: float) -> None:
        if time.monotonic() - self._last_time >= LOG_INTERVAL_SECONDS:
            click.echo(f"{label}: {completed / total:.0%}" if total else label, err=True)
            self._last_time = time.monotonic()


@contextmanager
def show_progress() -> Iterator[ProgressListener]:
    """Yield a listener that draws a bar on a terminal, and otherwise prints occasional lines."""
    if sys.stderr.isatty():
        with closing(_ProgressBar()) as bar:
            yield bar.update
    else:
        yield _ProgressLog().update


@contextmanager
def report_compilation(listener: ProgressListener) -> Iterator[None]:
    """Tell `listener` whenever numba compiles, which explains why a first run is slow."""

    class CompilationListener(event.Listener):
        def on_start(self, compile_event: object) -> None:
            listener("Compiling, the first time only", 0, 0)

        def on_end(self, compile_event: object) -> None:
            pass

    with event.install_listener("numba:compile", CompilationListener()):
        yield


def show_tree(text: str) -> None:
    lines = text.rstrip().splitlines()
    if len(lines) > MAX_TREE_LINES:
        omitted_count = len(lines) - TRUNCATED_TREE_LINES
        lines = lines[:TRUNCATED_TREE_LINES]
        lines.append(f"... and {omitted_count:,} more lines, in the run's tree.txt")
    click.echo("\n" + "\n".join(lines))


def show_scores(result: EvaluationResult) -> None:
    """Print a single run's test scores, then the metrics of the model fitted on all rows."""
    test_names = [name for name in result.metrics if name.startswith("test_")]
    if test_names:
        heading = f"\n{result.name}, scored on {result.evaluation_description}"
        if result.compute_fold_std(result.primary_metric):
            heading += " (± standard deviation over folds)"
        click.secho(heading, bold=True)
        for name in test_names:
            _show_metric(name, _format_with_std(result, name))
    click.secho("\nFitted on all rows", bold=True)
    for name, value in result.metrics.items():
        if not name.startswith(("test_", CURVE_PREFIX, *CROSS_FOLD_PREFIXES)):
            _show_metric(name, _format_number(value))


def format_summary(result: EvaluationResult) -> str:
    """Format a run's name, primary metric and leaf count as one line."""
    metric = result.primary_metric
    summary = f"{result.name}: {metric} {_format_with_std(result, metric)}"
    leaf_count = result.metrics.get("n_leaves")
    if leaf_count is not None:
        summary += f", {leaf_count:,.0f} {'leaf' if leaf_count == 1 else 'leaves'}"
    return summary


def show_failures(failures: Sequence[JobFailure]) -> None:
    """Print each reason once, with the names of its runs. Skipped runs come first."""
    groups: dict[tuple[bool, str], list[JobFailure]] = defaultdict(list)
    for failure in sorted(failures, key=lambda failure: not failure.skipped):
        # Many components are inapplicable for one reason, and the run names already identify them.
        shared_reason = _INAPPLICABLE_COMPONENT_NAME.sub("", failure.reason)
        groups[failure.skipped, shared_reason].append(failure)
    for (is_skipped, shared_reason), group in groups.items():
        names = ", ".join(failure.name for failure in group)
        distinct_reasons = {failure.reason for failure in group}
        reason = group[0].reason if len(distinct_reasons) == 1 else shared_reason
        status = "Skipped" if is_skipped else "Failed"
        click.echo(f"{status} {names}: {reason}", err=not is_skipped)


def _format_number(value: float) -> str:
    magnitude = abs(value)
    if value.is_integer() and magnitude < 1e15:
        return f"{value:,.0f}"
    if not 0.01 <= magnitude < 1e7:
        return f"{value:.3g}"
    if magnitude < 10:
        return f"{value:.3f}"
    if magnitude < 1000:
        return f"{value:,.2f}"
    return f"{value:,.0f}"


def _format_with_std(result: EvaluationResult, metric: str) -> str:
    text = _format_number(result.metrics[metric])
    std = result.compute_fold_std(metric)
    return text if std is None else f"{text} ± {_format_number(std)}"


def _show_metric(name: str, text: str) -> None:
    click.echo(f"  {name:<{METRIC_NAME_WIDTH}}{text}")
