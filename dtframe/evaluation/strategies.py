"""Evaluation strategies: the rows that each model is trained on, and those it is scored on."""

import hashlib
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from dtframe.errors import UserError, make_unknown_name_error
from dtframe.tabular.folds import make_cv_folds, make_holdout_split
from dtframe.tabular.table import Sample
from dtframe.tabular.weights import make_training_sample
lazy from dtframe.data.dataset import Dataset

# The strategies that `evaluation=NAME` selects, and the keys that each accepts.
STRATEGY_KEYS = {
    "cv": ("folds", "repeats", "inner"),
    "holdout": ("fraction", "repeats", "inner"),
    "draws": ("repeats", "test_rows", "inner"),
    "none": (),
}
TEST_FILE_KEYS = ("inner",)
DEFAULT_DRAW_COUNT = 20
MAX_REPEATS = 1000
MAX_TEST_ROWS = 10_000_000
MAX_UINT32 = 2**32 - 1
FOLDS_DIGEST_LENGTH = 16


@dataclass(frozen=True)
class Fold:
    """One division into training rows and test rows."""

    repeat_index: int
    fold_index: int
    train_sample: Sample | None  # None: train on all rows, and test on the dataset's test table
    test_rows: np.ndarray  # (row,) indices into the table, or into the test table
    draw_seed: int | None = None  # generates both tables anew, for `evaluation=draws`


