"""Ragged arrays: segments of different lengths, stored consecutively in one flat array."""

import numpy as np


def lengths_to_offsets(lengths: np.ndarray) -> np.ndarray:
    """Return the start of each segment, followed by the total length: [2, 1] -> [0, 2, 3]."""
    offsets = np.zeros(len(lengths) + 1, np.int64)
    np.add.accumulate(lengths, out=offsets[1:], dtype=np.int64)
    return offsets


def get_segment_ids(lengths: np.ndarray) -> np.ndarray:
    """Return the segment index of each element: [2, 1] -> [0, 0, 1]."""
    return np.arange(len(lengths)).repeat(lengths)


def concatenate_ranges(starts: np.ndarray | int, lengths: np.ndarray) -> np.ndarray:
    """Concatenate `arange(start, start + length)` over all segments."""
    offsets = lengths_to_offsets(lengths)
    return np.arange(offsets[-1]) + (starts - offsets[:-1]).repeat(lengths)
