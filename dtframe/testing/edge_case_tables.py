"""Generated tables on which components are checked and timed."""

from collections.abc import Iterator
from functools import cache

import numpy as np

from dtframe.tabular.schema import Column, Schema, Target, Task
from dtframe.tabular.table import Table

ROW_COUNT = 48
COLUMNS = (
    Column("continuous"),
    Column("tied"),
    Column("constant"),
    Column("color", "categorical", ("blue", "green", "gray", "rare", "unseen")),
    Column("grade", "ordered", ("low", "middle", "high")),
)
NUMERIC_COLUMN_COUNT = 3
RARE_CATEGORY = 3
MISSING_RATE = 0.15
TIMING_COLUMN_COUNT = 10


class _PlaceholderSideColumns(dict[str, np.ndarray]):
    """Returns the same column of zeros and ones for every name."""

    def __init__(self, row_count: int = 0) -> None:
        self._column = np.random.default_rng(2).integers(2, size=row_count)

    def __contains__(self, name: object) -> bool:
        return True

    def __missing__(self, name: str) -> np.ndarray:
        return self._column


def make_edge_case_tables(task: Task) -> Iterator[tuple[str, Table]]:
    """Yield small named tables with ties, missing values, weights and rare categories."""
    rng = np.random.default_rng(0)
    continuous = rng.normal(size=ROW_COUNT)
    tied = rng.integers(4, size=ROW_COUNT)
    constant = np.full(ROW_COUNT, 5.0)
    color = np.append(rng.integers(RARE_CATEGORY, size=ROW_COUNT - 1), RARE_CATEGORY)
    grade = rng.integers(3, size=ROW_COUNT)
    values = np.column_stack([continuous, tied, constant, color, grade])
    signal = continuous + (color == 1) + rng.normal(size=ROW_COUNT) / 2

    weights = rng.choice([0, 0.5, 1, 1, 3], ROW_COUNT)
    incomplete_values = np.where(rng.random(values.shape) < MISSING_RATE, np.nan, values)
    # The constant column is informative only through its missing values.
    incomplete_values[signal > 0, COLUMNS.index(Column("constant"))] = np.nan

    if task == "classification":
        target = Target(classes=("no", "yes"))
        y = (signal > 0).astype(np.int32)
        coarse_target = Target(classes=("a", "b", "c", "d"))  # "d" has no rows
        coarse_y = np.digitize(signal, [0, 1]).astype(np.int32)
    else:
        target = Target()
        y = np.exp(signal / 2)[:, None]
        coarse_target = target
        coarse_y = np.round(y)

    numeric_values = values[:, :NUMERIC_COLUMN_COUNT]
    yield "numeric columns", _make_table(target, numeric_values, y)
    yield "mixed columns", _make_table(target, values, y)
    incomplete_table = _make_table(coarse_target, incomplete_values, coarse_y, weights)
    yield "missing values and weights", incomplete_table
    extreme_rows = np.argsort(signal)[[0, 1, -1]]
    yield "three rows", _make_table(target, numeric_values[extreme_rows], y[extreme_rows])


@cache
def make_timing_table(task: Task, row_count: int) -> Table:
    """Return a table of numeric columns, three of which are informative."""
    rng = np.random.default_rng(0)
    values = rng.normal(size=(row_count, TIMING_COLUMN_COUNT))
    signal = values[:, 0] + values[:, 1] * values[:, 2] + rng.normal(size=row_count) / 2
    columns = tuple(Column(f"x{index}") for index in range(TIMING_COLUMN_COUNT))
    if task == "classification":
        target = Target(classes=(0, 1))
        y = (signal > 0).astype(np.int32)
    else:
        target = Target()
        y = np.exp(signal / 4)[:, None]
    side_columns = _PlaceholderSideColumns(row_count)
    return Table(Schema(columns, target), values, y, np.ones(row_count), side_columns)


def _make_table(
    target: Target, values: np.ndarray, y: np.ndarray, weights: np.ndarray | None = None
) -> Table:
    """Copy the arrays, so that a component that modifies one table leaves the others intact."""
    row_count, column_count = values.shape
    weights = np.ones(row_count) if weights is None else weights.copy()
    schema = Schema(COLUMNS[:column_count], target)
    return Table(schema, values.copy(), y.copy(), weights, _PlaceholderSideColumns(row_count))
