"""unusual_word_sets beside a DuckDB self-join, and DICE beside the exact method.

    python benchmarks/word_sets.py FOLDER [CRAWL.duckdb ...] [--corpus zipf-100000 ...] [--self-join]

Generated corpora are kept in FOLDER. Each figure comes from a fresh process.
"""

import argparse
import json
import sys
from pathlib import Path

import duckdb
import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from harness import best_seconds, extra_peak_bytes, in_fresh_process, print_table

import dbmine

WORDS_A_DOCUMENT = 200
SELF_JOIN = """
WITH held AS (SELECT DISTINCT rowid AS document, unnest(string_split(lower(text), ' ')) AS word FROM web.pages),
words AS (SELECT word, count(*) AS n, (row_number() OVER ())::INTEGER AS id FROM held GROUP BY word HAVING n >= 5),
coded AS MATERIALIZED (SELECT document::INTEGER AS document, id FROM held JOIN words USING (word)),
pairs AS (
    SELECT a.id AS a, b.id AS b, count(*) AS n FROM coded a JOIN coded b ON a.document = b.document AND a.id < b.id
    GROUP BY ALL HAVING n >= 5
)
SELECT list_sort([a.word, b.word]), log2(pairs.n * (SELECT count(*) FROM web.pages) / (a.n * b.n)) / 2 AS interest
FROM pairs JOIN words a ON a.id = a JOIN words b ON b.id = b ORDER BY interest DESC LIMIT 100
"""


def documents(kind, count, random):
    """Zipf's law over 50,000 words, or equal chances for 20,000. With 'topics', 1 word in 20 is from a topic of 12."""
    shape = (count, WORDS_A_DOCUMENT)
    words = random.integers(0, 20_000, shape) if kind == "uniform" else (50_001 ** random.random(shape)).astype(int) - 1
    if kind == "topics":
        topics = (20_000 ** random.random((count, 1))).astype(int)
        words[:, :10] = 50_000 + 12 * topics + (12 * random.random((count, 10)) ** 2).astype(int)
    spelt = pc.binary_join_element_wise("w", pa.array(words.ravel()).cast(pa.string()), "")
    return pa.table(
        {"text": pc.binary_join(pa.FixedSizeListArray.from_arrays(spelt, shape[1]).cast(pa.list_(pa.string())), " ")}
    )


def corpus(folder, kind, count):
    path = folder / f"{kind}-{count}.duckdb"
    if not path.exists():
        random = np.random.default_rng(0)
        with duckdb.connect(path) as con:
            con.execute("CREATE SCHEMA web; CREATE TABLE web.pages (text VARCHAR)")
            for _ in range(count // 10_000):
                con.from_arrow(documents(kind, 10_000, random)).insert_into("web.pages")
    return path


def measure(path, options):
    """Seconds, megabytes, and the interest of each set found. DuckDB has the table in its cache beforehand."""
    con, rows = dbmine.connect(path, read_only=True), []
    con.execute("SELECT sum(hash(text)) FROM web.pages").fetchall()
    query = f"SELECT words, interest FROM unusual_word_sets('web.pages', {options})"
    if options:  # loads the kernels
        con.execute(f"FROM unusual_word_sets('(FROM web.pages LIMIT 50)', min_docs := 2, {options})").fetchall()
    seconds = []

    def job():
        rows[:] = con.execute(query if options else SELF_JOIN).fetchall()

    peak = extra_peak_bytes(lambda: seconds.append(best_seconds(job, 1)))
    return seconds[0], peak / 1e6, [[" ".join(words), round(interest, 6)] for words, interest in rows]


def fresh(path, options):
    return json.loads(in_fresh_process(__file__, "--measure", path, options))


def beside_dice(path):
    seconds, megabytes, exact = fresh(path, "max_size := 3")
    dice_seconds, dice_megabytes, dice = fresh(path, "max_size := 3, method := 'dice'")
    found = len(dict(exact).keys() & dict(dice).keys())
    return path.stem, f"{seconds:.1f}", f"{megabytes:.0f}", f"{dice_seconds:.1f}", f"{dice_megabytes:.0f}", found


def beside_self_join(path):
    seconds, _, ours = fresh(path, "max_size := 2, boilerplate := 'keep'")
    their_seconds, _, theirs = fresh(path, "")
    assert [interest for _, interest in ours] == [interest for _, interest in theirs]
    return path.stem, f"{seconds:.2f}", f"{their_seconds:.1f}", f"{their_seconds / seconds:.0f}x"


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("crawls", type=Path, nargs="*")
    parser.add_argument("--corpus", nargs="*", default=["topics-100000"], help="topics, zipf or uniform, and a size")
    parser.add_argument("--self-join", action="store_true")
    given = parser.parse_intermixed_args()
    paths = [corpus(given.folder, name.split("-")[0], int(name.split("-")[1])) for name in given.corpus] + given.crawls
    if given.self_join:
        print_table(["Corpus", "Pairs, s", "Self-join, s", "Ratio"], map(beside_self_join, paths))
    else:
        header = ["Corpus", "Exact, s", "Exact, MB", "DICE, s", "DICE, MB", "Of the top 100"]
        print_table(header, map(beside_dice, paths))


if __name__ == "__main__":
    print(json.dumps(measure(*sys.argv[2:]))) if sys.argv[1:2] == ["--measure"] else main()
