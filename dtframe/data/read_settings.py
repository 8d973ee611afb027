"""Validating the `data.*` settings that control how a file is read."""

import codecs
import re

from dtframe.data.source import Source, ensure_list
from dtframe.errors import UserError
from dtframe.io.options import ReadOptions
from dtframe.tabular.categories import format_category
from dtframe.tabular.formats import PercentScale
from dtframe.tabular.parsing.locale_format import DATE_ORDERS, LocaleOptions

_DELIMITERS = {"comma": ",", "semicolon": ";", "tab": "\t", "pipe": "|", "space": " "}
_DECIMAL_MARKS = {"point": ".", "dot": ".", "comma": ","}
_THOUSANDS_SEPARATORS = _DECIMAL_MARKS | {"space": " ", "apostrophe": "'"}


def parse_read_settings(source: Source) -> ReadOptions:
    """Return the typed options for reading the files of `source`."""
    has_header, header_row_number = _parse_header(source.header)
    return ReadOptions(
        sheet=None if source.sheet is None else str(source.sheet),
        encoding=_parse_encoding(source.encoding),
        delimiter=_parse_delimiter(source.delimiter),
        has_header=has_header,
        header_row_number=header_row_number,
        locale=LocaleOptions(
            missing_values=tuple(map(format_category, ensure_list(source.gaps))),
            decimal_mark=_parse_decimal_mark(source.decimal, source.thousands),
            date_format=_parse_date_format(source.date_format),
            last_year=_parse_last_year(source.last_year),
            percent_scale=_parse_percent_scale(source.percent_scale),
        ),
    )


def _parse_header(setting: object) -> tuple[bool | None, int | None]:
    """Return whether there is a header, and its row number. None means that it is detected."""
    if setting is None or isinstance(setting, bool):
        return setting, None
    text = str(setting)
    if text.lower() in ("false", "none"):
        return False, None
    if not text.isdecimal():
        raise UserError(f"data.header must be a row number from 1, or false; not {setting!r}.")
    row_number = int(text)
    return (True, row_number) if row_number else (False, None)


def _parse_encoding(setting: str | None) -> str | None:
    if not setting:
        return None
    try:
        "".encode(str(setting))  # unlike `codecs.lookup`, this rejects binary codecs such as hex
    except LookupError:
        raise UserError(f"No encoding named {setting!r}. Try utf-8, utf-16 or cp1252.") from None
    return codecs.lookup(str(setting)).name


def _parse_delimiter(setting: str | None) -> str | None:
    if not setting:
        return None
    delimiter = "\t" if setting == "\\t" else _DELIMITERS.get(setting, setting)
    if len(delimiter) != 1 or delimiter in '"\r\n':
        raise UserError(
            f"data.delimiter must be one character or one of {', '.join(_DELIMITERS)}; "
            f"not {setting!r}."
        )
    return delimiter


def _parse_decimal_mark(decimal: str | None, thousands: str | None) -> str | None:
    """Return the decimal mark that `decimal` names, or that `thousands` implies."""
    decimal_mark = _parse_character("decimal", decimal, _DECIMAL_MARKS)
    separator = _parse_character("thousands", thousands, _THOUSANDS_SEPARATORS)
    if separator is None:
        return decimal_mark
    if separator == decimal_mark:
        raise UserError("data.decimal and data.thousands must differ.")
    return decimal_mark or {".": ",", ",": "."}.get(separator)


def _parse_character(key: str, setting: str | None, characters: dict[str, str]) -> str | None:
    """Accept one of `characters`, either by name or literally."""
    if not setting:
        return None
    character = characters.get(setting, setting)
    if character not in characters.values():
        raise UserError(f"data.{key} must be one of {', '.join(characters)}; not {setting!r}.")
    return character


def _parse_date_format(setting: str | None) -> str | None:
    if setting and setting not in DATE_ORDERS and "%" not in setting:
        raise UserError(
            f"data.date_format must be dmy, mdy, ymd or a format such as %d/%m/%Y; not {setting!r}."
        )
    return setting or None


def _parse_last_year(setting: object) -> int | None:
    if setting is None:
        return None
    if not re.fullmatch(r"[1-9][0-9]{3}", str(setting)):
        raise UserError(f"data.last_year must be a year of four digits, not {setting!r}.")
    return int(str(setting))


def _parse_percent_scale(setting: str | None) -> PercentScale | None:
    match setting:
        case "fraction" | "points" | None:
            return setting
    raise UserError(f"data.percent_scale must be fraction or points, not {setting!r}.")
