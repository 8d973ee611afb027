"""The layout of a tree's diagram, and its SVG, DOT, PNG and PDF files."""

import re
from itertools import combinations

import numpy as np
import pandas as pd
import pygraphviz
import pytest
from fixtures.random_trees import ALL_SPLIT_TYPES, make_random_case
from fixtures.svg import get_svg_tags, get_svg_texts
from sklearn.base import clone

import dtframe
from dtframe.export.diagram.elements import Rectangle, Text
from dtframe.export.diagram.node_drawing import CORNER_RADIUS
from dtframe.export.diagram.palette import BACKGROUND_COLOR
from dtframe.export.svg import draw_model


def get_texts(diagram):
    return [element.text for element in diagram.elements if isinstance(element, Text)]


def get_node_boxes(diagram):
    rectangles = [element for element in diagram.elements if isinstance(element, Rectangle)]
    return [rectangle for rectangle in rectangles if rectangle.corner_radius == CORNER_RADIUS]


@pytest.mark.parametrize("seed", range(8))
def test_diagram_of_random_tree_has_no_overlapping_boxes(seed):
    case = make_random_case(seed, ALL_SPLIT_TYPES, is_fractional=True)
    diagram = draw_model(case.tree)
    assert len(case.model.to_text().splitlines()) == 1 + len(case.tree)
    assert get_svg_texts(diagram.to_svg()) == get_texts(diagram)
    boxes = get_node_boxes(diagram)
    for first, second in combinations(boxes, 2):
        if first.y == second.y:
            assert first.x + first.width < second.x or second.x + second.width < first.x
    assert all(0 < box.x < box.x + box.width < diagram.width for box in boxes)


def test_diagram_of_large_tree_counts_its_hidden_leaves(titanic, deep_tree):
    ids = pd.DataFrame({"id": [f"row {number}" for number in range(300)]})
    wide_model = dtframe.TreeClassifier(splitter="multiway").fit(ids, np.arange(300) % 3)
    unpruned_model = dtframe.TreeClassifier().fit(titanic.X, titanic.y)
    for model in [unpruned_model, deep_tree.model, wide_model]:
        diagram = draw_model(model.tree_)
        boxes = get_node_boxes(diagram)
        counts = re.findall(r"^([\d,]+) leaves", "\n".join(get_texts(diagram)), re.MULTILINE)
        hidden_count = sum(int(count.replace(",", "")) for count in counts)
        shown_count = sum(box.fill != BACKGROUND_COLOR and not box.is_dashed for box in boxes)
        assert len(boxes) < 32
        assert shown_count + hidden_count == model.get_n_leaves()
        assert f"({hidden_count:,} leaves hidden" in diagram.title


def test_diagram_with_large_max_leaves_shows_every_node(deep_tree):
    assert len(get_node_boxes(draw_model(deep_tree.model.tree_, max_leaves=1500))) == 2999


def test_svg_and_dot_with_markup_in_names_keep_them_as_text(markup_tree):
    model = markup_tree.model
    graphviz_svg = pygraphviz.AGraph(string=model.to_dot()).draw(format="svg", prog="dot")
    for svg in [model.to_svg(), graphviz_svg]:
        assert {'R&D <k> "x"?', "a&b", "<b>\\N $x$ \\x1b[2J"} <= set(get_svg_texts(svg))
    assert get_svg_tags(model.to_svg()) <= {"svg", "title", "rect", "path", "text", "circle"}


@pytest.mark.parametrize(
    ("name", "signature"), [("tree.png", b"\x89PNG"), ("tree.pdf", b"%PDF"), ("tree.svg", b"<svg")]
)
def test_export_writes_the_format_of_the_extension(markup_tree, tmp_path, name, signature):
    markup_tree.model.export(tmp_path / name)
    assert (tmp_path / name).read_bytes().startswith(signature)


def test_export_with_unknown_extension_raises(titanic):
    with pytest.raises(dtframe.UserError, match="must end in"):
        titanic.model.export("tree.jpg")


def test_to_svg_with_too_few_leaves_raises(titanic):
    with pytest.raises(dtframe.UserError, match="max_leaves must be at least 2, got 0"):
        titanic.model.to_svg(max_leaves=0)


def test_notebook_repr_is_the_diagram_only_when_fitted(titanic):
    assert titanic.model._repr_mimebundle_()["image/svg+xml"] == titanic.model.to_svg()
    assert not hasattr(titanic.model, "_repr_html_")
    assert "text/html" in clone(titanic.model)._repr_mimebundle_()
