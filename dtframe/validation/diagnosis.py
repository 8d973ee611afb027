"""Explaining a component's failure: the faulty line, the input that caused it, and the fix."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import numpy as np

from dtframe.errors import NotApplicable, PluginError, UserError
from dtframe.interfaces.split import Split
from dtframe.plugin.component import ComponentSpec
from dtframe.plugin.contract_errors import (
    RETURN_HINT,
    format_report,
    get_file_name,
    get_last_line_number,
    make_contract_error,
)
from dtframe.plugin.invocation import (
    Call,
    ExceptionInCall,
    InputModified,
    NaNScore,
    NonScalarOutput,
    UndiagnosedError,
    get_writeable_arrays,
)
from dtframe.validation.batches import describe_entry, take_candidates
from dtframe.validation.error_hints import (
    COPY_HINT,
    EMPTY_CLASS_HINT,
    NEGATIVE_HINT,
    get_error_hint,
    is_two_value_unpacking_error,
)
from dtframe.validation.tracing import find_floating_point_errors, find_write_error

MAX_QUOTED_LINES = 3
NON_NEGATIVE_UFUNCS = ("sqrt", "log", "power")  # these return NaN for a negative input


@contextmanager
def diagnose_failures() -> Iterator[None]:
    """Replace an `UndiagnosedError` from the `with` block by an error that explains it."""
    try:
        yield
    except UndiagnosedError as failure:
        with np.errstate(all="ignore"):
            error = _diagnose(failure)
        raise error from failure.__cause__


def _diagnose(failure: UndiagnosedError) -> UserError:
    match failure:
        case ExceptionInCall():
            return _diagnose_exception(failure)
        case InputModified():
            return _diagnose_modified_input(failure)
        case NonScalarOutput():
            return _diagnose_non_scalar_output(failure)
        case NaNScore():
            return _diagnose_nan_score(failure)
    raise AssertionError(f"No diagnosis for {type(failure).__name__}.")


def _diagnose_exception(failure: ExceptionInCall) -> UserError:
    call = failure.call
    if is_two_value_unpacking_error(failure.error):
        reason = _describe_more_than_two(call.inputs[0])
        if reason:
            summary = f"{call.spec.label} unpacks two values, but {reason}"
            return NotApplicable(format_report(summary, [failure.location]))
    hint = get_error_hint(failure.error, suggest_one_at_a_time=_is_vectorized(call))
    return PluginError(
        format_report(failure.summary, [failure.location], _describe_input(call), hint)
    )


def _diagnose_modified_input(failure: InputModified) -> UserError:
    """Repeat the call with read-only inputs, so that the line that writes raises an exception."""
    call = failure.call
    write_error = find_write_error(call.run_unchecked, get_writeable_arrays(call.inputs))
    if write_error is None:
        return make_contract_error(call.spec, failure.message, hint=COPY_HINT)
    return _diagnose_exception(ExceptionInCall(call, write_error))


def _diagnose_non_scalar_output(failure: NonScalarOutput) -> PluginError:
    call = failure.call
    hint = RETURN_HINT if failure.output is None else ""
    line_numbers = [get_last_line_number(call.function)]
    return make_contract_error(
        call.spec, failure.message, line_numbers, _describe_input(call), hint
    )


def _diagnose_nan_score(failure: NaNScore) -> PluginError:
    """Score the candidate again on its own, while NumPy reports the lines that produce NaN."""
    function = failure.spec.function
    candidate = take_candidates(failure.split, np.array([failure.candidate_index]))
    messages_by_line = find_floating_point_errors(
        lambda: failure.evaluate(candidate), get_file_name(function), "invalid"
    )
    line_numbers = list(messages_by_line)[:MAX_QUOTED_LINES] or [get_last_line_number(function)]
    has_negative_input = any(
        name in message for message in messages_by_line.values() for name in NON_NEGATIVE_UFUNCS
    )
    hint = NEGATIVE_HINT if has_negative_input else EMPTY_CLASS_HINT
    return make_contract_error(
        failure.spec, failure.message, line_numbers, describe_entry(candidate), hint
    )


def _describe_input(call: Call) -> str:
    return describe_entry(call.inputs[0]) if call.inputs else ""


def _is_vectorized(call: Call) -> bool:
    """Return whether the call passed a whole batch to a function that could take single entries."""
    spec = call.spec
    if not isinstance(spec, ComponentSpec) or call.function is not spec.function:
        return False
    return spec.batch_fixture is not None and not spec.is_called_per_entry


def _describe_more_than_two(batch: Any) -> str:
    """Say which axis of `batch` is too long for code that was written for two, if any."""
    if isinstance(batch, np.ndarray):
        return f"there are {len(batch)} classes."
    if not isinstance(batch, Split):
        return ""
    if batch.n_children > 2:
        return (
            f"there are {batch.n_children} children. Use splitter=subset or splitter=one_vs_rest."
        )
    if len(batch.target.classes) > 2:
        return f"there are {len(batch.target.classes)} classes."
    return ""
