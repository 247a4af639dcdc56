import os

import pytest

from dbmine_crawler import Summary, fetcher
from tests.crawler.sites import Site


@pytest.fixture(autouse=True)
def _plain_network(monkeypatch):
    monkeypatch.setattr(fetcher, "BACK_OFF_SECONDS", 0.02)
    for name in [name for name in os.environ if name.lower().endswith("_proxy")]:
        monkeypatch.delenv(name)


@pytest.fixture
def serve():
    sites = []

    def start(routes, **options):
        sites.append(Site(routes, **options))
        return sites[-1]

    yield start
    for site in sites:
        site.stop()


@pytest.fixture
def crawl(sql):
    """`CALL crawl`, with Python values as its arguments."""

    def call(seeds=None, **options):
        named = "".join(f', "{name}" := ?' for name in options)
        return Summary(*sql(f"CALL crawl(?{named})", getattr(seeds, "url", seeds), *options.values())[0])

    return call


@pytest.fixture
def pages(sql):
    """An expression's value for each stored page, by path."""
    return lambda value="status": dict(
        sql(f"SELECT regexp_replace(url, '^https?://[^/]+', ''), {value} FROM web.pages")
    )


@pytest.fixture
def edges(sql):
    """The rows of a relation with a source and a target, as sorted paths."""
    paths = "regexp_replace(COLUMNS(['source', 'target']), '^http://127[^/]+', '')"
    return lambda relation="web.graph": sorted(sql(f"SELECT {paths} FROM {relation}"))
