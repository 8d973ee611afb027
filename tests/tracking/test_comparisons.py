"""The summary run of a sweep, and `dtframe compare`."""

import io
import re
import sqlite3
from types import SimpleNamespace

import pandas as pd
import pytest
from click.testing import CliRunner

from dtframe.cli.commands.compare import compare
from dtframe.errors import UserError
from dtframe.tracking import tags, ui_links

FAST_OVERRIDES = ("data=iris", "pruner=none", "evaluation.folds=3")


def run_compare(store, *options):
    def run(*extra_options):
        arguments = ["--store", store.uri, *options, *extra_options]
        return CliRunner().invoke(compare, arguments, catch_exceptions=False).stdout

    return SimpleNamespace(get_output=run, table=pd.read_csv(io.StringIO(run("--format", "csv"))))


def test_sweep_prints_verdict_and_logs_flat_summary_run(sweep):
    [summary] = [run for run in sweep.store.search_runs() if tags.SUMMARY in run.data.tags]
    assert not summary.data.metrics and not summary.data.params
    assert len({run.data.tags[tags.SWEEP] for run in sweep.store.search_runs()}) == 1
    assert not any("mlflow.parentRunId" in run.data.tags for run in sweep.store.search_runs())
    files = {file.path for file in sweep.store.client.list_artifacts(summary.info.run_id)}
    assert {"report.html", "comparison.csv", "comparison.md", "comparison.tex"} < files
    verdict = re.search("Verdict: .*cannot be told apart.*", sweep.stdout)[0]
    comparison = run_compare(sweep.store)
    assert verdict in comparison.get_output()
    logged = sweep.store.read_artifact(summary.info.run_id, "comparison.csv")
    pd.testing.assert_frame_equal(comparison.table, pd.read_csv(io.BytesIO(logged)))


def test_compare_selects_runs_by_sweep_experiment_or_filter(sweep):
    sweep_id = re.search(r"as sweep (\S+)\.", sweep.stdout)[1]
    for options in (["--sweep", sweep_id], ["--sweep", "latest"], ["--experiment", "titanic"]):
        assert sorted(run_compare(sweep.store, *options).table.variant) == sorted(sweep.criteria)
    filtered = run_compare(
        sweep.store, "-f", "params.criterion LIKE 'g%'", "--metric", "n_leaves"
    ).table
    assert (
        sorted(filtered.variant) == ["gini", "goodness"]
        and filtered.n_leaves.is_monotonic_increasing
    )


@pytest.mark.parametrize(
    ("options", "message"),
    [
        (["--sweep", "it's"], "No finished run of a sweep"),
        (["--experiment", "titanik"], "Did you mean 'titanic'"),
        (["--filter", "criterion is gini"], "cannot be parsed"),
        (["--filter", "params.criterion = 'none'"], "No finished run"),
        (["--metric", "test_f2"], "Did you mean 'test_f1'"),
    ],
)
def test_compare_with_invalid_options_names_the_cause(sweep, options, message):
    with pytest.raises(UserError, match=message):
        run_compare(sweep.store, *options)


def test_compare_pairs_single_runs_only_on_equal_folds(run_in_process, store):
    run_in_process(*FAST_OVERRIDES, "criterion=entropy", "seed=1")
    run_in_process(*FAST_OVERRIDES)
    run_in_process(*FAST_OVERRIDES, "stopping.max_depth=1")
    comparison = run_compare(store)
    assert comparison.table.variant.tolist() == ["gini", "gini max_depth=1", "entropy"]
    assert comparison.table.p.notna().tolist() == [False, True, False]
    assert "report.html" in comparison.get_output("--log")
    assert len(run_compare(store).table) == 3


def test_compare_reads_back_nested_score_of_sweep(run_in_process, store):
    output = run_in_process("-m", *FAST_OVERRIDES, "stopping.max_depth=1,3", "evaluation.inner=2")
    note = re.search(r"nested\s+selection\s+scores\s+0\.9\d+", output.stdout)[0]
    assert note in run_compare(store).get_output()


def test_compare_reads_all_pages_of_foreign_runs(store):
    experiment = store.get_or_create_experiment("many").experiment_id
    run = {"params": {}, "metrics": {"test_accuracy": 0.5}, "tags": {}, "files": {}}
    first_run_id = store.log_run(experiment, "oldest", **run)
    # Logging 1,100 runs would be slow, so that run's rows are copied.
    with sqlite3.connect(store.database_path) as connection:
        for table, changes in (
            ("runs", "name = 'later', end_time = end_time + 1"),
            ("latest_metrics", "value = 0.25"),
        ):
            connection.execute(
                f"CREATE TEMP TABLE copy AS SELECT * FROM {table} WHERE run_uuid = '{first_run_id}'"
            )
            connection.execute(f"UPDATE copy SET {changes}")
            for number in range(1100):
                connection.execute("UPDATE copy SET run_uuid = ?", [f"{number:06}" + "0" * 26])
                connection.execute(f"INSERT INTO {table} SELECT * FROM copy")
            connection.execute("DROP TABLE copy")
    table = run_compare(store, "--experiment", "many").table
    assert (len(table), table.run_id[0]) == (1101, first_run_id)


def test_report_opens_in_mlflow_ui_with_plots_and_trees(page, sweep, mlflow_ui_url):
    link = re.search(r"http://\S+report\.html\S*", sweep.stdout)[0]
    page.goto(link.replace(ui_links.DEFAULT_UI_URL, mlflow_ui_url))
    report = page.frame_locator("iframe")
    assert report.locator(".verdict").inner_text() in sweep.stdout
    assert report.locator("tr").count() == 6
    assert report.locator("figure svg").first.bounding_box()["width"] > 300
    trees = report.locator(".trees img")
    assert trees.count() == 5
    assert (
        min(
            trees.evaluate_all(
                "all => Promise.all(all.map(i => i.decode().then(() => i.naturalWidth)))"
            )
        )
        > 300
    )
