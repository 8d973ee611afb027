"""`dtframe explain`, `export`, `plot` and `splits`, on a saved file and on a run."""

import io
import re
from pathlib import Path

import pandas as pd
import pytest
from click.testing import CliRunner

import dtframe
from dtframe.cli.main import command_group


def invoke_command(*arguments):
    return CliRunner().invoke(command_group, arguments, catch_exceptions=False).stdout


@pytest.fixture(autouse=True)
def working_directory(titanic, tmp_path, monkeypatch):
    """Change to a directory that holds tree.json and rows.csv."""
    monkeypatch.chdir(tmp_path)
    titanic.model.save("tree.json")
    titanic.X.assign(survived=titanic.y).to_csv("rows.csv", index=False)


@pytest.fixture
def gini_run(sweep, monkeypatch):
    monkeypatch.setenv("MLFLOW_TRACKING_URI", sweep.store.uri)
    runs = sweep.store.search_runs()
    return next(run for run in runs if run.data.params.get("criterion") == "gini")


def test_export_matches_estimator_methods(titanic):
    assert invoke_command("export", "tree.json", "--to", "sql") == titanic.model.to_sql() + "\n"
    assert "`sex`" in invoke_command("export", "tree.json", "--to", "sql", "--dialect", "mysql")
    invoke_command("export", "tree.json", "-o", "tree.py")
    assert Path("tree.py").read_text() == titanic.model.to_python()


def test_explain_with_row_matches_estimator_method(titanic):
    text = invoke_command("explain", "tree.json", "rows.csv", "--row", "2")
    assert text == titanic.model.explain(titanic.X[1:2].set_axis([2])) + "\n"


def test_explain_as_csv_adds_up_to_probability(titanic):
    text = invoke_command("explain", "tree.json", "rows.csv", "--csv", "--value", "died")
    totals = pd.read_csv(io.StringIO(text)).iloc[:, 2:-1].sum(axis=1)
    assert totals.values == pytest.approx(titanic.model.predict_proba(titanic.X)[:, 0])


def test_plot_without_output_picks_an_unused_file_name(titanic):
    for _ in range(2):
        invoke_command("plot", "tree.json", "confusion", "rows.csv")
    accuracy = titanic.model.score(titanic.X, titanic.y)
    assert f"{accuracy:.0%} correct" in Path("confusion-2.svg").read_text()


def test_plot_of_tree_writes_the_svg_diagram(titanic):
    assert invoke_command("plot", "tree.json", "tree", "-o", "-") == titanic.model.to_svg()


def test_splits_with_several_criteria_prints_them_side_by_side():
    criteria = "criterion=entropy,gain_ratio,goodness"
    text = invoke_command("splits", "data=weather", "splitter=multiway", "pruner=none", criteria)
    lines = [" ".join(line.split()) for line in text.splitlines()]
    assert "outlook overcast | rainy | sunny 0/4 | 2/3 | 3/2 0.2467 0.1564 -" in lines
    assert "entropy and gain_ratio give the same tree." in lines


def test_splits_of_run_uses_its_table_and_tree(gini_run):
    arguments = ["--node", "2", "criterion=gini,goodness", "--plot", "age"]
    text = invoke_command("splits", "--run", gini_run.info.run_id, *arguments)
    assert "node 2, sex = male: 843 rows" in text
    assert "first differ where sex = male" in text
    assert re.search(r"gini: 0\.016\d* at 9\.5", Path("scores.svg").read_text())


def test_plot_of_run_uses_its_folds(gini_run):
    svg = invoke_command("plot", gini_run.info.run_id, "confusion", "-o", "-")
    assert f"{gini_run.data.metrics['test_accuracy']:.0%} correct" in svg
    assert "10-fold" in svg


def test_export_of_run_as_html_includes_competitor_splits(gini_run):
    assert '"criterion":"gini"' in invoke_command("export", gini_run.info.run_id, "--to", "html")


def test_run_logs_its_plots(gini_run, sweep):
    for name in ["confusion", "importances", "pruning", "roc"]:
        svg = sweep.store.read_artifact(gini_run.info.run_id, f"plots/{name}.svg")
        assert svg.startswith(b"<svg")


@pytest.mark.parametrize(
    ("command", "message"),
    [
        ("export tree.json -o tree.json", "would be overwritten"),
        ("export tree.json --to rules --dialect mysql", "applies to: sql"),
        ("explain tree.json rows.csv --row 2000", "has 1,309"),
        ("plot tree.json roc", "Add a FILE"),
        ("plot tree.json pruning -o pruning.jpg", "must end in"),
        ("splits data=weather --node 99", "no node 99"),
        ("splits data=weather --plot outlook", "no thresholds"),
    ],
)
def test_command_with_invalid_arguments_raises(command, message):
    with pytest.raises(dtframe.UserError, match=message):
        invoke_command(*command.split())
