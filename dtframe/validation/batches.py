"""Selecting entries of a batch, and describing an entry in an error message."""

from typing import Any

import numpy as np

from dtframe.interfaces.batches import Batch, BatchEntry
from dtframe.interfaces.rows import Rows
from dtframe.interfaces.split import BestSplit, Split, build_row_runs
from dtframe.models.tree.nodes import Nodes

MAX_SHOWN_NUMBERS = 12  # per axis


def get_batch_size(batch: Batch) -> int:
    return batch.shape[-1] if isinstance(batch, np.ndarray) else len(batch)


def take_entries(batch: Batch, entry_indices: np.ndarray) -> Batch:
    """Return these entries as a new batch."""
    if isinstance(batch, Split):
        return take_candidates(batch, entry_indices)
    if isinstance(batch, Nodes):
        return batch.take(entry_indices)
    proportions = batch.take(entry_indices, axis=-1)
    proportions.setflags(write=False)
    return proportions


def take_candidates(split: Split, candidate_indices: np.ndarray) -> Split:
    source = _CandidateSubset(split, candidate_indices)
    subset = Split(split.parent_statistics, split.parent_indices[candidate_indices], source)
    if not isinstance(split, BestSplit):
        return subset
    return BestSplit(
        subset,
        score=split.score[candidate_indices],
        gain=split.gain[candidate_indices],
        tried=split.tried[candidate_indices],
        slack=split.slack[candidate_indices],
        column=split.column[candidate_indices],
        is_cut=split.is_cut[candidate_indices],
        n_levels=split.n_levels[candidate_indices],
    )


class _CandidateSubset:
    """The `ChildStatisticsSource` of some candidates of another split."""

    def __init__(self, split: Split, candidate_indices: np.ndarray) -> None:
        self._split = split
        self._candidate_indices = candidate_indices

    def compute_sums(self, kind: str) -> np.ndarray:
        return self._split.get_sums(kind).take(self._candidate_indices, axis=-1)

    def get_child_rows(self, candidate_index: int) -> list[Rows]:
        return self._split.source.get_child_rows(self._candidate_indices[candidate_index])

    def get_row_runs(self) -> tuple[Rows, np.ndarray, np.ndarray]:
        return build_row_runs(self, len(self._candidate_indices))


def describe_entry(batch: Any, entry_index: int | np.integer = 0) -> str:
    """Describe the statistics of one entry. Return "" if `batch` is not a batch."""
    if isinstance(batch, BatchEntry):
        return describe_entry(batch.batch, batch.entry_index)
    if isinstance(batch, np.ndarray) and batch.size:
        proportions = batch[:, entry_index] if batch.ndim > 1 else batch
        return f"class proportions {format_numbers(proportions)}"
    if not isinstance(batch, Split | Nodes) or not len(batch):
        return ""
    entry = BatchEntry(batch, int(entry_index))
    if isinstance(batch, Nodes):
        subject = "a node"
        target = batch.schema.target
        weight = entry.size
    else:
        subject = "children"
        target = batch.target
        weight = entry.sizes
    if target.classes:
        return f"{subject} with class counts {format_numbers(entry.counts)}"
    return (
        f"{subject} with weight {format_numbers(weight)}, means {format_numbers(entry.means)} "
        f"and variances {format_numbers(entry.variances)}"
    )


def format_numbers(numbers: np.ndarray) -> str:
    """Format a scalar, or an array as nested lists."""
    if not np.ndim(numbers):
        return str(numbers) if isinstance(numbers, np.bool_) else f"{numbers:.6g}"
    items = [format_numbers(item) for item in numbers[:MAX_SHOWN_NUMBERS]]
    if len(numbers) > MAX_SHOWN_NUMBERS:
        items.append("...")
    return f"[{', '.join(items)}]"
