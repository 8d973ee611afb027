"""Preparing a logged run again, for commands that need its rows as well as its model."""

import tempfile
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from dtframe.errors import UserError
from dtframe.evaluation.prepared_dataset import PreparedDataset
from dtframe.evaluation.strategies import get_training_samples
from dtframe.experiment.config.expansion import expand_overrides
from dtframe.experiment.job import Job
from dtframe.experiment.job_runner import make_trainer
from dtframe.experiment.plan import make_plan
from dtframe.models.model import Model
from dtframe.serialization.saved_format import from_json
from dtframe.tabular.table import Table
from dtframe.tracking import tags
from dtframe.tracking.model_lookup import find_run
from dtframe.tracking.store import TrackingStore
from dtframe.training.trainer import Trainer


@dataclass(frozen=True)
class PreparedJob:
    """A job together with its dataset."""

    job: Job
    prepared_dataset: PreparedDataset

    @property
    def trainer(self) -> Trainer:
        return make_trainer(self.job, self.prepared_dataset)

    def fit_test_models(self, model: Model) -> tuple[list[tuple[Model, Table]], str]:
        """Return the first repeat's models, each with its test rows, and a caption for them.

        `model` is the model of all rows. It is returned with the test file if there is one, and
        with the training rows if the strategy holds out none of the table's rows.
        """
        dataset = self.prepared_dataset.dataset
        strategy = self.job.strategy
        all_folds = strategy.make_folds(dataset, self.job.seed)
        folds = [fold for fold in all_folds if fold.repeat_index == 0]
        if not folds or folds[0].draw_seed is not None:
            training_table = replace(dataset.table, weights=self.prepared_dataset.scoring_weights)
            return [(model, training_table)], "On the training rows."

        caption = f"On {strategy.describe(dataset, folds)}."
        table, weights = self.prepared_dataset.get_test_data(folds)
        if folds[0].train_sample is None:
            return [(model, replace(table, weights=weights))], caption
        models = self.trainer.fit_models(get_training_samples(folds))
        test_tables = [
            Table(table.schema, table.values[rows], table.y[rows], weights[rows])
            for rows in (fold.test_rows for fold in folds)
        ]
        return list(zip(models, test_tables, strict=True)), caption


def prepare_jobs(overrides: Sequence[str]) -> list[PreparedJob]:
    """Prepare the jobs that `dtframe run -m` would run. They must all use one table."""
    plan = make_plan(expand_overrides(overrides, multirun=True))
    if plan.failures:
        raise UserError(plan.failures[0].reason)
    if len(plan.datasets) > 1:
        raise UserError("These settings name several tables. Name one.")
    return [PreparedJob(job, plan.datasets[job.dataset_key]) for job in plan.jobs]


def load_run(id_prefix: str, overrides: Sequence[str] = ()) -> tuple[Model, list[PreparedJob]]:
    """Return a logged run's model, and the jobs that its config gives with `overrides` applied."""
    store = TrackingStore(create=False)
    run = find_run(store, id_prefix)
    run_id = run.info.run_id
    model = from_json(store.read_artifact(run_id, run.data.tags[tags.MODEL]))
    with tempfile.TemporaryDirectory() as directory:
        config_path = Path(directory, "config.yaml")
        config_path.write_bytes(store.read_artifact(run_id, config_path.name))
        prepared_jobs = prepare_jobs([f"experiment={config_path}", *overrides])
    if prepared_jobs[0].prepared_dataset.dataset.digest != run.data.tags[tags.DATA_DIGEST]:
        raise UserError(f"The table is no longer the one that run {run_id} was fitted on.")
    return model, prepared_jobs
