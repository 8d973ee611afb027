"""Results grouped by table, variant and folds. Only results with equal folds are paired."""

from collections.abc import Callable, Hashable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field

import numpy as np

from dtframe.comparison.metric_values import (
    compute_finite_mean,
    compute_pseudo_values,
    get_fold_values,
    get_metric_value,
)
from dtframe.comparison.naming import group_by, name_tables, name_variants
from dtframe.evaluation.result import EvaluationResult


@dataclass
class VariantResults:
    """One variant's results on one table."""

    # The key identifies a partition of the table into folds. Results under one key differ in seed.
    results_by_folds: dict[str, list[EvaluationResult]] = field(default_factory=dict)

    @property
    def first_result(self) -> EvaluationResult:
        return next(iter(self.results_by_folds.values()))[0]

    @property
    def test_train_ratio(self) -> float:
        """Test rows over training rows; 0 if folds are independent draws."""
        ratios = [
            result.fold_metrics["n_test"].sum() / result.fold_metrics["n_train"].sum()
            for result, *_ in self.results_by_folds.values()
            if result.fold_metrics and result.params.get("evaluation") != "draws"
        ]
        return max(ratios, default=0)

    def select_folds(self, fold_keys: Iterable[str]) -> VariantResults:
        return VariantResults({key: self.results_by_folds[key] for key in fold_keys})

    def compute_mean(self, metric: str) -> float:
        return compute_finite_mean(
            get_metric_value(result, metric)
            for results in self.results_by_folds.values()
            for result in results
        )

    def get_fold_values(self, metric: str) -> np.ndarray:
        """Return `metric` in each fold of each partition; NaN where it is undefined."""
        return self._concatenate_folds(get_fold_values, metric)

    def compute_pseudo_values(self, metric: str) -> np.ndarray:
        """Return the values to test, fold by fold."""
        return self._concatenate_folds(compute_pseudo_values, metric)

    def _concatenate_folds(
        self, get_values: Callable[[EvaluationResult, str], np.ndarray], metric: str
    ) -> np.ndarray:
        seed_means = [
            np.mean([get_values(result, metric) for result in results], axis=0)
            for results in self.results_by_folds.values()
        ]
        return np.concatenate(seed_means)


@dataclass(frozen=True)
class PairedResults:
    """The results of all variants on one table."""

    table_name: str
    source: Hashable  # equal for versions of one table, which are not independent samples
    variants: dict[str, VariantResults]
    outdated_count: int  # results dropped for a newer one with equal parameters but other code


def pair_results(results: Sequence[EvaluationResult]) -> list[PairedResults]:
    """Group `results` by table. Of duplicates the first is kept, so pass the newest first."""
    named_results = zip(name_variants(results), results, strict=True)
    groups = list(group_by(named_results, lambda item: _get_table_key(item[1])).values())
    table_names = name_tables([group[0][1] for group in groups])
    return list(map(_pair_table_results, table_names, groups, strict=True))


def _pair_table_results(
    table_name: str, named_results: list[tuple[str, EvaluationResult]]
) -> PairedResults:
    variants: dict[str, VariantResults] = {}
    outdated_count = 0
    for variant_name, result in named_results:
        variant = variants.setdefault(variant_name, VariantResults())
        kept_results = variant.results_by_folds.setdefault(_get_folds_key(result), [])
        seed = result.params.get("seed")
        duplicate = next(
            (other for other in kept_results if other.params.get("seed") == seed), None
        )
        if duplicate is None:
            kept_results.append(result)
        elif duplicate.fingerprint != result.fingerprint and duplicate.params == result.params:
            outdated_count += 1
    params = named_results[0][1].params
    source = (params.get("data.path", params.get("data")), params.get("data.target"))
    return PairedResults(table_name, source, variants, outdated_count)


def _get_table_key(result: EvaluationResult) -> str | None:
    return result.data_digest or result.params.get("data")


def _get_folds_key(result: EvaluationResult) -> str:
    """A run that dtframe did not log has unknown folds, so it gets a key of its own."""
    if result.variant is None:
        return result.run_id
    return result.folds_digest or ""


def find_complete_block[Key](
    keys_by_variant: Mapping[str, Iterable[Key]],
) -> tuple[list[str], list[Key]]:
    """Return the variants and keys of the largest block in which each variant has every key.

    A key is a table or a partition into folds. Blocks of several variants are preferred.
    """
    key_sets = {variant: frozenset(keys) for variant, keys in keys_by_variant.items()}
    variants_by_key: dict[Key, set[str]] = {}
    for variant, keys in keys_by_variant.items():
        for key in keys:
            variants_by_key.setdefault(key, set()).add(variant)
    candidate_key_sets = list(key_sets.values())
    for variants in dict.fromkeys(map(frozenset, variants_by_key.values())):
        candidate_key_sets.append(frozenset.intersection(*map(key_sets.__getitem__, variants)))
    blocks = {
        key_set: set.intersection(*map(variants_by_key.__getitem__, key_set))
        for key_set in dict.fromkeys(candidate_key_sets)
        if key_set
    }

    def get_block_priority(key_set: frozenset[Key]) -> tuple[bool, int, int]:
        variant_count = len(blocks[key_set])
        return variant_count > 1, variant_count * len(key_set), variant_count

    best_keys = max(blocks, key=get_block_priority)
    best_variants = [variant for variant in keys_by_variant if variant in blocks[best_keys]]
    return best_variants, [key for key in variants_by_key if key in best_keys]
