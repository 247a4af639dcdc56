"""Decision analysis from table to table, and its answers beside those of independent libraries.

python benchmarks/decisions.py speed
python benchmarks/decisions.py search   # the nearest-neighbour search alone, beside scikit-learn
python benchmarks/decisions.py check    # needs ahpy, pref_voting and pymcdm
"""

import itertools
import os
import sys
from functools import partial

import numpy as np
import pyarrow as pa
from harness import best_seconds, print_table

import dbmine
from dbmine.features.neighbours import Neighbours
from dbmine.runtime import Work


def seconds(con, query, repeats=3):
    return f"{best_seconds(partial(con.execute, f'CREATE OR REPLACE TABLE result AS {query}'), repeats):.2f}"


def short_ballots(voters, options):
    stride = f"1 + hash(i // 5, 1) % {options // 5 - 1}"
    return f"""SELECT (i // 5)::INT AS voter,
        ((hash(i // 5) % {options} + i % 5 * ({stride})) % {options})::INT AS option, (i % 5 + 1)::INT AS rank
        FROM range({5 * voters}) r(i)"""


def ranks(con):
    for order, sorting in ("by voter", "voter"), ("shuffled", "hash(voter, rank)"):
        con.execute(f"CREATE OR REPLACE TABLE t AS FROM ({short_ballots(2_000_000, 10_000)}) ORDER BY {sorting}")
        name = f"10M rows, 5 of 10,000 options, {order}"
        for method in "borda", "reciprocal":
            yield name, f"'{method}'", seconds(con, f"FROM aggregate_ranks('t', '{method}')")
        for key in "option", "voter":
            yield name, f"`GROUP BY {key}`", seconds(con, f"SELECT {key}, sum(rank) FROM t GROUP BY {key}")
    whole = """SELECT voter, option,
        rank() OVER (PARTITION BY voter ORDER BY option + hash(voter || ' ' || option) % 900) AS rank
        FROM range(1000) v(voter), range(1000) o(option)"""
    for name, query in (
        ("1,000 voters rank 1,000 options", whole),
        ("1M rows, 5 of 1,000", short_ballots(200_000, 1000)),
    ):
        con.execute(f"CREATE OR REPLACE TABLE t AS {query}")
        for method in "bernardo", "cook_seiford", "kohler":
            yield name, f"'{method}'", seconds(con, f"FROM aggregate_ranks('t', '{method}')", 2)


def tables(con):
    con.execute("""CREATE OR REPLACE TABLE t AS SELECT i // 100 AS option, i % 100 AS state, hash(i) % 1000 AS payoff,
        0.01 AS chance FROM range(1000000) r(i)""")
    yield "10,000 options in 100 states", "`decide`", seconds(con, "FROM decide('t', probability := 'chance')")
    yield "10,000 options in 100 states", "`regrets`", seconds(con, "FROM regrets('t')")
    columns = ", ".join(f"hash(i || ' {n}') % 1000 / 10 AS x{n}" for n in range(4))
    con.execute(f"""CREATE OR REPLACE TABLE t AS SELECT {columns}, 'kind ' || hash(i) % 20 AS kind
        FROM range(1000000) r(i); CREATE OR REPLACE TABLE q AS FROM t LIMIT 10000""")
    name = "1M rows, 4 numbers and a category"
    yield name, "`maut`", seconds(con, "FROM maut('t', {'x0': 1, 'x1': 2, 'x2': 3, 'x3': 4})")
    yield name, "`polano`", seconds(con, "FROM polano('t', {'x0': [9, 60], 'x1': [80, 20]})")
    yield name, "`similar_cases`, 10,000 queries", seconds(con, "FROM similar_cases('t', 'q')", 2)


def searches():
    from sklearn.neighbors import NearestNeighbors

    def ours(cases, queries):
        return Neighbours(cases, work).nearest(queries, 5, work).cases

    def theirs(cases, queries):
        return NearestNeighbors(n_neighbors=5, n_jobs=-1).fit(cases).kneighbors(queries)[1]

    work, random = Work("search", os.cpu_count(), 1 << 33), np.random.default_rng(0)
    for count, asked, width in (1_000_000, 100_000, 3), (100_000, 10_000, 8), (100_000, 4096, 20), (100_000, 4096, 100):
        rows = random.normal(size=(count, width)), random.normal(size=(asked, width))
        assert (ours(*rows) == theirs(*rows)).all()
        times = [f"{best_seconds(partial(search, *rows), 2):.2f}" for search in (ours, theirs)]
        yield f"{count:,}", f"{asked:,}", width, *times


