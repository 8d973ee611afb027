"""An evolutionary search over trees, after evtree (Grubinger, Zeileis and Pfeiffer 2014)."""

from math import log
from typing import Annotated, NamedTuple, Self

import numpy as np
from annotated_types import Interval

import dtframe
from dtframe.builtin.learners.global_search.binarized_dataset import BinarizedDataset
from dtframe.builtin.learners.global_search.bitsets import BitStatistics, sum_statistics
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
from dtframe.builtin.learners.global_search.preorder_trees import (
    LEAF,
    MAX_DEPTH,
    RoutedTree,
    TreeSpace,
    build_accepted_tree,
    check_tree,
    draw_nearby_candidate,
    find_subtree_stop,
    replace_subtree,
    route_rows,
)
from dtframe.builtin.learners.global_search.rng_state import (
    draw_index,
    draw_uniform,
    make_rng_state,
)
from dtframe.builtin.learners.global_search.split_checker import SplitChecker

DEFAULT_DEPTH = 9
TARGET_CANDIDATE_COUNT = 20_000
REGRESSION_PENALTY_FACTOR = 4
MIN_LEAF_PENALTY = 1e-9  # so that the smaller of two equally accurate trees is fitter
MIN_MEAN_SQUARED_ERROR = 1e-12
MIN_WEIGHT = 1e-300
ANY_GROUP = -1

# Variation operators.
SPLIT, PRUNE, MAJOR_MUTATION, MINOR_MUTATION, CROSSOVER = range(5)
OPERATOR_COUNT = 5
# What replaces a pruned subtree.
TO_LEAF, TO_LEFT_CHILD, TO_RIGHT_CHILD = range(3)


class CostFunction(NamedTuple):
    """The constants of the cost that the search minimizes."""

    statistics: BitStatistics
    is_regression: bool
    total_weight: float
    perfect_objective: float
    leaf_penalty: float

    @classmethod
    def from_dataset(cls, dataset: BinarizedDataset, alpha: float) -> Self:
        is_regression = not dataset.target.classes
        total_weight = float(dataset.weights.sum())
        leaf_penalty = alpha * log(total_weight)
        if is_regression:
            leaf_penalty *= REGRESSION_PENALTY_FACTOR
        (perfect_objective,) = dataset.sum_rows(dataset.make_perfect_statistics(), dataset.all_rows)
        return cls(
            statistics=dataset.make_objective_statistics(),
            is_regression=is_regression,
            total_weight=total_weight,
            perfect_objective=perfect_objective,
            leaf_penalty=leaf_penalty + MIN_LEAF_PENALTY,
        )


class Population(NamedTuple):
    """The current trees, and buffers for one offspring."""

    trees: np.ndarray  # (tree, node), in preorder
    leaf_objectives: np.ndarray  # (tree, node); defined for leaves
    node_counts: np.ndarray  # (tree,)
    costs: np.ndarray  # (tree,); infinite until the tree is first evaluated
    offspring: RoutedTree
    offspring_objectives: np.ndarray  # (node,)

    @classmethod
    def make_leaves(cls, size: int, space: TreeSpace, dataset: BinarizedDataset) -> Self:
        trees = np.full((size, 2 * space.limits.max_leaves), LEAF, np.int32)
        offspring = RoutedTree.make_leaf(space, dataset)
        return cls(
            trees=trees,
            leaf_objectives=np.zeros(trees.shape),
            node_counts=np.ones(size, np.int64),
            costs=np.full(size, np.inf),
            offspring=offspring,
            offspring_objectives=np.empty(len(offspring.nodes)),
        )


