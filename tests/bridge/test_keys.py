"""Keys are equal, ordered and typed as DuckDB itself has them."""

import duckdb
import pytest

AWKWARD = {
    "DOUBLE": "0.0; -0.0; 'nan'; 'inf'; 0.1; 1e-320; 0.30000000000000004",
    "FLOAT": "0.1; 16777216; -1",
    "BIGINT": "-9223372036854775808; 9223372036854775807; 0; -1",
    "HUGEINT": "170141183460469231731687303715884105727; -5; 7",
    "BOOLEAN": "true; false",
    "INTERVAL": "'1 day'; '24 hours'; '1 month'; '-3 seconds'",
    "TIMESTAMP": "'infinity'; '2020-01-01 00:00:00.000001'; '0001-01-01 (BC)'",
    "TIMESTAMPTZ": "'2021-10-31 00:30:00+00'; '2021-10-31 01:30:00+00'",
    "TIMESTAMP_NS": "'2020-01-01 00:00:00.000000001'; '2020-01-01'",
    "TIME": "'24:00:00'; '00:00:01'",
    "VARCHAR": "''; ' '; 'NULL'; 'é'; 'z'; chr(0)",
    "VARCHAR COLLATE NOCASE": "'a'; 'A'; 'B'; 'c'",
    "VARCHAR COLLATE NOCASE.NOACCENT": "'é'; 'E'; 'f'",
    "BLOB": "'\\xFF'; '\\xFF\\xFF'; ''; '\\x00'",
    "UUID": "'ffffffff-0000-0000-0000-000000000000'; '00000000-0000-0000-0000-00000000000a'",
    "ENUM('low', 'it''s high')": "'it''s high'; 'low'",
    "VARCHAR[]": "['a, b']; ['a', 'b']; []; [NULL]; ['NULL']; ['']; [' ''\"\\']",
    "INTEGER[2]": "[1, 2]; [1, NULL]",
    "MAP(VARCHAR, INTEGER)": "MAP {'a=b': 1}; MAP {'a': 2}",
    "JSON": "'{\"a\": 1}'; '2'",
}


@pytest.mark.parametrize("kind", AWKWARD)
def test_awkward_values(sql, kind):
    sql(f"SET TimeZone = 'Europe/Warsaw'; CREATE TABLE t (k {kind})")
    for value in AWKWARD[kind].split("; "):
        sql(f"INSERT INTO t VALUES ({value}), ({value})")
    sql("CREATE TABLE found AS FROM pagerank('t', 'k', 'k')")
    sql("CREATE TABLE expected AS SELECT DISTINCT k FROM t ORDER BY k")
    agree = (
        "SELECT bool_and(k IS NOT DISTINCT FROM node AND typeof(k) = typeof(node)) FROM expected POSITIONAL JOIN found"
    )
    assert sql(agree) == [(True,)]


@pytest.mark.parametrize(
    "key",
    [
        "range % 70001",
        "range % 70001 - 9223372036854775807",
        "CASE WHEN range < 100000 THEN range % 999 ELSE (hash(range % 70001) >> 1)::BIGINT END",
        "9223372036854775807 - range % 70001",
        "repeat('x', range % 23) || (range % 3001)",
        "CASE WHEN range % 3 > 0 THEN left(md5((range % 70001)::VARCHAR), range % 20) END",
        "''",
        "'https://example.org/' || (range // 5) || '/the same ending'",
        "DATE '2000-01-01' + (range % 7001)::INT",
    ],
)
def test_many_keys_are_numbered_as_sql_groups_them(sql, key):
    """Past the first chunk, keys go through the compiled hash tables."""
    sql(f"SET threads = 3; CREATE TABLE t AS SELECT {key} AS k FROM range(300000)")
    by_count = "FROM hits('(SELECT k, (SELECT min(k) FROM t) AS hub, 1 AS w FROM t)', 'k', 'hub', 'w')"
    found = sql(f"SELECT node, round(hub * (SELECT count(k) FROM t)) {by_count}")
    assert found == sql("SELECT k, count(*) FROM t WHERE k IS NOT NULL GROUP BY k ORDER BY k")


def test_every_type_comes_back_as_it_was_or_is_refused(sql):
    sql("CREATE VIEW t AS SELECT *, 5::VARIANT AS variant FROM test_all_types()")
    for name, *_ in sql("DESCRIBE t"):
        found = f"SELECT node, typeof(node) FROM pagerank('t', '{name}', '{name}')"
        given = f'SELECT "{name}", typeof("{name}") FROM t WHERE "{name}" IS NOT NULL'
        if name in ("union", "variant"):
            with pytest.raises(duckdb.InvalidInputException, match="holds a UNION or VARIANT"):
                sql(found)
        else:
            assert sql(f"SELECT count(*) FROM (({found} EXCEPT {given}) UNION ALL ({given} EXCEPT {found}))") == [(0,)]


def test_columns_of_two_types_take_the_wider(sql):
    query = "SELECT DISTINCT typeof(node) FROM pagerank(?, teleport := ?)"
    assert sql(query, "(SELECT 1::TINYINT source, 2::BIGINT target)", None) == [("BIGINT",)]
    assert sql(query, "(SELECT 1::TINYINT source, 2::TINYINT target)", "(FROM range(999) t(node))") == [("TINYINT",)]
    assert sql(query, "(SELECT DATE '2020-01-01' source, source target)", "(SELECT '2020-1-1' node)") == [("DATE",)]
    assert sql(query, "(SELECT 1 AS source, NULL AS target)", None) == []


def test_floats_to_look_up_merge_no_keys(sql):
    links = "(SELECT 9007199254740992 + range AS source, 2 AS target FROM range(3))"
    found = sql("FROM pagerank(?, teleport := '(SELECT unnest([2, 1.6, 1e30])::DOUBLE AS node)')", links)
    assert found == [(2, 1), *((2**53 + step, 0) for step in range(3))]


def test_odd_column_names(sql):
    relation = '(SELECT 1 AS "from ""x""", 2 AS "it\'s", 3 AS source, 4 AS handle)'
    found = sql("SELECT handle, node FROM link_traps(?, ?, ?, group_by := 'handle')", relation, 'FROM "x"', "it's")
    assert found == [(4, 2)]
