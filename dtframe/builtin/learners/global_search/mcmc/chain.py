"""A Metropolis-Hastings chain over trees, with the moves grow, prune, change and swap."""

from math import log
from typing import NamedTuple, Self

import numpy as np

import dtframe
from dtframe.builtin.learners.global_search.binarized_dataset import BinarizedDataset
from dtframe.builtin.learners.global_search.mcmc.posterior import (
    COUNT_ALL,
    Posterior,
    compute_log_posterior,
    compute_log_split_prior,
    count_valid_candidates,
    count_valid_groups,
    sum_node_terms,
)
from dtframe.builtin.learners.global_search.preorder_trees import (
    LEAF,
    PARENT,
    RoutedTree,
    TreeSpace,
    draw_nearby_candidate,
    find_subtree_stop,
    replace_subtree,
    route_rows,
)
from dtframe.builtin.learners.global_search.rng_state import draw_index, draw_uniform

GROW, PRUNE, CHANGE, SWAP = range(4)
MOVE_COUNT = 4

# Indices into `Chain.state`. The first two are the `sum_node_terms` of the current tree.
LOG_TERMS, EXPLAINED_SQUARES, BEST_LOG_POSTERIOR, ACCEPTED_COUNT = range(4)


class Chain(NamedTuple):
    """The buffers of a chain. A restart reuses them, and keeps the best tree."""

    current: RoutedTree
    proposed: RoutedTree
    state: np.ndarray
    best_tree: np.ndarray  # (node,), in preorder
    draws: np.ndarray  # (draw, node): the current tree at every `thinning`-th step
    thinning: int

    @classmethod
    def allocate(
        cls, space: TreeSpace, dataset: BinarizedDataset, step_count: int, thinning: int
    ) -> Self:
        node_capacity = 2 * space.limits.max_leaves
        draw_count = len(range(0, step_count, thinning))
        state = np.zeros(4)
        state[BEST_LOG_POSTERIOR] = -np.inf
        return cls(
            current=RoutedTree.make_leaf(space, dataset),
            proposed=RoutedTree.make_leaf(space, dataset),
            state=state,
            best_tree=np.full(node_capacity, LEAF, np.int32),
            draws=np.empty((draw_count, node_capacity), np.int32),
            thinning=thinning,
        )


