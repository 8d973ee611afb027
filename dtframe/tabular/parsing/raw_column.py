"""A column as a file stores it, before its kind is known."""

from collections.abc import Collection, Iterable
from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from dtframe.tabular.categories import PADDING, strip_padding

HEAD_LENGTH = 100  # rows that are examined before a whole column is processed


class DistinctTexts(NamedTuple):
    """A dictionary-encoded column: row `i` holds `texts[codes[i]]`."""

    texts: pa.Array  # without padding; the last one is "", for empty cells
    codes: np.ndarray  # (n_rows,)


@dataclass(frozen=True, eq=False)
class RawColumn:
    """The cells of one column, as text or as numbers."""

    array: pa.ChunkedArray  # null or NaN where a cell is empty
    # (n_rows,) For text mixed with numbers, as in a workbook: the numbers, with NaN elsewhere.
    stored_numbers: np.ndarray | None = None

    @classmethod
    def from_texts(
        cls, texts: Iterable[str | None], numbers: np.ndarray | None = None
    ) -> RawColumn:
        """Build a text column. `numbers` is not NaN for the cells that were stored as numbers."""
        array = pa.chunked_array([[text or None for text in texts]], pa.string())
        if numbers is None or np.isnan(numbers).all():
            return cls(array)
        return cls(array, numbers)

    def __len__(self) -> int:
        return len(self.array)

    def __getitem__(self, row_indices: np.ndarray) -> RawColumn:
        numbers = None if self.stored_numbers is None else self.stored_numbers[row_indices]
        return RawColumn(self.array.take(row_indices), numbers)

    @property
    def is_numeric(self) -> bool:
        """Whether all cells are stored as numbers."""
        return self.array.type != pa.string()

    @cached_property
    def texts(self) -> pa.ChunkedArray:
        """Every cell as text, including its padding; null where it is empty."""
        return _cast_to_text(self.array)

    @cached_property
    def distinct(self) -> DistinctTexts:
        encoded = self.texts.dictionary_encode().combine_chunks()
        texts = pa.concat_arrays([trim_padding(encoded.dictionary), pa.array([""])])
        return DistinctTexts(texts, encoded.indices.fill_null(len(texts) - 1).to_numpy())

    def get_head(self, row_count: int = HEAD_LENGTH) -> pa.ChunkedArray:
        """Return the first cells as text."""
        return _cast_to_text(self.array[:row_count])

    def get_text(self, row_index: int) -> str:
        """Return one cell as text, without padding."""
        return strip_padding(_cast_to_text(self.array.slice(row_index, 1))[0].as_py() or "")

    def get_text_buffers(self) -> list[pa.Buffer]:
        """Return the buffers that hold the characters of all cells, for fast scans."""
        buffers = (chunk.buffers()[2] for chunk in self.texts.chunks)
        return [buffer for buffer in buffers if buffer]

    def is_in(self, texts: Collection[str]) -> np.ndarray:
        """Return a mask of the cells that equal one of `texts`. An empty cell equals ""."""
        if self.is_numeric and not any(map(_may_be_number, texts)):
            return to_mask(pc.is_null(self.array, nan_is_null=True)) & ("" in texts)
        cells = trim_padding(self.texts).fill_null("")
        return to_mask(pc.is_in(cells, pa.array(texts, pa.string())))


def trim_padding(texts: Any) -> Any:
    return pc.utf8_trim(texts, PADDING)


def to_mask(condition: Any) -> np.ndarray:
    """Convert an Arrow boolean array to NumPy, with False for null."""
    return condition.fill_null(False).to_numpy(zero_copy_only=False)


def match_pattern(texts: Any, pattern: str) -> np.ndarray:
    """Return a mask of the Arrow `texts` that contain a match of the RE2 `pattern`."""
    return to_mask(pc.match_substring_regex(texts, pattern))


def _may_be_number(text: str) -> bool:
    return text[-1:].isdigit() and text[0] in "-0123456789"


def _cast_to_text(array: pa.ChunkedArray) -> pa.ChunkedArray:
    if pa.types.is_floating(array.type):
        array = pc.if_else(pc.is_nan(array), None, array)
    return array.cast(pa.string())
