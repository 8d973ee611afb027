"""Loading a `Dataset` from a `Source`."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
lazy import pandas as pd

from dtframe.data import synthetic
from dtframe.data.column_roles import assign_roles, get_text_column_names
from dtframe.data.digest import compute_digest
from dtframe.data.labeled_rows import LabeledRows
from dtframe.data.read_settings import parse_read_settings
from dtframe.data.source import Source, get_bundled_sources, resolve_path
from dtframe.data.summary import make_summary
from dtframe.errors import UserError, make_unknown_name_error
from dtframe.io.options import ReadOptions
from dtframe.io.prediction_input import ChunkEncoder
from dtframe.io.readers.files import open_table
from dtframe.tabular.categories import UNSEEN, format_category, match_categories
from dtframe.tabular.schema import Column, Schema, Task
from dtframe.tabular.table import Table
from dtframe.tabular.targets import encode_target
from dtframe.tabular.weights import make_weighted_table

_COMPRESSION_EXTENSIONS = (".gz", ".bz2", ".xz", ".zst", ".zip")


@dataclass(frozen=True, eq=False)
class Dataset:
    """A table with everything that a run needs to evaluate models on it.

    Attributes
    ----------
    name : str
        The table's name in runs.
    table : Table
        The training rows.
    test : Table or None
        The rows of `data.test`, with the same schema.
    folds : ndarray of shape (n_rows,) or None
        Each row's fold from `data.folds`, numbered from 0.
    summary : tuple of str
        Lines that describe how the file was interpreted.
    is_generated : bool
        Whether the rows were generated, so that more can be drawn.
    """

    name: str
    table: Table
    test: Table | None
    folds: np.ndarray | None
    summary: tuple[str, ...]
    is_generated: bool = False

    @property
    def row_weights(self) -> np.ndarray:
        """The row weights without class weights and priors, which metrics use."""
        weighting = self.table.class_weighting
        return self.table.weights if weighting is None else weighting.sample_weights

    @cached_property
    def digest(self) -> str:
        """A hash of the encoded data, which does not depend on the file format."""
        return compute_digest(self.table, self.test, self.folds)


@dataclass(frozen=True, eq=False)
class _TestRows:
    values: np.ndarray
    y: Any  # a Series or a DataFrame, not yet encoded
    weights: np.ndarray | None
    side: dict[str, np.ndarray]


def load(source: Source) -> Dataset:
    """Read or generate a table as `dtframe run` does.

    Parameters
    ----------
    source : Source
        The `data.*` settings. `path` is required.

    Returns
    -------
    Dataset
        The encoded table, and a summary of how it was interpreted.

    Raises
    ------
    UserError
        If a setting is invalid, or a file is unreadable or ambiguous.

    Examples
    --------
    >>> load(Source(path="bundled:iris.csv")).summary[0]
    'iris: 150 rows, 4 columns'
    """
    if not source.path:
        raise UserError("No table is named. Set data.path=FILE, or data=NAME for a bundled one.")
    name = str(source.name or get_default_name(source.path))
    if synthetic.is_generated(source.path):
        table = synthetic.generate_table(source)
        return Dataset(name, table, None, None, make_summary(name, table), is_generated=True)
    if source.draw is not None:
        raise UserError("data.draw is for generated tables, such as data=waveform. Omit it.")
    return _load_files(name, source.path, source)


def load_table(name: str) -> tuple[pd.DataFrame, pd.Series]:
    """Load a bundled table as pandas objects.

    Parameters
    ----------
    name : str
        A name that `data=` takes, such as "iris", "titanic" or "waveform".

    Returns
    -------
    X : DataFrame of shape (n_rows, n_columns)
        The inputs, with NaN for a missing value.
    y : Series of shape (n_rows,)
        The target.

    Examples
    --------
    >>> X, y = load_table("iris")
    >>> X.shape
    (150, 4)
    """
    sources = get_bundled_sources()
    if name not in sources:
        raise make_unknown_name_error("table", name, sources)
    source = sources[name]
    if synthetic.is_generated(source.path):
        return _decode_generated_table(synthetic.generate_table(source))
    frame = pd.read_csv(resolve_path(str(source.path)), keep_default_na=False, na_values=[""])
    return frame.drop(columns=source.target), frame[source.target]


def get_default_name(path: str) -> str:
    """Return the value of `data.name` when only `data.path` is set."""
    if synthetic.is_generated(path):
        return path.removeprefix(synthetic.PATH_PREFIX)
    file = resolve_path(path)
    if file.suffix.lower() in _COMPRESSION_EXTENSIONS:
        file = file.with_suffix("")
    return file.stem


def _load_files(name: str, path: str, source: Source) -> Dataset:
    options = parse_read_settings(source)
    with open_table(resolve_path(path), options) as raw_table:
        chunk = raw_table.read_all_rows(get_text_column_names(source))
        roles = assign_roles(raw_table, chunk, source)
        rows = LabeledRows(raw_table, chunk, source, options.locale, roles)
        task = rows.infer_task()
        y = rows.make_y(task)
        columns, values = rows.encode_inputs()
        weights = rows.encode_metadata("weight")
        groups = rows.encode_metadata("group")
        time = rows.encode_metadata("time")
        side = rows.encode_side_columns()
        folds = _read_folds(source, rows, groups)

    test_rows = None
    if source.test:
        test_rows = _read_test_rows(source, options, rows, columns, task, y)
        y = pd.concat([y, test_rows.y])  # the classes include those that only the test file has
    target, encoded_y = encode_target(y, task, source.positive, source.costs)
    schema = Schema(columns, target)
    table = make_weighted_table(
        schema,
        values,
        encoded_y[: len(values)],
        sample_weight=weights,
        class_weight=source.class_weight,
        priors=source.priors,
        side=side,
        groups=None if groups is None else groups.astype(np.int64),
        time=time,
    )
    test_table = None
    if test_rows is not None:
        test_table = make_weighted_table(
            schema,
            test_rows.values,
            encoded_y[len(values) :],
            sample_weight=test_rows.weights,
            side=test_rows.side,
        )
    summary = make_summary(
        name, table, test_table, roles, rows.notes, is_task_inferred=source.task is None
    )
    return Dataset(name, table, test_table, folds, summary)


def _read_test_rows(
    source: Source,
    options: ReadOptions,
    training_rows: LabeledRows,
    columns: Sequence[Column],
    task: Task,
    training_y: Any,
) -> _TestRows:
    """Read `source.test` with the training `columns`, and add its notes to the training notes."""
    roles = training_rows.roles
    targets = training_rows.target_columns
    expected_names = [*(column.name for column in columns), *roles.targets]
    text_names = [column.name for column in (*columns, *targets) if column.categories]
    with open_table(resolve_path(str(source.test)), options, expected_names) as raw_table:
        chunk = raw_table.read_all_rows(text_names)
        rows = LabeledRows(raw_table, chunk, source, options.locale, roles, targets)
        encoder = ChunkEncoder(raw_table, columns, range(len(columns)), lenient_names=roles.kinds)
        error_hint = (
            "Correct the file, or name the column in data.types to read such cells as missing "
            "values."
        )
        values = encoder.encode_chunk(rows.chunk, rows.parser, error_hint)
        encoder.check_blank_columns("Correct the file, or name the column in data.types.")
        y = rows.make_y(task)
        if targets[0].categories:
            y = y.map(_match_labels(rows.target_columns[0].categories, targets[0].categories))
        elif task == "classification" and y.dtype != training_y.dtype:
            y = y.map(format_category)
        has_weights = roles.metadata.get("weight") in raw_table.names
        weights = rows.encode_metadata("weight") if has_weights else None
        side = rows.encode_side_columns()
    for note in (*rows.notes, *encoder.format_unseen_notes()):
        training_rows.notes.append(f"test file: {note}")
    return _TestRows(values, y, weights, side)


def _match_labels(labels: Sequence[str], classes: tuple[str, ...]) -> dict[str, str]:
    """Map each label to the class that it matches, or else to itself."""
    return {
        label: label if index == UNSEEN else classes[index]
        for label, index in zip(labels, match_categories(labels, classes), strict=True)
    }


def _read_folds(source: Source, rows: LabeledRows, groups: np.ndarray | None) -> np.ndarray | None:
    """Return each row's fold from `data.folds`, numbered from 0."""
    if source.folds is None:
        return None
    labels = rows.encode_metadata("folds")
    if labels is None:
        labels = _read_fold_file(source.folds, rows.keep_mask)
    distinct_labels, folds = np.unique(labels, return_inverse=True)
    fold_count = len(distinct_labels)
    if fold_count < 2:
        raise UserError("data.folds puts every row in the same fold. It needs two or more.")
    if groups is not None and len(np.unique(groups * fold_count + folds)) > groups.max() + 1:
        raise UserError("A group lies in more than one of data.folds. Remove one of the settings.")
    return folds


def _read_fold_file(path: str, keep_mask: np.ndarray) -> np.ndarray:
    texts = resolve_path(path).read_text(encoding="utf-8-sig").split()
    if len(texts) != len(keep_mask):
        raise UserError(
            f"{path} names {len(texts):,} folds for {len(keep_mask):,} rows. "
            "Write one fold per line, with no header."
        )
    labels = np.array(texts)[keep_mask]
    return labels.astype(float) if all(map(str.isdecimal, texts)) else labels


def _decode_generated_table(table: Table) -> tuple[pd.DataFrame, pd.Series]:
    inputs = {}
    for column, values in zip(table.schema.columns, table.values.T, strict=True):
        if column.categories:
            inputs[column.name] = np.take(column.categories, values.astype(int))
        else:
            inputs[column.name] = values
    target = table.schema.target
    return pd.DataFrame(inputs), pd.Series(np.array(target.classes)[table.y], name=target.names[0])
