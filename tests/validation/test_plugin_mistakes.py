"""A fit refuses common mistakes in a plugin, and accepts correct code.

The line that an error must quote ends in `# here`.
"""

import math
import pickle
from dataclasses import replace

import numpy as np
import pytest

import dtframe
from dtframe import PluginError, TreeClassifier, TreeRegressor
from dtframe.plugin.registry import get_registry

rng = np.random.default_rng(0)
X = rng.normal(size=(90, 3))
NUMERIC_TARGET = X[:, 0] + rng.normal(size=90)
CLASS_TARGETS = {2: (NUMERIC_TARGET > 0).astype(int), 3: np.digitize(NUMERIC_TARGET, [-0.5, 0.5])}


@dtframe.impurity
def unguarded_entropy(p):
    terms = p * np.log2(p)  # here
    return -terms.sum(axis=0)


@dtframe.criterion
def zero_over_zero(split):
    positive_counts = split.counts[:, 1]
    rate = positive_counts / (positive_counts * split.counts[:, 0])  # here
    return np.minimum(rate, 9).sum(axis=0)


@dtframe.impurity
def negative_root(p):
    return np.sqrt(0.9 - (p * p).sum(axis=0))  # here


@dtframe.impurity
def infinite_impurity(p):
    information = -np.log(p)  # here
    return information.sum(axis=0)


@dtframe.impurity
def sum_over_last_axis(p):
    squares = (p**2).sum(axis=-1)  # here
    return 1 - squares


@dtframe.impurity
def sum_without_axis(p):
    squares = np.sum(p**2)  # here
    return 1 - squares


@dtframe.impurity
def missing_sum(p):
    return p * (1 - p)  # here


@dtframe.criterion
def intermediate_sum(split):
    left, right = split.proportions
    distance = abs(left - right).sum()  # here
    return 2 * split.fractions.prod(axis=0) * distance


@dtframe.impurity
def intermediate_mean(p):
    scaled = p / p.max(axis=1, keepdims=True).clip(0, 0.9) / p.mean()  # here
    return 1 - (scaled**2).sum(axis=0)


@dtframe.criterion
def normalized_by_batch(split):
    gain = (split.fractions * (split.proportions**2).sum(axis=1)).sum(axis=0)
    gain = gain / gain.max()  # here
    return gain


@dtframe.criterion
def first_parent(split):
    parent_size = split.parent.size[0]  # here
    return (split.sizes * split.proportions.max(axis=1)).sum(axis=0) / parent_size


@dtframe.criterion
def children_as_classes(split):
    gini = 1 - (split.proportions**2).sum(axis=0)
    return -(split.fractions * gini).sum(axis=0)  # here


@dtframe.criterion
def missing_class_axis(split):
    p = split.counts / split.sizes  # here
    return (split.fractions * (p**2).sum(axis=1)).sum(axis=0)


@dtframe.criterion
def missing_output_axis(split):
    return -(split.fractions * split.variances).sum(axis=(0, 1))  # here


@dtframe.criterion
def squeezed(split):
    return split.proportions.max(axis=1).sum(axis=0).squeeze()  # here


@dtframe.impurity
def scalar_if(p):
    if p[0] == 0:  # here
        return 0
    return p[0] * p[1]


@dtframe.criterion
def scalar_max(split):
    left, right = split.fractions
    return -max(left, right)  # here


@dtframe.impurity
def scalar_log(p):
    return -sum(proportion * math.log(proportion) for proportion in p)  # here


@dtframe.impurity
def assigns_inplace(p):
    p[p == 0] = 1  # here
    return -(p * np.log(p)).sum(axis=0)


@dtframe.criterion
def adds_inplace(split):
    counts = split.counts
    counts += 1  # here
    return counts.max(axis=1).sum(axis=0)


@dtframe.impurity
def missing_return(p):
    np.subtract(1, (p**2).sum(axis=0))  # here


