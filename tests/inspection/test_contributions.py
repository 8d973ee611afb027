"""The column contributions of single trees. tests/export/test_ensembles.py covers ensembles."""

import numpy as np
import pytest
from fixtures.random_trees import ALL_SPLIT_TYPES, make_random_case

from dtframe.inspection.contributions import compute_contributions


@pytest.mark.parametrize("seed", range(8))
def test_contributions_of_random_tree_add_up_to_its_score(seed):
    case = make_random_case(seed, ALL_SPLIT_TYPES, is_fractional=True)
    outputs = np.zeros(len(case.values), int)
    baselines, contributions = compute_contributions(case.tree, case.values, outputs)
    expected = case.tree.predict_scores(case.values)[:, 0]
    np.testing.assert_allclose(baselines + contributions.sum(axis=1), expected, atol=1e-12)
    assert not np.delete(contributions, case.tree.used_columns, axis=1).any()


def test_contributions_by_default_add_up_to_positive_class_probability(titanic):
    totals = titanic.model.contributions(titanic.X).sum(axis=1)
    np.testing.assert_allclose(totals, titanic.model.predict_proba(titanic.X)[:, 1])
