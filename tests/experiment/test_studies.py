"""The bundled studies and their generated tables."""

from dataclasses import replace

import numpy as np
import pytest

from dtframe.data import synthetic
from dtframe.data.dataset import load
from dtframe.data.source import get_bundled_sources
from dtframe.errors import UserError
from dtframe.experiment.config.expansion import expand_overrides
from dtframe.experiment.plan import make_plan

STUDIES = ["criteria", "pruners", "depth", "balance", "selection_bias", "imbalance", "breiman"]


@pytest.mark.parametrize("study", STUDIES)
def test_study_plan_has_jobs_and_no_failures(study):
    plan = make_plan(expand_overrides([f"experiment={study}"]))
    assert len(plan.jobs) > 2
    assert [failure for failure in plan.failures if not failure.skipped] == []


def test_study_variants_are_replaced_by_an_override_of_their_key():
    def list_variants(*overrides):
        plan = make_plan(expand_overrides(["experiment=classics", "data=iris", *overrides]))
        return sorted(job.variant for job in plan.jobs)

    assert list_variants() == ["auto", "c45", "cart", "chaid", "ctree", "id3", "stump"]
    assert list_variants("recipe=c45,cart") == ["c45", "cart"]


def test_breiman_study_matches_published_accuracies(run_in_process):
    runs = run_in_process("experiment=breiman", "evaluation.repeats=12").runs
    accuracies = {run.params["data"]: run.metrics["test_accuracy"] for run in runs.values()}
    published = {"seven_segment": 0.71, "seven_segment_noisy": 0.70, "waveform": 0.72}
    assert accuracies == pytest.approx(published, abs=0.025)


def test_random_learner_gets_new_seed_for_each_draw(run_in_process):
    overrides = ("data=noise_columns", "evaluation=draws", "evaluation.test_rows=10", "pruner=none")
    [run] = run_in_process(*overrides, "max_features=1", "stopping.max_depth=1").runs.values()
    assert sum(name.startswith("root_share.") for name in run.metrics) >= 4


def test_generated_tables_have_published_bayes_accuracy():
    def generate_large_table(name):
        return synthetic.generate_table(get_bundled_sources()[name], rows=20_000)

    digits = generate_large_table("seven_segment")
    segments = [list(map(int, pattern)) for pattern in synthetic.DIGIT_SEGMENTS.split()]
    nearest = abs(digits.values[:, None] - segments).sum(axis=2).argmin(axis=1)
    assert np.mean(nearest == digits.y) == pytest.approx(0.74, abs=0.01)

    waves = generate_large_table("waveform")
    mixing_weights = np.linspace(0, 1, 41)[:, None]
    first_wave, second_wave, third_wave = (
        np.maximum(6 - abs(np.arange(1, 22) - peak), 0) for peak in (11, 15, 7)
    )
    centers = [
        mixing_weights * a + (1 - mixing_weights) * b
        for a, b in ((first_wave, second_wave), (first_wave, third_wave), (second_wave, third_wave))
    ]
    likelihood = [
        np.exp(waves.values @ center.T - (center**2).sum(axis=1) / 2).sum(axis=1)
        for center in centers
    ]
    assert np.mean(np.argmax(likelihood, axis=0) == waves.y) == pytest.approx(0.86, abs=0.01)


def test_selection_bias_study_reports_root_shares_from_shared_draws(run_in_process):
    overrides = ("criterion=entropy,random", "splitter=multiway", "evaluation.repeats=40")
    output = run_in_process("experiment=selection_bias", *overrides)
    runs = {run.params["criterion"]: run for run in output.runs.values()}
    assert runs["entropy"].metrics["root_share.levels_20"] > 0.75
    assert "random has lower root_share.levels_20 than entropy" in output.stdout
    assert len({run.folds_digest for run in runs.values()}) == 1
    other = run_in_process("experiment=selection_bias", *overrides, "criterion=entropy", "seed=1")
    [other_run] = other.runs.values()
    assert other_run.folds_digest != runs["entropy"].folds_digest


@pytest.mark.parametrize(
    ("name", "settings", "message"),
    [
        ("imbalance", {"draw": {"shar": 0.1}}, "Did you mean 'share'"),
        ("imbalance", {"draw": {"share": 2}}, "from 0 to 1"),
        ("waveform", {"draw": {"rows": 10**12}}, "fewer rows"),
        ("waveform", {"ignore": "x1"}, "is for files"),
        ("iris", {"draw": {"rows": 10}}, "is for generated tables"),
    ],
)
def test_generated_table_with_invalid_settings_names_the_cause(name, settings, message):
    with pytest.raises(UserError, match=message):
        load(replace(get_bundled_sources()[name], **settings))
