"""Itemsets and rules of baskets in parts, on disk and on workers. The search in memory is the twin."""

import os
import random
import re
import signal
import threading
import time

import duckdb
import numpy as np
import pytest

from dbmine.patterns import parts, son
from dbmine.patterns.order_lines import Dealt

# 60,000 baskets in no order. Neighbouring items go together, and some are bought only in the first baskets.
LINES = """CREATE OR REPLACE TABLE lines AS SELECT basket, basket % 3 AS store, (hash(i, 3) % 100)::INT AS amount,
        CASE WHEN basket < 3000 THEN 900 + hash(i, 1) % 4 WHEN i % 2 = 0 THEN hash(basket) % 40 + hash(i, 1) % 3
        ELSE floor(800 * (hash(i, 2) / 2 ^ 64) ^ 3) END::INT AS item
    FROM (SELECT i, (hash(i) % 60000)::INT AS basket FROM range(400000) r(i))"""
PRODUCTS = """CREATE OR REPLACE TABLE products AS
    SELECT i::INT AS sku, i // 3 AS shelf, i // 7 % 5 AS aisle FROM range(1, 900) r(i)"""
TAXONOMY = "taxonomy := 'products', levels := ['sku', 'shelf', 'aisle']"
LISTS = "(SELECT list(item) FILTER (item % 5 > 0) AS item, store FROM lines GROUP BY basket, store)"
RULES = "(SELECT [i] AS antecedent, [i + 1] AS consequent FROM range(950) r(i))"
CALLS = [
    "frequent_itemsets('lines', min_count := 100)",
    "frequent_itemsets('lines', min_count := 6, max_size := 2)",
    f"frequent_itemsets('{LISTS}', min_support := 0.002, group_by := ['store'], kind := 'maximal')",
    f"association_rules('lines', min_support := 0.01, value := 'amount', drop_redundant := true, {TAXONOMY})",
    "association_rules('lines', min_support := 0.002, consequents := [901, 3], group_by := ['store'], top := 9)",
    f"measure_rules('{RULES}', 'lines', value := 'amount')",
]


