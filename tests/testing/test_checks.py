"""`dtframe.check_plugin`."""

import numpy as np
import pytest

import dtframe


def test_check_plugin_two_child_criterion_passes_and_refuses_multiway():
    @dtframe.criterion
    def two_child_distance(split):
        left, right = split.proportions
        return abs(left - right).sum(axis=0)

    dtframe.check_plugin(two_child_distance)
    model = dtframe.TreeClassifier(criterion=two_child_distance, splitter="multiway")
    with pytest.raises(dtframe.NotApplicable, match="3 children"):
        model.fit(*dtframe.load_table("weather"))


def modify_table(columns, best_splits):
    columns.table.values[0, 0] += 1
    return columns.select_best(best_splits.scores)


def prune_without_seed(tree):
    return np.random.default_rng().random(len(tree)) < 0.2


@pytest.mark.parametrize(
    ("decorator", "function", "message"),
    [
        (dtframe.criterion, lambda split: (split.means / split.parent.means).max((0, 1)), "NaN"),
        (dtframe.pruner, prune_without_seed, "two different models"),
        (dtframe.pruner, lambda tree: tree.size, "must return booleans"),
        (dtframe.selector, modify_table, "modified the table"),
        (dtframe.leaf_fitter, lambda tree: tree.counts, "sum to 1"),
        (dtframe.learner, lambda trainer, sample: None, "one model"),
    ],
)
def test_check_plugin_faulty_plugin_raises(decorator, function, message):
    with pytest.raises(dtframe.PluginError, match=message):
        dtframe.check_plugin(decorator(name="faulty")(function))
