"""The global searches with splitters and stopping rules that declare nothing."""

from functools import cache
from itertools import combinations

import numpy as np
import pandas as pd
import pytest

import dtframe
from dtframe.plugin.registry import get_registry

pytestmark = pytest.mark.kernels

SEARCHES = {
    "optimal": ("optimal", {"max_depth": 3}),
    "evolutionary": ("evolutionary", {"steps": 2_000, "population": 10, "alpha": 0.1}),
    "mcmc": ("mcmc", {"steps": 1_500, "restarts": 2}),
    "mcmc_average": ("mcmc", {"steps": 1_000, "restarts": 1, "keep": "average", "draws": 10}),
    "covering": ("decision_list", {}),
    "bayesian": ("decision_list", {"search": "bayesian", "steps": 2_000, "max_conditions": 2}),
    "decision_graph": ("decision_graph", {}),
}
TREE_SEARCHES = ["optimal", "evolutionary", "mcmc"]


# The examples of docs/hooks/splitter.md and docs/hooks/stopping_rule.md.
@dtframe.splitter(kinds=["categorical"])
def by_frequency(categories):
    return categories.find_best_in_order(np.argsort(categories.split.sizes, axis=0, kind="stable"))


@dtframe.splitter(kinds=["numeric"], sorts=False)
def mid_range(segments):
    low, high = segments.get_value_ranges()
    indices = np.flatnonzero(low < high)
    conditions = dtframe.SplitConditions.from_arrays(
        dtframe.THRESHOLD_SPLIT,
        segments.column_indices[indices],
        threshold=(low[indices] + high[indices]) / 2,
    )
    return segments.score_conditions(conditions, indices)


@dtframe.stopping_rule(tasks="classification")
def mostly_one_class(nodes, share: dtframe.Probability = 0.9):
    return nodes.proportions.max(axis=0) >= share


@dtframe.stopping_rule
def limit_child_fraction(nodes, share: dtframe.Share = 0.1):
    return dtframe.LeastChild(rows=share * nodes.rows)


@dtframe.stopping_rule
def even_children(split):
    return (split.rows % 2 == 1).all(axis=0)


@dtframe.stopping_rule
def first_column_at_root_only(best):
    return (best.column == 0) & (best.parent.depth > 0)


@dtframe.stopping_rule
def no_deep_nodes(tree):
    return tree.depth >= 1


def make_table(row_count, seed, missing_fraction=0.0):
    """Return two numeric columns and a categorical one, with noisy classes."""
    rng = np.random.default_rng(seed)
    X = pd.DataFrame(
        {
            "a": rng.integers(8, size=row_count) ** 2.0,
            "b": rng.integers(4, size=row_count) * 1.0,
            "c": rng.choice(list("wxyz"), row_count, p=[0.4, 0.1, 0.3, 0.2]),
        }
    )
    y = ((X.a > 20) & X.c.isin(["w", "y"])) | (X.b > 2)
    y ^= rng.random(row_count) < 0.15
    return X.mask(rng.random(X.shape) < missing_fraction), y.to_numpy().astype(int)


def encode_columns(X):
    """Return the values as a model reads them: a category is its rank among those that occur."""
    return np.column_stack([X.a, X.b, X.c.rank(method="dense") - 1]).astype(float)


def list_default_splits(values, column):
    """Return the right child, as a mask, of every threshold or subset of one node's values."""
    missing_mask = np.isnan(values)
    distinct = np.unique(values[~missing_mask])
    if column < 2:
        masks = [values > value for value in distinct]
    else:
        sizes = range(len(distinct) + 1)
        masks = [np.isin(values, group) for size in sizes for group in combinations(distinct, size)]
    return masks + [mask | missing_mask for mask in masks]


def list_custom_splits(values, column):
    """The same for `mid_range` and `by_frequency`, from their definitions."""
    missing_mask = np.isnan(values)
    if column == 2:
        codes = np.where(missing_mask, np.inf, values)
        distinct, counts = np.unique(codes, return_counts=True)
        ordered = distinct[np.argsort(counts, kind="stable")]
        return [np.isin(codes, ordered[start:]) for start in range(1, len(ordered))]
    if len(np.unique(values[~missing_mask])) < 2:
        return []
    right_mask = values > (np.nanmin(values) + np.nanmax(values)) / 2
    return [right_mask, right_mask | missing_mask]


