import numpy as np
import pytest
from sklearn import metrics as sklearn_metrics

from dtframe.evaluation.metrics import Predictions, compute_metrics, compute_roc_auc
from dtframe.tabular.schema import Target

ROW_COUNT = 200
ROWS = np.arange(ROW_COUNT)


def make_classification_predictions(class_count):
    """Return random predictions, and their probabilities of shape (row, class)."""
    rng = np.random.default_rng(class_count)
    counts = rng.integers(1, 4, (ROW_COUNT, class_count))  # few distinct values, so there are ties
    probabilities = counts / counts.sum(axis=1, keepdims=True)
    y_true = rng.integers(class_count, size=ROW_COUNT)
    y_pred = probabilities.argmax(axis=1)
    weights = rng.uniform(0.1, 3, ROW_COUNT)
    return Predictions(ROWS, y_true, y_pred, weights, probabilities[ROWS, y_true]), probabilities


@pytest.mark.parametrize(
    ("class_count", "positive", "scored_classes"),
    [(2, None, [1]), (2, 0, [0]), (4, None, [0, 1, 2, 3]), (4, 2, [2])],
)
def test_classification_metrics_equal_scikit_learn(class_count, positive, scored_classes):
    predictions, probabilities = make_classification_predictions(class_count)
    target = Target(classes=tuple(range(class_count)), positive=positive)
    y_true = predictions.y_true
    y_pred = predictions.y_pred
    weights = predictions.weights
    expected = {
        "accuracy": sklearn_metrics.accuracy_score(y_true, y_pred, sample_weight=weights),
        "balanced_accuracy": sklearn_metrics.balanced_accuracy_score(
            y_true, y_pred, sample_weight=weights
        ),
        "f1": sklearn_metrics.f1_score(
            y_true, y_pred, labels=scored_classes, average="macro", sample_weight=weights
        ),
        "log_loss": sklearn_metrics.log_loss(y_true, probabilities, sample_weight=weights),
    }
    assert compute_metrics(target, predictions) == pytest.approx(expected)

    areas = [
        sklearn_metrics.roc_auc_score(
            y_true == index, probabilities[:, index], sample_weight=weights
        )
        for index in scored_classes
    ]
    assert compute_roc_auc(target, y_true, probabilities, weights) == pytest.approx(np.mean(areas))


@pytest.mark.parametrize("output_count", [1, 3])
def test_regression_metrics_equal_scikit_learn(output_count):
    rng = np.random.default_rng(0)
    y_true = rng.uniform(size=(ROW_COUNT, output_count))
    y_pred = y_true + rng.uniform(size=y_true.shape) / 4
    weights = rng.uniform(size=ROW_COUNT)
    expected = {
        "rmse": sklearn_metrics.root_mean_squared_error(y_true, y_pred, sample_weight=weights),
        "mae": sklearn_metrics.mean_absolute_error(y_true, y_pred, sample_weight=weights),
        "r2": sklearn_metrics.r2_score(y_true, y_pred, sample_weight=weights),
    }
    target = Target(tuple("abc"[:output_count]))
    predictions = Predictions(ROWS, y_true, y_pred, weights, np.empty(0))
    assert compute_metrics(target, predictions) == pytest.approx(expected)


def test_cost_is_mean_misclassification_cost():
    y_true = np.array([0, 0, 1, 1])
    y_pred = np.array([1, 1, 0, 1])
    predictions = Predictions(ROWS[:4], y_true, y_pred, np.ones(4), np.ones(4))
    target = Target(classes=("bad", "good"), costs=((0, 5), (1, 0)))
    assert compute_metrics(target, predictions)["cost"] == 11 / 4


def test_r2_constant_target_is_nan():
    y = np.full((3, 1), 1234.56)
    predictions = Predictions(ROWS[:3], y, y, np.ones(3), np.empty(0))
    assert np.isnan(compute_metrics(Target(), predictions)["r2"])


def test_roc_auc_single_class_is_nan():
    y_true = np.zeros(3, int)
    probabilities = np.full((3, 2), 0.5)
    assert np.isnan(compute_roc_auc(Target(classes=(0, 1)), y_true, probabilities, np.ones(3)))
