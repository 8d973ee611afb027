"""The built-in criteria against textbook values, and against their definitions on the rows."""

from itertools import combinations

import numpy as np
import oracle
import pandas as pd
import pytest
from oracle import assert_greedy, fit_tree, list_splits, make_decrease_formula, make_random_table
from scipy.stats import chi2_contingency, ks_2samp

import dtframe


def grow_from_counts(child_counts, **configs):
    """Grow a tree on a table with one possible split, given its (child, class) counts."""
    counts = np.array(child_counts)
    children, labels = np.indices(counts.shape).reshape(2, -1).repeat(counts.ravel(), axis=1)
    _, tree = fit_tree(children[:, None], labels, **configs)
    return tree


def get_root_column(tree):
    return tree.conditions.records["column"][0]


def compute_root_scores(X, y, criterion="gain_ratio", **configs):
    """Return each column's score at the root, as a selector receives it."""
    root_scores = []

    @dtframe.selector
    def record_scores(columns, best_splits):
        root_scores.append(best_splits.scores[:, 0])
        return np.full(len(columns.nodes), -1)

    fit_tree(
        X, y, selector=record_scores, criterion=criterion, **{"splitter": "multiway"} | configs
    )
    return dict(zip(X.columns, root_scores[0], strict=True))


def count_classes(y, weights, children):
    """Return the (child, class) weights, for the classes that occur in the node."""
    labels = np.unique(y[np.concatenate(children)])
    return np.array([[weights[rows] @ (y[rows] == label) for label in labels] for rows in children])


def compute_proportions(y, weights):
    return count_classes(y, weights, [np.arange(len(y))])[0] / weights.sum()


def compute_tsallis_order_half(y, weights):
    return 2 * (np.sqrt(compute_proportions(y, weights)).sum() - 1)


def compute_renyi_order_three(y, weights):
    return -np.log2(sum(compute_proportions(y, weights) ** 3)) / 2


def compute_error_rate(y, weights):
    return 1 - compute_proportions(y, weights).max()


def compute_twoing(y, weights, children, table):
    """Return half the best Gini gain over all partitions of the classes into two superclasses."""
    labels = np.unique(y[np.concatenate(children)])
    gains = [
        make_decrease_formula(oracle.compute_gini)(np.isin(y, superclass), weights, children, table)
        for size in range(1, len(labels))
        for superclass in combinations(labels, size)
    ]
    return max(gains, default=0) / 2


def maximize_over_classes(measure):
    """Make a criterion from a function of each child's positive and negative weight."""

    def compute_score(y, weights, children, table):
        counts = count_classes(y, weights, children)
        if counts.shape[1] == 1:
            return -np.inf
        positive_counts = counts.T[-1:] if table.schema.target.width == 2 else counts.T
        sizes = counts.sum(axis=1)
        return max(measure(positives, sizes - positives) for positives in positive_counts)

    return compute_score


def compute_true_positive_rate(positives, negatives):
    margins = positives - negatives
    is_labeled_positive = positives > negatives + 1e-9
    if margins[is_labeled_positive].sum() <= max(margins.sum(), 0) + 1e-9:
        return -np.inf
    return positives[is_labeled_positive].sum() / positives.sum()


def compute_youden(positives, negatives):
    return abs(positives[0] / positives.sum() - negatives[0] / negatives.sum())


def compute_hellinger(positives, negatives):
    differences = np.sqrt(positives / positives.sum()) - np.sqrt(negatives / negatives.sum())
    return np.linalg.norm(differences)


def compute_kolmogorov_smirnov(y, weights, children, table):
    counts = count_classes(y, weights, children)
    left_fractions = counts[0] / counts.sum(axis=0)
    return max((abs(a - b) for a, b in combinations(left_fractions, 2)), default=0)


def compute_chi_square(y, weights, children, table):
    observed = count_classes(y, weights, children)
    expected = np.outer(observed.sum(axis=1), observed.sum(axis=0)) / observed.sum()
    return ((observed - expected) ** 2 / expected).sum() / observed.sum()


def compute_pairwise_variance(y, weights, children, table):
    points = np.eye(y.max() + 1)[y] if y.ndim == 1 else y
    left, right = children
    distances = ((points[left, None] - points[right]) ** 2).sum(axis=2)
    total_weight = weights[left].sum() + weights[right].sum()
    return weights[left] @ distances @ weights[right] / total_weight**2


