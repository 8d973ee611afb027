"""Evaluating one variant: fitting it on all rows and on every fold, and collecting its metrics."""

import time
from collections.abc import Iterator, Sequence
from contextlib import AbstractContextManager, nullcontext
from dataclasses import dataclass
from itertools import groupby

import numpy as np
from numba.core import event

from dtframe.evaluation.curves import Curves, compute_ensemble_curves
from dtframe.evaluation.fold_scores import RepeatScores, predict_training_rows, score_folds
from dtframe.evaluation.metrics import CostFunction, Predictions, compute_metrics
from dtframe.evaluation.prepared_dataset import PreparedDataset
from dtframe.evaluation.result import EvaluationResult
from dtframe.evaluation.strategies import (
    EvaluationStrategy,
    Fold,
    get_training_samples,
    hash_folds,
)
from dtframe.evaluation.structure_metrics import (
    ROOT_SHARE_PREFIX,
    StabilityAccumulator,
    compute_evenness,
    get_root_indicator,
    make_probe_values,
)
from dtframe.models.model import Model
from dtframe.plugin.components import Components
from dtframe.progress import report_stage
from dtframe.tabular.folds import make_cv_folds
from dtframe.tabular.table import Sample
from dtframe.tabular.weights import make_training_sample
from dtframe.training.budget import keep_first_model_on_interrupt
from dtframe.training.trainer import Trainer

# The entries of a model's report that are also metrics.
REPORT_METRICS = ("oob_score", "pseudo_r2", "proven_optimal", "message_bits", "gcv")


@dataclass(frozen=True)
class EvaluationOutput:
    """An evaluation's result, and the larger objects from which its artifacts are made."""

    result: EvaluationResult  # without a name, params or variant, which are the caller's
    model: Model  # fitted on all rows
    predictions: Predictions  # for the first repeat's test rows, or else for the training rows
    curves: Curves


@dataclass(frozen=True)
class _FittedRepeat:
    prepared_dataset: PreparedDataset
    trainer: Trainer
    folds: list[Fold]
    models: list[Model]  # one per fold
    seconds_per_row: float  # fitting time per training row


def evaluate(
    prepared_dataset: PreparedDataset,
    components: Components,
    strategy: EvaluationStrategy,
    *,
    seed: int = 0,
    n_jobs: int = 1,
) -> EvaluationOutput:
    """Fit `components` on all rows and on each fold of `strategy`, and score the models."""
    dataset = prepared_dataset.dataset
    table = dataset.table
    folds = strategy.make_folds(dataset, seed)
    trainer = Trainer(
        table,
        components,
        seed=seed,
        n_jobs=n_jobs,
        encoded_columns=prepared_dataset.encoded_columns,
    )

    # The model of all rows is grown in the same pass as the models of the first repeat.
    full_sample = table.make_sample()
    first_folds = [fold for fold in folds if fold.repeat_index == 0]
    samples = [full_sample, *get_training_samples(first_folds)]
    models, seconds_per_row = _fit_timed(trainer, samples)
    model = models[0]
    # A test file has no training sample of its own: the model of all rows is scored on it.
    first_models = models[1:] or [model]
    first_repeat = _FittedRepeat(
        prepared_dataset, trainer, first_folds, first_models, seconds_per_row
    )

    collector = _FoldCollector(trainer, len(folds), strategy.inner)
    with keep_first_model_on_interrupt([model]):
        for repeat in _fit_repeats(first_repeat, folds):
            collector.add_repeat(repeat)
    curves = collector.curves if folds else compute_ensemble_curves(prepared_dataset, [], [model])
    fold_metrics = collector.get_fold_metrics()

    target = table.schema.target
    training_predictions = predict_training_rows(prepared_dataset, model)
    training_metric = "accuracy" if target.classes else "r2"
    metrics = {
        **collector.compute_test_metrics(),
        f"train_{training_metric}": compute_metrics(target, training_predictions)[training_metric],
        **_compute_model_metrics(model),
        "fit_seconds": seconds_per_row * len(full_sample),
        **{name: model.report[name] for name in REPORT_METRICS if name in model.report},
        "stability": collector.compute_stability(),
        **_aggregate_fold_indicators(fold_metrics),
        **{name: curve[max(curve)] for name, curve in curves.items()},
    }
    result = EvaluationResult(
        name="",
        params={},
        metrics={name: float(value) for name, value in metrics.items() if np.isfinite(value)},
        fold_metrics=fold_metrics,
        task=target.task,
        evaluation_description=strategy.describe(dataset, folds),
        data_digest=dataset.digest,
        folds_digest=hash_folds(folds) if folds else None,
    )
    return EvaluationOutput(result, model, collector.predictions or training_predictions, curves)


