import itertools

import duckdb
import networkx
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.spatial import distance


def slow_lcs_distance(a, b):
    longest = np.zeros((len(a) + 1, len(b) + 1), int)
    for i, j in itertools.product(range(len(a)), range(len(b))):
        longest[i + 1, j + 1] = max(longest[i, j] + (a[i] == b[j]), longest[i, j + 1], longest[i + 1, j])
    return len(a) + len(b) - 2 * longest[-1, -1]


@settings(max_examples=30)
@given(st.lists(st.text("abcж", min_size=1, max_size=7), min_size=1, max_size=14), st.sampled_from([0.6, 0.8, 1]))
def test_duplicate_groups_are_the_chains_of_similar_pairs(sql, texts, threshold):
    sql("CREATE OR REPLACE TABLE t AS SELECT unnest($1) AS text, unnest(range(len($1))) AS id", texts)
    graph = networkx.empty_graph(len(texts))
    for (i, a), (j, b) in itertools.combinations(enumerate(texts), 2):
        if slow_lcs_distance(a, b) <= (1 - threshold) * len(a + b) + 1e-9:
            graph.add_edge(i, j)
    call = "near_duplicates('t', ['text'], ?)"
    found = sql(f"SELECT duplicate_group, list(id ORDER BY id) FROM {call} GROUP BY ALL ORDER BY 1", threshold)
    assert sorted(ids for _, ids in found) == sorted(map(sorted, networkx.connected_components(graph)))
    assert [number for number, _ in found] == list(range(len(found)))
    assert [len(ids) for _, ids in found] == sorted((len(ids) for _, ids in found), reverse=True)


def test_spelling_habits_do_not_count_and_blanks_match_nothing(sql):
    sql("""CREATE TABLE t AS FROM (VALUES (1, 'Café  Müller, Ltd.', NULL), (2, 'cafe muller', 'LTD'),
        (3, NULL, NULL), (4, NULL, NULL), (5, '-', ''), (6, 'Cafe Miller', 'Ltd')) t(id, name, form)""")
    groups = "SELECT list(id ORDER BY id) FROM near_duplicates('t', threshold := ?) GROUP BY duplicate_group ORDER BY 1"
    assert sql(groups, 1) == [([1, 2],), ([3],), ([4],), ([5],), ([6],)]
    assert sql(groups, 0.85)[0] == ([1, 2, 6],)


def test_blocking_finds_typos_anywhere_in_a_large_table(sql):
    sql("""CREATE TABLE t AS
        WITH people AS (SELECT i, md5(i::VARCHAR)[1:24] AS s, 1 + i % 24 AS at_place FROM range(15000) r(i))
        SELECT i, s FROM people UNION ALL SELECT i, s[1:at_place - 1] || 'x' || s[at_place + 1:] FROM people""")
    found = "SELECT count(*) AS n, count(DISTINCT i) AS people FROM near_duplicates('t') GROUP BY duplicate_group"
    [(pairs, most_people)] = sql(f"SELECT count_if(n = 2), max(people) FROM ({found})")
    assert pairs >= 14990
    assert most_people == 1


@pytest.mark.parametrize(
    ("call", "expected"),
    [
        ("lcs_distance('abcde', 'bcdxye')", 3),
        ("lcs_distance('', 'żółw')", 4),
        ("minkowski_distance([0, 0], [3, 4])", 5),
        ("minkowski_distance([0, 0]::FLOAT[2], [3, 4], 'infinity')", 4),
        ("minkowski_distance([0, 0], [3, 4], 5000)", 4),
        ("minkowski_distance([1, 1], [1, 1], 50)", 0),
        ("minkowski_distance([0, NULL], [3, 4])", None),
        ("minkowski_distance([0, 0], [3, NULL], 1)", None),
        ("minkowski_distance([], [])", 0),
        ("jaccard_coefficient([1, 2, 3, 3], [2, 3, 4, NULL])", 0.5),
        ("jaccard_coefficient(['0', '1'], ['1', '0'])", 1),
        ("jaccard_coefficient([DATE '2020-01-01'], [DATE '2020-01-02'])", 0),
        ("jaccard_coefficient(range(100), range(50, 200))", 0.25),
        ("jaccard_coefficient([true, true, false], [true, false, false])", 0.5),
        ("jaccard_coefficient([], [])", 1),
        ("jaccard_coefficient([1], NULL)", None),
        ("matching_coefficient(['a', 'b', NULL, NULL], ['a', 'c', NULL, 'd'])", 0.5),
    ],
)
def test_known_distances(sql, call, expected):
    assert sql(f"SELECT {call}") == [(expected,)]


