import pytest


@pytest.fixture
def zoo(sql):
    """A table `zoo` with awkward types and values, and with names that a plan might use for itself."""
    sql("""
        CREATE TYPE level AS ENUM ('low', 'mid', 'high');
        CREATE TABLE zoo AS SELECT
            i AS id, (i % 3)::TINYINT AS n,
            CASE WHEN i % 7 > 0 THEN i * 37 % 100 / 8 END::DECIMAL(9, 3) AS c0,
            [1.5, 'NaN'::DOUBLE, 'inf'::DOUBLE, NULL, -3, 7][i % 6 + 1] AS x,
            CASE WHEN i % 11 > 0 THEN i * i END::HUGEINT AS "it's ""sum(huge)"" ",
            ['low', 'mid', 'high', NULL][i % 4 + 1]::level AS level,
            CASE WHEN i % 5 > 0 THEN DATE '2020-01-01' + (i * i)::INTEGER END AS day,
            CASE WHEN i % 5 > 1 THEN TIMESTAMP '2020-01-01' + to_minutes(i) END AS moment,
            CASE WHEN i % 5 > 1 THEN TIMESTAMPTZ '2020-01-01' + to_hours(i) END AS zoned,
            CASE WHEN i % 4 > 0 THEN TIME '10:00' + to_minutes(i) END AS clock,
            CASE WHEN i % 4 > 0 THEN to_hours(i) END AS span,
            CASE WHEN i % 9 > 0 THEN i % 2 = 0 END AS flag,
            NULL::INTEGER AS nothing, 0.1::DOUBLE AS constant,
            CASE WHEN i % 6 = 0 THEN 'NA' ELSE (i * 3 % 41)::VARCHAR END AS digits,
            CASE WHEN i % 8 > 0 THEN 'town ' || i % 13 END AS v,
            CASE WHEN i % 8 > 0 THEN [i % 2] END AS items, {'a': i % 2} AS a, 'x'::BLOB AS b, md5(i::VARCHAR)::UUID AS t
        FROM range(60) r(i)""")
