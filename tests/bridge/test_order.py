"""A relation that is read in an order that SQL sets."""

from typing import Annotated

import numpy as np
import pytest

from dbmine.bridge import Context, Number, Reads, Rows, table_function
from dbmine.bridge.declare import FUNCTIONS
from dbmine.runtime.disk import blocks

ROWS = "(SELECT i % 2 AS g, (i * 7919) % 600000 AS x FROM range(600000) r(i))"


@pytest.fixture(scope="module", autouse=True)
def declared():
    @table_function({"rows": "BIGINT", "falls": "BOOLEAN", "on_disk": "BOOLEAN"})
    def falling(
        context: Context, t: Annotated[Rows, Reads(x=Number(), spills=True, order=lambda _: ["source.x DESC"])]
    ):
        values = np.concatenate([t["x"][block] for block in blocks(len(t), 1000)])
        return {"rows": [len(values)], "falls": [bool((np.diff(values) < 0).all())], "on_disk": [t.is_on_disk]}

    yield
    del FUNCTIONS["falling"]


def test_rows_and_groups_come_sorted(sql):
    sql("SET threads = 3")
    assert sql("FROM falling(?)", ROWS) == [(600000, True, False)]
    assert sql("FROM falling(?, group_by := ['g'])", ROWS) == [(group, 300000, True, False) for group in (0, 1)]


def test_rows_on_disk_come_sorted(sql, tmp_path):
    sql(f"SET threads = 1; SET temp_directory = '{tmp_path}'; SET memory_limit = '22MB'")
    assert sql("FROM falling(?)", ROWS) == [(600000, True, True)]
    assert sql("SELECT g, falls FROM falling(?, group_by := ['g'])", ROWS) == [(0, True), (1, True)]
