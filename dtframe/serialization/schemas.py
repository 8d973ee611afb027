"""A model's columns and target as JSON."""

import operator
from collections.abc import Collection, Mapping
from dataclasses import asdict
from typing import Any, get_args

import numpy as np

from dtframe.serialization.arrays import read_array, require_all
from dtframe.tabular.formats import strip_training_values
from dtframe.tabular.schema import Column, ColumnFormat, ColumnKind, Schema, Target

_DEFAULT_FORMAT_FIELDS = vars(ColumnFormat())


def schema_to_dict(schema: Schema, used_columns: Collection[int]) -> dict[str, Any]:
    """Serialize `schema`. Columns outside `used_columns` keep only their names and types."""
    columns = [
        _column_to_dict(column if index in used_columns else strip_training_values(column))
        for index, column in enumerate(schema.columns)
    ]
    return {"columns": columns, "target": asdict(schema.target)}


def schema_from_dict(document: Mapping[str, Any]) -> Schema:
    columns = tuple(map(_column_from_dict, document["columns"]))
    require_all(len(columns) > 0, "the model has no columns")
    names = {column.name for column in columns}
    require_all(len(names) == len(columns), "two columns have the same name")
    return Schema(columns, _target_from_dict(document["target"]))


def _column_to_dict(column: Column) -> dict[str, Any]:
    format_fields = {
        name: value
        for name, value in vars(column.format).items()
        if value != _DEFAULT_FORMAT_FIELDS[name]
    }
    return {
        "name": column.name,
        "kind": column.kind,
        "levels": column.categories,
        "format": format_fields,
    }


def _column_from_dict(document: Mapping[str, Any]) -> Column:
    name = document["name"]
    kind = document["kind"]
    categories = tuple(document["levels"])
    require_all(isinstance(name, str), "a column name is not a string")
    require_all(kind in get_args(ColumnKind), f"the column kind {kind!r} is unknown")
    require_all(
        all(isinstance(category, str) for category in categories), "a category is not a string"
    )
    require_all(
        not categories or kind in ("ordered", "categorical"), f"a {kind} column has categories"
    )
    return Column(name, kind, categories, _column_format_from_dict(document["format"]))


def _column_format_from_dict(document: Mapping[str, Any]) -> ColumnFormat:
    fields: dict[str, Any] = {
        name: tuple(value) if isinstance(value, list) else value for name, value in document.items()
    }
    column_format = ColumnFormat(**fields)
    match column_format:
        case ColumnFormat(
            has_name=bool() | None,
            missing_values=tuple(spellings),
            has_missing_values=bool() | None,
            decimal_mark="." | "," | None,
            unit=str(),
            is_percent_fraction=bool(),
            max_magnitude=(float() | int() | None) as magnitude,
            is_duration=bool(),
            date_format=(str() | None) as date_format,
            year_range=(int(), int()) | None,
        ) if (
            all(isinstance(spelling, str) for spelling in spellings)
            and 0 <= (magnitude or 0) < np.inf
            and (date_format in (None, "dmy", "mdy", "ymd") or "%" in str(date_format))
        ):
            return column_format
    raise ValueError("a column's format is invalid")


def _target_from_dict(document: Mapping[str, Any]) -> Target:
    names = tuple(document["names"])
    require_all(len(names) > 0, "the target has no name")
    require_all(all(isinstance(name, str) for name in names), "a target name is not a string")

    classes = tuple(document["classes"])
    require_all(
        all(isinstance(label, str | int | float) for label in classes),
        "a class label is not a string or a number",
    )
    require_all(len(set(classes)) == len(classes), "a class is listed twice")

    positive = document["positive"]
    if positive is not None:
        is_in_range = 0 <= operator.index(positive) < len(classes)
        require_all(is_in_range, "the index of the positive class is out of range")

    costs = None
    if document["costs"] is not None:
        cost_matrix = read_array(document, "costs", (len(classes), len(classes)))
        require_all(cost_matrix >= 0, "a cost is negative")
        costs = tuple(map(tuple, cost_matrix.tolist()))
    return Target(names, classes, positive, costs)
