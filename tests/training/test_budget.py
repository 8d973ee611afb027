"""Step limits, time limits and Ctrl-C."""

import signal

import pytest

import dtframe
from dtframe.cli.main import main
from dtframe.experiment.config.expansion import expand_overrides
from dtframe.experiment.plan import make_plan
from dtframe.progress import use_progress_listener
from dtframe.serialization.saved_format import to_json
from dtframe.training import budget

pytestmark = pytest.mark.kernels

LONG_SEARCH_PARAMS = {
    "optimal": {"max_depth": 7, "steps": 10**12},
    "evolutionary": {"steps": 10**12},
    "mcmc": {"steps": 10**12, "keep": "average"},
    "decision_list": {"steps": 10**12, "search": "bayesian"},
    "decision_graph": {},
    "mars": {"degree": 2},
}


def fit_model(learner, **params):
    if learner == "mars":
        X, y = dtframe.load_table("cpu")
        estimator = dtframe.regressor(learner, **params)
    else:
        X, y = dtframe.load_table("diabetes")
        estimator = dtframe.classifier(learner, **params)
    assert len(estimator.fit(X, y).predict(X)) == len(y)
    return estimator.model_


def make_interrupting_listener(call_number):
    """Return a progress listener that raises SIGINT in one of its calls."""
    call_count = 0

    def on_progress(label, completed, total):
        nonlocal call_count
        call_count += 1
        assert 0 <= completed <= total
        if call_count == call_number:
            signal.raise_signal(signal.SIGINT)

    return on_progress


@pytest.mark.parametrize("learner", LONG_SEARCH_PARAMS)
def test_budget_time_limit_keeps_model_and_reports_it(learner):
    report = fit_model(learner, time_limit=1e-9, **LONG_SEARCH_PARAMS[learner]).report
    assert report["stopped"] == "time"
    assert "Stopped by its time limit" in report["summary"]


@pytest.mark.parametrize("learner", LONG_SEARCH_PARAMS)
def test_budget_interrupt_keeps_model_and_reports_it(learner):
    handler = signal.getsignal(signal.SIGINT)
    listener = make_interrupting_listener(2)
    with use_progress_listener(listener), pytest.warns(UserWarning, match="Ctrl-C"):
        assert fit_model(learner, **LONG_SEARCH_PARAMS[learner]).report["stopped"] == "interrupt"
    assert signal.getsignal(signal.SIGINT) is handler


def test_budget_second_interrupt_raises():
    with pytest.raises(KeyboardInterrupt), dtframe.Budget("", 1):
        signal.raise_signal(signal.SIGINT)
        signal.raise_signal(signal.SIGINT)


def test_take_step_beyond_step_limit_returns_false():
    two_steps = dtframe.Budget("", 2)
    assert [two_steps.take_step() for _ in range(3)] == [True, True, False]
    assert two_steps.stop_reason == "steps"


@pytest.mark.parametrize("learner", ["optimal", "evolutionary", "mcmc", "decision_list"])
def test_search_other_batch_sizes_returns_same_model(learner, monkeypatch):
    params = LONG_SEARCH_PARAMS[learner] | {"steps": 150 if learner == "optimal" else 3_000}
    expected = to_json(fit_model(learner, **params))
    monkeypatch.setattr(budget, "BATCH_SECONDS", 0)
    assert to_json(fit_model(learner, **params)) == expected
    if learner in ("evolutionary", "mcmc"):
        assert to_json(fit_model(learner, random_state=1, **params)) != expected


def test_run_interrupted_in_cross_validation_saves_model_of_all_rows(
    store, tmp_path, monkeypatch, capsys
):
    finalized_models = []
    finalize_model = dtframe.Budget.finalize_model

    def interrupt_third_search(self, model, *args, **report):
        finalized_models.append(model)
        if len(finalized_models) == 3:
            signal.raise_signal(signal.SIGINT)
        return finalize_model(self, model, *args, **report)

    monkeypatch.setattr(dtframe.Budget, "finalize_model", interrupt_third_search)
    for function_name in "gc.set_threshold", "gc.freeze":
        monkeypatch.setattr(function_name, lambda *_: None)
    monkeypatch.chdir(tmp_path)
    sigterm_handler = signal.getsignal(signal.SIGTERM)
    with pytest.raises(SystemExit, match="130"):
        main(["run", "data=iris", "learner=optimal", "stopping.max_depth=2"])
    signal.signal(signal.SIGTERM, sigterm_handler)

    (model_path,) = tmp_path.glob("interrupted-*.json")
    assert len(finalized_models) == 3
    assert dtframe.load(model_path).tree_.rows[0] == 150
    assert model_path.name in capsys.readouterr().err
    assert not list(store.search_runs())


def test_search_experiment_gives_four_learners_same_limits():
    plan = make_plan(expand_overrides(["experiment=search"]))
    assert not plan.failures
    learners = {job.config["learner"]["name"] for job in plan.jobs}
    assert learners == {"tree", "optimal", "evolutionary", "mcmc"}
    assert len({repr(job.config["stopping"]) for job in plan.jobs}) == 1
