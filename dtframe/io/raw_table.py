"""A file's table before its columns have kinds. Every reader returns one."""

from collections.abc import Callable, Collection, Iterator, Sequence
from dataclasses import dataclass, field
from functools import cached_property

import numpy as np
import pyarrow as pa

from dtframe.errors import UserError
from dtframe.io.limits import BYTES_PER_CELL, check_memory
from dtframe.tabular.categories import strip_padding
from dtframe.tabular.column_lookup import find_column_indices
from dtframe.tabular.parsing.raw_column import RawColumn
from dtframe.tabular.schema import ColumnKind


@dataclass(frozen=True, eq=False)
class RowChunk:
    """Some rows of a table, in file order."""

    columns: Sequence[RawColumn]
    row_numbers: np.ndarray  # (n_rows,) from 1, as an editor or a spreadsheet shows them

    @classmethod
    def from_records(
        cls, records: Sequence[Sequence[str]], row_numbers: Sequence[int], column_count: int
    ) -> RowChunk:
        columns = zip(*records, strict=True) if records else [()] * column_count
        raw_columns = [RawColumn.from_texts(texts) for texts in columns]
        return cls(raw_columns, np.array(row_numbers, np.int64))

    def __len__(self) -> int:
        return len(self.row_numbers)

    def take_rows(self, indices: np.ndarray) -> RowChunk:
        return RowChunk([column[indices] for column in self.columns], self.row_numbers[indices])

    def drop_rows(self, indices: np.ndarray) -> RowChunk:
        return self.take_rows(np.delete(np.arange(len(self)), indices)) if len(indices) else self


def concatenate_chunks(chunks: Sequence[RowChunk]) -> RowChunk:
    """Join chunks without copying cells. A format with `stored_numbers` has only one chunk."""
    if len(chunks) == 1:
        return chunks[0]
    columns = []
    for parts in zip(*(chunk.columns for chunk in chunks), strict=True):
        arrays = [array for part in parts for array in part.array.chunks]
        columns.append(RawColumn(pa.chunked_array(arrays, parts[0].array.type)))
    return RowChunk(columns, np.concatenate([chunk.row_numbers for chunk in chunks]))


@dataclass(eq=False)
class RawTable:
    """A table's header, and an iterator over its rows."""

    header: Sequence[str] | None  # as written, so names may be blank or repeated
    column_count: int
    chunks: Iterator[RowChunk]
    notes: list[str] = field(default_factory=list)  # for the summary; grows as chunks are read
    delimiter: str = ""  # "" unless the file is text
    estimated_bytes: float = 0  # the memory that all rows need; 0 if unknown
    # What the file format declares, by column index.
    declared_kinds: dict[int, ColumnKind] = field(default_factory=dict)
    declared_orders: dict[int, tuple[str, ...]] = field(default_factory=dict)
    duration_indices: set[int] = field(default_factory=set)
    # A faster alternative to `chunks`. It takes the indices of the columns that must stay text,
    # and returns all rows, or None if it does not apply.
    read_in_bulk: Callable[[Collection[int]], RowChunk | None] | None = None

    @cached_property
    def names(self) -> tuple[str, ...]:
        """A unique, non-blank name for each column."""
        if self.header is None:
            return tuple(f"x{index}" for index in range(self.column_count))
        names: dict[str, None] = {}  # an ordered set
        for column_number, text in enumerate(self.header, 1):
            stem = strip_padding(text) or f"column {column_number}"
            name = stem
            occurrence = 1
            while name in names:
                occurrence += 1
                name = f"{stem} ({occurrence})"
            names[name] = None
        return tuple(names)

    def has_blank_name(self, column_index: int) -> bool:
        return self.header is not None and not strip_padding(self.header[column_index])

    def read_all_rows(self, text_column_names: Sequence[str] = ()) -> RowChunk:
        """Return all rows, if they fit in memory. The named columns keep their spelling."""
        check_memory(self.estimated_bytes)
        if self.read_in_bulk is not None:
            chunk = self.read_in_bulk(set(find_column_indices(text_column_names, self.names)))
            if chunk is not None:
                return chunk
        chunks = []
        allocated_bytes = 0
        cell_count = 0
        for chunk in self.chunks:
            chunks.append(chunk)
            allocated_bytes += sum(column.array.get_total_buffer_size() for column in chunk.columns)
            cell_count += len(chunk) * self.column_count
            check_memory(allocated_bytes + cell_count * BYTES_PER_CELL, allocated_bytes)
        if not chunks or not self.column_count:
            raise UserError("The table is empty: it has no rows under its header.")
        return concatenate_chunks(chunks)
