"""Executing jobs on this machine's cores."""

import gc
import multiprocessing
import os
import pickle
import signal
import sys
import threading
from collections import deque
from collections.abc import Iterator, Mapping, Sequence
from concurrent.futures import FIRST_COMPLETED, Future, ProcessPoolExecutor, wait
from concurrent.futures.process import BrokenProcessPool
from contextlib import closing, contextmanager
from multiprocessing.connection import Connection

from dtframe.experiment.executors.workers import (
    QUEUED_JOBS_PER_WORKER,
    get_drop_in_packages,
    load_drop_in_packages,
    select_sorted_datasets,
)

# Lazy, so that a worker reads its arguments at once and the parent does not wait for its imports.
lazy from dtframe.evaluation.prepared_dataset import PreparedDataset
lazy from dtframe.experiment.job import FinishedBatches, FinishedJob, Job, JobFailure, JobOutcome
lazy from dtframe.experiment.job_runner import try_run_job

POLL_SECONDS = 0.5  # a wait without a timeout misses Ctrl-C once Polars has installed its handler
# An estimate of a worker's memory: a fixed amount, plus a multiple of the table's size.
WORKER_BASE_BYTES = 300_000_000
WORKER_TABLE_COPIES = 8

_worker_datasets: Mapping[str, PreparedDataset] = {}  # set only in a worker process


@contextmanager
def execute_locally(
    jobs: Sequence[Job], datasets: Mapping[str, PreparedDataset], core_count: int
) -> Iterator[FinishedBatches]:
    """Execute the jobs in worker processes or, if only one would be used, in this process."""
    worker_count = min(core_count, len(jobs), _get_memory_worker_limit(datasets))
    if worker_count < 2:
        yield ([(job, try_run_job(job, datasets[job.dataset_key], core_count))] for job in jobs)
        return
    datasets = select_sorted_datasets(jobs, datasets)
    threads_per_worker = core_count // worker_count
    with closing(WorkerPool(jobs, datasets, worker_count, threads_per_worker)) as pool:
        yield pool.iterate_batches()


class WorkerPool:
    """Worker processes that exit with their parent. A crash fails only the job that caused it."""

    def __init__(
        self,
        jobs: Sequence[Job],
        datasets: Mapping[str, PreparedDataset],
        worker_count: int,
        threads_per_worker: int,
    ) -> None:
        self._pending_jobs = deque(jobs)
        self._submitted_jobs: dict[Future[JobOutcome], Job] = {}
        self._datasets = datasets
        self._worker_count = worker_count
        self._threads_per_worker = threads_per_worker
        # NumPy and Arrow start threads, and a forked copy of a multi-threaded process may deadlock.
        context = multiprocessing.get_context("spawn")
        worker_pipe, self._parent_pipe = context.Pipe(duplex=False)
        pickled_inputs = pickle.dumps((datasets, get_drop_in_packages()))
        self._executor = ProcessPoolExecutor(
            max_workers=worker_count,
            mp_context=context,
            initializer=_initialize_worker,
            initargs=(pickled_inputs, worker_pipe, gc.get_threshold()),
        )
        self._submit_jobs()

    def iterate_batches(self) -> FinishedBatches:
        try:
            while self._submitted_jobs:
                done = wait(self._submitted_jobs, POLL_SECONDS, return_when=FIRST_COMPLETED).done
                yield self._pop_finished_jobs(done)
                for future in done:
                    future.result()  # raises if the pool is broken
                self._submit_jobs()
        except BrokenProcessPool:
            yield from self._recover_from_crash()

    def close(self) -> None:
        self._parent_pipe.close()
        self._executor.shutdown(cancel_futures=True)

    def _submit_jobs(self) -> None:
        max_submitted_count = QUEUED_JOBS_PER_WORKER * self._worker_count
        while self._pending_jobs and len(self._submitted_jobs) < max_submitted_count:
            # The job is dequeued afterward, because a broken pool raises here.
            job = self._pending_jobs[0]
            future = self._executor.submit(_run_in_worker, job, self._threads_per_worker)
            self._submitted_jobs[future] = self._pending_jobs.popleft()

    def _pop_finished_jobs(self, done: set[Future[JobOutcome]]) -> list[FinishedJob]:
        """Remove the jobs that have an outcome. Those that a crash interrupted remain."""
        futures = [
            future for future in self._submitted_jobs if future in done and not future.exception()
        ]
        return [(self._submitted_jobs.pop(future), future.result()) for future in futures]

    def _recover_from_crash(self) -> FinishedBatches:
        """Retry alone each job that may have been running, then continue with the others."""
        self.close()
        unfinished_jobs = [*self._submitted_jobs.values(), *self._pending_jobs]
        if self._worker_count == 1 and len(unfinished_jobs) == 1:
            (job,) = unfinished_jobs
            reason = "Its process died: it ran out of memory, or a plugin crashed Python."
            yield [(job, JobFailure(job.name, reason))]
            return
        interrupted_jobs = unfinished_jobs[: self._worker_count]
        remaining_jobs = unfinished_jobs[self._worker_count :]
        for job in interrupted_jobs:
            yield from self._execute_in_new_pool([job])
        if remaining_jobs:
            yield from self._execute_in_new_pool(remaining_jobs)

    def _execute_in_new_pool(self, jobs: Sequence[Job]) -> FinishedBatches:
        worker_count = min(self._worker_count, len(jobs))
        pool = WorkerPool(jobs, self._datasets, worker_count, self._threads_per_worker)
        with closing(pool):
            yield from pool.iterate_batches()


def _get_memory_worker_limit(datasets: Mapping[str, PreparedDataset]) -> int:
    """Return the number of workers that can fit the largest table in half of the memory."""
    if not hasattr(os, "sysconf"):
        return sys.maxsize
    table_sizes = [prepared.dataset.table.values.nbytes for prepared in datasets.values()]
    worker_bytes = WORKER_BASE_BYTES + WORKER_TABLE_COPIES * max(table_sizes, default=0)
    memory_bytes = os.sysconf("SC_PAGE_SIZE") * os.sysconf("SC_PHYS_PAGES")
    return memory_bytes // 2 // worker_bytes


def _initialize_worker(
    pickled_inputs: bytes, pipe: Connection, gc_threshold: tuple[int, int, int]
) -> None:
    global _worker_datasets
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # the parent handles Ctrl-C
    gc.set_threshold(*gc_threshold)
    threading.Thread(target=_exit_with_parent, args=(pipe,), daemon=True).start()
    _worker_datasets, drop_in_packages = pickle.loads(pickled_inputs)
    load_drop_in_packages(drop_in_packages)


def _exit_with_parent(pipe: Connection) -> None:
    try:
        pipe.recv()  # nothing is ever sent: this raises when the parent closes its end, or dies
    finally:
        os._exit(0)


def _run_in_worker(job: Job, thread_count: int) -> JobOutcome:
    return try_run_job(job, _worker_datasets[job.dataset_key], thread_count)
