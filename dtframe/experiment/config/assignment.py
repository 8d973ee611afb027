"""Assigning a value to a dotted key, and filling in the data settings that are left unset."""

from dataclasses import asdict
from typing import Any

from dtframe.data.source import Source, get_bundled_sources
from dtframe.errors import UserError, make_unknown_name_error
from dtframe.experiment.config.keys import COMPONENT_KEYS, DATA_KEYS, Settings
from dtframe.plugin.registry import get_registry

DEFAULT_TABLE = "titanic"


def assign_setting(settings: Settings, key: str, value: Any) -> None:
    """Set the dotted `key` in place. A name that is assigned to a group replaces its parameters."""
    value = _expand_group_name(key, value)
    if key == "data.path":
        _discard_table_settings(settings)
    *parent_names, last_name = _split_key(key)
    parent = settings
    for name in parent_names:
        child = parent.get(name)
        if parent is settings["stopping"] and not isinstance(child, dict | bool | None):
            child = _expand_rule_value(name, child)
        if isinstance(child, list):
            raise UserError(f"{name} is a list, so {key} is ambiguous. Set it inside the list.")
        parent[name] = child if isinstance(child, dict) else {}
        parent = parent[name]
    parent[last_name] = value


def complete_data_settings(data: Settings) -> Settings:
    """Validate the keys, add the defaults of a bundled table, and remove the unset values."""
    for key in data:
        if key not in DATA_KEYS:
            raise make_unknown_name_error("data setting", key, DATA_KEYS)
    if data.get("path") is None:
        defaults = _get_bundled_settings(data.get("name") or DEFAULT_TABLE)
        data = defaults | data | {"name": defaults["name"], "path": defaults["path"]}
    source = _find_bundled_source(data["path"])
    if source and data.get("target") != source.target and data.get("task") == source.task:
        data = data | {"task": None}  # the bundled task belongs to the bundled target
    return _remove_unset(data)


def _expand_group_name(key: str, value: Any) -> Any:
    """Convert a plain name, as in `data=iris` or `criterion=gini`, to the group's settings."""
    if isinstance(value, dict | None):
        return value
    if key == "data":
        return _get_bundled_settings(value)
    if key == "recipe":
        return str(value)
    if key in (*COMPONENT_KEYS, "evaluation") and not isinstance(value, list):
        return {"name": str(value)}
    return value


def _expand_rule_value(rule_name: str, value: Any) -> Settings:
    """Convert the shorthand `RULE: value` to `RULE: {FIRST_PARAMETER: value}`."""
    parameters = get_registry().get_spec("stopping_rule", rule_name).parameters
    first_parameter = next(iter(parameters), rule_name)
    return {first_parameter: value}


def _split_key(key: str) -> list[str]:
    if key.startswith("data.") and ".costs." not in key:
        # What follows data.types and similar keys is a column or a class, which may contain dots.
        return key.split(".", maxsplit=2)
    return key.split(".")


def _discard_table_settings(settings: Settings) -> None:
    """Discard what does not apply to a new file: the name, and all settings of a bundled table."""
    data = settings["data"] or {}
    is_bundled = _find_bundled_source(data.get("path")) is not None
    settings["data"] = {} if is_bundled else data | {"name": None}


def _find_bundled_source(path: object) -> Source | None:
    return next((source for source in get_bundled_sources().values() if source.path == path), None)


def _get_bundled_settings(name: object) -> Settings:
    sources = get_bundled_sources()
    if not isinstance(name, str) or name not in sources:
        hint = "For a file of your own, set data.path."
        raise make_unknown_name_error("table", name, sources, hint)
    return _remove_unset(asdict(sources[name]))


def _remove_unset(settings: Settings) -> Settings:
    return {key: value for key, value in settings.items() if value is not None}
