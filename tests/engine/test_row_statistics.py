"""The quantization that makes sums exact."""

import math

import numpy as np
import pytest

from dtframe.engine.search.row_statistics import quantize_statistics

pytestmark = pytest.mark.kernels


def test_quantize_statistics_any_row_order_sums_exactly():
    rng = np.random.default_rng(0)
    values = rng.normal(size=(1000, 3)) * [1e-200, 1.0, 1e200]
    quantized = quantize_statistics(values)
    assert (abs(quantized - values) <= abs(values).sum(axis=0) * 2.0**-50).all()
    for statistic in quantized.T:
        assert rng.permutation(statistic).cumsum()[-1] == math.fsum(statistic)


def test_quantize_statistics_negligible_value_stays_nonzero():
    quantized = quantize_statistics(np.array([[1.0], [1e-30], [-1e-30], [0.0]]))
    assert np.sign(quantized[:, 0]).tolist() == [1, 1, -1, 0]
