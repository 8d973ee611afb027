"""Keeping the memory of candidate batches in the process."""

from functools import cache

import numpy as np

from dtframe.engine import tuning


@cache
def raise_malloc_thresholds() -> None:
    """Allocate and free one large block, once per process.

    glibc returns the memory of each batch to the operating system and page-faults it in again for
    the next one. Freeing a larger block raises its dynamic mmap and trim thresholds, which stops
    that. The block is never written, so it uses no physical memory.
    """
    np.empty(tuning.MALLOC_THRESHOLD_BYTES, np.uint8)
