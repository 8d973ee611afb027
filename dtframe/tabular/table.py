"""A table encoded as numbers, and weighted samples of its rows."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np

from dtframe.tabular.schema import Schema


@dataclass(frozen=True, eq=False)
class Sample:
    """A weighted subset of a table's rows, such as a fold, a bootstrap sample or a node.

    Indexing with a mask, an index array or a slice returns another sample.

    Attributes
    ----------
    rows : ndarray of shape (n_rows,), dtype int64
        Indices into the table, without repeats.
    weights : ndarray of shape (n_rows,), dtype float64
        The weight of each of those rows, greater than 0.
    """

    rows: np.ndarray
    weights: np.ndarray

    def __len__(self) -> int:
        return len(self.rows)

    def __getitem__(self, selection: np.ndarray | slice) -> Sample:
        return Sample(self.rows[selection], self.weights[selection])


@dataclass(frozen=True, eq=False)
class ClassWeighting:
    """The inputs from which `Table.weights` was computed.

    Attributes
    ----------
    sample_weights : ndarray of shape (n_rows,)
        The row weights before `class_weight` and `priors` were applied.
    class_weight, priors : object
        The settings as they were passed to `make_table`.
    """

    sample_weights: np.ndarray
    class_weight: Any
    priors: Any


@dataclass(frozen=True, eq=False)
class Table:
    """Encoded training data. The arrays are shared between fits and must not be modified.

    Attributes
    ----------
    schema : Schema
        The columns and the target.
    values : ndarray of shape (n_rows, n_columns), dtype float64
        The inputs in C or Fortran order, encoded as `Column` describes.
    y : ndarray
        Class indices of shape (n_rows,) and dtype int32, or regression targets of shape
        (n_rows, n_outputs) and dtype float64.
    weights : ndarray of shape (n_rows,), dtype float64
        Non-negative row weights, including class weights and priors.
    side : mapping of str to ndarray of shape (n_rows,)
        Side columns, which plugins may read and no split may use.
    groups : ndarray of shape (n_rows,) or None
        Integer group codes. The rows of a group are always in the same fold.
    time : ndarray of shape (n_rows,) or None
        Each row's time. Test rows are always later than training rows.
    class_weighting : ClassWeighting or None
        None if neither class weights nor priors were given.
    """

    schema: Schema
    values: np.ndarray
    y: np.ndarray
    weights: np.ndarray
    side: Mapping[str, np.ndarray] = field(default_factory=dict)
    groups: np.ndarray | None = None
    time: np.ndarray | None = None
    class_weighting: ClassWeighting | None = None

    def __len__(self) -> int:
        return len(self.values)

    def make_sample(self, rows: np.ndarray | None = None) -> Sample:
        """Return a sample of rows with their weights in this table.

        Parameters
        ----------
        rows : array-like of int, optional
            Distinct row indices. By default, all rows.

        Returns
        -------
        Sample
            Those of `rows` whose weight is greater than 0.
        """
        rows = np.arange(len(self)) if rows is None else np.asarray(rows, np.int64)
        weights = self.weights[rows]
        keep_mask = weights > 0
        return Sample(rows[keep_mask], weights[keep_mask])

    def take(self, rows: np.ndarray) -> Table:
        """Return a new table that holds a copy of some rows.

        Parameters
        ----------
        rows : ndarray of int
            Row indices, which may repeat.

        Returns
        -------
        Table
            A table with the same schema and one row for each index.
        """
        weighting = self.class_weighting
        if weighting is not None:
            weighting = replace(weighting, sample_weights=weighting.sample_weights[rows])
        return Table(
            schema=self.schema,
            values=self.values[rows],
            y=self.y[rows],
            weights=self.weights[rows],
            side={name: values[rows] for name, values in self.side.items()},
            groups=None if self.groups is None else self.groups[rows],
            time=None if self.time is None else self.time[rows],
            class_weighting=weighting,
        )
