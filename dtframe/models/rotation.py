"""The linear transformation that a tree of a rotation forest applies to its input."""

from dataclasses import dataclass, replace

import numpy as np

from dtframe.tabular.schema import Column, Schema


@dataclass(frozen=True, eq=False)
class Rotation:
    """Standardizes groups of columns, and replaces each group with its principal components.

    Component `i` of a group takes the index of the group's column `i`. A column that is in no
    group is unchanged.

    Attributes
    ----------
    groups : tuple of ndarray
        The column indices of each group. Groups are disjoint.
    loadings : tuple of ndarray of shape (group_size, group_size)
        For each group, a matrix with one row per column and one column per component.
    center : ndarray of shape (n_columns,)
        The column means. They also replace missing values in grouped columns.
    scale : ndarray of shape (n_columns,)
        The positive standard deviations of the columns.
    """

    groups: tuple[np.ndarray, ...]
    loadings: tuple[np.ndarray, ...]
    center: np.ndarray
    scale: np.ndarray

    def transform(self, values: np.ndarray) -> np.ndarray:
        """Rotate rows.

        Parameters
        ----------
        values : ndarray of shape (n_rows, n_columns)
            The encoded rows.

        Returns
        -------
        ndarray of shape (n_rows, n_columns)
        """
        rotated = np.array(values, order="F")
        for group, loadings in zip(self.groups, self.loadings, strict=True):
            standardized = (rotated.T[group] - self.center[group, None]) / self.scale[group, None]
            standardized[np.isnan(standardized)] = 0
            for column, coefficients in zip(group, loadings.T, strict=True):
                # The rounding of a matrix product would depend on the number of rows.
                rotated[:, column] = sum(map(np.multiply, coefficients, standardized, strict=True))
        return rotated

    def transform_schema(self, schema: Schema) -> Schema:
        """Describe the rotated columns.

        Parameters
        ----------
        schema : Schema
            The schema of the original columns.

        Returns
        -------
        Schema
            Grouped columns have names such as `PC1(age, fare)`.
        """
        columns = list(schema.columns)
        for group in self.groups:
            names = ", ".join(schema.columns[column].name for column in group)
            for component_number, column in enumerate(group, 1):
                columns[column] = Column(f"PC{component_number}({names})")
        return replace(schema, columns=tuple(columns))

    def get_source_columns(self, columns: np.ndarray) -> np.ndarray:
        """Return the original columns that some rotated columns depend on.

        Parameters
        ----------
        columns : ndarray of int
            Indices of rotated columns.

        Returns
        -------
        ndarray of int
            Sorted, distinct indices of original columns.
        """
        used_groups = [group for group in self.groups if np.isin(group, columns).any()]
        return np.unique(np.concatenate([columns, *used_groups]))

    def attribute_to_columns(self, amounts: np.ndarray) -> np.ndarray:
        """Distribute each component's amount over its columns, by their squared loadings.

        Parameters
        ----------
        amounts : ndarray of shape (n_columns,) or (n_columns, n_rows)
            Gains or contributions of the rotated columns.

        Returns
        -------
        ndarray
            The amounts of the original columns, with the same shape and the same total.
        """
        column_amounts = amounts.copy()
        for group, loadings in zip(self.groups, self.loadings, strict=True):
            column_amounts[group] = loadings**2 @ amounts[group]
        return column_amounts
