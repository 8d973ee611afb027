"""Branch and bound for the optimal tree in which every split passes a `SplitChecker`.

A stopping rule only removes trees, so the optimum without it bounds the optimum with it. The
compiled `Solver` supplies that bound for the children of each root, and the rules are called only
for roots whose bound beats the best subtree so far. A node-dependent splitter can offer splits
that `Solver` does not know; the bound is then the objective of a subtree without error.
"""

from typing import NamedTuple

import numpy as np

from dtframe.builtin.learners.global_search.candidate_families import CandidateSplit, PreorderSplits
from dtframe.builtin.learners.global_search.optimal.shallow import OBJECTIVE_TOLERANCE
from dtframe.builtin.learners.global_search.optimal.solver import Solver
from dtframe.builtin.learners.global_search.split_checker import NodeCandidates, SplitChecker

ROOTS_PER_BATCH = 64  # that share one call of the rules, and their children one of the splitters
MAX_CACHE_SIZE = 200_000


class Subtrees(NamedTuple):
    """The best subtree of one node for each number of leaves. Index k has k + 1 leaves."""

    objectives: np.ndarray  # -inf where no subtree is known
    splits: dict[int, PreorderSplits]


class CheckedSolver:
    """Finds the optimal tree among those that the splitters offer and the rules accept."""

    def __init__(self, solver: Solver, checker: SplitChecker) -> None:
        self._solver = solver
        self._checker = checker
        self._budget = solver.budget
        self._max_depth = solver.limits.max_depth
        self._has_node_dependent_columns = bool(solver.dataset.enumerator.node_dependent_columns)
        self._cache: dict[tuple[int, bytes], Subtrees] = {}
        self._listed_candidates: dict[tuple[int, bytes], NodeCandidates] = {}

    def find_best_tree(self) -> PreorderSplits:
        subtrees = self._solve(self._solver.dataset.all_rows, 0)
        return subtrees.splits[int(self._solver.compute_scores(subtrees.objectives).argmax())]

    def _solve(self, node_rows: np.ndarray, depth: int) -> Subtrees:
        """Solve a node at `depth`. If the budget runs out, the result is valid but not optimal."""
        key = (depth, node_rows.tobytes())
        if key in self._cache:
            return self._cache[key]
        objectives = self._solver.make_leaf_front(node_rows, self._max_depth - depth).objectives
        subtrees = Subtrees(objectives, {0: (None,)})
        if len(objectives) > 1 and not self._budget.stop_reason:
            candidates = self._listed_candidates.pop(key, None)
            if candidates is None:
                (candidates,) = self._checker.list_candidates([node_rows], depth)
            if candidates.splits:
                self._search_roots(node_rows, depth, candidates, subtrees)
        if len(self._cache) >= MAX_CACHE_SIZE:
            self._cache.clear()
        self._cache[key] = subtrees
        return subtrees

    def _search_roots(
        self, node_rows: np.ndarray, depth: int, candidates: NodeCandidates, subtrees: Subtrees
    ) -> None:
        """Fill `subtrees`, trying the roots in descending order of their upper bounds."""
        child_bounds = self._compute_child_bounds(node_rows, depth, candidates.right_rows)
        if self._budget.stop_reason:
            return
        score_bounds = self._solver.compute_scores(
            _combine_children(child_bounds, len(subtrees.objectives))
        )
        # Among equal bounds, the best single split goes first.
        pending_roots = np.lexsort((-score_bounds[:, 1], -score_bounds.max(axis=1)))
        while True:
            pending_roots = pending_roots[self._can_improve(score_bounds[pending_roots], subtrees)]
            if not len(pending_roots):
                return
            roots = pending_roots[:ROOTS_PER_BATCH]
            pending_roots = pending_roots[ROOTS_PER_BATCH:]
            splits = [candidates.splits[root] for root in roots]
            roots = roots[~self._checker.find_refused(node_rows, depth, splits)]
            self._list_child_candidates(node_rows, depth, candidates.right_rows[roots])
            for root in roots:
                if not self._can_improve(score_bounds[root], subtrees):
                    continue
                if not self._budget.take_step():
                    return
                right_rows = candidates.right_rows[root]
                left = self._solve(node_rows ^ right_rows, depth + 1)
                right = self._solve(right_rows, depth + 1)
                _enter_root(subtrees, candidates.splits[root], left, right)
                if depth + 1 == self._max_depth:
                    return  # the bounds were exact, so the first admissible root is the best

    def _compute_child_bounds(
        self, node_rows: np.ndarray, depth: int, right_rows: np.ndarray
    ) -> np.ndarray:
        """Return (root, child, leaves - 1) upper bounds on the objectives of the children.

        A bound for some leaf count may also stand for every larger count.
        """
        solver = self._solver
        remaining_depth = self._max_depth - depth
        if remaining_depth == 1 or not self._has_node_dependent_columns:
            return solver.compute_child_fronts(node_rows, remaining_depth, right_rows)
        leaf_objectives = solver.compute_child_fronts(node_rows, 1, right_rows)[:, :, 0]
        right_perfect = np.array([solver.compute_perfect_objective(rows) for rows in right_rows])
        left_perfect = solver.compute_perfect_objective(node_rows) - right_perfect
        perfect_objectives = np.column_stack([left_perfect, right_perfect])
        perfect_objectives[leaf_objectives == -np.inf] = -np.inf  # the child is too small
        return np.stack([leaf_objectives, perfect_objectives], axis=-1)

    def _can_improve(self, score_bounds: np.ndarray, subtrees: Subtrees) -> np.ndarray:
        """Return whether roots with these (..., leaves - 1) bounds can improve `subtrees`."""
        scores = self._solver.compute_scores(subtrees.objectives)
        # Under a limit on leaves, a subtree competes only with those that are no larger.
        targets = np.maximum.accumulate(scores) if self._solver.needs_whole_fronts else scores.max()
        tolerance = OBJECTIVE_TOLERANCE * abs(np.nan_to_num(scores.max(), neginf=0.0))
        return (score_bounds > targets + tolerance).any(axis=-1)

    def _list_child_candidates(
        self, node_rows: np.ndarray, depth: int, right_rows: np.ndarray
    ) -> None:
        """Run the node-dependent splitters on many children at once, which is much faster."""
        child_depth = depth + 1
        if not self._has_node_dependent_columns or child_depth == self._max_depth:
            return
        children = {}
        for child_rows in (*(right_rows ^ node_rows), *right_rows):
            key = (child_depth, child_rows.tobytes())
            if key not in self._cache:
                is_splittable = len(self._solver.make_leaf_front(child_rows, 1).objectives) > 1
                if is_splittable:
                    children[key] = child_rows
        if not children:
            return
        # What an earlier batch left on this level belongs to roots that the bounds excluded.
        self._listed_candidates = {
            key: candidates
            for key, candidates in self._listed_candidates.items()
            if key[0] != child_depth
        }
        listed = self._checker.list_candidates(list(children.values()), child_depth)
        self._listed_candidates.update(zip(children, listed, strict=True))


def _combine_children(child_objectives: np.ndarray, max_leaves: int) -> np.ndarray:
    """Return the (root, leaves - 1) best sums of (root, child, leaves - 1) objectives."""
    root_count, _, child_size = child_objectives.shape
    objectives = np.full((root_count, max(max_leaves, 2 * child_size)), -np.inf)
    for left in range(child_size):
        sums = child_objectives[:, 0, left, None] + child_objectives[:, 1]
        window = objectives[:, left + 1 : left + 1 + child_size]
        np.maximum(window, sums, out=window)
    return objectives[:, :max_leaves]


def _enter_root(subtrees: Subtrees, split: CandidateSplit, left: Subtrees, right: Subtrees) -> None:
    """Keep each combination of the children that is the best so far for its leaf count."""
    objectives = subtrees.objectives
    for left_index, left_splits in left.splits.items():
        for right_index, right_splits in right.splits.items():
            index = left_index + right_index + 1
            objective = left.objectives[left_index] + right.objectives[right_index]
            if index < len(objectives) and objective > objectives[index]:
                objectives[index] = objective
                subtrees.splits[index] = (split, *left_splits, *right_splits)
