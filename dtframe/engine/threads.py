"""Threads for the kernels, which release the GIL."""

import os
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from contextvars import copy_context
from itertools import pairwise
from threading import Semaphore
from typing import Self

import numpy as np

from dtframe.engine import tuning
from dtframe.errors import UserError


def resolve_thread_count(n_jobs: int | None) -> int:
    """Interpret `n_jobs` as scikit-learn does: None is 1, -1 is all cores, -2 is all but one."""
    if n_jobs is None:
        return 1
    if not isinstance(n_jobs, int | np.integer) or n_jobs == 0:
        raise UserError(
            f"n_jobs must be a nonzero integer or None, got {n_jobs!r}. Use -1 for all cores."
        )
    if n_jobs > 0:
        return int(n_jobs)
    core_count = os.process_cpu_count() or 1
    return max(1, core_count + 1 + int(n_jobs))


class ThreadPool:
    """Maps functions over items in order; in the calling thread if `thread_count` is 1.

    Each task runs in a copy of the caller's context, which holds NumPy's error state and the
    progress listener. The threads exit when the pool is garbage collected.
    """

    def __init__(self, thread_count: int = 1) -> None:
        self.thread_count = thread_count
        self._executor = ThreadPoolExecutor(thread_count) if thread_count > 1 else None

    def count_useful_threads(self, entry_count: int) -> int:
        """Return the number of threads that work on `entry_count` entries keeps busy."""
        return max(1, min(self.thread_count, entry_count // tuning.MIN_ENTRIES_PER_THREAD))

    def map[T, R](self, function: Callable[[T], R], items: Iterable[T]) -> list[R]:
        """Return `function(item)` for each item."""
        items = list(items)
        if self._executor is None or len(items) < 2:
            return [function(item) for item in items]
        futures = [self._executor.submit(copy_context().run, function, item) for item in items]
        try:
            return [future.result() for future in futures]
        finally:
            for future in futures:
                future.cancel()

    def map_lazily[T, R](self, function: Callable[[T], R], items: Iterable[T]) -> Iterator[R]:
        """Yield `function(item)` for each item, computing only a few results ahead."""
        if self._executor is None:
            yield from map(function, items)
            return
        max_pending = tuning.MAX_PENDING_RESULTS_PER_THREAD * self.thread_count
        pending = deque[Future[R]]()
        try:
            for item in items:
                pending.append(self._executor.submit(copy_context().run, function, item))
                if len(pending) > max_pending:
                    yield pending.popleft().result()
            while pending:
                yield pending.popleft().result()
        finally:
            for future in pending:
                future.cancel()

    def map_ranges(self, function: Callable[[range], None], count: int, entry_count: int) -> None:
        """Split `range(count)` among the useful threads, and call `function` on each part."""
        range_count = min(self.count_useful_threads(entry_count), count)
        if range_count == 1:
            function(range(count))
        elif range_count > 1:
            offsets = [count * index // range_count for index in range(range_count + 1)]
            self.map(function, [range(start, stop) for start, stop in pairwise(offsets)])


class SubtreeScheduler:
    """Moves subtrees to idle threads. Leaving the `with` block waits for all of them.

    The thread that enters the block counts as one of `thread_count`. Tasks poll `is_cancelled`, so
    that an exception or Ctrl-C in one thread ends the others.
    """

    def __init__(self, thread_count: int) -> None:
        self.is_cancelled = False
        self._executor = ThreadPoolExecutor(thread_count)
        self._idle_threads = Semaphore(thread_count - 1)
        self._futures: list[Future[None]] = []

    def __enter__(self) -> Self:
        return self

    def __exit__(self, error_type: type[BaseException] | None, *error_details: object) -> None:
        try:
            if error_type is None:
                self.release_thread()
                for future in self._futures:  # Running tasks append to this list.
                    future.result()
        finally:
            self.is_cancelled = True
            self._executor.shutdown()

    def reserve_thread(self) -> bool:
        """Claim an idle thread if there is one. `submit` or `release_thread` must follow."""
        return not self.is_cancelled and self._idle_threads.acquire(blocking=False)

    def release_thread(self) -> None:
        self._idle_threads.release()

    def submit(self, task: Callable[[], None]) -> None:
        """Run `task` on the thread that `reserve_thread` claimed."""
        self._futures.append(self._executor.submit(copy_context().run, self._run_task, task))

    def _run_task(self, task: Callable[[], None]) -> None:
        try:
            task()
        except BaseException:
            self.is_cancelled = True
            raise
        self.release_thread()