@dtframe.criterion
def unknown_field(split):
    return split.left.sum(axis=0)  # here


@dtframe.criterion
def wrong_decorator(p):
    return 1 - (p**2).sum(axis=0)  # here


@dtframe.impurity(one_at_a_time=True)
def scalar_log_of_zero(p):
    return -sum(proportion * math.log(proportion) for proportion in p)  # here


@dtframe.criterion(statistics=lambda rows: rows.values[:, 0])
def mixes_statistics(split):
    centered = split.statistics - split.statistics.mean()  # here
    return (centered**2).sum(axis=(0, 1))


HINTS_BY_CRITERION = {
    unguarded_entropy: "xlogx",
    zero_over_zero: "dtframe.divide",
    negative_root: "negative",
    infinite_impurity: "dtframe.log",
    sum_over_last_axis: "axis=0",
    sum_without_axis: "axis=0",
    missing_sum: "axis=0",
    intermediate_sum: "an axis",
    intermediate_mean: "an axis",
    normalized_by_batch: "an axis",
    first_parent: "last axis",
    children_as_classes: "axis=1",
    missing_class_axis: "[:, None]",
    missing_output_axis: "[:, None]",
    squeezed: "squeeze",
    scalar_if: "np.where",
    scalar_max: "np.maximum",
    scalar_log: "np.log",
    assigns_inplace: "copy()",
    adds_inplace: "copy()",
    missing_return: "`return`",
    unknown_field: "left, right = split.counts",
    wrong_decorator: "@dtframe.impurity",
    scalar_log_of_zero: "empty",
    mixes_statistics: "an axis",
}


def get_error_lines(model, y=CLASS_TARGETS[2]):
    with pytest.raises(PluginError) as error:
        model.fit(X, y)
    return str(error.value).split("\n  ")


@pytest.mark.parametrize("class_count", CLASS_TARGETS)
@pytest.mark.parametrize("criterion", HINTS_BY_CRITERION, ids=lambda function: function.__name__)
def test_fit_faulty_criterion_reports_line_and_fix(criterion, class_count):
    model = TreeClassifier(criterion=criterion)
    summary, location, *notes = get_error_lines(model, CLASS_TARGETS[class_count])
    assert criterion.__name__ in summary
    assert location.startswith(f"{__file__}, line ")
    assert location.endswith("# here")
    assert notes[-1].startswith("Fix: ")
    assert HINTS_BY_CRITERION[criterion] in notes[-1]
    if criterion not in (missing_return, squeezed):
        assert notes[0].startswith("Given: ")


def test_fit_nan_score_reports_class_counts():
    with pytest.raises(PluginError, match=r"class counts \[\[1, 0\], \[1, 3\]\]"):
        TreeClassifier(criterion=unguarded_entropy).fit(np.arange(5.0)[:, None], [0, 0, 1, 1, 1])


def test_fit_failure_on_worker_thread_is_diagnosed():
    model = dtframe.classifier("random_forest", criterion=unguarded_entropy, n_jobs=2)
    _, location, *notes = get_error_lines(model)
    assert location.endswith("# here")
    assert "xlogx" in notes[-1]


def test_fit_missing_axis_with_one_output_is_refused():
    summary, *_ = get_error_lines(TreeRegressor(criterion=missing_output_axis), NUMERIC_TARGET)
    assert "treats children as outputs" in summary


def test_fit_unseeded_random_scores_are_refused():
    @dtframe.criterion
    def unseeded(split):
        return np.random.default_rng().random(len(split))

    assert "`rng`" in get_error_lines(TreeClassifier(criterion=unseeded))[-1]