@pytest.fixture
def shrink(monkeypatch):
    """Leaves only so many bytes for input, keys and baskets, while DuckDB keeps the memory that it needs."""

    def to(size):
        monkeypatch.setattr("dbmine.runtime.work._INPUT_SHARE", 2**30 // size)
        monkeypatch.setattr(parts, "SHARE_OF_LIMIT", 2**30 // size)

    return to


@pytest.fixture(autouse=True)
def one_gibibyte(sql):
    sql("SET memory_limit = '1GiB'; SET threads = 2")


@pytest.fixture
def rounds(monkeypatch):
    """The number of parts for each range of roots that is searched."""
    counts, search = [], son.PartedMiner._under_roots

    def counted(self, *arguments):
        counts.append(arguments[-1])
        return search(self, *arguments)

    monkeypatch.setattr(son.PartedMiner, "_under_roots", counted)
    return counts


def rows(sql, call):
    return sorted(sql(f"FROM {call}"), key=repr)


def random_calls(chance):
    for _ in range(8):
        options = [f"min_count := {chance.choice([1, 2, 5, 12, 30, 140])}", *chance.choice([[], [], [TAXONOMY]])]
        options += chance.choice([[], [], ["max_size := 2"], ["max_size := 3"]])
        options += chance.choice([[], [f"top := {chance.choice([1, 4, 17, 60, 10**4])}"]])
        if chance.random() < 0.6:
            kind = chance.choice(["all", "closed", "maximal"])
            yield f"frequent_itemsets('lines', kind := '{kind}', {', '.join(options)})"
            continue
        own = ["value := 'amount'", "drop_redundant := true", "consequents := [1, 4]", "max_consequent := 2"]
        yield f"association_rules('lines', {', '.join(options + chance.sample(own, 2))})"


@pytest.mark.parametrize("seed", range(6))
def test_any_options_give_the_same_rows_in_parts(sql, shrink, monkeypatch, seed):
    chance = random.Random(seed)
    sql(f"""{PRODUCTS}; CREATE TABLE lines AS SELECT hash(i, {seed}) % 150 AS basket, i % 7 AS amount,
        floor({chance.choice([6, 12, 40])} * (hash({seed}, i, 1) / 2 ^ 64) ^ 2)::INT AS item FROM range(500) r(i)""")
    expected = {call: rows(sql, call) for call in random_calls(chance)}
    shrink(chance.choice([3000, 6000, 12000]))
    monkeypatch.setattr(son, "LEAST_SHARE", chance.choice([1, 8]))
    assert any(expected.values())
    for call, answer in expected.items():
        assert rows(sql, call) == answer, call


@pytest.mark.parametrize("kind", ["all", "closed", "maximal"])
def test_ties_under_top_fall_the_same_way_in_parts(sql, shrink, rounds, kind):
    sql("CREATE TABLE lines AS SELECT hash(i) % 120 AS basket, hash(i, 1) % 11 AS item FROM range(600) r(i)")
    calls = [f"frequent_itemsets('lines', min_count := 7, kind := '{kind}', top := {top})" for top in (5, 30, 70, 110)]
    expected = [rows(sql, call) for call in calls]
    shrink(9000)
    assert [rows(sql, call) for call in calls] == expected
    assert rounds


@pytest.mark.parametrize("call", CALLS)
def test_on_disk_and_on_workers_the_rows_are_the_same(sql, remote, dask, shrink, spill_files, call):
    sql(f"{LINES}; {PRODUCTS}")
    remote(f"{LINES}; {PRODUCTS}; SET memory_limit = '1GiB'")
    expected = rows(sql, call)
    shrink(2_000_000)
    assert expected
    assert rows(sql, call) == expected
    assert spill_files() == []
    assert rows(remote, call) == expected


@pytest.mark.parametrize(
    "key",
    [
        "basket::BIGINT << 40",
        "'o' || basket",
        "'a long order number ' || basket",
        "if(item % 2, 'A' || basket, 'a' || basket) COLLATE NOCASE",
    ],
)
@pytest.mark.parametrize("order", ["basket", "rowid"])
def test_basket_keys_that_outgrow_memory_stay_exact(sql, shrink, key, order):
    sql(f"{LINES}; CREATE TABLE keyed AS SELECT {key} AS basket, item, store FROM lines ORDER BY lines.{order}")
    calls = ["frequent_itemsets('{}', min_count := 150)", "frequent_itemsets('{}', group_by := ['store'])"]
    expected = [rows(sql, call.format("lines")) for call in calls]
    shrink(1_000_000)
    assert [rows(sql, call.format("keyed")) for call in calls] == expected


def test_keys_with_one_hash_stay_apart(sql, shrink, monkeypatch):
    sql(LINES)
    call = "frequent_itemsets('(SELECT basket::VARCHAR AS basket, item FROM lines)')"
    expected, hashed = rows(sql, call), []

    def collide(values):
        hashed.append(len(values))
        return np.zeros(len(values), np.uint64)

    monkeypatch.setattr("dbmine.bridge.key_log.scrambled", collide)
    shrink(1_000_000)
    assert rows(sql, call) == expected
    assert sum(hashed) > 100_000


def test_seasons_and_periods_do_not_crowd_a_part(sql, shrink, rounds):
    """Each thirty items share 300 baskets, too few, which are neighbours or come at a fixed interval."""
    sql(f"""{LINES}; CREATE TABLE skewed AS SELECT basket, item FROM lines UNION ALL
        SELECT unnest([b * step, (hash(b, i, step) % 60000)::INT]), 1000 + 100 * step + i
        FROM range(300) b(b), range(1, 21) s(step), range(30) i(i) ORDER BY 1""")
    call = "frequent_itemsets('skewed', min_count := 550)"
    expected = rows(sql, call)
    shrink(6_000_000)
    assert rows(sql, call) == expected
    assert len(rounds) == 1
    assert rounds[0] > 4


def test_sets_that_are_frequent_only_in_a_part_do_not_fail_the_call(sql, shrink, rounds):
    sql(f"""{LINES}; INSERT INTO lines (basket, item) SELECT -1 - b, 1000 + i FROM range(99) b(b), range(60) i(i)
        UNION ALL SELECT i, 1000 + i % 60 FROM range(6000) i(i)""")
    call = "frequent_itemsets('lines', min_count := 100)"
    expected = rows(sql, call)
    shrink(4_000_000)
    assert rows(sql, call) == expected
    assert rounds[0] > 1
    assert 1 in rounds


def test_one_giant_basket_is_cut_down_as_it_is_read(sql, shrink, monkeypatch):
    sql(f"{LINES}; UPDATE lines SET basket = 7 WHERE rowid % 2 = 0")
    call = "association_rules('lines', min_count := 50, min_confidence := 0.2, value := 'amount')"
    expected, sizes, read = rows(sql, call), [], Dealt.part
    monkeypatch.setattr(Dealt, "part", lambda *given: (sizes.append(len((part := read(*given)).items)), part)[1])
    shrink(2_000_000)
    assert rows(sql, call) == expected
    assert 0 < max(sizes) < 30_000


def test_too_many_sets_name_their_cause_in_parts_too(sql, shrink):
    sql(f"{LINES}; INSERT INTO lines (basket, item) SELECT -1 - b, 1000 + i FROM range(200) b(b), range(60) i(i)")
    shrink(2_000_000)
    with pytest.raises(duckdb.InvalidInputException, match=r"20\d large baskets hold \d+ to 60 frequent items"):
        sql("FROM frequent_itemsets('lines', min_count := 100)")


def test_baskets_that_fit_go_once_to_both_workers(sql, remote, dask, monkeypatch):
    monkeypatch.setattr(parts, "LEAST_BYTES_A_WORKER", 1 << 20)
    sql(LINES)
    remote(LINES)
    before = dask.tasks_run()
    assert rows(remote, CALLS[0]) == rows(sql, CALLS[0])
    assert all(count > before[worker] for worker, count in dask.tasks_run().items())
    assert 1e6 < remote.cluster.sent_bytes < 1.5 * (4 * 400_000 + 8 * 60_000)


def test_losing_a_worker_loses_nothing(sql, remote, dask, shrink):
    def kill_after_an_answer():
        while not remote.cluster.received_bytes:
            time.sleep(0.001)
        dask.kill_worker()

    sql(LINES)
    expected = rows(sql, CALLS[0])
    remote(f"{LINES}; SET memory_limit = '1GiB'")
    shrink(2_000_000)
    (killer := threading.Thread(target=kill_after_an_answer, daemon=True)).start()
    assert rows(remote, CALLS[0]) == expected
    assert not killer.is_alive()


@pytest.mark.parametrize("is_interrupted", [False, True])
def test_an_error_or_ctrl_c_leaves_no_file(sql, shrink, spill_files, monkeypatch, is_interrupted):
    during, mine = [], son._mine_part

    def watched(*arguments):
        with once:
            if not during:
                during.extend(spill_files())
                if is_interrupted:
                    os.kill(os.getpid(), signal.SIGINT)
        return mine(*arguments)

    once = threading.Lock()
    monkeypatch.setattr(son, "_mine_part", watched)
    sql(LINES)
    shrink(1_000_000)
    with pytest.raises((KeyboardInterrupt, RuntimeError, duckdb.Error)):
        sql("FROM frequent_itemsets('lines', min_count := 200, max_results := 500)")
    deadline = time.monotonic() + 5
    while spill_files() and time.monotonic() < deadline:
        time.sleep(0.01)
    assert during
    assert spill_files() == []


@pytest.mark.parametrize(
    "call",
    [
        "recommend('(SELECT [1] AS antecedent, [2] AS consequent, 1 AS confidence)', 'log')",
        "frequent_sequences('log', 'basket')",
        "frequent_episodes('log', 5, event := 'item', min_frequency := 0.005)",
        "episode_rules('log', 5, event := 'item', min_frequency := 0.0001, min_confidence := 0)",
        "episode_frequency('log', 5, '(1, 2)', event := 'item')",
    ],
)
def test_what_cannot_spill_says_what_would_fit(sql, call):
    log = "CREATE OR REPLACE VIEW log AS SELECT i // 9 AS basket, hash(i) % 500 AS item, i AS time FROM range({}) r(i)"
    sql(f"{log.format(1_500_000)}; SET memory_limit = '44MB'")
    with pytest.raises(duckdb.InvalidInputException, match=r"needs at least \d+ MB.* of these 1,500,000 rows") as error:
        sql(f"FROM {call}")
    sql(log.format(re.search(r"at most about ([\d,]+)", str(error.value))[1].replace(",", "")))
    assert sql(f"FROM {call}")
