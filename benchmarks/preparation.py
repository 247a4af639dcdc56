"""The preparation functions beside the SQL that an expert would write for one known table, from table to table.

Arguments choose the cases whose names contain them. The hand-written SQL may count on what the expert knows and dbmine
does not: that `id` is unique, that no value is NaN, and that the table reads the same twice.
"""

import os
import sys
import time
from functools import partial

from harness import best_seconds, print_table

import dbmine

ROWS = 10_000_000
SALES = f"""
CREATE TABLE sales AS SELECT
    i AS id, (hash(i) % 100)::INTEGER AS store, 'city ' || hash(i, 1) % 50 AS city,
    CASE WHEN hash(hash(i, 2)) % 10 > 0 THEN round(exp(hash(hash(i, 3)) % 100000 / 12000), 2) END AS amount,
    hash(hash(i, 4)) % 1000000 / 100 AS price, (18 + hash(hash(i, 5)) % 70)::INTEGER AS age,
    hash(hash(i, 6)) % 100 < age / 3 AS churned
FROM range({ROWS}) r(i)"""
LISTS = f"""
CREATE TABLE pairs AS SELECT
    [price, age, store, id % 7] AS a, [age, store, price, id % 5] AS b,
    [id % 7, id % 11, id % 13, 20] AS items, [id % 5, id % 9, id % 17, 20] AS other_items,
    city || age AS word, 'city ' || store || age AS other_word
FROM sales LIMIT {ROWS}"""
# A tenth of the contacts repeat another with one letter changed.
CONTACTS = """
CREATE TABLE contacts AS
WITH people AS (
    SELECT i, i - (i % 10 = 9)::INTEGER AS person, translate(md5(person::VARCHAR), '0123456789', 'ghiklmnorstu') AS s,
        s[1:6] || ' ' || s[7:14] || ', ' || s[15:24] || ' Road' AS text, (1 + hash(i) % 24)::INTEGER AS typo
    FROM range({rows}) r(i))
SELECT person, CASE WHEN i = person THEN text ELSE text[1:typo - 1] || 'x' || text[typo + 1:] END AS text, i AS id
FROM people ORDER BY hash(i)"""
CONTACT_ROWS = 1_000_000

BOTH = "'sales', ['amount', 'price']"


def applied(figures: str, changes: str, added: str = "", group: str = "") -> str:
    """One aggregate and one pass. Templates are filled in for both columns."""

    def for_both(template: str, between: str = ", ") -> str:
        return between.join(template.replace("$", name) for name in ("amount", "price"))

    selected = f"sales.*, {for_both(added, ' OR ')}" if added else f"sales.* REPLACE ({for_both(changes + ' AS $')})"
    if group:
        by_group = f"SELECT {group}, {for_both(figures)} FROM sales GROUP BY ALL"
        return f"SELECT {selected} FROM sales JOIN ({by_group}) USING ({group})"
    return f"SELECT {selected} FROM sales, (SELECT {for_both(figures)} FROM sales)"


def profiled(name: str, is_number: bool = True) -> str:
    edges = f"(SELECT equi_width_bins(min({name})::DOUBLE, max({name})::DOUBLE, 10, true) FROM sales)"
    figures = f"avg({name}), stddev({name}), median({name}), histogram({name}, {edges})::VARCHAR"
    figures = figures if is_number else f"NULL, NULL, NULL, histogram({name})::VARCHAR"
    ends = f"min({name})::VARCHAR, max({name})::VARCHAR, mode({name})::VARCHAR"
    return f"SELECT count(*) - count({name}), count(DISTINCT {name}), {ends}, {figures} FROM sales"


def binned(name: str, bins: int) -> str:
    return " + ".join(f"({name} > {name}_q[{place}])::INTEGER" for place in range(1, bins))


def quantiles(name: str, bins: int) -> str:
    return f"quantile_disc({name}, {[place / bins for place in range(1, bins)]}) AS {name}_q"


def evidence(name: str, bin: str) -> str:
    return f"""SELECT '{name}', bin::VARCHAR, n, ln(yes / sum(yes) OVER () / ((n - yes) / sum(n - yes) OVER ()))
        FROM (SELECT {bin} AS bin, count(*) AS n, count_if(churned) AS yes FROM sales, cuts GROUP BY ALL)"""


