"""The table of each column's best split in one node."""

from collections.abc import Sequence
from dataclasses import dataclass
from math import inf

from dtframe.export.formatting import format_rounded, format_weight
from dtframe.export.labels.conditions import ConditionFormatter
from dtframe.inspection.split_ranking import ColumnSplit, make_criterion_names, rank_columns
from dtframe.tabular.schema import Schema
from dtframe.training.split_inspector import SplitInspector

NO_SPLIT = "none"


@dataclass(frozen=True)
class SplitTableRow:
    """One column's best split. The defaults describe a column without an admissible split."""

    feature: str
    split: str = NO_SPLIT
    score: float = -inf
    children: str = ""  # each child's class weights, or its weight @ its means


def make_split_tables(inspectors: Sequence[SplitInspector]) -> dict[str, list[SplitTableRow]]:
    """Return a table per criterion name. All are sorted by the first criterion, best first."""
    tables = [_make_split_table(inspector) for inspector in inspectors]
    ranks = {row.feature: rank for rank, row in enumerate(tables[0])}
    return {
        name: sorted(rows, key=lambda row: ranks[row.feature])
        for name, rows in zip(make_criterion_names(inspectors), tables, strict=True)
    }


def _make_split_table(inspector: SplitInspector) -> list[SplitTableRow]:
    schema = inspector.table.schema
    formatter = ConditionFormatter(schema.columns)
    splits = rank_columns(inspector)
    rows = [_format_row(split, schema, formatter) for split in splits]
    ranked_columns = {split.column_index for split in splits}
    for index, column in enumerate(schema.columns):
        if index not in ranked_columns:
            rows.append(SplitTableRow(column.name))
    return rows


def _format_row(split: ColumnSplit, schema: Schema, formatter: ConditionFormatter) -> SplitTableRow:
    branches = formatter.format_split(split.branches)
    operand = split.branches[0].operand
    if not isinstance(operand, int):
        branches = f"{formatter.format_operand(operand)} {branches}"
    if schema.target.classes:
        children = ["/".join(map(format_weight, weights)) for weights in split.child_values]
    else:
        children = [
            f"{format_weight(weight)} @ {', '.join(map(format_rounded, means))}"
            for weight, means in zip(split.child_weights, split.child_values, strict=True)
        ]
    name = schema.columns[split.column_index].name
    return SplitTableRow(name, branches, split.score, " | ".join(children))