def compute_gini(y):
    return 2 * y.mean() * (1 - y.mean())


def compute_gini_gain(y, right_mask):
    fraction = right_mask.mean()
    children = fraction * compute_gini(y[right_mask]) + (1 - fraction) * compute_gini(
        y[~right_mask]
    )
    return compute_gini(y) - children


# name: (estimator parameter, whether the rule refuses a split)
RULES = {
    "none": ({}, lambda y, right_mask, column, depth: False),
    "nodes": (
        {mostly_one_class: 0.8, limit_child_fraction: 0.3},
        lambda y, right_mask, column, depth: (
            max(y.sum(), (1 - y).sum()) / len(y) >= 0.8
            or min(right_mask.sum(), (~right_mask).sum()) < 0.3 * len(y) - 1e-9
        ),
    ),
    "split": (
        {even_children: True},
        lambda y, right_mask, column, depth: right_mask.sum() % 2 and (~right_mask).sum() % 2,
    ),
    "best": (
        {first_column_at_root_only: True, "min_gain": 0.0213},
        lambda y, right_mask, column, depth: (
            (column == 0 and depth > 0) or compute_gini_gain(y, right_mask) < 0.0213
        ),
    ),
}
SPLITTERS = {
    "default": (["threshold", "subset"], list_default_splits),
    "custom": ([by_frequency, mid_range], list_custom_splits),
    "mixed": (
        [by_frequency, "threshold"],
        lambda values, column: (list_custom_splits if column == 2 else list_default_splits)(
            values, column
        ),
    ),
}


def compute_min_errors(values, y, max_depth, list_splits, is_refused, compute_error):
    """Return the lowest error of any admissible tree, by its number of leaves."""

    @cache
    def solve(rows, depth):
        indices = np.array(rows)
        errors = {1: compute_error(y[indices])}
        if depth == max_depth:
            return errors
        for column in range(values.shape[1]):
            for right_mask in list_splits(values[indices, column], column):
                if right_mask.all() or not right_mask.any():
                    continue
                if is_refused(y[indices], right_mask, column, depth):
                    continue
                left = solve(tuple(indices[~right_mask]), depth + 1)
                right = solve(tuple(indices[right_mask]), depth + 1)
                for left_count, left_error in left.items():
                    for right_count, right_error in right.items():
                        count = left_count + right_count
                        errors[count] = min(errors.get(count, np.inf), left_error + right_error)
        return errors

    return solve(tuple(range(len(y))), 0)


def iterate_splits(model, values):
    """Yield (rows, right mask, record, depth) for each split of a tree, graph or ensemble."""
    if isinstance(model, dtframe.Ensemble):
        for member in model.members:
            yield from iterate_splits(member.tree, values)
        return
    is_tree = isinstance(model, dtframe.Tree)
    depths = model.depth if is_tree else model.nodes.depth
    reach_mask = np.zeros((len(model), len(values)), bool)
    reach_mask[0] = True
    for node in np.flatnonzero(~model.is_leaf):
        record = model.conditions.records[node]
        rows = np.flatnonzero(reach_mask[node])
        node_values = values[rows, record["column"]]
        if record["split_type"] == dtframe.THRESHOLD_SPLIT:
            right_mask = node_values > record["threshold"]
        else:
            categories, children = model.conditions.get_terms(record).T
            right_mask = np.isin(node_values, categories[children == 1])
        right_mask[np.isnan(node_values)] = record["missing_child"] == 1
        yield rows, right_mask, record, depths[node]
        left, right = model.children(node) if is_tree else model.children[node]
        reach_mask[left, rows[~right_mask]] = True
        reach_mask[right, rows[right_mask]] = True


