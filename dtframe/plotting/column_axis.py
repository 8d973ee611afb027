"""An axis that shows the values of a table's column: numbers, dates or categories."""

from datetime import datetime
from math import ceil

import numpy as np
lazy from matplotlib import dates
lazy from matplotlib.axis import Axis

from dtframe.export.formatting import EPOCH, SECONDS_PER_DAY, format_label
from dtframe.plotting.figure import compute_limits, set_category_ticks
from dtframe.tabular.schema import Column

_MAX_CATEGORY_TICKS = 24
_MAX_CATEGORY_LENGTH = 18
# The dates that matplotlib accepts, as seconds since 1970.
_MIN_SECONDS = (datetime(1, 1, 2) - EPOCH).total_seconds()
_MAX_SECONDS = (datetime(9999, 12, 31) - EPOCH).total_seconds()


def compute_column_limits(column: Column, values: np.ndarray) -> tuple[float, float]:
    """Return limits, as encoded values, that enclose `values` or else all categories."""
    if column.categories:
        return -0.5, len(column.categories) - 0.5
    low, high = compute_limits(values)
    if column.kind == "date":
        return max(low, _MIN_SECONDS), min(high, _MAX_SECONDS)
    return low, high


def convert_to_coordinates(column: Column, values: np.ndarray) -> np.ndarray:
    """Convert encoded values to data coordinates, which for dates are matplotlib's days."""
    if column.kind == "date":
        return dates.date2num(EPOCH) + values / SECONDS_PER_DAY
    return values


def set_column_axis(axis: Axis, column: Column, limits: tuple[float, float]) -> None:
    """Give `axis` the ticks of `column`, and `limits`, which are encoded values."""
    if column.categories:
        step = ceil(len(column.categories) / _MAX_CATEGORY_TICKS)
        names = [format_label(name, _MAX_CATEGORY_LENGTH) for name in column.categories[::step]]
        set_category_ticks(axis, range(0, len(column.categories), step), names)
    elif column.kind == "date":
        locator = dates.AutoDateLocator(minticks=3, maxticks=7)
        axis.set_major_locator(locator)
        axis.set_major_formatter(dates.ConciseDateFormatter(locator))
    set_limits = axis.axes.set_xlim if axis is axis.axes.xaxis else axis.axes.set_ylim
    low, high = convert_to_coordinates(column, np.array(limits))
    set_limits(low, high)
