"""Worked examples, types of time and limits for sequences and episodes."""

import duckdb
import pytest

# A time column made from the number n, and the length of time that n = 1 stands for.
CLOCKS = [
    ("n", "1"),
    ("(n * 0.1)::DECIMAL(9, 2)", "0.1"),
    ("(n * 0.1)::DECIMAL(38, 20)", "0.1"),
    ("n::DOUBLE * 0.1 + 1700000000", "0.1"),
    ("n::DOUBLE * 0.000001 + 1700000000", "0.000001"),
    ("n::DOUBLE + 1700000000000000", "1"),
    ("n::DOUBLE + 9000000000000000", "1"),
    ("(n * 0.000000001 + 1700000000)::DECIMAL(20, 9)", "0.000000001"),
    ("(n * 0.3 - 1)::DECIMAL(38, 30)", "0.3"),
    ("(n / 10)::FLOAT", "0.1"),
    ("n * 10000000000", "10000000000"),
    ("DATE '2024-02-27' + n", "INTERVAL 1 DAY"),
    ("DATE '2024-02-27' + n", "1"),
    ("TIMESTAMP '1969-12-31 23:58:00' + to_minutes(n)", "INTERVAL 1 MINUTE"),
    ("TIMESTAMPTZ '2024-01-01 00:00:00+02' + to_milliseconds(n)", "INTERVAL 1 MILLISECOND"),
    ("(TIMESTAMP '2024-01-01' + to_seconds(n))::TIMESTAMP_NS", "INTERVAL 1 SECOND"),
    ("(TIMESTAMP '2024-01-01' + to_seconds(n))::TIMESTAMP_S", "INTERVAL 1 SECOND"),
    ("TIME '10:00' + to_hours(n)", "INTERVAL 1 HOUR"),
    ("to_hours(n)", "INTERVAL 1 HOUR"),
]


@pytest.fixture(autouse=True)
def log(sql):
    sql("CREATE TABLE log AS SELECT *, n AS time FROM (VALUES (1, 'A'), (2, 'B'), (4, 'A'), (7, 'B')) t(n, event)")


@pytest.mark.parametrize(("time", "unit"), CLOCKS)
def test_the_worked_example_on_any_clock(sql, time, unit):
    sql(f"CREATE TABLE t AS SELECT {time} AS time, event, event AS item, 1 AS sequence FROM log")
    found = sql(f"FROM frequent_episodes('t', 3 * {unit}, step := {unit}, kind := 'composite') ORDER BY steps")
    assert [(steps, windows) for steps, windows, _ in found] == [
        ([["A"]], 6),
        ([["A"], ["B"]], 2),
        ([["A", "B"]], 3),
        ([["B"]], 6),
        ([["B"], ["A"]], 1),
    ]
    assert sql(f"FROM episode_frequency('t', 3 * {unit}, '(A, B)', step := {unit})") == [(2, 2 / 9)]
    longest = "SELECT max(len(steps)) FROM frequent_sequences('t', {} := {} * {})"
    limits = [("max_gap", 3), ("max_gap", 2), ("max_span", 6), ("max_span", 5), ("max_span", 0)]
    assert [sql(longest.format(*limit, unit))[0][0] for limit in limits] == [4, 3, 4, 3, 1]


@pytest.mark.parametrize(
    ("time", "width"),
    [
        ("n", "3"),
        ("DATE '2024-01-01' + n", "INTERVAL 3 DAY"),
        ("TIMESTAMP '2024-01-01' + to_seconds(n)", "'3 seconds'"),
    ],
)
def test_default_steps(sql, time, width):
    sql(f"CREATE TABLE t AS SELECT {time} AS time, event FROM log")
    assert sql(f"FROM episode_frequency('t', {width}, '{{A, B}}')") == [(3, 1 / 3)]


@pytest.mark.parametrize(
    ("kind", "times"),
    [
        ("DOUBLE", ["1700000000.000001", "1700000000.000004", "1700000009"]),
        ("DOUBLE", ["1700000000000001", "1700000000000002", "1700000000000009"]),
        ("DOUBLE", ["0.3", "0.30000000000000004", "9"]),
        ("DOUBLE", ["-1e-30", "1e-30", "1e9"]),
        ("DECIMAL(20, 9)", ["1700000000.000000001", "1700000000.000000002", "1700000009"]),
        ("DECIMAL(38, 18)", ["-0.000000000000000002", "-0.000000000000000001", "1700000000"]),
    ],
)
def test_distinct_times_stay_distinct(sql, kind, times):
    sql(f"CREATE TABLE t AS SELECT 1 sequence, unnest(?)::{kind} AS time, unnest([2, 1, 3]) item", times)
    assert sql("SELECT steps FROM frequent_sequences('t') WHERE len(flatten(steps)) = 3") == [([[2], [1], [3]],)]
    count = "SELECT windows FROM episode_frequency('t', 2, ?, event := 'item')"
    assert [sql(count, episode)[0][0] > 0 for episode in ("(2, 1)", "(1, 2)")] == [True, False]


def test_noise_does_not_widen_a_gap(sql):
    sql("CREATE TABLE t AS FROM (VALUES (1, 0.1, 1), (1, 0.1::DOUBLE + 0.2, 2), (2, 0.3, 1)) t(sequence, time, item)")
    assert ([[1], [2]],) in sql("SELECT steps FROM frequent_sequences('t', max_gap := 0.2)")