def assert_admissible(model, values, y, splitter_name, rule_name):
    _, list_splits = SPLITTERS[splitter_name]
    _, is_refused = RULES[rule_name]
    for rows, right_mask, record, depth in iterate_splits(model, values):
        column = record["column"]
        node_values = values[rows, column]
        assert not is_refused(y[rows], right_mask, column, depth)
        assert any(
            np.array_equal(right_mask, offered) or np.array_equal(right_mask, ~offered)
            for offered in list_splits(node_values, column)
        )
        if splitter_name == "custom" and column < 2:
            assert record["threshold"] == (np.nanmin(node_values) + np.nanmax(node_values)) / 2


def make_estimator(search, **params):
    learner, search_params = SEARCHES[search]
    return dtframe.classifier(learner, **search_params | params)


@pytest.mark.parametrize("rule_name", RULES)
@pytest.mark.parametrize("splitter_name", SPLITTERS)
@pytest.mark.parametrize(
    "max_depth, row_count, max_leaves, leaf_price, missing_fraction",
    [
        (1, 40, 99, 0, 0.1),
        (2, 40, 99, 0.05, 0),
        (3, 30, 99, 0, 0.1),
        (3, 30, 4, 0, 0),
        (4, 14, 6, 0, 0),
    ],
)
def test_optimal_custom_components_matches_brute_force(
    splitter_name, rule_name, max_depth, row_count, max_leaves, leaf_price, missing_fraction
):
    X, y = make_table(row_count, max_depth + max_leaves, missing_fraction)
    splitter, list_splits = SPLITTERS[splitter_name]
    stopping, is_refused = RULES[rule_name]
    estimator = dtframe.classifier(
        "optimal",
        max_depth=max_depth,
        max_leaf_nodes=max_leaves,
        leaf_price=leaf_price,
        max_cuts="all",
        splitter=splitter,
        stopping=stopping,
    ).fit(X, y)

    values = encode_columns(X)
    errors = compute_min_errors(
        values, y, max_depth, list_splits, is_refused, lambda y: min(y.sum(), (1 - y).sum())
    )
    penalty = leaf_price * errors[1]
    expected = min(error + penalty * n for n, error in errors.items() if n <= max_leaves)
    actual = (estimator.predict(X) != y).sum() + penalty * estimator.get_n_leaves()
    assert actual == pytest.approx(expected)
    assert estimator.get_n_leaves() <= max_leaves
    assert estimator.model_.report["proven_optimal"] and estimator.model_.report["all_cuts"]
    assert_admissible(estimator.model_, values, y, splitter_name, rule_name)


@pytest.mark.parametrize("splitter_name", SPLITTERS)
def test_optimal_regression_with_size_limit_matches_brute_force(splitter_name):
    X, y = make_table(30, 7, missing_fraction=0.1)
    y = y + np.random.default_rng(0).normal(size=len(y))
    splitter, list_splits = SPLITTERS[splitter_name]
    estimator = dtframe.regressor(
        "optimal",
        splitter=splitter,
        stopping={limit_child_fraction: 0.25},
        min_samples_leaf=3,
        max_cuts="all",
    ).fit(X, y)

    def is_refused(y, right_mask, column, depth):
        return min(right_mask.sum(), (~right_mask).sum()) < max(3, 0.25 * len(y))

    errors = compute_min_errors(
        encode_columns(X), y, 3, list_splits, is_refused, lambda y: len(y) * y.var()
    )
    assert ((estimator.predict(X) - y) ** 2).sum() == pytest.approx(min(errors.values()))


@pytest.mark.parametrize("search", SEARCHES)
@pytest.mark.parametrize(
    "splitter_name, rule_name",
    [("custom", "none"), ("custom", "nodes"), ("mixed", "split"), ("default", "best")],
)
def test_search_custom_components_returns_only_admissible_splits(search, splitter_name, rule_name):
    X, y = make_table(300, 0, missing_fraction=0.05)
    splitter, _ = SPLITTERS[splitter_name]
    stopping, _ = RULES[rule_name]
    estimator = make_estimator(search, splitter=splitter, stopping=stopping).fit(X, y)
    assert estimator.score(X, y) > max(y.mean(), 1 - y.mean()) + 0.05
    assert_admissible(estimator.model_, encode_columns(X), y, splitter_name, rule_name)


