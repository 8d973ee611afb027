"""Whole commands, start-up included, against `hand_written_run.py`.

The sweeps use the peer's table and settings, with dtframe's pruning on top, and all cores. The
store is made before the clock starts.
"""

import os
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

from sklearn.datasets import load_breast_cancer
from timing import BenchmarkRow, run_cases

from dtframe.tracking.store import TrackingStore

PEER_COMMAND = [sys.executable, str(Path(__file__).resolve().with_name("hand_written_run.py"))]
DTFRAME_COMMAND = [sys.executable, "-m", "dtframe.cli"]
RUN_COMMAND = [*DTFRAME_COMMAND, "run"]
CRITERION_SWEEP = ["-m", "criterion=gini,entropy"]
SWEEP_COMMAND = [
    *RUN_COMMAND,
    *CRITERION_SWEEP,
    "data.path=cancer.csv",
    "stopping.max_depth=range(1,11)",
]
PEER_SWEEP_COMMAND = [*PEER_COMMAND, *CRITERION_SWEEP, "max_depth=range(1,11)"]
MAXRSS_UNITS_PER_MEGABYTE = 2**20 if sys.platform == "darwin" else 2**10


class Usage(NamedTuple):
    seconds: float
    megabytes: float  # the peak memory of the command's largest process


def measure_command(
    command: list[str], repeats: int = 1, expected_exit_code: int = 0, **environment: str
) -> Usage:
    """Return the resource usage of the fastest of `repeats` runs."""
    usages = []
    for _ in range(repeats):
        start_time = time.perf_counter()
        process = subprocess.Popen(
            command,
            stdout=subprocess.DEVNULL,
            stderr=subprocess.DEVNULL,
            env=os.environ | environment,
        )
        _, status, resource_usage = os.wait4(process.pid, 0)
        seconds = time.perf_counter() - start_time
        assert os.waitstatus_to_exitcode(status) == expected_exit_code, command
        usages.append(Usage(seconds, resource_usage.ru_maxrss / MAXRSS_UNITS_PER_MEGABYTE))
    return min(usages)


def benchmark_default() -> Iterator[BenchmarkRow]:
    seconds = measure_command(RUN_COMMAND, repeats=3).seconds
    peer_seconds = measure_command(PEER_COMMAND, repeats=2, MPLBACKEND="Agg").seconds
    yield BenchmarkRow("the default run", "a hand-written script", seconds, peer_seconds, 1)
    cold_seconds = measure_command(RUN_COMMAND, NUMBA_CACHE_DIR=os.path.abspath("cache")).seconds
    yield BenchmarkRow("compiling, in the first run", "the limit", cold_seconds - seconds, 15, 1)


def benchmark_startup() -> Iterator[BenchmarkRow]:
    help_usage = measure_command([*DTFRAME_COMMAND, "--help"], repeats=3)
    yield BenchmarkRow("`dtframe --help`", "the limit", help_usage.seconds, 1, 1)
    typo_usage = measure_command([*RUN_COMMAND, "criterion=ginni"], repeats=3, expected_exit_code=1)
    yield BenchmarkRow("a mistyped name", "the limit", typo_usage.seconds, 1, 1)


def benchmark_sweeps() -> Iterator[BenchmarkRow]:
    usage = measure_command(SWEEP_COMMAND, repeats=2)
    peer_seconds = measure_command(PEER_SWEEP_COMMAND, MPLBACKEND="Agg").seconds
    yield BenchmarkRow(
        "a sweep of 20 runs", "a hand-written script", usage.seconds, peer_seconds, 2
    )
    long_usage = measure_command([*SWEEP_COMMAND, "stopping.min_samples_leaf=range(1,26)"])
    peer = "a sweep of 20"
    yield BenchmarkRow(
        "a sweep of 500, per run", peer, long_usage.seconds / 500, usage.seconds / 20, 1
    )
    yield BenchmarkRow(
        "a sweep of 500, peak memory", peer, long_usage.megabytes, usage.megabytes, 0.9, "MB"
    )


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as directory:
        os.chdir(directory)
        os.environ["MLFLOW_TRACKING_URI"] = "sqlite:///mlflow.db"
        TrackingStore().get_or_create_experiment("trees")
        load_breast_cancer(as_frame=True).frame.to_csv("cancer.csv", index=False)
        run_cases(benchmark_default, benchmark_startup, benchmark_sweeps)
