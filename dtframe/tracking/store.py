"""The MLflow tracking store: locating and creating it, and writing and searching its runs."""

import math
import os
import re
import sqlite3
import tempfile
import time
import unicodedata
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from functools import cached_property
from itertools import count
from pathlib import Path
from typing import Any
from urllib.parse import urlparse

lazy from mlflow import MlflowClient, entities
lazy from mlflow.exceptions import MlflowException
lazy from sqlalchemy.exc import SQLAlchemyError

from dtframe.errors import UserError
from dtframe.tracking import database
from dtframe.tracking.credentials import remove_credentials
from dtframe.tracking.environment import configure_mlflow

# Aliases are evaluated lazily, so annotations that use them do not import MLflow.
type Experiment = entities.Experiment
type Run = entities.Run
type ArtifactFiles = Mapping[str, str | bytes]  # contents by artifact path

MAX_KEY_LENGTH = 240  # MLflow allows 250, which leaves room for a suffix such as "_2"
_INVALID_KEY_CHARACTER = re.compile(r"[^\w.\- ]|^\.")


class TrackingStore:
    """The store at `uri`, or at MLFLOW_TRACKING_URI, or in `mlflow.db` in the working directory.

    MLflow is imported, and a missing database is created, only on first use. With `create=False`,
    a missing database is an error.
    """

    def __init__(self, uri: str | None = None, create: bool = True) -> None:
        configure_mlflow()
        self.uri = uri or os.environ.get("MLFLOW_TRACKING_URI") or database.DEFAULT_URI
        self.database_path = database.parse_database_path(self.uri)  # None unless it is SQLite
        if self.database_path:
            self.uri = database.format_database_uri(self.database_path)
            if not create and not self.database_path.exists():
                raise UserError(
                    f"There are no runs in {self.database_path}. Create one with: dtframe run"
                )

    def __str__(self) -> str:
        return str(self.database_path or remove_credentials(self.uri))

    @property
    def is_server(self) -> bool:
        return self.uri.startswith(("http://", "https://"))

    def is_local(self, experiment: Experiment) -> bool:
        """Return whether the database and the experiment's artifacts are files on this machine."""
        location = experiment.artifact_location
        return (
            self.database_path is not None
            and database.is_file_uri(location)
            and urlparse(location).netloc in ("", "localhost")
        )

    @cached_property
    def client(self) -> MlflowClient:
        """A client whose connection has been tested."""
        with self.translate_errors():
            if self.database_path:
                database.prepare_database(self.database_path)
            client = MlflowClient(self.uri)
            client.search_experiments(max_results=1)
        return client

    def check_writable(self) -> None:
        """Connect now, so that an unusable store is reported before any long computation."""
        _ = self.client
        path = self.database_path
        if path and not (os.access(path, os.W_OK) and os.access(path.parent, os.W_OK)):
            raise UserError(
                f"The MLflow store at {self} is read-only. Set MLFLOW_TRACKING_URI to another."
            )

    @contextmanager
    def translate_errors(self) -> Iterator[None]:
        """Turn a full disk, a corrupt file, a missing driver or a dead server into a UserError."""
        # Outside the `try`, so that an interrupted import of MLflow is not retried by `except`.
        store_errors = (MlflowException, SQLAlchemyError, sqlite3.Error, OSError, ImportError)
        try:
            yield
        except store_errors as error:
            first_line = str(_find_root_cause(error)).strip().partition("\n")[0]
            reason = remove_credentials(first_line.rstrip("."))
            raise UserError(
                f"The MLflow store at {self} cannot be used: {reason}. "
                "Fix that, or set MLFLOW_TRACKING_URI to another store."
            ) from error

    def get_or_create_experiment(self, name: str) -> Experiment:
        """Return the active experiment called `name`, which is created if necessary.

        A deleted experiment keeps its name, and restoring it would restore its runs. In that case
        the name becomes "NAME (2)", "NAME (3)" and so on.
        """
        with self.translate_errors():
            experiment = self._get_or_create_exact(name)
            numbers = count(2)
            while experiment.lifecycle_stage != "active":
                experiment = self._get_or_create_exact(f"{name} ({next(numbers)})")
        return experiment

    def log_run(
        self,
        experiment_id: str,
        name: str,
        *,
        params: Mapping[str, object],
        metrics: Mapping[str, float],
        tags: Mapping[str, str],
        files: ArtifactFiles,
        duration_seconds: float = 0,
        curves: Mapping[str, Mapping[int, float]] | None = None,
    ) -> str:
        """Write a run and return its id. Its status becomes FINISHED only when it is complete.

        A metric that is not finite is omitted, because MLflow would store a different number.
        A metric that has an entry in `curves` is logged with that entry's value at each step.
        """
        end_time = int(time.time() * 1000)  # in milliseconds, like every MLflow timestamp
        start_time = end_time - int(duration_seconds * 1000)
        with self.translate_errors(), tempfile.TemporaryDirectory() as directory:
            _write_files(Path(directory), files)
            try:
                run = self.client.create_run(experiment_id, start_time, _sanitize_keys(tags), name)
                run_id = run.info.run_id
                self.client.log_batch(
                    run_id,
                    metrics=_make_metric_entities(metrics, curves or {}, end_time),
                    params=_make_param_entities(params),
                    synchronous=True,
                )
                self.client.log_artifacts(run_id, directory)
                self.client.set_terminated(run_id)
            except BaseException as error:
                status = "FAILED" if isinstance(error, Exception) else "KILLED"
                with suppress(Exception):  # the store itself may have caused the error
                    self._terminate_incomplete_run(experiment_id, name, start_time, status)
                raise
        return run_id

    def set_tags(self, run_id: str, tags: Mapping[str, str]) -> None:
        with self.translate_errors():
            tag_entities = [entities.RunTag(key, value) for key, value in tags.items()]
            self.client.log_batch(run_id, tags=tag_entities, synchronous=True)

    def search_runs(
        self,
        filter_string: str = "",
        experiment_ids: Sequence[str] | None = None,
        page_size: int = 1000,
    ) -> Iterator[Run]:
        """Yield every finished run that matches an MLflow filter, the last to finish first."""
        conditions = ["attributes.status = 'FINISHED'"]
        if filter_string:
            conditions.append(filter_string)
        with self.translate_errors():
            if experiment_ids is None:
                experiments = _iterate_pages(self.client.search_experiments)
                experiment_ids = [experiment.experiment_id for experiment in experiments]
            if experiment_ids:
                yield from _iterate_pages(
                    self.client.search_runs,
                    experiment_ids=list(experiment_ids),
                    filter_string=" AND ".join(conditions),
                    max_results=page_size,
                    order_by=["attributes.end_time DESC"],
                )

    def read_artifact(self, run_id: str, artifact_path: str) -> bytes:
        with self.translate_errors(), tempfile.TemporaryDirectory() as directory:
            local_path = self.client.download_artifacts(run_id, artifact_path, directory)
            return Path(local_path).read_bytes()

    def _get_or_create_exact(self, name: str) -> Experiment:
        """Return the experiment with exactly this name, even if it is deleted."""
        experiment = self.client.get_experiment_by_name(name)
        if experiment is not None:
            return experiment
        artifact_root = None  # a server or an external database chooses its own
        tags = {}
        if self.database_path:
            artifact_root = database.get_artifact_root(self.database_path)
            tags[database.ARTIFACT_ROOT_TAG] = artifact_root
        try:
            self.client.create_experiment(name, artifact_root, tags)
        except MlflowException as error:
            if error.error_code != "RESOURCE_ALREADY_EXISTS":  # another process created it first
                raise
        return self.client.get_experiment_by_name(name)

    def _terminate_incomplete_run(
        self, experiment_id: str, name: str, start_time: int, status: str
    ) -> None:
        # The run is searched for, because Ctrl-C can arrive before `create_run` returns its id.
        filter_string = f"attributes.start_time = {start_time} AND attributes.status = 'RUNNING'"
        for run in self.client.search_runs([experiment_id], filter_string):
            if run.info.run_name == name:
                self.client.set_terminated(run.info.run_id, status)


