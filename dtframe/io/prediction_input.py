"""Reading a file with a model's columns: matched by name, and parsed as in training."""

from collections import Counter
from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np

from dtframe.errors import UserError
from dtframe.io.options import ReadOptions
from dtframe.io.raw_table import RawTable, RowChunk
from dtframe.io.readers.files import open_table
from dtframe.tabular.categories import strip_padding
from dtframe.tabular.column_lookup import find_required_columns, make_duplicate_name_error
from dtframe.tabular.formats import MIN_ROWS_FOR_BLANK_COLUMN
from dtframe.tabular.frames import has_positional_names
from dtframe.tabular.messages import format_count, format_names
from dtframe.tabular.parsing.column_parser import MAX_EXAMPLE_LENGTH, ColumnParser
from dtframe.tabular.parsing.locale_format import LocaleFormat
from dtframe.tabular.parsing.raw_column import RawColumn
from dtframe.tabular.schema import UNKNOWN_FORMAT, Column, ColumnFormat

_MAX_PENDING_CHUNKS = 8
_MAX_FILE_NOTES = 20
_MAX_UNSEEN_EXAMPLES = 3


@dataclass(frozen=True, eq=False)
class PredictionInput:
    """One chunk of a file, encoded for a model."""

    values: np.ndarray  # (n_rows, n_model_columns) like `Table.values`; NaN in unused columns
    names: tuple[str, ...]  # of the file's columns
    chunk: RowChunk  # the file's cells as written


def read_prediction_input(
    path: Path,
    columns: Sequence[Column],
    used_indices: Collection[int] | None,
    options: ReadOptions,
    notes: list[str],
    lenient: bool = False,
) -> Iterator[PredictionInput]:
    """Stream a file in chunks. A file without rows gives one empty chunk.

    Only the `columns` in `used_indices` (if None, all) must be in the file. Notes for the user are
    appended to `notes` after the last chunk. With `lenient`, an invalid number or date is a
    missing value, and a column may be blank throughout.
    """
    if used_indices is None:
        used_indices = range(len(columns))
    trained_spellings = [text for column in columns for text in column.format.missing_values]
    spellings = tuple(dict.fromkeys([*options.locale.missing_values, *trained_spellings]))
    locale_options = replace(options.locale, missing_values=spellings)
    used_names = [columns[index].name for index in used_indices]
    lenient_names = [column.name for column in columns] if lenient else []
    error_hint = "Correct the file, or pass --lenient to read such cells as missing values."

    with open_table(path, options, used_names, is_streaming=True) as raw_table:
        encoder = ChunkEncoder(raw_table, columns, used_indices, lenient_names)
        locale = None
        pending_inputs: list[PredictionInput] = []
        for chunk in raw_table.chunks:
            if locale is None:
                locale = LocaleFormat(locale_options, raw_table.delimiter, chunk.columns)
            parser = ColumnParser(locale, chunk.row_numbers, raw_table.notes)
            values = encoder.encode_chunk(chunk, parser, error_hint)
            pending_inputs.append(PredictionInput(values, raw_table.names, chunk))
            # Buffer rows while a column may still be blank, so no prediction precedes that error.
            if not encoder.blank_indices or len(pending_inputs) > _MAX_PENDING_CHUNKS:
                yield from pending_inputs
                pending_inputs.clear()
        encoder.check_blank_columns("Correct the file, or pass --lenient to predict without it.")
        yield from pending_inputs
        if locale is None:
            empty_chunk = RowChunk.from_records([], [], raw_table.column_count)
            yield PredictionInput(np.empty((0, len(columns))), raw_table.names, empty_chunk)
        notes += list(dict.fromkeys(raw_table.notes))[:_MAX_FILE_NOTES]
        notes += encoder.format_unseen_notes()


