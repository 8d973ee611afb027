"""The `data.*` settings: where a table comes from, and how to interpret it."""

from collections.abc import Iterable
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from typing import Any

import yaml

from dtframe.resources import PACKAGE_DIRECTORY, get_resource_directory

TABLE_DIRECTORY = PACKAGE_DIRECTORY / "data" / "tables"
_BUNDLED_PREFIX = "bundled:"


# Column settings are `Any`, because a config parses a name such as 2024 as a number.
@dataclass(frozen=True)
class Source:
    """The `data.*` settings of a run. A setting that is None is inferred, or is not used.

    Attributes
    ----------
    name : str
        The table's name in runs. By default, the file's name.
    path : str
        A file, "bundled:NAME.csv" or "generated:NAME".
    draw : mapping
        For a generated table: `rows`, `seed` and the generator's own parameters.
    test : str
        A file of test rows with the same columns.
    target : str or list of str
        The target column, or several numeric ones. By default, the last column without a role.
    task : {"classification", "regression"}
        By default, inferred from the target.
    positive : class label
        The positive class.
    classes : str or list of str
        Target values, such as NA, that are classes although they spell a missing value.
    ignore : str or list of str
        Columns to exclude.
    types : mapping
        Column names to "numeric", "date", "ordered" or "categorical".
    order : mapping
        Column names to their categories, from lowest to highest.
    side : str or list of str
        Columns that plugins may read and no split may use.
    weight : str
        A column of row weights.
    class_weight : "balanced" or mapping of class to weight
        As in scikit-learn.
    priors : "equal", list or mapping of class to float
        Each class's fraction of the total weight.
    costs : list of lists, or mapping
        A (true class, predicted class) matrix, `{true: cost}` or `{true: {predicted: cost}}`.
    group : str
        A column. Rows with the same value are always in the same fold.
    time : str
        A column of dates or numbers. Test rows are always later than training rows.
    folds : str
        A column with each row's fold, or a file with one fold per line.
    sheet : str or int
        A workbook's sheet, by name or by number from 1.
    encoding : str
        The text encoding, such as "cp850".
    delimiter : str
        "comma", "semicolon", "tab", "pipe", "space" or one character.
    decimal : str
        The decimal mark: "point" or "comma".
    thousands : str
        The thousands separator: "comma", "point", "space" or "apostrophe".
    header : int or False
        The header's row number from 1, or False if there is no header.
    date_format : str
        "dmy", "mdy", "ymd" or a `strptime` format.
    last_year : int
        Two-digit years stand for the hundred years that end in this one.
    percent_scale : {"fraction", "points"}
        Whether 40% is 0.4 or 40 as a bare number.
    gaps : str, number or list
        Additional spellings of a missing value, such as -999.
    """

    name: str | None = None
    path: str | None = None
    draw: Any = None
    test: str | None = None

    target: Any = None
    task: str | None = None
    positive: Any = None
    classes: Any = None
    ignore: Any = None
    types: Any = None
    order: Any = None
    side: Any = None

    weight: Any = None
    class_weight: Any = None
    priors: Any = None
    costs: Any = None

    group: Any = None
    time: Any = None
    folds: Any = None

    sheet: Any = None
    encoding: str | None = None
    delimiter: str | None = None
    decimal: str | None = None
    thousands: str | None = None
    header: Any = None
    date_format: str | None = None
    last_year: Any = None
    percent_scale: str | None = None
    gaps: Any = None


def resolve_path(path: str | Path) -> Path:
    """Return the file that a path setting names, expanding "bundled:" and "~"."""
    text = str(path)
    if text.startswith(_BUNDLED_PREFIX):
        return TABLE_DIRECTORY / text.removeprefix(_BUNDLED_PREFIX)
    return Path(text).expanduser()


@cache
def get_bundled_sources() -> dict[str, Source]:
    """Return the tables that ship with dtframe, by the name that `data=` takes."""
    loader = getattr(yaml, "CSafeLoader", yaml.SafeLoader)
    return {
        path.stem: Source(**yaml.load(path.read_text(encoding="utf-8"), loader))
        for path in sorted((get_resource_directory("conf") / "data").glob("*.yaml"))
    }


def ensure_list(setting: Any) -> list[Any]:
    """Return a setting that takes no value, one value or several as a list."""
    if setting is None:
        return []
    if isinstance(setting, Iterable) and not isinstance(setting, str):
        return list(setting)
    return [setting]
