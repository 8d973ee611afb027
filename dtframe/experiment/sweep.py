"""Executing a plan of one job or many, and logging each run as it finishes."""

import os
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import AbstractContextManager, nullcontext
from dataclasses import replace

from dtframe.engine.threads import resolve_thread_count
from dtframe.evaluation.result import EvaluationResult
from dtframe.experiment.job import FinishedBatches, FinishedJob, Job, JobFailure, JobOutcome
from dtframe.experiment.plan import Plan
from dtframe.experiment.run_logger import RunLogger
from dtframe.plotting.background import PendingPlots, start_render_process, submit_plots
from dtframe.progress import report_progress
from dtframe.tracking.results import RunRecord
from dtframe.tracking.store import Experiment, TrackingStore
lazy from dtframe.experiment.executors.dask_cluster import execute_on_cluster
lazy from dtframe.experiment.executors.local import execute_locally
lazy from dtframe.experiment.job_runner import run_job


class Sweep:
    """The execution of a plan, and its outcomes so far."""

    def __init__(self, plan: Plan) -> None:
        self.plan = plan
        self.id = f"{time.strftime('%Y%m%d-%H%M%S')}-{os.urandom(2).hex()}"
        self.store = TrackingStore(plan.options.tracking_uri)
        self.results: list[EvaluationResult] = []  # in the plan's order, once `run` has returned
        self.failures = list(plan.failures)
        self.resumed_count = 0  # the number of results that were read from the store
        self._logger = RunLogger(self.store, plan, self.id)

    @property
    def omitted_artifacts(self) -> list[str]:
        """The paths of the per-row artifacts that were withheld from any run."""
        return sorted(self._logger.omitted_artifacts)

    def run(self, on_outcome: Callable[[JobOutcome], None]) -> None:
        """Execute and log the jobs. `on_outcome` is called for each job that is not resumed."""
        pending_jobs = self._resume_jobs()
        with self._start_executor(pending_jobs) as batches:
            # Opening the store takes seconds, during which the other processes start and work.
            if self.plan.options.n_jobs != 1:
                start_render_process()
            report_progress("Opening the store", 0, 0)
            self.store.check_writable()
            report_progress("Fitting", 0, 0)
            for job, outcome in _render_plots(batches):
                if isinstance(outcome, JobFailure):
                    self.failures.append(outcome)
                else:
                    self.results.append(self._logger.log_run(job, outcome))
                on_outcome(outcome)

        job_indices = {job.name: index for index, job in enumerate(self.plan.jobs)}
        self.results.sort(key=lambda result: job_indices[result.name])
        # The runs that failed during planning have no job, and stay first.
        self.failures.sort(key=lambda failure: job_indices.get(failure.name, -1))

    def group_results(self) -> list[tuple[Experiment, list[EvaluationResult]]]:
        """Return each experiment that holds runs of this sweep, with the results of those runs."""
        groups: dict[str, tuple[Experiment, list[EvaluationResult]]] = {}
        for result in self.results:
            experiment = self._logger.experiments_by_run_id[result.run_id]
            _, results = groups.setdefault(experiment.experiment_id, (experiment, []))
            results.append(result)
        return list(groups.values())

    def _resume_jobs(self) -> list[Job]:
        """Reuse a finished run for each job that allows it, and return the remaining jobs."""
        pending_jobs = []
        for job in self.plan.jobs:
            result = self._logger.resume_run(job) if job.options.resume else None
            if result is None:
                pending_jobs.append(job)
            else:
                self.results.append(result)
                self.resumed_count += 1
        return pending_jobs

    def _start_executor(self, jobs: Sequence[Job]) -> AbstractContextManager[FinishedBatches]:
        options = self.plan.options
        datasets = self.plan.datasets
        if options.scheduler and jobs:
            return execute_on_cluster(jobs, datasets, options.scheduler)
        core_count = resolve_thread_count(options.n_jobs)
        if self.plan.is_sweep:
            return execute_locally(jobs, datasets, core_count)
        # A single run executes in this process, and its errors propagate.
        batches: FinishedBatches = (
            [(job, run_job(job, datasets[job.dataset_key], core_count))] for job in jobs
        )
        return nullcontext(batches)


def _render_plots(batches: FinishedBatches) -> Iterator[FinishedJob]:
    """Yield each finished job with its plots added to its files.

    All plots of a batch are queued first, so that they are rendered while earlier runs are logged.
    """
    for batch in batches:
        pending_plots = {
            index: submit_plots(outcome.plot_tasks)
            for index, (_, outcome) in enumerate(batch)
            if isinstance(outcome, RunRecord)
        }
        for index, (job, outcome) in enumerate(batch):
            if isinstance(outcome, RunRecord):
                outcome = _add_plots(outcome, pending_plots[index])
            yield job, outcome


def _add_plots(record: RunRecord, pending_plots: PendingPlots) -> JobOutcome:
    try:
        plots = pending_plots.result()
    except Exception as error:  # like any other error of a job, it must not stop a sweep
        return JobFailure.from_error(record.result.name, error)
    return replace(record, files={**record.files, **plots}, plot_tasks={})
