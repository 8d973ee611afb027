import pytest

from dtframe.errors import UserError
from dtframe.experiment.config.overrides import parse_values, parse_yaml, split_override

CRITERIA = ["gini", "goodness", "entropy"]


def parse_argument(argument, is_sweep=False):
    key, text = split_override(argument)
    return parse_values(key, text, is_sweep, list_choices=lambda group: CRITERIA)


@pytest.mark.parametrize("is_sweep", [False, True])
@pytest.mark.parametrize(
    "text",
    [
        "Préstamo",
        "~/a.csv",
        "a#1",
        "my file (1).csv",
        "数据.csv",
        "Income, net",
        "007",
        "1e3",
        "1.50",
        "true",
        "[USD] price",
        "range(km)",
        "a=b",
        "it's",
        r"C:\new\t.csv",
        ",",
        "R&D <k>",
    ],
)
def test_parse_values_name_or_path_needs_no_hydra_quotes(text, is_sweep):
    assert parse_argument(f"data.target={text}", is_sweep) == [text]


@pytest.mark.parametrize(
    ("argument", "expected"),
    [
        ("criterion.q=1.5", 1.5),
        ("+criterion.q=1e-3", 0.001),
        ("pruner=none", "none"),
        ("pruner=null", None),
        ("~pruner", None),
        ("stopping.min_gain=false", False),
        ("data.path='a,b.csv'", "a,b.csv"),
        ("data.ignore=a,b", ["a", "b"]),
        ("data.ignore=[Año,Nº de (x)]", ["Año", "Nº de (x)"]),
        ("data.class_weight={sí:2,no:0.5}", {"sí": 2, "no": 0.5}),
        ("data.costs=[[0,1],[5,0]]", [[0, 1], [5, 0]]),
        ("data.types.Año=categorical", "categorical"),
        ("data.sheet=Año 2", "Año 2"),
    ],
)
def test_parse_values_single_value_has_hydra_type(argument, expected):
    assert parse_argument(argument) == [expected]


@pytest.mark.parametrize(
    ("argument", "expected"),
    [
        ("criterion=gini,entropy,gini", ["gini", "entropy"]),
        ("criterion=glob(g*)", ["gini", "goodness"]),
        ("criterion=glob(*,exclude=gini)", ["goodness", "entropy"]),
        ("criterion=gini,{name:'tsallis',q:1.5}", ["gini", {"name": "tsallis", "q": 1.5}]),
        ("criterion=glob(e*),gini", ["entropy", "gini"]),
        ("stopping.max_depth=range(1,4)", [1, 2, 3]),
        ("data.path=año (1).csv,b.csv", ["año (1).csv", "b.csv"]),
        ("data.ignore=[a],[a,ñ]", [["a"], ["a", "ñ"]]),
    ],
)
def test_parse_values_sweep_lists_distinct_values(argument, expected):
    assert parse_argument(argument, is_sweep=True) == expected


def test_parse_values_existing_path_with_comma_is_one_value(tmp_path):
    path = tmp_path / "a,b.csv"
    path.touch()
    assert parse_argument(f"data.path={path}", is_sweep=True) == [str(path)]


@pytest.mark.parametrize(
    ("argument", "message"),
    [
        ("criterion=gini,entropy", "Add -m"),
        ("gini", "Write key=value"),
        ("criterion=glob(z*)", "no value"),
        ("criterion.q=interval(1,2)", "range"),
        ("data.costs=[[0,1]", "Write a list as"),
    ],
)
def test_parse_values_invalid_argument_suggests_remedy(argument, message):
    with pytest.raises(UserError, match=message):
        parse_argument(argument)


def test_parse_yaml_scalars_follow_override_grammar():
    text = "positive: yes\nalpha: 1e-3\nlevel: '1'\nrule: false\nunset:\n"
    expected = {"positive": "yes", "alpha": 0.001, "level": "1", "rule": False, "unset": None}
    assert parse_yaml(text) == expected
