"""The limits on a search: a number of steps, a time limit, and Ctrl-C."""

import signal
import sys
import threading
import time
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace
from typing import Any, Literal, Self

from dtframe.models.model import Model
from dtframe.progress import report_progress

type StopReason = Literal["steps", "time", "interrupt"]

BATCH_SECONDS = 0.05  # the target time between checks of the clock and of Ctrl-C
MAX_BATCH_GROWTH = 16
MIN_MEASURED_SECONDS = 1e-6
STOP_DESCRIPTIONS = {"steps": "its step limit", "time": "its time limit", "interrupt": "Ctrl-C"}


class Interrupted(KeyboardInterrupt):
    """Raised when Ctrl-C has ended a search.

    It is a `KeyboardInterrupt`, so a caller that does not handle it stops as on any Ctrl-C.

    Parameters
    ----------
    model : Model
        The best model that the search had found. It is also the attribute `model`.
    """

    def __init__(self, model: Model) -> None:
        super().__init__()
        self.model = model


@contextmanager
def keep_first_model_on_interrupt(models: Sequence[Model]) -> Iterator[None]:
    """Make an `Interrupted` raised in the block carry `models[0]`, if there is one by then."""
    try:
        yield
    except Interrupted as interruption:
        if models:
            interruption.model = models[0]
        raise


class Budget:
    """A context manager that limits a search by steps, by time and by Ctrl-C.

    Within the block, the first Ctrl-C only asks the search to stop. A second one raises
    `KeyboardInterrupt` as usual. The learner ends the block with `finalize_model`.

    Parameters
    ----------
    label : str
        The label of the progress bar. An empty string reports no progress between steps.
    steps : int
        The maximum number of steps. The learner defines what a step is.
    seconds : float or None
        The time limit. It starts after the first step, which may include compilation.

    Attributes
    ----------
    max_steps : int
        The value of `steps`.
    completed_steps : int
        The number of steps taken so far.
    expected_steps : int
        The total of the progress bar. Set it if the search should end well before `max_steps`.
    stop_reason : {"steps", "time", "interrupt"} or None
        Why the budget has refused work, once it has.

    Examples
    --------
    >>> with dtframe.Budget("Search", steps=100) as budget:
    ...     for step_count in budget.iterate_batches(250):
    ...         pass  # take `step_count` steps
    >>> budget.completed_steps, budget.stop_reason
    (100, 'steps')
    """

    def __init__(self, label: str, steps: int, seconds: float | None = None) -> None:
        self.label = label
        self.max_steps = steps
        self.completed_steps = 0
        self.expected_steps = steps
        self.stop_reason: StopReason | None = None
        self._time_limit = seconds
        self._deadline: float | None = None
        self._is_interrupted = False
        self._batch_size = 1
        self._previous_handler: Any = None

    def __enter__(self) -> Self:
        if threading.current_thread() is threading.main_thread():
            self._previous_handler = signal.getsignal(signal.SIGINT)
        if callable(self._previous_handler):
            signal.signal(signal.SIGINT, self._handle_interrupt)
        return self

    def __exit__(self, *_exception_info: object) -> None:
        self._restore_handler()

    def iterate_batches(
        self, steps: int | None = None, max_batch_size: int = sys.maxsize
    ) -> Iterator[int]:
        """Yield numbers of steps to take, until `steps` are taken or the budget runs out.

        Batch sizes adapt to the clock, so no result may depend on them.

        Parameters
        ----------
        steps : int or None
            The number of steps to take in this loop. None is `max_steps`.
        max_batch_size : int
            The maximum number of steps in a batch.

        Yields
        ------
        int
            The number of steps that the loop body must take.
        """
        remaining_steps = self.max_steps if steps is None else steps
        while remaining_steps and not self._is_exhausted():
            available_steps = self.max_steps - self.completed_steps
            step_count = min(remaining_steps, max_batch_size, self._batch_size, available_steps)
            start_time = time.perf_counter()
            yield step_count
            seconds = max(time.perf_counter() - start_time, MIN_MEASURED_SECONDS)
            ideal_size = int(step_count * BATCH_SECONDS / seconds)
            self._batch_size = max(1, min(ideal_size, MAX_BATCH_GROWTH * self._batch_size))
            remaining_steps -= step_count
            self._count_steps(step_count)

    def take_step(self) -> bool:
        """Count one step, for a search that is not a simple loop.

        Returns
        -------
        bool
            False if the budget has run out, so that the step must not be taken.
        """
        if self._is_exhausted():
            return False
        self._count_steps(1)
        return True

    def should_stop(self) -> bool:
        """Check the time limit and Ctrl-C during work that does not count as steps.

        Call it only while work remains, because a true result marks the search as stopped early.

        Returns
        -------
        bool
            Whether the search must stop.
        """
        if self._is_interrupted:
            self.stop_reason = "interrupt"
        elif self._deadline is not None and time.perf_counter() > self._deadline:
            self.stop_reason = self.stop_reason or "time"
        return self.stop_reason is not None

    def finalize_model[M: Model](self, model: M, summary: str, **report: Any) -> M:
        """Record the outcome of the search in the model's report.

        Parameters
        ----------
        model : Model
            The best model found.
        summary : str
            A sentence about the search, which the model's text shows.
        **report
            Further JSON-compatible entries for `model.report`.

        Returns
        -------
        Model
            A copy whose report also has "summary", "steps" and "stopped" (the stop reason).

        Raises
        ------
        Interrupted
            With that copy, if Ctrl-C was pressed.
        """
        stop_reason = "interrupt" if self._is_interrupted else self.stop_reason
        if stop_reason:
            cause = STOP_DESCRIPTIONS[stop_reason]
            summary += f" Stopped by {cause} after {self.completed_steps:,} steps."
        report |= {"summary": summary, "steps": self.completed_steps, "stopped": stop_reason}
        model = replace(model, report={**model.report, **report})  # type: ignore[type-var]
        report_progress(self.label, self._progress_total, self._progress_total)
        if self._is_interrupted:
            raise Interrupted(model)
        return model

    @property
    def _progress_total(self) -> int:
        return max(1, min(self.expected_steps, self.max_steps))

    def _count_steps(self, step_count: int) -> None:
        self.completed_steps += step_count
        if self._deadline is None and self._time_limit is not None:
            self._deadline = time.perf_counter() + self._time_limit
        if self.label:
            total = max(self._progress_total, self.completed_steps + 1)
            report_progress(self.label, self.completed_steps, total)

    def _is_exhausted(self) -> bool:
        if self.completed_steps >= self.max_steps:
            self.stop_reason = self.stop_reason or "steps"
        return self.should_stop()

    def _handle_interrupt(self, *_signal_info: object) -> None:
        self._is_interrupted = True
        self._restore_handler()

    def _restore_handler(self) -> None:
        if callable(self._previous_handler):
            signal.signal(signal.SIGINT, self._previous_handler)
