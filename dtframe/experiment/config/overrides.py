"""Parsing `key=value`: Hydra's override grammar, extended to arbitrary column names and paths."""

import os
import re
from collections.abc import Callable
from functools import cache
from itertools import islice
from typing import Any

import yaml
from hydra.core.override_parser.overrides_parser import OverridesParser
from hydra.core.override_parser.types import Glob, Override, QuotedString
from hydra.errors import HydraException

from dtframe.errors import UserError

# Maps a config group to the names that `glob(...)` can match.
type ChoiceLister = Callable[[str], list[str]]

MAX_RUNS = 100_000

# The keys whose value is a name or a path, even if it looks like a number or a function call.
TEXT_KEY = re.compile(
    r"data\.(name|path|test|target|positive|classes|weight|group|time|folds|ignore|side"
    r"|encoding|delimiter|decimal|thousands|date_format)"
    r"|mlflow\.(tracking_uri|experiment|run_name)|scheduler|experiment"
)
# The keys for which `a,b` is one list, unless the command is a sweep.
LIST_KEYS = ("data.ignore", "data.side", "data.gaps", "data.classes")

_HYDRA_SYNTAX_PREFIX = re.compile(r"""['"[]|choice\(|glob\(""")
_UNQUOTED_WORD = re.compile(r"[\w.+-]+")


def split_override(argument: str) -> tuple[str, str]:
    """Return the key and the text of the value. Hydra's `+` is optional, and its `~` unsets."""
    key, separator, text = argument.partition("=")
    if key.startswith("~"):
        unset_text = "false" if key.startswith("~stopping.") else "null"
        return key.removeprefix("~"), unset_text
    if not separator or not key:
        example = f"data.path={argument}" if os.path.isfile(argument) else "criterion=gini"
        raise UserError(f"{argument!r} is not a setting. Write key=value, as in {example}.")
    return key.lstrip("+").strip(), text


def parse_values(key: str, text: str, is_sweep: bool, list_choices: ChoiceLister) -> list[Any]:
    """Return the distinct values that `key` takes. There is exactly one unless `is_sweep`."""
    if TEXT_KEY.fullmatch(key) and text != "null" and not _HYDRA_SYNTAX_PREFIX.match(text):
        return _parse_literal_text(key, text, is_sweep)
    values = _parse_expression(key, text, list_choices)
    if not values:
        raise UserError(f"{key}={text} matches no value. Widen the pattern or the range.")
    if len(values) > 1 and not is_sweep:
        if key in LIST_KEYS:
            return [values]
        raise UserError(f"{key}={text} has several values. Add -m to sweep over them.")
    values_by_repr = {repr(value): value for value in values}  # lists and dicts are not hashable
    return list(values_by_repr.values())


def parse_yaml(text: str) -> Any:
    """Parse YAML whose unquoted scalars follow the override grammar, so `yes` stays a string."""
    root = yaml.compose(text, yaml.BaseLoader)
    return None if root is None else _convert_yaml_node(root)


def _convert_yaml_node(node: yaml.Node) -> Any:
    if isinstance(node, yaml.MappingNode):
        return {_convert_yaml_node(key): _convert_yaml_node(value) for key, value in node.value}
    if isinstance(node, yaml.SequenceNode):
        return [_convert_yaml_node(item) for item in node.value]
    assert isinstance(node, yaml.ScalarNode)
    is_quoted = bool(node.style)
    return node.value if is_quoted else _parse_scalar(node.value)


def _parse_literal_text(key: str, text: str, is_sweep: bool) -> list[Any]:
    """Parse the value of a text key, in which only a comma can have a special meaning."""
    items = text.split(",")
    if not is_sweep:
        return [[item.strip() for item in items]] if key in LIST_KEYS else [text]
    is_one_name = ", " in text or not all(items) or os.path.exists(os.path.expanduser(text))
    if is_one_name:
        return [text]
    return [None if item == "null" else item for item in dict.fromkeys(items)]


def _parse_expression(key: str, text: str, list_choices: ChoiceLister) -> list[Any]:
    override = _parse_with_hydra(text)
    if override is None:
        return _parse_outside_grammar(key, text)
    if not override.is_sweep_override():
        return [override.value()]
    if not override.is_discrete_sweep():
        raise UserError(f"{key}={text} is continuous. List the values, or use range(1,10).")

    sweep = override.value()
    # One item beyond the limit is enough for the caller to refuse the sweep.
    items = [sweep] if isinstance(sweep, Glob) else islice(override.sweep_iterator(), MAX_RUNS + 1)
    values = []
    for item in items:
        if isinstance(item, Glob):
            values += item.filter(list_choices(key))
        else:
            values.append(_unquote_strings(item))
    return values


def _parse_outside_grammar(key: str, text: str) -> list[Any]:
    """Parse a value that has accents, brackets or other characters that Hydra's grammar rejects."""
    is_text_key = TEXT_KEY.fullmatch(key)
    if text.startswith(("[", "{")):
        # Unlike Hydra, YAML needs a space after the colon of a mapping.
        yaml_items = text.replace(":", ": ") if "{" in text else text
        try:
            return parse_yaml(f"[{yaml_items}]")
        except yaml.YAMLError:
            if not is_text_key:
                raise UserError(
                    f"{key}={text} cannot be parsed. Write a list as [a,b] and a mapping as "
                    "{a:1,b:2}, and quote the argument to protect it from the shell."
                ) from None
    return [text] if is_text_key else [_parse_scalar(item) for item in text.split(",")]


def _unquote_strings(value: Any) -> Any:
    """Replace the `QuotedString` objects that Hydra leaves in the items of a sweep."""
    if isinstance(value, list):
        return [_unquote_strings(item) for item in value]
    if isinstance(value, dict):
        return {key: _unquote_strings(item) for key, item in value.items()}
    return value.text if isinstance(value, QuotedString) else value


def _parse_scalar(text: str) -> Any:
    if text in ("", "~"):
        return None
    override = _parse_with_hydra(text) if _UNQUOTED_WORD.fullmatch(text) else None
    return text if override is None else override.value()


def _parse_with_hydra(text: str) -> Override | None:
    try:
        return _get_parser().parse_overrides([f"key={text}"])[0]
    except HydraException:
        return None


@cache
def _get_parser() -> OverridesParser:
    return OverridesParser.create()
