"""What a SQL dialect must define: quoting, and templates that read a column of unknown type."""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import NamedTuple

from dtframe.errors import UserError

type Replacements = tuple[tuple[str, str], ...]  # (old, new), applied in order

# One backslash, whether or not the session treats backslashes as escapes.
_BACKSLASH = r"SUBSTR('\\', 1, 1)"


class Check(NamedTuple):
    """A validation of one cell. The query fails with `message` if `is_invalid` is true."""

    is_invalid: str
    message: str


@dataclass(frozen=True, kw_only=True)
class Dialect:
    """The syntax of one database engine.

    The export does not know the types of the table's columns, so a template must either be valid
    for every type or make the query fail. Templates are `str.format` strings with these fields:

    - `column`: the quoted identifier.
    - `text`, `number`, `date_text`, `date`, `is_text_date`: the result of that template.
    - `is_present`: false or NULL if the cell is NULL or its text spells a missing value.
    - `is_iso_date`: whether `date_text` is an ISO 8601 date whose zone is `zone_pattern`.
    """

    # Identifiers and literals
    identifier_quotes: str = '""'
    identifier_escapes: Replacements = (('"', '""'),)
    is_case_sensitive: bool = False  # whether "age" and "Age" are two columns
    has_identifier_fallback: bool = False  # whether an unknown identifier is a string literal
    string_prefix: str = ""
    string_escapes: Replacements = (("'", "''"),)
    has_backslash_modes: bool = False  # whether a session setting makes a backslash an escape
    concatenation: tuple[str, str] = ("({})", " || ")  # template, separator
    booleans: tuple[str, str] = ("FALSE", "TRUE")
    has_boolean_type: bool = True
    double_result: str = "{}"  # gives a literal, and so the whole CASE, the type float64
    max_case_depth: int | None = None

    # Validation
    error_message: str = "{}"  # wraps the literal of each message
    raise_error: str = "CAST({} AS INTEGER)"  # fails unless its argument, a message, is NULL
    error_hint: str = ""

    # Text
    text: str = "CAST({column} AS TEXT)"
    category_text: str = "{text}"  # the results of string functions on it compare by code point
    numeric_category_text: str | None = None  # replaces it if some category is a number
    exact_text: str = "{text}"  # compares by code point itself; `text` is `category_text` here
    is_text: str
    trim_padding: str
    regex_match: str | None = None  # positional fields: text, pattern
    normalize_unicode: str | None = None  # to normal form C
    has_unicode_lower: bool = True
    ignores_trailing_spaces: bool = False
    is_invalid_category: str | None = None
    ignores_case: str | None = None  # whether the column's collation does, despite `text`

    # Numbers
    number: str = "CAST({column} AS FLOAT8)"
    nullable_number: str = "CASE WHEN {is_present} THEN {number} END"
    is_invalid_number: str

    # Dates. `utc` is a threshold in ISO form, and `operator` is <= or >.
    date_text: str = "TRIM({text})"
    date: str
    timestamp: str = "TIMESTAMP '{utc}'"
    date_comparison: str = "CASE WHEN {is_present} THEN {date} END {operator} {timestamp}"
    zone_pattern: str = "(Z|[-+][0-9:]+)?"
    is_invalid_date: str = "{is_present} AND NOT ({is_iso_date})"
    is_text_date: str | None = None  # replaces `is_text` where that is true of date types too

    # Durations. An integer is invalid: pandas writes one in the unit of the timedelta dtype.
    duration_seconds: str | None = None  # None if the column is compared in its own type
    is_invalid_duration: str | None = None  # None if durations are not supported

    def quote_identifier(self, name: str) -> str:
        """Return `name` as a quoted identifier."""
        if not name or "\0" in name:
            raise UserError(f"SQL cannot name a column {name!r}. Rename it and fit again.")
        escaped_name = _apply_replacements(name, self.identifier_escapes)
        return self.identifier_quotes[0] + escaped_name + self.identifier_quotes[1]

    def quote_string(self, text: str) -> str:
        """Return a constant expression whose value is `text` in every escaping mode."""
        if "\0" in text:
            raise UserError(f"SQL cannot hold the text {text!r}. Export the tree as Python.")
        if self.has_backslash_modes and "\\" in text:
            template, separator = self.concatenation
            parts = map(self.quote_string, text.split("\\"))
            return template.format(f"{separator}{_BACKSLASH}{separator}".join(parts))
        return f"{self.string_prefix}'{_apply_replacements(text, self.string_escapes)}'"

    def format_membership(
        self, expression: str, strings: Iterable[str], is_negated: bool = False
    ) -> str:
        """Return the predicate that `expression` is one of `strings`, or none of them."""
        literals = [self.quote_string(string) for string in dict.fromkeys(strings)]
        if len(literals) == 1:
            return f"{expression} {'<>' if is_negated else '='} {literals[0]}"
        return f"{expression} {'NOT IN' if is_negated else 'IN'} ({', '.join(literals)})"

    def format_regex_match(self, expression: str, pattern: str) -> str:
        """Return the predicate that all of `expression` matches `pattern`."""
        assert self.regex_match is not None
        return self.regex_match.format(expression, self.quote_string(f"^({pattern})$"))


def _apply_replacements(text: str, replacements: Replacements) -> str:
    for old, new in replacements:
        text = text.replace(old, new)
    return text
