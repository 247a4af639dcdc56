"""unusual_word_sets and word_set_interest, beside brute force."""

import math
import random
from collections import defaultdict
from itertools import combinations

import duckdb
import pyarrow as pa
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import dbmine
from dbmine.text import slices
from dbmine.text.word_sets import blocks, dice, draws, tally, vocabulary

WORDS = ["ant", "bee", "cat", "dog", "élan", "жук", "gnu", "हिंदी", "x_1"]
CORPORA = st.lists(st.lists(st.sampled_from(WORDS), max_size=7), min_size=1, max_size=25)


def load(con, texts):
    con.register("docs", pa.table({"text": pa.array(texts, pa.string())}))


def sets(con, options=""):
    return con.execute(f"FROM unusual_word_sets('docs'{options and ', '}{options})").fetchall()


def brute_force(documents, min_docs, max_size, twins):
    holders = defaultdict(set)
    for number, words in enumerate(documents):
        for word in words:
            holders[word].add(number)
    groups = defaultdict(list)
    for word in sorted(holders):
        groups[frozenset(holders[word]) if twins else word].append(word)
    single = sorted(group[0] for group in groups.values() if len(group) == 1)
    candidates = [tuple(group) for group in groups.values() if len(group) > 1]
    candidates += [each for size in range(2, max_size + 1) for each in combinations(single, size)]
    found = {}
    for words in candidates:
        if (count := len(set.intersection(*(holders[word] for word in words)))) >= min_docs:
            expected = len(documents) * math.prod(len(holders[word]) / len(documents) for word in words)
            found[words] = count, expected, math.log2(count / expected) / len(words)
    return found


def assert_true_rows(rows, truth):
    assert len({tuple(row[0]) for row in rows}) == len(rows)
    for words, *figures in rows:
        assert figures == pytest.approx(truth[tuple(words)], abs=1e-9)


def assert_true_top(rows, truth, top):
    assert_true_rows(rows, truth)
    best = sorted((interest for _, _, interest in truth.values()), reverse=True)[:top]
    assert [row[3] for row in rows] == pytest.approx(best, abs=1e-9)


