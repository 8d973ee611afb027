"""The result of parsing a column as numbers or as dates."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from dtframe.tabular.schema import ColumnFormat


@dataclass(frozen=True, eq=False)
class ParseResult:
    """Parsed values, with what a caller needs to accept or reject them."""

    values: np.ndarray  # (n_rows,) NaN for a missing or invalid cell
    invalid_indices: np.ndarray  # the rows that hold neither a value nor a missing value
    format: ColumnFormat  # the conventions that were applied
    note: str = ""  # for the summary
    ambiguity_message: str = ""  # if set, `values` may be wrong, and using them is this error

    @cached_property
    def valid_count(self) -> int:
        return len(self.values) - int(np.count_nonzero(np.isnan(self.values)))
