"""Word sets and DIPRE with their text on disk and on workers."""

import duckdb
import pytest

from dbmine.bridge import intake
from dbmine.text.word_sets import dice, projections

# Skewed words, some of them in company, and a line that every document repeats.
DOCUMENTS = """CREATE VIEW documents AS SELECT concat(
    list_aggregate(list_transform(range(40), lambda j: 'w' || (6000 ^ (hash(i, j) / 2 ^ 64))::INT), 'string_agg', ' '),
    if(i % 7 = 0, concat(' a', i % 1100, ' b', i % 1100 // 2, ' c', i % 300), ''), E'\\nall rights reserved') AS text
    FROM range(15000) r(i)"""
PAGES = """CREATE VIEW books AS SELECT i, 'Tale of ' || md5(i::TEXT)[:6] AS title,
        'Ann Mc' || md5(i::TEXT)[7:11] AS author FROM range(3000) r(i);
    CREATE VIEW seeds AS SELECT title, author FROM books WHERE i IN (1, 2, 3, 11, 12);
    CREATE VIEW pages AS SELECT format('http://{}.test/list/{}', site, i // size) AS url,
        repeat('<p>filler</p>', 100) || string_agg(format(layout, title, author), '' ORDER BY i) AS html
    FROM books, (VALUES ('a', 10, '<li><i>{0}</i> by {1}</li>'), ('b', 7, '<tr><td>{1}</td><td>{0}</td></tr>'))
        t(site, size, layout) GROUP BY ALL"""


@pytest.fixture(autouse=True)
def small_parts(monkeypatch):
    monkeypatch.setattr(intake, "CHUNK_TEXT_BYTES", 200_000)
    monkeypatch.setattr(projections, "CODES_A_TASK", 1000)
    monkeypatch.setattr(dice, "_MOST_STEPS", 1)
    monkeypatch.setattr(dice, "_MOST_CYCLES", 1)
    monkeypatch.setattr(dice, "_TRIES_A_LOT", 2000)


@pytest.mark.parametrize("options", ["top := 50", "top := 300, max_size := 4, boilerplate := 'keep', min_docs := 12"])
def test_exact_word_sets_in_parts(sql, spill_files, monkeypatch, options):
    sql(DOCUMENTS)
    expected, parts = sql(f"FROM unusual_word_sets('documents', {options})"), []
    whole = projections.Projection
    monkeypatch.setattr(projections, "Projection", lambda *fields: parts.append(fields[0]) or whole(*fields))
    monkeypatch.setattr("dbmine.runtime.work._INPUT_SHARE", 10_000)
    sql("SET memory_limit = '10GB'")
    assert sql(f"FROM unusual_word_sets('documents', {options})") == expected
    assert len(parts) > 3
    assert spill_files() == []


@pytest.mark.parametrize(
    ("tables", "call"),
    [
        (DOCUMENTS, "unusual_word_sets('documents', top := 50)"),
        (DOCUMENTS, "unusual_word_sets('documents', top := 10, method := 'dice')"),
        (DOCUMENTS, "word_set_interest('documents', ['a7', 'b3'])"),
        (PAGES, "dipre('pages', 'seeds')"),
        (PAGES, "apply_patterns('pages', '(FROM dipre_patterns(''pages'', ''seeds''))') ORDER BY ALL"),
    ],
    ids=["exact", "dice", "one set", "dipre", "apply_patterns"],
)
def test_scans_run_on_the_workers(sql, remote, dask, tables, call):
    sql(tables)
    remote(tables)
    before = dask.tasks_run()
    assert remote(f"FROM {call}") == sql(f"FROM {call}") != []
    assert all(count > before[worker] for worker, count in dask.tasks_run().items())


def test_without_files_it_names_a_way_out(sql):
    sql(f"{DOCUMENTS}; SET memory_limit = '10MB'; SET enable_external_access = false")
    with pytest.raises(duckdb.InvalidInputException, match=r"unusual_word_sets: needs at least \d+ MB"):
        sql("FROM unusual_word_sets('(SELECT text FROM documents, range(4))')")
