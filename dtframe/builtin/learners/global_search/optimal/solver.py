"""Dynamic programming over sets of rows, with a cache and bounds (Demirović and others 2022).

A subtree's *score* is its objective less the penalty on its leaves.
"""

import numpy as np

import dtframe
from dtframe.builtin.learners.global_search.binarized_dataset import FIRST_TARGET, BinarizedDataset
from dtframe.builtin.learners.global_search.bitsets import find_distinct_splits
from dtframe.builtin.learners.global_search.candidate_families import PreorderSplits
from dtframe.builtin.learners.global_search.constraints import SizeLimits
from dtframe.builtin.learners.global_search.optimal.shallow import (
    BEST_SCORE,
    LEFT,
    MAX_SHALLOW_DEPTH,
    NODE,
    OBJECTIVE_TOLERANCE,
    RIGHT,
    ParetoFront,
    RootScan,
    Settings,
    compute_leaf_objectives,
    evaluate_roots,
    update_front,
)

# A fraction of the perfect objective. It exceeds rounding, so the smallest of equal trees wins.
MIN_LEAF_PENALTY = 1e-11
MAX_PAIR_SUM_BYTES = 2**31
PAIR_SUM_BYTES = 16  # a float64 in each of two arrays
MAX_CACHE_BYTES = 2**29
FRONT_ENTRY_BYTES = 24
CACHE_ENTRY_OVERHEAD_BYTES = 600
UNLIMITED_STEPS = 2**62


