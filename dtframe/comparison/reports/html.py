"""The HTML report: one self-contained page without scripts."""

from base64 import b64encode
from collections.abc import Callable, Iterator, Sequence
from html import escape

from dtframe.comparison.ranking_table import RankingTable
from dtframe.comparison.reports.columns import make_ranking_table, make_score_matrix
from dtframe.comparison.reports.text_tables import TextTable
from dtframe.evaluation.result import EvaluationResult

type DiagramLoader = Callable[[EvaluationResult], str | None]  # the SVG of a run's model, if any
type PlotLoader = Callable[[RankingTable], dict[str, str]]  # a ranking's plots as SVG, by name

MAX_DIAGRAMS = 6
MAX_TABLE_SECTIONS = 30
STYLE = """
.dtframe{font:15px/1.45 system-ui,Helvetica,Arial,sans-serif;color:#1c2430;background:#fff;
 max-width:1240px;margin:auto;padding:4px 20px 24px}
.dtframe h1{font-size:17px;color:#5b6673;margin:20px 0 8px}
.dtframe h2{font-size:16px;margin:24px 0 6px}
.dtframe .verdict{font-size:20px;margin:8px 0 14px;padding:10px 16px;background:#eef5fa;
 border-left:4px solid #0072b2}
.dtframe .note{color:#5b6673;font-size:13px;margin:5px 0}
.dtframe .wide{overflow:auto;max-height:720px;margin-bottom:10px}
.dtframe table{border-collapse:collapse;font-size:13px;font-variant-numeric:tabular-nums}
.dtframe th,.dtframe td{padding:4px 9px;text-align:right;white-space:nowrap;
 border-bottom:1px solid #e4e8ed}
.dtframe tr>:nth-child(2){text-align:left}
.dtframe .figures{display:flex;flex-wrap:wrap;gap:14px;align-items:flex-start;margin-top:14px}
.dtframe figure{margin:0;max-width:100%;box-sizing:border-box;border:1px solid #e4e8ed;
 border-radius:6px;padding:8px}
.dtframe figcaption{font-weight:600;font-size:13px}
.dtframe svg,.dtframe img{max-width:100%;height:auto}
.dtframe .trees figure{width:calc(50% - 7px);min-width:320px;overflow:auto;text-align:center}
.dtframe .trees figure:focus{width:100%;outline:0}
.dtframe .trees figure:focus img{max-width:none}
.dtframe summary{cursor:pointer;padding:3px 0}
"""
ONE_TABLE_LEGEND = (
    "Scores are those that the runs logged, ± their standard deviation over folds. Leaves, depth, "
    "path length and fit time are means over folds. The gap is the mean difference fold by fold, "
    "with the confidence interval of the corrected resampled t-test. The p-value, unlike the "
    "interval, has Holm's correction for all pairs. P(equiv) is the probability that the true "
    "difference is within {rope:.3g}. Stability is the agreement of the folds' models on new rows. "
    "Orange marks the variants that the leader beats."
)
SEVERAL_TABLES_LEGEND = (
    "Values are means over tables. W-T-L counts the tables on which a variant wins, ties and loses "
    "against the leader. The p-value is Wilcoxon's, with Holm's correction for all pairs. Among "
    "three or more variants, one beats another if Friedman's test is significant and so is "
    "Wilcoxon's or Nemenyi's for the pair. Variants are ordered by mean rank, but each follows "
    "those that beat it. Orange marks the variants that the leader beats."
)


def render_page(rankings: Sequence[RankingTable], fragment: str) -> str:
    """Wrap the result of `render_fragment` in a complete document."""
    title = escape("; ".join(ranking.title for ranking in rankings))
    return (
        '<!doctype html>\n<html lang="en"><head><meta charset="utf-8">'
        f'<meta name="viewport" content="width=device-width"><title>{title}</title></head>'
        f"<body>{fragment}</body></html>"
    )


def render_fragment(
    rankings: Sequence[RankingTable], load_plots: PlotLoader, load_diagram: DiagramLoader
) -> str:
    """Return the report as an element for another page, such as a notebook."""
    elements: list[str] = []
    for ranking in rankings:
        elements += _render_ranking(ranking, load_plots)
        largest_table = max(
            ranking.table_rankings or [ranking], key=lambda table: len(table.variants)
        )
        elements += _render_diagrams(largest_table, load_diagram)
    content = "\n".join(elements)
    return f'<style>{STYLE}</style><div class="dtframe">{content}</div>'


def _render_ranking(ranking: RankingTable, load_plots: PlotLoader) -> Iterator[str]:
    yield f'<h1>{escape(ranking.title)}</h1><p class="verdict">{escape(ranking.verdict)}</p>'
    yield from _render_details(ranking, load_plots)
    if not ranking.table_rankings:
        if ranking.pairs:
            yield _render_note(ONE_TABLE_LEGEND.format(rope=ranking.rope))
        return
    if ranking.pairs:
        yield _render_note(SEVERAL_TABLES_LEGEND)
    yield f"<h2>Table by table</h2>{_render_table(make_score_matrix(ranking))}"
    evaluated_tables = [table for table in ranking.table_rankings if table.evaluation_description]
    for table in evaluated_tables[:MAX_TABLE_SECTIONS]:
        yield f"<details><summary><b>{escape(table.scope)}</b>: {escape(table.verdict)}</summary>"
        yield from _render_details(table, load_plots)
        yield "</details>"


def _render_details(ranking: RankingTable, load_plots: PlotLoader) -> Iterator[str]:
    if ranking.rows:
        yield _render_table(make_ranking_table(ranking))
    yield from map(_render_note, ranking.notes)
    yield '<div class="figures">'
    for svg in load_plots(ranking).values():
        yield f"<figure>{svg}</figure>"
    yield "</div>"


def _render_diagrams(ranking: RankingTable, load_diagram: DiagramLoader) -> Iterator[str]:
    """Diagrams are `<img>` elements, so that SVG from a shared store cannot run in the page."""
    names = [row["variant"] for row in ranking.rows if row["variant"] in ranking.variants]
    figures = []
    for name in names[:MAX_DIAGRAMS]:
        if svg := load_diagram(ranking.variants[name].first_result):
            caption = escape(name)
            source = f"data:image/svg+xml;base64,{b64encode(svg.encode()).decode()}"
            image = f'<img alt="The model of {caption}" src="{source}">'
            figures.append(
                f'<figure tabindex="0"><figcaption>{caption}</figcaption>{image}</figure>'
            )
    if not figures:
        return
    subject = f"best {len(figures)} trees" if len(names) > MAX_DIAGRAMS else "trees"
    yield f"<h2>The {subject} on {escape(ranking.scope)}</h2>"
    yield _render_note("Each is fitted on all rows. Click one to see it at full size.")
    yield f'<div class="figures trees">{"".join(figures)}</div>'


def _render_table(table: TextTable) -> str:
    headings, *rows = table.lines
    html_rows = [_render_row(headings, "th"), *(_render_row(row, "td") for row in rows)]
    return f'<div class="wide"><table>{"".join(html_rows)}</table></div>'


def _render_row(cells: Sequence[str], tag: str) -> str:
    return "<tr>" + "".join(f"<{tag}>{escape(cell)}</{tag}>" for cell in cells) + "</tr>"


def _render_note(text: str) -> str:
    return f'<p class="note">{escape(text)}</p>'
