"""Random numbers for kernels: SplitMix64, which compiles seconds faster than NumPy's generator."""

import numpy as np

import dtframe

INCREMENT = np.uint64(0x9E3779B97F4A7C15)
FIRST_MULTIPLIER = np.uint64(0xBF58476D1CE4E5B9)
SECOND_MULTIPLIER = np.uint64(0x94D049BB133111EB)


def make_rng_state(rng: np.random.Generator) -> np.ndarray:
    """Return a generator state, of shape (1,), that the `draw_*` functions update in place."""
    return rng.integers(2**64, size=1, dtype=np.uint64)


@dtframe.subkernel
def draw_uniform(rng_state: np.ndarray) -> float:
    """Return a number in [0, 1)."""
    rng_state[0] += INCREMENT
    bits = rng_state[0]
    bits = (bits ^ (bits >> np.uint64(30))) * FIRST_MULTIPLIER
    bits = (bits ^ (bits >> np.uint64(27))) * SECOND_MULTIPLIER
    bits = bits ^ (bits >> np.uint64(31))
    return np.int64(bits >> np.uint64(11)) * 2.0**-53  # the 53 bits that a float64 holds


@dtframe.subkernel
def draw_index(rng_state: np.ndarray, count: int) -> int:
    """Return an integer in [0, count)."""
    return int(draw_uniform(rng_state) * count)
