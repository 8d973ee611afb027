"""Progress reports from long computations. Nothing is shown unless a listener is set."""

from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager
from contextvars import ContextVar

type ProgressListener = Callable[[str, float, float], None]  # label, done, total
_listener: ContextVar[ProgressListener | None] = ContextVar("listener", default=None)


@contextmanager
def use_progress_listener(listener: ProgressListener | None) -> Iterator[None]:
    with _listener.set(listener):
        yield


def report_stage(name: str, done: int, total: int) -> AbstractContextManager[None]:
    """Report the start of stage `done + 1` of `total`. Reports in the block extend its label."""
    listener = _listener.get()
    if listener is None:
        return use_progress_listener(None)
    stage_label = f"{name} {done + 1} of {total}"

    def report_detail(label: str, detail_done: float, detail_total: float) -> None:
        percentage = f" {detail_done / detail_total:.0%}" if detail_total else ""
        listener(f"{stage_label} ({label.lower()}{percentage})", done, total)

    listener(stage_label, done, total)
    return use_progress_listener(report_detail)


def report_progress(label: str, done: float, total: float) -> None:
    """Update the progress bar of `dtframe run`. It has no effect when no bar is shown.

    Parameters
    ----------
    label : str
        What is counted, such as "Trees".
    done : float
        The amount that is complete.
    total : float
        The amount in all.
    """
    if listener := _listener.get():
        listener(label, done, total)
