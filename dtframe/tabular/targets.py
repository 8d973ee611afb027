"""Encoding the target, and validating the per-class settings: weights, priors and costs."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from dtframe.errors import UserError, make_unknown_name_error
from dtframe.tabular.categories import factorize, format_category, match_categories
from dtframe.tabular.schema import Label, Target, Task

MAX_TARGET_MAGNITUDE = 1e150  # its square, summed over rows, must stay finite
MAX_CLASS_COUNT = 10_000
_MIN_ROWS_FOR_BINCOUNT = 500  # below this, sorting integer labels is faster than counting them
_MAX_BINCOUNT_LABEL = 100_000
_MAX_INFERRED_CLASS_COUNT = 20
_MAX_SPARSE_CLASS_COUNT = 4  # this many integers are class codes however far apart they are
_PRIOR_SUM_TOLERANCE = 0.011  # admits 0.33, 0.33, 0.33


def encode_target(
    y: Any, task: Task, positive: Any = None, costs: Any = None
) -> tuple[Target, np.ndarray]:
    """Return the target, and class indices (n_rows,) or regression outputs (n_rows, n_outputs)."""
    if y is None:
        raise UserError("Fitting requires y to be passed, but the target y is None.")
    if hasattr(y, "toarray"):
        y = y.toarray()
    is_object_series = hasattr(y, "iloc") and y.ndim == 1 and y.dtype.kind == "O"
    values: Any = y if is_object_series else np.asarray(y)
    if values.ndim not in (1, 2) or 0 in values.shape[1:]:
        raise UserError(f"The target has shape {values.shape}. It must have one value per row.")
    if values.dtype.kind == "c":
        raise UserError("Complex data not supported: the target must hold real numbers.")
    if values.dtype.kind == "U" and isinstance(y, list | tuple):
        values = np.asarray(y, object)  # otherwise a NaN among strings becomes the class "nan"
    names = _get_target_names(y, values.shape[1] if values.ndim == 2 else 1)
    if task == "regression":
        _reject_class_settings(positive=positive, costs=costs)
        return Target(names), _encode_outputs(values).reshape(len(values), len(names))
    if len(names) > 1:
        raise UserError(
            f"A class target is one column, not {len(names)}. Fit one model per column."
        )
    classes, class_indices = _encode_classes(values if values.ndim == 1 else values[:, 0])
    positive_index = None if positive is None else get_class_index(classes, positive)
    cost_matrix = None if costs is None else parse_costs(classes, costs)
    return Target(names, classes, positive_index, cost_matrix), class_indices


def infer_numeric_task(values: np.ndarray) -> Task:
    """Return "classification" if a numeric target holds a few integer codes, else "regression"."""
    if not is_integral(values):
        return "regression"
    distinct_values = np.unique(values)
    distinct_count = len(distinct_values)
    if distinct_count <= 2:
        return "classification"
    if distinct_count > min(_MAX_INFERRED_CLASS_COUNT, len(values) / 2):
        return "regression"
    is_dense = np.ptp(distinct_values) < 2 * distinct_count
    if is_dense or distinct_count <= _MAX_SPARSE_CLASS_COUNT:
        return "classification"
    return "regression"


def is_integral(values: np.ndarray) -> bool:
    return bool((np.floor(values) == values).all())


def find_class_index(classes: tuple[Label, ...], label: Any) -> int:
    """Return the index of `label` in `classes`, or -1."""
    if label in classes:
        return classes.index(label)
    return match_categories([label], tuple(map(format_category, classes)))[0]


def get_class_index(classes: tuple[Label, ...], label: object) -> int:
    """Return the index of `label` in `classes`, or raise an error that lists the classes."""
    index = find_class_index(classes, label)
    if index < 0:
        raise make_unknown_name_error("class", label, map(format_category, classes))
    return index


def compute_row_weights(
    target: Target, y: np.ndarray, weights: Any, class_weight: Any = None, priors: Any = None
) -> np.ndarray:
    """Validate the sample `weights`, and apply `class_weight` and `priors` to them."""
    if weights is None:
        weights = np.ones(len(y))
    else:
        weights = _parse_non_negative("sample_weight", weights)
        if weights.ndim == 0:
            weights = np.full(len(y), weights)
        if weights.shape != (len(y),):
            raise UserError(
                f"sample_weight has shape {weights.shape}, but the table has {len(y)} rows. "
                "It must have one weight per row."
            )
    weights = apply_class_weights(target, y, weights, class_weight, priors)
    if not np.count_nonzero(weights):
        raise UserError("Every row's weight is zero. At least one weight must be positive.")
    return weights


def apply_class_weights(
    target: Target, y: np.ndarray, weights: np.ndarray, class_weight: Any, priors: Any
) -> np.ndarray:
    """Multiply validated row `weights` by the factors that `class_weight` and `priors` imply."""
    if not target.classes:
        _reject_class_settings(class_weight=class_weight, priors=priors)
    if class_weight is not None:
        weights = weights * _parse_class_weight(target.classes, y, class_weight)[y]
    if priors is not None:
        class_totals = np.bincount(y, weights, len(target.classes))
        requested_totals = parse_priors(target.classes, priors) * class_totals.sum()
        factors = requested_totals / np.where(class_totals > 0, class_totals, 1)
        weights = weights * factors[y]
    return weights


def parse_priors(classes: tuple[Label, ...], priors: Any) -> np.ndarray:
    """Validate a `priors` setting and return the prior of each class."""
    if isinstance(priors, str) and priors == "equal":
        return np.full(len(classes), 1 / len(classes))
    if isinstance(priors, Mapping):
        by_index = {get_class_index(classes, label): prior for label, prior in priors.items()}
        priors = [by_index[index] for index in sorted(by_index)]
    fractions = _parse_non_negative("priors", priors)
    if fractions.shape != (len(classes),) or abs(fractions.sum() - 1) > _PRIOR_SUM_TOLERANCE:
        raise UserError(
            f"priors must be 'equal', or one fraction for each of the classes {list(classes)}, "
            f"summing to 1; got {fractions.tolist()}."
        )
    return fractions / fractions.sum()


def parse_costs(classes: tuple[Label, ...], costs: Any) -> tuple[tuple[float, ...], ...]:
    """Validate a `costs` setting and return its (true class, predicted class) matrix."""
    class_count = len(classes)
    if isinstance(costs, Mapping):
        matrix = _build_cost_matrix(classes, costs)
    else:
        matrix = _parse_non_negative("costs", costs)
    if matrix.shape != (class_count, class_count):
        raise UserError(
            f"costs must be a {class_count} by {class_count} matrix (true class, predicted class) "
            f"in the order {list(classes)}, or {{true class: cost}}; got shape {matrix.shape}."
        )
    if class_count > 1 and not matrix.any():
        raise UserError("Every cost is zero. At least one entry of costs must be positive.")
    return tuple(map(tuple, matrix.tolist()))


def _build_cost_matrix(classes: tuple[Label, ...], costs: Mapping) -> np.ndarray:
    """Expand `{true: cost}` or `{true: {predicted: cost}}`. Any other error costs 1."""
    matrix = 1 - np.eye(len(classes))
    for true_label, row_costs in costs.items():
        true_index = get_class_index(classes, true_label)
        if isinstance(row_costs, Mapping):
            for predicted_label, cost in row_costs.items():
                predicted_index = get_class_index(classes, predicted_label)
                matrix[true_index, predicted_index] = _parse_non_negative("costs", cost)
        else:
            error_mask = np.arange(len(classes)) != true_index
            matrix[true_index, error_mask] = _parse_non_negative("costs", row_costs)
    return matrix


def _parse_class_weight(classes: tuple[Label, ...], y: np.ndarray, class_weight: Any) -> np.ndarray:
    if isinstance(class_weight, str) and class_weight == "balanced":
        counts = np.bincount(y, minlength=len(classes))
        return len(y) / (np.count_nonzero(counts) * counts.clip(1))
    if not isinstance(class_weight, Mapping):
        raise UserError(
            f"class_weight must be 'balanced' or {{class: weight}}, not {class_weight!r}."
        )
    by_index = {find_class_index(classes, label): weight for label, weight in class_weight.items()}
    # If every class has a weight, an unknown label is a class that this fold lacks.
    if -1 in by_index and len(by_index) <= len(classes):
        for label in class_weight:
            get_class_index(classes, label)
    weights = [by_index.get(index, 1) for index in range(len(classes))]
    return _parse_non_negative("class_weight", weights)


def _parse_non_negative(parameter: str, value: Any) -> np.ndarray:
    try:
        numbers = np.array(value, np.float64)
    except TypeError, ValueError:
        raise UserError(f"{parameter} must hold numbers, not {value!r:.60}.") from None
    invalid_mask = ~np.isfinite(numbers) | (numbers < 0)
    if np.count_nonzero(invalid_mask):
        raise UserError(
            f"{parameter} holds {numbers[invalid_mask][0]}. Negative values, NaN and infinity "
            "are not allowed."
        )
    return numbers


def _get_target_names(y: Any, output_count: int) -> tuple[str, ...]:
    if hasattr(y, "columns"):
        return tuple(map(str, y.columns))
    if output_count > 1:
        return tuple(f"y{index}" for index in range(output_count))
    name = getattr(y, "name", None)
    return ("y" if name is None else str(name),)


def _reject_class_settings(**settings: object) -> None:
    for name, value in settings.items():
        if value is not None:
            raise UserError(f"{name} needs a class target, but the target is numeric. Omit it.")


def _check_no_missing_targets(missing_mask: np.ndarray) -> None:
    if count := np.count_nonzero(missing_mask):
        raise UserError(
            f"The target y contains NaN, infinity or a missing value in {count} row(s), first at "
            f"position {np.nonzero(missing_mask)[0][0]}. Remove those rows."
        )


def _encode_outputs(values: Any) -> np.ndarray:
    if values.dtype.kind in "mM":
        raise UserError("The target holds dates or durations. Convert it to numbers, such as days.")
    try:
        outputs = np.ascontiguousarray(values, np.float64)
    except (TypeError, ValueError) as error:
        raise UserError(
            f"A regression target must hold numbers ({error}). For labels, use classification."
        ) from None
    if not np.abs(outputs).max(initial=0) <= MAX_TARGET_MAGNITUDE:  # also true for NaN
        _check_no_missing_targets(~np.isfinite(outputs))
        raise UserError(f"The target has values beyond {MAX_TARGET_MAGNITUDE:g}. Rescale it.")
    ranges = np.ptp(outputs, axis=0) if len(outputs) else 0
    min_range = 1 / MAX_TARGET_MAGNITUDE
    if np.count_nonzero((ranges > 0) & (ranges < min_range)):
        raise UserError(f"The target's values differ by less than {min_range:g}. Rescale it.")
    return outputs


def _encode_classes(values: Any) -> tuple[tuple[Label, ...], np.ndarray]:
    """Return the sorted class labels, and each row's index among them."""
    if values.dtype.kind in "iubf":
        labels, class_indices = _encode_numeric_labels(values)
    else:
        labels, class_indices = _encode_object_labels(values)
    for label in labels:
        if isinstance(label, float) and not label.is_integer():
            raise UserError(
                f"Unknown label type: continuous. The target holds {label}, which is not a class "
                "label. Use regression, or pass the labels as text."
            )
    if len(labels) > MAX_CLASS_COUNT:
        raise UserError(
            f"The target has {len(labels):,} classes and the limit is {MAX_CLASS_COUNT:,}. "
            "Choose another target, or use regression."
        )
    return tuple(labels), class_indices.astype(np.int32)


