"""State sequences written as text, such as `school-school-work`, and their edit distances."""

from collections.abc import Sequence
from functools import lru_cache
from itertools import groupby

import numpy as np

import dtframe

CANDIDATE_SEPARATORS = "-,;>|/"


def parse_sequences(labels: Sequence[object], separator: str | None) -> list[list[str]]:
    """Split each label into states. None detects the separator, and "" splits into characters."""
    texts = [str(label).strip() for label in labels]
    if separator is None:
        separator = _detect_separator(texts)
    sequences = []
    for text in texts:
        tokens = text.split(separator) if separator else list(text)
        sequences.append([token.strip() for token in tokens if token.strip()])
    return sequences


def format_sequence(states: Sequence[str]) -> str:
    """Return the run-length encoding of a sequence, such as `school ×2, work`."""
    runs = []
    for state, repetitions in groupby(states):
        length = len(list(repetitions))
        runs.append(f"{state} ×{length}" if length > 1 else state)
    return ", ".join(runs)


@lru_cache(maxsize=1)  # every fold of a run requests the same distances
def compute_edit_distances(
    labels: tuple[object, ...], separator: str | None, indel: float, substitution: float
) -> np.ndarray:
    """Return the edit distance between each pair of sequences, with these operation costs.

    An infinite `indel` forbids insertions and deletions, which gives the Hamming distance.
    """
    sequences = parse_sequences(labels, separator)
    lengths = [len(states) for states in sequences]
    codes_by_state: dict[str, int] = {}
    all_states = (state for states in sequences for state in states)
    codes = np.array(
        [codes_by_state.setdefault(state, len(codes_by_state)) for state in all_states], int
    )
    distances = np.zeros((len(sequences), len(sequences)))
    if indel < np.inf:
        offsets = np.cumsum([0, *lengths])
        _write_edit_distances(codes, offsets, float(indel), float(substitution), distances)
        return distances
    if min(lengths) < max(lengths):
        raise dtframe.UserError(
            f"distance=hamming requires sequences of equal length, but these have {min(lengths)} "
            f"to {max(lengths)} states. Use distance=optimal_matching."
        )
    for position_codes in codes.reshape(len(sequences), -1).T:
        distances += position_codes[:, None] != position_codes
    return substitution * distances


def _detect_separator(texts: Sequence[str]) -> str:
    """Return the one candidate separator that occurs, or else a space if one occurs, or else ""."""
    separators = [
        separator for separator in CANDIDATE_SEPARATORS if any(separator in text for text in texts)
    ]
    if len(separators) > 1:
        raise dtframe.UserError(
            f"The sequences contain both {separators[0]!r} and {separators[1]!r}. "
            "Set the learner's `separator` to the string between two states."
        )
    if separators:
        return separators[0]
    return " " if any(" " in text for text in texts) else ""


@dtframe.kernel
def _write_edit_distances(
    codes: np.ndarray, offsets: np.ndarray, indel: float, substitution: float, distances: np.ndarray
) -> None:
    """Fill `distances`, of shape (n_sequences, n_sequences), by the Needleman-Wunsch recurrence.

    Sequence `s` is `codes[offsets[s]:offsets[s + 1]]`. `costs` holds one row of the table.
    """
    costs = np.empty(len(codes) + 1)
    for first_index in range(len(distances)):
        first_codes = codes[offsets[first_index] : offsets[first_index + 1]]
        for second_index in range(first_index):
            second_codes = codes[offsets[second_index] : offsets[second_index + 1]]
            for j in range(len(first_codes) + 1):
                costs[j] = j * indel
            for i, code in enumerate(second_codes):
                diagonal_cost = costs[0]
                left_cost = (i + 1) * indel
                costs[0] = left_cost
                for j in range(len(first_codes)):
                    upper_cost = costs[j + 1]
                    aligned_cost = diagonal_cost + substitution * (code != first_codes[j])
                    left_cost = min(min(aligned_cost, upper_cost + indel), left_cost + indel)
                    costs[j + 1] = left_cost
                    diagonal_cost = upper_cost
            distances[first_index, second_index] = costs[len(first_codes)]
            distances[second_index, first_index] = costs[len(first_codes)]
