"""Evaluation strategies, and the scores that a run reports with each."""

import io

import numpy as np
import pandas as pd
import pytest

import dtframe
from dtframe.data.dataset import load
from dtframe.data.source import Source
from dtframe.errors import UserError
from dtframe.evaluation.strategies import EvaluationStrategy

FEATURES = ["a", "b"]


@pytest.fixture
def frame(tmp_path):
    """A noisy table of 120 rows in four parts, which is also saved as table.csv."""
    rng = np.random.default_rng(0)
    frame = pd.DataFrame(rng.normal(size=(120, 2)).round(3), columns=FEATURES)
    frame["part"] = np.arange(120) // 30
    frame["y"] = np.where(frame.a + rng.normal(size=120) > 0, "yes", "no")
    frame.to_csv(tmp_path / "table.csv", index=False)
    return frame


@pytest.fixture
def get_result(run_in_process):
    """`get_result("data=iris")` makes a single run and returns its logged result."""

    def run(*arguments):
        [result] = run_in_process(*arguments).runs.values()
        return result

    return run


def compute_accuracy(train, test):
    tree = dtframe.TreeClassifier().fit(train[FEATURES], train.y)
    return tree.score(test[FEATURES], test.y)


def test_predefined_folds_scores_equal_manual_loop(get_result, frame):
    result = get_result("data.path=table.csv", "data.folds=part", "pruner=none")
    expected = [
        compute_accuracy(frame[frame.part != part], frame[frame.part == part]) for part in range(4)
    ]
    assert result.fold_metrics["test_accuracy"] == pytest.approx(expected)
    assert result.metrics["test_accuracy"] == pytest.approx(np.mean(expected))
    assert list(result.fold_metrics["n_train"]) == [90] * 4
    assert list(result.fold_metrics["n_test"]) == [30] * 4


def test_test_file_is_scored_by_model_of_all_training_rows(get_result, frame):
    train = frame[:80]
    test = frame[80:]
    train.to_csv("train.csv", index=False)
    test.to_csv("test.csv", index=False)
    result = get_result(
        "data.path=train.csv", "data.test=test.csv", "data.ignore=part", "pruner=none"
    )
    assert result.metrics["test_accuracy"] == pytest.approx(compute_accuracy(train, test))
    assert result.evaluation_description == "the 40 rows of the test file"


@pytest.mark.parametrize("name", ["cv", "holdout"])
def test_make_folds_with_groups_keeps_each_group_on_one_side(frame, tmp_path, name):
    dataset = load(Source(path=str(tmp_path / "table.csv"), group="part"))
    folds = EvaluationStrategy(name, repeats=2).make_folds(dataset, seed=0)
    groups = frame.part.values
    for fold in folds:
        assert set(groups[fold.train_sample.rows]).isdisjoint(groups[fold.test_rows])
    assert folds[-1].repeat_index == 1


@pytest.mark.parametrize("name", ["cv", "holdout"])
def test_make_folds_with_time_tests_later_rows_and_does_not_repeat(frame, tmp_path, name):
    dataset = load(Source(path=str(tmp_path / "table.csv"), time="part"))
    folds = EvaluationStrategy(name, repeats=2).make_folds(dataset, seed=0)
    times = frame.part.values
    for fold in folds:
        assert times[fold.train_sample.rows].max() < times[fold.test_rows].min()
    assert folds[-1].repeat_index == 0


def test_cv_random_labels_score_at_chance_though_memorized(get_result, frame):
    random_labels = np.random.default_rng(1).permutation(["u", "v"] * 60)
    frame.assign(y=random_labels).to_csv("noise.csv", index=False)
    metrics = get_result("data.path=noise.csv", "pruner=none").metrics
    assert metrics["train_accuracy"] == 1
    assert metrics["test_accuracy"] < 0.62


def test_folds_are_shared_by_variants_but_not_by_seeds_or_repeats(run_in_process):
    axes = ("criterion=gini,entropy", "seed=0,1")
    runs = run_in_process("-m", "data=iris", *axes, "evaluation.repeats=2", "pruner=none").runs
    result = runs["gini on iris seed=0"]
    assert result.folds_digest == runs["entropy on iris seed=0"].folds_digest
    assert result.folds_digest != runs["gini on iris seed=1"].folds_digest
    assert list(result.fold_metrics["repeat"]) == [0] * 10 + [1] * 10
    leaf_counts = list(result.fold_metrics["n_leaves"])
    assert leaf_counts[:10] != leaf_counts[10:]


def test_cv_ten_rows_or_single_row_class_has_every_score(get_result, frame):
    frame.assign(y=["rare", *frame.y[1:]]).to_csv("rare.csv", index=False)
    for table in ("data=loans", "data.path=rare.csv"):
        assert {"test_f1", "test_roc_auc", "test_log_loss"} <= set(get_result(table).metrics)


def test_holdout_tests_the_requested_fraction(get_result):
    result = get_result("data=iris", "evaluation=holdout", "evaluation.fraction=0.2")
    assert list(result.fold_metrics["n_test"]) == [30]


def test_no_evaluation_has_no_test_metric(get_result):
    result = get_result("data=iris", "evaluation=none")
    assert not [name for name in result.metrics if name.startswith("test_")]


def test_cv_single_group_is_refused(run_in_process, frame, store):
    frame.assign(part=1).to_csv("one_group.csv", index=False)
    with pytest.raises(UserError, match="evaluation=none"):
        run_in_process("data.path=one_group.csv", "data.group=part")
    assert not list(store.search_runs())


def test_scores_use_costs_and_priors_but_not_class_weights(get_result, store):
    def get_metrics_and_confusion(setting):
        result = get_result("stopping.max_depth=3", "pruner=none", setting)
        stream = io.BytesIO(store.read_artifact(result.run_id, "confusion.csv"))
        return result.metrics, pd.read_csv(stream, index_col=0).values

    metrics, counts = get_metrics_and_confusion("data.costs=[[0,1],[5,0]]")
    assert metrics["test_cost"] == pytest.approx((counts[0, 1] + 5 * counts[1, 0]) / 1309)
    assert counts[1, 0] < counts[0, 1]

    metrics, _ = get_metrics_and_confusion("data.priors=equal")
    assert metrics["test_accuracy"] == pytest.approx(metrics["test_balanced_accuracy"])

    metrics, counts = get_metrics_and_confusion("data.class_weight=balanced")
    assert list(counts.sum(axis=1)) == [809, 500]
    assert metrics["test_accuracy"] == pytest.approx(counts.trace() / 1309)
