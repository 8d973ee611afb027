"""Checking a criterion's contract and its declared options on synthetic candidates."""

import re
from dataclasses import replace

import numpy as np

from dtframe.engine.search.scoring import CandidateScorer, RowsUnavailable
from dtframe.errors import PluginError, UserError
from dtframe.interfaces.batches import Batch
from dtframe.plugin.component import Component
from dtframe.plugin.contract_errors import (
    format_shape,
    get_file_name,
    get_last_line_number,
    get_traceback_line_numbers,
    make_contract_error,
    validate_output,
)
from dtframe.plugin.invocation import ExceptionInCall
from dtframe.plugin.options import CriterionOptions
from dtframe.tabular.schema import Target
from dtframe.tabular.table import Table
from dtframe.validation.batches import describe_entry, get_batch_size, take_entries
from dtframe.validation.error_hints import (
    CHILD_AXIS_HINT,
    EMPTY_CLASS_HINT,
    REMOVE_OPTION_HINT,
    is_shape_error,
)
from dtframe.validation.independence import check_independence, make_reduction_error
from dtframe.validation.synthetic_nodes import (
    NODE_COUNT,
    WEIGHT_SCALES,
    SyntheticNodes,
    make_row_backed_split,
    make_synthetic_nodes,
)
from dtframe.validation.tracing import find_floating_point_errors

type Criterion = Component[CriterionOptions]

ROUNDING_TOLERANCE = 1e-9  # relative to the largest score among nodes of the same weight scale
WIDE_TARGET_WIDTH = 5  # classes or outputs; it cannot be confused with two children
ROW_BACKED_BATCH_SIZE = 41  # smaller, because criteria that read rows are slow
TRACED_ENTRIES = range(3, 34)  # a subset that shares neither the batch's length nor its first entry


def check_criterion(criterion: Criterion, table: Table) -> None:
    """Raise `PluginError` if the criterion breaks its contract or declares a false option."""
    check_scores(criterion, table)
    check_child_axis(criterion, table.schema.target)
    check_declared_options(criterion, table.schema.target)


def check_scores(criterion: Criterion, table: Table) -> None:
    """Check that there is one score per candidate, independent of the rest of the batch."""
    nodes = make_synthetic_nodes(table.schema.target)
    split = nodes.make_split(nodes.left_mask)
    if criterion.options.is_impurity:
        pure_proportions = np.eye(split.target.width, 2)
        proportions = np.hstack([split.proportions[0], pure_proportions])
        proportions.setflags(write=False)
        impurities = _check_batch(criterion, proportions)
        _check_finite(criterion, proportions, impurities)
        return
    try:
        _check_batch(criterion, split)
    except RowsUnavailable:
        scorer = make_scorer(criterion)
        if scorer.is_convex:
            message = "reads rows, so class_edges=True cannot hold."
            raise make_contract_error(criterion.spec, message, hint=REMOVE_OPTION_HINT) from None
        split = make_row_backed_split(table, scorer)
        _check_batch(criterion, take_entries(split, np.arange(ROW_BACKED_BATCH_SIZE)))


def check_child_axis(criterion: Criterion, target: Target) -> None:
    """Detect a child axis that is used as the class or output axis.

    With two classes or one output the shapes broadcast anyway, so the criterion is evaluated on a
    wider target. Code that is meant for two classes may rightly fail there. A failure therefore
    counts only if it aligns children with classes, or if the score also depends on the order of
    the children.
    """
    if criterion.options.is_impurity or target.width > 2:
        return
    scorer = make_scorer(criterion)
    error = _find_wide_target_error(scorer, target)
    if error is None:
        return
    nodes = make_synthetic_nodes(target)
    split = nodes.make_split(nodes.left_mask)
    if not _aligns_children_with_classes(error):
        if criterion.uses_fixture("rng"):
            return
        scores = scorer.score_candidates(split)
        swapped_scores = scorer.score_candidates(nodes.make_split(~nodes.left_mask))
        tie_tolerances = scorer.compute_tie_tolerances(split.parent_statistics)
        if not _find_differences(scores, swapped_scores, tie_tolerances).any():
            return
    axis_name = "classes" if target.classes else "outputs"
    message = (
        f"treats children as {axis_name}. Its shapes match by coincidence: with "
        f"{WIDE_TARGET_WIDTH} {axis_name}, {str(error).strip()}."
    )
    line_numbers = get_traceback_line_numbers(error, get_file_name(criterion.spec.function))
    raise make_contract_error(
        criterion.spec, message, line_numbers[-1:], describe_entry(split), CHILD_AXIS_HINT
    ) from error


