"""Ensembles of independently grown trees, aggregated by a mean or a vote."""

from dataclasses import replace
from typing import Annotated

import numpy as np
from annotated_types import Interval

import dtframe
from dtframe.builtin.learners.ensembles.out_of_bag import OutOfBagScorer
from dtframe.builtin.learners.ensembles.resampling import draw_bag, make_bag_sample

MaxSamples = dtframe.Count | Annotated[float, Interval(gt=0, le=1)] | None
NO_PRUNING = {"pruner": "none"}
COLUMN_SAMPLING = {"max_features": {"classification": "sqrt", "regression": 1.0}}


@dtframe.learner(prefers=NO_PRUNING)
def bagging(
    trainer: dtframe.Trainer,
    sample: dtframe.Sample,
    n_estimators: dtframe.Count = 10,
    max_samples: MaxSamples = None,
    bootstrap: bool = True,
    oob_score: bool = True,
) -> dtframe.Ensemble:
    """The mean of trees grown on bootstrap samples (Breiman 1996).

    Each tree draws `max_samples` rows, a count or a fraction, with probabilities proportional to
    their weights, and with replacement if `bootstrap`. With `oob_score`, each row is scored by the
    trees that did not draw it. That score is omitted for a table with groups or a time column,
    because those trees have still seen the row's group or later rows.
    """
    table = trainer.table
    sample = dtframe.sort_canonically(table, sample)
    draw_count = _count_draws(max_samples, len(sample), bootstrap)
    has_oob_score = oob_score and table.groups is None and table.time is None
    scorer = OutOfBagScorer(table, sample, is_enabled=has_oob_score)

    def grow_trees(
        batch_trainer: dtframe.Trainer, rng: np.random.Generator, tree_indices: range
    ) -> list[tuple[dtframe.Tree, np.ndarray, np.ndarray]]:
        bag_samples = []
        for tree_index in tree_indices:
            bag = draw_bag(rng, sample.weights, draw_count, bootstrap, tree_index, n_estimators)
            bag_samples.append(make_bag_sample(sample, bag))
        results = []
        for tree, bag_sample in zip(batch_trainer.fit(bag_samples), bag_samples, strict=True):
            oob_rows, oob_scores = scorer.predict_out_of_bag(tree, bag_sample)
            results.append((tree, oob_rows, oob_scores))
        return results

    members = []
    for tree, oob_rows, oob_scores in trainer.map_batches(grow_trees, n_estimators, len(sample)):
        members.append(dtframe.Member(tree))
        scorer.add_scores(oob_rows, oob_scores)
    score = scorer.compute_score()
    report = {} if score is None else {"oob_score": score}
    return dtframe.Ensemble(table.schema, members, report=report)


@dtframe.learner(prefers=NO_PRUNING | COLUMN_SAMPLING)
def random_forest(
    trainer: dtframe.Trainer,
    sample: dtframe.Sample,
    n_estimators: dtframe.Count = 100,
    max_samples: MaxSamples = None,
    bootstrap: bool = True,
    oob_score: bool = True,
) -> dtframe.Ensemble:
    """Bagging in which each node searches `max_features` random columns (Breiman 2001)."""
    return bagging(trainer, sample, n_estimators, max_samples, bootstrap, oob_score)


@dtframe.learner(prefers=NO_PRUNING | COLUMN_SAMPLING | {"splitter": ["random", "random_subset"]})
def extra_trees(
    trainer: dtframe.Trainer,
    sample: dtframe.Sample,
    n_estimators: dtframe.Count = 100,
    max_samples: MaxSamples = None,
    bootstrap: bool = False,
    oob_score: bool = True,
) -> dtframe.Ensemble:
    """A forest on all rows, with one random candidate split per column (Geurts et al. 2006)."""
    return bagging(trainer, sample, n_estimators, max_samples, bootstrap, oob_score)


@dtframe.learner(prefers=NO_PRUNING | {"selector": "near_best"})
def committee(
    trainer: dtframe.Trainer, sample: dtframe.Sample, n_estimators: dtframe.Count = 25
) -> dtframe.Ensemble:
    """A vote of randomized trees on the same rows (k-DT; Heath, Kasif and Salzberg 1993).

    The trees differ through any component that draws random numbers. For regression, their
    predictions are averaged.
    """
    schema = trainer.table.schema
    aggregation: dtframe.Aggregation = "vote" if schema.target.classes else "mean"
    tree_target = dtframe.Ensemble.get_tree_target(schema.target, aggregation)
    tree_table = replace(trainer.table, schema=replace(schema, target=tree_target))

    def grow_trees(
        batch_trainer: dtframe.Trainer, rng: np.random.Generator, tree_count: int
    ) -> list[dtframe.Tree]:
        return batch_trainer.fit([sample] * tree_count)

    tree_trainer = trainer.copy_with_changes(table=tree_table)
    trees = tree_trainer.map_parallel(grow_trees, n_estimators, len(sample))
    return dtframe.Ensemble(schema, [dtframe.Member(tree) for tree in trees], aggregation)


def _count_draws(max_samples: float | None, row_count: int, bootstrap: bool) -> int:
    if max_samples is None:
        return row_count
    if isinstance(max_samples, float):
        return max(1, int(max_samples * row_count))
    return max_samples if bootstrap else min(max_samples, row_count)
