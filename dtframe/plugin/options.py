"""What a component declares about itself: one options class per role.

Each field holds the decorator keyword of the same name, and is documented in `decorators`. A field
that is a function may also name the component's parameters; call it with `Component.call_option`.
"""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Any, Literal

from dtframe.tabular.schema import Task

Function = Callable[..., Any]
SizeLimit = Literal[
    "max_depth", "max_leaves", "min_samples_leaf", "min_samples_split", "min_weight_leaf"
]
CandidateFamily = Literal["thresholds", "subsets", "one_vs_rest"]

COLUMN_KINDS = ("numeric", "ordered", "categorical")  # a date column counts as numeric


@dataclass(frozen=True, kw_only=True)
class CriterionOptions:
    is_impurity: bool = False  # the function takes class proportions instead of `split`
    class_edges: bool = False
    symmetric: bool = False
    one_at_a_time: bool = False
    binary: bool = False
    compare: Function | None = None
    scale: Function | None = None
    statistics: Function | None = None
    check: Function | None = None


@dataclass(frozen=True, kw_only=True)
class StoppingRuleOptions:
    one_at_a_time: bool = False
    afterwards: bool = False
    limit: SizeLimit | None = None


@dataclass(frozen=True, kw_only=True)
class PrunerOptions:
    dooms: Function | None = None


@dataclass(frozen=True, kw_only=True)
class SplitterOptions:
    kinds: tuple[str, ...] = ("categorical",)
    sorts: bool = True
    candidates: CandidateFamily | Callable[..., CandidateFamily | None] | None = None


@dataclass(frozen=True, kw_only=True)
class SelectorOptions:
    pass


@dataclass(frozen=True, kw_only=True)
class MissingPolicyOptions:
    searched: bool = False
    skips: Function | None = None


@dataclass(frozen=True, kw_only=True)
class LeafFitterOptions:
    pass


@dataclass(frozen=True, kw_only=True)
class LearnerOptions:
    grows: tuple[Task, ...] = ()
    recipe: str | Mapping[str, Any] | None = None
    cost: Function | None = None
    ignores: tuple[str, ...] = ()
    because: str | None = None
