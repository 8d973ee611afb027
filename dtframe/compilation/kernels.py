"""The decorators that compile functions with numba. All compiler options are set here."""

from collections.abc import Callable
from typing import Any

import numpy as np
from numba import njit
from numba.extending import is_jitted, register_jitable

from dtframe.compilation.cache import KernelCache

type Kernel = Callable[..., Any]


def kernel(function: Kernel) -> Kernel:
    """Compile a function with numba on first use, and cache the machine code on disk.

    The kernel releases the GIL, checks no array bounds, and divides by zero as NumPy does. Unlike
    numba's own cache, this one is invalidated by a change to any code that the kernel calls.

    Parameters
    ----------
    function : callable
        A function that numba can compile in nopython mode.

    Returns
    -------
    callable
    """
    dispatcher = njit(nogil=True, error_model="numpy")(function)
    if is_jitted(dispatcher):  # false under NUMBA_DISABLE_JIT
        # As `enable_caching` does. numba's only setting for a custom cache is process-wide.
        dispatcher._cache = KernelCache(dispatcher.py_func)
    return dispatcher


def subkernel(function: Kernel) -> Kernel:
    """Make a function callable from kernels. It compiles much faster than a kernel.

    Parameters
    ----------
    function : callable
        A function that allocates no arrays.

    Returns
    -------
    callable
    """
    return register_jitable(_nrt=False, error_model="numpy")(function)


def inlined_subkernel(function: Kernel) -> Kernel:
    """Like `subkernel`, for a function whose call would cost as much as its body."""
    return register_jitable(_nrt=False, error_model="numpy", forceinline=True)(function)


def as_kernel_array(values: Any, dtype: Any = np.float64) -> np.ndarray:
    """Return a writeable, C-contiguous array. numba would compile again for any other layout."""
    array = np.asarray(values, dtype, order="C")
    return array if array.flags.writeable else array.copy()
