"""The learner `decision_list`."""

from typing import Literal

import numpy as np

import dtframe
from dtframe.builtin.learners.global_search.binarized_dataset import BinarizedDataset
from dtframe.builtin.learners.global_search.candidate_enumeration import (
    CandidateEnumerator,
    MaxCuts,
)
from dtframe.builtin.learners.global_search.constraints import (
    NO_PRUNER,
    UNUSED_ROLES,
    get_size_limits,
    make_constraints,
    reject_tree_rules,
)
from dtframe.builtin.learners.global_search.decision_list.bayesian import (
    find_most_probable_list,
    mine_rules,
)
from dtframe.builtin.learners.global_search.decision_list.covering import CoveringSearch
from dtframe.builtin.learners.global_search.decision_list.rules import RuleListScorer
from dtframe.builtin.learners.global_search.split_checker import SplitChecker

ENFORCED_LIMITS = ("min_samples_leaf", "max_leaves")
TARGET_CANDIDATE_COUNT = 2_000


@dtframe.learner(
    tasks="classification",
    ignores=(*UNUSED_ROLES, "leaf"),
    prefers={**NO_PRUNER, "splitter": "one_vs_rest"},
)
def decision_list(
    trainer: dtframe.Trainer,
    sample: dtframe.Sample,
    rng: np.random.Generator,
    search: Literal["covering", "bayesian"] = "covering",
    falling: bool = False,
    max_rules: dtframe.Count = 50,
    max_conditions: dtframe.Count = 3,
    beam: dtframe.Count = 5,
    significance: dtframe.Share = 0.05,
    expected_rules: dtframe.Positive = 3.0,
    expected_conditions: dtframe.Positive = 1.0,
    min_support: dtframe.Probability = 0.02,
    max_cuts: MaxCuts = None,
    steps: dtframe.Count = 200_000,
    time_limit: dtframe.Positive | None = None,
) -> dtframe.RuleList:
    """An ordered list of rules, in which the first rule that matches a row predicts it.

    Parameters
    ----------
    search : {"covering", "bayesian"}
        "covering" repeatedly adds the best significant rule for the rows not yet covered.
        "bayesian" continues from that list with a Markov chain over mined rules.
    falling : bool
        Whether the frequency of the positive class must not rise down the list.
    max_rules : int
        The maximum number of rules, without the default rule.
    max_conditions : int
        The maximum number of conditions in a rule.
    beam : int
        The width of the beam search for a rule.
    significance : float
        The level of the likelihood-ratio test that each condition must pass in covering.
    expected_rules, expected_conditions : float
        The means of the Poisson priors on the rules per list and the conditions per rule.
    min_support : float
        The fraction of the weight that a mined rule must cover.
    max_cuts : int, "all" or None
        The maximum number of candidate splits per column. None aims at 2,000 in total.
    steps : int
        The maximum number of steps. A step adds a rule, or proposes a move of the chain.
    time_limit : float or None
        The maximum duration of the search, in seconds.
    """
    constraints = make_constraints(trainer, sample)
    reject_tree_rules(constraints, ENFORCED_LIMITS)
    limits = get_size_limits(constraints)
    max_rules = min(max_rules, limits.max_leaves - 1)
    falling_class = _get_positive_class(trainer) if falling else None

    with dtframe.Budget("Rules", steps, time_limit) as budget:
        budget.expected_steps = max_rules if search == "covering" else steps
        enumerator = CandidateEnumerator(constraints, max_cuts, TARGET_CANDIDATE_COUNT)
        dataset = BinarizedDataset(enumerator, enumerator.list_fixed_candidates())
        checker = SplitChecker(dataset, ENFORCED_LIMITS)
        scorer = RuleListScorer(dataset, checker, limits.min_samples_leaf, falling_class)
        covering = CoveringSearch(scorer, max_conditions, beam, significance)
        rules = covering.find_rules(budget, max_rules)
        method = "Found by sequential covering"
        if search == "bayesian" and not budget.stop_reason:
            mined_rules = mine_rules(scorer, max_conditions, min_support)
            rules = find_most_probable_list(
                scorer,
                mined_rules,
                rules,
                expected_rules=expected_rules,
                expected_conditions=expected_conditions,
                max_rules=max_rules,
                budget=budget,
                rng=rng,
            )
            method = f"The most probable list visited, of {len(mined_rules):,} rules mined"
        summary = f"{method} from {dataset.describe_candidates()}."
        report = {"falling": falling_class} if falling else {}
        return budget.finalize_model(scorer.build_rule_list(rules), summary, **report)


def _get_positive_class(trainer: dtframe.Trainer) -> int:
    target = trainer.table.schema.target
    if target.positive is not None:
        return target.positive
    if target.width > 2:
        raise dtframe.NotApplicable(
            f"falling=True orders the rules by the frequency of one class, and the target has "
            f"{target.width} classes. Name one with data.positive, or with positive= in Python."
        )
    return target.width - 1
