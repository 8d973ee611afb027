"""Timing a criterion against the default criterion."""

import time

from dtframe.plugin.component import Component
from dtframe.plugin.resolution import resolve
from dtframe.tabular.table import Table
from dtframe.testing.edge_case_tables import make_timing_table
from dtframe.training.trainer import Trainer

ROW_COUNTS = (300, 3_000, 30_000)
MAX_DEPTH = 8
SLOW_SECONDS = 0.15  # a criterion that takes longer is not timed on a larger table
MIN_REPEATS = 2
MAX_REPEATS = 4


def describe_speed(criterion: Component) -> str:
    """Grow a tree with `criterion` and with the default, and compare the durations."""
    task = criterion.spec.tasks[0]
    for row_count in ROW_COUNTS:
        table = make_timing_table(task, row_count)
        seconds = _time_growth(table, criterion)
        if seconds > SLOW_SECONDS:
            break
    baseline = resolve(task).criterion
    baseline_seconds = _time_growth(table, baseline)
    return (
        f"{seconds / baseline_seconds:.1f} times {baseline.name}'s time: {seconds * 1000:.0f} ms "
        f"against {baseline_seconds * 1000:.0f} ms, to depth {MAX_DEPTH} on {row_count:,} rows x "
        f"{len(table.schema.columns)} columns"
    )


def _time_growth(table: Table, criterion: Component) -> float:
    """Return the shortest of several durations, in seconds."""
    components = resolve(
        table.schema.target.task,
        criterion=criterion.to_config(),
        stopping={"max_depth": MAX_DEPTH},
    )
    durations: list[float] = []
    while len(durations) < MAX_REPEATS:
        start_time = time.perf_counter()
        Trainer(table, components).grow([table.make_sample()])
        durations.append(time.perf_counter() - start_time)
        if len(durations) >= MIN_REPEATS and sum(durations) >= MIN_REPEATS * SLOW_SECONDS:
            break
    return min(durations)
