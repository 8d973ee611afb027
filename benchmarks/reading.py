"""Reading a clean CSV, against `pandas.read_csv`; the target is at most 1.5 times its time.

dtframe's time covers all of `load`: detection, types, and encoding as one matrix of numbers. The
hash that a run logs is computed later and is not part of it. Both sides use all cores.
"""

import os
import tempfile
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.csv
from timing import BenchmarkRow, measure_seconds, run_cases

from dtframe.data.dataset import load
from dtframe.data.source import Source

ROW_COUNT = 1_000_000
COLUMN_COUNT = 20
CATEGORIES = pa.array(["north", "south", "east", "west", "center", "abroad"])


def draw_short_floats(rng):
    return rng.normal(size=ROW_COUNT).round(4)


def draw_long_floats(rng):
    return rng.normal(size=ROW_COUNT)


def draw_integers(rng):
    return rng.integers(0, 100, ROW_COUNT)


def draw_categories(rng):
    return CATEGORIES.take(rng.integers(0, len(CATEGORIES), ROW_COUNT))


def draw_incomplete_floats(rng):
    values = rng.uniform(0, 5000, ROW_COUNT).round(2)
    return pa.array(values, mask=rng.random(ROW_COUNT) < 0.05)


COLUMN_GENERATORS = {
    "short floats": [draw_short_floats],
    "long floats": [draw_long_floats],
    "integers": [draw_integers],
    "mixed": [draw_short_floats, draw_integers, draw_categories, draw_incomplete_floats],
}


def write_table(path, generators):
    rng = np.random.default_rng(0)
    columns = {f"c{i}": generators[i % len(generators)](rng) for i in range(COLUMN_COUNT)}
    table = pa.table({**columns, "label": rng.integers(0, 2, ROW_COUNT)})
    pyarrow.csv.write_csv(table, path, pyarrow.csv.WriteOptions(quoting_style="none"))


def benchmark_reading():
    pa.set_cpu_count(os.process_cpu_count())  # Unlike pandas, Arrow obeys `OMP_NUM_THREADS`.
    with tempfile.TemporaryDirectory() as directory:
        path = str(Path(directory, "table.csv"))
        for workload, generators in COLUMN_GENERATORS.items():
            write_table(path, generators)
            seconds = measure_seconds(load, Source(path=path))
            peer_seconds = measure_seconds(pd.read_csv, path)
            yield BenchmarkRow(workload, "pandas.read_csv", seconds, peer_seconds, 1 / 1.5)


if __name__ == "__main__":
    run_cases(benchmark_reading)
