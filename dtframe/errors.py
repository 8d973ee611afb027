"""Errors that are meant for the user. The command line prints them without a traceback."""

from collections.abc import Iterable
from difflib import get_close_matches

MAX_LISTED_NAMES = 30


class UserError(ValueError):
    """An invalid input, setting or file. The message names the cause and the remedy."""


class NotApplicable(UserError):
    """A component does not apply to this table or to the other components.

    A plugin raises it to refuse a table. A sweep skips that run and continues.
    """


class InputUnavailable(NotApplicable):
    """A component read a field or side column that this table does not have."""


class PluginError(UserError):
    """A plugin violated its contract. The message quotes the plugin's own line."""


def make_unknown_name_error(
    subject: str, name: object, valid_names: Iterable[str], hint: str = ""
) -> UserError:
    """Return the error for an unknown `name`, with the closest valid name or else all of them."""
    names = list(valid_names)
    if matches := get_close_matches(str(name), names, n=1):
        suggestion = f"Did you mean {matches[0]!r}?"
    elif len(names) > MAX_LISTED_NAMES:
        suggestion = f"Choose from: {', '.join(names[:MAX_LISTED_NAMES])}, ..."
    elif names:
        suggestion = f"Choose from: {', '.join(names)}."
    else:
        suggestion = "There are none."
    return UserError(f"No {subject} named {name!r}. {suggestion} {hint}".rstrip())
