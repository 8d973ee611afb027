"""Numeric, date and duration columns in SQL: their values, comparisons and validation."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from contextlib import suppress
from datetime import UTC, datetime
from decimal import Decimal
from math import inf, isfinite

from dtframe.errors import UserError
from dtframe.export.formatting import EPOCH, MICROSECOND, floor_timestamp
from dtframe.export.sql.literals import format_double, format_number
from dtframe.export.sql.syntax import Check, Dialect
from dtframe.inspection.conditions import ALL_NUMBERS, Condition, Interval
from dtframe.tabular.formats import get_bare_percentage_range, parse_missing_values
from dtframe.tabular.schema import Column

type Bounds = list[str]  # comparisons that all hold; none for every non-missing value
type TimeRange = tuple[float, float]  # (low, high] in whole microseconds since 1970, or infinite

_MIN_MICROSECONDS = (datetime.min - EPOCH) // MICROSECOND
_NAN_SPELLINGS = ("", "nan", "-nan")
_NAT_SPELLINGS = ("", "nan", "nat")
_ISO_DATE_PATTERN = "[0-9]{4}-[0-9]{2}-[0-9]{2}([ T][0-9]{2}:[0-9:.]+%s)?"
_DURATION_MESSAGE = "an interval, or seconds as a float (an integer has no unit)"


class Operand(ABC):
    """An ordered quantity whose comparisons are NULL exactly where it is missing."""

    def __init__(self, dialect: Dialect, value: str, checks: list[Check]) -> None:
        self.dialect = dialect
        self.value = value  # NULL where the quantity is missing
        self.checks = checks

    @abstractmethod
    def format_ranges(self, condition: Condition) -> list[Bounds]:
        """Return the bounds of each range of values that satisfies `condition`."""

    def format_alternatives(self, condition: Condition) -> list[str]:
        """Return predicates of which at least one is true where `condition` holds."""
        alternatives = [
            " AND ".join(bounds) or f"{self.value} IS NOT NULL"
            for bounds in self.format_ranges(condition)
        ]
        if not condition.includes_missing:
            return alternatives or ["1 = 0"]
        if alternatives and self.dialect.has_boolean_type and condition.intervals != ALL_NUMBERS:
            return [f"COALESCE({' OR '.join(alternatives)}, {self.dialect.booleans[True]})"]
        return [f"{self.value} IS NULL", *alternatives]


class NumberOperand(Operand):
    """A float64 expression."""

    def format_ranges(self, condition: Condition) -> list[Bounds]:
        ranges = []
        for low, excludes_low, high, includes_high in condition.intervals:
            bounds = []
            if low > -inf:
                bounds.append(f"{self.value} {'>' if excludes_low else '>='} {format_number(low)}")
            if high < inf:
                operator = "<=" if includes_high else "<"
                bounds.append(f"{self.value} {operator} {format_number(high)}")
            ranges.append(bounds)
        return ranges


class TimeOperand(Operand):
    """A quantity in whole microseconds. `sentinels` are the values that count as missing."""

    sentinels: list[int]

    @abstractmethod
    def format_comparison(self, operator: str, threshold: int) -> str:
        """Return the comparison with `threshold`; `operator` is <= or >."""

    def format_ranges(self, condition: Condition) -> list[Bounds]:
        time_ranges = [_to_time_range(interval) for interval in condition.intervals]
        for sentinel in self.sentinels:
            time_ranges = _route_sentinel(
                time_ranges, sentinel, is_included=condition.includes_missing
            )
        ranges = []
        for low, high in time_ranges:
            bounds = []
            if low >= _MIN_MICROSECONDS:
                bounds.append(self.format_comparison(">", int(low)))
            if high < inf:
                bounds.append(self.format_comparison("<=", int(high)))
            ranges.append(bounds)
        return ranges


class DateOperand(TimeOperand):
    """A date column, in UTC."""

    def __init__(self, column: Column, dialect: Dialect) -> None:
        self.sentinels = []
        missing_spellings = list(_NAT_SPELLINGS)
        for spelling in column.format.missing_values:
            if sentinel := _parse_iso_date(spelling):
                self.sentinels.append((sentinel - EPOCH) // MICROSECOND)
            else:
                missing_spellings.append(spelling)
        fields = _make_fields(column, dialect, missing_spellings)
        fields["date_text"] = dialect.date_text.format_map(fields)
        fields["date"] = dialect.date.format_map(fields)
        fields["is_text_date"] = (dialect.is_text_date or dialect.is_text).format_map(fields)
        if dialect.regex_match:
            pattern = _ISO_DATE_PATTERN % dialect.zone_pattern
            fields["is_iso_date"] = dialect.format_regex_match(fields["date_text"], pattern)
        checks = [Check(dialect.is_invalid_date.format_map(fields), "a date in a supported form")]
        if (column.format.date_format or "").startswith("%Y-%d"):  # resembles ISO 8601
            is_text = "{is_present} AND {is_text_date}".format_map(fields)
            checks.append(Check(is_text, "a date type, not text"))
        super().__init__(dialect, f"CASE WHEN {fields['is_present']} THEN 1 END", checks)
        self._fields = fields

    def format_comparison(self, operator: str, threshold: int) -> str:
        utc = (EPOCH + threshold * MICROSECOND).isoformat(" ", "microseconds")
        timestamp = self.dialect.timestamp.format(utc=utc)
        return self.dialect.date_comparison.format(
            **self._fields, operator=operator, utc=utc, timestamp=timestamp
        )


class DurationOperand(TimeOperand):
    """A duration column that the dialect cannot convert to seconds, and compares in its type."""

    def __init__(self, column: Column, dialect: Dialect) -> None:
        fields = _make_fields(column, dialect, [""])
        self.sentinels = list(
            map(_floor_microseconds, _parse_sentinels(column.format.missing_values))
        )
        super().__init__(dialect, fields["column"], [_make_duration_check(column, dialect, fields)])

    def format_comparison(self, operator: str, threshold: int) -> str:
        seconds = Decimal(f"{threshold}E-6")
        return f"{self.value} {operator} '{seconds:f}'"


def make_operand(column: Column, dialect: Dialect) -> Operand:
    """Return the operand that reads a numeric or date `column` as `predict` does."""
    if column.kind == "date":
        return DateOperand(column, dialect)
    if column.format.is_duration and dialect.duration_seconds is None:
        return DurationOperand(column, dialect)
    return _make_number_operand(column, dialect)


def make_sum_operand(terms: list[tuple[float, str]], dialect: Dialect) -> Operand:
    """Return the sum of (coefficient, value) `terms`, added in the order that `predict` uses."""
    products = [f"{format_double(coefficient)} * {value}" for coefficient, value in terms]
    return NumberOperand(dialect, f"({' + '.join(products)})", [])


def _make_number_operand(column: Column, dialect: Dialect) -> NumberOperand:
    column_format = column.format
    words = [text for text in column_format.missing_values if not _parse_sentinels([text])]
    fields = _make_fields(column, dialect, [*_NAN_SPELLINGS, *words])
    fields["number"] = dialect.number.format_map(fields)
    if column_format.is_duration and dialect.duration_seconds:
        checks = [_make_duration_check(column, dialect, fields)]
        fields["number"] = dialect.duration_seconds.format_map(fields)
    else:
        checks = [Check(dialect.is_invalid_number.format_map(fields), "a finite number")]
    value = dialect.nullable_number.format_map(fields)
    for sentinel in _parse_sentinels(column_format.missing_values):
        value = f"NULLIF({value}, {format_number(sentinel)})"
    if column_format.decimal_mark == ",":
        is_grouped = f"{fields['text']} LIKE '%.%' AND {dialect.is_text.format_map(fields)}"
        message = "a numeric type: in the training text, a point grouped thousands"
        checks.append(Check(f"{fields['is_present']} AND {is_grouped}", message))
    if column_format.is_percent_fraction:
        _, limit = get_bare_percentage_range(column_format)
        message = f"a fraction up to {limit:g}: 40% is 0.4, not 40"
        checks.append(Check(f"ABS({value}) > {format_number(limit)}", message))
    return NumberOperand(dialect, value, checks)


def _make_fields(column: Column, dialect: Dialect, missing_spellings: list[str]) -> dict[str, str]:
    """Return the template fields that every kind of column has."""
    identifier = dialect.quote_identifier(column.name)
    text = dialect.text.format(column=identifier)
    spellings = [spelling.strip().lower() for spelling in missing_spellings]
    if not dialect.has_unicode_lower:
        spellings += [spelling.strip().encode().lower().decode() for spelling in missing_spellings]
    is_present = dialect.format_membership(f"LOWER(TRIM({text}))", spellings, is_negated=True)
    return {"column": identifier, "text": text, "is_present": is_present}


def _make_duration_check(column: Column, dialect: Dialect, fields: dict[str, str]) -> Check:
    if dialect.is_invalid_duration is None:
        raise UserError(
            f"Column {column.name!r} was fitted on timedeltas, which this SQL dialect cannot "
            "read. Fit on a numeric column, such as Series.dt.total_seconds()."
        )
    return Check(dialect.is_invalid_duration.format_map(fields), _DURATION_MESSAGE)


def _parse_sentinels(spellings: Sequence[str]) -> list[float]:
    """Return the distinct finite numbers among missing-value `spellings`."""
    return list(dict.fromkeys(filter(isfinite, parse_missing_values("numeric", spellings))))


def _parse_iso_date(text: str) -> datetime | None:
    """Return the naive UTC timestamp that `text` spells as YYYY-MM-DD..., or None."""
    with suppress(ValueError, OverflowError):
        if text[4:5] == "-":
            parsed = datetime.fromisoformat(text)
            return parsed.astimezone(UTC).replace(tzinfo=None) if parsed.tzinfo else parsed
    return None


def _floor_microseconds(seconds: float, is_included: bool = True) -> int:
    """Return the last microsecond up to `seconds`, or before it."""
    return (floor_timestamp(seconds, is_included) - EPOCH) // MICROSECOND


def _to_time_range(interval: Interval) -> TimeRange:
    low = _floor_microseconds(interval.low, interval.excludes_low) if interval.low > -inf else -inf
    high = (
        _floor_microseconds(interval.high, interval.includes_high) if interval.high < inf else inf
    )
    return low, high


def _route_sentinel(
    time_ranges: list[TimeRange], sentinel: int, is_included: bool
) -> list[TimeRange]:
    """Return `time_ranges` with the one microsecond `sentinel` added or removed."""
    for index, (low, high) in enumerate(time_ranges):
        if low < sentinel <= high:
            if is_included:
                return time_ranges
            parts = [(low, sentinel - 1)] if sentinel > _MIN_MICROSECONDS else []
            return [*time_ranges[:index], *parts, (sentinel, high), *time_ranges[index + 1 :]]
    return [*time_ranges, (sentinel - 1, sentinel)] if is_included else time_ranges
