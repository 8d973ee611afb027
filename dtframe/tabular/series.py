"""Encoding one in-memory column, a pandas Series or a 1-D array, as float64."""

from typing import Any

import numpy as np
lazy import pandas as pd

from dtframe.errors import UserError
from dtframe.tabular.categories import (
    UNSEEN,
    factorize,
    format_category,
    match_categories,
    strip_padding,
)
from dtframe.tabular.formats import (
    check_epoch_seconds,
    convert_bare_percentages,
    mask_missing_values,
)
from dtframe.tabular.schema import Column, ColumnFormat
lazy from dtframe.tabular.parsing.column_parser import parse_text_values

# Results of `pandas.api.types.infer_dtype`.
_NUMERIC_OBJECT_TYPES = {"integer", "floating", "mixed-integer-float", "decimal", "empty"}
_DATE_OBJECT_TYPES = {"date", "datetime", "datetime64"}


class CellError(UserError, TypeError):
    """A cell holds an unhashable object, such as a list. scikit-learn expects a TypeError."""


def encode_column(name: str, series: Any) -> tuple[Column, np.ndarray]:
    """Infer a training column's kind from its dtype, and return the column with its values."""
    dtype_kind = series.dtype.kind
    if dtype_kind in "iuf":
        return Column(name), _convert_to_numbers(name, series)
    if isinstance(series.dtype, pd.ArrowDtype) and hasattr(series.dtype.pyarrow_dtype, "ordered"):
        series = series.array.__arrow_array__().to_pandas()  # an Arrow dictionary as a Categorical
    if isinstance(series.dtype, pd.PeriodDtype):
        return Column(name, "date"), convert_to_seconds(name, series)
    if getattr(series.dtype, "ordered", False):
        _, distinct_values = _factorize_column(name, series.dtype.categories)
        column = Column(name, "ordered", tuple(map(format_category, distinct_values)))
        return column, encode_new_column(column, series)
    object_type = pd.api.types.infer_dtype(series) if dtype_kind == "O" else ""
    if dtype_kind == "M" or object_type in _DATE_OBJECT_TYPES:
        return Column(name, "date"), convert_to_seconds(name, series)
    if dtype_kind == "m" or object_type == "timedelta":
        column = Column(name, format=ColumnFormat(is_duration=True))
        return column, _convert_to_numbers(name, series)
    if dtype_kind == "c" or object_type in _NUMERIC_OBJECT_TYPES:
        return Column(name), _convert_to_numbers(name, series)
    return _encode_categorical(name, series)


def encode_new_column(column: Column, series: Any) -> np.ndarray:
    """Encode new values of a `column` that was seen in training."""
    column_format = column.format
    if column.kind in ("ordered", "categorical"):
        codes, distinct_values = _factorize_column(column.name, series)
        return _expand_codes(_match_non_missing_values(distinct_values, column), codes)
    has_text_format = column_format.decimal_mark or column_format.date_format or column_format.unit
    if (has_text_format or column_format.missing_values) and _contains_text(series):
        return parse_text_values(column, pd.Series(series).tolist())
    if column.kind == "date":
        values = convert_to_seconds(column.name, series)
        if series.dtype.kind in "iuf":
            check_epoch_seconds(column, values)
    else:
        values = _convert_to_numbers(column.name, series)
    values = mask_missing_values(values, column.kind, column_format.missing_values)
    return convert_bare_percentages(column, values, None) if column_format.unit == "%" else values


def convert_to_seconds(name: str, series: Any) -> np.ndarray:
    """Convert dates or ISO 8601 text to seconds since 1970 in UTC. Numbers are unchanged."""
    if series.dtype.kind in "iuf":
        return _convert_to_numbers(name, series)
    series = pd.Series(series)
    if isinstance(series.dtype, pd.PeriodDtype):
        series = series.dt.to_timestamp()
    try:
        timestamps = pd.DatetimeIndex(pd.to_datetime(series, utc=True, format="ISO8601"))
    except TypeError, ValueError:
        raise UserError(
            f"Column {name!r} must hold dates, or text such as 2024-01-31. "
            "Convert it with pandas.to_datetime."
        ) from None
    microseconds = timestamps.tz_localize(None).to_numpy().astype("datetime64[us]")
    return np.where(np.isnat(microseconds), np.nan, microseconds.view(np.int64) / 1e6)


def _convert_to_numbers(name: str, series: Any) -> np.ndarray:
    dtype_kind = series.dtype.kind
    if dtype_kind in "iufb" and isinstance(series.dtype, np.dtype):
        return np.asarray(series, np.float64)
    if dtype_kind == "c":
        raise UserError(f"Complex data not supported: column {name!r} must hold real numbers.")
    if dtype_kind == "M":
        raise UserError(f"Column {name!r} holds dates, but held numbers in training.")
    if dtype_kind == "m" or (dtype_kind == "O" and pd.api.types.infer_dtype(series) == "timedelta"):
        seconds = pd.to_timedelta(pd.Series(series)).dt.total_seconds()
        return seconds.to_numpy(np.float64, na_value=np.nan)
    series = pd.Series(series)
    if dtype_kind not in "iufb":
        series = series.astype(object)
    try:
        return series.to_numpy(np.float64, na_value=np.nan)
    except (TypeError, ValueError) as error:
        raise UserError(f"Column {name!r} must hold numbers: {error}.") from None


def _encode_categorical(name: str, series: Any) -> tuple[Column, np.ndarray]:
    codes, distinct_values = _factorize_column(name, series)
    texts = [format_category(value) for value in distinct_values]
    if not texts:
        return Column(name), np.full(len(series), np.nan)
    categories = tuple(sorted(set(texts)))
    category_indices = {category: index for index, category in enumerate(categories)}
    values = _expand_codes([category_indices[text] for text in texts], codes)
    return Column(name, "categorical", categories), values


def _contains_text(series: Any) -> bool:
    return series.dtype.kind in "OUT" and any(isinstance(value, str) for value in series)


def _match_non_missing_values(values: list[object], column: Column) -> list[int]:
    """Like `match_categories`, but a missing-value spelling never matches in another case."""
    indices = match_categories(values, column.categories)
    if spellings := column.format.missing_values:
        for value_index, value in enumerate(values):
            if strip_padding(format_category(value)) in spellings:
                indices[value_index] = UNSEEN
    return indices


def _factorize_column(name: str, series: Any) -> tuple[np.ndarray, list]:
    try:
        codes, distinct_values = factorize(series)
    except TypeError as error:
        raise CellError(
            f"Column {name!r}: each cell of the X argument must be a string, a date or a number "
            f"({error})."
        ) from None
    dtype = getattr(series.dtype, "categories", series).dtype
    if dtype.kind == "f" and dtype.itemsize == 4:  # float32(0.1) is the category 0.1
        distinct_values = [float(str(np.float32(value))) for value in distinct_values]
    return codes, distinct_values


def _expand_codes(category_indices: list[int], codes: np.ndarray) -> np.ndarray:
    """Return `category_indices[codes]` as float64, with NaN where either holds -1."""
    lookup = [index if index >= 0 else np.nan for index in category_indices]
    lookup.append(np.nan)  # selected by the code -1
    return np.array(lookup)[codes]
