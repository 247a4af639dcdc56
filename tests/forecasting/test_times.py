"""Each case cuts the last times off a series, and expects the forecast to give them back."""

import duckdb
import pytest
from pytest import approx

DAYS = "SELECT range::DATE AS time FROM range(DATE '2024-01-01', DATE '{}', INTERVAL 1 DAY)"
MONTHS = "SELECT ({})::DATE AS time FROM range(DATE '2021-01-01', DATE '2024-05-01', INTERVAL {} MONTH)"
STAMPS = "SELECT range AS time FROM range({0} '2024-{1}', {0} '2024-{2}', INTERVAL {3})"
TIMES = {
    "days": DAYS.format("2024-03-03"),
    "business days": DAYS.format("2024-01-17") + " WHERE isodow(range) < 6",
    "no Sundays": DAYS.format("2024-03-06") + " WHERE isodow(range) < 7",
    "three days a week": DAYS.format("2024-03-06") + " WHERE isodow(range) IN (1, 3, 5)",
    "weeks": DAYS.format("2024-12-01") + " WHERE isodow(range) = 3",
    "four weeks": "SELECT DATE '2020-01-06' + 28 * range::INT AS time FROM range(30)",
    "months": MONTHS.format("range", 1),
    "month ends": MONTHS.format("last_day(range)", 1),
    "the 30th": MONTHS.format("least(last_day(range), range::DATE + 29)", 1),
    "last weekdays": MONTHS.format("last_day(range) - greatest(isodow(last_day(range)) - 5, 0)::INT", 1),
    "quarters": MONTHS.format("range", 3),
    "quarter ends": MONTHS.format("range::DATE - 1", 3),
    "years": "SELECT make_date(range, 1, 1) AS time FROM range(2001, 2020)",
    "before 1970": "SELECT make_date(range, 12, 31) AS time FROM range(1601, 1620)",
    "hours": STAMPS.format("TIMESTAMP", "01-01 00:30:00", "01-09 02:00:00", "1 HOUR"),
    "opening hours": STAMPS.format("TIMESTAMP", "01-01", "01-15 12:00:00", "30 MINUTE")
    + " WHERE isodow(range) < 6 AND hour(range) BETWEEN 9 AND 11 AND range < '2024-01-15 10:00:00'",
    "nanosecond type": "SELECT make_timestamp_ms(250 * range)::TIMESTAMP_NS AS time FROM range(50)",
    "second type": "SELECT make_timestamp_ms(7000 * range)::TIMESTAMP_S AS time FROM range(50)",
    "days into summer time": STAMPS.format("TIMESTAMPTZ", "02-01", "04-03", "1 DAY"),
    "days over summer time": STAMPS.format("TIMESTAMPTZ", "02-01", "10-30", "1 DAY"),
    "UTC days into summer time": STAMPS.format("TIMESTAMPTZ", "02-01 00:00:00+00", "04-03", "24 HOUR"),
    "UTC days over summer time": STAMPS.format("TIMESTAMPTZ", "02-01 06:00:00+00", "10-30", "24 HOUR"),
    "hours into summer time": STAMPS.format("TIMESTAMPTZ", "03-20", "03-31 05:00:00", "1 HOUR"),
    "hours out of summer time": STAMPS.format("TIMESTAMPTZ", "10-20", "10-27 04:00:00", "1 HOUR"),
    "hours after summer time": STAMPS.format("TIMESTAMPTZ", "10-20", "10-29", "1 HOUR"),
    "zoned months": "SELECT range AS time FROM range(TIMESTAMPTZ '2022-01-01', '2024-06-01', INTERVAL 1 MONTH)",
    "numbers": "SELECT range::SMALLINT AS time FROM range(-20, 100, 5)",
    "huge numbers": "SELECT 2::HUGEINT * 1000000000000000000 + range AS time FROM range(30)",
    "spelt months": f"SELECT strftime(time, '%Y%m')::INT AS time FROM ({MONTHS.format('range', 1)})",
    "spelt days": f"SELECT strftime(time, '%Y%m%d')::INT AS time FROM ({DAYS.format('2024-03-03')})",
}


