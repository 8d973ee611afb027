"""The `dtframe` program: its table of commands, and its handling of errors and interrupts."""

import gc
import os
import signal
import sys
from collections.abc import Callable, Sequence
from typing import NamedTuple

import click

from dtframe.errors import UserError, make_unknown_name_error
from dtframe.tracking.environment import configure_mlflow
lazy from dtframe.cli.commands.check import check
lazy from dtframe.cli.commands.compare import compare
lazy from dtframe.cli.commands.explain import explain
lazy from dtframe.cli.commands.export import export, plot
lazy from dtframe.cli.commands.plugins import new_plugin, plugins
lazy from dtframe.cli.commands.predict import predict
lazy from dtframe.cli.commands.run import run
lazy from dtframe.cli.commands.splits import splits
lazy from dtframe.cli.commands.ui import ui
lazy from dtframe.cli.interruption import save_interrupted_model

# Importing MLflow allocates a million objects and little garbage, so collect less often.
GC_THRESHOLD = (100_000, 20, 100)
INTERRUPTED_EXIT_CODE = 128 + signal.SIGINT


class CommandEntry(NamedTuple):
    """A command whose module is imported only when `load` is called."""

    load: Callable[[], click.Command]
    summary: str


COMMANDS = {
    "run": CommandEntry(lambda: run, "Fit, score and log a model, or a sweep of models."),
    "compare": CommandEntry(lambda: compare, "Rank logged runs, with significance tests."),
    "predict": CommandEntry(lambda: predict, "Predict the rows of a file with a model."),
    "explain": CommandEntry(lambda: explain, "Explain a model's predictions for some rows."),
    "splits": CommandEntry(lambda: splits, "Rank a node's splits, by one criterion or several."),
    "export": CommandEntry(lambda: export, "Write a model as rules, SQL, Python or a diagram."),
    "plot": CommandEntry(lambda: plot, "Plot a partition, pruning, importances or errors."),
    "ui": CommandEntry(lambda: ui, "Open the logged runs in MLflow."),
    "plugins": CommandEntry(lambda: plugins, "List the criteria, pruners and other components."),
    "new-plugin": CommandEntry(lambda: new_plugin, "Write a working plugin to start from."),
    "check": CommandEntry(lambda: check, "Test a plugin against its role's contract."),
}


class LazyGroup(click.Group):
    """A group that imports only the command that is run, and none for `--help`."""

    def list_commands(self, ctx: click.Context) -> list[str]:
        return list(COMMANDS)

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command:
        if cmd_name not in COMMANDS:
            hint = f"To run it, type: dtframe run {cmd_name}" if "=" in cmd_name else ""
            raise make_unknown_name_error("command", cmd_name, COMMANDS, hint)
        return COMMANDS[cmd_name].load()

    def format_commands(self, ctx: click.Context, formatter: click.HelpFormatter) -> None:
        with formatter.section("Commands"):
            formatter.write_dl([(name, entry.summary) for name, entry in COMMANDS.items()])


@click.group(cls=LazyGroup, context_settings={"help_option_names": ["-h", "--help"]})
@click.version_option(package_name="dtframe", message="%(prog)s %(version)s")
def command_group() -> None:
    """A framework for experiments with decision trees. Start with: dtframe run"""


def main(arguments: Sequence[str] | None = None) -> None:
    """Run one command and exit. Invalid input causes one line on standard error."""
    configure_mlflow(for_command_line=True)
    gc.set_threshold(*GC_THRESHOLD)
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    try:
        sys.exit(command_group.main(arguments, "dtframe", standalone_mode=False))
    except click.ClickException as error:
        error.show()
        sys.exit(error.exit_code)
    except click.Abort as abort:
        # An interrupted search attaches its best model to the KeyboardInterrupt.
        model = getattr(abort.__cause__, "model", None)
        if model is not None:
            save_interrupted_model(model)
        click.echo("Interrupted.", err=True)
        sys.exit(INTERRUPTED_EXIT_CODE)
    except (UserError, OSError, MemoryError) as error:
        if os.environ.get("DTFRAME_TRACEBACK"):
            raise
        click.echo(f"Error: {str(error) or 'Out of memory.'}", err=True)
        sys.exit(1)
    finally:
        gc.freeze()  # skips a slow final collection at interpreter shutdown
