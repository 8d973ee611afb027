"""Bayesian rule lists: a Markov chain over lists of mined rules (Letham and others 2015)."""

from math import lgamma, log
from typing import NamedTuple

import numpy as np

import dtframe
from dtframe.builtin.learners.global_search.binarized_dataset import WEIGHT
from dtframe.builtin.learners.global_search.decision_list.rules import (
    Likelihood,
    Rule,
    RuleListScorer,
    compute_g_statistics,
    compute_log_likelihood,
)
from dtframe.builtin.learners.global_search.rng_state import (
    draw_index,
    draw_uniform,
    make_rng_state,
)

MAX_EXTENDED_RULES = 100  # of each length
MAX_MINED_RULES = 600  # of each length
CHAIN_COUNT = 4

ADD, REMOVE, MOVE, REPLACE = range(4)
MOVE_COUNT = 4


class MinedRules(NamedTuple):
    """The rules from which lists are made, and the prior over those lists."""

    covered_rows: np.ndarray  # (rule, word)
    lengths: np.ndarray  # (rule,): the number of conditions
    counts_by_length: np.ndarray  # (length,)
    length_weights: np.ndarray  # (length,): unnormalized Poisson probabilities
    log_expected_rules: float


class Chain(NamedTuple):
    """The state of a chain. Each list is its rule count, followed by that many rule indices."""

    current: np.ndarray
    proposed: np.ndarray
    best: np.ndarray
    best_log_posterior: np.ndarray  # (1,)
    needs_approval: bool  # the kernel returns each list that it would accept


def mine_rules(scorer: RuleListScorer, max_conditions: int, min_support: float) -> list[Rule]:
    """Return the rules of each length that have the highest G statistic.

    A rule must cover the fraction `min_support` of the weight.
    """
    if not scorer.dataset.candidate_count:
        return []
    total_sums = scorer.sum_rows(scorer.dataset.all_rows)
    mined_rules: list[Rule] = []
    shorter_rules: list[Rule] = [()]
    for depth in range(max_conditions):
        g_by_rule: dict[Rule, float] = {}
        for rule in shorter_rules[:MAX_EXTENDED_RULES]:
            conditions, sums = scorer.list_extensions(scorer.get_covered_rows(rule), depth)
            has_support = sums[:, WEIGHT] >= min_support * total_sums[WEIGHT]
            g_statistics = compute_g_statistics(sums[has_support], total_sums)
            for condition, g_statistic in zip(conditions[has_support], g_statistics, strict=True):
                g_by_rule[scorer.extend_rule(rule, condition)] = g_statistic
        shorter_rules = sorted(g_by_rule, key=g_by_rule.__getitem__, reverse=True)[:MAX_MINED_RULES]
        mined_rules += shorter_rules
    return mined_rules


