"""Every learner and recipe still grows the models that release 0.1.0 grew."""

import numpy as np
import pytest
from snapshot_cases import CASES, fit_case, predict_scores, read_snapshots

import dtframe
from dtframe.plugin.registry import get_registry
from dtframe.plugin.resolution import load_recipes
from dtframe.serialization.model_types import model_to_dict
from dtframe.serialization.saved_format import from_json, to_json

PROSE_FIELDS = ("reasons", "summary", "chosen")  # their wording is free to change


@pytest.fixture(scope="module")
def snapshots():
    return read_snapshots()


def flatten_record(record, path=""):
    """Yield (path, scalar) for each scalar in a JSON document."""
    if isinstance(record, dict | list):
        for key, value in record.items() if isinstance(record, dict) else enumerate(record):
            if key not in PROSE_FIELDS:
                yield from flatten_record(value, f"{path}/{key}")
    else:
        yield path, record


def get_saved_fields(model):
    """Return the floats of a saved model, and its other scalars, each by path."""
    fields = dict(flatten_record(model_to_dict(from_json(to_json(model)))))
    floats = {path: fields.pop(path) for path in list(fields) if type(fields[path]) is float}
    return floats, fields


@pytest.mark.parametrize("name", CASES)
def test_fit_matches_release(name, snapshots, tmp_path):
    model_path = tmp_path / "model.json"
    model_path.write_text(snapshots[name]["saved_model"])
    released = dtframe.load(model_path)
    estimator, rows = fit_case(name)

    floats, exact_fields = get_saved_fields(estimator.model_)
    expected_floats, expected_exact_fields = get_saved_fields(released.model_)
    assert exact_fields == expected_exact_fields
    assert floats == pytest.approx(expected_floats, rel=1e-6, abs=1e-9)
    for model in estimator, released:
        np.testing.assert_allclose(
            predict_scores(model, rows), snapshots[name]["scores"], rtol=1e-6, atol=1e-9
        )


def test_cases_cover_every_learner_and_recipe():
    case_params = [params for _, _, params in CASES.values()]
    assert {params.get("recipe") for params in case_params} >= set(load_recipes())
    learners = {spec.name for spec in get_registry().list_specs("learner") if spec.is_builtin}
    covered = {params.get("learner") or params.get("recipe", "tree") for params in case_params}
    assert covered >= learners