def topical(count, seed=0):
    """Common words, and some of the four words of one of many topics."""
    generator = random.Random(seed)
    return [
        [f"w{int(60 ** generator.random())}" for _ in range(8)]
        + [f"t{topic}_{part}" for part in range(4) if generator.random() < 0.8]
        for topic in (generator.randrange(count // 12) for _ in range(count))
    ]


def numbered(documents):
    """Text in which no line recurs."""
    return [f"{number}: {', '.join(words)}" for number, words in enumerate(documents)]


@pytest.fixture(scope="module")
def shared():
    with dbmine.connect() as con:
        yield con


@settings(max_examples=120)
@given(
    CORPORA, st.integers(1, 3), st.integers(2, 5), st.sampled_from([1, 3, 10, 1000]), st.sampled_from(["drop", "keep"])
)
def test_exact_is_brute_force(shared, documents, min_docs, max_size, top, boilerplate):
    load(shared, numbered(documents))
    rows = sets(shared, f"min_docs := {min_docs}, max_size := {max_size}, top := {top}, boilerplate := '{boilerplate}'")
    assert_true_top(rows, brute_force(documents, min_docs, max_size, boilerplate == "drop"), top)


def test_exact_is_brute_force_across_slices(con, monkeypatch):
    monkeypatch.setattr(slices, "SLICE_BYTES", 300)
    documents = topical(120)
    load(con, numbered(documents))
    truth = brute_force(documents, 2, 3, True)
    for top in 7, 300, 10**9:
        assert_true_top(sets(con, f"min_docs := 2, top := {top}"), truth, top)


def test_the_worked_example(con, sql):
    documents = [["a", "b", "c"]] * 10 + [[word] for word in "abc" for _ in range(90)] + [["rest"]] * 9720
    load(con, numbered(documents))
    row = (["a", "b", "c"], 10, pytest.approx(0.01), pytest.approx(3.3219, abs=1e-4))
    assert sql("FROM word_set_interest('docs', ['C', 'b a'])") == [row]
    assert sets(con, "top := 1") == sets(con, "top := 1, method := 'dice'") == [row]


def test_a_set_that_never_occurs(con, sql):
    load(con, ["tea", "rain", None])
    assert sql("FROM word_set_interest('docs', ['tea', 'rain'])") == [(["rain", "tea"], 0, 0.5, -math.inf)]
    assert sql("FROM word_set_interest('docs', ['tea', 'snow'])") == [(["snow", "tea"], 0, 0, None)]


@pytest.mark.parametrize("words", ["[]::VARCHAR[]", "['tea', '?']", "['tea', '3']", "['tea 3']", "['']"])
def test_words_must_be_words(con, sql, words):
    load(con, ["tea"])
    with pytest.raises(duckdb.InvalidInputException, match="word_set_interest: words"):
        sql(f"FROM word_set_interest('docs', {words})")


@pytest.mark.parametrize(
    ("spellings", "words"),
    [
        (["Straße GRÜN", "STRASSE gru\u0308n", "stra\u00adsse Grün"], ["grün", "strasse"]),
        (["ΟΔΟΣ Москва", "οδος МОСКВА"], ["οδοσ", "москва"]),  # noqa: RUF001
        (["नमस्ते दुनिया", "दुनिया, नमस्ते।"], ["दुनिया", "नमस्ते"]),
        (["مرحبا بالعالم"], ["بالعالم", "مرحبا"]),
        (["\ufb01ne \uff34ea 🍵", "fine—tea"], ["fine", "tea"]),
        (["한국어 사전", "\u1112\u1161\u11ab국어 사전"], ["사전", "한국어"]),
        (["管理系统", "系统。管理"], ["管理", "系统"]),
        (["ภาษาไทย"], ["ภาษา", "ไทย"]),
    ],
)
def test_any_script(con, sql, spellings, words):
    load(con, [f"{number} {text}" for number, text in enumerate(spellings * 5 + ["other"] * 5)])
    [row] = sets(con)
    assert row[:2] == (words, 5 * len(spellings))
    assert sql("FROM word_set_interest('docs', ?)", spellings[:1]) == [row]


def test_recurring_lines_count_once(con, sql):
    licence = "Permission is hereby granted, free of charge"
    texts = [f"Home | About\r\nPage {number} on {'new york' if number % 5 == 0 else 'tea'}" for number in range(40)]
    load(
        con,
        [
            f"{text}\n{licence.upper() if number % 2 else licence}" if number < 6 else text
            for number, text in enumerate(texts)
        ],
    )
    assert [row[0] for row in sets(con, "top := 1")] == [["new", "york"]]
    assert sql("SELECT documents FROM word_set_interest('docs', ['hereby', 'granted'])") == [(1,)]
    assert sql("SELECT documents FROM word_set_interest('docs', ['hereby', 'granted'], boilerplate := 'keep')") == [
        (6,)
    ]
    assert set(sets(con, "top := 1, boilerplate := 'keep'")[0][0]) < set(licence.lower().replace(",", "").split())


def test_many_tied_sets_are_not_enumerated(con):
    load(con, [" ".join(f"w{number}" for number in range(60))] * 5 + ["other"] * 20)
    assert [len(row[0]) for row in sets(con, "max_size := 7, top := 3, boilerplate := 'keep'")] == [7, 7, 7]


def test_max_shared_varies_the_list(con):
    load(con, numbered(topical(240)))
    kept = []
    for row in sets(con, "top := 100000"):
        kept += [row] * all(len({*row[0]} & {*other[0]}) <= 1 for other in kept)
    assert sets(con, "top := 40, max_shared := 1") == kept[:40]


@pytest.fixture
def small_dice(monkeypatch):
    """Makes a small corpus span several blocks, fill the engine and spill its tallies."""
    monkeypatch.setattr(blocks, "DOCUMENTS_A_BLOCK", 200)
    monkeypatch.setattr(tally, "BOUNDED_SLOTS", 128)
    monkeypatch.setattr(dice, "CAPACITY", 1000)
    monkeypatch.setattr(dice, "_TRIES_A_LOT", 500)
    monkeypatch.setattr(slices, "SLICE_BYTES", 5000)


@pytest.mark.parametrize("options", ["max_size := 2", "max_size := 3", "max_size := 4, boilerplate := 'keep'"])
def test_dice_finds_the_top_with_true_counts(con, small_dice, options):
    load(con, [f"{text}\nshared line {number % 7}" for number, text in enumerate(numbered(topical(900)))])
    truth = {tuple(words): figures for words, *figures in sets(con, f"{options}, top := 1000000")}
    rows = sets(con, f"{options}, method := 'dice', top := 50")
    assert_true_rows(rows, truth)
    assert sum(row[3] >= list(truth.values())[49][2] - 1e-9 for row in rows) >= 45


@pytest.mark.parametrize("method", ["exact", "dice"])
def test_order_and_threads_do_not_matter(con, small_dice, method):
    texts = [f"{text}\nline{number % 40} {'ab'[number % 2]}" for number, text in enumerate(numbered(topical(600)))] * 2
    answers = []
    for threads in 1, 3:
        random.Random(threads).shuffle(texts)
        load(con, texts)
        con.execute(f"SET threads = {threads}")
        answers.append(sets(con, f"method := '{method}', top := 60, min_docs := 3"))
    assert answers[0] == answers[1]


def test_every_way_of_drawing_gives_candidates(con, small_dice, monkeypatch):
    largest = {}

    def watched(way):
        def draw(sources, count):
            drawn = way(sources, count)
            sizes = {len({*row} - {-1}) for row in drawn[:100].tolist()}
            largest[way.__name__] = largest.get(way.__name__, set()) | sizes
            return drawn

        return draw

    monkeypatch.setattr(draws, "WAYS", {watched(way): lots for way, lots in draws.WAYS.items()})
    load(con, numbered(topical(400)))
    sets(con, "method := 'dice', max_size := 4")
    assert max(largest["two_random_words"]) == max(largest["words_of_two_sets"]) == 2
    assert {2, 3} <= largest["interesting_and_random_word"]
    assert 4 in largest["union_of_overlapping_sets"]
    assert largest["triangles"] == {3}


def test_dice_keeps_the_rarest_words_of_a_large_vocabulary(con, small_dice, monkeypatch):
    load(con, numbered(topical(600)))
    expected = sets(con, "top := 1")
    monkeypatch.setattr(vocabulary, "BOUNDED_WORDS", 120)
    assert sets(con, "top := 1, method := 'dice'") == expected


def test_dice_needs_no_files(con, small_dice):
    load(con, numbered(topical(400)))
    expected = sets(con, "method := 'dice'")
    con.execute("CREATE TABLE kept AS FROM docs; DROP VIEW docs; ALTER TABLE kept RENAME TO docs")
    con.execute("SET enable_external_access = false")
    assert sets(con, "method := 'dice'") == expected


def test_limits_name_their_mend(con):
    con.execute("CREATE VIEW docs AS SELECT 'w' || i || ' v' || i || ' u' || i AS text FROM range(300000) t(i)")
    con.execute("SET memory_limit = '40MB'")
    assert sets(con) == sets(con, "method := 'dice'") == []  # the tallies spill
    with pytest.raises(duckdb.InvalidInputException, match=r"memory_limit.*raise min_docs"):
        sets(con, "min_docs := 1")
