"""What all plots share: the Axes, literal text, margins and files."""

import matplotlib
import numpy as np
import pandas as pd
import pytest
from fixtures.svg import get_svg_tags, get_svg_texts
from matplotlib.backends.backend_agg import FigureCanvasAgg
from matplotlib.figure import Figure

import dtframe

CLASSIFIER_PLOTS = ["importances", "partition", "confusion", "roc"]


@pytest.mark.parametrize("kind", ["tree", "pruning", *CLASSIFIER_PLOTS])
def test_plot_with_ax_draws_there_and_keeps_the_layout(titanic, kind):
    figure = Figure((9, 4))
    other_ax, ax = figure.subplots(1, 2)
    position = ax.get_position(original=True).bounds
    assert titanic.model.plot(kind, titanic.X, titanic.y, ax=ax) is ax
    assert ax.has_data()
    assert not other_ax.has_data()
    assert ax.get_position(original=True).bounds == position
    assert figure.get_size_inches().tolist() == [9, 4]


@pytest.mark.parametrize(
    ("extension", "signature"), [("png", b"\x89PNG"), ("pdf", b"%PDF"), ("svg", b"<svg")]
)
@pytest.mark.parametrize("kind", ["tree", "importances"])
def test_save_writes_the_format_and_restores_rcparams(
    titanic, tmp_path, kind, extension, signature
):
    original_settings = matplotlib.rcParams.copy()
    path = tmp_path / f"plot.{extension}"
    titanic.model.plot(kind).save(path)
    assert path.read_bytes().startswith(signature)
    assert dict.__eq__(matplotlib.rcParams, original_settings)  # == would select a backend


def test_notebook_repr_is_reproducible_svg(titanic):
    assert titanic.model.plot("pruning")._repr_svg_() == titanic.model.plot("pruning").to_svg()


@pytest.mark.parametrize("kind", CLASSIFIER_PLOTS)
def test_plot_with_markup_in_names_has_only_drawing_elements(markup_tree, kind):
    svg = markup_tree.model.plot(kind, markup_tree.X, markup_tree.y).to_svg()
    allowed_tags = {"svg", "defs", "style", "clipPath", "rect", "path", "use", "text", "g"}
    assert get_svg_tags(svg) <= allowed_tags


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize(
    ("kind", "expected"),
    [
        ("tree", {"_hidden", "$a_b$", "東京"}),
        ("importances", {"$x^2$", "_size"}),
        ("partition", {"$x^2$", "_size", "_hidden", "$a_b$", "東京", "$1 to $2"}),
        ("confusion", {"_hidden", "$a_b$", "東京"}),
        ("roc", {"_hidden, area 1.000", "$a_b$, area 1.000"}),
    ],
)
def test_plot_shows_dollar_signs_and_underscores_literally(kind, expected):
    X = pd.DataFrame({"$x^2$": [1, 2, 2], "_size": ["$1 to $2", "$1 to $2", "$3"]})
    y = ["_hidden", "$a_b$", "東京"]
    svg = dtframe.TreeClassifier().fit(X, y).plot(kind, X, y).to_svg()
    assert expected <= set(get_svg_texts(svg))


@pytest.mark.parametrize("kind", CLASSIFIER_PLOTS)
def test_figure_with_long_names_contains_all_text(kind):
    rng = np.random.default_rng(0)
    X = pd.DataFrame(1e9 + rng.random((200, 4))).add_prefix("A LONG COLUMN NAME " * 2)
    y = rng.choice([f"a rather long class name {index}" for index in range(24)], 200)
    figure = dtframe.TreeClassifier(max_depth=4).fit(X, y).plot(kind, X, y).figure
    content = figure.get_tightbbox(FigureCanvasAgg(figure).get_renderer())
    assert (content.min >= 0).all()
    assert (content.max <= figure.get_size_inches()).all()
