"""How one file writes its numbers, dates and missing values."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from dtframe.tabular.formats import PercentScale
from dtframe.tabular.parsing.raw_column import RawColumn, to_mask

DATE_ORDERS = ("dmy", "mdy", "ymd")
MAX_INSPECTED_COLUMNS = 200  # heuristics examine only the first columns of a wide table
# In lower case. Among categories, only "" and "?" are missing values.
MISSING_VALUE_SPELLINGS = frozenset(
    {"", "?", ".", "-", "--", "–", "—", "na", "n/a", "n.a.", "n.a", "nan", "nat", "<na>", "null"}
    | {"none", "nil", "\\n", "#n/a", "#na", "#div/0!", "#value!", "#ref!", "#num!", "#name?"}
    | {"#null!", "-nan"}
)
_EVIDENCE_ROW_COUNT = 500
_DIGITS_AND_MARKS = re.compile(r"-?\d[\d.,]*")
# For each decimal mark and date order, the texts that no other one can produce.
_EVIDENCE_PATTERNS = {
    ".": re.compile(r"-?([\d,]+\.(\d{1,2}|\d{4,})|(0|[\d,]{4,})\.\d+|\d{1,3}(,\d{3}){2,})"),
    ",": re.compile(r"-?([\d.]+,(\d{1,2}|\d{4,})|(0|[\d.]{4,}),\d+)"),
    "dmy": re.compile(r"(1[3-9]|[23]\d)[-/.](0?\d|1[0-2])[-/.]\d{4}\b.*"),
    "mdy": re.compile(r"(0?\d|1[0-2])[-/.](1[3-9]|[23]\d)[-/.]\d{4}\b.*"),
}


@dataclass(frozen=True)
class LocaleOptions:
    """The user's settings for parsing values. An option that is None is inferred."""

    missing_values: tuple[str, ...] = ()  # additional spellings, such as "-999"
    decimal_mark: str | None = None  # "." or ","
    date_format: str | None = None  # one of `DATE_ORDERS`, or a strptime format
    last_year: int | None = None  # two-digit years stand for the hundred years that end here
    percent_scale: PercentScale | None = None


class LocaleFormat:
    """The user's options, and the evidence of a file's other columns for an ambiguous column.

    `delimiter` is "" unless the columns come from a text file.
    """

    def __init__(
        self, options: LocaleOptions, delimiter: str, raw_columns: Sequence[RawColumn]
    ) -> None:
        self.options = options
        self.delimiter = delimiter
        self.missing_categories = ("", "?", *options.missing_values)
        self.parsed_date_orders: set[str] = set()  # each was the only fit for some whole column
        self._raw_columns = raw_columns

    def find_missing_values(self, texts: pa.Array) -> np.ndarray:
        """Return a mask of the unpadded `texts` that are missing values among numbers or dates."""
        spellings = [*MISSING_VALUE_SPELLINGS, *map(str.lower, self.options.missing_values)]
        return to_mask(pc.is_in(pc.utf8_lower(texts), pa.array(spellings)))

    def detect_convention(self, candidates: Sequence[str]) -> str | None:
        """Return the only one of these decimal marks or date orders that the file demonstrates."""
        conventions = self.parsed_date_orders.intersection(candidates)
        if not conventions:
            conventions = self._demonstrated_conventions.intersection(candidates)
        return conventions.pop() if len(conventions) == 1 else None

    @cached_property
    def _demonstrated_conventions(self) -> set[str]:
        conventions = set()
        for raw_column in self._raw_columns[:MAX_INSPECTED_COLUMNS]:
            if not raw_column.is_numeric:
                conventions |= _find_conventions(raw_column)
        return conventions


def _find_conventions(raw_column: RawColumn) -> set[str]:
    head = raw_column.get_head(_EVIDENCE_ROW_COUNT)
    if raw_column.stored_numbers is not None:
        head = head.filter(np.isnan(raw_column.stored_numbers[:_EVIDENCE_ROW_COUNT]))
    texts = [text.strip() for text in head.drop_null().to_pylist()]
    number_count = sum(bool(_DIGITS_AND_MARKS.fullmatch(text)) for text in texts)
    is_mostly_numeric = 2 * number_count > len(texts)
    return {
        convention
        for convention, pattern in _EVIDENCE_PATTERNS.items()
        if (is_mostly_numeric or convention in DATE_ORDERS) and any(map(pattern.fullmatch, texts))
    }
