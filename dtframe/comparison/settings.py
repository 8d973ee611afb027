"""The `compare.*` settings, and the direction and unit of each metric."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, fields
from fnmatch import fnmatchcase
from numbers import Real
from typing import Any, Self

from dtframe.data.source import ensure_list
from dtframe.errors import UserError, make_unknown_name_error
from dtframe.evaluation.metrics import LOSS_METRICS
from dtframe.evaluation.structure_metrics import ROOT_SHARE_PREFIX

DEFAULT_ROPE = 0.01
UNITLESS_SUFFIXES = ("accuracy", "f1", "roc_auc", "r2", "evenness", "stability")
LOWER_IS_BETTER_SUFFIXES = (
    *LOSS_METRICS,
    *("loss", "error", "leaves", "depth", "length", "seconds", "terms"),
)
EXTERNAL_METRICS = ("score", "loss")  # those of `compare_scores`, whose unit is unknown
STRUCTURE_METRICS = ("n_leaves", "depth", "mean_path_length", "stability", "fit_seconds")


@dataclass(frozen=True)
class ComparisonSettings:
    metric: str | None = None  # None ranks by cost, accuracy, RMSE, or R² over several tables
    alpha: float = 0.05
    rope: float | None = None  # the region of practical equivalence, in the metric's unit
    show: Any = None  # glob patterns of further metrics to list

    def __post_init__(self) -> None:
        if not isinstance(self.metric, str | None):
            raise UserError(f"metric must be one name, such as test_f1, not {self.metric!r}.")
        if not (isinstance(self.alpha, Real) and 0 < self.alpha < 1):
            raise UserError(f"alpha must be between 0 and 1, such as 0.05, not {self.alpha!r}.")
        if self.rope is not None and not (isinstance(self.rope, Real) and self.rope >= 0):
            raise UserError(f"rope must be a number >= 0, such as 0.01, not {self.rope!r}.")

    @classmethod
    def from_config(cls, config: Any) -> Self:
        if not isinstance(config, Mapping):
            raise UserError(
                f"compare must be a mapping, as in compare.metric=test_f1, not {config!r}."
            )
        field_names = [field.name for field in fields(cls)]
        for key in config:
            if key not in field_names:
                raise make_unknown_name_error("setting of compare", key, field_names)
        return cls(**config)

    @property
    def show_patterns(self) -> list[str]:
        return [str(pattern) for pattern in ensure_list(self.show)]

    def select_extra_metrics(self, metric: str, available_metrics: Iterable[str]) -> list[str]:
        """Return the metrics to list beside the ranking `metric`."""
        names = sorted(available_metrics)
        patterns = [*self.show_patterns, *STRUCTURE_METRICS]
        matches = (name for pattern in patterns for name in names if fnmatchcase(name, pattern))
        return [name for name in dict.fromkeys(matches) if name != metric]

    def resolve_rope(self, metric: str, best_score: float) -> float:
        """Return `rope`; by default 0.01 for a unitless metric, else 1% of `best_score`."""
        if self.rope is not None:
            return self.rope
        return DEFAULT_ROPE if is_unitless(metric) else DEFAULT_ROPE * abs(best_score)


def is_unitless(metric: str) -> bool:
    """Return whether a difference in `metric` has the same meaning on every table."""
    return metric.endswith(UNITLESS_SUFFIXES) or metric.startswith(ROOT_SHARE_PREFIX)


def get_direction(metric: str) -> int:
    """Return 1 if higher values of `metric` rank first, and -1 if lower values do."""
    if metric.startswith(ROOT_SHARE_PREFIX) or metric.endswith(LOWER_IS_BETTER_SUFFIXES):
        return -1
    return 1
