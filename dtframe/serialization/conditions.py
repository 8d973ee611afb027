"""Split conditions as JSON."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from dtframe.models.ragged import get_segment_ids
from dtframe.models.tree.conditions import (
    ALL_CHILDREN,
    CATEGORY_SPLIT,
    CONDITION_DTYPE,
    INTERVAL_SPLIT,
    LEAF,
    OBLIQUE_SPLIT,
    SOFT_SPLIT,
    THRESHOLD_SPLIT,
    SplitConditions,
    get_range_indices,
    get_range_lengths,
    set_ranges,
)
from dtframe.serialization.arrays import encode_array, read_array, require_all
from dtframe.tabular.schema import Schema

FIELDS_BY_KEY = {
    "threshold": "threshold",
    "column": "column",
    "arity": "child_count",
    "gap": "missing_child",
    "form": "split_type",
    "strict": "is_strict",
    "saw_gaps": "has_missing_values",
}


def conditions_to_dict(conditions: SplitConditions) -> dict[str, Any]:
    """Serialize one array per field, over the conditions followed by their surrogates."""
    conditions = conditions.compact()
    records = np.concatenate([conditions.records, conditions.surrogates])
    return {
        "count": len(records),
        **{key: encode_array(records[field]) for key, field in FIELDS_BY_KEY.items()},
        "n_terms": encode_array(get_range_lengths(records, "term")),
        "n_backups": encode_array(get_range_lengths(records, "surrogate")),
        "terms": encode_array(conditions.terms),
    }


def conditions_from_dict(
    schema: Schema, document: Mapping[str, Any], node_count: int
) -> SplitConditions:
    """Invert `conditions_to_dict`. The records after the first `node_count` are surrogates."""
    record_count = document["count"]
    max_record_count = node_count * max(1, len(schema.columns))
    require_all(
        node_count <= record_count <= max_record_count,
        f"{node_count} nodes cannot have {record_count} split conditions",
    )
    shape = (record_count,)
    all_records = np.zeros(shape, CONDITION_DTYPE)
    for key, field in FIELDS_BY_KEY.items():
        all_records[field] = read_array(
            document, key, shape, CONDITION_DTYPE[field], allow_non_finite=field == "threshold"
        )

    term_counts = read_array(document, "n_terms", shape, np.int32)
    require_all(term_counts >= 0, "a term count is negative")
    set_ranges(all_records, "term", term_counts)
    terms = read_array(document, "terms", (int(term_counts.sum()), 2), allow_non_finite=True)

    surrogate_counts = read_array(document, "n_backups", shape, np.int32)
    require_all(surrogate_counts >= 0, "a surrogate count is negative")
    set_ranges(all_records, "surrogate", surrogate_counts)
    require_all(
        surrogate_counts.sum() == surrogate_counts[:node_count].sum() == record_count - node_count,
        "the surrogate counts do not match the number of surrogates",
    )

    records = all_records[:node_count].copy()
    surrogates = all_records[node_count:].copy()
    child_counts = records["child_count"]
    _validate_records(schema, records, child_counts, terms)
    _validate_records(schema, surrogates, child_counts.repeat(surrogate_counts[:node_count]), terms)
    missing_children = records["missing_child"]
    require_all(
        (missing_children >= ALL_CHILDREN) & (missing_children < np.maximum(child_counts, 1)),
        "the child for missing values is out of range",
    )
    require_all(
        ~np.isin(surrogates["split_type"], (LEAF, SOFT_SPLIT)),
        "a surrogate is a leaf or a soft split",
    )
    return SplitConditions(records, terms, surrogates)


def _validate_records(
    schema: Schema, records: np.ndarray, child_counts: np.ndarray, terms: np.ndarray
) -> None:
    """Validate conditions or surrogates. `child_counts` are those of the nodes that they route."""
    split_types = records["split_type"]
    require_all(split_types <= SOFT_SPLIT, "a split type is unknown")
    require_all(_is_index(records["column"], len(schema.columns)), "a column index is out of range")
    binary_child_counts = np.where(split_types == LEAF, 0, 2)
    require_all(
        np.where(
            _maps_to_children(split_types), child_counts >= 2, child_counts == binary_child_counts
        ),
        "a node's number of children does not match its split type",
    )
    require_all(~np.isnan(records["threshold"]), "a threshold is NaN")
    term_counts = get_range_lengths(records, "term")
    require_all(term_counts[split_types > THRESHOLD_SPLIT] > 0, "a split condition has no terms")
    _validate_terms(schema, records, child_counts, terms)


def _validate_terms(
    schema: Schema, records: np.ndarray, child_counts: np.ndarray, terms: np.ndarray
) -> None:
    # All arrays have one entry per term. The split type defines the meaning of keys and values.
    record_indices = get_segment_ids(get_range_lengths(records, "term"))
    keys, values = terms[get_range_indices(records, "term")].T
    split_types = records["split_type"][record_indices]
    require_all(np.isfinite(values) & ~np.isnan(keys), "a term is not a finite number")

    is_mapping = _maps_to_children(split_types)
    is_valid_child = _is_index(values, child_counts[record_indices])
    require_all(is_valid_child[is_mapping], "a child index is out of range")
    continues_mapping = is_mapping[1:] & (record_indices[1:] == record_indices[:-1])
    require_all((keys[1:] > keys[:-1])[continues_mapping], "a split's terms are not sorted")

    category_counts = np.array([len(column.categories) for column in schema.columns])
    is_valid_category = _is_index(keys, category_counts[records["column"][record_indices]])
    require_all(is_valid_category[split_types == CATEGORY_SPLIT], "a category is out of range")
    is_valid_column = _is_index(keys, len(schema.columns))
    require_all(is_valid_column[split_types == OBLIQUE_SPLIT], "a column index is out of range")
    require_all(keys[split_types == SOFT_SPLIT] >= 0, "a soft split has a negative width")


def _maps_to_children(split_types: np.ndarray) -> np.ndarray:
    """Return whether the terms of each split type are (key, child) pairs."""
    return (split_types == CATEGORY_SPLIT) | (split_types == INTERVAL_SPLIT)


def _is_index(numbers: np.ndarray, length: np.ndarray | int) -> np.ndarray:
    return (numbers >= 0) & (numbers < length) & (numbers == np.floor(numbers))