def _fit_repeats(first_repeat: _FittedRepeat, folds: Sequence[Fold]) -> Iterator[_FittedRepeat]:
    """Fit one repeat at a time, so that the models of all repeats are never in memory together."""
    for repeat_index, fold_group in groupby(folds, lambda fold: fold.repeat_index):
        repeat_folds = list(fold_group)
        prepared_dataset = first_repeat.prepared_dataset
        trainer = first_repeat.trainer
        draw_seed = repeat_folds[0].draw_seed
        if draw_seed is not None:
            test_row_count = len(repeat_folds[0].test_rows)
            prepared_dataset = prepared_dataset.regenerate(draw_seed, test_row_count)
            table = prepared_dataset.dataset.table
            trainer = trainer.copy_with_changes(table=table, seed=draw_seed)
            samples = [table.make_sample()]
        elif repeat_index > 0:
            samples = get_training_samples(repeat_folds)
        else:
            yield first_repeat
            continue
        models, seconds_per_row = _fit_timed(trainer, samples)
        yield _FittedRepeat(prepared_dataset, trainer, repeat_folds, models, seconds_per_row)


def _fit_timed(trainer: Trainer, samples: list[Sample]) -> tuple[list[Model], float]:
    """Return a model per sample, and the seconds per training row, excluding compilation."""
    start_time = time.perf_counter()
    batch_size = 1
    if trainer.components.learner.uses_fixture("samples"):
        batch_size = trainer.get_trees_per_pass(max(map(len, samples)))

    models: list[Model] = []
    compilation_seconds: list[float] = []
    with event.install_timer("numba:compiler_lock", compilation_seconds.append):
        for start in range(0, len(samples), batch_size):
            stage: AbstractContextManager[None] = nullcontext()
            if batch_size < len(samples):
                stage = report_stage("Model", start, len(samples))
            with stage, keep_first_model_on_interrupt(models):
                models += trainer.fit_models(samples[start : start + batch_size])
    fit_seconds = max(0, time.perf_counter() - start_time - sum(compilation_seconds))
    return models, fit_seconds / sum(map(len, samples))


