"""The verdict's false positive rate: how often it names a winner among equally good variants.

    python benchmarks/false_verdicts.py [--trials 1000] [CASE ...]

Each trial draws new tables. A table has several equally informative blocks of three columns, and
each variant may split on one block only, so by symmetry none is better. In `noise`, no column is
informative, and gini is compared with entropy. `four_on_ten_scores` draws the scores themselves,
which allows many more trials.
"""

import argparse

import numpy as np
import pandas as pd

import dtframe

ROW_COUNT = 200
COLUMNS_PER_BLOCK = 3


@dtframe.selector
def one_block(columns, block: int = 0):
    """Select the best column of one block."""
    block_mask = columns.column_indices // COLUMNS_PER_BLOCK == block
    return columns.select_best(columns.find_best_splits(block_mask).scores)


def draw_table(rng, block_count, signal=0.8):
    y = rng.integers(2, size=ROW_COUNT)
    noise = rng.standard_normal((ROW_COUNT, block_count * COLUMNS_PER_BLOCK))
    return pd.DataFrame(noise + signal * y[:, None]), y


def make_block_trial(variant_count, table_count=1, pruner="none", **settings):
    variants = {
        f"block {index}": {"selector": {"name": one_block, "block": index}}
        for index in range(variant_count)
    }

    def run_trial(rng):
        tables = {f"table {index}": draw_table(rng, variant_count) for index in range(table_count)}
        return dtframe.compare(tables, variants=variants, pruner=pruner, **settings)

    return run_trial


def run_noise_trial(rng):
    X, y = draw_table(rng, 2, signal=0)
    return dtframe.compare(X, y, criterion=["gini", "entropy"], pruner="none")


def run_random_score_trial(rng):
    return dtframe.compare_scores(pd.DataFrame(rng.random((10, 4))))


CASES = {
    "two": make_block_trial(2),
    "two_pruned": make_block_trial(2, pruner="cost_complexity"),
    "two_repeated": make_block_trial(2, repeats=10),
    "five": make_block_trial(5),
    "noise": run_noise_trial,
    "two_on_ten_tables": make_block_trial(2, table_count=10, max_depth=3, folds=5),
    "four_on_ten_tables": make_block_trial(4, table_count=10, max_depth=3, folds=5),
    "four_on_ten_scores": run_random_score_trial,
}


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("cases", nargs="*", default=list(CASES))
    parser.add_argument("--trials", type=int, default=1000)
    arguments = parser.parse_args()
    trial_count = arguments.trials
    for name in arguments.cases:
        rng = np.random.default_rng(list(CASES).index(name))
        rate = np.mean([" beats " in CASES[name](rng).verdict for _ in range(trial_count)])
        standard_error = np.sqrt(rate * (1 - rate) / trial_count)
        print(f"{name:<20}{rate:6.1%} ± {standard_error:.1%} of {trial_count} trials", flush=True)


if __name__ == "__main__":
    main()
