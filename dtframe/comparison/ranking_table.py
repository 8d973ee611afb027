"""The result of a comparison on one metric, from which tables, plots and reports are made."""

from dataclasses import dataclass, field
from typing import Any

from dtframe.comparison.paired_results import VariantResults
from dtframe.comparison.rank_tests import FriedmanTest

# One line of `comparison.csv` or `pairs.csv`, by column name. A missing value is NaN or absent.
type Row = dict[str, Any]


@dataclass
class RankingTable:
    """Variants ranked by `metric`, on one table or on several."""

    metric: str
    alpha: float
    scope: str  # the table's name, or "N tables"
    evaluation_description: str  # such as "10-fold cross-validation"
    rows: list[Row]  # best first; variants that could not be paired come last, without "rank"
    verdict: str = ""
    notes: list[str] = field(default_factory=list)
    pairs: list[Row] = field(default_factory=list)  # one row per test of two variants

    # On one table:
    variants: dict[str, VariantResults] = field(default_factory=dict)  # those that were paired
    size_clause: str = ""  # the part of `verdict` that compares leaf counts
    rope: float = 0.0
    nested_score: float | None = None  # of selecting a variant within each fold

    # On several tables:
    table_rankings: list[RankingTable] = field(default_factory=list)
    friedman_test: FriedmanTest | None = None

    @property
    def title(self) -> str:
        title = f"{self.metric} on {self.scope}"
        if self.evaluation_description:
            title += f", by {self.evaluation_description}"
        return title

    @property
    def ranked_rows(self) -> list[Row]:
        return [row for row in self.rows if "rank" in row]

    def add_pair(self, better_index: int, worse_index: int, statistics: Row) -> None:
        """Record the test of two rows. A test against the leader is also stored in its row."""
        row = self.rows[worse_index]
        names = {"variant": row["variant"], "against": self.rows[better_index]["variant"]}
        self.pairs.append(names | statistics)
        if better_index == 0:
            row.update(statistics)
