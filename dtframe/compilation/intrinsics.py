"""CPU instructions for kernels. Each has a Python equivalent for `NUMBA_DISABLE_JIT=1`."""

from typing import Any

import numpy as np
from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.cpython.unsafe.numbers import trailing_zeros
from numba.extending import intrinsic, overload

PREFETCH_DISTANCE = 16  # in rows: enough work to hide the latency of a cache miss
PREFETCH_FLAGS = (0, 3, 1)  # for reading, into all cache levels, as data


def prefetch(array: np.ndarray, flat_index: Any) -> None:
    """In a kernel, start loading an element of a contiguous array. Any index is safe."""


def count_trailing_zeros(bits: np.uint64) -> np.uint64:
    """Return the index of the lowest set bit. `bits` must not be 0."""
    return np.uint64((int(bits) & -int(bits)).bit_length() - 1)


@overload(prefetch, jit_options={"forceinline": True, "_nrt": False}, strict=False)
def _compile_prefetch(array: Any, flat_index: Any) -> Any:
    return lambda array, flat_index: _emit_prefetch(array, flat_index)


@overload(count_trailing_zeros, jit_options={"forceinline": True}, strict=False)
def _compile_count_trailing_zeros(bits: Any) -> Any:
    return lambda bits: trailing_zeros(bits)


@intrinsic
def _emit_prefetch(typing_context: Any, array: Any, flat_index: Any) -> Any:
    def generate_code(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        data = context.make_array(array)(context, builder, arguments[0]).data
        address = builder.bitcast(builder.gep(data, [arguments[1]]), cgutils.voidptr_t)
        flags = [cgutils.int32_t(flag) for flag in PREFETCH_FLAGS]
        function_type = ir.FunctionType(ir.VoidType(), [value.type for value in (address, *flags)])
        function = cgutils.get_or_insert_function(builder.module, function_type, "llvm.prefetch.p0")
        builder.call(function, [address, *flags])
        return context.get_dummy_value()

    return types.void(array, flat_index), generate_code
