"""Calling a component's code, and recording a failed call so that it can be diagnosed.

Nothing here investigates a failure. `dtframe.validation.diagnosis` does that, after the stack has
unwound, by repeating the recorded call.
"""

from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass
from typing import Any, NoReturn

import numpy as np

from dtframe.errors import InputUnavailable, NotApplicable, PluginError, UserError
from dtframe.interfaces.batches import Batch, iter_entries
from dtframe.interfaces.rows import Rows
from dtframe.interfaces.split import Split
from dtframe.models.tree.nodes import Nodes
from dtframe.plugin.contract_errors import (
    LabeledFunction,
    format_error_location,
    format_report,
    format_shape,
    get_file_name,
)
from dtframe.plugin.options import Function


@dataclass(slots=True, eq=False)
class Call:
    """One call of a component's function, or of a function among its options."""

    spec: LabeledFunction
    function: Function
    arguments: tuple[Any, ...]
    keywords: Mapping[str, Any]

    @property
    def inputs(self) -> tuple[Any, ...]:
        return (*self.arguments, *self.keywords.values())

    def run(self) -> Any:
        """Return the function's output. An exception or a modified input is an error."""
        snapshots = [(array, array.tobytes()) for array in get_writeable_arrays(self.inputs)]
        try:
            output = self.function(*self.arguments, **self.keywords)
        except Exception as error:
            self.raise_failure(error)
        modified = [
            (array, contents) for array, contents in snapshots if array.tobytes() != contents
        ]
        for array, contents in modified:  # the diagnosis repeats the call on the original input
            array[...] = np.frombuffer(contents, array.dtype).reshape(array.shape)
        if modified:
            raise InputModified(self)
        return output

    def run_unchecked(self) -> Any:
        return self.function(*self.arguments, **self.keywords)

    def raise_failure(self, error: Exception) -> NoReturn:
        """Raise the error that reports `error`, which the function raised."""
        if isinstance(error, InputUnavailable):
            raise NotApplicable(f"{self.spec.label} does not fit: {error}") from error
        if isinstance(error, UserError | MemoryError):
            raise error
        raise ExceptionInCall(self, error) from error


class UndiagnosedError(PluginError):
    """A component's failure, with the objects that are needed to find its cause."""

    def __reduce__(self) -> tuple[Any, ...]:
        """Send only the message to another process."""
        return PluginError, (str(self),)


class ExceptionInCall(UndiagnosedError):
    def __init__(self, call: Call, error: Exception) -> None:
        self.call = call
        self.error = error
        self.summary = f"{call.spec.label} failed with {type(error).__name__}: {str(error).strip()}"
        self.location = format_error_location(error, get_file_name(call.function))
        super().__init__(format_report(self.summary, [self.location]))


class InputModified(UndiagnosedError):
    def __init__(self, call: Call) -> None:
        self.call = call
        self.message = "modified its input."
        super().__init__(f"{call.spec.label} {self.message}")


class NonScalarOutput(UndiagnosedError):
    """A `one_at_a_time` component did not return a single value."""

    def __init__(self, call: Call, output: Any) -> None:
        self.call = call
        self.output = output
        description = "None" if output is None else format_shape(np.shape(output))
        self.message = f"returned {description}, but one_at_a_time=True requires a scalar."
        super().__init__(f"{call.spec.label} {self.message}")


class NaNScore(UndiagnosedError):
    """A criterion returned NaN for a candidate. `evaluate(split)` scores a batch again."""

    def __init__(
        self,
        spec: LabeledFunction,
        evaluate: Callable[[Split], Any],
        split: Split,
        candidate_index: int,
    ) -> None:
        self.spec = spec
        self.evaluate = evaluate
        self.split = split
        self.candidate_index = candidate_index
        self.message = "returned NaN."
        super().__init__(f"{spec.label} {self.message}")


def call_per_entry(
    spec: LabeledFunction, keywords: Mapping[str, Any], batch_argument: str
) -> np.ndarray:
    """Call a `one_at_a_time` component for each entry of the batch `keywords[batch_argument]`."""
    batch: Batch = keywords[batch_argument]
    outputs = []
    for entry in iter_entries(batch):
        call = Call(spec, spec.function, (), {**keywords, batch_argument: entry})
        output = call.run()
        # np.ndim is slow, so Python numbers are tested first.
        if not isinstance(output, float | int) and (output is None or np.ndim(output)):
            raise NonScalarOutput(call, output)
        outputs.append(output)
    return np.array(outputs) if outputs else np.zeros(0, bool)


def get_writeable_arrays(inputs: Iterable[Any]) -> list[np.ndarray]:
    """Return the arrays of any nodes, trees and rows among `inputs`.

    They cannot be read-only, because numba would compile each kernel that reads them again.
    """
    arrays = []
    for value in inputs:
        if isinstance(value, Nodes):
            arrays += [member for member in vars(value).values() if type(member) is np.ndarray]
        elif isinstance(value, Rows):
            arrays += [value.index, value.weights, value.y]
            if "values" in vars(value):  # computing it only for the comparison would be slow
                arrays.append(value.values)
    return [array for array in arrays if not array.dtype.hasobject]
