"""A ranking as plain text."""

import textwrap
from collections.abc import Iterable

from dtframe.comparison.ranking_table import RankingTable
from dtframe.comparison.reports.columns import make_text_tables
from dtframe.comparison.verdict import join_names
from dtframe.data.summary import escape_terminal_text

MAX_PROSE_WIDTH = 120


def format_ranking(ranking: RankingTable, width: int, max_rows: int) -> str:
    paragraphs = [
        f"{escape_terminal_text(table.title)}\n{table.to_text(width, max_rows)}"
        for table in make_text_tables(ranking)
    ]
    paragraphs.append(_wrap_lines(_summarize_tables(ranking, max_rows), width))
    paragraphs.append(_wrap_lines(ranking.notes, width))
    paragraphs.append(f"Verdict: {escape_terminal_text(ranking.verdict)}")
    return "\n\n".join(filter(None, paragraphs))


def _summarize_tables(ranking: RankingTable, max_rows: int) -> list[str]:
    """Return the verdict of each table with a significant difference, and a line for the rest."""
    lines = []
    undecided_names = []
    for table in ranking.table_rankings:
        if any(row.get("behind") for row in table.rows):
            lines.append(f"{table.scope}: {table.verdict.replace(table.size_clause, '')}")
        elif table.pairs:
            undecided_names.append(table.scope)
    del lines[max_rows:]
    if undecided_names:
        names = join_names(undecided_names)
        lines.append(f"{names}: no variant differs significantly from the table's best.")
    return lines


def _wrap_lines(lines: Iterable[str], width: int) -> str:
    wrapper = textwrap.TextWrapper(min(width, MAX_PROSE_WIDTH), subsequent_indent="  ")
    return "\n".join(wrapper.fill(escape_terminal_text(line)) for line in lines)
