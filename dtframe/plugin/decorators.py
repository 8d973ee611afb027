"""The nine decorators that make a function a component.

Each works bare or with keywords, and returns the function itself, which stays callable.
"""

import sys
from collections.abc import Callable, Iterable, Mapping
from functools import wraps
from typing import Any, get_args, overload

from dtframe.errors import PluginError, make_unknown_name_error
from dtframe.plugin.component import TASKS, ComponentSpec
from dtframe.plugin.hookspecs import get_hook_name, hookimpl
from dtframe.plugin.options import (
    COLUMN_KINDS,
    CandidateFamily,
    CriterionOptions,
    Function,
    LeafFitterOptions,
    LearnerOptions,
    MissingPolicyOptions,
    PrunerOptions,
    SelectorOptions,
    SizeLimit,
    SplitterOptions,
    StoppingRuleOptions,
)
from dtframe.plugin.registry import register_definition
from dtframe.plugin.roles import format_role


def _reject_unknown_options(decorator: Function) -> Function:
    """Report a misspelled keyword as a `UserError` that suggests the nearest option."""
    option_names = list(decorator.__kwdefaults__ or ())

    @wraps(decorator)
    def checked_decorator(*arguments: Any, **options: Any) -> Any:
        _validate_choices(f"option of dtframe.{decorator.__name__}", options, option_names)
        return decorator(*arguments, **options)

    return checked_decorator


@overload
def criterion[F: Function](function: F, /) -> F: ...
@overload
def criterion[F: Function](
    *,
    name: str | None = None,
    tasks: str | Iterable[str] = TASKS,
    prefers: Mapping[str, Any] | None = None,
    class_edges: bool = False,
    symmetric: bool = False,
    one_at_a_time: bool = False,
    scale: Function | None = None,
    compare: Function | None = None,
    binary: bool = False,
    statistics: Function | None = None,
    check: Function | None = None,
) -> Callable[[F], F]: ...
@_reject_unknown_options
def criterion(
    function: Function | None = None,
    /,
    *,
    name: str | None = None,
    tasks: str | Iterable[str] = TASKS,
    prefers: Mapping[str, Any] | None = None,
    class_edges: bool = False,
    symmetric: bool = False,
    one_at_a_time: bool = False,
    scale: Function | None = None,
    compare: Function | None = None,
    binary: bool = False,
    statistics: Function | None = None,
    check: Function | None = None,
) -> Function:
    """Register a function that scores candidate splits.

    The function takes `split`, a batch of candidates, and returns one score per candidate. Higher
    is better, `-inf` rejects a candidate, and NaN is an error. A score must not depend on the rest
    of the batch. The function may also take `rng` and `weight_unit`.

    Parameters
    ----------
    function : callable
        The decorated function. Its other arguments become its parameters, which a callable option
        may also name.
    name : str, optional
        The name that selects it. By default, the function's name.
    tasks : str or iterable of str, default=("classification", "regression")
        The tasks that it supports.
    prefers : mapping, optional
        Components for other roles, used where the user names none, such as `{"leaf": "median"}`.
    class_edges : bool, default=False
        The score is convex in a child's class weights, or in its sums of a numeric target. The
        search then skips thresholds inside a run of one class, and can search categories in order.
    symmetric : bool, default=False
        The score depends neither on the order of the classes nor on classes without rows, so the
        search may drop those.
    one_at_a_time : bool, default=False
        Call the function with one entry of the batch at a time, without the last axis. This
        allows scalar Python code, and is slow.
    scale : callable, optional
        `scale(parent)` returns the size of a typical score in each node. Scores that differ by
        less than 1e-12 of it are tied.
    compare : callable, optional
        `compare(best)` takes the best split of each column, and returns its gain and the score by
        which it competes with other columns, each of shape (n_candidates,).
    binary : bool, default=False
        The criterion is defined for two children only, so a multiway split is refused.
    statistics : callable, optional
        `statistics(rows)` returns shape (n_statistics, n_rows). The weighted sums in each child
        are `split.statistics`.
    check : callable, optional
        `check(rows)` gets all rows before growth, and raises `NotApplicable` if they do not suit.

    Returns
    -------
    callable
        `function` itself, or a decorator if only keywords were passed.

    Examples
    --------
    >>> @dtframe.criterion(binary=True)
    ... def mean_distance(split):
    ...     left, right = split.means
    ...     return split.fractions.prod(axis=0) * abs(left - right).sum(axis=0)
    """
    options = CriterionOptions(
        class_edges=class_edges,
        symmetric=symmetric,
        one_at_a_time=one_at_a_time,
        scale=scale,
        compare=compare,
        binary=binary,
        statistics=statistics,
        check=check,
    )
    return _decorate(function, "criterion", options, name, tasks, prefers)


