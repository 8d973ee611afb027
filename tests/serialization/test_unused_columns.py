"""A saved model and its exports hold no values of the columns that it does not use."""

import numpy as np
import pandas as pd
import pytest

import dtframe
from dtframe.serialization.saved_format import to_json

AGES = np.arange(200) % 50
FRAME = pd.DataFrame(
    {
        "age": AGES,
        "email": [f"user{index}@example.org" for index in np.arange(200) // 25],
        "account": 7_700_001 + 2 * (np.arange(200) // 25),
    }
)


def assert_no_unused_values(text):
    assert "example.org" not in text
    assert "77000" not in text


@pytest.mark.parametrize(
    "estimator",
    [
        dtframe.classifier(),
        dtframe.classifier("bagging"),
        dtframe.classifier("decision_list"),
        dtframe.regressor("mars", max_terms=3),
    ],
    ids=lambda estimator: str(estimator.learner),
)
def test_save_with_unused_columns_omits_their_values(estimator, tmp_path):
    model = estimator.fit(FRAME, (AGES > 30).astype(int))
    assert model.model_.used_columns.tolist() == [0]
    assert_no_unused_values(to_json(model.model_))
    model.save(tmp_path / "model.json")
    loaded = dtframe.load(tmp_path / "model.json")
    np.testing.assert_array_equal(loaded.predict(FRAME), model.predict(FRAME))
    assert loaded.to_text() == model.to_text()


def test_to_html_with_unused_columns_ranks_them_without_values():
    y = (AGES > 30) ^ (np.arange(200) == 3)
    model = dtframe.TreeClassifier(max_depth=1, splitter={"name": "threshold", "at": "lower"})
    html = model.fit(FRAME, y).to_html(FRAME, y)
    assert '"email"' in html
    assert '"account"' in html
    assert_no_unused_values(html)


def test_partition_plot_of_loaded_model_with_unused_categories_raises(tmp_path):
    y = AGES > 30
    dtframe.TreeClassifier().fit(FRAME, y).save(tmp_path / "model.json")
    model = dtframe.load(tmp_path / "model.json")
    assert "account" in model.plot("partition", FRAME, y).to_svg()
    with pytest.raises(dtframe.UserError, match="does not use column 'email'"):
        model.plot("partition", FRAME, y, columns=["age", "email"])
