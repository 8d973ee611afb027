"""Rules as conjunctions of conditions, and the likelihood of a list of rules.

A *condition* is a child of a candidate split: `2 * candidate` is the left child, and
`2 * candidate + 1` the right one. A rule *covers* the rows that satisfy all of its conditions, and
*captures* those of them that no earlier rule covers.
"""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np

import dtframe
from dtframe.builtin.learners.global_search.binarized_dataset import (
    FIRST_TARGET,
    ROW_COUNT,
    WEIGHT,
    BinarizedDataset,
)
from dtframe.builtin.learners.global_search.bitsets import BitStatistics, sum_statistics
from dtframe.builtin.learners.global_search.candidate_families import CandidateSplit
from dtframe.builtin.learners.global_search.marginal_likelihood import (
    compute_log_marginal_likelihood,
)
from dtframe.builtin.learners.global_search.split_checker import SplitChecker

type Rule = tuple[int, ...]  # conditions, in the order in which they are tested

PRIOR_COUNT = 2.0  # the pseudo-cases of a rule, divided equally among the classes


class Likelihood(NamedTuple):
    """The constants and buffers of `compute_log_likelihood`."""

    statistics: BitStatistics
    all_rows: np.ndarray  # (word,)
    min_rows: int  # that each rule must capture
    is_falling: bool
    falling_statistic: int  # of the class whose frequency must not rise down a falling list
    row_buffers: np.ndarray  # (2, word)
    sum_buffer: np.ndarray  # (statistic,)


@dtframe.kernel
def compute_log_likelihood(
    likelihood: Likelihood, covered_rows: np.ndarray, rule_indices: np.ndarray
) -> float:
    """Return the log marginal likelihood of a list; -inf if it violates a constraint.

    `covered_rows` is (rule, word). `rule_indices` is the list, without its default rule.
    """
    remaining_rows = likelihood.row_buffers[0]
    captured_rows = likelihood.row_buffers[1]
    sums = likelihood.sum_buffer
    rule_count = len(rule_indices)
    log_likelihood = 0.0
    previous_frequency = np.inf
    for word in range(len(remaining_rows)):
        remaining_rows[word] = likelihood.all_rows[word]
    for position in range(rule_count + 1):
        rule_rows = (
            covered_rows[rule_indices[position]] if position < rule_count else likelihood.all_rows
        )
        for word in range(len(remaining_rows)):
            captured_rows[word] = remaining_rows[word] & rule_rows[word]
            remaining_rows[word] ^= captured_rows[word]
        sum_statistics(likelihood.statistics, captured_rows, sums)
        if rule_count and sums[ROW_COUNT] < likelihood.min_rows:
            return -np.inf
        if likelihood.is_falling:
            frequency = sums[likelihood.falling_statistic] / sums[WEIGHT]
            if frequency > previous_frequency:
                return -np.inf
            previous_frequency = frequency
        class_counts = sums[FIRST_TARGET:]
        log_likelihood += compute_log_marginal_likelihood(
            class_counts, PRIOR_COUNT / len(class_counts)
        )
    return log_likelihood


