"""The cardinality of a table's columns."""

import numpy as np

import dtframe


def count_categories(schema: dtframe.Schema) -> np.ndarray:
    """Return each column's number of unordered categories; 0 for a column of another kind."""
    return np.array(
        [len(column.categories) if column.kind == "categorical" else 0 for column in schema.columns]
    )
