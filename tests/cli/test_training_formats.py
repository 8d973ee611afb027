"""A model reads new data as it read its training file, through every interface."""

import csv
import io
import runpy
import sqlite3
from contextlib import closing
from datetime import date
from pathlib import Path

import pandas as pd
import pytest
from click.testing import CliRunner

import dtframe
from dtframe.cli.commands.predict import predict
from dtframe.data.dataset import load
from dtframe.data.source import Source
from dtframe.errors import UserError
from dtframe.io.readers import delimited
from dtframe.serialization.saved_format import save_model
from dtframe.training.trainer import Trainer


@pytest.fixture(autouse=True)
def working_directory(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def train_model(values, labels, name="x", **settings):
    """Fit an unpruned tree on a file of one input column, and save it as model.json."""
    rows = (f"{value};{label}\n" for value, label in zip(values, labels, strict=True))
    Path("train.csv").write_text("".join([f"{name};y\n", *rows]), "utf-8")
    table = load(Source(path="train.csv", **settings)).table
    trainer = Trainer(table, dtframe.resolve("classification", pruner="none"))
    save_model(trainer.fit_models([table.make_sample()])[0], "model.json")


def predict_file(content, *options):
    Path("new.csv").write_text(content, "utf-8")
    arguments = ["model.json", "new.csv", *options]
    result = CliRunner().invoke(predict, arguments, catch_exceptions=False)
    return "".join(row["prediction"] for row in csv.DictReader(io.StringIO(result.stdout)))


def predict_with_command(values, *options, name="x"):
    return predict_file("".join(f"{line}\n" for line in (name, *values)), *options)


def predict_with_estimator(values, name="x"):
    return "".join(dtframe.load("model.json").predict(pd.DataFrame({name: values})))


def predict_with_python_export(values, name="x"):
    dtframe.load("model.json").export("exported.py")
    return "".join(runpy.run_path("exported.py")["predict"]({name: value}) for value in values)


INTERFACES = (predict_with_command, predict_with_estimator, predict_with_python_export)
parametrize_interfaces = pytest.mark.parametrize("predict_values", INTERFACES)
DAY_FIRST_DATES = ["13/01/2024", "20/01/2024", "14/03/2024", "25/04/2024"]
PERCENTAGES = ["10%", "40%", "70%", "90%"]


@parametrize_interfaces
@pytest.mark.parametrize(
    ("training_values", "settings", "new_values", "expected"),
    [
        ([300, 450, 700, -999], {"gaps": [-999]}, [300, -999, -999.0, -998], "abba"),
        ([300, 450, 700, "unknown"], {"gaps": "unknown"}, ["300", "unknown"], "ab"),
        (["1,5", "2,5", "7,5", "-9,90"], {"gaps": "-9,9"}, [1.5, -9.9], "ab"),
        (["NA", "NA", "EU", "na"], {"gaps": "na"}, ["NA", "na"], "ab"),
        (["1.200", "2.000", "3.500", "5.000"], {"decimal": "comma"}, ["4.000", "1.000"], "ba"),
        (["1.200", "2.000", "3.500", "5.000"], {"decimal": "comma"}, ["4000.5", "7.5"], "ba"),
        (["1,25", "2,5", "3,5", "5,0"], {}, ["3,125", "1,125"], "ba"),
        (["1,200.5", "2,000", "3,500", "5,000"], {}, ["4,000"], "b"),
        (DAY_FIRST_DATES, {}, ["01/04/2024", "04/01/2024", "01/04/24"], "bab"),
        (DAY_FIRST_DATES, {}, ["2024-04-01"], "b"),
        ([*DAY_FIRST_DATES[:3], "01/01/1900"], {"gaps": "01/01/1900"}, ["1900-01-01"], "b"),
        (["13 1 24", "20 1 24", "14 3 24", "1 4 24"], {"date_format": "%d %m %y"}, ["2 4 24"], "b"),
        (["15/03/55", "15/03/60", "14/02/90", "14/02/99"], {}, ["01/02/56", "01/02/05"], "ab"),
        (PERCENTAGES, {}, ["40%", "80%"], "ab"),
        (PERCENTAGES, {}, [0.4, 0.8], "ab"),
        (["True", "True", "False", "False"], {}, [1, 0], "ab"),
        (["007", "007", "012", "012"], {}, [7, 12], "ab"),
        (["007", "007", "012", "012"], {}, ["7", "12.0"], "ab"),
        (["C", "C", "Q", "Q"], {}, ["c", " q "], "ab"),
    ],
)
def test_new_values_are_read_as_in_training(
    predict_values, training_values, settings, new_values, expected
):
    train_model(training_values, "aabb", **settings)
    assert predict_values(new_values) == expected


@parametrize_interfaces
def test_value_matching_several_categories_is_unseen(predict_values):
    train_model(["Ab", "aB", "other", "other", "other"], "aabbb")
    assert predict_values(["Ab", "aB", "ab"]) == "aab"


@parametrize_interfaces
@pytest.mark.parametrize(("name", "value", "scale"), [("x", 40, "0.4"), ("x (%)", 0.4, "40")])
def test_bare_number_on_other_percent_scale_is_rejected(predict_values, name, value, scale):
    train_model(PERCENTAGES, "aabb", name)
    with pytest.raises(ValueError, match=rf"Column 'x.*40% stored as {scale}\b"):
        predict_values([value], name=name)


def test_training_outlier_does_not_admit_percentage_points():
    train_model([*PERCENTAGES[:3], "5000%"], "aabb")
    with pytest.raises(UserError, match="could be 40% or 4000%"):
        predict_with_command([40])


def test_percent_scale_option_resolves_conflict():
    train_model(PERCENTAGES, "aabb")
    assert predict_with_command([40, 80], "--percent-scale", "points") == "ab"
    train_model([10, 40, 70, 90], "aabb")
    with pytest.raises(UserError, match=r"Column 'x' holds percentages.*--percent-scale=points"):
        predict_with_command(["40%", "80%"])
    assert predict_with_command(["40%", "80%"], "--percent-scale", "points") == "ab"


@pytest.mark.parametrize("name", ["x", "x (%)"])
def test_percentages_match_training_fractions(name):
    train_model([0.1, 0.4, 0.7, 0.9], "aabb", name)
    assert predict_with_command(["40%", "80%"], name=name) == "ab"


def test_file_evidence_and_options_override_training_format():
    train_model(DAY_FIRST_DATES, "aabb")
    assert predict_with_command(["01/04/2024", "01/13/2024"]) == "aa"
    assert predict_with_command(["01/04/2024"], "--date-format", "mdy") == "a"
    train_model(["1.200", "2.000", "3.500", "5.000"], "aabb", decimal="comma")
    assert predict_with_command(["4.000"], "--decimal", "point") == "a"
    assert predict_file("x,other\n4.000,0.25\n") == "a"


@pytest.mark.parametrize(
    ("training_values", "new_value", "message"),
    [
        (["1,25", "2,5", "3,5", "5,0"], "3.125", "could be 3.125 or 3125"),
        (["1.25", "2.5", "3.5", "5.0"], "3,125", "could be 3125 or 3.125"),
        (["1 kg", "2 kg", "3 kg", "4 kg"], "3 lb", "is in lb, but was in kg"),
        (["$1", "$2", "$3", "$4"], "€3", r"is in €, but was in \$"),
    ],
)
def test_conflict_with_training_format_is_rejected(training_values, new_value, message):
    train_model(training_values, "aabb")
    with pytest.raises(UserError, match=message):
        predict_with_command([new_value])


def test_late_evidence_against_earlier_chunks_is_rejected(monkeypatch):
    train_model(DAY_FIRST_DATES, "aabb")
    monkeypatch.setattr(delimited, "CHUNK_CHARACTERS", 5000)
    with pytest.raises(UserError, match=r"read with 'dmy'.*later rows need 'mdy'"):
        predict_with_command(["01/04/2024"] * 2000 + ["01/13/2024"])


def test_test_file_uses_training_format():
    train_model(["1,25", "2,5", "3,5", "5,0"], "aabb")
    Path("test.csv").write_text("x;y\n3,125;b\n")
    assert load(Source(path="train.csv", test="test.csv")).test.values.tolist() == [[3.125]]


def test_serial_numbers_for_dates_are_rejected():
    train_model(DAY_FIRST_DATES, "aabb")
    assert predict_with_estimator([date(2024, 4, 1)]) == "b"
    with pytest.raises(UserError, match="held dates in training"):
        predict_with_estimator([45383])


@pytest.mark.parametrize("training_values", [[1, 2, 3, 4], list("uuvv"), DAY_FIRST_DATES])
def test_blank_used_column_is_rejected(training_values):
    train_model(training_values, "aabb")
    content = "x,id,y\n" + "".join(f",{index},a\n" for index in range(20))
    with pytest.raises(UserError, match=r"Column 'x' is blank in all 20 rows.*--lenient"):
        predict_file(content)
    assert len(predict_file(content, "--lenient")) == 20
    assert len(predict_file(content.removesuffix(",19,a\n"))) == 19
    Path("test.csv").write_text(content)
    with pytest.raises(UserError, match="Column 'x' is blank"):
        load(Source(path="train.csv", test="test.csv"))
    with pytest.warns(UserWarning, match="Column 'x' is missing"):
        predict_with_estimator([None] * 20)


def test_blank_column_with_missing_training_values_is_accepted():
    train_model([1, 2, 3, ""], "aabb")
    assert predict_file("x,id\n" + ",1\n" * 20) == "b" * 20


def test_file_with_shifted_positional_names_is_rejected():
    dtframe.TreeClassifier().fit([[0, 0], [0, 1]], ["a", "b"]).save("model.json")
    assert predict_file("x0,x1\n0,1\n") == "b"
    with pytest.raises(UserError, match="needs the column 'x0'"):
        predict_file("x1,x2\n0,1\n")


@pytest.mark.parametrize(
    ("training_values", "settings", "cells", "expected"),
    [
        ([300, 450, 700, -999], {"gaps": [-999]}, [300, -999], "ab"),
        (["1,5", "2,5", "7,5", "-9,90"], {"gaps": "-9,9"}, [1.5, -9.9], "ab"),
        ([*DAY_FIRST_DATES[:3], "01/01/1900"], {"gaps": "01/01/1900"}, ["1900-01-01"], "b"),
        (["1", "1", "TRUE", "other"], {}, ["1.0", "true"], "ab"),
        (PERCENTAGES, {}, [0.4, 0.8], "ab"),
    ],
)
def test_sql_export_uses_training_format(training_values, settings, cells, expected):
    train_model(training_values, "aabb", **settings)
    with closing(sqlite3.connect(":memory:")) as connection:
        pd.DataFrame({"x": cells}).to_sql("cells", connection)
        rows = connection.execute(f"SELECT {dtframe.load('model.json').to_sql()} FROM cells")
        assert "".join(label for (label,) in rows) == predict_with_estimator(cells) == expected
