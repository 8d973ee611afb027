"""Reading Weka's ARFF files, dense or sparse."""

import re
from collections.abc import Iterator
from itertools import batched
from typing import TextIO

from dtframe.errors import UserError
from dtframe.io.limits import check_column_count
from dtframe.io.raw_table import RawTable, RowChunk
from dtframe.tabular.schema import ColumnKind

_QUOTED = r"""'(?:[^'\\]|\\.)*'|"(?:[^"\\]|\\.)*\""""
_TOKEN = re.compile(rf"{_QUOTED}|%.*|[{{}}]|[^\s,{{}}%]+")
_ATTRIBUTE = re.compile(rf"@attribute\s+(?P<name>{_QUOTED}|[^\s{{]+)\s*(?P<type>.+)", re.IGNORECASE)
_ESCAPES = {"n": "\n", "t": "\t", "r": "\r"}
_CELLS_PER_CHUNK = 500_000


def read_arff(stream: TextIO, notes: list[str]) -> RawTable:
    """Read the attribute declarations, and return the table with its rows still unread."""
    lines = _read_content_lines(stream)
    header: list[str] = []
    default_values: list[str] = []  # for the attributes that a sparse row omits
    kinds: dict[int, ColumnKind] = {}
    for row_number, line in lines:
        if line.lower().startswith("@data"):
            break
        if line.lower().startswith("@relation"):
            continue
        attribute = _ATTRIBUTE.fullmatch(line)
        if attribute is None or attribute["type"].lower().startswith("relational"):
            raise UserError(
                f"Row {row_number} is not a numeric, nominal, string or date @attribute, nor @data."
            )
        if attribute["type"].startswith("{"):
            kinds[len(header)] = "categorical"
            tokens = _split_tokens(attribute["type"])
            default_values.append(_unquote(tokens[1]) if len(tokens) > 1 else "")
        else:
            default_values.append("0")
        header.append(_unquote(attribute["name"]))
    check_column_count(len(header))
    chunks = _read_chunks(lines, default_values)
    return RawTable(header, len(header), chunks, notes, delimiter=",", declared_kinds=kinds)


def _read_content_lines(stream: TextIO) -> Iterator[tuple[int, str]]:
    """Yield each line that is neither empty nor a comment, with its number."""
    for row_number, raw_line in enumerate(stream, 1):
        line = raw_line.strip("\ufeff \t\n")
        if line and not line.startswith("%"):
            yield row_number, line


def _read_chunks(lines: Iterator[tuple[int, str]], default_values: list[str]) -> Iterator[RowChunk]:
    column_count = len(default_values)
    for batch in batched(lines, 1 + _CELLS_PER_CHUNK // (column_count + 1), strict=False):
        records = [_parse_record(row_number, line, default_values) for row_number, line in batch]
        yield RowChunk.from_records(records, [row_number for row_number, _ in batch], column_count)


def _parse_record(row_number: int, line: str, default_values: list[str]) -> list[str]:
    tokens = _split_tokens(line)
    if "{" in tokens[1:]:
        raise UserError(
            f"Row {row_number} has a weight in braces. Make it a column and set data.weight."
        )
    if tokens[:1] == ["{"]:
        return _parse_sparse_record(row_number, tokens[1:-1], default_values)
    if len(tokens) != len(default_values):
        raise UserError(
            f"Row {row_number} has {len(tokens)} values for {len(default_values)} attributes. "
            "Write ? for a missing value, and put quotes around a value that contains a space."
        )
    return [_unquote(token) for token in tokens]


def _parse_sparse_record(
    row_number: int, tokens: list[str], default_values: list[str]
) -> list[str]:
    record = list(default_values)
    try:
        for index, value in batched(tokens, 2, strict=True):
            record[int(index)] = _unquote(value)
    except ValueError, IndexError:
        raise UserError(f"Row {row_number} is not a list of column indices and values.") from None
    return record


def _split_tokens(line: str) -> list[str]:
    return [token for token in _TOKEN.findall(line) if not token.startswith("%")]


def _unquote(token: str) -> str:
    if not token.startswith(("'", '"')):
        return token
    return re.sub(r"\\(.)", lambda match: _ESCAPES.get(match[1], match[1]), token[1:-1])