@dtframe.learner(ignores=UNUSED_ROLES, prefers=NO_PRUNER)
def evolutionary(
    trainer: dtframe.Trainer,
    sample: dtframe.Sample,
    rng: np.random.Generator,
    max_depth: dtframe.Whole | None = None,
    alpha: dtframe.NonNegative = 1.0,
    population: Annotated[int, Interval(ge=2, le=10_000)] = 100,
    max_cuts: MaxCuts = None,
    steps: dtframe.Count = 300_000,
    time_limit: dtframe.Positive | None = None,
) -> dtframe.Tree:
    """The fittest tree of a population that evolves by mutation and crossover.

    With N cases and M leaves, the cost of a tree is 2 errors + alpha M log N. For regression it is
    N log(mean squared error) + 4 alpha M log N.

    Parameters
    ----------
    max_depth : int or None
        The maximum depth. If neither this nor a stopping rule sets it, it is 9.
    alpha : float
        The weight of the penalty on leaves.
    population : int
        The number of trees.
    max_cuts : int, "all" or None
        The maximum number of candidate splits per column. None aims at 20,000 in total.
    steps : int
        The number of offspring to evaluate.
    time_limit : float or None
        The maximum duration of the search, in seconds.
    """
    constraints = make_constraints(trainer, sample)
    limits = get_tree_limits(
        constraints, max_depth, default_depth=DEFAULT_DEPTH, max_supported_depth=MAX_DEPTH
    )
    with dtframe.Budget("Evolution", steps, time_limit) as budget:
        enumerator = CandidateEnumerator(constraints, max_cuts, TARGET_CANDIDATE_COUNT)
        dataset = BinarizedDataset(enumerator, enumerator.list_fixed_candidates())
        checker = SplitChecker(dataset, SizeLimits._fields)
        space = TreeSpace.from_dataset(dataset, limits, checker)
        cost_function = CostFunction.from_dataset(dataset, alpha)
        individuals = Population.make_leaves(population, space, dataset)
        rng_state = make_rng_state(rng)

        for step_count in budget.iterate_batches(steps if dataset.candidate_count else 0):
            step = budget.completed_steps
            stop_step = step + step_count
            while step < stop_step:
                step, node_count, cost = _evolve(
                    space, cost_function, individuals, rng_state, step, stop_step
                )
                offspring = individuals.offspring.nodes[:node_count].tolist()
                if offspring and check_tree(dataset, checker, offspring):
                    _replace_parent(individuals, (step - 1) % population, node_count, cost)

        best = np.lexsort((individuals.node_counts, individuals.costs))[0]
        nodes = individuals.trees[best, : individuals.node_counts[best]].tolist()
        tree = build_accepted_tree(dataset, checker, nodes, "no fitter tree found")
        summary = (
            f"The fittest of {population:,} trees, evolved over {dataset.describe_candidates()}."
        )
        return budget.finalize_model(trainer.fit_leaves(tree, sample), summary)


@dtframe.kernel
def _evolve(
    space: TreeSpace,
    cost_function: CostFunction,
    population: Population,
    rng_state: np.ndarray,
    start_step: int,
    stop_step: int,
) -> tuple[int, int, float]:
    """Give each tree in turn one offspring, which replaces it if it is at least as fit.

    Return the next step, and the node count and cost of an offspring that awaits approval. The
    node count is 0 if there is none.
    """
    sums = np.empty(cost_function.statistics.values.shape[1])
    new_subtree = np.empty(5, np.int32)  # up to two splits and three leaves
    offspring = population.offspring
    objectives = population.offspring_objectives
    for step in range(start_step, stop_step):
        parent = step % len(population.costs)
        unrouted_count, changed_start, changed_stop = _make_offspring(
            space, population, parent, new_subtree, rng_state
        )
        node_count = route_rows(space, offspring)

        # Leaves outside the changed subtree keep their rows, unless a limit has removed nodes.
        parent_shift = population.node_counts[parent] - unrouted_count
        error = cost_function.perfect_objective
        for node in range(node_count):
            if offspring.nodes[node] >= 0:
                continue
            if node_count == unrouted_count and not changed_start <= node < changed_stop:
                parent_node = node if node < changed_start else node + parent_shift
                objectives[node] = population.leaf_objectives[parent, parent_node]
            else:
                sum_statistics(cost_function.statistics, offspring.node_rows[node], sums)
                objectives[node] = _compute_leaf_objective(sums, cost_function.is_regression)
            error -= objectives[node]

        if cost_function.is_regression:
            total_weight = cost_function.total_weight
            cost = total_weight * log(max(error / total_weight, MIN_MEAN_SQUARED_ERROR))
        else:
            cost = 2 * error
        leaf_count = (node_count + 1) // 2
        cost += cost_function.leaf_penalty * leaf_count
        if cost <= population.costs[parent]:
            if space.needs_approval:
                return step + 1, node_count, cost
            _replace_parent(population, parent, node_count, cost)
    return stop_step, 0, 0.0


