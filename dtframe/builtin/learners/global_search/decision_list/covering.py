"""Sequential covering, after CN2 (Clark and Niblett 1989; Clark and Boswell 1991)."""

from collections.abc import Iterator
from math import log
from statistics import NormalDist

import numpy as np

import dtframe
from dtframe.builtin.learners.global_search.binarized_dataset import FIRST_TARGET, WEIGHT
from dtframe.builtin.learners.global_search.decision_list.rules import (
    PRIOR_COUNT,
    Rule,
    RuleListScorer,
    compute_g_statistics,
)

DEFAULT_CLASS_COUNT = 2  # each of the most frequent classes is left to the default rule once
MAX_INSERTION_ATTEMPTS = 20  # rules that are tried before a constrained list ends
MIN_IMPROVEMENT = 1e-9


class CoveringSearch:
    """Builds a list by adding the best rule for the rows that are not yet covered."""

    def __init__(
        self, scorer: RuleListScorer, max_conditions: int, beam_width: int, significance: float
    ) -> None:
        self._scorer = scorer
        self._max_conditions = max_conditions
        self._beam_width = beam_width
        group_sizes = np.diff(scorer.dataset.group_offsets)
        # Adjacent thresholds are nearly the same test, so a column counts logarithmically.
        test_count = max(1, (1 + np.log2(group_sizes)).sum())
        self._critical_value = NormalDist().inv_cdf(significance / test_count / 2) ** 2
        # By candidate: the description length of one of its conditions.
        self._condition_lengths = np.log(2 * len(group_sizes) * group_sizes).repeat(group_sizes)

    def find_rules(self, budget: dtframe.Budget, max_rules: int) -> list[Rule]:
        """Cover with rules for any class, then for all but a frequent one. Return the best list."""
        scorer = self._scorer
        if not scorer.dataset.candidate_count:
            return []
        class_weights = scorer.sum_rows(scorer.dataset.all_rows)[FIRST_TARGET:]
        classes = np.arange(len(class_weights))
        if scorer.falling_class is not None:
            return self._cover_rows(budget, max_rules, classes == scorer.falling_class)
        default_classes = np.argsort(-class_weights, kind="stable")[:DEFAULT_CLASS_COUNT]
        class_masks = [np.ones(len(classes), bool)]
        class_masks += [classes != default_class for default_class in default_classes]
        rule_lists = [self._cover_rows(budget, max_rules, mask) for mask in class_masks]
        return max(rule_lists, key=self._score_list)

    def _cover_rows(
        self, budget: dtframe.Budget, max_rules: int, class_mask: np.ndarray
    ) -> list[Rule]:
        """Return a list of rules for the classes in `class_mask`. A step adds one rule."""
        rules: list[Rule] = []
        remaining_rows = self._scorer.dataset.all_rows
        for _ in budget.iterate_batches(max_rules, max_batch_size=1):
            depth = sum(map(len, rules))
            ranked_rules = self._rank_rules(remaining_rows, depth, class_mask)
            extended_list = self._insert_rule(rules, ranked_rules[:MAX_INSERTION_ATTEMPTS])
            if extended_list is None:
                break
            rules = extended_list
            covered_rows = np.bitwise_or.reduce(self._scorer.stack_covered_rows(rules))
            remaining_rows = remaining_rows & ~covered_rows
        return self._simplify_list(rules, budget)

    def _insert_rule(self, rules: list[Rule], new_rules: list[Rule]) -> list[Rule] | None:
        """Insert the first of `new_rules` that fits, at the last valid position."""
        for rule in new_rules:
            for position in range(len(rules), -1, -1):
                extended_list = [*rules[:position], rule, *rules[position:]]
                log_likelihood = self._scorer.compute_log_likelihood(extended_list)
                if log_likelihood > -np.inf and self._scorer.is_admissible(extended_list):
                    return extended_list
        return None

    def _rank_rules(self, rows: np.ndarray, depth: int, class_mask: np.ndarray) -> list[Rule]:
        """Return the significant rules of a beam search, by descending Laplace accuracy.

        Only the first condition of a rule in the beam may be insignificant.
        """
        scorer = self._scorer
        significant_rules: dict[Rule, float] = {}
        beam: list[Rule] = [()]
        for _ in range(self._max_conditions):
            extensions: dict[Rule, tuple[bool, float]] = {}
            for rule in beam:
                rule_rows = rows & scorer.get_covered_rows(rule)
                conditions, sums = scorer.list_extensions(rule_rows, depth + len(rule))
                accuracies, is_significant = self._evaluate_conditions(
                    sums, scorer.sum_rows(rule_rows), class_mask
                )
                indices = np.flatnonzero(is_significant) if rule else np.arange(len(conditions))
                for index in indices:
                    extended_rule = scorer.extend_rule(rule, conditions[index])
                    extensions[extended_rule] = (is_significant[index], accuracies[index])
            for rule, (is_rule_significant, accuracy) in extensions.items():
                if is_rule_significant:
                    significant_rules[rule] = accuracy
            beam = sorted(extensions, key=extensions.__getitem__, reverse=True)[: self._beam_width]
        return sorted(significant_rules, key=lambda rule: -significant_rules[rule])

    def _evaluate_conditions(
        self, sums: np.ndarray, total_sums: np.ndarray, class_mask: np.ndarray
    ) -> tuple[np.ndarray, np.ndarray]:
        """Return each condition's accuracy, and whether it significantly favors its class."""
        labels = np.where(class_mask, sums[:, FIRST_TARGET:], -1).argmax(axis=1)
        weights = sums[:, WEIGHT]
        label_weights = sums[np.arange(len(sums)), FIRST_TARGET + labels]
        total_weights = np.full(len(sums), total_sums[WEIGHT])
        total_label_weights = total_sums[FIRST_TARGET + labels]
        g_statistics = compute_g_statistics(
            _make_two_class_sums(weights, label_weights),
            _make_two_class_sums(total_weights, total_label_weights),
        )
        is_enriched = label_weights * total_weights > total_label_weights * weights
        accuracies = (label_weights + PRIOR_COUNT / len(class_mask)) / (weights + PRIOR_COUNT)
        return accuracies, (g_statistics > self._critical_value) & is_enriched

    def _simplify_list(self, rules: list[Rule], budget: dtframe.Budget) -> list[Rule]:
        """Edit the list while that shortens the description of the list and of the classes."""
        score = self._score_list(rules)
        has_changed = True
        while has_changed:
            has_changed = False
            for position in range(len(rules) - 1, -1, -1):
                if budget.should_stop():
                    return rules
                edits = [(self._score_list(edit), edit) for edit in _iterate_edits(rules, position)]
                for edit_score, edit in sorted(edits, key=lambda pair: -pair[0]):
                    if edit_score <= score + MIN_IMPROVEMENT:
                        break
                    if self._scorer.is_admissible(edit):
                        rules = edit
                        score = edit_score
                        has_changed = True
                        break
        return rules

    def _score_list(self, rules: list[Rule]) -> float:
        """Return the negative description length of the list and of the classes, in nats."""
        conditions = [condition for rule in rules for condition in rule]
        condition_length = sum(self._condition_lengths[condition // 2] for condition in conditions)
        # The order of a rule's conditions carries no information.
        order_length = sum(log(index + 1) for rule in rules for index in range(len(rule)))
        log_likelihood = self._scorer.compute_log_likelihood(rules)
        return log_likelihood - condition_length + order_length - len(rules) * log(2)


def _make_two_class_sums(weights: np.ndarray, label_weights: np.ndarray) -> np.ndarray:
    """Return the statistics of one class against the rest. The row count is a placeholder."""
    return np.column_stack([weights, weights, label_weights, weights - label_weights])


def _iterate_edits(rules: list[Rule], position: int) -> Iterator[list[Rule]]:
    """Yield the list without one rule, and with that rule moved, shortened, or both."""
    rule = rules[position]
    other_rules = rules[:position] + rules[position + 1 :]
    yield other_rules
    variants = [rule]
    if len(rule) > 1:
        variants += [rule[:index] + rule[index + 1 :] for index in range(len(rule))]
    last = len(other_rules)
    new_positions = {max(0, position - 1), position, min(position + 1, last), 0, last}
    for variant in variants:
        for new_position in new_positions:
            yield [*other_rules[:new_position], variant, *other_rules[new_position:]]
