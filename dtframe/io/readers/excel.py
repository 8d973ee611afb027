"""Reading Excel and OpenDocument workbooks."""

from collections.abc import Collection
from contextlib import suppress
from typing import Any, BinaryIO

import numpy as np
from python_calamine import (
    CalamineError,
    CalamineSheet,
    CalamineWorkbook,
    MergedCellsNotSupported,
    SheetTypeEnum,
    SheetVisibleEnum,
)

from dtframe.errors import UserError, make_unknown_name_error
from dtframe.io.inference.data_rows import select_data_rows
from dtframe.io.inference.header import (
    HEAD_ROW_COUNT,
    find_header,
    find_row_with_names,
    get_head_row_count,
)
from dtframe.io.limits import check_memory
from dtframe.io.options import ReadOptions
from dtframe.io.raw_table import RawTable, RowChunk
from dtframe.tabular.categories import format_category
from dtframe.tabular.parsing.raw_column import RawColumn

_BYTES_PER_CELL = 80  # each cell becomes a Python object


def read_workbook(
    file: BinaryIO, options: ReadOptions, expected_names: Collection[str]
) -> RawTable:
    """Choose a sheet, and return its table as one chunk."""
    try:
        workbook = CalamineWorkbook.from_filelike(file)
        if options.sheet is None:
            sheet = _detect_sheet(workbook, expected_names)
        else:
            sheet = _load_sheet(workbook, _resolve_sheet_name(workbook, options.sheet))
    except CalamineError as error:
        raise UserError(
            f"The workbook is damaged, has a password or spans too many cells ({error}). "
            "Save the table as CSV."
        ) from None
    notes = [f"sheet {sheet.name!r}"] if len(workbook.sheet_names) > 1 else []
    check_memory((sheet.total_height + 1) * (sheet.total_width + 1) * _BYTES_PER_CELL)
    rows = sheet.to_python(skip_empty_area=False)
    head_records = _format_rows(rows[: get_head_row_count(options)])
    first_index, has_header = find_header(head_records, options, expected_names, notes)
    _fill_merged_cells(sheet, rows)

    columns = [
        column for column in zip(*rows[first_index:], strict=True) if column.count("") < len(column)
    ]
    header = [_format_cell(column[0]) for column in columns] if has_header else None
    header_row_count = int(has_header)
    raw_columns = [_make_raw_column(column[header_row_count:]) for column in columns]
    chunk = RowChunk(raw_columns, np.arange(first_index + header_row_count, len(rows)) + 1)
    return RawTable(header, len(columns), select_data_rows([chunk], header, notes), notes)


def _resolve_sheet_name(workbook: CalamineWorkbook, name_or_number: str) -> str:
    names = workbook.sheet_names
    if name_or_number in names:
        return name_or_number
    if name_or_number.isdecimal() and 0 < int(name_or_number) <= len(names):
        return names[int(name_or_number) - 1]
    raise make_unknown_name_error("sheet", name_or_number, names)


def _detect_sheet(workbook: CalamineWorkbook, expected_names: Collection[str]) -> CalamineSheet:
    """Return the only visible sheet that can hold the table."""
    sheets = [
        _load_sheet(workbook, metadata.name)
        for metadata in workbook.sheets_metadata
        if metadata.typ == SheetTypeEnum.WorkSheet and metadata.visible == SheetVisibleEnum.Visible
    ]
    if not sheets:
        raise UserError("The workbook has no visible worksheet. Choose one, as in data.sheet=1.")
    if expected_names:
        sheets = [sheet for sheet in sheets if _has_names(sheet, expected_names)] or sheets
    candidates = list(filter(_holds_table, sheets))
    if not candidates:
        candidates = [sheet for sheet in sheets if sheet.height > 1]
    if len(candidates) > 1:
        raise UserError(
            f"The sheets {', '.join(repr(sheet.name) for sheet in candidates)} each hold a table. "
            f"Choose one, as in data.sheet={candidates[0].name!r}."
        )
    return (candidates or sheets)[0]


def _load_sheet(workbook: CalamineWorkbook, name: str) -> CalamineSheet:
    try:
        return workbook.get_sheet_by_name(name, load_merged_cells=True)
    except MergedCellsNotSupported:  # .ods and .xlsb
        return workbook.get_sheet_by_name(name, load_merged_cells=False)


def _has_names(sheet: CalamineSheet, names: Collection[str]) -> bool:
    records = _format_rows(sheet.to_python(nrows=HEAD_ROW_COUNT))
    return find_row_with_names(records, names) is not None


def _holds_table(sheet: CalamineSheet) -> bool:
    """Return whether a sheet has at least two rows with several filled cells each."""
    rows = sheet.to_python(nrows=HEAD_ROW_COUNT)
    return sum(len(row) - row.count("") > 1 for row in rows) > 1


def _fill_merged_cells(sheet: CalamineSheet, rows: list[list[Any]]) -> None:
    """Copy each vertically merged cell into all of its rows."""
    with suppress(MergedCellsNotSupported):
        for (first_row, column_index), (last_row, _) in sheet.merged_cell_ranges or ():
            cell_slice = slice(column_index, column_index + 1)  # may be beyond the used area
            for row in rows[first_row + 1 : last_row + 1]:
                row[cell_slice] = rows[first_row][cell_slice]


def _format_rows(rows: list[list[Any]]) -> list[list[str]]:
    return [[_format_cell(cell) for cell in row] for row in rows]


def _format_cell(cell: object) -> str:
    return str(cell).upper() if isinstance(cell, bool) else format_category(cell)


def _make_raw_column(cells: tuple[Any, ...]) -> RawColumn:
    numbers = np.array([cell if type(cell) in (int, float) else np.nan for cell in cells], float)
    return RawColumn.from_texts(map(_format_cell, cells), numbers)
