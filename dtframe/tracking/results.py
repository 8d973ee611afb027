"""Writing evaluation results as MLflow runs, and reading them back."""

import csv
import io
from collections import defaultdict
from dataclasses import dataclass

import numpy as np

from dtframe.evaluation.curves import Curves
from dtframe.evaluation.result import EvaluationResult
from dtframe.plotting.background import PlotTask
from dtframe.tracking import tags
from dtframe.tracking.store import ArtifactFiles, Run, TrackingStore

FOLDS_ARTIFACT = "folds.csv"
TAGS_BY_FIELD = {
    "variant": tags.VARIANT,
    "sweep_id": tags.SWEEP,
    "task": tags.TASK,
    "evaluation_description": tags.EVALUATION,
    "data_digest": tags.DATA_DIGEST,
    "folds_digest": tags.FOLDS_DIGEST,
    "fingerprint": tags.FINGERPRINT,
}


@dataclass(frozen=True)
class RunRecord:
    """Everything that is logged for one run, as plain data that a worker process can return."""

    result: EvaluationResult
    files: ArtifactFiles
    plot_tasks: dict[str, PlotTask]  # by artifact path; rendered into `files` before logging
    extra_tags: dict[str, str]  # those that are not fields of `result`
    curves: Curves
    duration_seconds: float


def log_record(store: TrackingStore, experiment_id: str, run_name: str, record: RunRecord) -> str:
    """Write `record` as a new run, and return the run's id."""
    result = record.result
    field_values = {tag: getattr(result, field_name) for field_name, tag in TAGS_BY_FIELD.items()}
    result_tags = {tag: value for tag, value in field_values.items() if value is not None}
    return store.log_run(
        experiment_id,
        run_name,
        params=result.params,
        metrics=result.metrics,
        tags=result_tags | record.extra_tags,
        files=record.files,
        duration_seconds=record.duration_seconds,
        curves=record.curves,
    )


def read_result(store: TrackingStore, run: Run) -> EvaluationResult:
    """Read the result of any run, including one that another program logged."""
    run_id = run.info.run_id
    run_tags = run.data.tags
    return EvaluationResult(
        name=run.info.run_name,
        params=run.data.params,
        metrics=run.data.metrics,
        fold_metrics=_read_fold_metrics(store, run_id) if tags.FOLDS_DIGEST in run_tags else {},
        run_id=run_id,
        **{field_name: run_tags.get(tag) for field_name, tag in TAGS_BY_FIELD.items()},
    )


class FinishedRunIndex:
    """The finished runs of one experiment by fingerprint, from which a sweep resumes."""

    def __init__(self, store: TrackingStore, experiment_id: str) -> None:
        self._runs_by_fingerprint: dict[str | None, list[Run]] = defaultdict(list)
        for run in store.search_runs(experiment_ids=[experiment_id]):
            self._runs_by_fingerprint[run.data.tags.get(tags.FINGERPRINT)].append(run)

    def pop_run(self, fingerprint: str, needs_row_data: bool) -> Run | None:
        """Remove and return the newest run that has `fingerprint` and the required artifacts."""
        runs = self._runs_by_fingerprint[fingerprint]
        for index, run in enumerate(runs):
            if not (needs_row_data and tags.OMITTED_ARTIFACTS in run.data.tags):
                return runs.pop(index)
        return None


def _read_fold_metrics(store: TrackingStore, run_id: str) -> dict[str, np.ndarray]:
    text = store.read_artifact(run_id, FOLDS_ARTIFACT).decode()
    columns = zip(*csv.reader(io.StringIO(text)), strict=True)
    return {name: np.array([float(cell or "nan") for cell in cells]) for name, *cells in columns}