@overload
def impurity[F: Function](function: F, /) -> F: ...
@overload
def impurity[F: Function](
    *,
    name: str | None = None,
    tasks: str | Iterable[str] = "classification",
    prefers: Mapping[str, Any] | None = None,
    class_edges: bool = False,
    symmetric: bool = False,
    one_at_a_time: bool = False,
    scale: Function | None = None,
    compare: Function | None = None,
) -> Callable[[F], F]: ...
@_reject_unknown_options
def impurity(
    function: Function | None = None,
    /,
    *,
    name: str | None = None,
    tasks: str | Iterable[str] = "classification",
    prefers: Mapping[str, Any] | None = None,
    class_edges: bool = False,
    symmetric: bool = False,
    one_at_a_time: bool = False,
    scale: Function | None = None,
    compare: Function | None = None,
) -> Function:
    """Register a function of class proportions as a criterion.

    The function takes proportions of shape (n_classes, n_nodes), which may be 0, and returns one
    finite number per node. A split's score is the parent's impurity minus the weighted mean of its
    children's. The function may also take `rng` and `weight_unit`.

    Parameters
    ----------
    function : callable
        The decorated function. Its other arguments become its parameters, which a callable option
        may also name.
    name : str, optional
        The name that selects it. By default, the function's name.
    tasks : str or iterable of str, default="classification"
        The tasks that it supports.
    prefers : mapping, optional
        Components for other roles, used where the user names none, such as `{"leaf": "median"}`.
    class_edges : bool, default=False
        The impurity is concave. The search then skips thresholds inside a run of one class, and
        can search categories in order.
    symmetric : bool, default=False
        The score depends neither on the order of the classes nor on classes without rows, so the
        search may drop those.
    one_at_a_time : bool, default=False
        Call the function with one entry of the batch at a time, without the last axis. This
        allows scalar Python code, and is slow.
    scale : callable, optional
        `scale(parent)` returns the size of a typical score in each node. Scores that differ by
        less than 1e-12 of it are tied.
    compare : callable, optional
        `compare(best)` takes the best split of each column, and returns its gain and the score by
        which it competes with other columns, each of shape (n_candidates,).

    Returns
    -------
    callable
        `function` itself, or a decorator if only keywords were passed.

    Examples
    --------
    >>> @dtframe.impurity(class_edges=True)
    ... def cubic(p):
    ...     return 1 - (p**3).sum(axis=0)
    """
    options = CriterionOptions(
        is_impurity=True,
        class_edges=class_edges,
        symmetric=symmetric,
        one_at_a_time=one_at_a_time,
        scale=scale,
        compare=compare,
    )
    return _decorate(function, "criterion", options, name, tasks, prefers)


