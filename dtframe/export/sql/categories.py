"""Categorical columns in SQL: the predicates that mirror `match_categories`.

A category with a unique normalized key matches every cell with that key. Categories that share a
key match by their unpadded text, and those that share that too match by their exact text. A
predicate applies only the normalization that its own categories need.
"""

import re
import unicodedata
from collections import Counter, defaultdict
from collections.abc import Iterable
from typing import Literal, NamedTuple

from dtframe.errors import UserError
from dtframe.export.sql.syntax import Check, Dialect
from dtframe.inspection.conditions import Condition
from dtframe.tabular.categories import (
    UNSEEN,
    match_categories,
    normalize_category,
    normalize_spelling,
    strip_padding,
)
from dtframe.tabular.schema import Column

type MatchMode = Literal["exact", "unpadded", "key", "number"]

_NUMBER_KEY = re.compile(r"-?[0-9]+(\.[0-9]+)?")
_DATE_KEY = re.compile(r"[0-9]{4}-[0-9]{2}-[0-9]{2}")
_BOOLEAN_SPELLINGS = {"0": "false", "1": "true"}
# Python lowers İ to two code points, and Σ by its position in the word. SQL engines do neither.
_SPECIAL_CASING = {"İ": "İ".lower(), "Σ": "σ", "ς": "σ"}


class CategoryKey(NamedTuple):
    """How one category is recognized: the mode, and the text that the cell has in that mode."""

    mode: MatchMode
    text: str


class CategoryOperand:
    """A categorical or ordered column."""

    def __init__(self, column: Column, dialect: Dialect) -> None:
        self.dialect = dialect
        self._keys = _compute_keys(column.categories)
        # "true" matches the category "1", unless it is a category of its own.
        key_counts = Counter(map(normalize_category, column.categories))
        self._boolean_keys = {key for key in _BOOLEAN_SPELLINGS if key_counts[key] == 1}
        modes = {key.mode for key in self._keys}
        self._identifier = dialect.quote_identifier(column.name)
        template = dialect.category_text
        if "number" in modes and dialect.numeric_category_text:
            template = dialect.numeric_category_text
        text = dialect.text.format(column=self._identifier)
        self._text = template.format(column=self._identifier, text=text)
        self._unpadded = dialect.trim_padding.format(self._text)
        self._letters = set("".join(column.categories))
        # Other spellings of a missing value match no category, and so are missing already.
        spellings = column.format.missing_values
        self._missing_spellings = [
            (strip_padding(spelling), index)
            for spelling, index in zip(
                spellings, match_categories(spellings, column.categories), strict=True
            )
            if index != UNSEEN
        ]

        if "exact" in modes and dialect.ignores_trailing_spaces:
            raise UserError(
                f"Column {column.name!r} has categories that differ only in padding, which this "
                "SQL dialect ignores. Strip the column's text and fit again."
            )
        templates = [dialect.is_invalid_category]
        if modes & {"exact", "unpadded"}:
            templates.append(dialect.ignores_case)
        is_invalid = " OR ".join(filter(None, templates)).format(text=self._text)
        message = "text without NUL in a binary collation"
        self.checks = [Check(is_invalid, message)] if is_invalid else []

    def format_alternatives(self, condition: Condition) -> list[str]:
        """Return predicates of which at least one is true where `condition` holds."""
        if not condition.includes_missing:
            return self._format_matches(sorted(condition.categories)) or ["1 = 0"]
        # An unseen value is routed as a missing value, so this side is "none of the others".
        other_indices = [
            index for index in range(len(self._keys)) if index not in condition.categories
        ]
        if not other_indices:
            return ["1 = 1"]
        matches = " OR ".join(self._format_matches(other_indices))
        return [f"{self._identifier} IS NULL", f"NOT ({matches})"]

    def _format_matches(self, indices: list[int]) -> list[str]:
        """Return alternatives that recognize these categories. Only a NULL cell gives NULL."""
        texts_by_mode: dict[MatchMode, list[str]] = defaultdict(list)
        for index in indices:
            mode, text = self._keys[index]
            texts_by_mode[mode].append(text)
        matches = []
        if texts := texts_by_mode["exact"]:
            exact_text = self.dialect.exact_text.format(text=self._text)
            matches.append(self.dialect.format_membership(exact_text, texts))
        if texts := texts_by_mode["unpadded"]:
            matches.append(self._match_unpadded(texts))
        if keys := texts_by_mode["key"]:
            matches.append(self._match_keys(keys))
        if keys := texts_by_mode["number"]:
            matches += self._match_numbers(keys)
        if spellings := [text for text, index in self._missing_spellings if index in indices]:
            return [f"({' OR '.join(matches)}) AND NOT ({self._match_unpadded(spellings)})"]
        return matches

    def _match_unpadded(self, texts: list[str]) -> str:
        return self.dialect.format_membership(*self._normalize_unicode(texts))

    def _normalize_unicode(self, texts: list[str]) -> tuple[str, list[str]]:
        """Return an unpadded expression, and the values that it has for cells equal to `texts`."""
        decomposed = [unicodedata.normalize("NFD", text) for text in texts]
        if decomposed == texts:
            return self._unpadded, texts
        if self.dialect.normalize_unicode:
            return self.dialect.normalize_unicode.format(self._unpadded), texts
        return self._unpadded, [*texts, *decomposed]

    def _match_keys(self, keys: list[str]) -> str:
        dates = [key for key in keys if _DATE_KEY.fullmatch(key)]
        midnights = [f"{date}{separator}00:00:00" for date in dates for separator in " t"]
        expression, spellings = self._normalize_unicode([*keys, *midnights])
        for letter, lowercase in self._find_case_replacements(spellings):
            old, new = map(self.dialect.quote_string, (letter, lowercase))
            expression = f"REPLACE({expression}, {old}, {new})"
        if any(spelling != spelling.upper() for spelling in spellings):
            expression = f"LOWER({expression})"
        return self.dialect.format_membership(expression, spellings)

    def _find_case_replacements(self, spellings: list[str]) -> list[tuple[str, str]]:
        """Return (letter, lowercase) for the letters of `spellings` that LOWER may get wrong."""
        text = " ".join(spellings)
        replacements = {old: new for old, new in _SPECIAL_CASING.items() if new in text}
        if "İ" in self._letters and "i" in text:
            replacements["İ"] = _SPECIAL_CASING["İ"]
        if not self.dialect.has_unicode_lower:
            for letter in self._letters.union(text.upper()):
                if not letter.isascii() and letter != letter.lower() and letter.lower() in text:
                    replacements[letter] = letter.lower()
        return sorted(replacements.items())

    def _match_numbers(self, keys: list[str]) -> list[str]:
        """Match numbers as text, so that long identifiers keep all of their digits."""
        booleans = [_BOOLEAN_SPELLINGS[key] for key in keys if key in self._boolean_keys]
        if self.dialect.regex_match:
            unpadded = f"LOWER({self._unpadded})" if booleans else self._unpadded
            pattern = "|".join([*booleans, *_make_number_patterns(keys)])
            return [self.dialect.format_regex_match(unpadded, pattern)]
        matches = [self._match_keys(booleans)] if booleans else []
        groups: dict[tuple[str, bool], list[str]] = defaultdict(list)
        for key in keys:
            sign, magnitude = _split_sign(key)
            digits = magnitude.lstrip("0")
            groups[sign, digits != magnitude] += [digits] if "." in key else [digits, f"{digits}."]
        for (sign, is_below_one), spellings in groups.items():
            matches.append(self._match_digits(spellings, sign, is_below_one))
        return matches

    def _match_digits(self, spellings: list[str], sign: str, is_below_one: bool) -> str:
        """Match numbers without a regex, by trimming `sign` and the insignificant zeros."""
        text = self._text
        trailing_zero = f"CASE WHEN {text} LIKE '%.%' THEN '0' ELSE '' END"
        digits = f"LTRIM(LTRIM(RTRIM({self._unpadded}, {trailing_zero}), '{sign}'), '0')"
        predicates = [self.dialect.format_membership(digits, spellings)]
        if sign == "-":
            predicates.append(f"{text} LIKE '%-%'")
        if len(sign) == 1:
            predicates.append(f"{text} NOT LIKE '%{sign}{sign}%'")
        else:
            predicates.append(f"REPLACE({text}, '-', '+') NOT LIKE '%++%'")
        if is_below_one:  # without this, "", "-" and "." would be zero
            predicates.append(f"LTRIM({self._unpadded}, '{sign}') LIKE '0%'")
        return " AND ".join(predicates)


