"""SQL literals and identifiers."""

import re
import sqlite3
from contextlib import closing

import numpy as np
import pandas as pd
import pytest

import dtframe
from dtframe.export.sql.literals import format_double


def test_format_double_in_sqlite_round_trips():
    rng = np.random.default_rng(0)
    numbers = (rng.normal(size=5000) * 10.0 ** rng.integers(-30, 30, 5000)).tolist()
    with closing(sqlite3.connect(":memory:")) as connection:
        rows = [connection.execute(f"SELECT {format_double(x)}").fetchone() for x in numbers]
    assert [number for (number,) in rows] == numbers


@pytest.mark.parametrize(
    ("dialect", "identifier", "literal"),
    [
        ("postgres", '"a""`]\\"', r"('it''s' || SUBSTR('\\', 1, 1) || '')"),
        ("mysql", '`a"``]\\`', r"CONCAT('it''s', SUBSTR('\\', 1, 1), '')"),
        ("bigquery", '`a"\\`]\\\\`', "'it\\'s\\\\'"),
        ("sqlserver", '[a"`]]\\]', "N'it''s\\'"),
    ],
)
def test_quoting_follows_the_dialect(dialect, identifier, literal):
    model = dtframe.TreeClassifier().fit(pd.DataFrame({'a"`]\\': [1, 2]}), ["it's\\", "b"])
    sql = model.to_sql(dialect)
    assert re.search(rf"CAST\({re.escape(identifier)} AS \w+\) END <= 1\.5\b", sql)
    assert f"THEN {literal}\n" in sql
