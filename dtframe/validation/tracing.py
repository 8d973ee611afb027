"""Repeating a failed call to find the line that causes the failure."""

import sys
from collections.abc import Callable, Iterable
from contextlib import suppress
from types import FrameType
from typing import Any, Literal, NamedTuple

import numpy as np

MAX_TRACE_LENGTH = 200
RELATIVE_TOLERANCE = 1e-7
ABSOLUTE_TOLERANCE = 1e-12


class _TraceStep(NamedTuple):
    line_number: int
    variables: dict[str, np.ndarray]  # the numeric local variables after the line has run


class _FloatingPointLog:
    """A log for `np.errstate` that records the line of one file that caused each message."""

    def __init__(self, file_name: str) -> None:
        self.file_name = file_name
        self.messages_by_line: dict[int, str] = {}

    def write(self, message: str) -> None:
        frame: FrameType | None = sys._getframe()
        while frame and frame.f_code.co_filename != self.file_name:
            frame = frame.f_back
        if frame:
            self.messages_by_line.setdefault(frame.f_lineno, message)


def find_floating_point_errors(
    call: Callable[[], Any], file_name: str, error_kind: Literal["invalid", "divide"]
) -> dict[int, str]:
    """Return NumPy's message for each line of `file_name` that causes this kind of error."""
    log = _FloatingPointLog(file_name)
    modes: dict[str, Any] = {"all": "ignore", error_kind: "log"}
    with np.errstate(call=log, **modes), suppress(Exception):
        call()
    return log.messages_by_line


def find_write_error(call: Callable[[], Any], arrays: Iterable[np.ndarray]) -> Exception | None:
    """Return the exception that `call` raises while `arrays` are read-only, if any."""
    locked_arrays = [array for array in arrays if array.flags.writeable]
    try:
        for array in locked_arrays:
            array.flags.writeable = False
        call()
    except Exception as error:
        return error
    finally:
        # A view can become writeable only after its base has.
        for array in sorted(locked_arrays, key=lambda array: array.base is not None):
            array.flags.writeable = True
    return None


def find_diverging_line(
    call_on_batch: Callable[[], Any],
    call_on_subset: Callable[[], Any],
    entry_indices: np.ndarray,
    file_name: str,
) -> int | None:
    """Return the first line after which a variable differs between a batch and its subset.

    If none differs, return the last line that ran. If the calls take different paths, return None.
    """
    batch_trace = _record_trace(call_on_batch, file_name)
    subset_trace = _record_trace(call_on_subset, file_name)
    line_number = None
    for batch_step, subset_step in zip(batch_trace, subset_trace, strict=False):
        if batch_step.line_number != subset_step.line_number:
            return None
        line_number = batch_step.line_number
        for name in batch_step.variables.keys() & subset_step.variables:
            if _is_different(
                batch_step.variables[name], subset_step.variables[name], entry_indices
            ):
                return line_number
    return line_number


def _record_trace(call: Callable[[], Any], file_name: str) -> list[_TraceStep]:
    steps: list[_TraceStep] = []
    current_lines: dict[FrameType, int] = {}

    def record_step(frame: FrameType, event: str, _: Any) -> Any:
        if frame.f_code.co_filename != file_name or len(steps) >= MAX_TRACE_LENGTH:
            return None
        if frame in current_lines and event != "exception":
            variables = {
                name: np.array(value)
                for name, value in frame.f_locals.items()
                if isinstance(value, np.ndarray | np.generic | float)
            }
            steps.append(_TraceStep(current_lines[frame], variables))
        if event == "line":
            current_lines[frame] = frame.f_lineno
        return record_step

    previous_tracer = sys.gettrace()
    sys.settrace(record_step)
    try:
        with suppress(Exception):
            call()
    finally:
        sys.settrace(previous_tracer)
    return steps


def _is_different(
    batch_values: np.ndarray, subset_values: np.ndarray, entry_indices: np.ndarray
) -> bool:
    """Compare the subset's values with its entries in the batch. False if they do not align."""
    if batch_values.ndim != subset_values.ndim or batch_values.dtype.kind not in "bf":
        return False
    for axis in np.flatnonzero(np.not_equal(batch_values.shape, subset_values.shape)):
        is_batch_axis = (
            subset_values.shape[axis] == len(entry_indices)
            and batch_values.shape[axis] > entry_indices.max()
        )
        if not is_batch_axis:
            return False
        batch_values = batch_values.take(entry_indices, axis)
    return not np.allclose(
        batch_values, subset_values, RELATIVE_TOLERANCE, ABSOLUTE_TOLERANCE, equal_nan=True
    )
