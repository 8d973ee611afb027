"""Permutation importances."""

import numpy as np
import pandas as pd
import pytest

import dtframe
from dtframe.inspection.permutation_importance import compute_permutation_importances
from dtframe.plotting.catalog import make_labeled_table


def test_permutation_importance_of_overfitted_noise_column_is_zero():
    rng = np.random.default_rng(0)
    X = pd.DataFrame(rng.random((2000, 2)), columns=["signal", "noise"])
    y = (X.signal > 0.5) ^ (rng.random(2000) < 0.2)
    model = dtframe.TreeClassifier().fit(X[:1000], y[:1000])
    test_labels = y.to_numpy(np.float64)[1000:, None]
    test_table = make_labeled_table(model.tree_.schema, X.values[1000:], test_labels)
    signal, noise = compute_permutation_importances([(model.tree_, test_table)])
    assert model.feature_importances_[1] > 0.2
    assert abs(noise) < 0.03
    assert signal == pytest.approx(model.score(X[1000:], y[1000:]) - 0.5, abs=0.03)
