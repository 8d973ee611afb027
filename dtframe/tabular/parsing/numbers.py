"""Parsing formatted numbers, such as 1234.5, 1.234,5, (12), $ 3, 40% and 7 kg."""

import re
import unicodedata
from collections.abc import Sequence
from dataclasses import dataclass
from decimal import Decimal
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from dtframe.tabular.formats import (
    MAX_EXACT_INTEGER,
    choose_percent_scale,
    get_max_magnitude,
    mask_missing_values,
    parse_missing_values,
)
from dtframe.tabular.parsing.locale_format import LocaleFormat
from dtframe.tabular.parsing.parse_result import ParseResult
from dtframe.tabular.parsing.raw_column import (
    HEAD_LENGTH,
    RawColumn,
    match_pattern,
    to_mask,
    trim_padding,
)
from dtframe.tabular.schema import UNKNOWN_FORMAT, ColumnFormat

_CURRENCY = r"(?:[A-Z]{0,2}\p{Sc}|USD|EUR|GBP|CHF)"
_UNIT = r"%|\p{Sc}|°[CF]?|[kmc]?[gm]|m?l| [^\x00-@\[-`{-~][^\x00--0-@\[-`{-~]*[23]?"
_NUMBER = (
    rf"^(?P<open>\(?)(?P<sign>[-+]?)(?P<prefix>{_CURRENCY}?) *(?P<inner_sign>[-(]?)"
    r"(?P<digits>[.,]?\d(?:[\d.,' ]*\d)?\.?)(?P<exponent>(?:[eE][-+]?\d+)?)"
    rf"(?P<suffix>(?: ?(?:{_UNIT}))?)(?P<close>[-)]?)$"
)
_NON_ASCII_NUMBER = r"[^ -~].*\p{Nd}|\p{Nd}.*[^ -~]|^\p{Nd}$"
_DECIMAL_COMMA_NUMBER = re.compile(r"-?\d+,(\d\d?|\d{4,})")
_ASCII_PUNCTUATION = str.maketrans("−–’٫٬", "--'.,")
_SIGN_FACTORS = {"": 1.0, "+": 1.0, "-": -1.0, "()": -1.0}
_MIN_TEXTS_FOR_MIXED_UNITS = 15  # fewer, such as "1 year", "2 years", "10+ years", are categories
# The plausible magnitudes of new values, relative to the training magnitude.
_MIN_MAGNITUDE_RATIO = 1 / 500
_MAX_MAGNITUDE_RATIO = 30


@dataclass(frozen=True, eq=False)
class _Magnitudes:
    """Unsigned values, and the decimal mark that they were parsed with."""

    values: np.ndarray
    decimal_mark: str | None = None  # None if it made no difference, or is ambiguous
    note: str = ""
    ambiguity_message: str = ""


def parse_numbers(
    name: str, raw_column: RawColumn, locale: LocaleFormat, trained: ColumnFormat = UNKNOWN_FORMAT
) -> ParseResult:
    """Parse a column as numbers. `trained` resolves what neither an option nor the file does."""
    values, decimal_mark = _cast_plain_numbers(raw_column, locale)
    if values is None:
        return _parse_formatted_numbers(name, raw_column, locale, trained)
    spellings = add_numeric_spellings(locale.options.missing_values)
    values = mask_missing_values(values, "numeric", spellings)
    invalid_indices = np.flatnonzero(np.isinf(values))
    if len(invalid_indices):
        values = np.where(np.isinf(values), np.nan, values)
    return ParseResult(values, invalid_indices, ColumnFormat(decimal_mark=decimal_mark))


def add_numeric_spellings(spellings: Sequence[str]) -> tuple[str, ...]:
    """Return missing-value `spellings`, with "-9.9" added for "-9,9"."""
    comma_spellings = filter(_DECIMAL_COMMA_NUMBER.fullmatch, spellings)
    point_spellings = [text.replace(",", ".") for text in comma_spellings]
    return tuple(dict.fromkeys([*spellings, *point_spellings]))