class _FoldCollector:
    """Scores each repeat as it is fitted, and keeps its metrics but not its models."""

    def __init__(self, trainer: Trainer, fold_count: int, inner_fold_count: int) -> None:
        self.predictions: Predictions | None = None  # of the first repeat
        self.curves: Curves = {}  # of the first repeat that has any
        self._cost_function = _get_cost_function(trainer)
        self._inner_fold_count = inner_fold_count
        self._fold_records: list[dict[str, float]] = []
        self._repeat_records: list[dict[str, float]] = []
        self._stability: StabilityAccumulator | None = None
        if fold_count > 1:
            output_count = trainer.table.schema.target.width
            self._stability = StabilityAccumulator(make_probe_values(trainer.table), output_count)

    def add_repeat(self, repeat: _FittedRepeat) -> None:
        prepared_dataset = repeat.prepared_dataset
        scores = score_folds(prepared_dataset, repeat.folds, repeat.models, self._cost_function)
        self._repeat_records.append(scores.pooled_metrics)
        if self.predictions is None:
            self.predictions = scores.predictions
        if not self.curves:
            self.curves = compute_ensemble_curves(prepared_dataset, repeat.folds, repeat.models)
        if self._stability is not None:
            self._stability.add_models(repeat.models)
        self._add_fold_records(repeat, scores)

    def get_fold_metrics(self) -> dict[str, np.ndarray]:
        columns = _to_columns(self._fold_records)
        for name, values in columns.items():
            if name.startswith(ROOT_SHARE_PREFIX):  # absent where the root has another column
                columns[name] = np.nan_to_num(values)
        return columns

    def compute_test_metrics(self) -> dict[str, float]:
        """Average the pooled metrics over the repeats."""
        columns = _to_columns(self._repeat_records)
        return {f"test_{name}": values.mean() for name, values in columns.items()}

    def compute_stability(self) -> float:
        return np.nan if self._stability is None else self._stability.compute_stability()

    def _add_fold_records(self, repeat: _FittedRepeat, scores: RepeatScores) -> None:
        fold_results = zip(repeat.folds, repeat.models, scores.fold_metrics, strict=True)
        for fold, model, test_metrics in fold_results:
            train_sample = fold.train_sample or repeat.trainer.table.make_sample()
            inner_metrics = _compute_inner_metrics(repeat, train_sample, self._inner_fold_count)
            record = {
                "repeat": fold.repeat_index,
                "fold": fold.fold_index,
                "n_train": len(train_sample),
                "n_test": len(fold.test_rows),
                **{f"test_{name}": value for name, value in test_metrics.items()},
                **_compute_model_metrics(model),
                "fit_seconds": repeat.seconds_per_row * len(train_sample),
                **get_root_indicator(model),
                **{f"inner_{name}": value for name, value in inner_metrics.items()},
            }
            self._fold_records.append(record)


def _compute_inner_metrics(
    repeat: _FittedRepeat, train_sample: Sample, fold_count: int
) -> dict[str, float]:
    """Cross-validate within one fold's training rows, for nested selection of a variant."""
    trainer = repeat.trainer
    splits = make_cv_folds(trainer.table, train_sample, fold_count, trainer.seed)
    if not splits:
        return {}
    folds = [
        Fold(0, fold_index, make_training_sample(trainer.table, train.rows), test.rows)
        for fold_index, (train, test) in enumerate(splits)
    ]
    models = trainer.fit_models(get_training_samples(folds))
    prepared_dataset = repeat.prepared_dataset.restrict_scoring(train_sample.rows)
    return score_folds(prepared_dataset, folds, models, _get_cost_function(trainer)).pooled_metrics


def _get_cost_function(trainer: Trainer) -> CostFunction | None:
    learner = trainer.components.learner
    if learner.options.cost is None:
        return None
    return learner.call_option(learner.options.cost, trainer.table)


def _compute_model_metrics(model: Model) -> dict[str, float]:
    metrics = model.compute_size_metrics() | compute_evenness(model)
    if "stopped" in model.report:
        metrics["cut_short"] = bool(model.report["stopped"])
    return metrics


def _aggregate_fold_indicators(fold_metrics: dict[str, np.ndarray]) -> dict[str, float]:
    """Compute each column's fraction of the roots, and the number of searches that ended early."""
    metrics = {
        name: values.mean()
        for name, values in fold_metrics.items()
        if name.startswith(ROOT_SHARE_PREFIX)
    }
    if "cut_short" in fold_metrics:
        metrics["folds_cut_short"] = fold_metrics["cut_short"].sum()
    return metrics


def _to_columns(records: list[dict[str, float]]) -> dict[str, np.ndarray]:
    """Transpose `records` into an array per key, with NaN where a record lacks the key."""
    names = dict.fromkeys(name for record in records for name in record)
    return {
        name: np.array([record.get(name, np.nan) for record in records], float) for name in names
    }
