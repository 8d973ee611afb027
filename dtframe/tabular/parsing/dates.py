"""Parsing formatted dates. An ambiguous order of day and month is reported, never guessed."""

from collections.abc import Sequence
from contextlib import suppress

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
lazy import pandas as pd

from dtframe.tabular.formats import compute_years, mask_missing_values
from dtframe.tabular.parsing.centuries import choose_last_year, expand_years, is_century_ambiguous
from dtframe.tabular.parsing.locale_format import LocaleFormat
from dtframe.tabular.parsing.parse_result import ParseResult
from dtframe.tabular.parsing.raw_column import HEAD_LENGTH, RawColumn, match_pattern, to_mask
from dtframe.tabular.schema import UNKNOWN_FORMAT, ColumnFormat

_MONTHS = "january february march april may june july august september october november december"
_MONTH_NUMBERS = {
    spelling: number
    for number, month in enumerate(_MONTHS.split(), 1)
    for spelling in (month, month[:3], month[:4])
}
_WEEKDAY_PREFIX = r"^(?:(?:mon|tue|wed|thu|fri|sat|sun)[a-z]*,? )?"
_TIME_SUFFIX = (
    r"(?:(?:t|,? +)(?P<hour>\d\d?):(?P<minute>\d\d)(?::(?P<second>\d\d(?:\.\d+)?))?"
    r" ?(?P<meridiem>[ap]m)? ?(?:z|utc|gmt|(?P<zone_hour>[-+]\d\d):?(?P<zone_minute>\d\d)?)?)?$"
)
_YEAR = r"(?P<year>\d{4}|\d\d)"
_UNAMBIGUOUS_PATTERNS = (
    r"(?P<year>\d{4})[-/.年] ?(?P<month>\d\d?)[-/.月] ?(?P<day>\d\d?)日?",
    rf"(?P<day>\d\d?)(?:st|nd|rd|th|\.)?[-/ ]?(?P<month>[a-z]{{3,9}})\.?,?[-/ ]?{_YEAR}",
    r"(?P<month>[a-z]{3,9})\.? (?P<day>\d\d?)(?:st|nd|rd|th)?,? (?P<year>\d{4})",
    r"(?P<month>[a-z]{3,9})\.?[- ](?P<year>\d{4})",
)
# These also match seasons (2011-12) and integers, so they apply only if every cell matches.
_WHOLE_COLUMN_PATTERNS = (
    r"(?P<year>(?:19|20)\d\d)-(?P<month>\d\d)",
    r"(?P<year>\d{4})(?P<month>\d\d)(?P<day>\d\d)",
)
_PATTERNS_BY_ORDER = {
    "dmy": rf"(?P<day>\d\d?)[-/.] ?(?P<month>\d\d?)[-/.] ?{_YEAR}",
    "mdy": rf"(?P<month>\d\d?)[-/.] ?(?P<day>\d\d?)[-/.] ?{_YEAR}",
    "ymd": r"(?P<year>\d\d)[-/.](?P<month>\d\d)[-/.](?P<day>\d\d)",
}
_VERSION_NUMBER = r"^(\d\.\d\d?|\d\d\.\d)\.\d\d$"


def parse_dates(
    name: str, raw_column: RawColumn, locale: LocaleFormat, trained: ColumnFormat = UNKNOWN_FORMAT
) -> ParseResult:
    """Parse a column as dates. `trained` resolves what neither an option nor the file does."""
    texts, codes = raw_column.distinct
    missing_mask = locale.find_missing_values(texts)
    seconds = np.full(len(texts), np.nan)
    parser = _DateParser(name, locale, trained)
    candidate_indices = np.flatnonzero(match_pattern(texts, r"\d\d") & ~missing_mask)
    if len(candidate_indices):
        seconds[candidate_indices] = parser.parse_texts(texts.take(candidate_indices))
    invalid_mask = np.isnan(seconds) & ~missing_mask
    missing_values = parser.add_iso_spellings(locale.options.missing_values)
    seconds = mask_missing_values(seconds, "date", missing_values)
    return ParseResult(
        values=seconds[codes],
        invalid_indices=np.flatnonzero(invalid_mask[codes]),
        format=ColumnFormat(missing_values=missing_values, date_format=parser.date_format),
        note=parser.note,
        ambiguity_message=parser.ambiguity_message,
    )