@dtframe.subkernel
def _make_offspring(
    space: TreeSpace,
    population: Population,
    parent: int,
    new_subtree: np.ndarray,
    rng_state: np.ndarray,
) -> tuple[int, int, int]:
    """Write a random variation of a tree to `population.offspring.nodes`.

    Return its node count, and the start and stop of the subtree that has changed.
    """
    nodes = population.trees[parent]
    node_count = population.node_counts[parent]
    operator = draw_index(rng_state, OPERATOR_COUNT) if node_count > 1 else SPLIT
    node = draw_index(rng_state, node_count)
    # SPLIT needs a leaf, CROSSOVER takes any node, and the other operators need an inner node.
    while operator != CROSSOVER and (nodes[node] == LEAF) != (operator == SPLIT):
        node = draw_index(rng_state, node_count)

    source = nodes
    start = node
    stop = find_subtree_stop(nodes, node)
    if operator == SPLIT:
        for index in range(len(new_subtree)):
            new_subtree[index] = LEAF
        source = new_subtree
        start = 0
        stop = 3
        if draw_uniform(rng_state) < 0.5:  # two splits at once, because neither may gain alone
            second_split = _draw_candidate(space, rng_state, ANY_GROUP)
            new_subtree[1 + int(draw_uniform(rng_state) < 0.5)] = second_split
            stop = 5
        new_subtree[0] = _draw_candidate(space, rng_state, ANY_GROUP)
        if population.costs[parent] == np.inf:  # first evaluate the single leaf itself
            source = nodes
            stop = 1
    elif operator == PRUNE:
        replacement = draw_index(rng_state, 3)
        if replacement == TO_LEAF:
            start = stop - 1
        elif replacement == TO_LEFT_CHILD:
            start = node + 1
        else:
            start = find_subtree_stop(nodes, node + 1)
        stop = find_subtree_stop(nodes, start)
    elif operator == CROSSOVER:
        mate = draw_index(rng_state, len(population.costs))
        source = population.trees[mate]
        start = draw_index(rng_state, population.node_counts[mate])
        stop = find_subtree_stop(source, start)

    offspring = population.offspring.nodes
    offspring_count = replace_subtree(nodes, node_count, node, source, start, stop, offspring)
    if operator == MAJOR_MUTATION:
        keeps_column = draw_uniform(rng_state) < 0.5
        group = space.candidate_groups[nodes[node]] if keeps_column else ANY_GROUP
        offspring[node] = _draw_candidate(space, rng_state, group)
    elif operator == MINOR_MUTATION:
        offspring[node] = draw_nearby_candidate(space, rng_state, np.int64(nodes[node]))
    return offspring_count, node, node + stop - start


@dtframe.subkernel
def _draw_candidate(space: TreeSpace, rng_state: np.ndarray, group: int) -> int:
    """Return a random candidate of a group. For `ANY_GROUP`, the group is drawn first."""
    offsets = space.group_offsets
    drawn_group = draw_index(rng_state, len(offsets) - 1) if group == ANY_GROUP else group
    start = offsets[drawn_group]
    return start + draw_index(rng_state, offsets[drawn_group + 1] - start)


@dtframe.subkernel
def _compute_leaf_objective(sums: np.ndarray, is_regression: bool) -> float:
    """`sums` has the statistics of `BinarizedDataset.make_objective_statistics`."""
    objective = 0.0
    if is_regression:
        for statistic in range(1, len(sums)):
            objective += sums[statistic] ** 2 / max(sums[0], MIN_WEIGHT)
    else:
        for statistic in range(len(sums)):
            objective = max(objective, sums[statistic])
    return objective


@dtframe.subkernel
def _replace_parent(population: Population, parent: int, node_count: int, cost: float) -> None:
    population.costs[parent] = cost
    population.node_counts[parent] = node_count
    for node in range(node_count):
        population.trees[parent, node] = population.offspring.nodes[node]
        population.leaf_objectives[parent, node] = population.offspring_objectives[node]