@overload
def stopping_rule[F: Function](function: F, /) -> F: ...
@overload
def stopping_rule[F: Function](
    *,
    name: str | None = None,
    tasks: str | Iterable[str] = TASKS,
    prefers: Mapping[str, Any] | None = None,
    one_at_a_time: bool = False,
    afterwards: bool = False,
    limit: SizeLimit | None = None,
) -> Callable[[F], F]: ...
@_reject_unknown_options
def stopping_rule(
    function: Function | None = None,
    /,
    *,
    name: str | None = None,
    tasks: str | Iterable[str] = TASKS,
    prefers: Mapping[str, Any] | None = None,
    one_at_a_time: bool = False,
    afterwards: bool = False,
    limit: SizeLimit | None = None,
) -> Function:
    """Register a function that rejects splits by returning True.

    The function takes exactly one of these, and may also take `rng` and `weight_unit`:

    - `nodes`, before the search. It returns one boolean per node, or a `LeastChild`.
    - `split`, every candidate. It returns one boolean per candidate.
    - `best`, each node's best split. It returns one boolean per node.
    - `tree`, the tree so far, after each level. It returns one boolean per node of the tree.
    - `training`, the rows that a tree will grow on. It returns that tree's {rule: setting}.

    Parameters
    ----------
    function : callable
        The decorated function. Its other arguments become its parameters.
    name : str, optional
        The name that selects it. By default, the function's name.
    tasks : str or iterable of str, default=("classification", "regression")
        The tasks that it supports.
    prefers : mapping, optional
        Components for other roles. Only the preferences of criteria and learners are applied.
    one_at_a_time : bool, default=False
        Call the function with one entry of the batch at a time, without the last axis. This
        allows scalar Python code, and is slow.
    afterwards : bool, default=False
        Call a rule on `tree` only once, when the tree is fully grown.
    limit : str, optional
        The size limit that the rule is equivalent to, with its first parameter as the value:
        "max_depth", "max_leaves", "min_samples_leaf", "min_samples_split" or "min_weight_leaf".
        Global searches then enforce it in compiled code instead of calling the rule.

    Returns
    -------
    callable
        `function` itself, or a decorator if only keywords were passed.

    Examples
    --------
    >>> @dtframe.stopping_rule(tasks="classification")
    ... def nearly_pure(nodes, purity: dtframe.Probability = 0.9):
    ...     return nodes.proportions.max(axis=0) >= purity
    """
    _validate_choices("size limit", limit, get_args(SizeLimit))
    options = StoppingRuleOptions(one_at_a_time=one_at_a_time, afterwards=afterwards, limit=limit)
    return _decorate(function, "stopping_rule", options, name, tasks, prefers)


@overload
def pruner[F: Function](function: F, /) -> F: ...
@overload
def pruner[F: Function](
    *,
    name: str | None = None,
    tasks: str | Iterable[str] = TASKS,
    prefers: Mapping[str, Any] | None = None,
    dooms: Function | None = None,
) -> Callable[[F], F]: ...
@_reject_unknown_options
def pruner(
    function: Function | None = None,
    /,
    *,
    name: str | None = None,
    tasks: str | Iterable[str] = TASKS,
    prefers: Mapping[str, Any] | None = None,
    dooms: Function | None = None,
) -> Function:
    """Register a function that replaces subtrees of a grown tree with leaves.

    The function takes `tree`, and returns a new tree or one boolean per node, where True makes the
    node a leaf. It may also take `training`, the rows that grew the tree; `held_out`, rows that
    were withheld from growth (a third, or its parameter `fraction`); `regrow`, where `regrow(k)`
    returns a (tree, test rows) pair for each of k folds; `trainer`; `rng`; and `weight_unit`.

    Parameters
    ----------
    function : callable
        The decorated function. Its other arguments become its parameters, which a callable option
        may also name.
    name : str, optional
        The name that selects it. By default, the function's name.
    tasks : str or iterable of str, default=("classification", "regression")
        The tasks that it supports.
    prefers : mapping, optional
        Components for other roles. Only the preferences of criteria and learners are applied.
    dooms : callable, optional
        `dooms(nodes, roots)` returns True for each node that the pruner will make a leaf whatever
        grows below it, so that it need not be split. `roots` holds the root of each node.

    Returns
    -------
    callable
        `function` itself, or a decorator if only keywords were passed.

    Examples
    --------
    >>> @dtframe.pruner
    ... def light_nodes(tree, min_size: dtframe.NonNegative = 10):
    ...     return tree.size < min_size
    """
    options = PrunerOptions(dooms=dooms)
    return _decorate(function, "pruner", options, name, tasks, prefers)


