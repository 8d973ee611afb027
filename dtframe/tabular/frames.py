"""Encoding DataFrames and arrays as the float64 matrices that training and prediction read."""

import sys
from collections.abc import Collection, Mapping, Sequence
from dataclasses import replace
from functools import lru_cache
from typing import Any

import numpy as np
lazy import pandas as pd
lazy import pyarrow as pa

from dtframe.errors import UserError
from dtframe.tabular.categories import factorize
from dtframe.tabular.column_lookup import find_required_columns, make_duplicate_name_error
from dtframe.tabular.formats import MAX_EXACT_INTEGER, add_value_ranges
from dtframe.tabular.schema import Column, ColumnFormat, Schema, Task
from dtframe.tabular.series import convert_to_seconds, encode_column, encode_new_column
from dtframe.tabular.table import Table
from dtframe.tabular.targets import encode_target
from dtframe.tabular.weights import make_weighted_table


def make_table(
    X: Any,
    y: Any,
    task: Task,
    *,
    weights: Any = None,
    class_weight: Any = None,
    priors: Any = None,
    costs: Any = None,
    positive: Any = None,
    side: Any = None,
    groups: Any = None,
    time: Any = None,
) -> Table:
    """Validate and encode the arguments of a fit.

    Parameters
    ----------
    X : DataFrame or array-like of shape (n_rows, n_columns)
        The inputs.
    y : array-like of shape (n_rows,) or (n_rows, n_outputs)
        The target.
    task : {"classification", "regression"}
        How to encode `y`.
    weights : array-like of shape (n_rows,), optional
        Non-negative row weights.
    class_weight : "balanced" or mapping of class to weight, optional
        As in scikit-learn.
    priors : "equal", array-like or mapping of class to float, optional
        Each class's fraction of the total weight.
    costs : array-like or mapping, optional
        A (true class, predicted class) matrix, `{true: cost}` or `{true: {predicted: cost}}`.
    positive : class label, optional
        The positive class.
    side : DataFrame, structured array or mapping of name to column, optional
        Columns that plugins may read and no split may use.
    groups, time : array-like of shape (n_rows,), optional
        Each row's group and time, which constrain the folds.

    Returns
    -------
    Table
        The encoded data.
    """
    X = to_frame_or_array(X)
    columns, values = encode_inputs(X)
    row_count = len(values)
    if not values.size:
        empty_axis = "feature(s)" if row_count else "sample(s)"
        raise UserError(
            f"The table is empty: it has 0 {empty_axis} (shape={values.shape}) "
            "while a minimum of 1 is required."
        )
    target, encoded_y = encode_target(y, task, positive, costs)
    _check_length("The target", encoded_y, row_count)
    return make_weighted_table(
        Schema(columns, target),
        values,
        encoded_y,
        sample_weight=weights,
        class_weight=class_weight,
        priors=priors,
        side=None if side is None else _encode_side_columns(side, X),
        groups=None if groups is None else _encode_groups(groups, row_count),
        time=None if time is None else _encode_times(time, row_count),
    )


def encode_inputs(X: Any) -> tuple[tuple[Column, ...], np.ndarray]:
    """Return the columns of `X`, and its values as float64 of shape (n_rows, n_columns).

    The values may be a read-only view of `X`.
    """
    X = to_frame_or_array(X)
    names = _get_column_names(X)
    if len(set(names)) < len(names):
        raise make_duplicate_name_error(next(name for name in names if names.count(name) > 1))
    has_names = is_dataframe(X) and all(isinstance(label, str) for label in X.columns.tolist())
    if _is_numeric(X):
        columns: Sequence[Column] = _make_numeric_columns(names, has_names)
        values = _convert_to_matrix(X)
    else:
        columns, values = _encode_mixed_columns(X, names, has_names)
    _check_no_infinity(values, columns)
    columns = add_value_ranges(columns, values)
    for index, column in enumerate(columns):
        if (column.format.max_magnitude or 0) >= MAX_EXACT_INTEGER:
            _check_integer_precision(column.name, _get_series(X, index), values[:, index])
    return columns, values


def encode_new_rows(
    X: Any, columns: Sequence[Column], used_indices: Collection[int] | None = None
) -> np.ndarray:
    """Encode `X` with the training `columns`. An unseen category becomes a missing value.

    A DataFrame's columns are matched by name, and an array's by position. Only the columns in
    `used_indices` (by default, all) are required; the others may be returned as NaN.
    """
    X = to_frame_or_array(X)
    input_indices = _match_columns(X, columns, used_indices)
    if input_indices is None and _is_numeric(X) and not any(map(_needs_conversion, columns)):
        values = _convert_to_matrix(X)
    else:
        values = np.full((len(X), len(columns)), np.nan, order="F")
        indices = range(len(columns)) if used_indices is None else used_indices
        for index in indices:
            series = _get_series(X, index if input_indices is None else input_indices[index])
            values[:, index] = encode_new_column(columns[index], series)
    _check_no_infinity(values, columns, used_indices)
    return values


