"""From overrides and studies to planned jobs."""

import pickle
import textwrap
from pathlib import Path

import pytest
import yaml

from dtframe.errors import UserError
from dtframe.experiment.config.expansion import expand_overrides
from dtframe.experiment.config.keys import list_choices
from dtframe.experiment.labels import format_params
from dtframe.experiment.plan import make_plan

SWEEP_STUDY = """
    # @package _global_
    defaults:
      - override /data: iris
      - override /pruner: cost_complexity
    pruner: {rule: 1se}
    stopping: {max_depth: 4}
    hydra:
      mode: MULTIRUN
      sweeper:
        params:
          criterion: gini,entropy
          pruner.folds: 3,5
"""


@pytest.fixture(autouse=True)
def working_directory(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path("experiments").mkdir()
    Path("custom.csv").write_text("size,kind\n1,a\n2,a\n3,b\n4,b\n")


def get_jobs(*arguments, multirun=False):
    plan = make_plan(expand_overrides(arguments, multirun))
    assert not plan.failures
    return plan.jobs


def get_params(*arguments):
    [job] = get_jobs(*arguments)
    return format_params(job.config)


def write_study(text, name="custom"):
    Path("experiments", f"{name}.yaml").write_text(textwrap.dedent(text))


def test_defaults_are_pruned_gini_tree_on_titanic_with_ten_folds():
    expected = {
        "data": "titanic",
        "learner": "tree",
        "criterion": "gini",
        "pruner": "cost_complexity",
        "evaluation": "cv",
        "evaluation.folds": "10",
        "seed": "0",
    }
    assert get_params().items() >= expected.items()


def test_unset_component_follows_the_task():
    assert get_params("data=cpu")["criterion"] == "variance"


@pytest.mark.parametrize("reorder", [list, reversed])
def test_parameter_needs_no_plus_and_may_precede_its_component(reorder):
    arguments = reorder(["pruner=cost_complexity", "pruner.alpha=0.01", "stopping.max_depth=3"])
    expected = {"pruner.alpha": "0.01", "stopping.max_depth": "3"}
    assert get_params(*arguments).items() >= expected.items()


@pytest.mark.parametrize("earlier_arguments", [[], ["data=iris"]])
def test_data_path_starts_from_empty_data_settings(earlier_arguments):
    params = get_params(*earlier_arguments, "data.path=custom.csv")
    data_params = {key: value for key, value in params.items() if key.startswith("data")}
    assert data_params == {"data": "custom", "data.path": "custom.csv"}


def test_bundled_table_with_other_target_infers_its_task():
    assert get_params("data.target=age")["criterion"] == "variance"


def test_interpolation_uses_hydra_resolvers(monkeypatch):
    monkeypatch.setenv("TABLE", "custom")
    params = get_params("data.path=${oc.env:TABLE}.csv", "seed=4", "stopping.max_depth=${seed}")
    assert params["data"] == "custom"
    assert params["stopping.max_depth"] == "4"


def test_job_names_show_only_the_settings_that_differ():
    arguments = ["stopping.max_depth=2,3", "pruner=none", "data=iris", "criterion=gini,entropy"]
    names = [job.name for job in get_jobs(*arguments, multirun=True)]
    assert names[:2] == ["gini max_depth=2 on iris", "entropy max_depth=2 on iris"]


def test_job_swept_seed_is_in_name_but_not_in_variant():
    first_job, second_job = get_jobs("data=iris", "seed=1,2", multirun=True)
    assert first_job.name == "gini on iris seed=1"
    assert first_job.variant == second_job.variant == "gini"


def test_job_components_are_resolved_once_and_not_pickled():
    [job] = get_jobs("data=iris", "criterion=entropy")
    assert job.selection.components is job.selection.components
    pickled_job = pickle.dumps(job)
    assert b"dtframe.plugin" not in pickled_job
    assert pickle.loads(pickled_job).selection.components.criterion.name == "entropy"


def test_study_sweep_is_overridden_by_command_line():
    write_study(SWEEP_STUDY)
    write_study("{broken", name="unused")
    assert len(get_jobs("experiment=custom")) == 4

    overrides = ["criterion=goodness", "pruner=none", "stopping.max_depth=false"]
    params = get_params("experiment=custom", *overrides)
    expected = {
        "data": "iris",
        "criterion": "goodness",
        "pruner": "none",
        "stopping.max_depth": "false",
    }
    assert params.items() >= expected.items()
    assert not {"pruner.rule", "pruner.folds"} & set(params)


def test_study_accepts_plain_names_and_another_table():
    write_study("criterion: entropy\nhydra: {sweeper: {params: {data: 'iris,glass'}}}")
    names = [job.name for job in get_jobs("experiment=custom")]
    assert names == ["entropy on iris", "entropy on glass"]
    assert get_params("experiment=custom", "data.path=custom.csv")["data"] == "custom"


def test_study_in_working_directory_shadows_bundled_study():
    assert len(get_jobs("experiment=five_criteria")) == 5
    write_study("data: iris", name="five_criteria")
    assert get_params("experiment=five_criteria")["data"] == "iris"


@pytest.mark.parametrize("group", ["recipe", "learner"])
def test_logged_config_of_every_algorithm_resolves_to_itself(group):
    plan = make_plan(expand_overrides([f"{group}=glob(*)", "data=iris,cpu"], multirun=True))
    assert plan.jobs
    assert all(failure.skipped for failure in plan.failures)
    jobs_by_variant = {job.variant: job for job in plan.jobs}
    for job in jobs_by_variant.values():
        write_study(yaml.safe_dump(job.config, sort_keys=False))
        assert get_jobs("experiment=custom")[0].config == job.config


def test_stopping_rule_keeps_first_value_when_another_parameter_is_set():
    [overrides] = expand_overrides(["stopping.max_depth=3", "stopping.max_depth.other=1"])
    assert overrides.to_settings()["stopping"] == {"max_depth": {"depth": 3, "other": 1}}


def test_every_bundled_study_composes():
    for name in list_choices("experiment"):
        settings = expand_overrides([f"experiment={name}"])[0].to_settings()
        assert settings["data"]["path"]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("critrion: gini", "No setting named 'critrion'. Did you mean 'criterion'"),
        ("criterion: [gini", "custom.yaml: .* line 1"),
        ("- gini", "must be a mapping of settings"),
        ("defaults: [{override /criterion: ginni}]", "criterion/ginni"),
    ],
)
def test_invalid_study_raises_one_line_error(text, message):
    write_study(text)
    with pytest.raises(UserError, match=message) as error_info:
        get_jobs("experiment=custom")
    assert "\n" not in str(error_info.value)


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("criterion=ginni", "Did you mean 'gini'"),
        ("critrion=gini", "Did you mean 'criterion'"),
        ("max_depth=3", "Did you mean stopping.max_depth"),
        ("stopping.max_dept=3", "Did you mean 'max_depth'"),
        ("stopping=3", "stopping.max_depth=3"),
        ("stopping.max_depth=-1", "max_depth"),
        ("pruner.alpha=abc", "alpha"),
        ("pruner.alfa=1", "Did you mean 'alpha'"),
        ("data=irs", "Did you mean 'iris'"),
        ("data=custom.csv", "data.path"),
        ("data.path=absent.csv", "absent.csv"),
        ("data.targt=age", "Did you mean 'target'"),
        ("data.target=agee", "Did you mean 'age'"),
        ("data=cpu criterion=goodness", "does not fit regression"),
        ("experiment=five_criterea", "Did you mean 'five_criteria'"),
        ("recipe=[a]", "No recipe named"),
        ("recipe=c54", "No recipe named"),
        ("evaluation=loo", "cv, holdout, draws, none"),
        ("evaluation.name=[cv]", "No evaluation named"),
        ("evaluation.folds=1", "integer of at least 2"),
        ("evaluation.repeats=1001", "integer from 1 to 1,000"),
        ("evaluation=none evaluation.folds=3", "evaluation=none"),
        ("evaluation.fraction=2", "between 0 and 1"),
        ("seed=abc", "seed must be an integer"),
        ("seed.x=1", "no nested settings"),
        ("seed=${nothing}", "nothing"),
        ("n_jobs=0", "n_jobs"),
        ("resume=maybe", "true or false"),
        ("mlflow.uri=x", "No setting named 'mlflow.uri'"),
        ("hydra/launcher=joblib", "n_jobs"),
    ],
)
def test_invalid_override_raises_one_line_error_with_remedy(arguments, message):
    with pytest.raises(UserError, match=message) as error_info:
        get_jobs(*arguments.split())
    assert "\n" not in str(error_info.value)


def test_sweep_above_run_limit_is_refused():
    with pytest.raises(UserError, match="100,000 runs at most"):
        get_jobs("seed=range(1000000000000)", multirun=True)
