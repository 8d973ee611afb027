"""Randomly generated tables, whose distribution is known and whose test rows are unlimited.

A generator's keyword parameters are its `data.draw.*` settings.
"""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import fields
from inspect import signature
from string import ascii_lowercase
from typing import Any, NamedTuple

import numpy as np
from numpy.random import Generator

from dtframe.data.source import Source
from dtframe.errors import UserError, make_unknown_name_error
from dtframe.tabular.schema import Column, Schema
from dtframe.tabular.table import Table
from dtframe.tabular.targets import encode_target
from dtframe.tabular.weights import make_weighted_table

PATH_PREFIX = "generated:"
# Each digit's segments: top, upper left, upper right, middle, lower left, lower right, bottom.
DIGIT_SEGMENTS = "1110111 0010010 1011101 1011011 0111010 1101011 1101111 1010010 1111111 1111011"
_MAX_CELL_COUNT = 200_000_000
_MIN_ROW_COUNT = 2
_WAVE_LENGTH = 21  # also the most columns that any generator has besides `noise_columns`
_APPLICABLE_KEYS = ("name", "path", "draw", "task", "positive", "class_weight", "priors", "costs")


class GeneratedRows(NamedTuple):
    """The result of a generator."""

    inputs: dict[Column, np.ndarray]  # each (n_rows,)
    classes: Sequence[Any]
    class_indices: np.ndarray  # (n_rows,)


def generate_seven_segment(
    rng: Generator, rows: int = 200, error: float = 0.1, noise_columns: int = 0
) -> GeneratedRows:
    """Generate a display whose segments flip with probability `error` (Breiman et al. 1984)."""
    digits = rng.integers(10, size=rows)
    patterns = np.array([[bit == "1" for bit in pattern] for pattern in DIGIT_SEGMENTS.split()])
    segments = patterns[digits].T ^ (rng.random((7, rows)) < error)
    inputs = _make_numbered_columns("light_", segments)
    inputs |= _make_numbered_columns("noise_", rng.random((noise_columns, rows)) < 0.5)
    return GeneratedRows(inputs, range(10), digits)


def generate_seven_segment_noisy(
    rng: Generator, rows: int = 200, error: float = 0.1, noise_columns: int = 17
) -> GeneratedRows:
    """Generate the seven-segment display with additional random binary columns."""
    return generate_seven_segment(rng, rows, error, noise_columns)


def generate_waveform(rng: Generator, rows: int = 300, noise_columns: int = 0) -> GeneratedRows:
    """Generate noisy mixtures of two of three triangular waves (Breiman et al. 1984)."""
    positions = np.arange(1, _WAVE_LENGTH + 1)
    waves = np.maximum(6 - abs(positions[:, None] - [11, 15, 7]), 0)  # (column, wave)
    class_indices = rng.integers(3, size=rows)
    mixing_weights = rng.random(rows)
    first_waves = waves[:, np.array([0, 0, 1])[class_indices]]
    second_waves = waves[:, np.array([1, 2, 2])[class_indices]]
    values = rng.standard_normal((_WAVE_LENGTH + noise_columns, rows))
    values[:_WAVE_LENGTH] += mixing_weights * first_waves + (1 - mixing_weights) * second_waves
    return GeneratedRows(_make_numbered_columns("x", values), range(1, 4), class_indices)


def generate_imbalance(rng: Generator, rows: int = 2000, share: float = 0.05) -> GeneratedRows:
    """Generate eight normal columns. A rare row is shifted by 1.5 in columns 1-3 or in 4-6."""
    rare_mask = rng.permutation(rows) < max(1, round(share * rows))
    shift_mask = np.arange(8)[:, None] // 3 == rng.integers(2, size=rows)  # (column, row)
    values = rng.standard_normal((8, rows)) + 1.5 * (shift_mask & rare_mask)
    return GeneratedRows(_make_numbered_columns("x", values), ("common", "rare"), rare_mask)


