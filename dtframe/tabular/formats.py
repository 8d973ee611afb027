"""Recording how training columns were written, and applying that record to new values."""

import re
import sys
import warnings
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace
from datetime import UTC, datetime
from functools import lru_cache
from typing import Literal

import numpy as np

from dtframe.errors import UserError
from dtframe.tabular.schema import Column, ColumnFormat

type PercentScale = Literal["fraction", "points"]  # 40% as a bare number: 0.4, or 40

MAX_EXACT_INTEGER = 2**53  # of float64
MIN_ROWS_FOR_BLANK_COLUMN = 20  # fewer rows may all lack a value by chance
_PERCENT_NAME = re.compile(r"%|pct|percent", re.IGNORECASE)
_MAX_BARE_FRACTION = 10.0  # even after a training outlier of 5000%, 40 does not mean 4000%
_SECONDS_PER_YEAR = 365 * 24 * 3600
_MIN_REDUCTION_WIDTH = 1024  # values per row at which NumPy reduces over rows at full speed


def compute_column_ranges(values: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Return each column's minimum and maximum without NaN, and whether it contains NaN."""
    row_count, column_count = values.shape
    if values.flags.c_contiguous and 0 < 2 * column_count < _MIN_REDUCTION_WIDTH < row_count:
        # Reduce several rows at once as one wide row, and then reduce the partial results.
        group_size = _MIN_REDUCTION_WIDTH // column_count
        stop = row_count - row_count % group_size
        wide_rows = values[:stop].reshape(-1, group_size * column_count)
        extremes = [wide_rows.min(axis=0), wide_rows.max(axis=0), values[stop:]]
        candidates = np.concatenate([part.reshape(-1, column_count) for part in extremes])
    else:
        candidates = values
    minima = candidates.min(axis=0, initial=np.inf)
    maxima = candidates.max(axis=0, initial=-np.inf)
    missing_mask = np.isnan(minima)
    for index in np.flatnonzero(missing_mask):
        minima[index] = np.fmin.reduce(values[:, index])
        maxima[index] = np.fmax.reduce(values[:, index])
    return minima, maxima, missing_mask


def add_value_ranges(columns: Sequence[Column], values: np.ndarray) -> tuple[Column, ...]:
    """Return `columns` with the range of their training `values` in each format."""
    minima, maxima, missing_mask = compute_column_ranges(values)
    magnitudes = _round_up_to_one_digit(np.maximum(-minima, maxima))
    updated_columns = []
    for index, (column, has_missing_values) in enumerate(
        zip(columns, missing_mask.tolist(), strict=True)
    ):
        magnitude = magnitudes[index] if column.kind == "numeric" else None
        year_range = None
        if column.kind == "date" and minima[index] <= maxima[index]:
            year_range = tuple(compute_years(np.array([minima[index], maxima[index]])).tolist())
        column_format = _add_range(column.format, has_missing_values, magnitude, year_range)
        updated_columns.append(Column(column.name, column.kind, column.categories, column_format))
    return tuple(updated_columns)


@lru_cache(maxsize=1024)  # the columns of a wide table share a few formats
def _add_range(
    column_format: ColumnFormat,
    has_missing_values: bool,
    max_magnitude: float | None,
    year_range: tuple[int, int] | None,
) -> ColumnFormat:
    return replace(
        column_format,
        has_missing_values=has_missing_values,
        max_magnitude=max_magnitude,
        year_range=year_range,
    )


def strip_training_values(column: Column) -> Column:
    """Return `column` without its categories and without anything derived from its values."""
    column_format = replace(column.format, max_magnitude=None, year_range=None)
    return replace(column, categories=(), format=column_format)


def parse_missing_values(kind: str, spellings: Sequence[str]) -> list[float]:
    """Return the encoded values of those `spellings` that are numbers, or ISO 8601 dates."""
    values = []
    for spelling in spellings:
        with suppress(ValueError):
            if kind == "date":
                timestamp = datetime.fromisoformat(spelling)
                values.append(timestamp.replace(tzinfo=timestamp.tzinfo or UTC).timestamp())
            else:
                values.append(float(spelling))
    return values


def mask_missing_values(values: np.ndarray, kind: str, spellings: Sequence[str]) -> np.ndarray:
    """Return `values` with NaN wherever they equal one of the missing-value `spellings`."""
    if missing_values := parse_missing_values(kind, spellings):
        return np.where(np.isin(values, missing_values), np.nan, values)
    return values


def compute_years(seconds: np.ndarray) -> np.ndarray:
    """Return the UTC year of each of these finite seconds since 1970."""
    timestamps = seconds.astype(np.int64).astype("datetime64[s]")
    return 1970 + timestamps.astype("datetime64[Y]").astype(np.int64)


def get_max_magnitude(values: np.ndarray) -> float:
    """Return the largest absolute value, ignoring NaN; 0 if there is none."""
    return float(max(np.fmax.reduce(values, initial=0.0), -np.fmin.reduce(values, initial=0.0)))


def choose_percent_scale(
    name: str, trained: ColumnFormat, points: np.ndarray, setting: PercentScale | None
) -> PercentScale:
    """Return the scale on which to store percentages; `points` holds 40 for the text "40%"."""
    if trained.unit == "%":
        return "fraction" if trained.is_percent_fraction else "points"
    if setting:
        return setting
    is_named_percent = bool(_PERCENT_NAME.search(name))
    if trained.max_magnitude is None:
        return "points" if is_named_percent else "fraction"
    magnitude = get_max_magnitude(points)
    if trained.max_magnitude <= 1:
        return "points" if is_named_percent and magnitude <= 1 else "fraction"
    if is_named_percent and magnitude <= 10 * trained.max_magnitude:
        return "points"
    raise UserError(
        f"Column {name!r} holds percentages such as {magnitude:g}%, but held bare numbers up to "
        f"about {trained.max_magnitude:g} in training. Set data.percent_scale=points if "
        f"{magnitude:g}% is {magnitude:g} there, or data.percent_scale=fraction if it is "
        f"{magnitude / 100:g}."
    )


def get_bare_percentage_range(column_format: ColumnFormat) -> tuple[float, float]:
    """Return the (exclusive, inclusive) magnitudes at which bare numbers have the stored scale."""
    magnitude = column_format.max_magnitude or 1.0
    if column_format.is_percent_fraction:
        max_fraction = 1.0 if magnitude <= 1 else _MAX_BARE_FRACTION
        return 0.0, min(2 * magnitude, max_fraction)
    return min(magnitude / 50, 1.0), np.inf


def convert_bare_percentages(
    column: Column, values: np.ndarray, setting: PercentScale | None
) -> np.ndarray:
    """Convert numbers without a percent sign to the scale of a column that had one in training."""
    is_fraction = column.format.is_percent_fraction
    if setting == "points" and is_fraction:
        return np.round(values / 100, 15)
    if setting == "fraction" and not is_fraction:
        return np.round(values * 100, 13)
    magnitude = get_max_magnitude(values)
    lower_limit, upper_limit = get_bare_percentage_range(column.format)
    if setting or not magnitude or lower_limit < magnitude <= upper_limit:
        return values
    raise UserError(
        f"Column {column.name!r} held percentages in training, with 40% stored as "
        f"{0.4 if is_fraction else 40}, but now holds bare numbers such as {magnitude:g}, which "
        f"could be {magnitude:g}% or {100 * magnitude:g}%. Write the percent sign or, for a file, "
        "set data.percent_scale=points (40 is 40%) or data.percent_scale=fraction (0.4 is 40%)."
    )


def check_epoch_seconds(column: Column, seconds: np.ndarray) -> None:
    """Reject numbers for a date column that look like serial days or like 20240131."""
    years = column.format.year_range
    magnitude = get_max_magnitude(seconds)
    if years and not years[0] <= 1970 <= years[1] and 0 < magnitude < _SECONDS_PER_YEAR:
        raise UserError(
            f"Column {column.name!r} held dates in training, but now holds numbers such as "
            f"{magnitude:.15g}. Convert them with pandas.to_datetime."
        )


def warn_about_missing_columns(
    columns: Sequence[Column], used_indices: np.ndarray, values: np.ndarray
) -> None:
    """Warn if a used column is NaN in every row of `values`, and in no training row."""
    if len(values) < MIN_ROWS_FOR_BLANK_COLUMN:
        return
    for index in used_indices[np.isnan(values[0, used_indices])]:
        if columns[index].format.has_missing_values is False and np.isnan(values[:, index]).all():
            warnings.warn(
                f"Column {columns[index].name!r} is missing or an unseen category in all "
                f"{len(values):,} rows, but was never missing in training.",
                stacklevel=4,
            )


def _round_up_to_one_digit(magnitudes: np.ndarray) -> list[float | None]:
    """Return each magnitude rounded up; None for that of a column without values."""
    rounded: list[float | None] = []
    for magnitude in magnitudes.tolist():
        if not magnitude >= 0:
            rounded.append(None)
            continue
        text = f"{magnitude:.0e}"
        if float(text) < magnitude:
            text = f"{int(text[0]) + 1}{text[1:]}"
        rounded.append(min(float(text), sys.float_info.max))
    return rounded
