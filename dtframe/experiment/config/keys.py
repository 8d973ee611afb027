"""The keys of the config, and the names that its groups accept."""

from dataclasses import fields
from typing import Any

from dtframe.data.source import Source, get_bundled_sources
from dtframe.errors import UserError, make_unknown_name_error
from dtframe.experiment.config.studies import list_studies
from dtframe.plugin.registry import get_registry
from dtframe.plugin.resolution import load_recipes
from dtframe.resources import get_resource_directory

# Nested dictionaries with the structure of conf/config.yaml.
type Settings = dict[str, Any]

COMPONENT_KEYS = ("learner", "criterion", "pruner", "splitter", "selector", "missing", "leaf")
GROUP_KEYS = ("data", "recipe", *COMPONENT_KEYS, "evaluation", "experiment")
# These do not affect a result, so they cannot be swept.
OPTION_KEYS = ("resume", "n_jobs", "scheduler", "compare", "mlflow")
DATA_KEYS = tuple(field.name for field in fields(Source))

# Sections that have exactly the keys that conf/config.yaml lists.
_FIXED_SECTIONS = ("compare", "mlflow")
# Sections whose keys are validated when the run is planned.
_OPEN_SECTIONS = ("data", "stopping", "evaluation", *COMPONENT_KEYS)


def get_top_level_key(key: str) -> str:
    return key.partition(".")[0]


def list_choices(group: str) -> list[str]:
    """List the names that `GROUP=NAME` accepts."""
    if group in COMPONENT_KEYS:
        return list_component_names(group)
    if group == "data":
        return list(get_bundled_sources())
    if group == "recipe":
        return list(load_recipes())
    if group == "experiment":
        return list(list_studies())
    if group == "evaluation":
        return sorted(path.stem for path in (get_resource_directory("conf") / group).glob("*.yaml"))
    raise UserError(f"glob() selects names, and {group} has none. List the values: {group}=1,2")


def list_component_names(role: str) -> list[str]:
    return [spec.name for spec in get_registry().list_specs(role)]


def check_key(key: str, settings: Settings) -> None:
    """Raise a UserError, with a suggestion, if the dotted `key` cannot be set in `settings`."""
    section = get_top_level_key(key)
    if section in _FIXED_SECTIONS:
        valid_keys = [f"{section}.{name}" for name in settings[section]]
        if key not in valid_keys:
            raise make_unknown_name_error("setting", key, valid_keys)
    elif section not in settings:
        raise _make_unknown_key_error(key, settings)
    elif key != section and section not in _OPEN_SECTIONS:
        raise UserError(f"{section} has no nested settings, so {key} cannot be set.")


def _make_unknown_key_error(key: str, settings: Settings) -> UserError:
    names_by_section = {
        "stopping": list_component_names("stopping_rule"),
        "data": DATA_KEYS,
        "evaluation": ("folds", "repeats", "fraction", "inner"),
        "compare": settings["compare"],
    }
    nested_keys = [
        f"{section}.{name}" for section, names in names_by_section.items() for name in names
    ]
    suggestions = [nested_key for nested_key in nested_keys if nested_key.endswith(f".{key}")]
    if suggestions:
        return UserError(f"No setting named {key!r}. Did you mean {' or '.join(suggestions)}?")
    hint = "List them with: dtframe run --help"
    return make_unknown_name_error("setting", key, [*settings, *nested_keys], hint)