@pytest.mark.parametrize(("kind", "types"), [("serial", 5), ("serial", 200), ("parallel", 20), ("composite", 5)])
def test_a_dense_log_is_refused(call, kind, types):
    dense = f"(SELECT i AS time, hash(i) % {types} AS event FROM range(20000) t(i))"
    with pytest.raises(duckdb.InvalidInputException, match=r"max_size.*min_frequency"):
        call("frequent_episodes", dense, 500 if types == 200 else 100, kind=kind, min_frequency=0.001)
    assert len(call("frequent_episodes", dense, 100, kind=kind, max_size=1)) == types


@pytest.mark.parametrize("kind", ["serial", "parallel", "composite"])
def test_giving_up_early_loses_no_episode(call, sql, kind):
    """Rare at first and common at the end, so that an episode passes the threshold only in its last windows."""
    sql("CREATE TABLE t AS SELECT 2 * i AS time, hash(i) % if(i < 6000, 3, 6) AS event FROM range(9000) t(i)")
    everything = call("frequent_episodes", "t", 12, kind=kind, min_frequency=0, max_size=3)
    for share in sorted({row[2] for row in everything})[::7]:
        found = call("frequent_episodes", "t", 12, kind=kind, min_frequency=share, max_size=3)
        assert sorted(found) == sorted(row for row in everything if row[2] >= share)


def test_exactly_max_results_patterns_are_not_refused(sql):
    steps = "'(SELECT 1 AS sequence, range AS time, range AS item FROM range(16))'"
    assert sql(f"SELECT count(*) FROM frequent_sequences({steps}, max_results := 65535)") == [(65535,)]


def test_windows_cost_nothing(sql):
    sql("CREATE TABLE t AS SELECT TIMESTAMP '2000-01-01' + to_days(1000 * n) AS time, event FROM log")
    found = sql("SELECT windows FROM frequent_episodes('t', INTERVAL 1 DAY, step := '1 us', min_frequency := 0)")
    assert found == [(2 * 86_400 * 10**6,)] * 2


def test_a_step_finer_than_the_times(sql):
    assert sql("FROM episode_frequency('log', 2.5, '(A, B)', step := 0.5)") == [(3, 3 / 17)]


def test_a_list_is_a_step(sql):
    sql("CREATE TABLE t AS FROM (VALUES (1, 1, [2, 1]), (1, 2, [3]), (2, 5, [])) t(sequence, time, item)")
    assert sql("FROM frequent_sequences('t') WHERE len(flatten(steps)) = 3") == [([[1, 2], [3]], 1, 0.5)]


@pytest.mark.parametrize(
    ("event", "episode", "windows"),
    [
        ("if(event = 'A', 'link down', 'fan (2), \"left\"')", '( link down ,"fan (2), ""left""")', 2),
        ("if(event = 'A', 'it''s', 'b')", "(it's, 'b')", 2),
        ("ascii(event)", "(65, 66)", 2),
        ("ascii(event)", "(65, unknown)", 0),
        ("event::ENUM('B', 'A')", "{A, B}", 3),
        ("event COLLATE NOCASE", "a", 6),
    ],
)
def test_names_in_an_episode(call, event, episode, windows):
    assert call("episode_frequency", f"(SELECT time, {event} AS event FROM log)", 3, episode)[0][0] == windows


def test_many_equal_events_need_one_order(call):
    ticks = "(SELECT range AS time, 'A' AS event FROM range(30))"
    assert call("episode_frequency", ticks, 30, "{" + ", ".join("A" * 30) + "}")[0][0] == 1


@pytest.mark.parametrize(
    ("query", "message"),
    [
        ("frequent_episodes('log', INTERVAL 1 DAY)", "width must be a number"),
        ("frequent_episodes('(SELECT now() AS time, 1 AS event)', 5)", "width must be an INTERVAL"),
        ("frequent_episodes('(SELECT now() AS time, 1 AS event)', 'soon')", "width must be an INTERVAL"),
        ("frequent_episodes('(SELECT now() AS time, 1 AS event)', INTERVAL 0 DAY)", "width must be longer"),
        ("frequent_episodes('log', 0.5)", "Set step"),
        ("frequent_episodes('log', 1e30)", "too many windows"),
        ("frequent_episodes('log', 3, time := 'event')", "must be a number, date or timestamp"),
        ("frequent_episodes('(SELECT ''nan''::DOUBLE AS time, 1 AS event)', 3)", "infinity or NaN"),
        ("frequent_episodes('(SELECT ''infinity''::DATE AS time, 1 AS event)', 3)", "infinity or NaN"),
        ("frequent_episodes('(SELECT 0.0000000000000000001 AS time, 1 AS event)', 3)", "18 decimal places"),
        (
            "frequent_sequences('(SELECT 1 sequence, unnest([0, 1e-9, 1e9]) AS time, 1 item)', max_gap := 1e-10)",
            "max_gap is finer than",
        ),
        ("episode_frequency('log', 3, '(A, B')", "ends too soon"),
        ("episode_frequency('log', 3, '(A, B}')", "unexpected } at character 6"),
        ("episode_frequency('log', 3, 'A, B')", "unexpected ,"),
        ("episode_frequency('log', 3, '{(A,B,A), (B,A,B), (A,A,B), (B,B,A), (A,B)}')", "Repeat fewer"),
        (
            "frequent_sequences('(SELECT 1 sequence, range AS time, range item FROM range(60))')",
            "(memory_limit|max_results).*max_size",
        ),
    ],
)
def test_clear_errors(sql, query, message):
    sql("SET memory_limit = '50MB'")
    with pytest.raises(duckdb.InvalidInputException, match=message):
        sql(f"FROM {query}")
