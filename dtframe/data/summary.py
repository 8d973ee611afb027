"""The lines that tell the user how a table was interpreted."""

import re
from collections.abc import Sequence
from typing import get_args

import numpy as np

from dtframe.data.column_roles import ColumnRoles
from dtframe.tabular.messages import format_count
from dtframe.tabular.schema import Column, ColumnKind, Target
from dtframe.tabular.table import Table

_MAX_LISTED_COLUMNS = 12
_MAX_LISTED_CLASSES = 6
_MAX_LABEL_LENGTH = 30
_MAX_NOTES = 20
_CONTROL_CHARACTER = re.compile("[\x00-\x1f\x7f-\x9f]")


def make_summary(
    name: str,
    table: Table,
    test_table: Table | None = None,
    roles: ColumnRoles | None = None,
    notes: Sequence[str] = (),
    is_task_inferred: bool = False,
) -> tuple[str, ...]:
    """Return lines on the table's size, target, columns and `notes`, safe to print."""
    column_count = len(table.schema.columns)
    size = f"{name}: {format_count(len(table), 'row')}, {format_count(column_count, 'column')}"
    if test_table is not None:
        size += f"; {format_count(len(test_table), 'test row')}"
    lines = [size, _format_target(table.schema.target, is_task_inferred), *_format_inputs(table)]
    if roles is not None:
        lines += _format_roles(roles)
    notes = list(dict.fromkeys(notes))
    lines += notes[:_MAX_NOTES]
    if len(notes) > _MAX_NOTES:
        lines.append(f"and {format_count(len(notes) - _MAX_NOTES, 'more note')}")
    return tuple(map(escape_terminal_text, lines))


def escape_terminal_text(line: str) -> str:
    """Escape control characters, so that a name cannot break a line or control the terminal."""
    return _CONTROL_CHARACTER.sub(lambda match: repr(match[0])[1:-1], line)


def _format_target(target: Target, is_task_inferred: bool) -> str:
    description: str = target.task
    if target.classes:
        labels = [_truncate_label(str(label)) for label in target.classes[:_MAX_LISTED_CLASSES]]
        description += f": {_join_truncated(labels, len(target.classes))}"
    if target.positive is not None:
        description += f"; positive: {target.classes[target.positive]}"
    if is_task_inferred and len(target.classes) > 2 and not isinstance(target.classes[0], str):
        description += "; if these are quantities: data.task=regression"
    return f"target: {', '.join(target.names)} ({description})"


def _format_inputs(table: Table) -> list[str]:
    columns = table.schema.columns
    lines = []
    for kind in get_args(ColumnKind):
        indices = [index for index, column in enumerate(columns) if column.kind == kind]
        descriptions = [
            _format_column(columns[index], table.values[:, index])
            for index in indices[:_MAX_LISTED_COLUMNS]
        ]
        if descriptions:
            lines.append(f"{kind}: {_join_truncated(descriptions, len(indices))}")
    return lines


def _format_column(column: Column, values: np.ndarray) -> str:
    counts = []
    if column.categories:
        counts.append(format_count(len(column.categories), "category"))
    if missing_count := np.count_nonzero(np.isnan(values)):
        counts.append(f"{missing_count:,} missing")
    return f"{column.name} ({', '.join(counts)})" if counts else column.name


def _format_roles(roles: ColumnRoles) -> list[str]:
    lines = [f"{role}: {name}" for role, name in roles.metadata.items()]
    for role, names in (("side", roles.side), ("ignored", roles.ignored)):
        if names:
            lines.append(f"{role}: {_join_truncated(names[:_MAX_LISTED_COLUMNS], len(names))}")
    return lines


def _truncate_label(label: str) -> str:
    return f"{label[:_MAX_LABEL_LENGTH]}..." if len(label) > _MAX_LABEL_LENGTH else label


def _join_truncated(items: Sequence[str], total_count: int) -> str:
    """Join the first `items` of a list of `total_count`, and say how many are omitted."""
    text = ", ".join(items)
    return f"{text} and {total_count - len(items):,} more" if total_count > len(items) else text