def _encode_numeric_labels(values: np.ndarray) -> tuple[list[Any], np.ndarray]:
    is_long_integer_array = values.dtype.kind == "i" and len(values) > _MIN_ROWS_FOR_BINCOUNT
    if is_long_integer_array and 0 <= values.min() <= values.max() < _MAX_BINCOUNT_LABEL:
        present_mask = np.bincount(values) > 0
        return np.flatnonzero(present_mask).tolist(), (present_mask.cumsum() - 1).take(values)
    if values.dtype.kind == "f":
        _check_no_missing_targets(~np.isfinite(values))
    labels = np.unique(values)
    return labels.tolist(), labels.searchsorted(values)


def _encode_object_labels(values: Any) -> tuple[list[Any], np.ndarray]:
    codes, labels = factorize(values.astype(str) if values.dtype.kind in "SM" else values)
    _check_no_missing_targets(codes < 0)
    labels = [label.item() if isinstance(label, np.generic) else label for label in labels]
    labels = [label if isinstance(label, Label) else str(label) for label in labels]
    if len({isinstance(label, str) for label in labels}) > 1:
        raise UserError("Unknown label type: the target mixes text and numbers. Use one type.")
    order = sorted(range(len(labels)), key=labels.__getitem__)
    return [labels[index] for index in order], np.argsort(order)[codes]
