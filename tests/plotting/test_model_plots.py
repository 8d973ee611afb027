"""What each plot shows."""

import numpy as np
import pandas as pd
import pytest
from fixtures.svg import get_svg_texts
from matplotlib.dates import date2num
from sklearn import metrics

import dtframe


def get_plot_texts(ax):
    return get_svg_texts(ax.to_svg())


def test_roc_plot_with_weights_matches_scikit_learn(titanic):
    weights = 1 + np.arange(len(titanic.y)) % 3
    scores = titanic.model.predict_proba(titanic.X)[:, 1]
    area = metrics.roc_auc_score(titanic.y, scores, sample_weight=weights)
    ax = titanic.model.plot("roc", titanic.X, titanic.y, weights)
    assert f"ROC curve: survived, area {area:.3f}" in get_plot_texts(ax)


def test_confusion_plot_matches_scikit_learn(titanic):
    counts = metrics.confusion_matrix(titanic.y, titanic.model.predict(titanic.X))
    ax = titanic.model.plot("confusion", titanic.X, titanic.y)
    labels = {text.get_position(): text.get_text() for text in ax.texts}
    assert labels == {(column, row): str(count) for (row, column), count in np.ndenumerate(counts)}


def test_pruning_plot_names_the_selected_size(titanic):
    (note,) = titanic.model.plot("pruning").texts
    assert note.get_text().startswith(f"Kept {titanic.model.get_n_leaves()} leaves")


def test_importance_plot_counts_the_unused_columns_that_it_omits():
    X = pd.DataFrame(np.random.default_rng(0).random((50, 12))).add_prefix("x")
    ax = dtframe.TreeClassifier().fit(X, X.x7 > 0.5).plot("importances")
    assert [label.get_text() for label in ax.get_yticklabels()] == ["x7", "x0", "x1", "x2", "x3"]
    assert "7 less important columns not shown." in get_plot_texts(ax)


def test_predictions_plot_has_a_point_per_row():
    X, y = dtframe.load_table("airquality")
    model = dtframe.TreeRegressor(max_depth=3).fit(X, y)
    _, points = model.plot("predictions", X, y).lines
    np.testing.assert_array_equal(points.get_xydata(), np.column_stack([y, model.predict(X)]))


def test_partition_plot_puts_each_row_in_a_region_of_its_predicted_class():
    X, y = dtframe.load_table("kyphosis")
    model = dtframe.TreeClassifier(min_samples_split=20, min_samples_leaf=7).fit(X, y)
    regions, _, points = model.plot("partition", X, y).collections
    for x, y_value, prediction in zip(X.Start, X.Age, model.predict(X), strict=True):
        (color,) = {
            tuple(color)
            for path, color in zip(regions.get_paths(), regions.get_facecolors(), strict=True)
            if path.get_extents().contains(x, y_value)
        }
        red, _, blue, _ = color
        assert (blue > red) == (prediction == "present")
    assert len(points.get_offsets()) == len(X)


@pytest.mark.parametrize("last_date", ["2024-06-01", "9999-12-30"])
def test_partition_plot_of_date_column_uses_matplotlib_dates(last_date):
    days = np.array(["2024-01-01", "2024-02-01", "2024-03-01", last_date], "datetime64[us]")
    X = pd.DataFrame({"day": days, "amount": [1, 2, 1, 2]})
    y = [0, 0, 1, 1]
    ax = dtframe.TreeClassifier().fit(X, y).plot("partition", X, y, columns=["day", "amount"])
    assert sorted(ax.collections[-1].get_offsets()[:, 0]) == pytest.approx(date2num(days))
    assert "day" in get_plot_texts(ax)


def test_score_plot_with_several_criteria_scales_each_to_its_best(titanic):
    criteria = ["gini", "goodness"]
    ax = titanic.model.plot_scores(titanic.X, titanic.y, "age", node=2, criterion=criteria)
    assert [np.nanmax(line.get_ydata()) for line in ax.lines] == [1, 1, 1, 1]
    assert ax.get_legend().get_texts()[0].get_text() == "gini: 0.01639 at 9.5"


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda model, X, y: model.plot("rok", X, y), "Did you mean 'roc'"),
        (lambda model, X, y: model.plot("roc"), "needs rows"),
        (lambda model, X, y: model.plot("predictions", X, y), "does not apply to classification"),
        (lambda model, X, y: model.plot("confusion", X, y + "?"), "does not know"),
        (
            lambda model, X, y: model.plot("partition", X, y, columns=["age"]),
            r"two different columns, got \['age'\]",
        ),
        (lambda model, X, y: model.plot("pruning").save("pruning.jpg"), "must end in"),
    ],
)
def test_plot_with_invalid_arguments_raises(titanic, call, message):
    with pytest.raises(dtframe.UserError, match=message):
        call(titanic.model, titanic.X, titanic.y)
