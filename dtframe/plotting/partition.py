"""A model's decision regions in the plane of two columns, with the rows on them."""

from collections.abc import Iterator, Sequence
from math import ceil
from typing import NamedTuple

import numpy as np
lazy from matplotlib.axes import Axes
lazy from matplotlib.collections import LineCollection, PolyCollection
lazy from matplotlib.patches import Patch

from dtframe.errors import UserError, make_unknown_name_error
from dtframe.export.control_flow import has_constant_leaves
from dtframe.export.diagram.palette import (
    BACKGROUND_COLOR,
    SECONDARY_COLOR,
    compute_value_color,
    get_class_color,
    lighten_color,
)
from dtframe.export.formatting import format_rounded
from dtframe.export.labels.conditions import ConditionFormatter
from dtframe.inspection.outputs import get_output_names
from dtframe.models.model import Model, predict_from_scores
from dtframe.models.tree.conditions import (
    INTERVAL_SPLIT,
    OBLIQUE_SPLIT,
    SOFT_SPLIT,
    THRESHOLD_SPLIT,
)
from dtframe.models.tree.tree import Tree
from dtframe.plotting.column_axis import (
    compute_column_limits,
    convert_to_coordinates,
    set_column_axis,
)
from dtframe.plotting.figure import MAX_POINTS, finish_axes, prepare_axes
from dtframe.tabular.column_lookup import find_column_indices
from dtframe.tabular.schema import Column, Schema, Target
from dtframe.tabular.table import Table

_MAX_THRESHOLDS = 200  # per axis; with more, a regular grid is used
_GRID_SIZE = 100  # cells per axis
_PROBABILITY_STEPS = 10
_MIN_CLASS_OPACITY = 0.06
_CLASS_OPACITY_RANGE = 0.28
_VALUE_STEPS = 24
_VALUE_OPACITY = 0.5
_LEGEND_VALUE_STEP = 8
_MAX_LEGEND_CLASSES = 20
_MAX_JITTER = 0.3  # categories are 1 apart
_MAX_LARGE_MARKERS = 400


class Coloring(NamedTuple):
    """The colors of a plot, as indices into two palettes."""

    cell_indices: np.ndarray  # (y cell, x cell)
    cell_palette: list[str]
    row_indices: np.ndarray  # (row,)
    row_palette: list[str]
    legend_labels: dict[int, str]  # by index into `row_palette`


def plot_partition(
    model: Model, table: Table, columns: Sequence[str] | None = None, *, ax: Axes | None = None
) -> Axes:
    """Plot the predictions over two `columns`, by default the two most important.

    Any other column that the model uses is fixed at its median or its most frequent category.
    """
    schema = table.schema
    x_index, y_index = _select_columns(model, schema, columns)
    x_column = schema.columns[x_index]
    y_column = schema.columns[y_index]
    x_limits = compute_column_limits(x_column, table.values[:, x_index])
    y_limits = compute_column_limits(y_column, table.values[:, y_index])
    x_edges = _compute_cell_edges(model, x_index, x_limits)
    y_edges = _compute_cell_edges(model, y_index, y_limits)
    typical_row = _compute_typical_row(table)

    scores = []
    leaves = []
    cell_rows = np.tile(typical_row, (len(x_edges) - 1, 1))
    cell_rows[:, x_index] = _compute_midpoints(x_edges)
    for y in _compute_midpoints(y_edges):  # one line of cells at a time bounds the memory
        cell_rows[:, y_index] = y
        scores.append(model.predict_scores(cell_rows))
        if isinstance(model, Tree):
            leaves.append(model.apply(cell_rows))

    rows = np.flatnonzero(~np.isnan(table.values[:, [x_index, y_index]]).any(axis=1))
    rows = rows[:: max(1, ceil(len(rows) / MAX_POINTS))]
    if schema.target.classes:
        coloring = _color_by_class(schema.target, np.array(scores), table.y[rows])
    else:
        coloring = _color_by_value(table, np.array(scores), rows)

    ax = prepare_axes(ax, 380, 290)
    x_coordinates = convert_to_coordinates(x_column, x_edges)
    y_coordinates = convert_to_coordinates(y_column, y_edges)
    _draw_cells(ax, coloring, x_coordinates, y_coordinates)
    if leaves:
        _draw_leaf_boundaries(ax, np.array(leaves), x_coordinates, y_coordinates)
    _draw_rows(ax, table, rows, (x_index, y_index), coloring)
    set_column_axis(ax.xaxis, x_column, x_limits)
    set_column_axis(ax.yaxis, y_column, y_limits)

    fixed_columns = sorted(set(model.used_columns.tolist()) - {x_index, y_index})
    finish_axes(
        ax,
        f"{schema.target.names[0]} by {x_column.name} and {y_column.name}",
        note=_format_note(table, typical_row, fixed_columns, drawn_row_count=len(rows)),
        x_label=x_column.name,
        y_label=y_column.name,
        legend=[
            (Patch(color=coloring.row_palette[index]), label)
            for index, label in coloring.legend_labels.items()
        ],
    )
    return ax