class ChunkEncoder:
    """Finds a model's columns in a file, and encodes its chunks one after another.

    For the columns in `lenient_names`, invalid cells and an all-blank column are accepted.
    """

    def __init__(
        self,
        raw_table: RawTable,
        columns: Sequence[Column],
        used_indices: Collection[int],
        lenient_names: Collection[str],
    ) -> None:
        self._columns = columns
        self._lenient_names = set(lenient_names)
        self._file_indices = _match_columns(raw_table, columns, used_indices)
        self._row_count = 0
        self._file_formats: dict[int, ColumnFormat] = {}  # what earlier chunks were parsed with
        self._unseen_counts: Counter[str] = Counter()
        self._unseen_examples: dict[str, list[str]] = {}
        # The columns that were complete in training, and have had no value in this file so far.
        self.blank_indices = {
            index
            for index in used_indices
            if columns[index].format.has_missing_values is False
            and columns[index].name not in self._lenient_names
        }

    def encode_chunk(self, chunk: RowChunk, parser: ColumnParser, error_hint: str) -> np.ndarray:
        """Return the chunk's values, of shape (n_rows, n_model_columns)."""
        values = np.full((len(chunk), len(self._columns)), np.nan, order="F")
        for index, file_index in self._file_indices.items():
            column = self._columns[index]
            raw_column = chunk.columns[file_index]
            if column.kind in ("numeric", "date"):
                values[:, index] = self._parse_column(index, raw_column, parser, error_hint)
            else:
                values[:, index] = self._encode_categories(column, raw_column, parser)
        self._row_count += len(chunk)
        self.blank_indices = {
            index
            for index in self.blank_indices
            if np.isnan(values[:, index]).all()
            and self._columns[index].name not in self._unseen_counts
        }
        return values

    def check_blank_columns(self, error_hint: str) -> None:
        """After the last chunk, raise if a column was blank in every row."""
        if self.blank_indices and self._row_count >= MIN_ROWS_FOR_BLANK_COLUMN:
            raise UserError(
                f"Column {self._columns[min(self.blank_indices)].name!r} is blank in all "
                f"{self._row_count:,} rows, but the model uses it and it was never blank in "
                f"training. {error_hint}"
            )

    def format_unseen_notes(self) -> list[str]:
        """Return a note for each column that had unseen categories."""
        return [
            f"{name}: unseen categories, such as {format_names(self._unseen_examples[name])}, "
            f"are treated as missing values in {format_count(count, 'row')}"
            for name, count in self._unseen_counts.items()
        ]

    def _encode_categories(
        self, column: Column, raw_column: RawColumn, parser: ColumnParser
    ) -> np.ndarray:
        values, unseen_indices = parser.encode_new_categories(column, raw_column)
        if len(unseen_indices):
            self._unseen_counts[column.name] += len(unseen_indices)
            texts = map(raw_column.get_text, unseen_indices[:_MAX_UNSEEN_EXAMPLES])
            examples = dict.fromkeys(text[:MAX_EXAMPLE_LENGTH] for text in texts)
            self._unseen_examples.setdefault(column.name, list(examples))
        return values

    def _parse_column(
        self, index: int, raw_column: RawColumn, parser: ColumnParser, error_hint: str
    ) -> np.ndarray:
        """Parse one chunk of a numeric or date column, consistently with the chunks before it."""
        column = self._columns[index]
        earlier_format = self._file_formats.get(index, UNKNOWN_FORMAT)
        expected_column = replace(column, format=_merge_formats(earlier_format, column.format))
        chunk_format, values = parser.parse_new_column(
            expected_column, raw_column, None if column.name in self._lenient_names else error_hint
        )
        for key, earlier_value, value in (
            ("decimal", earlier_format.decimal_mark, chunk_format.decimal_mark),
            ("date_format", earlier_format.date_format, chunk_format.date_format),
        ):
            if earlier_value and value and earlier_value != value:
                raise UserError(
                    f"Column {column.name!r} was read with {earlier_value!r} up to row "
                    f"{parser.row_numbers[0] - 1}, but later rows need {value!r}. Set data.{key}."
                )
        self._file_formats[index] = _merge_formats(chunk_format, earlier_format)
        return values


def _match_columns(
    raw_table: RawTable, columns: Sequence[Column], used_indices: Collection[int]
) -> dict[int, int]:
    """Map each used model column to its index in the file."""
    required_indices = used_indices
    if raw_table.header is None or has_positional_names(columns):
        required_indices = range(len(columns))  # an absent column would shift the others
    required_names = {int(index): columns[index].name for index in required_indices}
    file_indices = find_required_columns(required_names, raw_table.names, normalize=True)
    header_counts = Counter(map(strip_padding, raw_table.header or ()))
    trained_names = {column.name for column in columns}
    for name in required_names.values():
        if header_counts[name] > 1 and f"{name} (2)" not in trained_names:
            raise make_duplicate_name_error(name)
    return {index: file_indices[index] for index in used_indices}


def _merge_formats(preferred: ColumnFormat, default: ColumnFormat) -> ColumnFormat:
    """Return `default` with the decimal mark and date format of `preferred`, where it has them."""
    return replace(
        default,
        decimal_mark=preferred.decimal_mark or default.decimal_mark,
        date_format=preferred.date_format or default.date_format,
    )