STANDARD = "avg($) AS $_mean, stddev_pop($) AS $_std"
QUARTILES = "quantile_cont($, [0.25, 0.5, 0.75]) AS $_q"
MEAN_FILL = (
    "SELECT sales.* REPLACE (coalesce(amount, fill) AS amount) FROM sales, (SELECT {}(amount) AS fill FROM sales)"
)
RANKED = "row_number() OVER (PARTITION BY city ORDER BY hash(id)) <= {} * count(*) OVER (PARTITION BY city)"
CASES = {
    "`profile`": (
        "FROM profile('sales')",
        " UNION ALL ".join(
            [
                *map(profiled, ["id", "store", "amount", "price", "age"]),
                profiled("city", False),
                profiled("churned", False),
            ]
        ),
    ),
    "`correlations`, 4 columns": (
        "FROM correlations('sales', ['amount', 'price', 'age', 'store'])",
        """SELECT corr(amount, price), corr(amount, age), corr(amount, store), corr(price, age), corr(price, store),
        corr(age, store) FROM sales""",
    ),
    "`impute`, mean": ("FROM impute('sales', ['amount'])", MEAN_FILL.format("avg")),
    "`impute`, median": ("FROM impute('sales', ['amount'], 'median')", MEAN_FILL.format("median")),
    "`impute`, mode": ("FROM impute('sales', ['amount'], 'mode')", MEAN_FILL.format("mode")),
    "`impute`, distribution": (
        "FROM impute('sales', ['amount'], 'distribution')",
        """SELECT sales.* REPLACE (coalesce(sales.amount, donors.amount) AS amount) FROM sales LEFT JOIN
        (SELECT amount, row_number() OVER (ORDER BY amount) - 1 AS place FROM sales WHERE amount IS NOT NULL) donors
        ON place = CASE WHEN sales.amount IS NULL THEN (hash(id) % (SELECT count(amount) FROM sales))::BIGINT END""",
    ),
    "`impute`, model": ("FROM impute('sales', ['amount'], 'model', exclude := ['id'])", None),
    "`rescale`, standard": (f"FROM rescale({BOTH})", applied(STANDARD, "($ - $_mean) / $_std")),
    "`rescale`, standard, 100 groups": (
        f"FROM rescale({BOTH}, group_by := ['store'])",
        applied(STANDARD, "($ - $_mean) / $_std", group="store"),
    ),
    "`rescale`, range": (
        f"FROM rescale({BOTH}, 'range')",
        applied("min($) AS $_low, max($) AS $_high", "($ - $_low) / ($_high - $_low)"),
    ),
    "`rescale`, robust": (f"FROM rescale({BOTH}, 'robust')", applied(QUARTILES, "($ - $_q[2]) / ($_q[3] - $_q[1])")),
    "`rescale`, log": (
        f"FROM rescale({BOTH}, 'log')",
        "SELECT * REPLACE (ln(1 + amount) AS amount, ln(1 + price) AS price) FROM sales",
    ),
    "`winsorize`": (
        f"FROM winsorize({BOTH})",
        applied(
            "quantile_cont($, [0.05, 0.95]) AS $_q",
            "CASE WHEN $ < $_q[1] THEN $_q[1] WHEN $ > $_q[2] THEN $_q[2] ELSE $ END",
        ),
    ),
    "`outliers`, iqr": (
        f"FROM outliers({BOTH})",
        applied(QUARTILES, "", "$ NOT BETWEEN 2.5 * $_q[1] - 1.5 * $_q[3] AND 2.5 * $_q[3] - 1.5 * $_q[1]"),
    ),
    "`outliers`, zscore": (f"FROM outliers({BOTH}, 'zscore')", applied(STANDARD, "", "abs($ - $_mean) > 3 * $_std")),
    "`outliers`, mahalanobis": (
        f"FROM outliers({BOTH}, 'mahalanobis')",
        """SELECT * EXCLUDE (x, y, r), coalesce((x * x - 2 * r * x * y + y * y) / (1 - r * r) > 11.83, abs(y) > 3)
        FROM (SELECT sales.*, (amount - m1) / s1 AS x, (price - m2) / s2 AS y, r FROM sales, (SELECT avg(amount) AS m1,
        avg(price) AS m2, stddev_pop(amount) AS s1, stddev_pop(price) AS s2, corr(amount, price) AS r FROM sales))""",
    ),
    "`discretize`, width": (
        f"FROM discretize({BOTH})",
        applied(
            "min($) AS $_low, max($) AS $_high",
            "CASE WHEN $ = $_high THEN 4 ELSE floor(5 * ($ - $_low) / ($_high - $_low))::INTEGER END",
        ),
    ),
    "`discretize`, frequency": (f"FROM discretize({BOTH}, 'frequency')", applied(quantiles("$", 5), binned("$", 5))),
    "`discretize`, kmeans": (f"FROM discretize({BOTH}, 'kmeans')", None),
    "`discretize`, entropy": (f"FROM discretize({BOTH}, target := 'churned')", None),
    "`discretize`, boolean, 1M rows": (
        "FROM discretize('(FROM sales LIMIT 1000000)', ['amount', 'price'], 'boolean', target := 'churned')",
        None,
    ),
    "`weight_of_evidence`, 3 columns": (
        "FROM weight_of_evidence('sales', 'churned', ['amount', 'age', 'city'])",
        f"""WITH cuts AS MATERIALIZED (SELECT {quantiles("amount", 10)}, {quantiles("age", 10)} FROM sales)
        {evidence("amount", binned("amount", 10))} UNION ALL {evidence("age", binned("age", 10))}
        UNION ALL {evidence("city", "city")}""",
    ),
    "`sample_rows`, 1%": ("FROM sample_rows('sales', 0.01)", f"FROM sales ORDER BY hash(id) LIMIT {ROWS // 100}"),
    "`sample_rows`, 1% of 50 strata": (
        "FROM sample_rows('sales', 0.01, strata := ['city'])",
        f"FROM sales QUALIFY {RANKED.format(0.01)}",
    ),
    "`sample_rows`, 10 clusters": (
        "FROM sample_rows('sales', 10, clusters := ['store'])",
        "FROM sales WHERE store IN (SELECT store FROM sales GROUP BY store ORDER BY hash(store) LIMIT 10)",
    ),
    "`split_rows`": (
        "FROM split_rows('sales')",
        """SELECT *, if(hash(id) <= (SELECT quantile_disc(hash(id), 0.3) FROM sales), 'test', 'train') FROM sales""",
    ),
    "`split_rows`, 50 strata": (
        "FROM split_rows('sales', strata := ['city'])",
        """SELECT sales.*, if(hash(id) <= last_draw, 'test', 'train') FROM sales
        JOIN (SELECT city, quantile_disc(hash(id), 0.3) AS last_draw FROM sales GROUP BY city) USING (city)""",
    ),
    "`near_duplicates`, 1M rows": (
        "FROM near_duplicates('contacts', ['text'])",
        """WITH keyed AS (SELECT id, lower(text) AS text, unnest([text[1:6], text[-15:]]) AS block FROM contacts)
        SELECT contacts.*, coalesce(first_id, id) FROM contacts LEFT JOIN (
            SELECT b.id, min(a.id) AS first_id FROM keyed a JOIN keyed b ON a.block = b.block AND a.id < b.id
            WHERE levenshtein(a.text, b.text) <= 0.15 * length(a.text) GROUP BY b.id) USING (id)""",
    ),
    "`minkowski_distance`, p = 2": (
        "SELECT minkowski_distance(a, b) FROM pairs",
        "SELECT list_distance(a, b) FROM pairs",
    ),
    "`minkowski_distance`, p = 3": (
        "SELECT minkowski_distance(a, b, 3) FROM pairs",
        "SELECT list_sum(list_transform(a, lambda x, i: abs(x - b[i]) ^ 3)) ^ (1 / 3) FROM pairs",
    ),
    "`jaccard_coefficient`": (
        "SELECT jaccard_coefficient(items, other_items) FROM pairs",
        "SELECT len(list_intersect(items, other_items)) / list_unique(items || other_items) FROM pairs",
    ),
    "`matching_coefficient`": (
        "SELECT matching_coefficient(items, other_items) FROM pairs",
        "SELECT len(list_filter(items, lambda x, i: x = other_items[i])) / len(items) FROM pairs",
    ),
    "`lcs_distance`, beside `levenshtein`": (
        "SELECT lcs_distance(word, other_word) FROM pairs",
        "SELECT levenshtein(word, other_word) FROM pairs",
    ),
}