def generate_noise_columns(rng: Generator, rows: int = 200, signal: float = 0.0) -> GeneratedRows:
    """Generate uninformative columns of 2, 4, 10 and 20 categories, and a numeric one.

    With probability `signal`, a row's two-category column is a copy of its class.
    """
    class_indices = rng.integers(2, size=rows)
    inputs = {}
    for count in (2, 4, 10, 20):
        column = Column(f"levels_{count}", "categorical", tuple(ascii_lowercase[:count]))
        copy_mask = (rng.random(rows) < signal) & (count == 2)
        inputs[column] = np.where(copy_mask, class_indices, rng.integers(count, size=rows))
    inputs[Column("numeric")] = rng.random(rows)
    return GeneratedRows(inputs, ("no", "yes"), class_indices)


_GENERATORS: dict[str, Callable[..., GeneratedRows]] = {
    "seven_segment": generate_seven_segment,
    "seven_segment_noisy": generate_seven_segment_noisy,
    "waveform": generate_waveform,
    "imbalance": generate_imbalance,
    "noise_columns": generate_noise_columns,
}


def is_generated(path: str | None) -> bool:
    return str(path).startswith(PATH_PREFIX)


def generate_table(source: Source, stream: Sequence[int] = (), rows: int | None = None) -> Table:
    """Generate the table that `source` names.

    Each `stream` gives an independent sample of the same distribution. `rows` overrides
    `data.draw.rows`.
    """
    name = str(source.path).removeprefix(PATH_PREFIX)
    if name not in _GENERATORS:
        raise make_unknown_name_error("generated table", name, _GENERATORS)
    _check_applicable_settings(name, source)
    parameters = _parse_draw_settings(name, source.draw)
    if rows:
        parameters["rows"] = rows
    if parameters["rows"] * (_WAVE_LENGTH + parameters.get("noise_columns", 0)) > _MAX_CELL_COUNT:
        raise UserError(
            f"A generated table has {_MAX_CELL_COUNT:,} cells at most. Draw fewer rows."
        )
    rng = np.random.default_rng([parameters.pop("seed"), len(stream), *stream])
    inputs, classes, class_indices = _GENERATORS[name](rng, **parameters)
    target, _ = encode_target(np.array(classes), "classification", source.positive, source.costs)
    return make_weighted_table(
        Schema(tuple(inputs), target),
        np.array(list(inputs.values()), np.float64).T,
        class_indices.astype(np.int32),
        class_weight=source.class_weight,
        priors=source.priors,
    )


def _make_numbered_columns(prefix: str, values: np.ndarray) -> dict[Column, np.ndarray]:
    """Name the entries of `values`, of shape (n_columns, n_rows), from 1."""
    return {Column(f"{prefix}{number}"): array for number, array in enumerate(values, 1)}


def _check_applicable_settings(name: str, source: Source) -> None:
    for field in fields(source):
        if field.name not in _APPLICABLE_KEYS and getattr(source, field.name) is not None:
            raise UserError(f"data.{field.name} is for files, and {name} is generated. Omit it.")
    if source.task not in (None, "classification"):
        raise UserError(f"{name} has a class target, so data.task cannot be {source.task}.")


def _parse_draw_settings(name: str, settings: Any) -> dict[str, Any]:
    """Return the generator's parameters and `seed`, with `settings` applied to their defaults.

    A parameter with an integer default is a count, and any other is a probability.
    """
    if not isinstance(settings, Mapping | None):
        raise UserError("data.draw holds settings, as in data.draw.rows=500.")
    parameters = {
        key: parameter.default
        for key, parameter in signature(_GENERATORS[name]).parameters.items()
        if key != "rng"
    }
    parameters["seed"] = 0
    for key, value in (settings or {}).items():
        if key not in parameters:
            raise make_unknown_name_error(f"setting of {name}", key, parameters)
        if type(parameters[key]) is int:
            minimum = _MIN_ROW_COUNT if key == "rows" else 0
            if type(value) is not int or value < minimum:
                raise UserError(
                    f"data.draw.{key} must be an integer of at least {minimum}, not {value!r}."
                )
        elif type(value) not in (int, float) or not 0 <= value <= 1:
            raise UserError(f"data.draw.{key} must be from 0 to 1, not {value!r}.")
        parameters[key] = value
    return parameters
