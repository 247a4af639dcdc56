"""Models that earlier releases stored must score as they did. Never regenerate a fixture: add one for a new shape."""

import json
from pathlib import Path

import pytest

from dbmine.models.format import FORMAT
from dbmine.models.shape import SHAPES

FOLDER = Path(__file__).parents[2] / "fixtures" / "models"
STORED = sorted(FOLDER.glob("format_*/*.sql"))


@pytest.mark.parametrize("script", STORED, ids=lambda script: f"{script.parent.name}-{script.stem}")
def test_a_stored_model_scores_the_same(con, script):
    """Each script makes `model`, and `expected` with an `id` and what `predict` added to that row of `cases`."""
    con.execute((FOLDER / "cases.sql").read_text("utf-8") + script.read_text("utf-8"))
    expected = con.sql("FROM expected ORDER BY id")
    found = con.sql("FROM predict('model', 'cases') ORDER BY id").select(*expected.columns)
    assert found.types == expected.types
    for found_row, expected_row in zip(found.fetchall(), expected.fetchall(), strict=True):
        for one, other in zip(found_row, expected_row, strict=True):
            assert one == (pytest.approx(other, rel=1e-6, abs=1e-9) if isinstance(other, float | dict) else other)


def test_each_shape_has_a_fixture(sql):
    kinds = set()
    for script in FOLDER.glob(f"format_{FORMAT}/*.sql"):
        sql("DROP TABLE IF EXISTS model; DROP TABLE IF EXISTS expected;" + script.read_text("utf-8"))
        kinds |= {
            part["shape"]["kind"] for (text,) in sql("SELECT model FROM model") for part in json.loads(text)["parts"]
        }
    assert kinds == set(SHAPES)


def test_a_stored_stream_goes_on(sql):
    sql((FOLDER / "format_1" / "stream.sql").read_text("utf-8"))
    sql("CREATE TABLE later AS SELECT 999 + i AS tick, i % 10 AS x, 'red' colour, x < 4 won FROM range(3000) r(i)")
    sql("CREATE TABLE updated AS FROM update_model('model', 'later')")
    assert sql("SELECT rows FROM updated") == [(3540,)]
    assert dict(sql("FROM evaluate('updated', 'later')"))["accuracy"] == 1
