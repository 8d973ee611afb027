"""The result of a comparison, and its output formats."""

import os
from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path

lazy import pandas as pd
lazy from matplotlib.axes import Axes

from dtframe.comparison.ranking_table import RankingTable, Row
from dtframe.comparison.reports import html
from dtframe.comparison.reports.columns import make_text_tables
from dtframe.comparison.reports.plot_data import prepare_plots
from dtframe.comparison.reports.terminal import format_ranking
from dtframe.comparison.reports.text_tables import escape_markdown
from dtframe.errors import UserError, make_unknown_name_error
from dtframe.files import write_atomically
from dtframe.plotting.background import submit_plots
lazy from dtframe.io.csv_output import format_csv_rows

REPORT_FILE_NAME = "report.html"
DEFAULT_WIDTH = 150
DEFAULT_MAX_ROWS = 40


@dataclass(frozen=True, repr=False)
class Comparison:
    """The result of `compare` or `compare_scores`.

    It prints as the ranked table with its verdict, and shows in a notebook as the HTML report.

    Attributes
    ----------
    rankings : sequence of RankingTable
        One ranking per metric. Classification and regression tables are ranked separately.
    """

    rankings: Sequence[RankingTable]
    load_diagram: html.DiagramLoader = lambda result: None
    _plot_cache: dict[int, dict[str, str]] = field(default_factory=dict, init=False)

    @property
    def verdict(self) -> str:
        """The sentence that says which variants differ significantly."""
        return " ".join(ranking.verdict for ranking in self.rankings)

    @property
    def table(self) -> pd.DataFrame:
        """A DataFrame with one row per variant, best first."""
        return pd.DataFrame(self._get_variant_rows())

    @property
    def pairs(self) -> pd.DataFrame:
        """A DataFrame with one row per test of a variant against a better-ranked one."""
        return pd.DataFrame(self._get_pair_rows())

    @property
    def nested_score(self) -> float | None:
        """The expected score of selecting among the variants. It needs one table and `inner`."""
        return self.rankings[0].nested_score

    def to_text(self, width: int = DEFAULT_WIDTH, max_rows: int = DEFAULT_MAX_ROWS) -> str:
        """Format the tables, notes and verdict for a terminal.

        Parameters
        ----------
        width : int, default=150
            The line width. Columns beyond it continue below.
        max_rows : int, default=40
            The maximum number of rows in each table.

        Returns
        -------
        str
        """
        return "\n\n".join(format_ranking(ranking, width, max_rows) for ranking in self.rankings)

    def to_markdown(self) -> str:
        """Return the tables, verdict and notes as Markdown."""
        blocks = []
        for ranking in self.rankings:
            blocks += [table.to_markdown() for table in make_text_tables(ranking)]
            blocks += [escape_markdown(text) + "\n" for text in (ranking.verdict, *ranking.notes)]
        return "\n".join(blocks)

    def to_latex(self) -> str:
        """Return the tables as LaTeX that needs no package."""
        tables = (table for ranking in self.rankings for table in make_text_tables(ranking))
        return "\n".join(table.to_latex() for table in tables)

    def to_csv(self) -> str:
        """Return `table` as CSV, at full precision."""
        return _format_csv(self._get_variant_rows())

    def to_html(self) -> str:
        """Return the report, with plots and tree diagrams, as a self-contained HTML page."""
        return html.render_page(self.rankings, self._repr_html_())

    def plot(self, kind: str | None = None, *, ax: Axes | None = None) -> Axes:
        """Draw one plot of the report, for the first ranking, with matplotlib.

        Parameters
        ----------
        kind : {"differences", "critical_difference", "curve", "score_against_size"}, optional
            By default "differences" on one table, and "critical_difference" on several.
        ax : matplotlib.axes.Axes, optional
            The axes to draw on. By default a new figure is created.

        Returns
        -------
        matplotlib.axes.Axes
            New axes also show in a notebook, and have `save(path)` for SVG, PNG and PDF.
        """
        tasks = prepare_plots(self.rankings[0])
        kind = kind or next(iter(tasks), "differences")
        if kind not in tasks:
            raise make_unknown_name_error("plot of this comparison", kind, tasks)
        return tasks[kind](ax=ax)

    def render_files(self) -> dict[str, str]:
        """Return the content of each file that `save` writes, by file name."""
        files = {
            REPORT_FILE_NAME: self.to_html(),
            "comparison.csv": self.to_csv(),
            "comparison.md": self.to_markdown(),
            "comparison.tex": self.to_latex(),
        }
        if pair_rows := self._get_pair_rows():
            files["pairs.csv"] = _format_csv(pair_rows)
        if table_rows := [row for ranking in self.rankings for row in _get_table_rows(ranking)]:
            files["tables.csv"] = _format_csv(table_rows)
        for ranking in self.rankings:
            prefix = f"{ranking.metric}_" if len(self.rankings) > 1 else ""
            for name, svg in self._render_plots(ranking).items():
                files[f"{prefix}{name}.svg"] = svg
        return files

    def save(self, directory: str | os.PathLike[str]) -> None:
        """Write the report, the tables and the plots.

        Parameters
        ----------
        directory : str or path
            The output directory. It is created if it does not exist.
        """
        path = Path(directory).expanduser()
        try:
            path.mkdir(parents=True, exist_ok=True)
        except OSError as error:
            raise UserError(f"Cannot create directory {str(path)!r}: {error.strerror}.") from error
        for file_name, content in self.render_files().items():
            write_atomically(path / file_name, content.encode())

    def __repr__(self) -> str:
        return self.to_text()

    def _repr_html_(self) -> str:
        return html.render_fragment(self.rankings, self._render_plots, self.load_diagram)

    def _render_plots(self, ranking: RankingTable) -> dict[str, str]:
        if id(ranking) not in self._plot_cache:
            self._plot_cache[id(ranking)] = submit_plots(prepare_plots(ranking)).result()
        return self._plot_cache[id(ranking)]

    def _get_variant_rows(self) -> list[Row]:
        return [
            self._label_row(ranking, row)
            for ranking in self.rankings
            for row in ranking.rows or _get_table_rows(ranking)
        ]

    def _get_pair_rows(self) -> list[Row]:
        return [self._label_row(ranking, row) for ranking in self.rankings for row in ranking.pairs]

    def _label_row(self, ranking: RankingTable, row: Row) -> Row:
        return {"metric": ranking.metric} | row if len(self.rankings) > 1 else row


def _get_table_rows(ranking: RankingTable) -> list[Row]:
    return [{"table": table.scope} | row for table in ranking.table_rankings for row in table.rows]


def _format_csv(rows: Sequence[Row]) -> str:
    keys = list(dict.fromkeys(key for row in rows for key in row))
    header = format_csv_rows([[key] for key in keys])
    body = format_csv_rows([[row.get(key) for row in rows] for key in keys])
    return (header + body).decode()
