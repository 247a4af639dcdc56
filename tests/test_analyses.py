"""Each script in sql/ runs as it stands, and each of its queries has something to show."""

from pathlib import Path

import duckdb
import pytest

from dbmine.cli.serving import serve

SCRIPTS = sorted((Path(__file__).parents[1] / "sql").glob("*.sql"))


@pytest.mark.parametrize("script", SCRIPTS, ids=lambda script: script.stem)
def test_analysis(script, con, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    with serve() as url:
        for statement in con.extract_statements(script.read_text("utf-8").replace("http://127.0.0.1:8000/", url)):
            rows = con.execute(statement).fetchall()
            assert rows or statement.type != duckdb.StatementType.SELECT, statement.query
