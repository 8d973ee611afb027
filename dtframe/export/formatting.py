"""Formatting of numbers, timestamps and user-supplied names."""

import json
import re
from datetime import datetime, timedelta
from functools import lru_cache
from math import floor, isfinite, ulp

EPOCH = datetime(1970, 1, 1)
MICROSECOND = timedelta(microseconds=1)
SECONDS_PER_DAY = 86_400

_CACHE_SIZE = 4096  # large trees repeat thresholds, counts and percentages
_CONTROL_CHARACTER = re.compile(
    "[\x00-\x1f\x7f-\x9f\u2028-\u202e\u2066-\u2069\ud800-\udfff\ufffe\uffff]"
)
_MAX_ERROR_ULPS = 4
_MAX_ROUNDED_THRESHOLD = 1e13  # above it, 15 digits could drop a significant fraction
_MAX_FIXED_POINT = 1e15


def escape_control_characters(name: object) -> str:
    """Return `name` on one line, with its control characters as Python escapes."""
    return _CONTROL_CHARACTER.sub(lambda match: ascii(match[0])[1:-1], str(name))


def quote_name(name: object) -> str:
    """Return `name` as a JSON string without control characters."""
    text = json.dumps(str(name), ensure_ascii=False)
    return _CONTROL_CHARACTER.sub(lambda match: f"\\u{ord(match[0]):04x}", text)


def truncate_middle(text: str, max_length: int) -> str:
    """Shorten `text` to `max_length`, keeping both ends, where similar names tend to differ."""
    if len(text) <= max_length:
        return text
    suffix_length = max_length // 3
    prefix_length = max_length - suffix_length - 1
    return f"{text[:prefix_length]}…{text[-suffix_length:]}"


def format_label(name: object, max_length: int) -> str:
    """Return `name` as one line of at most `max_length` characters."""
    return truncate_middle(escape_control_characters(name), max_length)


def format_exact(number: float) -> str:
    """Return the shortest text that parses to exactly `number`."""
    return repr(float(number)).removesuffix(".0")


@lru_cache(_CACHE_SIZE)
def format_threshold(number: float) -> str:
    """Like `format_exact`, but without the rounding error of a midpoint of two decimals."""
    rounded = float(f"{number:.15g}") + 0.0  # adding zero removes the sign of -0.0
    is_rounding_error = abs(rounded - number) <= _MAX_ERROR_ULPS * ulp(number)
    if is_rounding_error and abs(number) < _MAX_ROUNDED_THRESHOLD:
        return format_exact(rounded)
    return format_exact(number)


def format_rounded(number: float, digits: int = 4) -> str:
    """Round `number` to `digits` significant digits, but keep its whole integer part."""
    if 10 ** (digits - 1) <= abs(number) < _MAX_FIXED_POINT:
        return f"{number:,.0f}"
    return f"{number + 0.0:.{digits}g}"


def format_weight(weight: float) -> str:
    """Format a row count or a sum of weights, either of which may be fractional."""
    if weight >= 10:
        return f"{weight:,.1f}".removesuffix(".0")
    return f"{weight:.3g}"


@lru_cache(_CACHE_SIZE)
def format_quantity(count: float, singular: str, plural: str = "") -> str:
    """Return text such as "1 leaf" or "2.5 rows". `plural` defaults to `singular` + "s"."""
    if count == 1:
        return f"1 {singular}"
    return f"{format_weight(count)} {plural or singular + 's'}"


def format_leaf_count(count: float) -> str:
    return format_quantity(count, "leaf", "leaves")


@lru_cache(_CACHE_SIZE)
def format_percent(fraction: float) -> str:
    """Format `fraction` as a percentage that is 0% only at 0, and 100% only at 1."""
    if 0 < fraction < 0.0095:
        return "<0.1%" if fraction < 0.0005 else f"{fraction:.1%}"
    if 0.995 <= fraction < 1 - 1e-12:
        return ">99.9%" if fraction >= 0.9995 else f"{fraction:.1%}"
    return f"{fraction:.0%}"


def floor_timestamp(seconds: float, is_included: bool = True) -> datetime:
    """Return the last microsecond whose encoded value is <= `seconds`, or < if not included."""
    max_error = 2 + int(_MAX_ERROR_ULPS * 1e6 * ulp(seconds))
    microseconds = floor(seconds * 1e6) + max_error
    # Dates are encoded as microseconds / 1e6, so the comparison uses the same division.
    while microseconds / 1e6 > seconds or (microseconds / 1e6 == seconds and not is_included):
        microseconds -= 1
    return EPOCH + microseconds * MICROSECOND


def format_datetime(timestamp: datetime) -> str:
    """Format a date, with its time of day unless that is midnight."""
    return str(timestamp).removesuffix(" 00:00:00")


def format_timestamp(seconds: float) -> str:
    """Like `format_datetime`, for `seconds` since 1970, which may be out of range."""
    try:
        return format_datetime(EPOCH + timedelta(seconds=seconds))
    except OverflowError, ValueError:
        text = format_exact(seconds)
        return f"{text} s after 1970" if isfinite(seconds) else text
