"""The learner `mcmc`."""

from collections import Counter
from dataclasses import replace
from typing import Annotated, Literal

import numpy as np
from annotated_types import Interval

import dtframe
from dtframe.builtin.learners.global_search.binarized_dataset import BinarizedDataset
from dtframe.builtin.learners.global_search.candidate_enumeration import (
    CandidateEnumerator,
    MaxCuts,
)
from dtframe.builtin.learners.global_search.constraints import (
    NO_PRUNER,
    UNUSED_ROLES,
    SizeLimits,
    get_tree_limits,
    make_constraints,
)
from dtframe.builtin.learners.global_search.mcmc.chain import (
    ACCEPTED_COUNT,
    BEST_LOG_POSTERIOR,
    Chain,
    accept_proposal,
    advance_chain,
)
from dtframe.builtin.learners.global_search.mcmc.posterior import Posterior
from dtframe.builtin.learners.global_search.preorder_trees import (
    LEAF,
    MAX_DEPTH,
    TreeSpace,
    build_accepted_tree,
    check_tree,
    find_subtree_stop,
)
from dtframe.builtin.learners.global_search.rng_state import make_rng_state
from dtframe.builtin.learners.global_search.split_checker import SplitChecker

TARGET_CANDIDATE_COUNT = 2_000
DEFAULT_CLASS_PRIOR = 1.0
DEFAULT_MEAN_PRIOR = 1 / 3

type VisitCounts = Counter[tuple[int, ...]]  # by preorder tree


@dtframe.learner(ignores=UNUSED_ROLES, prefers=NO_PRUNER)
def mcmc(
    trainer: dtframe.Trainer,
    sample: dtframe.Sample,
    rng: np.random.Generator,
    keep: Literal["best", "average"] = "best",
    max_depth: dtframe.Whole | None = None,
    alpha: dtframe.Share = 0.95,
    beta: Annotated[float, Interval(ge=0, le=100)] = 1.0,
    prior: dtframe.Positive | None = None,
    restarts: dtframe.Count = 10,
    draws: Annotated[int, Interval(ge=1, le=100_000)] = 100,
    max_cuts: MaxCuts = None,
    steps: dtframe.Count = 100_000,
    time_limit: dtframe.Positive | None = None,
) -> dtframe.Model:
    """Bayesian CART: the most probable tree visited, or the posterior average.

    The model and the moves are those of Chipman, George and McCulloch (1998).

    Parameters
    ----------
    keep : {"best", "average"}
        Return the tree of highest posterior, or an ensemble of trees drawn from the posterior.
    max_depth : int or None
        The maximum depth.
    alpha, beta : float
        A node at depth d is split with prior probability alpha (1 + d)^-beta.
    prior : float or None
        The pseudo-cases of a leaf. None is 1 per class, or 1/3 at the overall mean.
    restarts : int
        The number of chains, which share the steps equally.
    draws : int
        The approximate number of trees that the average draws from the chains' second halves.
    max_cuts : int, "all" or None
        The maximum number of candidate splits per column. None aims at 2,000 in total.
    steps : int
        The number of proposed moves.
    time_limit : float or None
        The maximum duration of the search, in seconds.
    """
    constraints = make_constraints(trainer, sample)
    limits = get_tree_limits(
        constraints, max_depth, default_depth=MAX_DEPTH, max_supported_depth=MAX_DEPTH
    )
    leaf_name = trainer.components.leaf.name
    if keep == "average" and leaf_name != "mean":
        raise dtframe.NotApplicable(
            "With keep='average', the learner 'mcmc' puts posterior means in the leaves, so it "
            f"cannot use leaf={leaf_name!r}. Use keep='best'."
        )
    if prior is None:
        prior = DEFAULT_CLASS_PRIOR if trainer.table.schema.target.classes else DEFAULT_MEAN_PRIOR
    chain_count = min(restarts, steps)
    chain_length = steps // chain_count

    with dtframe.Budget("Markov chains", steps, time_limit) as budget:
        enumerator = CandidateEnumerator(constraints, max_cuts, TARGET_CANDIDATE_COUNT)
        dataset = BinarizedDataset(enumerator, enumerator.list_fixed_candidates())
        checker = SplitChecker(dataset, SizeLimits._fields)
        space = TreeSpace.from_dataset(dataset, limits, checker)
        posterior = Posterior.from_dataset(dataset, alpha, beta, prior)
        chain = Chain.allocate(space, dataset, chain_length, thinning=max(1, steps // (2 * draws)))
        rng_state = make_rng_state(rng)

        visit_counts: VisitCounts = Counter()
        for _ in range(chain_count):
            chain.current.nodes[0] = LEAF
            step = 0
            for step_count in budget.iterate_batches(chain_length):
                stop_step = step + step_count
                while step < stop_step:
                    step, node_count, log_terms, explained_squares = advance_chain(
                        space, posterior, chain, rng_state, step, stop_step
                    )
                    proposal = chain.proposed.nodes[:node_count].tolist()
                    if proposal and check_tree(dataset, checker, proposal):
                        accept_proposal(chain, node_count, log_terms, explained_squares)
            draw_count = len(range(0, step, chain.thinning))
            # An unfinished chain may not have converged, so it counts only if it is the first.
            if draw_count > 1 and (step == chain_length or not visit_counts):
                visit_counts.update(map(_trim_tree, chain.draws[draw_count // 2 : draw_count]))

        best_tree = _trim_tree(chain.best_tree)
        model: dtframe.Model
        if keep == "best":
            tree = build_accepted_tree(dataset, checker, best_tree, "no more probable tree visited")
            model = trainer.fit_leaves(tree, sample)
            subject = "The most probable tree visited by"
        else:
            visit_counts = visit_counts or Counter([best_tree])
            model = _average_trees(dataset, checker, visit_counts, prior)
            subject = f"The average of {visit_counts.total():,} trees drawn by"

        started_chain_count = max(1, len(range(0, budget.completed_steps, chain_length)))
        summary = f"{subject} {started_chain_count:,} chains over {dataset.describe_candidates()}."
        report = {}
        if budget.completed_steps:
            report["log_posterior"] = float(chain.state[BEST_LOG_POSTERIOR])
        report["acceptance"] = float(chain.state[ACCEPTED_COUNT] / max(budget.completed_steps, 1))
        return budget.finalize_model(model, summary, **report)


def _trim_tree(buffer: np.ndarray) -> tuple[int, ...]:
    """Return the preorder tree at the start of a buffer."""
    return tuple(buffer[: find_subtree_stop(buffer, 0)].tolist())


def _average_trees(
    dataset: BinarizedDataset, checker: SplitChecker, visit_counts: VisitCounts, prior: float
) -> dtframe.Ensemble:
    """Return the trees, weighted by their visits, with the posterior mean in each leaf."""
    members = []
    for nodes, visit_count in visit_counts.most_common():
        tree = build_accepted_tree(dataset, checker, nodes, "drawn from the posterior")
        if dataset.target.classes:
            class_count = dataset.target.width
            prior_weight = prior * class_count
            prior_mean = np.full((class_count, 1), 1 / class_count)
        else:
            prior_weight = prior
            prior_mean = tree.means[:, :1]
        case_counts = tree.size / dataset.weight_unit
        shifts = (tree.means - prior_mean) * case_counts / (case_counts + prior_weight)
        fitted_tree = replace(tree, fitted=prior_mean + shifts)
        members.append(dtframe.Member(fitted_tree, visit_count / visit_counts.total()))
    return dtframe.Ensemble(dataset.trainer.table.schema, members)
