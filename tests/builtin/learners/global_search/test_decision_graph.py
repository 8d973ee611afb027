"""The learner `decision_graph` and its message length."""

from math import lgamma, log, log2

import numpy as np
import pandas as pd
import pytest

import dtframe

pytestmark = pytest.mark.kernels


def make_boolean_table(row_count):
    values = np.random.default_rng(0).random((row_count, 8)) < 0.5
    return pd.DataFrame(values, columns=list("ABCDEFGH"))


@pytest.mark.parametrize("noise", [0, 0.05])
def test_decision_graph_disjunction_needs_fewer_leaves_and_bits_than_tree(noise):
    X = make_boolean_table(800)
    true_labels = X.A & X.B | X.C & X.D
    y = true_labels ^ (np.random.default_rng(1).random(len(X)) < noise)
    graph = dtframe.classifier("decision_graph", joins=True).fit(X, y)
    tree = dtframe.classifier("decision_graph", joins=False).fit(X, y)
    assert (graph.predict(X) == true_labels).all()
    assert (tree.predict(X) == true_labels).all()
    assert graph.get_n_leaves() == 4
    assert tree.get_n_leaves() == 7
    report = graph.model_.report
    assert report["tree_message_bits"] == tree.model_.report["message_bits"]
    assert report["message_bits"] < report["tree_message_bits"]

    # One join; ten nodes; which two of six terminal nodes are joined; four splits of eight columns.
    structure_bits = log2(2 * 3) + 10 + log2(15) + 4 * log2(8)
    counts = graph.model_.nodes.counts[:, graph.model_.is_leaf].T
    label_nats = sum(
        lgamma(a + b + 1) + log(np.pi) - lgamma(a + 0.5) - lgamma(b + 0.5) for a, b in counts
    )
    assert report["message_bits"] == pytest.approx(structure_bits + label_nats / log(2))
    assert "-> joins [" in graph.to_text()


def test_decision_graph_xor_is_found_by_lookahead():
    X = make_boolean_table(400)
    y = X.C ^ X.F
    assert dtframe.classifier("decision_graph").fit(X, y).score(X, y) == 1
