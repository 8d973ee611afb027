"""The choice between counting and sorted order. It changes the speed, but never a tree."""

import numpy as np

from dtframe.engine import tuning
from dtframe.engine.partition.encoded_columns import EncodedColumns
from dtframe.engine.threads import ThreadPool
from dtframe.plugin.components import Components
from dtframe.tabular.table import Table


def prepare_search(
    table: Table, components: Components, encoded_columns: EncodedColumns, thread_pool: ThreadPool
) -> bool:
    """Return whether the search should count, and if so, encode the columns for that."""
    # The strategies visit candidates in different orders, so random draws would differ.
    if components.has_random_growth:
        return False
    if len(table.values) < tuning.MIN_ROWS_TO_COUNT:
        return False
    if not components.missing.options.searched and encoded_columns.has_missing_values.any():
        return False
    # Sorted order partitions every column even if a node reads only a few, or sorts on demand.
    column_count = len(table.schema.columns)
    drawn_count = components.count_drawn_columns(column_count)
    ordering_cost = min(column_count / drawn_count, tuning.SORT_COST)
    sorted_cost = tuning.SCAN_COST + ordering_cost
    narrow_fraction = encoded_columns.narrow_fraction
    narrow_cost = tuning.NARROW_COUNT_COST * narrow_fraction
    if narrow_cost + tuning.WIDE_COUNT_COST * (1 - narrow_fraction) > sorted_cost:
        return False
    value_counts = encoded_columns.get_value_codes(thread_pool).value_counts
    max_bin_count = int(np.sort(value_counts)[-drawn_count:].sum())
    return max_bin_count * (table.schema.target.width + 1) <= tuning.MAX_HISTOGRAM_CELLS