@pytest.mark.parametrize(
    ("option", "formula"),
    [
        ("class_edges", lambda split: split.fractions.min(axis=0)),
        ("class_edges", lambda split: np.where(split.rows.min(axis=0) < 500, -np.inf, 1)),
        ("class_edges", lambda split: split.each_child(len).max(axis=0)),
        ("symmetric", lambda split: split.proportions[:, 0].max(axis=0)),
        ("symmetric", lambda split: split.proportions.std(axis=1).sum(axis=0)),
    ],
)
def test_fit_false_option_is_refused(option, formula):
    criterion = dtframe.criterion(name="false_option", **{option: True})(formula)
    summary, *_ = get_error_lines(TreeClassifier(criterion=criterion), CLASS_TARGETS[3])
    assert f"{option}=True" in summary


def test_fit_builtin_with_false_option_is_refused(monkeypatch):
    spec = get_registry().get_builtin_spec("criterion", "positive_correctness")
    false_spec = replace(spec, options=replace(spec.options, symmetric=True))
    monkeypatch.setattr(spec.function, "component_spec", false_spec)
    summary, *_ = get_error_lines(TreeClassifier(criterion=spec.function))
    assert false_spec.is_builtin
    assert "symmetric=True" in summary


@dtframe.stopping_rule
def max_without_axis(nodes):
    largest_count = nodes.counts.max()  # here
    return largest_count / nodes.size > 0.95


@dtframe.stopping_rule
def below_batch_mean(best):
    return best.score < best.score.mean()  # here


@dtframe.stopping_rule
def batch_mean_below_constant(best):
    mean_score = best.score.mean()  # here
    return (mean_score < 1e-3) & (best.parent.size > 0)


@dtframe.stopping_rule
def smallest_child_of_batch(split):
    return split.sizes.min() < 0.1 * split.parent.size  # here


@dtframe.stopping_rule
def longest_child_of_batch(split):
    row_counts = split.each_child(len)
    return row_counts.min(axis=0) < row_counts.max() / 4  # here


@dtframe.stopping_rule
def if_on_depths(nodes):
    if nodes.depth > 3:  # here
        return nodes.size > 0
    return nodes.size < 0


@dtframe.stopping_rule
def divides_inplace(nodes):
    size = nodes.size
    size /= 2  # here
    return size < 3


@dtframe.stopping_rule(one_at_a_time=True)
def modifies_entry(nodes):
    counts = nodes.counts
    counts += 1  # here
    return counts.min() < 3


@dtframe.pruner
def pruner_without_return(tree):
    np.less(tree.size, 10)  # here


@dtframe.leaf_fitter
def smooths_inplace(tree):
    counts = tree.counts
    counts += 1  # here
    return counts / counts.sum(axis=0)


@pytest.mark.parametrize(
    ("role", "function"),
    [
        ("stopping", max_without_axis),
        ("stopping", below_batch_mean),
        ("stopping", batch_mean_below_constant),
        ("stopping", smallest_child_of_batch),
        ("stopping", longest_child_of_batch),
        ("stopping", if_on_depths),
        ("stopping", divides_inplace),
        ("stopping", modifies_entry),
        ("pruner", pruner_without_return),
        ("leaf", smooths_inplace),
    ],
)
def test_fit_faulty_component_reports_line_and_fix(role, function):
    _, location, *notes = get_error_lines(TreeClassifier(**{role: function}))
    assert location.endswith("# here")
    assert notes[-1].startswith("Fix: ")


def test_undiagnosed_error_pickles_with_its_line():
    criterion = unknown_field.component_spec.bind()
    with pytest.raises(PluginError) as error:
        criterion(split=None)
    assert str(pickle.loads(pickle.dumps(error.value))).endswith("# here")


@dtframe.impurity
def guarded_entropy(p):
    return -np.where(p > 0, p * np.log2(p), 0).sum(axis=0)


@dtframe.impurity
def looped_entropy(p):
    return -sum(proportions * dtframe.log(proportions) for proportions in p)


@dtframe.impurity(one_at_a_time=True)
def scalar_entropy(p):
    return -sum(proportion * math.log2(proportion) for proportion in p if proportion > 0)


