"""Ensembles of trees, and the aggregation of their predictions."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any, ClassVar, Literal

import numpy as np

from dtframe.models.model import TIE_TOLERANCE, Model, normalize_to_unit_sum, softmax
from dtframe.models.rotation import Rotation
from dtframe.models.tree.tree import Tree
from dtframe.tabular.schema import Schema, Target

type Aggregation = Literal["mean", "vote", "samme", "median", "sum"]
"""How an `Ensemble` combines the predictions of its trees."""

VOTING_AGGREGATIONS = ("vote", "samme")
MAX_MEDIAN_PREDICTIONS = 1 << 22  # rows times trees that a median holds in memory at once


@dataclass(frozen=True, eq=False)
class Member:
    """One tree of an `Ensemble`.

    Attributes
    ----------
    tree : Tree
        The fitted tree.
    weight : float, default=1.0
        Its positive weight in the aggregation.
    rotation : Rotation, optional
        A transformation that is applied to the rows before the tree reads them.
    """

    tree: Tree
    weight: float = 1.0
    rotation: Rotation | None = None

    def transform_values(self, values: np.ndarray) -> np.ndarray:
        """Return the rows as this member's tree reads them.

        Parameters
        ----------
        values : ndarray of shape (n_rows, n_columns)
            The encoded rows.

        Returns
        -------
        ndarray of shape (n_rows, n_columns)
            The rotated rows, or `values` itself if there is no rotation.
        """
        return values if self.rotation is None else self.rotation.transform(values)


@dataclass(frozen=True, eq=False)
class Ensemble(Model):
    """A model that aggregates the predictions of several trees.

    Attributes
    ----------
    schema : Schema
        The columns and the target of the training data.
    members : sequence of Member
        The trees and their weights. Each tree is fitted to `get_tree_target(target, aggregation)`.
    aggregation : {"mean", "vote", "samme", "median", "sum"}, default="mean"
        - "mean": the weighted mean of the trees' probabilities or outputs.
        - "vote": each class's fraction of the weighted votes.
        - "samme": the weighted votes, converted to probabilities by a softmax.
        - "median": the weighted median of the trees' outputs.
        - "sum": `baseline` plus the weighted outputs, passed through `apply_inverse_link`. Tree
          `i` adds to raw output `i % len(baseline)`.
    baseline : ndarray of shape (n_raw_outputs,)
        For "sum", the raw prediction before the first tree. Otherwise it is empty.
    report : mapping
        JSON-compatible details of the fit, such as the out-of-bag score.

    Examples
    --------
    A learner that averages trees with different seeds:

    >>> def three_trees(trainer, sample):
    ...     trees = [trainer.copy_with_changes(seed=seed).fit([sample])[0] for seed in range(3)]
    ...     return Ensemble(trainer.table.schema, [Member(tree) for tree in trees])
    """

    kind: ClassVar[str] = "ensemble"
    schema: Schema
    members: Sequence[Member]
    aggregation: Aggregation = "mean"
    baseline: np.ndarray = field(default_factory=lambda: np.empty(0))
    report: Mapping[str, Any] = field(default_factory=dict)

    @staticmethod
    def get_tree_target(target: Target, aggregation: Aggregation) -> Target:
        """Return the target to which the trees of an ensemble are fitted.

        Parameters
        ----------
        target : Target
            The target of the ensemble.
        aggregation : str
            The ensemble's aggregation.

        Returns
        -------
        Target
            One numeric output for "sum". For a vote, `target` without its costs, which apply only
            to the aggregated probabilities. Otherwise `target` itself.
        """
        if aggregation == "sum":
            return Target(("step",))
        return replace(target, costs=None) if aggregation in VOTING_AGGREGATIONS else target

    @staticmethod
    def count_raw_outputs(target: Target) -> int:
        """Count the raw outputs that the aggregation "sum" accumulates for each row.

        Parameters
        ----------
        target : Target
            The target of the ensemble.

        Returns
        -------
        int
            1 for two classes, where the raw output is the log odds of the second class. Otherwise
            the number of classes or regression outputs.
        """
        return 1 if len(target.classes) == 2 else target.width

    @staticmethod
    def apply_inverse_link(target: Target, raw_predictions: np.ndarray) -> np.ndarray:
        """Convert the raw predictions of the aggregation "sum" to scores.

        Parameters
        ----------
        target : Target
            The target of the ensemble.
        raw_predictions : ndarray of shape (n_rows, n_raw_outputs)
            Log odds, logits or regression outputs.

        Returns
        -------
        ndarray of shape (n_rows, n_classes) or (n_rows, n_outputs)
        """
        if len(target.classes) == 2:
            with np.errstate(over="ignore"):
                return 1 / (1 + np.exp(np.hstack([raw_predictions, -raw_predictions])))
        return softmax(raw_predictions) if target.classes else raw_predictions.copy()

    @property
    def trees_per_round(self) -> int:
        """The number of trees in a round: one per raw output for "sum", and otherwise 1."""
        return max(1, len(self.baseline))

    @property
    def n_rounds(self) -> int:
        """The number of boosting rounds, or of trees in an ensemble that is not a sum."""
        return len(self.members) // self.trees_per_round

    def predict_scores(self, values: np.ndarray) -> np.ndarray:
        """Aggregate the predictions of all trees.

        Parameters
        ----------
        values : ndarray of shape (n_rows, n_columns)
            The encoded rows.

        Returns
        -------
        ndarray of shape (n_rows, n_classes) or (n_rows, n_outputs)
        """
        block_size = max(1, MAX_MEDIAN_PREDICTIONS // len(self.members))
        if self.aggregation == "median" and len(values) > block_size:
            starts = range(0, len(values), block_size)
            blocks = (values[start : start + block_size].copy() for start in starts)
            return np.concatenate([self.predict_scores(block) for block in blocks])
        return next(self.predict_staged_scores(values, [self.n_rounds]))

    def predict_staged_scores(
        self, values: np.ndarray, round_counts: Sequence[int]
    ) -> Iterator[np.ndarray]:
        """Yield the scores of the ensemble truncated to increasing numbers of rounds.

        Parameters
        ----------
        values : ndarray of shape (n_rows, n_columns)
            The encoded rows.
        round_counts : sequence of int
            Increasing numbers of rounds. A number above `n_rounds` selects all trees.

        Yields
        ------
        ndarray of shape (n_rows, n_classes) or (n_rows, n_outputs)
        """
        totals = np.zeros((len(values), len(self.baseline) or self.schema.target.width))
        if self.aggregation == "sum":
            totals += self.baseline
        rows = np.arange(len(values))
        tree_predictions = []  # only for the median, which cannot be accumulated
        added_count = 0
        for round_count in round_counts:
            members = self.members[: round_count * self.trees_per_round]
            for index, member in enumerate(members[added_count:], added_count):
                tree = member.tree
                tree_values = member.transform_values(values)
                match self.aggregation:
                    case "vote" | "samme":
                        totals[rows, tree.predict(tree_values)] += member.weight
                    case "sum":
                        steps = tree.predict_scores(tree_values)[:, 0]
                        totals[:, index % len(self.baseline)] += member.weight * steps
                    case "mean":
                        totals += member.weight * tree.predict_scores(tree_values)
                    case _:
                        tree_predictions.append(tree.predict_scores(tree_values))
            added_count = len(members)
            weights = np.array([member.weight for member in members])
            if tree_predictions:
                yield _compute_weighted_median(tree_predictions, weights)
            else:
                yield self.totals_to_scores(totals, weights.sum())

    def totals_to_scores(self, totals: np.ndarray, total_weight: float) -> np.ndarray:
        """Convert the accumulated predictions of the trees to scores. Not for "median".

        Parameters
        ----------
        totals : ndarray of shape (n_rows, n_totals)
            The weighted sum of the trees' scores or votes, plus `baseline` for "sum".
        total_weight : float
            The sum of the trees' weights.

        Returns
        -------
        ndarray of shape (n_rows, n_classes) or (n_rows, n_outputs)
        """
        target = self.schema.target
        if self.aggregation == "sum":
            return self.apply_inverse_link(target, totals)
        if self.aggregation != "samme":
            return totals / total_weight
        if target.costs is not None:
            # Expected costs need the probabilities that the exponential loss implies.
            return softmax(totals)
        class_count = target.width
        # scikit-learn's scaling of the votes.
        return softmax(totals * (class_count / max(class_count - 1, 1) ** 2 / total_weight))

    @cached_property
    def used_columns(self) -> np.ndarray:
        columns_per_member = []
        for member in self.members:
            columns = member.tree.used_columns
            if member.rotation is not None:
                columns = member.rotation.get_source_columns(columns)
            columns_per_member.append(columns)
        return np.unique(np.concatenate(columns_per_member))

    def compute_importances(self) -> np.ndarray:
        """Compute the weighted mean of the trees' importances.

        For "sum", each tree counts by its gain per unit of row weight instead.

        Returns
        -------
        ndarray of shape (n_columns,)
            Sums to 1, or is all zero if no tree has a gain.
        """
        importances = np.zeros(len(self.schema.columns))
        for member in self.members:
            gains = member.tree.compute_column_gains()
            if member.rotation is not None:
                gains = member.rotation.attribute_to_columns(gains)
            if self.aggregation == "sum":
                importances += gains / member.tree.size[0]
            else:
                importances += member.weight * normalize_to_unit_sum(gains)
        return normalize_to_unit_sum(importances)

    def compute_size_metrics(self) -> dict[str, float]:
        """Compute the size metrics that a run logs.

        Returns
        -------
        dict of str to float
            `n_trees`, the sums of `n_leaves` and `mean_path_length`, and the maximum `depth`.
        """
        tree_metrics = [member.tree.compute_size_metrics() for member in self.members]
        return {
            "n_trees": len(tree_metrics),
            "n_leaves": sum(metrics["n_leaves"] for metrics in tree_metrics),
            "depth": max(metrics["depth"] for metrics in tree_metrics),
            "mean_path_length": sum(metrics["mean_path_length"] for metrics in tree_metrics),
        }


def _compute_weighted_median(
    tree_predictions: Sequence[np.ndarray], weights: np.ndarray
) -> np.ndarray:
    """Return the lowest prediction that has at least half of the weight at or below it."""
    predictions = np.stack(tree_predictions, axis=-1)  # (n_rows, n_outputs, n_trees)
    order = predictions.argsort(axis=-1)
    reaches_half = weights[order].cumsum(axis=-1) >= weights.sum() / 2 * (1 - TIE_TOLERANCE)
    median_trees = np.take_along_axis(order, reaches_half.argmax(axis=-1, keepdims=True), -1)
    return np.take_along_axis(predictions, median_trees, -1)[..., 0]