def has_merged_integers(raw_column: RawColumn, values: np.ndarray) -> bool:
    """Return whether integers that differ in `raw_column` are equal in the float64 `values`."""
    if pa.types.is_floating(raw_column.array.type) or get_max_magnitude(values) < MAX_EXACT_INTEGER:
        return False
    texts = raw_column[np.flatnonzero(np.abs(values) >= MAX_EXACT_INTEGER)].distinct.texts
    texts = pc.replace_substring_regex(texts, r"[.,]0{1,2}$|[.,' ](\d{3})", r"\1")
    integer_texts = texts.filter(pc.match_substring_regex(texts, r"^[-+]?\d+$"))
    integers = set(map(Decimal, integer_texts.to_pylist()))
    return len(set(map(float, integers))) < len(integers)


def cast_to_floats(texts: Any) -> np.ndarray | None:
    """Return Arrow `texts` as float64, or None unless all are plain numbers or null."""
    try:
        texts[:HEAD_LENGTH].cast(pa.float64())  # a failing cast is slow, so fail early
        return texts.cast(pa.float64()).to_numpy(zero_copy_only=False)
    except pa.ArrowInvalid:
        return None


def _cast_plain_numbers(
    raw_column: RawColumn, locale: LocaleFormat
) -> tuple[np.ndarray | None, str | None]:
    """Return the values and decimal mark of a column without units or thousands separators.

    This is the fast path. The values are None for any other column.
    """
    if raw_column.is_numeric:
        is_decimal = pa.types.is_decimal(raw_column.array.type)
        array = raw_column.texts if is_decimal else raw_column.array
        values = array.cast(pa.float64(), safe=False).to_numpy()
        was_text = bool(locale.delimiter)
        return values, "." if was_text and (values[:HEAD_LENGTH] % 1 > 0).any() else None

    head = raw_column.get_head()
    decimal_mark = locale.options.decimal_mark
    if decimal_mark == "," or (decimal_mark is None and _shows_decimal_mark(head, ",")):
        if _cast_with_decimal_comma(head, locale) is None or _contains_point(raw_column):
            return None, None
        return _cast_with_decimal_comma(raw_column.texts, locale), ","

    if _cast_with_decimal_point(head, locale) is None:
        return None, None
    if decimal_mark is None and _shows_decimal_mark(head, "."):
        decimal_mark = "."
    if decimal_mark is None and _contains_point(raw_column):
        return None, None
    return _cast_with_decimal_point(raw_column.texts, locale), decimal_mark


def _cast_with_decimal_point(texts: Any, locale: LocaleFormat) -> np.ndarray | None:
    values = cast_to_floats(texts)
    return cast_to_floats(_nullify_missing_values(texts, locale)) if values is None else values


def _cast_with_decimal_comma(texts: Any, locale: LocaleFormat) -> np.ndarray | None:
    return cast_to_floats(_nullify_missing_values(pc.replace_substring(texts, ",", "."), locale))


def _nullify_missing_values(texts: Any, locale: LocaleFormat) -> Any:
    texts = trim_padding(texts)
    return pc.if_else(locale.find_missing_values(texts), None, texts)


def _shows_decimal_mark(texts: Any, mark: str) -> bool:
    """Return whether some text has `mark` where a thousands separator cannot be."""
    pattern = rf"^ *-?(\d+\{mark}(\d\d?|\d{{4,}})|0\{mark}\d+) *$"
    return bool(pc.any(pc.match_substring_regex(texts, pattern)).as_py())


def _contains_point(raw_column: RawColumn) -> bool:
    return any(b"." in buffer.to_pybytes() for buffer in raw_column.get_text_buffers())


