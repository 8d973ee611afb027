"""Formatting counts, names and row numbers for error messages and summaries."""

import re
import shlex
from collections.abc import Sequence

import numpy as np

MAX_LISTED_ROWS = 5


def format_count(count: int, noun: str) -> str:
    """Return `count` followed by `noun` in the singular or plural, such as "1,309 rows"."""
    if count == 1:
        return f"1 {noun}"
    if noun.endswith("s"):
        return f"{count:,} {noun}es"
    if re.search("[^aeiou]y$", noun):
        return f"{count:,} {noun[:-1]}ies"
    return f"{count:,} {noun}s"


def format_names(names: Sequence[object], max_count: int = 12) -> str:
    """Return the first `max_count` names, quoted and separated by commas."""
    text = ", ".join(map(repr, names[:max_count]))
    return f"{text}, ..." if len(names) > max_count else text


def format_row_numbers(row_numbers: Sequence[int] | np.ndarray) -> str:
    """Return a phrase such as "row 4" or "rows 4, 7"."""
    noun = "rows" if len(row_numbers) > 1 else "row"
    text = ", ".join(map(str, row_numbers[:MAX_LISTED_ROWS]))
    return f"{noun} {text}, ..." if len(row_numbers) > MAX_LISTED_ROWS else f"{noun} {text}"


def format_column_setting(key: str, column_name: str, value: str) -> str:
    """Return a per-column setting, such as `data.types.zip=categorical`, quoted for a shell."""
    return shlex.quote(f"data.{key}.{column_name}={value}")