def cpu_seconds(job) -> float:
    """Divided among the cores. On a busy machine this is steadier than the clock."""
    start = time.process_time()
    job()
    return (time.process_time() - start) / len(os.sched_getaffinity(0))


def measured(con, name: str) -> list[str]:
    jobs = [partial(con.execute, f"CREATE TABLE result AS {query}") for query in CASES[name] if query]
    times: list[list[float]] = [[] for _ in jobs]
    while not times[0] or (len(times[0]) < 3 and sum(map(sum, times)) < 1.5):
        for job, own in zip(jobs, times, strict=True):
            con.execute("DROP TABLE IF EXISTS result")
            own.append(cpu_seconds(job) if "--cpu" in sys.argv else best_seconds(job, 1))
    ours, *expert = map(min, times)
    return [name, f"{ours:.2f}", *([f"{expert[0]:.2f}", f"{ours / expert[0]:.1f}"] if expert else ["", ""])]


def main() -> None:
    words = [word for word in sys.argv[1:] if word != "--cpu"] or [""]
    names = [name for name in CASES if any(word in name for word in words)]
    con = dbmine.connect()
    con.execute(SALES)
    for table, statement in ("pairs", LISTS), ("contacts", CONTACTS.format(rows=CONTACT_ROWS)):
        if any(table in CASES[name][0] for name in names):
            con.execute(statement)
    print_table(["Call", "dbmine", "By hand", "Ratio"], (measured(con, name) for name in names))


if __name__ == "__main__":
    main()