@dataclass(frozen=True)
class EvaluationStrategy:
    """A way to divide a dataset into folds. The fields are the `evaluation.*` config keys."""

    name: str = "cv"  # a key of STRATEGY_KEYS, or "test_file"
    folds: int = 10
    fraction: float = 0.25
    repeats: int = 1
    test_rows: int = 5000
    inner: int = 0  # the number of folds within each fold's training rows, for nested selection

    def __post_init__(self) -> None:
        check_integer("evaluation.folds", self.folds, 2)
        check_integer("evaluation.repeats", self.repeats, 1, MAX_REPEATS)
        check_integer("evaluation.test_rows", self.test_rows, 1, MAX_TEST_ROWS)
        if self.inner != 0:
            check_integer("evaluation.inner", self.inner, 2)
        if not (isinstance(self.fraction, float) and 0 < self.fraction < 1):
            raise UserError(f"evaluation.fraction must be between 0 and 1, not {self.fraction!r}.")

    @classmethod
    def from_config(
        cls, config: Mapping[str, Any] | None, has_test_file: bool
    ) -> EvaluationStrategy:
        """Create the strategy that the `evaluation.*` settings name or imply."""
        if not isinstance(config, Mapping | None):
            names = ", ".join(STRATEGY_KEYS)
            raise UserError(f"evaluation must be one of {names}, not {config!r}.")
        settings = dict(config or {})
        name = settings.pop("name", None)

        if has_test_file and name in (None, "test_file"):
            for key in settings:
                if key not in TEST_FILE_KEYS:
                    raise UserError(
                        f"evaluation.{key} has no effect on the rows of data.test. "
                        "Remove it, or set evaluation=cv to score without that file."
                    )
            return cls("test_file", **settings)

        if not name:
            name = "holdout" if "fraction" in settings else "cv"
        if not isinstance(name, str) or name not in STRATEGY_KEYS:
            raise make_unknown_name_error("evaluation", name, STRATEGY_KEYS)
        valid_keys = STRATEGY_KEYS[name]
        for key in settings:
            if key not in valid_keys:
                raise make_unknown_name_error(f"setting of evaluation={name}", key, valid_keys)
        if name == "draws":
            settings.setdefault("repeats", DEFAULT_DRAW_COUNT)
        return cls(name, **settings)

    def to_config(self) -> dict[str, Any]:
        """Return the settings that apply to this strategy, without `inner` if it is 0."""
        keys = ("name", *STRATEGY_KEYS.get(self.name, TEST_FILE_KEYS))
        return {key: getattr(self, key) for key in keys if getattr(self, key)}

    def make_folds(self, dataset: Dataset, seed: int) -> list[Fold]:
        """Make the folds. They depend only on `dataset` and `seed`, so all variants share them."""
        if self.name == "none":
            return []
        if self.name == "test_file":
            assert dataset.test is not None
            return [Fold(0, 0, train_sample=None, test_rows=dataset.test.make_sample().rows)]
        if self.name == "draws":
            return self._make_draw_folds(dataset, seed)

        # Repeating a deterministic division would overstate the evidence.
        is_deterministic = self._uses_predefined_folds(dataset) or dataset.table.time is not None
        repeat_count = 1 if is_deterministic else self.repeats
        folds = []
        for repeat_index in range(repeat_count):
            folds += self._make_repeat_folds(dataset, seed, repeat_index)
        return folds

    def describe(self, dataset: Dataset, folds: Sequence[Fold]) -> str:
        """Describe `folds` in words. A small table may have fewer folds than were requested."""
        if self.name == "none":
            return "no evaluation"
        if self.name == "test_file":
            return f"the {len(folds[0].test_rows):,} rows of the test file"
        if self.name == "draws":
            return f"{self.repeats:,} fresh draws with {self.test_rows:,} test rows"
        fold_count = folds[-1].fold_index + 1
        if self._uses_predefined_folds(dataset):
            return f"the {fold_count} given folds"

        if self.name == "holdout":
            description = f"{len(folds[0].test_rows):,} held-out rows"
        else:
            description = f"{fold_count}-fold cross-validation"
        if dataset.table.time is not None:
            description += " in time order"
        elif dataset.table.groups is not None:
            description += " by group"
        repeat_count = folds[-1].repeat_index + 1
        if repeat_count > 1:
            description += f", {repeat_count} times"
        return description

    def _uses_predefined_folds(self, dataset: Dataset) -> bool:
        return self.name == "cv" and dataset.folds is not None

    def _make_draw_folds(self, dataset: Dataset, seed: int) -> list[Fold]:
        if not dataset.is_generated:
            raise UserError(
                "evaluation=draws needs a generated table, such as data=waveform, but "
                f"{dataset.name} is read from a file. Set evaluation=cv."
            )
        test_rows = np.arange(self.test_rows)
        draw_seeds = np.random.SeedSequence(seed).generate_state(self.repeats).tolist()
        return [
            Fold(repeat_index, 0, train_sample=None, test_rows=test_rows, draw_seed=draw_seed)
            for repeat_index, draw_seed in enumerate(draw_seeds)
        ]

    def _make_repeat_folds(self, dataset: Dataset, seed: int, repeat_index: int) -> list[Fold]:
        if repeat_index > 0:
            seed = int(np.random.SeedSequence([seed, repeat_index]).generate_state(1)[0])
        folds = []
        for fold_index, (train, test) in enumerate(self._split_rows(dataset, seed)):
            train_sample = make_training_sample(dataset.table, train.rows)
            folds.append(Fold(repeat_index, fold_index, train_sample, test.rows))
        if not folds or not all(fold.train_sample and len(fold.test_rows) for fold in folds):
            raise UserError(
                f"{dataset.name} has too few rows, groups, times or folds to divide into training "
                "and test rows. Set evaluation=none to fit without testing."
            )
        return folds

    def _split_rows(self, dataset: Dataset, seed: int) -> Sequence[tuple[Sample, Sample]]:
        """Return the training sample and the test sample of each fold of one repeat."""
        # A row whose class weight is 0 does not affect the fit, but is still scored.
        rows = np.flatnonzero(dataset.row_weights > 0)
        sample = Sample(rows, dataset.row_weights[rows])
        if self.name == "holdout":
            return [make_holdout_split(dataset.table, sample, self.fraction, seed)]
        if dataset.folds is None:
            return make_cv_folds(dataset.table, sample, self.folds, seed)
        fold_ids = dataset.folds[rows]
        return [
            (sample[fold_ids != fold_id], sample[fold_ids == fold_id])
            for fold_id in np.unique(fold_ids)
        ]


def get_training_samples(folds: Sequence[Fold]) -> list[Sample]:
    """Return the training sample of each fold that does not train on all rows."""
    return [fold.train_sample for fold in folds if fold.train_sample is not None]


def hash_folds(folds: Sequence[Fold]) -> str:
    """Hash the folds' rows. Logged runs store this digest, so its definition must not change."""
    digest = hashlib.sha256()
    for fold in folds:
        if fold.train_sample:
            train_ids = fold.train_sample.rows
        elif fold.draw_seed is not None:
            train_ids = np.array([fold.draw_seed])
        else:
            train_ids = np.array([])
        lengths = [len(train_ids), len(fold.test_rows)]
        for integers in (lengths, train_ids, fold.test_rows):
            digest.update(np.asarray(integers, "<i8").tobytes())
    return digest.hexdigest()[:FOLDS_DIGEST_LENGTH]


def check_integer(key: str, value: Any, min_value: int, max_value: int = MAX_UINT32) -> None:
    """Raise a UserError that names `key` unless `value` is an int within the bounds."""
    if type(value) is not int or value < min_value:
        raise UserError(f"{key} must be an integer of at least {min_value}, not {value!r}.")
    if value > max_value:
        raise UserError(f"{key} must be an integer from {min_value} to {max_value:,}, not {value}.")
