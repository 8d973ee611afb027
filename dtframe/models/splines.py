"""The model of multivariate adaptive regression splines (MARS)."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, ClassVar, Literal, NamedTuple

import numpy as np

from dtframe.models.model import Model, normalize_to_unit_sum
from dtframe.tabular.schema import Schema

type FactorForm = Literal["above", "below", "linear", "level", "missing"]


class Factor(NamedTuple):
    """A function of one column `x`. A term of a `Splines` model is a product of factors.

    Attributes
    ----------
    column : int
        The index of the column.
    form : {"above", "below", "linear", "level", "missing"}
        In that order: `max(0, x - knot)`, `max(0, knot - x)`, `x - knot`, the indicator of the
        category with index `knot`, and the indicator of a missing value.
    knot : float
        The knot, or the category index.
    """

    column: int
    form: FactorForm
    knot: float = 0.0

    def evaluate(self, values: np.ndarray, fill_values: np.ndarray) -> np.ndarray:
        """Evaluate the factor on rows.

        Parameters
        ----------
        values : ndarray of shape (n_rows, n_columns)
            The encoded rows.
        fill_values : ndarray of shape (n_columns,)
            The values that replace missing values in hinge and linear factors.

        Returns
        -------
        ndarray of shape (n_rows,)
        """
        column_values = values[:, self.column]
        if self.form == "missing":
            return np.isnan(column_values).astype(float)
        if self.form == "level":
            return (column_values == self.knot).astype(float)
        imputed_values = np.where(np.isnan(column_values), fill_values[self.column], column_values)
        distances = imputed_values - self.knot
        if self.form == "linear":
            return distances
        return np.maximum(distances if self.form == "above" else -distances, 0)


type Term = tuple[Factor, ...]
"""A product of factors. The intercept is the empty tuple."""


@dataclass(frozen=True, eq=False)
class Splines(Model):
    """A regression model that is a weighted sum of products of hinge functions.

    Attributes
    ----------
    schema : Schema
        The columns and the target of the training data.
    terms : sequence of tuple of Factor
        The basis functions. The intercept is the empty tuple.
    coefficients : ndarray of shape (n_terms, n_outputs)
        The weight of each term.
    gains : ndarray of shape (n_terms,)
        The increase in squared error if the term were removed.
    fill_values : ndarray of shape (n_columns,)
        Each column's mean, which replaces missing values, or its most frequent category.
    value_ranges : ndarray of shape (n_columns, 2)
        The minimum and the maximum of each column in the training rows.
    report : mapping
        JSON-compatible details of the fit.
    """

    kind: ClassVar[str] = "splines"
    schema: Schema
    terms: Sequence[Term]
    coefficients: np.ndarray
    gains: np.ndarray
    fill_values: np.ndarray
    value_ranges: np.ndarray
    report: Mapping[str, Any] = field(default_factory=dict)

    def evaluate_term(self, term: Term, values: np.ndarray) -> np.ndarray:
        """Evaluate one basis function, without its coefficient.

        Parameters
        ----------
        term : tuple of Factor
            An element of `terms`.
        values : ndarray of shape (n_rows, n_columns)
            The encoded rows.

        Returns
        -------
        ndarray of shape (n_rows,)
        """
        product = np.ones(len(values))
        for factor in term:
            product *= factor.evaluate(values, self.fill_values)
        return product

    def predict_scores(self, values: np.ndarray) -> np.ndarray:
        """Compute the weighted sum of the terms.

        Parameters
        ----------
        values : ndarray of shape (n_rows, n_columns)
            The encoded rows.

        Returns
        -------
        ndarray of shape (n_rows, n_outputs)
        """
        predictions = np.zeros((len(values), self.schema.target.width))
        for term, coefficients in zip(self.terms, self.coefficients, strict=True):
            predictions += self.evaluate_term(term, values)[:, None] * coefficients
        return predictions

    @cached_property
    def used_columns(self) -> np.ndarray:
        return np.unique([factor.column for term in self.terms for factor in term]).astype(np.int64)

    def compute_importances(self) -> np.ndarray:
        """Compute each column's fraction of the gains. A term's columns get equal parts.

        Returns
        -------
        ndarray of shape (n_columns,)
            Sums to 1, or is all zero if the model has no gain.
        """
        column_gains = np.zeros(len(self.schema.columns))
        for term, gain in zip(self.terms, self.gains, strict=True):
            for factor in term:
                column_gains[factor.column] += gain / len(term)
        return normalize_to_unit_sum(column_gains)

    def compute_size_metrics(self) -> dict[str, float]:
        """Compute the size metrics that a run logs.

        Returns
        -------
        dict of str to float
            `n_terms`, and `degree`: the maximum number of factors in a term.
        """
        return {"n_terms": len(self.terms), "degree": max(map(len, self.terms))}