class Solver:
    """Finds the optimal tree over the dataset's candidates, within the size limits.

    `leaf_price` is the penalty on a leaf, as a fraction of the error of the tree with no split.
    """

    def __init__(
        self,
        dataset: BinarizedDataset,
        limits: SizeLimits,
        leaf_price: float,
        budget: dtframe.Budget,
    ) -> None:
        self.dataset = dataset
        self.limits = limits
        self.budget = budget
        # With a limit on leaves, a parent needs the best subtree of every size.
        self.needs_whole_fronts = limits.max_leaves < 2**limits.max_depth
        self._has_leaf_price = leaf_price > 0
        self._cache: dict[tuple[int, bytes], ParetoFront] = {}

        targets = dataset.objective_targets
        is_regression = not dataset.target.classes
        has_size_limits = (
            limits.min_samples_leaf > 1
            or limits.min_weight_leaf > 0
            or limits.min_samples_split > 2
        )
        if has_size_limits:
            self._statistics = dataset.make_sized_statistics(targets)
            first_target = FIRST_TARGET
        else:
            self._statistics = dataset.make_objective_statistics()
            first_target = 1 if is_regression else 0
        self._check_memory()

        self._perfect_statistics = dataset.make_perfect_statistics()
        self._objective_bounds = self._perfect_statistics
        if is_regression:  # a row's largest possible squared error
            max_errors = np.maximum(targets - targets.min(axis=0), targets.max(axis=0) - targets)
            max_squared_errors = (max_errors**2).sum(axis=1, keepdims=True)
            self._objective_bounds = dataset.make_statistics(max_squared_errors)

        min_weight = limits.min_weight_leaf / dataset.weight_unit * (1 - dtframe.TIE_TOLERANCE)
        self.settings = Settings(
            first_target=first_target,
            is_regression=is_regression,
            has_size_limits=has_size_limits,
            min_samples_leaf=float(limits.min_samples_leaf),
            min_weight_leaf=min_weight,
            min_samples_split=float(limits.min_samples_split),
            leaf_penalty=0.0,
            uses_similarity_bound=not has_size_limits and not self.needs_whole_fronts,
        )
        perfect_objective = self.compute_perfect_objective(dataset.all_rows)
        leaf_objective = self.compute_leaf_objective(dataset.all_rows)
        leaf_error = perfect_objective - leaf_objective if leaf_objective > -np.inf else 0.0
        self._min_penalty = MIN_LEAF_PENALTY * perfect_objective
        leaf_penalty = leaf_price * leaf_error + self._min_penalty
        self.settings = self.settings._replace(leaf_penalty=leaf_penalty)

    def find_best_tree(self) -> PreorderSplits:
        """Solve each depth in turn, so that a search that is stopped early has a result."""
        all_rows = self.dataset.all_rows
        max_depth = self.limits.max_depth
        best_tree: PreorderSplits = (None,)
        best_score = -np.inf
        for depth in range(min(MAX_SHALLOW_DEPTH, max_depth), max_depth + 1):
            front = self._solve(all_rows, depth)
            score = self.compute_scores(front.objectives).max()
            if score > best_score:
                best_tree = self._extract_tree(all_rows, depth, self.limits.max_leaves, front)
                best_score = score
            if self.budget.stop_reason or self._is_unbeatable(all_rows, front):
                break
        return best_tree

    def compute_leaf_objective(self, node_rows: np.ndarray) -> float:
        sums = self.dataset.sum_rows(self._statistics, node_rows)
        return compute_leaf_objectives(self.settings, sums[:, None].copy())[0]

    def compute_perfect_objective(self, node_rows: np.ndarray) -> float:
        """Return the objective of these rows if all are predicted without error."""
        return self.dataset.sum_rows(self._perfect_statistics, node_rows)[0]

    def compute_scores(self, objectives: np.ndarray) -> np.ndarray:
        """Subtract the penalty from objectives whose last axis is the leaf count less one."""
        return objectives - self.settings.leaf_penalty * np.arange(1, objectives.shape[-1] + 1)

    def make_leaf_front(self, node_rows: np.ndarray, depth: int) -> ParetoFront:
        """Return a front with only the single leaf. It has one entry if no split can improve it."""
        row_count = int(np.bitwise_count(node_rows).sum())
        leaf_objective = self.compute_leaf_objective(node_rows)
        leaf_error = self.compute_perfect_objective(node_rows) - leaf_objective
        size = 1
        if leaf_error > self.settings.leaf_penalty and row_count >= self.limits.min_samples_split:
            size = min(2**depth, self.limits.max_leaves, row_count)
        objectives = np.full(size, -np.inf)
        objectives[0] = leaf_objective
        return ParetoFront(objectives, np.zeros(size, np.int64), np.zeros(size, np.int64))

    def compute_child_fronts(
        self, node_rows: np.ndarray, depth: int, right_rows: np.ndarray
    ) -> np.ndarray:
        """Return the (root, child, leaves - 1) optimal objectives below each of some roots.

        `right_rows` must hold every distinct candidate of the node. The result is undefined if
        the budget runs out.
        """
        if depth > MAX_SHALLOW_DEPTH:
            size = min(2 ** (depth - 1), self.limits.max_leaves)
            child_fronts = np.full((len(right_rows), 2, size), -np.inf)
            for root, root_rows in enumerate(right_rows):
                for side, child_rows in enumerate([node_rows ^ root_rows, root_rows]):
                    objectives = self._solve(child_rows, depth - 1).objectives
                    child_fronts[root, side, : len(objectives)] = objectives
            return child_fronts
        scan = RootScan.start(self._statistics, node_rows, right_rows, depth)
        if depth == 1:
            return self._compute_child_objectives(scan).T[:, :, None]
        settings = self.settings._replace(uses_similarity_bound=False)
        self._scan_roots(settings, scan, depth, self.make_leaf_front(node_rows, depth))
        return scan.child_fronts

    def _check_memory(self) -> None:
        candidate_count = self.dataset.candidate_count
        pair_sum_bytes = PAIR_SUM_BYTES * candidate_count**2 * self._statistics.values.shape[1]
        if self.limits.max_depth >= MAX_SHALLOW_DEPTH and pair_sum_bytes > MAX_PAIR_SUM_BYTES:
            raise dtframe.UserError(
                f"{candidate_count:,} candidate splits are too many for an optimal tree of depth "
                f"{self.limits.max_depth}. Set a lower max_cuts or max_depth, or use fewer columns."
            )

    def _solve(self, node_rows: np.ndarray, depth: int) -> ParetoFront:
        """Return the front of a node. If the budget runs out, it covers the roots tried so far."""
        key = (depth, node_rows.tobytes())
        if key in self._cache:
            return self._cache[key]
        front = self.make_leaf_front(node_rows, depth)
        if len(front.objectives) > 1:
            right_rows = self.dataset.right_rows & node_rows
            candidates = find_distinct_splits(right_rows, node_rows)
            if len(candidates):
                solve = self._solve_deep if depth > MAX_SHALLOW_DEPTH else self._solve_shallow
                solve(node_rows, depth, right_rows[candidates], front)
                front.roots[:] = candidates[front.roots]
        if not self.budget.stop_reason:
            front_bytes = FRONT_ENTRY_BYTES * len(front.objectives)
            entry_bytes = node_rows.nbytes + front_bytes + CACHE_ENTRY_OVERHEAD_BYTES
            if len(self._cache) * entry_bytes > MAX_CACHE_BYTES:
                self._cache.clear()
            self._cache[key] = front
        return front

    def _solve_deep(
        self, node_rows: np.ndarray, depth: int, right_rows: np.ndarray, front: ParetoFront
    ) -> None:
        """Fill `front` by solving both children of each root recursively."""
        best_score = self.compute_scores(front.objectives)[0]
        previous_rows = node_rows
        previous_score = np.inf
        for root, root_rows in enumerate(right_rows):
            if self.settings.uses_similarity_bound:
                moved_rows = root_rows ^ previous_rows
                (max_change,) = self.dataset.sum_rows(self._objective_bounds, moved_rows)
                if previous_score + max_change < best_score:
                    continue
            left = self._solve(node_rows ^ root_rows, depth - 1)
            upper_bound = self.compute_scores(left.objectives).max()
            upper_bound += self.compute_perfect_objective(root_rows)
            upper_bound -= self.settings.leaf_penalty
            if upper_bound < best_score and not self.needs_whole_fronts:
                continue
            right = self._solve(root_rows, depth - 1)
            if self.budget.stop_reason:
                return
            previous_rows = root_rows
            previous_score = update_front(
                self.settings, left.objectives, right.objectives, root, front
            )
            best_score = max(best_score, previous_score)
            if not self.needs_whole_fronts and self._is_unbeatable(node_rows, front):
                return

    def _solve_shallow(
        self, node_rows: np.ndarray, depth: int, right_rows: np.ndarray, front: ParetoFront
    ) -> None:
        scan = RootScan.start(self._statistics, node_rows, right_rows, depth)
        stump_objectives = self._compute_child_objectives(scan).sum(axis=0)
        best_objective = stump_objectives.max()
        is_best = stump_objectives >= best_objective - OBJECTIVE_TOLERANCE * abs(best_objective)
        root = int(is_best.argmax())
        front.objectives[1] = stump_objectives[root]
        front.roots[1] = root
        front.left_leaf_counts[1] = 1
        if depth > 1:
            scan.scores[BEST_SCORE] = self.compute_scores(front.objectives).max()
            self._scan_roots(self.settings, scan, depth, front)

    def _scan_roots(
        self, settings: Settings, scan: RootScan, depth: int, front: ParetoFront
    ) -> None:
        start = 0
        for step_count in self.budget.iterate_batches(len(scan.right_rows)):
            stop = start + step_count
            evaluate_roots(
                settings, self._statistics, self._objective_bounds, scan, depth, start, stop, front
            )
            start = stop

    def _compute_child_objectives(self, scan: RootScan) -> np.ndarray:
        """Return the (child, candidate) objectives of the children as leaves."""
        sums = scan.child_sums[NODE]
        return np.array([compute_leaf_objectives(self.settings, sums[s]) for s in (LEFT, RIGHT)])

    def _extract_tree(
        self, node_rows: np.ndarray, depth: int, max_leaves: int, front: ParetoFront
    ) -> PreorderSplits:
        """Return the best tree of a front that has at most `max_leaves` leaves."""
        index = int(self.compute_scores(front.objectives)[:max_leaves].argmax())
        if index == 0:
            return (None,)
        root = front.roots[index]
        right_rows = node_rows & self.dataset.right_rows[root]
        left_leaf_count = front.left_leaf_counts[index]
        children = [
            (node_rows ^ right_rows, left_leaf_count),
            (right_rows, index + 1 - left_leaf_count),
        ]
        # Fronts store only their roots, so the children are solved again, outside the budget.
        search_budget = self.budget
        self.budget = dtframe.Budget("", UNLIMITED_STEPS)
        tree: PreorderSplits = (self.dataset.candidates[root],)
        for child_rows, leaf_count in children:
            if leaf_count == 1:
                tree += (None,)
                continue
            child_max_leaves = leaf_count if self.needs_whole_fronts else max_leaves
            child_front = self._solve(child_rows, depth - 1)
            tree += self._extract_tree(child_rows, depth - 1, child_max_leaves, child_front)
        self.budget = search_budget
        return tree

    def _is_unbeatable(self, node_rows: np.ndarray, front: ParetoFront) -> bool:
        """Return whether the front has a tree without error, and leaves are free."""
        if self._has_leaf_price:
            return False
        perfect_objective = self.compute_perfect_objective(node_rows)
        return front.objectives.max() >= perfect_objective - self._min_penalty