@dtframe.kernel
def advance_chain(
    space: TreeSpace,
    posterior: Posterior,
    chain: Chain,
    rng_state: np.ndarray,
    start_step: int,
    stop_step: int,
) -> tuple[int, int, float, float]:
    """Take the steps from `start_step` to `stop_step`, or until a proposal needs approval.

    Return the next step, and the arguments of `accept_proposal` for a proposal that awaits
    approval. Its node count is 0 if there is none.
    """
    current = chain.current
    proposed = chain.proposed
    state = chain.state
    nodes = current.nodes
    leaves = np.full(3, LEAF, np.int32)
    node_count = route_rows(space, current)
    if start_step == 0:
        state[LOG_TERMS], state[EXPLAINED_SQUARES] = sum_node_terms(
            space, posterior, current, 0, node_count
        )
    for step in range(start_step, stop_step):
        log_posterior = compute_log_posterior(posterior, state[LOG_TERMS], state[EXPLAINED_SQUARES])
        if log_posterior > state[BEST_LOG_POSTERIOR]:
            state[BEST_LOG_POSTERIOR] = log_posterior
            for index in range(node_count):
                chain.best_tree[index] = nodes[index]
        if step % chain.thinning == 0:
            for index in range(node_count):
                chain.draws[step // chain.thinning, index] = nodes[index]

        proposed_count, node, log_proposal_ratio = _propose_move(
            space, chain, node_count, leaves, rng_state
        )
        if not proposed_count:
            continue
        old_terms, old_squares = sum_node_terms(
            space, posterior, current, node, find_subtree_stop(nodes, node)
        )
        new_terms, new_squares = sum_node_terms(
            space, posterior, proposed, node, find_subtree_stop(proposed.nodes, node)
        )
        log_terms = state[LOG_TERMS] + new_terms - old_terms
        explained_squares = state[EXPLAINED_SQUARES] + new_squares - old_squares
        log_ratio = compute_log_posterior(posterior, log_terms, explained_squares) - log_posterior
        if log(1 - draw_uniform(rng_state)) < log_ratio + log_proposal_ratio:
            if space.needs_approval:
                return step + 1, proposed_count, log_terms, explained_squares
            accept_proposal(chain, proposed_count, log_terms, explained_squares)
            node_count = route_rows(space, current)
    return stop_step, 0, 0.0, 0.0


@dtframe.subkernel
def accept_proposal(
    chain: Chain, node_count: int, log_terms: float, explained_squares: float
) -> None:
    chain.state[LOG_TERMS] = log_terms
    chain.state[EXPLAINED_SQUARES] = explained_squares
    chain.state[ACCEPTED_COUNT] += 1
    for index in range(node_count):
        chain.current.nodes[index] = chain.proposed.nodes[index]


@dtframe.subkernel
def _propose_move(
    space: TreeSpace, chain: Chain, node_count: int, leaves: np.ndarray, rng_state: np.ndarray
) -> tuple[int, int, float]:
    """Write a random move to `chain.proposed`. `leaves` holds `LEAF` three times.

    Return the proposal's node count (0 if the move is impossible), the root of the subtree that
    has changed, and the log ratio of the reverse and forward proposal probabilities.
    """
    current = chain.current
    proposed = chain.proposed
    nodes = current.nodes
    move = draw_index(rng_state, MOVE_COUNT)
    movable_count, _ = _count_movable_nodes(nodes, node_count, move, COUNT_ALL)
    if not movable_count:
        return 0, 0, 0.0
    rank = 1 + draw_index(rng_state, movable_count)
    _, node = _count_movable_nodes(nodes, node_count, move, rank)

    is_local_change = move == CHANGE and draw_uniform(rng_state) < 0.5
    candidate = np.int64(nodes[node])
    if is_local_change:
        candidate = draw_nearby_candidate(space, rng_state, candidate)
    elif move == GROW or move == CHANGE:  # noqa: SIM109 (numba compares tuples slowly)
        group_count, _ = count_valid_groups(space, current, node, COUNT_ALL)
        if not group_count:
            return 0, 0, 0.0
        rank = 1 + draw_index(rng_state, group_count)
        _, group = count_valid_groups(space, current, node, rank)
        candidate_count, _ = count_valid_candidates(space, current, node, group, COUNT_ALL)
        rank = 1 + draw_index(rng_state, candidate_count)
        _, candidate = count_valid_candidates(space, current, node, group, rank)

    changes_size = (move == GROW) | (move == PRUNE)
    source = nodes
    start = node
    stop = find_subtree_stop(nodes, node)
    if changes_size:
        source = leaves
        start = 0
        stop = 3 if move == GROW else 1
    proposed_count = replace_subtree(nodes, node_count, node, source, start, stop, proposed.nodes)
    if move == SWAP:  # with the parent; a sibling that has the same split is swapped too
        node = current.node_fields[node, PARENT]
        for side in range(2):
            child = find_subtree_stop(nodes, node + 1) if side else node + 1
            if nodes[child] == candidate:
                proposed.nodes[child] = nodes[node]
    if move != PRUNE:
        proposed.nodes[node] = candidate
    if route_rows(space, proposed) != proposed_count:  # a size limit is violated
        return 0, 0, 0.0

    log_proposal_ratio = 0.0
    if changes_size:
        reverse_move = PRUNE if move == GROW else GROW
        reverse_count, _ = _count_movable_nodes(
            proposed.nodes, proposed_count, reverse_move, COUNT_ALL
        )
        log_proposal_ratio = log(movable_count / reverse_count)
    if move != SWAP and not is_local_change:
        if move != GROW:
            log_proposal_ratio += compute_log_split_prior(space, current, node)
        if move != PRUNE:
            log_proposal_ratio -= compute_log_split_prior(space, proposed, node)
    return proposed_count, node, log_proposal_ratio


@dtframe.subkernel
def _count_movable_nodes(
    nodes: np.ndarray, node_count: int, move: int, max_count: int
) -> tuple[int, int]:
    """Count the nodes to which a move applies, stopping at `max_count`.

    Return the count and the last node counted.
    """
    movable_count = 0
    last_movable = -1
    first_node = 1 if move == SWAP else 0  # the root has no parent to swap with
    for node in range(first_node, node_count):
        is_movable = (nodes[node] == LEAF) == (move == GROW)
        if is_movable and move == PRUNE:
            is_movable = nodes[node + 1] == LEAF and nodes[node + 2] == LEAF
        if is_movable:
            movable_count += 1
            last_movable = node
            if movable_count == max_count:
                break
    return movable_count, last_movable