def _find_root_cause(error: BaseException) -> BaseException:
    cause = error.__cause__ or error.__context__
    return error if cause is None else _find_root_cause(cause)


def _iterate_pages(search: Callable[..., Any], **query: object) -> Iterator[Any]:
    """Yield the items of every page of one of MLflow's search methods."""
    page = search(**query)
    yield from page
    while page.token:
        page = search(**query, page_token=page.token)
        yield from page


def _write_files(directory: Path, files: ArtifactFiles) -> None:
    for artifact_path, content in files.items():
        path = directory / artifact_path
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(content.encode() if isinstance(content, str) else content)


def _make_metric_entities(
    metrics: Mapping[str, float], curves: Mapping[str, Mapping[int, float]], timestamp: int
) -> list[entities.Metric]:
    histories = {
        name: curves.get(name, {0: value})
        for name, value in metrics.items()
        if math.isfinite(value)
    }
    return [
        entities.Metric(key, float(value), timestamp, step)
        for key, history in _sanitize_keys(histories).items()
        for step, value in history.items()
    ]


def _make_param_entities(params: Mapping[str, object]) -> list[entities.Param]:
    return [entities.Param(key, str(value)) for key, value in _sanitize_keys(params).items()]


def _sanitize_keys[Value](values: Mapping[str, Value]) -> dict[str, Value]:
    """Replace the keys with unique ones that MLflow accepts. One invalid key would fail a batch."""
    sanitized: dict[str, Value] = {}
    for key, value in values.items():
        normalized_key = unicodedata.normalize("NFC", key)
        valid_key = _INVALID_KEY_CHARACTER.sub("_", normalized_key)[:MAX_KEY_LENGTH]
        unique_key = valid_key
        numbers = count(2)
        while unique_key in sanitized:
            unique_key = f"{valid_key}_{next(numbers)}"
        sanitized[unique_key] = value
    return sanitized
