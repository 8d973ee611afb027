"""`evaluate`: its progress, and the class weights and priors of each fold's training rows."""

import numpy as np
import pandas as pd
import pytest

import dtframe
from dtframe.data.source import Source, get_bundled_sources
from dtframe.evaluation.prepared_dataset import PreparedDataset
from dtframe.evaluation.scoring import evaluate
from dtframe.evaluation.strategies import EvaluationStrategy
from dtframe.experiment.run_loading import prepare_jobs
from dtframe.progress import use_progress_listener


@pytest.fixture
def table_path(tmp_path):
    """A table in which the positive class becomes more frequent over time."""
    rng = np.random.default_rng(0)
    days = np.arange(101)
    y = np.where(rng.random(101) < 0.2 + days / 300, "yes", "no")
    frame = pd.DataFrame({"x": rng.random(101), "day": days, "y": y, "fold": days // 34})
    path = tmp_path / "table.csv"
    frame.to_csv(path, index=False)
    return str(path)


@pytest.mark.parametrize("weighting", [{"class_weight": "balanced"}, {"priors": "equal"}], ids=str)
@pytest.mark.parametrize(
    ("strategy_name", "column_roles"),
    [("cv", {}), ("holdout", {}), ("cv", {"folds": "fold"}), ("cv", {"time": "day"})],
)
def test_evaluate_balances_classes_of_every_training_sample(
    table_path, weighting, strategy_name, column_roles
):
    class_weights = []

    @dtframe.learner
    def recording_tree(trainer, sample):
        class_weights.append(np.bincount(trainer.table.y[sample.rows], sample.weights))
        return trainer.fit([sample])[0]

    source = Source(path=table_path, target="y", **weighting, **column_roles)
    components = dtframe.resolve("classification", learner=recording_tree, pruner="none")
    strategy = EvaluationStrategy(strategy_name, folds=3, inner=2)
    evaluate(PreparedDataset.load(source), components, strategy)
    assert len(class_weights) >= 4
    for weights in class_weights:
        assert weights[0] == pytest.approx(weights[1])


def test_evaluate_progress_over_several_folds_never_decreases():
    learner = {"name": "random_forest", "n_estimators": 3}
    components = dtframe.resolve("classification", learner=learner)
    prepared_dataset = PreparedDataset.load(get_bundled_sources()["iris"])
    fractions = []
    with use_progress_listener(lambda label, completed, total: fractions.append(completed / total)):
        evaluate(prepared_dataset, components, EvaluationStrategy(folds=3))
    assert fractions == sorted(fractions)
    assert set(fractions) == {0, 0.25, 0.5, 0.75}


def test_restrict_scoring_applies_priors_to_those_rows_alone(table_path):
    prepared_dataset = PreparedDataset.load(Source(path=table_path, target="y", priors="equal"))
    weights = prepared_dataset.restrict_scoring(np.arange(40)).scoring_weights
    assert np.bincount(prepared_dataset.dataset.table.y, weights) == pytest.approx([20, 20])


def test_fit_test_models_uses_class_weights_for_fitting_but_not_scoring(table_path):
    overrides = [f"data.path={table_path}", "data.target=y", "data.class_weight=balanced"]
    overrides.append("pruner=none")
    [prepared_job] = prepare_jobs([*overrides, "evaluation.folds=3"])
    trainer = prepared_job.trainer
    [model] = trainer.fit_models([trainer.table.make_sample()])
    models_and_tables, _ = prepared_job.fit_test_models(model)
    assert [tree.proportions[0, 0] for tree, _ in models_and_tables] == pytest.approx([0.5] * 3)

    [prepared_job] = prepare_jobs([*overrides, "evaluation=none"])
    [(_, table)], _ = prepared_job.fit_test_models(model)
    assert set(table.weights) == {1}