def check_declared_options(criterion: Criterion, target: Target) -> None:
    """Check `class_edges` and `symmetric`, which let the search skip work."""
    scorer = make_scorer(criterion)
    if not (scorer.is_convex or scorer.is_symmetric):
        return
    nodes = make_synthetic_nodes(target)
    split = nodes.make_split(nodes.left_mask)
    try:
        scores = scorer.score_candidates(split)
        tie_tolerances = scorer.compute_tie_tolerances(split.parent_statistics)
    except RowsUnavailable:
        return
    if scorer.is_convex:
        _check_convexity(scorer, nodes, scores, tie_tolerances)
    if scorer.is_symmetric and target.classes:
        _check_class_order(scorer, nodes, scores, tie_tolerances)
        if target.width > 2:
            _check_absent_classes(scorer, target)


def make_scorer(criterion: Criterion) -> CandidateScorer:
    return CandidateScorer(criterion, rng=np.random.default_rng(0))


def _check_batch(criterion: Criterion, batch: Batch) -> np.ndarray:
    """Check the shape and independence of the criterion's output, and return that output."""
    rng = np.random.default_rng(0)

    def evaluate(batch: Batch) -> np.ndarray:
        return criterion(split=batch, rng=rng)

    batch_size = get_batch_size(batch)
    output = evaluate(batch)
    if isinstance(output, np.ndarray | np.number | float) and np.shape(output) != (batch_size,):
        message = (
            f"returned {format_shape(np.shape(output))} for a batch of {batch_size}, but must "
            "return one score per entry."
        )
        entry_indices = np.array(TRACED_ENTRIES)
        raise make_reduction_error(criterion.spec, message, evaluate, batch, entry_indices, 0)
    scores = validate_output(criterion.spec, output, (batch_size,), float)
    if not criterion.uses_fixture("rng"):
        check_independence(criterion.spec, evaluate, batch, scores)
    return scores


def _check_finite(criterion: Criterion, proportions: np.ndarray, impurities: np.ndarray) -> None:
    """An infinite impurity would silently reject the best splits. The search itself detects NaN."""
    infinite_mask = np.isinf(impurities)
    if not infinite_mask.any():
        return
    function = criterion.spec.function
    entry = take_entries(proportions, np.array([infinite_mask.argmax()]))
    messages_by_line = find_floating_point_errors(
        lambda: criterion(split=entry, rng=np.random.default_rng(0)),
        get_file_name(function),
        "divide",
    )
    line_numbers = list(messages_by_line) or [get_last_line_number(function)]
    raise make_contract_error(
        criterion.spec,
        "returned an infinite impurity.",
        line_numbers,
        describe_entry(entry),
        EMPTY_CLASS_HINT,
    )


def _find_wide_target_error(scorer: CandidateScorer, target: Target) -> Exception | None:
    """Return the shape error that the criterion raises for more classes or outputs, if any."""
    names = tuple(map(str, range(WIDE_TARGET_WIDTH)))
    if target.classes:
        wide_target = replace(target, classes=names, costs=None, positive=None)
    else:
        wide_target = Target(names)
    nodes = make_synthetic_nodes(wide_target)
    try:
        scorer.score_candidates(nodes.make_split(nodes.left_mask))
    except ExceptionInCall as failure:
        if is_shape_error(failure.error):
            return failure.error
    except UserError:
        pass
    return None


