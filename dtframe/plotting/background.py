"""Rendering plots as SVG in a separate process.

Importing matplotlib takes half a second, and a plot takes ten milliseconds or more. A run
overlaps both with its other work: one process imports matplotlib while MLflow is imported, and
draws while results are logged.
"""

import atexit
import gc
import multiprocessing
import os
import pickle
import signal
import threading
from collections.abc import Mapping
from concurrent.futures import BrokenExecutor, Future
from contextlib import suppress
from functools import cache, lru_cache, partial
lazy from concurrent.futures import ProcessPoolExecutor

lazy from matplotlib import style
lazy from matplotlib.axes import Axes

lazy from dtframe.plotting.axes import PlotAxes
lazy from dtframe.plotting.classification import plot_confusion_matrix, plot_roc_curves
lazy from dtframe.plotting.figure import finish_axes, prepare_axes, render_figure
lazy from dtframe.plotting.importances import plot_importances
lazy from dtframe.plotting.pruning import plot_pruning_curve
lazy from dtframe.plotting.regression import plot_predictions

type PlotTask = partial[Axes]  # a plot function with all arguments but `ax`; must be picklable

_CACHED_PLOT_COUNT = 64
_POLL_SECONDS = 0.5  # an untimed wait misses Ctrl-C once Polars has installed its signal handler

_executor: ProcessPoolExecutor | None = None


class PendingPlots:
    """Plots that the render process may still be drawing."""

    def __init__(self, tasks: Mapping[str, PlotTask], future: Future[dict[str, str]] | None):
        self._tasks = tasks
        self._future = future

    def result(self) -> dict[str, str]:
        """Return each task's SVG text by its key. Without a render process, draw them now."""
        with suppress(BrokenExecutor):
            while self._future is not None:
                with suppress(TimeoutError):
                    return self._future.result(_POLL_SECONDS)
        return render_plots(self._tasks)


def start_render_process() -> None:
    """Start the render process, unless it is running or there is only one core.

    It ends with this process. As `multiprocessing` requires, the main module must be importable.
    """
    global _executor
    if _executor is None and (os.process_cpu_count() or 1) > 1:
        # NumPy and Arrow start threads, and a fork of a multi-threaded process may deadlock.
        context = multiprocessing.get_context("spawn")
        _executor = ProcessPoolExecutor(1, context, initializer=_initialize_process)
        _executor.submit(_warm_up)


def submit_plots(tasks: Mapping[str, PlotTask]) -> PendingPlots:
    """Queue `tasks` in the render process, if there is one, and return at once."""
    future = None
    if _executor is not None and tasks:
        with suppress(BrokenExecutor):
            future = _executor.submit(render_plots, dict(tasks))
    return PendingPlots(tasks, future)


def render_plots(tasks: Mapping[str, PlotTask]) -> dict[str, str]:
    """Return each task's SVG text by its key, regardless of the user's matplotlibrc."""
    if not tasks:
        return {}
    with style.context("default"):
        return {key: _render_pickled_task(pickle.dumps(task)) for key, task in tasks.items()}


@lru_cache(_CACHED_PLOT_COUNT)  # the variants of a sweep often give the same tree
def _render_pickled_task(pickled_task: bytes) -> str:
    task = pickle.loads(pickled_task)
    ax = _get_reusable_axes().get(task.func)
    if ax is not None:
        ax.remove_artists()
    return render_figure(task(ax=ax), "svg").decode()


@cache
def _get_reusable_axes() -> dict[object, PlotAxes]:
    """Return an `Axes` for each plot of a run, which halves the time of all but its first use.

    Whatever property of the `Axes` one of these functions sets, it sets on every call.
    """
    plot_functions = [
        plot_confusion_matrix,
        plot_importances,
        plot_predictions,
        plot_pruning_curve,
        plot_roc_curves,
    ]
    return {function: PlotAxes.from_new_figure() for function in plot_functions}


def _initialize_process() -> None:
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # the parent handles Ctrl-C
    threading.Thread(target=_exit_with_parent, daemon=True).start()
    atexit.register(os._exit, 0)  # the parent would wait for the interpreter's teardown


def _exit_with_parent() -> None:
    parent = multiprocessing.parent_process()
    assert parent is not None
    parent.join()
    os._exit(0)


def _warm_up() -> None:
    """Import matplotlib, create the figures and load the fonts before the first task arrives."""
    gc.disable()  # imports create many objects and little garbage
    try:
        render_plots({"": partial(_plot_nothing)})
    finally:
        gc.freeze()
        gc.enable()


def _plot_nothing(*, ax: Axes | None = None) -> Axes:
    ax = prepare_axes(ax, 50, 50)
    finish_axes(ax, "title")
    return ax
