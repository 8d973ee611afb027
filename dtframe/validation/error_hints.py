"""Suggested fixes for common mistakes in vectorized code."""

import re

import numpy as np

from dtframe.interfaces.group_statistics import GroupStatistics
from dtframe.models.tree.nodes import Nodes
from dtframe.plugin.contract_errors import AXES_HINT

CHILD_AXIS_HINT = (
    "split.counts, proportions, means and variances are [child, class or output, candidate]. "
    "Sum over children with axis=0 and over classes with axis=1. To combine one of them with a "
    "[child, candidate] array, add the middle axis: split.sizes[:, None]."
)
COPY_HINT = (
    "Other plugins share these arrays. Write `x = x + 1`, not `x += 1`, or work on `x.copy()`."
)
RANDOM_HINT = "For random numbers, add an argument named `rng`: it gets a seeded NumPy generator."
EMPTY_CLASS_HINT = (
    "A class or a child can be empty, and 0 * log(0) and 0 / 0 are NaN. Use dtframe.xlogx(p) for "
    "p ln p (divided by np.log(2) for bits), dtframe.log(p), or dtframe.divide(a, b): all return 0 "
    "there."
)
NEGATIVE_HINT = "The input of a root, logarithm or power must not be negative: np.maximum(x, 0)."
REMOVE_OPTION_HINT = "Remove the option."

_TRUTH_VALUE_HINT = (
    "`if`, `and`, `or`, max() and min() need a scalar, and this is a batch. Use "
    "np.where(condition, a, b), & and |, or np.maximum and np.minimum."
)
_SCALAR_FUNCTION_HINT = (
    "Functions such as math.log and float() take a scalar, and this is a batch. Use np.log, "
    "np.sqrt, np.abs, or dtframe.xlogx(p) for p ln p."
)
_ONE_AT_A_TIME_HINT = (
    "Or pass one_at_a_time=True to the decorator, which is slow but allows scalar code."
)
_SKIP_ZERO_HINT = "A class can be empty: skip the terms in which its proportion is 0."
_BROADCAST_HINT = f"{AXES_HINT} To align axes, add one with [:, None] or keepdims=True."
_FIELDS_HINT = (
    "The fields are counts, proportions, means, variances and rows. A split also has sizes, "
    "fractions and parent, and a node has size and depth. To get a split's children, unpack a "
    "field: left, right = split.counts."
)
_USE_CRITERION_HINT = (
    "An @dtframe.impurity gets only the proportions p[class, ...]. For `split`, use "
    "@dtframe.criterion."
)
_USE_IMPURITY_HINT = (
    "A criterion gets a `split` with fields such as split.proportions. For a formula of one "
    "node's class proportions, use @dtframe.impurity."
)

_SPLIT_FIELDS = ("counts", "proportions", "sizes", "fractions", "parent")


def get_error_hint(error: Exception, suggest_one_at_a_time: bool) -> str:
    """Return the usual fix for `error`, or "".

    Python and NumPy raise a plain `ValueError` or `TypeError` for most of these mistakes, so only
    the message distinguishes them.
    """
    scalar_suffix = f" {_ONE_AT_A_TIME_HINT}" if suggest_one_at_a_time else ""
    match error:
        case AttributeError(obj=GroupStatistics() | Nodes()):
            return _FIELDS_HINT
        case AttributeError(obj=np.ndarray(), name=name) if name in _SPLIT_FIELDS:
            return _USE_CRITERION_HINT
        case ZeroDivisionError():
            return _SKIP_ZERO_HINT
        case _ if is_shape_error(error):
            return _BROADCAST_HINT
        case ValueError() if _matches(error, "truth value of an array"):
            return _TRUTH_VALUE_HINT + scalar_suffix
        case ValueError() if _matches(error, "read-only"):
            return COPY_HINT
        case ValueError() if _matches(error, "math domain error|expected a positive input"):
            return _SKIP_ZERO_HINT
        case TypeError() if _matches(error, "Python scalar|__round__|to a scalar index"):
            return _SCALAR_FUNCTION_HINT + scalar_suffix
        case TypeError() if _matches(error, "'Split'"):
            return _USE_IMPURITY_HINT
    return ""


def is_shape_error(error: Exception) -> bool:
    """Return whether NumPy rejected an axis, an index or a broadcast."""
    if isinstance(error, np.exceptions.AxisError):
        return True
    is_builtin_type = isinstance(error, ValueError | IndexError)
    return is_builtin_type and _matches(error, "broadcast|out of bounds for axis")


def is_two_value_unpacking_error(error: Exception) -> bool:
    return isinstance(error, ValueError) and _matches(error, r"too many .* \(expected 2\b")


def _matches(error: Exception, pattern: str) -> bool:
    return re.search(pattern, str(error)) is not None
