"""The MODEL argument of a command: a saved file, a run id or `latest`."""

from pathlib import Path

from dtframe.models.model import Model
from dtframe.serialization.saved_format import load_model
from dtframe.tracking.model_lookup import fetch_model_file
lazy from dtframe.cli.plugin_loading import load_plugins
lazy from dtframe.experiment.run_loading import PreparedJob, load_run


def load_model_argument(argument: str) -> Model:
    with fetch_model_file(argument) as path:
        return load_model(path)


def is_run(argument: str) -> bool:
    """Return whether `argument` names a run, as opposed to a file."""
    path = Path(argument).expanduser()
    return not path.exists() or path.is_dir()


def load_run_job(run: str) -> PreparedJob:
    """Return the job that `run` logged, with its table."""
    load_plugins()
    _, jobs = load_run(run)
    return jobs[0]