class RuleListScorer:
    """Evaluates, extends and checks rule lists on one dataset.

    For the splitters and stopping rules, each condition of a list is a node. Its rows are those
    that reach its test, and its depth is the number of conditions before it.
    """

    def __init__(
        self,
        dataset: BinarizedDataset,
        checker: SplitChecker,
        min_rows: int,
        falling_class: int | None,
    ) -> None:
        self.dataset = dataset
        self.checker = checker
        self.falling_class = falling_class
        self._statistics = dataset.make_sized_statistics(dataset.targets)
        self._is_threshold = np.array(
            [split.threshold is not None for split in dataset.candidates], bool
        )
        self.likelihood = Likelihood(
            statistics=self._statistics,
            all_rows=dataset.all_rows,
            min_rows=min_rows,
            is_falling=falling_class is not None,
            falling_statistic=FIRST_TARGET + (falling_class or 0),
            row_buffers=np.empty((2, len(dataset.all_rows)), np.uint64),
            sum_buffer=np.empty(self._statistics.values.shape[1]),
        )

    def sum_rows(self, rows: np.ndarray) -> np.ndarray:
        """Return the (statistic,) sums over a bitset."""
        return self.dataset.sum_rows(self._statistics, rows)

    def get_covered_rows(self, rule: Rule) -> np.ndarray:
        rows = self.dataset.all_rows
        for condition in rule:
            candidate, is_right = divmod(condition, 2)
            right_rows = self.dataset.right_rows[candidate]
            rows = rows & (right_rows if is_right else ~right_rows)
        return rows

    def stack_covered_rows(self, rules: Sequence[Rule]) -> np.ndarray:
        """Return the (rule, word) covered rows."""
        covered_rows = np.array([self.get_covered_rows(rule) for rule in rules], np.uint64)
        return covered_rows.reshape(len(rules), len(self.dataset.all_rows))

    def compute_log_likelihood(self, rules: Sequence[Rule]) -> float:
        covered_rows = self.stack_covered_rows(rules)
        return compute_log_likelihood(self.likelihood, covered_rows, np.arange(len(rules)))

    def extend_rule(self, rule: Rule, condition: int) -> Rule:
        """Return the rule with one more condition."""
        if self.checker.is_active:  # admissibility depends on the order of the tests
            return (*rule, int(condition))
        return tuple(sorted((*rule, int(condition))))

    def list_extensions(self, rows: np.ndarray, depth: int) -> tuple[np.ndarray, np.ndarray]:
        """Return the conditions worth testing on `rows`, and their (condition, statistic) sums.

        They are both children of every split by categories, and of each column's best threshold.
        """
        dataset = self.dataset
        sums = self.sum_rows(rows)
        right_sums = dataset.sum_right_children(self._statistics, rows)
        right_counts = right_sums[:, ROW_COUNT]
        min_counts = np.minimum(right_counts, sums[ROW_COUNT] - right_counts)
        is_valid = min_counts >= self.likelihood.min_rows
        is_valid &= self.checker.compute_admissible_mask(rows, depth)

        g_statistics = np.where(is_valid, compute_g_statistics(right_sums, sums), -1)
        column_maxima = np.maximum.reduceat(g_statistics, dataset.group_offsets[:-1])
        is_column_best = g_statistics == column_maxima.repeat(np.diff(dataset.group_offsets))
        thresholds = np.flatnonzero(is_valid & self._is_threshold & is_column_best)
        _, first_per_column = np.unique(dataset.candidate_columns[thresholds], return_index=True)
        category_splits = np.flatnonzero(is_valid & ~self._is_threshold)
        candidates = np.union1d(thresholds[first_per_column], category_splits)

        conditions = (2 * candidates[:, None] + [0, 1]).ravel()
        child_sums = np.stack([sums - right_sums[candidates], right_sums[candidates]], axis=1)
        return conditions, child_sums.reshape(-1, len(sums))

    def is_admissible(self, rules: Sequence[Rule]) -> bool:
        """Return whether the splitters offer, and the stopping rules accept, every condition."""
        return not self.checker.is_active or None not in self._check_conditions(rules)

    def build_rule_list(self, rules: Sequence[Rule]) -> dtframe.RuleList:
        """Return the model. In a column without missing training values, one fails every test."""
        dataset = self.dataset
        splits = self._check_conditions(rules)
        conditions = []
        children: list[list[int]] = []
        for rule in [*rules, ()]:
            next_rule_node = len(children) + len(rule) + 1
            for rule_condition in rule:
                is_right = rule_condition % 2 == 1
                split = next(splits)
                assert split is not None, "only admissible lists are kept"
                condition = dataset.make_condition(split, dataset.all_rows)
                if not condition.records["has_missing_values"][0]:
                    condition.records["missing_child"] = 0 if is_right else 1
                conditions.append(condition)
                next_node = len(children) + 1
                children.append(
                    [next_rule_node, next_node] if is_right else [next_node, next_rule_node]
                )
            conditions.append(dtframe.SplitConditions.make_leaves(1))
            children.append([0, 0])
        return dtframe.RuleList.from_sample(
            dataset.rows.table,
            dataset.rows.sample,
            dtframe.SplitConditions.concatenate(conditions),
            np.array(children),
        )

    def _check_conditions(self, rules: Sequence[Rule]) -> Iterator[CandidateSplit | None]:
        """Yield `SplitChecker.check_split` for each condition of each rule."""
        remaining_rows = self.dataset.all_rows
        depth = 0
        for rule in rules:
            rows = remaining_rows
            for condition in rule:
                yield self.checker.check_split(rows, depth, condition // 2)
                rows = rows & self.get_covered_rows((condition,))
                depth += 1
            remaining_rows = remaining_rows ^ rows


def compute_g_statistics(part_sums: np.ndarray, total_sums: np.ndarray) -> np.ndarray:
    """Return the likelihood-ratio statistic G of the classes in each part against the other rows.

    `part_sums` is (part, statistic), and `total_sums` broadcasts to that shape.
    """

    def compute_max_log_likelihood(sums: np.ndarray) -> np.ndarray:
        terms = dtframe.xlogx(np.maximum(sums[..., WEIGHT:], 0))
        return terms[..., 1:].sum(axis=-1) - terms[..., 0]

    part_terms = compute_max_log_likelihood(part_sums)
    rest_terms = compute_max_log_likelihood(total_sums - part_sums)
    return 2 * (part_terms + rest_terms - compute_max_log_likelihood(np.atleast_2d(total_sums)))