def _compute_keys(categories: tuple[str, ...]) -> list[CategoryKey]:
    """Return the most normalized key that identifies each category."""
    keys = [normalize_category(category).replace("ς", "σ") for category in categories]
    shared_keys = {key for key, count in Counter(keys).items() if count > 1}
    for index, category in enumerate(categories):
        if keys[index] in shared_keys & _BOOLEAN_SPELLINGS.keys():
            keys[index] = normalize_spelling(category)
    unpadded_texts = [strip_padding(category) for category in categories]
    key_counts = Counter(keys)
    unpadded_counts = Counter(unpadded_texts)
    category_keys = []
    for category, unpadded, key in zip(categories, unpadded_texts, keys, strict=True):
        if key_counts[key] == 1:
            mode: MatchMode = "number" if _NUMBER_KEY.fullmatch(key) else "key"
            category_keys.append(CategoryKey(mode, key))
        elif unpadded_counts[unpadded] == 1:
            category_keys.append(CategoryKey("unpadded", unpadded))
        else:
            category_keys.append(CategoryKey("exact", category))
    return category_keys


def _make_number_patterns(keys: Iterable[str]) -> list[str]:
    """Return regexes that together match every spelling of the numbers `keys`."""
    groups = defaultdict(list)
    for key in keys:
        sign, magnitude = _split_sign(key)
        prefix = "-" if sign == "-" else f"[{sign}]?"
        suffix = "0*" if "." in key else "([.]0*)?"
        groups[prefix, suffix].append(magnitude.replace(".", "[.]"))
    return [f"{prefix}0*({'|'.join(group)}){suffix}" for (prefix, suffix), group in groups.items()]


def _split_sign(key: str) -> tuple[str, str]:
    """Return the sign characters that a spelling of the number `key` may have, and its digits."""
    if key.startswith("-"):
        return "-", key[1:]
    return "-+" if key == "0" else "+", key
