"""The loop that builds trees level by level, for searched and for given splits alike."""

from collections.abc import Callable

from dtframe.engine import tuning
from dtframe.engine.pending_level import PendingLevel
from dtframe.engine.threads import SubtreeScheduler
from dtframe.engine.tree_builder import TreeBuilder
from dtframe.progress import report_progress

# Adds a level to the builder, splits some of its nodes, and returns their children if it has any.
type LevelFunction = Callable[[PendingLevel, TreeBuilder], PendingLevel | None]


def run_level_loop(
    pending: PendingLevel | None,
    builder: TreeBuilder,
    process_level: LevelFunction,
    scheduler: SubtreeScheduler | None = None,
    reports_progress: bool = False,
) -> None:
    """Apply `process_level` to `pending` and to each following level.

    With a `scheduler`, half of a large level moves to another thread whenever one is idle, and runs
    this loop there. The caller should keep no reference to `pending`, so that it can be freed.
    """
    max_row_count = 0
    while pending is not None:
        row_count = len(pending.partition)
        max_row_count = max(max_row_count, row_count)
        if reports_progress and max_row_count * builder.column_count > tuning.MIN_CELLS_TO_REPORT:
            report_progress("Rows in leaves", max_row_count - row_count, max_row_count)
        if scheduler is not None:
            if scheduler.is_cancelled:
                return
            if row_count * builder.column_count >= tuning.MIN_CELLS_TO_FORK:
                pending = _fork_half(pending, builder, process_level, scheduler)
        pending = process_level(pending, builder)


def _fork_half(
    pending: PendingLevel,
    builder: TreeBuilder,
    process_level: LevelFunction,
    scheduler: SubtreeScheduler,
) -> PendingLevel:
    """Submit the second half of `pending` to an idle thread if possible, and return the rest."""
    if not scheduler.reserve_thread():
        return pending
    first_half, *other_halves = pending.bisect()
    if not other_halves:
        scheduler.release_thread()
        return pending
    fork = builder.fork()
    # The executor holds the task until it ends. Popping the level lets the loop free it earlier.
    scheduler.submit(lambda: run_level_loop(other_halves.pop(), fork, process_level, scheduler))
    return first_half