def _aligns_children_with_classes(error: Exception) -> bool:
    """Return whether (child, candidate) was broadcast against (child, class, candidate)."""
    shapes = set(re.findall(r"\(([\d,]+)\)", str(error)))  # NumPy gives them only as text
    return {f"2,{NODE_COUNT}", f"2,{WIDE_TARGET_WIDTH},{NODE_COUNT}"} <= shapes


def _check_convexity(
    scorer: CandidateScorer, nodes: SyntheticNodes, scores: np.ndarray, tie_tolerances: np.ndarray
) -> None:
    """The midpoint of two candidates must not score higher than both."""
    for alternative_mask in nodes.alternative_masks:
        alternative_scores = scorer.score_candidates(nodes.make_split(alternative_mask))
        midpoints = nodes.make_split(0.5 * nodes.left_mask + 0.5 * alternative_mask)
        midpoint_scores = scorer.score_candidates(midpoints)
        endpoint_scores = np.maximum(scores, alternative_scores)
        peak_mask = _find_higher(midpoint_scores, endpoint_scores, tie_tolerances)
        if peak_mask.any():
            message = "declares class_edges=True, but its score peaks between two class edges."
            raise _make_option_error(scorer, message, describe_entry(midpoints, peak_mask.argmax()))


def _check_class_order(
    scorer: CandidateScorer, nodes: SyntheticNodes, scores: np.ndarray, tie_tolerances: np.ndarray
) -> None:
    rotated_nodes = SyntheticNodes(nodes.target, (nodes.y + 1) % nodes.target.width)
    rotated_scores = scorer.score_candidates(rotated_nodes.make_split(nodes.left_mask))
    changed_mask = _find_differences(scores, rotated_scores, tie_tolerances)
    if changed_mask.any():
        message = "declares symmetric=True, but its score depends on the order of the classes."
        split = nodes.make_split(nodes.left_mask)
        raise _make_option_error(scorer, message, describe_entry(split, changed_mask.argmax()))


def _check_absent_classes(scorer: CandidateScorer, target: Target) -> None:
    """Nodes of two classes must score the same with and without zeros for the other classes."""
    nodes = make_synthetic_nodes(Target(target.names, target.classes[:2]))
    padded_split = nodes.make_split(nodes.left_mask, class_count=target.width, target=target)
    compact_split = nodes.make_split(nodes.left_mask, target=target)
    padded_scores = scorer.score_candidates(padded_split)
    compact_scores = scorer.score_candidates(compact_split)
    tie_tolerances = scorer.compute_tie_tolerances(padded_split.parent_statistics)
    if _find_differences(padded_scores, compact_scores, tie_tolerances).any():
        message = "declares symmetric=True, but a class without rows changes its score."
        raise _make_option_error(scorer, message)


def _make_option_error(
    scorer: CandidateScorer, message: str, input_description: str = ""
) -> PluginError:
    return make_contract_error(
        scorer.criterion.spec, message, input_description=input_description, hint=REMOVE_OPTION_HINT
    )


def _find_differences(
    scores: np.ndarray, other_scores: np.ndarray, tie_tolerances: np.ndarray
) -> np.ndarray:
    higher_mask = _find_higher(scores, other_scores, tie_tolerances)
    lower_mask = _find_higher(other_scores, scores, tie_tolerances)
    return higher_mask | lower_mask


def _find_higher(
    scores: np.ndarray, other_scores: np.ndarray, tie_tolerances: np.ndarray
) -> np.ndarray:
    """Return a mask of the scores that exceed `other_scores` by more than rounding or a tie."""
    scale_indices = np.arange(NODE_COUNT) % len(WEIGHT_SCALES)
    max_magnitudes = np.zeros(len(WEIGHT_SCALES))
    np.maximum.at(max_magnitudes, scale_indices, np.where(np.isfinite(scores), abs(scores), 0))
    return (
        scores > other_scores + ROUNDING_TOLERANCE * max_magnitudes[scale_indices] + tie_tolerances
    )
