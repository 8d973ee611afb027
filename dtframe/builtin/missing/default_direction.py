"""Policies that route a missing value without reading the other columns of its row."""

from typing import Literal

import numpy as np

import dtframe


@dtframe.missing_policy(searched=True)
def learned(missing_values: dtframe.MissingValues) -> np.ndarray:
    """The child that gives the best score, which may be a child for the missing values alone.

    In a node that had no missing value in training, it is the child with the most weight.
    """
    searched_children = missing_values.searched_children
    was_searched = searched_children != dtframe.ALL_CHILDREN
    return np.where(was_searched, searched_children, missing_values.heaviest_children)


@dtframe.missing_policy
def majority(
    missing_values: dtframe.MissingValues, tie: Literal["first", "last"] = "first"
) -> np.ndarray:
    """The child with the most weight.

    Parameters
    ----------
    tie : {"first", "last"}, default="first"
        The child to choose if several have the most weight.
    """
    if tie == "first":
        return missing_values.heaviest_children
    weights = missing_values.child_weights
    first_children = missing_values.child_offsets[:-1]
    child_counts = np.diff(missing_values.child_offsets)
    max_weights = weights[first_children + missing_values.heaviest_children]
    is_heaviest = weights >= (max_weights * (1 - dtframe.TIE_TOLERANCE)).repeat(child_counts)
    heaviest_indices = np.where(is_heaviest, np.arange(len(weights)), 0)
    return np.maximum.reduceat(heaviest_indices, first_children) - first_children


@dtframe.missing_policy
def fractional(missing_values: dtframe.MissingValues) -> np.ndarray:
    """Every child, in proportion to its weight (Quinlan 1993)."""
    return np.full(len(missing_values.conditions), dtframe.ALL_CHILDREN)
