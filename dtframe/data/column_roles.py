"""Deciding which of a file's columns are the target, the inputs, the weight and so on."""

from collections.abc import Collection, Mapping
from dataclasses import dataclass
from typing import Any

from dtframe.data.source import Source, ensure_list, resolve_path
from dtframe.errors import UserError, make_unknown_name_error
from dtframe.io.raw_table import RawTable, RowChunk
from dtframe.tabular.categories import format_category
from dtframe.tabular.column_lookup import find_column_indices
from dtframe.tabular.schema import ColumnKind

_METADATA_ROLES = ("weight", "group", "time", "folds")
_KINDS_BY_TYPE_NAME: dict[str, ColumnKind] = {
    "numeric": "numeric",
    "number": "numeric",
    "date": "date",
    "ordered": "ordered",
    "ordinal": "ordered",
    "categorical": "categorical",
    "category": "categorical",
    "nominal": "categorical",
    "text": "categorical",
}


@dataclass(frozen=True)
class ColumnRoles:
    """The names of a file's columns, by role, and the user's settings for them."""

    targets: tuple[str, ...]
    inputs: tuple[str, ...]
    side: tuple[str, ...]
    ignored: tuple[str, ...]
    metadata: dict[str, str]  # from "weight", "group", "time" or "folds" to a column
    kinds: dict[str, ColumnKind]  # from `data.types` and `data.order`
    orders: dict[str, list[Any]]  # from `data.order`


def assign_roles(raw_table: RawTable, chunk: RowChunk, source: Source) -> ColumnRoles:
    """Resolve the column names in `source` against a file whose rows are `chunk`."""
    names = raw_table.names
    metadata = _resolve_metadata_columns(source, names)
    orders = _resolve_mapping("order", source.order, names, "{size: [small, medium, large]}")
    orders = {name: ensure_list(categories) for name, categories in orders.items()}
    kinds: dict[str, ColumnKind] = dict.fromkeys(orders, "ordered")
    type_names = _resolve_mapping("types", source.types, names, "{zip: categorical}")
    kinds |= {name: _parse_kind(type_name) for name, type_name in type_names.items()}
    ignored = _resolve_names("ignore", source.ignore, names)
    side = _resolve_names("side", source.side, names)

    assigned_names = {*ignored, *side, *metadata.values()}
    unassigned_names = _find_unassigned_columns(raw_table, chunk, assigned_names)
    targets = _resolve_names("target", source.target, names)
    if not targets:
        targets = _choose_default_target(raw_table, unassigned_names)
    if not targets or assigned_names.intersection(targets):
        raise UserError("The target must be a column that no other data setting names.")
    input_names = set(unassigned_names)
    # Test rows lie beyond every threshold on time, so that column is an input only on request.
    if "time" in metadata and metadata["time"] in kinds:
        input_names.add(metadata["time"])
    input_names -= {*targets, *ignored}
    inputs = tuple(name for name in names if name in input_names)
    return ColumnRoles(targets, inputs, side, ignored, metadata, kinds, orders)


def get_text_column_names(source: Source) -> list[str]:
    """Return the columns that a setting may make categorical, so that their spelling matters."""
    settings = (source.types, source.order, source.group, source.folds)
    return [format_category(name) for setting in settings for name in ensure_list(setting)]


def _resolve_names(key: str, setting: Any, names: tuple[str, ...]) -> tuple[str, ...]:
    """Return the file's spelling of each column that `data.<key>` names."""
    requested_names = [format_category(name) for name in ensure_list(setting)]
    indices = find_column_indices(requested_names, names)
    for name, index in zip(requested_names, indices, strict=True):
        if index < 0:
            raise make_unknown_name_error("column", name, names, f"(It is named in data.{key}.)")
    return tuple(names[index] for index in indices)


def _resolve_mapping(
    key: str, setting: Any, names: tuple[str, ...], example: str
) -> dict[str, Any]:
    if not setting:
        return {}
    if not isinstance(setting, Mapping):
        raise UserError(f"data.{key} must look like {example}, not {setting!r}.")
    return dict(zip(_resolve_names(key, list(setting), names), setting.values(), strict=True))


def _resolve_metadata_columns(source: Source, names: tuple[str, ...]) -> dict[str, str]:
    metadata = {}
    for role in _METADATA_ROLES:
        setting = getattr(source, role)
        if setting is None or (role == "folds" and _is_fold_file(setting, names)):
            continue
        resolved_names = _resolve_names(role, setting, names)
        if len(resolved_names) != 1:
            raise UserError(f"data.{role} takes one column, not {setting!r}.")
        metadata[role] = resolved_names[0]
    return metadata


def _is_fold_file(setting: Any, names: tuple[str, ...]) -> bool:
    return isinstance(setting, str) and setting not in names and resolve_path(setting).is_file()


def _parse_kind(type_name: object) -> ColumnKind:
    if str(type_name) not in _KINDS_BY_TYPE_NAME:
        kinds = dict.fromkeys(_KINDS_BY_TYPE_NAME.values())
        raise make_unknown_name_error("column type", type_name, kinds)
    return _KINDS_BY_TYPE_NAME[str(type_name)]


def _find_unassigned_columns(
    raw_table: RawTable, chunk: RowChunk, assigned_names: Collection[str]
) -> list[str]:
    """Return the columns without a role, except those that have neither a name nor a value."""
    return [
        name
        for index, name in enumerate(raw_table.names)
        if name not in assigned_names
        and not (raw_table.has_blank_name(index) and chunk.columns[index].is_in([""]).all())
    ]


def _choose_default_target(raw_table: RawTable, candidates: list[str]) -> tuple[str, ...]:
    """Return the last candidate with a name, since an unnamed last column often holds comments."""
    unnamed = {
        name for index, name in enumerate(raw_table.names) if raw_table.has_blank_name(index)
    }
    named_candidates = [name for name in candidates if name not in unnamed]
    return tuple((named_candidates or candidates)[-1:])
