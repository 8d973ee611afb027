"""Finding columns by name."""

import re
import unicodedata
from collections.abc import Mapping, Sequence

from dtframe.errors import UserError
from dtframe.tabular.categories import UNSEEN, build_lookup, normalize_spelling, strip_padding
from dtframe.tabular.messages import format_names


def normalize_column_name(name: str) -> str:
    """Return `name` in lower case, with single spaces for underscores and whitespace."""
    words = re.sub(r"[\s_]+", " ", unicodedata.normalize("NFKC", name).casefold())
    return normalize_spelling(words)


def find_column_indices(
    requested_names: Sequence[str], names: tuple[str, ...], normalize: bool = True
) -> list[int]:
    """Return the index of each requested name in `names`, or -1.

    With `normalize`, "Loan Amount" matches "loan_amount" unless another name matches it as well.
    Two different requested names never match the same column.
    """
    lookup = build_lookup(names, str)
    indices = [lookup.get(name, UNSEEN) for name in requested_names]
    key_functions = (strip_padding, normalize_column_name) if normalize else (strip_padding,)
    for make_key in key_functions:
        for position, name in enumerate(requested_names):
            if indices[position] == UNSEEN:
                index = build_lookup(names, make_key).get(make_key(name), UNSEEN)
                indices[position] = UNSEEN if index in indices else index
    return indices


def find_required_columns(
    required_names: Mapping[int, str], names: tuple[str, ...], normalize: bool = False
) -> dict[int, int]:
    """Map each model column index in `required_names` to its index in `names`, or raise."""
    indices = find_column_indices(list(required_names.values()), names, normalize)
    input_indices = dict(zip(required_names, indices, strict=True))
    absent_names = [required_names[key] for key, index in input_indices.items() if index < 0]
    if not absent_names:
        return input_indices
    if absent_names[0] in names:
        raise make_duplicate_name_error(absent_names[0])
    noun = "columns" if len(absent_names) > 1 else "column"
    raise UserError(
        f"The model needs the {noun} {format_names(absent_names)}, "
        f"but the table has only {format_names(names)}."
    )


def make_duplicate_name_error(name: str) -> UserError:
    return UserError(f"Two columns are named {name!r}. Column names must be unique.")
