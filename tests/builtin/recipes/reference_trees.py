"""The trees that reference implementations grew, and their node-by-node comparison with ours."""

import gzip
import json
from functools import cache
from pathlib import Path

import numpy as np
from pytest import approx

import dtframe


@cache
def load_references(program):
    """Return a program's stored results, by table name."""
    path = Path(__file__).parent / "expected" / f"{program}.json.gz"
    return json.loads(gzip.decompress(path.read_bytes()))


@cache
def load_data(table_name):
    """Return X and y. The suffix "_complete" drops the rows with a missing value."""
    X, y = dtframe.load_table(table_name.removesuffix("_complete"))
    if table_name.endswith("_complete"):
        is_complete = X.notna().all(axis=1)
        return X[is_complete], y[is_complete]
    return X, y


def fit_model(table_name, **params):
    X, y = load_data(table_name)
    make_estimator = dtframe.regressor if y.dtype.kind in "if" else dtframe.classifier
    return make_estimator(**params).fit(X, y)


def compare_nodes(tree, reference, node=0):
    """Yield (node, reference node, whether their splits are equal), down to where the trees differ.

    Each pair of nodes must have the same class weights, or the same mean.
    """
    assert tree.size[node] == approx(reference["n"], abs=1e-6)
    if "counts" in reference:
        counts = [reference["counts"].get(label, 0) for label in tree.schema.target.classes]
        assert tree.counts[:, node] == approx(counts, abs=1e-6)
    else:
        assert tree.means[0, node] == approx(reference["mean"])
    is_reference_leaf = "children" not in reference
    if tree.is_leaf[node] or is_reference_leaf:
        yield node, reference, tree.is_leaf[node] and is_reference_leaf
        return
    branches = match_branches(tree, tree.conditions.records[node], reference)
    yield node, reference, branches is not None
    for branch, reference_child in zip(branches or (), reference["children"], strict=False):
        yield from compare_nodes(tree, reference_child, tree.first_child[node] + branch)


def match_branches(tree, record, reference):
    """Return our branch for each branch of a reference split, or None if the splits differ."""
    column = tree.schema.columns[record["column"]]
    if column.name != reference["feature"]:
        return None
    terms = tree.conditions.get_terms(record)
    if "threshold" in reference:
        # A surrogate threshold is stored as two intervals.
        threshold = terms[0, 0] if len(terms) else record["threshold"]
        branches = terms[:, 1].astype(int).tolist() if len(terms) else [0, 1]
        has_same_threshold = threshold == approx(reference["threshold"], rel=1e-9)
        has_same_operator = record["is_strict"] == (reference["op"] == "<")
        return branches if has_same_threshold and has_same_operator else None

    groups = [set() for _ in range(record["child_count"])]
    for category, child in terms.astype(np.int64):
        groups[child].add(column.categories[category])
    expected_groups = [set(group) for group in reference["levels"]]
    if any(None in group for group in expected_groups):
        groups[record["missing_child"]].add(None)
    if len(groups) != len(expected_groups) or any(group not in groups for group in expected_groups):
        return None
    return [groups.index(group) for group in expected_groups]