def _parse_formatted_numbers(
    name: str, raw_column: RawColumn, locale: LocaleFormat, trained: ColumnFormat
) -> ParseResult:
    """Parse each distinct text with the `_NUMBER` pattern."""
    texts, codes = raw_column.distinct
    stored_numbers = raw_column.stored_numbers
    text_codes = codes if stored_numbers is None else codes[np.isnan(stored_numbers)]
    row_counts = np.bincount(text_codes, minlength=len(texts))
    missing_mask = locale.find_missing_values(texts)
    spellings = add_numeric_spellings(locale.options.missing_values)
    missing_numbers = parse_missing_values("numeric", spellings)

    values = np.full(len(texts), np.nan)
    column_format = ColumnFormat(decimal_mark=locale.options.decimal_mark)
    note = ""
    ambiguity_message = ""
    fields = pc.extract_regex(_convert_to_ascii(texts), _NUMBER)
    indices = np.flatnonzero(to_mask(fields.is_valid()) & ~missing_mask & (row_counts > 0))
    if len(indices):
        fields = fields.take(indices)
        row_counts = row_counts[indices]
        are_all_numbers = len(indices) == np.count_nonzero(~missing_mask)
        unit, unit_mask = _choose_unit(fields, row_counts, are_all_numbers)
        magnitudes = _parse_magnitudes(name, fields, row_counts * unit_mask, locale, trained)
        valid_mask = unit_mask & np.isfinite(magnitudes.values)
        values[indices] = np.where(valid_mask, _parse_signs(fields) * magnitudes.values, np.nan)
        missing_mask |= np.isin(values, missing_numbers)
        values[missing_mask] = np.nan

        is_fraction = (
            unit == "%"
            and choose_percent_scale(name, trained, values, locale.options.percent_scale)
            == "fraction"
        )
        if is_fraction:
            values = np.round(values / 100, 15)
            note = "1% is read as 0.01"
        else:
            note = f"read without its unit, {unit}" if unit else magnitudes.note
        ambiguity_message = magnitudes.ambiguity_message
        column_format = ColumnFormat(
            decimal_mark=magnitudes.decimal_mark, unit=unit, is_percent_fraction=is_fraction
        )

    values = values[codes]
    missing_mask = missing_mask[codes]
    if stored_numbers is not None:
        missing_mask |= np.isin(stored_numbers, missing_numbers)
        values = np.where(np.isnan(stored_numbers) | missing_mask, values, stored_numbers)
    invalid_indices = np.flatnonzero(np.isnan(values) & ~missing_mask)
    return ParseResult(values, invalid_indices, column_format, note, ambiguity_message)


def _convert_to_ascii(texts: pa.Array) -> pa.Array:
    """Replace digits of other scripts, and typographic signs and spaces, by ASCII characters."""
    non_ascii_mask = pc.match_substring_regex(texts, _NON_ASCII_NUMBER)
    replacements = []
    for text in texts.filter(non_ascii_mask).to_pylist():
        normalized = unicodedata.normalize("NFKC", text).translate(_ASCII_PUNCTUATION)
        replacements.append(re.sub(r"\d", lambda digit: str(int(digit[0])), normalized))
    return pc.replace_with_mask(texts, non_ascii_mask, pa.array(replacements, pa.string()))


def _join_fields(fields: pa.StructArray, *names: str) -> pa.Array:
    return pc.binary_join_element_wise(*map(fields.field, names), "")


def _parse_signs(fields: pa.StructArray) -> np.ndarray:
    """Return 1 or -1 for each number, or NaN for an invalid sign such as "(-"."""
    signs = _join_fields(fields, "open", "sign", "inner_sign", "close")
    indices = pc.index_in(signs, pa.array(list(_SIGN_FACTORS))).fill_null(len(_SIGN_FACTORS))
    return np.array([*_SIGN_FACTORS.values(), np.nan])[indices.to_numpy()]


def _choose_unit(
    fields: pa.StructArray, row_counts: np.ndarray, are_all_numbers: bool
) -> tuple[str, np.ndarray]:
    """Return the column's most frequent unit, and a mask of the numbers that are in it."""
    units = pc.utf8_trim_whitespace(_join_fields(fields, "prefix", "suffix"))
    encoded = units.dictionary_encode()
    distinct_units = encoded.dictionary.to_pylist()
    unit = distinct_units[np.bincount(encoded.indices.to_numpy(), row_counts).argmax()]
    if match_pattern(pa.array([unit]), f"^{_CURRENCY}$")[0]:
        return unit, to_mask(pc.is_in(units, pa.array([unit, ""])))
    is_uniform = are_all_numbers and len(distinct_units) == 1
    if unit != "%" and not is_uniform and len(units) < _MIN_TEXTS_FOR_MIXED_UNITS:
        unit = ""
    return unit, to_mask(pc.equal(units, unit))


