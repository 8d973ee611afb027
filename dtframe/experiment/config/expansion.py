"""Expanding a command's arguments, and the sweep of its study, into the overrides of each run."""

import copy
import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import product
from typing import Any

from dtframe.errors import UserError
from dtframe.experiment.config.assignment import assign_setting, complete_data_settings
from dtframe.experiment.config.composition import (
    ComposedConfig,
    compose_config,
    resolve_interpolations,
)
from dtframe.experiment.config.keys import (
    OPTION_KEYS,
    Settings,
    check_key,
    get_top_level_key,
    list_choices,
)
from dtframe.experiment.config.overrides import MAX_RUNS, parse_values, split_override

type OverrideTexts = dict[str, str]  # the unparsed value of each dotted key


@dataclass(frozen=True)
class RunOverrides:
    """One run of a command, before its values are validated."""

    base_settings: Settings  # conf/ merged with the study; shared between runs, so never modified
    values: dict[str, Any]  # by dotted key, from the command line and the study's sweep
    resolver_cache: dict[str, Any]  # shared between runs, so that `${now:...}` has one value

    def to_settings(self) -> Settings:
        """Apply the overrides to a copy of the base settings, and resolve interpolations."""
        settings = copy.deepcopy(self.base_settings)
        # Selecting a component or a file resets its parameters, so it must come before them.
        for key in sorted(self.values, key=lambda key: (key.count("."), key != "data.path")):
            assign_setting(settings, key, copy.deepcopy(self.values[key]))
        settings["data"] = complete_data_settings(settings["data"] or {})
        return resolve_interpolations(settings, self.resolver_cache)


def expand_overrides(arguments: Sequence[str], multirun: bool = False) -> list[RunOverrides]:
    """Return the runs that the `key=value` arguments describe, in Hydra's order."""
    texts = dict(map(split_override, arguments))
    if "hydra/launcher" in texts or "hydra/sweeper" in texts:
        raise UserError("dtframe launches its own jobs. Set n_jobs, or scheduler for a cluster.")
    hydra_overrides = [f"{key}={text}" for key, text in texts.items() if key.startswith("hydra")]
    texts = {key: text for key, text in texts.items() if not key.startswith("hydra")}
    study_names = parse_values(
        "experiment", texts.pop("experiment", "null"), multirun, list_choices
    )

    resolver_cache: dict[str, Any] = {}
    runs = []
    for study_name in study_names:
        config = compose_config(study_name, hydra_overrides)
        # A named study is among a run's values, so that it can appear in the run's name.
        study_value = {"experiment": study_name} if config.settings["experiment"] else {}
        for values in _expand_study(config, texts, multirun):
            runs.append(RunOverrides(config.settings, study_value | values, resolver_cache))
    return runs


def _expand_study(
    config: ComposedConfig, command_texts: OverrideTexts, multirun: bool
) -> Iterator[dict[str, Any]]:
    for variant in _select_variants(config.variants, command_texts):
        study_params = config.sweeper_params | variant
        study_texts = dict(split_override(f"{key}={value}") for key, value in study_params.items())
        is_sweep = multirun or config.is_multirun or bool(study_texts)
        texts = _merge_texts(study_texts, command_texts)
        yield from _expand_grid(texts, config.settings, is_sweep)


def _select_variants(variants: list[Settings], command_texts: OverrideTexts) -> list[Settings]:
    """Keep the variants that set every variant key that the command line also sets."""
    overridden_keys = {key for variant in variants for key in variant if key in command_texts}
    return [variant for variant in variants if overridden_keys <= variant.keys()] or [{}]


def _merge_texts(study_texts: OverrideTexts, command_texts: OverrideTexts) -> OverrideTexts:
    """Let the command line replace a study's key, a component's parameters, or its tables."""
    remaining_texts = {
        key: text
        for key, text in study_texts.items()
        if get_top_level_key(key) not in command_texts
    }
    if "data.path" in command_texts:
        remaining_texts.pop("data", None)
    return remaining_texts | command_texts


def _expand_grid(
    texts: OverrideTexts, settings: Settings, is_sweep: bool
) -> Iterator[dict[str, Any]]:
    """Yield every combination of the keys' values."""
    axes = {}
    for key, text in texts.items():
        check_key(key, settings)
        axes[key] = parse_values(key, text, is_sweep, list_choices)
        if len(axes[key]) > 1 and get_top_level_key(key) in OPTION_KEYS:
            raise UserError(f"{key} is the same for a whole sweep. Give it one value.")
    if math.prod(map(len, axes.values())) > MAX_RUNS:
        raise UserError(f"A sweep may have {MAX_RUNS:,} runs at most. List fewer values.")
    for combination in product(*axes.values()):
        yield dict(zip(axes, combination, strict=True))