@overload
def splitter[F: Function](function: F, /) -> F: ...
@overload
def splitter[F: Function](
    *,
    name: str | None = None,
    tasks: str | Iterable[str] = TASKS,
    prefers: Mapping[str, Any] | None = None,
    kinds: str | Iterable[str] = ("categorical",),
    sorts: bool = True,
    candidates: CandidateFamily | Callable[..., CandidateFamily | None] | None = None,
) -> Callable[[F], F]: ...
@_reject_unknown_options
def splitter(
    function: Function | None = None,
    /,
    *,
    name: str | None = None,
    tasks: str | Iterable[str] = TASKS,
    prefers: Mapping[str, Any] | None = None,
    kinds: str | Iterable[str] = ("categorical",),
    sorts: bool = True,
    candidates: CandidateFamily | Callable[..., CandidateFamily | None] | None = None,
) -> Function:
    """Register a function that searches the candidate splits of a column.

    The function takes exactly one of `segments`, a batch of (node, column) pairs, for which it
    returns `SplitResults`; and `categories`, pairs that have equally many categories, for which it
    returns a `CategoryGrouping`. It may also take `rng` and `weight_unit`.

    Parameters
    ----------
    function : callable
        The decorated function. Its other arguments become its parameters.
    name : str, optional
        The name that selects it. By default, the function's name.
    tasks : str or iterable of str, default=("classification", "regression")
        The tasks that it supports.
    prefers : mapping, optional
        Components for other roles. Only the preferences of criteria and learners are applied.
    kinds : str or iterable of str, default=("categorical",)
        The column kinds that it handles: "numeric" (dates too), "ordered" and "categorical".
    sorts : bool, default=True
        False if it never reads a column in sorted order, which saves the sorting.
    candidates : {"thresholds", "subsets", "one_vs_rest"} or callable, optional
        The family of binary splits that it searches completely at every node, or a function of
        its parameters that returns the family or None. Global searches then list the family once
        instead of calling the splitter at each node.

    Returns
    -------
    callable
        `function` itself, or a decorator if only keywords were passed.

    Examples
    --------
    >>> @dtframe.splitter(kinds="categorical")
    ... def by_frequency(categories):
    ...     order = np.argsort(categories.split.sizes, axis=0, kind="stable")
    ...     return categories.find_best_in_order(order)
    """
    if not callable(candidates):
        _validate_choices("family of candidates", candidates, get_args(CandidateFamily))
    options = SplitterOptions(
        kinds=_validate_choices("column kind", kinds, COLUMN_KINDS),
        sorts=sorts,
        candidates=candidates,
    )
    return _decorate(function, "splitter", options, name, tasks, prefers)


@overload
def selector[F: Function](function: F, /) -> F: ...
@overload
def selector[F: Function](
    *,
    name: str | None = None,
    tasks: str | Iterable[str] = TASKS,
    prefers: Mapping[str, Any] | None = None,
) -> Callable[[F], F]: ...
@_reject_unknown_options
def selector(
    function: Function | None = None,
    /,
    *,
    name: str | None = None,
    tasks: str | Iterable[str] = TASKS,
    prefers: Mapping[str, Any] | None = None,
) -> Function:
    """Register a function that chooses the column that each node splits on.

    The function takes `columns`, whose arrays have shape (n_slots, n_nodes) with one candidate
    column per slot. It returns each node's slot, or -1 to make the node a leaf. If it also takes
    `best_splits`, every slot is searched first. It may also take `rng` and `weight_unit`.

    Parameters
    ----------
    function : callable
        The decorated function. Its other arguments become its parameters.
    name : str, optional
        The name that selects it. By default, the function's name.
    tasks : str or iterable of str, default=("classification", "regression")
        The tasks that it supports.
    prefers : mapping, optional
        Components for other roles. Only the preferences of criteria and learners are applied.

    Returns
    -------
    callable
        `function` itself, or a decorator if only keywords were passed.

    Examples
    --------
    >>> @dtframe.selector
    ... def highest_gain(columns, best_splits):
    ...     return columns.select_best(best_splits.gains)
    """
    options = SelectorOptions()
    return _decorate(function, "selector", options, name, tasks, prefers)


