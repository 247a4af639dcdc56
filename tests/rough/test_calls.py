"""Known answers, arguments, conditions over every type, and limits."""

from itertools import combinations

import duckdb
import pytest

from dbmine.rough import comparisons, decomposition


def noise(sql, rows, attributes, values, decision="hash(i || 'd') % 2"):
    columns = ", ".join(f"hash(i || ' {number}') % {values} AS a{number:02}" for number in range(attributes))
    sql(f"CREATE TABLE t AS SELECT *, {decision} AS d FROM (SELECT i, {columns} FROM range({rows}) r(i))")
    sql("ALTER TABLE t DROP i")


def test_the_complement_of_a_unate_function(sql):
    sql("""CREATE TABLE t AS FROM (VALUES (0, 0, 0, 0, 'no'),
        (0, 0, 1, 1, 'yes'), (1, 1, 0, 1, 'yes'), (1, 1, 0, 0, 'yes'), (1, 0, 0, 1, 'yes')) v(x1, x2, x3, x4, d)""")
    assert sql("FROM reducts('t', 'd') ORDER BY ALL") == [(["x1", "x3"], 2), (["x1", "x4"], 2), (["x2", "x4"], 2)]


@pytest.mark.parametrize("rows", ["(1, 'a'), (2, 'a')", "(1, 'a'), (1, 'b')", "(NULL, 'a'), (2, 'b')"])
@pytest.mark.parametrize("attributes", [None, []])
def test_nothing_to_tell_apart(sql, rows, attributes):
    sql(f"CREATE TABLE t AS FROM (VALUES {rows}) v(x, d)")
    for kind in "all", "shortest", "one":
        assert sql("FROM reducts('t', 'd', ?, kind := ?)", attributes, kind) == [([], 0)]
    assert sql("FROM core_attributes('t', 'd', ?)", attributes) == []
    assert sql("SELECT DISTINCT upper FROM approximations('t', 'd', ?)", attributes) == [(2,)]
    for kind in "all", "cover":
        query = "SELECT DISTINCT condition, size, matches FROM decision_rules('t', 'd', ?, kind := ?)"
        assert sql(query, attributes, kind) == [("true", 0, 2)]


def test_attributes_are_chosen_in_any_letter_case_and_come_back_sorted(sql):
    sql("""CREATE TABLE t AS SELECT range AS id, range % 2 AS "b c", range // 2 AS Z, range AS d FROM range(4)""")
    assert sql("FROM reducts('t', 'D', exclude := ['ID'])") == [(["Z", "b c"], 2)]
    assert sql("FROM reducts('t', 'd', ['B C', 'z', 'Z', 'id'], ['id'])") == [(["Z", "b c"], 2)]


@pytest.mark.parametrize(
    ("call", "message"),
    [
        ("reducts('t', 'd', ['x', 'D'])", "reducts: 'd' is the decision. Take it out of attributes"),
        ("reducts('t', 'd', ['xx'])", "no column 'xx'.* Did you mean 'x' for attributes"),
        ("core_attributes('t', 'd', exclude := ['xx'])", "no column 'xx'.* for exclude"),
        ("decompose('t', 'd', [])", "bound is empty"),
        ("decompose('t', 'd', ['d'])", "Take it out of bound"),
        ("decompose('t', 'd', ['concept'])", "'concept' is also a result column"),
    ],
)
def test_bad_arguments(sql, call, message):
    sql("CREATE TABLE t AS SELECT 1 AS x, 2 AS concept, 3 AS d")
    with pytest.raises(duckdb.InvalidInputException, match=message):
        sql(f"FROM {call}")


VALUES = {
    "VARCHAR": ["'it''s'", "''", "'a\\'", "'x' || chr(0) || ''''", "'NULL'", "E'two\\nlines'", "'1'", "'01'", "'é --'"],
    "VARCHAR COLLATE NOCASE": ["'a'", "'A'", "'b'", "'B' || chr(0)", "'b' || chr(0)"],
    "BOOLEAN": ["true", "false"],
    "BIGINT": ["-9223372036854775808", "0", "9223372036854775807"],
    "HUGEINT": ["'-170141183460469231731687303715884105728'", "'170141183460469231731687303715884105727'", "1"],
    "UHUGEINT": ["'340282366920938463463374607431768211455'", "'340282366920938463463374607431768211454'", "0"],
    "BIGNUM": [f"'{10**50}'", f"'{10**50 + 1}'"],
    "DECIMAL(38,37)": ["'0.1'", f"'0.1{'0' * 35}1'", "-1"],
    "DECIMAL(38,38)": ["'0.1'", f"'0.1{'0' * 36}1'", "-0.5"],
    "DOUBLE": ["0.1", "0.1::DOUBLE + 0.2::DOUBLE", "0.3", "'nan'", "'-inf'", "'-0.0'", "0", "1e300", "5e-324", "1 / 3"],
    "FLOAT": ["0.1", "1 / 3", "'nan'", "16777216"],
    "DATE": ["'2024-02-29'", "'infinity'", "'0001-01-01 (BC)'"],
    "TIMESTAMPTZ": ["'2024-01-01 00:00:00.000001+02'", "'2024-01-01 00:00:00+02'"],
    "TIMESTAMP_NS": ["'2024-01-01 00:00:00.000000001'", "'2024-01-01'"],
    "INTERVAL": ["'1 month'", "'30 days'", "'1 second'"],
    "BLOB": ["'\\x00''\\xFF'", "''"],
    "UUID": ["'00000000-0000-0000-0000-000000000001'", "'ffffffff-0000-0000-0000-000000000001'"],
    "ENUM('z', 'it''s')": ["'z'", "'it''s'"],
    "JSON": ["'{\"a\": 1}'", "'{\"a\":1}'", "'null'"],
    "VARCHAR[]": ["[]", "[NULL]", "['NULL']", "['a, b']", "['a', 'b']", "['''']"],
    "STRUCT(n INTEGER, s VARCHAR)": ["{n: NULL, s: 'a'}", "{n: 1, s: '}'}", "{n: NULL, s: NULL}"],
    "MAP(VARCHAR, INTEGER)": ["MAP {'a=': NULL}", "MAP {'a': 1}"],
}


