"""Comparisons of logged runs: selecting the runs, and logging the summary run."""

from collections.abc import Iterator, Sequence

lazy from mlflow.entities import Run
lazy from mlflow.exceptions import MlflowException
lazy from mlflow.utils.search_utils import SearchUtils

from dtframe.comparison.ranking import rank_variants
from dtframe.comparison.reports.text_tables import escape_markdown
from dtframe.comparison.result import Comparison
from dtframe.comparison.settings import ComparisonSettings
from dtframe.errors import UserError, make_unknown_name_error
from dtframe.evaluation.result import EvaluationResult
from dtframe.tracking import tags
from dtframe.tracking.store import TrackingStore

DESCRIPTION_TAG = "mlflow.note.content"
MAX_DESCRIPTION_LENGTH = 4000
MAX_RUN_NAME_LENGTH = 200
DIAGRAM_FILE_NAMES = ("tree.svg", "model.svg")


def compare_runs(
    store: TrackingStore, results: Sequence[EvaluationResult], settings: ComparisonSettings
) -> Comparison:
    """Compare `results`; the report reads their diagrams from `store`."""

    def load_diagram(result: EvaluationResult) -> str | None:
        with store.translate_errors():
            paths = {artifact.path for artifact in store.client.list_artifacts(result.run_id)}
        for file_name in DIAGRAM_FILE_NAMES:
            if file_name in paths:
                return store.read_artifact(result.run_id, file_name).decode()
        return None

    return Comparison(rank_variants(results, settings), load_diagram)


def log_summary(
    store: TrackingStore, experiment_id: str, comparison: Comparison, sweep_id: str | None
) -> str:
    """Log a run without params or metrics, which MLflow's charts ignore, and return its id."""
    scopes = " and ".join(ranking.scope for ranking in comparison.rankings)
    run_tags = {
        tags.SUMMARY: "true",
        DESCRIPTION_TAG: escape_markdown(comparison.verdict)[:MAX_DESCRIPTION_LENGTH],
    }
    if sweep_id:
        run_tags[tags.SWEEP] = sweep_id
    return store.log_run(
        experiment_id,
        f"summary of {scopes}"[:MAX_RUN_NAME_LENGTH],
        params={},
        metrics={},
        tags=run_tags,
        files=comparison.render_files(),
    )


def get_experiment_name(store: TrackingStore, experiment_id: str) -> str:
    with store.translate_errors():
        return store.client.get_experiment(experiment_id).name


def select_runs(
    store: TrackingStore, sweep_ids: Sequence[str], experiments: Sequence[str], filter_string: str
) -> list[Run]:
    """Return the finished runs that meet every condition, newest first.

    With no condition, return the newest run's sweep; or its experiment, if it is a single run.
    """
    experiment_ids = [_find_experiment_id(store, name) for name in experiments] or None
    _validate_filter(filter_string)
    if sweep_ids:
        resolved_ids = dict.fromkeys(
            _find_latest_sweep_id(store, experiment_ids) if sweep_id == "latest" else sweep_id
            for sweep_id in sweep_ids
        )
        runs = []
        for sweep_id in resolved_ids:
            runs += _find_sweep_runs(store, sweep_id, experiment_ids, filter_string)
        return sorted(runs, key=lambda run: -run.info.end_time)

    if not experiment_ids and not filter_string:
        newest_run = _find_newest_run(store)
        if newest_sweep_id := newest_run.data.tags.get(tags.SWEEP):
            runs = _find_sweep_runs(store, newest_sweep_id, None, "")
            if len(runs) > 1:
                return runs
        experiment_ids = [newest_run.info.experiment_id]
    runs = list(_skip_summaries(store.search_runs(filter_string, experiment_ids)))
    if not runs:
        raise UserError(f"No finished run in {store} matches. See the runs with: dtframe ui")
    return runs


def _skip_summaries(runs: Iterator[Run]) -> Iterator[Run]:
    return (run for run in runs if tags.SUMMARY not in run.data.tags)


def _find_newest_run(store: TrackingStore) -> Run:
    for run in _skip_summaries(store.search_runs(page_size=5)):
        return run
    raise UserError(f"There are no finished runs in {store}. Make some with: dtframe run -m")


def _find_latest_sweep_id(store: TrackingStore, experiment_ids: list[str] | None) -> str:
    """Search the summary runs, because a single run has a sweep tag too."""
    filter_string = f"tags.`{tags.SUMMARY}` = 'true' AND tags.`{tags.SWEEP}` LIKE '%'"
    for run in store.search_runs(filter_string, experiment_ids, page_size=1):
        return run.data.tags[tags.SWEEP]
    raise UserError(f"No sweep in {store} has finished. Give a sweep id, or use --experiment.")


def _find_sweep_runs(
    store: TrackingStore, sweep_id: str, experiment_ids: list[str] | None, filter_string: str
) -> list[Run]:
    if "'" not in sweep_id:  # MLflow's filter syntax cannot escape a quote, and no id has one
        conditions = filter(None, [f"tags.`{tags.SWEEP}` = '{sweep_id}'", filter_string])
        runs = store.search_runs(" AND ".join(conditions), experiment_ids)
        if matching_runs := list(_skip_summaries(runs)):
            return matching_runs
    raise UserError(
        f"No finished run of a sweep {sweep_id!r} matches. A sweep prints its id when it finishes, "
        f"and its runs have it as the tag {tags.SWEEP}."
    )


def _find_experiment_id(store: TrackingStore, name_or_id: str) -> str:
    with store.translate_errors():
        experiment = store.client.get_experiment_by_name(name_or_id)
        if experiment and experiment.lifecycle_stage == "active":
            return experiment.experiment_id
        experiments = store.client.search_experiments()
    names_by_id = {experiment.experiment_id: experiment.name for experiment in experiments}
    if name_or_id not in names_by_id:
        raise make_unknown_name_error("experiment", name_or_id, names_by_id.values())
    return name_or_id


def _validate_filter(filter_string: str) -> None:
    try:
        SearchUtils.parse_search_filter(filter_string)
    except MlflowException as error:
        raise UserError(
            f"The filter {filter_string!r} cannot be parsed. A valid example is "
            "\"params.pruner = 'none' AND metrics.n_leaves < 20\"."
        ) from error
