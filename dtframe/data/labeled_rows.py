"""The rows of one file that have a target, with each column encoded for its role."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np
lazy import pandas as pd

from dtframe.data.column_roles import ColumnRoles
from dtframe.data.missing_targets import drop_missing_classes
from dtframe.data.source import Source
from dtframe.errors import UserError
from dtframe.io.inference.column_types import infer_column, is_row_identifier
from dtframe.io.raw_table import RawTable, RowChunk
from dtframe.tabular.categories import format_category, look_up_codes
from dtframe.tabular.column_lookup import find_column_indices
from dtframe.tabular.formats import MAX_EXACT_INTEGER, add_value_ranges
from dtframe.tabular.messages import (
    format_column_setting,
    format_count,
    format_names,
    format_row_numbers,
)
from dtframe.tabular.parsing.column_parser import ColumnParser
from dtframe.tabular.parsing.locale_format import LocaleFormat, LocaleOptions
from dtframe.tabular.parsing.numbers import parse_numbers
from dtframe.tabular.parsing.raw_column import RawColumn
from dtframe.tabular.schema import Column, ColumnKind, Task
from dtframe.tabular.targets import infer_numeric_task, is_integral


class LabeledRows:
    """Parses a file's target, drops the rows that lack it, and encodes other columns on request.

    For a test file, `trained_targets` are the target columns of the training file.

    Attributes
    ----------
    chunk : RowChunk
        The rows that have a target.
    keep_mask : ndarray of shape (n_file_rows,)
        Which of the file's rows those are.
    target_columns : tuple of Column
        The parsed target columns.
    """

    def __init__(
        self,
        raw_table: RawTable,
        chunk: RowChunk,
        source: Source,
        locale_options: LocaleOptions,
        roles: ColumnRoles,
        trained_targets: Sequence[Column] | None = None,
    ) -> None:
        self.chunk = chunk
        self.roles = roles
        self.notes = raw_table.notes
        self._raw_table = raw_table
        self._source = source
        self._column_indices = {name: index for index, name in enumerate(raw_table.names)}
        locale = LocaleFormat(locale_options, raw_table.delimiter, chunk.columns)
        self.parser = ColumnParser(locale, chunk.row_numbers, self.notes)

        self.target_columns, self._target_values = self._encode_targets(trained_targets)
        self.keep_mask = ~np.isnan(self._target_values).any(axis=1)
        if not self.keep_mask.all():
            self._drop_unlabeled_rows()

    def infer_task(self) -> Task:
        """Return the task that the settings name or imply, or else that the target suggests."""
        source = self._source
        match source.task:
            case "classification" | "regression":
                return source.task
        if source.task is not None:
            raise UserError(f"data.task must be classification or regression, not {source.task!r}.")
        if len(self.target_columns) > 1:
            return "regression"
        class_settings = (source.positive, source.class_weight, source.priors, source.costs)
        column = self.target_columns[0]
        if column.categories or any(setting is not None for setting in class_settings):
            return "classification"
        if column.name in self.roles.kinds:
            return "regression"
        return infer_numeric_task(self._target_values)

    def make_y(self, task: Task) -> Any:
        """Return the target as a Series of labels, or a DataFrame of outputs."""
        if task == "regression" or len(self.target_columns) > 1:
            for column in self.target_columns:
                if column.categories:
                    raise UserError(f"The target {column.name!r} must hold numbers for regression.")
            return pd.DataFrame(self._target_values, columns=self.roles.targets)
        column = self.target_columns[0]
        values = self._target_values[:, 0]
        if column.categories:
            labels: Any = pd.Categorical.from_codes(values.astype(int), column.categories)
        elif is_integral(values) and np.abs(values).max() < MAX_EXACT_INTEGER:
            labels = values.astype(np.int64)
        else:
            labels = [format_category(value) for value in values.tolist()]
        return pd.Series(labels, name=column.name, copy=False)

    def encode_inputs(self) -> tuple[tuple[Column, ...], np.ndarray]:
        """Return the columns that a model may split on, and their values (n_rows, n_columns)."""
        columns: list[Column] = []
        values = np.empty((len(self.chunk), len(self.roles.inputs)), order="F")
        identifier_names = []
        empty_names = []
        for name in self.roles.inputs:
            note_count = len(self.notes)
            column, column_values = self._encode_column(name)
            has_blank_name = self._raw_table.has_blank_name(self._column_indices[name])
            has_user_kind = name in self.roles.kinds
            if np.isnan(column_values[0]) and np.isnan(column_values).all():
                empty_names.append(name)
            elif not has_user_kind and is_row_identifier(column, column_values, has_blank_name):
                identifier_names.append(name)
                del self.notes[note_count:]
            else:
                values[:, len(columns)] = column_values
                columns.append(column)
        if not columns:
            raise self._make_no_input_error(identifier_names)
        if identifier_names:
            self.notes.append(
                f"left out as row identifiers: {', '.join(identifier_names)} "
                "(data.types can keep one)"
            )
        if empty_names:
            self.notes.append(f"left out as empty: {', '.join(empty_names)}")
        values = values[:, : len(columns)]
        return add_value_ranges(self._add_file_formats(columns), values), values

    def encode_metadata(self, role: str) -> np.ndarray | None:
        """Return each row's "weight", "time", "group" or "folds" value; None without that role."""
        name = self.roles.metadata.get(role)
        if name is None:
            return None
        if role in ("group", "folds"):
            raw_column = self._get_raw_column(name)
            column, values = self.parser.encode_categorical(name, raw_column)
            if role == "folds" and all(map(str.isdecimal, column.categories)):
                _, values = self.parser.encode_ordered(name, raw_column, order=None)
        else:
            column, values = self._encode_column(name, "numeric" if role == "weight" else None)
            if column.kind == "categorical":
                raise UserError(
                    f"The {role} column {name!r} must hold numbers or dates. For other text, set "
                    "data.date_format or data.order."
                )
        invalid_mask = np.isnan(values)
        problem = "empty"
        if role == "weight":
            invalid_mask |= values < 0
            problem = "empty or negative"
        if invalid_mask.any():
            raise UserError(
                f"The {role} column {name!r} is {problem} in "
                f"{format_row_numbers(self.chunk.row_numbers[invalid_mask])}. "
                "Every row needs a value there."
            )
        return values

    def encode_side_columns(self) -> dict[str, np.ndarray]:
        """Return each side column as numbers, or as text with None for a missing value."""
        side_columns = {}
        for name in self.roles.side:
            column, values = self._encode_column(name)
            if column.categories:
                values = look_up_codes(column.categories, values, None)
            side_columns[name] = values
        return side_columns

    def _get_raw_column(self, name: str) -> RawColumn:
        if name not in self._column_indices:  # a test file may spell a name differently
            self._column_indices[name] = find_column_indices([name], self._raw_table.names)[0]
        if self._column_indices[name] < 0:
            raise UserError(f"The column {name!r} of the training file is missing.")
        return self.chunk.columns[self._column_indices[name]]

    def _encode_column(
        self, name: str, default_kind: ColumnKind | None = None
    ) -> tuple[Column, np.ndarray]:
        """Encode a column as the user's kind, else `default_kind`, else the file's, else infer."""
        raw_column = self._get_raw_column(name)
        index = self._column_indices[name]
        order = self.roles.orders.get(name) or self._raw_table.declared_orders.get(index)
        kind = self.roles.kinds.get(name, default_kind)
        if kind is None:
            kind = "ordered" if order else self._raw_table.declared_kinds.get(index)
        if kind is None:
            return infer_column(self.parser, name, raw_column)
        if kind == "categorical":
            return self.parser.encode_categorical(name, raw_column)
        if kind == "ordered":
            return self.parser.encode_ordered(name, raw_column, order)

        error_hint = None
        if name not in self.roles.kinds:
            setting = format_column_setting("types", name, kind)
            error_hint = f"Correct the file, or read such cells as missing values: {setting}."
        column, values = self.parser.parse_training_column(
            Column(name, kind), raw_column, error_hint
        )
        missing_texts = self.parser.locale.missing_categories
        if np.isnan(values).all() and not raw_column.is_in(missing_texts).all():
            key = "data.date_format" if kind == "date" else "data.decimal"
            raise UserError(f"No cell of column {name!r} is {kind}. Check data.types and {key}.")
        return column, values

    def _encode_targets(
        self, trained_targets: Sequence[Column] | None
    ) -> tuple[tuple[Column, ...], np.ndarray]:
        """Return the target columns and their values (n_rows, n_targets), NaN where missing."""
        columns = []
        value_arrays = []
        for index, name in enumerate(self.roles.targets):
            trained = None if trained_targets is None else trained_targets[index]
            column, values = self._encode_target(name, trained)
            if column.kind == "categorical":
                column, values = drop_missing_classes(
                    column, values, self._source, trained, self.notes
                )
            columns.append(column)
            value_arrays.append(values)
        return tuple(columns), np.column_stack(value_arrays)

    def _encode_target(self, name: str, trained: Column | None) -> tuple[Column, np.ndarray]:
        raw_column = self._get_raw_column(name)
        if trained is not None and trained.categories:
            return self.parser.encode_categorical(name, raw_column)
        task = self._source.task
        column, values = self._encode_column(name, None if trained is None else "numeric")
        if task == "regression" and column.categories and name not in self.roles.kinds:
            if not parse_numbers(name, raw_column, self.parser.locale).valid_count:
                raise UserError(
                    f"Regression needs numbers, but the target {name!r} holds "
                    f"{format_names(column.categories, max_count=3)}. "
                    "Use data.task=classification or another target."
                )
            return self._encode_column(name, "numeric")
        if column.kind == "date":
            if task == "classification":
                return self.parser.encode_categorical(name, raw_column)
            raise UserError(
                f"The target {name!r} holds dates. Choose another column with data.target."
            )
        is_unique = len(column.categories) == np.count_nonzero(~np.isnan(values))
        if task is None and is_unique and is_row_identifier(column, values, has_blank_name=False):
            raise UserError(
                f"The target {name!r} has a different text in every row, so there is nothing to "
                "learn. Choose another column with data.target, or for learner=dissimilarity set "
                "data.task=classification."
            )
        return column, values

    def _drop_unlabeled_rows(self) -> None:
        if not self.keep_mask.any():
            raise UserError(
                f"No row has a value for the target {self.roles.targets[0]!r}. Choose another "
                "column with data.target."
            )
        indices = np.flatnonzero(~self.keep_mask)
        self.notes.append(
            f"left out: {format_count(len(indices), 'row')} without a target "
            f"({format_row_numbers(self.chunk.row_numbers[indices])})"
        )
        self._target_values = self._target_values[self.keep_mask]
        self.chunk = self.chunk.drop_rows(indices)
        self.parser = replace(self.parser, row_numbers=self.chunk.row_numbers)

    def _add_file_formats(self, columns: Sequence[Column]) -> list[Column]:
        """Add to each column's format what applies to the whole file."""
        decimal_marks = {column.format.decimal_mark for column in columns} - {None}
        file_decimal_mark = decimal_marks.pop() if len(decimal_marks) == 1 else None
        updated_columns = []
        for column in columns:
            column_format = replace(
                column.format,
                has_name=self._raw_table.header is not None,
                decimal_mark=column.format.decimal_mark or file_decimal_mark,
                is_duration=self._column_indices[column.name] in self._raw_table.duration_indices,
            )
            updated_columns.append(replace(column, format=column_format))
        return updated_columns

    def _make_no_input_error(self, identifier_names: Sequence[str]) -> UserError:
        hint = "If the file has more columns, set data.delimiter or data.header."
        if identifier_names:
            names = ", ".join(identifier_names)
            hint = f"{names} only identifies rows; to keep it, name it in data.types."
        return UserError(f"No column is left to predict {self.roles.targets[0]!r} from. {hint}")
