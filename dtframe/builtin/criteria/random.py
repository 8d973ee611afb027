"""A random criterion, as a baseline."""

import numpy as np

import dtframe


@dtframe.criterion(scale=lambda parent: 1)
def random(split: dtframe.Split, rng: np.random.Generator) -> np.ndarray:
    """A random score: the baseline that any other criterion should beat (Mingers 1989)."""
    return rng.random(len(split))