class _DateParser:
    """Parses the distinct texts of one column, and records which format it used."""

    def __init__(self, name: str, locale: LocaleFormat, trained: ColumnFormat) -> None:
        self.name = name
        self.locale = locale
        self.trained = trained
        self.last_year = locale.options.last_year or choose_last_year(trained.year_range)
        self.date_format = locale.options.date_format
        self.note = ""
        self.ambiguity_message = ""

    def parse_texts(self, texts: pa.Array) -> np.ndarray:
        """Return seconds since 1970, with NaN for a text that is not a date."""
        seconds = np.full(len(texts), np.nan)
        trained_format = self.trained.date_format or ""
        if self.date_format and "%" in self.date_format:
            seconds = self._parse_with_format(texts, self.date_format)
        elif not self.date_format and "%" in trained_format:
            trained_seconds = self._parse_with_format(texts, trained_format)
            if not np.isnan(trained_seconds).any():
                seconds = trained_seconds
                self.date_format = trained_format
        if np.isnan(seconds).all():
            with suppress(pa.ArrowInvalid):
                return _cast_iso_dates(texts)
        seconds = self._parse_remaining(pc.utf8_lower(texts), seconds)
        self._check_century(texts, seconds)
        return seconds

    def add_iso_spellings(self, spellings: Sequence[str]) -> tuple[str, ...]:
        """Return missing-value `spellings`, with "9999-12-31T00:00:00" added for "31/12/9999"."""
        if not (spellings and self.date_format):
            return tuple(spellings)
        seconds = self._parse_with_format(pa.array(spellings, pa.string()), self.date_format)
        timestamps = seconds[~np.isnan(seconds)].astype(np.int64).astype("datetime64[s]")
        return tuple(dict.fromkeys([*spellings, *map(str, timestamps)]))

    def _parse_remaining(self, texts: pa.Array, seconds: np.ndarray) -> np.ndarray:
        """Fill the NaN entries of `seconds` from the patterns, starting with the safest."""
        for pattern in _UNAMBIGUOUS_PATTERNS:
            if np.isnan(seconds).any():
                parsed = _parse_with_pattern(texts, pattern, self.last_year)
                seconds = np.where(np.isnan(seconds), parsed, seconds)
        if not np.isnan(seconds).any() or "%" in (self.date_format or ""):
            return seconds
        if self.date_format:
            seconds = np.fmax(seconds, self._parse_with_format(texts, self.date_format))
        elif self.trained.year_range or not match_pattern(texts, _VERSION_NUMBER).any():
            seconds = np.where(np.isnan(seconds), self._parse_in_detected_order(texts), seconds)
        if np.isnan(seconds).all():
            for pattern in _WHOLE_COLUMN_PATTERNS:
                parsed = _parse_with_pattern(texts, pattern, self.last_year)
                if not np.isnan(parsed).any():
                    return parsed
        return seconds

    def _parse_with_format(self, texts: pa.Array, date_format: str) -> np.ndarray:
        if date_format in _PATTERNS_BY_ORDER:
            return _parse_with_pattern(texts, _PATTERNS_BY_ORDER[date_format], self.last_year)
        timestamps = pd.to_datetime(
            texts.to_pylist(), format=date_format, errors="coerce", utc=True
        )
        seconds = (timestamps - pd.Timestamp(0, tz="UTC")).total_seconds().to_numpy(copy=True)
        if "%y" in date_format:  # strptime chooses the century by its own rule
            years = timestamps.year.to_numpy()
            shifts = expand_years(years, self.last_year) - years
            for shift in np.unique(shifts[np.abs(shifts) > 0]):
                shift_mask = shifts == shift
                shifted = timestamps[shift_mask] + pd.DateOffset(years=int(shift))
                seconds[shift_mask] += (shifted - timestamps[shift_mask]).total_seconds()
        return seconds

    def _parse_in_detected_order(self, texts: pa.Array) -> np.ndarray:
        """Take the order of day and month from the column, else the file, else training."""
        orders = ["dmy", "mdy"]
        if self.trained.date_format == "ymd" or match_pattern(texts, r"^\d\d-\d\d-\d\d\b").any():
            orders.append("ymd")
        seconds_by_order = {order: self._parse_with_format(texts, order) for order in orders}
        failure_counts = {order: np.isnan(seconds_by_order[order]).sum() for order in orders}
        min_failure_count = min(failure_counts.values())
        best_orders = [order for order in orders if failure_counts[order] == min_failure_count]
        seconds = seconds_by_order[best_orders[0]]
        if len(best_orders) == 1:
            self.locale.parsed_date_orders.add(best_orders[0])
            self.date_format = best_orders[0]
            return seconds

        other_seconds = seconds_by_order[best_orders[-1]]
        unparsed_mask = np.isnan(seconds) & np.isnan(other_seconds)
        ambiguous_indices = np.flatnonzero((seconds != other_seconds) & ~unparsed_mask)
        if not len(ambiguous_indices):
            return seconds
        order = self.locale.detect_convention(best_orders) or self.trained.date_format
        if order is not None and order in best_orders:
            self.date_format = order
            return seconds_by_order[order]
        settings = " or ".join(f"data.date_format={order}" for order in best_orders)
        self.ambiguity_message = (
            f"In column {self.name!r}, the order of day and month in "
            f"{texts[ambiguous_indices[0]].as_py()} is ambiguous. Set {settings}."
        )
        return np.fmax(seconds, other_seconds)

    def _check_century(self, texts: pa.Array, seconds: np.ndarray) -> None:
        """Record how two-digit years were expanded, and whether that is ambiguous."""
        if self.locale.options.last_year or self.trained.year_range or self.ambiguity_message:
            return
        short_year_mask = ~match_pattern(texts, r"^[^:]*\d{4}|\d{4}$")
        indices = np.flatnonzero(short_year_mask & ~np.isnan(seconds))
        if not len(indices):
            return
        years = compute_years(seconds[indices])
        if is_century_ambiguous(years, self.last_year):
            self.ambiguity_message = (
                f"In column {self.name!r}, {texts[indices[years.argmin()]].as_py()} could be in "
                f"{years.min()} or in {years.min() + 100}. Set the last year that two digits can "
                f"mean: data.last_year={self.last_year} or data.last_year={self.last_year + 50}."
            )
        self.note = (
            f"two-digit years are read as {years.min()} to {years.max()} (if wrong: data.last_year)"
        )


