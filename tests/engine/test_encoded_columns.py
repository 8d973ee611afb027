"""Sorting and ranking the values of a column."""

import numpy as np
import pytest

from dtframe.engine.partition.encoded_columns import compute_ranks

pytestmark = pytest.mark.kernels


@pytest.mark.parametrize("spread", [1.0, 1e-9, 1e-12, 1e-15])
def test_compute_ranks_values_differing_in_last_bits_matches_numpy(spread):
    rng = np.random.default_rng(0)
    values = rng.choice([-1, 1], 3000) * (1 + spread * rng.normal(size=3000).round(2))
    values[:9] = [0.0, -0.0, np.nan, 5e-324, -5e-324, np.nan, 1.7e308, -1.7e308, 0.0]
    _, expected = np.unique(values, return_inverse=True)
    assert (compute_ranks(values) == expected).all()