def _select_columns(model: Model, schema: Schema, requested: Sequence[str] | None) -> list[int]:
    if requested:
        requested_names = [requested] if isinstance(requested, str) else list(map(str, requested))
        names = tuple(column.name for column in schema.columns)
        indices = find_column_indices(requested_names, names)
        if -1 in indices:
            raise make_unknown_name_error("column", requested_names[indices.index(-1)], names)
    else:
        ranking = np.argsort(-model.compute_importances(), kind="stable").tolist()
        indices = sorted(ranking, key=lambda index: _lacks_categories(schema.columns[index]))[:2]
    if len(indices) != 2 or indices[0] == indices[1]:
        selected_names = [schema.columns[index].name for index in indices]
        raise UserError(f"A partition plot needs two different columns, got {selected_names}.")
    for index in indices:
        if _lacks_categories(schema.columns[index]):
            raise UserError(
                f"The model does not use column {schema.columns[index].name!r}, so its file does "
                "not hold that column's categories. Choose two other columns."
            )
    return indices


def _lacks_categories(column: Column) -> bool:
    return column.kind in ("ordered", "categorical") and not column.categories


def _compute_cell_edges(model: Model, column_index: int, limits: tuple[float, float]) -> np.ndarray:
    """Return edges between which the model is constant, or else those of a regular grid."""
    if categories := model.schema.columns[column_index].categories:
        return np.arange(len(categories) + 1) - 0.5
    low, high = limits
    if isinstance(model, Tree) and has_constant_leaves(model):
        conditions = model.conditions.compact()
        records = np.concatenate([conditions.records, conditions.surrogates])
        is_axis_parallel = not np.isin(records["split_type"], (OBLIQUE_SPLIT, SOFT_SPLIT)).any()
        records = records[records["column"] == column_index]
        groups = [records["threshold"][records["split_type"] == THRESHOLD_SPLIT]]
        for record in records[records["split_type"] == INTERVAL_SPLIT]:
            groups.append(conditions.get_terms(record)[:, 0])
        thresholds = np.unique(np.concatenate(groups))
        thresholds = thresholds[(low < thresholds) & (thresholds < high)]
        if is_axis_parallel and len(thresholds) < _MAX_THRESHOLDS:
            return np.array([low, *thresholds, high])
    return np.linspace(low, high, _GRID_SIZE + 1)


def _compute_midpoints(edges: np.ndarray) -> np.ndarray:
    return edges[:-1] / 2 + edges[1:] / 2


def _compute_typical_row(table: Table) -> np.ndarray:
    """Return each column's median or most frequent category; NaN if all its values are missing."""
    row = np.full(len(table.schema.columns), np.nan)
    for index, column in enumerate(table.schema.columns):
        values = table.values[:, index]
        values = values[~np.isnan(values)]
        if len(values) and column.categories:
            row[index] = np.bincount(values.astype(int)).argmax()
        elif len(values):
            row[index] = np.median(values)
    return row


def _color_by_class(target: Target, scores: np.ndarray, y: np.ndarray) -> Coloring:
    """Color a cell by its predicted class, more strongly the higher that class's probability."""
    flat_scores = scores.reshape(-1, target.width)
    decisions = predict_from_scores(target, flat_scores)
    probabilities = flat_scores[np.arange(len(decisions)), decisions]
    steps = np.rint(_PROBABILITY_STEPS * probabilities).astype(int)
    opacities = np.linspace(0, 1, _PROBABILITY_STEPS + 1) ** 2
    opacities = _MIN_CLASS_OPACITY + _CLASS_OPACITY_RANGE * opacities
    colors = [get_class_color(index) for index in range(target.width)]
    return Coloring(
        cell_indices=(decisions * len(opacities) + steps).reshape(scores.shape[:2]),
        cell_palette=[lighten_color(color, opacity) for color in colors for opacity in opacities],
        row_indices=y,
        row_palette=colors,
        legend_labels=dict(enumerate(get_output_names(target)[:_MAX_LEGEND_CLASSES])),
    )


