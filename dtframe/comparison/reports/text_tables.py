"""A table of strings, formatted for a terminal, as Markdown or as LaTeX."""

import re
from dataclasses import dataclass

from rich.cells import cell_len

from dtframe.data.summary import escape_terminal_text

LABEL_COLUMN_COUNT = 2  # the rank and the name
NAME_COLUMN_INDEX = 1
COLUMN_SEPARATOR = "  "
LATEX_ESCAPES = str.maketrans(
    {
        "\\": r"\textbackslash{}",
        "~": r"\textasciitilde{}",
        "^": r"\textasciicircum{}",
        "<": r"\textless{}",
        ">": r"\textgreater{}",
        "|": r"\textbar{}",
        "±": r"$\pm$",
        "[": "{[}",
        "]": "{]}",
        "*": "{*}",
    }
    | {character: f"\\{character}" for character in "&%$#_{}"}
)
# An underscore inside a word has no meaning in Markdown, so it is not escaped.
MARKDOWN_SYNTAX = re.compile(r"[\\`*<>\[\]|&~$]|(?<![^\W_])_|_(?![^\W_])")


@dataclass(frozen=True)
class TextTable:
    """Cells by column heading. The first two columns label a row; the others hold numbers."""

    title: str
    columns: dict[str, list[str]]

    @property
    def lines(self) -> list[tuple[str, ...]]:
        """The headings, followed by the rows."""
        columns = ([heading, *cells] for heading, cells in self.columns.items())
        return list(zip(*columns, strict=True))

    def to_text(self, width: int, max_rows: int) -> str:
        """Columns beyond `width` continue in another block, which repeats the label columns."""
        columns = [
            _pad_cells([heading, *cells[:max_rows]], is_left_aligned=index == NAME_COLUMN_INDEX)
            for index, (heading, cells) in enumerate(self.columns.items())
        ]
        label_columns = columns[:LABEL_COLUMN_COUNT]
        blocks = [columns[: LABEL_COLUMN_COUNT + 1]]
        for column in columns[LABEL_COLUMN_COUNT + 1 :]:
            heading_line = COLUMN_SEPARATOR.join(cells[0] for cells in (*blocks[-1], column))
            if cell_len(heading_line) > width:
                blocks.append(label_columns.copy())
            blocks[-1].append(column)
        text = "\n\n".join(map(_join_columns, blocks))
        omitted_row_count = len(self.lines) - 1 - max_rows
        if omitted_row_count > 0:
            text += f"\n... and {omitted_row_count:,} more"
        return text

    def to_markdown(self) -> str:
        headings, *rows = ([escape_markdown(cell) for cell in line] for line in self.lines)
        alignments = ["---:"] * len(headings)
        alignments[NAME_COLUMN_INDEX] = ":---"
        table = "".join(f"| {' | '.join(line)} |\n" for line in (headings, alignments, *rows))
        return f"**{escape_markdown(self.title)}**\n\n{table}"

    def to_latex(self) -> str:
        """Return a `table` environment that needs no LaTeX package."""
        headings, *rows = (" & ".join(map(_escape_latex, line)) + r" \\" for line in self.lines)
        alignments = "rl".ljust(len(self.columns), "r")
        lines = [
            r"\begin{table}",
            r"\centering\small",
            rf"\caption{{{_escape_latex(self.title)}}}",
            rf"\begin{{tabular}}{{{alignments}}}",
            r"\hline",
            headings,
            r"\hline",
            *rows,
            r"\hline",
            r"\end{tabular}",
            r"\end{table}",
        ]
        return "\n".join(lines) + "\n"


def escape_markdown(text: str) -> str:
    return MARKDOWN_SYNTAX.sub(r"\\\g<0>", escape_terminal_text(text))


def _escape_latex(text: str) -> str:
    return escape_terminal_text(text).translate(LATEX_ESCAPES)


def _pad_cells(cells: list[str], is_left_aligned: bool) -> list[str]:
    """Pad to equal display width, which differs from `len` for East Asian characters."""
    cells = list(map(escape_terminal_text, cells))
    column_width = max(map(cell_len, cells))
    padded_cells = []
    for cell in cells:
        padding = " " * (column_width - cell_len(cell))
        padded_cells.append(cell + padding if is_left_aligned else padding + cell)
    return padded_cells


def _join_columns(columns: list[list[str]]) -> str:
    return "\n".join(COLUMN_SEPARATOR.join(row).rstrip() for row in zip(*columns, strict=True))
