"""The description of a table's columns and target, which a fitted model stores."""

from dataclasses import dataclass, field
from typing import Literal

# Plain assignments, since `typing.get_args` and `isinstance` do not resolve a `type` alias.
ColumnKind = Literal["numeric", "date", "ordered", "categorical"]
Task = Literal["classification", "regression"]
Label = str | int | float | bool


@dataclass(frozen=True)
class ColumnFormat:
    """How a column was written in the training data, so that new data is parsed the same way.

    An attribute is None if the training data gave no evidence for it.

    Attributes
    ----------
    has_name : bool or None
        False if the column was named x0, x1, ... after its position.
    missing_values : tuple of str
        Additional spellings of a missing value, from `data.gaps`, such as "-999".
    has_missing_values : bool or None
        Whether any training value was missing.
    decimal_mark : {".", ","} or None
        The decimal mark of the training file.
    unit : str
        The unit or currency beside each number, such as "%".
    is_percent_fraction : bool
        Whether "40%" was stored as 0.4 rather than as 40.
    max_magnitude : float or None
        The largest absolute training value, rounded up to one significant digit.
    is_duration : bool
        Whether the values are the seconds of a timedelta.
    date_format : str or None
        "dmy", "mdy", "ymd" or a `strptime` format.
    year_range : tuple of (int, int) or None
        The first and the last training year of a date column.
    """

    has_name: bool | None = None
    missing_values: tuple[str, ...] = ()
    has_missing_values: bool | None = None
    decimal_mark: str | None = None
    unit: str = ""
    is_percent_fraction: bool = False
    max_magnitude: float | None = None
    is_duration: bool = False
    date_format: str | None = None
    year_range: tuple[int, int] | None = None


UNKNOWN_FORMAT = ColumnFormat()


@dataclass(frozen=True)
class Column:
    """One input column. Its values are encoded as float64, with NaN for a missing value.

    Attributes
    ----------
    name : str
        The column's name, unique within its table.
    kind : {"numeric", "date", "ordered", "categorical"}
        A date is encoded as seconds since 1970-01-01 UTC. An ordered or categorical value is
        encoded as its index in `categories`.
    categories : tuple of str
        Empty for a numeric or date column. In ascending order for an ordered column.
    format : ColumnFormat
        How the training data was written. It takes no part in equality, so that a table has the
        same columns in every file format.
    """

    name: str
    kind: ColumnKind = "numeric"
    categories: tuple[str, ...] = ()
    format: ColumnFormat = field(default=UNKNOWN_FORMAT, compare=False, repr=False)


@dataclass(frozen=True)
class Target:
    """What a model predicts: one column of classes, or one or more numeric outputs.

    Attributes
    ----------
    names : tuple of str
        The name of each target column.
    classes : tuple
        The class labels in sorted order; empty for regression.
    positive : int or None
        The index of the positive class, if the user named one.
    costs : tuple of tuple of float, or None
        The misclassification costs, indexed by (true class, predicted class).
    """

    names: tuple[str, ...] = ("y",)
    classes: tuple[Label, ...] = ()
    positive: int | None = None
    costs: tuple[tuple[float, ...], ...] | None = None

    @property
    def task(self) -> Task:
        """Either "classification" or "regression"."""
        return "classification" if self.classes else "regression"

    @property
    def width(self) -> int:
        """The length of one prediction: the number of classes, or of numeric outputs."""
        return len(self.classes or self.names)


@dataclass(frozen=True)
class Schema:
    """The input columns and the target of a table or a fitted model.

    Attributes
    ----------
    columns : tuple of Column
        The input columns, in the order of the second axis of `Table.values`.
    target : Target
        What is predicted.
    """

    columns: tuple[Column, ...]
    target: Target