@pytest.mark.parametrize("search", TREE_SEARCHES)
def test_tree_search_rule_that_refuses_nothing_finds_same_error(search):
    X, y = make_table(200, 1)
    unconstrained = make_estimator(search).fit(X, y)
    constrained = make_estimator(search, stopping={limit_child_fraction: 1e-6}).fit(X, y)
    assert constrained.score(X, y) == pytest.approx(unconstrained.score(X, y), abs=0.03)


@pytest.mark.parametrize("search", TREE_SEARCHES)
def test_tree_search_rule_on_tree_collapses_result(search):
    X, y = make_table(200, 1)
    estimator = make_estimator(search, stopping={no_deep_nodes: True}).fit(X, y)
    assert estimator.get_depth() == 1
    assert not estimator.model_.report.get("proven_optimal")


@pytest.mark.parametrize("search", ["covering", "decision_graph"])
def test_list_or_graph_rule_on_tree_is_refused(search):
    with pytest.raises(dtframe.NotApplicable, match=r"does not build a tree.*'no_deep_nodes'"):
        make_estimator(search, stopping={no_deep_nodes: True}).fit(*make_table(50, 0))


@pytest.mark.parametrize("search", SEARCHES)
@pytest.mark.parametrize(
    "splitter, description", [("multiway", "a split with 4 children"), ("soft", "a soft split")]
)
def test_search_unsupported_split_type_is_refused(search, splitter, description):
    with pytest.raises(dtframe.NotApplicable, match=f"'{splitter}' returned {description}"):
        make_estimator(search, splitter=splitter).fit(*make_table(100, 0))


def test_optimal_oblique_splitter_is_refused():
    with pytest.raises(dtframe.NotApplicable, match="returned an oblique split"):
        dtframe.classifier("optimal", splitter="oblique").fit(*dtframe.load_table("iris"))


def test_optimal_multiway_splitter_on_two_categories_is_accepted():
    X, y = make_table(60, 0)
    X["c"] = X.c.isin(["w", "y"]).map({True: "yes", False: "no"})
    expected = dtframe.classifier("optimal", max_depth=2).fit(X, y)
    actual = dtframe.classifier("optimal", max_depth=2, splitter="multiway").fit(X, y)
    assert actual.score(X, y) == expected.score(X, y)


@pytest.mark.parametrize("params", [{"at": "lower"}, {"equal": "right"}])
def test_optimal_threshold_options_keep_error_and_move_thresholds(params):
    X, y = make_table(80, 2, missing_fraction=0.1)
    expected = dtframe.classifier("optimal", max_depth=2).fit(X, y)
    splitter = {"name": "threshold", **params}
    actual = dtframe.classifier("optimal", max_depth=2, splitter=splitter).fit(X, y)
    assert actual.score(X, y) == expected.score(X, y)
    records = actual.tree_.conditions.records
    records = records[records["split_type"] == dtframe.THRESHOLD_SPLIT]
    assert len(records)
    assert (records["is_strict"] == ("equal" in params)).all()
    if "at" in params:
        assert np.isin(records["threshold"], [*X.a, *X.b, np.inf]).all()


def test_optimal_undeclared_splitter_subsampled_is_no_worse_than_greedy():
    X, y = dtframe.load_table("diabetes")
    params = {"max_depth": 2, "splitter": {"name": "threshold", "at": "lower"}}
    estimator = dtframe.classifier("optimal", max_cuts=3, **params).fit(X, y)
    assert estimator.score(X, y) >= dtframe.TreeClassifier(**params).fit(X, y).score(X, y)
    assert not estimator.model_.report["all_cuts"]


@pytest.mark.parametrize("search", SEARCHES)
def test_search_random_splitter_same_seed_repeats(search):
    X, y = make_table(100, 3)
    estimators = [make_estimator(search, splitter="random").fit(X, y) for _ in range(2)]
    assert np.array_equal(estimators[0].predict_proba(X), estimators[1].predict_proba(X))