@dtframe.criterion(one_at_a_time=True)
def scalar_gain(split):
    gain = scalar_entropy(split.parent.proportions)
    for fraction, proportions in zip(split.fractions, split.proportions, strict=True):
        gain -= fraction * scalar_entropy(proportions)
    return gain


@dtframe.criterion
def two_class_gain(split):
    (left_negatives, left_positives), (right_negatives, right_positives) = split.counts
    cells = np.array([left_negatives, left_positives, right_negatives, right_positives])
    cell_terms = dtframe.xlogx(cells).sum(axis=0)
    return (cell_terms - dtframe.xlogx(split.sizes).sum(axis=0)) / split.parent.size


@pytest.mark.parametrize(
    "criterion", [guarded_entropy, looped_entropy, scalar_entropy, scalar_gain, two_class_gain]
)
def test_fit_correct_entropy_matches_builtin(criterion):
    model = TreeClassifier(criterion=criterion).fit(X, CLASS_TARGETS[2])
    expected = TreeClassifier(criterion="entropy").fit(X, CLASS_TARGETS[2])
    assert np.array_equal(model.apply(X), expected.apply(X))


def score_with_costs(split, costs):
    return (split.counts * costs).max(axis=1).sum(axis=0)


@pytest.mark.parametrize(
    ("formula", "y"),
    [
        (lambda split: split.proportions[0, split.positive], CLASS_TARGETS[2]),
        (lambda split: score_with_costs(split, np.array([[1], [5]])), CLASS_TARGETS[2]),
        (lambda split: score_with_costs(split, np.ones((30, 1))), np.arange(90) % 30),
        (lambda split: ((split.means[:, 0] - split.parent.means) ** 2).min(axis=0), NUMERIC_TARGET),
    ],
    ids=["one-sided", "two costs", "thirty costs", "one output"],
)
def test_fit_criterion_for_one_target_shape_is_accepted(formula, y):
    estimator = TreeRegressor if y is NUMERIC_TARGET else TreeClassifier
    criterion = dtframe.criterion(name="specialized")(formula)
    assert estimator(criterion=criterion, max_depth=2).fit(X, y).get_n_leaves() > 2


def test_fit_concave_impurity_with_gains_near_rounding_is_accepted():
    model = TreeClassifier(criterion={"name": "tsallis", "q": 200}, max_depth=1)
    assert model.fit(X, CLASS_TARGETS[3]).get_n_leaves() == 2


def test_fit_rule_one_at_a_time_gets_single_nodes():
    @dtframe.stopping_rule(one_at_a_time=True)
    def shallow(nodes):
        return nodes.depth >= 2 or max(nodes.counts) == nodes.size

    assert TreeClassifier(stopping=shallow).fit(X, CLASS_TARGETS[3]).get_depth() == 2


def test_fit_rule_that_fails_only_on_synthetic_nodes_is_accepted():
    @dtframe.stopping_rule
    def size_by_depth(nodes):
        min_sizes = np.array([0, 0, np.inf])
        return nodes.size < min_sizes[nodes.depth]

    assert TreeClassifier(stopping=size_by_depth).fit(X, CLASS_TARGETS[3]).get_depth() == 2


@pytest.mark.parametrize("role", ["criterion", "stopping"])
def test_validation_repeated_fits_runs_once(role):
    calls = []

    @dtframe.impurity
    def counted_impurity(p):
        calls.append(p.shape[1])
        return 1 - (p * p).sum(axis=0)

    @dtframe.stopping_rule
    def counted_rule(nodes):
        calls.append(len(nodes))
        return nodes.size < 10

    function = counted_impurity if role == "criterion" else counted_rule
    call_counts = []
    for _ in range(3):
        TreeClassifier(**{role: function}, max_depth=1).fit(X, CLASS_TARGETS[2])
        call_counts.append(len(calls))
        calls.clear()
    assert call_counts[0] > call_counts[1] == call_counts[2]