@pytest.mark.parametrize("has_gaps", [False, True])
@pytest.mark.parametrize("name", TIMES)
def test_times_go_on_in_their_own_steps_and_type(sql, name, has_gaps):
    sql(f"""SET TimeZone = 'Europe/Warsaw';
        CREATE TABLE t AS SELECT time, row_number() OVER (ORDER BY time) AS y, y > count(*) OVER () - 5 AS is_future
        FROM ({TIMES[name]});
        CREATE TABLE past AS FROM t WHERE NOT is_future AND NOT ({has_gaps} AND y IN (2, 6))""")
    shown = "time::VARCHAR, typeof(time)"
    expected = sql(f"SELECT {shown}, y FROM t WHERE is_future ORDER BY y")
    found = sql(f"SELECT {shown}, forecast FROM forecast('past', 'time', 'y', 5)")
    assert [row[:2] for row in found] == [row[:2] for row in expected]
    assert [row[2] for row in found] == approx([row[2] for row in expected], abs=0.2)


def ahead(sql, rows, arguments=""):
    return sql(f"SELECT time::VARCHAR, round(forecast, 3) FROM forecast(?, 't', 'y', 2 {arguments})", f"({rows})")


def test_jitter_and_a_stray_time_do_not_change_the_step(sql):
    hours = "SELECT TIMESTAMP '2024-01-01' + to_hours(range) + to_seconds({}) AS t, 5 AS y FROM range(48)"
    expected = [("2024-01-03 00:00:00", 5), ("2024-01-03 01:00:00", 5)]
    assert ahead(sql, hours.format("range * range % 5 * (range % 3 - 1)")) == expected
    assert ahead(sql, hours.format(0) + " UNION ALL SELECT TIMESTAMP '2024-01-01 07:20:00', 5") == expected


def test_repeats_gaps_and_nulls(sql):
    rows = (
        "FROM (VALUES (1, 2), (1, 4), (2, 3), (2, 3), (4, 1), (4, 5), (5, NULL), (6, 'nan'::DOUBLE), (NULL, 9)) v(t, y)"
    )
    assert ahead(sql, rows) == [("5", 3), ("6", 3)]
    assert ahead(sql, rows, ", repeats := 'sum'") == [("5", 6), ("6", 6)]
    assert ahead(sql, rows, ", gaps := 'zero'") == ahead(sql, f"{rows} UNION ALL SELECT 3, 0")


def test_a_given_step_overrides_the_times(sql):
    rows = "FROM (VALUES (DATE '2024-01-31', 1), ('2024-03-31', 1)) v(t, y)"
    assert ahead(sql, rows) == [("2024-05-31", 1), ("2024-07-31", 1)]
    assert ahead(sql, rows, ", step := INTERVAL 1 MONTH") == [("2024-04-30", 1), ("2024-05-31", 1)]
    assert ahead(sql, rows, ", step := INTERVAL 1 DAY") == [("2024-04-01", 1), ("2024-04-02", 1)]
    assert ahead(sql, "SELECT 202412 AS t, 1 AS y", ", step := 1") == [("202413", 1), ("202414", 1)]


@pytest.mark.parametrize(
    ("rows", "arguments", "message"),
    [
        ("SELECT '2024-01' AS t, 1 AS y", "", "column 't' must be a date, a timestamp or an integer, not VARCHAR"),
        ("SELECT 'infinity'::DATE AS t, 1 AS y", "", "column 't' holds an infinite"),
        ("SELECT 1 AS t, 1 / 0 AS y", "", "column 'y' holds an infinite"),
        ("SELECT 127::TINYINT AS t, 1 AS y", "", "the horizon reaches past the greatest TINYINT"),
        ("SELECT 9223372036854775806 AS t, 1 AS y", "", "the horizon reaches past the greatest possible time"),
        ("SELECT unnest([1, 2, 3, 99999999]) AS t, 1 AS y", "", "its 4 rows are spread over 99,999,999 steps"),
        ("SELECT 1 AS t, 1 AS y", ", step := INTERVAL 1 DAY", "step must be a whole number"),
        ("SELECT today() AS t, 1 AS y", ", step := INTERVAL 1 HOUR", "step must be an INTERVAL of whole months or"),
        ("SELECT now() AS t, 1 AS y", ", step := 'soon'", "step must be an INTERVAL"),
        ("SELECT 1 AS t, 1 AS y", ", seasons := [0]", "seasons must be lengths of at least 1"),
        ("SELECT today() AS t, 1 AS y", ", '(SELECT 1 AS day)'", "holidays needs one DATE column"),
    ],
)
def test_bad_input_is_named(sql, rows, arguments, message):
    with pytest.raises(duckdb.InvalidInputException, match=f"forecast: {message}"):
        ahead(sql, rows, arguments)


def test_months_as_text_get_the_expression_that_reads_them(sql):
    with pytest.raises(duckdb.InvalidInputException, match=r"""strptime\("month", '%Y-%m'\) reads 1949-01"""):
        sql("FROM forecast(?, 'month', 'n', 1)", "(SELECT '1949-01' AS month, 1 AS n)")
