"""Detecting the delimiter and the escape character of a delimited file."""

import csv
import re
from dataclasses import dataclass
from statistics import mode

_DELIMITERS = "\t;|,"  # in order of preference: a comma may also be a decimal mark
_FIELD_CONTENT = re.compile(rf'(?<![^{_DELIMITERS} ])"(?:[^"]|"")*"|[^{_DELIMITERS}]')
_ESCAPED_QUOTE = re.compile(rf'\\"[^{_DELIMITERS}"\n]')  # as MySQL and Spark write a quote
_MAX_SNIFFED_LINE_LENGTH = 20_000
_MODE_COPIES_PER_LINE = 20


@dataclass(frozen=True)
class Dialect:
    """The syntax of a delimited file. The quote character is always `"`."""

    delimiter: str = ","
    has_backslash_escapes: bool = False


def detect_dialect(lines: list[str], delimiter: str | None) -> Dialect:
    """Return the dialect of a file that starts with `lines`. `delimiter` overrides detection."""
    has_backslash_escapes = any(map(_ESCAPED_QUOTE.search, lines))
    return Dialect(delimiter or _sniff_delimiter(lines), has_backslash_escapes)


def _sniff_delimiter(lines: list[str]) -> str:
    patterns = [_FIELD_CONTENT.sub("", line[:_MAX_SNIFFED_LINE_LENGTH]) for line in lines]
    patterns = [pattern for pattern in patterns if pattern]
    candidates = set("".join(patterns))
    if len(candidates) <= 1:
        return candidates.pop() if candidates else ","
    # `Sniffer` needs 95% of the lines to agree. Copies of the most frequent pattern keep titles,
    # footnotes and short rows below that limit, however small the file is.
    sample = patterns + [mode(reversed(patterns))] * (_MODE_COPIES_PER_LINE * len(patterns))
    sniffer = csv.Sniffer()
    sniffer.preferred = list(_DELIMITERS)
    return sniffer.sniff("\n".join(sample), _DELIMITERS).delimiter
