import subprocess
import sys

import duckdb
import pytest

PROJECT = {
    "dbt_project.yml": "name: mart\nprofile: mart\nflags: {send_anonymous_usage_stats: false}\n",
    "seeds/more_links.csv": "source,target\nx,y\n",
    "models/clean_links.sql": "SELECT * FROM links",
    "models/fleeting.sql": "{{ config(materialized='ephemeral') }} SELECT * FROM {{ ref('more_links') }}",
    "models/ends.sql": """{{ config(materialized='incremental', unique_key='node',
            post_hook="CREATE OR REPLACE TABLE hooked AS FROM hits('links')") }}
        SELECT * FROM link_traps('{{ ref("fleeting") }}')""",
    "models/live.sql": "SELECT * FROM link_traps('{{ ref('more_links') }}')",
    "models/in_python.py": "def model(dbt, session):\n    return session.sql(\"FROM pagerank('links')\")\n",
    "tests/no_dead_end.sql": "SELECT * FROM link_traps('{{ ref('clean_links') }}') WHERE kind = 'dead end'",
}


def test_a_project_builds_twice(tmp_path, examples):
    profile, model = examples("dbt")
    for name, text in {**PROJECT, "profiles.yml": profile, "models/ranks.sql": model}.items():
        (tmp_path / name).parent.mkdir(exist_ok=True)
        (tmp_path / name).write_text(text)
    twice = "from dbt.cli.main import dbtRunner; assert all(dbtRunner().invoke(['build']).success for _ in range(2))"
    done = subprocess.run([sys.executable, "-c", twice], capture_output=True, encoding="utf-8")
    assert done.returncode == 0, done.stdout + done.stderr
    assert done.stdout.count("PASS=7") == 2
    with duckdb.connect("mart.duckdb") as con:
        assert dict(con.sql("FROM ranks").fetchall()) == pytest.approx({"a": 37 / 81, "b": 35 / 81, "c": 9 / 81})
        assert con.sql("SELECT node, kind FROM ends").fetchall() == [("y", "dead end")]
        assert con.sql("SELECT count(*) FROM hooked JOIN in_python USING (node)").fetchall() == [(3,)]
        assert con.sql("FROM duckdb_functions() WHERE database_name = 'mart'").fetchall() == []
