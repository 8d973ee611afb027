"""Per-class settings that name a class which `y` lacks, as a cross-validation fold may."""

import re
import warnings
from collections.abc import Mapping
from difflib import SequenceMatcher
from typing import Any

import numpy as np

from dtframe.errors import UserError, make_unknown_name_error
from dtframe.tabular.categories import format_category
from dtframe.tabular.schema import Label
from dtframe.tabular.targets import encode_target, find_class_index, parse_costs, parse_priors

MIN_WORD_LENGTH = 3  # shorter words, as in "type A" and "type B", differ on purpose
MIN_SIMILARITY = 0.8


def restrict_class_settings(settings: Mapping[str, Any], y: Any) -> dict[str, Any]:
    """Return `settings` without the entries for classes that do not occur in `y`.

    The keys `class_weight`, `priors`, `costs` and `positive` are restricted. A name that cannot
    be a class of the same target, or that misspells one, raises `UserError`.
    """
    restricted = dict(settings)
    keys = [key for key in ("class_weight", "priors", "costs") if _is_per_class(settings.get(key))]
    if isinstance(settings.get("positive"), Label | np.generic):
        keys.append("positive")
    if not keys:
        return restricted
    classes = encode_target(y, "classification")[0].classes
    declared_classes = _get_declared_classes(y)
    for key in keys:
        value = settings[key]
        if key == "positive" or isinstance(value, Mapping):
            all_classes = classes + _find_absent_classes(key, value, classes, declared_classes)
        elif key != "class_weight" and len(value) > len(classes):
            all_classes = _infer_all_classes(key, len(value), classes, declared_classes)
        else:
            continue
        if len(all_classes) > len(classes):
            restricted[key] = _restrict_value(key, value, classes, all_classes)
    return restricted


def _is_per_class(value: Any) -> bool:
    return isinstance(value, Mapping | list | tuple) or getattr(value, "ndim", 0) > 0


def _get_declared_classes(y: Any) -> tuple[Label, ...] | None:
    """Return the sorted categories of a categorical `y`, which every fold of it retains."""
    categories = getattr(getattr(y, "dtype", None), "categories", None)
    if categories is None:
        return None
    return encode_target(categories.to_numpy(), "classification")[0].classes


def _find_absent_classes(
    key: str, value: Any, classes: tuple[Label, ...], declared_classes: tuple[Label, ...] | None
) -> tuple[Label, ...]:
    """Return the labels in a mapping, or the `positive` label, that are not among `classes`."""
    labels = [value] if key == "positive" else list(value)
    if key == "costs":
        labels += [label for row in value.values() if isinstance(row, Mapping) for label in row]
    indices = {label: find_class_index(classes, label) for label in labels}
    absent_labels = tuple(label for label, index in indices.items() if index < 0)
    unnamed_classes = [name for index, name in enumerate(classes) if index not in indices.values()]
    if declared_classes is not None:
        for label in absent_labels:
            if find_class_index(declared_classes, label) < 0:
                raise make_unknown_name_error(
                    "class", label, map(format_category, declared_classes)
                )
    elif absent_labels and unnamed_classes:
        for label in absent_labels:
            similar_classes = [name for name in classes if _is_misspelling(label, name)]
            is_typo = len(similar_classes) == 1 and similar_classes[0] in unnamed_classes
            # Priors name every class, so an unknown name stands for one that they leave out.
            if is_typo or key == "priors" or not _has_label_type(label, classes):
                hint = f"If y has no row of that class in {key}, give y a categorical dtype."
                raise make_unknown_name_error("class", label, map(format_category, classes), hint)
        warnings.warn(
            f"{key} names {list(absent_labels)}, but the classes in y are {list(classes)}. "
            "The absent classes are ignored.",
            stacklevel=5,
        )
    return absent_labels


def _has_label_type(label: Any, classes: tuple[Label, ...]) -> bool:
    """Return whether `label` could be another class of the target that has `classes`."""
    name = format_category(label)
    if isinstance(classes[0], bool):
        return len(classes) == 1 and name.lower() in ("true", "false", "0", "1")
    if isinstance(classes[0], str):
        return isinstance(label, str) or any(map(_is_integer, map(str, classes)))
    return _is_integer(name)


def _is_integer(text: str) -> bool:
    return text.removeprefix("-").isdecimal()


def _is_misspelling(label: Any, class_name: Label) -> bool:
    """Return whether two texts differ only in case, in spacing or by a typo in a word."""
    if not (isinstance(label, str) and isinstance(class_name, str)):
        return False
    label_words, class_words = (
        re.findall(r"[^\W\d_]+|\d+|[^\w\s]", text.casefold()) for text in (label, class_name)
    )
    if len(label_words) != len(class_words):
        return False
    return all(map(_is_similar_word, label_words, class_words, strict=True))


def _is_similar_word(first: str, second: str) -> bool:
    if first == second:
        return True
    if not (first + second).isalpha() or min(len(first), len(second)) < MIN_WORD_LENGTH:
        return False
    if abs(len(first) - len(second)) > 1:
        return False
    is_transposition = sorted(first) == sorted(second)
    return is_transposition or SequenceMatcher(a=first, b=second).ratio() >= MIN_SIMILARITY


def _infer_all_classes(
    key: str,
    class_count: int,
    classes: tuple[Label, ...],
    declared_classes: tuple[Label, ...] | None,
) -> tuple[Label, ...]:
    """Return the classes that the `class_count` entries of a list or matrix stand for."""
    if declared_classes is not None:
        if len(declared_classes) == class_count:
            return declared_classes
    else:
        for first_label in (0, 1):
            labels = tuple(range(first_label, first_label + class_count))
            if set(classes) <= set(labels):
                warnings.warn(
                    f"{key} has entries for {class_count} classes, but the classes in y are "
                    f"{list(classes)}. The entries are read as those of {list(labels)}.",
                    stacklevel=5,
                )
                return labels
    raise UserError(
        f"{key} has entries for {class_count} classes, but the classes in y are {list(classes)}, "
        f"and it is unknown which entries are theirs. Give {key} as a mapping by class, or give y "
        f"a categorical dtype with {class_count} categories."
    )


def _restrict_value(
    key: str, value: Any, classes: tuple[Label, ...], all_classes: tuple[Label, ...]
) -> Any:
    """Validate `value` against `all_classes`, and return the part that concerns `classes`."""
    if key == "positive":
        return None
    if key == "class_weight":
        return {label: value[label] for label in value if find_class_index(classes, label) >= 0}
    indices = [all_classes.index(label) for label in classes]
    if key == "priors":
        priors = parse_priors(all_classes, value)[indices]
        if not priors.any():
            raise UserError(f"priors is 0 for every class in y: {list(classes)}.")
        return priors / priors.sum()
    costs = np.array(parse_costs(all_classes, value))[np.ix_(indices, indices)]
    return costs if costs.any() else None
