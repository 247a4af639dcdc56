import pytest

# Every kind of column that a mart has, with NULLs in each. `start` numbers the rows, so that two tables share none.
CUSTOMERS = """
    CREATE TYPE IF NOT EXISTS tier AS ENUM ('low', 'mid', 'top''s');
    CREATE OR REPLACE MACRO draw(i, salt) AS md5_number(concat(i, ' ', salt)) % 1000000 / 1000000;
    CREATE OR REPLACE MACRO gappy(i, salt, x) AS CASE WHEN draw(i, salt + 100) > 0.06 THEN x END;
    CREATE OR REPLACE MACRO customers(start, count) AS TABLE
        SELECT
            'c' || i AS id,
            gappy(i, 1, a * 100) AS income,
            gappy(i, 2, (b * 50)::DECIMAL(9, 2)) AS "the ""debt"" due",
            gappy(i, 3, ['north', 'it''s south', 'é', ''][1 + floor(c * 4)::INT]) AS region,
            gappy(i, 4, draw(i, 4) < 0.5) AS member,
            gappy(i, 5, DATE '2020-01-01' + (draw(i, 5) * 900)::INT) AS joined,
            gappy(i, 6, TIMESTAMP '2024-01-01' + to_microseconds((draw(i, 6) * 1e12)::BIGINT)) AS seen,
            gappy(i, 7, ['low', 'mid', 'top''s'][1 + floor(draw(i, 7) * 3)::INT]::tier) AS tier,
            if(draw(i, 8) < 0.06, ' ', (draw(i, 8) * 9)::DECIMAL(4, 1)::VARCHAR) AS charges,
            gappy(i, 9, (draw(i, 9) / 3)::FLOAT) AS share,
            7 AS constant,
            amount,
            if(amount > 2, 'yes', 'no') AS churned,
            CASE WHEN amount < 1 THEN 10 WHEN amount < 3 THEN 20 ELSE 30 END AS band
        FROM (
            SELECT i, draw(i, 1) AS a, draw(i, 2) AS b, draw(i, 3) AS c,
                5 * a - 2 * b + (c < 0.25)::INT * 2 + 0.5 * (draw(i, 10) - 0.5) AS amount
            FROM range(start, start + count) r(i)
        );
"""


@pytest.fixture
def customers(sql):
    """Tables `past` and `new`, whose targets are amount, churned and band; `odd` has values that no model has seen."""
    sql(CUSTOMERS)
    sql("CREATE TABLE past AS FROM customers(0, 500); CREATE TABLE new AS FROM customers(500, 300)")
    sql("""CREATE TABLE odd AS FROM new
        UNION ALL SELECT * REPLACE ('unseen' AS region, 'n/a' AS charges, 'NaN'::DOUBLE AS income) FROM new
        UNION ALL SELECT * REPLACE ('infinity'::DATE AS joined, '-inf'::DOUBLE AS income, 'inf' AS charges) FROM new
        UNION ALL SELECT * REPLACE (1e6 AS income, '1_0' AS charges, 'NaN'::FLOAT AS share) FROM new
        UNION ALL FROM past
        UNION ALL BY NAME SELECT 'nothing known' AS id""")


@pytest.fixture
def trained(sql, customers):
    """Trains on `past` into the table `model`."""

    def train(algorithm, target="churned", more="", rows="past"):
        others = [name for name in ("amount", "churned", "band") if name != target]
        task = "regression" if target == "amount" else "classification"
        call = f"train($rows, '{target}', '{algorithm}', exclude := {others}, task := '{task}' {more})"
        sql(f"CREATE OR REPLACE TABLE model AS FROM {call.replace('$rows', '?')}", rows)

    return train
