"""Input that waits on disk, through a small function declared for the purpose."""

from typing import Annotated

import duckdb
import numpy as np
import pytest

from dbmine.bridge import Context, Key, KeyList, KeyOf, Number, Reads, Rows, table_function
from dbmine.bridge.declare import FUNCTIONS
from dbmine.runtime import InputError, disk

TABLE = """CREATE VIEW t AS SELECT nullif(least(i % 20, 3), 2) AS g, 'k' || (i * 7) % 11 AS key, (i % 5)::DOUBLE AS x,
    ['k' || i % 3, 'k1'][:i % 3] AS tags FROM range(600000) r(i)"""


@pytest.fixture(scope="module", autouse=True)
def declared():
    @table_function({"key": KeyOf("key"), "total": "DOUBLE", "on_disk": "BOOLEAN"})
    def totals(
        context: Context,
        t: Annotated[Rows, Reads(key=Key("key"), x=Number(), tags=KeyList("key", lookup=True), spills=True)],
        fails: bool = False,
    ):
        sums = np.zeros(len(context.keys["key"]))
        for block in disk.blocks(len(t)):
            tags = t["tags"][block]
            np.add.at(sums, t["key"][block], t["x"][block] * np.diff(tags.offsets))
            np.add.at(sums, tags.values, 1)
        if fails:
            raise InputError("as asked")
        return {"key": np.arange(len(sums)), "total": sums, "on_disk": np.full(len(sums), t.is_on_disk)}

    yield
    del FUNCTIONS["totals"]


@pytest.mark.parametrize(("groups", "on_disk"), [("NULL", {True}), ("['g']", {True, False})])
def test_spilled_rows_give_the_same_answer(sql, spill_files, monkeypatch, groups, on_disk):
    monkeypatch.setattr(disk, "BLOCK_ROWS", 50_000)
    sql(TABLE)
    held = sql(f"FROM totals('t', group_by := {groups})")
    sql("SET memory_limit = '30MB'")
    spilled = sql(f"FROM totals('t', group_by := {groups})")
    assert [row[:-1] for row in spilled] == [row[:-1] for row in held]
    assert ({row[-1] for row in held}, {row[-1] for row in spilled}) == ({False}, on_disk)
    assert spill_files() == []


def test_files_go_after_an_error(sql, spill_files):
    sql(f"{TABLE}; SET memory_limit = '30MB'")
    with pytest.raises(duckdb.InvalidInputException, match="as asked"):
        sql("FROM totals('t', fails := true)")
    assert spill_files() == []


def test_it_stops_before_the_disk_is_full(sql, spill_files, monkeypatch):
    monkeypatch.setattr(disk, "_SPARE_DISK_BYTES", 2**60)
    sql(f"{TABLE}; SET memory_limit = '30MB'")
    with pytest.raises(duckdb.InvalidInputException, match=r"totals: the disk of .* is full. SET temp_directory"):
        sql("FROM totals('t')")
    assert spill_files() == []


def test_without_files_it_refuses(sql):
    sql(f"{TABLE}; SET memory_limit = '12MB'; SET enable_external_access = false")
    with pytest.raises(duckdb.InvalidInputException, match=r"totals: needs at least .* memory_limit"):
        sql("FROM totals('t')")