@overload
def missing_policy[F: Function](function: F, /) -> F: ...
@overload
def missing_policy[F: Function](
    *,
    name: str | None = None,
    tasks: str | Iterable[str] = TASKS,
    prefers: Mapping[str, Any] | None = None,
    searched: bool = False,
    skips: Function | None = None,
) -> Callable[[F], F]: ...
@_reject_unknown_options
def missing_policy(
    function: Function | None = None,
    /,
    *,
    name: str | None = None,
    tasks: str | Iterable[str] = TASKS,
    prefers: Mapping[str, Any] | None = None,
    searched: bool = False,
    skips: Function | None = None,
) -> Function:
    """Register a function that routes rows with missing values.

    The function takes `missing_values`, which describes the chosen split of each node. It returns
    each node's child for missing values, where `ALL_CHILDREN` divides a row among the children, or
    it returns the split conditions with surrogates added. It may also take `rng`.

    Parameters
    ----------
    function : callable
        The decorated function. Its other arguments become its parameters, which a callable option
        may also name.
    name : str, optional
        The name that selects it. By default, the function's name.
    tasks : str or iterable of str, default=("classification", "regression")
        The tasks that it supports.
    prefers : mapping, optional
        Components for other roles. Only the preferences of criteria and learners are applied.
    searched : bool, default=False
        Score each candidate with the missing values in each child, and in a child of their own.
        Otherwise candidates are scored without those rows, and a column's score is multiplied by
        the fraction of the weight that is not missing.
    skips : callable, optional
        `skips(rows)` returns True for each row to leave out of training. It is called only if the
        table has missing values.

    Returns
    -------
    callable
        `function` itself, or a decorator if only keywords were passed.

    Examples
    --------
    >>> @dtframe.missing_policy
    ... def heaviest_child(missing_values):
    ...     return missing_values.heaviest_children
    """
    options = MissingPolicyOptions(searched=searched, skips=skips)
    return _decorate(function, "missing", options, name, tasks, prefers)


@overload
def leaf_fitter[F: Function](function: F, /) -> F: ...
@overload
def leaf_fitter[F: Function](
    *,
    name: str | None = None,
    tasks: str | Iterable[str] = TASKS,
    prefers: Mapping[str, Any] | None = None,
) -> Callable[[F], F]: ...
@_reject_unknown_options
def leaf_fitter(
    function: Function | None = None,
    /,
    *,
    name: str | None = None,
    tasks: str | Iterable[str] = TASKS,
    prefers: Mapping[str, Any] | None = None,
) -> Function:
    """Register a function that computes each node's prediction.

    The function takes the pruned `tree`. It returns probabilities of shape (n_classes, n_nodes),
    predictions of shape (n_outputs, n_nodes), or a new tree. It may also take `training`, the rows
    that grew the tree, `rng` and `weight_unit`.

    Parameters
    ----------
    function : callable
        The decorated function. Its other arguments become its parameters.
    name : str, optional
        The name that selects it. By default, the function's name.
    tasks : str or iterable of str, default=("classification", "regression")
        The tasks that it supports.
    prefers : mapping, optional
        Components for other roles. Only the preferences of criteria and learners are applied.

    Returns
    -------
    callable
        `function` itself, or a decorator if only keywords were passed.

    Examples
    --------
    >>> @dtframe.leaf_fitter
    ... def shrunk_mean(tree, shrinkage: dtframe.Probability = 0.1):
    ...     return (1 - shrinkage) * tree.means + shrinkage * tree.means[:, :1]
    """
    options = LeafFitterOptions()
    return _decorate(function, "leaf", options, name, tasks, prefers)


