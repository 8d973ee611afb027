"""Matching new values to the categories that a column had in training.

Saving a table in another program changes padding, letter case and the spelling of numbers. A value
matches the category that it equals; otherwise the only category with the same `normalize_category`
key. If several categories share that key, the value is unseen.
"""

import re
import unicodedata
from collections.abc import Callable, Iterable
from functools import lru_cache
from typing import Any

import numpy as np
lazy import pandas as pd

PADDING = "\0\t\n\r \xa0\u2007\u2009\u200b\u202f\u3000\ufeff"
UNSEEN = -1
_MAX_ROWS_FOR_DICT = 500  # up to here, a dict factorizes faster than pandas
_DECIMAL_NUMBER = re.compile(r"([+-]?)0*([0-9]+)(?:\.([0-9]*?)0*)?")
_BOOLEAN_KEYS = {"false": "0", "true": "1"}
_MIDNIGHT = re.compile(r"([0-9]{4}-[0-9]{2}-[0-9]{2})[ t]00:00:00")


def factorize(series: Any) -> tuple[np.ndarray, list]:
    """Return each row's index among the distinct values (-1 if missing), and those values."""
    if len(series) <= _MAX_ROWS_FOR_DICT:
        values = series.tolist()
        if set(map(type, values)) == {str}:
            code_by_value = {value: code for code, value in enumerate(dict.fromkeys(values))}
            return np.array([code_by_value[value] for value in values]), list(code_by_value)
    codes, distinct_values = pd.factorize(series)
    return codes, distinct_values.tolist()


def format_category(value: object) -> str:
    """Return the text of a category. 1 and 1.0 are both "1"."""
    if isinstance(value, float | np.floating) and float(value).is_integer():
        return str(int(value))
    if isinstance(value, bytes):
        return value.decode(errors="backslashreplace")
    return str(value)


def strip_padding(text: str) -> str:
    """Return `text` without leading or trailing `PADDING`, in Unicode normal form C."""
    return unicodedata.normalize("NFC", text.strip(PADDING))


def normalize_spelling(text: str) -> str:
    """Return `text` unpadded and in lower case, with a number or a date in its shortest form."""
    key = strip_padding(text).lower()
    if number := _DECIMAL_NUMBER.fullmatch(key):
        sign, integer_digits, fraction_digits = number.groups()
        magnitude = f"{integer_digits}.{fraction_digits}" if fraction_digits else integer_digits
        return f"-{magnitude}" if sign == "-" and magnitude != "0" else magnitude
    timestamp = _MIDNIGHT.fullmatch(key)
    return timestamp[1] if timestamp else key


def normalize_category(text: str) -> str:
    """Return the key that all spellings of one category share; a boolean's is "0" or "1"."""
    key = normalize_spelling(text)
    return _BOOLEAN_KEYS.get(key, key)


# From the strictest to the most tolerant.
_KEY_FUNCTIONS: tuple[Callable[[str], str], ...] = (
    str,
    strip_padding,
    normalize_spelling,
    normalize_category,
)


def match_categories(values: Iterable[object], categories: tuple[str, ...]) -> list[int]:
    """Return the index of each value in `categories`, or `UNSEEN`."""
    lookups: dict[Callable[[str], str], dict[str, int]] = {}  # built only when a value needs one
    indices = []
    for text in map(format_category, values):
        for make_key in _KEY_FUNCTIONS:
            if make_key not in lookups:
                lookups[make_key] = build_lookup(categories, make_key)
            index = lookups[make_key].get(make_key(text), UNSEEN)
            if index != UNSEEN:
                break
        indices.append(index)
    return indices


@lru_cache(maxsize=4096)
def build_lookup(texts: tuple[str, ...], make_key: Callable[[str], str]) -> dict[str, int]:
    """Map the key of each text to its index, or to `UNSEEN` if several texts share that key."""
    lookup: dict[str, int] = {}
    for index, key in enumerate(map(make_key, texts)):
        lookup[key] = UNSEEN if key in lookup else index
    return lookup


def look_up_codes(lookup: Iterable[object], codes: np.ndarray, missing_value: object) -> np.ndarray:
    """Return `lookup[code]` for each of the float64 `codes`, and `missing_value` for NaN."""
    return np.array([*lookup, missing_value])[np.nan_to_num(codes, nan=-1).astype(int)]