def _cast_iso_dates(texts: pa.Array) -> np.ndarray:
    """Return seconds since 1970, or raise `ArrowInvalid` unless all texts are ISO 8601."""
    texts[:HEAD_LENGTH].cast(pa.timestamp("us"))  # a failing cast is slow, so fail early
    return texts.cast(pa.timestamp("us")).cast(pa.int64()).to_numpy() / 1e6


def _parse_with_pattern(texts: pa.Array, pattern: str, last_year: int) -> np.ndarray:
    """Return seconds since 1970 in UTC, with NaN for a mismatch or a day that does not exist."""
    seconds = np.full(len(texts), np.nan)
    fields = pc.extract_regex(texts, _WEEKDAY_PREFIX + pattern + _TIME_SUFFIX)
    indices = np.flatnonzero(to_mask(fields.is_valid()))
    if not len(indices):
        return seconds
    fields = fields.take(indices)

    year = _parse_field(fields, "year")
    year = np.where(year < 100, expand_years(year, last_year), year)
    month = _parse_field(fields, "month")
    day = _parse_field(fields, "day", default=1)
    month_starts = ((year - 1970) * 12 + month - 1).astype(np.int64).astype("datetime64[M]")
    dates = month_starts.astype("datetime64[D]") + (day - 1).astype(np.int64)
    valid_mask = (month >= 1) & (month <= 12) & (dates.astype("datetime64[M]") == month_starts)

    hour = _parse_field(fields, "hour")
    minute = _parse_field(fields, "minute")
    second = _parse_field(fields, "second")
    valid_mask &= (hour <= 24) & (minute < 60) & (second < 61)
    meridiem = fields.field("meridiem")
    hour = np.where(to_mask(pc.equal(meridiem, "am")), hour % 12, hour)
    hour = np.where(to_mask(pc.equal(meridiem, "pm")), hour % 12 + 12, hour)
    zone_hour = _parse_field(fields, "zone_hour")
    offset_minutes = zone_hour * 60 + np.copysign(_parse_field(fields, "zone_minute"), zone_hour)
    utc_minutes = (dates.astype(np.int64) * 24 + hour) * 60 + minute - offset_minutes
    seconds[indices] = np.where(valid_mask, utc_minutes * 60 + second, np.nan)
    return seconds


def _parse_field(fields: pa.StructArray, name: str, default: float = 0) -> np.ndarray:
    """Return a named group as numbers. A month name gives its number, and any other word 0."""
    if name not in fields.type.names:
        return np.full(len(fields), default)
    encoded = fields.field(name).dictionary_encode()
    numbers = [
        _MONTH_NUMBERS.get(text, 0) if text.isalpha() else float(text or default)
        for text in encoded.dictionary.to_pylist()
    ]
    return np.array(numbers)[encoded.indices.to_numpy()]
