import csv
import io
import subprocess
import sys
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from click.testing import CliRunner

import dtframe
from dtframe.cli.commands.predict import predict
from dtframe.data.dataset import load_table
from dtframe.errors import UserError
from dtframe.io.readers import delimited

TRAINING = pd.DataFrame({"code": ["007", "7", "7", "7"], "x": [1, 1, 1, 2], "unused": 0.0})


@pytest.fixture(autouse=True)
def default_model(tmp_path, monkeypatch):
    """Save model.json in the working directory: 007 is "bond", and 7 is "low" or "high" by x."""
    monkeypatch.chdir(tmp_path)
    dtframe.TreeClassifier().fit(TRAINING, ["bond", "low", "low", "high"]).save("model.json")


def run_predict(content, *options):
    """Run `dtframe predict` on a file of `content`. Return the output rows and standard error."""
    Path("new.csv").write_bytes(content.encode() if isinstance(content, str) else content)
    arguments = ["model.json", "new.csv", *options]
    result = CliRunner().invoke(predict, arguments, catch_exceptions=False)
    return list(csv.DictReader(io.StringIO(result.stdout))), result.stderr


def predict_labels(content, *options):
    rows, _ = run_predict(content, *options)
    return [row["prediction"] for row in rows]


def test_predict_reordered_columns_are_parsed_as_in_training():
    rows, notes = run_predict("extra;X;code\na;1,2;007\nb;1,2;7\nc;1,8;7\n")
    assert [row["prediction"] for row in rows] == ["bond", "low", "high"] and not notes
    assert rows[0] == {
        "prediction": "bond",
        "probability_bond": "1",
        "probability_high": "0",
        "probability_low": "0",
    }


@pytest.mark.parametrize("write_method", ["to_csv", "to_parquet", "to_excel"])
def test_predict_file_matches_dataframe(monkeypatch, write_method):
    frame, labels = load_table("titanic")
    frame = frame[::3]
    labels = labels[::3]
    model = dtframe.TreeClassifier(max_depth=5).fit(frame, labels)
    model.save("model.json")
    monkeypatch.setattr(delimited, "CHUNK_CHARACTERS", 1000)
    buffer = io.BytesIO()
    getattr(frame, write_method)(buffer)
    rows = pd.DataFrame(run_predict(buffer.getvalue())[0])
    assert rows.prediction.tolist() == model.predict(frame).tolist()
    np.testing.assert_array_equal(rows.iloc[:, 1:].map(float), model.predict_proba(frame))


def test_predict_several_targets_and_dates_gives_each_output():
    days = pd.DataFrame({"day": pd.to_datetime(["2024-01-10", "2024-02-10"])})
    outputs = pd.DataFrame({"a": [-1.5, 2], "b": [3, 4]})
    dtframe.TreeRegressor().fit(days, outputs).save("model.json")
    with pytest.raises(UserError, match="--date-format=dmy"):
        run_predict("day\n02/01/2024\n")
    rows, _ = run_predict("day\n02/01/2024\n", "--date-format=dmy")
    assert rows == [{"prediction_a": "-1.5", "prediction_b": "3"}]


def test_predict_date_order_persists_across_chunks(monkeypatch):
    days = pd.DataFrame({"day": pd.to_datetime(["2024-01-20", "2024-02-01"])})
    dtframe.TreeClassifier().fit(days, ["january", "february"]).save("model.json")
    monkeypatch.setattr(delimited, "CHUNK_CHARACTERS", 7000)
    content = "day\n" + "01/01/2024\n" * 600 + "20/01/2024\n" + "01/02/2024\n" * 900
    assert predict_labels(content) == ["january"] * 601 + ["february"] * 900


def test_predict_trained_question_mark_stays_category():
    frame = pd.DataFrame({"job": [" ?", " clerk", None]})
    dtframe.TreeClassifier().fit(frame, list("abc")).save("model.json")
    assert predict_labels("n,job\n1, ?\n2, clerk\n3,\n") == list("abc")


def test_predict_unseen_categories_are_counted():
    rows, notes = run_predict("code,x\n8,1\n9,2\n,1\n")
    assert len(rows) == 3 and "'8', '9'" in notes and "2 rows" in notes


def test_predict_invalid_number_needs_lenient():
    with pytest.raises(UserError, match=r"'two' in row 3.*--lenient"):
        run_predict("code,x\n7,1\n7,two\n")
    assert predict_labels("code,x\n7,two\n", "--lenient") == predict_labels("code,x\n7,\n")


def test_predict_copied_formula_is_escaped():
    notes = ["=1+1", "+cmd|x", "@SUM(A1)", " -2+3", "-2.5", "-", 'a "b",\nc']
    frame = pd.DataFrame({"=head": notes, "prediction": "old", "code": "007", "x": 1})
    rows, _ = run_predict(frame.to_csv(index=False, quoting=csv.QUOTE_ALL), "--with-input")
    assert [row["'=head"] for row in rows] == [*(f"'{note}" for note in notes[:4]), *notes[4:]]
    assert {(row["input_prediction"], row["code"]) for row in rows} == {("old", "007")}


def test_predict_formula_in_class_label_is_escaped():
    dtframe.TreeClassifier().fit(TRAINING, ["=evil()", "-1", "-1", "-1"]).save("model.json")
    rows, _ = run_predict("id,code\n5,007\n6,7\n", "--keep", "id")
    assert [list(row.values())[:2] for row in rows] == [["5", "'=evil()"], ["6", "-1"]]


def test_predict_no_rows_writes_header(tmp_path):
    run_predict("code,x\n", "-o", "out.csv")
    assert (tmp_path / "out.csv").read_text().startswith("prediction,probability_bond,")


@pytest.mark.parametrize(
    ("content", "options", "message"),
    [
        ("code,y\n7,1\n", [], "needs the column 'x'"),
        ("code,x,x\n7,1,2\n", [], "Two columns are named 'x'"),
        ("code,x\n7,1\n", ["--keep", "cod"], "Did you mean 'code'"),
        ("code,x\n7,1\n", ["-o", "new.csv"], "would be overwritten"),
        ("code,x\n7,1\n", ["-o", "out.xlsx"], "written as CSV"),
        ("code,x\n" + "7,1\n" * 500 + "7,oops\n", [], "row 502"),
    ],
    ids=lambda value: str(value)[:16],
)
def test_predict_error_leaves_files_unchanged(tmp_path, monkeypatch, content, options, message):
    monkeypatch.setattr(delimited, "CHUNK_CHARACTERS", 100)
    (tmp_path / "out.csv").write_text("earlier")
    with pytest.raises(UserError, match=message):
        run_predict(content, "-o", "out.csv", *options)
    files = {file.name: file.read_text() for file in tmp_path.iterdir() if file.suffix != ".json"}
    assert files == {"out.csv": "earlier", "new.csv": content}


def test_predict_saved_file_imports_neither_mlflow_nor_hydra():
    command = [sys.executable, "-X", "importtime", "-m", "dtframe.cli"]
    command += ["predict", "model.json", "-"]
    process = subprocess.run(command, input="code,x\n7,2\n", capture_output=True, text=True)
    assert process.stdout.splitlines()[1].startswith("high,")
    imported = {line.rpartition("|")[2].strip() for line in process.stderr.splitlines()}
    assert "numpy" in imported and not imported & {"mlflow", "hydra", "sklearn"}
