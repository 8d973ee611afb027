"""Choosing the century of two-digit years."""

from datetime import date

import numpy as np

_NEAR_FUTURE_YEARS = 10
_UNAMBIGUOUS_AGES = range(30, 61)  # years ago; nobody writes such a year to mean the next century


def choose_last_year(trained_year_range: tuple[int, int] | None) -> int:
    """Return the last of the hundred years that two-digit years stand for.

    It is the current year, unless a model's training dates call for an earlier or a later one.
    """
    current_year = date.today().year
    if trained_year_range is None:
        return current_year
    first_year, last_year = trained_year_range
    latest_year = max(current_year, last_year + _NEAR_FUTURE_YEARS)
    return min(latest_year, max(first_year + 99, last_year))


def expand_years(two_digit_years: np.ndarray, last_year: int) -> np.ndarray:
    """Return the years with these last two digits among the hundred that end at `last_year`."""
    return last_year - (last_year - two_digit_years) % 100


def is_century_ambiguous(years: np.ndarray, last_year: int) -> bool:
    """Return whether a column of expanded `years` could instead extend into the near future."""
    ages = last_year - years
    return bool(
        ages.max() >= 100 - _NEAR_FUTURE_YEARS and not np.isin(ages, _UNAMBIGUOUS_AGES).any()
    )