def find_most_probable_list(
    scorer: RuleListScorer,
    mined_rules: list[Rule],
    initial_list: list[Rule],
    *,
    expected_rules: float,
    expected_conditions: float,
    max_rules: int,
    budget: dtframe.Budget,
    rng: np.random.Generator,
) -> list[Rule]:
    """Return the best list visited. The chains start alternately at `initial_list` and empty."""
    rules = list(dict.fromkeys([*initial_list, *mined_rules]))
    if not rules:
        return []
    lengths = np.array([len(rule) for rule in rules])
    counts_by_length = np.bincount(lengths)
    weight_ratios = expected_conditions / np.arange(1, len(counts_by_length))
    mined = MinedRules(
        covered_rows=scorer.stack_covered_rows(rules),
        lengths=lengths,
        counts_by_length=counts_by_length,
        length_weights=np.cumprod([1.0, *weight_ratios]),
        log_expected_rules=log(expected_rules),
    )
    initial_state = np.zeros(2 + min(max_rules, len(rules)), np.int64)
    initial_state[: 1 + len(initial_list)] = [len(initial_list), *range(len(initial_list))]
    chain = Chain(
        current=initial_state.copy(),
        proposed=initial_state.copy(),
        best=initial_state.copy(),
        best_log_posterior=np.array([-np.inf]),
        needs_approval=scorer.checker.is_active,
    )

    def decode_list(state: np.ndarray) -> list[Rule]:
        return [rules[index] for index in state[1 : state[0] + 1]]

    rng_state = make_rng_state(rng)
    total_steps = budget.max_steps - budget.completed_steps
    for chain_index in range(CHAIN_COUNT):
        chain.current[:] = 0 if chain_index % 2 else initial_state
        for step_count in budget.iterate_batches((total_steps + chain_index) // CHAIN_COUNT):
            while True:
                step_count, awaits_approval = _advance_chain(
                    scorer.likelihood, mined, chain, rng_state, step_count
                )
                if not awaits_approval:
                    break
                if scorer.is_admissible(decode_list(chain.proposed)):
                    chain.current[:] = chain.proposed
    return decode_list(chain.best)


@dtframe.kernel
def _advance_chain(
    likelihood: Likelihood, mined: MinedRules, chain: Chain, rng_state: np.ndarray, step_count: int
) -> tuple[int, bool]:
    """Take Metropolis-Hastings steps. Return how many remain, and if a proposal needs approval."""
    current = chain.current
    proposed = chain.proposed
    unused_counts = np.empty(len(mined.counts_by_length), np.int64)
    log_posterior = _compute_log_posterior(likelihood, mined, current, unused_counts)
    remaining_steps = step_count
    while True:
        if log_posterior > chain.best_log_posterior[0]:
            chain.best_log_posterior[0] = log_posterior
            for index in range(len(current)):
                chain.best[index] = current[index]
        if not remaining_steps:
            return 0, False
        remaining_steps -= 1
        if not _propose_move(current, proposed, len(mined.lengths), rng_state):
            continue
        # Adding draws a rule and a position, whereas removing draws only the position.
        log_proposal_ratio = (proposed[0] - current[0]) * log(len(mined.lengths))
        new_log_posterior = _compute_log_posterior(likelihood, mined, proposed, unused_counts)
        log_ratio = new_log_posterior - log_posterior + log_proposal_ratio
        if log(1 - draw_uniform(rng_state)) < log_ratio:
            if chain.needs_approval:
                return remaining_steps, True
            log_posterior = new_log_posterior
            for index in range(len(current)):
                current[index] = proposed[index]


@dtframe.subkernel
def _propose_move(
    current: np.ndarray, proposed: np.ndarray, mined_count: int, rng_state: np.ndarray
) -> bool:
    """Write a random edit of `current` to `proposed`. Return False if the move is impossible."""
    move = draw_index(rng_state, MOVE_COUNT)
    rule_count = current[0]
    max_rules = len(current) - 2
    if rule_count == (max_rules if move == ADD else 0):
        return False
    removed_position = 0 if move == ADD else 1 + draw_index(rng_state, rule_count)
    rule = current[removed_position] if move == MOVE else draw_index(rng_state, mined_count)

    kept_count = 0
    is_duplicate = False
    for position in range(1, rule_count + 1):
        if position != removed_position:
            kept_count += 1
            proposed[kept_count] = current[position]
            is_duplicate = is_duplicate or current[position] == rule
    if move == REMOVE:
        proposed[0] = kept_count
        return True
    if is_duplicate:
        return False

    new_position = (
        removed_position if move == REPLACE else 1 + draw_index(rng_state, kept_count + 1)
    )
    for position in range(kept_count, new_position - 1, -1):
        proposed[position + 1] = proposed[position]
    proposed[new_position] = rule
    proposed[0] = kept_count + 1
    return True


@dtframe.subkernel
def _compute_log_posterior(
    likelihood: Likelihood, mined: MinedRules, state: np.ndarray, unused_counts: np.ndarray
) -> float:
    """Return the log posterior of a list, up to a constant. `unused_counts` is a buffer.

    The numbers of rules and of conditions are Poisson, and rules of one length are equally likely.
    """
    rule_count = state[0]
    rule_indices = state[1 : rule_count + 1]
    log_prior = rule_count * mined.log_expected_rules - lgamma(rule_count + 1.0)
    for length in range(len(unused_counts)):
        unused_counts[length] = mined.counts_by_length[length]
    for rule in rule_indices:
        available_weight = 0.0
        for length in range(len(unused_counts)):
            if unused_counts[length]:
                available_weight += mined.length_weights[length]
        length = mined.lengths[rule]
        log_prior += log(mined.length_weights[length] / available_weight / unused_counts[length])
        unused_counts[length] -= 1
    return log_prior + compute_log_likelihood(likelihood, mined.covered_rows, rule_indices)
