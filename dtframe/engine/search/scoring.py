"""Scoring batches of candidate splits with the criterion and the stopping rules on `split`."""

from collections.abc import Sequence
from functools import partial
from typing import NoReturn

import numpy as np

from dtframe.engine.search.row_statistics import complete_child_sums
from dtframe.errors import NotApplicable, UserError
from dtframe.interfaces.group_statistics import ParentStatistics, SumFunction
from dtframe.interfaces.rows import Rows
from dtframe.interfaces.split import Split, compute_decrease, get_flat_proportions
from dtframe.models.model import TIE_TOLERANCE
from dtframe.plugin.component import Component
from dtframe.plugin.contract_errors import make_contract_error, validate_output
from dtframe.plugin.invocation import NaNScore
from dtframe.plugin.options import CriterionOptions


class CandidateScorer:
    """Calls the criterion, and validates the shape and type of its output."""

    def __init__(
        self,
        criterion: Component[CriterionOptions],
        rules: Sequence[Component] = (),
        rng: np.random.Generator | None = None,
    ) -> None:
        self.criterion = criterion
        self.rules = rules
        self.rng = rng
        # A rule or a custom statistic may distinguish candidates that the search would skip.
        allows_skipping = not rules and not criterion.options.statistics
        self.is_convex = allows_skipping and criterion.options.class_edges
        self.is_symmetric = allows_skipping and criterion.options.symmetric

    def score_candidates(self, split: Split) -> np.ndarray:
        """Return one score per candidate, with -inf where a stopping rule rejects it."""
        criterion = self.criterion
        options = criterion.options
        if options.is_impurity:
            parent_impurities = split.parent_statistics.get_impurities(self._compute_impurities)
            proportions = get_flat_proportions(split)
            output = criterion(split=proportions, rng=self.rng)
            child_impurities = validate_output(criterion.spec, output, proportions.shape[1:], float)
            scores = compute_decrease(split, parent_impurities, child_impurities)
        elif options.binary and split.n_children > 2:
            raise NotApplicable(
                f"{criterion.label} is defined for two children, and the splitter proposes "
                f"{split.n_children}. Use splitter=[threshold,subset], or another criterion."
            )
        else:
            output = criterion(split=split, rng=self.rng)
            scores = validate_output(criterion.spec, output, (len(split),), float)
        for rule in self.rules:
            output = rule(split=split, rng=self.rng)
            rejected_mask = validate_output(rule.spec, output, scores.shape, bool)
            scores = np.where(rejected_mask, -np.inf, scores)
        return scores

    def evaluate_criterion(self, split: Split) -> np.ndarray:
        """Return the criterion's scores, ignoring the stopping rules."""
        scorer = CandidateScorer(self.criterion, rng=self.rng) if self.rules else self
        return scorer.score_candidates(split)

    def compute_row_statistics(self, rows: Rows) -> np.ndarray:
        """Return the criterion's custom statistics, of shape (statistic, row)."""
        spec = self.criterion.spec
        if not spec.options.statistics:
            message = "must declare statistics= for `split.statistics` to exist."
            raise make_contract_error(spec, message)
        output = np.atleast_2d(self.criterion.call_option(spec.options.statistics, rows))
        statistics = validate_output(spec, output, (len(output), len(rows)), float)
        if not np.isfinite(statistics).all():
            message = "declares statistics that are NaN or infinite in some row."
            raise make_contract_error(spec, message)
        return statistics

    def compute_tie_tolerances(self, parents: ParentStatistics) -> np.ndarray:
        """Return, for each parent, the largest difference between two scores that is a tie."""
        options = self.criterion.options
        if options.scale:
            declared_scale = self.criterion.call_option(options.scale, parents)
            scales = declared_scale + np.zeros(len(parents.node_indices))  # it may be a scalar
        elif options.is_impurity:
            scales = parents.get_impurities(self._compute_impurities)
        else:
            scales = self._estimate_typical_gains(parents)
        return np.where(np.isfinite(scales), TIE_TOLERANCE * abs(scales), 0)

    def make_nan_error(self, split: Split, candidate_index: int) -> NaNScore:
        return NaNScore(self.criterion.spec, self.evaluate_criterion, split, candidate_index)

    def _compute_impurities(self, proportions: np.ndarray) -> np.ndarray:
        output = self.criterion(split=proportions, rng=self.rng)
        return validate_output(self.criterion.spec, output, proportions.shape[1:], float)

    def _estimate_typical_gains(self, parents: ParentStatistics) -> np.ndarray:
        """Return how much higher an informative split of each parent scores than a useless one."""
        parent_count = len(parents.node_indices)
        parent_indices = np.tile(np.arange(parent_count, dtype=np.int32), 2)
        split = make_synthetic_split(parents, parent_indices, partial(_make_left_sums, parents))
        try:
            informative_scores, useless_scores = self.evaluate_criterion(split).reshape(2, -1)
        except RowsUnavailable:
            return np.zeros(parent_count)
        return informative_scores - np.where(np.isfinite(useless_scores), useless_scores, 0)


class RowsUnavailable(UserError):
    """A component read the rows or the custom statistics of a synthetic split."""


class SyntheticStatistics:
    """The source of a split that is defined by its left children's sums, and has no rows."""

    def __init__(
        self, parents: ParentStatistics, parent_indices: np.ndarray, compute_left_sums: SumFunction
    ) -> None:
        self._parents = parents
        self._parent_indices = parent_indices
        self._compute_left_sums = compute_left_sums

    def compute_sums(self, kind: str) -> np.ndarray:
        if kind == "statistics":
            raise RowsUnavailable
        left_sums = np.ascontiguousarray(self._compute_left_sums(kind))
        return complete_child_sums(left_sums, 0, self._parents.get_sums(kind), self._parent_indices)

    def get_child_rows(self, candidate_index: int) -> NoReturn:
        raise RowsUnavailable

    def get_row_runs(self) -> NoReturn:
        raise RowsUnavailable


def make_synthetic_split(
    parents: ParentStatistics, parent_indices: np.ndarray, compute_left_sums: SumFunction
) -> Split:
    """Return binary candidates whose left children have these sums: (statistic, candidate)."""
    source = SyntheticStatistics(parents, parent_indices, compute_left_sums)
    return Split(parents, parent_indices, source)


def _make_left_sums(parents: ParentStatistics, kind: str) -> np.ndarray:
    """Return the left child's sums for an informative split of each parent, then a useless one."""
    useless_sums = parents.get_sums(kind) / 2
    informative_sums = useless_sums.copy()
    if kind == "main" and parents.target.classes:
        # Three quarters of the majority class go left, and one quarter of each other class.
        is_majority = np.arange(len(useless_sums))[:, None] == useless_sums.argmax(axis=0)
        informative_sums *= 0.5 + is_majority
    elif kind == "main":
        # The left mean is half a standard deviation above the parent's.
        informative_sums[1:] += informative_sums[0] * np.sqrt(parents.variances) / 2
    return np.hstack([informative_sums, useless_sums])