@overload
def learner[F: Function](function: F, /) -> F: ...
@overload
def learner[F: Function](
    *,
    name: str | None = None,
    tasks: str | Iterable[str] = TASKS,
    prefers: Mapping[str, Any] | None = None,
    grows: str | Iterable[str] | None = None,
    recipe: str | Mapping[str, Any] | None = None,
    cost: Function | None = None,
    ignores: str | Iterable[str] = (),
    because: str | None = None,
) -> Callable[[F], F]: ...
@_reject_unknown_options
def learner(
    function: Function | None = None,
    /,
    *,
    name: str | None = None,
    tasks: str | Iterable[str] = TASKS,
    prefers: Mapping[str, Any] | None = None,
    grows: str | Iterable[str] | None = None,
    recipe: str | Mapping[str, Any] | None = None,
    cost: Function | None = None,
    ignores: str | Iterable[str] = (),
    because: str | None = None,
) -> Function:
    """Register a function that builds a model.

    The function takes `trainer` and `sample`, the rows that it may learn from, and returns a
    `Model`. If it takes `samples` instead, it gets all folds at once and returns a model for each.
    It may also take `rng`.

    Parameters
    ----------
    function : callable
        The decorated function. Its other arguments become its parameters, which a callable option
        may also name.
    name : str, optional
        The name that selects it. By default, the function's name.
    tasks : str or iterable of str, default=("classification", "regression")
        The tasks that it supports.
    prefers : mapping, optional
        Components for other roles, used where the user names none, such as `{"leaf": "median"}`.
    grows : str or iterable of str, optional
        The task of its trees, if that is not the table's. Of several, the first that the other
        components support is used.
    recipe : str or mapping, optional
        The recipe to use if the user names none.
    cost : callable, optional
        `cost(table)` returns a function of (y_true, y_pred) that gives each prediction's cost.
        Runs then rank the learner by that cost.
    ignores : str or iterable of str, default=()
        Roles that it does not use. Naming a component for one of them is refused.
    because : str, optional
        The reason that this refusal gives.

    Returns
    -------
    callable
        `function` itself, or a decorator if only keywords were passed.

    Examples
    --------
    >>> @dtframe.learner(prefers={"pruner": "none"})
    ... def unweighted_tree(trainer, sample):
    ...     return trainer.fit([dtframe.Sample(sample.rows, np.ones(len(sample)))])[0]
    """
    options = LearnerOptions(
        grows=_validate_choices("task", grows, TASKS),
        recipe=recipe,
        cost=cost,
        ignores=_to_tuple(ignores),
        because=because,
    )
    return _decorate(function, "learner", options, name, tasks, prefers)


def _decorate(
    function: Function | None,
    role: str,
    options: object,
    name: str | None,
    tasks: str | Iterable[str],
    prefers: Mapping[str, Any] | None,
) -> Function:
    """Register `function`, or return a decorator that does so if `function` is None."""
    validated_tasks = _validate_choices(f"task of a {format_role(role)}", tasks, TASKS)

    def register(function: Function) -> Function:
        if not hasattr(function, "__code__"):
            raise PluginError(
                f"A {format_role(role)} must be a plain function, not {function!r}. "
                "Pass the decorator's options by keyword."
            )
        spec = ComponentSpec.from_function(
            role, function, options, name=name, tasks=validated_tasks, prefers=prefers
        )
        function.component_spec = spec  # type: ignore[attr-defined]
        _add_to_module_hook(spec)
        register_definition(spec)
        return function

    return register if function is None else register(function)


def _validate_choices(
    subject: str, values: str | Iterable[str] | None, choices: Iterable[str]
) -> tuple[Any, ...]:
    """Return `values` as a tuple, or raise `UserError` if one is not among `choices`."""
    value_tuple = _to_tuple(values)
    for value in value_tuple:
        if value not in choices:
            raise make_unknown_name_error(subject, value, choices)
    return value_tuple


def _to_tuple(values: str | Iterable[str] | None) -> tuple[str, ...]:
    return (values,) if isinstance(values, str) else tuple(values or ())


def _add_to_module_hook(spec: ComponentSpec) -> None:
    """Implement the role's hook in the function's module, which makes it a pluggy plugin."""
    module = sys.modules.get(spec.module_name)
    namespace = vars(module) if module else spec.function.__globals__
    hook_name = get_hook_name(spec.role)
    previous_hook = namespace.get(hook_name)
    specs_by_name = {}
    # A hook from `import *` belongs to another module.
    if previous_hook and previous_hook.__module__ == spec.module_name:
        specs_by_name = {previous.name: previous for previous in previous_hook()}
    specs_by_name[spec.name] = spec

    def list_specs() -> list[ComponentSpec]:
        return list(specs_by_name.values())

    list_specs.__module__ = spec.module_name
    namespace[hook_name] = hookimpl(list_specs)
