"""Errors for a component that breaks its contract. Each quotes a line of the component's source."""

import inspect
import linecache
import traceback
from collections.abc import Sequence
from typing import Any, Protocol

import numpy as np

from dtframe.compilation.kernels import as_kernel_array
from dtframe.errors import PluginError
from dtframe.plugin.drop_ins import PACKAGE_PREFIX
from dtframe.plugin.options import Function

AXES_HINT = (
    "The last axis indexes the candidates or nodes: keep it. Sum over classes with axis=0 in `p`, "
    "`nodes.counts` and `left, right = split.proportions`, but with axis=1 in "
    "split.counts[child, class, candidate]."
)
REDUCTION_HINT = f"Give every sum, mean, max and min an axis. {AXES_HINT}"
RETURN_HINT = "End the function with `return` and its result."

# For each output type: the accepted values of `dtype.kind`, and its name in messages.
_OUTPUT_TYPES: dict[type, tuple[str, str]] = {
    bool: ("b", "booleans"),
    int: ("iu", "integers"),
    float: ("biuf", "numbers"),
}


class LabeledFunction(Protocol):
    """The members of `ComponentSpec` that error messages need."""

    @property
    def label(self) -> str: ...

    @property
    def function(self) -> Function: ...


def validate_output(
    spec: LabeledFunction, output: Any, shape: tuple[int, ...], dtype: type
) -> np.ndarray:
    """Return a component's output as a writeable C-ordered array of this shape and type."""
    try:
        array = np.asarray(output)
    except ValueError:  # a sequence of arrays with different shapes
        array = np.empty(0, object)
    accepted_kinds, type_name = _OUTPUT_TYPES[dtype]
    if array.dtype.kind in accepted_kinds and array.shape == shape:
        return as_kernel_array(array, dtype)

    hint = ""
    if output is None:
        message = f"returned None, but must return {type_name}."
        hint = RETURN_HINT
    elif array.dtype == object:
        message = f"returned {type(output).__name__}, but must return {type_name}."
    elif array.dtype.kind not in accepted_kinds:
        message = f"returned values of type {array.dtype}, but must return {type_name}."
    else:
        message = f"returned {format_shape(array.shape)}, but must return shape {shape}."
        hint = REDUCTION_HINT
    raise make_contract_error(spec, message, [get_last_line_number(spec.function)], hint=hint)


def make_contract_error(
    spec: LabeledFunction,
    message: str,
    line_numbers: Sequence[int] = (),
    input_description: str = "",
    hint: str = "",
) -> PluginError:
    """Return an error whose `message` follows the component's label.

    It quotes `line_numbers` of the component's file, by default the first line of its definition.
    """
    code = inspect.unwrap(spec.function).__code__
    locations = [
        _quote_line(code.co_filename, line_number)
        for line_number in line_numbers or [code.co_firstlineno]
    ]
    return PluginError(format_report(f"{spec.label} {message}", locations, input_description, hint))


def format_report(
    summary: str, locations: Sequence[str], input_description: str = "", hint: str = ""
) -> str:
    lines = [summary, *locations]
    if input_description:
        lines.append(f"Given: {input_description}")
    if hint:
        lines.append(f"Fix: {hint}")
    return "\n  ".join(lines)


def format_shape(shape: tuple[int, ...]) -> str:
    return f"shape {shape}" if shape else "a scalar"


def format_error_location(error: BaseException, file_name: str) -> str:
    """Quote the last line of `file_name` in the traceback, or the line that did not parse.

    If the error was raised in a helper module of a drop-in plugin, that line follows.
    """
    if isinstance(error, SyntaxError):
        return f"{error.filename}, line {error.lineno}: {(error.text or '').strip()}"
    line_numbers = get_traceback_line_numbers(error, file_name)
    locations = [_quote_line(file_name, line_numbers[-1]) if line_numbers else file_name]
    drop_in_locations = [
        (frame.f_code.co_filename, line_number)
        for frame, line_number in traceback.walk_tb(error.__traceback__)
        if str(frame.f_globals.get("__name__")).startswith(PACKAGE_PREFIX)
    ]
    if drop_in_locations:
        innermost_file_name, line_number = drop_in_locations[-1]
        if innermost_file_name != file_name:
            locations.append(_quote_line(innermost_file_name, line_number))
    return "\n  ".join(locations)


def get_traceback_line_numbers(error: BaseException, file_name: str) -> list[int]:
    """Return the lines of `file_name` in the error's traceback, the innermost last."""
    return [
        line_number
        for frame, line_number in traceback.walk_tb(error.__traceback__)
        if frame.f_code.co_filename == file_name
    ]


def get_file_name(function: Function) -> str:
    return inspect.unwrap(function).__code__.co_filename


def get_last_line_number(function: Function) -> int:
    code = inspect.unwrap(function).__code__
    return max(line_number or 0 for _, _, line_number in code.co_lines())


def _quote_line(file_name: str, line_number: int) -> str:
    linecache.checkcache(file_name)
    source_line = linecache.getline(file_name, line_number).strip()
    return f"{file_name}, line {line_number}: {source_line}".removesuffix(": ")
