"""Elementwise functions that return 0 instead of NaN for an empty class or child."""

import numpy as np

SMALLEST_NORMAL = np.finfo(np.float64).smallest_normal


def xlogx(x: np.ndarray) -> np.ndarray:
    """Compute `x * ln(x)`, with 0 where `x` is 0.

    Parameters
    ----------
    x : ndarray
        Non-negative values, such as class proportions.

    Returns
    -------
    ndarray
        An array of the same shape.
    """
    return x * np.log(np.maximum(x, SMALLEST_NORMAL))


def log(x: np.ndarray) -> np.ndarray:
    """Compute `ln(x)`, with 0 where `x` is 0, so that an empty class drops out of a sum.

    Parameters
    ----------
    x : ndarray
        Non-negative values.

    Returns
    -------
    ndarray
        An array of the same shape.
    """
    return np.log(np.where(x == 0, 1.0, x))


def divide(numerator: np.ndarray | float, denominator: np.ndarray | float) -> np.ndarray:
    """Compute `numerator / denominator`, with 0 where `denominator` is 0.

    Parameters
    ----------
    numerator, denominator : ndarray or float
        Finite values that broadcast against each other.

    Returns
    -------
    ndarray
        An array of the broadcast shape.
    """
    return numerator / np.where(denominator == 0, np.inf, denominator)
