"""A dataset with everything that the runs on it share: encoded columns and scoring weights."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from dtframe.data.dataset import Dataset, load
from dtframe.data.source import Source
from dtframe.data.synthetic import generate_table
from dtframe.engine.partition.encoded_columns import EncodedColumns
from dtframe.evaluation.strategies import Fold
from dtframe.tabular.table import Table
from dtframe.tabular.targets import compute_row_weights


@dataclass(frozen=True, eq=False)
class PreparedDataset:
    """A dataset that is ready for any number of runs.

    Scoring weights include sample weights and priors, but not class weights, which only affect
    fitting.
    """

    source: Source
    dataset: Dataset
    encoded_columns: EncodedColumns
    scoring_weights: np.ndarray  # (row,) for `dataset.table`
    test_scoring_weights: np.ndarray | None  # (row,) for `dataset.test`, if there is one

    @classmethod
    def load(cls, source: Source) -> PreparedDataset:
        return cls.from_dataset(source, load(source))

    @classmethod
    def from_dataset(cls, source: Source, dataset: Dataset) -> PreparedDataset:
        table = dataset.table
        scoring_weights = compute_row_weights(
            table.schema.target, table.y, dataset.row_weights, priors=source.priors
        )
        test_table = dataset.test
        test_scoring_weights = None
        if test_table is not None:
            test_scoring_weights = compute_row_weights(
                test_table.schema.target, test_table.y, test_table.weights, priors=source.priors
            )
        return cls(source, dataset, EncodedColumns(table), scoring_weights, test_scoring_weights)

    def regenerate(self, seed: int, test_row_count: int) -> PreparedDataset:
        """Draw a new training table and a new test table from a generated source."""
        table = generate_table(self.source, [seed, 0])
        unweighted_source = replace(self.source, class_weight=None, priors=None)
        test_table = generate_table(unweighted_source, [seed, 1], test_row_count)
        return self.from_dataset(self.source, replace(self.dataset, table=table, test=test_table))

    def restrict_scoring(self, rows: np.ndarray) -> PreparedDataset:
        """Return a copy that scores only `rows`, with priors applied to their labels alone."""
        table = self.dataset.table
        scoring_weights = np.zeros(len(table))
        scoring_weights[rows] = compute_row_weights(
            table.schema.target,
            table.y[rows],
            self.dataset.row_weights[rows],
            priors=self.source.priors,
        )
        return replace(self, scoring_weights=scoring_weights)

    def sort_columns(self) -> None:
        """Sort now, so that the processes that receive this dataset do not each repeat the sort."""
        self.encoded_columns.get_sorted_rows()

    def get_test_data(self, folds: Sequence[Fold]) -> tuple[Table, np.ndarray]:
        """Return the table that the folds' `test_rows` index, and its scoring weights."""
        if folds and folds[0].train_sample is None:
            assert self.dataset.test is not None
            assert self.test_scoring_weights is not None
            return self.dataset.test, self.test_scoring_weights
        return self.dataset.table, self.scoring_weights
