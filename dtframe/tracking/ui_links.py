"""Links into the MLflow UI, and the saved view that selects the columns of its runs table.

Without the view and `workflowType`, an experiment opens on an empty page. Both are internal to
MLflow, so a test in a real browser guards them.
"""

import json
from collections.abc import Mapping

from dtframe.tracking import tags
from dtframe.tracking.store import Experiment, TrackingStore
lazy from dtframe.evaluation.result import EvaluationResult, is_lower_better

DEFAULT_UI_URL = "http://127.0.0.1:5000"  # where `mlflow ui` listens by default
VIEW_NAME = "dtframe"
VIEW_TAG = f"mlflow.sharedViewState.{VIEW_NAME}"
FIRST_COLUMN_WIDTH = 160  # pixels


def save_view(
    store: TrackingStore, experiment: Experiment, result: EvaluationResult, show_data: bool
) -> None:
    """Save a view with the columns that suit runs like `result`, sorted by the primary metric."""
    primary_metric = result.primary_metric
    test_metrics = [name for name in result.metrics if name.startswith("test_")]
    metrics = dict.fromkeys([primary_metric, "n_leaves", *test_metrics, "depth", "fit_seconds"])
    columns = ["params.`criterion`"]
    if show_data:
        columns.append("params.`data`")
    columns += [f"metrics.`{name}`" for name in metrics]
    columns += ["params.`pruner`", "params.`learner`"]
    state = {
        "selectedColumns": columns,
        "columnOrder": columns,
        "columnWidths": {columns[0]: FIRST_COLUMN_WIDTH},
        "orderByKey": f"metrics.`{primary_metric}`",
        "orderByAsc": is_lower_better(primary_metric),
    }
    view = {"name": VIEW_NAME, "createdAt": experiment.creation_time, "state": json.dumps(state)}
    tag_value = json.dumps(view)
    if experiment.tags.get(VIEW_TAG) != tag_value:
        with store.translate_errors():
            store.client.set_experiment_tag(experiment.experiment_id, VIEW_TAG, tag_value)


def get_ui_url(store: TrackingStore) -> str:
    """Return the URL at which the store's UI is served, or will be once it is started."""
    return str(store).rstrip("/") if store.is_server else DEFAULT_UI_URL


def make_runs_url(ui_url: str, experiment_id: str) -> str:
    query = f"workflowType=machine_learning&viewStateShareKey={VIEW_NAME}"
    return f"{ui_url}/#/experiments/{experiment_id}/runs?{query}"


def make_latest_runs_url(store: TrackingStore, ui_url: str) -> str:
    """Link to the experiment that dtframe last logged to or, without one, to the start page."""
    runs = store.search_runs(f"tags.`{tags.SWEEP}` LIKE '%'", page_size=1)
    latest_run = next(runs, None)
    return make_runs_url(ui_url, latest_run.info.experiment_id) if latest_run else ui_url


def make_artifact_url(ui_url: str, experiment_id: str, run_id: str, artifact_path: str) -> str:
    page_url = f"{ui_url}/#/experiments/{experiment_id}/runs/{run_id}/artifacts/{artifact_path}"
    return f"{page_url}?workflowType=machine_learning"


def format_links(urls_by_name: Mapping[str, str]) -> str:
    """Format one URL per line, each after its experiment's name if there are several."""
    if len(urls_by_name) > 1:
        return "\n".join(f"{name}: {url}" for name, url in urls_by_name.items())
    return "\n".join(urls_by_name.values())
