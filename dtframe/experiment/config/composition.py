"""The calls to Hydra and OmegaConf: composing conf/ with a study, and resolving interpolations."""

import re
import warnings
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import yaml
from hydra import compose, initialize_config_dir
from hydra.core.config_store import ConfigStore
from hydra.errors import HydraException
from omegaconf import DictConfig, OmegaConf
from omegaconf.errors import OmegaConfBaseException

from dtframe.errors import UserError, make_unknown_name_error
from dtframe.experiment.config.assignment import assign_setting
from dtframe.experiment.config.keys import (
    COMPONENT_KEYS,
    GROUP_KEYS,
    Settings,
    list_component_names,
)
from dtframe.experiment.config.overrides import parse_yaml
from dtframe.experiment.config.studies import find_study, list_studies
from dtframe.resources import get_resource_directory
lazy from dtframe.data.dataset import get_default_name

_SETTING_REFERENCE = re.compile(r"\$\{[\w.]+\}")


@dataclass(frozen=True)
class ComposedConfig:
    """conf/, merged with a study if one is selected."""

    settings: Settings
    variants: list[Settings]  # alternatives, each of which is a sweep of its own
    sweeper_params: Settings  # from hydra.sweeper.params
    is_multirun: bool  # from hydra.mode


def compose_config(study_name: str | None, hydra_overrides: Sequence[str]) -> ComposedConfig:
    study_path = None if study_name is None else find_study(study_name)
    composed = _compose_with_hydra(study_path, hydra_overrides)
    settings: Any = OmegaConf.to_container(composed)
    del settings["hydra"]
    if study_path:
        _check_study_keys(settings, study_path)

    recipe_name = composed.hydra.runtime.choices.get("recipe")
    if recipe_name:
        settings["recipe"] = recipe_name  # `resolve` applies its components, as defaults
    for group in GROUP_KEYS:
        assign_setting(settings, group, settings.get(group))
    # A study that was given as a path does not name the MLflow experiment.
    settings["experiment"] = study_name if study_name in list_studies() else None

    variants = settings.pop("variants", None) or []
    if not isinstance(variants, list) or not all(isinstance(item, dict) for item in variants):
        raise UserError("A study's variants must be a list of settings, as in `- {recipe: c45}`.")
    return ComposedConfig(
        settings=settings,
        variants=variants,
        sweeper_params=_get_sweeper_params(composed.hydra.sweeper),
        is_multirun=str(composed.hydra.mode).endswith("MULTIRUN"),
    )


def resolve_interpolations(settings: Settings, resolver_cache: dict[str, Any]) -> Settings:
    """Resolve every `${...}`. `resolver_cache` seeds OmegaConf's cache, and is updated from it."""
    if "${" not in repr(settings):
        return settings
    # `${data.name}` must resolve before the table is read, which is when the name is otherwise set.
    OmegaConf.register_new_resolver("dtframe.table_name", get_default_name, replace=True)
    settings["data"].setdefault("name", "${dtframe.table_name:${data.path}}")
    try:
        node = OmegaConf.create(settings)
        OmegaConf.get_cache(node).update(resolver_cache)
        resolved_settings: Any = OmegaConf.to_container(node, resolve=True)
    except OmegaConfBaseException as error:
        raise UserError(_summarize_error(error)) from None
    resolver_cache.update(OmegaConf.get_cache(node))
    return resolved_settings


def _compose_with_hydra(study_path: Path | None, hydra_overrides: Sequence[str]) -> DictConfig:
    overrides = list(hydra_overrides)
    config_directory = str(get_resource_directory("conf"))
    try:
        if study_path:
            _register_study(study_path)
            overrides.append("experiment=study")
        with initialize_config_dir(config_directory, version_base="1.3"), warnings.catch_warnings():
            warnings.filterwarnings("ignore", "In .* Defaults list is missing `_self_`")
            return compose("config", overrides, return_hydra_config=True)
    except (HydraException, OmegaConfBaseException, yaml.YAMLError, UnicodeError) as error:
        raise UserError(f"{study_path or 'The config'}: {_summarize_error(error)}") from None


def _register_study(study_path: Path) -> None:
    """Register the study as `experiment=study`, and the components that its defaults may select."""
    config_store = ConfigStore.instance()
    for role in COMPONENT_KEYS:
        for name in list_component_names(role):
            config_store.store(name, {"name": name}, group=role)
    study = parse_yaml(study_path.read_text(encoding="utf-8-sig")) or {}
    if not isinstance(study, dict):
        raise UserError(f"{study_path} must be a mapping of settings, as in `criterion: gini`.")
    config_store.store("study", study, group="experiment", package="_global_")


def _check_study_keys(settings: Settings, study_path: Path) -> None:
    default_settings = parse_yaml((get_resource_directory("conf") / "config.yaml").read_text())
    valid_keys = [*GROUP_KEYS, "variants", *default_settings]
    for key in settings:
        if key not in valid_keys:
            raise make_unknown_name_error("setting", key, valid_keys, f"It is in {study_path}.")


def _get_sweeper_params(sweeper: DictConfig) -> Settings:
    """Resolve the params, except references to other settings, which may differ in each run."""
    unresolved_sweeper: Any = OmegaConf.to_container(sweeper)
    try:
        return {
            key: value if _SETTING_REFERENCE.search(str(value)) else sweeper.params[key]
            for key, value in (unresolved_sweeper["params"] or {}).items()
        }
    except OmegaConfBaseException as error:
        raise UserError(f"hydra.sweeper.params: {_summarize_error(error)}") from None


def _summarize_error(error: BaseException) -> str:
    """Reduce the message of `error`, or of its cause if it has none, to one line."""
    message = str(error).strip()
    if isinstance(error, yaml.YAMLError):  # its later lines give the position in the file
        return " ".join(message.split())
    if not message and error.__cause__:
        return _summarize_error(error.__cause__)
    return message.partition("\n")[0] or type(error).__name__
