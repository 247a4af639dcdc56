"""DIPRE's precision and recall on generated and real sites, and its time on a gigabyte.

python benchmarks/dipre.py books GOODBOOKS.csv
python benchmarks/dipre.py real PYTHON_HTML POSTGRESQL_HTML OPENJDK_API
python benchmarks/dipre.py large GOODBOOKS.csv FOLDER
"""

import csv
import random
import sys
from pathlib import Path

import pyarrow as pa
from dipre_sites import LAYOUTS, WORDS, page, sites
from harness import best_seconds, extra_peak_bytes, print_table
from selectolax.lexbor import LexborHTMLParser

import dbmine

HEADER = ["Pages", "True tuples", "Found", "Precision", "Recall", "Seconds"]


def clean(text):
    return " ".join(text.split())


def read_books(path):
    with open(path, encoding="utf-8", newline="") as file:
        return list(dict.fromkeys((clean(row["title"]), clean(row["authors"])) for row in csv.DictReader(file)))


def table(rows, names):
    return pa.table(list(zip(*rows, strict=True)), names)


def quality(con, name, seeds, truth):
    con.register("seeds", table(seeds, ["title", "author"]))
    found = set()
    seconds = best_seconds(
        lambda: found.update(con.execute("SELECT title, author FROM dipre('pages', 'seeds')").fetchall()), 1
    )
    right = len(found & truth)
    return name, len(truth), len(found), f"{right / len(found):.1%}", f"{right / len(truth):.1%}", f"{seconds:.1f}"


def books(path):
    known, con = read_books(path), dbmine.connect()
    for seed in range(6):
        pages, listed = sites(known, seed, one_host=seed % 2)
        con.register("pages", table(pages, ["url", "html"]))
        seeds = random.Random(seed).sample(known[:30], 5)
        yield quality(
            con, f"20 sites, {'one host' if seed % 2 else '20 hosts'}, draw {seed}", seeds, listed | set(seeds)
        )


def pairs_in(path, row_css, key_css, value_css):
    """The true tuples, by selectors that were written for the page."""
    for row in LexborHTMLParser(path.read_text("utf-8")).css(row_css):
        key, value = row.css_first(key_css), row.css_first(value_css)
        if key and value and clean(value.text()):
            yield clean(key.text()), clean(value.text()).removeprefix("— ")


def java_summaries(folder):
    for path in sorted(folder.glob("**/*.html")):
        for cell in LexborHTMLParser(path.read_text("utf-8")).css(
            ".col-first:not(.table-header), .col-second:has(.type-name-link)"
        ):
            beside = cell.next.next if cell.next else None
            if beside and (block := beside.css_first(".block")) and "col-last" in beside.attributes.get("class", ""):
                yield clean(cell.text()), clean(block.text())


def real(python, postgresql, openjdk):
    python, postgresql, openjdk = Path(python), Path(postgresql), Path(openjdk) / "java.base/java/util"
    relations = {
        "python3.11-doc: module, synopsis": (
            python,
            pairs_in(python / "py-modindex.html", "tr", "a code", "td:last-child em"),
        ),
        "postgresql-doc-15: command, purpose": (
            postgresql,
            (
                pair
                for path in sorted(postgresql.glob("*.html"))
                for pair in pairs_in(path, "dt", ".refentrytitle", ".refpurpose")
            ),
        ),
        "openjdk-17-doc, java.util: class or package, summary": (openjdk, java_summaries(openjdk)),
    }
    con = dbmine.connect()
    for name, (folder, pairs) in relations.items():
        truth = sorted(set(pairs))
        paths = sorted(folder.glob("**/*.html"))
        con.register(
            "pages",
            table(
                [(f"https://docs.example/{path.relative_to(folder)}", path.read_text("utf-8")) for path in paths],
                ["url", "html"],
            ),
        )
        for seed in range(3):
            yield quality(con, f"{name}, draw {seed}", random.Random(seed).sample(truth, 5), set(truth))


def large(path, folder):
    """100 sites of 200 pages, each with 100 rows and 40 kB of prose. 100,000 of 200,000 books are seeds."""
    generator, known = random.Random(0), read_books(path)
    many = [(f"{title}, part {part}", author) for part in range(1, 22) for title, author in known][:200_000]
    database = Path(folder) / "gigabyte.duckdb"
    is_new, con = not database.exists(), dbmine.connect(database)
    words = [*WORDS, *" ".join(title for title, _ in known).lower().split()]
    prose = [
        f'<p class="text">{" ".join(generator.choices(words, k=60))} <a href="/more/{n}">more</a></p>\n'
        for n in range(5000)
    ]
    con.execute("CREATE TABLE IF NOT EXISTS pages (url VARCHAR, html VARCHAR)")
    for site in range(100 * is_new):
        layout = LAYOUTS[site % len(LAYOUTS)]
        sources = (
            page(layout, generator.sample(many, 100), generator, "".join(generator.sample(prose, 90)))
            for _ in range(200)
        )
        con.from_arrow(
            table(
                [(f"https://site{site}.example/books/{n}", source) for n, source in enumerate(sources)], ["url", "html"]
            )
        ).insert_into("pages")
    [(size,)] = con.execute("SELECT sum(strlen(html)) FROM pages WHERE hash(html) > 0").fetchall()
    rows, name = [], f"{size / 1e9:.2f} GB, 100,000 seeds"
    peak = extra_peak_bytes(lambda: rows.append(quality(con, name, many[::2], set(many))))
    yield *rows[0], f"{peak / 1e6:.0f}"


if __name__ == "__main__":
    job = {"books": books, "real": real, "large": large}[sys.argv[1]]
    print_table(HEADER + ["MB"] * (job is large), job(*sys.argv[2:]))
