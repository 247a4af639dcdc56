"""An encoding learned from columns on disk."""

import json

import pytest

from dbmine.features import shuffling
from dbmine.runtime import disk

TABLE = """CREATE TYPE size AS ENUM ('s', 'm', 'l');
    CREATE VIEW t AS SELECT 1e9 + i % 1000 AS x, 'c' || nullif(i % 7, 0) AS c, i % 3 = 0 AS b, (i % 11)::TEXT AS digits,
        ['s', 'm', 'l'][i % 4]::size AS size, i % 5 AS w, if(i % 9 = 0, 'NaN'::DOUBLE, i % 50) AS amount,
        i % 50 > 9 AS y
    FROM range(200000) r(i)"""


@pytest.mark.parametrize("arguments", ["'y', 'baseline'", "'amount', 'baseline', weight := 'w'"])
def test_the_model_is_the_same(sql, spill_files, monkeypatch, arguments):
    def model():
        [(text,)] = sql(f"SELECT model FROM train('t', {arguments})")
        return json.loads(text, parse_float=lambda number: float(f"{float(number):.9g}"))

    sql(TABLE)
    expected, on_disk, separate = model(), [], shuffling._separated_on_disk
    monkeypatch.setattr(shuffling, "_separated_on_disk", lambda *given: on_disk.append(1) or separate(*given))
    monkeypatch.setattr(disk, "BLOCK_ROWS", 30_000)
    sql("SET memory_limit = '24MB'")
    assert model() == expected
    assert on_disk
    assert spill_files() == []
