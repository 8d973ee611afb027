"""Settings as text: the names of runs and variants, and the params that are logged."""

import json
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from dtframe.evaluation.result import CONDITION_KEYS, VALUE_ONLY_KEYS
from dtframe.experiment.config.keys import OPTION_KEYS, Settings, get_top_level_key
from dtframe.tracking.credentials import remove_credentials

TABLE_KEYS = ("data", "data.path")


@dataclass(frozen=True)
class RunLabel:
    """The parts of a name such as "tsallis q=1.5 on iris seed=1". Each may be empty."""

    variant: str
    table: str
    conditions: str

    def __str__(self) -> str:
        subject = " on ".join(filter(None, [self.variant, self.table]))
        return " ".join(filter(None, [subject, self.conditions]))


def make_labels(run_values: Sequence[Mapping[str, Any]]) -> list[RunLabel]:
    """Label each run of a command, given its override values by dotted key.

    If the runs have different variants, only the settings that differ are named.
    """
    all_keys = dict.fromkeys(key for values in run_values for key in values)
    keys = [key for key in all_keys if get_top_level_key(key) not in OPTION_KEYS]
    varying_keys = [key for key in keys if len({repr(run.get(key)) for run in run_values}) > 1]
    model_keys = [key for key in keys if get_top_level_key(key) not in CONDITION_KEYS]
    variant_keys = [key for key in model_keys if key in varying_keys]
    if not variant_keys:
        variant_keys = [key for key in model_keys if key != "experiment"]
    condition_keys = [key for key in varying_keys if key not in (*model_keys, *TABLE_KEYS)]
    return [
        RunLabel(
            variant=_format_overrides(values, variant_keys),
            table=_format_table(values),
            conditions=_format_overrides(values, condition_keys),
        )
        for values in run_values
    ]


def format_params(config: Settings) -> dict[str, str]:
    """Flatten a resolved config to dotted keys.

    A component's name is under the component's own key, and so is a stopping rule's first value.
    """
    params = {"criterion": "none", "pruner": "none"} | dict(_flatten_settings(config))
    for rule_name, rule_params in config.get("stopping", {}).items():
        rule_key = f"stopping.{rule_name}"
        if rule_params is False:
            continue
        first_name, first_value = next(iter(rule_params.items()), ("", True))
        params.pop(f"{rule_key}.{first_name}", None)
        params[rule_key] = _format_value(first_value)
    return params


def _flatten_settings(settings: dict[Any, Any], prefix: str = "") -> Iterator[tuple[str, str]]:
    # A splitter may be configured per column type, which nests its name one level deeper.
    is_component = prefix.count(".") == 1 or prefix.startswith("splitter.")
    for key, value in settings.items():
        if isinstance(value, dict):
            yield from _flatten_settings(value, f"{prefix}{key}.")
        elif value is None:
            continue
        elif key == "name" and is_component:
            yield prefix.removesuffix("."), _format_value(value)
        else:
            yield f"{prefix}{key}", _format_value(value)


def _format_table(values: Mapping[str, Any]) -> str:
    """Name the table without reading it, which may fail."""
    table = values.get("data.path") or values.get("data")
    return Path(table).name if isinstance(table, str) else ""


def _format_overrides(values: Mapping[str, Any], keys: list[str]) -> str:
    words = []
    for key in sorted(keys, key=lambda key: key not in VALUE_ONLY_KEYS):
        if key not in values:
            continue
        text = _format_value(values[key])
        if key in VALUE_ONLY_KEYS and values[key] is not None:
            words.append(text)
        else:
            words.append(f"{_abbreviate_key(key, keys)}={text}")
    return " ".join(words)


def _abbreviate_key(key: str, keys: list[str]) -> str:
    """Shorten `SECTION.NAME` to `NAME`, unless another of `keys` has the same last name."""
    last_names = [other_key.rpartition(".")[2] for other_key in keys]
    last_name = key.rpartition(".")[2]
    if key.count(".") > 1 or last_names.count(last_name) > 1:
        return key
    return last_name


def _format_value(value: Any) -> str:
    if isinstance(value, dict):
        name = value.get("name", "")
        arguments = [f"{key}={_format_value(item)}" for key, item in value.items() if key != "name"]
        return f"{name}({', '.join(arguments)})" if arguments else str(name)
    if isinstance(value, list):
        return f"[{','.join(map(_format_value, value))}]"
    if isinstance(value, bool | None):
        return json.dumps(value)
    return remove_credentials(str(value))
