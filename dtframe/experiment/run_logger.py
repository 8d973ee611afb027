"""Recording the runs of one command in a tracking store, each in its job's experiment."""

from collections import defaultdict
from dataclasses import replace

from dtframe.evaluation.result import EvaluationResult
from dtframe.experiment.job import Job
from dtframe.experiment.plan import Plan
from dtframe.tracking import tags
from dtframe.tracking.credentials import remove_credentials
from dtframe.tracking.privacy import get_omitted_artifacts, withhold_private_data
from dtframe.tracking.results import FinishedRunIndex, RunRecord, log_record, read_result
from dtframe.tracking.store import Experiment, TrackingStore
from dtframe.tracking.ui_links import save_view

MULTI_TABLE_EXPERIMENT = "several tables"


class RunLogger:
    """Adds runs to a sweep, by logging new ones or by reusing finished ones."""

    def __init__(self, store: TrackingStore, plan: Plan, sweep_id: str) -> None:
        self.experiments_by_run_id: dict[str, Experiment] = {}
        self.omitted_artifacts: set[str] = set()  # the per-row artifacts that any run lacks
        self._store = store
        self._sweep_id = sweep_id
        self._is_sweep = plan.is_sweep
        self._experiments_by_name: dict[str, Experiment] = {}
        self._finished_runs: dict[str, FinishedRunIndex] = {}  # by experiment id
        self._experiment_ids_with_view: set[str] = set()
        # By `RunOptions.experiment_name`.
        self._table_names: dict[str | None, set[str]] = defaultdict(set)
        for job in plan.jobs:
            table_name = plan.datasets[job.dataset_key].dataset.name
            self._table_names[job.options.experiment_name].add(table_name)

    def log_run(self, job: Job, record: RunRecord) -> EvaluationResult:
        """Log a new run, and return its result with the run id and the sweep id."""
        if not self._allows_row_data(job):
            record = withhold_private_data(record)
        result = replace(record.result, sweep_id=self._sweep_id)
        run_id = log_record(
            self._store,
            self._get_experiment(job).experiment_id,
            self._get_run_name(job),
            replace(record, result=result),
        )
        result = replace(result, run_id=run_id)
        self._register_run(job, result, record.extra_tags)
        return result

    def resume_run(self, job: Job) -> EvaluationResult | None:
        """Move a finished run with the job's fingerprint into this sweep, if there is one."""
        experiment_id = self._get_experiment(job).experiment_id
        if experiment_id not in self._finished_runs:
            self._finished_runs[experiment_id] = FinishedRunIndex(self._store, experiment_id)
        finished_runs = self._finished_runs[experiment_id]
        run = finished_runs.pop_run(job.fingerprint, needs_row_data=self._allows_row_data(job))
        if run is None:
            return None

        result = read_result(self._store, run)
        result = replace(result, name=job.name, variant=job.variant, sweep_id=self._sweep_id)
        new_tags = {tags.SWEEP: self._sweep_id, tags.VARIANT: job.variant}
        if job.options.run_name:
            new_tags[tags.RUN_NAME] = self._get_run_name(job)
        self._store.set_tags(result.run_id, new_tags)
        self._register_run(job, result, run.data.tags)
        return result

    def _register_run(self, job: Job, result: EvaluationResult, run_tags: dict[str, str]) -> None:
        """Remember a run. The first run in each experiment determines the columns of its view."""
        experiment = self._get_experiment(job)
        self.experiments_by_run_id[result.run_id] = experiment
        self.omitted_artifacts.update(get_omitted_artifacts(run_tags))
        if experiment.experiment_id not in self._experiment_ids_with_view:
            self._experiment_ids_with_view.add(experiment.experiment_id)
            table_names = self._table_names[job.options.experiment_name]
            save_view(self._store, experiment, result, show_data=len(table_names) > 1)

    def _allows_row_data(self, job: Job) -> bool:
        if job.options.log_row_data is None:
            return self._store.is_local(self._get_experiment(job))
        return job.options.log_row_data

    def _get_run_name(self, job: Job) -> str:
        name = remove_credentials(job.options.run_name or job.name)
        if self._is_sweep and name != job.name:
            return f"{name}: {job.name}"
        return name

    def _get_experiment(self, job: Job) -> Experiment:
        name = job.options.experiment_name
        if not name:
            # By default an experiment holds one table, so that its runs can be sorted by score.
            table_names = self._table_names[name]
            name = next(iter(table_names)) if len(table_names) == 1 else MULTI_TABLE_EXPERIMENT
        if name not in self._experiments_by_name:
            self._experiments_by_name[name] = self._store.get_or_create_experiment(name)
        return self._experiments_by_name[name]
