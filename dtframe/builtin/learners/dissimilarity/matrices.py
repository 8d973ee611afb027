"""Reading and validating a precomputed dissimilarity matrix."""

import csv
import os
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np
lazy import pandas as pd

import dtframe

# Relative to the largest entry. The matrix may have been stored in single precision.
RELATIVE_TOLERANCE = 1e-6


def load_distances(matrix: Any, labels: Sequence[object]) -> np.ndarray:
    """Return the distances between the objects `labels`, in that order.

    `matrix` is an array, a DataFrame or a path. A label is a column name of the matrix or, if it
    has none, a zero-based row index.
    """
    if isinstance(matrix, str | os.PathLike):
        matrix = _read_matrix(Path(matrix).expanduser())
    try:
        distances = np.array(matrix, np.float64)
    except (TypeError, ValueError) as error:
        raise dtframe.UserError(f"`matrix` must contain only numbers: {error}.") from None
    _validate_distances(distances)

    names = [str(name).strip() for name in getattr(matrix, "columns", range(len(distances)))]
    indices_by_name = {name: index for index, name in enumerate(names)}
    if len(indices_by_name) < len(names):
        raise dtframe.UserError("`matrix` has duplicate object names. Each name must be unique.")
    for label in labels:
        if str(label) not in indices_by_name:
            raise dtframe.UserError(
                f"The target contains the object {label!r}, but `matrix` has only {names[0]!r} to "
                f"{names[-1]!r}. Each target value must be a name in the matrix's header, or a "
                "zero-based row index if there is no header."
            )
    order = [indices_by_name[str(label)] for label in labels]
    distances = distances[np.ix_(order, order)]
    # Remove the rounding errors that validation tolerates.
    np.fill_diagonal(distances, 0)
    return distances / 2 + distances.T / 2


def _validate_distances(distances: np.ndarray) -> None:
    if distances.ndim != 2 or not 0 < distances.shape[0] == distances.shape[1]:
        raise dtframe.UserError(f"`matrix` must be square, but its shape is {distances.shape}.")
    tolerance = RELATIVE_TOLERANCE * np.where(np.isfinite(distances), distances, 0).max()
    violations_by_requirement = {
        "be finite and non-negative": ~np.isfinite(distances) | (distances < 0),
        "have a zero diagonal": np.diag(distances.diagonal() > tolerance),
        "be symmetric": ~np.isclose(distances, distances.T, rtol=0, atol=tolerance),
    }
    for requirement, violation_mask in violations_by_requirement.items():
        if violation_mask.any():
            row, column = np.argwhere(violation_mask)[0]
            raise dtframe.UserError(
                f"`matrix` must {requirement}, but row {row + 1}, column {column + 1} is "
                f"{distances[row, column]:g}."
            )


def _read_matrix(path: Path) -> Any:
    """Read a NumPy file, or delimited text with an optional header and optional row names."""
    try:
        if path.suffix == ".npy":
            return np.load(path, allow_pickle=False)
        cells = pd.read_csv(
            path,
            sep=None,
            engine="python",
            header=None,
            dtype=str,
            keep_default_na=False,
            encoding="utf-8-sig",
        ).to_numpy()
    except (OSError, ValueError, EOFError, csv.Error) as error:
        cause = getattr(error, "strerror", None) or str(error).strip()
        raise dtframe.UserError(
            f"Cannot read the matrix {str(path)!r}: {cause}. Use a UTF-8 CSV file or a .npy file."
        ) from None
    row_count, column_count = cells.shape
    if row_count == column_count + 1:
        return pd.DataFrame(cells[1:], columns=cells[0])
    # A square grid has a header and row names, unless it starts with the diagonal's zero.
    if row_count == column_count and pd.to_numeric(cells[0, 0], errors="coerce") != 0:
        return pd.DataFrame(cells[1:, 1:], columns=cells[0, 1:])
    return cells
