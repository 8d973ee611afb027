"""MARS models as JSON."""

from collections.abc import Mapping
from typing import Any, get_args

import numpy as np

from dtframe.models.splines import Factor, FactorForm, Splines
from dtframe.serialization.arrays import encode_array, read_array, require_all
from dtframe.tabular.schema import Schema


def splines_to_dict(model: Splines) -> dict[str, Any]:
    """Serialize `model`, with zeros in place of the statistics of columns that it does not use."""
    used_mask = np.isin(np.arange(len(model.fill_values)), model.used_columns)
    return {
        "terms": [[list(factor) for factor in term] for term in model.terms],
        "coefficients": encode_array(model.coefficients),
        "gains": encode_array(model.gains),
        "fills": encode_array(np.where(used_mask, model.fill_values, 0)),
        "spans": encode_array(np.where(used_mask[:, None], model.value_ranges, 0)),
        "report": dict(model.report),
    }


def splines_from_dict(schema: Schema, document: Mapping[str, Any]) -> Splines:
    terms = [tuple(_read_factor(schema, factor) for factor in term) for term in document["terms"]]
    require_all(len(terms) > 0, "the model has no terms")
    require_all(not schema.target.classes, "a splines model requires a regression target")
    gains = read_array(document, "gains", (len(terms),))
    require_all(gains >= 0, "a term's gain is negative")
    column_count = len(schema.columns)
    return Splines(
        schema,
        terms,
        coefficients=read_array(document, "coefficients", (len(terms), schema.target.width)),
        gains=gains,
        fill_values=read_array(document, "fills", (column_count,)),
        value_ranges=read_array(document, "spans", (column_count, 2)),
        report=dict(document["report"]),
    )


def _read_factor(schema: Schema, fields: Any) -> Factor:
    column, form, knot = fields
    is_valid_column = type(column) is int and 0 <= column < len(schema.columns)
    require_all(is_valid_column, "a column index is out of range")
    require_all(form in get_args(FactorForm.__value__), f"the factor form {form!r} is unknown")
    knot = float(knot)
    require_all(np.isfinite(knot), "a knot is not finite")
    if form == "level":
        category_indices = range(len(schema.columns[column].categories))
        require_all(knot in category_indices, "a category is out of range")
    return Factor(column, form, knot)
