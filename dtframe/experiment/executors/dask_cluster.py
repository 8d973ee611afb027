"""Executing jobs on a Dask cluster whose workers have dtframe but none of the client's files."""

import logging
import pickle
import threading
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import replace
from functools import cache
from importlib.util import find_spec
from itertools import islice

lazy import dask
lazy import distributed

from dtframe.dependencies import DependencyScanner
from dtframe.errors import UserError
from dtframe.evaluation.prepared_dataset import PreparedDataset
from dtframe.experiment.executors.workers import (
    QUEUED_JOBS_PER_WORKER,
    get_drop_in_packages,
    load_drop_in_packages,
    select_sorted_datasets,
)
from dtframe.experiment.job import FinishedBatches, Job, JobFailure, JobOutcome
from dtframe.experiment.job_runner import try_run_job
from dtframe.experiment.provenance import Provenance
from dtframe.plugin.drop_ins import DropInPackage
from dtframe.plugin.registry import get_registry
from dtframe.progress import report_progress
from dtframe.version import __version__

# Datasets are sent inside tasks, so a large task graph is expected.
DASK_CONFIG = {"distributed.admin.large-graph-warning-threshold": "1 TB"}
CONNECT_TIMEOUT_SECONDS = 10
POLL_SECONDS = 2
FINGERPRINT_SUFFIX_LENGTH = 12

_registry_lock = threading.Lock()  # a worker's threads share a registry, so jobs run one at a time


@contextmanager
def execute_on_cluster(
    jobs: Sequence[Job], datasets: Mapping[str, PreparedDataset], address: str
) -> Iterator[FinishedBatches]:
    """Execute the jobs on the workers of the Dask scheduler at `address`."""
    if find_spec("distributed") is None:
        raise UserError("A scheduler needs Dask. Install dtframe with its extra [dask].")
    client_class = distributed.Client  # imported first, because the import resets the log level
    logging.getLogger("distributed").setLevel(logging.CRITICAL)
    with dask.config.set(DASK_CONFIG):
        try:
            client = client_class(address, timeout=CONNECT_TIMEOUT_SECONDS)
        except (OSError, ValueError) as error:
            raise UserError(
                f"No Dask scheduler responds at {address}: {error}. Start one with "
                "`dask scheduler`."
            ) from None
        with client:
            yield _iterate_batches(client, jobs, datasets)


def _iterate_batches(
    client: distributed.Client, jobs: Sequence[Job], datasets: Mapping[str, PreparedDataset]
) -> FinishedBatches:
    # A task's result, unlike scattered data, is recomputed if the worker that holds it dies.
    dataset_futures = {
        key: client.submit(pickle.loads, pickle.dumps(prepared_dataset), pure=False)
        for key, prepared_dataset in select_sorted_datasets(jobs, datasets).items()
    }
    packages = get_drop_in_packages()
    pending_jobs = iter(jobs)
    submitted_jobs: dict[distributed.Future, Job] = {}
    while True:
        if client.status != "running":
            raise UserError("The connection to the Dask scheduler was lost.")
        worker_count = len(client.nthreads())
        free_slot_count = QUEUED_JOBS_PER_WORKER * max(worker_count, 1) - len(submitted_jobs)
        for job in islice(pending_jobs, max(0, free_slot_count)):
            dataset_future = dataset_futures[job.dataset_key]
            future = client.submit(
                _run_in_worker, job, dataset_future, packages, __version__, pure=False
            )
            submitted_jobs[future] = job
        if not submitted_jobs:
            return
        if worker_count == 0:
            report_progress("Waiting for a Dask worker", 0, 0)
        batch = []
        for future in _wait_for_any(list(submitted_jobs)):
            job = submitted_jobs.pop(future)
            batch.append((job, _get_outcome(job, future)))
        yield batch


def _wait_for_any(futures: list[distributed.Future]) -> set[distributed.Future]:
    """Return the futures that are done. There are none if `POLL_SECONDS` pass first."""
    try:
        return distributed.wait(futures, timeout=POLL_SECONDS, return_when="FIRST_COMPLETED").done
    except TimeoutError:
        return set()


def _get_outcome(job: Job, future: distributed.Future) -> JobOutcome:
    try:
        return future.result()
    except distributed.KilledWorker:
        return JobFailure(job.name, "Every worker that ran it died.")
    except Exception as error:
        return JobFailure(job.name, f"The cluster could not run it: {error!r}")


def _run_in_worker(
    job: Job, prepared_dataset: PreparedDataset, packages: list[DropInPackage], client_version: str
) -> JobOutcome:
    if client_version != __version__:
        reason = f"A worker has dtframe {__version__}. Install {client_version} there."
        return JobFailure(job.name, reason)
    with _registry_lock:
        load_drop_in_packages(packages)
        try:
            job = _verify_provenance(job)
        except UserError as error:
            return JobFailure.from_error(job.name, error)
        return try_run_job(job, prepared_dataset, distributed.get_worker().state.nthreads)


def _verify_provenance(job: Job) -> Job:
    """Refuse a job if this worker's code or files differ from the client's.

    Other library versions are allowed, but they change the fingerprint, so that `resume` does not
    mistake the result for one from the client's environment.
    """
    scanner = _get_worker_scanner()
    scanner.scan(get_registry().entry_module_names)  # read each package when it is first imported
    provenance = Provenance.from_components(job.selection.components, scanner)
    for description, digest in job.provenance.input_digests.items():
        if provenance.input_digests.get(description) != digest:
            raise UserError(
                f"A worker differs from this machine in {description}. "
                "Give it the same files, and restart it."
            )
    if provenance.digest == job.provenance.digest:
        return job
    suffix = provenance.digest[:FINGERPRINT_SUFFIX_LENGTH]
    return replace(job, fingerprint=f"{job.fingerprint}-{suffix}")


@cache
def _get_worker_scanner() -> DependencyScanner:
    """Return one scanner per process: its digests must describe the modules as they were loaded."""
    return DependencyScanner()
