"""A job, which is one planned run that can be sent to any process, and its possible outcomes."""

import traceback
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import Any

from dtframe.errors import NotApplicable, UserError
from dtframe.evaluation.strategies import EvaluationStrategy
from dtframe.experiment.config.keys import Settings
from dtframe.experiment.config.options import RunOptions
from dtframe.experiment.provenance import Provenance
from dtframe.plugin.components import Components
from dtframe.plugin.resolution import resolve
from dtframe.tabular.schema import Task
lazy from dtframe.tracking.results import RunRecord

type JobOutcome = RunRecord | JobFailure
type FinishedJob = tuple[Job, JobOutcome]
# What an executor provides. A batch holds the jobs that have finished since the previous batch.
type FinishedBatches = Iterator[list[FinishedJob]]


@dataclass(frozen=True)
class ComponentSelection:
    """The arguments of `resolve`, and its result, which each process computes at most once."""

    task: Task
    configs: Settings

    @cached_property
    def components(self) -> Components:
        return resolve(self.task, **self.configs)

    def __reduce__(self) -> tuple[Any, ...]:
        # Components refer to plugin functions, which a worker may not have loaded yet.
        return ComponentSelection, (self.task, self.configs)


@dataclass(frozen=True)
class Job:
    """One run, validated and named."""

    name: str  # such as "tsallis q=1.5 on iris"
    variant: str  # such as "tsallis q=1.5"
    dataset_key: str  # its key in `Plan.datasets`
    selection: ComponentSelection
    strategy: EvaluationStrategy
    seed: int
    config: Settings  # every setting that affects the result, with unset components resolved
    provenance: Provenance
    fingerprint: str  # a hash of the config, the data and the provenance
    options: RunOptions


@dataclass(frozen=True)
class JobFailure:
    """A run that produced no result."""

    name: str
    reason: str
    skipped: bool = False  # a component does not apply to the table, which a sweep tolerates

    @classmethod
    def from_error(cls, name: str, error: BaseException) -> JobFailure:
        if isinstance(error, UserError):
            return cls(name, str(error), skipped=isinstance(error, NotApplicable))
        frame = traceback.extract_tb(error.__traceback__)[-1]
        return cls(name, f"{error!r} in {frame.filename}, line {frame.lineno}")