def test_distances_match_scipy(sql):
    random = np.random.default_rng(0)
    flags, points = random.integers(0, 2, (2, 50, 5)), random.normal(size=(2, 50, 5))
    rows = "(SELECT unnest(?) AS a, unnest(?) AS b)"
    found = sql(f"SELECT 1 - jaccard_coefficient(a, b), 1 - matching_coefficient(a, b) FROM {rows}", *flags.tolist())
    assert np.array(found) == pytest.approx(
        np.array([(distance.jaccard(*ab), distance.hamming(*ab)) for ab in zip(*flags, strict=True)])
    )
    for p in 0.5, 1, 2, 3, 40:
        found = sql(f"SELECT minkowski_distance(a, b, {p}) FROM {rows}", *points.tolist())
        assert np.ravel(found) == pytest.approx([distance.minkowski(a, b, p) for a, b in zip(*points, strict=True)])


@pytest.mark.parametrize(
    ("call", "message"),
    [
        ("minkowski_distance([1], [1, 2])", "minkowski_distance: a has 1 elements and b has 2"),
        ("minkowski_distance([1], [2], 0)", "minkowski_distance: p must be a number above 0"),
        ("matching_coefficient([1], [1, 2])", "matching_coefficient: a has 1 elements and b has 2"),
    ],
)
def test_bad_arguments(sql, call, message):
    with pytest.raises(duckdb.InvalidInputException, match=message):
        sql(f"SELECT {call}")


def group_sizes(sql, call):
    return [size for (size,) in sql(f"SELECT count(*) FROM {call} GROUP BY duplicate_group ORDER BY 1 DESC")]


def test_shared_categories_make_no_duplicates(sql):
    sql("""CREATE TABLE t AS SELECT 'C' || i AS customerID, ['monthly by card', 'monthly by cash'][i % 2 + 1] AS plan,
        'no internet service' AS extras, md5(i::VARCHAR)[1:12] AS name FROM range(100) r(i)""")
    sql("INSERT INTO t SELECT 'other', upper(plan), extras, name || 'x' FROM t WHERE customerID = 'C7'")
    sql("INSERT INTO t SELECT 'another', 'monthly by cash', extras, name FROM t WHERE customerID = 'C8'")
    assert group_sizes(sql, "near_duplicates('t')") == [2] + [1] * 100
    assert group_sizes(sql, "near_duplicates('t', exclude := ['name'])") == [1] * 102
    assert group_sizes(sql, "near_duplicates('t', exclude := ['name', 'customerID'])") == [52, 50]


def test_a_long_chain_breaks_but_many_spellings_of_one_text_do_not(sql):
    sql("CREATE TABLE chain AS SELECT i, repeat('a', i) || repeat('b', 40 - i) AS text FROM range(41) r(i)")
    spans = sql("SELECT max(i) - min(i) FROM near_duplicates('chain') GROUP BY duplicate_group")
    assert max(spans) == (12,)
    sql("CREATE TABLE spellings AS SELECT 'international business machines ' || i AS text FROM range(99) r(i)")
    assert group_sizes(sql, "near_duplicates('spellings')") == [99]


def test_vowel_signs_are_no_accents(sql):
    sql("CREATE TABLE t AS SELECT unnest(['कील', 'काल', 'かき', 'かぎ', 'Café काल', 'cafe, काल']) AS text")
    assert group_sizes(sql, "near_duplicates('t')") == [2, 1, 1, 1, 1]
