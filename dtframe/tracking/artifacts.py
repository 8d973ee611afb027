"""The artifacts of a run. To add one, write a function and list it in `ARTIFACT_WRITERS`."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Any

import yaml

from dtframe.evaluation.scoring import EvaluationOutput
from dtframe.export.svg import to_svg
from dtframe.export.text import to_text
from dtframe.models.model import Model
from dtframe.models.tree.tree import Tree
from dtframe.plotting.background import PlotTask
from dtframe.serialization.saved_format import to_json
from dtframe.tracking import csv_artifacts, figures
from dtframe.tracking.results import FOLDS_ARTIFACT
from dtframe.tracking.store import ArtifactFiles
from dtframe.training.trainer import Trainer

# The MLmodel file of every logged run names this module, so it must not move.
PYFUNC_LOADER_MODULE = "dtframe.experiment.pyfunc"
PYFUNC_DATA_FILE = "model.json"


@dataclass(frozen=True)
class RunContext:
    """The inputs of the artifact writers."""

    output: EvaluationOutput
    trainer: Trainer  # for the table and components from which `output.model` was fitted
    config: Mapping[str, Any]  # the resolved settings
    plugin_sources: Mapping[str, bytes]  # by path within `plugins/`


def render_artifacts(context: RunContext) -> dict[str, str | bytes]:
    files: dict[str, str | bytes] = {}
    for write_artifacts in ARTIFACT_WRITERS:
        files.update(write_artifacts(context))
    return files


def prepare_plot_tasks(output: EvaluationOutput) -> dict[str, PlotTask]:
    """Compute the plots' data. They are rendered later, so that jobs need no matplotlib."""
    description = output.result.evaluation_description if output.result.fold_metrics else None
    return figures.prepare_plots(output.model, output.predictions, description)


def get_model_artifact_path(model: Model, extension: str = "json") -> str:
    stem = "tree" if isinstance(model, Tree) else "model"
    return f"{stem}.{extension}"


def _write_saved_model(context: RunContext) -> ArtifactFiles:
    """Write the saved JSON twice: on its own, and as an MLflow model without a pickle.

    The MLflow model follows MLflow's documented format, because MLflow's own writer takes longer
    than a small run. It names no environment: it is loaded wherever dtframe is installed.
    """
    model = context.output.model
    model_json = to_json(model)
    flavor = {"loader_module": PYFUNC_LOADER_MODULE, "data": PYFUNC_DATA_FILE}
    return {
        get_model_artifact_path(model): model_json,
        "model/MLmodel": yaml.safe_dump({"flavors": {"python_function": flavor}}),
        f"model/{PYFUNC_DATA_FILE}": model_json,
    }


def _write_text_and_diagram(context: RunContext) -> ArtifactFiles:
    model = context.output.model
    return {
        get_model_artifact_path(model, "txt"): to_text(model),
        get_model_artifact_path(model, "svg"): to_svg(model),
    }


def _write_explorer(context: RunContext) -> ArtifactFiles:
    return figures.render_explorer(context.output.model, context.trainer)


def _write_config(context: RunContext) -> ArtifactFiles:
    return {"config.yaml": yaml.safe_dump(context.config, allow_unicode=True, sort_keys=False)}


def _write_plugin_sources(context: RunContext) -> ArtifactFiles:
    return {f"plugins/{path}": source for path, source in context.plugin_sources.items()}


def _write_fold_metrics(context: RunContext) -> ArtifactFiles:
    fold_metrics = context.output.result.fold_metrics
    if not fold_metrics:
        return {}
    return {FOLDS_ARTIFACT: csv_artifacts.format_fold_metrics(fold_metrics)}


def _write_prediction_errors(context: RunContext) -> ArtifactFiles:
    target = context.trainer.table.schema.target
    predictions = context.output.predictions
    if target.classes:
        return {"confusion.csv": csv_artifacts.format_confusion_matrix(target, predictions)}
    return {"residuals.csv": csv_artifacts.format_residuals(target, predictions)}


def _write_importances(context: RunContext) -> ArtifactFiles:
    model = context.output.model
    content = csv_artifacts.format_importances(model.schema, model.compute_importances())
    return {"importances.csv": content}


ARTIFACT_WRITERS: tuple[Callable[[RunContext], ArtifactFiles], ...] = (
    _write_saved_model,
    _write_text_and_diagram,
    _write_explorer,
    _write_config,
    _write_plugin_sources,
    _write_fold_metrics,
    _write_prediction_errors,
    _write_importances,
)