@pytest.mark.parametrize("kind", VALUES)
def test_a_condition_selects_the_rows_that_it_counts(sql, kind):
    name = '"odd ""name"", AND \' select"'
    sql(f"CREATE TABLE cells ({name} {kind})")
    for value in [*VALUES[kind], "NULL"]:
        sql(f"INSERT INTO cells VALUES ({value})")
    sql(f"CREATE TABLE t AS SELECT *, dense_rank() OVER (ORDER BY {name}) AS d FROM cells")
    rules = sql("SELECT condition, decision, matches FROM decision_rules('t', 'd', missing := 'value')")
    assert sorted(rule[1:] for rule in rules) == sql("SELECT d, count(*) FROM t GROUP BY d ORDER BY d")
    for condition, decision, matches in rules:
        assert sql(f"SELECT d, count(*) FROM t WHERE {condition} GROUP BY d") == [(decision, matches)]


def test_a_tall_table_with_a_planted_decision(sql):
    noise(sql, 40_000, 20, 4, "a03 + a07 > 3 OR a11 = 0")
    planted = [(["a03", "a07", "a11"], 3)]
    assert sql("FROM reducts('t', 'd', kind := 'one')") == sql("FROM reducts('t', 'd', kind := 'shortest')") == planted
    assert sql("SELECT count(*) <= 24, max(size), min(confidence) FROM decision_rules('t', 'd')") == [(True, 3, 1)]


def test_the_reducts_of_a_tall_table_are_its_minimal_keys_to_the_decision(sql):
    noise(sql, 20_000, 6, 100)
    names = [f"a{number:02}" for number in range(6)]
    keys = []
    for size in range(3, 7):
        for subset in map(list, combinations(names, size)):
            if not any(set(key) < set(subset) for key in keys) and not sql(
                f"SELECT 1 FROM t GROUP BY {', '.join(subset)} HAVING min(d) < max(d) LIMIT 1"
            ):
                keys.append(subset)
    assert [row[0] for row in sql("FROM reducts('t', 'd') ORDER BY size, attributes")] == keys


def test_many_reducts_come_in_the_same_order_on_any_number_of_threads(sql):
    noise(sql, 30, 34, 2)
    query = "SELECT count(*), count(DISTINCT attributes), hash(list(attributes ORDER BY rowid)) FROM found"
    results = []
    for threads in 1, 3:
        results += sql(f"SET threads = {threads}; CREATE OR REPLACE TABLE found AS FROM reducts('t', 'd'); {query}")
    assert results[0] == results[1]
    assert results[0][0] == results[0][1] > 100_000


@pytest.mark.parametrize(
    ("call", "mend"), [("reducts('t', 'd'", "'shortest'"), ("decision_rules('t', 'd', kind := 'all'", "'cover'")]
)
def test_a_hopeless_case_stops_at_its_limits(sql, call, mend):
    noise(sql, 100, 100, 2)
    with pytest.raises(duckdb.InvalidInputException, match=f"more than 1,000 rows.*kind := {mend}"):
        sql(f"FROM {call}, max_results := 1000)")
    sql("SET memory_limit = '80MB'")
    with pytest.raises(duckdb.InvalidInputException, match="memory_limit"):
        sql(f"FROM {call})")


def test_min_matches_makes_a_hopeless_search_for_rules_short(sql):
    noise(sql, 100, 100, 2, "a00 = 1 AND a01 = 1")
    rules = sql("SELECT condition FROM decision_rules('t', 'd', kind := 'all', min_matches := 36) ORDER BY ALL")
    assert rules == [('"a00" = 0',), ('"a01" = 0',)]
    for kind in "all", "cover":
        assert sql("FROM decision_rules('t', 'd', kind := ?, min_matches := 10 ** 18)", kind) == []


def test_too_many_comparisons_are_refused(sql, monkeypatch):
    monkeypatch.setattr(comparisons, "MAX_COMPARISONS", 1000)
    noise(sql, 300, 100, 2)
    with pytest.raises(duckdb.InvalidInputException, match=r"differ in more than 1,000 ways.*kind := 'one'"):
        sql("FROM reducts('t', 'd', max_results := 10)")


def test_decompose_finds_a_sum(sql):
    sql("CREATE TABLE t AS SELECT *, x + y > z AS d FROM range(3) a(x), range(3) b(y), range(4) c(z)")
    assert sql("FROM decompose('t', 'd', ['y', 'x'])") == [(y, x, x + y) for y in range(3) for x in range(3)]


def test_decompose_says_when_it_cannot_prove_the_fewest(sql, monkeypatch):
    monkeypatch.setattr(decomposition, "_STEPS", 1000)
    sql("CREATE TABLE edges AS FROM range(80) a(x), range(80) b(y) WHERE x < y AND hash(x || ' ' || y) % 2 = 0")
    sql("CREATE TABLE t AS SELECT unnest([x, y]) AS v, rowid AS edge, unnest([0, 1]) AS d FROM edges")
    with pytest.raises(duckdb.InvalidInputException, match=r"needs between \d+ and \d+ values.*exact := false"):
        sql("FROM decompose('t', 'd', ['v'])")
    concepts = dict(sql("FROM decompose('t', 'd', ['v'], exact := false)"))
    assert all(concepts[x] != concepts[y] for x, y in sql("FROM edges"))
