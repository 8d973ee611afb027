"""The saved formats of the model types, and the table that selects them."""

import json
import random
from contextlib import suppress
from dataclasses import dataclass

import numpy as np
import pytest
from fixtures.json_documents import iterate_entries

import dtframe
from dtframe.serialization.model_types import MODEL_FORMATS, ModelFormat
from dtframe.serialization.saved_format import from_json, to_json
from dtframe.tabular.frames import encode_new_rows

pytestmark = pytest.mark.kernels

MODEL_PARAMS = [
    {"learner": "random_forest", "n_estimators": 3},
    {"learner": "committee", "n_estimators": 3},
    {"learner": "rotation_forest", "n_estimators": 3},
    {"learner": "adaboost", "n_estimators": 3},
    {"learner": "gradient_boosting", "n_estimators": 2},
    {"learner": "bagging", "n_estimators": 2, "recipe": "model_tree", "pruner": "none"},
    {"recipe": "model_tree", "pruner": "none"},
    {"recipe": "oc1", "pruner": "none"},
    {"recipe": "fuzzy"},
]
CORRUPT_VALUES = [None, -1, 0, 2, 10**9, 0.5, "x", [], {}, [[]], [-1], "sum", "median", "ensemble"]
SCHEMA = dtframe.Schema((dtframe.Column("x"),), dtframe.Target())


@dataclass
class ConstantModel(dtframe.Model):
    schema: dtframe.Schema
    constant: float
    kind = "constant"
    used_columns = np.empty(0, int)

    def predict_scores(self, values):
        return np.full((len(values), 1), self.constant)

    def compute_importances(self):
        return np.zeros(len(self.schema.columns))

    def compute_size_metrics(self):
        return {}


@pytest.mark.parametrize("params", MODEL_PARAMS, ids=str)
@pytest.mark.parametrize(
    ("make_estimator", "table_name"),
    [(dtframe.classifier, "iris"), (dtframe.regressor, "airquality")],
)
def test_model_format_round_trips_and_handles_corruption(params, make_estimator, table_name):
    X, y = dtframe.load_table(table_name)
    model = make_estimator(**params, max_depth=2).fit(X, y).model_
    text = to_json(model)
    values = encode_new_rows(X, model.schema.columns)
    assert to_json(from_json(text)) == text
    assert (from_json(text).predict_scores(values) == model.predict_scores(values)).all()

    rng = random.Random(0)
    document = json.loads(text)
    entries = list(iterate_entries(document["model"]))
    for container, key in rng.sample(entries, min(60, len(entries))):
        original_value = container[key]
        container[key] = rng.choice(CORRUPT_VALUES)
        with suppress(dtframe.UserError):
            corrupt_model = from_json(json.dumps(document))
            assert corrupt_model.predict_scores(values).shape == (len(X), model.schema.target.width)
        container[key] = original_value


def test_to_json_with_unregistered_model_type_raises():
    with pytest.raises(dtframe.UserError, match="ConstantModel: its kind, 'constant', has no"):
        to_json(ConstantModel(SCHEMA, 2.5))


def test_model_formats_with_added_entry_round_trips_model(monkeypatch):
    model_format = ModelFormat(
        to_dict=lambda model: {"constant": model.constant},
        from_dict=lambda schema, document: ConstantModel(schema, document["constant"]),
    )
    monkeypatch.setitem(MODEL_FORMATS, "constant", model_format)
    model = ConstantModel(SCHEMA, 2.5)
    assert from_json(to_json(model)) == model
