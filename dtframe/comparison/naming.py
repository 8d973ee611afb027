"""Names for variants and tables, made from the parameters in which they differ."""

from collections.abc import Callable, Hashable, Iterable, Mapping, Sequence

from dtframe.evaluation.result import CONDITION_KEYS, VALUE_ONLY_KEYS, EvaluationResult

ID_PREFIX_LENGTH = 6
NON_MODEL_KEYS = (*CONDITION_KEYS, "chosen")  # `chosen.*` is a learner's output, not a setting


def name_variants(results: Sequence[EvaluationResult]) -> list[str]:
    """Return each result's variant name. Names are unique only within one sweep."""
    sweep_names = [result.variant for result in results if result.variant is not None]
    if len(sweep_names) == len(results) and len({result.sweep_id for result in results}) == 1:
        return sweep_names
    descriptions = describe_differences([get_model_params(result) for result in results])
    names = []
    for result, description in zip(results, descriptions, strict=True):
        if result.variant is None:
            names.append(f"{description or result.name} ({result.run_id[:ID_PREFIX_LENGTH]})")
        elif any(descriptions):
            names.append(description or "default")
        else:
            names.append(result.variant)
    return names


def name_tables(results: Sequence[EvaluationResult]) -> list[str]:
    """Return distinct names for the tables of `results`, which has one result per table."""
    names = [result.params.get("data", "an unnamed table") for result in results]
    for name, indices in group_by(range(len(results)), names.__getitem__).items():
        descriptions = describe_differences([_get_data_params(results[i]) for i in indices])
        for index, description in zip(indices, descriptions, strict=True):
            words = [name, description]
            if descriptions.count(description) > 1:
                digest = results[index].data_digest or "?"
                words.append(f"({digest[:ID_PREFIX_LENGTH]})")
            names[index] = " ".join(filter(None, words))
    return names


def get_model_params(result: EvaluationResult) -> dict[str, str]:
    """Return the parameters that define the variant, as opposed to its data and folds."""
    return {
        key: value
        for key, value in result.params.items()
        if key.partition(".")[0] not in NON_MODEL_KEYS
    }


def _get_data_params(result: EvaluationResult) -> dict[str, str]:
    return {key: value for key, value in result.params.items() if key.startswith("data.")}


def describe_differences(param_sets: Sequence[Mapping[str, str]]) -> list[str]:
    """Return, for each parameter set, the fewest settings that distinguish it from the others."""
    words: list[list[str]] = [[] for _ in param_sets]
    keys = dict.fromkeys(key for params in param_sets for key in params)
    groups = [list(range(len(param_sets)))]  # the indices that no key has distinguished so far
    for key in sorted(keys, key=_get_key_priority):
        values = [params.get(key) for params in param_sets]
        refined_groups: list[list[int]] = []
        for group in groups:
            subgroups = group_by(group, values.__getitem__)
            refined_groups += subgroups.values()
            if len(subgroups) == 1:
                continue
            for index in group:
                if (value := values[index]) is not None:
                    words[index].append(_format_setting(key, value))
        groups = refined_groups
    return [" ".join(set_words) for set_words in words]


def _get_key_priority(key: str) -> int:
    """Component names come first, and then parameters by their depth of nesting."""
    return (*VALUE_ONLY_KEYS, key).index(key) + key.count(".")


def _format_setting(key: str, value: str) -> str:
    if key in VALUE_ONLY_KEYS:
        return value
    path = key.split(".")
    short_key = path[1] if key.startswith("stopping.") else path[-1]
    return f"{short_key}={value}"


def group_by[Item, Key: Hashable](
    items: Iterable[Item], get_key: Callable[[Item], Key]
) -> dict[Key, list[Item]]:
    """Group `items` by key, in order of first occurrence."""
    groups: dict[Key, list[Item]] = {}
    for item in items:
        groups.setdefault(get_key(item), []).append(item)
    return groups
