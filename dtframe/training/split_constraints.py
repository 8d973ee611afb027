"""The user's splitters and stopping rules, for a learner that runs its own search."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import replace
from functools import cached_property

import numpy as np

from dtframe.engine.grower import Grower
from dtframe.engine.pending_level import PendingLevel
from dtframe.engine.search.column_search import ColumnSearch
from dtframe.engine.search.condition_scoring import iter_best_split_batches, rescore_for_comparison
from dtframe.engine.threads import ThreadPool
from dtframe.interfaces.root_samples import RootSamples
from dtframe.interfaces.split_results import SplitResults
from dtframe.models.tree.conditions import SplitConditions
from dtframe.models.tree.tree import Tree
from dtframe.plugin.component import Component
from dtframe.plugin.contract_errors import make_contract_error, validate_output
from dtframe.plugin.options import SplitterOptions
from dtframe.tabular.table import Sample
from dtframe.training.split_enumeration import CandidateList, SplitEnumerator, merge_candidate_lists
from dtframe.training.trainer import Trainer
from dtframe.validation.diagnosis import diagnose_failures

CANDIDATE_FAMILIES = ("thresholds", "subsets", "one_vs_rest")


class SplitConstraints:
    """Tells a search which splits the splitters offer and the stopping rules refuse.

    It calls the components as greedy growth does, so it works for any of them. A node is given by
    its rows, a subset of `sample`, and by its depth. A pure node has no admissible split.

    Parameters
    ----------
    trainer : Trainer
        Supplies the table and the components.
    sample : Sample
        The training rows of the whole model. Relative limits refer to it.

    Attributes
    ----------
    trainer : Trainer
        The trainer, bound to `sample`.
    sample : Sample
        The training rows.
    splitters : list of Component
        The splitter of each column.

    Examples
    --------
    Within a learner, the admissible splits of the first column in the root:

    >>> def list_root_splits(trainer, sample):
    ...     constraints = dtframe.SplitConstraints(trainer, sample)
    ...     conditions = constraints.list_candidates([sample], 0, {0: 100}).conditions
    ...     return conditions[np.flatnonzero(~constraints.find_refused(sample, 0, conditions))]
    """

    def __init__(self, trainer: Trainer, sample: Sample) -> None:
        self.trainer = trainer.bind_sample(sample)
        self.sample = sample
        splitters_by_kind = self.trainer.components.splitters
        self.splitters: list[Component[SplitterOptions]] = [
            splitters_by_kind["numeric" if column.kind == "date" else column.kind]
            for column in trainer.table.schema.columns
        ]
        self._rules = self.trainer.components.stopping

    @cached_property
    def limits(self) -> dict[str, float]:
        """The strictest value of each size limit that a rule declares with the option `limit`."""
        limits: dict[str, float] = {}
        for rule in self._rules:
            name = rule.options.limit
            if name is None:
                continue
            if not rule.params:
                raise make_contract_error(rule.spec, "declares `limit`, so it needs a parameter.")
            value = next(iter(rule.params.values()))
            select_stricter = min if name.startswith("max_") else max
            limits[name] = select_stricter(value, limits.get(name, value))
        return limits

    @cached_property
    def candidate_families(self) -> list[str | None]:
        """For each column, what its splitter declares with the option `candidates`, or None."""
        families = {splitter: _get_candidate_family(splitter) for splitter in set(self.splitters)}
        return [families[splitter] for splitter in self.splitters]

    def get_other_rules(self, limit_names: Collection[str]) -> list[Component]:
        """Return the stopping rules that are not covered by some of the `limits`.

        Parameters
        ----------
        limit_names : collection of str
            The limits that the caller enforces itself.

        Returns
        -------
        list of Component
            The rules that declare none of them.
        """
        return [rule for rule in self._rules if rule.options.limit not in limit_names]

    def count_candidates(self, column: int) -> int:
        """Count the candidates of a column in the root, without listing them.

        Parameters
        ----------
        column : int
            The index of the column.

        Returns
        -------
        int
            The count that the splitter reports.
        """
        with np.errstate(all="ignore"), diagnose_failures():
            search, _ = self._make_search(self._enumerating_grower, [self.sample], 0)
            if search is None:
                return 0
            return int(self._enumerator.count_candidates(search, column)[0])

    def list_candidates(
        self, samples: Sequence[Sample], depth: int, max_counts: Mapping[int, int]
    ) -> CandidateList:
        """List the splits that the splitters offer in some nodes. No stopping rule is applied.

        A splitter offers a split if there is a criterion under which it would return it. Listing
        costs one search per split, and many nodes in one call are much faster than many calls.

        Parameters
        ----------
        samples : sequence of Sample
            The rows of each node.
        depth : int
            The depth of the nodes.
        max_counts : mapping of int to int
            For each column to list, the maximum number of its splits per node. More are subsampled
            evenly by the weight of their first child. Missing values can double the number.

        Returns
        -------
        CandidateList
            A named tuple of `conditions`, `node_indices` and `is_complete`.
        """
        candidate_lists = [CandidateList(SplitConditions.make_leaves(0), np.empty(0, int), True)]
        with np.errstate(all="ignore"), diagnose_failures():
            search, open_indices = self._make_search(self._enumerating_grower, samples, depth)
            if search is not None:
                for column, max_count in max_counts.items():
                    listed = self._enumerator.list_candidates(search, column, max_count)
                    node_indices = open_indices[listed.node_indices]
                    candidate_lists.append(listed._replace(node_indices=node_indices))
        return merge_candidate_lists(candidate_lists)

    def find_refused(self, sample: Sample, depth: int, conditions: SplitConditions) -> np.ndarray:
        """Apply the stopping rules on `nodes`, `split` and `best` to some splits of one node.

        A rule on `best` sees each split as if it had won the node. A split is also refused if it
        separates no rows, or if the criterion scores it -inf.

        Parameters
        ----------
        sample : Sample
            The rows of the node.
        depth : int
            The depth of the node.
        conditions : SplitConditions
            The splits.

        Returns
        -------
        ndarray of bool of shape (n_splits,)
            Whether each split is refused.
        """
        with np.errstate(all="ignore"), diagnose_failures():
            search, _ = self._make_search(self._grower, [sample], depth)
            if search is None:
                return np.ones(len(conditions), bool)
            scores = search.score_conditions(conditions, np.zeros(len(conditions), np.int64))
            refused_mask = scores == -np.inf
            indices = np.flatnonzero(~refused_mask)
            if len(indices) and any(rule.uses_fixture("best") for rule in self._rules):
                refused_mask[indices] = self._apply_best_rules(
                    search, conditions[indices], scores[indices]
                )
        return refused_mask

    def apply_tree_rules(self, tree: Tree) -> Tree:
        """Apply the stopping rules on `tree`, repeatedly until they mark no inner node.

        Parameters
        ----------
        tree : Tree
            A finished tree.

        Returns
        -------
        Tree
            The tree with the marked nodes turned into leaves.
        """
        with np.errstate(all="ignore"), diagnose_failures():
            while True:
                collapsed = self._grower.stopping_rules.apply_to_finished_tree(tree)
                if len(collapsed) == len(tree):
                    return tree
                tree = collapsed

    @cached_property
    def _rng(self) -> np.random.Generator:
        return np.random.default_rng(self.trainer.seed)

    @cached_property
    def _root_samples(self) -> RootSamples:
        return RootSamples(self.trainer.table, [self.sample])

    @cached_property
    def _enumerator(self) -> SplitEnumerator:
        return SplitEnumerator(len(self.trainer.table), self._rng)

    @cached_property
    def _grower(self) -> Grower:
        components = replace(self.trainer.components, max_features=None)
        trainer = self.trainer.copy_with_changes(components=components, n_jobs=1)
        return trainer.make_grower(rng=self._rng)

    @cached_property
    def _enumerating_grower(self) -> Grower:
        trainer = self.trainer
        components = replace(
            trainer.components, criterion=self._enumerator.criterion, stopping=(), max_features=None
        )
        # One thread, because the enumerating criterion has state.
        return Grower(trainer.table, components, trainer.encoded_columns, self._rng, ThreadPool(1))

    def _make_search(
        self, grower: Grower, samples: Sequence[Sample], depth: int
    ) -> tuple[ColumnSearch | None, np.ndarray]:
        """Return the search of the nodes that may be split, if there are any, and their indices."""
        pending = PendingLevel.from_samples(samples, depth)
        pending = replace(pending, root_indices=np.zeros_like(pending.root_indices))
        nodes, pure_mask = pending.partition.compute_node_statistics(grower.table, pending.depths)
        open_indices = np.flatnonzero(~pure_mask)
        if not len(open_indices):
            return None, open_indices
        if pure_mask.any():
            pending = pending.select_nodes(~pure_mask)
            nodes = nodes.take(open_indices)
        # Only `find_refused` has rules, and it passes a single node.
        stop_masks, child_limits = grower.stopping_rules.evaluate_node_rules(nodes)
        if np.any(stop_masks):
            return None, open_indices[:0]
        search = grower.make_column_search(pending, nodes, child_limits, self._root_samples)
        return search, open_indices

    def _apply_best_rules(
        self, search: ColumnSearch, conditions: SplitConditions, scores: np.ndarray
    ) -> np.ndarray:
        """Return whether a rule on `best` refuses each of these splits of the searched node."""
        node_indices = np.zeros(len(conditions), np.int64)
        # `best.tried` is the candidate count of the split's column, which takes a search.
        columns, slots = np.unique(conditions.records["column"], return_inverse=True)
        column_search = search.with_columns(columns.astype(np.int64)[:, None])
        candidate_counts = column_search.find_best_splits().candidate_counts[slots, 0]
        results = SplitResults(scores, candidate_counts, conditions.__getitem__)
        results = rescore_for_comparison(
            search.frontier, search.level_scorer, results, node_indices
        )
        batches = iter_best_split_batches(
            search.frontier,
            search.level_scorer,
            conditions,
            node_indices,
            scores=results.scores,
            gains=results.scores if results.gains is None else results.gains,
            candidate_counts=candidate_counts,
        )
        refused_mask = results.scores == -np.inf
        for indices, best in batches:
            for rule in self._rules:
                if rule.uses_fixture("best"):
                    output = rule(best=best, rng=self._rng)
                    refused_mask[indices] |= validate_output(rule.spec, output, (len(best),), bool)
        return refused_mask


def _get_candidate_family(splitter: Component[SplitterOptions]) -> str | None:
    declared = splitter.options.candidates
    family = splitter.call_option(declared) if callable(declared) else declared
    if family is not None and family not in CANDIDATE_FAMILIES:
        message = f"must declare candidates as one of {CANDIDATE_FAMILIES} or None; got {family!r}."
        raise make_contract_error(splitter.spec, message)
    return family
