"""NumPy arrays as strict JSON, and their validation on loading."""

from collections.abc import Mapping
from typing import Any

import numpy as np
from numpy.typing import DTypeLike

MAX_SPARSE_DENSITY = 0.25  # an array with a smaller fraction of nonzeros is stored sparsely
MAX_ARRAY_SIZE = 2**31


def require_all(condition: Any, message: str) -> None:
    """Raise ValueError unless `condition`, a boolean or an array of them, is true everywhere."""
    if not np.all(condition):
        raise ValueError(message)


def encode_array(array: np.ndarray) -> Any:
    """Convert an array to nested lists, or a sparse one to {"at": flat indices, "values": ...}.

    JSON has no non-finite numbers, so they become the strings "inf", "-inf" and "nan".
    """
    if array.dtype.kind in "biuf" and np.count_nonzero(array) < MAX_SPARSE_DENSITY * array.size:
        flat_indices = np.flatnonzero(array)
        return {"at": flat_indices.tolist(), "values": encode_array(array.ravel()[flat_indices])}
    if array.dtype.kind != "f" or np.isfinite(array).all():
        return array.tolist()
    elements = array.astype(object)
    non_finite_mask = ~np.isfinite(array)
    elements[non_finite_mask] = array[non_finite_mask].astype(str)
    return elements.tolist()


def decode_array(
    encoded: Any,
    name: str,
    shape: tuple[int, ...],
    dtype: DTypeLike = np.float64,
    *,
    allow_non_finite: bool = False,
) -> np.ndarray:
    """Invert `encode_array`, and require this shape and values that `dtype` holds exactly.

    `name` identifies the array in error messages.
    """
    has_valid_size = min(shape) >= 0 and np.prod(shape, dtype=float) < MAX_ARRAY_SIZE
    require_all(has_valid_size, f"{name!r} cannot have the shape {shape}")
    if isinstance(encoded, dict):
        array = np.zeros(shape, dtype)
        flat_indices = decode_array(encoded["at"], name, (len(encoded["at"]),), np.int64)
        is_in_range = (flat_indices >= 0) & (flat_indices < array.size)
        require_all(is_in_range, f"{name!r} has a sparse index out of range")
        array.ravel()[flat_indices] = decode_array(
            encoded["values"], name, flat_indices.shape, dtype, allow_non_finite=allow_non_finite
        )
        return array
    numbers = np.array(encoded, np.float64)
    # Nested lists lose the axes that follow an axis of length 0.
    has_shape = numbers.shape == shape or (numbers.size == 0 and min(shape) == 0)
    require_all(has_shape, f"{name!r} has the shape {numbers.shape} instead of {shape}")
    require_all(allow_non_finite or np.isfinite(numbers), f"{name!r} has a non-finite value")
    array = numbers.astype(dtype, copy=False).reshape(shape)
    is_exact = array.dtype.kind == "f" or array.ravel() == numbers.ravel()
    require_all(is_exact, f"{name!r} has a value that is not a valid integer")
    return array


def read_array(
    document: Mapping[str, Any],
    key: str,
    shape: tuple[int, ...],
    dtype: DTypeLike = np.float64,
    *,
    allow_non_finite: bool = False,
) -> np.ndarray:
    """Decode and validate the array `document[key]`."""
    return decode_array(document[key], key, shape, dtype, allow_non_finite=allow_non_finite)
