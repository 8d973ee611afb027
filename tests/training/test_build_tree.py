"""`Trainer.build_tree` finishes a tree as `Trainer.fit` does."""

import pytest

import dtframe
from dtframe.tabular.frames import make_table


@pytest.mark.parametrize("leaf", ["laplace", "shrinkage", "logistic"])
def test_build_tree_applies_the_leaf_fitter(leaf):
    table = make_table(*dtframe.load_table("iris"), "classification")
    components = dtframe.resolve(
        "classification", leaf=leaf, pruner="none", stopping={"max_depth": 2}
    )
    trainer = dtframe.Trainer(table, components)
    (tree,) = trainer.fit([table.make_sample()])
    rebuilt_tree = trainer.build_tree(tree.conditions, table.make_sample())
    assert rebuilt_tree.predict_scores(table.values) == pytest.approx(
        tree.predict_scores(table.values)
    )


def test_search_calls_the_leaf_fitter_once():
    trees = []

    @dtframe.leaf_fitter
    def recording_leaf(tree):
        trees.append(tree)
        return tree.means

    dtframe.classifier("optimal", max_depth=1, leaf=recording_leaf).fit(*dtframe.load_table("iris"))
    assert len(trees) == 1
