"""The settings that do not affect a result: how jobs are executed and where they are logged."""

import os
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any

from dtframe.comparison.settings import ComparisonSettings
from dtframe.errors import UserError, make_unknown_name_error
from dtframe.evaluation.strategies import check_integer
from dtframe.experiment.config.keys import Settings
from dtframe.tracking.credentials import remove_credentials

MLFLOW_KEYS = ("tracking_uri", "experiment", "run_name", "log_row_data")
ALL_CORES = -1
MAX_JOBS = 1024


@dataclass(frozen=True)
class RunOptions:
    """The options that may differ between the runs of a sweep."""

    experiment_name: str | None  # None selects the default, which depends on the sweep's tables
    run_name: str | None
    log_row_data: bool | None  # None: only to a local store
    resume: bool

    @classmethod
    def from_settings(cls, settings: Settings) -> RunOptions:
        mlflow_settings = settings["mlflow"]
        if not isinstance(mlflow_settings, Mapping):
            raise UserError(f"mlflow must be a mapping of {', '.join(MLFLOW_KEYS)}.")
        for key in mlflow_settings:
            if key not in MLFLOW_KEYS:
                raise make_unknown_name_error("setting of mlflow", key, MLFLOW_KEYS)
        log_row_data = mlflow_settings["log_row_data"]
        if not isinstance(log_row_data, bool | None):
            raise UserError(
                f"mlflow.log_row_data must be true, false or null, not {log_row_data!r}."
            )
        resume = settings["resume"]
        if not isinstance(resume, bool):
            raise UserError(f"resume must be true or false, not {resume!r}.")
        experiment_name = (
            _get_name(mlflow_settings, "experiment")
            or os.environ.get("MLFLOW_EXPERIMENT_NAME")
            or settings["experiment"]
        )
        return cls(experiment_name, _get_name(mlflow_settings, "run_name"), log_row_data, resume)


@dataclass(frozen=True)
class SweepOptions:
    """The options that have one value for all runs of a command."""

    tracking_uri: str | None = None
    scheduler: str | None = None  # the address of a Dask scheduler
    n_jobs: int = ALL_CORES
    comparison: ComparisonSettings = field(default_factory=ComparisonSettings)

    @classmethod
    def from_settings(cls, settings: Settings) -> SweepOptions:
        n_jobs = ALL_CORES if settings["n_jobs"] is None else settings["n_jobs"]
        if n_jobs != ALL_CORES:
            check_integer("n_jobs", n_jobs, 1, MAX_JOBS)
        return cls(
            tracking_uri=settings["mlflow"]["tracking_uri"],
            scheduler=settings["scheduler"],
            n_jobs=n_jobs,
            comparison=ComparisonSettings.from_config(settings["compare"]),
        )

    def check_equal(self, other: SweepOptions) -> None:
        """Raise a UserError that names the first key whose value differs in `other`."""
        other_values = other._get_values_by_key()
        for key, value in self._get_values_by_key().items():
            if value != other_values[key]:
                both_values = remove_credentials(f"{value!r} and {other_values[key]!r}")
                raise UserError(
                    f"{key} is the same for a whole sweep, but its runs resolve it to "
                    f"{both_values}. Give it one value on the command line, or run separate "
                    "commands."
                )

    def _get_values_by_key(self) -> dict[str, Any]:
        return {
            "mlflow.tracking_uri": self.tracking_uri,
            "scheduler": self.scheduler,
            "n_jobs": self.n_jobs,
            **{f"compare.{key}": value for key, value in vars(self.comparison).items()},
        }


def _get_name(mlflow_settings: Mapping[str, Any], key: str) -> str | None:
    value = mlflow_settings[key]
    if isinstance(value, dict | list):
        raise UserError(
            f"mlflow.{key} must be a name, not a {type(value).__name__}. "
            "Interpolate a single value, as in ${data.name} or ${criterion.name}."
        )
    return None if value is None else str(value)