@pytest.mark.parametrize("search", ["optimal", "evolutionary", "decision_graph"])
def test_search_custom_splitters_integer_weights_equal_reordered_copies(search):
    X, y = make_table(100, 4)
    weights = np.random.default_rng(0).integers(4, size=len(y))
    copies = np.arange(len(y)).repeat(weights)[::-1]
    params = {"splitter": [by_frequency, mid_range]}
    weighted = make_estimator(search, **params).fit(X, y, weights)
    repeated = make_estimator(search, **params).fit(X.iloc[copies], y[copies])
    assert weighted.predict_proba(X) == pytest.approx(repeated.predict_proba(X))


def test_optimal_custom_components_step_limit_keeps_admissible_tree():
    X, y = make_table(200, 5)
    params = {"splitter": SPLITTERS["custom"][0], "stopping": RULES["nodes"][0], "max_depth": 3}
    estimator = dtframe.classifier("optimal", steps=3, **params).fit(X, y)
    assert estimator.model_.report["stopped"] == "steps"
    assert estimator.score(X, y) >= dtframe.TreeClassifier(**params).fit(X, y).score(X, y)
    assert_admissible(estimator.model_, encode_columns(X), y, "custom", "nodes")


def test_optimal_declared_components_are_not_called():
    @dtframe.stopping_rule(limit="min_samples_leaf")
    def large_leaves(nodes, rows: dtframe.Count):
        raise AssertionError

    @dtframe.splitter(candidates="one_vs_rest")
    def single_category(categories):
        raise AssertionError

    X, y = make_table(100, 0)
    actual = dtframe.classifier("optimal", splitter=single_category, stopping={large_leaves: 15})
    expected = dtframe.classifier("optimal", splitter="one_vs_rest", min_samples_leaf=15)
    assert actual.fit(X, y).to_text() == expected.fit(X, y).to_text()


def list_builtin_specs(role):
    specs = [spec for spec in get_registry().list_specs(role) if spec.is_builtin]
    return [pytest.param(spec, id=spec.name) for spec in specs]


@pytest.mark.parametrize("spec", list_builtin_specs("splitter"))
def test_optimal_any_builtin_splitter_is_no_worse_than_greedy_or_refused(spec):
    X, y = make_table(80, 6, missing_fraction=0.05)
    params = {"max_depth": 2, "splitter": spec.name}
    try:
        estimator = dtframe.classifier("optimal", **params).fit(X, y)
    except dtframe.NotApplicable as error:
        assert "requires binary splits" in str(error)
        return
    if "rng" not in spec.fixture_arguments:
        assert estimator.score(X, y) >= dtframe.TreeClassifier(**params).fit(X, y).score(X, y)


@pytest.mark.parametrize("spec", list_builtin_specs("stopping_rule"))
def test_optimal_any_builtin_rule_is_no_worse_than_greedy(spec):
    X, y = make_table(80, 6, missing_fraction=0.05)
    values = {"depth": 1, "leaves": 3, "rows": 12, "weight": 12}
    setting = values.get(next(iter(spec.parameters)), 0.05) if spec.parameters else True
    params = {"max_depth": 2, "stopping": {spec.name: setting}}
    if spec.name == "max_depth":
        del params["max_depth"]
    estimator = dtframe.classifier("optimal", **params).fit(X, y)
    assert estimator.score(X, y) >= dtframe.TreeClassifier(**params).fit(X, y).score(X, y)


@pytest.mark.parametrize("search", SEARCHES)
@pytest.mark.parametrize(
    "X, y",
    [
        ([[1.0]], [1]),
        ([[5.0], [5.0], [5.0]], [0, 1, 1]),
        ([[np.nan, 1], [np.nan, 1], [np.nan, 1]], [0, 1, 1]),
    ],
)
def test_search_custom_components_uninformative_table_returns_constant(search, X, y):
    estimator = make_estimator(search, splitter=mid_range, stopping={limit_child_fraction: True})
    assert (estimator.fit(np.array(X), y).predict(np.array(X)) == 1).all()
