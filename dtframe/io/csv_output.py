"""Writing CSV in which a spreadsheet evaluates no text as a formula."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

_FORMULA = r"^(\s*[-+=@－＋＝＠]\s*\S|[\t\r])"
_SIGNED_NUMBER = r"^\s*[-+]+\s*(\p{Sc}?[\d.,' ]*([eE][-+]?\d+)? ?[%\p{Sc}]?)$"  # or signs alone
_NEEDS_QUOTES = '[,;"\t\r\n]'


def format_csv_rows(columns: Sequence[Any]) -> bytes:
    """Return UTF-8 lines for columns of equal length: Arrow arrays, NumPy arrays or lists.

    Text that a spreadsheet would evaluate gets a leading apostrophe. A missing value is an empty
    cell.
    """
    cell_columns = [_format_cells(column) for column in columns]
    if len(cell_columns) == 1:  # otherwise a missing value is an empty line, which readers skip
        (cells,) = cell_columns
        cell_columns = [pc.if_else(pc.equal(cells, ""), '""', cells)]
    lines = pc.binary_join_element_wise(*cell_columns, ",").to_pylist()
    return "\n".join([*lines, ""]).encode()


def _format_cells(column: Any) -> Any:
    if isinstance(column, np.ndarray | list | tuple):
        column = pa.array(column, from_pandas=True)
    texts = column.cast(pa.string()).fill_null("")
    if pa.types.is_floating(column.type) or pa.types.is_integer(column.type):
        return texts
    formula_mask = pc.and_not(
        pc.match_substring_regex(texts, _FORMULA), pc.match_substring_regex(texts, _SIGNED_NUMBER)
    )
    if pc.any(formula_mask).as_py():
        texts = pc.if_else(formula_mask, pc.binary_join_element_wise("'", texts, ""), texts)
    quote_mask = pc.match_substring_regex(texts, _NEEDS_QUOTES)
    if pc.any(quote_mask).as_py():
        quoted = pc.binary_join_element_wise('"', pc.replace_substring(texts, '"', '""'), '"', "")
        texts = pc.if_else(quote_mask, quoted, texts)
    return texts