def _parse_digits(fields: pa.StructArray, decimal_mark: str) -> np.ndarray:
    """Return the unsigned values under `decimal_mark`, with NaN where it does not fit."""
    separators = ",' " if decimal_mark == "." else ".' "
    grouped_by_three = rf"[1-9]\d{{0,2}}(?:[{separators}]\d{{3}})+"
    indian_grouping = r"[1-9]\d?(?:,\d\d)+,\d{3}"
    pattern = rf"^(?:\d*|{grouped_by_three}|{indian_grouping})(?:{re.escape(decimal_mark)}\d*)?$"
    digits = fields.field("digits")
    valid_mask = pc.match_substring_regex(digits, pattern)
    for separator in separators:
        digits = pc.replace_substring(digits, separator, "")
    if decimal_mark == ",":
        valid_mask = pc.and_(valid_mask, pc.less(pc.count_substring(digits, ","), 2))
        digits = pc.replace_substring(digits, ",", ".")
    mantissas = pc.if_else(valid_mask, digits, None)
    texts = pc.binary_join_element_wise(mantissas, fields.field("exponent"), "")
    return texts.cast(pa.float64()).to_numpy(zero_copy_only=False)


def _parse_magnitudes(
    name: str,
    fields: pa.StructArray,
    row_counts: np.ndarray,
    locale: LocaleFormat,
    trained: ColumnFormat,
) -> _Magnitudes:
    """Choose the decimal mark, and parse the digits with it.

    The mark comes from an option, else the column, else the file, else the training data, else
    the delimiter.
    """
    if mark := locale.options.decimal_mark:
        return _Magnitudes(_parse_digits(fields, mark), mark)
    point_values = _parse_digits(fields, ".")
    comma_values = _parse_digits(fields, ",")
    values_by_mark = {".": point_values, ",": comma_values}
    point_failure_count = row_counts @ np.isnan(point_values)
    comma_failure_count = row_counts @ np.isnan(comma_values)
    if point_failure_count != comma_failure_count:
        mark = "." if point_failure_count < comma_failure_count else ","
        return _Magnitudes(values_by_mark[mark], mark)
    ambiguous_indices = np.flatnonzero((np.abs(point_values - comma_values) > 0) & (row_counts > 0))
    if not len(ambiguous_indices):
        return _Magnitudes(point_values)

    index = ambiguous_indices[0]
    example = fields.field("digits")[index].as_py()
    message = (
        f"In column {name!r}, {example} could be {point_values[index]:g} or "
        f"{comma_values[index]:g}. Set the decimal mark: data.decimal=point or data.decimal=comma."
    )
    ambiguous = _Magnitudes(point_values, ambiguity_message=message)
    file_mark = locale.detect_convention((".", ","))
    if file_mark == locale.delimiter == "," and trained.decimal_mark != ",":
        return ambiguous
    if file_mark:
        return _Magnitudes(values_by_mark[file_mark], file_mark)
    if mark := trained.decimal_mark:
        alternative = comma_values if mark == "." else point_values
        is_plain = mark == "." and "," not in example
        if not is_plain and _fits_training_better(alternative, values_by_mark[mark], trained):
            return ambiguous
        return _Magnitudes(values_by_mark[mark], mark)
    if locale.delimiter == ",":
        note = f"{example} is read as {point_values[index]:g} (if wrong: data.decimal)"
        return _Magnitudes(point_values, ".", note if "," in example else "")
    # 950 beside 1.234 suggests that the point separates thousands.
    has_hundreds = (point_values[point_values == comma_values] >= 100).any()
    if locale.delimiter != ";" and "." in example and not has_hundreds:
        return _Magnitudes(point_values, ".")
    return ambiguous


def _fits_training_better(
    alternative: np.ndarray, values: np.ndarray, trained: ColumnFormat
) -> bool:
    """Return whether `values` are far from the training magnitude, and `alternative` is not."""
    if not trained.max_magnitude or get_max_magnitude(alternative) > 2 * trained.max_magnitude:
        return False
    ratio = get_max_magnitude(values) / trained.max_magnitude
    return not _MIN_MAGNITUDE_RATIO <= ratio <= _MAX_MAGNITUDE_RATIO
