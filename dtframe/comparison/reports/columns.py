"""The columns that a ranking shows, with their numbers formatted as text."""

from collections.abc import Callable, Sequence
from dataclasses import replace

import numpy as np

from dtframe.comparison.ranking_table import RankingTable, Row
from dtframe.comparison.reports.text_tables import TextTable
from dtframe.comparison.settings import is_unitless
from dtframe.comparison.verdict import format_p_value, format_score

HEADINGS = {"n_leaves": "leaves", "mean_path_length": "path", "fit_seconds": "fit (s)"}
FIXED_DECIMALS = {"n_leaves": 1, "depth": 1, "mean_path_length": 2, "mean_rank": 2}
UNITLESS_MAGNITUDE = 0.1  # gives three decimals
MIN_SECONDS_MAGNITUDE = 0.01
# The keys of a row that get no column of their own: they are part of one, or only in the CSV file.
NON_METRIC_KEYS = {
    *("rank", "variant", "run_id", "sd", "behind"),
    *("difference", "low", "high", "t", "p", "p_holm", "p_equivalent"),
    *("wins", "ties", "losses", "wilcoxon"),
}


def make_text_tables(ranking: RankingTable) -> list[TextTable]:
    tables = []
    if ranking.rows:
        tables.append(make_ranking_table(ranking))
    if ranking.table_rankings:
        tables.append(make_score_matrix(ranking))
    return tables


def make_ranking_table(ranking: RankingTable, name_heading: str = "variant") -> TextTable:
    """Return a row per variant. Columns without any value are omitted."""
    rows = ranking.rows
    magnitude = UNITLESS_MAGNITUDE if is_unitless(ranking.metric) else rows[0][ranking.metric]

    def format_cells(required_key: str, format_row: Callable[[Row], str]) -> list[str]:
        return [
            format_row(row) if np.isfinite(row.get(required_key, np.nan)) else "" for row in rows
        ]

    def format_difference(row: Row) -> str:
        difference, lower_bound, upper_bound = (
            format_score(row[key], magnitude, has_sign=True)
            for key in ("difference", "low", "high")
        )
        return f"{difference} [{lower_bound}, {upper_bound}]"

    metric_columns = {
        key: _format_values(key, [row.get(key, np.nan) for row in rows])
        for key in dict.fromkeys(key for row in rows for key in row)
        if key not in NON_METRIC_KEYS
    }
    scores = metric_columns.pop(ranking.metric)
    deviations = format_cells("sd", lambda row: f" ± {format_score(row['sd'], magnitude)}")
    p_heading = "p (Wilcoxon, Holm)" if ranking.table_rankings else "p (Holm)"
    columns = {
        "#": format_cells("rank", "{rank}".format_map),
        name_heading: [row["variant"] for row in rows],
        "mean rank": metric_columns.pop("mean_rank", []),
        ranking.metric: [score + sd for score, sd in zip(scores, deviations, strict=True)],
        f"gap to #1 [{100 * (1 - ranking.alpha):g}%]": format_cells(
            "difference", format_difference
        ),
        "W-T-L vs #1": format_cells("wins", "{wins}-{ties}-{losses}".format_map),
        p_heading: format_cells("p", lambda row: format_p_value(row["p_holm"])),
        "P(equiv)": format_cells("p_equivalent", "{p_equivalent:.2f}".format_map),
    }
    columns |= {HEADINGS.get(key, key): cells for key, cells in metric_columns.items()}
    return TextTable(
        ranking.title,
        {heading: cells for heading, cells in columns.items() if any(cells) or heading == "#"},
    )


def make_score_matrix(ranking: RankingTable) -> TextTable:
    """Return each variant's score on each table, with the longer of the two lists as the rows."""
    table_rankings = ranking.table_rankings
    all_rows = (row for part in (ranking, *table_rankings) for row in part.rows)
    variant_names = list(dict.fromkeys(row["variant"] for row in all_rows))
    table_names = [table.scope for table in table_rankings]
    if len(variant_names) == 1:
        rows = [
            table.rows[0] | {"variant": table.scope, "rank": np.nan} for table in table_rankings
        ]
        return make_ranking_table(replace(ranking, rows=rows), name_heading="table")

    cells_by_table = []
    for table in table_rankings:
        scores = {row["variant"]: row[ranking.metric] for row in table.rows}
        values = [scores.get(name, np.nan) for name in variant_names]
        cells_by_table.append(_format_values(ranking.metric, values))
    if len(variant_names) > len(table_names):
        name_heading = "variant"
        row_names = variant_names
        score_columns = zip(table_names, cells_by_table, strict=True)
    else:
        name_heading = "table"
        row_names = table_names
        cells_by_variant = map(list, zip(*cells_by_table, strict=True))
        score_columns = zip(variant_names, cells_by_variant, strict=True)
    columns = {"": [""] * len(row_names), name_heading: row_names}
    for heading, cells in score_columns:
        # The space keeps a user's name "table" or "variant" from replacing the label column.
        columns[f"{heading} " if heading == name_heading else heading] = cells
    return TextTable(f"{ranking.metric}, table by table", columns)


def _format_values(metric: str, values: Sequence[float]) -> list[str]:
    """Format a column of numbers with equal decimals."""
    if metric in FIXED_DECIMALS:
        decimals = FIXED_DECIMALS[metric]
        return [f"{value:,.{decimals}f}" if np.isfinite(value) else "" for value in values]
    if is_unitless(metric):
        magnitude = UNITLESS_MAGNITUDE
    else:
        magnitude = float(np.median([abs(value) for value in values if np.isfinite(value)] or [0]))
    if metric == "fit_seconds":
        magnitude = max(magnitude, MIN_SECONDS_MAGNITUDE)
    return [format_score(value, magnitude) for value in values]
