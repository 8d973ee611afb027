"""Checking on synthetic batches that a stopping rule treats each entry independently."""

from contextlib import suppress
from typing import Any

import numpy as np

from dtframe.engine.search.scoring import RowsUnavailable
from dtframe.errors import UserError
from dtframe.interfaces.batches import Batch
from dtframe.interfaces.split import BestSplit, Split
from dtframe.models.model import TIE_TOLERANCE
from dtframe.models.tree.nodes import Nodes
from dtframe.plugin.component import Component
from dtframe.tabular.schema import Schema
from dtframe.tabular.table import Table
from dtframe.validation.criterion_checks import make_scorer
from dtframe.validation.independence import check_independence
from dtframe.validation.synthetic_nodes import make_row_backed_split, make_synthetic_nodes

DEPTHS = (1, 8)  # one batch per depth, as in level-wise growth
# A rule returns booleans, so it reveals a mistake only if the entries straddle its threshold.
# Scores and numeric targets therefore span these factors, from the first entry to the last.
MIN_SCALE = 1e-8
MAX_SCALE = 1e8
SINGLE_ENTRY_STRIDE = 8


class _EvaluationFailed(Exception):
    """The rule raised an error for a synthetic batch."""


def check_stopping_rule(rule: Component, table: Table, criterion: Component) -> None:
    """Raise `PluginError` if the rule's output for an entry depends on the rest of the batch.

    Any other failure is ignored here: synthetic values may be outside the rule's domain, and
    growth reports the failure if real values cause it.
    """
    if rule.uses_fixture("rng") or rule.spec.is_called_per_entry:
        return
    nodes = make_synthetic_nodes(table.schema.target)
    for depth in DEPTHS:
        with suppress(_EvaluationFailed):
            try:
                _check_on_split(rule, nodes.make_split(nodes.left_mask, depth=depth), table.schema)
            except RowsUnavailable:
                split = make_row_backed_split(table, make_scorer(criterion), depth)
                _check_on_split(rule, split, table.schema)


def _check_on_split(rule: Component, split: Split, schema: Schema) -> None:
    def evaluate(batch: Batch) -> Any:
        try:
            return rule(nodes=batch, split=batch, best=batch)
        except RowsUnavailable:
            raise
        except UserError as error:
            raise _EvaluationFailed from error

    batch: Batch = split
    if rule.uses_fixture("nodes"):
        batch = _make_nodes(split, schema)
    elif rule.uses_fixture("best"):
        batch = _make_best_split(split, len(schema.columns))
    output = evaluate(batch)
    if not isinstance(output, np.ndarray | list):
        return
    stop_mask = np.asarray(output)
    if stop_mask.dtype != bool or stop_mask.shape != (len(split),):
        return
    extra_indices = range(0)
    if stop_mask.any() and not stop_mask.all():
        # Only entries near the rule's threshold change, so try many, and others at each depth.
        extra_indices = range(split.parent.depth[0], len(split), SINGLE_ENTRY_STRIDE)
    check_independence(rule.spec, evaluate, batch, stop_mask, extra_indices)


def _make_nodes(split: Split, schema: Schema) -> Nodes:
    """Return the left children as nodes, because they vary in size and purity."""
    if schema.target.classes:
        moments = split.counts[0].copy()
    else:
        scales = np.geomspace(MIN_SCALE, MAX_SCALE, len(split))
        moments = np.vstack([split.means[0] * scales, split.variances[0] * scales**2])
    return Nodes(
        schema,
        rows=split.rows[0].copy(),
        size=split.sizes[0].copy(),
        moments=moments,
        depth=split.parent.depth.copy(),
    )


def _make_best_split(split: Split, column_count: int) -> BestSplit:
    scores = np.geomspace(MIN_SCALE, MAX_SCALE, len(split))
    indices = np.arange(len(split))
    return BestSplit(
        split,
        score=scores,
        gain=scores.copy(),
        tried=indices + 1.0,
        slack=scores * TIE_TOLERANCE,
        column=indices % column_count,
        is_cut=np.ones(len(split), bool),
        n_levels=np.zeros(len(split), np.int64),
    )
