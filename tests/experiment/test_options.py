"""Options that resolve to different values in the runs of a sweep."""

import json
import time
from pathlib import Path

import pytest
from click.testing import CliRunner

from dtframe.cli.commands.compare import compare
from dtframe.errors import UserError
from dtframe.experiment.config.expansion import expand_overrides
from dtframe.experiment.labels import format_params
from dtframe.experiment.plan import make_plan
from dtframe.tracking import tags
from dtframe.tracking.ui_links import DEFAULT_UI_URL, VIEW_TAG, make_runs_url

QUICK_SWEEP = ("-m", "evaluation.folds=2")
EXPERIMENT_PER_TABLE = "mlflow.experiment=${data.name}"


@pytest.fixture(autouse=True)
def working_directory(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path("experiments").mkdir()


def get_jobs(*arguments):
    plan = make_plan(expand_overrides(arguments, multirun=True))
    if plan.failures:
        raise UserError(plan.failures[0].reason)
    return plan.jobs


def get_run_names(store, experiment_name):
    experiment_id = store.client.get_experiment_by_name(experiment_name).experiment_id
    return sorted(run.info.run_name for run in store.search_runs(experiment_ids=[experiment_id]))


def test_sweep_interpolated_experiment_gets_separate_runs_view_link_and_summary(
    run_in_process, store
):
    arguments = (
        *QUICK_SWEEP,
        "data=iris,cpu",
        EXPERIMENT_PER_TABLE,
        "compare.metric=test_accuracy",
    )
    output = run_in_process(*arguments).stdout
    assert get_run_names(store, "iris") == ["gini on iris", "summary of iris"]
    assert get_run_names(store, "cpu") == ["summary of cpu", "variance on cpu"]
    for name, metric in {"iris": "test_accuracy", "cpu": "test_rmse"}.items():
        experiment = store.get_or_create_experiment(name)
        state = json.loads(json.loads(experiment.tags[VIEW_TAG])["state"])
        assert state["orderByKey"] == f"metrics.`{metric}`"
        assert f"{name}: {make_runs_url(DEFAULT_UI_URL, experiment.experiment_id)}" in output

    assert "Read 2 runs" in CliRunner().invoke(compare, ["--log"]).stdout
    assert len(get_run_names(store, "iris")) == len(get_run_names(store, "cpu")) == 3
    assert "Read 1 run" in CliRunner().invoke(compare, ["-e", "cpu", "-s", "latest"]).stdout

    assert "2 from before" in run_in_process(*arguments, "resume=true").stdout
    redirected = run_in_process(
        *QUICK_SWEEP, "data=iris,cpu", "mlflow.experiment=iris", "resume=true"
    )
    assert list(redirected.runs) == ["variance on cpu"]


def test_sweep_interpolated_run_name_applies_to_new_and_resumed_runs(run_in_process, store):
    arguments = (*QUICK_SWEEP, "data=iris", "seed=1,2", "resume=true")
    for prefix in "a", "b":
        run_in_process(*arguments, f"mlflow.run_name={prefix}${{seed}}")
        names = {run.info.run_name for run in store.search_runs() if tags.MODEL in run.data.tags}
        assert names == {f"{prefix}{seed}: gini on iris seed={seed}" for seed in (1, 2)}


def test_sweep_several_studies_keep_separate_experiments_and_resume(run_in_process, store):
    Path("experiments/first.yaml").write_text("data: iris\nresume: true")
    Path("experiments/second.yaml").write_text("data: wine")
    run_in_process(*QUICK_SWEEP, "experiment=first,second")
    assert get_run_names(store, "second") == ["experiment=second on wine", "summary of wine"]
    assert list(run_in_process(*QUICK_SWEEP, "experiment=first,second").runs) == [
        "experiment=second on wine"
    ]


@pytest.mark.parametrize(
    "setting",
    [
        "mlflow.tracking_uri=postgresql://me:secret@127.0.0.1/runs${seed}",
        "scheduler=tcp://127.0.0.1:878${seed}",
        "n_jobs=${seed}",
        "compare.rope=${seed}",
    ],
)
def test_plan_sweep_option_with_several_values_is_refused(setting):
    with pytest.raises(UserError, match=f"^{setting.partition('=')[0]} is the same") as error_info:
        get_jobs("data=iris", "seed=1,2", setting)
    assert "secret" not in str(error_info.value)


def test_plan_studies_with_different_metrics_need_one_on_the_command_line():
    Path("experiments/first.yaml").write_text("data: iris")
    Path("experiments/second.yaml").write_text("data: iris\ncompare: {metric: test_f1}")
    with pytest.raises(UserError, match=r"compare\.metric .* None and 'test_f1'"):
        get_jobs("experiment=first,second")
    assert len(get_jobs("experiment=first,second", "compare.metric=test_f1")) == 2


def test_data_name_with_data_path_is_the_table_name():
    for name in "first.csv", "second.v2.csv":
        Path(name).write_text("x,y\n1,a\n2,a\n3,b\n4,b\n")
    jobs = get_jobs("data.path=first.csv,second.v2.csv,generated:waveform", EXPERIMENT_PER_TABLE)
    assert [job.options.experiment_name for job in jobs] == ["first", "second.v2", "waveform"]
    assert jobs[0].fingerprint == get_jobs("data.path=first.csv")[0].fingerprint


def test_sweeper_params_reference_resolves_in_each_run():
    params = "{data: 'iris,wine', mlflow.experiment: '${data.name}', stopping.max_depth: '${seed}'}"
    Path("experiments/grid.yaml").write_text(f"hydra: {{sweeper: {{params: {params}}}}}")
    jobs = get_jobs("experiment=grid", "seed=3")
    assert [job.options.experiment_name for job in jobs] == ["iris", "wine"]
    assert format_params(jobs[0].config)["stopping.max_depth"] == "3"


def test_now_resolver_has_one_value_per_command():
    first_run, second_run = expand_overrides(
        ["seed=1,2", "mlflow.experiment=${now:%S%f}"], multirun=True
    )
    experiment_name = first_run.to_settings()["mlflow"]["experiment"]
    time.sleep(0.002)
    assert second_run.to_settings()["mlflow"]["experiment"] == experiment_name


@pytest.mark.parametrize(
    ("setting", "message"),
    [
        ("mlflow.experiment=${data}", "must be a name, not a dict"),
        ("mlflow.log_row_data=maybe", "true, false or null, not 'maybe'"),
        ("experiment=typo", "Did you mean 'log_row_data'"),
    ],
)
def test_options_invalid_value_is_refused(setting, message):
    Path("experiments/typo.yaml").write_text("mlflow: {log_row_dta: false}")
    with pytest.raises(UserError, match=message):
        get_jobs("data=iris", setting)