def _color_by_value(table: Table, scores: np.ndarray, rows: np.ndarray) -> Coloring:
    """Color cells and rows by the first target, on a scale over its range in `table`."""
    low = table.y[:, 0].min()
    value_range = np.ptp(table.y[:, 0])

    def quantize_values(values: np.ndarray) -> np.ndarray:
        fractions = np.clip((values - low) / (value_range or 1), 0, 1)
        return np.rint(_VALUE_STEPS * fractions).astype(int)

    colors = [compute_value_color(step / _VALUE_STEPS) for step in range(_VALUE_STEPS + 1)]
    name = table.schema.target.names[0]
    return Coloring(
        cell_indices=quantize_values(scores[..., 0]),
        cell_palette=[lighten_color(color, _VALUE_OPACITY) for color in colors],
        row_indices=quantize_values(table.y[rows, 0]),
        row_palette=colors,
        legend_labels={
            step: f"{name} {format_rounded(low + value_range * step / _VALUE_STEPS)}"
            for step in range(0, _VALUE_STEPS + 1, _LEGEND_VALUE_STEP)
        },
    )


def _draw_cells(ax: Axes, coloring: Coloring, x_edges: np.ndarray, y_edges: np.ndarray) -> None:
    """Draw each run of cells of one color as one rectangle, which keeps vector files small."""
    rectangles = []
    colors = []
    for line_index, color_indices in enumerate(coloring.cell_indices):
        bottom, top = y_edges[line_index : line_index + 2]
        for start, stop in _find_runs(color_indices):
            left = x_edges[start]
            right = x_edges[stop]
            rectangles.append([(left, bottom), (right, bottom), (right, top), (left, top)])
            colors.append(coloring.cell_palette[color_indices[start]])
    ax.add_collection(PolyCollection(rectangles, color=colors, linewidth=0.5))


def _draw_leaf_boundaries(
    ax: Axes, leaves: np.ndarray, x_edges: np.ndarray, y_edges: np.ndarray
) -> None:
    """Draw the borders between cells whose `leaves`, of shape (y cell, x cell), differ."""
    segments = []
    for y, left, right in _find_boundaries(leaves, y_edges, x_edges):
        segments.append([(left, y), (right, y)])
    for x, bottom, top in _find_boundaries(leaves.T, x_edges, y_edges):
        segments.append([(x, bottom), (x, top)])
    ax.add_collection(LineCollection(segments, color=SECONDARY_COLOR, linewidth=0.7, zorder=1))


def _find_boundaries(
    leaves: np.ndarray, line_edges: np.ndarray, cell_edges: np.ndarray
) -> Iterator[tuple[float, float, float]]:
    """Yield the position, start and end of each border between consecutive lines of `leaves`."""
    for position, differs in zip(line_edges[1:-1], leaves[1:] != leaves[:-1], strict=True):
        for start, stop in _find_runs(differs):
            if differs[start]:
                yield position, cell_edges[start], cell_edges[stop]


def _find_runs(values: np.ndarray) -> Iterator[tuple[int, int]]:
    """Return the (start, stop) of each run of equal values."""
    changes = (np.flatnonzero(values[1:] != values[:-1]) + 1).tolist()
    return zip([0, *changes], [*changes, len(values)], strict=True)


def _draw_rows(
    ax: Axes, table: Table, rows: np.ndarray, column_indices: tuple[int, int], coloring: Coloring
) -> None:
    """Draw `rows`, with rare colors on top, and with jitter where they share a category."""
    frequencies = np.bincount(coloring.row_indices)[coloring.row_indices]
    order = np.argsort(-frequencies, kind="stable")
    rng = np.random.default_rng(0)
    coordinates = []
    for index in column_indices:
        column = table.schema.columns[index]
        values = table.values[rows[order], index]
        if column.categories:
            values = values + rng.uniform(-_MAX_JITTER, _MAX_JITTER, len(rows))
        coordinates.append(convert_to_coordinates(column, values))
    ax.scatter(
        coordinates[0],
        coordinates[1],
        s=36 if len(rows) < _MAX_LARGE_MARKERS else 14,
        facecolors=[coloring.row_palette[index] for index in coloring.row_indices[order]],
        edgecolors=BACKGROUND_COLOR if table.schema.target.classes else SECONDARY_COLOR,
        linewidths=0.5,
    )


def _format_note(
    table: Table, typical_row: np.ndarray, fixed_columns: list[int], drawn_row_count: int
) -> str:
    formatter = ConditionFormatter(table.schema.columns)
    sentences = []
    if fixed_columns:
        assignments = []
        for index in fixed_columns:
            value = formatter.format_value(index, typical_row[index])
            assignments.append(f"{formatter.format_operand(index)} = {value}")
        sentences.append(f"The regions hold for {', '.join(assignments)}.")
    if drawn_row_count < len(table):
        sentences.append(f"{drawn_row_count:,} of {len(table):,} rows are drawn.")
    return " ".join(sentences)