DEFINITIONS = [
    ({"name": "tsallis", "q": 0.5}, make_decrease_formula(compute_tsallis_order_half)),
    ({"name": "renyi", "alpha": 3}, make_decrease_formula(compute_renyi_order_three)),
    ("misclassification", make_decrease_formula(compute_error_rate)),
    ("twoing", compute_twoing),
    ("true_positive_rate", maximize_over_classes(compute_true_positive_rate)),
    ("youden", maximize_over_classes(compute_youden)),
    ("hellinger", maximize_over_classes(compute_hellinger)),
    ("kolmogorov_smirnov", compute_kolmogorov_smirnov),
    ("chi_square", compute_chi_square),
    ("pairwise_variance", compute_pairwise_variance),
]


@pytest.mark.parametrize(
    ("criterion", "formula"), DEFINITIONS, ids=[str(criterion) for criterion, _ in DEFINITIONS]
)
@pytest.mark.parametrize("seed", [3, 4, 5])
def test_criterion_on_random_table_picks_best_split_by_definition(criterion, formula, seed):
    X, y, weights = make_random_table(seed, "classification", rows=22)
    table, tree = fit_tree(X, y, weights=weights, criterion=criterion, stopping={"min_gain": False})
    assert_greedy(table, tree, formula)


@pytest.mark.parametrize(
    ("table_name", "expected"),
    [
        ("loans", {"empleo": 0.6282, "historial": 0.2781, "ingresos": 0.1282}),
        ("weather", {"outlook": 0.1564, "humidity": 0.1518, "windy": 0.0488}),
    ],
)
def test_gain_ratio_matches_textbook_values(table_name, expected):
    X, y = dtframe.load_table(table_name)
    assert compute_root_scores(X[list(expected)], y) == pytest.approx(expected, abs=5e-5)


def test_gain_ratio_with_missing_values_counts_them_as_a_branch():
    """Quinlan's weather table with one outlook missing: gain 0.199, split information 1.809."""
    X, y = dtframe.load_table("weather")
    X = X[["outlook"]].astype(object)
    X.loc[X.index[X["outlook"] == "overcast"][0], "outlook"] = None
    scores = compute_root_scores(X, y, missing="fractional")
    assert scores["outlook"] == pytest.approx(0.199 / 1.809, abs=2e-4)


@pytest.mark.parametrize("splitter", ["multiway", "subset", "one_vs_rest"])
@pytest.mark.parametrize("column_names", [["id", "binary"], ["binary", "id"]])
@pytest.mark.parametrize(("row_count", "flipped_count"), [(4, 0), (10, 0), (60, 0), (60, 4)])
def test_gain_ratio_with_id_column_prefers_binary_column(
    splitter, column_names, row_count, flipped_count
):
    y = np.arange(row_count) % 2
    binary = np.where(y ^ (np.arange(row_count) < flipped_count), "yes", "no")
    X = pd.DataFrame({"id": [f"row {index}" for index in range(row_count)], "binary": binary})
    _, tree = fit_tree(X[column_names], y, criterion="gain_ratio", splitter=splitter)
    assert column_names[get_root_column(tree)] == "binary"


def test_gain_ratio_by_default_excludes_columns_below_mean_gain():
    y = np.repeat([0, 1], 20)
    X = pd.DataFrame({"unbalanced": np.arange(40) < 4, "balanced": np.roll(y, 5) == 1})
    scores = compute_root_scores(X, y)
    assert scores["unbalanced"] > scores["balanced"]
    _, default_tree = fit_tree(X, y, criterion="gain_ratio")
    assert get_root_column(default_tree) == 1
    _, unrestricted_tree = fit_tree(X, y, criterion="gain_ratio", selector="best")
    assert get_root_column(unrestricted_tree) == 0


@pytest.mark.parametrize(
    ("child_counts", "expected"), [([[2, 8], [5, 3]], 8 / 11), ([[2, 6], [8, 2]], 0.75)]
)
def test_true_positive_rate_matches_worked_example(child_counts, expected):
    tree = grow_from_counts(child_counts, criterion="true_positive_rate")
    assert tree.gain[0] == pytest.approx(expected)


def test_pairwise_variance_matches_worked_example():
    X = np.repeat([[0], [1]], [4, 6], axis=0)
    y = [70, 80, 90, 100, 10, 15, 20, 10, 25, 10]
    _, tree = fit_tree(X, y, "regression", criterion="pairwise_variance")
    assert tree.gain[0] == pytest.approx(1214)