def is_dataframe(X: object) -> bool:
    """Return whether `X` is a pandas DataFrame, without importing pandas."""
    pandas = sys.modules.get("pandas")
    return pandas is not None and isinstance(X, pandas.DataFrame)


def to_frame_or_array(X: Any) -> Any:
    """Convert any supported container to a pandas DataFrame or a 2-D array."""
    if type(X) is not np.ndarray:
        if is_dataframe(X):
            return X
        if hasattr(X, "__arrow_c_stream__") and hasattr(X, "columns"):
            # Nullable, since a float64 would round the large integers of a column with nulls.
            nullable_types = {pa.int64(): pd.Int64Dtype(), pa.uint64(): pd.UInt64Dtype()}
            return pa.table(X).to_pandas(types_mapper=nullable_types.get)
        if hasattr(X, "to_pandas"):
            return to_frame_or_array(X.to_pandas())
        if isinstance(X, np.ma.MaskedArray):
            return to_frame_or_array(np.where(np.ma.getmaskarray(X), np.nan, X.data.astype(object)))
        X = X.toarray() if hasattr(X, "toarray") else _convert_to_array(X)
    if X.ndim != 2:
        raise UserError(
            f"X must have 2 dimensions, rows and columns, but has {X.ndim}. Reshape your "
            "data with X.reshape(-1, 1) for one column, or X.reshape(1, -1) for one row."
        )
    return X


def has_positional_names(columns: Sequence[Column]) -> bool:
    """Return whether `columns` were named x0, x1, ... after their positions."""
    has_name = columns[0].format.has_name
    if has_name is not None:
        return not has_name
    # Saved format version 1 does not record it.
    return all(column.name == f"x{index}" for index, column in enumerate(columns))


def _convert_to_array(rows: Any) -> np.ndarray:
    try:
        array = np.asarray(rows)
    except ValueError:
        raise UserError("The rows differ in length. Each must have one value per column.") from None
    # NumPy would convert the numbers beside a text column to text.
    return np.asarray(rows, object) if array.dtype.kind in "US" else array


def _convert_to_matrix(X: Any) -> np.ndarray:
    """Return numeric `X` as a contiguous float64 array, without a copy if possible."""
    values = np.asarray(X, np.float64) if isinstance(X, np.ndarray) else X.to_numpy(np.float64)
    return values if values.flags.forc else np.ascontiguousarray(values)


def _is_numeric(X: Any) -> bool:
    if isinstance(X, np.ndarray):
        return X.dtype.kind in "fiub"
    return all(isinstance(dtype, np.dtype) and dtype.kind in "fiu" for dtype in X.dtypes.tolist())


def _needs_conversion(column: Column) -> bool:
    return bool(column.kind != "numeric" or column.format.missing_values or column.format.unit)


def _get_column_names(X: Any) -> tuple[str, ...]:
    if isinstance(X, np.ndarray):
        return _make_positional_names(X.shape[1])
    return tuple(map(str, X.columns.tolist()))


def _get_series(X: Any, index: int) -> Any:
    if isinstance(X, np.ndarray):
        return X[:, index]
    return X[X.columns[index]] if X.columns.is_unique else X.iloc[:, index]


@lru_cache(maxsize=16)
def _make_positional_names(count: int) -> tuple[str, ...]:
    return tuple(f"x{index}" for index in range(count))


@lru_cache(maxsize=16)
def _make_numeric_columns(names: tuple[str, ...], has_names: bool) -> tuple[Column, ...]:
    return tuple(Column(name, format=ColumnFormat(has_name=has_names)) for name in names)


def _encode_mixed_columns(
    X: Any, names: tuple[str, ...], has_names: bool
) -> tuple[list[Column], np.ndarray]:
    columns = []
    values = np.empty(X.shape, order="F")
    for index, name in enumerate(names):
        column, values[:, index] = encode_column(name, _get_series(X, index))
        columns.append(replace(column, format=replace(column.format, has_name=has_names)))
    return columns, values


