"""The learner `optimal`."""

from functools import cache

import dtframe
from dtframe.builtin.learners.global_search.binarized_dataset import BinarizedDataset
from dtframe.builtin.learners.global_search.candidate_enumeration import (
    CandidateEnumerator,
    MaxCuts,
    list_tree_splits,
    merge_candidates,
)
from dtframe.builtin.learners.global_search.constraints import (
    NO_PRUNER,
    SizeLimits,
    get_tree_limits,
    make_constraints,
)
from dtframe.builtin.learners.global_search.optimal.checked_solver import CheckedSolver
from dtframe.builtin.learners.global_search.optimal.shallow import MAX_SHALLOW_DEPTH
from dtframe.builtin.learners.global_search.optimal.solver import Solver
from dtframe.builtin.learners.global_search.split_checker import SplitChecker

DEFAULT_DEPTH = 3
MAX_DEPTH = 20
# `candidates ** depth` that take about a second, for two classes and REFERENCE_ROW_COUNT rows.
TARGET_WORK = 1e8
REFERENCE_ROW_COUNT = 3_000
MIN_CANDIDATE_COUNT = 120
MAX_CANDIDATE_COUNT = 100_000
# The number of nodes in which node-dependent splitters are run, for the same number of rows.
TARGET_NODE_COUNT = 2_000


@dtframe.learner(ignores=("selector", "max_features"), prefers=NO_PRUNER)
def optimal(
    trainer: dtframe.Trainer,
    sample: dtframe.Sample,
    max_depth: dtframe.Whole | None = None,
    leaf_price: dtframe.NonNegative = 0.0,
    max_cuts: MaxCuts = None,
    steps: dtframe.Count = 1_000_000,
    time_limit: dtframe.Positive | None = None,
) -> dtframe.Tree:
    """The tree with the lowest training error at a given depth, by dynamic programming.

    The criterion grows a greedy tree, and the result is never worse than that tree.

    Parameters
    ----------
    max_depth : int or None
        The maximum depth. If neither this nor a stopping rule sets it, it is 3.
    leaf_price : float
        The penalty on each leaf, as a fraction of the error of the tree with no split.
    max_cuts : int, "all" or None
        The maximum number of candidate splits per column. None chooses it from the depth.
    steps : int
        The maximum number of steps. A step evaluates one split above subtrees of depth 2.
    time_limit : float or None
        The maximum duration of the search, in seconds.
    """
    constraints = make_constraints(trainer, sample)
    limits = get_tree_limits(
        constraints, max_depth, default_depth=DEFAULT_DEPTH, max_supported_depth=MAX_DEPTH
    )
    depth = limits.max_depth
    with dtframe.Budget("Optimal tree", steps, time_limit) as budget:
        target_count = _choose_candidate_count(constraints, depth)
        enumerator = CandidateEnumerator(constraints, max_cuts, target_count)
        get_greedy_tree = cache(lambda: enumerator.grow_greedy_tree(depth))
        candidates = enumerator.list_declared_candidates()
        if not enumerator.is_complete:
            greedy_splits = [
                split
                for split in list_tree_splits(get_greedy_tree())
                if split.column not in enumerator.node_dependent_columns
            ]
            candidates = merge_candidates(candidates, greedy_splits)
        dataset = BinarizedDataset(enumerator, candidates)
        checker = SplitChecker(dataset, SizeLimits._fields)

        solver = Solver(dataset, limits, leaf_price, budget)
        if checker.is_active:
            splits = CheckedSolver(solver, checker).find_best_tree()
        else:
            deep_levels = max(0, depth - MAX_SHALLOW_DEPTH)
            budget.expected_steps = len(candidates) * (2 * len(candidates)) ** deep_levels
            splits = solver.find_best_tree()
        found_tree = dataset.build_tree(splits, "no admissible split lowers the penalized error")
        tree = checker.apply_tree_rules(found_tree)
        is_proven = not budget.stop_reason and len(tree) == len(found_tree)

        has_omitted_greedy_splits = checker.is_active and not enumerator.is_complete
        if not is_proven or has_omitted_greedy_splits:
            tree = _choose_better_tree(tree, get_greedy_tree(), leaf_price, checker)
        claim = "Proven optimal" if is_proven else "Not proven optimal"
        return budget.finalize_model(
            trainer.fit_leaves(tree, sample),
            f"{claim} at depth {depth} over {_describe_candidates(dataset)}.",
            proven_optimal=is_proven,
            all_cuts=enumerator.is_complete,
            n_questions=dataset.candidate_count,
        )


def _choose_candidate_count(constraints: dtframe.SplitConstraints, depth: int) -> float:
    """Return the number of candidates per node that keeps the search to a few seconds."""
    row_factor = max(1, len(constraints.sample) / REFERENCE_ROW_COUNT)
    statistic_factor = max(1, constraints.trainer.table.schema.target.width - 1)
    count = (TARGET_WORK / (statistic_factor * row_factor)) ** (1 / max(depth, 1))
    count = min(max(count, MIN_CANDIDATE_COUNT), MAX_CANDIDATE_COUNT)
    if None in constraints.candidate_families and depth > 1:
        count = min(count, (TARGET_NODE_COUNT / row_factor) ** (1 / (depth - 1)))
    return count


def _choose_better_tree(
    tree: dtframe.Tree, greedy_tree: dtframe.Tree, leaf_price: float, checker: SplitChecker
) -> dtframe.Tree:
    """Return `tree`, unless the best pruning of `greedy_tree` has a lower penalized error."""
    penalty = leaf_price * tree.risk[0]
    collapse_mask = greedy_tree.cheapest(greedy_tree.risk + penalty)
    pruned_tree = greedy_tree.collapse(collapse_mask, "no split lowers the penalized error")
    return min(
        tree,
        checker.apply_tree_rules(pruned_tree),
        key=lambda option: option.subtree_risk[0] + penalty * option.n_leaves[0],
    )


def _describe_candidates(dataset: BinarizedDataset) -> str:
    enumerator = dataset.enumerator
    if not enumerator.node_dependent_columns:
        return dataset.describe_candidates()
    extent = "all" if enumerator.is_complete else "a subsample of the"
    return f"{extent} candidate splits that the splitters offer in each node"
