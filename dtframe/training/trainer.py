"""Growing, pruning and leaf fitting: the interface between learners and the engine."""

import math
from collections.abc import Callable, Iterator, Sequence
from copy import copy
from dataclasses import replace
from functools import partial
from typing import Any, Self

import numpy as np

from dtframe.engine import fixed_splits, tuning
from dtframe.engine.grower import Grower
from dtframe.engine.partition.encoded_columns import EncodedColumns
from dtframe.engine.search.strategy import prepare_search
from dtframe.engine.threads import ThreadPool, resolve_thread_count
from dtframe.interfaces.rows import Rows
from dtframe.models.model import Model
from dtframe.models.tree.conditions import SplitConditions
from dtframe.models.tree.tree import Tree
from dtframe.plugin.component import Component
from dtframe.plugin.components import Components
from dtframe.plugin.contract_errors import make_contract_error, validate_output
from dtframe.progress import report_progress, use_progress_listener
from dtframe.tabular.folds import make_cv_folds, make_holdout_split
from dtframe.tabular.table import Sample, Table
from dtframe.training.binding import bind_components, compute_weight_unit, is_same_binding
from dtframe.training.budget import keep_first_model_on_interrupt
from dtframe.validation.components import validate_components
from dtframe.validation.diagnosis import diagnose_failures

DEFAULT_HELD_OUT_FRACTION = 1 / 3
MAX_SEED = 2**63

# Each stage has its own random stream, so that changing one component does not shift the others.
LEARNER_STREAM = 0
GROWTH_STREAM = 1
PRUNER_STREAM = 2
LEAF_STREAM = 3
PARALLEL_STREAM = 4


