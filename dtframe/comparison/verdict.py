"""The sentences of a verdict, which claim no more than the tests support."""

from collections.abc import Sequence
from math import floor, isfinite, log10

from dtframe.comparison.ranking_table import Row
from dtframe.comparison.settings import EXTERNAL_METRICS, get_direction

MAX_LISTED_NAMES = 5
MIN_LEAF_REDUCTION = 0.1  # a smaller relative reduction in leaves is not reported
MAX_REPORTED_LEAF_REDUCTION = 0.99  # never rounded up to 100%
MIN_VARIANTS_FOR_BIAS_NOTE = 3
NESTED_SELECTION_HINT = "For nested selection, add evaluation.inner=5 (in Python, inner=5)."


def describe_ranking(metric: str, ranked_rows: Sequence[Row]) -> str:
    """State which variants are significantly worse than the first, and which are not."""
    leader, *other_rows = ranked_rows
    tied_names = [row["variant"] for row in other_rows if not row.get("behind")]
    worse_names = [row["variant"] for row in other_rows if row.get("behind")]
    if metric.startswith("test_") or metric in EXTERNAL_METRICS:
        verb = "beats"
    else:
        verb = f"has {'higher' if get_direction(metric) > 0 else 'lower'} {metric} than"
    clauses = []
    if tied_names:
        clauses.append(f"{join_names([leader['variant'], *tied_names])} cannot be told apart")
    if worse_names:
        clauses.append(f"{leader['variant']} {verb} {join_names(worse_names)}")
    return "; ".join(clauses)


def select_size_candidates(ranked_rows: Sequence[Row]) -> list[int]:
    """Return the indices of the leader and the variants tied with it, or else of the top two."""
    tied_indices = [i for i in range(1, len(ranked_rows)) if not ranked_rows[i].get("behind")]
    return [0, *(tied_indices or [1])]


def describe_size_difference(
    smaller_name: str, larger_name: str, leaf_ratio: float, is_significant: bool
) -> str:
    """Return the verdict's clause on size; `leaf_ratio` is smaller over larger leaf count."""
    if not leaf_ratio <= 1 - MIN_LEAF_REDUCTION:
        return ""
    reduction = min(1 - leaf_ratio, MAX_REPORTED_LEAF_REDUCTION)
    clause = f"; {smaller_name} grows {reduction:.0%} fewer leaves than {larger_name}"
    return clause if is_significant else f"{clause}, which may be chance"


def describe_untested_ranking(metric: str, leader_names: Sequence[str], reason: str) -> str:
    extreme = "highest" if get_direction(metric) > 0 else "lowest"
    verb = "has" if len(leader_names) == 1 else "share"
    names = join_names(leader_names)
    return f"{names} {verb} the {extreme} {metric}, but nothing is tested: {reason}."


def join_names(names: Sequence[str]) -> str:
    """Return "a, b and c", or "a, b, c and 9 others" for a long list."""
    if len(names) > MAX_LISTED_NAMES:
        listed_count = MAX_LISTED_NAMES - 2
        names = [*names[:listed_count], f"{len(names) - listed_count:,} others"]
    if len(names) == 1:
        return names[0]
    return f"{', '.join(names[:-1])} and {names[-1]}"


def format_score(value: float, magnitude: float | None = None, has_sign: bool = False) -> str:
    """Format `value` with the decimals that suit `magnitude`, by default its own."""
    if not isfinite(value):
        return ""
    magnitude = abs(value if magnitude is None else magnitude)
    sign = "+" if has_sign and value else ""
    if magnitude and not 1e-4 <= magnitude < 1e9:
        return f"{value:{sign}.3g}"
    significant_digits = 4 if magnitude >= 1 else 3
    decimals = max(0, significant_digits - 1 - floor(log10(magnitude or 0.1)))
    return f"{value:{sign},.{decimals}f}"


def format_p_value(p_value: float) -> str:
    if not isfinite(p_value):
        return ""
    return "<0.001" if p_value < 0.001 else f"{p_value:.3f}"
