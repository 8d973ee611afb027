"""Encoding a raw column as a given kind, with errors and notes that cite its rows."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from numbers import Real

import numpy as np
lazy import pandas as pd

from dtframe.errors import UserError
from dtframe.tabular.categories import (
    UNSEEN,
    build_lookup,
    format_category,
    match_categories,
    strip_padding,
)
from dtframe.tabular.column_lookup import normalize_column_name
from dtframe.tabular.formats import convert_bare_percentages
from dtframe.tabular.messages import (
    MAX_LISTED_ROWS,
    format_column_setting,
    format_count,
    format_names,
    format_row_numbers,
)
from dtframe.tabular.parsing.dates import parse_dates
from dtframe.tabular.parsing.locale_format import LocaleFormat, LocaleOptions
from dtframe.tabular.parsing.numbers import (
    add_numeric_spellings,
    has_merged_integers,
    parse_numbers,
)
from dtframe.tabular.parsing.parse_result import ParseResult
from dtframe.tabular.parsing.raw_column import RawColumn
from dtframe.tabular.schema import Column, ColumnFormat

MAX_EXAMPLE_LENGTH = 40  # characters of a cell that a message quotes
_MAX_SUGGESTED_CATEGORIES = 12
_MAX_CATEGORIES_FOR_DUPLICATE_CHECK = 1000
_CURRENCY_SYMBOLS = {"USD": "$", "US$": "$", "EUR": "€", "GBP": "£"}


@dataclass(frozen=True, eq=False)
class ColumnParser:
    """Encodes the columns of one chunk of rows as float64.

    Where a method takes `error_hint`, a cell that is not a valid number or date raises an error
    that ends with that hint. If it is None, such a cell becomes a missing value, with a note.
    """

    locale: LocaleFormat
    row_numbers: np.ndarray  # (n_rows,) as messages cite them
    notes: list[str]  # appended to

    def parse_training_column(
        self, column: Column, raw_column: RawColumn, error_hint: str | None
    ) -> tuple[Column, np.ndarray]:
        """Parse a numeric or date column. Return it with its format, and its values."""
        parse = parse_dates if column.kind == "date" else parse_numbers
        result = parse(column.name, raw_column, self.locale)
        return self.accept_training_result(column, raw_column, result, error_hint)

    def accept_training_result(
        self, column: Column, raw_column: RawColumn, result: ParseResult, error_hint: str | None
    ) -> tuple[Column, np.ndarray]:
        """Like `parse_training_column`, for a column that is already parsed."""
        self._check_result(column, raw_column, result, error_hint)
        if column.kind == "date":
            return replace(column, format=result.format), result.values
        if has_merged_integers(raw_column, result.values):
            raise UserError(
                f"Column {column.name!r} holds integers beyond 2**53 that differ by less than "
                "float64 can represent. Subtract a constant, exclude it with data.ignore, or set "
                f"{format_column_setting('types', column.name, 'categorical')}."
            )
        missing_values = add_numeric_spellings(self.locale.options.missing_values)
        column_format = replace(result.format, missing_values=missing_values)
        return replace(column, format=column_format), result.values

    def parse_new_column(
        self, column: Column, raw_column: RawColumn, error_hint: str | None
    ) -> tuple[ColumnFormat, np.ndarray]:
        """Parse new cells of a trained numeric or date column. Return their format and values."""
        parse = parse_dates if column.kind == "date" else parse_numbers
        result = parse(column.name, raw_column, self.locale, column.format)
        self._check_result(column, raw_column, result, error_hint)
        trained_unit = column.format.unit
        unit = result.format.unit
        if trained_unit and unit and _normalize_unit(trained_unit) != _normalize_unit(unit):
            raise UserError(
                f"Column {column.name!r} is in {unit}, but was in {trained_unit} in training. "
                f"Convert it to {trained_unit}."
            )
        values = result.values
        if trained_unit == "%" and not unit:
            values = convert_bare_percentages(column, values, self.locale.options.percent_scale)
        return result.format, values

    def encode_categorical(self, name: str, raw_column: RawColumn) -> tuple[Column, np.ndarray]:
        """Encode a training column as unordered categories."""
        texts = self._get_category_texts(raw_column)
        categories = sorted(set(texts) - {""})
        if {category.lower() for category in categories} <= {"true", "false"}:
            spelling_by_value = {category.lower(): category for category in categories}
            categories = sorted(spelling_by_value.values(), key=str.lower)
        elif len(categories) <= _MAX_CATEGORIES_FOR_DUPLICATE_CHECK:
            self._note_near_duplicates(name, categories)
        column_format = ColumnFormat(missing_values=self.locale.options.missing_values)
        column = Column(name, "categorical", tuple(categories), column_format)
        lookup = {category: index for index, category in enumerate(categories)}
        text_values = [
            lookup[text] if text in lookup else _encode_category(text, column) for text in texts
        ]
        return column, np.array(text_values, float).take(raw_column.distinct.codes)

    def encode_ordered(
        self, name: str, raw_column: RawColumn, order: Iterable[object] | None
    ) -> tuple[Column, np.ndarray]:
        """Encode a training column as categories in `order`, or else in numeric order."""
        texts = tuple(sorted(set(self._get_category_texts(raw_column)) - {""}))
        labels = self._sort_numerically(name, texts) if order is None else list(order)
        categories = tuple(
            format_category(label) if index == UNSEEN else texts[index]
            for label, index in zip(labels, match_categories(labels, texts), strict=True)
        )
        column_format = ColumnFormat(missing_values=self.locale.options.missing_values)
        column = Column(name, "ordered", categories, column_format)
        unlisted_texts = [text for text in texts if np.isnan(_encode_category(text, column))]
        if unlisted_texts:
            raise UserError(
                f"data.order must list each category of {name!r} once; "
                f"check {format_names(unlisted_texts)}."
            )
        values, _ = self.encode_new_categories(column, raw_column)
        return column, values

    def encode_new_categories(
        self, column: Column, raw_column: RawColumn
    ) -> tuple[np.ndarray, np.ndarray]:
        """Encode cells as `column.categories`. Also return the rows of unseen categories."""
        texts = self._get_category_texts(raw_column, column.categories)
        indices = np.array(match_categories(texts, column.categories))
        missing_mask = np.array([not text for text in texts], bool)
        unseen_mask = (indices == UNSEEN) & ~missing_mask
        text_values = np.where(missing_mask | unseen_mask, np.nan, indices)
        codes = raw_column.distinct.codes
        return text_values[codes], np.flatnonzero(unseen_mask[codes])

    def format_invalid_cells(self, raw_column: RawColumn, result: ParseResult) -> str:
        """Return a phrase such as "'twelve', 'see note' in rows 22, 24"."""
        indices = result.invalid_indices
        texts = (raw_column.get_text(index) for index in indices[:MAX_LISTED_ROWS])
        examples = list(dict.fromkeys(text[:MAX_EXAMPLE_LENGTH] for text in texts))
        phrase = f"{format_names(examples)} in {format_row_numbers(self.row_numbers[indices])}"
        if len(indices) > MAX_LISTED_ROWS:
            phrase += f" ({format_count(len(indices), 'cell')})"
        return phrase

    def _get_category_texts(
        self, raw_column: RawColumn, categories: tuple[str, ...] = ()
    ) -> list[str]:
        """Return the column's distinct texts, with "" for each missing value.

        "?" is not missing if it is in `categories`, as in a model fitted on a DataFrame.
        """
        known_texts = build_lookup(categories, strip_padding)
        missing_texts = {text for text in self.locale.missing_categories if text not in known_texts}
        texts = map(strip_padding, raw_column.distinct.texts.to_pylist())
        return ["" if text in missing_texts else text for text in texts]

    def _sort_numerically(self, name: str, texts: Sequence[str]) -> list[object]:
        numbers = parse_numbers(name, RawColumn.from_texts(texts), self.locale).values
        if np.isnan(numbers).any():
            suggested_order = ",".join(texts[:_MAX_SUGGESTED_CATEGORIES])
            raise UserError(
                f"The order of column {name!r} is not known. List its categories from lowest to "
                f"highest, as in {format_column_setting('order', name, f'[{suggested_order}]')}."
            )
        return [texts[index] for index in np.argsort(numbers)]

    def _check_result(
        self, column: Column, raw_column: RawColumn, result: ParseResult, error_hint: str | None
    ) -> None:
        if result.ambiguity_message:
            raise UserError(result.ambiguity_message)
        if len(result.invalid_indices):
            invalid_cells = self.format_invalid_cells(raw_column, result)
            if error_hint is not None:
                noun = "dates" if column.kind == "date" else "numbers"
                raise UserError(
                    f"Column {column.name!r} holds {noun}, but has {invalid_cells}. {error_hint}"
                )
            self.notes.append(f"{column.name}: read as missing values: {invalid_cells}")
        if result.note:
            self.notes.append(f"{column.name}: {result.note}")

    def _note_near_duplicates(self, name: str, categories: Sequence[str]) -> None:
        first_by_key: dict[str, str] = {}
        for category in categories:
            first = first_by_key.setdefault(normalize_column_name(category.rstrip(".")), category)
            if first != category:
                self.notes.append(
                    f"{name}: {first!r} and {category!r} are kept as different categories"
                )
                return


def parse_text_values(column: Column, values: Sequence[object]) -> np.ndarray:
    """Encode a DataFrame's `values`, some of which are text, for a numeric or date `column`."""
    texts = [None if pd.isna(value) else str(value) for value in values]
    numbers = np.array([value if isinstance(value, Real) else np.nan for value in values], float)
    raw_column = RawColumn.from_texts(texts, numbers)
    options = LocaleOptions(missing_values=column.format.missing_values)
    parser = ColumnParser(LocaleFormat(options, "", [raw_column]), np.arange(len(values)), [])
    _, encoded = parser.parse_new_column(
        column, raw_column, "Convert the column before predicting."
    )
    return encoded


def _encode_category(text: str, column: Column) -> float:
    index = match_categories([text], column.categories)[0] if text else UNSEEN
    return np.nan if index == UNSEEN else index


def _normalize_unit(unit: str) -> str:
    return _CURRENCY_SYMBOLS.get(unit, unit).lower().removesuffix("s")
