"""The output formats of a comparison."""

import io
import re
from xml.dom.minidom import parseString

import numpy as np
import pandas as pd
import pytest
from matplotlib.figure import Figure
from rich.cells import cell_len

from dtframe.comparison.ranking import rank_variants
from dtframe.comparison.result import Comparison
from dtframe.comparison.settings import ComparisonSettings
from dtframe.errors import UserError

SPECIAL_NAMES = ['R&D <b id="x">', "=1+1", "a|b_c 50% \\input", "木\x1b[2J"]


@pytest.fixture(params=[1, 3], ids=["one table", "three tables"])
def comparison(make_result, request):
    rng = np.random.default_rng(0)
    results = [
        make_result(
            name,
            rng.random(5),
            f"<i>{table}",
            params={"depth": str(index)},
            n_leaves=[index + 2] * 5,
        )
        for index, name in enumerate(SPECIAL_NAMES)
        for table in range(request.param)
    ]
    return Comparison(rank_variants(results, ComparisonSettings()))


def test_render_files_with_markup_in_names_escapes_them(comparison):
    files = comparison.render_files()
    assert "R&amp;D &lt;b" in files["report.html"]
    assert not re.search(r"<[bi]( id|>\d)|<script|(src|href)=\"(?!data:|#)", files["report.html"])
    assert "'=1+1" in pd.read_csv(io.StringIO(files["comparison.csv"])).variant.tolist()
    assert r"a\|b_c 50% \\input" in files["comparison.md"] and " <b" not in files["comparison.md"]
    assert r"a\textbar{}b\_c 50\% \textbackslash{}input" in files["comparison.tex"]
    assert "\x1b" not in comparison.to_text()
    plot_names = [name for name in files if name.endswith(".svg")]
    assert "score_against_size.svg" in plot_names
    assert {"critical_difference.svg"} < set(plot_names) or {"differences.svg", "curve.svg"} < set(
        plot_names
    )
    for name in plot_names:
        assert parseString(files[name]).getElementsByTagName("text")


def test_save_writes_csv_at_full_precision(comparison, tmp_path):
    comparison.save(tmp_path / "new" / "directory")
    frame = pd.read_csv(tmp_path / "new" / "directory" / "comparison.csv")
    for column in ("test_accuracy", "p_holm", "n_leaves"):
        np.testing.assert_allclose(frame[column], comparison.table[column], rtol=1e-14)


def test_to_text_in_narrow_terminal_keeps_every_column(comparison):
    table = comparison.to_text(width=60).partition("Verdict")[0]
    assert max(map(cell_len, table.splitlines())) <= 61
    assert "leaves" in table and "Holm" in table


def test_plot_draws_on_given_axes_and_refuses_unknown_kind(comparison):
    ax = Figure().subplots()
    assert comparison.plot("score_against_size", ax=ax) is ax
    assert sorted(ax.collections[0].get_offsets()[:, 0]) == [2, 3, 4, 5]
    with pytest.raises(UserError, match="Did you mean 'score_against_size'"):
        comparison.plot("score_against_sise")
