import math
from collections import Counter
from fractions import Fraction

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st


@settings(max_examples=30)
@given(st.lists(st.integers(1, 60), min_size=1, max_size=6), st.sampled_from([0, 0.1, 0.3, 0.5, 0.99, 1, 7, 40, 999]))
def test_each_stratum_gets_its_exact_share(sql, sizes, size):
    strata = [place or None for place, count in enumerate(sizes) for _ in range(count)]
    sql("CREATE OR REPLACE TABLE t AS SELECT unnest($1::INTEGER[]) AS s, unnest(range(len($1))) % 20 AS x", strata)
    share = Fraction(str(size)) if size < 1 else min(Fraction(size, len(strata)), 1)
    sample = sql("FROM sample_rows('t', ?, strata := ['s'])", size)
    assert Counter(sample) <= Counter(sql("FROM t"))
    assert len(sample) == math.floor(share * len(strata) + Fraction(1, 2))
    counts = Counter(stratum for stratum, _ in sample)
    assert all(abs(counts[stratum] - share * count) < 1 for stratum, count in Counter(strata).items())


def test_identical_rows_are_drawn_one_by_one(sql):
    sql("CREATE TABLE t AS SELECT i % 2 = 0 AS flag FROM range(20000) r(i)")
    counts = sql("SELECT count(*) FROM split_rows('t') GROUP BY split, flag ORDER BY split, flag")
    assert np.ravel(counts) == pytest.approx([3000, 3000, 7000, 7000], abs=150)
    assert counts[0][0] + counts[1][0] == 6000


def test_draws_depend_on_neither_order_nor_threads(sql):
    # DuckDB gives 0 and -1 one hash as HUGEINT.
    sql("CREATE TABLE t AS SELECT i % 100000 AS x, -(i % 3 % 2)::HUGEINT AS y FROM range(260000) r(i)")
    digest = "SELECT count(*), sum(hash(x, y::VARCHAR)) FROM split_rows(?) WHERE split = 'test'"
    expected = sql(digest, "t")
    sql("SET threads = 1")
    assert sql(digest, "(FROM t ORDER BY hash(rowid))") == expected
    assert expected[0][0] == 78000


def test_seeds_give_independent_and_even_samples(sql):
    sql("CREATE TABLE t AS FROM range(10000) r(i)")
    samples = [{i for (i,) in sql("FROM sample_rows('t', 0.2, seed := ?)", seed)} for seed in (0, 1, 2, -1)]
    assert [len(samples[0] & other) for other in samples[1:]] == pytest.approx([400] * 3, abs=60)
    assert np.bincount([i // 2500 for i in samples[0]]) == pytest.approx([500] * 4, abs=60)
    assert samples[0] < {i for (i,) in sql("FROM sample_rows('t', 0.3)")}


def test_clusters_are_drawn_whole(sql):
    sql("CREATE TABLE t AS SELECT i, nullif(i % 20, 0) AS home, i % 20 < 5 AS rural FROM range(200) r(i)")
    found = sql("SELECT count(*), rural FROM sample_rows('t', 8, ['rural'], ['home']) GROUP BY home, rural")
    assert Counter(found) == {(10, True): 2, (10, False): 6}


def test_rows_kept_together_stay_so_across_strata(sql):
    sql("CREATE TABLE t AS SELECT i, i % 100 AS customer, i < 20 AS failed FROM range(500) r(i)")
    sides = "split_rows('t', strata := ['failed'], keep_together := ['customer'])"
    found = sql(f"SELECT list(DISTINCT split), bool_or(failed) FROM {sides} GROUP BY customer")
    assert Counter((*side, failed) for side, failed in found) == {
        ("test", True): 6,
        ("train", True): 14,
        ("test", False): 24,
        ("train", False): 56,
    }


def test_splitting_again_replaces_the_column_with_the_same_answer(sql):
    sql("CREATE TABLE once AS FROM split_rows('(FROM range(100))')")
    assert sql("FROM split_rows('once') ORDER BY ALL") == sql("FROM once ORDER BY ALL")
