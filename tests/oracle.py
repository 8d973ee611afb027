"""A brute-force split search, against which the engine is tested."""

from itertools import combinations, pairwise
from types import SimpleNamespace
from typing import NamedTuple

import numpy as np
import pandas as pd

import dtframe
from dtframe.tabular.frames import make_table


class Candidate(NamedTuple):
    score: float
    column: int
    children: list  # the rows of each child


def fit_tree(X, y, task="classification", weights=None, n_jobs=1, **configs):
    """Return the table and its tree, which is unpruned unless `configs` name a pruner."""
    table = make_table(X, y, task, weights=weights)
    components = dtframe.resolve(task, fallback={"pruner": "none"}, **configs)
    (tree,) = dtframe.Trainer(table, components, n_jobs=n_jobs).fit_models([table.make_sample()])
    return table, tree


def list_splits(tree):
    """Return each node's split condition, in a form that compares with ==."""
    fields = ["column", "child_count", "missing_child", "threshold"]
    return [
        (*record[fields].item(), tree.conditions.get_terms(record).tolist())
        for record in tree.conditions.records
    ]


def make_random_table(seed, task, rows=40, n_classes=None):
    """Return X, y and weights, with ties, categories and missing values that vary with `seed`."""
    rng = np.random.default_rng(seed)
    X = pd.DataFrame(
        {
            "smooth": rng.normal(size=rows),
            "tied": rng.integers(4, size=rows).astype(float),
            "color": rng.choice(list("abcde"), rows),
            "coarse": rng.normal(size=rows).round(1),
            "flag": rng.choice(["no", "yes"], rows),
        }
    )
    signal = X["tied"] + 2 * X["color"].isin(["b", "e"]) + X["smooth"] + rng.normal(size=rows)
    if task == "classification":
        y = pd.qcut(signal, n_classes or 2 + seed % 3, labels=False).to_numpy()
    else:
        y = signal.round(seed % 3).to_numpy()
    missing_fraction = [0, 0.1, 0.3, 0][seed % 4]
    X = X.mask(rng.random(X.shape) < missing_fraction)
    integer_weights = rng.integers(4, size=rows) + (np.arange(rows) < 2)
    float_weights = rng.random(rows) + 0.05
    return X, y, [None, integer_weights, float_weights][seed // 2 % 3]


def compute_gini(y, weights):
    return 1 - sum((weights[y == label].sum() / weights.sum()) ** 2 for label in set(y))


def compute_entropy(y, weights):
    proportions = [weights[y == label].sum() / weights.sum() for label in set(y)]
    return -sum(p * np.log2(p) for p in proportions)


def compute_variance(y, weights):
    if y.ndim == 1:
        return compute_gini(y, weights)
    mean = weights @ y / weights.sum()
    return ((y - mean) ** 2).sum(axis=1) @ weights / weights.sum()


def compute_absolute_error(y, weights):
    return min(abs(y[:, 0] - center) @ weights for center in y[:, 0]) / weights.sum()


def make_decrease_formula(impurity):
    def compute_score(y, weights, children, table):
        rows = np.concatenate(children)
        child_total = sum(
            weights[child].sum() * impurity(y[child], weights[child]) for child in children
        )
        return impurity(y[rows], weights[rows]) - child_total / weights[rows].sum()

    return compute_score


def compute_goodness(y, weights, children, table):
    left, right = children
    left_size = weights[left].sum()
    right_size = weights[right].sum()
    distance = 0
    for label in set(y):
        left_proportion = weights[left] @ (y[left] == label) / left_size
        right_proportion = weights[right] @ (y[right] == label) / right_size
        distance += abs(left_proportion - right_proportion)
    return 2 * left_size * right_size / (left_size + right_size) ** 2 * distance


def compute_positive_correctness(y, weights, children, table):
    best_score = -np.inf
    class_count = table.schema.target.width
    for positive in [1] if class_count == 2 else range(class_count):
        margins = [weights[child] @ np.where(y[child] == positive, 1, -1) for child in children]
        score = sum(margin for margin in margins if margin > 0)
        if score > max(sum(margins), 0) + 1e-9:
            best_score = max(best_score, score)
    return best_score


FORMULAS = {
    "gini": make_decrease_formula(compute_gini),
    "entropy": make_decrease_formula(compute_entropy),
    "variance": make_decrease_formula(compute_variance),
    "absolute_error": make_decrease_formula(compute_absolute_error),
    "goodness": compute_goodness,
    "positive_correctness": compute_positive_correctness,
}


def compute_split_fields(table, weights, children):
    """Return the fields of `split` for one candidate, each computed from its definition."""
    target = table.schema.target
    y = np.eye(target.width)[table.y] if target.classes else table.y
    sizes = np.array([weights[rows].sum() for rows in children])
    counts = np.array([weights[rows] @ y[rows] for rows in children])
    means = counts / sizes[:, None]
    squares = [
        weights[rows] @ (y[rows] - mean) ** 2 for rows, mean in zip(children, means, strict=True)
    ]
    fields = {
        "sizes": sizes,
        "fractions": sizes / sizes.sum(),
        "rows": np.array([float(len(rows)) for rows in children]),
        "means": means,
        "shifts": means - counts.sum(axis=0) / sizes.sum(),
        "variances": np.array(squares) / sizes[:, None],
    }
    if target.classes:
        fields |= {"counts": counts, "proportions": means}
    return {name: value[..., None] for name, value in fields.items()}


def make_component_formula(criterion):
    """Return a formula that calls `criterion` on fields computed without the engine."""

    def compute_score(y, weights, children, table):
        parent_fields = compute_split_fields(table, weights, [np.concatenate(children)])
        parent = SimpleNamespace(**{name: value[0] for name, value in parent_fields.items()})
        parent.size = parent.sizes
        parent.missing = np.zeros(1)
        split = SimpleNamespace(**compute_split_fields(table, weights, children))
        split.target = table.schema.target
        split.parent = parent
        split.n_children = len(children)
        split.positive = split.target.width - 1
        split.positives = slice(1, 2) if split.target.width == 2 else slice(None)
        split.average = lambda values: np.einsum("cm,c...m->...m", split.fractions, values)
        split.decrease = lambda f: (
            f(parent.proportions) - (split.fractions * f(split.proportions.swapaxes(0, 1))).sum(0)
        )
        with np.errstate(all="ignore"):
            if criterion.options.is_impurity:
                return split.decrease(lambda p: criterion(split=p))[0]
            return criterion(split=split)[0]

    return compute_score


def iterate_partitions(table, rows, column, splitter, searches_missing):
    """Yield the children of every split of `rows` on `column`, in the order that breaks ties."""
    x = table.values[rows, column]
    missing_mask = np.isnan(x)
    values = np.unique(x[~missing_mask])
    assigns_missing = searches_missing and missing_mask.any()
    if table.schema.columns[column].kind == "numeric":
        for lower_value, _ in pairwise(values):
            yield [
                rows[x <= lower_value],
                rows[(x > lower_value) | (missing_mask & assigns_missing)],
            ]
            if assigns_missing:
                yield [rows[(x <= lower_value) | missing_mask], rows[x > lower_value]]
        if assigns_missing and len(values):
            yield [rows[~missing_mask], rows[missing_mask]]
        return
    categories = [rows[x == value] for value in values]
    if assigns_missing:
        categories.append(rows[missing_mask])
    if splitter == "multiway":
        if len(categories) > 1:
            yield categories
        return
    size_limit = min(len(categories), 2) if splitter == "one_vs_rest" else len(categories)
    for size in range(1, size_limit):
        for left_indices in combinations(range(len(categories)), size):
            left = [categories[index] for index in left_indices]
            right = [category for i, category in enumerate(categories) if i not in left_indices]
            yield [np.concatenate(left), np.concatenate(right)]


def assert_greedy(table, tree, formula, splitter="subset", min_rows=1, searches_missing=True):
    """Assert that each split is the first best admissible one, and that each leaf has none."""
    sample = table.make_sample()
    weights = table.weights
    row_indices, nodes, _ = tree.visits(table.values, sample.rows)
    rows_by_node = [np.sort(sample.rows[row_indices[nodes == node]]) for node in range(len(tree))]
    for node, rows in enumerate(rows_by_node):
        assert len(rows) == tree.rows[node]
        assert np.isclose(weights[rows].sum(), tree.size[node])
        candidates = []
        for column in range(len(table.schema.columns)):
            for children in iterate_partitions(table, rows, column, splitter, searches_missing):
                if min(map(len, children)) >= min_rows:
                    scored_fraction = weights[np.concatenate(children)].sum() / weights[rows].sum()
                    score = formula(table.y, weights, children, table) * scored_fraction
                    candidates.append(Candidate(score, column, children))
        best_score = max((candidate.score for candidate in candidates), default=-np.inf)
        if best_score == -np.inf or len(np.unique(table.y[rows], axis=0)) == 1:
            assert tree.is_leaf[node]
            continue
        assert not tree.is_leaf[node]
        assert np.isclose(tree.gain[node], best_score, rtol=1e-9, atol=1e-11)

        ties = [candidate for candidate in candidates if candidate.score > best_score - 1e-11]
        column = tree.conditions.records["column"][node]
        assert column == ties[0].column
        scored_rows = set(np.concatenate(ties[0].children))
        partition = {frozenset(rows_by_node[child]) & scored_rows for child in tree.children(node)}
        allowed = [set(map(frozenset, tie.children)) for tie in ties if tie.column == column]
        is_numeric = table.schema.columns[column].kind == "numeric"
        if is_numeric and not np.isnan(table.values[rows, column]).any():
            allowed = allowed[:1]  # the lowest threshold wins
        assert partition in allowed
