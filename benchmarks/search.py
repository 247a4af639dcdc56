"""search_pages on stored crawls: its time, and how often a page's own name finds it.

    python benchmarks/search.py CRAWL.duckdb ...

The names are those of Python's modules and Java's classes, so give crawls of python3.11-doc and openjdk-17-doc.
"""

import sys
from functools import partial
from pathlib import Path
from statistics import median

from harness import best_seconds, print_table

import dbmine

NAMED_PAGES = r"""
SELECT regexp_extract(title, '^(\w+) (— |\(Java)', 1) AS name, list(url) FROM web.pages
WHERE name <> '' AND regexp_matches(url, '/library/|/java.base/java/(io|lang|util)/[A-Z]')
GROUP BY name ORDER BY hash(name) LIMIT 30
"""


def measure(path):
    con, seconds, places = dbmine.connect(path, read_only=True), [], []

    def search(name, urls):
        found = [url for (url,) in con.execute("SELECT url FROM search_pages(?)", [name]).fetchall()]
        places.append(min((found.index(url) for url in urls if url in found), default=10))

    for name, urls in con.execute(NAMED_PAGES).fetchall():
        seconds.append(best_seconds(partial(search, name, urls), 1))
    [(pages, megabytes)] = con.execute("SELECT count(text), sum(strlen(text)) // 1000000 FROM web.pages").fetchall()
    [(links,)] = con.execute("SELECT count(*) FROM web.links").fetchall()
    first, shown = places.count(0), sum(place < 10 for place in places)
    return Path(path).stem, pages, megabytes, links, f"{median(seconds):.2f}", f"{first} of {len(places)}", shown


if __name__ == "__main__":
    print_table(
        ["Crawl", "Pages", "Text, MB", "Links", "Median, s", "First", "In the top ten"], map(measure, sys.argv[1:])
    )
