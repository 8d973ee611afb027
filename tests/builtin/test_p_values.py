"""The logarithmic tail probabilities against SciPy."""

from itertools import product

import numpy as np
import pytest
from pytest import approx
from scipy import stats

import dtframe
from dtframe.builtin.p_values import compute_beta_log_cdf, compute_chi_square_log_sf

pytestmark = pytest.mark.kernels


def test_chi_square_log_sf_matches_scipy():
    for dof, ratio in product([1.0, 2.0, 7.0, 300.0, 20_000.0], [0.01, 0.5, 0.99, 1.05, 1.3]):
        expected = stats.chi2.logsf(dof * ratio, dof)
        assert compute_chi_square_log_sf(dof * ratio, dof) == approx(expected, abs=1e-9)


def test_chi_square_log_sf_with_large_statistic_does_not_underflow():
    assert compute_chi_square_log_sf(1e5, 2.0) == approx(-5e4)


def test_beta_log_cdf_matches_scipy():
    for a, b, x in product([0.5, 3.0, 400.0], [0.5, 1.0, 40.0], [0.3, 0.9, 0.999]):
        assert compute_beta_log_cdf(a, b, x) == approx(stats.beta.logcdf(x, a, b), abs=1e-9)


@pytest.mark.parametrize("recipe", ["chaid", "ctree"])
def test_recipe_with_p_values_below_the_float_range_ranks_the_columns(recipe):
    rng = np.random.default_rng(0)
    y = rng.integers(0, 2, 20_000)
    X = np.column_stack([y ^ (rng.random(len(y)) < noise_rate) for noise_rate in (0.2, 0.1)])
    assert dtframe.classifier(recipe=recipe, max_depth=1).fit(X, y).feature_importances_[1] == 1
