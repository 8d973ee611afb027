"""Listing the candidates of any splitter, and applying any stopping rule to given splits."""

import numpy as np
import pandas as pd
import pytest

import dtframe
from dtframe.tabular.frames import make_table


def make_constraints(X, y, **configs):
    table = make_table(X, y, task="classification")
    trainer = dtframe.Trainer(table, dtframe.resolve("classification", **configs))
    return dtframe.SplitConstraints(trainer, table.make_sample())


def make_numeric_constraints(row_count=20, **configs):
    X = pd.DataFrame({"x": np.arange(row_count, dtype=float)})
    return make_constraints(X, np.arange(row_count) // 5 % 2, **configs)


def test_list_candidates_threshold_splitter_lists_every_midpoint_of_each_impure_node():
    constraints = make_numeric_constraints()
    sample = constraints.sample
    listed = constraints.list_candidates([sample[3:7], sample[:5], sample[8:20:4]], 1, {0: 10})
    assert listed.is_complete
    assert listed.node_indices.tolist() == [0, 0, 0, 2, 2]
    assert listed.conditions.records["threshold"].tolist() == [3.5, 4.5, 5.5, 10, 14]


def test_list_candidates_missing_values_lists_both_directions():
    X = pd.DataFrame({"x": [1, 2, 3, np.nan]})
    constraints = make_constraints(X, [0, 1, 0, 1])
    records = constraints.list_candidates([constraints.sample], 0, {0: 3}).conditions.records
    expected = [(1.5, 0), (2.5, 0), (1.5, 1), (2.5, 1), (np.inf, 1)]
    assert records[["threshold", "missing_child"]].tolist() == expected


def test_list_candidates_above_max_count_keeps_quantiles():
    constraints = make_numeric_constraints(100)
    listed = constraints.list_candidates([constraints.sample], 0, {0: 3})
    assert not listed.is_complete
    assert listed.conditions.records["threshold"].tolist() == [24.5, 49.5, 74.5]
    assert constraints.count_candidates(0) == 99


@pytest.mark.parametrize(
    "splitter, expected_count",
    [("subset", 15), ("one_vs_rest", 5), ("multiway", 1), ("random_subset", 1)],
)
def test_list_candidates_category_splitter_lists_its_own_family(splitter, expected_count):
    X = pd.DataFrame({"c": list("abcde") * 4})
    constraints = make_constraints(X, np.arange(20) % 3 == 0, splitter=splitter)
    listed = constraints.list_candidates([constraints.sample], 0, {0: 100})
    assert len(listed.conditions) == expected_count


def test_find_refused_rule_on_best_sees_candidate_count_and_gain():
    seen = []

    @dtframe.stopping_rule
    def record_best(best):
        seen.append(best)
        return best.gain < 0.1

    constraints = make_numeric_constraints(stopping={record_best: True, "min_samples_leaf": 2})
    thresholds = np.array([0.5, 4.5, 9.5, 100])
    conditions = dtframe.SplitConditions.from_arrays(
        dtframe.THRESHOLD_SPLIT, np.zeros(4, int), threshold=thresholds
    )
    refused = constraints.find_refused(constraints.sample, 0, conditions)
    assert refused.tolist() == [True, False, True, True]
    assert seen[-1].gain == pytest.approx([1 / 6, 0])
    assert seen[-1].tried.tolist() == [17, 17]


def test_limits_relative_and_absolute_rule_keeps_stricter_value():
    stopping = {"min_samples_fraction_leaf": 0.2, "min_samples_leaf": 2, "min_gain": 0.1}
    constraints = make_numeric_constraints(stopping=stopping)
    assert constraints.limits == {"min_samples_leaf": 4}
    assert [rule.name for rule in constraints.get_other_rules(["min_samples_leaf"])] == ["min_gain"]


def test_candidate_families_unknown_name_from_function_raises():
    @dtframe.splitter(kinds=["numeric"], candidates=lambda: "cuts")
    def misdeclared(segments):
        raise AssertionError

    with pytest.raises(dtframe.PluginError, match="got 'cuts'"):
        _ = make_numeric_constraints(splitter=misdeclared).candidate_families