class Trainer:
    """Trains trees on samples of one table: the argument `trainer` of learners and pruners.

    Parameters
    ----------
    table : Table
        The encoded table. It may hold test rows, so a learner must read only its sample's rows.
    components : Components
        The criterion, splitters and other components, as returned by `resolve`.
    seed : int, default=0
        The seed of all random numbers.
    n_jobs : int or None, default=1
        The number of threads; -1 means all cores. It never changes a model.
    encoded_columns : EncodedColumns, optional
        Another trainer's cache of sorted columns. It is ignored if it belongs to other values.

    Attributes
    ----------
    table : Table
    components : Components
    seed : int
    n_jobs : int
        The resolved number of threads.

    Examples
    --------
    >>> @dtframe.learner
    ... def first_half(trainer, sample):
    ...     (tree,) = trainer.fit([sample[: len(sample) // 2]])
    ...     return tree
    """

    def __init__(
        self,
        table: Table,
        components: Components,
        seed: int = 0,
        n_jobs: int | None = 1,
        encoded_columns: EncodedColumns | None = None,
    ) -> None:
        self.table = table
        self.components = components
        self.seed = seed
        self.n_jobs = resolve_thread_count(n_jobs)
        if encoded_columns is None or encoded_columns.values is not table.values:
            encoded_columns = EncodedColumns(table)
        self.encoded_columns = encoded_columns

    def copy_with_changes(
        self,
        *,
        table: Table | None = None,
        components: Components | None = None,
        seed: int | None = None,
        n_jobs: int | None = None,
    ) -> Trainer:
        """Return a plain `Trainer` with some settings replaced.

        It shares this trainer's sorted columns if its table has the same `values` array.

        Parameters
        ----------
        table, components, seed, n_jobs : optional
            The settings to replace; None keeps the current one.

        Returns
        -------
        Trainer
        """
        return Trainer(
            self.table if table is None else table,
            self.components if components is None else components,
            self.seed if seed is None else seed,
            self.n_jobs if n_jobs is None else n_jobs,
            self.encoded_columns,
        )

    def bind_sample(self, sample: Sample) -> Self:
        """Return a trainer whose components are specific to the tree that grows on `sample`.

        Parameters
        ----------
        sample : Sample

        Returns
        -------
        Trainer
            Its `components.stopping` holds absolute limits instead of relative ones.
        """
        if not self.components.depends_on_sample:
            return self
        training = Rows(self.table, sample)
        with diagnose_failures():
            components = bind_components(self.components, training, self._make_growth_rng())
        return self._with_components(components)

    def fit_models(self, samples: Sequence[Sample]) -> list[Model]:
        """Run the learner on each sample.

        Parameters
        ----------
        samples : sequence of Sample

        Returns
        -------
        list of Model
            Each is the model that its sample would get in a call of its own.
        """
        learner = self.components.learner
        trainers = [self._lower_weight_unit(sample) for sample in samples]
        can_batch = (
            learner.uses_fixture("samples")
            and all(trainer is self for trainer in trainers)
            and not learner.uses_fixture("rng")
            and not self._has_random_growth
        )
        with diagnose_failures():
            if can_batch:
                models = list(learner(trainer=self, samples=samples))
            else:
                models = self._fit_models_separately(trainers, samples)
        if len(models) != len(samples) or not all(isinstance(model, Model) for model in models):
            raise make_contract_error(learner.spec, "must return one model for each sample.")
        return models

    def fit(self, samples: Sequence[Sample]) -> list[Tree]:
        """Grow a tree on each sample, prune it, and fit its leaves.

        Parameters
        ----------
        samples : sequence of Sample
            A row that a sample repeats counts as one row with the sum of the weights.

        Returns
        -------
        list of Tree
        """
        divided_samples = [self.split_held_out(_merge_repeated_rows(sample)) for sample in samples]
        grown_trees = self.grow([training for training, _ in divided_samples], will_prune=True)
        trees = []
        for tree, (training, held_out) in zip(grown_trees, divided_samples, strict=True):
            pruned_tree = self.prune(tree, training, held_out)
            trees.append(self.fit_leaves(pruned_tree, training))
            if self.components.pruner.uses_fixture("regrow"):
                report_progress("Pruned trees", len(trees), len(samples))
        return trees

    def split_held_out(self, sample: Sample) -> tuple[Sample, Sample]:
        """Divide a sample as `fit` does, without the rows that the missing policy skips.

        Parameters
        ----------
        sample : Sample

        Returns
        -------
        training : Sample
            The rows that grow the tree.
        held_out : Sample
            The rows for the pruner; empty unless it takes `held_out`.
        """
        pruner = self.components.pruner
        sample = self._drop_skipped_rows(sample)
        if not pruner.uses_fixture("held_out"):
            return sample, sample[:0]
        fraction = pruner.params.get("fraction", DEFAULT_HELD_OUT_FRACTION)
        return make_holdout_split(self.table, sample, fraction, self.seed)

    def grow(
        self, samples: Sequence[Sample], depth: np.ndarray | int = 0, will_prune: bool = False
    ) -> list[Tree]:
        """Grow an unpruned tree on each sample.

        Small trees grow faster together, so pass all samples in one call.

        Parameters
        ----------
        samples : sequence of Sample
            A row that a sample repeats counts as one row with the sum of the weights.
        depth : int or ndarray of shape (sample,), default=0
            The depth that each root counts as having.
        will_prune : bool, default=False
            Whether to omit the branches that the pruner is certain to remove.

        Returns
        -------
        list of Tree
        """
        samples = [_merge_repeated_rows(sample) for sample in samples]
        depths = np.zeros(len(samples), np.int64) + depth
        trees_by_index: dict[int, Tree] = {}
        rng = None  # Groups share one generator; otherwise they would repeat each other's draws.
        with diagnose_failures():
            for trainer, indices in self._group_by_binding(samples):
                rng = rng or trainer._make_growth_rng()
                group_samples = [samples[index] for index in indices]
                trees = trainer._grow_group(group_samples, depths[indices], will_prune, rng)
                trees_by_index.update(zip(indices, trees, strict=True))
        return [trees_by_index[index] for index in range(len(samples))]

    def prune(self, tree: Tree, sample: Sample, held_out: Sample) -> Tree:
        """Apply the pruner to a grown tree.

        Parameters
        ----------
        tree : Tree
        sample, held_out : Sample
            The results of `split_held_out`.

        Returns
        -------
        Tree
        """
        pruner = self.bind_sample(sample).components.pruner
        with diagnose_failures():
            output = pruner(
                tree=tree,
                training=Rows(self.table, sample),
                held_out=Rows(self.table, held_out),
                regrow=partial(self.regrow, sample),
                trainer=self,
                rng=self._make_rng(pruner, PRUNER_STREAM),
            )
            if isinstance(output, Tree):
                return output
            leaf_mask = validate_output(pruner.spec, output, (len(tree),), bool)
        return tree.collapse(leaf_mask, f"pruned by {pruner.name}")

    def regrow(self, sample: Sample, k: int, **params: Any) -> list[tuple[Tree, Rows]]:
        """Grow the trees of a k-fold cross-validation of `sample`.

        Parameters
        ----------
        sample : Sample
        k : int
            The number of folds.
        **params
            Parameters of the pruner. If any are given, the trees omit the branches that the pruner
            would be certain to remove with them.

        Returns
        -------
        list of (Tree, Rows)
            For each fold, the tree that was grown without it, and its rows.
        """
        folds = make_cv_folds(self.table, sample, k, self.seed)
        pruner = self.components.pruner
        pruner = replace(pruner, params={**pruner.params, **params})
        trainer = self._with_components(replace(self.components, pruner=pruner))
        trees = trainer.grow([training for training, _ in folds], will_prune=bool(params))
        test_rows = [Rows(self.table, test) for _, test in folds]
        return list(zip(trees, test_rows, strict=True))

    def fit_leaves(self, tree: Tree, sample: Sample) -> Tree:
        """Apply the leaf fitter to a tree.

        Parameters
        ----------
        tree : Tree
        sample : Sample
            The tree's training rows.

        Returns
        -------
        Tree
        """
        leaf_fitter = self.bind_sample(sample).components.leaf
        target = tree.schema.target
        rng = self._make_rng(leaf_fitter, LEAF_STREAM)
        with diagnose_failures():
            output = leaf_fitter(tree=tree, training=Rows(self.table, sample), rng=rng)
            if isinstance(output, Tree):
                return output
            predictions = validate_output(
                leaf_fitter.spec, output, (target.width, len(tree)), float
            )
        has_rows = tree.size > 0
        predictions = np.where(has_rows, predictions, tree.means)
        if not np.isfinite(predictions).all():
            message = "returned NaN or infinity for a node that has rows."
            raise make_contract_error(leaf_fitter.spec, message)
        if target.classes and (
            (predictions < 0).any() or not np.allclose(predictions.sum(axis=0), has_rows)
        ):
            message = "must return probabilities that sum to 1 in each node."
            raise make_contract_error(leaf_fitter.spec, message)
        return replace(tree, fitted=predictions)

    def build_tree(self, conditions: SplitConditions, sample: Sample) -> Tree:
        """Build a tree with given splits, and fit its leaves.

        Parameters
        ----------
        conditions : SplitConditions
            One condition per node, including leaves, level by level.
        sample : Sample
            The rows from which the node statistics are computed.

        Returns
        -------
        Tree
        """
        return self.fit_leaves(self.build_unfitted_tree(conditions, sample), sample)

    def build_unfitted_tree(self, conditions: SplitConditions, sample: Sample) -> Tree:
        """Build a tree with given splits, without calling the leaf fitter.

        Parameters
        ----------
        conditions : SplitConditions
            One condition per node, including leaves, level by level.
        sample : Sample
            The rows from which the node statistics are computed.

        Returns
        -------
        Tree
        """
        return fixed_splits.build_tree(self.table, conditions, sample)

    def recompute_statistics(self, tree: Tree, sample: Sample) -> Tree:
        """Compute the node statistics of a tree for this table's target.

        Parameters
        ----------
        tree : Tree
            A tree that may have been grown for another target. Its splits and gains are kept.
        sample : Sample
            The rows from which the node statistics are computed.

        Returns
        -------
        Tree
        """
        rebuilt = self.build_unfitted_tree(tree.conditions, sample)
        return replace(rebuilt, gain=tree.gain, reason=tree.reason, reasons=tree.reasons)

    def map_parallel[T](
        self,
        function: Callable[[Trainer, np.random.Generator, int], Sequence[T]],
        count: int,
        n_rows: int | None = None,
    ) -> Iterator[T]:
        """Compute independent results in batches, on this trainer's threads.

        Each batch has its own seed, so the results do not depend on `n_jobs`.

        Parameters
        ----------
        function : callable
            ``function(trainer, rng, batch_size)`` returns that many results.
        count : int
            The total number of results.
        n_rows : int, optional
            The number of training rows per result. If it is given, a batch holds as many results
            as trees of that size grow together; otherwise it holds one.

        Returns
        -------
        iterator
            The results, in a fixed order.
        """

        def run_batch(trainer: Trainer, rng: np.random.Generator, indices: range) -> Sequence[T]:
            return function(trainer, rng, len(indices))

        return self.map_batches(run_batch, count, n_rows)

    def map_batches[T](
        self,
        function: Callable[[Trainer, np.random.Generator, range], Sequence[T]],
        count: int,
        n_rows: int | None = None,
    ) -> Iterator[T]:
        """Like `map_parallel`, but `function` receives the indices of its results.

        Parameters
        ----------
        function : callable
            ``function(trainer, rng, indices)`` returns one result for each index of a range.
        count : int
            The total number of results.
        n_rows : int, optional
            As for `map_parallel`.

        Returns
        -------
        iterator
            The results, in the order of their indices.
        """
        thread_pool = ThreadPool(self.n_jobs)
        batch_count = count
        if n_rows:
            batch_count = math.ceil(count / self.get_trees_per_pass(n_rows))
            if count * n_rows >= tuning.MIN_ROWS_TO_BALANCE_PASSES:
                batch_count = min(count, batch_count + batch_count % 2)
            # Encode or sort the columns once, for all threads.
            is_counting = prepare_search(
                self.table, self.components, self.encoded_columns, thread_pool
            )
            splitters = self.components.splitters.values()
            if not is_counting and any(splitter.options.sorts for splitter in splitters):
                self.encoded_columns.get_sorted_rows(thread_pool)

        def run_batch(batch_index: int) -> Sequence[T]:
            rng = np.random.default_rng([self.seed, PARALLEL_STREAM, batch_index])
            trainer = self.copy_with_changes(seed=int(rng.integers(MAX_SEED)), n_jobs=1)
            start = count * batch_index // batch_count
            stop = count * (batch_index + 1) // batch_count
            with use_progress_listener(None):
                return function(trainer, rng, range(start, stop))

        batches = thread_pool.map_lazily(run_batch, range(batch_count))
        for finished_count, results in enumerate(batches, 1):
            yield from results
            report_progress("Trees", count * finished_count // batch_count, count)

    def get_trees_per_pass(self, n_rows: int) -> int:
        """Return the number of trees that grow together. It does not depend on `n_jobs`.

        Parameters
        ----------
        n_rows : int
            The number of training rows of each tree.

        Returns
        -------
        int
        """
        column_count = len(self.table.schema.columns)
        drawn_count = self.components.count_drawn_columns(column_count)
        reads_all = drawn_count == column_count
        max_rows = tuning.MAX_PASS_ROWS if reads_all else tuning.MAX_FOREST_PASS_ROWS
        max_rows = min(max_rows, tuning.MAX_PASS_CELLS // drawn_count)
        return max(1, max_rows // max(n_rows, 1))

    def make_grower(
        self, will_prune: bool = False, rng: np.random.Generator | None = None
    ) -> Grower:
        """Validate the components, and return the engine for them. It is internal to dtframe.

        Parameters
        ----------
        will_prune : bool, default=False
            As for `grow`.
        rng : Generator, optional
            The generator to continue with; by default growth's stream from its start.

        Returns
        -------
        Grower
            Components that are not bound yet are bound to the training rows of the whole table.
        """
        if self.components.depends_on_sample:
            training, _ = self.split_held_out(self.table.make_sample())
            return self.bind_sample(training).make_grower(will_prune, rng)
        validate_components(self.components, self.table)
        # Threads would draw from a component's generator in an unpredictable order.
        thread_pool = ThreadPool(1 if self.components.has_random_growth else self.n_jobs)
        rng = rng or self._make_growth_rng()
        return Grower(
            self.table, self.components, self.encoded_columns, rng, thread_pool, will_prune
        )

    def _fit_models_separately(
        self, trainers: Sequence[Trainer], samples: Sequence[Sample]
    ) -> list[Model]:
        learner = self.components.learner
        models: list[Model] = []
        for trainer, sample in zip(trainers, samples, strict=True):
            rng = self._make_rng(learner, LEARNER_STREAM)
            with keep_first_model_on_interrupt(models):
                output = learner(trainer=trainer, sample=sample, samples=[sample], rng=rng)
            models += output if learner.uses_fixture("samples") else [output]
            report_progress("Models", len(models), len(samples))
        return models

    def _group_by_binding(self, samples: Sequence[Sample]) -> list[tuple[Self, list[int]]]:
        """Return bound trainers, each with the indices of the samples that share its limits."""
        groups: list[tuple[Self, list[int]]] = []
        for sample_index, sample in enumerate(samples):
            trainer = self.bind_sample(sample)
            for group_trainer, indices in groups:
                if is_same_binding(group_trainer.components, trainer.components):
                    indices.append(sample_index)
                    break
            else:
                groups.append((trainer, [sample_index]))
        return groups

    def _grow_group(
        self,
        samples: Sequence[Sample],
        depths: np.ndarray,
        will_prune: bool,
        rng: np.random.Generator | None,
    ) -> list[Tree]:
        """Grow the trees of samples to which the components are already bound."""
        grower = self.make_grower(will_prune, rng)
        row_count = max(map(len, samples))
        trees_per_pass = self.get_trees_per_pass(row_count)
        if grower.is_counting and rng is None:  # With random numbers, the size decides the draws.
            max_rows = tuning.MAX_COUNTING_PASS_CELLS // len(self.table.schema.columns)
            trees_per_pass = max(
                1, min(max_rows, tuning.MAX_COUNTING_PASS_ROWS) // max(row_count, 1)
            )
        trees: list[Tree] = []
        for start in range(0, len(samples), trees_per_pass):
            stop = start + trees_per_pass
            trees += grower.grow(samples[start:stop], depths[start:stop])
        return trees

    def _drop_skipped_rows(self, sample: Sample) -> Sample:
        """Return the rows that the missing policy does not skip, or all if it skips every row."""
        policy = self.components.missing
        if policy.options.skips is None or not self.encoded_columns.has_missing_values.any():
            return sample
        with diagnose_failures():
            output = policy.call_option(policy.options.skips, Rows(self.table, sample))
            skip_mask = validate_output(policy.spec, output, (len(sample),), bool)
        return sample if skip_mask.all() else sample[~skip_mask]

    def _with_components(self, components: Components) -> Self:
        """Return a copy that, unlike that of `copy_with_changes`, keeps the subclass."""
        trainer = copy(self)
        trainer.components = components
        return trainer

    def _lower_weight_unit(self, sample: Sample) -> Self:
        """Return the trainer for a learner's `sample`.

        The unit is set before the learner resamples, so that a row drawn twice counts as two.
        """
        components = self.components
        if not components.depends_on_sample or not components.uses_weight_unit:
            return self
        unit = compute_weight_unit(sample, components.weight_unit)
        if unit == components.weight_unit:
            return self
        return self._with_components(replace(components, weight_unit=unit))

    @property
    def _has_random_growth(self) -> bool:
        """Whether growth draws random numbers, so that the trees of a pass affect each other."""
        column_count = len(self.table.schema.columns)
        draws_columns = self.components.count_drawn_columns(column_count) < column_count
        return draws_columns or self.components.has_random_growth

    def _make_growth_rng(self) -> np.random.Generator | None:
        if not self._has_random_growth:
            return None
        return np.random.default_rng([self.seed, GROWTH_STREAM])

    def _make_rng(self, component: Component, stream: int) -> np.random.Generator | None:
        if not component.uses_fixture("rng"):
            return None
        return np.random.default_rng([self.seed, stream])


def _merge_repeated_rows(sample: Sample) -> Sample:
    """Return `sample` with each row once. The sorted index holds one entry per row and node."""
    rows = sample.rows
    if not np.count_nonzero(rows[1:] <= rows[:-1]):
        return sample
    repeat_counts = np.bincount(rows)
    if repeat_counts.max() == 1:
        return sample
    distinct_rows = np.flatnonzero(repeat_counts)
    return Sample(distinct_rows, np.bincount(rows, sample.weights)[distinct_rows])
