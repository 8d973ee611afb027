"""Running one job: evaluating its variant and rendering its artifacts."""

import time
from dataclasses import replace

from dtframe.evaluation.prepared_dataset import PreparedDataset
from dtframe.evaluation.scoring import evaluate
from dtframe.experiment.job import Job, JobFailure, JobOutcome
from dtframe.experiment.labels import format_params
from dtframe.tracking import tags
from dtframe.tracking.artifacts import (
    RunContext,
    get_model_artifact_path,
    prepare_plot_tasks,
    render_artifacts,
)
from dtframe.tracking.results import RunRecord
from dtframe.training.trainer import Trainer


def run_job(job: Job, prepared_dataset: PreparedDataset, n_jobs: int = 1) -> RunRecord:
    """Evaluate the job on `n_jobs` threads. Nothing is logged."""
    start_time = time.perf_counter()
    components = job.selection.components
    output = evaluate(prepared_dataset, components, job.strategy, seed=job.seed, n_jobs=n_jobs)

    params = format_params(job.config)
    for key, value in output.model.chosen_settings.items():
        params[f"chosen.{key}"] = value
    result = replace(
        output.result,
        name=job.name,
        params=params,
        variant=job.variant,
        fingerprint=job.fingerprint,
    )
    extra_tags = {tags.MODEL: get_model_artifact_path(output.model)}
    for component_key, provider in job.provenance.providers.items():
        extra_tags[f"{tags.PROVIDER}.{component_key}"] = provider

    context = RunContext(
        output=replace(output, result=result),
        trainer=make_trainer(job, prepared_dataset),
        config=job.config,
        plugin_sources=job.provenance.sources,
    )
    return RunRecord(
        result=result,
        files=render_artifacts(context),
        plot_tasks=prepare_plot_tasks(output),
        extra_tags=extra_tags,
        curves=output.curves,
        duration_seconds=time.perf_counter() - start_time,
    )


def try_run_job(job: Job, prepared_dataset: PreparedDataset, n_jobs: int = 1) -> JobOutcome:
    """Run a job of a sweep, in which an error must not stop the other jobs."""
    try:
        return run_job(job, prepared_dataset, n_jobs)
    except (Exception, SystemExit) as error:
        return JobFailure.from_error(job.name, error)


def make_trainer(job: Job, prepared_dataset: PreparedDataset) -> Trainer:
    return Trainer(
        prepared_dataset.dataset.table,
        job.selection.components,
        job.seed,
        encoded_columns=prepared_dataset.encoded_columns,
    )