def _match_columns(
    X: Any, columns: Sequence[Column], used_indices: Collection[int] | None
) -> dict[int, int] | None:
    """Map each used column to its index in `X`. Return None if they match by position."""
    if not isinstance(X, np.ndarray):
        names = _get_column_names(X)
        trained_names = tuple(column.name for column in columns)
        if names == trained_names:
            return None
        if _is_matched_by_name(X, names, columns):
            indices = range(len(columns)) if used_indices is None else used_indices
            return find_required_columns({index: trained_names[index] for index in indices}, names)
    if X.shape[1] != len(columns):
        raise UserError(
            f"X has {X.shape[1]} features, but dtframe is expecting {len(columns)} features as "
            "input: the columns that the model was fitted on, in the same order."
        )
    return None


def _is_matched_by_name(frame: Any, names: tuple[str, ...], columns: Sequence[Column]) -> bool:
    trained_names = tuple(column.name for column in columns)
    if not has_positional_names(columns):
        return frame.columns.dtype.kind != "i" or not set(names).isdisjoint(trained_names)
    was_unnamed = columns[0].format.has_name is False
    was_array = was_unnamed and trained_names == _make_positional_names(len(columns))
    if was_array and len(names) == len(columns):
        return False
    return set(trained_names) <= set(names)


def _encode_side_columns(side: Any, X: Any) -> dict[str, np.ndarray]:
    """Return the columns of a mapping, a DataFrame or a structured array, for the rows of `X`."""
    if field_names := getattr(getattr(side, "dtype", None), "names", None):
        side = {name: side[name] for name in field_names}
    elif hasattr(side, "columns"):
        side = to_frame_or_array(side)
    elif getattr(side, "name", None):
        side = {side.name: side}
    elif not isinstance(side, Mapping):
        raise UserError(f"side must be a DataFrame or map names to columns, not {side!r:.60}.")
    side_columns = {}
    hint = " Cross-validation slices side= for each fold if it is a DataFrame."
    for name, series in side.items():
        values = np.asarray(_select_fold_rows(series, X))
        _check_length(f"The side column {name!r}", values, len(X), hint)
        side_columns[str(name)] = values
    return side_columns


def _select_fold_rows(series: Any, X: Any) -> Any:
    """Select a Series' rows by label, since scikit-learn passes a whole mapping to every fold."""
    is_longer_series = is_dataframe(X) and isinstance(series, pd.Series) and len(series) > len(X)
    if is_longer_series and series.index.is_unique and X.index.isin(series.index).all():
        return series.loc[X.index]
    return series


def _encode_groups(groups: Any, row_count: int) -> np.ndarray:
    dtype = getattr(groups, "dtype", None)
    if isinstance(dtype, np.dtype) and dtype.kind in "iu":
        values = np.asarray(groups)  # float64 would merge large identifiers
        _check_length("The group column", values, row_count)
    else:
        _, values = _encode_complete_column("group", groups, row_count)
    return np.unique(values, return_inverse=True)[1]


def _encode_times(times: Any, row_count: int) -> np.ndarray:
    column, values = _encode_complete_column("time", times, row_count)
    if column.kind == "categorical":
        return convert_to_seconds("time", np.asarray(times, object))
    return values


def _encode_complete_column(role: str, series: Any, row_count: int) -> tuple[Column, np.ndarray]:
    """Encode the group or time column, which must have no missing value."""
    if not hasattr(series, "dtype"):
        series = _convert_to_array(series)
    column, values = encode_column(role, series)
    _check_length(f"The {role} column", values, row_count)
    if missing_count := np.count_nonzero(np.isnan(values)):
        raise UserError(
            f"The {role} column has a missing value in {missing_count} row(s). "
            f"Every row needs a {role}."
        )
    return column, values


def _check_length(description: str, values: np.ndarray, row_count: int, hint: str = "") -> None:
    if values.shape[:1] != (row_count,):
        value_count = len(values) if values.ndim else 1
        raise UserError(
            f"{description} has {value_count} values but the table has {row_count} rows: "
            f"inconsistent numbers of samples.{hint}"
        )


def _check_no_infinity(
    values: np.ndarray, columns: Sequence[Column], used_indices: Collection[int] | None = None
) -> None:
    infinity_mask = np.isinf(values)
    if not np.count_nonzero(infinity_mask):
        return
    for index in np.flatnonzero(infinity_mask.any(axis=0)).tolist():
        if used_indices is None or index in used_indices:
            raise UserError(
                f"Column {columns[index].name!r} contains infinity, first at position "
                f"{infinity_mask[:, index].argmax()}. Use a finite number, or NaN for a missing "
                "value."
            )


def _check_integer_precision(name: str, series: Any, values: np.ndarray) -> None:
    if series.dtype.kind != "f" and len(factorize(series)[1]) > len(factorize(values)[1]):
        raise UserError(
            f"Column {name!r} holds integers beyond 2**53 that differ by less than float64 can "
            "represent. Subtract a constant, or convert the column to text if it holds codes."
        )
