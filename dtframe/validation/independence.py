"""Checking that a component's output for an entry does not depend on the rest of the batch."""

from collections.abc import Callable, Iterable
from typing import Any

import numpy as np

from dtframe.errors import PluginError
from dtframe.interfaces.batches import Batch
from dtframe.plugin.component import ComponentSpec
from dtframe.plugin.contract_errors import (
    AXES_HINT,
    REDUCTION_HINT,
    get_file_name,
    get_last_line_number,
    make_contract_error,
)
from dtframe.validation.batches import describe_entry, format_numbers, take_entries
from dtframe.validation.error_hints import RANDOM_HINT
from dtframe.validation.tracing import find_diverging_line

type Evaluate = Callable[[Batch], Any]

SUBSET_SIZE = 32
# Vectorized arithmetic may round an entry differently at another position in the array.
SPREAD_TOLERANCE = 1e-5  # relative to the median absolute deviation of the batch's outputs
MAGNITUDE_TOLERANCE = 1e-10  # relative to the output itself


def check_independence(
    spec: ComponentSpec,
    evaluate: Evaluate,
    batch: Batch,
    outputs: np.ndarray,
    extra_indices: Iterable[int] = (),
) -> None:
    """Raise `PluginError` unless subsets of `batch` reproduce their entries of `outputs`.

    The entries in `extra_indices` are evaluated singly, in addition to the default subsets.
    """
    batch_size = len(outputs)
    outputs = outputs.astype(np.float64)
    for entry_indices in _choose_subsets(outputs, extra_indices):
        subset_outputs = np.asarray(evaluate(take_entries(batch, entry_indices)))
        if subset_outputs.shape != entry_indices.shape:
            raise make_contract_error(
                spec,
                f"returned shape {subset_outputs.shape} for a batch of {len(entry_indices)}.",
                [get_last_line_number(spec.function)],
                hint=f"Do not squeeze() an array, because a batch may have one entry. {AXES_HINT}",
            )
        changed_mask = _find_changes(outputs[entry_indices], subset_outputs, outputs)
        if not changed_mask.any():
            continue
        entry_index = entry_indices[changed_mask.argmax()]
        if _find_changes(outputs, np.asarray(evaluate(batch)), outputs).any():
            raise make_contract_error(
                spec,
                "returned different results for the same input.",
                input_description=describe_entry(batch, entry_index),
                hint=RANDOM_HINT,
            )
        batch_output = format_numbers(outputs[entry_index].astype(subset_outputs.dtype))
        subset_output = format_numbers(subset_outputs[changed_mask.argmax()])
        message = (
            f"mixes the entries of a batch: for the same entry, it returned {batch_output} in a "
            f"batch of {batch_size} and {subset_output} in a batch of {len(entry_indices)}."
        )
        raise make_reduction_error(spec, message, evaluate, batch, entry_indices, entry_index)


def make_reduction_error(
    spec: ComponentSpec,
    message: str,
    evaluate: Evaluate,
    batch: Batch,
    entry_indices: np.ndarray,
    shown_index: int,
) -> PluginError:
    """Return the error for a reduction over the batch axis, with the line that performs it."""
    subset = take_entries(batch, entry_indices)
    line_number = find_diverging_line(
        lambda: evaluate(batch),
        lambda: evaluate(subset),
        entry_indices,
        get_file_name(spec.function),
    )
    line_numbers = [line_number or get_last_line_number(spec.function)]
    input_description = describe_entry(batch, shown_index)
    return make_contract_error(spec, message, line_numbers, input_description, REDUCTION_HINT)


def _choose_subsets(outputs: np.ndarray, extra_indices: Iterable[int]) -> list[np.ndarray]:
    """Return a strided subset in reverse order, then single entries, the extreme ones first."""
    last_index = len(outputs) - 1
    stride = 1 + len(outputs) // SUBSET_SIZE
    single_indices = dict.fromkeys(
        [outputs.argmin(), outputs.argmax(), 0, last_index, *extra_indices]
    )
    return [np.arange(last_index, 0, -stride), *(np.array([index]) for index in single_indices)]


def _find_changes(expected: np.ndarray, actual: np.ndarray, all_outputs: np.ndarray) -> np.ndarray:
    """Return a mask of the outputs that differ by more than rounding."""
    changed_mask = (expected != actual) & ~(np.isnan(expected) & np.isnan(actual))
    finite_outputs = all_outputs[np.isfinite(all_outputs)]
    if not changed_mask.any() or not len(finite_outputs):
        return changed_mask
    spread = np.median(abs(finite_outputs - np.median(finite_outputs)))
    tolerances = SPREAD_TOLERANCE * spread + MAGNITUDE_TOLERANCE * abs(expected)
    is_close = (abs(expected - actual) <= tolerances) & ~np.isinf(expected)
    return changed_mask & ~is_close