@pytest.mark.parametrize(
    ("criterion", "special_case", "factor"),
    [
        ({"name": "tsallis", "q": 2}, "gini", 1),
        ({"name": "tsallis", "q": 1}, "entropy", np.log(2)),
        ({"name": "tsallis", "q": 1 + 1e-12}, "entropy", np.log(2)),
        ({"name": "renyi", "alpha": 1}, "entropy", 1),
        ({"name": "renyi", "alpha": 1 - 1e-12}, "entropy", 1),
    ],
)
def test_entropy_family_at_special_order_equals_its_special_case(criterion, special_case, factor):
    X, y = dtframe.load_table("iris")
    _, tree = fit_tree(X, y, criterion=criterion)
    _, expected = fit_tree(X, y, criterion=special_case)
    assert list_splits(tree) == list_splits(expected)
    assert tree.gain == pytest.approx(factor * expected.gain, rel=1e-9)


def test_renyi_with_large_order_equals_min_entropy():
    tree = grow_from_counts([[8, 2], [3, 5]], criterion={"name": "renyi", "alpha": 1e6})
    expected = (10 * np.log2(0.8) + 8 * np.log2(5 / 8)) / 18 - np.log2(11 / 18)
    assert tree.gain[0] == pytest.approx(expected, abs=1e-5)


def test_chi_square_matches_scipy():
    X, y = dtframe.load_table("weather")
    expected = chi2_contingency(pd.crosstab(X["outlook"], y), correction=False).statistic
    assert compute_root_scores(X, y, criterion="chi_square")["outlook"] == pytest.approx(expected)


def test_kolmogorov_smirnov_matches_scipy():
    rng = np.random.default_rng(0)
    negatives = rng.normal(size=30)
    positives = rng.normal(1, size=50)
    X = np.append(negatives, positives)[:, None]
    _, tree = fit_tree(X, np.repeat([0, 1], [30, 50]), criterion="kolmogorov_smirnov")
    assert tree.gain[0] == pytest.approx(ks_2samp(negatives, positives).statistic)


@pytest.mark.parametrize("criterion", ["misclassification", "true_positive_rate"])
def test_criterion_with_all_candidates_tied_does_not_split(criterion):
    _, tree = fit_tree(np.arange(300.0)[:, None], np.arange(300) % 10 == 5, criterion=criterion)
    assert len(tree) == 1


@pytest.mark.parametrize("criterion", ["youden", "hellinger"])
def test_distance_criterion_without_positive_rows_makes_a_leaf(criterion):
    X, y = dtframe.load_table("iris")
    model = dtframe.TreeClassifier(criterion=criterion, positive=sorted(set(y))[0]).fit(X, y)
    assert model.get_n_leaves() == 2


@pytest.mark.parametrize(
    ("y", "message"), [([1, -2, 3], "never negative.*minimum is -2"), ([0, 0, 0], "always zero")]
)
def test_poisson_with_invalid_target_is_not_applicable(y, message):
    with pytest.raises(dtframe.NotApplicable, match=message):
        dtframe.TreeRegressor(criterion="poisson").fit([[0], [1], [2]], y)


def compute_joint_entropy(*columns):
    probabilities = pd.concat(columns, axis=1).value_counts(normalize=True)
    return -(probabilities * np.log2(probabilities)).sum()


def test_dual_information_distance_scores_match_definition():
    X, y = dtframe.load_table("weather")
    criterion = {"name": "dual_information_distance", "w1": -3, "w2": 1.5}
    ranking = dtframe.rank_splits(X, y, criterion=criterion, splitter="multiway")
    assert len(ranking) == 4
    class_entropy = compute_joint_entropy(y)
    for name, score in zip(ranking.feature, ranking.score, strict=True):
        split_entropy = compute_joint_entropy(X[name])
        class_distance = 2 * compute_joint_entropy(X[name], y) - split_entropy - class_entropy
        assert score == pytest.approx(3 * split_entropy - 1.5 * (class_distance - class_entropy))


def test_random_criterion_is_determined_by_the_seed():
    X, y = dtframe.load_table("iris")

    def fit_structure(seed):
        return list_splits(
            dtframe.TreeClassifier(criterion="random", random_state=seed).fit(X, y).tree_
        )

    assert fit_structure(1) == fit_structure(1) != fit_structure(2)
