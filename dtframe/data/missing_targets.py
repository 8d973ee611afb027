"""Distinguishing a text target's missing values, such as NA, from its classes."""

import shlex
from collections.abc import Mapping
from dataclasses import replace

import numpy as np

from dtframe.data.source import Source, ensure_list
from dtframe.errors import UserError
from dtframe.tabular.categories import format_category, look_up_codes
from dtframe.tabular.messages import format_names
from dtframe.tabular.parsing.locale_format import MISSING_VALUE_SPELLINGS
from dtframe.tabular.schema import Column

# "None" and "nil" are as often a class as a missing value.
_MISSING_TARGET_SPELLINGS = MISSING_VALUE_SPELLINGS - {"none", "nil"}


def drop_missing_classes(
    column: Column, values: np.ndarray, source: Source, trained: Column | None, notes: list[str]
) -> tuple[Column, np.ndarray]:
    """Remove the categories that spell a missing value from a target, and set their rows to NaN.

    A category stays if a setting names it as a class, or if it is a class of the `trained` target.
    It also stays if there is only one other class, as with NA and EU.
    """
    categories = column.categories
    named_classes = _get_named_classes(source) | set(trained.categories if trained else ())
    missing_mask = np.array(
        [
            category not in named_classes and _spells_missing_value(category, categories)
            for category in categories
        ],
        bool,
    )
    is_second_class = trained is None and len(categories) == 2 and not missing_mask.all()
    if is_second_class or not missing_mask.any():
        return column, values
    spellings = [categories[index] for index in np.flatnonzero(missing_mask)]
    classes = tuple(categories[index] for index in np.flatnonzero(~missing_mask))
    setting = shlex.quote(f"data.classes={spellings[0]}")
    if len(classes) == 1 and trained is None:
        raise UserError(
            f"The target {column.name!r} holds only {classes[0]!r} and {format_names(spellings)}, "
            f"which usually means a missing value. If it is a class, set {setting}."
        )
    notes.append(
        f"{column.name}: {format_names(spellings)} read as missing (if a class: {setting})"
    )
    new_codes = np.where(missing_mask, np.nan, np.cumsum(~missing_mask) - 1)
    return replace(column, categories=classes), look_up_codes(new_codes, values, np.nan)


def _spells_missing_value(category: str, categories: tuple[str, ...]) -> bool:
    if category == "-" and "+" in categories:
        return False
    return category != "Na" and category.lower() in _MISSING_TARGET_SPELLINGS  # Na is sodium


def _get_named_classes(source: Source) -> set[str]:
    labels = [*ensure_list(source.classes), *ensure_list(source.positive)]
    for setting in source.class_weight, source.priors, source.costs:
        if isinstance(setting, Mapping):
            labels.extend(setting)
    return set(map(format_category, labels))