def ahp_gap(con, random):
    import ahpy

    ratios = {
        (f"i{a}", f"i{b}"): random.choice([1 / 7, 1 / 2, 1, 3, 5]) for a, b in itertools.combinations(range(7), 2)
    }
    con.register("t", pa.Table.from_pylist([{"first": a, "second": b, "ratio": r} for (a, b), r in ratios.items()]))
    theirs = ahpy.Compare("goal", ratios, precision=10, random_index="saaty", tolerance=1e-12)
    rows = con.execute("SELECT item, weight, consistency_ratio FROM ahp('t')").fetchall()
    return [
        gap for item, w, ratio in rows for gap in (w - theirs.local_weights[item], ratio - theirs.consistency_ratio)
    ]


def maut_gap(con, random):
    from pymcdm.methods import WSM
    from pymcdm.normalizations import minmax_normalization

    matrix, weights = random.uniform(1, 99, (12, 3)), random.dirichlet([1, 1, 1])
    con.register("t", pa.table(dict(zip("abc", matrix.T, strict=True))))
    given = dict(zip("abc", weights.tolist(), strict=True))
    ours = con.execute("SELECT utility FROM maut('t', ?, minimize := ['b'])", [given]).fetchnumpy()["utility"]
    return ours - WSM(minmax_normalization)(matrix, weights, np.array([1, -1, 1]), validation=False)


def election(con, random, method):
    from pref_voting.profiles import Profile

    orders, counts = [random.permutation(8).tolist() for _ in range(15)], random.integers(1, 9, 15).tolist()
    rows = [
        {"voter": voter, "option": option, "rank": rank, "weight": counts[voter]}
        for voter, order in enumerate(orders)
        for rank, option in enumerate(order)
    ]
    con.register("t", pa.Table.from_pylist(rows))
    ours = con.execute(f"SELECT option, score FROM aggregate_ranks('t', '{method}', weight := 'weight')").fetchall()
    return ours, Profile(orders, rcounts=counts)


def borda_gap(con, random):
    ours, profile = election(con, random, "borda")
    return [score - profile.num_voters - profile.borda_scores()[option] for option, score in ours]  # it counts from 0


def reciprocal_gap(con, random):
    ours, profile = election(con, random, "reciprocal")
    return [1 / score - sum(profile.num_rank(option, n) / n for n in range(1, 9)) for option, score in ours]


def kohler_gap(con, random):
    from pref_voting.margin_based_methods import minimax

    ours, profile = election(con, random, "kohler")
    order = [option for option, _ in ours]
    return [option not in minimax(profile, curr_cands=order[place:]) for place, option in enumerate(order)]


def check(con):
    checks = {
        ("`ahp` weights and consistency ratio", "ahpy"): ahp_gap,
        ("`maut`", "pymcdm's weighted sum"): maut_gap,
        ("'borda'", "pref_voting"): borda_gap,
        ("'reciprocal'", "pref_voting's counts of places"): reciprocal_gap,
        ("'kohler'", "pref_voting's minimax winner, at each place"): kohler_gap,
    }
    for names, gaps in checks.items():
        largest = max(np.abs(np.array(gaps(con, np.random.default_rng(seed)), float)).max() for seed in range(50))
        yield *names, f"{largest:.0e}" if largest else "0"


if __name__ == "__main__":
    with dbmine.connect() as connection:
        if sys.argv[1:] == ["speed"]:
            print_table(["Table", "Call", "Seconds"], itertools.chain(ranks(connection), tables(connection)))
        elif sys.argv[1:] == ["search"]:
            print_table(["Cases", "Queries", "Columns", "dbmine", "scikit-learn"], searches())
        elif sys.argv[1:] == ["check"]:
            print_table(["Method", "Against", "Largest difference in 50 random cases"], check(connection))
        else:
            sys.exit(__doc__)
