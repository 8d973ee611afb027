import subprocess
import sys

import numpy as np
import pytest

from dtframe.data.dataset import load, load_table
from dtframe.data.source import TABLE_DIRECTORY, Source, get_bundled_sources
from dtframe.errors import UserError
from dtframe.tabular.frames import make_table

CONTENT = """\
x,shop,w,day,fold,arm,y
1,a,1,2024-01-03,10,t,good
2,a,2,2024-01-01,10,c,bad
3,b,3,2024-01-02,2,t,
4,b,0,2024-01-02,2,,good
5,c,1,2024-01-04,2,c,good
"""


@pytest.mark.parametrize("name", get_bundled_sources())
def test_load_bundled_table_equals_its_dataframe(name):
    source = get_bundled_sources()[name]
    table = load(source).table
    frame_table = make_table(*load_table(name), source.task)
    assert table.schema == frame_table.schema
    np.testing.assert_allclose(table.values, frame_table.values, rtol=1e-15)
    np.testing.assert_array_equal(table.y, frame_table.y)
    assert load(Source(path=source.path)).table.schema == table.schema
    assert f"`{source.path.split(':')[1]}`" in (TABLE_DIRECTORY / "CREDITS.md").read_text("utf-8")


def test_bundled_sources_do_not_import_pandas():
    code = "import sys, dtframe.data.source as source; source.get_bundled_sources();"
    code += "assert 'pandas' not in sys.modules"
    subprocess.run([sys.executable, "-c", code], check=True)


def test_load_columns_with_role_are_not_inputs(load_content):
    dataset = load_content(
        CONTENT,
        "my file (1).csv",
        weight="w",
        group="shop",
        time="day",
        folds="fold",
        side="arm",
        positive="bad",
        class_weight={"bad": 5},
    )
    table = dataset.table
    assert [column.name for column in table.schema.columns] == ["x"]
    assert (table.weights.tolist(), dataset.row_weights.tolist()) == ([1, 10, 0, 1], [1, 2, 0, 1])
    assert (table.groups.tolist(), dataset.folds.tolist()) == ([0, 0, 1, 2], [1, 1, 0, 0])
    assert np.argsort(table.time).tolist() == [1, 2, 0, 3]
    assert table.side["arm"].tolist() == ["t", "c", None, "c"]
    assert (dataset.name, table.schema.target.positive) == ("my file (1)", 0)
    assert "left out: 1 row without a target (row 4)" in dataset.summary


def test_load_without_target_setting_uses_last_unassigned_column(load_content):
    dataset = load_content(CONTENT, ignore=["y", "arm"], weight="fold", time="day")
    assert dataset.summary[1].startswith("target: w ")


@pytest.mark.parametrize(
    ("cells", "settings", "classes"),
    [
        ([0, 1, 1], {}, (0, 1)),
        (["1.0", "2.0", "10.0"] * 3, {}, (1, 2, 10)),
        (["NA", "None", "NA"], {}, ("NA", "None")),
        (["01", "02", "01"], {}, ("01", "02")),
        ([0.5, 1.5, 0.5], {}, ()),
        ([70, 80, 90, 100, 10, 15, 20, 10, 25, 10], {}, ()),
        ([0, 1, 1], {"task": "regression"}, ()),
        ([0.5, 1, 0.5], {"task": "classification"}, ("0.5", "1")),
        ([5, 60, 700], {"positive": 5}, (5, 60, 700)),
    ],
)
def test_load_target_values_determine_task(load_content, cells, settings, classes):
    content = "x,y\n" + "".join(f"1,{cell}\n" for cell in cells)
    assert load_content(content, **settings).table.schema.target.classes == classes


def test_load_several_numeric_targets_gives_outputs(load_content):
    assert load_content(CONTENT, target=["x", "w"]).table.y[1].tolist() == [2, 2]


def test_load_fold_file_skips_unlabeled_rows(load_content, tmp_path):
    (tmp_path / "folds.txt").write_text("1\n0\n0\n1\n0\n")
    assert load_content(CONTENT, folds=str(tmp_path / "folds.txt")).folds.tolist() == [1, 0, 1, 0]


def test_load_test_file_uses_training_types(load_content, tmp_path):
    (tmp_path / "later.csv").write_text("y;extra;code;x\ngood;0;12;1,5\nawful;0;7;2\n;0;12;3\n")
    dataset = load_content("x,code,y\n1,007,good\n2,12,bad\n", test=str(tmp_path / "later.csv"))
    np.testing.assert_array_equal(dataset.test.values, [[1.5, 1], [2, 0]])
    assert dataset.test.schema.target.classes == ("awful", "bad", "good")
    assert (dataset.table.y.tolist(), dataset.test.y.tolist()) == ([2, 1], [2, 0])


def test_digest_different_data_differs(load_content):
    datasets = [
        load_content(CONTENT),
        load_content(CONTENT.replace("5,c", "6,c")),
        load_content(CONTENT, class_weight="balanced"),
    ]
    assert len({dataset.digest for dataset in datasets}) == 3


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"target": "shp"}, "Did you mean 'shop'"),
        ({"ignore": ["x", "nope"]}, r"No column named 'nope'.*data\.ignore"),
        ({"types": {"x": "numerc"}}, "Did you mean 'numeric'"),
        ({"types": "numeric"}, "must look like"),
        ({"types": {"shop": "numeric"}}, "No cell of column 'shop'"),
        ({"task": "ranking"}, "classification or regression"),
        ({"task": "regression"}, "holds 'bad', 'good'"),
        ({"target": "day"}, "holds dates"),
        ({"target": "w", "weight": "w"}, "no other data setting"),
        ({"group": "arm"}, "empty in row 5"),
        ({"time": "shop"}, "numbers or dates"),
        ({"group": "shop", "folds": "x"}, "more than one"),
        ({"positive": "god"}, "Did you mean 'good'"),
        ({"encoding": "klingon"}, "No encoding"),
        ({"decimal": "x"}, r"data\.decimal"),
        ({"header": "top"}, "row number"),
        ({"test": "absent.csv"}, "no file 'absent.csv'"),
    ],
)
def test_load_invalid_setting_raises(load_content, settings, message):
    with pytest.raises(UserError, match=message):
        load_content(CONTENT, **settings)


@pytest.mark.parametrize(
    ("content", "expected"),
    [("x,c,y\n1,a,u\n2,b,v\n", "e8fa494db378f2b8"), ("c,y\na,1.5\nb,2\n", "48c5fd49b874e185")],
)
def test_digest_known_table_equals_logged_value(load_content, content, expected):
    assert load_content(content).digest == expected
